/*
 * The events of perf.data and Perfetto carry their stacks beside their records. In a trace.dat, a stack is an
 * event of its own that follows, as the kernel writes it.
 */
#include "base/writer.h"
#include "formats/ftrace/made_formats.h"
#include "formats/tracedat/writer/sink_state.h"

/* After the longest common header that any kernel has had. */
enum { NUMBER_AT = 16, FRAMES_AT = 24 };
/* Other readers take a stack event to have so many, if only zeros. */
#define DECLARED_FRAMES 8

static kt_error *add_format(struct kt_dat_sink *sink, bool is_user)
{
    const char *name = is_user ? "user_stack" : "kernel_stack";
    struct kt_buffer text = {0};
    /* Far from all others, since trace-cmd takes the id after user_stack's for blktrace. */
    uint16_t id = KT_FTRACE_IDS / 2 + is_user;
    kt_begin_made_format(&text, kt_span_of(name), id);
    kt_put_made_field(&text, is_user ? "unsigned int" : "int", kt_span_of(is_user ? "tgid" : "size"),
                      NUMBER_AT, 4);
    kt_put_made_field(&text, "unsigned long[8]", kt_span_of("caller"), FRAMES_AT,
                      DECLARED_FRAMES * sink->file.long_size);
    kt_put_text(&text, "\nprint fmt: \"");
    for (int i = 0; i < DECLARED_FRAMES; i++)
        kt_put_text(&text, "\\t=> %ps\\n");
    kt_put_char(&text, '"');
    for (int i = 0; i < DECLARED_FRAMES; i++)
        kt_put_format(&text, ", (void *)REC->caller[%d]", i);
    kt_put_char(&text, '\n');
    struct kt_span kept = {text.failed ? NULL : kt_arena_copy(&sink->formats.arena, text.data, text.size),
                           text.size};
    kt_buffer_free(&text);
    KT_NEED(kept.data);
    KT_TRY(
        kt_dat_format_set_add_file(&sink->formats, (struct kt_dat_format_file){"ftrace", kept}, name, &id));
    sink->stacks.ids[is_user] = id + 1U;
    return NULL;
}

/* Frames after a program's first are return addresses, which may lie just past their function's end. */
static kt_error *find_address(struct kt_dat_sink *sink, const kt_event *event, const kt_value *frame,
                              bool is_user, bool is_return, uint64_t *address)
{
    const struct kt_source *source = event->type->source;
    struct kt_symbol symbol = {kt_span_of(""), kt_span_of(is_user ? "" : "kernel"), 0, 0};
    if (frame->kind == KT_STRING) {
        symbol.name = (struct kt_span){frame->data, frame->size};
    } else if (is_user && source->dialect->find_user_symbol) {
        source->dialect->find_user_symbol(event, frame->as.u - is_return, &symbol);
        symbol.offset += is_return;
    } else {
        *address = frame->as.u;
        return sink->keeps_all ? NULL
                               : kt_dat_needs_note_address(sink->sources[source->index].needs, *address);
    }
    if (!sink->stacks.names.long_size)
        kt_user_symbols_init(&sink->stacks.names, sink->file.long_size, (uint64_t)event->time);
    KT_TRY(kt_user_symbols_address(&sink->stacks.names, &symbol, address));
    if (!*address)
        kt_notice(sink->setup->notices, KT_WARNING,
                  "%s: its table of names is full, so some stacks are cut short", sink->setup->name);
    return NULL;
}

kt_error *kt_dat_sink_make_stack(struct kt_dat_sink *sink, const kt_event *event, bool is_user,
                                 struct kt_span *record)
{
    const kt_field *field = is_user ? event->type->fact.user_stack : event->type->fact.kernel_stack;
    kt_value frames = field ? kt_event_value(event, field) : (kt_value){0};
    struct kt_buffer *out = &sink->stacks.record;
    bool big_endian = sink->file.big_endian;
    uint32_t count = 0;
    *record = kt_span_of("");
    out->size = 0;
    kt_put_repeated(out, '\0', FRAMES_AT);
    for (uint64_t address; count < frames.count; count++) {
        kt_value frame = kt_value_item(&frames, count);
        if (frame.kind != KT_STRING && !frame.as.u)
            break;
        KT_TRY(find_address(sink, event, &frame, is_user, count, &address));
        if (!address)
            break;
        kt_put_binary(out, address, sink->file.long_size, big_endian);
    }
    if (!count)
        return NULL;
    kt_put_repeated(out, '\0', (DECLARED_FRAMES - (ptrdiff_t)count) * sink->file.long_size);
    KT_NEED(!out->failed);
    KT_TRY(sink->stacks.ids[is_user] ? NULL : add_format(sink, is_user));
    int32_t process = kt_task_process(&event->type->source->task_names, event->pid);
    memcpy(out->data, event->payload.data, KT_MIN(event->payload.size, KT_COMMON_SIZE));
    kt_store(out->data + KT_COMMON_TYPE_AT, sink->stacks.ids[is_user] - 1, 2, big_endian);
    kt_store(out->data + NUMBER_AT, is_user ? (uint32_t)KT_MAX(process, 0) : count, 4, big_endian);
    *record = kt_buffer_since(out, 0);
    return NULL;
}

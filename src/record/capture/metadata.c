#include "record/capture/metadata.h"

#include "base/io/file.h"
#include "formats/ftrace/format_file.h"

#include <errno.h>
#include <stdio.h>

#define MARKER_FUNCTION " tracing_mark_write\n"
/* For an id that no format file has, so that we look only once. */
#define NO_FORMAT UINT64_MAX

static bool was_seen(const struct kt_metadata *metadata, uint64_t id)
{
    return metadata->survey.ids[id] & KT_ID_SEEN;
}

static enum kt_symbol_need need_of(const struct kt_metadata *metadata, struct kt_span name,
                                   struct kt_span text)
{
    /* Only the main buffer gets the kernel's own trace_puts(), from anywhere in its code. */
    if (kt_span_is(name, "print") && !kt_session_has_top(metadata->session))
        return KT_MARKER_SYMBOL;
    for (struct kt_span rest = text; (rest = kt_span_after(rest, "%p")).size;)
        if (strchr("sSfFB", *rest.data))
            return KT_ALL_SYMBOLS;
    return kt_span_after(text, "__probe_").data ? KT_ALL_SYMBOLS : KT_NO_SYMBOLS;
}

static kt_error *add_format(struct kt_metadata *metadata, const struct kt_offered_event *event,
                            bool only_if_seen)
{
    struct kt_tracefs *tracefs = &metadata->session->tracefs;
    kt_error *error = kt_tracefs_read(tracefs, event->folder, "format", &metadata->text);
    struct kt_span text = kt_buffer_since(&metadata->text, 0), name;
    uint32_t id;
    /* Its module or probe may have gone since it was listed. */
    if (error && kt_error_errno(error) != ENOENT && kt_error_errno(error) != ENODEV)
        return error;
    bool is_wanted = !error && kt_format_file_identify(text, &name, &id) &&
                     !kt_map_find(&metadata->format_of_id, id) && (!only_if_seen || was_seen(metadata, id));
    kt_error_free(error);
    if (!is_wanted)
        return NULL;
    struct kt_kernel_format format = {event->system,
                                      event->name,
                                      (uint16_t)id,
                                      {kt_arena_text(&tracefs->arena, text), text.size},
                                      need_of(metadata, name, text)};
    KT_NEED(format.text.data && kt_map_add(&metadata->format_of_id, id, metadata->formats.count) &&
            KT_PUSH(&metadata->formats, format));
    return NULL;
}

const struct kt_kernel_format *kt_metadata_format(const struct kt_metadata *metadata, const char *system,
                                                  const char *name)
{
    for (size_t i = 0; i < metadata->formats.count; i++) {
        const struct kt_kernel_format *format = &metadata->formats.items[i];
        if (strcmp(format->name, name) == 0 && strcmp(format->system, system) == 0)
            return format;
    }
    return NULL;
}

static kt_error *add_all_formats(struct kt_metadata *metadata, bool only_if_seen)
{
    const struct kt_event_list *offered = &metadata->session->offered;
    for (size_t i = 0; i < offered->events.count; i++)
        KT_TRY(add_format(metadata, &offered->events.items[i], only_if_seen));
    return NULL;
}

static kt_error *read_printk_formats(struct kt_metadata *metadata)
{
    const struct kt_tracefs *tracefs = &metadata->session->tracefs;
    metadata->has_written_printk = false;
    return kt_tracefs_has(tracefs, "", "printk_formats")
               ? kt_tracefs_read(tracefs, "", "printk_formats", &metadata->printk_formats)
               : NULL;
}

kt_error *kt_metadata_init(struct kt_metadata *metadata, struct kt_session *session)
{
    *metadata = (struct kt_metadata){.session = session, .long_size = sizeof(long)};
    struct kt_field_line commit;
    KT_NEED(metadata->survey.ids = calloc(KT_FTRACE_IDS, sizeof(*metadata->survey.ids)));
    KT_TRY(kt_tracefs_read(&session->tracefs, "events/", "header_page", &metadata->header_page));
    KT_TRY(kt_tracefs_read(&session->tracefs, "events/", "header_event", &metadata->header_event));
    /* We may be a 32-bit program on a 64-bit kernel. */
    if (kt_format_file_find_field(kt_buffer_since(&metadata->header_page, 0), "commit", &commit))
        metadata->long_size = commit.size == 4 ? 4 : 8;
    for (size_t i = 0; i < session->offered.events.count; i++)
        if (!session->offered.events.items[i].can_be_enabled)
            KT_TRY(add_format(metadata, &session->offered.events.items[i], false));
    for (size_t i = 0; i < session->enabled.count; i++)
        KT_TRY(add_format(metadata, &session->enabled.items[i], false));
    return read_printk_formats(metadata);
}

void kt_metadata_free(struct kt_metadata *metadata)
{
    struct kt_buffer *texts[] = {&metadata->header_page, &metadata->header_event, &metadata->symbols,
                                 &metadata->printk_formats, &metadata->text};
    for (size_t i = 0; i < KT_COUNT(texts); i++)
        kt_buffer_free(texts[i]);
    free(metadata->formats.items);
    free(metadata->names.items);
    free((void *)metadata->survey.ids);
    kt_task_table_free(&metadata->tasks);
    kt_map_free(&metadata->format_of_id);
    kt_map_free(&metadata->name_of_pid);
}

static uint64_t hash_modules(struct kt_metadata *metadata)
{
    uint64_t hash = 0;
    kt_error_free(kt_read_whole("/proc/modules", SIZE_MAX, &metadata->text));
    for (struct kt_span rest = kt_buffer_since(&metadata->text, 0); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        hash = kt_hash_span(hash, kt_span_cut(&line, ' '));
    }
    return hash;
}

/* Its line, and the next to say where it ends. */
static void keep_marker_symbol(struct kt_buffer *symbols)
{
    struct kt_span rest = kt_span_after(kt_buffer_since(symbols, 0), MARKER_FUNCTION);
    symbols->size = 0;
    if (!rest.data)
        return;
    const char *before = memrchr(symbols->data, '\n', (size_t)(rest.data - symbols->data) - 1);
    const char *start = before ? before + 1 : symbols->data;
    kt_span_cut(&rest, '\n');
    symbols->size = (size_t)(rest.data - start);
    memmove(symbols->data, start, symbols->size);
}

static void read_symbols(struct kt_metadata *metadata, enum kt_symbol_need need)
{
    const struct kt_control *control = metadata->session->control;
    struct kt_buffer *symbols = &metadata->symbols;
    bool is_for_marker = need == KT_MARKER_SYMBOL;
    metadata->need = need;
    metadata->modules = hash_modules(metadata);
    metadata->has_written_symbols = false;
    kt_tell_warning(
        control, kt_read_until("/proc/kallsyms", SIZE_MAX, is_for_marker ? MARKER_FUNCTION : NULL, symbols));
    struct kt_span line = kt_span_after(kt_buffer_since(symbols, symbols->size / 2), "\n");
    uint64_t address;
    if (line.size && kt_span_parse_digits(&line, 16, &address) && !address) {
        kt_tell(
            control,
            "warning: /proc/kallsyms hides its addresses (kernel.kptr_restrict), so functions have no names");
        symbols->size = 0;
    }
    if (is_for_marker)
        keep_marker_symbol(symbols);
}

/* A trigger, or whoever set up a buffer that we only found, may have enabled any event. */
static kt_error *find_missing_formats(struct kt_metadata *metadata)
{
    bool has_looked = false;
    for (uint32_t id = 0; id < KT_FTRACE_IDS; id++) {
        if (!was_seen(metadata, id) || kt_map_find(&metadata->format_of_id, id))
            continue;
        if (!has_looked) {
            KT_TRY(kt_event_list_load(&metadata->session->offered, &metadata->session->tracefs));
            KT_TRY(add_all_formats(metadata, true));
        }
        has_looked = true;
        KT_NEED(kt_map_find(&metadata->format_of_id, id) ||
                kt_map_add(&metadata->format_of_id, id, NO_FORMAT));
    }
    return NULL;
}

static kt_error *serve_new_events(struct kt_metadata *metadata)
{
    enum kt_symbol_need need = metadata->need;
    KT_TRY(find_missing_formats(metadata));
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&metadata->format_of_id, slot));)
        if (was_seen(metadata, slot->key) && slot->number != NO_FORMAT)
            need = KT_MAX(need, metadata->formats.items[slot->number].need);
    if (need > metadata->need)
        read_symbols(metadata, need);
    return NULL;
}

static kt_error *note_name(struct kt_metadata *metadata, int32_t pid, struct kt_span text, int64_t now)
{
    struct kt_map_slot *slot = kt_map_insert(&metadata->name_of_pid, (uint32_t)pid);
    KT_NEED(slot && (slot->number || KT_PUSH(&metadata->names, (struct kt_saved_name){.pid = pid})));
    slot->number = slot->number ? slot->number : metadata->names.count;
    struct kt_saved_name *name = &metadata->names.items[slot->number - 1];
    name->seen = now;
    if (!kt_span_is(text, name->text)) {
        snprintf(name->text, sizeof(name->text), "%.*s", (int)text.size, text.data);
        name->is_written = false;
    }
    return NULL;
}

/* The kernel's list is short, and making it longer would empty it for everybody. So it is read often. */
static kt_error *read_names(struct kt_metadata *metadata)
{
    int64_t now = kt_steady_time();
    KT_TRY(kt_tracefs_read(&metadata->session->tracefs, "", "saved_cmdlines", &metadata->text));
    for (struct kt_span rest = kt_buffer_since(&metadata->text, 0); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        uint64_t pid;
        if (kt_span_parse_digits(&line, 10, &pid) && pid <= INT32_MAX && line.size > 1 &&
            !kt_span_is(line, " <...>"))
            KT_TRY(note_name(metadata, (int32_t)pid, kt_span_from(line, 1), now));
    }
    return NULL;
}

kt_error *kt_metadata_refresh(struct kt_metadata *metadata)
{
    KT_TRY(read_names(metadata));
    return atomic_exchange(&metadata->survey.has_news, false) ? serve_new_events(metadata) : NULL;
}

kt_error *kt_metadata_follow_modules(struct kt_metadata *metadata)
{
    if (metadata->need != KT_ALL_SYMBOLS || hash_modules(metadata) == metadata->modules)
        return NULL;
    read_symbols(metadata, KT_ALL_SYMBOLS);
    return read_printk_formats(metadata);
}

void kt_metadata_expect_markers(struct kt_metadata *metadata)
{
    read_symbols(metadata, KT_MARKER_SYMBOL);
}

kt_error *kt_metadata_fetch_everything(struct kt_metadata *metadata)
{
    read_symbols(metadata, KT_ALL_SYMBOLS);
    return add_all_formats(metadata, false);
}

static kt_error *write_text(enum kt_frame_kind kind, const struct kt_buffer *text, kt_frame_sink *sink,
                            void *data)
{
    KT_NEED(!text->failed);
    return text->size ? sink((struct kt_frame_label){.kind = kind}, kt_buffer_since(text, 0), data) : NULL;
}

kt_error *kt_metadata_write(struct kt_metadata *metadata, kt_frame_sink *sink, void *data)
{
    struct kt_buffer *text = &metadata->text;
    if (!metadata->has_written_start) {
        KT_TRY(write_text(KT_FRAME_HEADER_PAGE, &metadata->header_page, sink, data));
        KT_TRY(write_text(KT_FRAME_HEADER_EVENT, &metadata->header_event, sink, data));
    }
    for (text->size = 0; metadata->formats_written < metadata->formats.count; metadata->formats_written++) {
        const struct kt_kernel_format *format = &metadata->formats.items[metadata->formats_written];
        kt_put_format(text, "%s%c%s%c", format->system, '\0', format->text.data, '\0');
    }
    KT_TRY(write_text(KT_FRAME_FORMATS, text, sink, data));
    text->size = 0;
    for (size_t i = 0; i < metadata->names.count; i++) {
        struct kt_saved_name *name = &metadata->names.items[i];
        if (!name->is_written)
            kt_put_format(text, "%d %s\n", name->pid, name->text);
        name->is_written = true;
    }
    KT_TRY(write_text(KT_FRAME_NAMES, text, sink, data));
    text->size = 0;
    kt_task_table_put_news(&metadata->tasks, text);
    KT_TRY(write_text(KT_FRAME_TASKS, text, sink, data));
    if (!metadata->has_written_printk)
        KT_TRY(write_text(KT_FRAME_PRINTK, &metadata->printk_formats, sink, data));
    if (!metadata->has_written_symbols)
        KT_TRY(write_text(KT_FRAME_SYMBOLS, &metadata->symbols, sink, data));
    metadata->has_written_start = metadata->has_written_symbols = metadata->has_written_printk = true;
    return NULL;
}

kt_error *kt_metadata_restart(struct kt_metadata *metadata, int64_t since)
{
    size_t count = metadata->names.count;
    metadata->has_written_start = metadata->has_written_symbols = metadata->has_written_printk = false;
    metadata->formats_written = metadata->names.count = 0;
    kt_map_clear(&metadata->name_of_pid);
    for (size_t i = 0; i < count; i++) {
        struct kt_saved_name name = metadata->names.items[i];
        if (name.seen >= since)
            KT_TRY(note_name(metadata, name.pid, kt_span_of(name.text), name.seen));
    }
    return kt_task_table_restart(&metadata->tasks, since);
}

/* A kernel keeps no format files. This writes them from its list of events, as tracefs would. */
#include "formats/ftrace/constants.h"
#include "formats/vmcore/kernel/kernel.h"

#include <inttypes.h>

#define FIELD_LIMIT 1024
/* Of all the formats. A distribution's take 2 MiB. */
#define TEXT_LIMIT (32 * KT_MIB)

struct writing {
    struct kt_crashed *kernel;
    struct kt_ftrace *ftrace;
    kt_addresses calls, fields;
    struct kt_buffer common, text, piece;
    size_t size, unreadable;
};

/* An array's bounds are kept with its type, and printed after its name. */
static void put_field(struct writing *writing, uint64_t field, struct kt_buffer *out)
{
    struct kt_crashed *kernel = writing->kernel;
    writing->piece.size = 0;
    kt_crashed_put_string(kernel, field, KT_K_FIELD_TYPE, &writing->piece);
    struct kt_span bounds = kt_buffer_since(&writing->piece, 0), type = bounds;
    const char *bracket = kt_span_starts(type, "__data_loc") ? NULL : memchr(type.data, '[', type.size);
    type.size = bracket ? (size_t)(bracket - type.data) : type.size;
    kt_put_format(out, "\tfield:%.*s ", (int)type.size, type.data);
    kt_crashed_put_string(kernel, field, KT_K_FIELD_NAME, out);
    uint64_t length = kt_crashed_get(kernel, field, KT_K_FIELD_LENGTH);
    if (bracket && length)
        kt_put_format(out, "[%" PRIu64 "]", length);
    else
        kt_put_span(out, kt_span_from(bounds, type.size));
    kt_put_format(out, ";\toffset:%" PRIu64 ";\tsize:%" PRIu64 ";\tsigned:%d;\n",
                  kt_crashed_get(kernel, field, KT_K_FIELD_OFFSET),
                  kt_crashed_get(kernel, field, KT_K_FIELD_SIZE),
                  !!kt_crashed_get(kernel, field, KT_K_FIELD_IS_SIGNED));
}

/* The list has the last field first. */
static kt_error *put_fields(struct writing *writing, uint64_t head, struct kt_buffer *out)
{
    struct kt_crashed *kernel = writing->kernel;
    KT_TRY(kt_crashed_list(kernel, head, FIELD_LIMIT, &writing->fields));
    for (size_t i = writing->fields.count; i-- > 0 && !kernel->missed && out->size < TEXT_LIMIT;)
        put_field(writing, writing->fields.items[i] - kt_crashed_offset(kernel, KT_K_FIELD_LINK), out);
    kt_put_char(out, '\n');
    return NULL;
}

/* Two kinds of event share a class, and keep their fields with their own data. */
static uint64_t fields_of(struct kt_crashed *kernel, uint64_t call, const char *system)
{
    uint64_t class = kt_crashed_get(kernel, call, KT_K_CALL_CLASS);
    if (!kt_crashed_get(kernel, class, KT_K_CLASS_GET_FIELDS))
        return class + kt_crashed_offset(kernel, KT_K_CLASS_FIELDS);
    enum kt_crashed_member list =
        strcmp(system, "syscalls") == 0 ? KT_K_SYSCALL_FIELDS : KT_K_USER_EVENT_FIELDS;
    kernel->missed |= !kt_crashed_has(kernel, list);
    return kt_crashed_get(kernel, call, KT_K_CALL_DATA) + kt_crashed_offset(kernel, list);
}

static kt_error *note_probed_event(struct writing *writing, uint64_t call, const char *system)
{
    struct kt_crashed *kernel = writing->kernel;
    struct kt_buffer *line = &writing->piece;
    uint64_t probes = call - kt_crashed_offset(kernel, KT_K_PROBE_EVENT_CALL) +
                      kt_crashed_offset(kernel, KT_K_PROBE_EVENT_PROBES);
    uint64_t probe = kt_crashed_word(kernel, probes) - kt_crashed_offset(kernel, KT_K_PROBE_LIST) -
                     kt_crashed_offset(kernel, KT_K_EVENT_PROBE_PROBE);
    line->size = 0;
    kt_put_format(line, "%s/", system);
    kt_crashed_put_string(kernel, call, KT_K_CALL_NAME, line);
    kt_put_char(line, '=');
    kt_crashed_put_string(kernel, probe, KT_K_EVENT_PROBE_SYSTEM, line);
    kt_put_char(line, '.');
    kt_crashed_put_string(kernel, probe, KT_K_EVENT_PROBE_NAME, line);
    return kernel->missed ? NULL : kt_constants_add(writing->ftrace, kt_buffer_since(line, 0));
}

static kt_error *add_format(struct writing *writing, uint64_t call)
{
    struct kt_crashed *kernel = writing->kernel;
    struct kt_arena *arena = &kernel->source->arena;
    struct kt_buffer *text = &writing->text;
    kernel->missed = false;
    text->size = 0;
    kt_crashed_put_string(kernel, kt_crashed_get(kernel, call, KT_K_CALL_CLASS), KT_K_CLASS_SYSTEM, text);
    const char *system = kt_arena_text(arena, kt_buffer_since(text, 0));
    KT_NEED(system);
    uint64_t flags = kt_crashed_get(kernel, call, KT_K_CALL_FLAGS);
    writing->size += text->size;
    text->size = 0;
    kt_put_text(text, "name: ");
    /* The name and the pointer to the tracepoint are one union. */
    if (flags & kt_crashed_offset(kernel, KT_K_CALL_IS_TRACEPOINT))
        kt_crashed_put_string(kernel, kt_crashed_get(kernel, call, KT_K_CALL_NAME), KT_K_TRACEPOINT_NAME,
                              text);
    else
        kt_crashed_put_string(kernel, call, KT_K_CALL_NAME, text);
    kt_put_format(text, "\nID: %" PRIu64 "\nformat:\n",
                  kt_crashed_get(kernel, call + kt_crashed_offset(kernel, KT_K_CALL_EVENT), KT_K_EVENT_ID));
    kt_put_span(text, kt_buffer_since(&writing->common, 0));
    KT_TRY(put_fields(writing, fields_of(kernel, call, system), text));
    kt_put_text(text, "print fmt: ");
    kt_crashed_put_string(kernel, call, KT_K_CALL_PRINT_FORMAT, text);
    kt_put_char(text, '\n');
    writing->size += text->size;
    writing->unreadable += kernel->missed;
    if (kernel->missed)
        return NULL;
    struct kt_span kept = {kt_arena_text(arena, kt_buffer_since(text, 0)), text->size};
    KT_NEED(kept.data && !text->failed && !writing->piece.failed);
    KT_TRY(kt_ftrace_add_format(writing->ftrace, system, kept));
    return flags & kt_crashed_offset(kernel, KT_K_CALL_IS_EVENT_PROBE)
               ? note_probed_event(writing, call, system)
               : NULL;
}

static kt_error *add_all(struct writing *writing)
{
    struct kt_crashed *kernel = writing->kernel;
    kernel->missed = false;
    KT_TRY(put_fields(writing, kt_crashed_symbol(kernel, "ftrace_common_fields"), &writing->common));
    KT_NEED(!writing->common.failed);
    if (kernel->missed || !writing->fields.count)
        return kt_fail(KT_BAD_INPUT,
                       "the kernel's list of the fields that all events have is damaged, or not in the dump");
    KT_TRY(kt_crashed_list(kernel, kt_crashed_symbol(kernel, "ftrace_events"), KT_TYPE_LIMIT - 2,
                           &writing->calls));
    size_t left = writing->calls.count;
    while (left && writing->size < TEXT_LIMIT)
        KT_TRY(add_format(writing, writing->calls.items[--left] - kt_crashed_offset(kernel, KT_K_CALL_LIST)));
    if (writing->unreadable + left)
        KT_SOURCE_NOTICE(kernel->source, KT_DAMAGE,
                         "the formats of at least %zu event types are damaged, or not in the dump",
                         writing->unreadable + left);
    return NULL;
}

kt_error *kt_crashed_add_formats(struct kt_crashed *kernel, struct kt_ftrace *ftrace)
{
    struct writing writing = {.kernel = kernel, .ftrace = ftrace};
    kt_error *error = add_all(&writing);
    free(writing.calls.items);
    free(writing.fields.items);
    kt_buffer_free(&writing.common);
    kt_buffer_free(&writing.text);
    kt_buffer_free(&writing.piece);
    return error;
}

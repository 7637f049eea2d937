/* Takes in what the survey learns, whether it comes from the trace or from the cache. */
#include "formats/perfetto/reader.h"

enum { SYSTEM_NAMES = 1, SYSTEM_FINGERPRINT, SYSTEM_SERVICE = 4 };
enum { NAMES_RELEASE = 3, NAMES_MACHINE };

#define DETAIL_LIMIT 400

static kt_error *keep_text(struct kt_source *source, struct kt_span text, const char **kept)
{
    text.size = KT_MIN(text.size, DETAIL_LIMIT);
    KT_NEED(!text.size || (*kept = kt_arena_text(&source->arena, text)));
    return NULL;
}

static kt_error *add_detail(struct kt_source *source, struct kt_span key, struct kt_span text)
{
    struct kt_detail detail = {"", ""};
    KT_TRY(keep_text(source, key, &detail.key));
    KT_TRY(keep_text(source, text, &detail.text));
    KT_NEED(!text.size || KT_PUSH(&source->details, detail));
    return NULL;
}

static kt_error *learn_system(struct kt_source *source, struct kt_span message, bool *is_new)
{
    struct kt_span names = kt_pb_find(message, SYSTEM_NAMES).bytes;
    if (!(*is_new = !source->kernel && kt_pb_find(names, NAMES_RELEASE).bytes.size))
        return NULL;
    KT_TRY(keep_text(source, kt_pb_find(names, NAMES_RELEASE).bytes, &source->kernel));
    KT_TRY(keep_text(source, kt_pb_find(names, NAMES_MACHINE).bytes, &source->architecture));
    KT_TRY(keep_text(source, kt_pb_find(message, SYSTEM_SERVICE).bytes, &source->recorder));
    KT_TRY(add_detail(source, kt_span_of("Recorder"), kt_pb_find(message, SYSTEM_SERVICE).bytes));
    return add_detail(source, kt_span_of("Android"), kt_pb_find(message, SYSTEM_FINGERPRINT).bytes);
}

static kt_error *learn_task(struct kt_task_names *names, struct kt_span message, bool *is_new)
{
    int32_t pid = (int32_t)kt_pb_find(message, 1).value, tgid = (int32_t)kt_pb_find(message, 3).value;
    struct kt_span name = kt_pb_find(message, 2).bytes;
    const char *saved = kt_task_saved_name(names, pid);
    name.size = KT_MIN(name.size, KT_TASK_NAME_SIZE - 1);
    bool is_renamed = name.size && !(saved && kt_span_is(name, saved));
    bool has_moved = tgid > 0 && kt_task_process(names, pid) != tgid;
    if ((*is_new = pid > 0 && (is_renamed || has_moved)))
        KT_NEED((!is_renamed || kt_task_name_save(names, pid, name)) &&
                (!has_moved || kt_task_save_process(names, pid, tgid)));
    return NULL;
}

static kt_error *learn_task_details(struct kt_source *source, struct kt_span text)
{
    kt_error *error = kt_task_details_parse(text, &source->task_names);
    if (!error || kt_error_cause(error) != KT_BAD_INPUT)
        return error;
    KT_SOURCE_NOTICE(source, KT_DAMAGE, "%s", kt_error_message(error));
    kt_error_free(error);
    return NULL;
}

static kt_error *learn_switch_stacks(struct kt_perfetto *perfetto, struct kt_span bytes)
{
    size_t count = bytes.size / sizeof(struct kt_switch_stack);
    KT_NEED(KT_RESERVE(&perfetto->switch_stacks, count + 1));
    memcpy(perfetto->switch_stacks.items, bytes.data, count * sizeof(struct kt_switch_stack));
    perfetto->switch_stacks.count = count;
    return NULL;
}

static kt_error *apply(struct kt_perfetto *perfetto, enum kt_finding kind, struct kt_span bytes,
                       uint32_t *number, bool *is_new)
{
    struct kt_shapes *shapes = &perfetto->shapes;
    *is_new = true;
    switch (kind) {
    case KT_FOUND_EVENT:
        return kt_shapes_note_event(shapes, (uint32_t)kt_pb_find(bytes, 1).value, kt_pb_find(bytes, 2).bytes,
                                    number, is_new);
    case KT_FOUND_DESCRIPTOR:
        return kt_shapes_note_descriptor(shapes, kt_pb_find(bytes, 1).bytes, kt_pb_find(bytes, 2).bytes,
                                         number, is_new);
    case KT_FOUND_OWN_TYPE:
        return kt_shapes_note_own(shapes, (enum kt_shape_origin)kt_pb_find(bytes, 1).value,
                                  kt_pb_find(bytes, 2).bytes, kt_pb_find(bytes, 3).value, number, is_new);
    case KT_FOUND_NAME:
        return kt_strings_intern(&perfetto->names, bytes, number, is_new);
    case KT_FOUND_STACK:
        return kt_strings_intern(&perfetto->stacks, bytes, number, is_new);
    case KT_FOUND_TASK:
        return learn_task(&perfetto->source->task_names, bytes, is_new);
    case KT_FOUND_SYSTEM:
        return learn_system(perfetto->source, bytes, is_new);
    case KT_FOUND_SCOPE:
        return kt_scope_parse(bytes, &perfetto->scope);
    case KT_FOUND_DETAIL:
        return add_detail(perfetto->source, kt_pb_find(bytes, 1).bytes, kt_pb_find(bytes, 2).bytes);
    case KT_FOUND_SWITCH_STACKS:
        return learn_switch_stacks(perfetto, bytes);
    case KT_FOUND_TASK_DETAILS:
        return learn_task_details(perfetto->source, bytes);
    case KT_FOUND_TOTALS:
        memcpy(&perfetto->totals, bytes.data, KT_MIN(bytes.size, sizeof(perfetto->totals)));
    }
    return NULL;
}

kt_error *kt_perfetto_learn(struct kt_perfetto *perfetto, enum kt_finding kind, struct kt_span bytes,
                            uint32_t *number)
{
    uint32_t unwanted;
    bool is_new;
    KT_TRY(apply(perfetto, kind, bytes, number ? number : &unwanted, &is_new));
    if (is_new)
        kt_pb_bytes(&perfetto->findings, kind, bytes);
    KT_NEED(!perfetto->findings.failed);
    return NULL;
}

kt_error *kt_perfetto_learn_task(struct kt_perfetto *perfetto, int32_t pid, struct kt_span name, int32_t tgid)
{
    struct kt_buffer *message = &perfetto->task_finding;
    message->size = 0;
    name.size = name.size ? strnlen(name.data, KT_MIN(name.size, KT_TASK_NAME_SIZE - 1)) : 0;
    kt_pb_number(message, 1, (uint32_t)pid);
    kt_pb_number(message, 3, (uint32_t)tgid);
    kt_pb_bytes(message, 2, name);
    KT_NEED(!message->failed);
    return kt_perfetto_learn(perfetto, KT_FOUND_TASK, kt_buffer_since(message, 0), NULL);
}

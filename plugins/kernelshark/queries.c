/* KernelShark frees every string and list that these return. */
#include "plugin.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_gap(const struct kshark_entry *entry)
{
    return entry->event_id == KS_EVENT_OVERFLOW;
}

/* The stream stays locked until release(), also if there is no such event. */
static const kt_event *fetch(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
    const kt_event *event = NULL;
    pthread_mutex_lock(&stream->input_mutex);
    if (!is_gap(entry))
        complain(kt_cursor_fetch(input_of(stream)->fetcher, (uint64_t)entry->offset, &event));
    return event;
}

static void release(struct kshark_data_stream *stream)
{
    pthread_mutex_unlock(&stream->input_mutex);
}

/* Another plugin may have changed the entry; these two give what was recorded. */
static int get_pid(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
    if (entry->visible & KS_PLUGIN_UNTOUCHED_MASK)
        return entry->pid;
    const kt_event *event = fetch(stream, entry);
    int pid = event && kt_event_pid(event) >= 0 ? kt_event_pid(event) : entry->pid;
    release(stream);
    return pid;
}

static int get_event_id(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
    if (entry->visible & KS_PLUGIN_UNTOUCHED_MASK)
        return entry->event_id;
    const kt_event *event = fetch(stream, entry);
    int id = event && kt_event_type(event) ? (int)kt_type_id(kt_event_type(event)) : entry->event_id;
    release(stream);
    return id;
}

static const kt_type *type_of(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
    int id = get_event_id(stream, entry);
    return id < 0 ? NULL : kt_trace_type(input_of(stream)->trace, (size_t)id);
}

static char *get_event_name(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
    const kt_type *type = type_of(stream, entry);
    char *name;
    if (!type)
        return strdup("missed_events");
    const char *system = kt_type_system(type);
    return asprintf(&name, "%s/%s", system ? system : "trace", kt_type_name(type)) < 0 ? NULL : name;
}

static int compare_pids(const void *pid, const void *task)
{
    int32_t a = *(const int32_t *)pid, b = ((const struct kt_task_info *)task)->pid;
    return (a > b) - (a < b);
}

/* KernelShark also asks with entries that hold nothing but a pid, so a task goes by one name: its last. */
static char *get_task(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
    const struct input *input = input_of(stream);
    int32_t pid = get_pid(stream, entry);
    const struct kt_task_info *task =
        input->tasks ? bsearch(&pid, input->tasks, input->task_count, sizeof(*task), compare_pids) : NULL;
    return strdup(task && task->name ? task->name : "<...>");
}

static char *get_text(struct kshark_data_stream *stream, const struct kshark_entry *entry, kt_text which)
{
    const kt_event *event = fetch(stream, entry);
    size_t size = event ? kt_event_text(event, which, NULL, 0) + 1 : 1;
    char *text = calloc(1, size);
    if (text && event)
        kt_event_text(event, which, text, size);
    release(stream);
    return text;
}

static char *get_info(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
    char *text;
    if (!is_gap(entry))
        return get_text(stream, entry, KT_TEXT_BODY);
    if (entry->offset < 0)
        return strdup("missed_events=unknown");
    return asprintf(&text, "missed_events=%" PRId64, entry->offset) < 0 ? NULL : text;
}

static char *get_aux_info(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
    return get_text(stream, entry, KT_TEXT_AUX);
}

static char *dump_entry(struct kshark_data_stream *stream, const struct kshark_entry *entry)
{
    return is_gap(entry) ? get_info(stream, entry) : get_text(stream, entry, KT_TEXT_DUMP);
}

static int find_event_id(struct kshark_data_stream *stream, const char *name)
{
    char *ours = strdup(name), *slash = ours ? strchr(ours, '/') : NULL;
    if (slash)
        *slash = ':';
    const kt_type *type = ours ? kt_trace_find_type(input_of(stream)->trace, ours, NULL) : NULL;
    free(ours);
    return type ? (int)kt_type_id(type) : -1;
}

static int *get_all_event_ids(struct kshark_data_stream *stream)
{
    int *ids = calloc((size_t)stream->n_events + 1, sizeof(*ids));
    for (int i = 0; ids && i < stream->n_events; i++)
        ids[i] = i;
    return ids;
}

static int get_all_event_field_names(struct kshark_data_stream *stream, const struct kshark_entry *entry,
                                     char ***names)
{
    const kt_type *type = type_of(stream, entry);
    size_t count = type ? kt_type_field_count(type) : 0, copied = 0;
    *names = calloc(count + 1, sizeof(**names));
    while (*names && copied < count &&
           ((*names)[copied] = strdup(kt_field_name(kt_type_field(type, copied)))))
        copied++;
    return (int)copied;
}

static kshark_event_field_format get_event_field_type(struct kshark_data_stream *stream,
                                                      const struct kshark_entry *entry, const char *name)
{
    const kt_field *field = kt_type_find_field(type_of(stream, entry), name);
    kt_kind kind = field ? kt_field_kind(field) : KT_ABSENT;
    return kind == KT_SIGNED || kind == KT_UNSIGNED ? KS_INTEGER_FIELD
           : kind == KT_REAL                        ? KS_FLOAT_FIELD
                                                    : KS_INVALID_FIELD;
}

/* A record is the event that loading hands to other plugins. */
static int read_record_field(struct kshark_data_stream *stream, void *record, const char *name,
                             int64_t *number)
{
    const kt_event *event = record;
    (void)stream;
    if (!event)
        return -EFAULT;
    kt_value value = kt_event_value(event, kt_type_find_field(kt_event_type(event), name));
    *number = value.as.i;
    return value.kind == KT_SIGNED || value.kind == KT_UNSIGNED ? 0 : -EINVAL;
}

static int read_event_field(struct kshark_data_stream *stream, const struct kshark_entry *entry,
                            const char *name, int64_t *number)
{
    int result = read_record_field(stream, (void *)fetch(stream, entry), name, number);
    release(stream);
    return result;
}

void offer_queries(struct kshark_generic_stream_interface *interface)
{
    /* KernelShark declares some of these as returning `const int`, which clang takes for another type. */
    interface->get_pid = (stream_get_int_func)get_pid;
    interface->get_event_id = (stream_get_int_func)get_event_id;
    interface->get_event_name = get_event_name;
    interface->get_task = get_task;
    interface->get_info = get_info;
    interface->aux_info = get_aux_info;
    interface->dump_entry = dump_entry;
    interface->find_event_id = find_event_id;
    interface->get_all_event_ids = get_all_event_ids;
    interface->get_all_event_field_names = get_all_event_field_names;
    interface->get_event_field_type = get_event_field_type;
    interface->read_event_field_int64 = (stream_read_event_field)read_event_field;
    interface->read_record_field_int64 = (stream_read_record_field)read_record_field;
}

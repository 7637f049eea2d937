#include "plugin.h"

#include <stdlib.h>

struct loading {
    struct kshark_data_stream *stream;
    struct kshark_context *context;
    struct kshark_entry **rows, **last_of_cpu;
    size_t count, capacity;
};

static bool add_entry(struct loading *loading, const kt_event *event)
{
    struct kshark_data_stream *stream = loading->stream;
    if (loading->count == loading->capacity) {
        loading->capacity = 2 * loading->capacity + 1024;
        struct kshark_entry **rows =
            reallocarray((void *)loading->rows, loading->capacity, sizeof(struct kshark_entry *));
        if (!rows)
            return false;
        loading->rows = rows;
    }
    /* KernelShark frees them one by one. */
    struct kshark_entry *entry = malloc(sizeof(*entry));
    if (!entry)
        return false;
    const kt_type *type = kt_event_type(event);
    *entry = (struct kshark_entry){.visible = 0xff,
                                   .stream_id = stream->stream_id,
                                   .event_id = (int16_t)(type ? (int)kt_type_id(type) : KS_EVENT_OVERFLOW),
                                   .cpu = (int16_t)(kt_event_cpu(event) < 0 ? 0 : kt_event_cpu(event)),
                                   .pid = kt_event_pid(event) < 0 ? stream->idle_pid : kt_event_pid(event),
                                   .offset = type ? (int64_t)kt_event_ref(event) : kt_event_lost(event),
                                   .ts = kt_event_time(event)};
    loading->rows[loading->count++] = entry;
    if (loading->last_of_cpu[entry->cpu])
        loading->last_of_cpu[entry->cpu]->next = entry;
    loading->last_of_cpu[entry->cpu] = entry;
    if (type)
        kshark_postprocess_entry(stream, (void *)event, entry);
    else
        kshark_calib_entry(stream, entry);
    kshark_apply_filters(loading->context, stream, entry);
    return kshark_hash_id_add(stream->tasks, entry->pid) >= 0;
}

static void free_rows(struct kshark_entry **rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(rows[i]);
    free((void *)rows);
}

ssize_t load_entries(struct kshark_data_stream *stream, struct kshark_context *context,
                     struct kshark_entry ***rows)
{
    struct loading loading = {
        stream, context, NULL, calloc((size_t)stream->n_cpus, sizeof(struct kshark_entry *)), 0, 0};
    kt_cursor *cursor = NULL;
    bool ok = loading.last_of_cpu && !complain(kt_cursor_open(input_of(stream)->trace, NULL, &cursor));
    for (const kt_event *event; ok && (ok = !complain(kt_cursor_next(cursor, &event))) && event;)
        ok = add_entry(&loading, event);
    for (int cpu = 0; ok && cpu < stream->n_cpus; cpu++)
        if (!loading.last_of_cpu[cpu])
            kshark_hash_id_add(stream->idle_cpus, cpu);
    kt_cursor_close(cursor);
    free((void *)loading.last_of_cpu);
    show_notices(input_of(stream));
    if (!ok) {
        free_rows(loading.rows, loading.count);
        return -EIO;
    }
    *rows = loading.rows;
    return (ssize_t)loading.count;
}

ssize_t load_matrix(struct kshark_data_stream *stream, struct kshark_context *context, int16_t **events,
                    int16_t **cpus, int32_t **pids, int64_t **offsets, int64_t **times)
{
    struct kshark_entry **rows;
    ssize_t count = load_entries(stream, context, &rows);
    if (count < 0)
        return count;
    bool allocated = kshark_data_matrix_alloc((size_t)count, events, cpus, pids, offsets, times);
    for (ssize_t i = 0; allocated && i < count; i++) {
#define STORE(array, member) ((array) ? (void)((*(array))[i] = rows[i]->member) : (void)0)
        STORE(events, event_id);
        STORE(cpus, cpu);
        STORE(pids, pid);
        STORE(offsets, offset);
        STORE(times, ts);
#undef STORE
    }
    free_rows(rows, (size_t)count);
    return allocated ? count : -ENOMEM;
}

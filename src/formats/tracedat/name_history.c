#include "formats/tracedat/name_history.h"

static const char tag[] = "kestrace names 1";

/* The saved list alone tells a name that never changes. */
static bool says_nothing_new(const struct kt_task_names *names, int32_t pid)
{
    const struct kt_name_history *history = kt_task_history(names, pid);
    return history->changes.count == 1 && history->changes.items[0].name == kt_task_saved_name(names, pid);
}

void kt_dat_put_name_history(const struct kt_task_names *names, bool big_endian, struct kt_buffer *out)
{
    size_t start = out->size;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&names->histories, slot));) {
        const struct kt_name_history *history = slot->pointer;
        if (says_nothing_new(names, (int32_t)slot->key))
            continue;
        if (out->size == start)
            kt_put(out, tag, sizeof(tag));
        for (size_t i = 0; i < history->changes.count; i++) {
            const struct kt_name_change *change = &history->changes.items[i];
            kt_put_binary(out, slot->key, 4, big_endian);
            kt_put_binary(out, (uint64_t)change->time, 8, big_endian);
            kt_put_with_nul(out, change->name ? change->name : "");
        }
    }
}

kt_error *kt_dat_read_name_history(struct kt_reader *reader, struct kt_task_names *names)
{
    if (!kt_span_equal((struct kt_span){reader->rest.data, KT_MIN(reader->rest.size, sizeof(tag))},
                       (struct kt_span){tag, sizeof(tag)}))
        return NULL;
    for (kt_read_text(reader); reader->rest.size && !reader->overrun;) {
        int32_t pid = (int32_t)kt_read_number(reader, 4);
        int64_t time = (int64_t)kt_read_number(reader, 8);
        struct kt_span name = kt_read_text(reader);
        KT_NEED(reader->overrun || pid <= 0 || kt_task_name_record(names, pid, time, name));
    }
    return NULL;
}

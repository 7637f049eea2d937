/* Tasks' names over time and their processes, from the COMM and FORK records. */
#include "formats/perf/reader.h"

struct change {
    int64_t time;
    uint32_t order;
    int32_t tid, parent; /* the parent of a fork */
    const char *name;    /* NULL for a fork, until the parent's is known */
};

struct naming {
    struct kt_perf *perf;
    KT_VECTOR(struct change) changes;
    struct kt_map present; /* names, by tid */
    bool reuses_pids;      /* for threads of different processes */
};

static kt_error *gather(struct kt_span chunk, void *data)
{
    struct naming *naming = data;
    const struct kt_perf *perf = naming->perf;
    struct kt_task_names *names = &perf->source->task_names;
    struct kt_perf_record record;
    for (struct kt_span bytes; kt_perf_next_record(&chunk, perf->attrs.big_endian, &record, &bytes);) {
        struct kt_reader reader = kt_perf_body(perf, bytes);
        struct change change = {.time = kt_perf_trailer_origin(&perf->attrs, bytes).time,
                                .order = (uint32_t)naming->changes.count};
        int32_t process = (int32_t)kt_read_number(&reader, 4);
        kt_read_span(&reader, record.type == KT_PERF_FORK ? 4 : 0);
        change.tid = (int32_t)kt_read_number(&reader, 4);
        if (record.type == KT_PERF_FORK)
            change.parent = (int32_t)kt_read_number(&reader, 4);
        else
            KT_NEED(change.name = kt_task_name_intern(names, kt_perf_last_text(&reader)));
        int32_t earlier = kt_task_process(names, change.tid);
        naming->reuses_pids |= earlier > 0 && earlier != process;
        if (change.tid > 0 && process > 0)
            KT_NEED(kt_task_save_process(names, change.tid, process) && KT_PUSH(&naming->changes, change));
    }
    return NULL;
}

static int compare_times(const void *a, const void *b)
{
    const struct change *x = a, *y = b;
    return x->time != y->time ? KT_COMPARE(x->time, y->time) : KT_COMPARE(x->order, y->order);
}

static int compare_tasks(const void *a, const void *b)
{
    const struct change *x = a, *y = b;
    return x->tid != y->tid ? KT_COMPARE(x->tid, y->tid) : compare_times(a, b);
}

static kt_error *inherit_names(struct naming *naming)
{
    KT_SORT(&naming->changes, compare_times);
    for (size_t i = 0; i < naming->changes.count; i++) {
        struct change *change = &naming->changes.items[i];
        if (!change->name)
            change->name = kt_map_pointer(&naming->present, (uint32_t)change->parent);
        struct kt_map_slot *slot = kt_map_insert(&naming->present, (uint32_t)change->tid);
        KT_NEED(slot);
        slot->pointer = (void *)change->name;
    }
    return NULL;
}

/* Only a task that had several names gets a history. Any other is left for the kernel's events to correct. */
static kt_error *name_task(struct kt_task_names *names, struct change *changes, size_t count)
{
    size_t kept = 0;
    const char *last = NULL;
    for (size_t i = 0; i < count; i++) {
        bool is_replaced = i + 1 < count && changes[i + 1].time == changes[i].time && changes[i + 1].name;
        if (changes[i].name && !is_replaced && changes[i].name != last) {
            last = changes[i].name;
            changes[kept++] = changes[i];
        }
    }
    KT_NEED(!last || kt_task_name_save(names, changes->tid, kt_span_of(last)));
    for (size_t i = 0; kept > 1 && i < kept; i++)
        KT_NEED(kt_task_name_record(names, changes->tid, changes[i].time, kt_span_of(changes[i].name)));
    return NULL;
}

static kt_error *run(struct naming *naming)
{
    KT_TRY(kt_extents_visit(naming->perf->extents, KT_PERF_TASK_LANE, gather, naming));
    KT_TRY(inherit_names(naming));
    KT_SORT(&naming->changes, compare_tasks);
    struct change *changes = naming->changes.items;
    for (size_t first = 0, end = 0; first < naming->changes.count; first = end) {
        while (end < naming->changes.count && changes[end].tid == changes[first].tid)
            end++;
        KT_TRY(name_task(&naming->perf->source->task_names, changes + first, end - first));
    }
    return NULL;
}

kt_error *kt_perf_name_tasks(struct kt_perf *perf)
{
    struct naming naming = {.perf = perf};
    kt_error *error = perf->counts.foreign_pids ? NULL : run(&naming);
    /* The records have then told each task's process, which saves the analyses asking every event. */
    for (size_t i = 0; naming.changes.count && !naming.reuses_pids && i < perf->source->type_count; i++)
        perf->source->types[i].fact.process = NULL;
    free(naming.changes.items);
    kt_map_free(&naming.present);
    return error;
}

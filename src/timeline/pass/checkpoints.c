#include "timeline/pass/checkpoints.h"

#include "timeline/spans/handlers.h"

#include <fcntl.h>
#include <unistd.h>

/* Raise this when an image's layout changes, or anything that the model makes of events. */
#define MAGIC "kestrace timeline 3"
/* So a question about a window starts a few milliseconds of work before it. */
#define LEAST_EVENTS_APART 65536
/* Which keeps the file to a fraction of a byte for each event. */
#define EVENTS_PER_BYTE 2
/* A fuzzer asks for windows smaller than this, so that its short traces have checkpoints too. */
#define SMALL_WINDOW 64

/* The root has this, the CPUs' and the machines' coverage, the gaps, and the checkpoints. */
struct head {
    uint64_t facts, gaps, checkpoints;
};

static void make_key(struct kt_cache_key *key, const struct kt_timeline_setup *setup)
{
    const struct kt_subscription *subscription = setup->subscription;
    const kt_trace *trace = setup->subject->trace;
    uint64_t kinds = setup->kinds & ~KT_SAMPLE_FACTS;
    bool has_more = kinds & ~(KT_SCHED_FACTS | KT_FACT_BIT(KT_EVENT_PROCESS) | KT_FACT_BIT(KT_FACT_NONE));
    const uint64_t choices[] = {kinds,
                                setup->only_checks_straying,
                                sizeof(struct kt_task),
                                sizeof(struct kt_task_context),
                                has_more && setup->needs_names,
                                has_more && subscription->trusts_pinning,
                                subscription->needs_splits,
                                !!subscription->listener.marker,
                                !!subscription->listener.counter};
    kt_cache_key_add(key, MAGIC, sizeof(MAGIC));
    kt_cache_key_add(key, choices, sizeof(choices));
    kt_cache_key_add(key, setup->subject->buffers, trace->buffer_count);
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++) {
        const uint64_t shape[] = {(uint64_t)source->time_offset, source->lanes.count, source->streams.count,
                                  source->type_count,
                                  setup->subject->machines.of_source[source->index]->index};
        kt_cache_key_add_input(key, &source->input);
        kt_put(&key->bytes, shape, sizeof(shape));
        key->is_unknowable |= !!source->pid_hooks;
    }
}

static bool read_part(struct kt_span *root, void *to, size_t size)
{
    if (size > root->size)
        return false;
    if (size)
        memcpy(to, root->data, size);
    *root = kt_span_from(*root, size);
    return true;
}

static bool read_root(struct kt_checkpoints *checkpoints, struct kt_coverage *coverage)
{
    const struct kt_machines *machines = &coverage->subject->machines;
    struct kt_span root = kt_buffer_since(&checkpoints->bytes, 0);
    struct head head;
    if (!read_part(&root, &head, sizeof(head)) || (head.gaps | head.checkpoints) / 2 > root.size ||
        !KT_RESERVE(&coverage->gaps, head.gaps) || !KT_RESERVE(&checkpoints->list, head.checkpoints) ||
        !read_part(&root, coverage->cpus, machines->cpus.count * sizeof(*coverage->cpus)) ||
        !read_part(&root, coverage->machines, machines->count * sizeof(*coverage->machines)) ||
        !read_part(&root, coverage->gaps.items, head.gaps * sizeof(*coverage->gaps.items)) ||
        !read_part(&root, checkpoints->list.items, head.checkpoints * sizeof(*checkpoints->list.items)))
        return false;
    for (size_t i = 0; i < head.gaps; i++)
        if (coverage->gaps.items[i].machine >= machines->count ||
            coverage->gaps.items[i].cause > KT_NOT_RECORDED)
            return false;
    coverage->facts = head.facts;
    coverage->gaps.count = head.gaps;
    checkpoints->list.count = head.checkpoints;
    kt_error *error = kt_coverage_index(coverage);
    kt_error_free(error);
    return !error;
}

/* The first few files that are offered stay open with the trace, so other threads can use them with no lock.
 */
static void keep(const struct kt_checkpoints *checkpoints)
{
    struct kt_kept_files *kept = checkpoints->setup->subject->trace->kept_files;
    int copy = kept ? fcntl(checkpoints->file.fd, F_DUPFD_CLOEXEC, 0) : -1;
    for (size_t i = 0; copy >= 0 && i < KT_COUNT(kept->fds); i++)
        if (atomic_compare_exchange_strong(&kept->fds[i], &(int){0}, copy + 1))
            return;
    if (copy >= 0)
        close(copy);
}

bool kt_checkpoints_open(struct kt_checkpoints *checkpoints, const struct kt_timeline_setup *setup,
                         struct kt_coverage *coverage)
{
    const kt_trace *trace = setup->subject->trace;
    *checkpoints = (struct kt_checkpoints){.setup = setup};
    make_key(&checkpoints->key, setup);
    for (size_t i = 0; trace->kept_files && !checkpoints->file.is_open &&
                       i < KT_COUNT(trace->kept_files->fds) && trace->kept_files->fds[i];
         i++)
        kt_cache_adopt(&checkpoints->file, fcntl(trace->kept_files->fds[i] - 1, F_DUPFD_CLOEXEC, 0),
                       &checkpoints->key, &checkpoints->bytes);
    if (!checkpoints->file.is_open &&
        kt_cache_open(&checkpoints->file, trace->cache_folder, &checkpoints->key, &checkpoints->bytes))
        keep(checkpoints);
    if (!(checkpoints->is_complete = checkpoints->file.is_open && read_root(checkpoints, coverage)))
        kt_checkpoints_discard(checkpoints);
    return checkpoints->is_complete;
}

void kt_checkpoints_discard(struct kt_checkpoints *checkpoints)
{
    kt_cache_close(&checkpoints->file);
    checkpoints->is_complete = false;
    checkpoints->list.count = checkpoints->events_unsaved = 0;
}

void kt_checkpoints_close(struct kt_checkpoints *checkpoints)
{
    kt_cache_close(&checkpoints->file);
    kt_buffer_free(&checkpoints->key.bytes);
    kt_buffer_free(&checkpoints->bytes);
    free(checkpoints->list.items);
}

bool kt_checkpoints_are_wanted(const struct kt_checkpoints *checkpoints)
{
    const kt_trace *trace = checkpoints->setup ? checkpoints->setup->subject->trace : NULL;
    return trace && !checkpoints->is_complete && !checkpoints->has_failed &&
           (trace->kept_files || (trace->cache_folder && !checkpoints->key.is_unknowable));
}

static bool fails(struct kt_checkpoints *checkpoints, kt_error *error)
{
    if ((checkpoints->has_failed |= error || checkpoints->bytes.failed))
        kt_checkpoints_discard(checkpoints);
    kt_error_free(error);
    return checkpoints->has_failed;
}

void kt_checkpoints_offer(struct kt_checkpoints *checkpoints, struct kt_model *model,
                          struct kt_position resume_at, size_t events)
{
    const kt_trace *trace = checkpoints->setup->subject->trace;
    size_t size =
        model->tasks.count *
            (sizeof(struct kt_task) + (model->setup->follows_context ? sizeof(struct kt_task_context) : 0)) +
        model->pending->count * sizeof(struct kt_pending);
    size_t window_events = checkpoints->setup->subscription->window_events;
    struct kt_checkpoint checkpoint = {.resume_at = resume_at};
    checkpoints->events_unsaved += events;
    if (checkpoints->has_failed ||
        checkpoints->events_unsaved < (window_events && window_events < SMALL_WINDOW
                                           ? 8 * window_events
                                           : KT_MAX(LEAST_EVENTS_APART, size * EVENTS_PER_BYTE)) ||
        !kt_position_before(KT_START, resume_at) ||
        (!checkpoints->file.is_open &&
         fails(checkpoints, kt_cache_begin(&checkpoints->file, trace->cache_folder, &checkpoints->key,
                                           trace->kept_files))))
        return;
    checkpoints->events_unsaved = checkpoints->bytes.size = 0;
    kt_model_save(model, &checkpoints->bytes);
    if (!fails(checkpoints, kt_cache_append(&checkpoints->file, kt_buffer_since(&checkpoints->bytes, 0),
                                            &checkpoint.image)))
        fails(checkpoints, KT_PUSH(&checkpoints->list, checkpoint) ? NULL : kt_no_memory());
}

void kt_checkpoints_publish(struct kt_checkpoints *checkpoints)
{
    const struct kt_coverage *coverage = checkpoints->setup->coverage;
    const struct kt_subject *subject = coverage->subject;
    struct kt_buffer *root = &checkpoints->bytes;
    if (!checkpoints->file.is_open)
        return;
    root->size = 0;
    kt_put(root, &(struct head){coverage->facts, coverage->gaps.count, checkpoints->list.count},
           sizeof(struct head));
    kt_put(root, coverage->cpus, subject->machines.cpus.count * sizeof(*coverage->cpus));
    kt_put(root, coverage->machines, subject->machines.count * sizeof(*coverage->machines));
    kt_put(root, coverage->gaps.items, coverage->gaps.count * sizeof(*coverage->gaps.items));
    kt_put(root, checkpoints->list.items, checkpoints->list.count * sizeof(*checkpoints->list.items));
    if (fails(checkpoints, NULL) ||
        fails(checkpoints, kt_cache_finish(&checkpoints->file, kt_buffer_since(root, 0))))
        return;
    checkpoints->is_complete = true;
    keep(checkpoints);
    kt_error_free(kt_trace_publish(subject->trace, &checkpoints->file));
}

const struct kt_checkpoint *kt_checkpoints_find(const struct kt_checkpoints *checkpoints, int64_t time)
{
    size_t before = 0;
    while (checkpoints->is_complete && before < checkpoints->list.count &&
           checkpoints->list.items[before].resume_at.key < time)
        before++;
    return before ? &checkpoints->list.items[before - 1] : NULL;
}

bool kt_checkpoints_load(struct kt_checkpoints *checkpoints, const struct kt_checkpoint *checkpoint,
                         struct kt_model *model)
{
    return kt_cache_read(&checkpoints->file, checkpoint->image, &checkpoints->bytes) &&
           kt_model_load(model, kt_buffer_since(&checkpoints->bytes, 0));
}

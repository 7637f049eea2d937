#include "analysis/explain/evidence.h"

/* A test build has far less, so that small stalls are loaded in pieces. */
#ifdef KT_WINDOW_EVENTS
#define SIZE_LIMIT ((size_t)KT_WINDOW_EVENTS * 1024)
#else
#define SIZE_LIMIT ((size_t)48 << 20)
#endif
/* Shorter system calls and attempts at a lock explain nothing, and are very many. */
#define NEGLIGIBLE 50000
#define LEAST_BEFORE_PART (50 * KT_NS_PER_MS)

/* The timers that end a throttling, or start the server of ordinary tasks. */
static const char sched_timers[] =
    "sched_cfs_period_timer sched_cfs_slack_timer sched_rt_period_timer dl_task_timer";

struct list {
    KT_VECTOR(struct kt_kept_span) spans;
};

static uint64_t key_of(uint32_t machine, enum kt_list_kind kind, int32_t id)
{
    return (uint64_t)machine << 40 | (uint64_t)kind << 32 | (uint32_t)id;
}

static struct list *list_of(struct kt_evidence *evidence, const struct kt_machine *machine,
                            enum kt_list_kind kind, int32_t id)
{
    struct kt_map_slot *slot = kt_map_insert(&evidence->lists, key_of(machine->index, kind, id));
    if (slot && !slot->pointer)
        slot->pointer = KT_NEW(&evidence->arena, struct list, 1);
    return slot ? slot->pointer : NULL;
}

static kt_error *forget(void *data)
{
    struct kt_evidence *evidence = data;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&evidence->lists, slot));)
        free(((struct list *)slot->pointer)->spans.items);
    kt_map_clear(&evidence->lists);
    kt_arena_reset(&evidence->arena);
    evidence->size = evidence->ahead = 0;
    evidence->passed_until = INT64_MIN;
    evidence->complete_until = INT64_MAX;
    return NULL;
}

KT_HOT_INLINE bool is_wanted(const struct kt_evidence *evidence, const struct kt_time_span *span,
                             bool looks_back)
{
    const struct kt_evidence_window *window = evidence->loaded.items, *end = window + evidence->loaded.count;
    if (span->start > evidence->complete_until)
        return false;
    window += span->start > evidence->passed_until ? evidence->ahead : 0;
    for (; window < end && window->look_back <= span->end; window++)
        if (span->start <= window->to && (looks_back || span->end >= window->from))
            return true;
    return false;
}

/* When memory is full, what came before the first stall is given up; or else what comes later. */
static kt_error *check_size(void *window, int64_t end, void *data)
{
    struct kt_evidence *evidence = data;
    const struct kt_evidence_window *loaded = evidence->loaded.items;
    bool has_begun = false;
    (void)window;
    for (; evidence->ahead < evidence->loaded.count && loaded[evidence->ahead].to < end; evidence->ahead++)
        evidence->passed_until = KT_MAX(evidence->passed_until, loaded[evidence->ahead].to);
    if (evidence->size < SIZE_LIMIT || evidence->complete_until != INT64_MAX)
        return NULL;
    for (size_t i = 0; i < evidence->loaded.count; i++)
        has_begun |= loaded[i].from <= end;
    if (!has_begun)
        return forget(evidence);
    evidence->complete_until = KT_MAX(end, kt_clamped_add(evidence->loaded.items[0].from, 1));
    return NULL;
}

static const void *copy(struct kt_evidence *evidence, const void *span, size_t size)
{
    evidence->size += size;
    return kt_arena_copy(&evidence->arena, span, size);
}

static struct kt_kept_span kept_of(const struct kt_time_span *span, int32_t priority)
{
    return (struct kt_kept_span){span->start, span->end, kt_who_of(span->task, priority), .cpu = span->cpu,
                                 .number = -1};
}

static kt_error *keep(struct kt_evidence *evidence, const struct kt_machine *machine, enum kt_list_kind kind,
                      int32_t id, struct kt_kept_span kept)
{
    struct list *list = list_of(evidence, machine, kind, id);
    KT_NEED(list);
    const struct kt_kept_span *last = list->spans.count ? list->spans.items + list->spans.count - 1 : NULL;
    /* A task that is woken early is runnable while it still runs. Lists that follow time do not overlap. */
    if (list->spans.count && kind <= KT_IDLE_STATES)
        kept.start = KT_MAX(kept.start, last->end);
    if (kept.end < kept.start || (list->spans.count && kept.end < last->end))
        return NULL;
    evidence->size += sizeof(kept);
    KT_NEED(KT_PUSH(&list->spans, kept));
    return NULL;
}

static kt_error *keep_slice(const struct kt_slice *slice, const struct kt_receiver *to)
{
    const struct kt_time_span *span = &slice->span;
    if (KT_LIKELY(!is_wanted(to->data, span, false)))
        return NULL;
    struct kt_kept_span kept = kept_of(span, slice->priority);
    kept.number = slice->last_priority;
    kept.kind = KT_TASK_RUNNING;
    KT_TRY(keep(to->data, span->machine, KT_SLICES, span->cpu, kept));
    return span->task.pid > 0 ? keep(to->data, span->machine, KT_STATES, span->task.pid, kept) : NULL;
}

static kt_error *keep_delay(const struct kt_delay *delay, const struct kt_receiver *to)
{
    if (KT_LIKELY(!is_wanted(to->data, &delay->span, false)) || !delay->at_least)
        return NULL;
    struct kt_kept_span kept = kept_of(&delay->span, delay->priority);
    kept.start = delay->certain_from;
    kept.end = kt_clamped_add(kept.start, delay->at_least);
    kept.kind = KT_TASK_RUNNABLE;
    KT_NEED(kept.delay = copy(to->data, delay, sizeof(*delay)));
    return keep(to->data, delay->span.machine, KT_STATES, delay->span.task.pid, kept);
}

/* Of a wait that the trace does not show whole, only the waking is certain. */
static kt_error *keep_wait(const struct kt_wait *wait, const struct kt_receiver *to)
{
    if (KT_LIKELY(!is_wanted(to->data, &wait->span, true)))
        return NULL;
    struct kt_kept_span kept = kept_of(&wait->span, wait->priority);
    kept.start = wait->span.outcome == KT_ACROSS_GAP ? kept.end : kept.start;
    kept.kind = wait->state == KT_TASK_BLOCKED ? KT_TASK_BLOCKED : KT_TASK_SLEEPING;
    KT_NEED(kept.wait = copy(to->data, wait, sizeof(*wait)));
    return keep(to->data, wait->span.machine, KT_STATES, wait->span.task.pid, kept);
}

/* Those that came inside it have ended first. It gets the time between them, and that of timers' functions.
 */
static kt_error *keep_pieces(struct kt_evidence *evidence, const struct kt_time_span *span,
                             struct kt_kept_span outer)
{
    struct list *list = list_of(evidence, span->machine, KT_INTERRUPTS, span->cpu);
    KT_NEED(list);
    evidence->inner.count = 0;
    outer.caused_at = outer.start;
    for (; list->spans.count && list->spans.items[list->spans.count - 1].end > outer.start;
         list->spans.count--)
        KT_NEED(KT_PUSH(&evidence->inner, list->spans.items[list->spans.count - 1]));
    for (struct kt_kept_span piece = outer; evidence->inner.count;) {
        struct kt_kept_span inner = evidence->inner.items[--evidence->inner.count];
        if (inner.is_timer && inner.start >= outer.start)
            continue;
        piece.end = inner.start;
        KT_TRY(piece.end > piece.start ? keep(evidence, span->machine, KT_INTERRUPTS, span->cpu, piece)
                                       : NULL);
        KT_TRY(keep(evidence, span->machine, KT_INTERRUPTS, span->cpu, inner));
        piece.start = inner.end;
    }
    return keep(evidence, span->machine, KT_INTERRUPTS, span->cpu, outer);
}

static kt_error *keep_interrupt(const struct kt_interrupt *run, const struct kt_receiver *to)
{
    if (KT_LIKELY(!is_wanted(to->data, &run->span, false)) || run->span.end == run->span.start)
        return NULL;
    return keep_pieces(to->data, &run->span,
                       (struct kt_kept_span){run->span.start,
                                             run->span.end,
                                             {run->raised_by > 0 ? run->raised_by : -1, KT_NO_PRIORITY, NULL},
                                             run->name,
                                             .number = run->kind == KT_IRQ_HARD ? run->number : -1,
                                             .kind = (uint8_t)run->kind});
}

/* One whose entry was lost had the CPU from the end of the gap on, unless a switch has come since. It gets no
 * name. */
static kt_error *keep_unbegun_interrupt(const struct kt_interrupt *interrupt, const struct kt_receiver *to)
{
    struct kt_evidence *evidence = to->data;
    struct kt_time_span span = interrupt->span;
    if (KT_LIKELY(span.outcome != KT_WITHOUT_START) || span.cpu < 0)
        return NULL;
    const struct kt_gap_list *gaps = kt_gaps_of_cpu(kt_timeline_coverage(evidence->timeline), KT_CLASS_IRQ,
                                                    kt_cpu_index(span.machine, span.cpu));
    const struct kt_kept_span *slice =
        kt_evidence_last(evidence, span.machine->index, KT_SLICES, span.cpu, span.end);
    span.start = kt_gap_list_unbroken_since(gaps, INT64_MIN, span.end);
    if (span.start == INT64_MIN || (slice && slice->end > span.start) || !is_wanted(evidence, &span, false))
        return NULL;
    return keep_pieces(evidence, &span, (struct kt_kept_span){span.start, span.end, KT_NOBODY, .number = -1});
}

static kt_error *keep_timer(struct kt_evidence *evidence, const struct kt_time_span *span,
                            struct kt_kept_span kept)
{
    const struct kt_kept_span *slice =
        kt_evidence_last(evidence, span->machine->index, KT_SLICES, span->cpu, INT64_MAX);
    kept.who = KT_NOBODY;
    kept.is_timer = true;
    kept.name = kept.name ?: "";
    KT_TRY(kt_span_is_among(kt_span_of(kept.name), sched_timers)
               ? keep(evidence, span->machine, KT_SCHED_TIMERS, 0, kept)
               : NULL);
    /* A real-time kernel may switch tasks in the middle of one. */
    return span->outcome == KT_TIMED && (!slice || slice->end <= span->start)
               ? keep_pieces(evidence, span, kept)
               : NULL;
}

static kt_error *keep_activity(const struct kt_activity *activity, const struct kt_receiver *to)
{
    const struct kt_time_span *span = &activity->span;
    if (KT_LIKELY(!is_wanted(to->data, span, activity->kind == KT_ACTIVITY_BOOST)))
        return NULL;
    struct kt_kept_span kept = {span->start,
                                span->end,
                                kt_who_of(activity->by, KT_NO_PRIORITY),
                                activity->function ? activity->function->name : NULL,
                                .caused_at = activity->caused_at,
                                .cpu = span->cpu,
                                .number = -1};
    switch (activity->kind) {
    case KT_ACTIVITY_TIMER:
        return keep_timer(to->data, span, kept);
    case KT_ACTIVITY_WORK:
        return keep(to->data, span->machine, KT_WORK_ITEMS, span->task.pid, kept);
    case KT_ACTIVITY_RECLAIM:
    case KT_ACTIVITY_COMPACTION:
        kept.name = activity->kind == KT_ACTIVITY_RECLAIM ? "reclaim" : "compaction";
        return keep(to->data, span->machine, KT_RECLAIMS, span->task.pid, kept);
    case KT_ACTIVITY_MMAP_LOCK:
        return kt_length_of(span) < NEGLIGIBLE
                   ? NULL
                   : keep(to->data, span->machine, KT_MMAP_LOCK_WAITS, span->task.pid, kept);
    case KT_ACTIVITY_WAKEUP:
        return keep(to->data, span->machine, KT_WAKEUPS, span->task.pid, kept);
    case KT_ACTIVITY_BOOST:
        KT_NEED(kept.boost = copy(to->data, activity, sizeof(*activity)));
        return keep(to->data, span->machine, KT_BOOSTS, 0, kept);
    case KT_ACTIVITY_PAGE_FAULT:
        break;
    }
    return NULL;
}

static kt_error *keep_lock_wait(const struct kt_lock_wait *lock, const struct kt_receiver *to)
{
    if (!is_wanted(to->data, &lock->span, true) || lock->span.task.pid <= 0)
        return NULL;
    struct kt_kept_span kept = {lock->span.start, lock->span.end, kt_who_of(lock->holder, KT_NO_PRIORITY),
                                .cpu = lock->span.cpu};
    KT_NEED(kept.lock = copy(to->data, lock, sizeof(*lock)));
    return keep(to->data, lock->span.machine, KT_LOCK_WAITS, lock->span.task.pid, kept);
}

static kt_error *keep_syscall(const struct kt_syscall *call, const struct kt_receiver *to)
{
    if (KT_LIKELY(kt_length_of(&call->span) < NEGLIGIBLE || !is_wanted(to->data, &call->span, false)))
        return NULL;
    struct kt_kept_span kept = kept_of(&call->span, KT_NO_PRIORITY);
    kept.name = call->label;
    kept.number = call->number;
    return keep(to->data, call->span.machine, KT_SYSCALLS, call->span.task.pid, kept);
}

static kt_error *keep_migration(const struct kt_migration *migration, const struct kt_receiver *to)
{
    struct kt_kept_span kept = kept_of(&migration->span, KT_NO_PRIORITY);
    kept.number = migration->from;
    return is_wanted(to->data, &migration->span, true)
               ? keep(to->data, migration->span.machine, KT_MIGRATIONS, migration->span.task.pid, kept)
               : NULL;
}

static kt_error *keep_idle_state(const struct kt_power_span *idle, const struct kt_receiver *to)
{
    struct kt_kept_span kept = kept_of(&idle->span, KT_NO_PRIORITY);
    kept.number = (int32_t)idle->value;
    return is_wanted(to->data, &idle->span, false)
               ? keep(to->data, idle->span.machine, KT_IDLE_STATES, idle->span.cpu, kept)
               : NULL;
}

static kt_error *keep_request(const struct kt_io_request *request, const struct kt_receiver *to)
{
    struct kt_evidence *evidence = to->data;
    if (!is_wanted(evidence, &request->span, false) || request->span.outcome)
        return NULL;
    struct kt_kept_span kept = kept_of(&request->span, KT_NO_PRIORITY);
    KT_NEED((kept.request = copy(evidence, request, sizeof(*request))) &&
            (kept.name = kt_arena_text(&evidence->arena, kt_span_of(request->operation))));
    return keep(evidence, request->span.machine, KT_REQUESTS, 0, kept);
}

static kt_error *keep_sample(const struct kt_latency_sample *sample, const struct kt_receiver *to)
{
    if (!is_wanted(to->data, &sample->span, false))
        return NULL;
    struct kt_kept_span kept = kept_of(&sample->span, KT_NO_PRIORITY);
    KT_NEED(kept.sample = copy(to->data, sample, sizeof(*sample)));
    return keep(to->data, sample->span.machine, KT_SAMPLES, sample->span.cpu, kept);
}

static kt_error *keep_stack(const struct kt_stack_sample *sample, const struct kt_receiver *to)
{
    struct kt_evidence *evidence = to->data;
    if ((sample->of_event != KT_FACT_SWITCH && sample->of_event != KT_FACT_TIMERLAT) ||
        !sample->stack.count || !is_wanted(evidence, &sample->span, false))
        return NULL;
    struct kt_stack_sample lasting = *sample;
    struct kt_kept_span kept = kept_of(&sample->span, KT_NO_PRIORITY);
    KT_NEED(lasting.stack.frames = (const struct kt_function *const *)copy(
                evidence, (const void *)sample->stack.frames, sample->stack.count * sizeof(void *)));
    KT_NEED(kept.stack = copy(evidence, &lasting, sizeof(lasting)));
    return keep(evidence, sample->span.machine, KT_STACKS, sample->span.cpu, kept);
}

/*
 * Where there are no switches or interrupts, the osnoise events stand in. Each comes when its task or
 * interrupt has left the CPU, and the last task gives way to the one that takes a timerlat sample.
 */
static kt_error *add_noise(struct kt_evidence *evidence, const struct kt_machine_cpu *cpu)
{
    int64_t since = KT_NEVER;
    struct kt_kept_list list =
        kt_evidence_list(evidence, cpu->machine->index, KT_SAMPLES, cpu->number, INT64_MIN);
    bool has_switches = kt_evidence_has(evidence, KT_FACT_SWITCH), follows_noise = false;
    for (; list.at < list.end; list.at++) {
        const struct kt_latency_sample *sample = list.at->sample;
        struct kt_kept_span kept = *list.at;
        bool is_task = sample->kind == KT_NOISE_OF_TASK;
        kept.start = since != KT_NEVER && sample->kind != KT_NOISE_OF_INTERRUPT
                         ? since
                         : kt_clamped_add(kept.end, -KT_MAX(sample->length, 0));
        kept.number = KT_NO_PRIORITY;
        if (sample->kind == KT_NOISE_OF_INTERRUPT && !kt_evidence_has(evidence, KT_FACT_IRQ_ENTRY))
            KT_TRY(keep_pieces(evidence, &sample->span,
                               (struct kt_kept_span){kept.start, kept.end, KT_NOBODY, sample->name,
                                                     .number = -1, .kind = (uint8_t)sample->irq}));
        if (!has_switches && (is_task || (sample->kind == KT_TIMERLAT_THREAD && follows_noise)))
            KT_TRY(keep(evidence, cpu->machine, KT_SLICES, cpu->number, kept));
        if (is_task || sample->kind == KT_TIMERLAT_THREAD) {
            since = kept.end;
            follows_noise = is_task;
        }
    }
    return NULL;
}

static kt_error *open_timeline(struct kt_evidence *evidence)
{
    struct kt_subscription subscription = {{.slice = keep_slice,
                                            .delay = keep_delay,
                                            .idle = keep_idle_state,
                                            .migration = keep_migration,
                                            .interrupt = keep_unbegun_interrupt,
                                            .interrupt_run = keep_interrupt,
                                            .syscall = keep_syscall,
                                            .stack = keep_stack,
                                            .sample = keep_sample,
                                            .wait = keep_wait,
                                            .lock_wait = keep_lock_wait,
                                            .io = keep_request,
                                            .activity = keep_activity},
                                           evidence,
                                           evidence->loaded.items[0].look_back,
                                           INT64_MIN,
                                           .needs_past = true,
                                           .stops_at_to = true,
                                           .trusts_pinning = evidence->trusts_pinning,
                                           .reset = forget,
                                           .window_done = check_size};
    for (size_t i = 0; i < evidence->loaded.count; i++)
        subscription.to = KT_MAX(subscription.to, kt_clamped_add(evidence->loaded.items[i].until, 1));
    KT_TRY(forget(evidence));
    if (evidence->known && evidence->reads_parts)
        return NULL;
    kt_timeline_close(evidence->timeline);
    if ((evidence->reads_parts = evidence->known))
        return kt_timeline_open_parts(&evidence->subject, &subscription, evidence->known,
                                      &evidence->timeline);
    return kt_timeline_open(&evidence->subject, &subscription, &evidence->timeline);
}

static int compare_windows(const void *a, const void *b)
{
    return KT_COMPARE(((const struct kt_evidence_window *)a)->look_back,
                      ((const struct kt_evidence_window *)b)->look_back);
}

static bool is_loaded(const struct kt_evidence *evidence, struct kt_evidence_window window)
{
    for (size_t i = 0; i < evidence->loaded.count; i++)
        if (memcmp(&evidence->loaded.items[i], &window, sizeof(window)) == 0)
            return window.to <= evidence->complete_until;
    return false;
}

/* The longer a stall, the longer the waits and slices on its path. */
static int64_t part_start(struct kt_evidence_window window)
{
    int64_t before = KT_MAX(kt_wrapping_sub(window.to, window.from), LEAST_BEFORE_PART);
    return KT_MIN(window.look_back, kt_clamped_add(window.from, -before));
}

/* Of the windows in hand, it keeps the first, and those whose parts join on to that. */
static kt_error *read_part(struct kt_evidence *evidence)
{
    const struct kt_evidence_window *loaded = evidence->loaded.items;
    int64_t from = part_start(loaded[0]), to = loaded[0].until;
    size_t count = 1;
    for (; count < evidence->loaded.count && part_start(loaded[count]) <= to; count++) {
        from = KT_MIN(from, part_start(loaded[count]));
        to = KT_MAX(to, loaded[count].until);
    }
    evidence->loaded.count = count;
    return kt_timeline_read_part(evidence->timeline, from, kt_clamped_add(to, 1));
}

static kt_error *load(struct kt_evidence *evidence, struct kt_evidence_window window)
{
    evidence->loaded.count = 0;
    KT_NEED(KT_PUSH(&evidence->loaded, window));
    for (size_t i = 0; i < evidence->planned.count; i++)
        KT_NEED(evidence->planned.items[i].look_back < window.look_back ||
                KT_PUSH(&evidence->loaded, evidence->planned.items[i]));
    qsort(evidence->loaded.items + 1, evidence->loaded.count - 1, sizeof(window), compare_windows);
    KT_TRY(open_timeline(evidence));
    if (!evidence->known && evidence->loaded.count > 1 && kt_timeline_has_checkpoints(evidence->timeline)) {
        evidence->planned.count = 0;
        evidence->loaded.count = 1;
        KT_TRY(open_timeline(evidence));
    }
    KT_TRY(evidence->known ? read_part(evidence) : kt_timeline_finish(evidence->timeline));
    for (size_t i = 0; i < evidence->subject.machines.cpus.count; i++)
        KT_TRY(add_noise(evidence, &evidence->subject.machines.cpus.items[i]));
    return NULL;
}

kt_error *kt_evidence_load(struct kt_evidence *evidence, struct kt_evidence_window window, int64_t *to)
{
    KT_TRY(is_loaded(evidence, window) ? NULL : load(evidence, window));
    /* Where a long stall's pieces end must not depend on which others were loaded with it. */
    if (window.to > evidence->complete_until && evidence->loaded.count > 1) {
        size_t planned = evidence->planned.count;
        evidence->planned.count = 0;
        KT_TRY(load(evidence, window));
        evidence->planned.count = planned;
    }
    *to = KT_MIN(window.to, evidence->complete_until);
    return NULL;
}

kt_error *kt_evidence_open(struct kt_evidence *evidence, const struct kt_analysis_request *request)
{
    struct kt_filter *buffers = calloc(request->query.filter_count + 1, sizeof(*buffers));
    struct kt_query query = {buffers, 0, KT_NO_LIMIT, KT_NO_LIMIT, 0};
    KT_NEED(buffers);
    for (size_t i = 0; i < request->query.filter_count; i++)
        if (request->query.filters[i].kind == KT_FILTER_BUFFER)
            buffers[query.filter_count++] = request->query.filters[i];
    evidence->trusts_pinning = kt_setting(request, "pinned");
    kt_error *error = kt_subject_open(&evidence->subject, request->trace, &query, NULL);
    free(buffers);
    return error;
}

void kt_evidence_close(struct kt_evidence *evidence)
{
    kt_timeline_close(evidence->timeline);
    kt_subject_close(&evidence->subject);
    forget(evidence);
    kt_map_free(&evidence->lists);
    kt_arena_free(&evidence->arena);
    free(evidence->planned.items);
    free(evidence->loaded.items);
    free(evidence->inner.items);
}

struct kt_kept_list kt_evidence_list(const struct kt_evidence *evidence, uint32_t machine,
                                     enum kt_list_kind kind, int32_t id, int64_t from)
{
    const struct list *list = kt_map_pointer(&evidence->lists, key_of(machine, kind, id));
    if (!list || !list->spans.count)
        return (struct kt_kept_list){0};
    size_t low = 0;
    for (size_t high = list->spans.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (list->spans.items[middle].end < from)
            low = middle + 1;
        else
            high = middle;
    }
    return (struct kt_kept_list){list->spans.items + low, list->spans.items + list->spans.count};
}

const struct kt_kept_span *kt_evidence_last(const struct kt_evidence *evidence, uint32_t machine,
                                            enum kt_list_kind kind, int32_t id, int64_t time)
{
    struct kt_kept_list all = kt_evidence_list(evidence, machine, kind, id, INT64_MIN);
    const struct kt_kept_span *after =
        time == INT64_MAX ? all.end : kt_evidence_list(evidence, machine, kind, id, time + 1).at;
    return after > all.at ? after - 1 : NULL;
}

bool kt_evidence_lacks_events(const struct kt_evidence *evidence, uint32_t machine, int64_t from, int64_t to)
{
    const struct kt_coverage *coverage = kt_timeline_coverage(evidence->timeline);
    return coverage->machines[machine].lacks_cpus || coverage->machines[machine].filters_tasks ||
           kt_has_gap(
               kt_gaps_of_machine(coverage, KT_CLASS_SCHED, &evidence->subject.machines.items[machine]), from,
               to);
}

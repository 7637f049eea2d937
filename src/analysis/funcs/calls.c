/* Follows each task's stack of calls, and parts each call's time into its own, its callees', sleep and
 * interrupts. */
#include "analysis/funcs/funcs.h"
#include "model/facts/values.h"

#define FRAME_LIMIT 4096
/* Text gives the times of events to the microsecond, and durations to the nanosecond. */
#define ROUNDING_NS 2000

/* Parts of a call's time. The last two include those of its callees. */
struct parts {
    int64_t not_own, asleep, interrupted;
};

struct frame {
    const struct kt_function *function;
    uint64_t address;
    int64_t start, depth;
    struct parts parts;
    uint32_t node;
    uint8_t marks;
    bool in_interrupt, is_of_kernel;
};

struct task {
    KT_VECTOR(struct frame) frames;
    const struct kt_stream *stream;
    int64_t seen_at;
    bool is_away; /* since then */

    /* An interrupt that only its own events tell of. */
    unsigned irq_nesting;
    size_t irq_frames;
    int64_t irq_start;
    struct parts before_irq;
};

struct calls {
    struct kt_pass *pass;
    struct kt_functions *functions;
    enum kt_call_detail detail;
    bool folds;
    struct kt_map tasks;
    struct occupant {
        struct task *task;
        int32_t pid;
    } * occupants; /* for each stream */
    struct kt_arena arena;
};

static void add_time(int64_t *sum, int64_t time)
{
    *sum = kt_wrapping_add(*sum, time);
}

static int64_t within(int64_t time, int64_t most)
{
    return KT_MAX(0, KT_MIN(time, most));
}

static struct frame *top_of(const struct task *task)
{
    return task->frames.count ? &task->frames.items[task->frames.count - 1] : NULL;
}

/* Gives up on all but the outermost `kept` calls. */
static void abandon(struct calls *calls, struct task *task, size_t kept, enum kt_outcome outcome)
{
    for (; task->frames.count > kept; task->frames.count--) {
        const struct frame *frame = top_of(task);
        frame->function->group->count += kt_pass_settle(calls->pass, frame->marks, frame->marks, outcome);
    }
    task->irq_nesting = task->frames.count < task->irq_frames ? 0 : task->irq_nesting;
}

static void abandon_from_depth(struct calls *calls, struct task *task, int64_t depth)
{
    size_t kept = task->frames.count;
    while (kept && task->frames.items[kept - 1].depth >= depth)
        kept--;
    if (KT_UNLIKELY(kept < task->frames.count))
        abandon(calls, task, kept, KT_WITHOUT_END);
}

/* While it was away, the task may have run on any CPU that lost events. */
static void resume(struct calls *calls, struct task *task, const kt_event *event)
{
    struct frame *top = top_of(task);
    task->is_away = false;
    if (!top)
        return;
    if (kt_losses_touch(&calls->pass->losses, kt_buffer_index(event->stream), task->seen_at, event->time)) {
        abandon(calls, task, 0, KT_ACROSS_GAP);
        return;
    }
    int64_t away = top->is_of_kernel ? KT_MAX(0, kt_wrapping_sub(event->time, task->seen_at)) : 0;
    add_time(&top->parts.asleep, away);
    add_time(&top->parts.not_own, away);
    if (calls->folds && kt_marks_choose(top->marks, top->marks))
        add_time(&calls->functions->nodes.items[top->node - 1].weights[KT_TIME_ASLEEP], away);
}

/* The task that had the event's CPU has been away since it was last seen. `task` may be NULL. */
static void give_cpu(struct calls *calls, const kt_event *event, struct task *task, int32_t pid)
{
    struct occupant *occupant = &calls->occupants[kt_stream_number(event->stream)];
    if (occupant->task && occupant->task != task && occupant->task->stream == event->stream)
        occupant->task->is_away = true;
    *occupant = (struct occupant){task, pid};
    if (task) {
        task->is_away |= task->stream != event->stream;
        task->stream = event->stream;
    }
}

static kt_error *find_task(struct calls *calls, const kt_event *event, struct task **task)
{
    const struct occupant *occupant = &calls->occupants[kt_stream_number(event->stream)];
    if (KT_LIKELY((*task = occupant->task) && occupant->pid == event->pid &&
                  (*task)->stream == event->stream))
        return NULL;
    struct kt_map_slot *slot = kt_map_insert(&calls->tasks, kt_task_key(event->stream, event->pid));
    KT_NEED(slot && (slot->pointer || (slot->pointer = KT_NEW(&calls->arena, struct task, 1))));
    give_cpu(calls, event, *task = slot->pointer, event->pid);
    return NULL;
}

static void see(struct calls *calls, struct task *task, const kt_event *event)
{
    if (KT_UNLIKELY(task->is_away))
        resume(calls, task, event);
    task->seen_at = event->time;
}

/* Exits alone are timed only if there is nothing else, as under tracing_thresh. */
static void forget_lone_exits(struct calls *calls)
{
    for (size_t i = 0; i < calls->functions->groups.list.count; i++) {
        calls->functions->groups.list.items[i]->count = 0;
        kt_distribution_free(&calls->functions->groups.list.items[i]->values);
    }
}

static kt_error *enter(struct calls *calls, struct task *task, const kt_event *event)
{
    struct frame frame = {.address = kt_event_role(event, KT_FUNCTION),
                          .start = event->time,
                          .is_of_kernel = event->type->fact.kind == KT_FACT_ENTRY};
    if (KT_UNLIKELY(calls->detail == KT_TOTALS_ONLY))
        forget_lone_exits(calls);
    calls->detail = KT_MAX(calls->detail, frame.is_of_kernel ? KT_ALL_PARTS : KT_SELF_TIMES);
    KT_TRY(kt_function_at(calls->functions, event->stream->source, frame.address, &frame.function));
    task->is_away |= frame.function->resumes_task;
    see(calls, task, event);
    frame.depth = kt_event_has_role(event, KT_DEPTH) ? (int32_t)kt_event_role(event, KT_DEPTH)
                                                     : (int64_t)task->frames.count;
    abandon_from_depth(calls, task, task->frames.count < FRAME_LIMIT ? frame.depth : INT64_MIN);
    const struct frame *caller = top_of(task);
    frame.in_interrupt = frame.function->is_interrupt || (caller && caller->in_interrupt);
    if (calls->folds) {
        frame.node = caller ? caller->node : 0;
        KT_TRY(caller ? NULL : kt_stack_root(calls->functions, event, &frame.node));
        KT_TRY(kt_stack_push(calls->functions, frame.function->group, &frame.node));
    }
    frame.marks = kt_pass_begin(calls->pass, event);
    KT_NEED(KT_PUSH(&task->frames, frame));
    return NULL;
}

/* The kernel times a call itself, in nanoseconds whatever the trace's clock. */
static bool has_own_times(const kt_event *exit)
{
    return kt_event_has_role(exit, KT_EXIT_TIME) && !exit->stream->counts_ticks;
}

static int64_t own_time_of(const kt_event *exit)
{
    return (int64_t)(kt_event_role(exit, KT_EXIT_TIME) - kt_event_role(exit, KT_ENTRY_TIME));
}

static kt_error *handle_lone_exit(struct calls *calls, const kt_event *event)
{
    const struct kt_function *function;
    if (!kt_pass_settle(calls->pass, event->marks, event->marks, KT_WITHOUT_START) ||
        calls->detail != KT_TOTALS_ONLY || !has_own_times(event) || own_time_of(event) < 0)
        return NULL;
    KT_TRY(kt_function_at(calls->functions, event->stream->source, kt_event_role(event, KT_FUNCTION),
                          &function));
    function->group->count++;
    KT_NEED(kt_distribution_add(&function->group->values, own_time_of(event),
                                kt_wrapping_sub(event->time, own_time_of(event))));
    return NULL;
}

static kt_error *finish_call(struct calls *calls, struct task *task, int64_t total, unsigned end_marks)
{
    const struct frame *frame = &task->frames.items[--task->frames.count];
    struct parts parts = frame->parts;
    /* With its option sleep-time off, the kernel leaves sleep out of the total. */
    if (KT_UNLIKELY(parts.asleep > total && parts.asleep - total > ROUNDING_NS))
        parts = (struct parts){kt_wrapping_sub(parts.not_own, parts.asleep), 0, parts.interrupted};
    parts.asleep = within(parts.asleep, total);
    parts.interrupted = within(parts.interrupted, total - parts.asleep);
    struct frame *caller = top_of(task);
    if (caller) {
        add_time(&caller->parts.not_own, total);
        add_time(&caller->parts.asleep, parts.asleep);
        add_time(&caller->parts.interrupted,
                 frame->function->is_interrupt ? total - parts.asleep : parts.interrupted);
    }
    if (!kt_pass_settle(calls->pass, frame->marks, end_marks, KT_TIMED))
        return NULL;
    struct kt_group *group = frame->function->group;
    int64_t self = total - within(parts.not_own, total);
    group->count++;
    add_time(&group->sums[KT_SELF_TIME], self);
    add_time(&group->sums[KT_TIME_ASLEEP], parts.asleep);
    add_time(&group->sums[KT_TIME_INTERRUPTED], parts.interrupted);
    if (calls->folds)
        add_time(&calls->functions->nodes.items[frame->node - 1].weights[KT_SELF_TIME], self);
    KT_NEED(kt_distribution_add(&group->values, total, frame->start));
    return NULL;
}

/* A program's exit has no depth, and belongs to the innermost call of its function. */
static int64_t depth_of_exit(const struct task *task, const kt_event *event, uint64_t address)
{
    if (kt_event_has_role(event, KT_DEPTH))
        return (int32_t)kt_event_role(event, KT_DEPTH);
    for (size_t at = task->frames.count; at-- > 0;)
        if (!address || task->frames.items[at].address == address)
            return task->frames.items[at].depth;
    return INT32_MAX;
}

static kt_error *leave(struct calls *calls, struct task *task, const kt_event *event)
{
    uint64_t address = kt_event_has_role(event, KT_FUNCTION) ? kt_event_role(event, KT_FUNCTION) : 0;
    see(calls, task, event);
    int64_t depth = depth_of_exit(task, event, address);
    abandon_from_depth(calls, task, depth + 1);
    const struct frame *top = top_of(task);
    if (!top || top->depth != depth || (address && top->address != address)) {
        abandon_from_depth(calls, task, depth);
        return handle_lone_exit(calls, event);
    }
    int64_t total = has_own_times(event) ? own_time_of(event) : kt_wrapping_sub(event->time, top->start);
    if (KT_LIKELY(total >= 0))
        return finish_call(calls, task, total, event->marks);
    abandon(calls, task, task->frames.count - 1, KT_ACROSS_GAP);
    return NULL;
}

static void handle_irq_event(struct task *task, const kt_event *event)
{
    struct frame *top = top_of(task);
    if (!top || top->in_interrupt)
        return;
    if (event->type->fact.kind == KT_FACT_IRQ_ENTRY) {
        /* If the call that was interrupted is over, the exit was not recorded. */
        if (task->irq_nesting && task->frames.count >= task->irq_frames &&
            task->frames.items[task->irq_frames - 1].start <= task->irq_start) {
            task->irq_nesting++;
            return;
        }
        task->irq_nesting = 1;
        task->irq_frames = task->frames.count;
        task->irq_start = event->time;
        task->before_irq = top->parts;
    } else if (task->irq_nesting && !--task->irq_nesting && task->frames.count == task->irq_frames &&
               top->start <= task->irq_start) {
        int64_t length = KT_MAX(0, kt_wrapping_sub(event->time, task->irq_start));
        int64_t asleep = within(kt_wrapping_sub(top->parts.asleep, task->before_irq.asleep), length);
        top->parts.not_own = kt_wrapping_add(task->before_irq.not_own, length);
        top->parts.interrupted = kt_wrapping_add(task->before_irq.interrupted, length - asleep);
    }
}

static void handle_switch(struct calls *calls, const kt_event *event)
{
    int32_t pid = (int32_t)kt_event_role(event, KT_OTHER_PID);
    struct task *next = kt_map_pointer(&calls->tasks, kt_task_key(event->stream, pid));
    give_cpu(calls, event, next, pid);
    if (next)
        see(calls, next, event);
}

static void handle_gap(struct calls *calls, const kt_event *gap)
{
    const struct kt_source *source = gap->stream->source;
    for (size_t i = 0; i < source->streams.count; i++) {
        struct task *task = calls->occupants[source->first_stream + i].task;
        if (task && task->stream == &source->streams.items[i] && kt_gap_hits(gap, task->stream))
            abandon(calls, task, 0, KT_ACROSS_GAP);
    }
}

static kt_error *handle_event(struct calls *calls, const kt_event *event)
{
    struct task *task;
    if (KT_UNLIKELY(!event->type)) {
        handle_gap(calls, event);
        return NULL;
    }
    enum kt_fact_kind kind = event->type->fact.kind;
    KT_TRY(find_task(calls, event, &task));
    if (kind == KT_FACT_ENTRY || kind == KT_FACT_USER_ENTRY)
        return enter(calls, task, event);
    if (kind == KT_FACT_EXIT || kind == KT_FACT_USER_EXIT)
        return leave(calls, task, event);
    see(calls, task, event);
    if (kind == KT_FACT_SWITCH)
        handle_switch(calls, event);
    else if (kind != KT_FACT_NONE)
        handle_irq_event(task, event);
    return NULL;
}

static kt_error *follow(struct calls *calls)
{
    KT_NEED(calls->occupants = KT_NEW(&calls->arena, struct occupant, calls->pass->trace->stream_count));
    kt_pass_want(calls->pass,
                 (enum kt_fact_kind[]){KT_FACT_ENTRY, KT_FACT_EXIT, KT_FACT_USER_ENTRY, KT_FACT_USER_EXIT,
                                       KT_FACT_SWITCH, KT_FACT_IRQ_ENTRY, KT_FACT_IRQ_EXIT, KT_FACT_NONE});
    KT_TRY(kt_pass_start(calls->pass, calls->folds));
    for (bool found = true; found;) {
        kt_event event;
        KT_TRY(kt_pass_next(calls->pass, &event, &found));
        KT_TRY(found ? handle_event(calls, &event) : NULL);
    }
    return NULL;
}

kt_error *kt_follow_calls(struct kt_pass *pass, struct kt_functions *functions, bool folds,
                          enum kt_call_detail *detail)
{
    struct calls calls = {.pass = pass, .functions = functions, .folds = folds};
    kt_error *error = follow(&calls);
    *detail = calls.detail;
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(&calls.tasks, slot));) {
        struct task *task = slot->pointer;
        if (!task)
            continue;
        abandon(&calls, task, 0, KT_WITHOUT_END);
        free(task->frames.items);
    }
    kt_map_free(&calls.tasks);
    kt_arena_free(&calls.arena);
    return error;
}

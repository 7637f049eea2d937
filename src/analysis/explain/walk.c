/* Replays the time around a stall, and keeps track of what each CPU is in the middle of. */
#include "analysis/explain/walk.h"

/* Before the task went to sleep: for the lock that it asked for, and for interrupts already under way. */
#define LOOK_BACK 10000000
/* Where it is not known when that was. */
#define LONG_LOOK_BACK KT_NS_PER_SECOND
#define LEAST_MARGIN 100000
#define GREATEST_MARGIN 10000000

int64_t kt_stall_margin(const struct kt_stall *stall)
{
    return KT_MIN(KT_MAX(kt_stall_length(stall) / 20, LEAST_MARGIN), GREATEST_MARGIN);
}

static void *find_or_add(struct kt_stall_walk *walk, struct kt_map *map, int32_t key, size_t size)
{
    struct kt_map_slot *slot = kt_map_insert(map, (uint32_t)key);
    if (slot && !slot->pointer)
        slot->pointer = kt_arena_alloc(&walk->explanation->arena, 1, size);
    return slot ? slot->pointer : NULL;
}

struct kt_walk_cpu *kt_walk_cpu(struct kt_stall_walk *walk, int32_t number)
{
    return find_or_add(walk, &walk->cpus, number, sizeof(struct kt_walk_cpu));
}

struct kt_walk_task *kt_walk_task(struct kt_stall_walk *walk, int32_t pid)
{
    return find_or_add(walk, &walk->tasks, pid, sizeof(struct kt_walk_task));
}

const char *kt_walk_keep_text(struct kt_stall_walk *walk)
{
    struct kt_explanation *explanation = walk->explanation;
    struct kt_span text = kt_span_of(kt_buffer_text(&walk->text));
    struct kt_map_slot *slot;
    walk->text.size = 0;
    uint64_t key = kt_hash_span(0, text);
    while ((slot = kt_map_insert(&explanation->texts, key)) && slot->pointer &&
           !kt_span_is(text, slot->pointer))
        key++;
    if (slot && !slot->pointer)
        slot->pointer = kt_arena_text(&explanation->arena, text);
    return slot && !walk->text.failed ? slot->pointer : NULL;
}

struct kt_who kt_who_is(const struct kt_task *task)
{
    return task ? (struct kt_who){task->is.pid, task->is.priority, task->name}
                : (struct kt_who){-1, KT_NO_PRIORITY, NULL};
}

struct kt_who kt_walk_current(const struct kt_stall_walk *walk, const kt_event *event, int64_t *known_since)
{
    int64_t since;
    const struct kt_task *task = kt_sched_occupant(walk->sched, event->stream->cpu, &since);
    if (task && (event->pid < 0 || event->pid == task->is.pid)) {
        *known_since = KT_MIN(*known_since, since);
        return kt_who_is(task);
    }
    return (struct kt_who){event->pid, KT_NO_PRIORITY, event->task};
}

struct kt_who kt_who_named(const kt_event *event, enum kt_role pid)
{
    enum kt_role name = pid + (KT_NAME - KT_PID), priority = pid + (KT_PRIORITY - KT_PID);
    struct kt_who who = {
        (int32_t)kt_event_role(event, pid),
        kt_event_has_role(event, priority) ? kt_fact_priority(event, priority) : KT_NO_PRIORITY, "<...>"};
    if (kt_event_has_role(event, name))
        who.name = kt_task_name_intern(&event->type->source->task_names,
                                       kt_event_string(event, event->type->fact.fields[name]));
    return who;
}

const struct kt_irq_frame *kt_walk_irq(const struct kt_walk_cpu *cpu)
{
    for (size_t i = cpu->depth; i-- > 0;)
        if (!cpu->frames[i].is_timer)
            return &cpu->frames[i];
    return NULL;
}

static struct kt_irq_frame frame_of(const kt_event *event)
{
    const struct kt_fact *fact = &event->type->fact;
    struct kt_irq_frame frame = {.irq = fact->irq, .number = -1, .time = event->time, .ref = event->ref};
    frame.is_timer = fact->kind == KT_FACT_TIMER_ENTRY || fact->kind == KT_FACT_TIMER_EXIT;
    if (frame.is_timer)
        frame.object = kt_fact_object(event);
    if (fact->fields[KT_NUMBER])
        frame.number = (int64_t)kt_event_role(event, KT_NUMBER);
    if ((frame.has_clock = frame.is_timer && fact->fields[KT_VALUE]))
        frame.clock = (int64_t)kt_event_role(event, KT_VALUE);
    return frame;
}

static kt_error *enter_frame(struct kt_stall_walk *walk, struct kt_walk_cpu *cpu, const kt_event *event)
{
    struct kt_irq_frame frame = frame_of(event);
    if (frame.is_timer)
        kt_fact_put_function(event, KT_FUNCTION, &walk->text);
    else
        kt_fact_put_irq_name(event, &walk->text);
    KT_NEED(frame.name = kt_walk_keep_text(walk));
    /* Interrupts of one kind do not nest, so one that is still open has lost its exit. */
    for (size_t i = 0; !frame.is_timer && i < cpu->depth; i++)
        if (!cpu->frames[i].is_timer && cpu->frames[i].irq == frame.irq && frame.irq != KT_IRQ_HARD)
            cpu->depth = i;
    cpu->depth = KT_MIN(cpu->depth, KT_IRQ_FRAME_LIMIT - 1);
    cpu->frames[cpu->depth++] = frame;
    return NULL;
}

static void leave_frame(struct kt_walk_cpu *cpu, const kt_event *event)
{
    struct kt_irq_frame left = frame_of(event);
    for (size_t i = cpu->depth; i-- > 0;) {
        const struct kt_irq_frame *frame = &cpu->frames[i];
        if (frame->is_timer == left.is_timer && frame->irq == left.irq && frame->number == left.number &&
            frame->object == left.object) {
            cpu->depth = i;
            if (!frame->is_timer && frame->irq != KT_IRQ_SOFT)
                cpu->just_left = *frame;
            return;
        }
    }
}

static kt_error *follow_frames(struct kt_stall_walk *walk, struct kt_walk_cpu *cpu, const kt_event *event)
{
    enum kt_fact_kind kind = event->type->fact.kind;
    if (kind != KT_FACT_NONE && kind != KT_FACT_WAKING && kind != KT_FACT_WAKEUP && kind != KT_FACT_MIGRATE &&
        !kt_fact_is_call(kind))
        cpu->just_left.name = NULL;
    if (kind == KT_FACT_IRQ_ENTRY || kind == KT_FACT_TIMER_ENTRY)
        return enter_frame(walk, cpu, event);
    if (kind == KT_FACT_IRQ_EXIT || kind == KT_FACT_TIMER_EXIT)
        leave_frame(cpu, event);
    /* A real-time kernel may switch out of a softirq. The rest of that counts as its task's own time. */
    if (kind == KT_FACT_SWITCH)
        cpu->depth = 0;
    return NULL;
}

static void handle_stack(struct kt_walk_cpu *cpu, const kt_event *event)
{
    if (!cpu->stacks_to)
        return;
    *(event->type->fact.kind == KT_FACT_STACK ? &cpu->stacks_to->kernel : &cpu->stacks_to->user) =
        event->ref + 1;
    cpu->stacks_to->time = event->time;
}

static kt_error *begin(struct kt_stall_walk *walk)
{
    walk->has_begun = true;
    for (int32_t number = 0; number < kt_sched_cpu_count(walk->sched); number++) {
        if (!kt_sched_has_record(walk->sched, number, walk->stall->start))
            continue;
        struct kt_walk_cpu *cpu = kt_walk_cpu(walk, number);
        KT_NEED(cpu);
        kt_sched_occupant(walk->sched, number, &cpu->slice_at_start);
    }
    return kt_causes_begin(walk);
}

static bool is_the_sample(const struct kt_stall *stall, const kt_event *event)
{
    return !stall->kind && event->type->fact.kind == KT_FACT_TIMERLAT && event->time == stall->end &&
           event->stream->cpu == stall->cpu && kt_fact_timerlat_context(event) == 1;
}

static kt_error *handle_event(const kt_event *event, struct kt_sched *sched, void *data)
{
    struct kt_stall_walk *walk = data;
    enum kt_fact_kind kind = event->type->fact.kind;
    if (event->stream->source != walk->stall->source || event->time < walk->from || event->time >= walk->to)
        return NULL;
    struct kt_walk_cpu *cpu = kt_walk_cpu(walk, event->stream->cpu);
    KT_NEED(cpu);
    walk->sched = sched;
    if (kind == KT_FACT_STACK || kind == KT_FACT_USER_STACK) {
        handle_stack(cpu, event);
        return NULL;
    }
    cpu->stacks_to = NULL;
    if (walk->has_ended)
        return NULL;
    if (!walk->has_begun && event->time >= walk->stall->start)
        KT_TRY(begin(walk));
    if (walk->has_begun)
        KT_TRY(kt_causes_handle(walk, event));
    if (is_the_sample(walk->stall, event)) {
        walk->has_ended = true;
        walk->explanation->stall.task.name = event->task;
        cpu->stacks_to = &walk->explanation->stacks;
        return kt_causes_end(walk);
    }
    KT_TRY(kt_chain_handle(walk, event, cpu));
    return follow_frames(walk, cpu, event);
}

static kt_error *handle_delay(const struct kt_delay *delay, void *data)
{
    struct kt_stall_walk *walk = data;
    const struct kt_stall *stall = walk->stall;
    if (delay->task->source != stall->source || delay->end < walk->from || walk->has_ended)
        return NULL;
    walk->has_ended = delay->task->is.pid == stall->task.pid && delay->kind == stall->kind &&
                      delay->start == stall->start && delay->end == stall->end;
    KT_TRY(kt_chain_handle_delay(walk, delay, walk->has_ended));
    return walk->has_ended ? kt_causes_end(walk) : NULL;
}

static kt_error *run_walk(struct kt_stall_walk *walk, struct kt_subject *subject)
{
    const struct kt_stall *stall = walk->stall;
    walk->from = stall->slept_as ? kt_clamped_add(KT_MIN(stall->slept_at, stall->start), -LOOK_BACK)
                 : stall->kind == KT_DELAY_WAKEUP ? kt_clamped_add(stall->start, -LONG_LOOK_BACK)
                                                  : kt_clamped_add(stall->start, -LOOK_BACK);
    walk->to = kt_clamped_add(stall->end, kt_stall_margin(stall));
    walk->explanation->evidence_from = stall->slept_as ? KT_MIN(stall->slept_at, stall->start) : stall->start;
    struct kt_replay_options options = {.from = walk->from,
                                        .to = walk->to,
                                        .listener = {.delay = handle_delay, .data = walk},
                                        .facts = KT_EVERY_EVENT,
                                        .event = handle_event,
                                        .needs_names = true};
    KT_TRY(kt_replay_open(&walk->replay, subject, &options));
    const struct kt_tally *tally = &walk->replay.totals.tallies[stall->source->index];
    walk->has_switches = kt_tally_count_facts(tally, KT_FACT_SWITCH);
    walk->has_migrations = kt_tally_count_facts(tally, KT_FACT_MIGRATE);
    walk->is_being_woken = stall->kind == KT_DELAY_WAKEUP && kt_tally_count_facts(tally, KT_FACT_WAKEUP);
    walk->explanation->records_timers =
        kt_tally_count_facts(tally, KT_FACT_TIMER_START) && kt_tally_count_facts(tally, KT_FACT_TIMER_ENTRY);
    walk->has_irq_entries = kt_tally_count_facts(tally, KT_FACT_IRQ_ENTRY);
    walk->explanation->records_interrupts =
        walk->has_irq_entries || kt_tally_count_facts(tally, KT_FACT_IRQ_NOISE);
    while (!walk->replay.has_ended && !(walk->has_ended && walk->replay.time >= walk->to))
        KT_TRY(kt_replay_step(&walk->replay));
    if (!walk->has_ended)
        return kt_fail(KT_BAD_INPUT, "%s: the delay could not be found again", stall->source->input.name);
    return kt_chain_finish(walk);
}

kt_error *kt_walk_stall(struct kt_subject *subject, struct kt_explanation *explanation)
{
    /* Which events were chosen no longer matters, and without marks the replay can use checkpoints. */
    struct kt_subject evidence = {.trace = subject->trace, .buffers = subject->buffers};
    struct kt_stall_walk walk = {.explanation = explanation, .stall = &explanation->stall};
    explanation->preemptor = explanation->interrupted = kt_who_is(NULL);
    kt_error *error = run_walk(&walk, &evidence);
    kt_replay_close(&walk.replay);
    kt_map_free(&walk.cpus);
    kt_map_free(&walk.tasks);
    kt_map_free(&walk.cause_numbers);
    kt_buffer_free(&walk.text);
    return error;
}

void kt_explanation_free(struct kt_explanation *explanation)
{
    free(explanation->causes.items);
    free(explanation->moves.items);
    free(explanation->boosts.items);
    free(explanation->contentions.items);
    kt_map_free(&explanation->texts);
    kt_arena_free(&explanation->arena);
}

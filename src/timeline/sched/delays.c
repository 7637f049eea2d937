/*
 * What is known of a delay. Where events are missing, the task may have run unseen, so the time from its
 * wake-up to its switch-in is only the most that it can have waited. But through a stretch in which nothing
 * is missing, and in which it neither runs nor is woken, it waits: the longest of those is the least.
 */
#include "timeline/sched/sched.h"

/* More gaps than this inside one delay are passed over, which only makes its lower bound lower. */
#define STRETCH_LIMIT 64

const char *kt_delay_kind_name(enum kt_delay_kind kind)
{
    return kind == KT_DELAY_PREEMPTION ? "preemption" : "wakeup";
}

enum kt_invalid_reason kt_delay_check_slowly(const struct kt_model *model, const struct kt_task *task,
                                             int64_t time)
{
    if ((task->flags & KT_TASK_STRAYED) || kt_task_is_filtered(model, task) ||
        ((task->flags & KT_TASK_PLACED) &&
         !kt_cpu_has_record(model, task->machine, task->cpu, task->delay_start, time)))
        return KT_NO_RECORD;
    return kt_may_have_run(model, task, task->delay_start, time) ? KT_LOSS_ELSEWHERE : KT_EXACT;
}

/* What the bounds of one delay go by. */
struct evidence {
    const struct kt_gap_list *gaps;
    const struct kt_machine_state *machine;
    const struct kt_cpu *cpu; /* where it ended; NULL if that has no stream */
    int64_t cpu_first;
    bool is_blind; /* the task may have run unseen at any time */
    bool lacks_cpus;
};

static struct evidence evidence_of(const struct kt_model *model, const struct kt_task *task)
{
    const struct kt_coverage *coverage = model->setup->coverage;
    bool is_pinned = model->setup->subscription->trusts_pinning;
    uint32_t index = kt_cpu_index(task->machine, task->cpu);
    struct evidence evidence = {kt_gaps_of_machine(coverage, KT_CLASS_SCHED, task->machine),
                                &model->machines[task->machine->index],
                                NULL,
                                INT64_MAX,
                                true,
                                false};
    if (index == KT_NO_CPU_INDEX || kt_cpu_is_silent(model, task->machine, task->cpu) ||
        kt_task_is_filtered(model, task))
        return evidence;
    evidence.gaps = is_pinned ? kt_gaps_of_cpu(coverage, KT_CLASS_SCHED, index) : evidence.gaps;
    evidence.cpu = &model->cpus[index];
    evidence.cpu_first = coverage->cpus[index].first;
    evidence.is_blind = evidence.lacks_cpus = kt_covered(model, task->machine)->lacks_cpus && !is_pinned;
    /* It was woken for a CPU with no events, where it may have run and gone to sleep again. */
    evidence.is_blind |=
        task->delay && task->first_cpu >= 0 && kt_cpu_is_silent(model, task->machine, task->first_cpu);
    return evidence;
}

static void offer_stretch(struct kt_delay *delay, int64_t from, int64_t to)
{
    if (to > from && kt_wrapping_sub(to, from) > delay->at_least) {
        delay->at_least = kt_wrapping_sub(to, from);
        delay->certain_from = from;
    }
}

/* The task was seen to run at its end. Later stretches count only if a wake-up in them would have shown. */
static void bound_ended(const struct evidence *evidence, const struct kt_task *task, struct kt_delay *delay)
{
    int64_t from = KT_MAX(delay->span.start, evidence->cpu_first), to = delay->span.end;
    bool has_gap = kt_has_gap(evidence->gaps, delay->span.start, to);
    if (evidence->is_blind || (evidence->cpu->broken_at > delay->span.start && !task->is_traced) ||
        ((task->flags & KT_TASK_STRAYED) && !(task->flags & KT_TASK_WAKING_LOST) && !has_gap))
        return;
    offer_stretch(delay, from, kt_gap_list_unbroken_until(evidence->gaps, from, to));
    if (!has_gap || evidence->machine->first_wakeup == INT64_MAX)
        return;
    const struct kt_range *range = kt_gap_list_search(evidence->gaps, from),
                          *end = evidence->gaps->ranges.items + evidence->gaps->ranges.count;
    for (size_t i = 0; i < STRETCH_LIMIT && range + i + 1 < end && range[i + 1].first < to; i++)
        offer_stretch(delay, KT_MAX(from, range[i].last), range[i + 1].first);
    offer_stretch(delay, kt_gap_list_unbroken_since(evidence->gaps, from, to), to);
}

/* It may have begun to run in the first gap. If there is none, only the end of the trace explains the
 * silence. */
static void bound_unended(const struct kt_model *model, const struct evidence *evidence,
                          const struct kt_task *task, bool trace_ends, struct kt_delay *delay)
{
    int64_t from = KT_MAX(delay->span.start, evidence->cpu_first), to = delay->span.end;
    if (evidence->is_blind || (task->flags & KT_TASK_STRAYED) ||
        (evidence->machine->broken_at > delay->span.start && !task->is_traced) ||
        !(trace_ends || kt_has_gap(evidence->gaps, from, to)))
        return;
    if (trace_ends && evidence->cpu->busy_since == INT64_MAX)
        to = KT_MIN(to, model->setup->coverage->cpus[kt_cpu_index(task->machine, task->cpu)].last);
    offer_stretch(delay, from, kt_gap_list_unbroken_until(evidence->gaps, from, to));
}

/*
 * No wake-up was seen, so it came in a gap or before the trace, and the task has waited since. That holds
 * only if wake-ups were being recorded, and the task was not born meanwhile. A CPU that was idle would have
 * run it.
 */
static void bound_unbegun(const struct kt_model *model, const struct evidence *evidence,
                          const struct kt_task *task, struct kt_delay *delay)
{
    const struct kt_machine_state *machine = evidence->machine;
    const struct kt_machine_coverage *covered = kt_covered(model, task->machine);
    int64_t to = delay->span.end, since = task->has_history || task->since < to ? task->since : INT64_MIN;
    const struct kt_gap_list *gaps =
        kt_gaps_of_machine(model->setup->coverage, KT_CLASS_SCHED, task->machine);
    bool has_gap = kt_has_gap(gaps, since, to);
    if (!evidence->cpu || machine->first_wakeup > to || covered->filters_tasks)
        return;
    if (has_gap) {
        delay->is_cut_by_loss = true;
        delay->is_unbounded = since == INT64_MIN || kt_covered(model, task->machine)->lacks_cpus;
        delay->at_most =
            kt_wrapping_sub(to, KT_MAX(kt_gap_list_unbroken_until(gaps, since, to), covered->first));
    }
    int64_t from = KT_MAX(KT_MAX(machine->first_wakeup, evidence->cpu_first),
                          kt_gap_list_unbroken_since(gaps, since, to));
    bool may_be_new = since == INT64_MIN && !machine->has_births && task->ref.pid >= machine->highest_pid;
    if (!covered->lacks_cpus && !may_be_new && (has_gap || since == INT64_MIN) && machine->broken_at < from &&
        evidence->cpu->busy_since <= from)
        offer_stretch(delay, from, to);
    delay->span.start = delay->at_least ? delay->certain_from : to;
    delay->at_most = KT_MAX(delay->at_most, delay->at_least);
}

static void bound(const struct kt_model *model, const struct kt_task *task, bool trace_ends,
                  struct kt_delay *delay)
{
    struct evidence evidence = evidence_of(model, task);
    const struct kt_gap_list *gaps =
        kt_gaps_of_machine(model->setup->coverage, KT_CLASS_SCHED, task->machine);
    delay->at_least = 0;
    delay->span.outcome = delay->invalid == KT_NO_BEGINNING ? KT_WITHOUT_START
                          : delay->invalid == KT_NO_END     ? KT_WITHOUT_END
                                                            : KT_ACROSS_GAP;
    delay->is_unbounded = trace_ends || (task->flags & KT_TASK_WAKING_LOST && (!gaps || !task->has_history));
    if (delay->invalid == KT_NO_BEGINNING) {
        delay->is_unbounded = true;
        bound_unbegun(model, &evidence, task, delay);
        return;
    }
    delay->is_cut_by_loss = evidence.cpu && (evidence.lacks_cpus ||
                                             kt_has_gap(evidence.gaps, delay->span.start, delay->span.end));
    if ((task->flags & KT_TASK_WAKING_LOST) && gaps) {
        int64_t since = task->has_history && task->slept_at < delay->span.start
                            ? task->slept_at
                            : kt_covered(model, task->machine)->first;
        since = kt_has_gap(gaps, since, delay->span.start)
                    ? kt_gap_list_unbroken_until(gaps, since, delay->span.start)
                    : since;
        delay->at_most = kt_wrapping_sub(delay->span.end, since);
        delay->is_cut_by_loss = evidence.cpu;
    }
    if (delay->invalid == KT_NO_END)
        bound_unended(model, &evidence, task, trace_ends, delay);
    else
        bound_ended(&evidence, task, delay);
}

KT_HOT_INLINE kt_error *tell(struct kt_model *model, const struct kt_task *task, bool trace_ends,
                             struct kt_delay *delay)
{
    delay->at_least = delay->at_most = kt_length_of(&delay->span);
    delay->certain_from = delay->span.start;
    if (KT_UNLIKELY(delay->invalid))
        bound(model, task, trace_ends, delay);
    return model->listener->delay(delay, &model->to);
}

kt_error *kt_task_tell_delay(struct kt_model *model, const struct kt_task *task, int64_t time,
                             enum kt_invalid_reason invalid, bool trace_ends)
{
    if (KT_UNLIKELY(invalid == KT_LOSS_ELSEWHERE) && model->setup->subscription->trusts_pinning)
        invalid = KT_EXACT;
    struct kt_delay delay = {.span = {task->delay ? task->delay_start : time, time, task->machine, task->ref,
                                      task->cpu, KT_TIMED, task->flags & KT_TASK_CHOSEN},
                             .kind = task->delay ?: KT_DELAY_WAKEUP,
                             .invalid = invalid,
                             .first_cpu =
                                 task->delay && (task->flags & KT_TASK_PLACED) ? task->first_cpu : -1,
                             .priority = task->priority,
                             .slept_as = task->delay == KT_DELAY_WAKEUP ? task->slept_as : KT_TASK_UNKNOWN,
                             .slept_at = task->slept_at};
    if (KT_UNLIKELY(task->flags & KT_TASK_REWOKEN)) {
        KT_TRY(tell(model, task, trace_ends, &delay));
        delay.kind = KT_DELAY_WAKEUP;
        delay.span.start = task->rewoken_at;
        delay.first_cpu = task->rewoken_cpu;
    }
    return tell(model, task, trace_ends, &delay);
}

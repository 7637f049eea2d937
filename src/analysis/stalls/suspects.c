/* docs/stalls.md gives these rules to users. */
#include "analysis/stalls/suspects.h"

#include "analysis/groups/tasks.h"
#include "analysis/stalls/names.h"

#define MS KT_NS_PER_MS
#define BIT(kind) (1U << (kind))
/* What holds a task up against its will. */
#define BLOCKAGES                                                                                  \
    (BIT(KT_VERDICT_INVERSION) | BIT(KT_CAUSE_THROTTLED) | BIT(KT_CAUSE_LOCK) | BIT(KT_CAUSE_IO) | \
     BIT(KT_CAUSE_PAGE_FAULT) | BIT(KT_CAUSE_RECLAIM))

/* A task's own work varies with its input, and the rest with the hardware or a virtual machine's host. */
#define NOISE                                                                                     \
    (BIT(KT_CAUSE_RUNNING) | BIT(KT_CAUSE_IRQ) | BIT(KT_CAUSE_WAKEUP) | BIT(KT_CAUSE_IDLE_EXIT) | \
     BIT(KT_CAUSE_MIGRATION) | BIT(KT_CAUSE_SELF) | BIT(KT_CAUSE_TIMER) | BIT(KT_CAUSE_UNKNOWN))
#define ABOVE_NOISE 4

/* With fewer, nothing is usual. */
#define LEAST_COUNT 4
/* For the product of how many times its usual length a stall lasts, and by how much it exceeds that. */
#define SPAN_SCORE (200 * MS)
#define DELAY_SCORE (1000 * MS)
/* None of these matters if it is shorter. */
#define LEAST_STALL MS
#define LEAST_REAL_TIME_DELAY (10 * MS) /* unless it is known to be unusual */
#define LEAST_FAIR_DELAY (50 * MS)
#define LEAST_BACKGROUND_DELAY (200 * MS)
#define LEAST_BLOCKAGE (50 * MS)
#define FIRST_BACKGROUND_PRIORITY 125
#define WORST_OF_A_TASK 4
#define WORST_OF_A_NAME 50
/* In delays, which stand for the events around them. */
#define LEAST_BUDGET 100000
#define SMALL_COST 1000

enum measure { DELAYS, SAMPLES, SLEEPS, BLOCKS, MEASURE_COUNT };

struct measures {
    struct kt_distribution lengths;
    KT_VECTOR(struct kt_stall) worst;
    int64_t floor;
};

struct task {
    struct measures of[MEASURE_COUNT];
};

/* A long stall needs a smaller ratio than a short one, and a kind that often takes long has no outliers. */
static bool is_far_out(int64_t length, struct kt_distribution *lengths, int64_t score)
{
    if (lengths->count < LEAST_COUNT || length < LEAST_STALL ||
        length / 3 < kt_percentile_cell(lengths, 750).i)
        return false;
    double usual = (double)KT_MAX(kt_percentile_cell(lengths, 500).i, 1);
    return ((double)length - usual) * (double)length / usual >= (double)score;
}

static uint32_t verdicts_for(int64_t length, struct kt_distribution *lengths, int64_t score)
{
    return lengths->count < LEAST_COUNT || is_far_out(length, lengths, ABOVE_NOISE * score) ? KT_ANY_VERDICT
                                                                                            : ~NOISE;
}

static int compare_suspects(const void *a, const void *b)
{
    const struct kt_stall *x = &((const struct kt_suspect *)a)->found.stall,
                          *y = &((const struct kt_suspect *)b)->found.stall;
    return KT_COMPARE(((const struct kt_suspect *)a)->class, ((const struct kt_suspect *)b)->class) ?: KT_COMPARE(kt_excess_of(y), kt_excess_of(x)) ?: KT_COMPARE(x->start, y->start) ?:
           KT_COMPARE(x->machine, y->machine) ?: KT_COMPARE(x->pid, y->pid) ?: KT_COMPARE(x->kind, y->kind);
}

static void trim(struct kt_suspect_list *suspects)
{
    KT_SORT(&suspects->list, compare_suspects);
    for (; suspects->list.count > suspects->limit; suspects->list.count--)
        suspects->dropped += suspects->list.items[suspects->list.count - 1].verdicts == KT_ANY_VERDICT;
}

static kt_error *add(struct kt_suspect_list *suspects, struct kt_found_stall found,
                     enum kt_suspect_class class, uint32_t verdicts)
{
    KT_NEED(KT_PUSH(&suspects->list, (struct kt_suspect){found, class, verdicts}));
    if (suspects->list.count > 2 * suspects->limit)
        trim(suspects);
    return NULL;
}

static kt_error *keep_worst(struct measures *measures, struct kt_stall stall)
{
    KT_NEED(measures->worst.count == WORST_OF_A_TASK || KT_PUSH(&measures->worst, stall));
    size_t at = measures->worst.count - 1;
    for (; at && kt_stall_length(&measures->worst.items[at - 1]) < kt_stall_length(&stall); at--)
        measures->worst.items[at] = measures->worst.items[at - 1];
    measures->worst.items[at] = stall;
    measures->floor = measures->worst.count == WORST_OF_A_TASK
                          ? kt_stall_length(&measures->worst.items[WORST_OF_A_TASK - 1])
                          : 0;
    return NULL;
}

KT_HOT_INLINE bool is_among_worst(const struct measures *measures, int64_t length)
{
    return KT_UNLIKELY(length >= LEAST_STALL && length > measures->floor);
}

KT_HOT_INLINE struct task *task_of(struct kt_suspects *suspects, const struct kt_time_span *span)
{
    struct kt_map_slot *slot = kt_map_insert(&suspects->tasks, kt_machine_key(span->machine, span->task.id));
    if (slot && KT_UNLIKELY(!slot->pointer))
        slot->pointer = calloc(1, sizeof(struct task));
    return slot ? slot->pointer : NULL;
}

static kt_error *handle_delay(const struct kt_delay *delay, const struct kt_receiver *to)
{
    struct kt_suspects *suspects = to->data;
    if (!kt_subject_has(&suspects->survey.source.pass.subject, &delay->span, 0))
        return NULL;
    struct task *task = task_of(suspects, &delay->span);
    KT_NEED(task && (delay->invalid || kt_distribution_add(&task->of[DELAYS].lengths, delay->at_least, 0)));
    suspects->delay_count += !delay->invalid;
    KT_TRY(is_among_worst(&task->of[DELAYS], delay->at_least)
               ? keep_worst(&task->of[DELAYS], kt_stall_of_delay(delay))
               : NULL);
    if (!delay->slept_as || delay->invalid || delay->slept_at >= delay->span.start)
        return NULL;
    struct measures *waits = &task->of[delay->slept_as == KT_TASK_BLOCKED ? BLOCKS : SLEEPS];
    int64_t length = kt_wrapping_sub(delay->span.end, delay->slept_at);
    KT_NEED(kt_distribution_add(&waits->lengths, length, 0));
    return is_among_worst(waits, length) ? keep_worst(waits, kt_stall_of_wait(delay)) : NULL;
}

static kt_error *handle_sample(const struct kt_latency_sample *sample, const struct kt_receiver *to)
{
    struct kt_suspects *suspects = to->data;
    struct kt_time_span span = sample->span;
    if (sample->kind != KT_TIMERLAT_THREAD || sample->length < 0 ||
        !kt_subject_has(&suspects->survey.source.pass.subject, &span, 0))
        return NULL;
    /* With no switches, tasks have no ids; but each CPU has its own thread. */
    span.task.id = UINT64_MAX - (uint32_t)span.cpu;
    struct task *task = task_of(suspects, &span);
    KT_NEED(task && kt_distribution_add(&task->of[SAMPLES].lengths, sample->length, 0));
    suspects->delay_count++;
    return is_among_worst(&task->of[SAMPLES], sample->length)
               ? keep_worst(&task->of[SAMPLES], kt_stall_of_sample(sample))
               : NULL;
}

static kt_error *judge_delay(struct kt_suspects *suspects, struct kt_stall stall,
                             struct kt_distribution *lengths)
{
    int64_t length = kt_stall_length(&stall);
    bool is_kernels = stall.kind != KT_STALL_TIMERLAT && kt_is_background_task(stall.comm);
    bool is_real_time = !is_kernels && stall.priority < KT_FIRST_FAIR_PRIORITY;
    bool is_unusual = lengths->count < LEAST_COUNT
                          ? length >= (is_real_time ? LEAST_REAL_TIME_DELAY : LEAST_BACKGROUND_DELAY)
                          : is_far_out(length, lengths, DELAY_SCORE);
    enum kt_suspect_class class = is_real_time ? KT_REAL_TIME_DELAY : KT_OTHER_DELAY;
    /* The chain of wakers is not needed here, so nor are the events before the delay. */
    stall.slept_at = KT_MAX(stall.slept_at, stall.start);
    KT_TRY(add(&suspects->long_delays, (struct kt_found_stall){.stall = stall}, KT_OTHER_DELAY, 0));
    if (is_unusual && (is_real_time || length >= (is_kernels || stall.priority >= FIRST_BACKGROUND_PRIORITY
                                                      ? LEAST_BACKGROUND_DELAY
                                                      : LEAST_FAIR_DELAY))) {
        stall.usual = lengths->count < LEAST_COUNT ? 0 : kt_percentile_cell(lengths, 500).i;
        return add(&suspects->delays, (struct kt_found_stall){.stall = stall}, class,
                   verdicts_for(length, lengths, DELAY_SCORE));
    }
    /* A task that is throttled in every period has no delay that stands out. */
    return !is_kernels && length >= LEAST_REAL_TIME_DELAY
               ? add(&suspects->steady_delays, (struct kt_found_stall){.stall = stall}, class,
                     BIT(KT_CAUSE_THROTTLED))
               : NULL;
}

static kt_error *judge_wait(struct kt_suspects *suspects, struct kt_stall stall,
                            struct kt_distribution *lengths)
{
    int64_t length = kt_stall_length(&stall);
    bool is_blocked = stall.slept_as == KT_TASK_BLOCKED, is_unusual = is_far_out(length, lengths, SPAN_SCORE);
    stall.usual = is_unusual ? kt_percentile_cell(lengths, 500).i : 0;
    if (kt_is_background_task(stall.comm) || (!is_unusual && !(is_blocked && lengths->count < LEAST_COUNT)))
        return NULL;
    if (is_blocked)
        return length >= LEAST_BLOCKAGE
                   ? add(&suspects->waits, (struct kt_found_stall){.stall = stall}, KT_LONG_WAIT, BLOCKAGES)
                   : NULL;
    return add(stall.priority < KT_FIRST_FAIR_PRIORITY ? &suspects->waits : &suspects->sleeps,
               (struct kt_found_stall){.stall = stall}, KT_LONG_WAIT,
               BIT(KT_VERDICT_INVERSION) | BIT(KT_CAUSE_LOCK));
}

static void free_task(struct task *task)
{
    for (struct measures *measures = task->of; measures < task->of + MEASURE_COUNT; measures++) {
        kt_distribution_free(&measures->lengths);
        free(measures->worst.items);
    }
    free(task);
}

static kt_error *judge_task(struct kt_suspects *suspects, struct task *task)
{
    for (enum measure measure = 0; task && measure < MEASURE_COUNT; measure++)
        for (size_t i = 0; i < task->of[measure].worst.count; i++)
            KT_TRY((measure < SLEEPS ? judge_delay : judge_wait)(suspects, task->of[measure].worst.items[i],
                                                                 &task->of[measure].lengths));
    return NULL;
}

static kt_error *end_tasks(const struct kt_ended_task *tasks, size_t count, void *data)
{
    struct kt_suspects *suspects = data;
    for (const struct kt_ended_task *ended = tasks; ended < tasks + count; ended++) {
        struct kt_map_slot *slot =
            kt_map_find(&suspects->tasks, kt_machine_key(ended->machine, ended->task.id));
        if (!slot || !slot->pointer)
            continue;
        KT_TRY(judge_task(suspects, slot->pointer));
        free_task(slot->pointer);
        kt_map_remove(&suspects->tasks, slot);
    }
    return NULL;
}

static kt_error *reset(void *data)
{
    struct kt_suspects *suspects = data;
    struct kt_suspect_list *lists[] = {&suspects->spans,         &suspects->waits,  &suspects->delays,
                                       &suspects->steady_delays, &suspects->sleeps, &suspects->long_delays};
    static const size_t limits[] = {200, 32, 64, 16, 4096, 256};
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&suspects->tasks, slot));)
        free_task(slot->pointer);
    kt_map_clear(&suspects->tasks);
    for (size_t i = 0; i < KT_COUNT(lists); i++) {
        free(lists[i]->list.items);
        *lists[i] = (struct kt_suspect_list){.limit = limits[i]};
    }
    suspects->delay_count = 0;
    return kt_span_survey_reset(&suspects->survey);
}

/* An asynchronous span with no end may have been called off, and another's end may never have been written.
 */
static kt_error *judge_spans(struct kt_suspects *suspects, struct kt_span_group *group)
{
    for (const struct kt_listed_span *one = group->longest.spans.items;
         one && one < group->longest.spans.items + group->longest.spans.count; one++) {
        bool has_end = one->span.outcome != KT_WITHOUT_END;
        if (*group->pattern && (has_end || strcmp(one->kind, "marker") == 0) &&
            kt_span_matches(&suspects->survey.source, kt_span_of(one->name)) &&
            is_far_out(kt_length_of(&one->span), &group->lengths, SPAN_SCORE))
            KT_TRY(add(&suspects->spans, kt_stall_of_span(one), KT_SLOW_SPAN,
                       has_end ? verdicts_for(kt_length_of(&one->span), &group->lengths, SPAN_SCORE)
                               : BLOCKAGES | BIT(KT_CAUSE_TASK)));
    }
    return NULL;
}

/* Ordinary tasks sleep long all the time. One may be in an inversion if a task of lower priority waited
 * meanwhile. */
static bool overlaps_a_delay(const struct kt_suspects *suspects, const struct kt_stall *sleep)
{
    for (size_t i = 0; i < suspects->long_delays.list.count; i++) {
        const struct kt_stall *delay = &suspects->long_delays.list.items[i].found.stall;
        int64_t from = KT_MAX(delay->start, sleep->start), to = KT_MIN(delay->end, sleep->end);
        if (delay->machine == sleep->machine && delay->priority > sleep->priority && to > from &&
            to - from > kt_stall_length(sleep) / 4)
            return true;
    }
    return false;
}

/*
 * To explain a suspect takes all the events in its time. So long ones share a budget, and a few idle tasks or
 * forgotten ends cannot have a busy trace read many times over. The first budget is for those that are sure
 * to be stalls.
 */
static kt_error *choose(struct kt_suspects *suspects, const struct kt_suspect_list *list, double budgets[2],
                        bool likely)
{
    double rate = (double)suspects->delay_count /
                  (double)KT_MAX(kt_timeline_duration(suspects->survey.source.pass.timeline, NULL), 1);
    for (size_t i = 0; i < list->list.count; i++) {
        const struct kt_stall *stall = &list->list.items[i].found.stall;
        bool is_sure = (list->list.items[i].verdicts & BIT(KT_CAUSE_SLEEP)) != 0;
        double cost = rate * (double)kt_stall_length(stall), *budget = &budgets[!is_sure];
        if (likely != (is_sure || stall->kind == KT_STALL_SPAN || stall->slept_as == KT_TASK_BLOCKED ||
                       overlaps_a_delay(suspects, stall)))
            continue;
        if (cost > SMALL_COST && (likely ? *budget <= 0 : cost > *budget)) {
            suspects->unexamined += likely;
            continue;
        }
        *budget -= cost;
        KT_NEED(KT_PUSH(&suspects->chosen, list->list.items[i]));
    }
    return NULL;
}

kt_error *kt_find_suspects(struct kt_suspects *suspects, const struct kt_analysis_request *request,
                           struct kt_answer *answer)
{
    struct kt_span_survey *survey = &suspects->survey;
    struct kt_suspect_list *lists[] = {&suspects->spans, &suspects->waits, &suspects->delays,
                                       &suspects->steady_delays};
    KT_TRY(kt_span_survey_open(survey, request->trace, request, answer));
    KT_TRY(reset(suspects));
    survey->keeps_of_each = WORST_OF_A_NAME;
    struct kt_subscription subscription = kt_span_subscription(&survey->source);
    subscription.listener.delay = survey->source.glob ? NULL : handle_delay;
    subscription.listener.sample = survey->source.glob ? NULL : handle_sample;
    subscription.tasks_ended = end_tasks;
    subscription.reset = reset;
    KT_TRY(kt_span_survey_run(survey, subscription));
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&suspects->tasks, slot));)
        KT_TRY(judge_task(suspects, slot->pointer));
    for (size_t i = 0; i < survey->groups.count; i++)
        KT_TRY(judge_spans(suspects, survey->groups.items[i]));
    trim(&suspects->sleeps);
    trim(&suspects->long_delays);
    for (const struct kt_suspect *sleep = suspects->sleeps.list.items;
         sleep && sleep < suspects->sleeps.list.items + suspects->sleeps.list.count; sleep++)
        KT_TRY(overlaps_a_delay(suspects, &sleep->found.stall)
                   ? add(&suspects->waits, sleep->found, sleep->class, sleep->verdicts)
                   : NULL);
    double budgets[] = {(double)KT_MAX(suspects->delay_count, LEAST_BUDGET),
                        (double)KT_MAX(suspects->delay_count / 4, LEAST_BUDGET)};
    for (size_t i = 0; i < KT_COUNT(lists); i++) {
        trim(lists[i]);
        suspects->unexamined += lists[i]->dropped;
        KT_TRY(choose(suspects, lists[i], budgets, true));
    }
    for (size_t i = 0; i < KT_COUNT(lists); i++)
        KT_TRY(choose(suspects, lists[i], budgets, false));
    KT_SORT(&suspects->chosen, compare_suspects);
    return NULL;
}

void kt_suspects_free(struct kt_suspects *suspects)
{
    reset(suspects);
    kt_span_survey_free(&suspects->survey);
    kt_map_free(&suspects->tasks);
    free(suspects->chosen.items);
}

#include "analysis/explain/verdict.h"

/* Running that is next to a wait counts towards it for at most so many times the wait's own length. */
#define MOST_BESIDE 10
#define MOST_SLEEPS 3

struct problems {
    KT_VECTOR(struct kt_problem) list;
};

/*
 * The highest priority of the tasks that this step's holds up. One that goes to sleep again and again is
 * serving others, and the task that it wakes in the end merely had no work until then.
 */
static int32_t highest_waiter(const struct kt_path_step *step)
{
    int32_t highest = INT32_MAX;
    for (step = step->parent; step && step->waker_sleeps <= MOST_SLEEPS * step->count; step = step->parent)
        highest = step->task.priority == KT_NO_PRIORITY ? highest : KT_MIN(highest, step->task.priority);
    return highest;
}

static bool is_inversion(const struct kt_charge *charge)
{
    int32_t waiter = highest_waiter(charge->step);
    return charge->cause.kind == KT_CAUSE_TASK && waiter < charge->step->task.priority &&
           waiter < charge->cause.task.priority;
}

static const struct kt_path_step *innermost_lock(const struct kt_path_step *step)
{
    while (step && !(kt_is_lock_wait(step->reason) && step->waker.pid > 0))
        step = step->parent;
    return step;
}

/* Where one task alone made another wait, it is to blame, though a kworker does the work for it. */
static struct kt_who culprit_of(const struct kt_charge *charge)
{
    const struct kt_stall_cause *cause = &charge->cause;
    bool is_on_path = false;
    for (const struct kt_path_step *step = charge->step; step; step = step->parent)
        is_on_path |= step->task.pid == cause->by.pid;
    if (cause->kind == KT_CAUSE_TASK && cause->by.pid > 0 && !is_on_path &&
        !kt_span_starts(kt_span_of(cause->by.name ?: ""), "kworker/"))
        return cause->by;
    bool blames = cause->kind == KT_CAUSE_TASK || cause->kind == KT_CAUSE_SOFTIRQ ||
                  (cause->kind >= KT_CAUSE_RUNNING && cause->kind <= KT_CAUSE_LOCK);
    return blames ? cause->task : KT_NOBODY;
}

static struct kt_problem problem_of_lock(const struct kt_path_step *lock)
{
    return (struct kt_problem){KT_CAUSE_LOCK, lock->waker, .lock = lock};
}

static struct kt_problem problem_of(const struct kt_charge *charge)
{
    const struct kt_stall_cause *cause = &charge->cause;
    const struct kt_path_step *lock = innermost_lock(charge->step);
    bool is_in_the_way = cause->kind == KT_CAUSE_TASK || cause->kind == KT_CAUSE_THROTTLED ||
                         cause->kind == KT_CAUSE_IRQ || cause->kind == KT_CAUSE_SOFTIRQ;
    if ((cause->detail == KT_MAY_HAVE_SPUN && !lock) || cause->detail == KT_MAY_BE_ELSEWHERE)
        return (struct kt_problem){KT_CAUSE_UNKNOWN, KT_NOBODY, .largest = charge};
    if (is_inversion(charge))
        return (struct kt_problem){KT_VERDICT_INVERSION, cause->task, .largest = charge};
    if (lock && !is_in_the_way && !(cause->kind == KT_CAUSE_LOCK && cause->task.pid > 0))
        return problem_of_lock(lock);
    bool is_named =
        cause->kind == KT_CAUSE_IRQ || cause->kind == KT_CAUSE_SOFTIRQ || cause->kind == KT_CAUSE_NMI;
    return (struct kt_problem){cause->kind, culprit_of(charge), is_named ? cause->name : NULL,
                               .largest = charge};
}

static struct kt_problem problem_of_wait(const struct kt_path_step *wait)
{
    const struct kt_path_step *lock = innermost_lock(wait);
    enum kt_cause_kind kind = wait->reason == KT_WAIT_PAGE_FAULT  ? KT_CAUSE_PAGE_FAULT
                              : wait->reason == KT_WAIT_TASK      ? KT_CAUSE_RUNNING
                              : wait->reason == KT_WAIT_INTERRUPT ? KT_CAUSE_UNKNOWN
                                                                  : KT_CAUSE_IO;
    return lock ? problem_of_lock(lock) : (struct kt_problem){.kind = kind, .task = wait->waker};
}

static int compare_keys(const void *a, const void *b)
{
    const struct kt_problem *x = a, *y = b;
    return KT_COMPARE(x->kind, y->kind) ?: KT_COMPARE(x->task.pid, y->task.pid) ?: strcmp(x->name ?: "", y->name ?: "");
}

static struct kt_problem *find(const struct problems *problems, struct kt_problem like)
{
    return problems->list.count
               ? bsearch(&like, problems->list.items, problems->list.count, sizeof(like), compare_keys)
               : NULL;
}

static kt_error *list_problems(const struct kt_explanation *explanation, struct problems *problems)
{
    size_t count = 0;
    for (size_t i = 0; i < explanation->charges.count; i++)
        KT_NEED(KT_PUSH(&problems->list, problem_of(explanation->charges.items[i])));
    KT_SORT(&problems->list, compare_keys);
    for (size_t i = 0; i < problems->list.count; i++)
        if (!count || compare_keys(&problems->list.items[count - 1], &problems->list.items[i]) != 0)
            problems->list.items[count++] =
                (struct kt_problem){problems->list.items[i].kind, problems->list.items[i].task,
                                    .name = problems->list.items[i].name};
    problems->list.count = count;
    return NULL;
}

static kt_error *sum_problems(const struct kt_explanation *explanation, struct problems *problems)
{
    KT_TRY(list_problems(explanation, problems));
    for (size_t i = 0; i < explanation->charges.count; i++) {
        const struct kt_charge *charge = explanation->charges.items[i];
        struct kt_problem like = problem_of(charge), *problem = find(problems, like);
        /* What the holder did says more than the spinning, however long that was. */
        bool spun = charge->cause.detail == KT_SPUN || charge->cause.detail == KT_SPUN_UNTRACED;
        if (!problem->largest ||
            (like.lock ? !problem->lock || charge->cause.time > problem->largest->cause.time
                       : !problem->lock && charge->cause.time > problem->largest->cause.time)) {
            problem->largest = charge;
            problem->lock = like.lock;
            problem->task = like.task;
        }
        problem->weight = problem->time += charge->cause.time;
        problem->spun += spun ? charge->cause.time : 0;
        problem->count += charge->cause.count;
    }
    for (size_t i = 0; i < explanation->charges.count; i++) {
        const struct kt_charge *charge = explanation->charges.items[i];
        struct kt_problem *from = find(problems, problem_of(charge)),
                          *to = charge->beside ? find(problems, problem_of_wait(charge->beside)) : NULL;
        int64_t moved = to && to != from
                            ? KT_MIN(charge->cause.time,
                                     KT_MIN(to->time, INT64_MAX / MOST_BESIDE) * MOST_BESIDE - to->beside)
                            : 0;
        if (moved > 0) {
            from->weight -= moved;
            to->weight += moved;
            to->beside += moved;
        }
    }
    return NULL;
}

/* Pids may differ, as they do where each request has a thread of its own. */
static void subtract_typical(struct problems *problems, const struct problems *typical)
{
    for (size_t i = 0; i < typical->list.count; i++) {
        const struct kt_problem *usual = &typical->list.items[i];
        struct kt_problem *same = find(problems, *usual);
        for (size_t at = 0; !same && usual->task.name && at < problems->list.count; at++) {
            struct kt_problem *like = &problems->list.items[at];
            same =
                like->kind == usual->kind && like->task.name && strcmp(like->task.name, usual->task.name) == 0
                    ? like
                    : NULL;
        }
        if (same)
            same->weight -= KT_MIN(same->weight, usual->weight);
    }
}

/* The kind comes first, so that many tasks which share a CPU outweigh one that computes. */
static struct kt_problem *heaviest(const struct problems *problems, const struct kt_problem *but)
{
    int64_t weights[KT_VERDICT_KIND_COUNT] = {0};
    struct kt_problem *best = NULL, *first = problems->list.items, *end = first + problems->list.count;
    for (const struct kt_problem *problem = first; problem < end; problem++)
        weights[problem->kind] += problem->weight;
    for (struct kt_problem *problem = first; problem < end; problem++)
        if ((!but || problem->kind != but->kind) &&
            (!best || (problem->kind == best->kind ? problem->weight > best->weight
                                                   : weights[problem->kind] > weights[best->kind])))
            best = problem;
    if (!best)
        return NULL;
    int64_t total = 0;
    for (size_t kind = 0; kind < KT_VERDICT_KIND_COUNT; kind++)
        total += weights[kind];
    best->is_most = weights[best->kind] >= total / 2;
    best->others = 0;
    best->kind_time = 0;
    for (const struct kt_problem *problem = first; problem < end; problem++) {
        best->others += problem != best && problem->kind == best->kind && problem->weight > best->weight / 4;
        best->kind_time += problem->kind == best->kind ? problem->time : 0;
    }
    return best;
}

static kt_error *judge(struct kt_explanation *explanation, const struct kt_explanation *typical, bool ticks,
                       struct problems *problems, struct problems *usual, struct kt_buffer *text)
{
    const struct kt_stall *stall = &explanation->stall;
    KT_TRY(sum_problems(explanation, problems));
    const struct kt_problem *plain = problems->list.count ? heaviest(problems, NULL) : NULL, *problem = plain;
    /* A span that is no slower than usual has no excess to explain. */
    if (plain && typical && kt_stall_length(stall) - stall->usual > stall->usual / 4) {
        KT_TRY(sum_problems(typical, usual));
        subtract_typical(problems, usual);
        problem = heaviest(problems, NULL);
    }
    const struct kt_problem *second = problem ? heaviest(problems, problem) : NULL;
    kt_put_verdict(text, explanation, problem, second && second->weight > problem->weight / 3 ? second : NULL,
                   ticks);
    const char *kept = kt_keep_name(explanation, kt_buffer_text(text));
    KT_NEED(kept && !text->failed);
    explanation->verdict = problem ? (struct kt_stall_verdict){problem->kind,
                                                               problem->task,
                                                               problem->name,
                                                               problem->time,
                                                               problem != plain,
                                                               problem->is_most,
                                                               kept,
                                                               kt_cure_of(explanation, problem)}
                                   : (struct kt_stall_verdict){KT_CAUSE_UNKNOWN, KT_NOBODY, .text = kept,
                                                               .cure = kt_cure_of(explanation, NULL)};
    return NULL;
}

kt_error *kt_reach_verdict(struct kt_explanation *explanation, const struct kt_explanation *typical,
                           bool ticks)
{
    struct problems problems = {0}, usual = {0};
    struct kt_buffer text = {0};
    kt_error *error = judge(explanation, typical, ticks, &problems, &usual, &text);
    free(problems.list.items);
    free(usual.list.items);
    kt_buffer_free(&text);
    return error;
}

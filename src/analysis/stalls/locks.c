/* The time that tasks waited for the kernel's locks and on futexes, by lock and by the task that ended the
 * wait. */
#include "analysis/groups/tasks.h"
#include "analysis/pass.h"
#include "analysis/stalls/names.h"
#include "analysis/stalls/stalls.h"

enum { KEY_WIDTH = 4 };
enum { KERNEL, FUTEX };

struct locks {
    struct kt_pass pass;
    bool by_process;
    struct kt_groups groups[2];
    uint64_t outcomes[KT_OUTCOME_COUNT];
};

static kt_error *add(struct locks *locks, size_t kind, const struct kt_time_span *span, const char *lock,
                     struct kt_task_ref holder)
{
    struct kt_group *group;
    if (!kt_subject_has(&locks->pass.subject, span, 0))
        return NULL;
    locks->outcomes[span->outcome]++;
    if (span->outcome)
        return NULL;
    holder = locks->by_process && holder.pid > 0 ? kt_process_of(span->machine, holder) : holder;
    KT_TRY(kt_group_of(&locks->groups[kind],
                       (struct kt_cell[]){kt_machine_cell(&locks->pass.subject, span->machine),
                                          kt_text_cell(lock), kt_integer_cell_if(holder.pid > 0, holder.pid),
                                          kt_text_cell(holder.pid > 0 ? holder.name : NULL)},
                       &group));
    if (kt_is_new_max(&group->values, kt_length_of(span), span->start)) {
        group->at_max[0] = span->task.pid;
        group->name = span->task.name;
    }
    KT_NEED(kt_distribution_add(&group->values, kt_length_of(span), span->start));
    return NULL;
}

static kt_error *handle_lock_wait(const struct kt_lock_wait *wait, const struct kt_receiver *to)
{
    return add(to->data, KERNEL, &wait->span, kt_contended_lock(wait).text, wait->holder);
}

/* Where there are no contention events, a stack still shows that a task slept on a lock. */
static kt_error *handle_wait(const struct kt_wait *wait, const struct kt_receiver *to)
{
    bool is_futex = wait->reason == KT_WAIT_FUTEX || wait->reason == KT_WAIT_PI_FUTEX;
    if (!is_futex && (wait->reason < KT_WAIT_LOCK || wait->lock))
        return NULL;
    return add(to->data, is_futex ? FUTEX : KERNEL, &wait->span, kt_waited_lock(wait).text,
               wait->has_waker && !wait->waker.context ? wait->waker.task : (struct kt_task_ref){.pid = -1});
}

static kt_error *reset(void *data)
{
    struct locks *locks = data;
    kt_groups_truncate(&locks->groups[KERNEL], 0);
    kt_groups_truncate(&locks->groups[FUTEX], 0);
    memset(locks->outcomes, 0, sizeof(locks->outcomes));
    return NULL;
}

#define COLUMNS(holder)                                                                               \
    {                                                                                                 \
        KT_SOURCE_COLUMN, {"lock", "lock", KT_COLUMN_TEXT}, {"holder_pid", "pid", KT_COLUMN_INTEGER}, \
            {"holder_comm", holder, KT_COLUMN_TEXT}, KT_DURATION_COLUMNS,                             \
            {"max_pid", "by pid", KT_COLUMN_INTEGER},                                                 \
        {                                                                                             \
            "max_comm", "task", KT_COLUMN_TEXT                                                        \
        }                                                                                             \
    }

static kt_error *tabulate(struct kt_groups *groups, size_t kind, struct kt_answer *answer)
{
    static const struct kt_column columns[][15] = {COLUMNS("holder"), COLUMNS("woken by")};
    struct kt_table *table = KT_ADD_TABLE(
        answer, .name = kind == FUTEX ? "futexes" : "locks", KT_COLUMNS(columns[kind]),
        .title = kind == FUTEX ? "Waits on futexes, which are condition variables as well as mutexes"
                               : "Waits for the kernel's locks");
    KT_NEED(table);
    kt_groups_sort(groups, KT_BY_TOTAL);
    for (size_t i = 0; i < groups->list.count; i++) {
        struct kt_group *group = groups->list.items[i];
        KT_TRY(KT_ADD_ROW(table, group->key[0], group->key[1], group->key[2], group->key[3],
                          KT_DISTRIBUTION_CELLS(&group->values), kt_id_cell(group->at_max[0]),
                          kt_text_cell(group->name)));
    }
    return NULL;
}

static kt_error *analyse(struct locks *locks, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    KT_TRY(kt_parse_by_process(request, &locks->by_process));
    KT_TRY(kt_pass_open(&locks->pass, request->trace, request, NULL));
    KT_TRY(kt_pass_run(&locks->pass,
                       (struct kt_subscription){
                           {.wait = handle_wait, .lock_wait = handle_lock_wait}, locks, .reset = reset}));
    if (!kt_may_have_events(request->trace, KT_FACT_BIT(KT_FACT_LOCK_WAIT)) ||
        !kt_timeline_has(locks->pass.timeline, KT_FACT_BIT(KT_FACT_SWITCH)))
        KT_TRY(kt_pass_require(&locks->pass,
                               KT_FACT_BIT(KT_FACT_LOCK_WAIT) | KT_STACK_FACTS | KT_SYSCALL_FACTS,
                               "contention events, stacks or system calls; record with --preset stall"));
    KT_TRY(tabulate(&locks->groups[KERNEL], KERNEL, answer));
    KT_TRY(tabulate(&locks->groups[FUTEX], FUTEX, answer));
    if (!kt_timeline_has(locks->pass.timeline, KT_FACT_BIT(KT_FACT_LOCK_WAIT)))
        KT_TRY(kt_answer_say(
            answer,
            "The trace has no contention events. If they were not asked for, record with --preset stall."));
    return kt_report_outcomes(&locks->pass, locks->outcomes, "waits", answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct locks locks = {.groups = {{.width = KEY_WIDTH}, {.width = KEY_WIDTH}}};
    kt_error *error = analyse(&locks, request, answer);
    kt_pass_close(&locks.pass);
    kt_groups_free(&locks.groups[KERNEL]);
    kt_groups_free(&locks.groups[FUTEX]);
    return error;
}

static const struct kt_option options[] = {KT_BY_OPTION, KT_PINNED_OPTION, {0}};

const struct kt_analysis kt_locks_analysis = {"locks", options, run};

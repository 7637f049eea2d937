/*
 * Groups for each task, which become rows as soon as the task has ended. So memory follows the tasks that are
 * alive at once, and not all that the trace has had.
 */
#ifndef KT_ANALYSIS_GROUPS_TASKS_H
#define KT_ANALYSIS_GROUPS_TASKS_H

#include "analysis/analysis.h"
#include "analysis/groups/shared.h"

#define KT_BY_OPTION                                                                            \
    {                                                                                           \
        KT_SETTING, "by", "WHAT", "a row for each task, as is the default, or for each process" \
    }

/* The groups are in order of their numbers, which are `key[1].i`. The task may stand for its whole process.
 */
typedef kt_error *kt_task_tabulator(const struct kt_ended_task *task, struct kt_group *const *groups,
                                    size_t count, void *data);

struct kt_task_groups {
    struct kt_shared_groups shared;
    kt_task_tabulator *tabulate;
    void *data;
    bool by_process;
    struct kt_groups processes;
    KT_VECTOR(struct kt_ended_task) leaders;
    struct kt_map places; /* of ended tasks in their list */
    struct kt_map leader_places;
};

/* Whether the setting "by" asks for processes. */
kt_error *kt_parse_by_process(const struct kt_analysis_request *request, bool *by_process);
/* The task's process, under its own name if that is known. A task of no known process stands for itself. */
struct kt_task_ref kt_process_of(const struct kt_machine *machine, struct kt_task_ref task);

/* Free them after an error too; a zeroed struct may be freed. */
kt_error *kt_task_groups_init(struct kt_task_groups *tasks, const struct kt_analysis_request *request,
                              kt_task_tabulator *tabulate, void *data);
void kt_task_groups_free(struct kt_task_groups *tasks);
void kt_task_groups_clear(struct kt_task_groups *tasks);
/* For the subscription's tasks_ended(). */
kt_error *kt_task_groups_end(struct kt_task_groups *tasks, const struct kt_ended_task *ended, size_t count);
/* After the pass. */
kt_error *kt_task_groups_finish(struct kt_task_groups *tasks);

/* A task's id, or a pid, in the low 40 bits. */
KT_HOT_INLINE uint64_t kt_machine_key(const struct kt_machine *machine, uint64_t id)
{
    return (uint64_t)machine->index << 40 | (id & (((uint64_t)1 << 40) - 1));
}

/* The group with this number of the span's task. */
KT_HOT_INLINE kt_error *kt_task_group(struct kt_task_groups *tasks, const struct kt_time_span *span,
                                      int64_t number, unsigned worker, struct kt_group **group)
{
    return kt_own_group(&tasks->shared, worker,
                        (struct kt_key){{kt_machine_key(span->machine, span->task.id), (uint64_t)number}},
                        group);
}

#endif

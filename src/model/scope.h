/*
 * What a recording left out on purpose. Unlike lost events it leaves no gap, so a reader that took the buffer
 * for the whole machine would see a task wait while it ran on a CPU, or between tasks, that nobody recorded.
 */
#ifndef KT_MODEL_SCOPE_H
#define KT_MODEL_SCOPE_H

#include "base/util.h"

enum kt_task_scope {
    KT_ALL_TASKS,
    /* As ftrace's pid filter: what happened in the chosen tasks, and every switch or wake-up that names one.
     */
    KT_CHOSEN_TASKS,
    /* As perf's events of a task: only what happened in the chosen tasks, so not their wake-ups by others. */
    KT_INSIDE_CHOSEN_TASKS,
};

/* Of one buffer. Zeroed, nothing is known to be left out. */
struct kt_scope {
    bool lacks_cpus;         /* the machine has CPUs that were not recorded */
    KT_VECTOR(int32_t) cpus; /* then, those that were */
    enum kt_task_scope tasks;
    KT_VECTOR(int32_t) pids; /* the chosen tasks, as far as they are known */
    bool follows_children;   /* and those that they fork */
    bool filters_events;     /* events of a recorded type were dropped for the values of their fields */
};

#endif

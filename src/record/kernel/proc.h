/* What /proc says of the tasks that are alive. A task may end at any moment, so failures are no errors. */
#ifndef KT_RECORD_KERNEL_PROC_H
#define KT_RECORD_KERNEL_PROC_H

#include "base/buffer.h"
#include "base/error.h"

/* If so, the pids that this process sees are not those in the kernel's events. */
bool kt_is_in_pid_namespace(void);

kt_error *kt_proc_each_task(kt_error *(*visit)(int32_t pid, int32_t tgid, void *data), void *data);

/* Whether some process has a file open whose path ends like this. */
bool kt_proc_has_open(const char *ending);

struct kt_proc_cgroup {
    uint64_t hierarchy;  /* 0 for the unified one */
    struct kt_span path; /* in `text` */
};

/* The task's cgroup in the hierarchy that has the cpu controller, or else in the unified one. */
bool kt_proc_cgroup(int32_t pid, struct kt_buffer *text, struct kt_proc_cgroup *cgroup);

#endif

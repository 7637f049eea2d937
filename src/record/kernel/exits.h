/*
 * The kernel's report of each task that ends, from taskstats. It is the only way to learn the policy of a
 * task that is gone before anybody looks. It needs CAP_NET_ADMIN, and does not work in a container.
 */
#ifndef KT_RECORD_KERNEL_EXITS_H
#define KT_RECORD_KERNEL_EXITS_H

#include "base/util.h"

/* A zeroed struct never has a report. */
struct kt_exits {
    bool is_open;
    int fd;
    uint16_t family;
    char cpus[16];
};

struct kt_exit {
    int32_t pid;
    int32_t tgid; /* 0 where the kernel does not say */
    int policy;
};

/* Where the kernel refuses, there are simply no reports. */
void kt_exits_open(struct kt_exits *exits, uint32_t cpu_count);
void kt_exits_close(struct kt_exits *exits);
/* False once none is waiting. */
bool kt_exits_next(const struct kt_exits *exits, struct kt_exit *ended);

#endif

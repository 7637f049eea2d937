/*
 * Follows which code each process has mapped. Those that were running are looked up in /proc, and after that
 * the kernel tells of each fork, exec and executable mapping, so a process is known even if it has ended by
 * the time that its stacks are read. Files are looked at only for processes that have a stack. One thread at
 * a time may call.
 */
#ifndef KT_RECORD_CAPTURE_STACKS_PROCESSES_H
#define KT_RECORD_CAPTURE_STACKS_PROCESSES_H

#include "record/capture/stacks/binaries.h"
#include "record/capture/stacks/perf_ring.h"
#include "record/kernel/session.h"

struct kt_processes {
    int clock;
    KT_VECTOR(struct kt_change_source {
        int fd;
        struct kt_perf_ring ring;
    })
    sources; /* one for each CPU */
    KT_VECTOR(struct kt_process_change) changes;
    struct kt_map by_pid;
    struct kt_text_map paths;
    struct kt_live_binaries binaries;
    struct kt_buffer text;

    const struct kt_scope *scope;
    struct kt_map chosen; /* the threads in that scope, if it leaves any out */
    uint64_t losses;      /* times that the kernel could not tell of all changes */
};

/* `clock` is that of all times. Free them after an error too. */
kt_error *kt_processes_init(struct kt_processes *processes, int clock);
kt_error *kt_processes_start(struct kt_processes *processes, const struct kt_session *session);
void kt_processes_free(struct kt_processes *processes);

/* Takes in all that has happened until now. */
kt_error *kt_processes_update(struct kt_processes *processes);
/* Call it now and then, once all samples so far have been read. It forgets those that had ended by the call
 * before. */
void kt_processes_sweep(struct kt_processes *processes);

/* Whether the recording's first buffer follows this thread. */
bool kt_processes_is_chosen(const struct kt_processes *processes, int32_t pid);
/* They last until the next call. */
kt_error *kt_processes_mappings(struct kt_processes *processes, int32_t tgid,
                                const struct kt_mappings **mappings);

#endif

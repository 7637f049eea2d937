#include "record/kernel/setup/presets.h"

#include "record/request.h"

#define SWITCHES "sched:sched_switch,sched:sched_waking,sched:sched_wakeup*,"
#define TASKS                                                                                              \
    "sched:sched_migrate_task,sched:sched_process_fork,sched:sched_process_exec,sched:sched_process_exit," \
    "task:task_rename,task:task_newtask,cgroup:cgroup_attach_task,"
#define SCHED SWITCHES TASKS "power:cpu_idle,power:cpu_frequency"
#define LATENCY                                                                                           \
    SCHED                                                                                                 \
    ",irq:irq_handler_*,irq:softirq_*,irq_vectors:*_entry,irq_vectors:*_exit,ipi:ipi_entry,ipi:ipi_exit," \
    "nmi:nmi_handler,timer:hrtimer_start,timer:hrtimer_expire_*,sched:sched_pi_setprio,lock:contention_*"
#define BLOCK                                                                                   \
    "block:block_bio_queue,block:block_rq_insert,block:block_rq_issue,block:block_rq_complete," \
    "block:block_rq_requeue,writeback:writeback_start,writeback:writeback_written,writeback:balance_dirty_pages"

static const char stall_events[] = LATENCY
    "," BLOCK ",raw_syscalls:*,timer:timer_expire_*,signal:signal_generate,napi:napi_poll,"
    "workqueue:workqueue_queue_work,workqueue:workqueue_execute_*,"
    "lock:contended_release,mmap_lock:*,"
    /* Not every architecture has an event for page faults, but one on a file then shows in the page cache. */
    "*:page_fault_user,filemap:mm_filemap_fault,"
    "vmscan:mm_vmscan_direct_reclaim_*,vmscan:mm_vmscan_memcg_reclaim_*,vmscan:mm_vmscan_throttled,"
    "compaction:mm_compaction_begin,compaction:mm_compaction_end,"
    "jbd2:jbd2_start_commit,jbd2:jbd2_end_commit,ext4:ext4_sync_file_*,f2fs:f2fs_sync_file_*,"
    "sched:sched_blocked_reason,binder:binder_transaction,binder:binder_transaction_received";

static const struct kt_preset presets[] = {
    {"sched", SCHED, NULL},
    {"latency", LATENCY, NULL},
    {"io",
     SWITCHES TASKS BLOCK
     ",irq:irq_handler_*,syscalls:sys_e*_read,syscalls:sys_e*_write,"
     "syscalls:sys_e*_pread64,syscalls:sys_e*_pwrite64,syscalls:sys_e*_fsync,syscalls:sys_e*_fdatasync",
     NULL},
    {KT_STACKS_PRESET, SWITCHES TASKS "sched:sched_pi_setprio", "sched:sched_switch,sched:sched_waking"},
    {"stall", stall_events, "sched:sched_switch,sched:sched_waking"},
};

kt_error *kt_preset_find(const char *name, const struct kt_preset **preset)
{
    for (*preset = presets; *preset < presets + KT_COUNT(presets); ++*preset)
        if (strcmp((*preset)->name, name) == 0)
            return NULL;
    return kt_fail(KT_BAD_USAGE, "no preset '%s'; there are sched, latency, io, stacks and stall", name);
}

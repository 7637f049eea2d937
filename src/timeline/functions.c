/* What the timeline knows of the kernel's functions by their names. */
#include "timeline/event.h"

#include <fnmatch.h>
#include <stdio.h>

#define NAME_LIMIT 1024

/* Text has no addresses, and on x86 the kernel's own range holds only code that is not traced. */
static const char interrupt_entries[] =
    "sysvec_* __sysvec_* common_interrupt __common_interrupt do_IRQ __do_irq smp_*_interrupt gic_handle_irq "
    "handle_IPI do_irq_async riscv_intc_irq irq_enter irq_enter_rcu irq_exit irq_exit_rcu __irq_exit_rcu "
    "__do_softirq handle_softirqs";

/* What a task waits for when it sleeps under one of these. waits.c says which of a stack's frames decides. */
static const char *const sleepers[KT_WAIT_REASON_COUNT] = {
    [KT_WAIT_SLEEP] =
        "do_nanosleep hrtimer_nanosleep do_cpu_nanosleep msleep msleep_interruptible usleep_range* timerlat_*",
    [KT_WAIT_POLL] =
        "ep_poll do_epoll_wait do_select do_sys_poll do_poll poll_schedule_timeout eventfd_read timerfd_read io_cqring_wait",
    [KT_WAIT_PIPE] = "pipe_read pipe_write anon_pipe_read anon_pipe_write fifo_pipe_* pipe_wait*",
    [KT_WAIT_SOCKET] =
        "unix_stream_* unix_dgram_* __unix_dgram_* unix_wait_* sk_wait_data sk_stream_wait_* __skb_wait_for_more_packets inet_csk_accept inet_wait_for_connect sock_alloc_send_pskb",
    [KT_WAIT_BINDER] = "binder_thread_read binder_wait_for_work binder_ioctl*",
    [KT_WAIT_CHILD] = "do_wait kernel_wait4 wait_for_vfork_done",
    [KT_WAIT_IDLE] =
        "worker_thread smpboot_thread_fn kthread_worker_fn irq_wait_for_interrupt rescuer_thread kswapd_try_to_sleep rcu_gp_kthread",
    [KT_WAIT_FUTEX] = "futex_wait* __futex_wait futex_do_wait",
    [KT_WAIT_PI_FUTEX] = "futex_lock_pi rt_mutex_wait_proxy_lock",
    [KT_WAIT_IO] =
        "io_schedule* blk_io_schedule blk_wait_io submit_bio_wait __wait_on_buffer bit_wait_io rq_qos_wait blk_mq_get_tag",
    [KT_WAIT_JOURNAL] =
        "jbd2_log_wait_commit jbd2_complete_transaction wait_transaction_locked __jbd2_log_wait_for_space jbd2_journal_lock_updates xfs_log_force* xlog_wait* xlog_cil_force* btrfs_commit_transaction btrfs_sync_log wait_current_trans",
    [KT_WAIT_PAGE_FAULT] =
        "filemap_fault do_swap_page handle_mm_fault __handle_mm_fault do_user_addr_fault exc_page_fault do_page_fault handle_userfault",
    [KT_WAIT_RECLAIM] =
        "try_to_free_pages try_to_free_mem_cgroup_pages reclaim_throttle throttle_direct_reclaim *mem_cgroup_handle_over_high",
    [KT_WAIT_COMPACTION] = "try_to_compact_pages compact_zone*",
    [KT_WAIT_LOCK] =
        "rwsem_down_*_slowpath rwsem_down_*_failed* __mutex_lock* __rt_mutex_slowlock* rt_mutex_slowlock* rt_spin_lock rtlock_slowlock* schedule_rtlock rwbase_* __rwbase_* percpu_rwsem_wait __down __down_common",
    [KT_WAIT_MMAP_LOCK] =
        "vm_mmap_pgoff __vm_munmap do_mprotect_pkey __do_sys_brk __do_sys_mremap do_madvise madvise_lock lock_mm_and_find_vma mmap_read_lock* mmap_write_lock* dup_mmap __mm_populate",
    [KT_WAIT_INODE_LOCK] =
        "inode_lock* *_file_write_iter ext4_buffered_write_iter ext4_dio_write_iter do_truncate iterate_dir lookup_slow open_last_lookups lock_rename filename_create do_unlinkat xfs_ilock* btrfs_inode_lock",
};

static bool matches_one_of(const char *globs, const char *name)
{
    char glob[64];
    for (struct kt_span rest = kt_span_of(globs ?: ""); rest.size;) {
        struct kt_span word = kt_span_cut(&rest, ' ');
        if (word.data[0] != name[0] && word.data[0] != '*')
            continue;
        snprintf(glob, sizeof(glob), "%.*s", (int)word.size, word.data);
        if (fnmatch(glob, name, 0) == 0)
            return true;
    }
    return false;
}

const struct kt_function *kt_function_named(struct kt_interner *interner, struct kt_span name,
                                            bool is_interrupt)
{
    union {
        struct kt_function function;
        char bytes[sizeof(struct kt_function) + NAME_LIMIT + 1];
    } made = {0};
    char *stem = made.bytes + offsetof(struct kt_function, name);
    name.size = name.size ? strnlen(name.data, KT_MIN(name.size, NAME_LIMIT)) : 0;
    /* The compiler adds suffixes such as .constprop.0 to the copies that it makes of a function. */
    struct kt_span rest = name, plain = kt_span_cut(&rest, '.');
    if (plain.size)
        memcpy(stem, plain.data, plain.size);
    made.function.is_interrupt = is_interrupt || matches_one_of(interrupt_entries, stem);
    made.function.resumes_task = strcmp(stem, "finish_task_switch") == 0;
    for (enum kt_wait_reason reason = 0; reason < KT_WAIT_REASON_COUNT; reason++)
        made.function.wait_reason =
            matches_one_of(sleepers[reason], stem) ? (uint8_t)reason : made.function.wait_reason;
    if (name.size)
        memcpy(stem, name.data, name.size);
    return kt_intern(interner, NULL,
                     (struct kt_span){made.bytes, offsetof(struct kt_function, name) + name.size});
}

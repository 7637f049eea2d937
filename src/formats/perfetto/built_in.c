/*
 * The events that Perfetto has a message for and that our analyses use. A trace gives only their numbers.
 *
 * Fields are split by '|' and stand in the kernel's order. Each is its number in the message, its name, and a
 * letter for its kind (shapes.h). A '?' after that marks one that some kernels lack, which a type has only if
 * its events do. Any text after that prints it, in place of " name=value"; a '^' first joins that to the text
 * before, and '-' alone prints nothing. An event with a print format of its own ignores those.
 */
#include "formats/perfetto/shapes.h"

#define TASK "1 comm c|2 pid i|3 prio i"
#define WAKE TASK "|4 success i?|5 target_cpu i target_cpu=%03d"
#define SOFTIRQ                                                                                             \
    "1 vec u", "\"vec=%u [action=%s]\", REC->vec, __print_symbolic(REC->vec, {0, \"HI\"}, {1, \"TIMER\"}, " \
               "{2, \"NET_TX\"}, {3, \"NET_RX\"}, {4, \"BLOCK\"}, {5, \"IRQ_POLL\"}, {6, \"TASKLET\"}, "    \
               "{7, \"SCHED\"}, {8, \"HRTIMER\"}, {9, \"RCU\"})"
#define WORK "1 work p work struct %p|2 function f? ^: function %s"
#define DEVICE "1 dev d %d,%d|"
#define SECTORS "2 sector U %llu|3 nr_sector u + %u|"
#define REQUEST DEVICE "5 rwbs s %s|4 bytes u %u|7 cmd s? (%s)|" SECTORS "6 comm c [%s]"
#define BLOCK_IO DEVICE "6 rwbs s %s|4 bytes u %u|8 cmd s? (%s)|" SECTORS "5 ioprio u? -|7 comm c [%s]"
#define COMPACTION \
    "1 zone_start U zone_start=0x%llx|2 migrate_pfn U migrate_pfn=0x%llx|3 free_pfn U free_pfn=0x%llx|4 zone_end U zone_end=0x%llx|5 sync u"
/* Vendors' drivers write atrace's markers as events, which print as the marker would. */
#define MARKER(type, name)                                                                      \
    "\"%c|%d|%s%s\", " type ", REC->pid, " name ", " type " == 'B' || " type " == 'E' || " type \
    " == 'I' ? \"\" : "                                                                         \
    "({ const char *text = trace_seq_buffer_ptr(p); trace_seq_printf(p, \"|%lld\", (s64)REC->value); text; })"
#define TYPE_OR_BEGIN(type) "(" type " ? " type " : REC->trace_begin ? 'B' : 'E')"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct kt_built_in table[] = {
    {3, "ftrace", "print", "1 ip F|2 buf t", "\"%ps: %s\", (void *)REC->ip, REC->buf"},
    {4, "sched", "sched_switch",
     "1 prev_comm c|2 prev_pid i|3 prev_prio i|4 prev_state l|5 next_comm c|6 next_pid i|7 next_prio i"},
    {17, "sched", "sched_wakeup", WAKE},
    {20, "sched", "sched_waking", WAKE},
    {114, "sched", "sched_wakeup_new", WAKE},
    {18, "sched", "sched_blocked_reason", "1 pid i|3 io_wait u iowait=%u|2 caller f"},
    {237, "sched", "sched_process_exec", "1 filename s|2 pid i|3 old_pid i"},
    {238, "sched", "sched_process_exit", "1 comm c|2 pid i|3 tgid i?|4 prio i"},
    {239, "sched", "sched_process_fork",
     "1 parent_comm c comm=%s|2 parent_pid i pid=%d|3 child_comm c|4 child_pid i"},
    {240, "sched", "sched_process_free", TASK},
    {241, "sched", "sched_process_hang", "1 comm c|2 pid i"},
    {242, "sched", "sched_process_wait", TASK},
    {353, "sched", "sched_pi_setprio", "1 comm c|4 pid i|3 oldprio i|2 newprio i"},
    {491, "sched", "sched_migrate_task", TASK "|4 orig_cpu i|5 dest_cpu i"},
    {235, "task", "task_newtask", "1 pid i|2 comm c|3 clone_flags U clone_flags=%llx|4 oom_score_adj i"},
    {236, "task", "task_rename", "1 pid i?|2 oldcomm c|3 newcomm c|4 oom_score_adj i"},

    {11, "power", "cpu_frequency", "1 state u|2 cpu_id u"},
    {12, "power", "cpu_frequency_limits", "1 min_freq u min=%u|2 max_freq u max=%u|3 cpu_id u"},
    {13, "power", "cpu_idle", "1 state u|2 cpu_id u"},
    {113, "power", "suspend_resume", "1 action s|2 val i|3 start u",
     "\"%s[%u] %s\", __get_str(action), REC->val, REC->start ? \"begin\" : \"end\""},

    {21, "ipi", "ipi_entry", "1 reason s (%s)"},
    {22, "ipi", "ipi_exit", "1 reason s (%s)"},
    {23, "ipi", "ipi_raise", "1 target_cpus u target_mask=%08x|2 reason s (%s)"},
    {24, "irq", "softirq_entry", SOFTIRQ},
    {25, "irq", "softirq_exit", SOFTIRQ},
    {26, "irq", "softirq_raise", SOFTIRQ},
    {36, "irq", "irq_handler_entry", "1 irq i|2 name s"},
    {37, "irq", "irq_handler_exit", "1 irq i|2 ret i",
     "\"irq=%d ret=%s\", REC->irq, REC->ret ? \"handled\" : \"unhandled\""},
    {559, "irq_vectors", "local_timer_entry", "1 vector i"},
    {560, "irq_vectors", "local_timer_exit", "1 vector i"},

    {551, "timer", "hrtimer_start", "1 hrtimer p|2 function f|3 expires l|4 softexpires l|5 mode u?"},
    {552, "timer", "hrtimer_cancel", "1 hrtimer p"},
    {553, "timer", "hrtimer_expire_entry", "1 hrtimer p|3 function f|2 now l"},
    {554, "timer", "hrtimer_expire_exit", "1 hrtimer p"},
    {555, "timer", "timer_start",
     "1 timer p|2 function f|3 expires U|7 bucket_expiry U?|4 now U|5 deferrable u?|6 flags u?"},
    {556, "timer", "timer_cancel", "1 timer p"},
    {557, "timer", "timer_expire_entry", "1 timer p|3 function f|2 now U|4 baseclk U?"},
    {558, "timer", "timer_expire_exit", "1 timer p"},

    {56, "workqueue", "workqueue_activate_work", "1 work p work struct %p|2 function f?"},
    {57, "workqueue", "workqueue_execute_end", WORK},
    {58, "workqueue", "workqueue_execute_start", WORK},
    {59, "workqueue", "workqueue_queue_work",
     "1 work p work struct=%p|2 function f|6 workqueue s?|4 req_cpu i|5 cpu i"},

    {329, "raw_syscalls", "sys_enter", "1 id l NR %lld|2 args a? (%llx, %llx, %llx, %llx, %llx, %llx)"},
    {330, "raw_syscalls", "sys_exit", "1 id l NR %lld|2 ret l = %lld"},

    {45, "block", "block_rq_issue", REQUEST},
    {126, "block", "block_rq_insert", REQUEST},
    {125, "block", "block_rq_complete",
     DEVICE "5 rwbs s %s|6 cmd s? (%s)|" SECTORS "4 errors i? [%d]|7 error i? [%d]"},
    {546, "block", "block_io_start", BLOCK_IO},
    {547, "block", "block_io_done", BLOCK_IO},

    {46, "vmscan", "mm_vmscan_direct_reclaim_begin",
     "1 order i|2 may_writepage i?|3 gfp_flags U gfp_flags=0x%llx"},
    {47, "vmscan", "mm_vmscan_direct_reclaim_end", "1 nr_reclaimed U"},
    {99, "compaction", "mm_compaction_begin", COMPACTION},
    {103, "compaction", "mm_compaction_end", COMPACTION "|6 status i"},

    {50, "binder", "binder_transaction",
     "1 debug_id i transaction=%d|2 target_node i dest_node=%d|3 to_proc i dest_proc=%d|4 to_thread i dest_thread=%d|5 reply i|7 flags u flags=0x%x|6 code u code=0x%x"},
    {51, "binder", "binder_transaction_received", "1 debug_id i transaction=%d"},
    {324, "signal", "signal_deliver", "3 sig i|1 code i|2 sa_flags U sa_flags=%llx"},
    {325, "signal", "signal_generate",
     "6 sig i|1 code i|2 comm c|4 pid i|3 group i grp=%d|5 result i res=%d"},
    {376, "kvm", "kvm_entry", "1 vcpu_pc U? PC: 0x%016llx"},
    {377, "kvm", "kvm_exit", "2 ret i?|1 esr_ec u?|3 vcpu_pc U? PC: 0x%016llx"},
    {542, "perfetto", "kprobe_event", "1 name s|2 type i"},
    {437, "ftrace", "funcgraph_entry", "2 func F --> %ps|1 depth i (%d)"},
    {438, "ftrace", "funcgraph_exit",
     "3 func F <-- %ps|2 depth i (%d)|1 calltime U (start: %llx|5 rettime U  end: %llx)|4 overrun U over: %llu"},

    {80, "mdss", "tracing_mark_write", "1 pid i|2 trace_name s|3 trace_begin u",
     "\"%c|%d|%s\", REC->trace_begin ? 'B' : 'E', REC->pid, __get_str(trace_name)"},
    {333, "sde", "tracing_mark_write", "1 pid i|2 trace_name s|3 trace_type u|4 value i|5 trace_begin u",
     MARKER(TYPE_OR_BEGIN("REC->trace_type"), "__get_str(trace_name)")},
    {348, "dpu", "tracing_mark_write", "1 pid i|2 trace_name s|3 trace_begin u|4 name s|5 type u|6 value i",
     MARKER(TYPE_OR_BEGIN("REC->type"), "(REC->type ? __get_str(name) : __get_str(trace_name))")},
    {349, "g2d", "tracing_mark_write", "1 pid i|4 name s|5 type u|6 value i",
     MARKER("REC->type", "__get_str(name)")},
    {350, "mali", "tracing_mark_write", "1 name s|2 pid i|3 type u|4 value i",
     MARKER("REC->type", "__get_str(name)")},
    {467, "lwis", "tracing_mark_write", "1 lwis_name s|2 type u|3 pid i|4 func_name s|5 value l",
     MARKER("REC->type", "__get_str(func_name)")},
    {484, "samsung", "tracing_mark_write", "1 pid i|2 trace_name s|3 trace_begin u|4 trace_type u|5 value i",
     MARKER(TYPE_OR_BEGIN("REC->trace_type"), "__get_str(trace_name)")},
};

const struct kt_built_in *kt_find_built_in(uint32_t number)
{
    for (size_t i = 0; i < KT_COUNT(table); i++)
        if (table[i].number == number)
            return &table[i];
    return NULL;
}

#include "formats/text/infer/template.h"

#define NAME_REACH 64

#define SWITCH "prev_comm prev_pid prev_prio prev_state next_comm next_pid next_prio"
#define WAKE "sched_waking|sched_wakeup|sched_wakeup_new"
#define TRACER_SWITCH "prev_pid prev_prio prev_state next_cpu next_pid next_prio next_state next_comm"
#define SAMPLE ":" /* which no name can be */
#define MESSAGE "print|bprint|bputs"
#define REQUEST "block_rq_issue|block_rq_insert|block_rq_merge|block_io_start|block_io_done"
#define BIO "block_bio_queue|block_getrq|block_bio_backmerge|block_bio_frontmerge|block_bio_bounce"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

/* The fields have the names that they have in the binary events. */
static const struct kt_template known[] = {
    {"sched_switch",
     "prev_comm=%n prev_pid=%d prev_prio=%d prev_state=%e ==> next_comm=%n next_pid=%d next_prio=%d", SWITCH},
    {"sched_switch",
     "prev_comm=%n prev_pid=%d prev_prio=%d prev_state=%e next_comm=%n next_pid=%d next_prio=%d", SWITCH},
    /* Those that start with "task" or "parent" are the kernel's own up to 2.6.32. */
    {"sched_switch", "task %n:%d [%d] (%e) ==> %n:%d [%d]", SWITCH},
    {"sched_switch", "%n:%d [%d] %e ==> %n:%d [%d]", SWITCH},
    {WAKE, "comm=%n pid=%d prio=%d", "comm pid prio"},
    {WAKE, "task %n:%d [%d] success=%d [%d]$", "comm pid prio success target_cpu"},
    {WAKE, "task %n:%d [%d] success=%d$", "comm pid prio success"},
    {WAKE, "%n:%d [%d] CPU:%d", "comm pid prio target_cpu"},
    {WAKE, "%n:%d [%d] success=%d CPU:%d", "comm pid prio success target_cpu"},
    {WAKE, "%n:%d [%d]$", "comm pid prio"},
    {WAKE, "%n:%d [%d]%w CPU:%d", "comm pid prio - target_cpu"},
    {"sched_process_fork", "comm=%n pid=%d child_comm=%n child_pid=%d",
     "parent_comm parent_pid child_comm child_pid"},
    {"sched_process_fork", "parent %n:%d ~child %n:%d$", "parent_comm parent_pid child_comm child_pid"},
    {"sched_migrate_task", "task %n:%d [%d] from: %d ~to: %d$", "comm pid prio orig_cpu dest_cpu"},
    {"sched_process_exit|sched_process_free|sched_process_wait|sched_wait_task", "task %n:%d [%d]$",
     "comm pid prio"},
    {"sched_stat_runtime", "task: %n:%d runtime: %d [ns], vruntime: %d", "comm pid runtime vruntime"},
    {"sched_stat_*", "task: %n:%d %w %d [ns]$", "comm pid - delay"},
    {"sched_process_exec", "filename=%s pid=%d old_pid=%d$", "filename pid old_pid"},
    {"sched_process_exit|sched_process_free|sched_process_wait|sched_wait_task|sched_migrate_task|sched_pi_setprio|sched_stat_*",
     "comm=%n pid=%d", "comm pid"},
    {"task_newtask", "pid=%d comm=%n clone_flags=%x", "pid comm clone_flags"},
    {"task_rename", "pid=%d oldcomm=%n newcomm=%n oom_score_adj=%d", "pid oldcomm newcomm oom_score_adj"},
    {"task_rename", "oldcomm=%n newcomm=%n oom_score_adj=%d", "oldcomm newcomm oom_score_adj"},
    {"signal_generate", "sig=%d errno=%d code=%d comm=%n pid=%d grp=%d res=%d",
     "sig errno code comm pid group result"},
    {"signal_deliver", "sig=%d errno=%d code=%d sa_handler=%x sa_flags=%x",
     "sig errno code sa_handler sa_flags"},

    {"irq_handler_entry", "irq=%d name=%s", "irq name"},
    {"irq_handler_entry", "irq=%d handler=%s", "irq name"},
    {"irq_handler_exit", "irq=%d ret=%e", "irq ret"},
    {"irq_handler_exit", "irq=%d return=%e", "irq ret"},
    {"softirq_entry|softirq_exit", "softirq=%d", "vec"},
    {"ipi_entry|ipi_exit", "(%s)$", "reason"},
    {"ipi_raise", "target_mask=%w (%s)$", "target_cpus reason"},
    {"nmi_handler", "%f() delta_ns: %d handled: %d", "handler delta_ns handled"},
    {"hrtimer_*", "hrtimer=%x", "hrtimer"},
    {"timer_init|timer_start|timer_cancel|timer_expire_*", "timer=%x", "timer"},
    {"workqueue_queue_work", "work struct=%x", "work"},
    {"workqueue_execute_*", "work struct %x: function %f", "work function"},
    {"workqueue_activate_work|workqueue_execute_*", "work struct %x", "work"},
    {"contention_begin", "%x (flags=%e)", "lock_addr flags"},
    {"contention_end", "%x (ret=%d)", "lock_addr ret"},
    {"tlb_flush", "pages:%d reason:%s (%d)$", "pages - reason"},
    {"read_msr|write_msr|rdpmc", "%x, value %x", "msr val"},
    {"clock_enable|clock_disable|clock_set_rate|power_domain_target", "%w state=%d cpu_id=%d",
     "name state cpu_id"},
    {"suspend_resume", "%w[%d] %e$", "action val start"},
    {"device_pm_callback_end", "%s %w, err=%d$", "driver device error"},
    {"console", "%s", "msg"},
    {REQUEST, "%v %w %d (%s) %d + %d", "dev rwbs bytes cmd sector nr_sector"},
    {"block_rq_complete|block_rq_error|block_rq_requeue", "%v %w (%s) %d + %d %w [%d]",
     "dev rwbs cmd sector nr_sector - error"},
    {"block_rq_complete|block_rq_error|block_rq_requeue", "%v %w (%s) %d + %d [%d]",
     "dev rwbs cmd sector nr_sector error"},
    {"block_bio_complete", "%v %w %d + %d [%d]", "dev rwbs sector nr_sector error"},
    {BIO, "%v %w %d + %d [%n]$", "dev rwbs sector nr_sector comm"},

    {"sys_enter", "NR %d (%a)", "id args"},
    {"sys_exit", "NR %d = %d", "id ret"},
    {"sys_enter_openat", "__syscall_nr=%d dfd=%x filename=%x flags=%d mode=%o __filename_val=%s",
     "__syscall_nr dfd filename flags mode __filename_val"},
    {"sys_exit_*", "__syscall_nr=%d ret=%r$", "__syscall_nr ret"},
    {"sys_exit_*", "%w -> %r", "- ret"},
    {"sys_exit_*", "%r$", "ret"},

    {"irq_noise", "%n:%d start %t duration %d ns", "desc vector start duration"},
    {"softirq_noise", "%n:%d start %t duration %d ns", "- vector start duration"},
    {"thread_noise", "%n:%d start %t duration %d ns", "comm pid start duration"},
    {"nmi_noise", "start %t duration %d ns", "start duration"},
    {"sample_threshold", "start %t duration %d ns interference %d", "start duration interference"},

    {"hwlat", "#%d~inner/outer(us):~%d/%d~ts:%d.%d", "seqnum duration outer_duration tv_sec tv_nsec", true},
    {"timerlat", "#%d~context~%e timer_latency~%d ns", "seqnum context timer_latency", true},
    {"hwlat", "cnt:%d~ts:%d.%d~inner:%d~outer:%d~count:%d~nmi-ts:%d~nmi-count:%d",
     "seqnum tv_sec tv_nsec duration outer_duration count nmi_total_ts nmi_count"},
    {"hwlat", "cnt:%d~ts:%d.%d~inner:%d~outer:%d", "seqnum tv_sec tv_nsec duration outer_duration"},
    {"hwlat", "duration=%d outer_duration=%d nmi_total_ts=%d tv_sec=%d tv_nsec=%d",
     "duration outer_duration nmi_total_ts tv_sec tv_nsec"},
    {"timerlat", "seq:%d~context:%e~timer_latency:%d", "seqnum context timer_latency"},
    {"osnoise", "noise:%d~max_sample:%d~hw:%d~nmi:%d~irq:%d~softirq:%d~thread:%d",
     "noise max_sample hw_count nmi_count irq_count softirq_count thread_count"},
    {"raw_data", "# %x buf:~%s", "id buf", true},
    {"kernel_stack", "<stack trace~>%k", "caller", true},
    {"user_stack", "<user stack trace>%k", "caller", true},
    {"kernel_stack|user_stack", "=%k", "caller"},
    {"osnoise", "%d ~%d ~%d.%d ~%d ~%d ~%d ~%d ~%d ~%d$",
     "runtime noise - - max_sample hw_count nmi_count irq_count softirq_count thread_count", true},
    {"context_switch", "%d:~%d:%w ==> [%d]~%d:~%d:%w~%s", TRACER_SWITCH, true},
    {"wakeup", "%d:~%d:%w~+ [%d]~%d:~%d:%w~%s", TRACER_SWITCH, true},
    {"context_switch|wakeup", "%d:%d:%w ~==%w %d:%d:%w [%d]$",
     "prev_pid prev_prio prev_state - next_pid next_prio next_state next_cpu"},
    {"func_repeats", "%f <-%f (repeats: %d, ", "ip parent_ip count", true},
    {"function", "%f <-%f$", "ip parent_ip", true},
    {"function", "%f(%s) <-%f$", "ip args parent_ip", true},
    {"function", "%f <-- %f$", "ip parent_ip"},
    {"function", "%f(%s) <-- %f$", "ip args parent_ip"},
    {"function", "ip=%f (%w) parent_ip=%f (%w)%s", "ip - parent_ip - -"},
    {"function", "ip= (%f) parent_ip= (%f)%s", "ip parent_ip -"},
    {"function", "%f(%s)$", "ip args"},
    {"function", "%f$", "ip"},
    {MESSAGE, "%f:~%s", "ip buf"},
    {MESSAGE, "ip=%f buf=%s", "ip buf"},
    {MESSAGE, "ip=%f (%w) buf=%s", "ip - buf"},
    {MESSAGE, "ip=%f str=%s", "ip buf"},
    {MESSAGE, "ip=%f (%w) str=%s", "ip - buf"},
    {MESSAGE, ":~%s", "buf"},
    {MESSAGE "|tracing_mark_write", "%s", "buf"},

    {SAMPLE, "%d %w ~%x %l (%s)$", "period - ip sym dso"},
    {SAMPLE, "%d %s", "period -"},
    {SAMPLE, "%w ~%x %l (%s)$", "- ip sym dso"},
};

static const struct {
    const char *system, *events;
} systems[] = {
    {"ftrace",
     "print|bprint|bputs|function|func_repeats|funcgraph_*|kernel_stack|user_stack|raw_data|hwlat|osnoise|timerlat|context_switch|wakeup"},
    {"sched", "sched_*"},
    {"task", "task_newtask|task_rename"},
    {"signal", "signal_*"},
    {"irq", "irq_handler_*|softirq_entry|softirq_exit|softirq_raise|tasklet_*"},
    {"irq_vectors",
     "local_timer_*|reschedule_*|call_function_*|irq_work_*|x86_platform_ipi_*|spurious_apic_*|error_apic_*|thermal_apic_*|threshold_apic_*|deferred_error_apic_*"},
    {"ipi", "ipi_*"},
    {"nmi", "nmi_handler"},
    {"csd", "csd_*"},
    {"timer", "timer_*|hrtimer_*|itimer_*|tick_stop"},
    {"workqueue", "workqueue_*"},
    {"lock", "contention_*|lock_*"},
    {"preemptirq", "irq_disable|irq_enable|preempt_disable|preempt_enable"},
    {"power",
     "cpu_idle*|cpu_frequency*|clock_*|suspend_resume|device_pm_*|power_domain_target|wakeup_source_*"},
    {"raw_syscalls", "sys_enter|sys_exit"},
    {"syscalls", "sys_enter_*|sys_exit_*"},
    {"osnoise", "irq_noise|softirq_noise|thread_noise|nmi_noise|sample_threshold"},
    {"kmem", "kmalloc*|kfree|kmem_cache_*|mm_page_*|rss_stat"},
    {"filemap", "mm_filemap_*"},
    {"vmscan", "mm_vmscan_*"},
    {"exceptions", "page_fault_*"},
    {"tlb", "tlb_flush"},
    {"printk", "console"},
    {"block", "block_*"},
    {"writeback", "writeback_*"},
    {"ext4", "ext4_*"},
    {"jbd2", "jbd2_*"},
    {"xfs", "xfs_*"},
    {"f2fs", "f2fs_*"},
    {"btrfs", "btrfs_*"},
    {"net", "net_dev_*|netif_*"},
    {"tcp", "tcp_*"},
    {"rcu", "rcu_*"},
    {"kvm", "kvm_*"},
    {"binder", "binder_*"},
    {"thermal", "thermal_*|cdev_update"},
};

static bool is_listed(struct kt_span event, const char *list)
{
    for (struct kt_span rest = kt_span_of(list); rest.size;) {
        struct kt_span item = kt_span_cut(&rest, '|'), start = event;
        if (kt_consume_suffix(&item, "*"))
            start.size = KT_MIN(start.size, item.size);
        if (kt_span_equal(item, start))
            return true;
    }
    return false;
}

const char *kt_system_of(struct kt_span event)
{
    for (size_t i = 0; i < KT_COUNT(systems); i++)
        if (is_listed(event, systems[i].events))
            return systems[i].system;
    return NULL;
}

void kt_templates_find(struct kt_span event, bool is_sample, struct kt_templates *templates)
{
    event = is_sample ? kt_span_of(SAMPLE) : event;
    templates->count = 0;
    for (size_t i = 0; i < KT_COUNT(known) && templates->count < KT_TEMPLATE_LIMIT; i++)
        if (is_listed(event, known[i].events))
            templates->items[templates->count++] = &known[i];
}

/* What the hole takes. `stop` is the character after it in the pattern. False if that is no such value. */
static bool parse_hole(struct kt_span *rest, char reading, char stop)
{
    const char *at = rest->data, *end = at + rest->size;
    if (reading == KT_READ_NUMBER && !kt_span_starts(*rest, "0x")) {
        const char *digits = at += at < end && *at == '-';
        while (at < end && kt_is_digit(*at))
            at++;
        *rest = kt_span_between(at, end);
        return at > digits;
    }
    /* A function's name has no parenthesis or bar in it, as its arguments and a marker have. */
    while (at < end && *at != stop && ((*at != ' ' && *at != '\t') || reading == KT_READ_HEX_LIST) &&
           (reading != KT_READ_SYMBOL || (*at != '(' && *at != '|' && *at != '=')))
        at++;
    if (reading == KT_READ_SYMBOL && kt_span_starts(kt_span_between(at, end), " [")) {
        const char *bracket = memchr(at, ']', (size_t)(end - at));
        at = bracket ? bracket + 1 : at;
    }
    bool is_empty = at == rest->data;
    *rest = kt_span_between(at, end);
    return !is_empty || reading == KT_READ_WORDS;
}

static bool match_from(const char *pattern, struct kt_span rest, struct kt_span *hole,
                       struct kt_match *match);

static bool match_text(const char *pattern, struct kt_span rest, size_t reach, struct kt_span *hole,
                       struct kt_match *match)
{
    for (size_t size = *pattern ? 0 : rest.size; size <= KT_MIN(reach, rest.size); size++) {
        if (*pattern && (size == rest.size || rest.data[size] != *pattern))
            continue;
        *hole = (struct kt_span){rest.data, size};
        if (match_from(pattern, kt_span_from(rest, size), hole + 1, match))
            return true;
    }
    return false;
}

static bool match_long_text(const char *pattern, struct kt_span rest, struct kt_span *hole,
                            struct kt_match *match)
{
    for (*hole = rest; hole->size--;)
        if (rest.data[hole->size] == *pattern &&
            match_from(pattern, kt_span_from(rest, hole->size), hole + 1, match))
            return true;
    return false;
}

static bool match_from(const char *pattern, struct kt_span rest, struct kt_span *hole, struct kt_match *match)
{
    for (; *pattern; pattern++) {
        if (*pattern == '~' || *pattern == '$') {
            kt_consume_spaces(&rest);
            if (*pattern == '$' && rest.size)
                return false;
        } else if (*pattern != '%') {
            match->runs_out |= !rest.size;
            if (!rest.size || rest.data[0] != *pattern)
                return false;
            kt_advance(&rest, 1);
        } else if (*++pattern == KT_READ_NAME) {
            return match_text(pattern + 1, rest, NAME_REACH, hole, match);
        } else if (*pattern == KT_READ_LONG) {
            return match_long_text(pattern + 1, rest, hole, match);
        } else if (*pattern == KT_READ_TEXT || *pattern == KT_READ_FRAMES) {
            return match_text(pattern + 1, rest, SIZE_MAX, hole, match);
        } else {
            const char *start = rest.data;
            match->runs_out |= !rest.size;
            if (!parse_hole(&rest, *pattern, pattern[1]))
                return false;
            *hole++ = kt_span_between(start, rest.data);
        }
    }
    match->rest = rest;
    return true;
}

void kt_templates_match(const struct kt_templates *templates, struct kt_span text, struct kt_match *match)
{
    text = kt_span_trim(text);
    match->which = 0;
    match->runs_out = false;
    while (match->which < (int)templates->count &&
           !match_from(templates->items[match->which]->pattern, text, match->holes, match))
        match->which++;
    if (match->which == (int)templates->count) {
        match->which = -1;
        match->rest = text;
    }
    match->rest = kt_span_cut(&match->rest, '\n');
}

int8_t kt_template_hole(const struct kt_template *template, const char *field)
{
    int8_t hole = 0;
    for (struct kt_span names = kt_span_of(template->fields); names.size; hole++)
        if (kt_span_is(kt_span_cut(&names, ' '), field))
            return hole;
    return KT_NO_HOLE;
}

const char *kt_template_identify(struct kt_span text)
{
    struct kt_match match = {0};
    text = kt_span_trim(text);
    for (size_t i = 0; i < KT_COUNT(known); i++)
        if (known[i].tells_event && match_from(known[i].pattern, text, match.holes, &match))
            return known[i].events;
    return NULL;
}

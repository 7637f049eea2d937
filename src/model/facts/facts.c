#include "model/facts/facts.h"

#include "model/source.h"

/*
 * A field is given as its names, the preferred one first, split by '|'. Before them, '?' makes it optional
 * and '*' accepts a field of any kind. Where ftrace says pid, LTTng says tid, and means the process by pid.
 */
#define TASK [KT_PID] = "tid|pid", [KT_NAME] = "?comm"
#define WAKE                                                                                               \
    [KT_PID] = "tid|pid", [KT_NAME] = "comm", [KT_PRIORITY] = "prio", [KT_TARGET_CPU] = "?target_cpu|cpu", \
    [KT_SUCCESS] = "?success"
#define POWER [KT_TARGET_CPU] = "cpu_id", [KT_VALUE] = "state"
#define NOISE [KT_DURATION] = "duration", [KT_ENTRY_TIME] = "?start", [KT_NUMBER] = "?vector"
#define REQUEST [KT_NUMBER] = "dev", [KT_OBJECT] = "sector", [KT_VALUE] = "nr_sector", [KT_TEXT] = "?*rwbs"
#define SYSCALL [KT_NUMBER] = "?__syscall_nr"
#define VECTOR(name, kind)                                                    \
    {name "_entry", KT_FACT_IRQ_ENTRY, {[KT_NUMBER] = "vector"}, kind, name}, \
    {                                                                         \
        name "_exit", KT_FACT_IRQ_EXIT, {[KT_NUMBER] = "vector"}, kind, name  \
    }

struct meaning {       /* NOLINT(clang-analyzer-optin.performance.Padding): in the order that reads best */
    const char *event; /* with a final '*', the rest of the name is the label */
    enum kt_fact_kind kind;
    const char *fields[KT_ROLE_COUNT];
    enum kt_irq_kind irq;
    const char *label;
};

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct meaning meanings[] = {
    {"sched_switch",
     KT_FACT_SWITCH,
     {[KT_PID] = "prev_tid|prev_pid",
      [KT_NAME] = "prev_comm",
      [KT_PRIORITY] = "prev_prio",
      [KT_STATE] = "*prev_state",
      [KT_OTHER_PID] = "next_tid|next_pid",
      [KT_OTHER_NAME] = "next_comm",
      [KT_OTHER_PRIORITY] = "next_prio"}},
    {"sched_waking", KT_FACT_WAKING, {WAKE}},
    {"sched_wakeup", KT_FACT_WAKEUP, {WAKE}},
    {"sched_wakeup_new", KT_FACT_WAKEUP, {WAKE}, .label = "new"},
    {"sched_process_fork",
     KT_FACT_FORK,
     {[KT_PID] = "parent_tid|parent_pid",
      [KT_NAME] = "parent_comm",
      [KT_OTHER_PID] = "child_tid|child_pid",
      [KT_OTHER_NAME] = "child_comm"}},
    {"task_newtask",
     KT_FACT_FORK,
     {[KT_OTHER_PID] = "tid|pid", [KT_OTHER_NAME] = "comm", [KT_VALUE] = "?clone_flags"}},
    {"sched_process_exec",
     KT_FACT_EXEC,
     {[KT_PID] = "tid|pid", [KT_NAME] = "filename", [KT_OTHER_PID] = "?old_tid|old_pid"}},
    {"task_rename", KT_FACT_RENAME, {[KT_PID] = "?tid|pid", [KT_NAME] = "newcomm"}},
    {"lttng_statedump_process_state", KT_FACT_RENAME, {[KT_PID] = "tid", [KT_NAME] = "name"}},
    {"sched_migrate_task",
     KT_FACT_MIGRATE,
     {TASK, [KT_PRIORITY] = "?prio", [KT_SOURCE_CPU] = "orig_cpu", [KT_TARGET_CPU] = "dest_cpu"}},
    {"sched_process_exit", KT_FACT_TASK_EXIT, {TASK}},
    {"sched_pi_setprio", KT_FACT_INHERIT, {TASK, [KT_PRIORITY] = "oldprio", [KT_OTHER_PRIORITY] = "newprio"}},

    {"print", KT_FACT_MESSAGE, {[KT_FUNCTION] = "*ip", [KT_TEXT] = "?buf"}},
    {"bputs", KT_FACT_MESSAGE, {[KT_FUNCTION] = "ip"}},
    {"bprint", KT_FACT_MESSAGE, {[KT_FUNCTION] = "ip"}},
    {"tracing_mark_write", KT_FACT_MARKER, {[KT_TEXT] = "?buf"}},
    {"track_event", KT_FACT_MARKER, {[KT_TEXT] = "buf"}},
    {"lttng_logger", KT_FACT_MARKER, {[KT_TEXT] = "msg"}},
    {"kernel_stack", KT_FACT_STACK, {[KT_FRAMES] = "?*caller", [KT_DEPTH] = "?size"}},
    {"user_stack", KT_FACT_USER_STACK, {[KT_FRAMES] = "?*caller"}},
    {"cpu-clock", KT_FACT_SAMPLE, {[KT_DURATION] = "period"}},
    {"task-clock", KT_FACT_SAMPLE, {[KT_DURATION] = "period"}},
    {"cpu_clock", KT_FACT_SAMPLE, {[KT_DURATION] = "period"}},
    {"task_clock", KT_FACT_SAMPLE, {[KT_DURATION] = "period"}},
    {"function", KT_FACT_CALL, {[KT_FUNCTION] = "ip", [KT_CALLER] = "parent_ip"}},
    {"funcgraph_entry", KT_FACT_ENTRY, {[KT_FUNCTION] = "func", [KT_DEPTH] = "depth"}},
    {"fgraph_retaddr_entry",
     KT_FACT_ENTRY,
     {[KT_FUNCTION] = "func", [KT_DEPTH] = "depth", [KT_CALLER] = "retaddr"}},
    {"funcgraph_exit",
     KT_FACT_EXIT,
     {[KT_FUNCTION] = "func",
      [KT_DEPTH] = "depth",
      [KT_ENTRY_TIME] = "calltime",
      [KT_EXIT_TIME] = "rettime",
      [KT_RESULT] = "?retval"}},
    {"func_entry", KT_FACT_USER_ENTRY, {[KT_FUNCTION] = "addr"}},
    {"func_exit", KT_FACT_USER_EXIT, {[KT_FUNCTION] = "?addr"}},

    {"irq_handler_entry", KT_FACT_IRQ_ENTRY, {[KT_NUMBER] = "irq", [KT_TEXT] = "?*name"}},
    {"irq_handler_exit", KT_FACT_IRQ_EXIT, {[KT_NUMBER] = "irq", [KT_RESULT] = "?ret"}},
    {"softirq_entry", KT_FACT_IRQ_ENTRY, {[KT_NUMBER] = "vec"}, KT_IRQ_SOFT},
    {"softirq_exit", KT_FACT_IRQ_EXIT, {[KT_NUMBER] = "vec"}, KT_IRQ_SOFT},
    {"softirq_raise", KT_FACT_SOFTIRQ_RAISE, {[KT_NUMBER] = "vec"}, KT_IRQ_SOFT},
    {"ipi_entry", KT_FACT_IRQ_ENTRY, {[KT_TEXT] = "?*reason"}, KT_IRQ_IPI},
    {"ipi_exit", KT_FACT_IRQ_EXIT, {[KT_TEXT] = "?*reason"}, KT_IRQ_IPI},
    {"nmi_handler", KT_FACT_NMI, {[KT_DURATION] = "delta_ns", [KT_FUNCTION] = "?*handler"}, KT_IRQ_NMI},
    VECTOR("local_timer", KT_IRQ_VECTOR),
    VECTOR("irq_work", KT_IRQ_VECTOR),
    VECTOR("spurious_apic", KT_IRQ_VECTOR),
    VECTOR("error_apic", KT_IRQ_VECTOR),
    VECTOR("thermal_apic", KT_IRQ_VECTOR),
    VECTOR("threshold_apic", KT_IRQ_VECTOR),
    VECTOR("deferred_error_apic", KT_IRQ_VECTOR),
    VECTOR("reschedule", KT_IRQ_IPI),
    VECTOR("call_function", KT_IRQ_IPI),
    VECTOR("call_function_single", KT_IRQ_IPI),
    VECTOR("x86_platform_ipi", KT_IRQ_IPI),

    {"sys_enter", KT_FACT_SYSCALL_ENTRY, {[KT_NUMBER] = "id", [KT_OBJECT] = "?*args"}},
    {"sys_exit", KT_FACT_SYSCALL_EXIT, {[KT_NUMBER] = "id", [KT_RESULT] = "ret"}},
    {"sys_enter_*", KT_FACT_SYSCALL_ENTRY, {SYSCALL, [KT_OBJECT] = "?uaddr"}},
    {"sys_exit_*", KT_FACT_SYSCALL_EXIT, {SYSCALL, [KT_RESULT] = "ret"}},
    {"syscall_entry_unknown", KT_FACT_SYSCALL_ENTRY, {[KT_NUMBER] = "id"}},
    {"syscall_exit_unknown", KT_FACT_SYSCALL_EXIT, {[KT_NUMBER] = "id", [KT_RESULT] = "ret"}},
    {"syscall_entry_*", KT_FACT_SYSCALL_ENTRY, {SYSCALL, [KT_OBJECT] = "?uaddr"}},
    {"syscall_exit_*", KT_FACT_SYSCALL_EXIT, {SYSCALL, [KT_RESULT] = "?ret"}},
    {"exit_syscall", KT_FACT_SYSCALL_EXIT, {[KT_RESULT] = "ret"}},

    {"cpu_idle", KT_FACT_IDLE, {POWER}},
    {"cpu_frequency", KT_FACT_FREQUENCY, {POWER}},
    {"hrtimer_start", KT_FACT_TIMER_START, {[KT_OBJECT] = "*hrtimer", [KT_VALUE] = "expires"}},
    {"hrtimer_expire_entry",
     KT_FACT_TIMER_ENTRY,
     {[KT_OBJECT] = "*hrtimer", [KT_FUNCTION] = "?*function", [KT_VALUE] = "?now"}},
    {"hrtimer_expire_exit", KT_FACT_TIMER_EXIT, {[KT_OBJECT] = "*hrtimer"}},
    {"timer_expire_entry", KT_FACT_TIMER_ENTRY, {[KT_OBJECT] = "*timer", [KT_FUNCTION] = "?*function"}},
    {"timer_expire_exit", KT_FACT_TIMER_EXIT, {[KT_OBJECT] = "*timer"}},
    {"contention_begin", KT_FACT_LOCK_WAIT, {[KT_OBJECT] = "*lock_addr", [KT_VALUE] = "?flags"}},
    {"contention_end", KT_FACT_LOCK_TAKEN, {[KT_OBJECT] = "*lock_addr", [KT_RESULT] = "?ret"}},
    {"lock_contended", KT_FACT_LOCK_WAIT, {[KT_OBJECT] = "*lockdep_addr", [KT_TEXT] = "?name"}},
    {"lock_acquired", KT_FACT_LOCK_TAKEN, {[KT_OBJECT] = "*lockdep_addr"}},
    {"contended_release", KT_FACT_LOCK_RELEASE, {[KT_OBJECT] = "*lock_addr"}},
    {"sched_blocked_reason",
     KT_FACT_BLOCKED_REASON,
     {[KT_PID] = "pid", [KT_FUNCTION] = "*caller", [KT_VALUE] = "io_wait|iowait"}},
    {"mmap_lock_start_locking", KT_FACT_MMAP_LOCK_WAIT},
    {"mmap_lock_acquire_returned", KT_FACT_MMAP_LOCK_TAKEN},

    {"workqueue_queue_work", KT_FACT_WORK_QUEUE, {[KT_OBJECT] = "*work|struct"}},
    {"workqueue_execute_start",
     KT_FACT_WORK_START,
     {[KT_OBJECT] = "*work|struct", [KT_FUNCTION] = "*function"}},
    {"workqueue_execute_end", KT_FACT_WORK_END},
    {"mm_vmscan_direct_reclaim_begin", KT_FACT_RECLAIM_START},
    {"mm_vmscan_direct_reclaim_end", KT_FACT_RECLAIM_END},
    {"mm_vmscan_memcg_reclaim_begin", KT_FACT_RECLAIM_START},
    {"mm_vmscan_memcg_reclaim_end", KT_FACT_RECLAIM_END},
    {"mm_compaction_begin", KT_FACT_RECLAIM_START, .label = "compaction"},
    {"mm_compaction_end", KT_FACT_RECLAIM_END, .label = "compaction"},
    {"page_fault_user", KT_FACT_PAGE_FAULT},
    {"block_rq_insert", KT_FACT_IO_INSERT, {REQUEST}},
    {"block_rq_issue", KT_FACT_IO_ISSUE, {REQUEST}},
    {"block_rq_complete", KT_FACT_IO_COMPLETE, {REQUEST, [KT_RESULT] = "?error|errors"}},

    {"timerlat",
     KT_FACT_TIMERLAT,
     {[KT_NUMBER] = "seqnum", [KT_STATE] = "*context", [KT_DURATION] = "timer_latency"}},
    {"osnoise",
     KT_FACT_OSNOISE,
     {[KT_DURATION] = "max_sample", [KT_VALUE] = "noise", [KT_RESULT] = "?runtime"}},
    {"hwlat", KT_FACT_HWLAT, {[KT_DURATION] = "duration", [KT_VALUE] = "outer_duration"}},
    {"irq_noise", KT_FACT_IRQ_NOISE, {NOISE, [KT_TEXT] = "?desc"}},
    {"softirq_noise", KT_FACT_IRQ_NOISE, {NOISE}, KT_IRQ_SOFT},
    {"nmi_noise", KT_FACT_IRQ_NOISE, {NOISE}, KT_IRQ_NMI},
    {"thread_noise", KT_FACT_TASK_NOISE, {NOISE, [KT_PID] = "tid|pid", [KT_NAME] = "comm"}},
};

/* What we make of perf's switch records. ftrace's oldest tracer has another event of this name. */
static const struct meaning perf_switch = {"context_switch",
                                           KT_FACT_SWITCH,
                                           {[KT_PID] = "prev_pid",
                                            [KT_NAME] = "prev_comm",
                                            [KT_PRIORITY] = "common_prio",
                                            [KT_STATE] = "prev_state",
                                            [KT_OTHER_PID] = "next_pid",
                                            [KT_OTHER_NAME] = "next_comm",
                                            [KT_OTHER_PRIORITY] = "common_prio"}};

/* Before 2.6, LTTng named a system call's entry after the kernel's function. */
static const struct meaning early_lttng_syscall = {"sys_*", KT_FACT_SYSCALL_ENTRY};

/* What LTTng puts before the kernel's names, and how much of each prefix is its own. */
static const struct {
    const char *start;
    size_t added;
} prefixes[] = {{"irq_softirq_", 4},      {"timer_hrtimer_", 6},   {"power_cpu_", 6},
                {"x86_irq_vectors_", 16}, {"lock_contention_", 5}, {"compat_sys", 7},
                {"x86_nmi_handler", 4},   {"x86_exceptions_", 15}};

uint32_t kt_version_number(struct kt_span text)
{
    uint64_t parts[3] = {0};
    for (size_t i = 0; i < 3 && kt_span_parse_digits(&text, 10, &parts[i]) && kt_span_starts(text, "."); i++)
        text = kt_span_from(text, 1);
    return KT_VERSION_NUMBER(KT_MIN(parts[0], 1023), KT_MIN(parts[1], 1023), KT_MIN(parts[2], 1023));
}

static bool is_lttng_before(const struct kt_source *source, uint32_t version)
{
    struct kt_span rest =
        kt_span_after(kt_span_of(source->recorder ? source->recorder : ""), "lttng-modules ");
    return rest.data && kt_version_number(rest) < version;
}

static const char *kernel_name(const kt_type *type)
{
    const char *colon = strchr(type->name, ':'); /* perf's names start with the system */
    const char *name = colon ? colon + 1 : type->name;
    for (size_t i = 0; i < KT_COUNT(prefixes); i++)
        if (name[0] == prefixes[i].start[0] && kt_span_starts(kt_span_of(name), prefixes[i].start))
            return name + prefixes[i].added;
    return name;
}

static bool matches(const struct meaning *meaning, const char *name, const char **label)
{
    const char *pattern = meaning->event;
    while (*name && *pattern == *name)
        pattern++, name++;
    *label = *pattern == '*' ? name : meaning->label;
    return *pattern == '*' ? *name : *pattern == *name;
}

static const struct meaning *find_meaning(const kt_type *type, const char **label)
{
    const char *name = kernel_name(type);
    if (matches(&early_lttng_syscall, name, label) &&
        is_lttng_before(type->source, KT_VERSION_NUMBER(2, 6, 0)))
        return &early_lttng_syscall;
    if (matches(&perf_switch, name, label) && type->system && strcmp(type->system, "perf") == 0)
        return &perf_switch;
    for (size_t i = 0; i < KT_COUNT(meanings); i++)
        if (meanings[i].event[0] == name[0] && matches(&meanings[i], name, label))
            return &meanings[i];
    return NULL;
}

static const kt_field *find_field(const kt_type *type, enum kt_role role, const char *names)
{
    bool takes_any = names[0] == '*', is_text = role == KT_NAME || role == KT_OTHER_NAME || role == KT_TEXT;
    for (struct kt_span rest = kt_span_of(names + takes_any); rest.size;) {
        const kt_field *field = kt_type_field_named(type, kt_span_cut(&rest, '|'));
        /* A context that LTTng adds to every event may be called tid too. */
        if (field &&
            (field >= type->fields + type->common_count ||
             kt_span_starts(kt_span_of(field->name), "common_")) &&
            (takes_any || (is_text ? field->kind == KT_STRING : kt_field_is_integer(field))))
            return field;
    }
    return NULL;
}

/* LTTng's priorities are the kernel's less 100, but for those of its wake-ups before 2.7.1. */
static uint8_t priority_offset(const kt_type *type, const struct kt_fact *fact)
{
    bool is_wake = fact->kind == KT_FACT_WAKING || fact->kind == KT_FACT_WAKEUP;
    if (!fact->fields[KT_PID] || !strstr(fact->fields[KT_PID]->name, "tid"))
        return 0;
    return is_wake && is_lttng_before(type->source, KT_VERSION_NUMBER(2, 7, 1)) ? 0 : 100;
}

static void recognise_meaning(kt_type *type)
{
    struct kt_fact fact = {0};
    const struct meaning *meaning = find_meaning(type, &fact.label);
    if (!meaning || type->fact.kind)
        return;
    fact.kind = meaning->kind;
    fact.irq = (uint8_t)meaning->irq;
    for (enum kt_role role = 0; role < KT_ROLE_COUNT; role++) {
        const char *names = meaning->fields[role];
        if (!names)
            continue;
        bool optional = names[0] == '?';
        if (!(fact.fields[role] = find_field(type, role, names + optional)) && !optional)
            return;
    }
    fact.priority_offset = priority_offset(type, &fact);
    type->fact = fact;
}

static const kt_field *find_context(const kt_type *type, const char *name)
{
    for (size_t i = 0; i < type->common_count; i++)
        if (strcmp(type->fields[i].name, name) == 0)
            return &type->fields[i];
    return NULL;
}

/* 0 unless the fact's `offsets`, which it sets, may be used. */
static uint16_t find_native_layout(struct kt_fact *fact)
{
    bool is_wakeup = fact->kind == KT_FACT_WAKING || fact->kind == KT_FACT_WAKEUP;
    uint64_t size = 0;
    if (!(is_wakeup ? fact->fields[KT_TARGET_CPU] != NULL : fact->kind == KT_FACT_SWITCH) || fact->process ||
        fact->kernel_stack || fact->user_stack)
        return 0;
    for (enum kt_role role = 0; role < KT_COUNT(fact->offsets); role++) {
        const kt_field *field = fact->fields[role];
        if (!field || role == KT_STATE)
            continue;
        bool is_stored = role == KT_NAME || role == KT_OTHER_NAME
                             ? field->size == KT_STORED_NAME_SIZE
                             : field->size == sizeof(int32_t) && field->big_endian == KT_HOST_BIG_ENDIAN;
        if (!is_stored || field->placement != KT_AT_OFFSET)
            return 0;
        fact->offsets[role] = (uint16_t)field->offset;
        size = KT_MAX(size, (uint64_t)field->offset + field->size);
    }
    return size <= UINT16_MAX ? (uint16_t)size : 0;
}

void kt_fact_recognise(kt_type *type)
{
    recognise_meaning(type);
    const kt_field *process = find_context(type, "tgid")
                                  ?: find_context(type, "tid") ? find_context(type, "pid")
                                                               : NULL;
    type->fact.kernel_stack = find_context(type, "callstack_kernel");
    type->fact.user_stack = find_context(type, "callstack_user");
    type->fact.process = process && kt_field_is_integer(process) ? process : NULL;
    type->fact.native_size = find_native_layout(&type->fact);
}

enum kt_fact_kind kt_fact_expected(const kt_type *type)
{
    /* A format that gives a type its fact, whatever its name, loads that type as it opens. */
    if (atomic_load(&type->loaded))
        return type->fact.kind;
    const char *label;
    const struct meaning *meaning = find_meaning(type, &label);
    return meaning ? meaning->kind : KT_FACT_NONE;
}

const char *kt_fact_alias(struct kt_span name)
{
    /* The kernel's text shows a marker as if the function that wrote it were the event. */
    return kt_span_is(name, "tracing_mark_write") ? "print" : NULL;
}

#include "formats/ctf/writer/lttng.h"

#include "model/facts/values.h"

#define REAL_TIME_PRIORITIES 100

enum { INTERRUPTIBLE = 1, UNINTERRUPTIBLE = 2, EXIT_DEAD = 16, EXITED = 16 | 32, TASK_DEAD = 64 };

void kt_lttng_put_event_name(const kt_type *type, struct kt_buffer *out)
{
    const struct kt_fact *fact = &type->fact;
    if (fact->kind == KT_FACT_SYSCALL_ENTRY || fact->kind == KT_FACT_SYSCALL_EXIT) {
        kt_put_format(out, "syscall_%s_%s", fact->kind == KT_FACT_SYSCALL_ENTRY ? "entry" : "exit",
                      fact->label ? fact->label : "unknown");
        return;
    }
    if (fact->kind == KT_FACT_IDLE || fact->kind == KT_FACT_FREQUENCY)
        kt_put_text(out, "power_");
    else if (type->system && strcmp(type->system, "irq_vectors") == 0)
        kt_put_text(out, "x86_irq_vectors_");
    kt_put_text(out, type->name);
}

static int64_t priority(const kt_event *event, const kt_field *field)
{
    return kt_wrapping_sub((int64_t)kt_event_integer(event, field), REAL_TIME_PRIORITIES);
}

/* Viewers take 0 alone for a task that can run, and one bit, which newer kernels reuse, for one that is dead.
 */
static int64_t state(const kt_event *event, const kt_field *field)
{
    int64_t bits = kt_field_is_integer(field) ? (int64_t)kt_event_integer(event, field) : 0;
    switch (kt_fact_state(event)) {
    case KT_TASK_RUNNABLE:
        return 0;
    case KT_TASK_DEAD:
        return TASK_DEAD | (bits & EXITED ? bits & EXITED : EXIT_DEAD);
    case KT_TASK_BLOCKED:
        return bits ? bits : UNINTERRUPTIBLE;
    default:
        return bits && !(bits & TASK_DEAD) ? bits : INTERRUPTIBLE;
    }
}

/* The kernel spells a request's kind in letters, and LTTng in bits. */
static int64_t request_kind(const kt_event *event, const kt_field *field)
{
    static const char letters[] = "WDRABSMEF";
    enum { FLUSH = 1 << 8, FORCE_UNIT_ACCESS = 1 << 9 };
    struct kt_span text = kt_event_string(event, field);
    int64_t bits = 0;
    for (size_t i = 0; i < text.size; i++) {
        const char *letter = strchr(letters, text.data[i]);
        int bit = letter ? 1 << (letter - letters) : 0;
        /* An F after the operation's letter is the other F. */
        bits |= bit == FLUSH && (bits & ~FLUSH) ? FORCE_UNIT_ACCESS : bit;
    }
    return bits;
}

static const char *thread_name(const char *name)
{
    static const char *const names[][2] = {{"pid", "tid"},           {"prev_pid", "prev_tid"},
                                           {"next_pid", "next_tid"}, {"parent_pid", "parent_tid"},
                                           {"old_pid", "old_tid"},   {"child_pid", "child_tid"}};
    for (size_t i = 0; i < KT_COUNT(names); i++)
        if (strcmp(name, names[i][0]) == 0)
            return names[i][1];
    return name;
}

struct kt_lttng_field kt_lttng_field(const kt_field *field)
{
    const kt_type *type = field->type;
    struct kt_lttng_field result = {.name = field->name};
    if (kt_span_starts(kt_span_of(type->name), "block_") && strcmp(field->name, "rwbs") == 0 &&
        field->kind == KT_STRING)
        result.value = request_kind;
    result.is_path = type->fact.kind == KT_FACT_SYSCALL_ENTRY && kt_field_is_integer(field) &&
                     kt_span_is_among(kt_span_of(field->name), "filename pathname path");
    if (!kt_span_starts(kt_span_of(type->name), "sched_"))
        return result;
    result.name = thread_name(field->name);
    /* LTTng gives the process too. ftrace does not know it, so each thread stands for its own. */
    if (type->fact.kind == KT_FACT_FORK && result.name != field->name)
        result.second_name = field->name;
    /* In this version, wake-ups keep the kernel's scale. */
    bool is_wake = type->fact.kind == KT_FACT_WAKING || type->fact.kind == KT_FACT_WAKEUP;
    struct kt_span ending = kt_span_after(kt_span_of(field->name), "prio");
    if (ending.data && !ending.size && kt_field_is_integer(field) && !is_wake)
        result.value = priority;
    if (type->fact.kind == KT_FACT_SWITCH && field == type->fact.fields[KT_STATE])
        result.value = state;
    return result;
}

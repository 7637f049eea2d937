/* The first part of an explanation: the delay, and what its time went to. */
#include "analysis/explain/explain.h"
#include "model/clock.h"
#include "output/tables/table_output.h"

#include <inttypes.h>
#include <stdio.h>

#define FIRST_FAIR_PRIORITY 100
#define NICE_ZERO 120

static const char *const cause_names[] = {"task",   "irq",       "softirq", "nmi",   "idle_exit",
                                          "wakeup", "migration", "self",    "timer", "unknown"};

struct kt_phrase kt_phrase(const char *format, ...)
{
    struct kt_phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof(phrase.text), format, arguments);
    va_end(arguments);
    return phrase;
}

struct kt_phrase kt_who_text(struct kt_who who)
{
    if (who.pid <= 0)
        return kt_phrase("%s", who.pid ? "an unknown task" : "the idle task");
    return kt_phrase("%s (pid %d)", who.name ? who.name : "<...>", who.pid);
}

struct kt_phrase kt_old_time_text(int64_t time, const struct kt_answer *answer)
{
    char text[KT_TIME_MAX];
    return kt_phrase("%.*s", (int)(kt_write_time(text, time, answer->counts_ticks) - text), text);
}

struct kt_phrase kt_length_text(int64_t length, const struct kt_answer *answer)
{
    return kt_phrase("%s", kt_duration_text(length, answer->counts_ticks).text);
}

/* The kernel's number, and the one that chrt or nice takes. */
static struct kt_phrase priority_text(int32_t priority)
{
    if (priority < 0)
        return kt_phrase("priority %d (deadline)", priority);
    if (priority < FIRST_FAIR_PRIORITY)
        return kt_phrase("priority %d (real-time %d)", priority, FIRST_FAIR_PRIORITY - 1 - priority);
    return kt_phrase("priority %d (nice %d)", priority, priority - NICE_ZERO);
}

static struct kt_phrase task_cause_text(const struct kt_stall_cause *cause)
{
    struct kt_phrase who = kt_who_text(cause->task);
    if (cause->task.priority == KT_NO_PRIORITY)
        return kt_phrase("%s ran", who.text);
    if (cause->task.priority == cause->lowest_priority)
        return kt_phrase("%s ran at %s", who.text, priority_text(cause->task.priority).text);
    return kt_phrase("%s ran at priorities %d to %d", who.text, cause->task.priority, cause->lowest_priority);
}

static struct kt_phrase cause_text(const struct kt_stall_cause *cause, const struct kt_stall *stall)
{
    switch (cause->kind) {
    case KT_CAUSE_TASK:
        return task_cause_text(cause);
    case KT_CAUSE_IRQ:
        return cause->number < 0 ? kt_phrase("%s %s", cause->is_timer ? "timer" : "interrupt", cause->name)
                                 : kt_phrase("interrupt %" PRId64 " (%s)", cause->number, cause->name);
    case KT_CAUSE_SOFTIRQ:
        return kt_phrase("softirq %s", cause->name);
    case KT_CAUSE_NMI:
        return kt_phrase("non-maskable interrupt (%s)", cause->name);
    case KT_CAUSE_IDLE_EXIT:
        return cause->number < 0 ? kt_phrase("the CPU was leaving idle")
                                 : kt_phrase("the CPU was leaving idle state %" PRId64, cause->number);
    case KT_CAUSE_WAKEUP:
        return kt_phrase("the wake-up was on its way to an idle CPU");
    case KT_CAUSE_MIGRATION:
        return kt_phrase("it was being moved to another CPU");
    case KT_CAUSE_SELF:
        return kt_phrase("%s", stall->kind ? "it had yet to get off its CPU"
                                           : "it was running, on its way to the sample");
    case KT_CAUSE_TIMER:
        return kt_phrase("the timer's interrupt came late");
    case KT_CAUSE_UNKNOWN:
        break;
    }
    return kt_phrase("the trace does not say what ran");
}

static int compare_causes(const void *a, const void *b)
{
    const struct kt_stall_cause *x = a, *y = b;
    if (x->time != y->time)
        return KT_COMPARE(y->time, x->time);
    if (x->kind != y->kind || x->task.pid != y->task.pid)
        return x->kind != y->kind ? KT_COMPARE(x->kind, y->kind) : KT_COMPARE(x->task.pid, y->task.pid);
    return x->number != y->number || !x->name ? KT_COMPARE(x->number, y->number) : strcmp(x->name, y->name);
}

static kt_error *add_identity(const struct kt_stall *stall, const kt_trace *trace, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {
        {"pid", NULL, KT_COLUMN_INTEGER},       {"comm", NULL, KT_COLUMN_TEXT},
        {"prio", NULL, KT_COLUMN_INTEGER},      {"kind", NULL, KT_COLUMN_TEXT},
        {"delay_ns", NULL, KT_COLUMN_DURATION}, {"start_ns", NULL, KT_COLUMN_TIME},
        {"end_ns", NULL, KT_COLUMN_TIME},       {"cpu", NULL, KT_COLUMN_INTEGER},
        {"slept_as", NULL, KT_COLUMN_TEXT},     {"slept_at_ns", NULL, KT_COLUMN_TIME},
        {"source", NULL, KT_COLUMN_TEXT}};
    struct kt_table *table = KT_ADD_TABLE(answer, KT_COLUMNS(columns), .shape = KT_SHAPE_SCALARS);
    KT_NEED(table);
    return KT_ADD_ROW(
        table, kt_id_cell(stall->task.pid), kt_text_cell(stall->task.name),
        kt_priority_cell(stall->task.priority),
        kt_text_cell(stall->kind ? kt_old_delay_kind_name(stall->kind) : "timerlat"),
        kt_integer_cell(kt_stall_length(stall)), kt_integer_cell(stall->start), kt_integer_cell(stall->end),
        kt_id_cell(stall->cpu), kt_text_cell(stall->slept_as ? kt_task_state_name(stall->slept_as) : NULL),
        kt_integer_cell_if(stall->slept_as, stall->slept_at), kt_source_cell(trace, stall->source));
}

/* Why the scheduler let that task keep the CPU. */
static const char *standing_of(const struct kt_stall_cause *cause, const struct kt_stall *stall)
{
    int32_t own = stall->task.priority;
    if (own == KT_NO_PRIORITY || cause->task.priority == KT_NO_PRIORITY)
        return "";
    if (own >= FIRST_FAIR_PRIORITY && cause->task.priority >= FIRST_FAIR_PRIORITY)
        return ", in its fair share of the CPU";
    if (cause->task.priority > own)
        return ", despite a lower priority: was preemption off?";
    return cause->task.priority < own ? ", at a higher priority" : ", at the same priority";
}

static kt_error *say_verdict(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    const struct kt_stall *stall = &explanation->stall;
    const struct kt_stall_cause *cause = explanation->causes.items;
    if (!explanation->causes.count)
        return NULL;
    double share = 100.0 * (double)cause->time / (double)kt_stall_length(stall);
    if (cause->kind != KT_CAUSE_TASK)
        return kt_answer_say(answer, "For %.1f%% of that time, %s%s.", share,
                             cause->name ? "the CPU was in " : "", cause_text(cause, stall).text);
    const char *standing = standing_of(cause, stall);
    return kt_answer_say(answer, "For %.1f%% of that time, %s had the CPU%s%s", share,
                         kt_who_text(cause->task).text, standing, strchr(standing, '?') ? "" : ".");
}

static kt_error *say_moment(struct kt_answer *answer, int64_t time, struct kt_phrase what)
{
    return kt_answer_say(answer, "  %s  %s", kt_old_time_text(time, answer).text, what.text);
}

static kt_error *say_course(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    const struct kt_stall *stall = &explanation->stall;
    struct kt_phrase sleeps =
        kt_phrase("%s", stall->slept_as == KT_TASK_BLOCKED ? "blocks (uninterruptibly)" : "goes to sleep");
    bool is_early = stall->slept_as && stall->slept_at > stall->start;
    struct kt_phrase begins = kt_phrase("%s", !stall->kind ? "its timer is due"
                                              : is_early   ? "is woken, while still on its CPU"
                                                           : "is woken");
    if (stall->kind == KT_DELAY_PREEMPTION)
        begins = kt_phrase("is preempted by %s", kt_who_text(explanation->preemptor).text);
    else if (stall->slept_as && !is_early)
        begins = kt_phrase("is woken, %s later",
                           kt_length_text(kt_wrapping_sub(stall->start, stall->slept_at), answer).text);
    if (stall->slept_as && !is_early)
        KT_TRY(say_moment(answer, stall->slept_at, sleeps));
    KT_TRY(say_moment(answer, stall->start, begins));
    if (is_early)
        KT_TRY(say_moment(answer, stall->slept_at, kt_phrase("leaves the CPU")));
    struct kt_phrase ends = kt_phrase("%s on CPU %d", stall->kind ? "runs" : "takes its sample", stall->cpu);
    for (size_t i = 0; i < explanation->moves.count; i++) {
        struct kt_move move = explanation->moves.items[i];
        if (move.time == KT_NO_TIME)
            ends = kt_phrase("runs on CPU %d, having left CPU %d at a time that was not recorded", move.to,
                             move.from);
        else
            KT_TRY(say_moment(answer, move.time,
                              kt_phrase("is moved from CPU %d to CPU %d", move.from, move.to)));
    }
    return say_moment(answer, stall->end, ends);
}

static kt_error *say_headline(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    const struct kt_stall *stall = &explanation->stall;
    struct kt_phrase who = kt_who_text(stall->task), length = kt_length_text(kt_stall_length(stall), answer);
    if (stall->task.priority != KT_NO_PRIORITY)
        who = kt_phrase("%s, at %s,", who.text, priority_text(stall->task.priority).text);
    if (stall->kind)
        KT_TRY(kt_answer_say(answer, "%s waited %s for CPU %d.", who.text, length.text, stall->cpu));
    else
        KT_TRY(kt_answer_say(answer, "%s was %s late for sample %" PRIu64 " on CPU %d.", who.text,
                             length.text, stall->sample_number, stall->cpu));
    KT_TRY(say_verdict(explanation, answer));
    KT_TRY(kt_answer_say(answer, "%s", ""));
    return say_course(explanation, answer);
}

static kt_error *add_causes(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {
        {"kind", NULL, KT_COLUMN_TEXT},          {"pid", NULL, KT_COLUMN_INTEGER},
        {"comm", NULL, KT_COLUMN_TEXT},          {"ns", "time", KT_COLUMN_DURATION},
        {"percent", "share", KT_COLUMN_PERCENT}, {"count", "times", KT_COLUMN_INTEGER},
        {"prio", NULL, KT_COLUMN_INTEGER},       {"lowest_prio", NULL, KT_COLUMN_INTEGER},
        {"name", NULL, KT_COLUMN_TEXT},          {"number", NULL, KT_COLUMN_INTEGER},
        {"description", "cause", KT_COLUMN_TEXT}};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "causes", .title = "Where the time went", KT_COLUMNS(columns));
    KT_NEED(table);
    for (size_t i = 0; i < explanation->causes.count; i++) {
        const struct kt_stall_cause *cause = &explanation->causes.items[i];
        struct kt_phrase description = cause_text(cause, &explanation->stall);
        KT_TRY(KT_ADD_ROW(table, kt_text_cell(cause_names[cause->kind]), kt_id_cell(cause->task.pid),
                          kt_text_cell(cause->task.name), kt_integer_cell(cause->time),
                          kt_percent_cell(cause->time, kt_stall_length(&explanation->stall)),
                          kt_integer_cell_if(cause->count, (int64_t)cause->count),
                          kt_priority_cell(cause->task.priority), kt_priority_cell(cause->lowest_priority),
                          kt_text_cell(cause->name), kt_id_cell(cause->number),
                          kt_text_cell(description.text)));
    }
    if (explanation->records_interrupts)
        return NULL;
    return kt_answer_say(answer, "Interrupts were not recorded, so their time is in the above. Record %s.",
                         explanation->stall.kind ? "-e irq -e irq_vectors" : "-e osnoise");
}

static kt_error *add_moves(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"ts", "time", KT_COLUMN_TIME},
                                               {"from_cpu", "from CPU", KT_COLUMN_INTEGER},
                                               {"to_cpu", "to CPU", KT_COLUMN_INTEGER}};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "migrations", KT_COLUMNS(columns), .is_hidden = true);
    KT_NEED(table);
    for (size_t i = 0; i < explanation->moves.count; i++) {
        struct kt_move move = explanation->moves.items[i];
        KT_TRY(KT_ADD_ROW(table, kt_integer_cell_if(move.time != KT_NO_TIME, move.time),
                          kt_id_cell(move.from), kt_id_cell(move.to)));
    }
    return NULL;
}

kt_error *kt_say_causes(struct kt_explanation *explanation, const kt_trace *trace, struct kt_answer *answer)
{
    KT_SORT(&explanation->causes, compare_causes);
    KT_TRY(add_identity(&explanation->stall, trace, answer));
    KT_TRY(say_headline(explanation, answer));
    KT_TRY(add_causes(explanation, answer));
    return add_moves(explanation, answer);
}

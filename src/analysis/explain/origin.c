/*
 * The second part of an explanation: the chain of wakers, the timer, locks, lent priorities and stacks. The
 * chain starts at the wake-up of a delay, or else at the end of the task's longest wait.
 */
#include "analysis/explain/words.h"
#include "analysis/stalls/names.h"

#include <inttypes.h>

#define CHAIN_LIMIT 12
/* Of different locks, and of different loans of priority. */
#define ROW_LIMIT 64

enum waker_kind { BY_TASK, BY_TIMER, BY_INTERRUPT, BY_SOFTIRQ, BY_UNKNOWN };
static const char *const waker_names[] = {"task", "timer", "interrupt", "softirq", "unknown"};

struct origin {
    struct kt_explanation *explanation;
    const struct kt_stall *stall;
    const struct kt_evidence *evidence;
    struct kt_answer *answer;
    const struct kt_wait *chain[CHAIN_LIMIT]; /* the task's own, then its waker's, and so on back in time */
    size_t count;
    const struct kt_latency_sample *timer_sample;
    struct kt_buffer frames;
};

static struct kt_kept_list list_of(const struct origin *origin, enum kt_list_kind kind, int32_t id,
                                   int64_t from)
{
    return kt_evidence_list(origin->evidence, origin->stall->machine, kind, id, from);
}

static enum waker_kind waker_kind_of(const struct kt_wait *wait)
{
    const struct kt_waker *waker = &wait->waker;
    if (!wait->has_waker || waker->is_timer)
        return wait->has_waker ? BY_TIMER : BY_UNKNOWN;
    return waker->context == 's'                       ? BY_SOFTIRQ
           : waker->context == 'h' || !waker->task.pid ? BY_INTERRUPT
                                                       : BY_TASK;
}

static const struct kt_wait *last_wait(const struct origin *origin, int32_t pid, int64_t time)
{
    const struct kt_kept_span *first = list_of(origin, KT_STATES, pid, INT64_MIN).at,
                              *state = kt_evidence_last(origin->evidence, origin->stall->machine, KT_STATES,
                                                        pid, time);
    for (; state; state = state > first ? state - 1 : NULL)
        if (state->kind == KT_TASK_SLEEPING || state->kind == KT_TASK_BLOCKED)
            return state->wait;
    return NULL;
}

static const struct kt_wait *first_link(const struct origin *origin)
{
    const struct kt_stall *stall = origin->stall;
    const struct kt_kept_span *longest = NULL;
    if (kt_stall_is_delay(stall)) {
        const struct kt_wait *wait =
            stall->kind == KT_STALL_WAKEUP ? last_wait(origin, stall->pid, stall->start) : NULL;
        return wait && wait->span.end == stall->start ? wait : NULL;
    }
    for (struct kt_kept_list list =
             list_of(origin, KT_STATES, stall->follows, kt_clamped_add(stall->start, 1));
         list.at < list.end && list.at->start < stall->end; list.at++)
        if ((list.at->kind == KT_TASK_SLEEPING || list.at->kind == KT_TASK_BLOCKED) &&
            (!longest || list.at->end - list.at->start > longest->end - longest->start))
            longest = list.at;
    return longest ? longest->wait : NULL;
}

/* A wake-up from before the task went to sleep is not what it was waiting for, and one that comes round has
 * no root. */
static void find_chain(struct origin *origin)
{
    const struct kt_wait *first = first_link(origin);
    const struct kt_gap_list *gaps =
        kt_gaps_of_machine(kt_timeline_coverage(origin->evidence->timeline), KT_CLASS_SCHED,
                           &origin->evidence->subject.machines.items[origin->stall->machine]);
    for (const struct kt_wait *wait = first; wait && origin->count < CHAIN_LIMIT;
         wait = last_wait(origin, wait->waker.task.pid, wait->span.end)) {
        bool comes_round = false;
        for (size_t i = 0; i < origin->count; i++)
            comes_round |= origin->chain[i]->span.task.pid == wait->span.task.pid;
        if (comes_round || (!first->span.outcome && wait->span.end < first->span.start) ||
            (wait != first && kt_has_gap(gaps, wait->span.end, first->span.end)))
            return;
        origin->chain[origin->count++] = wait;
        kt_rests_on(origin->explanation, wait->has_waker ? wait->waker.since : KT_NEVER);
        if (waker_kind_of(wait) != BY_TASK)
            return;
    }
}

static struct kt_phrase waker_text(const struct kt_wait *wait)
{
    const struct kt_waker *waker = &wait->waker;
    struct kt_phrase irq =
        waker->number >= 0
            ? kt_phrase("interrupt %d (%s)", waker->number, waker->interrupt)
            : kt_phrase("%s %s", waker->context == 's' ? "softirq" : "interrupt", waker->interrupt ?: "");
    if (waker->timer)
        return kt_phrase(waker->interrupt ? "timer %s, in %s," : "timer %s", waker->timer->name, irq.text);
    if (waker->interrupt || waker_kind_of(wait) == BY_TASK)
        return waker->interrupt ? irq : kt_who_text(kt_who_of(waker->task, KT_NO_PRIORITY));
    return kt_phrase("%s that was not recorded", waker->is_timer         ? "a timer"
                                                 : waker->context == 's' ? "a softirq"
                                                                         : "an interrupt");
}

static const struct kt_kept_span *lock_of(const struct origin *origin, const struct kt_wait *wait)
{
    struct kt_kept_list locks = list_of(origin, KT_LOCK_WAITS, wait->span.task.pid, wait->span.end);
    return locks.at < locks.end && locks.at->start <= wait->span.start ? locks.at : NULL;
}

static struct kt_lock_text lock_name(const struct kt_lock_wait *lock)
{
    return lock->name ? kt_contended_lock(lock) : kt_lock_address(lock->span.machine, lock->lock);
}

static kt_error *add_chain(const struct origin *origin)
{
    static const struct kt_column columns[] = {
        {"ts", "time", KT_COLUMN_TIME},          {"cpu", "cpu", KT_COLUMN_INTEGER},
        {"pid", "pid", KT_COLUMN_INTEGER},       {"comm", "task", KT_COLUMN_TEXT},
        {"by", "woken by", KT_COLUMN_TEXT},      {"waker_pid", "waker's pid", KT_COLUMN_INTEGER},
        {"waker_comm", "waker", KT_COLUMN_TEXT}, {"irq", "interrupt", KT_COLUMN_TEXT},
        {"timer", "timer", KT_COLUMN_TEXT},      {"lock", "lock", KT_COLUMN_TEXT}};
    struct kt_table *table =
        KT_ADD_TABLE(origin->answer, .name = "chain", KT_COLUMNS(columns), .is_hidden = true);
    KT_NEED(table);
    for (size_t i = 0; i < origin->count && origin->chain[i]->has_waker; i++) {
        const struct kt_wait *wait = origin->chain[i];
        const struct kt_kept_span *lock = lock_of(origin, wait);
        bool is_by_task = waker_kind_of(wait) == BY_TASK;
        origin->explanation->shown_from = KT_MIN(origin->explanation->shown_from, wait->span.end);
        KT_NEED(KT_PUSH(&origin->explanation->wakers, wait->waker.cpu));
        KT_TRY(KT_ADD_ROW(table, kt_integer_cell(wait->span.end), kt_id_cell(wait->waker.cpu),
                          kt_id_cell(wait->span.task.pid), kt_text_cell(wait->span.task.name),
                          kt_text_cell(waker_names[waker_kind_of(wait)]),
                          kt_integer_cell_if(is_by_task, wait->waker.task.pid),
                          kt_text_cell(is_by_task ? wait->waker.task.name : NULL),
                          kt_text_cell(wait->waker.interrupt),
                          kt_text_cell(wait->waker.timer ? wait->waker.timer->name : NULL),
                          kt_text_cell(lock ? lock_name(lock->lock).text : NULL)));
    }
    return kt_answer_add_scalar(
        origin->answer, (struct kt_column){"root", NULL, KT_COLUMN_TEXT},
        kt_text_cell(origin->count ? waker_names[waker_kind_of(origin->chain[origin->count - 1])] : NULL));
}

static kt_error *say_lateness(struct kt_answer *answer, int64_t late, const char *what,
                              struct kt_task_ref interrupted)
{
    struct kt_number_text length =
        kt_duration_text(late < 0 ? kt_wrapping_sub(0, late) : late, answer->counts_ticks);
    if (late < 0)
        return kt_answer_say(answer, "  The timer was not late: it fired %s before its slack ran out.",
                             length.text);
    if (interrupted.pid < 0)
        return kt_answer_say(answer, "  The timer's %s came %s late.", what, length.text);
    return kt_answer_say(answer, "  The timer's %s came %s late, to a CPU that was %s%s.", what, length.text,
                         interrupted.pid ? "running " : "idle",
                         interrupted.pid ? kt_who_text(kt_who_of(interrupted, KT_NO_PRIORITY)).text : "");
}

static kt_error *say_root(const struct origin *origin, const struct kt_wait *root)
{
    struct kt_answer *answer = origin->answer;
    enum waker_kind kind = waker_kind_of(root);
    if (kind == BY_TIMER && root->waker.timer_set_at != KT_NEVER)
        return say_lateness(answer, root->waker.timer_late,
                            root->waker.context == 's' ? "softirq" : "interrupt", root->waker.task);
    if (kind == BY_TIMER && !kt_evidence_has(origin->evidence, KT_FACT_TIMER_ENTRY))
        return kt_answer_say(answer,
                             "  The root is a timer. To see how late it fired, record -e 'hrtimer_*'.");
    if ((kind == BY_INTERRUPT || kind == BY_SOFTIRQ) && !root->waker.interrupt)
        return kt_answer_say(answer, "  To see which, record -e irq -e irq_vectors -e 'hrtimer_*'.");
    return kind == BY_TASK && origin->count == CHAIN_LIMIT
               ? kt_answer_say(answer, "  The chain is followed no further than this.")
               : NULL;
}

static kt_error *say_chain(const struct origin *origin)
{
    struct kt_answer *answer = origin->answer;
    const struct kt_wait *root = origin->count ? origin->chain[origin->count - 1] : NULL;
    const struct kt_latency_sample *sample = origin->timer_sample;
    bool has_timer = root && root->has_waker && root->waker.timer_set_at != KT_NEVER;
    kt_rests_on(origin->explanation, has_timer ? root->waker.timer_set_at : KT_NEVER);
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"timer_late_ns", NULL, KT_COLUMN_DURATION},
                                sample      ? kt_integer_cell(sample->length)
                                : has_timer ? kt_integer_cell(root->waker.timer_late)
                                            : KT_NO_CELL));
    /* Of any other stall, the path has said it all. */
    if (!kt_stall_is_delay(origin->stall) || (!sample && (!root || !origin->chain[0]->has_waker)))
        return NULL;
    KT_TRY(kt_answer_say(answer, "What woke it"));
    for (size_t i = 0; i < origin->count && origin->chain[i]->has_waker; i++) {
        const struct kt_wait *wait = origin->chain[i];
        KT_TRY(kt_answer_say(answer, "  %s  on CPU %d, %s woke %s",
                             kt_time_text(wait->span.end, answer->counts_ticks).text, wait->waker.cpu,
                             waker_text(wait).text,
                             kt_who_text(kt_who_of(wait->span.task, KT_NO_PRIORITY)).text));
    }
    return sample ? say_lateness(answer, sample->length, "interrupt", sample->span.task)
                  : say_root(origin, root);
}

/* Adds to the row whose cells from `first_key` on are the same, or makes it. The cell `count` counts. */
static kt_error *add_or_count(struct kt_table *table, const struct kt_cell *cells, size_t first_key,
                              size_t count, bool sums_first)
{
    for (struct kt_cell *row = table->cells.items; row && row < table->cells.items + table->cells.count;
         row += table->column_count) {
        size_t same = first_key;
        while (same < table->column_count && kt_cell_compare(&row[same], &cells[same]) == 0)
            same++;
        if (same == table->column_count) {
            row[count].i++;
            row[0].i = kt_wrapping_add(row[0].i, sums_first ? cells[0].i : 0);
            return NULL;
        }
    }
    return kt_table_row_count(table) < ROW_LIMIT ? kt_table_add(table, cells, table->column_count) : NULL;
}

static kt_error *add_lock(const struct origin *origin, struct kt_table *table,
                          const struct kt_lock_wait *lock, int64_t until)
{
    kt_rests_on(origin->explanation, lock->span.start);
    return add_or_count(
        table,
        (struct kt_cell[]){kt_integer_cell(kt_wrapping_sub(until, lock->span.start)), kt_count_cell(1),
                           kt_id_cell(lock->span.task.pid), kt_text_cell(lock->span.task.name),
                           kt_text_cell(kt_lock_kind(lock->flags)), kt_text_cell(lock_name(lock).text)},
        2, 1, true);
}

static kt_error *add_locks(const struct origin *origin)
{
    static const struct kt_column columns[] = {
        {"ns", "waited", KT_COLUMN_DURATION}, {"count", "times", KT_COLUMN_INTEGER},
        {"pid", "pid", KT_COLUMN_INTEGER},    {"comm", "task", KT_COLUMN_TEXT},
        {"kind", "for a", KT_COLUMN_TEXT},    {"lock", "lock", KT_COLUMN_TEXT}};
    const struct kt_stall *stall = origin->stall;
    struct kt_table *table = KT_ADD_TABLE(origin->answer, .name = "locks", .title = "Lock contention",
                                          KT_COLUMNS(columns), .is_hidden = !kt_stall_is_delay(stall));
    KT_NEED(table);
    for (size_t i = 0; i < origin->count; i++) {
        const struct kt_kept_span *lock = lock_of(origin, origin->chain[i]);
        KT_TRY(lock ? add_lock(origin, table, lock->lock, origin->chain[i]->span.end) : NULL);
    }
    /* A task that spins for a lock on this CPU is in the way meanwhile. */
    for (struct kt_kept_list slices = list_of(origin, KT_SLICES, stall->cpu, stall->start);
         kt_stall_is_delay(stall) && slices.at < slices.end && slices.at->start < stall->end; slices.at++) {
        int64_t from = KT_MAX(stall->start, slices.at->start), to = KT_MIN(stall->end, slices.at->end);
        for (struct kt_kept_list locks = list_of(origin, KT_LOCK_WAITS, slices.at->who.pid, from);
             locks.at < locks.end && locks.at->end <= to; locks.at++)
            KT_TRY(locks.at->start >= stall->start ? add_lock(origin, table, locks.at->lock, locks.at->end)
                                                   : NULL);
    }
    return kt_table_sort(table, 0, true);
}

/* Those to or by the task since it last got a CPU, and those on the CPU that it waits for. */
static bool bears_on_stall(const struct origin *origin, const struct kt_activity *boost)
{
    const struct kt_stall *stall = origin->stall;
    if (boost->new_priority >= boost->old_priority)
        return false;
    if (boost->span.task.pid != stall->pid && boost->by.pid != stall->pid)
        return kt_stall_is_delay(stall) && boost->span.start >= stall->start && boost->span.cpu == stall->cpu;
    const struct kt_wait *wait =
        kt_stall_is_delay(stall)
            ? last_wait(origin, stall->pid,
                        origin->count ? kt_clamped_add(origin->chain[0]->span.start, -1) : stall->start)
            : NULL;
    return boost->span.start >= (wait                                                       ? wait->span.end
                                 : kt_stall_is_delay(stall) || stall->kind == KT_STALL_WAIT ? INT64_MIN
                                                                                            : stall->start);
}

static kt_error *add_boosts(const struct origin *origin)
{
    enum { COUNT = 1, PID, COMM, FROM, TO, LENDER_PID, LENDER };
    static const struct kt_column columns[] = {{"ts", "first", KT_COLUMN_TIME},
                                               {"count", "times", KT_COLUMN_INTEGER},
                                               {"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"from_prio", "from", KT_COLUMN_INTEGER},
                                               {"to_prio", "to", KT_COLUMN_INTEGER},
                                               {"lender_pid", "lender's pid", KT_COLUMN_INTEGER},
                                               {"lender_comm", "lender", KT_COLUMN_TEXT}};
    struct kt_table *table =
        KT_ADD_TABLE(origin->answer, .name = "priority_inheritance", KT_COLUMNS(columns), .is_hidden = true);
    KT_NEED(table);
    for (struct kt_kept_list list = list_of(origin, KT_BOOSTS, 0, kt_stall_window(origin->stall).look_back);
         list.at < list.end && list.at->end <= origin->stall->end; list.at++) {
        const struct kt_activity *boost = list.at->boost;
        if (!bears_on_stall(origin, boost))
            continue;
        kt_rests_on(origin->explanation, boost->span.start);
        KT_TRY(add_or_count(
            table,
            (struct kt_cell[]){kt_integer_cell(boost->span.start), kt_count_cell(1),
                               kt_integer_cell(boost->span.task.pid),
                               kt_text_cell(boost->span.task.name ?: "<...>"),
                               kt_integer_cell(boost->old_priority), kt_integer_cell(boost->new_priority),
                               kt_integer_cell(boost->by.pid), kt_text_cell(boost->by.name ?: "<...>")},
            PID, COUNT, false));
    }
    KT_TRY(table->cells.count ? kt_answer_say(origin->answer, "Priority inheritance") : NULL);
    for (size_t i = 0; i < kt_table_row_count(table); i++) {
        const struct kt_cell *row = kt_table_row(table, i);
        KT_TRY(kt_answer_say(
            origin->answer, "  %s raised %s from %" PRId64 " to %" PRId64 "%s",
            kt_who_text((struct kt_who){(int32_t)row[LENDER_PID].i, 0, row[LENDER].text.data}).text,
            kt_who_text((struct kt_who){(int32_t)row[PID].i, 0, row[COMM].text.data}).text, row[FROM].i,
            row[TO].i, row[COUNT].i > 1 ? kt_phrase(", %" PRId64 " times", row[COUNT].i).text : ""));
    }
    return NULL;
}

static bool is_tracers(const struct kt_function *function)
{
    struct kt_span name = kt_span_of(function->name);
    return kt_span_starts(name, "trace_event_") || kt_span_starts(name, "__traceiter_") ||
           kt_span_starts(name, "perf_trace_");
}

/* `title` is NULL for one that text leaves out. */
static kt_error *add_stack(struct origin *origin, struct kt_table *table, const struct kt_stack *stack,
                           int64_t time, struct kt_task_ref task, const char *at, const char *title)
{
    struct kt_buffer *frames = &origin->frames;
    if (!stack->count)
        return NULL;
    kt_rests_on(origin->explanation, time);
    frames->size = 0;
    for (uint32_t i = 0; i < stack->count; i++)
        kt_put_format(frames, "%s%s", i ? ";" : "", stack->frames[i]->name);
    KT_NEED(!frames->failed);
    KT_TRY(title && table->cells.count ? kt_answer_say(origin->answer, "%s", "") : NULL);
    KT_TRY(KT_ADD_ROW(table, kt_integer_cell(time), kt_id_cell(task.pid), kt_text_cell(task.name),
                      kt_text_cell(at), kt_span_cell(kt_buffer_since(frames, 0))));
    if (!title)
        return NULL;
    frames->size = 0;
    for (uint32_t i = 0; i < stack->count; i++)
        if (frames->size || !is_tracers(stack->frames[i]))
            kt_put_format(frames, "%s%s", frames->size ? " < " : "", stack->frames[i]->name);
    KT_NEED(!frames->failed);
    return kt_answer_say(origin->answer, "%s", title)
               ?: kt_say_paragraph(origin->answer, "  ", "  ", kt_buffer_text(frames));
}

static kt_error *add_stacks(struct origin *origin)
{
    static const struct kt_column columns[] = {{"ts", "time", KT_COLUMN_TIME},
                                               {"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"at", "at", KT_COLUMN_TEXT},
                                               {"frames", "frames", KT_COLUMN_TEXT}};
    const struct kt_stall *stall = origin->stall;
    bool is_sample = stall->kind == KT_STALL_TIMERLAT;
    struct kt_kept_list own =
        list_of(origin, KT_STACKS, stall->first_cpu, is_sample ? stall->end : stall->start);
    struct kt_table *table =
        KT_ADD_TABLE(origin->answer, .name = "stacks", KT_COLUMNS(columns), .is_hidden = true);
    KT_NEED(table);
    if (own.at < own.end && (is_sample ? own.at->stack->of_event == KT_FACT_TIMERLAT
                                       : stall->kind == KT_STALL_PREEMPTION &&
                                             own.at->who.pid == stall->pid && own.at->end < stall->end))
        KT_TRY(add_stack(
            origin, table, &own.at->stack->stack, own.at->end,
            (struct kt_task_ref){.pid = stall->pid, .name = stall->comm}, is_sample ? "sample" : "preemption",
            is_sample ? "Where the CPU was when the timer's interrupt came"
                      : kt_phrase("Where %s was preempted", kt_who_text(kt_stall_task(stall)).text).text));
    for (size_t i = 0; i < origin->count; i++) {
        const struct kt_wait *wait = origin->chain[i];
        struct kt_phrase who = kt_who_text(kt_who_of(wait->span.task, KT_NO_PRIORITY));
        bool is_shown =
            !i || kt_stall_is_delay(stall) || kt_length_of(&wait->span) > kt_stall_length(stall) / 4;
        KT_TRY(add_stack(origin, table, &wait->stack, wait->span.start, wait->span.task, "sleep",
                         is_shown ? kt_phrase("Where %s was waiting", who.text).text : NULL));
        is_shown = kt_stall_is_delay(stall) || (!i && kt_is_lock_wait(wait->reason));
        KT_TRY(wait->has_waker
                   ? add_stack(origin, table, &wait->waker.stack, wait->span.end, wait->waker.task, "wakeup",
                               is_shown ? kt_phrase("Where %s was woken from", who.text).text : NULL)
                   : NULL);
    }
    return NULL;
}

static kt_error *say_origin(struct origin *origin)
{
    const struct kt_stall *stall = origin->stall;
    for (struct kt_kept_list list = list_of(origin, KT_SAMPLES, stall->cpu, stall->start);
         stall->kind == KT_STALL_TIMERLAT && list.at < list.end && list.at->end <= stall->end; list.at++)
        origin->timer_sample =
            list.at->sample->kind == KT_TIMERLAT_IRQ && list.at->sample->number == stall->sample_number
                ? list.at->sample
                : origin->timer_sample;
    find_chain(origin);
    KT_TRY(add_chain(origin));
    KT_TRY(say_chain(origin));
    KT_TRY(add_locks(origin));
    KT_TRY(add_boosts(origin));
    return add_stacks(origin);
}

kt_error *kt_say_origin(struct kt_explanation *explanation, const struct kt_evidence *evidence,
                        struct kt_answer *answer)
{
    struct origin origin = {explanation, &explanation->stall, evidence, answer, .count = 0};
    kt_error *error = say_origin(&origin);
    kt_buffer_free(&origin.frames);
    return error;
}

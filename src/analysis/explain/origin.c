/* The second part of an explanation: the chain of wakers, the timer, locks, lent priorities and stacks. */
#include "analysis/explain/explain.h"
#include "engine/query/fetch.h"

#include <inttypes.h>

enum waker_kind { BY_TASK, BY_TIMER, BY_INTERRUPT, BY_SOFTIRQ, BY_UNKNOWN };
static const char *const waker_names[] = {"task", "timer", "interrupt", "softirq", "unknown"};

static bool is_timer_irq(const struct kt_irq_frame *irq)
{
    static const char *const names[] = {"local_timer", "arch_timer", "timer",      "TIMER",
                                        "HRTIMER",     "twd",        "riscv-timer"};
    for (size_t i = 0; irq->name && i < KT_COUNT(names); i++)
        if (strcmp(irq->name, names[i]) == 0)
            return true;
    return false;
}

static enum waker_kind waker_kind_of(const struct kt_link *link)
{
    if (link->timer.name || is_timer_irq(&link->irq))
        return BY_TIMER;
    if (link->irq.name || link->context)
        return (link->irq.name ? link->irq.irq == KT_IRQ_SOFT : link->context == 's') ? BY_SOFTIRQ
                                                                                      : BY_INTERRUPT;
    return link->waker.pid > 0 ? BY_TASK : BY_UNKNOWN;
}

static struct kt_phrase irq_text(const struct kt_irq_frame *irq)
{
    if (irq->irq == KT_IRQ_HARD)
        return kt_phrase("interrupt %" PRId64 " (%s)", irq->number, irq->name);
    return kt_phrase("%s %s", irq->irq == KT_IRQ_SOFT ? "softirq" : "interrupt", irq->name);
}

static struct kt_phrase waker_text(const struct kt_link *link)
{
    if (link->timer.name && link->irq.name)
        return kt_phrase("timer %s, in %s", link->timer.name, irq_text(&link->irq).text);
    if (link->timer.name || link->irq.name)
        return link->timer.name ? kt_phrase("timer %s", link->timer.name) : irq_text(&link->irq);
    if (link->context)
        return kt_phrase("%s that was not recorded", link->context == 's' ? "a softirq" : "an interrupt");
    return kt_who_text(link->waker);
}

static kt_error *add_chain(const struct kt_chain *chain, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {
        {"ts", "time", KT_COLUMN_TIME},          {"cpu", "cpu", KT_COLUMN_INTEGER},
        {"pid", "pid", KT_COLUMN_INTEGER},       {"comm", "task", KT_COLUMN_TEXT},
        {"by", "woken by", KT_COLUMN_TEXT},      {"waker_pid", "waker's pid", KT_COLUMN_INTEGER},
        {"waker_comm", "waker", KT_COLUMN_TEXT}, {"irq", "interrupt", KT_COLUMN_TEXT},
        {"timer", "timer", KT_COLUMN_TEXT},      {"lock", "lock", KT_COLUMN_TEXT}};
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "chain", KT_COLUMNS(columns), .is_hidden = true);
    KT_NEED(table);
    for (const struct kt_link *link = chain->links; link < chain->links + chain->count; link++) {
        bool is_by_task = waker_kind_of(link) == BY_TASK;
        KT_TRY(KT_ADD_ROW(table, kt_integer_cell(link->time), kt_id_cell(link->cpu),
                          kt_id_cell(link->woken.pid), kt_text_cell(link->woken.name),
                          kt_text_cell(waker_names[waker_kind_of(link)]),
                          kt_integer_cell_if(is_by_task, link->waker.pid),
                          kt_text_cell(is_by_task ? link->waker.name : NULL), kt_text_cell(link->irq.name),
                          kt_text_cell(link->timer.name), kt_text_cell(link->lock.name)));
    }
    return kt_answer_add_scalar(
        answer, (struct kt_column){"root", NULL, KT_COLUMN_TEXT},
        kt_text_cell(chain->count ? waker_names[waker_kind_of(&chain->links[chain->count - 1])] : NULL));
}

static kt_error *say_lateness(const struct kt_explanation *explanation, const char *what,
                              struct kt_answer *answer)
{
    int64_t late = explanation->lateness;
    if (late < 0)
        return kt_answer_say(answer, "  The timer was not late: it fired %s before its slack ran out.",
                             kt_length_text(kt_wrapping_sub(0, late), answer).text);
    if (explanation->interrupted.pid < 0)
        return kt_answer_say(answer, "  The timer's %s came %s late.", what,
                             kt_length_text(late, answer).text);
    return kt_answer_say(answer, "  The timer's %s came %s late, to a CPU that was %s%s.", what,
                         kt_length_text(late, answer).text,
                         explanation->interrupted.pid ? "running " : "idle",
                         explanation->interrupted.pid ? kt_who_text(explanation->interrupted).text : "");
}

static kt_error *say_root(const struct kt_explanation *explanation, const struct kt_link *root,
                          struct kt_answer *answer)
{
    enum waker_kind kind = waker_kind_of(root);
    if (explanation->has_lateness)
        return say_lateness(explanation,
                            root->irq.name && root->irq.irq == KT_IRQ_SOFT ? "softirq" : "interrupt", answer);
    if (kind == BY_TIMER && !explanation->records_timers)
        return kt_answer_say(answer,
                             "  The root is a timer. To see how late it fired, record -e 'hrtimer_*'.");
    if (root->context)
        return kt_answer_say(answer, "  To see which, record -e irq -e irq_vectors -e 'hrtimer_*'.");
    if (kind == BY_TASK && explanation->chain.count == KT_CHAIN_LIMIT)
        return kt_answer_say(answer, "  The chain is followed no further than this.");
    if (kind == BY_TASK)
        return kt_answer_say(answer, "  The root is another task, %s.", kt_who_text(root->waker).text);
    return kind == BY_UNKNOWN ? NULL
                              : kt_answer_say(answer, "  The root is %s.",
                                              kind == BY_TIMER     ? "a timer"
                                              : kind == BY_SOFTIRQ ? "a softirq"
                                                                   : "an interrupt");
}

static kt_error *say_chain(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    const struct kt_chain *chain = &explanation->chain;
    if (!chain->count && !explanation->has_lateness)
        return NULL;
    KT_TRY(kt_answer_say(answer, "What woke it"));
    for (size_t i = 0; i < chain->count; i++) {
        const struct kt_link *link = &chain->links[i];
        KT_TRY(kt_answer_say(answer, "  %s  on CPU %d, %s%s woke %s",
                             kt_old_time_text(link->time, answer).text, link->cpu, waker_text(link).text,
                             link->timer.name && link->irq.name ? "," : "", kt_who_text(link->woken).text));
    }
    return chain->count ? say_root(explanation, &chain->links[chain->count - 1], answer)
                        : say_lateness(explanation, "interrupt", answer);
}

static const char *lock_kind(uint64_t flags)
{
    if (flags == UINT64_MAX)
        return "lock";
    if (flags & (KT_LOCK_MUTEX | KT_LOCK_REAL_TIME))
        return flags & KT_LOCK_MUTEX ? "mutex" : "rt_mutex";
    if (flags & (KT_LOCK_READS | KT_LOCK_WRITES))
        return flags & KT_LOCK_SPINS ? "rwlock" : "rw_semaphore";
    return flags & KT_LOCK_SPINS ? "spinlock" : "semaphore";
}

static kt_error *add_locks(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {
        {"ns", "waited", KT_COLUMN_DURATION}, {"count", "times", KT_COLUMN_INTEGER},
        {"pid", "pid", KT_COLUMN_INTEGER},    {"comm", "task", KT_COLUMN_TEXT},
        {"kind", "for a", KT_COLUMN_TEXT},    {"lock", "lock", KT_COLUMN_TEXT}};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "locks", .title = "Lock contention", KT_COLUMNS(columns));
    KT_NEED(table);
    for (size_t i = 0; i < explanation->contentions.count; i++) {
        const struct kt_contention *one = &explanation->contentions.items[i];
        KT_TRY(KT_ADD_ROW(table, kt_integer_cell(one->time), kt_count_cell(one->count),
                          kt_id_cell(one->task.pid), kt_text_cell(one->task.name),
                          kt_text_cell(lock_kind(one->lock.flags)), kt_text_cell(one->lock.name)));
    }
    return kt_table_sort(table, 0, true);
}

static kt_error *add_boosts(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"ts", "first", KT_COLUMN_TIME},
                                               {"count", "times", KT_COLUMN_INTEGER},
                                               {"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"from_prio", "from", KT_COLUMN_INTEGER},
                                               {"to_prio", "to", KT_COLUMN_INTEGER},
                                               {"lender_pid", "lender's pid", KT_COLUMN_INTEGER},
                                               {"lender_comm", "lender", KT_COLUMN_TEXT}};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "priority_inheritance", KT_COLUMNS(columns), .is_hidden = true);
    KT_NEED(table);
    for (size_t i = 0; i < explanation->boosts.count; i++) {
        const struct kt_boost *boost = &explanation->boosts.items[i];
        KT_TRY(KT_ADD_ROW(table, kt_integer_cell(boost->first), kt_count_cell(boost->count),
                          kt_id_cell(boost->task.pid), kt_text_cell(boost->task.name),
                          kt_priority_cell(boost->task.priority), kt_priority_cell(boost->priority),
                          kt_id_cell(boost->lender.pid), kt_text_cell(boost->lender.name)));
        if (!i)
            KT_TRY(kt_answer_say(answer, "Priority inheritance"));
        KT_TRY(kt_answer_say(answer, "  %s raised %s from %d to %d%s", kt_who_text(boost->lender).text,
                             kt_who_text(boost->task).text, boost->task.priority, boost->priority,
                             boost->count > 1 ? kt_phrase(", %" PRIu64 " times", boost->count).text : ""));
    }
    return NULL;
}

struct stack_reader {
    struct kt_fetcher *fetcher;
    struct kt_worker worker;
    struct kt_buffer text, frames;
    struct kt_table *table;
    struct kt_answer *answer;
};

static kt_error *say_frames(struct stack_reader *reader, uint64_t ref)
{
    struct kt_row row;
    kt_event event;
    KT_TRY(kt_fetch(reader->fetcher, ref, &reader->worker, &row));
    kt_row_event(&row, &reader->worker.scratch, &event);
    reader->text.size = 0;
    kt_fact_put_frames(&event, &reader->text);
    for (struct kt_span rest = kt_buffer_since(&reader->text, 0); rest.size;) {
        struct kt_span frame = kt_span_cut(&rest, '\n');
        kt_put_format(&reader->frames, "%s%.*s", reader->frames.size ? ";" : "", (int)frame.size, frame.data);
        KT_TRY(kt_answer_say(reader->answer, "  %.*s", (int)frame.size, frame.data));
    }
    KT_NEED(!reader->text.failed && !reader->frames.failed);
    return NULL;
}

static kt_error *add_stack(struct stack_reader *reader, struct kt_stacks stacks, struct kt_who task,
                           const char *at, struct kt_phrase title)
{
    if (!stacks.kernel && !stacks.user)
        return NULL;
    if (reader->table->cells.count)
        KT_TRY(kt_answer_say(reader->answer, "%s", ""));
    KT_TRY(kt_answer_say(reader->answer, "%s", title.text));
    reader->frames.size = 0;
    if (stacks.kernel)
        KT_TRY(say_frames(reader, stacks.kernel - 1));
    if (stacks.user)
        KT_TRY(say_frames(reader, stacks.user - 1));
    return KT_ADD_ROW(reader->table, kt_integer_cell(stacks.time), kt_id_cell(task.pid),
                      kt_text_cell(task.name), kt_text_cell(at),
                      kt_span_cell(kt_buffer_since(&reader->frames, 0)));
}

static kt_error *add_stacks(const struct kt_explanation *explanation, kt_trace *trace,
                            struct stack_reader *reader)
{
    static const struct kt_column columns[] = {{"ts", "time", KT_COLUMN_TIME},
                                               {"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"at", "at", KT_COLUMN_TEXT},
                                               {"frames", "frames", KT_COLUMN_TEXT}};
    const struct kt_stall *stall = &explanation->stall;
    const struct kt_chain *chain = &explanation->chain;
    KT_NEED(reader->table =
                KT_ADD_TABLE(reader->answer, .name = "stacks", KT_COLUMNS(columns), .is_hidden = true));
    KT_TRY(kt_fetcher_create(trace, &reader->fetcher));
    KT_TRY(add_stack(reader, explanation->stacks, stall->task, stall->kind ? "preemption" : "sample",
                     stall->kind ? kt_phrase("Where %s was preempted", kt_who_text(stall->task).text)
                                 : kt_phrase("Where the CPU was when the timer's interrupt came")));
    for (const struct kt_link *link = chain->links; link < chain->links + chain->count; link++) {
        KT_TRY(add_stack(reader, link->woken_stacks, link->woken, "sleep",
                         kt_phrase("Where %s was waiting", kt_who_text(link->woken).text)));
        KT_TRY(add_stack(reader, link->waker_stacks, link->waker, "wakeup",
                         kt_phrase("Where %s was woken from", kt_who_text(link->woken).text)));
    }
    return NULL;
}

kt_error *kt_say_origin(const struct kt_explanation *explanation, kt_trace *trace, struct kt_answer *answer)
{
    KT_TRY(add_chain(&explanation->chain, answer));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"timer_late_ns", NULL, KT_COLUMN_DURATION},
                                kt_integer_cell_if(explanation->has_lateness, explanation->lateness)));
    KT_TRY(say_chain(explanation, answer));
    KT_TRY(add_locks(explanation, answer));
    KT_TRY(add_boosts(explanation, answer));
    struct stack_reader reader = {.answer = answer};
    kt_error *error = add_stacks(explanation, trace, &reader);
    kt_fetcher_free(reader.fetcher);
    kt_worker_free(&reader.worker);
    kt_buffer_free(&reader.text);
    kt_buffer_free(&reader.frames);
    return error;
}

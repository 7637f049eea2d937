/* The timeline's slices, task states, delays and interrupts, as tables. */
#include "analysis/reports/reports.h"
#include "analysis/reports/span_reader.h"

kt_error *kt_span_reader_open(kt_trace *trace, const struct kt_filter *filters, size_t count,
                              struct kt_subscription subscription, void **opened)
{
    struct kt_span_reader *reader = subscription.data = *opened = calloc(1, sizeof(*reader));
    KT_NEED(reader);
    subscription.in_order = subscription.needs_past = true;
    KT_TRY(kt_pass_open(&reader->pass, trace,
                        &(struct kt_analysis_request){.query = {filters, count, KT_NO_LIMIT, KT_NO_LIMIT, 0}},
                        NULL));
    return kt_pass_start(&reader->pass, subscription);
}

kt_error *kt_span_reader_next(void *data, struct kt_table *page)
{
    struct kt_span_reader *reader = data;
    reader->page = page;
    while (!reader->has_ended && !page->cells.count)
        KT_TRY(kt_timeline_step(reader->pass.timeline, &reader->has_ended));
    return NULL;
}

void kt_span_reader_close(void *reader)
{
    kt_pass_close(&((struct kt_span_reader *)reader)->pass);
    free(reader);
}

/* clang-format off */
#define TASK_COLUMNS KT_SPAN_COLUMNS, KT_PLACE_COLUMNS, {"task_id", "task id", KT_COLUMN_INTEGER}
/* clang-format on */
#define TASK_CELLS(span)                       \
    KT_SPAN_CELLS(span), KT_PLACE_CELLS(span), \
        kt_integer_cell_if((span)->task.pid >= 0, (int64_t)(span)->task.id)
#define ADD_SPAN(reader, span, ...)                                              \
    (kt_subject_touches(&(reader)->pass.subject, span, 0)                        \
         ? KT_ADD_ROW((reader)->page, __VA_ARGS__,                               \
                      kt_machine_cell(&(reader)->pass.subject, (span)->machine)) \
         : NULL)

static const struct kt_column slice_columns[] = {TASK_COLUMNS,
                                                 {"prio", "prio", KT_COLUMN_INTEGER},
                                                 {"end_state", "left as", KT_COLUMN_TEXT},
                                                 KT_SOURCE_COLUMN};
static const struct kt_column state_columns[] = {
    TASK_COLUMNS, {"state", "state", KT_COLUMN_TEXT}, KT_SOURCE_COLUMN};
static const struct kt_column delay_columns[] = {
    TASK_COLUMNS, {"kind", "kind", KT_COLUMN_TEXT}, {"prio", "prio", KT_COLUMN_INTEGER}, KT_SOURCE_COLUMN};
static const struct kt_column interrupt_columns[] = {KT_SPAN_COLUMNS,
                                                     {"self_ns", "self", KT_COLUMN_DURATION},
                                                     KT_PLACE_COLUMNS,
                                                     {"kind", "kind", KT_COLUMN_TEXT},
                                                     {"number", "number", KT_COLUMN_INTEGER},
                                                     {"name", "name", KT_COLUMN_TEXT},
                                                     {"handled", "handled", KT_COLUMN_FLAG},
                                                     KT_SOURCE_COLUMN};

static kt_error *add_slice(const struct kt_slice *slice, const struct kt_receiver *to)
{
    struct kt_span_reader *reader = to->data;
    return ADD_SPAN(reader, &slice->span, TASK_CELLS(&slice->span), kt_priority_cell(slice->priority),
                    kt_text_cell(slice->left_as ? kt_task_state_name(slice->left_as) : NULL));
}

static kt_error *add_state(const struct kt_state *state, const struct kt_receiver *to)
{
    struct kt_span_reader *reader = to->data;
    return ADD_SPAN(reader, &state->span, TASK_CELLS(&state->span),
                    kt_text_cell(kt_task_state_name(state->state)));
}

static kt_error *add_delay(const struct kt_delay *delay, const struct kt_receiver *to)
{
    struct kt_span_reader *reader = to->data;
    return delay->invalid
               ? NULL
               : ADD_SPAN(reader, &delay->span, TASK_CELLS(&delay->span),
                          kt_text_cell(kt_delay_kind_name(delay->kind)), kt_priority_cell(delay->priority));
}

static kt_error *add_interrupt(const struct kt_interrupt *one, const struct kt_receiver *to)
{
    struct kt_span_reader *reader = to->data;
    if (one->span.outcome != KT_TIMED)
        return NULL;
    return ADD_SPAN(reader, &one->span, KT_SPAN_CELLS(&one->span),
                    kt_integer_cell(kt_interrupt_self_time(one)), KT_PLACE_CELLS(&one->span),
                    kt_text_cell(kt_irq_kind_name(one->kind)), kt_id_cell(one->number),
                    kt_text_cell(one->name), kt_integer_cell_if(one->result >= 0, one->result > 0));
}

static kt_error *open_scheduler(kt_trace *trace, const struct kt_filter *filters, size_t count,
                                struct kt_listener listener, void **opened)
{
    KT_TRY(
        kt_span_reader_open(trace, filters, count, (struct kt_subscription){.listener = listener}, opened));
    struct kt_span_reader *reader = *opened;
    if ((reader->has_ended = !kt_timeline_has(reader->pass.timeline, KT_FACT_BIT(KT_FACT_SWITCH))))
        kt_notice(&trace->notices, KT_WARNING,
                  "the scheduler's tables are empty without sched_switch events; record them with -e sched");
    return NULL;
}

static kt_error *open_slices(kt_trace *trace, const struct kt_filter *filters, size_t count, void **reader)
{
    return open_scheduler(trace, filters, count, (struct kt_listener){.slice = add_slice}, reader);
}

static kt_error *open_states(kt_trace *trace, const struct kt_filter *filters, size_t count, void **reader)
{
    return open_scheduler(trace, filters, count, (struct kt_listener){.state = add_state}, reader);
}

static kt_error *open_delays(kt_trace *trace, const struct kt_filter *filters, size_t count, void **reader)
{
    return open_scheduler(trace, filters, count, (struct kt_listener){.delay = add_delay}, reader);
}

static kt_error *open_interrupts(kt_trace *trace, const struct kt_filter *filters, size_t count,
                                 void **reader)
{
    return kt_span_reader_open(
        trace, filters, count,
        (struct kt_subscription){.listener.interrupt = add_interrupt, .needs_names = true}, reader);
}

const struct kt_provider kt_slices_provider = {
    "slices",
    "each stay of a task on a CPU; the task is null where it is unknown",
    KT_COLUMNS(slice_columns),
    open_slices,
    kt_span_reader_next,
    kt_span_reader_close};
const struct kt_provider kt_task_states_provider = {
    "task_states",
    "when each task was running, runnable, sleeping, blocked or unknown",
    KT_COLUMNS(state_columns),
    open_states,
    kt_span_reader_next,
    kt_span_reader_close};
const struct kt_provider kt_delays_provider = {
    "delays",
    "each measured wait for a CPU, after a wake-up or a preemption",
    KT_COLUMNS(delay_columns),
    open_delays,
    kt_span_reader_next,
    kt_span_reader_close};
const struct kt_provider kt_interrupts_provider = {"interrupts",
                                                   "each interrupt and softirq, from its entry to its exit",
                                                   KT_COLUMNS(interrupt_columns),
                                                   open_interrupts,
                                                   kt_span_reader_next,
                                                   kt_span_reader_close};

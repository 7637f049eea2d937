/* The model's slices, task states and delays, as tables. */
#include "analysis/reports/delays.h"
#include "analysis/reports/scheduling.h"

struct reader {
    struct kt_subject subject;
    struct kt_replay replay;
    struct kt_table *page;
};

#define SPAN_COLUMNS                                                                        \
    {"ts", "start", KT_COLUMN_TIME}, {"end_ns", "end", KT_COLUMN_TIME},                     \
        {"duration_ns", "duration", KT_COLUMN_DURATION}, {"cpu", "cpu", KT_COLUMN_INTEGER}, \
        {"pid", "pid", KT_COLUMN_INTEGER}, {"comm", "task", KT_COLUMN_TEXT},                \
    {                                                                                       \
        "task_id", "task id", KT_COLUMN_INTEGER                                             \
    }
#define SPAN_COLUMN_COUNT 7
#define OWN_COLUMN_LIMIT 4

static const struct kt_column slice_columns[] = {SPAN_COLUMNS,
                                                 {"prio", "prio", KT_COLUMN_INTEGER},
                                                 {"end_state", "left as", KT_COLUMN_TEXT},
                                                 KT_SOURCE_COLUMN};
static const struct kt_column state_columns[] = {
    SPAN_COLUMNS, {"state", "state", KT_COLUMN_TEXT}, KT_SOURCE_COLUMN};
static const struct kt_column delay_columns[] = {
    SPAN_COLUMNS, {"kind", "kind", KT_COLUMN_TEXT}, {"prio", "prio", KT_COLUMN_INTEGER}, KT_SOURCE_COLUMN};

struct span {
    int64_t start, end;
    int32_t cpu;
    const struct kt_task *task; /* or NULL */
    const struct kt_source *source;
};

static bool is_wanted(struct kt_subject *subject, const struct span *span)
{
    return span->end >= subject->from && span->start < subject->to &&
           kt_subject_has_cpu(subject, span->source, span->cpu) &&
           (span->task ? kt_subject_has_task(subject, span->task->is.pid, span->task->name)
                       : !subject->chooses_tasks);
}

static kt_error *add_span(struct reader *reader, const struct span *span, const struct kt_cell *own)
{
    const struct kt_task *task = span->task;
    size_t count = reader->page->column_count;
    if (!is_wanted(&reader->subject, span))
        return NULL;
    struct kt_cell cells[SPAN_COLUMN_COUNT + OWN_COLUMN_LIMIT] = {
        kt_integer_cell(span->start),
        kt_integer_cell(span->end),
        kt_integer_cell(kt_wrapping_sub(span->end, span->start)),
        kt_id_cell(span->cpu),
        kt_id_cell(task ? task->is.pid : -1),
        kt_text_cell(task ? task->name : NULL),
        task ? kt_count_cell(task->is.id) : KT_NO_CELL};
    memcpy(cells + SPAN_COLUMN_COUNT, own, (count - SPAN_COLUMN_COUNT - 1) * sizeof(*own));
    cells[count - 1] = kt_source_cell(reader->subject.trace, span->source);
    return kt_table_add(reader->page, cells, count);
}

static kt_error *handle_slice(const struct kt_slice *slice, void *data)
{
    struct reader *reader = data;
    struct kt_cell own[] = {kt_priority_cell(slice->priority),
                            kt_text_cell(slice->left_as ? kt_task_state_name(slice->left_as) : NULL)};
    if (reader->subject.events && !slice->chosen)
        return NULL;
    return add_span(reader, &(struct span){slice->start, slice->end, slice->cpu, slice->task, slice->source},
                    own);
}

static kt_error *handle_state(const struct kt_state_span *state, void *data)
{
    struct kt_cell own[] = {kt_text_cell(kt_task_state_name(state->state))};
    return add_span(
        data, &(struct span){state->start, state->end, state->cpu, state->task, state->task->source}, own);
}

static kt_error *handle_delay(const struct kt_delay *delay, void *data)
{
    struct kt_cell own[] = {kt_text_cell(kt_delay_kind_name(delay->kind)), kt_priority_cell(delay->priority)};
    if (delay->doubt != KT_SURE || !delay->chosen)
        return NULL;
    return add_span(
        data, &(struct span){delay->start, delay->end, delay->cpu, delay->task, delay->task->source}, own);
}

static kt_error *open_reader(kt_trace *trace, const struct kt_filter *filters, size_t count,
                             struct kt_sched_listener listener, void **opened)
{
    struct reader *reader = listener.data = *opened = calloc(1, sizeof(*reader));
    KT_NEED(reader);
    KT_TRY(kt_subject_open(&reader->subject, trace,
                           &(struct kt_query){filters, count, KT_NO_LIMIT, KT_NO_LIMIT, 0}));
    struct kt_replay_options options = {
        .from = reader->subject.from, .to = reader->subject.to, .listener = listener};
    KT_TRY(kt_replay_open(&reader->replay, &reader->subject, &options));
    if (!kt_replay_has(&reader->replay, KT_FACT_SWITCH)) {
        kt_notice(&trace->notices, KT_WARNING,
                  "the scheduler's tables are empty without sched_switch events; record them with -e sched");
        reader->replay.has_ended = true;
    }
    return NULL;
}

static kt_error *open_slices(kt_trace *trace, const struct kt_filter *filters, size_t count, void **reader)
{
    return open_reader(trace, filters, count, (struct kt_sched_listener){.slice = handle_slice}, reader);
}

static kt_error *open_states(kt_trace *trace, const struct kt_filter *filters, size_t count, void **reader)
{
    return open_reader(trace, filters, count, (struct kt_sched_listener){.state = handle_state}, reader);
}

static kt_error *open_delays(kt_trace *trace, const struct kt_filter *filters, size_t count, void **reader)
{
    return open_reader(trace, filters, count, (struct kt_sched_listener){.delay = handle_delay}, reader);
}

static kt_error *next_page(void *data, struct kt_table *page)
{
    struct reader *reader = data;
    reader->page = page;
    while (!reader->replay.has_ended && !page->cells.count)
        KT_TRY(kt_replay_step(&reader->replay));
    return NULL;
}

static void close_reader(void *data)
{
    struct reader *reader = data;
    kt_replay_close(&reader->replay);
    kt_subject_close(&reader->subject);
    free(reader);
}

const struct kt_provider kt_slices_provider = {
    .name = "slices",
    .summary = "each stay of a task on a CPU; the task is null where it is unknown",
    KT_COLUMNS(slice_columns),
    .open = open_slices,
    .next = next_page,
    .close = close_reader,
};

const struct kt_provider kt_task_states_provider = {
    .name = "task_states",
    .summary = "when each task was running, runnable, sleeping, blocked or unknown",
    KT_COLUMNS(state_columns),
    .open = open_states,
    .next = next_page,
    .close = close_reader,
};

const struct kt_provider kt_delays_provider = {
    .name = "delays",
    .summary = "each measured wait for a CPU, after a wake-up or a preemption",
    KT_COLUMNS(delay_columns),
    .open = open_delays,
    .next = next_page,
    .close = close_reader,
};

/* The table of interrupts, one row for each. */
#include "analysis/reports/interrupts.h"
#include "model/facts/values.h"

/* No interrupt has more events than this inside it, but for a softirq, which has few other softirqs. */
#define EVENTS_INSIDE 64
#define SOFTIRQ_EVENTS_INSIDE 8

struct reader {
    struct kt_interrupts interrupts;
    int64_t from;
    struct kt_table *page;
};

static const struct kt_column columns[] = {
    {"ts", "start", KT_COLUMN_TIME},
    {"end_ns", "end", KT_COLUMN_TIME},
    {"duration_ns", "duration", KT_COLUMN_DURATION},
    {"self_ns", "self", KT_COLUMN_DURATION},
    {"cpu", "cpu", KT_COLUMN_INTEGER},
    {"pid", "pid", KT_COLUMN_INTEGER},
    {"comm", "task", KT_COLUMN_TEXT},
    {"kind", "kind", KT_COLUMN_TEXT},
    {"number", "number", KT_COLUMN_INTEGER},
    {"name", "name", KT_COLUMN_TEXT},
    {"handled", "handled", KT_COLUMN_FLAG},
    KT_SOURCE_COLUMN,
};

static kt_error *add_row(const struct kt_interrupt *one, void *data)
{
    struct reader *reader = data;
    if (one->outcome != KT_TIMED || one->end < reader->from)
        return NULL;
    return KT_ADD_ROW(reader->page, kt_integer_cell(one->start), kt_integer_cell(one->end),
                      kt_integer_cell(one->end - one->start), kt_integer_cell(kt_interrupt_self_time(one)),
                      kt_id_cell(one->stream->cpu), kt_id_cell(one->pid), kt_text_cell(one->task),
                      kt_text_cell(kt_irq_kind_name(one->kind)), kt_id_cell(one->number),
                      kt_span_cell(one->name), kt_integer_cell_if(one->result >= 0, one->result > 0),
                      kt_source_cell(reader->interrupts.pass.trace, one->stream->source));
}

/* Lowers `*time` to that of the `count`th event that the pass finds in one stream, back from `from`. */
static kt_error *look_back(struct kt_pass *pass, size_t stream, int64_t from, size_t count, int64_t *time)
{
    struct kt_position start = {from, 0};
    kt_block_release(pass->scan, &pass->block);
    kt_scan_forget_selection(pass->scan);
    memset(pass->selection->layers[0].streams, 0, pass->trace->stream_count * sizeof(bool));
    pass->selection->layers[0].streams[stream] = pass->selection->layers[0].tests_every_event = true;
    KT_TRY(kt_scan_start(pass->scan, &(struct kt_scan_options){.selection = pass->selection,
                                                               .only_looks = true,
                                                               .start = &start,
                                                               .backwards = true}));
    do {
        KT_TRY(kt_scan_next(pass->scan, &pass->block, count));
        for (size_t i = 0; i < pass->block.rows.count; i++, count--) {
            const struct kt_row *row = &pass->block.rows.items[i];
            *time = KT_MIN(*time, row->job->batch.time[row->ordinal]);
        }
    } while (count && pass->block.rows.count);
    return NULL;
}

/* Moves `*time` back to before the entries of the interrupts of one class that may be open at `from`. */
static kt_error *find_entries(const struct reader *reader, struct kt_pass *probe, bool soft, int64_t *time)
{
    const struct kt_pass *pass = &reader->interrupts.pass;
    KT_TRY(kt_pass_open(probe, pass->trace, &(struct kt_query){.limit = KT_NO_LIMIT, .tail = KT_NO_LIMIT},
                        NULL, 0));
    kt_pass_want(probe, (enum kt_fact_kind[]){KT_FACT_IRQ_ENTRY, KT_FACT_IRQ_EXIT, KT_FACT_NONE});
    for (size_t id = 0; id < pass->trace->type_count; id++) {
        const kt_type *type = kt_trace_type(pass->trace, id);
        bool *is_wanted = &probe->selection->layers[0].types[id];
        KT_NEED(!*is_wanted || kt_type_load(type));
        *is_wanted = *is_wanted && (type->fact.irq == KT_IRQ_SOFT) == soft;
    }
    for (size_t stream = 0; stream < pass->trace->stream_count; stream++)
        if (pass->selection->layers[0].streams[stream])
            KT_TRY(
                look_back(probe, stream, reader->from, soft ? SOFTIRQ_EVENTS_INSIDE : EVENTS_INSIDE, time));
    return NULL;
}

static kt_error *open_reader(kt_trace *trace, const struct kt_filter *filters, size_t count, void **opened)
{
    struct reader *reader = *opened = calloc(1, sizeof(*reader));
    KT_NEED(reader);
    struct kt_pass *pass = &reader->interrupts.pass;
    reader->interrupts = (struct kt_interrupts){.take = add_row, .data = reader};
    KT_TRY(kt_interrupts_open(&reader->interrupts, trace,
                              &(struct kt_query){filters, count, KT_NO_LIMIT, KT_NO_LIMIT, 0}));
    int64_t first = reader->from = pass->window.first;
    for (int soft = 0; soft < 2 && reader->from > INT64_MIN && trace->type_count; soft++) {
        struct kt_pass probe;
        kt_error *error = find_entries(reader, &probe, soft, &first);
        kt_pass_close(&probe);
        KT_TRY(error);
        kt_pass_move_window(pass, first);
    }
    return kt_pass_start(pass, true);
}

static kt_error *next_page(void *data, struct kt_table *page)
{
    struct reader *reader = data;
    reader->page = page;
    while (!page->cells.count && !reader->interrupts.has_ended)
        KT_TRY(kt_interrupts_step(&reader->interrupts));
    return NULL;
}

static void close_reader(void *data)
{
    struct reader *reader = data;
    kt_interrupts_close(&reader->interrupts);
    free(reader);
}

const struct kt_provider kt_interrupts_provider = {
    .name = "interrupts",
    .summary = "each interrupt and softirq, from its entry to its exit",
    KT_COLUMNS(columns),
    .open = open_reader,
    .next = next_page,
    .close = close_reader,
};

#include "analysis/reports/reports.h"

struct reader {
    struct kt_results results;
    struct kt_block block;
};

static const struct kt_column columns[] = {
    {"ts", "time", KT_COLUMN_TIME},       {"cpu", "cpu", KT_COLUMN_INTEGER},
    {"lost", "lost", KT_COLUMN_INTEGER},  {"damage", "damage", KT_COLUMN_TEXT},
    {"buffer", "buffer", KT_COLUMN_TEXT}, KT_SOURCE_COLUMN,
};

/* With every event left out, gaps remain, and the index leads straight to their chunks. */
static kt_error *open_reader(kt_trace *trace, const struct kt_filter *filters, size_t count, void **opened)
{
    struct reader *reader = *opened = calloc(1, sizeof(*reader));
    KT_NEED(reader);
    struct kt_filter *narrowed = calloc(count + 1, sizeof(*narrowed));
    KT_NEED(narrowed);
    for (size_t i = 0; i < count; i++)
        narrowed[i] = filters[i];
    narrowed[count] = (struct kt_filter){KT_FILTER_NOT_EVENT, "*", 0};
    struct kt_query query = {narrowed, count + !!trace->type_count, KT_NO_LIMIT, KT_NO_LIMIT, 0};
    kt_error *error = kt_results_open(&reader->results, trace, &query);
    free(narrowed);
    return error ? error : kt_results_start(&reader->results, false, false);
}

static kt_error *next_page(void *data, struct kt_table *page)
{
    struct reader *reader = data;
    KT_TRY(kt_results_next(&reader->results, &reader->block));
    for (size_t i = 0; i < reader->block.rows.count; i++) {
        kt_event event;
        kt_row_event(&reader->block.rows.items[i], NULL, &event);
        const struct kt_source *source = event.stream->source;
        KT_TRY(KT_ADD_ROW(page, kt_integer_cell(event.time), kt_id_cell(event.stream->cpu),
                          kt_id_cell(kt_event_lost(&event)), kt_text_cell(kt_event_damage(&event)),
                          kt_text_cell(source->buffers.items[event.stream->buffer].name),
                          kt_source_cell(reader->results.trace, source)));
    }
    return NULL;
}

static void close_reader(void *data)
{
    struct reader *reader = data;
    kt_block_free(reader->results.scan, &reader->block);
    kt_results_close(&reader->results);
    free(reader);
}

const struct kt_provider kt_gaps_provider = {
    .name = "gaps",
    .summary = "where events were lost, or the input is damaged",
    KT_COLUMNS(columns),
    .open = open_reader,
    .next = next_page,
    .close = close_reader,
};

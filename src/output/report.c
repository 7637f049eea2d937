#include "output/report.h"

#include "base/text/escape.h"
#include "output/babeltrace_block.h"
#include "output/text_block.h"

/* With more, a block keeps its text's memory, since spare buffers for each thread would take three times as
 * much. */
#define THREADS_WITH_SPARE_TEXTS 4

/* A block of rows on its way to becoming text. */
struct output_block {
    struct kt_queue_item item;
    struct kt_block block;
    KT_VECTOR(struct kt_line_state) line_states;
    struct kt_instant before; /* in Babeltrace's style, the last time before its first line */
    struct kt_buffer text, warnings;
    unsigned writer; /* the worker that wrote the text */
};

struct report {
    struct kt_results *results;
    struct kt_printer printer;
    kt_report_sink *sink;
    kt_report_refill *refill;
    void *data;
    struct kt_instant last;
    struct kt_queue outputs;
    struct kt_block first_rows;
    struct kt_buffer opening;
};

static void put_data_lines(const struct kt_printer *printer, const struct output_block *output,
                           struct kt_scratch *scratch, struct kt_buffer *text)
{
    kt_event events[KT_DATA_LINE_GROUP];
    for (size_t done = 0, count; done < output->block.rows.count; done += count) {
        count = KT_MIN(output->block.rows.count - done, KT_COUNT(events));
        for (size_t i = 0; i < count; i++) {
            kt_row_prefetch(&output->block.rows.items[done + i]);
            kt_row_event(&output->block.rows.items[done + i], scratch, &events[i]);
            kt_prefetch(events[i].payload.data, 0);
            kt_prefetch(events[i].payload.data, 63);
        }
        (printer->options.style == KT_STYLE_JSON ? kt_put_json_lines : kt_put_csv_lines)(printer, events,
                                                                                         count, text);
    }
}

static kt_error *format_block(void *item, unsigned worker_index, void *data)
{
    struct output_block *output = item;
    const struct report *report = data;
    const struct kt_printer *printer = &report->printer;
    struct kt_worker *worker = kt_scan_worker(report->results->scan, worker_index);
    /* A local, since the block shares a cache line with its neighbour, which another thread is filling. */
    struct kt_buffer text = output->text.data ? output->text : kt_text_freelist_get(&worker->texts);
    text.size = output->warnings.size = 0;
    if (kt_style_is_text(printer->options.style))
        kt_put_text_block(printer, &output->block,
                          output->line_states.count ? output->line_states.items : NULL, &worker->scratch,
                          &text);
    else if (printer->options.style == KT_STYLE_BABELTRACE)
        kt_put_babeltrace_block(printer, &output->block, output->before, &worker->scratch, &text,
                                printer->options.warn ? &output->warnings : &text);
    else
        put_data_lines(printer, output, &worker->scratch, &text);
    output->text = text;
    output->writer = worker_index;
    KT_NEED(!text.failed && !output->warnings.failed);
    return kt_worker_check(worker, &report->results->trace->notices);
}

static void pass_on_time(struct report *report, struct output_block *output)
{
    output->before = report->last;
    for (size_t i = output->block.rows.count; i-- > 0;) {
        kt_event event;
        kt_row_event(&output->block.rows.items[i], NULL, &event);
        if (event.type && !event.type->is_timeless) {
            report->last = kt_instant_of(&event);
            return;
        }
    }
}

/* What a line takes from the lines before it: the time of the last, and the depth of its function. */
static kt_error *follow_lines(void *item, unsigned worker_index, void *data)
{
    struct output_block *output = item;
    struct report *report = data;
    const struct kt_block *block = &output->block;
    (void)worker_index;
    if (report->printer.options.style == KT_STYLE_BABELTRACE)
        pass_on_time(report, output);
    output->line_states.count = 0;
    if (!kt_printer_needs_line_states(&report->printer, block->actions & KT_CALL,
                                      block->actions & (KT_ENTERS | KT_LEAVES)))
        return NULL;
    KT_NEED(KT_RESERVE(&output->line_states, block->rows.count));
    for (size_t i = 0; i < block->rows.count; i++) {
        struct kt_line line;
        kt_event exit;
        kt_row_line(&block->rows.items[i], NULL, &line, &exit);
        KT_TRY(kt_printer_line_state(&report->printer, &line,
                                     &output->line_states.items[output->line_states.count++]));
    }
    return NULL;
}

static void free_output(void *item, void *data)
{
    struct output_block *output = item;
    kt_block_free(((struct report *)data)->results->scan, &output->block);
    kt_buffer_free(&output->text);
    kt_buffer_free(&output->warnings);
    free(output->line_states.items);
}

static kt_error *deliver_oldest(struct report *report)
{
    struct kt_scan *scan = report->results->scan;
    struct output_block *output;
    KT_TRY(kt_queue_pop(&report->outputs, (void **)&output));
    kt_block_release(scan, &output->block);
    KT_TRY(report->sink(kt_buffer_since(&output->text, 0), report->data));
    if (report->results->trace->threads <= THREADS_WITH_SPARE_TEXTS)
        kt_text_freelist_put(&kt_scan_worker(scan, output->writer)->texts, &output->text);
    return output->warnings.size
               ? report->printer.options.warn(kt_buffer_since(&output->warnings, 0), report->data)
               : NULL;
}

static kt_error *run_blocks(struct report *report)
{
    for (;;) {
        while (kt_queue_should_pop(&report->outputs))
            KT_TRY(deliver_oldest(report));
        struct output_block *output = kt_queue_item(&report->outputs, report->outputs.count);
        KT_TRY(kt_results_next(report->results, &output->block));
        if (!output->block.rows.count)
            break;
        kt_queue_submit(&report->outputs);
    }
    while (report->outputs.count)
        KT_TRY(deliver_oldest(report));
    return NULL;
}

/* A file does not say which tracer was on, so the first events, whatever the selection, have to. */
static kt_error *look_for_graphs(struct report *report)
{
    struct kt_scan *scan = report->results->scan;
    struct kt_block *block = &report->first_rows;
    KT_TRY(kt_scan_start(scan, &(struct kt_scan_options){.only_looks = true}));
    for (size_t left = KT_BLOCK_ROWS; left; left -= block->rows.count) {
        KT_TRY(kt_scan_next(scan, block, left));
        if (!block->rows.count)
            break;
        for (size_t i = 0; i < block->rows.count; i++) {
            kt_event event;
            kt_row_event(&block->rows.items[i], NULL, &event);
            kt_printer_expect_graph(&report->printer, &event);
        }
    }
    kt_block_release(scan, block);
    return NULL;
}

static kt_error *deliver_buffer(struct report *report, struct kt_buffer *text)
{
    kt_error *error = text->failed ? kt_no_memory() : report->sink(kt_buffer_since(text, 0), report->data);
    kt_buffer_free(text);
    return error;
}

static kt_error *handle_report_text(struct kt_span text, void *data)
{
    struct report *report = data;
    kt_put_span(&report->opening, text);
    kt_escape_controls(&report->opening, 0);
    return deliver_buffer(report, &report->opening);
}

static kt_error *put_opening(struct report *report)
{
    kt_trace *trace = report->results->trace;
    kt_put_header(&report->printer, &report->opening);
    KT_TRY(deliver_buffer(report, &report->opening));
    for (struct kt_source *source = trace->sources; source < trace->sources + trace->source_count; source++) {
        if (source->has_report && kt_style_is_text(report->printer.options.style) &&
            kt_results_are_everything(report->results))
            KT_TRY(source->format->read_report(source, handle_report_text, report));
        else if (source->has_report)
            KT_SOURCE_NOTICE(
                source, KT_WARNING,
                "its latency report is text, not events: only a text style with no selection shows it");
    }
    return NULL;
}

/* With one type selected, a table can have a column for each of its fields. */
static const kt_type *only_type(const struct kt_results *results)
{
    const kt_type *only = NULL;
    for (size_t id = 0; results->selection && !results->query.context && id < results->trace->type_count;
         id++) {
        if (!results->selection->layers[0].types[id])
            continue;
        if (only)
            return NULL;
        only = kt_trace_type(results->trace, id);
    }
    return only;
}

/* Babeltrace prints a CTF event's own fields and nothing else. */
static bool shows_names(const kt_trace *trace, enum kt_style style)
{
    return style != KT_STYLE_BABELTRACE || kt_default_style(trace->sources, trace->source_count) != style;
}

static kt_error *run(struct report *report, struct kt_line_options options)
{
    struct kt_results *results = report->results;
    kt_trace *trace = results->trace;
    options.selected_streams = results->selection ? results->selection->layers[0].streams : NULL;
    options.csv_type = only_type(results);
    KT_TRY(kt_printer_init(&report->printer, trace->sources, trace->source_count, &options));
    KT_TRY(put_opening(report));
    for (bool more = true; more;) {
        if (options.style == KT_STYLE_KERNEL)
            KT_TRY(look_for_graphs(report));
        KT_TRY(kt_results_start(results, shows_names(trace, options.style), kt_style_is_text(options.style)));
        KT_TRY(run_blocks(report));
        more = report->refill;
        if (more)
            KT_TRY(report->refill(report->data, &more));
    }
    return NULL;
}

kt_error *kt_report(struct kt_results *results, struct kt_line_options options, kt_report_sink *sink,
                    void *data)
{
    return kt_report_live(results, options, sink, NULL, data);
}

kt_error *kt_report_live(struct kt_results *results, struct kt_line_options options, kt_report_sink *sink,
                         kt_report_refill *refill, void *data)
{
    struct report report = {.results = results, .sink = sink, .refill = refill, .data = data};
    struct kt_queue_steps steps = {
        sizeof(struct output_block), NULL, follow_lines, format_block, free_output, &report};
    kt_error *error = kt_queue_init(&report.outputs, kt_scan_pool(results->scan),
                                    kt_queue_capacity_for(results->trace->threads), &steps);
    if (!error)
        error = run(&report, options);
    kt_queue_free(&report.outputs);
    kt_block_free(results->scan, &report.first_rows);
    kt_printer_free(&report.printer);
    return error;
}

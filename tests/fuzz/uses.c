/* What is done with a trace that opened. Errors are expected; only crashes, leaks and excess are findings. */
#include "analysis/provider.h"
#include "base/io/folder.h"
#include "engine/query/summary.h"
#include "formats/ctf/writer/sink.h"
#include "formats/ftrace/format_file.h"
#include "formats/ftrace/ring/page_explain.h"
#include "formats/tracedat/tracedat.h"
#include "fuzz.h"
#include "output/convert.h"
#include "output/export/perfetto.h"
#include "output/report.h"
#include "output/tables/table_output.h"

#include <kestrace/cursor.h>

#define EVENT_LIMIT 200
#define STEP_LIMIT 20
#define ITEM_LIMIT 4

struct use {
    struct fuzz_case *one;
    kt_trace *trace;
    struct kt_query query;
    size_t variant;
};

static kt_error *discard(struct kt_span text, void *data)
{
    (void)text, (void)data;
    return NULL;
}

static const struct kt_line_options styles[] = {
    {.style = KT_STYLE_TRACE_CMD},
    {.style = KT_STYLE_TRACE_CMD, .latency_flags = true, .raw_fields = true, .time_differences = true},
    {.style = KT_STYLE_KERNEL},
    {.style = KT_STYLE_JSON},
    {.style = KT_STYLE_CSV},
    {.style = KT_STYLE_BABELTRACE, .clock_gmt = true, .clock_date = true},
    {.style = KT_STYLE_BABELTRACE, .clock_cycles = true, .warn = discard},
};

static const struct kt_sink_format *const sinks[] = {&kt_tracedat_sink, &kt_ctf_sink, &kt_ctf2_sink,
                                                     &kt_perfetto_sink, &kt_chrome_sink};

static kt_error *print(const struct use *use, struct kt_line_options options)
{
    struct kt_results results = {0};
    struct kt_query query = use->query;
    query.limit = EVENT_LIMIT;
    kt_error *error = kt_results_open(&results, use->trace, &query);
    if (!error)
        error = kt_report(&results, options, discard, NULL);
    kt_results_close(&results);
    return error;
}

static kt_error *print_in_style(const struct use *use)
{
    return print(use, styles[use->variant]);
}

static kt_error *convert(const struct use *use)
{
    const struct kt_sink_format *sink = sinks[use->variant];
    struct kt_conversion conversion = {.format = sink,
                                       .path = kt_path_join(&use->one->arena, use->one->folder, sink->name),
                                       .options.uncompressed = true};
    struct kt_results results = {0};
    kt_error *error = kt_results_open(&results, use->trace, &use->query);
    if (!error)
        error = kt_convert(&results, &conversion);
    kt_results_close(&results);
    return error;
}

static kt_error *summarise(const struct use *use)
{
    struct kt_results results = {0};
    struct kt_summary summary = {0};
    kt_error *error = kt_results_open(&results, use->trace, &use->query);
    if (!error)
        error = kt_summarise(&results, &summary);
    kt_summary_free(&summary);
    kt_results_close(&results);
    for (size_t i = 0; !error && i < use->trace->source_count; i++) {
        struct kt_source *source = &use->trace->sources[i];
        if (source->format->read_skipped)
            error = source->format->read_skipped(source, discard, NULL);
    }
    return error;
}

static void visit_value(const kt_value *value)
{
    kt_value_label(value, 0);
    for (size_t i = 0; i < KT_MIN(value->count, ITEM_LIMIT); i++) {
        kt_value item = kt_value_item(value, value->count - 1 - i);
        visit_value(&item);
    }
}

static void visit_event(const kt_event *event)
{
    char text[100];
    const kt_type *type = kt_event_type(event);
    kt_event_text(event, KT_TEXT_DUMP, text, sizeof(text));
    kt_event_text(event, KT_TEXT_AUX, text, sizeof(text));
    for (size_t i = 0; type && i < kt_type_field_count(type); i++) {
        kt_value value = kt_event_value(event, kt_type_field(type, i));
        visit_value(&value);
    }
}

static kt_error *step_around(kt_cursor *cursor)
{
    const kt_event *event = NULL;
    uint64_t number, ref = 0;
    KT_TRY(kt_cursor_seek_time(cursor, INT64_MAX));
    for (unsigned step = 0; step < STEP_LIMIT; step++) {
        KT_TRY(kt_cursor_previous(cursor, &event));
        if (!event)
            break;
        visit_event(event);
        ref = kt_event_ref(event);
    }
    KT_TRY(kt_cursor_number(cursor, &number));
    KT_TRY(kt_cursor_seek_number(cursor, number / 2));
    KT_TRY(kt_cursor_next(cursor, &event));
    return kt_cursor_fetch(cursor, ref, &event);
}

static kt_error *walk(const struct use *use)
{
    kt_cursor *cursor;
    KT_TRY(kt_cursor_open(use->trace, NULL, &cursor));
    kt_error *error = step_around(cursor);
    kt_cursor_close(cursor);
    return error;
}

static kt_error *analyse(const struct use *use)
{
    static const char *const names[] = {"latency", "top", "irq", "syscalls", "funcs"};
    const struct kt_analysis *analysis;
    struct kt_answer answer = {0};
    struct kt_buffer text = {0};
    require(!kt_find_analysis(names[use->variant], &analysis));
    kt_error *error = kt_analyse(
        analysis, &(struct kt_analysis_request){.trace = use->trace, .query = use->query}, &answer);
    if (!error)
        kt_put_answer(&text, &answer, NULL, KT_FORM_TEXT);
    kt_buffer_free(&text);
    kt_answer_free(&answer);
    return error;
}

static kt_error *explain_page(const struct kt_pages *pages, size_t start, struct kt_span bytes, void *stream)
{
    struct kt_scratch scratch = {0};
    struct kt_buffer text = {0};
    (void)start;
    kt_error *error = kt_explain_page(stream, bytes, pages->page_size, &scratch, &text, &(bool){false});
    kt_buffer_free(&text);
    kt_scratch_free(&scratch);
    return error;
}

/* Those in the first chunk of the first stream. */
static kt_error *explain_pages(const struct use *use)
{
    struct kt_source *source = use->trace->sources;
    if (source->dialect->load_type != kt_format_file_load || !source->streams.count)
        return NULL;
    struct kt_stream *stream = source->streams.items;
    struct kt_chunk chunk = {0};
    struct kt_scratch scratch = {0};
    struct kt_batch batch = {0};
    bool found;
    kt_ftrace_of(source)->page_watcher = (struct kt_page_watcher){explain_page, stream};
    kt_error *error = source->format->next_chunk(source, stream->lane, &chunk, &found);
    if (!error && found)
        error = source->format->decode(source, stream->lane, &chunk, &scratch, &batch);
    kt_ftrace_of(source)->page_watcher = (struct kt_page_watcher){0};
    kt_batch_free(&batch);
    kt_scratch_free(&scratch);
    return error;
}

void use_dump(kt_trace *trace)
{
    kt_error_free(explain_pages(&(struct use){.trace = trace}));
}

static const struct {
    kt_error *(*run)(const struct use *use);
    size_t variants;
} uses[] = {{print_in_style, KT_COUNT(styles)}, {walk, 1},   {summarise, 1}, {explain_pages, 1},
            {convert, KT_COUNT(sinks)},         {analyse, 5}};

/* It is printed, and for speed has only one other use: the choice picks a kind of use, and then a variant. */
void use_trace(struct fuzz_case *one, kt_trace *trace, const struct kt_query *query)
{
    struct use use = {one, trace, *query, 0};
    enum kt_style style = kt_default_style(trace->sources, trace->source_count);
    kt_error *error = print(&use, (struct kt_line_options){.style = style, .no_short_forms = true});
    bool is_misuse = error && kt_error_cause(error) == KT_BAD_USAGE;
    kt_error_free(error);
    for (size_t i = 0; !is_misuse && i < KT_COUNT(uses); i++)
        for (use.variant = 0; use.variant < uses[i].variants; use.variant++)
            if (one->choice == EVERY_USE || (one->choice % KT_COUNT(uses) == i &&
                                             one->choice / KT_COUNT(uses) % uses[i].variants == use.variant))
                kt_error_free(uses[i].run(&use));
}

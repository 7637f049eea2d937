#include "formats/text/text.h"

#include "formats/text/fields.h"
#include "formats/text/parse/graph.h"
#include "formats/text/parse/header.h"
#include "formats/text/survey/cache.h"
#include "formats/text/survey/survey.h"
#include "formats/text/unwrap.h"
#include "model/spool.h"

#include <inttypes.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool has_trace_line(struct kt_span start)
{
    kt_consume(&start, BYTE_ORDER_MARK);
    while (start.size) {
        struct kt_text_line line;
        struct kt_span bytes = kt_consume_line(&start);
        kt_text_line_parse(bytes, false, &line);
        if (line.role >= KT_LINE_LOSS ||
            (line.role == KT_LINE_HEADER &&
             (kt_span_starts(kt_span_trim(line.body), "# tracer: ") || kt_span_starts(line.body, "cpus="))))
            return true;
    }
    return false;
}

static bool is_likely(struct kt_span start)
{
    return kt_text_is_wrapped(start) || has_trace_line(start);
}

/* A trace can lie any way into a log, so all text is taken that goes on past what is seen. */
static bool probe(struct kt_span start)
{
    size_t controls = 0;
    for (size_t i = 0; i < start.size; i++)
        controls += (uint8_t)start.data[i] < ' ' && !kt_is_space(start.data[i]) && start.data[i] != '\033';
    return is_likely(start) || (start.size == KT_INPUT_START_SIZE && controls < start.size / 256 &&
                                memchr(start.data, '\n', start.size));
}

static kt_error *walk_chunk(struct kt_walk *walk, const struct kt_text_chunk *chunk, struct kt_buffer *bytes)
{
    struct kt_text_file *text = walk->text;
    struct kt_file notes = {
        .path = "the notes on a text trace", .size = chunk->state_at + chunk->state_size, .fd = text->notes};
    bytes->size = 0;
    if (walk->graph) {
        KT_TRY(kt_file_read(&notes, chunk->state_at, chunk->state_size, bytes));
        KT_TRY(kt_graph_restore(walk->graph, text, kt_buffer_since(bytes, 0)));
        bytes->size = 0;
    }
    kt_error *shortfall = kt_input_read(&text->source->input, chunk->offset, chunk->size, bytes);
    /* Of a file that shrank, the whole lines are still good. */
    while (shortfall && bytes->size && bytes->data[bytes->size - 1] != '\n')
        bytes->size--;
    walk->ends_input = chunk->offset + bytes->size == text->source->input.size;
    return kt_either_error(kt_walk_block(walk, kt_buffer_since(bytes, 0)), shortfall);
}

/* `walk` has its text, its batch and whatever else the caller wants. */
static kt_error *read_chunk(struct kt_walk walk, size_t number, struct kt_buffer *bytes)
{
    struct kt_graph graph = {0};
    const struct kt_text_chunk *chunk = &walk.text->chunks.items[number];
    walk.graph = chunk->state_size ? &graph : NULL;
    kt_error *error = walk_chunk(&walk, chunk, bytes);
    kt_graph_free(&graph);
    return error;
}

static kt_error *fill_spool(struct kt_text_file *text)
{
    struct kt_batch batch = {0};
    struct kt_buffer bytes = {0};
    kt_error *error = kt_spool_create(&text->spool);
    for (size_t i = 0; !error && i < text->chunks.count; i++) {
        kt_batch_clear(&batch);
        error = read_chunk((struct kt_walk){.text = text, .batch = &batch}, i, &bytes);
        if (!(error = kt_batch_add_shrinkage(&batch, text->source->input.name, error)))
            error = kt_spool_add(text->spool, &batch);
    }
    kt_batch_free(&batch);
    kt_buffer_free(&bytes);
    KT_TRY(error);
    return kt_spool_finish(text->spool);
}

/* Not when it opens, since the totals need no order. */
static kt_error *require_spool(struct kt_text_file *text)
{
    pthread_mutex_lock(&text->spool_lock);
    kt_error *error = text->spool ? NULL : fill_spool(text);
    if (error) {
        kt_spool_free(text->spool);
        text->spool = NULL;
    }
    pthread_mutex_unlock(&text->spool_lock);
    return error;
}

static void give_notices(const struct kt_text_file *text)
{
    const struct kt_source *source = text->source;
    uint64_t others = text->totals.skipped - text->totals.is_cut;
    if (others)
        KT_SOURCE_NOTICE(source, KT_WARNING, "%" PRIu64 " %s; 'kestrace info --skipped' shows %s", others,
                         others == 1 ? "line is no event" : "lines are no events",
                         others == 1 ? "it" : "them");
    if (text->totals.is_cut)
        KT_SOURCE_NOTICE(source, KT_WARNING, "its last line is cut short, and is left out");
    else if (text->totals.ends_unended)
        KT_SOURCE_NOTICE(source, KT_WARNING,
                         "its last line has no newline, so its last value may be cut short");
    if (text->totals.is_unsorted)
        KT_SOURCE_NOTICE(source, KT_WARNING, "its lines are not in order of time, and were sorted");
    if (strcmp(source->buffers.items[0].clock, "durations") == 0)
        KT_SOURCE_NOTICE(
            source, KT_WARNING,
            "its graph has no time column: durations are exact, but times are only their running sum");
}

static kt_error *read_catalogue(struct kt_text_file *text, struct kt_buffer *bytes)
{
    KT_TRY(kt_input_read(&text->source->input, 0, KT_INPUT_START_SIZE, bytes));
    struct kt_span start = kt_buffer_since(bytes, 0);
    text->start = kt_span_starts(start, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    text->bare_calls = kt_span_after(start, "# tracer: function_graph").data;
    bytes->size = 0;
    if (!kt_survey_cache_find(text, bytes))
        KT_TRY(kt_text_survey(text, bytes));
    return kt_catalogue_read(text, kt_buffer_since(bytes, 0));
}

static kt_error *open_text(struct kt_source *source)
{
    struct kt_text_file *text = source->format_data = calloc(1, sizeof(*text));
    KT_NEED(text);
    text->source = source;
    text->notes = -1;
    pthread_mutex_init(&text->spool_lock, NULL);
    source->dialect = &kt_text_dialect;
    source->big_endian = KT_HOST_BIG_ENDIAN;
    KT_TRY(kt_text_unwrap(source));
    struct kt_buffer bytes = {0};
    kt_error *error = read_catalogue(text, &bytes);
    kt_buffer_free(&bytes);
    KT_TRY(error);
    source->skipped = text->totals.skipped;
    source->skipped_name = "lines that are no events";
    bool has_header;
    KT_TRY(kt_text_header_read(source, kt_buffer_since(&text->header, 0), &has_header));
    if (!text->streams.count && !has_header)
        return kt_fail(
            KT_BAD_INPUT,
            "at byte 0: not a trace in a format that kestrace reads: it is text, but no line is an ftrace event");
    give_notices(text);
    return NULL;
}

static void close_text(struct kt_source *source)
{
    struct kt_text_file *text = kt_text_of(source);
    if (!text)
        return;
    kt_catalogue_clear(text);
    if (text->notes >= 0)
        close(text->notes);
    kt_spool_free(text->spool);
    pthread_mutex_destroy(&text->spool_lock);
    kt_buffer_free(&text->header);
    free(text->chunks.items);
    free(text->tasks.items);
    free((void *)text->kinds.items);
    free(text->streams.items);
    kt_map_free(&text->kind_of_name);
    kt_map_free(&text->stream_of_key);
    kt_text_symbols_free(&text->symbols);
    free(text);
}

static kt_error *next_chunk(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                            bool *found)
{
    struct kt_text_file *text = kt_text_of(source);
    uint64_t number = chunk->size ? chunk->state[0] + 1 : 0;
    (void)lane;
    if (text->totals.needs_spool) {
        KT_TRY(require_spool(text));
        *found = kt_spool_next_chunk(text->spool, chunk);
    } else if ((*found = number < text->chunks.count)) {
        *chunk =
            (struct kt_chunk){text->chunks.items[number].offset, text->chunks.items[number].size, {number}};
    }
    return NULL;
}

static kt_error *decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch)
{
    struct kt_text_file *text = kt_text_of(source);
    (void)lane;
    if (text->totals.needs_spool) {
        KT_TRY(require_spool(text));
        return kt_spool_decode(text->spool, source, chunk, batch);
    }
    if (chunk->state[0] >= text->chunks.count)
        return kt_fail(KT_SYSTEM, "%s: the file changed while it was being read", source->input.name);
    kt_error *error =
        read_chunk((struct kt_walk){.text = text, .batch = batch}, (size_t)chunk->state[0], &scratch->packed);
    if (text->totals.is_unsorted)
        error = kt_either_error(kt_batch_sort(batch), error);
    return kt_batch_add_shrinkage(batch, source->input.name, error);
}

static kt_error *read_skipped(struct kt_source *source, kt_report_sink *take, void *data)
{
    struct kt_text_file *text = kt_text_of(source);
    struct kt_batch batch = {.only_counted = true};
    struct kt_buffer bytes = {0}, lines = {0};
    kt_error *error = NULL;
    for (size_t i = 0; !error && source->skipped && i < text->chunks.count; i++) {
        kt_batch_clear(&batch);
        lines.size = 0;
        if (!(error =
                  read_chunk((struct kt_walk){.text = text, .batch = &batch, .skipped = &lines}, i, &bytes)))
            error = lines.failed ? kt_no_memory() : take(kt_buffer_since(&lines, 0), data);
    }
    kt_batch_free(&batch);
    kt_buffer_free(&bytes);
    kt_buffer_free(&lines);
    return error;
}

const struct kt_format kt_text_format = {
    .name = "text",
    .probe = probe,
    .is_likely = is_likely,
    .open = open_text,
    .close = close_text,
    .next_chunk = next_chunk,
    .decode = decode,
    .count_all = kt_catalogue_count_all,
    .read_skipped = read_skipped,
};

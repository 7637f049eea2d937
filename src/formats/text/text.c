#include "formats/text/text.h"

#include "formats/text/fields.h"
#include "formats/text/parse/header.h"
#include "formats/text/survey/graph_join.h"
#include "formats/text/survey/survey.h"
#include "formats/text/unwrap/unwrap.h"
#include "model/spool.h"

#include <inttypes.h>

static bool has_trace_line(struct kt_span start)
{
    char padded[KT_INPUT_START_SIZE + KT_BUFFER_SLACK] = "";
    bool is_text = !memchr(start.data, '\0', start.size);
    start.size = KT_MIN(start.size, KT_INPUT_START_SIZE);
    start.data = memcpy(padded, start.data, start.size);
    kt_consume(&start, KT_BYTE_ORDER_MARK);
    while (start.size) {
        struct kt_text_line line;
        struct kt_span bytes = kt_consume_line(&start);
        kt_text_line_parse(bytes, false, &line, &(struct kt_call_text){0});
        if (line.role >= KT_LINE_LOSS || (is_text && line.role == KT_LINE_BROKEN) ||
            (line.role == KT_LINE_HEADER && kt_text_header_starts(line.body)))
            return true;
    }
    return false;
}

static bool is_babeltrace_text(struct kt_span start)
{
    return kt_span_starts(start, "[") &&
           (kt_span_after(start, "] (+?.").data || kt_span_after(start, ": { cpu_id = ").data);
}

static bool is_likely(struct kt_span start)
{
    return kt_text_is_wrapped(start) || has_trace_line(start);
}

/* A trace can lie any way into a log, so all text is taken that goes on past what is seen, or that colours
 * may hide one in. */
static bool probe(struct kt_span start)
{
    size_t controls = 0;
    for (size_t i = 0; i < start.size; i++)
        controls += (uint8_t)start.data[i] < ' ' && !kt_is_space(start.data[i]) && start.data[i] != '\033';
    return is_likely(start) || kt_text_is_json(start) || is_babeltrace_text(start) ||
           ((start.size == KT_INPUT_START_SIZE || memchr(start.data, '\033', start.size)) &&
            controls <= start.size / 256 && memchr(start.data, '\n', start.size));
}

static kt_error *walk_chunk(struct kt_walk *walk, const struct kt_text_chunk *chunk, struct kt_buffer *bytes)
{
    struct kt_text_file *text = walk->text;
    bytes->size = 0;
    if (chunk->state.size) {
        if (!kt_cache_read(&text->cache, chunk->state, bytes))
            return bytes->failed ? kt_no_memory()
                                 : kt_fail(KT_SYSTEM, "%s: its file in the cache cannot be read back",
                                           text->source->input.name);
        KT_TRY(kt_graph_restore(walk->graph, text, kt_buffer_since(bytes, 0)));
        bytes->size = 0;
    }
    KT_NEED(kt_buffer_reserve(bytes, (size_t)chunk->size + KT_TEXT_SLACK));
    kt_error *shortfall = kt_input_read(&text->source->input, chunk->offset, chunk->size, bytes);
    /* Of a file that shrank, the whole lines are still good. */
    while (shortfall && bytes->size && bytes->data[bytes->size - 1] != '\n')
        bytes->size--;
    walk->ends_input = chunk->offset + bytes->size == text->source->input.size;
    return kt_either_error(bytes->size ? kt_walk_block(walk, kt_buffer_since(bytes, 0)) : NULL, shortfall);
}

/* Into an empty batch, by way of `bytes`. `skipped`, if it is set, gets the lines that are no events. */
static kt_error *read_chunk(struct kt_text_file *text, size_t number, struct kt_buffer *bytes,
                            struct kt_batch *batch, struct kt_buffer *skipped)
{
    struct kt_graph graph = {0};
    const struct kt_text_chunk *chunk = &text->chunks.items[number];
    struct kt_walk walk = {.text = text,
                           .memo = kt_memo_borrow(text),
                           .graph = &graph,
                           .offset = chunk->offset,
                           .batch = batch,
                           .skipped = skipped};
    KT_NEED(walk.memo);
    /* A new batch would otherwise grow in many steps, and be copied at each. */
    bool has_room = batch->bytes.capacity || kt_buffer_reserve(&batch->bytes, walk.memo->usual_size);
    kt_error *error = has_room ? walk_chunk(&walk, chunk, bytes) : kt_no_memory();
    walk.memo->usual_size = batch->bytes.size + batch->bytes.size / 4;
    kt_memo_return(text, walk.memo);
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
        error = read_chunk(text, i, &bytes, &batch, NULL);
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

/* The notice and the gaps say the same, so that it is said once. */
static kt_error *report_damage(struct kt_text_file *text)
{
    const struct kt_text_totals *totals = &text->totals;
    struct kt_arena *arena = &text->source->arena;
    if (!totals->broken)
        return NULL;
    if (totals->cut_width)
        text->damage =
            kt_arena_format(arena,
                            "its lines were cut off at %" PRIu32
                            " columns, as a terminal or a pager does; each such line is skipped (%" PRIu64
                            " in all, from line %" PRIu64 " on)",
                            totals->cut_width, totals->broken, totals->first_broken);
    else if (totals->broken == 1)
        text->damage = kt_arena_format(
            arena, "at line %" PRIu64 ": an event is cut short or garbled, so the line is skipped",
            totals->first_broken);
    else
        text->damage = kt_arena_format(
            arena,
            "at line %" PRIu64 ": an event is cut short or garbled, so the line is skipped, as are %" PRIu64
            " more; 'kestrace info --skipped' shows them",
            totals->first_broken, totals->broken - 1);
    KT_NEED(text->damage);
    KT_SOURCE_NOTICE(text->source, KT_DAMAGE, "%s", text->damage);
    return NULL;
}

static void give_notices(const struct kt_text_file *text)
{
    const struct kt_source *source = text->source;
    uint64_t others = text->totals.skipped - text->totals.broken - text->totals.is_cut;
    if (others)
        KT_SOURCE_NOTICE(source, KT_WARNING, "%" PRIu64 " %s; 'kestrace info --skipped' shows %s", others,
                         others == 1 ? "line is no event" : "lines are no events",
                         others == 1 ? "it" : "them");
    if (text->totals.is_cut)
        KT_SOURCE_NOTICE(source, KT_WARNING, "its last line is cut short, and is left out");
    else if (text->totals.ends_unended)
        KT_SOURCE_NOTICE(source, KT_WARNING,
                         "its last line has no newline, so its last value may be cut short");
    if (text->totals.is_unsorted && !text->is_chrome)
        KT_SOURCE_NOTICE(source, KT_WARNING, "its lines are not in order of time, and were sorted");
    if (strcmp(source->buffers.items[0].clock, "durations") == 0)
        KT_SOURCE_NOTICE(
            source, KT_WARNING,
            "its graph has no time column: durations are exact, but times are only their running sum");
}

static kt_error *read_catalogue(struct kt_text_file *text, struct kt_span start)
{
    text->start = kt_span_starts(start, KT_BYTE_ORDER_MARK) ? strlen(KT_BYTE_ORDER_MARK) : 0;
    text->bare_calls = kt_span_after(start, "# tracer: function_graph").data;
    KT_TRY(kt_text_survey(text));
    return kt_catalogue_read(text);
}

static kt_error *refuse(struct kt_span start)
{
    if (kt_text_is_json(start))
        return kt_fail(
            KT_BAD_INPUT,
            "at byte 0: not a trace in a format that kestrace reads: it is JSON, but not Chrome's, which has \"traceEvents\"");
    if (is_babeltrace_text(start))
        return kt_fail(
            KT_BAD_INPUT,
            "at byte 0: it is Babeltrace's text, which kestrace does not read; give it the CTF folder that the text was printed from");
    return kt_fail(
        KT_BAD_INPUT,
        "at byte 0: not a trace in a format that kestrace reads: it is text, but no line is an ftrace event, or one of perf script");
}

/* What only its being perf's text tells. */
static kt_error *describe_perf(struct kt_text_file *text)
{
    struct kt_source *source = text->source;
    bool is_perf = false;
    for (size_t i = 0; i < text->kinds.count; i++) {
        is_perf |= text->kinds.items[i]->traits.is_perf;
        /* A sample's name can be anything, so its fact cannot be expected from that. */
        KT_NEED(!text->kinds.items[i]->traits.is_sample || kt_type_load(&source->types[i]));
    }
    /* perf records the CPU unless it follows tasks and takes only samples. */
    if (is_perf && !text->is_chrome && text->streams.items[0].cpu < 0)
        source->scopes.items[0].tasks = KT_INSIDE_CHOSEN_TASKS;
    return NULL;
}

static kt_error *read_text(struct kt_text_file *text, struct kt_buffer *start)
{
    struct kt_source *source = text->source;
    bool has_header;
    KT_TRY(kt_text_unwrap(source, &text->is_chrome));
    KT_TRY(kt_input_read(&source->input, 0, KT_INPUT_START_SIZE, start));
    KT_TRY(read_catalogue(text, kt_buffer_since(start, 0)));
    source->skipped = text->totals.skipped;
    source->skipped_name = "lines that are no events";
    KT_TRY(kt_text_header_read(source, kt_buffer_since(&text->header, 0), &has_header));
    if (!text->streams.count && !has_header && !text->is_chrome)
        return refuse(kt_buffer_since(start, 0));
    KT_TRY(describe_perf(text));
    give_notices(text);
    return report_damage(text);
}

static kt_error *open_text(struct kt_source *source)
{
    struct kt_text_file *text = source->format_data = calloc(1, sizeof(*text));
    struct kt_buffer start = {0};
    KT_NEED(text);
    text->source = source;
    text->symbols.lacked_memory = &source->notices->lacked_memory;
    pthread_mutex_init(&text->spool_lock, NULL);
    pthread_mutex_init(&text->memo_lock, NULL);
    source->dialect = &kt_text_dialect;
    source->big_endian = KT_HOST_BIG_ENDIAN;
    kt_error *error = read_text(text, &start);
    kt_buffer_free(&start);
    return error;
}

static void close_text(struct kt_source *source)
{
    struct kt_text_file *text = kt_text_of(source);
    if (!text)
        return;
    kt_catalogue_clear(text);
    kt_cache_close(&text->cache);
    kt_spool_free(text->spool);
    kt_memo_free(text->spare_memos);
    pthread_mutex_destroy(&text->spool_lock);
    pthread_mutex_destroy(&text->memo_lock);
    kt_buffer_free(&text->header);
    kt_buffer_free(&text->written);
    free(text->chunks.items);
    free((void *)text->kinds.items);
    free(text->streams.items);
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
    kt_error *error = read_chunk(text, (size_t)chunk->state[0], &scratch->packed, batch, NULL);
    if (text->totals.is_unsorted)
        error = kt_either_error(kt_batch_sort(batch), error);
    return kt_batch_add_shrinkage(batch, source->input.name, error);
}

static kt_error *read_skipped(struct kt_source *source, kt_report_sink *take, void *data)
{
    struct kt_text_file *text = kt_text_of(source);
    struct kt_batch batch = {0};
    struct kt_buffer bytes = {0}, lines = {0};
    kt_error *error = NULL;
    for (size_t i = 0; !error && source->skipped && i < text->chunks.count; i++) {
        kt_batch_clear(&batch);
        lines.size = 0;
        if (!(error = read_chunk(text, i, &bytes, &batch, &lines)))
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

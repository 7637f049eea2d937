/*
 * The engine, on a made-up format that is unlike trace.dat: one lane feeds two streams, events have no pid,
 * and fields are computed, with bit fields and nesting. Its file only says how many chunks it has.
 */
#include "check.h"

#include "engine/index/indexer.h"
#include "output/report.h"

#define CHUNK_EVENTS 65536

enum { LOW_BITS, POINT, X, RATIO, FIELD_COUNT };

static bool probe(struct kt_span start)
{
    return kt_span_starts(start, "chunks ");
}

static bool load_type(kt_type *type)
{
    static const char *const names[] = {"low_bits", "point", "x", "ratio"};
    static const kt_kind kinds[] = {KT_UNSIGNED, KT_STRUCT, KT_SIGNED, KT_REAL};
    type->fields = KT_NEW(&type->source->arena, kt_field, FIELD_COUNT);
    CHECK(type->fields);
    for (size_t i = 0; i < FIELD_COUNT; i++)
        type->fields[i] = (kt_field){
            .name = names[i], .declaration = "", .type = type, .kind = kinds[i], .placement = KT_COMPUTED};
    type->field_count = POINT + 1;
    return true;
}

/* An event's time is twice its number, and its fields follow from that. */
static kt_value read_field(const kt_event *event, const kt_field *field)
{
    uint64_t number = (uint64_t)event->time / 2;
    return (kt_value){.kind = field->kind,
                      .as.u = number & 7,
                      .count = field->kind == KT_STRUCT ? 2 : 0,
                      .field = field,
                      .reserved = {number}};
}

static kt_value read_item(const kt_value *value, size_t index)
{
    kt_value item = {.field = value->field + 1 + index,
                     .kind = value->field[1 + index].kind,
                     .as.i = -(int64_t)value->reserved[0]};
    if (item.kind == KT_REAL)
        item.as.real = 0.5;
    return item;
}

static void put_text(const kt_event *event, struct kt_buffer *out)
{
    kt_put_format(out, "number %lld", (long long)event->time / 2);
}

static const struct kt_dialect dialect = {.load_type = load_type,
                                          .put_text = put_text,
                                          .put_fields = put_text,
                                          .read_field = read_field,
                                          .read_item = read_item};

static kt_error *open_source(struct kt_source *source)
{
    struct kt_buffer text = {0};
    KT_TRY(kt_input_read(&source->input, strlen("chunks "), 20, &text));
    uint64_t chunks = strtoull(kt_buffer_text(&text), NULL, 10);
    kt_buffer_free(&text);
    source->dialect = &dialect;
    KT_NEED(source->types = KT_NEW(&source->arena, kt_type, 1));
    source->types[0] = (kt_type){.name = "made_up", .source = source};
    source->type_count = 1;
    KT_TRY(kt_source_add_buffer(source, kt_span_of(""), kt_span_of("made_up"), false));
    KT_TRY(kt_source_add_stream(source, 0));
    KT_TRY(kt_source_add_stream(source, 1));
    return kt_source_add_lane(source, chunks);
}

static void close_source(struct kt_source *source)
{
    (void)source;
}

static kt_error *next_chunk(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                            bool *found)
{
    *chunk = (struct kt_chunk){.offset = chunk->offset + chunk->size, .size = 1};
    *found = chunk->offset < source->lanes.items[lane].size;
    return NULL;
}

static kt_error *decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch)
{
    (void)lane;
    (void)scratch;
    KT_TRY(kt_batch_reserve(batch, CHUNK_EVENTS));
    KT_NEED(kt_type_load(source->types) && kt_buffer_reserve(&batch->bytes, 1));
    batch->mixes_streams = true;
    for (uint32_t i = 0; i < CHUNK_EVENTS; i++) {
        batch->time[i] = (int64_t)(2 * (chunk->offset * CHUNK_EVENTS + i));
        batch->offset[i] = batch->size[i] = batch->type[i] = 0;
        batch->pid[i] = -1;
        batch->stream[i] = i & 1;
    }
    batch->count = CHUNK_EVENTS;
    return NULL;
}

static const struct kt_format format = {.name = "made up",
                                        .probe = probe,
                                        .open = open_source,
                                        .close = close_source,
                                        .next_chunk = next_chunk,
                                        .decode = decode};

static kt_trace *open_made_up(const char *path, unsigned chunks)
{
    FILE *file = fopen(path, "we");
    CHECK(file && fprintf(file, "chunks %u", chunks) > 0 && fclose(file) == 0);
    kt_trace *trace;
    struct kt_open_options options = {.size = sizeof(options), .no_cache = true};
    OK(kt_trace_open_as((const struct kt_format *[]){&format, NULL}, &path, 1, &options, &trace));
    return trace;
}

static kt_error *collect(struct kt_span text, void *out)
{
    kt_put_span(out, text);
    return NULL;
}

static void expect_report(kt_trace *trace, const struct kt_query *query, enum kt_style style,
                          const char *expected)
{
    struct kt_results results;
    struct kt_buffer text = {0};
    OK(kt_results_open(&results, trace, query));
    OK(kt_report(&results, (struct kt_line_options){.style = style}, collect, &text));
    CHECK_TEXT(kt_buffer_text(&text), expected);
    kt_results_close(&results);
    kt_buffer_free(&text);
}

static void another_format_fits(char **paths)
{
    kt_trace *trace = open_made_up(paths[0], 3);
    const struct kt_filter filters[] = {{KT_FILTER_EXPRESSION, "made_up: low_bits > 4", 0},
                                        {KT_FILTER_CPU, "0", 0}};
    expect_report(
        trace, &(struct kt_query){filters, 2, 1, KT_NO_LIMIT, 0}, KT_STYLE_JSON,
        "{\"ts\":12,\"cpu\":0,\"pid\":null,\"comm\":null,\"buffer\":\"\",\"system\":null,\"event\":\"made_up\","
        "\"fields\":{\"low_bits\":6,\"point\":{\"x\":-6,\"ratio\":0.5}}}\n");
    expect_report(trace, &(struct kt_query){filters, 1, KT_NO_LIMIT, 2, 0}, KT_STYLE_KERNEL,
                  "           <...>--1      [000]      0.000393: made_up: number 196606\n"
                  "           <...>--1      [001]      0.000393: made_up: number 196607\n");
    kt_trace_close(trace);
}

/* Gives the indexer what a pass would, without the minutes that decoding billions of events takes under a
 * sanitizer. */
static void index_without_decoding(kt_trace *trace)
{
    struct kt_source *source = trace->sources;
    struct kt_indexer *indexer;
    struct kt_findings findings;
    struct kt_count all = {0, CHUNK_EVENTS}, no_pid = {-1, CHUNK_EVENTS};
    static uint16_t types[CHUNK_EVENTS];
    struct kt_chunk_job job = {.batch = {.count = CHUNK_EVENTS, .type = types},
                               .type_counts = {&all, 1, 1},
                               .pid_counts = {&no_pid, 1, 1},
                               .events = CHUNK_EVENTS};
    OK(kt_indexer_create(trace, source, true, &indexer));
    OK(kt_findings_init(&findings, source));
    for (uint32_t number = 0; number < source->lanes.items[0].size; number++) {
        kt_chunk_job_init(&job, &(struct kt_plan){.source = source}, 0, number,
                          &(struct kt_chunk){.offset = number, .size = 1});
        job.earliest = (int64_t)2 * CHUNK_EVENTS * number;
        job.latest = job.earliest + (int64_t)2 * (CHUNK_EVENTS - 1);
        OK(kt_indexer_add_chunk(indexer, &job, number ? job.earliest - 2 : KT_NO_TIME));
    }
    OK(kt_indexer_finish(indexer, &findings, KT_INDEX_ANYWHERE));
    kt_findings_free(&findings);
    kt_indexer_free(indexer);
}

static void numbers_past_32_bits(char **paths)
{
    enum { CHUNKS = 70000 };
    kt_trace *trace = open_made_up(paths[0], CHUNKS);
    const uint64_t total = (uint64_t)CHUNKS * CHUNK_EVENTS,
                   wanted[] = {UINT32_MAX, (uint64_t)1 << 32, total - 1, 5};
    uint64_t count, number;
    kt_cursor *cursor;
    const kt_event *event;
    index_without_decoding(trace);
    OK(kt_trace_event_count(trace, &count));
    CHECK(count == total);
    OK(kt_cursor_open(trace, NULL, &cursor));
    for (size_t i = 0; i < KT_COUNT(wanted); i++) {
        OK(kt_cursor_seek_number(cursor, wanted[i]));
        OK(kt_cursor_next(cursor, &event));
        CHECK(kt_event_time(event) == 2 * (int64_t)wanted[i]);
        OK(kt_cursor_fetch(cursor, kt_event_ref(event), &event));
        OK(kt_cursor_number(cursor, &number));
        CHECK(number == wanted[i] + 1);
        OK(kt_cursor_seek_time(cursor, 2 * (int64_t)wanted[i]));
        OK(kt_cursor_previous(cursor, &event));
        CHECK(kt_event_time(event) == 2 * (int64_t)wanted[i] - 2);
    }
    kt_cursor_close(cursor);
    kt_trace_close(trace);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(another_format_fits), CASE(numbers_past_32_bits), {0}};
    (void)argc;
    return run_cases(cases, argv);
}

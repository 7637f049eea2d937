#include "formats/perfetto/perfetto.h"

#include "formats/perfetto/reader.h"
#include "formats/perfetto/wire/sequences.h"

#include <inttypes.h>
#include <stdio.h>

#define SCHEMA_LIMIT (64 * KT_MIB)

/* There is no magic number, and a text may start with the same byte. */
static bool probe(struct kt_span start)
{
    bool is_all = start.size < KT_INPUT_START_SIZE;
    unsigned count = 0;
    for (uint64_t size; start.size && count < 3; start = kt_span_from(start, (size_t)size), count++) {
        enum kt_frame_check check = kt_check_frame(start, &size);
        if (check != KT_WHOLE_PACKET)
            return count > 1 || (check == KT_PART_OF_PACKET && (count || !is_all || size > UINT8_MAX));
    }
    return count;
}

static bool is_anything(struct kt_span start, const void *unused)
{
    (void)unused;
    return start.size;
}

static kt_error *apply_schema(struct kt_perfetto *perfetto, const char *path)
{
    struct kt_source *source = perfetto->source;
    struct kt_input file;
    struct kt_buffer schema = {0};
    kt_error *error = kt_input_open(&file, path, is_anything, NULL, source->notices);
    if (!error && !(error = kt_input_read(&file, 0, KT_MIN(file.size, SCHEMA_LIMIT), &schema)) &&
        (error = kt_shapes_apply_schema(&perfetto->shapes, kt_buffer_since(&schema, 0))))
        error = kt_error_at(error, "%s", file.name);
    /* An index knows what events mean, and that goes by their names. */
    source->input.has_identity &= file.has_identity;
    source->input.contents = kt_identity_hash(source->input.contents, &file.identity);
    kt_buffer_free(&schema);
    kt_input_close(&file);
    return error ? kt_error_at(error, "--schema") : NULL;
}

static const char *clock_name(uint32_t clock)
{
    static const char *const names[] = {"boot", "realtime", "realtime", "mono", "mono", "mono_raw", "boot"};
    return clock < KT_COUNT(names) ? names[clock] : "unknown";
}

/* Each sequence of bundles is a recorder's buffer. The first has no name, whatever it holds. */
static kt_error *add_buffer(struct kt_perfetto *perfetto, uint32_t group)
{
    struct kt_source *source = perfetto->source;
    char name[32] = "";
    if (source->buffers.count && group < KT_SAMPLE_LANES)
        snprintf(name, sizeof(name), "ftrace-%zu", source->buffers.count + 1);
    else if (source->buffers.count)
        snprintf(name, sizeof(name), "%s", group == KT_TRACK_LANES ? "tracks" : "samples");
    KT_TRY(kt_source_add_buffer(source, kt_span_of(name),
                                kt_span_of(clock_name(perfetto->totals.trace_clock)), false));
    return group < KT_SAMPLE_LANES
               ? kt_scope_copy(&source->scopes.items[source->scopes.count - 1], &perfetto->scope)
               : NULL;
}

struct keyed_lane {
    uint64_t key;
    uint32_t lane;
};

static int compare_keys(const void *a, const void *b)
{
    return KT_COMPARE(((const struct keyed_lane *)a)->key, ((const struct keyed_lane *)b)->key);
}

static kt_error *add_streams(struct kt_perfetto *perfetto)
{
    struct kt_source *source = perfetto->source;
    size_t count = 0;
    struct keyed_lane *lanes =
        KT_NEW(&source->arena, struct keyed_lane, kt_extents_lane_count(perfetto->extents) + 1);
    KT_NEED(lanes);
    for (uint32_t lane = 0; lane < kt_extents_lane_count(perfetto->extents); lane++)
        if (kt_extents_lane_size(perfetto->extents, lane))
            lanes[count++] = (struct keyed_lane){kt_extents_key(perfetto->extents, lane), lane};
    qsort(lanes, count, sizeof(*lanes), compare_keys);
    for (size_t i = 0; i < count; i++) {
        if (!i || lanes[i].key >> 32 != lanes[i - 1].key >> 32)
            KT_TRY(add_buffer(perfetto, (uint32_t)(lanes[i].key >> 32)));
        KT_NEED(KT_PUSH(&perfetto->lanes, lanes[i].lane));
        KT_TRY(kt_source_add_stream(source, (int32_t)lanes[i].key));
        if (!perfetto->totals.is_out_of_order)
            KT_TRY(kt_source_add_lane(source, kt_extents_lane_size(perfetto->extents, lanes[i].lane)));
    }
    return count ? NULL : add_buffer(perfetto, 0);
}

static kt_error *spool_stream(struct kt_perfetto *perfetto, uint16_t stream, struct kt_scratch *scratch,
                              struct kt_batch *batch)
{
    int64_t time = 0;
    for (struct kt_chunk chunk = {0};
         kt_extents_next_chunk(perfetto->extents, perfetto->lanes.items[stream], &chunk);) {
        kt_batch_clear(batch);
        KT_TRY(kt_perfetto_decode(perfetto, perfetto->lanes.items[stream], &chunk, scratch, batch));
        for (size_t row = 0; row < batch->count; row++) {
            time = batch->time[row] = batch->time[row] == KT_NO_TIME ? time : batch->time[row];
            batch->stream[row] = stream;
        }
        KT_TRY(kt_spool_add(perfetto->sorted, batch));
    }
    return NULL;
}

/* Perfetto's recorder keeps each CPU in order, but its importer does not ask other writers to. */
static kt_error *sort_events(struct kt_perfetto *perfetto)
{
    struct kt_scratch scratch = {0};
    struct kt_batch batch = {0};
    kt_error *error = kt_spool_create(&perfetto->sorted);
    for (size_t stream = 0; !error && stream < perfetto->lanes.count; stream++)
        error = spool_stream(perfetto, (uint16_t)stream, &scratch, &batch);
    kt_scratch_free(&scratch);
    kt_batch_free(&batch);
    KT_TRY(error);
    KT_TRY(kt_spool_finish(perfetto->sorted));
    return kt_source_add_lane(perfetto->source, kt_spool_size(perfetto->sorted));
}

static void describe(const struct kt_perfetto *perfetto)
{
    struct kt_source *source = perfetto->source;
    const struct kt_perfetto_totals *totals = &perfetto->totals;
    size_t nameless = 0;
    source->compression = totals->is_zlib ? "zlib" : totals->is_zstd ? "zstd" : "none";
    source->has_more_boots = source->boot + 1 < KT_MIN(totals->machines, KT_BOOT_LIMIT);
    /* The records are ours, and say nothing of the traced machine. */
    source->word_size =
        source->architecture && !strstr(source->architecture, "64") && !strstr(source->architecture, "v8")
            ? 4
            : 8;
    source->big_endian = false;
    if (totals->machines > KT_BOOT_LIMIT)
        KT_SOURCE_NOTICE(source, KT_WARNING, "only its first %d machines are read", KT_BOOT_LIMIT);
    if ((source->dropped = totals->dropped))
        KT_SOURCE_NOTICE(source, KT_WARNING, "the kernel dropped %" PRIu64 " events, at times unknown",
                         totals->dropped);
    if (totals->stateless_packets)
        KT_SOURCE_NOTICE(
            source, KT_WARNING,
            "%" PRIu64
            " track events or samples cannot be read, as the packets with their names and tracks were lost",
            totals->stateless_packets);
    for (size_t i = 0; i < perfetto->shapes.list.count; i++)
        nameless += kt_span_starts(perfetto->shapes.list.items[i]->name, "ftrace_") &&
                    perfetto->shapes.list.items[i]->origin == KT_BY_NUMBER;
    const char *text =
        nameless ? kt_arena_format(&source->arena, "%zu %s only numbers; --schema names them", nameless,
                                   nameless == 1 ? "type of event has" : "types of event have")
                 : NULL;
    if (nameless && !(text && KT_PUSH(&source->details, (struct kt_detail){"Unnamed", text})))
        source->notices->lacked_memory = true;
}

static kt_error *open_source(struct kt_source *source)
{
    struct kt_perfetto *perfetto = source->format_data = calloc(1, sizeof(*perfetto));
    KT_NEED(perfetto);
    perfetto->source = source;
    KT_TRY(kt_perfetto_survey(perfetto));
    if (source->options->schema)
        KT_TRY(apply_schema(perfetto, source->options->schema));
    KT_TRY(kt_perfetto_declare_types(perfetto));
    KT_TRY(add_streams(perfetto));
    if (perfetto->totals.is_out_of_order && source->streams.count)
        KT_TRY(sort_events(perfetto));
    describe(perfetto);
    return NULL;
}

static void close_source(struct kt_source *source)
{
    struct kt_perfetto *perfetto = kt_perfetto_of(source);
    kt_ftrace_free(kt_ftrace_of(source));
    if (!perfetto)
        return;
    kt_extents_free(perfetto->extents);
    kt_buffer_free(&perfetto->findings);
    kt_buffer_free(&perfetto->task_finding);
    kt_shapes_free(&perfetto->shapes);
    kt_strings_free(&perfetto->names);
    kt_strings_free(&perfetto->stacks);
    kt_scope_free(&perfetto->scope);
    kt_spool_free(perfetto->sorted);
    free(perfetto->switch_stacks.items);
    free(perfetto->lanes.items);
    free(perfetto);
}

static kt_error *next_chunk(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                            bool *found)
{
    const struct kt_perfetto *perfetto = kt_perfetto_of(source);
    *found = perfetto->sorted ? kt_spool_next_chunk(perfetto->sorted, chunk)
                              : kt_extents_next_chunk(perfetto->extents, perfetto->lanes.items[lane], chunk);
    return NULL;
}

static kt_error *decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch)
{
    struct kt_perfetto *perfetto = kt_perfetto_of(source);
    return perfetto->sorted
               ? kt_spool_decode(perfetto->sorted, source, chunk, batch)
               : kt_perfetto_decode(perfetto, perfetto->lanes.items[lane], chunk, scratch, batch);
}

const struct kt_format kt_perfetto_format = {
    .name = "perfetto",
    .probe = probe,
    .open = open_source,
    .close = close_source,
    .next_chunk = next_chunk,
    .decode = decode,
    .cut = kt_perfetto_cut,
};

/* Joins what the scans of the blocks found into lanes. */
#include "base/io/unpack.h"
#include "base/writer.h"
#include "formats/perf/scan.h"
#include "model/spool.h"

/* Raise this when anything that a survey finds changes. */
#define MAGIC "kestrace perf 1"
#define UNPACKED_PIECE (256 * KT_KIB)
/* With more buffers than this that do not give their CPU, the events are sorted instead. */
#define NAMELESS_LANE_LIMIT 512
#define PLACE_LIMIT 4000

struct lane_state {
    int64_t latest, latest_ended; /* of all its records, and of those in chunks that have ended */
    bool ends_in_damage;
};

struct survey {
    struct kt_perf *perf;
    uint32_t *lane_of_cpu; /* 0 if it has none yet */
    KT_VECTOR(struct lane_state) lanes;
    KT_VECTOR(uint32_t) nameless; /* lanes with no CPU */
    bool needs_sort;
    struct kt_buffer damage; /* the record of the last, if no lane has had it */

    /* A file's compressed records are all one zstd stream, and the records in it may straddle them. */
    struct kt_unpacker unpacker;
    struct kt_file_block unpacked;
    struct kt_perf_findings unpacked_findings;
    bool stream_is_broken;
};

static kt_error *add_lane(struct survey *survey, int32_t cpu, uint32_t *lane)
{
    KT_TRY(kt_extents_add_lane(survey->perf->extents, (uint32_t)cpu, lane));
    KT_NEED(KT_PUSH(&survey->lanes, (struct lane_state){INT64_MIN, INT64_MIN, survey->damage.size}));
    /* Its first records may have been among those that were skipped. */
    return kt_extents_add(survey->perf->extents, *lane, NULL, 0, kt_buffer_since(&survey->damage, 0));
}

/* The lane that it continues most closely, so that there are about as many as there were buffers. */
static kt_error *find_nameless_lane(struct survey *survey, const struct kt_perf_run *run, uint32_t *lane)
{
    const struct lane_state *lanes = survey->lanes.items;
    *lane = 0;
    for (size_t i = 0; i < survey->nameless.count; i++) {
        uint32_t other = survey->nameless.items[i];
        if (lanes[other].latest <= run->earliest && (!*lane || lanes[other].latest > lanes[*lane].latest))
            *lane = other;
    }
    if (!*lane && survey->nameless.count == NAMELESS_LANE_LIMIT) {
        survey->needs_sort = true;
        *lane = survey->nameless.items[0];
    } else if (!*lane) {
        KT_TRY(add_lane(survey, -1, lane));
        KT_NEED(KT_PUSH(&survey->nameless, *lane));
    }
    return NULL;
}

/* A chunk is sorted when it is decoded, so it does not end inside a small disorder, or inside a switch. */
static kt_error *add_events(struct survey *survey, const struct kt_file_block *block,
                            const struct kt_perf_run *run)
{
    struct kt_extents *extents = survey->perf->extents;
    uint32_t lane = run->cpu < 0 ? 0 : survey->lane_of_cpu[run->cpu];
    if (run->cpu < 0) {
        KT_TRY(find_nameless_lane(survey, run, &lane));
    } else if (!lane) {
        KT_TRY(add_lane(survey, run->cpu, &lane));
        survey->lane_of_cpu[run->cpu] = lane;
    }
    survey->perf->counts.cpus[(run->cpu + 1) / 64] |= (uint64_t)1 << (run->cpu + 1) % 64;
    struct lane_state *state = &survey->lanes.items[lane];
    if (kt_extents_fullness(extents, lane) >
        (run->starts_with_switch || run->earliest < state->latest ? 3 : 0)) {
        KT_TRY(kt_extents_end_chunk(extents, lane));
        state->latest_ended = state->latest;
    }
    survey->needs_sort |= run->earliest < state->latest_ended;
    state->latest = KT_MAX(state->latest, run->latest);
    state->ends_in_damage = false;
    return kt_extents_add(extents, lane, block->file, block->offset + run->at,
                          (struct kt_span){block->bytes.data + run->at, run->size});
}

/* What was skipped may have been any CPU's. */
KT_PRINTF(4, 5)
static kt_error *add_damage(struct survey *survey, const struct kt_file *file, uint64_t offset,
                            const char *format, ...)
{
    struct kt_perf *perf = survey->perf;
    struct kt_buffer *record = &survey->damage;
    record->size = 0;
    kt_put_binary(record, KT_PERF_DAMAGE, 4, perf->attrs.big_endian);
    kt_put_binary(record, 0, 4, false);
    if (perf->source->input.is_folder)
        kt_put_format(record, "%.*s, ", PLACE_LIMIT, file->path);
    kt_put_format(record, "at byte %" PRIu64 ": ", offset);
    va_list arguments;
    va_start(arguments, format);
    kt_put_vformat(record, format, arguments);
    va_end(arguments);
    KT_NEED(!record->failed);
    kt_store(record->data + 6, record->size, 2, perf->attrs.big_endian);
    for (uint32_t lane = KT_PERF_FIRST_EVENT_LANE; lane < survey->lanes.count; lane++) {
        if (!survey->lanes.items[lane].ends_in_damage)
            KT_TRY(kt_extents_add(perf->extents, lane, NULL, 0, kt_buffer_since(record, 0)));
        survey->lanes.items[lane].ends_in_damage = true;
    }
    return NULL;
}

static kt_error *unpack(struct survey *survey, const struct kt_file_block *block,
                        const struct kt_perf_run *run);

/* `outer` is the block of the compressed record, if this one was unpacked from one, and else the same. */
static kt_error *add_run(struct survey *survey, const struct kt_file_block *block,
                         const struct kt_perf_run *run, const struct kt_file_block *outer, uint64_t place)
{
    struct kt_extents *extents = survey->perf->extents;
    switch (run->kind) {
    case KT_PERF_EVENTS_RUN:
        return add_events(survey, block, run);
    case KT_PERF_COMPRESSED_RUN:
        return block == outer ? unpack(survey, block, run) : NULL;
    case KT_PERF_DAMAGED_RUN:
        /* The end of what was being compressed is lost, and nothing after that can be unpacked. */
        survey->stream_is_broken |= block == outer && survey->unpacker.zstd;
        return add_damage(survey, outer->file, place, "%s%s; skipped %s",
                          block == outer ? "" : "in compressed data, ", run->problem,
                          survey->stream_is_broken ? "the rest of the compressed data"
                                                   : "to the next sound record");
    default:
        if (kt_extents_fullness(extents, run->kind))
            KT_TRY(kt_extents_end_chunk(extents, run->kind));
        return kt_extents_add(extents, run->kind, block->file, block->offset + run->at,
                              (struct kt_span){block->bytes.data + run->at, run->size});
    }
}

static void add_counts(struct kt_perf_counts *sum, const struct kt_perf_counts *counts)
{
    sum->switch_records += counts->switch_records;
    sum->throttles += counts->throttles;
    sum->aux_bytes += counts->aux_bytes;
    sum->lost += counts->lost;
    sum->lost_in_all += counts->lost_in_all;
    sum->filtered += counts->filtered;
    sum->checked_pids += counts->checked_pids;
    sum->foreign_pids += counts->foreign_pids;
    sum->is_compressed |= counts->is_compressed;
}

static kt_error *scan_unpacked(struct survey *survey, const struct kt_file_block *outer, uint64_t place)
{
    struct kt_file_block *block = &survey->unpacked;
    const struct kt_perf_findings *found = block->findings = &survey->unpacked_findings;
    block->available = block->size = block->bytes.size;
    KT_TRY(kt_perf_scan(block, survey->perf));
    add_counts(&survey->perf->counts, &found->counts);
    for (size_t i = 0; i < found->runs.count; i++)
        KT_TRY(add_run(survey, block, &found->runs.items[i], outer, place));
    block->bytes.size -= (size_t)block->next;
    memmove(block->bytes.data, block->bytes.data + block->next, block->bytes.size);
    return NULL;
}

static kt_error *unpack(struct survey *survey, const struct kt_file_block *block,
                        const struct kt_perf_run *run)
{
    struct kt_buffer *bytes = &survey->unpacked.bytes;
    struct kt_span packed = {block->bytes.data + run->at, run->size};
    uint64_t place = block->offset + run->at;
    for (size_t filled = UNPACKED_PIECE; filled == UNPACKED_PIECE && !survey->stream_is_broken;) {
        char *to = kt_buffer_reserve(bytes, UNPACKED_PIECE);
        KT_NEED(to);
        filled = 0;
        kt_error *error =
            bytes->size > UINT16_MAX
                ? kt_fail(KT_BAD_INPUT, "a compressed record is longer than any can be")
                : kt_unpack_piece(&survey->unpacker, KT_PACKING_ZSTD, &packed, to, UNPACKED_PIECE, &filled);
        if (error && kt_error_cause(error) == KT_BAD_INPUT) {
            kt_error *failure =
                add_damage(survey, block->file, place, "%s; skipped the rest of the compressed data",
                           kt_error_message(error));
            kt_error_free(error);
            survey->stream_is_broken = true;
            return failure;
        }
        KT_TRY(error);
        bytes->size += filled;
        KT_TRY(scan_unpacked(survey, block, place));
    }
    return NULL;
}

static kt_error *scan_block(struct kt_file_block *block, const void *survey)
{
    return kt_perf_scan(block, ((const struct survey *)survey)->perf);
}

static kt_error *join_block(const struct kt_file_block *block, void *data)
{
    struct survey *survey = data;
    const struct kt_perf_findings *found = block->findings;
    add_counts(&survey->perf->counts, &found->counts);
    for (const struct kt_perf_run *run = found->runs.items; run < found->runs.items + found->runs.count;
         run++)
        KT_TRY(add_run(survey, block, run, block, block->offset + run->at));
    return NULL;
}

static void free_findings(void *findings)
{
    free(((struct kt_perf_findings *)findings)->runs.items);
}

static kt_error *survey_file(struct survey *survey, const struct kt_file *file, struct kt_perf_section data)
{
    uint64_t end = data.offset + data.size;
    kt_unpacker_free(&survey->unpacker);
    survey->unpacker = (struct kt_unpacker){0};
    survey->unpacked.bytes.size = 0;
    survey->unpacked.searches = survey->stream_is_broken = false;
    KT_TRY(kt_walk_blocks(&(struct kt_block_walk){file, data.offset, end, survey->perf->source->threads,
                                                  sizeof(struct kt_perf_findings), scan_block, join_block,
                                                  free_findings, survey}));
    if (survey->unpacked.bytes.size && !survey->stream_is_broken)
        return add_damage(survey, file, end, "the compressed data ends inside a record");
    return NULL;
}

struct sorting {
    struct kt_perf *perf;
    struct kt_spool *spool;
    int64_t time; /* of the last record that had one */
    uint32_t lane;
};

static kt_error *spool_chunk(struct kt_span chunk, void *data)
{
    struct sorting *sorting = data;
    const struct kt_perf_attrs *attrs = &sorting->perf->attrs;
    struct kt_perf_record record;
    for (struct kt_span bytes; kt_perf_next_record(&chunk, attrs->big_endian, &record, &bytes);) {
        struct kt_perf_origin origin = {0};
        if (record.type == KT_PERF_SAMPLE)
            kt_perf_sample_origin(attrs, bytes.data, record.size, attrs->big_endian, &origin);
        else if (record.type < KT_PERF_HEADER_ATTR)
            origin = kt_perf_trailer_origin(attrs, bytes);
        sorting->time = origin.time ? origin.time : sorting->time;
        KT_TRY(kt_spool_add_record(sorting->spool, sorting->time, bytes));
    }
    return NULL;
}

static kt_error *add_sorted(int64_t time, struct kt_span bytes, void *data)
{
    const struct sorting *sorting = data;
    struct kt_extents *extents = sorting->perf->extents;
    uint32_t type = kt_load32(bytes.data, sorting->perf->attrs.big_endian);
    (void)time;
    if (kt_extents_fullness(extents, sorting->lane) >
        (type == KT_PERF_SWITCH || type == KT_PERF_SWITCH_CPU_WIDE))
        KT_TRY(kt_extents_end_chunk(extents, sorting->lane));
    return kt_extents_add(extents, sorting->lane, NULL, 0, bytes);
}

/* For buffers that were written backwards (--overwrite), or that followed threads from CPU to CPU. */
static kt_error *sort_events(struct sorting *sorting)
{
    struct kt_extents *extents = sorting->perf->extents;
    KT_TRY(kt_spool_create(&sorting->spool));
    KT_TRY(kt_extents_flush(extents));
    for (uint32_t lane = KT_PERF_FIRST_EVENT_LANE; lane < kt_extents_lane_count(extents); lane++) {
        KT_TRY(kt_extents_visit(extents, lane, spool_chunk, sorting));
        kt_extents_clear_lane(extents, lane);
    }
    KT_TRY(kt_spool_finish(sorting->spool));
    KT_TRY(kt_extents_add_lane(extents, KT_PERF_SORTED_LANE, &sorting->lane));
    return kt_spool_replay(sorting->spool, add_sorted, sorting);
}

static kt_error *run(struct survey *survey)
{
    struct kt_perf *perf = survey->perf;
    uint32_t lane;
    KT_NEED(survey->lane_of_cpu = calloc(KT_PERF_CPU_LIMIT, sizeof(*survey->lane_of_cpu)));
    while (survey->lanes.count < KT_PERF_FIRST_EVENT_LANE)
        KT_TRY(add_lane(survey, 0, &lane));
    KT_TRY(survey_file(survey, perf->file, perf->data));
    for (size_t i = 1; i < perf->file_count; i++)
        KT_TRY(survey_file(survey, &perf->file[i], (struct kt_perf_section){0, perf->file[i].size}));
    if (perf->is_cut || perf->is_unfinished)
        KT_TRY(add_damage(survey, perf->file, perf->file->size, "%s",
                          perf->is_cut ? "the file is cut short" : "its recorder never finished it"));
    if (survey->damage.size && survey->lanes.count == KT_PERF_FIRST_EVENT_LANE)
        KT_TRY(add_lane(survey, -1, &lane));
    /* A few are more likely damage than a namespace. */
    if (perf->counts.foreign_pids <= perf->counts.checked_pids / 4)
        perf->counts.foreign_pids = 0;
    struct sorting sorting = {.perf = perf};
    kt_error *error = survey->needs_sort ? sort_events(&sorting) : NULL;
    kt_spool_free(sorting.spool);
    KT_TRY(error);
    return kt_extents_save(perf->extents, MAGIC,
                           (struct kt_span){(const char *)&perf->counts, sizeof(perf->counts)});
}

kt_error *kt_perf_survey(struct kt_perf *perf)
{
    struct kt_buffer summary = {0};
    bool is_cached;
    KT_TRY(kt_extents_create(perf->source, perf->file, KT_MIN(perf->online_cpus, KT_PERF_CPU_LIMIT),
                             &perf->extents));
    kt_error *error = kt_extents_load(perf->extents, MAGIC, &summary, &is_cached);
    if (!error && is_cached && summary.size == sizeof(perf->counts))
        memcpy(&perf->counts, summary.data, summary.size);
    kt_buffer_free(&summary);
    if (error || is_cached)
        return error;
    struct survey survey = {.perf = perf};
    error = run(&survey);
    free(survey.lane_of_cpu);
    free(survey.lanes.items);
    free(survey.nameless.items);
    kt_buffer_free(&survey.damage);
    kt_unpacker_free(&survey.unpacker);
    kt_buffer_free(&survey.unpacked.bytes);
    free_findings(&survey.unpacked_findings);
    return error;
}

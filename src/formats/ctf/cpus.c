/* Stream files whose packets name no CPU, but whose events do: one lane that feeds a stream for each. */
#include "formats/ctf/reader.h"

static int32_t cpu_of(const struct kt_source *source, const struct kt_batch *batch, size_t row)
{
    if (batch->type[row] == KT_GAP)
        return -1;
    kt_event event = {.type = &source->types[batch->type[row]],
                      .payload = {batch->bytes.data + batch->offset[row], batch->size[row]}};
    const kt_field *field = kt_ctf_type_of(event.type)->cpu;
    uint64_t cpu = field ? kt_event_integer(&event, field) : KT_CTF_CPU_LIMIT;
    return cpu < KT_CTF_CPU_LIMIT ? (int32_t)cpu : -1;
}

/* `seen` starts with the place for no CPU. */
static kt_error *parse_census(struct kt_source *source, uint32_t lane, struct kt_scratch *scratch,
                              struct kt_batch *batch, bool *seen)
{
    struct kt_chunk chunk = {0};
    for (bool found;;) {
        KT_TRY(kt_ctf_next_chunk(source, lane, &chunk, &found));
        if (!found)
            return NULL;
        kt_batch_clear(batch);
        KT_TRY(kt_ctf_decode(source, lane, &chunk, scratch, batch));
        for (size_t i = 0; i < batch->count; i++)
            seen[cpu_of(source, batch, i) + 1] = true;
    }
}

kt_error *kt_ctf_add_event_cpus(struct kt_source *source, struct kt_ctf_lane *lane)
{
    struct kt_scratch scratch = {0};
    struct kt_batch batch = {0};
    bool *seen = calloc(KT_CTF_CPU_LIMIT + 1, sizeof(*seen));
    KT_NEED(seen);
    kt_error *error = parse_census(source, (uint32_t)source->lanes.count, &scratch, &batch, seen);
    seen[0] |= !memchr(seen, true, KT_CTF_CPU_LIMIT + 1);
    lane->first_stream = source->streams.count;
    for (int32_t cpu = -1; !error && cpu < KT_CTF_CPU_LIMIT; cpu++)
        error = seen[cpu + 1] ? kt_source_add_stream(source, cpu) : NULL;
    lane->stream_count = source->streams.count - lane->first_stream;
    free(seen);
    kt_batch_free(&batch);
    kt_scratch_free(&scratch);
    return error;
}

void kt_ctf_mix_streams(const struct kt_source *source, const struct kt_ctf_lane *lane,
                        struct kt_batch *batch)
{
    batch->mixes_streams = true;
    for (size_t i = 0; i < batch->count; i++) {
        int32_t cpu = cpu_of(source, batch, i);
        size_t low = lane->first_stream;
        for (size_t high = low + lane->stream_count; high - low > 1;) {
            size_t middle = low + (high - low) / 2;
            *(source->streams.items[middle].cpu <= cpu ? &low : &high) = middle;
        }
        batch->stream[i] = (uint16_t)low;
    }
}

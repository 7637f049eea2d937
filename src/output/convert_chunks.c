#include "output/convert_chunks.h"

struct copier {
    struct kt_chunk_hook hook;
    struct kt_results *results;
    const struct kt_sink_format *format;
    void *sink;
    char *parts; /* for each thread */
};

static kt_error *encode(struct kt_chunk_hook *hook, struct kt_chunk_job *job, unsigned worker)
{
    const struct copier *copier = (struct copier *)hook;
    job->hook_data.size = 0;
    return copier->format->encode_chunk(copier->sink, &job->batch,
                                        copier->parts + worker * copier->format->part_size, &job->hook_data);
}

static kt_error *write_encoded(struct kt_chunk_hook *hook, const struct kt_chunk_job *job)
{
    const struct copier *copier = (struct copier *)hook;
    copier->results->matches += job->events;
    return copier->format->write_chunk(copier->sink, job->stream, kt_buffer_since(&job->hook_data, 0));
}

/* With no type wanted, the scan's rows are the gaps. */
static kt_error *copy(struct copier *copier, const bool *no_types, struct kt_block *block)
{
    struct kt_scan *scan = copier->results->scan;
    KT_TRY(kt_scan_start(scan, &(struct kt_scan_options){.types = no_types, .hook = &copier->hook}));
    do {
        KT_TRY(kt_scan_next(scan, block, SIZE_MAX));
        for (size_t i = 0; i < block->rows.count; i++)
            kt_row_report_damage(&block->rows.items[i]);
    } while (block->rows.count);
    return NULL;
}

kt_error *kt_convert_chunks(struct kt_results *results, const struct kt_sink_format *format, void *sink)
{
    const kt_trace *trace = results->trace;
    struct copier copier = {.hook = {.decoded = encode,
                                     .arrived = write_encoded,
                                     .needs_every_chunk = true,
                                     .reads_every_type = true},
                            .results = results,
                            .format = format,
                            .sink = sink,
                            .parts = calloc(trace->threads, format->part_size)};
    bool *no_types = calloc(trace->type_count + 1, sizeof(*no_types));
    struct kt_block block = {0};
    kt_error *error = copier.parts && no_types ? copy(&copier, no_types, &block) : kt_no_memory();
    kt_block_free(results->scan, &block);
    kt_scan_forget_selection(results->scan);
    for (size_t i = 0; copier.parts && i < trace->threads; i++)
        format->free_part(copier.parts + i * format->part_size);
    free(copier.parts);
    free(no_types);
    return error;
}

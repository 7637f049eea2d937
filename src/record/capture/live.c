#include "record/capture/live.h"

#include "formats/ftrace/constants.h"
#include "formats/ftrace/ring/page.h"

/* An event is stamped a moment before it can be read. */
#define SETTLING_TIME KT_NS_PER_MS

struct lane {
    struct kt_buffer arrived; /* under the lock */
    struct kt_buffer pages;
    uint32_t page_size;
    /* The window is these pages, less some rows at the start of the first and at the end of the last. */
    size_t size, rows_before, rows_after;
    size_t last_rows; /* in its last page, up to the window's end */
};

struct kt_live {
    struct kt_format format; /* first, so that a source's format leads here */
    struct kt_capture *capture;
    kt_trace *trace;
    struct lane *lanes;
    size_t lane_count, notices_told, constants_taken;
    pthread_mutex_t lock;
    struct kt_batch batch;
    int64_t names_taken;
};

static struct kt_live *live_of(const struct kt_source *source)
{
    return (struct kt_live *)source->format;
}

static kt_error *find_parts(const char *folder, struct kt_parts *parts)
{
    return kt_parts_add(parts, kt_span_of(""), folder);
}

static kt_error *fetch_text(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text)
{
    const struct kt_metadata *metadata = &live_of(source)->capture->metadata;
    if (which == KT_FTRACE_BTF)
        return kt_kernel_btf_read(&metadata->session->tracefs, text);
    kt_put_span(text,
                kt_buffer_since(
                    which == KT_FTRACE_KALLSYMS ? &metadata->symbols.text : &metadata->printk_formats, 0));
    KT_NEED(!text->failed);
    return NULL;
}

static kt_error *open_source(struct kt_source *source)
{
    const struct kt_capture *capture = live_of(source)->capture;
    const struct kt_metadata *metadata = &capture->metadata;
    source->input.has_identity = false;
    KT_NEED(source->kernel = kt_arena_text(&source->arena, kt_span_of(capture->system.release)));
    KT_TRY(kt_ftrace_create(source, KT_HOST_BIG_ENDIAN, metadata->long_size));
    kt_ftrace_of(source)->fetch = fetch_text;
    kt_ftrace_of(source)->has_text[KT_FTRACE_BTF] = true;
    for (size_t i = 0; i < metadata->formats.count; i++)
        KT_TRY(kt_ftrace_add_format(kt_ftrace_of(source), metadata->formats.items[i].system,
                                    metadata->formats.items[i].text));
    for (size_t i = 0; i < capture->readers.count; i++) {
        const struct kt_cpu_reader *reader = &capture->readers.items[i];
        if (reader->buffer_number == source->buffers.count)
            KT_TRY(kt_source_add_buffer(source, kt_span_of(reader->buffer->name),
                                        kt_span_of(reader->buffer->clock), capture->counts_ticks));
        KT_TRY(kt_source_add_stream(source, reader->cpu));
        KT_TRY(kt_source_add_lane(source, 0));
    }
    return kt_ftrace_finish(kt_ftrace_of(source));
}

static void close_source(struct kt_source *source)
{
    kt_ftrace_free(kt_ftrace_of(source));
}

static kt_error *next_chunk(const struct kt_source *source, uint32_t number, struct kt_chunk *chunk,
                            bool *found)
{
    const struct lane *lane = &live_of(source)->lanes[number];
    chunk->offset += chunk->size;
    chunk->size = KT_MIN(lane->size - chunk->offset, KT_MAX(KT_READ_SIZE, lane->page_size));
    *found = chunk->size;
    return NULL;
}

static kt_error *decode_pages(struct kt_source *source, const struct lane *lane, size_t offset, size_t size,
                              struct kt_batch *batch)
{
    kt_put(&batch->bytes, lane->pages.data + offset, size);
    KT_NEED(!batch->bytes.failed);
    return kt_pages_decode(
        kt_ftrace_of(source),
        &(struct kt_pages){.size = size, .page_size = lane->page_size, .stream_name = "a live page"}, batch);
}

static void drop_first_rows(struct kt_batch *batch, size_t count)
{
    batch->count -= count;
    memmove(batch->time, batch->time + count, batch->count * sizeof(*batch->time));
    memmove(batch->offset, batch->offset + count, batch->count * sizeof(*batch->offset));
    memmove(batch->size, batch->size + count, batch->count * sizeof(*batch->size));
    memmove(batch->pid, batch->pid + count, batch->count * sizeof(*batch->pid));
    memmove(batch->type, batch->type + count, batch->count * sizeof(*batch->type));
}

static kt_error *decode(struct kt_source *source, uint32_t number, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch)
{
    const struct lane *lane = &live_of(source)->lanes[number];
    (void)scratch;
    KT_TRY(decode_pages(source, lane, (size_t)chunk->offset, (size_t)chunk->size, batch));
    if (chunk->offset + chunk->size == lane->size)
        batch->count -= lane->rows_after;
    if (!chunk->offset && lane->rows_before)
        drop_first_rows(batch, lane->rows_before);
    return NULL;
}

kt_error *kt_live_create(struct kt_capture *capture, struct kt_live **made)
{
    struct kt_live *live = *made = calloc(1, sizeof(*live));
    KT_NEED(live);
    live->format = (struct kt_format){.name = "live",
                                      .find_parts = find_parts,
                                      .open = open_source,
                                      .close = close_source,
                                      .next_chunk = next_chunk,
                                      .decode = decode};
    live->capture = capture;
    pthread_mutex_init(&live->lock, NULL);
    KT_NEED(live->lanes = calloc(capture->readers.count, sizeof(*live->lanes)));
    for (; live->lane_count < capture->readers.count; live->lane_count++)
        live->lanes[live->lane_count].page_size = capture->readers.items[live->lane_count].buffer->page_size;
    /* One thread, so as to disturb the system little. */
    struct kt_open_options options = {.size = sizeof(options), .threads = 1, .no_cache = true};
    const char *path = capture->session.tracefs.root;
    return kt_trace_open_as((const struct kt_format *[]){&live->format, NULL}, &path, 1, &options,
                            &live->trace);
}

void kt_live_free(struct kt_live *live)
{
    if (!live)
        return;
    kt_trace_close(live->trace);
    for (size_t i = 0; i < live->lane_count; i++) {
        kt_buffer_free(&live->lanes[i].arrived);
        kt_buffer_free(&live->lanes[i].pages);
    }
    free(live->lanes);
    kt_batch_free(&live->batch);
    pthread_mutex_destroy(&live->lock);
    free(live);
}

kt_trace *kt_live_trace(const struct kt_live *live)
{
    return live->trace;
}

kt_error *kt_live_add(struct kt_live *live, size_t reader, struct kt_span pages)
{
    pthread_mutex_lock(&live->lock);
    kt_put_span(&live->lanes[reader].arrived, pages);
    bool failed = live->lanes[reader].arrived.failed;
    pthread_mutex_unlock(&live->lock);
    KT_NEED(!failed);
    return NULL;
}

static kt_error *handle_arrivals(struct kt_live *live, struct lane *lane)
{
    struct kt_buffer *pages = &lane->pages;
    if (lane->size) {
        size_t done = lane->size - (lane->rows_after ? lane->page_size : 0);
        lane->rows_before = lane->rows_after ? lane->last_rows : 0;
        memmove(pages->data, pages->data + done, pages->size -= done);
    }
    pthread_mutex_lock(&live->lock);
    kt_put_span(pages, kt_buffer_since(&lane->arrived, 0));
    /* A burst on each CPU in turn would otherwise leave every lane holding the whole budget. */
    if (lane->arrived.capacity > 4 * lane->arrived.size + KT_READ_SIZE)
        kt_buffer_free(&lane->arrived);
    lane->arrived.size = 0;
    pthread_mutex_unlock(&live->lock);
    if (!pages->size)
        kt_buffer_free(pages);
    KT_NEED(!pages->failed);
    return NULL;
}

static kt_error *move_window(struct kt_live *live, struct lane *lane, int64_t end)
{
    KT_TRY(handle_arrivals(live, lane));
    lane->size = lane->rows_after = 0;
    while (lane->size < lane->pages.size &&
           (int64_t)kt_load64(lane->pages.data + lane->size, KT_HOST_BIG_ENDIAN) < end)
        lane->size += lane->page_size;
    if (!lane->size)
        return NULL;
    struct kt_batch *batch = &live->batch;
    kt_batch_clear(batch);
    KT_TRY(decode_pages(live->trace->sources, lane, lane->size - lane->page_size, lane->page_size, batch));
    lane->last_rows = lane->size == lane->page_size ? lane->rows_before : 0;
    while (lane->last_rows < batch->count && batch->time[lane->last_rows] < end)
        lane->last_rows++;
    lane->rows_after = batch->count - lane->last_rows;
    return NULL;
}

kt_error *kt_live_advance(struct kt_live *live)
{
    const struct kt_capture *capture = live->capture;
    int64_t end = capture->has_ended ? INT64_MAX : capture->now - (capture->counts_ticks ? 0 : SETTLING_TIME);
    for (size_t i = 0; i < live->lane_count; i++)
        KT_TRY(move_window(live, &live->lanes[i], end));
    for (size_t i = 0; i < capture->metadata.names.count; i++) {
        const struct kt_saved_name *name = &capture->metadata.names.items[i];
        KT_NEED(name->seen < live->names_taken ||
                kt_task_name_save(&live->trace->sources->task_names, name->pid, kt_span_of(name->text)));
    }
    struct kt_span constants = kt_buffer_since(&capture->metadata.constants.lines, live->constants_taken);
    KT_TRY(kt_constants_add(kt_ftrace_of(live->trace->sources), constants));
    live->constants_taken += constants.size;
    live->names_taken = kt_steady_time();
    for (const char *notice; (notice = kt_trace_notice(live->trace, live->notices_told, NULL));
         live->notices_told++)
        kt_tell(capture->control, "warning: %s", notice);
    return NULL;
}

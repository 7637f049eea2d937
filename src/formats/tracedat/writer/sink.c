/* Kernel events, from whatever container, back into pages. */
#include "formats/ftrace/format_file.h"
#include "formats/tracedat/tracedat.h"
#include "formats/tracedat/writer/sink_state.h"

#include <inttypes.h>

#define KEPT_PART_SIZE KT_MIB

static kt_error *check_source(const struct kt_source *source, const struct kt_source *first)
{
    if (source->dialect->load_type != kt_format_file_load)
        return kt_fail(KT_BAD_INPUT,
                       "%s: a trace.dat holds the kernel's binary records, and %s has none; "
                       "ctf, perfetto and chrome take any trace",
                       source->input.name, source->format->name);
    const struct kt_ftrace *a = kt_ftrace_of(source), *b = kt_ftrace_of(first);
    if (a->big_endian != b->big_endian || a->long_size != b->long_size || a->type_at != b->type_at ||
        a->pid_at != b->pid_at || a->common_size != b->common_size)
        return kt_fail(KT_BAD_INPUT,
                       "%s and %s differ in byte order, word size or event header, and a "
                       "trace.dat has one of each; ctf, perfetto and chrome can hold both",
                       first->input.name, source->input.name);
    return NULL;
}

static kt_error *open_sink(const struct kt_sink_setup *setup, void **opened)
{
    bool has_dump = false;
    for (size_t i = 0; i < setup->source_count; i++) {
        KT_TRY(check_source(&setup->sources[i], setup->sources));
        has_dump |= kt_ftrace_of(&setup->sources[i])->is_dump;
    }
    struct kt_dat_sink *sink = *opened = calloc(1, sizeof(*sink));
    KT_NEED(sink);
    const struct kt_ftrace *ftrace = kt_ftrace_of(setup->sources);
    unsigned version = setup->options.dat_version ? setup->options.dat_version : 7;
    bool is_copy = setup->is_whole && setup->source_count == 1;
    *sink =
        (struct kt_dat_sink){.setup = setup,
                             .file = {.fd = setup->fd,
                                      .path = setup->name,
                                      .version = version,
                                      .compressed = version >= 7 && !setup->options.uncompressed,
                                      .big_endian = ftrace->big_endian,
                                      .long_size = ftrace->long_size,
                                      .page_size = KT_DAT_FIRST_PAGE_SIZE,
                                      .stop = setup->stop},
                             .keeps_all = (setup->is_whole && !has_dump) || setup->options.keep_all_metadata,
                             .records_names = !is_copy || setup->sources->task_names.histories.count,
                             .block_size = kt_dat_block_size(setup->stream_count)};
    kt_task_names_init(&sink->names);
    sink->sources = calloc(setup->source_count, sizeof(*sink->sources));
    sink->streams = calloc(setup->stream_count + 1, sizeof(*sink->streams));
    sink->ids = calloc(setup->type_count + 1, sizeof(*sink->ids));
    KT_NEED(sink->sources && sink->streams && sink->ids);
    return kt_dat_writer_create(&sink->file, &sink->writer);
}

static void close_sink(void *data)
{
    struct kt_dat_sink *sink = data;
    for (size_t i = 0; sink->sources && i < sink->setup->source_count; i++)
        kt_dat_needs_free(sink->sources[i].needs);
    kt_map_free(&sink->last_names);
    for (size_t i = 0; sink->streams && i < sink->setup->stream_count; i++)
        kt_buffer_free(&sink->streams[i].encoder.pages);
    kt_dat_writer_free(sink->writer);
    kt_dat_format_set_free(&sink->formats);
    kt_task_names_free(&sink->names);
    kt_user_symbols_free(&sink->stacks.names);
    kt_buffer_free(&sink->stacks.record);
    free(sink->sources);
    free(sink->streams);
    free(sink->ids);
    free(sink);
}

static kt_error *use_type(struct kt_dat_sink *sink, const kt_type *type)
{
    uint16_t id;
    if (type->is_stand_in || sink->ids[kt_type_id(type)])
        return NULL;
    KT_TRY(kt_dat_format_set_add(&sink->formats, type, &id));
    sink->ids[kt_type_id(type)] = id + 1U;
    /* trace-cmd draws a function's entry only if it knows what an exit looks like. */
    for (size_t i = 0; type->fact.kind == KT_FACT_ENTRY && i < type->source->type_count; i++)
        if (kt_fact_expected(&type->source->types[i]) == KT_FACT_EXIT)
            KT_TRY(kt_dat_format_set_add(&sink->formats, &type->source->types[i], &id));
    return NULL;
}

kt_error *kt_dat_sink_use_source(struct kt_dat_sink *sink, struct kt_source *source)
{
    if (sink->sources[source->index].needs)
        return NULL;
    sink->tables_size = 0;
    KT_TRY(kt_dat_needs_create(source, sink->keeps_all, &sink->sources[source->index].needs));
    for (size_t i = 0; sink->keeps_all && i < source->type_count; i++)
        KT_TRY(use_type(sink, &source->types[i]));
    return NULL;
}

kt_error *kt_dat_sink_add_lane(struct kt_dat_sink *sink, const struct kt_stream *from, int64_t time)
{
    struct kt_dat_sink_stream *stream = &sink->streams[kt_stream_number(from)];
    *stream = (struct kt_dat_sink_stream){.encoder = {.page_size = sink->file.page_size,
                                                      .layout = kt_ftrace_layout(kt_ftrace_of(from->source))},
                                          .has_lane = true,
                                          .first = time,
                                          .latest = time};
    if (from->cpu < 0)
        KT_SOURCE_NOTICE(from->source, KT_WARNING, "events whose CPU is not known were put on CPU 0");
    KT_TRY(kt_dat_sink_use_source(sink, from->source));
    return kt_dat_add_cpu(sink->writer, 0, (uint32_t)KT_MAX(from->cpu, 0), &stream->lane);
}

/* Ends the open page, and passes the pages on if they are so many: into `blocks`, or else straight on. */
static kt_error *end_page(struct kt_dat_sink *sink, struct kt_dat_sink_stream *stream, size_t enough,
                          struct kt_dat_sink_part *blocks)
{
    kt_page_end(&stream->encoder);
    struct kt_span pages = kt_buffer_since(&stream->encoder.pages, 0);
    struct kt_dat_sink_block block = {stream->lane, stream->encoder.page_size, pages.size};
    if (!pages.size || pages.size < enough)
        return NULL;
    stream->encoder.pages.size = 0;
    if (!sink->file.compressed)
        return kt_dat_add_block(sink->writer, block.lane, pages, block.page_size);
    if (!blocks)
        return kt_dat_add_pages(sink->writer, block.lane, pages);
    kt_put_span(&blocks->pages, pages);
    KT_NEED(!blocks->pages.failed && KT_PUSH(&blocks->list, block));
    return NULL;
}

kt_error *kt_dat_sink_add_empty_page(struct kt_dat_sink *sink, const struct kt_stream *from)
{
    struct kt_dat_sink_stream *stream = &sink->streams[kt_stream_number(from)];
    /* A header of nothing but zeros would pass for damage. */
    KT_TRY(kt_dat_sink_add_lane(sink, from, 1));
    KT_TRY(kt_page_begin(&stream->encoder, 1));
    return end_page(sink, stream, 0, NULL);
}

static kt_error *widen_pages(struct kt_dat_sink *sink, uint32_t page_size, struct kt_dat_sink_part *blocks)
{
    for (size_t i = 0; i < sink->setup->stream_count; i++) {
        KT_TRY(end_page(sink, &sink->streams[i], 0, blocks));
        sink->streams[i].encoder.page_size = page_size;
    }
    sink->file.page_size = page_size;
    kt_dat_widen_pages(sink->writer, page_size);
    return NULL;
}

static kt_error *turn_page(struct kt_dat_sink *sink, struct kt_dat_sink_stream *stream, const kt_event *event,
                           struct kt_dat_sink_part *blocks)
{
    uint32_t page_size = kt_page_size_for(&stream->encoder, event->payload.size);
    if (page_size > sink->file.page_size)
        KT_TRY(widen_pages(sink, page_size, blocks));
    KT_TRY(end_page(sink, stream, sink->block_size, blocks));
    if (!event->gap)
        return kt_page_begin(&stream->encoder, event->time);
    sink->damaged_places += !!event->gap->damage;
    return kt_page_begin_after_loss(&stream->encoder, event->time, event->gap->lost);
}

/* Where inputs give one pid different names, those take turns in its history, so each event keeps its own. */
static kt_error *record_name(struct kt_dat_sink *sink, struct kt_dat_sink_stream *stream,
                             const kt_event *event)
{
    stream->pid = event->pid;
    stream->task = event->task;
    if (event->pid <= 0)
        return NULL;
    struct kt_map *tasks = &sink->last_names;
    struct kt_map_slot *last = kt_map_find(tasks, (uint32_t)event->pid);
    if (last && last->pointer == event->task)
        return NULL;
    struct kt_span name = kt_span_of(event->task ? event->task : "");
    KT_NEED((last = kt_map_insert(tasks, (uint32_t)event->pid)) &&
            kt_task_name_record(&sink->names, event->pid, stream->latest, name));
    last->pointer = (void *)event->task;
    return NULL;
}

static kt_error *add_stacks(struct kt_dat_sink *sink, struct kt_dat_sink_stream *stream,
                            const kt_event *event, struct kt_dat_sink_part *blocks)
{
    kt_event stack = *event;
    for (int is_user = 0; is_user < 2; is_user++) {
        KT_TRY(kt_dat_sink_make_stack(sink, event, is_user, &stack.payload));
        while (stack.payload.size && !kt_page_add_event(&stream->encoder, event->time, stack.payload))
            KT_TRY(turn_page(sink, stream, &stack, blocks));
    }
    return NULL;
}

KT_HOT_INLINE kt_error *parse_event(struct kt_dat_sink *sink, const kt_event *event,
                                    struct kt_dat_sink_part *blocks)
{
    struct kt_dat_sink_stream *stream = &sink->streams[kt_stream_number(event->stream)];
    if (KT_UNLIKELY(!stream->has_lane))
        KT_TRY(kt_dat_sink_add_lane(sink, event->stream, event->time));
    stream->latest = KT_MAX(stream->latest, event->time);
    if (KT_UNLIKELY(event->gap))
        return turn_page(sink, stream, event, blocks);
    char *payload;
    while (KT_UNLIKELY(!(payload = kt_page_add_event(&stream->encoder, event->time, event->payload))))
        KT_TRY(turn_page(sink, stream, event, blocks));
    const kt_type *type = event->type;
    const uint32_t *id = &sink->ids[kt_event_type_id(event)];
    if (KT_UNLIKELY(*id != type->native_id + 1)) {
        KT_TRY(use_type(sink, type));
        if (*id)
            kt_store(payload + kt_ftrace_of(type->source)->type_at, *id - 1, 2, sink->file.big_endian);
    }
    if (sink->records_names &&
        (stream->task != event->task || stream->pid != event->pid || sink->setup->source_count > 1))
        KT_TRY(record_name(sink, stream, event));
    if (KT_UNLIKELY(type->fact.kernel_stack))
        KT_TRY(add_stacks(sink, stream, event, blocks));
    if (KT_UNLIKELY(type->arguments) && !kt_dat_sink_copies_btf(sink))
        KT_TRY(kt_dat_needs_note_call(sink->sources[type->source->index].needs, event));
    return sink->keeps_all ? NULL : kt_dat_needs_note(sink->sources[type->source->index].needs, event);
}

static kt_error *prepare(void *sink, const struct kt_sink_part *part)
{
    for (size_t i = 0; i < part->count; i++) {
        kt_event event;
        part->get_event(part, i, &event);
        KT_TRY(parse_event(sink, &event, part->data));
    }
    return NULL;
}

static kt_error *encode(void *data, const struct kt_sink_part *part)
{
    const struct kt_dat_sink *sink = data;
    struct kt_dat_sink_part *blocks = part->data;
    for (size_t i = 0, at = 0; i < blocks->list.count; i++) {
        struct kt_dat_sink_block *block = &blocks->list.items[i];
        size_t start = blocks->packed.size;
        KT_TRY(kt_dat_pack(&blocks->packer, (struct kt_span){blocks->pages.data + at, block->size},
                           sink->file.big_endian, &blocks->packed));
        at += block->size;
        block->size = blocks->packed.size - start;
    }
    return NULL;
}

static kt_error *write_blocks(void *data, const struct kt_sink_part *part)
{
    struct kt_dat_sink *sink = data;
    struct kt_dat_sink_part *blocks = part->data;
    for (size_t i = 0, at = 0; i < blocks->list.count; at += blocks->list.items[i++].size) {
        const struct kt_dat_sink_block *block = &blocks->list.items[i];
        KT_TRY(kt_dat_add_block(sink->writer, block->lane,
                                (struct kt_span){blocks->packed.data + at, block->size}, block->page_size));
    }
    /* Now and then many CPUs fill their blocks at once. */
    if (blocks->pages.size > KEPT_PART_SIZE) {
        kt_buffer_free(&blocks->pages);
        kt_buffer_free(&blocks->packed);
    }
    blocks->list.count = blocks->pages.size = blocks->packed.size = 0;
    return NULL;
}

static void free_blocks(void *data)
{
    struct kt_dat_sink_part *blocks = data;
    free(blocks->list.items);
    kt_buffer_free(&blocks->pages);
    kt_buffer_free(&blocks->packed);
    kt_dat_packer_free(&blocks->packer);
}

static kt_error *finish(void *data)
{
    struct kt_dat_sink *sink = data;
    for (size_t i = 0; i < sink->setup->stream_count; i++) {
        KT_TRY(end_page(sink, &sink->streams[i], 0, NULL));
        kt_buffer_free(&sink->streams[i].encoder.pages);
    }
    if (sink->damaged_places)
        kt_notice(sink->setup->notices, KT_WARNING,
                  "%s: a trace.dat cannot mark damage, so %" PRIu64 " damaged places show as lost events",
                  sink->setup->name, sink->damaged_places);
    return kt_dat_sink_describe_and_finish(sink);
}

static kt_error *measure(void *data, uint64_t *size)
{
    struct kt_dat_sink *sink = data;
    struct kt_dat_sink_part trial = {0};
    kt_error *error = kt_dat_sink_measure_written(sink, size);
    for (size_t i = 0; !error && i < sink->setup->stream_count; i++) {
        const struct kt_page_encoder *encoder = &sink->streams[i].encoder;
        struct kt_span pages = {encoder->pages.data, encoder->pages.size + encoder->used};
        trial.packed.size = 0;
        if (pages.size && sink->file.compressed)
            error = kt_dat_pack(&trial.packer, pages, false, &trial.packed);
        *size += sink->file.compressed ? trial.packed.size : encoder->pages.size + encoder->page_size;
    }
    free_blocks(&trial);
    return error;
}

const struct kt_sink_format kt_tracedat_sink = {
    .name = "dat",
    .holds_reports = true,
    .part_size = sizeof(struct kt_dat_sink_part),
    .open = open_sink,
    .prepare = prepare,
    .encode = encode,
    .write = write_blocks,
    .takes_chunks = kt_dat_sink_takes_chunks,
    .encode_chunk = kt_dat_sink_encode_chunk,
    .write_chunk = kt_dat_sink_write_chunk,
    .finish = finish,
    .free_part = free_blocks,
    .close = close_sink,
    .measure = measure,
};

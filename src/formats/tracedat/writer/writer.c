/* Collects what a trace.dat will hold. */
#include "base/io/file.h"
#include "formats/tracedat/writer/writer_state.h"

#include <errno.h>
#include <unistd.h>

kt_error *kt_dat_writer_create(const struct kt_dat_setup *setup, struct kt_dat_writer **writer)
{
    KT_NEED(*writer = calloc(1, sizeof(**writer)));
    (*writer)->setup = *setup;
    (*writer)->setup.compressed &= setup->version >= 7;
    (*writer)->spool.fd = -1;
    if (KT_PUSH(&(*writer)->buffers, (struct kt_dat_out_buffer){.name = "", .clock = "local"}))
        return NULL;
    free(*writer);
    *writer = NULL;
    return kt_no_memory();
}

void kt_dat_writer_free(struct kt_dat_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; i < writer->buffers.count; i++)
        kt_buffer_free(&writer->buffers.items[i].statistics);
    for (size_t i = 0; i < writer->lanes.count; i++)
        kt_buffer_free(&writer->lanes.items[i].pending);
    if (writer->spool.fd >= 0)
        close(writer->spool.fd);
    free(writer->buffers.items);
    free(writer->lanes.items);
    kt_buffer_free(&writer->options);
    kt_buffer_free(&writer->packed);
    kt_buffer_free(&writer->piece);
    kt_dat_packer_free(&writer->packer);
    kt_arena_free(&writer->arena);
    free(writer);
}

kt_error *kt_dat_write_at(const struct kt_dat_writer *writer, int fd, uint64_t offset, struct kt_span bytes)
{
    errno = EINTR;
    if ((writer->setup.stop && atomic_load(writer->setup.stop)) ||
        !kt_write_at(fd, offset, bytes.data, bytes.size))
        return kt_fail_errno("cannot write %s", writer->setup.path);
    return NULL;
}

kt_error *kt_dat_add_buffer(struct kt_dat_writer *writer, const char *name, const char *clock,
                            uint32_t page_size, uint32_t *buffer)
{
    if (writer->setup.version < 7 && page_size && page_size != writer->setup.page_size)
        return kt_fail(KT_BAD_USAGE, "%s: version 6 has one page size, %u, but buffer '%s' has %u",
                       writer->setup.path, writer->setup.page_size, name, page_size);
    KT_NEED(!*name || KT_PUSH(&writer->buffers, (struct kt_dat_out_buffer){0}));
    *buffer = *name ? (uint32_t)writer->buffers.count - 1 : 0;
    struct kt_dat_out_buffer *added = &writer->buffers.items[*buffer];
    added->page_size = page_size;
    KT_NEED(added->name = kt_arena_text(&writer->arena, kt_span_of(name)));
    KT_NEED(added->clock = kt_arena_text(&writer->arena, kt_span_of(clock)));
    return NULL;
}

kt_error *kt_dat_add_cpu(struct kt_dat_writer *writer, uint32_t buffer, uint32_t cpu, uint32_t *lane)
{
    *lane = (uint32_t)writer->lanes.count;
    KT_NEED(KT_PUSH(&writer->lanes, (struct kt_dat_out_lane){.buffer = buffer, .cpu = cpu}));
    return NULL;
}

void kt_dat_move_lane(struct kt_dat_writer *writer, uint32_t lane, uint32_t buffer)
{
    writer->lanes.items[lane].buffer = buffer;
}

void kt_dat_widen_pages(struct kt_dat_writer *writer, uint32_t page_size)
{
    writer->has_narrow_pages = true;
    writer->setup.page_size = page_size;
}

static uint32_t unit_of(const struct kt_dat_writer *writer, uint32_t lane)
{
    const struct kt_dat_out_lane *own = &writer->lanes.items[lane];
    return own->cpu == KT_DAT_REPORT ? 1 : kt_dat_page_size(writer, own->buffer);
}

static kt_error *spool_pages(struct kt_dat_writer *writer, uint32_t lane, struct kt_span pages)
{
    if (writer->setup.compressed) {
        writer->packed.size = 0;
        KT_TRY(kt_dat_pack(&writer->packer, pages, writer->setup.big_endian, &writer->packed));
        pages = kt_buffer_since(&writer->packed, 0);
    }
    return kt_dat_add_block(writer, lane, pages, unit_of(writer, lane));
}

static kt_error *flush_lane(struct kt_dat_writer *writer, uint32_t lane)
{
    struct kt_buffer *pending = &writer->lanes.items[lane].pending;
    struct kt_span pages = kt_buffer_since(pending, 0);
    KT_NEED(!pending->failed);
    pending->size = 0;
    return pages.size ? spool_pages(writer, lane, pages) : NULL;
}

kt_error *kt_dat_flush_lanes(struct kt_dat_writer *writer)
{
    for (uint32_t lane = 0; lane < writer->lanes.count; lane++)
        KT_TRY(flush_lane(writer, lane));
    return NULL;
}

kt_error *kt_dat_add_pages(struct kt_dat_writer *writer, uint32_t lane, struct kt_span pages)
{
    struct kt_buffer *pending = &writer->lanes.items[lane].pending;
    size_t unit = unit_of(writer, lane);
    size_t block = KT_MAX(kt_dat_block_size(writer->lanes.count) / unit, 1) * unit;
    while (pages.size) {
        struct kt_span piece = {pages.data, KT_MIN(pages.size, block - KT_MIN(block, pending->size))};
        pages = kt_span_from(pages, piece.size);
        if (piece.size == block) {
            KT_TRY(spool_pages(writer, lane, piece));
            continue;
        }
        kt_put_span(pending, piece);
        if (pending->size >= block)
            KT_TRY(flush_lane(writer, lane));
    }
    return NULL;
}

kt_error *kt_dat_add_report(struct kt_dat_writer *writer, uint32_t buffer, struct kt_span text)
{
    uint32_t lane = 0;
    while (lane < writer->lanes.count &&
           (writer->lanes.items[lane].buffer != buffer || writer->lanes.items[lane].cpu != KT_DAT_REPORT))
        lane++;
    if (lane == writer->lanes.count)
        KT_TRY(kt_dat_add_cpu(writer, buffer, KT_DAT_REPORT, &lane));
    return kt_dat_add_pages(writer, lane, text);
}

void kt_dat_put_option(const struct kt_dat_writer *writer, struct kt_buffer *out, enum kt_dat_id id,
                       struct kt_span data)
{
    kt_put_binary(out, id, 2, writer->setup.big_endian);
    kt_put_binary(out, data.size, 4, writer->setup.big_endian);
    kt_put_span(out, data);
}

kt_error *kt_dat_add_option(struct kt_dat_writer *writer, enum kt_dat_id id, struct kt_span data)
{
    kt_dat_put_option(writer, &writer->options, id, data);
    KT_NEED(!writer->options.failed);
    return NULL;
}

kt_error *kt_dat_add_text_option(struct kt_dat_writer *writer, enum kt_dat_id id, const char *text)
{
    return kt_dat_add_option(writer, id, (struct kt_span){text, strlen(text) + 1});
}

kt_error *kt_dat_add_last_boot(struct kt_dat_writer *writer, const char *buffer, struct kt_span info)
{
    writer->piece.size = 0;
    kt_put_format(&writer->piece, "%s:%.*s%c", buffer, (int)info.size, info.data, '\0');
    KT_NEED(!writer->piece.failed);
    return kt_dat_add_option(writer, KT_DAT_LAST_BOOT, kt_buffer_since(&writer->piece, 0));
}

/* Moves the text in `piece` to a buffer's statistics, as one option. */
static void move_to_statistics(struct kt_dat_writer *writer, struct kt_dat_out_buffer *buffer)
{
    kt_put_char(&writer->piece, '\0');
    kt_dat_put_option(writer, &buffer->statistics, KT_DAT_CPU_STATISTICS, kt_buffer_since(&writer->piece, 0));
    writer->piece.size = 0;
}

kt_error *kt_dat_add_statistics(struct kt_dat_writer *writer, uint32_t buffer, uint32_t cpu,
                                struct kt_span text)
{
    struct kt_dat_out_buffer *own = &writer->buffers.items[buffer];
    writer->piece.size = 0;
    if (buffer && !own->statistics.size) {
        kt_put_format(&writer->piece, "\nBuffer: %s\n\n", own->name);
        move_to_statistics(writer, own);
    }
    kt_put_format(&writer->piece, "CPU: %u\n", cpu);
    kt_put_span(&writer->piece, text);
    move_to_statistics(writer, own);
    KT_NEED(!writer->piece.failed && !own->statistics.failed);
    return NULL;
}

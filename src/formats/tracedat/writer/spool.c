/*
 * The lanes' data on its way into the file. A block's place within its lane is known when it comes, so one
 * pass over the spool puts all of them in place, and nothing has to be remembered about each.
 */
#include "base/io/file.h"
#include "base/io/unpack.h"
#include "formats/ftrace/ring/page_layout.h"
#include "formats/tracedat/writer/writer_state.h"

#include <fcntl.h>
#include <libgen.h>
#include <unistd.h>

/* The spool gives its space back in steps of this, so that the result needs little more room than itself. */
#define RELEASE_STEP (32 * KT_MIB)

struct entry {
    uint32_t lane, page_size;
    uint64_t size;
};

typedef kt_error *entry_visitor(struct kt_dat_writer *writer, struct entry entry, uint64_t offset,
                                void *data);

static kt_error *open_spool(struct kt_dat_writer *writer)
{
    char *path = strdup(writer->setup.path);
    KT_NEED(path);
    writer->spool.fd = open(dirname(path), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    free(path);
    return writer->spool.fd < 0 ? kt_scratch_file(&writer->spool.fd) : NULL;
}

kt_error *kt_dat_add_block(struct kt_dat_writer *writer, uint32_t lane, struct kt_span block,
                           uint32_t page_size)
{
    struct kt_dat_spool *spool = &writer->spool;
    struct entry entry = {lane, page_size, block.size};
    if (spool->fd < 0)
        KT_TRY(open_spool(writer));
    KT_TRY(kt_dat_write_at(writer, spool->fd, spool->size, (struct kt_span){(char *)&entry, sizeof(entry)}));
    KT_TRY(kt_dat_write_at(writer, spool->fd, spool->size + sizeof(entry), block));
    spool->size += sizeof(entry) + block.size;
    writer->lanes.items[lane].size += block.size;
    writer->lanes.items[lane].blocks++;
    return NULL;
}

/* Into `piece`. */
static kt_error *read_back(struct kt_dat_writer *writer, int fd, uint64_t offset, size_t size)
{
    writer->piece.size = 0;
    KT_NEED(kt_buffer_reserve(&writer->piece, size));
    if (!kt_read_exactly(fd, offset, writer->piece.data, size))
        return kt_fail_errno("cannot read back the pages for %s", writer->setup.path);
    writer->piece.size = size;
    return NULL;
}

static kt_error *consume_spool(struct kt_dat_writer *writer, struct kt_dat_spool spool, entry_visitor *visit,
                               void *data)
{
    struct entry entry;
    for (uint64_t at = 0, released = 0; at < spool.size; at += sizeof(entry) + entry.size) {
        if (at - released >= RELEASE_STEP) {
            fallocate(spool.fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)released, RELEASE_STEP);
            released += RELEASE_STEP;
        }
        KT_TRY(read_back(writer, spool.fd, at, sizeof(entry)));
        memcpy(&entry, writer->piece.data, sizeof(entry));
        KT_TRY(visit(writer, entry, at + sizeof(entry), data));
    }
    return NULL;
}

struct widening {
    int fd;
    struct kt_unpacker unpacker;
    struct kt_buffer pages, page;
};

static kt_error *widen_block(struct kt_dat_writer *writer, struct entry entry, uint64_t offset, void *data)
{
    struct widening *widening = data;
    KT_TRY(read_back(writer, widening->fd, offset, (size_t)entry.size));
    struct kt_span pages = kt_buffer_since(&writer->piece, 0);
    if (writer->setup.compressed) {
        size_t size = kt_load32(pages.data + 4, writer->setup.big_endian);
        char *to = kt_buffer_reserve(&widening->pages, size);
        KT_NEED(to);
        KT_TRY(kt_unpack(&widening->unpacker, KT_PACKING_ZSTD, kt_span_from(pages, KT_BLOCK_HEADER_SIZE), to,
                         size));
        pages = (struct kt_span){to, size};
    }
    if (writer->lanes.items[entry.lane].cpu == KT_DAT_REPORT)
        return kt_dat_add_pages(writer, entry.lane, pages);
    for (; pages.size; pages = kt_span_from(pages, entry.page_size)) {
        widening->page.size = 0;
        kt_put(&widening->page, pages.data, entry.page_size);
        kt_put_repeated(&widening->page, '\0', (ptrdiff_t)(writer->setup.page_size - entry.page_size));
        KT_NEED(!widening->page.failed);
        char *note = widening->page.data + entry.page_size - KT_LOSS_NOTE_SIZE;
        if (memcmp(note, KT_LOSS_TAG, strlen(KT_LOSS_TAG)) == 0)
            memmove(note + writer->setup.page_size - entry.page_size, note, KT_LOSS_NOTE_SIZE);
        KT_TRY(kt_dat_add_pages(writer, entry.lane, kt_buffer_since(&widening->page, 0)));
    }
    return NULL;
}

kt_error *kt_dat_widen_spool(struct kt_dat_writer *writer)
{
    struct kt_dat_spool old = writer->spool;
    struct widening widening = {.fd = old.fd};
    writer->spool = (struct kt_dat_spool){.fd = -1};
    writer->has_narrow_pages = false;
    for (size_t i = 0; i < writer->lanes.count; i++)
        writer->lanes.items[i].size = writer->lanes.items[i].blocks = 0;
    kt_error *error = consume_spool(writer, old, widen_block, &widening);
    if (old.fd >= 0)
        close(old.fd);
    kt_unpacker_free(&widening.unpacker);
    kt_buffer_free(&widening.pages);
    kt_buffer_free(&widening.page);
    return error ? error : kt_dat_flush_lanes(writer);
}

static kt_error *place_block(struct kt_dat_writer *writer, struct entry entry, uint64_t offset, void *data)
{
    uint64_t *place = &writer->lanes.items[entry.lane].place;
    (void)data;
    KT_TRY(read_back(writer, writer->spool.fd, offset, (size_t)entry.size));
    KT_TRY(kt_dat_write_at(writer, writer->setup.fd, *place, kt_buffer_since(&writer->piece, 0)));
    *place += entry.size;
    return NULL;
}

kt_error *kt_dat_empty_spool(struct kt_dat_writer *writer)
{
    return consume_spool(writer, writer->spool, place_block, NULL);
}

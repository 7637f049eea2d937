/*
 * makedumpfile's compressed format, of a 64-bit machine. After two headers come two bitmaps with a bit for
 * each page frame; the second tells which are in the file. Each of those has a descriptor, in order, that
 * leads to its data, so a frame's descriptor is found by counting the bits before its own.
 */
#include "base/library.h"
#include "formats/vmcore/dump/dump.h"

#include <inttypes.h>

enum {
    VERSION_AT = 8,
    MACHINE_AT = 272,
    STATUS_AT = 424,
    BLOCK_SIZE_AT = 428,
    SUB_HEADER_BLOCKS_AT = 432,
    BITMAP_BLOCKS_AT = 436,
    HEADER_SIZE = 440
};
enum { SPLIT_AT = 12, VMCOREINFO_AT = 32, SUB_HEADER_SIZE = 48 };
enum { ZLIB = 1, LZO = 2, SNAPPY = 4, ZSTD = 0x20, ANY_PACKING = ZLIB | LZO | SNAPPY | ZSTD };

#define NAME_SIZE 65
#define FIRST_VERSION_WITH_VMCOREINFO 3
#define DESCRIPTOR_SIZE 24
/* The bits before each stretch of the bitmap are counted once. */
#define STRETCH_SIZE 512
#define STRETCH_FRAMES ((uint64_t)8 * STRETCH_SIZE)
#define READ_STEP (256 * KT_KIB)
/* Enough for 64 TiB in pages of 4 KiB. */
#define BITMAP_LIMIT ((uint64_t)2048 * KT_MIB)

/* libkdumpfile needs these two libraries, so they are installed with it. */
int lzo1x_decompress_safe(const char *packed, unsigned long size, char *to, unsigned long *room,
                          void *unused);
int snappy_uncompress(const char *packed, size_t size, char *to, size_t *room);
#define LZO_CALLS(CALL) CALL(lzo1x_decompress_safe)
#define SNAPPY_CALLS(CALL) CALL(snappy_uncompress)
KT_LIBRARY(kt_liblzo, "liblzo2.so.2", LZO_CALLS)
KT_LIBRARY(kt_libsnappy, "libsnappy.so.1", SNAPPY_CALLS)

struct kt_kdump {
    uint32_t block_size;          /* QEMU's is 64 KiB on Arm, whatever the kernel's pages are */
    uint64_t bitmap, descriptors; /* their places in the file */
    KT_VECTOR(uint64_t) counts;   /* of the pages before each stretch, and then of all */
    struct kt_liblzo lzo;
    struct kt_libsnappy snappy;
};

void kt_kdump_free(struct kt_kdump *kdump)
{
    if (kdump)
        free(kdump->counts.items);
    free(kdump);
}

static uint64_t count_bits(const char *bytes, size_t size)
{
    uint64_t count = 0;
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        count += (uint64_t)__builtin_popcountll(kt_load64(bytes + at, false));
    for (; at < size; at++)
        count += (uint64_t)__builtin_popcount((uint8_t)bytes[at]);
    return count;
}

static kt_error *count_pages(struct kt_dump *dump, uint64_t size, struct kt_buffer *bytes)
{
    struct kt_kdump *kdump = dump->compressed;
    uint64_t count = 0;
    for (uint64_t done = 0; done < size; done += bytes->size) {
        bytes->size = 0;
        kt_error *error =
            kt_dump_read_file(dump, kdump->bitmap + done, KT_MIN(size - done, READ_STEP), bytes);
        if (error)
            return kt_error_at(error, "its bitmap of pages");
        for (size_t at = 0; at < bytes->size; at += STRETCH_SIZE) {
            KT_NEED(KT_PUSH(&kdump->counts, count));
            count += count_bits(bytes->data + at, STRETCH_SIZE);
        }
    }
    KT_NEED(KT_PUSH(&kdump->counts, count));
    dump->page_count =
        KT_MIN(count, dump->input->size / DESCRIPTOR_SIZE) * (kdump->block_size / KT_SMALLEST_DUMP_PAGE);
    return NULL;
}

static kt_error *read_sub_header(struct kt_dump *dump, uint32_t version, struct kt_buffer *bytes)
{
    bytes->size = 0;
    KT_TRY(kt_dump_read_file(dump, dump->compressed->block_size, SUB_HEADER_SIZE, bytes));
    if (version > 1 && kt_load32(bytes->data + SPLIT_AT, dump->big_endian))
        return kt_fail(KT_BAD_INPUT,
                       "it is one part of a split dump; 'makedumpfile --reassemble' joins them");
    uint64_t offset = kt_load64(bytes->data + VMCOREINFO_AT, dump->big_endian),
             size = kt_load64(bytes->data + VMCOREINFO_AT + 8, dump->big_endian);
    if (version < FIRST_VERSION_WITH_VMCOREINFO)
        return NULL;
    kt_error *error = kt_dump_read_file(dump, offset, KT_MIN(size, KT_VMCOREINFO_LIMIT), &dump->vmcoreinfo);
    return error ? kt_error_at(error, "its VMCOREINFO") : NULL;
}

kt_error *kt_kdump_open(struct kt_dump *dump, struct kt_buffer *bytes)
{
    struct kt_kdump *kdump = dump->compressed = calloc(1, sizeof(*kdump));
    KT_NEED(kdump);
    dump->form = dump->is_flattened ? "flattened kdump" : "kdump";
    dump->is_of_a_machine = true;
    bytes->size = 0;
    KT_TRY(kt_dump_read_file(dump, 0, HEADER_SIZE, bytes));
    const char *header = bytes->data;
    bool big_endian = dump->big_endian = !header[VERSION_AT];
    struct kt_span machine = {header + MACHINE_AT, strnlen(header + MACHINE_AT, NAME_SIZE)};
    /* QEMU has no name for 64-bit Arm. */
    machine = kt_span_is(machine, "Unknown") ? kt_span_of("aarch64") : machine;
    if (!(dump->machine = kt_machine_find(machine, 0)) || dump->machine->long_size != 8)
        return kt_fail(
            KT_BAD_INPUT,
            "at byte %d: a compressed dump of the machine '%.*s' cannot be read; that of a 32-bit one must be ELF",
            MACHINE_AT, (int)machine.size, machine.data);
    uint32_t status = kt_load32(header + STATUS_AT, big_endian),
             version = kt_load32(header + VERSION_AT, big_endian);
    kdump->block_size = dump->page_size = kt_load32(header + BLOCK_SIZE_AT, big_endian);
    if (!kt_is_dump_page_size(dump->page_size))
        return kt_fail(KT_BAD_INPUT, "at byte %d: a page size of %u is not possible", BLOCK_SIZE_AT,
                       dump->page_size);
    uint64_t size = (uint64_t)kt_load32(header + BITMAP_BLOCKS_AT, big_endian) * dump->page_size / 2;
    if (size > KT_MIN(BITMAP_LIMIT, dump->input->size))
        return kt_fail(KT_BAD_INPUT,
                       "at byte %d: its bitmap of pages is larger than the file, or past the limit",
                       BITMAP_BLOCKS_AT);
    kdump->bitmap =
        (1 + (uint64_t)kt_load32(header + SUB_HEADER_BLOCKS_AT, big_endian)) * dump->page_size + size;
    kdump->descriptors = kdump->bitmap + size;
    if (status & LZO)
        KT_TRY(kt_liblzo_load(&kdump->lzo));
    if (status & SNAPPY)
        KT_TRY(kt_libsnappy_load(&kdump->snappy));
    KT_TRY(read_sub_header(dump, version, bytes));
    return count_pages(dump, size, bytes);
}

static kt_error *unpack(const struct kt_dump *dump, uint32_t packing, struct kt_scratch *scratch, char *to)
{
    const struct kt_kdump *kdump = dump->compressed;
    struct kt_span packed = kt_buffer_since(&scratch->packed, 0);
    unsigned long lzo_size = kdump->block_size;
    size_t size = kdump->block_size;
    if (packing == ZLIB || packing == ZSTD)
        return kt_unpack(&scratch->unpacker, packing == ZLIB ? KT_PACKING_ZLIB : KT_PACKING_ZSTD, packed, to,
                         size);
    bool is_whole = false;
    if (packing == LZO && kdump->lzo.lzo1x_decompress_safe)
        is_whole = kdump->lzo.lzo1x_decompress_safe(packed.data, packed.size, to, &lzo_size, NULL) == 0 &&
                   lzo_size == size;
    else if (packing == SNAPPY && kdump->snappy.snappy_uncompress)
        is_whole = kdump->snappy.snappy_uncompress(packed.data, packed.size, to, &size) == 0 &&
                   size == kdump->block_size;
    else if (!packing && packed.size == size)
        is_whole = memcpy(to, packed.data, size);
    return is_whole ? NULL : kt_fail(KT_BAD_INPUT, "its compressed data is damaged");
}

/* Leaves it in the scratch's `packed`. */
static kt_error *read_descriptor(const struct kt_dump *dump, uint64_t frame, struct kt_buffer *bytes)
{
    const struct kt_kdump *kdump = dump->compressed;
    uint64_t stretch = frame / STRETCH_FRAMES;
    size_t byte = (size_t)(frame % STRETCH_FRAMES / 8);
    unsigned bit = 1U << frame % 8;
    bytes->size = 0;
    if (stretch + 1 < kdump->counts.count)
        KT_TRY(kt_dump_read_file(dump, kdump->bitmap + stretch * STRETCH_SIZE, byte + 1, bytes));
    if (!bytes->size || !((uint8_t)bytes->data[byte] & bit))
        return kt_fail(KT_BAD_INPUT, "it was left out of the dump");
    uint64_t index = kdump->counts.items[stretch] + count_bits(bytes->data, byte) +
                     (uint64_t)__builtin_popcount((uint8_t)bytes->data[byte] & (bit - 1));
    bytes->size = 0;
    return kt_dump_read_file(dump, kdump->descriptors + index * DESCRIPTOR_SIZE, DESCRIPTOR_SIZE, bytes);
}

kt_error *kt_kdump_read_page(const struct kt_dump *dump, uint64_t address, struct kt_scratch *scratch,
                             struct kt_buffer *to)
{
    const struct kt_kdump *kdump = dump->compressed;
    struct kt_buffer *bytes = &scratch->packed;
    KT_TRY(read_descriptor(dump, address / kdump->block_size, bytes));
    uint64_t offset = kt_load64(bytes->data, dump->big_endian);
    uint32_t size = kt_load32(bytes->data + 8, dump->big_endian),
             flags = kt_load32(bytes->data + 12, dump->big_endian);
    if (!offset || !size || size > 2 * kdump->block_size)
        return kt_fail(KT_BAD_INPUT, offset ? "its descriptor in the dump is damaged"
                                            : "the dump ended before it was written");
    bytes->size = 0;
    KT_TRY(kt_dump_read_file(dump, offset, size, bytes));
    char *at = kt_buffer_reserve(to, kdump->block_size);
    KT_NEED(at);
    KT_TRY(unpack(dump, flags & ANY_PACKING, scratch, at));
    memmove(at, at + address % kdump->block_size, dump->page_size);
    to->size += dump->page_size;
    return NULL;
}

bool kt_kdump_next_page(const struct kt_dump *dump, uint64_t *address)
{
    const struct kt_kdump *kdump = dump->compressed;
    uint64_t stretch_size = STRETCH_FRAMES * kdump->block_size;
    for (uint64_t stretch = *address / stretch_size; stretch + 1 < kdump->counts.count;
         *address = ++stretch * stretch_size)
        if (kdump->counts.items[stretch + 1] > kdump->counts.items[stretch])
            return true;
    return false;
}

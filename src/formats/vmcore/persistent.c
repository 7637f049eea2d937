/*
 * The raw memory of a persistent buffer (reserve_mem with trace_instance). It describes itself, since the
 * next boot must find its pages, but has no event formats.
 *
 * From Linux 6.15 it starts with a header and a scratch area, and each CPU has a header that lists its pages,
 * which follow it. Before, the CPU's header also had the magic number and the address of one function. The
 * kernel promises no stable layout, so the sizes that it records are checked.
 */
#include "formats/vmcore/persistent.h"

#include "base/reader.h"
#include "formats/ftrace/last_boot.h"
#include "formats/vmcore/ring_lanes.h"
#include "formats/vmcore/vmcore.h"

#include <inttypes.h>

#define MAGIC 0x0badfeed
#define MODULE_ENTRY_SIZE 64
#define SMALLEST_PAGE 4096
#define CPU_LIMIT 8192

struct image {
    struct kt_source *source;
    struct kt_page_layout layout;
    size_t prefix; /* what each CPU's header starts with, before 6.15 */
    uint64_t end, clock;
    struct kt_buffer bytes, order, info;
};

/* The three addresses are the earlier boot's. */
struct cpu_header {
    uint64_t first, head, commit;
    uint32_t page_size, page_count;
    uint64_t pages_at;
};

static size_t cpu_header_size(unsigned long_size)
{
    return 3 * (size_t)long_size + 8;
}

static bool recognise(struct kt_span start, struct image *image)
{
    bool big_endian = start.size >= 8 && kt_load32(start.data, true) == MAGIC;
    if (start.size < 8 || kt_load32(start.data, big_endian) != MAGIC)
        return false;
    uint32_t sizes = kt_load32(start.data + 4, big_endian);
    for (unsigned size = 4; size <= 8; size *= 2) {
        size_t common = 8 + 2 * (size_t)size;
        image->layout = (struct kt_page_layout){big_endian, size};
        image->prefix = sizes >> 16 ? 0 : common;
        if (sizes == (image->prefix ? common + cpu_header_size(size) : common << 16 | cpu_header_size(size)))
            return true;
    }
    image->layout.long_size = 0;
    return true;
}

static bool probe(struct kt_span start)
{
    return recognise(start, &(struct image){0});
}

const char *kt_clock_name(uint64_t id)
{
    static const char *const names[] = {"local", "global",   "counter", "uptime", "perf",
                                        "mono",  "mono_raw", "boot",    "tai"};
    return id < KT_COUNT(names) ? names[id] : "unknown";
}

/* The first kernels with a scratch area did not start it with the clock's number. */
static bool has_clock(struct kt_span scratch, struct kt_page_layout layout)
{
    size_t size = layout.long_size;
    return scratch.size >= 2 * size &&
           kt_load(scratch.data + size, size, layout.big_endian) > KT_SCRATCH_LIMIT;
}

void kt_put_scratch_as_last_boot(struct kt_span scratch, struct kt_page_layout layout, struct kt_buffer *out)
{
    struct kt_reader reader = {kt_span_from(scratch, has_clock(scratch, layout) ? layout.long_size : 0),
                               layout.big_endian, false};
    kt_put_format(out, "%" PRIx64 "\t[kernel]\n", kt_read_number(&reader, layout.long_size));
    for (uint64_t left = kt_read_number(&reader, layout.long_size);
         left && reader.rest.size >= MODULE_ENTRY_SIZE; left--) {
        uint64_t address = kt_read_number(&reader, layout.long_size);
        struct kt_span name = kt_read_span(&reader, MODULE_ENTRY_SIZE - layout.long_size);
        size_t length = 0;
        while (length < name.size && kt_is_word(name.data[length]))
            length++;
        if (address && length)
            kt_put_format(out, "%" PRIx64 "\t%.*s\n", address, (int)length, name.data);
    }
}

static kt_error *read_bytes(struct image *image, uint64_t offset, uint64_t size, struct kt_reader *reader)
{
    image->bytes.size = 0;
    if (offset < image->source->input.size)
        KT_TRY(kt_input_read(&image->source->input, offset, size, &image->bytes));
    *reader = (struct kt_reader){kt_buffer_since(&image->bytes, 0), image->layout.big_endian, false};
    return NULL;
}

/* Gives the place of the first CPU's header. */
static kt_error *read_common_header(struct image *image, uint64_t *offset)
{
    struct kt_reader reader;
    KT_TRY(read_bytes(image, 0, KT_SCRATCH_LIMIT, &reader));
    if (!recognise(reader.rest, image) || !image->layout.long_size)
        return kt_fail(
            KT_BAD_INPUT,
            "at byte 4: it is a persistent buffer, but its headers have sizes that no known kernel's have");
    reader.big_endian = image->layout.big_endian;
    kt_read_span(&reader, 8);
    uint64_t first = kt_read_number(&reader, image->layout.long_size),
             second = kt_read_number(&reader, image->layout.long_size);
    *offset = image->prefix ? 0 : second;
    image->end = image->prefix ? image->source->input.size : first;
    if (image->prefix) {
        kt_put_format(&image->info, "%" PRIx64 "\t[kernel]\trb_meta_init_text_addr\n", first);
        return NULL;
    }
    struct kt_span scratch = {reader.rest.data, (size_t)KT_MIN(reader.rest.size, second)};
    kt_put_scratch_as_last_boot(scratch, image->layout, &image->info);
    image->clock = has_clock(scratch, image->layout) ? kt_load32(scratch.data, image->layout.big_endian) : 0;
    return NULL;
}

/* `*is_sound` is false for anything but a CPU's header. With one, `order` has the numbers of its pages. */
static kt_error *read_cpu_header(struct image *image, uint64_t offset, struct cpu_header *header,
                                 bool *is_sound)
{
    struct kt_reader reader;
    size_t long_size = image->layout.long_size,
           size = image->prefix + cpu_header_size(image->layout.long_size);
    KT_TRY(read_bytes(image, offset, size, &reader));
    kt_read_span(&reader, image->prefix);
    header->first = kt_read_number(&reader, long_size);
    header->head = kt_read_number(&reader, long_size);
    header->commit = kt_read_number(&reader, long_size);
    header->page_size = (uint32_t)kt_read_number(&reader, 4);
    header->page_count = (uint32_t)kt_read_number(&reader, 4);
    uint64_t order_size = 4 * (uint64_t)header->page_count;
    *is_sound = !reader.overrun && kt_is_page_size(header->page_size) && header->page_size >= SMALLEST_PAGE &&
                header->page_count > 2 &&
                order_size <= KT_MIN(image->source->input.size - offset - size, KT_PAGE_SIZE_LIMIT);
    if (!*is_sound)
        return NULL;
    header->pages_at =
        (offset + size + order_size + header->page_size - 1) / header->page_size * header->page_size;
    image->order.size = 0;
    return kt_input_read(&image->source->input, offset + size, order_size, &image->order);
}

static uint32_t page_at(const struct image *image, uint32_t place)
{
    return kt_load32(image->order.data + 4 * (size_t)place, image->layout.big_endian);
}

/* The count of pages if it has none. Place 0 is the reader's page, and the rest are the ring. */
static uint32_t place_of(const struct image *image, const struct cpu_header *header, uint64_t address)
{
    uint32_t place = 0;
    while (place < header->page_count &&
           header->first + (uint64_t)page_at(image, place) * header->page_size != address)
        place++;
    return place;
}

/* The processor's cache may never have been written back. `*time` is that of the page before. */
static kt_error *add_page(struct image *image, const struct cpu_header *cpu, uint32_t place, uint64_t *time,
                          struct kt_ring_lane *lane)
{
    uint64_t offset = cpu->pages_at + (uint64_t)page_at(image, place) * cpu->page_size;
    struct kt_reader reader;
    if (page_at(image, place) >= cpu->page_count)
        return kt_ring_lane_add_page(lane, KT_RING_UNLINKED, 0, 0, 0);
    KT_TRY(read_bytes(image, offset, kt_page_header_size(image->layout), &reader));
    if (reader.rest.size < kt_page_header_size(image->layout))
        return kt_ring_lane_add_page(lane, KT_RING_PAGE, offset, 0, 0);
    struct kt_page_header header = kt_page_header_at(reader.rest.data, image->layout);
    if (!header.size && !header.flags && (!place || place == place_of(image, cpu, cpu->commit)))
        return NULL;
    bool is_stale = header.time < *time || !header.size;
    *time = header.time;
    return kt_ring_lane_add_page(lane, is_stale ? KT_RING_STALE : KT_RING_PAGE, offset, 0, 0);
}

static kt_error *list_pages(struct image *image, const struct cpu_header *cpu, struct kt_ring_lane *lane)
{
    uint32_t head = place_of(image, cpu, cpu->head), commit = place_of(image, cpu, cpu->commit),
             ring = cpu->page_count - 1;
    uint64_t time = 0;
    if (commit > ring || (commit && (!head || head > ring)))
        return kt_ring_lane_add_page(lane, KT_RING_UNLINKED, 0, 0, 0);
    KT_TRY(add_page(image, cpu, 0, &time, lane));
    /* No count of overwritten events is kept, but a full ring has lost some. */
    if (commit && commit % ring + 1 == head)
        KT_TRY(kt_ring_lane_add_page(lane, KT_RING_LOSS, UINT64_MAX, 0, 0));
    for (uint32_t place = head; commit; place = place % ring + 1) {
        KT_TRY(add_page(image, cpu, place, &time, lane));
        if (place == commit)
            break;
    }
    return NULL;
}

/* Nothing says how many CPUs there are. What is left after the last is less than another would need. */
static kt_error *add_cpus(struct image *image, uint64_t offset)
{
    struct kt_source *source = image->source;
    for (int32_t cpu = 0; cpu < CPU_LIMIT; cpu++) {
        struct cpu_header header;
        bool is_sound;
        KT_TRY(read_cpu_header(image, offset, &header, &is_sound));
        if (!is_sound && !cpu)
            return kt_fail(KT_BAD_INPUT, "at byte %" PRIu64 ": the header of CPU 0 is damaged or cut short",
                           offset);
        if (!is_sound && !image->prefix)
            KT_SOURCE_NOTICE(
                source, KT_DAMAGE,
                "at byte %" PRIu64
                ": the header of CPU %d is damaged or cut short; its events and those of later CPUs are missing",
                offset, cpu);
        if (!is_sound)
            break;
        struct kt_ring_lane lane = {.cpu = cpu, .page_size = header.page_size};
        kt_error *error = list_pages(image, &header, &lane);
        KT_TRY(kt_either_error(error, kt_ring_lanes_add(source, &lane)));
        source->buffers.items[0].cpus = (uint32_t)cpu + 1;
        uint64_t size = (uint64_t)header.page_count * header.page_size;
        offset = header.pages_at + size;
        if (!image->prefix && (offset > image->end || size > image->end - offset))
            break;
    }
    return NULL;
}

static kt_error *read_page(struct kt_source *source, uint64_t offset, uint32_t size,
                           struct kt_scratch *scratch, struct kt_buffer *to)
{
    (void)scratch;
    bool is_there = offset <= source->input.size && size <= source->input.size - offset;
    return is_there ? kt_input_read(&source->input, offset, size, to)
                    : kt_fail(KT_BAD_INPUT, "the image is cut short");
}

static kt_error *open_with(struct image *image)
{
    struct kt_source *source = image->source;
    uint64_t offset;
    KT_TRY(read_common_header(image, &offset));
    KT_TRY(kt_ftrace_create(source, image->layout.big_endian, image->layout.long_size));
    struct kt_ftrace *ftrace = kt_ftrace_of(source);
    KT_NEED(!image->info.failed &&
            (ftrace->last_boot = kt_arena_text(&source->arena, kt_buffer_since(&image->info, 0))));
    KT_TRY(kt_ftrace_finish_borrowing(ftrace));
    struct kt_span clock = kt_span_of(kt_clock_name(image->clock));
    KT_TRY(kt_source_add_buffer(source, kt_span_of(""), clock, kt_ftrace_clock_counts_ticks(clock)));
    return add_cpus(image, offset);
}

static kt_error *open_image(struct kt_source *source)
{
    struct kt_ring_lanes *lanes = source->format_data = calloc(1, sizeof(*lanes));
    KT_NEED(lanes);
    lanes->read = read_page;
    struct image image = {.source = source};
    kt_error *error = open_with(&image);
    kt_buffer_free(&image.bytes);
    kt_buffer_free(&image.order);
    kt_buffer_free(&image.info);
    return error;
}

static void close_image(struct kt_source *source)
{
    kt_ftrace_free(kt_ftrace_of(source));
    if (source->format_data)
        kt_ring_lanes_free(source->format_data);
    free(source->format_data);
}

const struct kt_format kt_persistent_format = {
    .name = "persistent buffer",
    .probe = probe,
    .needs_formats = true,
    .open = open_image,
    .close = close_image,
    .next_chunk = kt_ring_next_chunk,
    .decode = kt_ring_decode,
};

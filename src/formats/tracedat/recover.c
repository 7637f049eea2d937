/*
 * Version 7 describes a buffer after its data, so a file that is cut short has events that nothing points to.
 * The CPUs' data lies in order, each on a page boundary, and the statistics written before it tell which CPUs
 * had any.
 */
#include "formats/tracedat/container.h"

/* Compressed data starts with a count of its blocks. */
static kt_error *measure_compressed(const struct kt_tracedat *dat, uint64_t start, uint64_t end,
                                    uint64_t *size)
{
    char bytes[4];
    struct kt_reader reader;
    KT_TRY(kt_dat_peek(dat, start, bytes, sizeof(bytes), &reader));
    uint64_t at = start + sizeof(bytes), left = kt_read_number(&reader, 4);
    for (; left; left--) {
        struct kt_dat_block block;
        KT_TRY(kt_dat_read_block_header(dat, at, end, dat->page_size, &block));
        if (!block.is_sound)
            break;
        at += KT_BLOCK_HEADER_SIZE + block.packed;
    }
    /* The count is filled in last, so where it is 0 the recorder stopped in this CPU. */
    *size = (left || at == start + sizeof(bytes) ? end : at) - start;
    return NULL;
}

/* Plain pages belong to the next CPU from where their time starts over. */
static kt_error *measure_plain(const struct kt_tracedat *dat, uint64_t start, uint64_t end, uint64_t *size)
{
    uint64_t at = start;
    for (uint64_t latest = 0; at < end; at += dat->page_size) {
        char bytes[8];
        struct kt_reader reader;
        KT_TRY(kt_dat_peek(dat, at, bytes, sizeof(bytes), &reader));
        uint64_t time = kt_read_number(&reader, 8);
        if (time < latest && !reader.overrun)
            break;
        latest = time;
    }
    *size = KT_MIN(at, end) - start;
    return NULL;
}

static bool has_buffer(const struct kt_tracedat *dat, const char *name)
{
    for (size_t i = 0; i < dat->buffers.count; i++)
        if (strcmp(dat->buffers.items[i].name, name) == 0)
            return true;
    return false;
}

static const char *guess_name(struct kt_tracedat *dat)
{
    for (; dat->statistics_explained < dat->statistics.count; dat->statistics_explained++) {
        const struct kt_dat_statistics *statistics = &dat->statistics.items[dat->statistics_explained];
        if (statistics->has_events && !has_buffer(dat, statistics->buffer))
            return statistics->buffer;
    }
    return has_buffer(dat, "") ? "recovered" : "";
}

/* `lowest` only rises, so the search goes on from `*next`. */
static uint32_t guess_cpu(const struct kt_tracedat *dat, const char *buffer, uint32_t lowest, size_t *next)
{
    for (; *next < dat->statistics.count; ++*next) {
        const struct kt_dat_statistics *statistics = &dat->statistics.items[*next];
        if (statistics->has_events && statistics->cpu >= lowest && strcmp(statistics->buffer, buffer) == 0)
            return (uint32_t)statistics->cpu;
    }
    return lowest;
}

static uint64_t page_boundary(const struct kt_tracedat *dat, uint64_t offset)
{
    return (offset + dat->page_size - 1) / dat->page_size * dat->page_size;
}

kt_error *kt_dat_recover_buffer(struct kt_tracedat *dat, struct kt_extent section)
{
    struct kt_dat_buffer buffer = {.name = guess_name(dat),
                                   .offset = section.offset - KT_SECTION_HEADER_SIZE};
    uint64_t present = dat->source->input.size - section.offset;
    bool whole = section.size && section.size <= present;
    uint64_t end = section.offset + (whole ? section.size : present);
    KT_VECTOR(struct kt_dat_cpu) cpus = {0};
    size_t next_statistics = 0;
    kt_error *error = NULL;
    for (uint64_t at = page_boundary(dat, section.offset);
         !error && at < end && cpus.count < KT_LANE_LIMIT;) {
        struct kt_dat_cpu cpu = {guess_cpu(dat, buffer.name,
                                           cpus.count ? cpus.items[cpus.count - 1].number + 1 : 0,
                                           &next_statistics),
                                 {.offset = at}};
        error = (section.compressed ? measure_compressed : measure_plain)(dat, at, end, &cpu.data.size);
        at = page_boundary(dat, at + cpu.data.size);
        /* Claiming one byte that is not there ends this CPU's events with a gap. */
        cpu.data.size += !whole && cpu.data.offset + cpu.data.size == end;
        if (!error && !KT_PUSH(&cpus, cpu))
            error = kt_no_memory();
    }
    buffer.cpus = kt_arena_copy(&dat->source->arena, cpus.items, cpus.count * sizeof(*cpus.items));
    buffer.cpu_count = cpus.count;
    free(cpus.items);
    KT_TRY(error);
    KT_NEED(buffer.cpus && KT_PUSH(&dat->buffers, buffer));
    KT_SOURCE_NOTICE(
        dat->source, KT_DAMAGE,
        "at byte %" PRIu64 ": found the data of %zu CPUs without their description, so the CPU numbers "
        "and the buffer's name are inferred%s",
        buffer.offset, buffer.cpu_count, whole ? "" : "; any later CPUs and buffers are missing");
    return NULL;
}

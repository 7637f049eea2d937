#include "formats/tracedat/tracedat.h"

#include "formats/ftrace/last_boot.h"
#include "formats/tracedat/container.h"

#include <stdio.h>

#define RAW_TIMES_VARIANT 0x726177

static bool probe(struct kt_span start)
{
    return kt_span_starts(start, KT_DAT_MAGIC);
}

static kt_error *read_header(struct kt_tracedat *dat, uint64_t *end)
{
    char bytes[32];
    struct kt_reader reader;
    KT_TRY(kt_dat_peek(dat, 0, bytes, sizeof(bytes), &reader));
    kt_read_span(&reader, strlen(KT_DAT_MAGIC));
    struct kt_span version = kt_read_text(&reader);
    uint64_t order = kt_read_number(&reader, 1), long_size = kt_read_number(&reader, 1);
    reader.big_endian = dat->big_endian = order;
    dat->page_size = (uint32_t)kt_read_number(&reader, 4);
    *end = (uint64_t)(reader.rest.data - bytes);
    if (reader.overrun)
        return KT_DAT_FAIL(*end, "the file's header is cut short");
    if (!kt_span_is(version, "6") && !kt_span_is(version, "7"))
        return KT_DAT_FAIL(strlen(KT_DAT_MAGIC), "trace.dat version '%.*s' is not 6 or 7", (int)version.size,
                           version.data);
    if (order > 1 || (long_size != 4 && long_size != 8))
        return KT_DAT_FAIL(*end - 6,
                           "byte order %" PRIu64 " with a word of %" PRIu64 " bytes is not possible", order,
                           long_size);
    if (!kt_is_page_size(dat->page_size))
        return KT_DAT_FAIL(*end - 4, "the page size, %u, is not a power of two from 64 bytes to %zu MiB",
                           dat->page_size, KT_PAGE_SIZE_LIMIT / KT_MIB);
    dat->version = (unsigned)(version.data[0] - '0');
    dat->source->version = dat->version == 6 ? "6" : "7";
    dat->source->compression = "none";
    return kt_ftrace_create(dat->source, dat->big_endian, (unsigned)long_size);
}

static int compare_cpus(const void *a, const void *b)
{
    const struct kt_dat_cpu *x = a, *y = b;
    return x->number != y->number ? KT_COMPARE(x->number, y->number)
                                  : KT_COMPARE(x->data.offset, y->data.offset);
}

static kt_error *add_lane(struct kt_tracedat *dat, const struct kt_dat_buffer *buffer,
                          const struct kt_dat_cpu *cpu, uint32_t page_size)
{
    struct kt_source *source = dat->source;
    char name[128];
    if (cpu->number >= KT_LANE_LIMIT)
        return KT_DAT_FAIL(buffer->offset, "CPU %u is past the limit of %d CPUs", cpu->number, KT_LANE_LIMIT);
    snprintf(name, sizeof(name), "CPU %u%s%.80s", cpu->number, *buffer->name ? " of buffer " : "",
             buffer->name);
    struct kt_dat_lane lane = {cpu->data, page_size, kt_arena_text(&source->arena, kt_span_of(name)), NULL};
    /* As in trace-cmd, only the main buffer was measured against the host. */
    if (!*buffer->name && cpu->number < dat->correction.cpu_count && dat->correction.cpus[cpu->number].count)
        lane.shift = &dat->correction.cpus[cpu->number];
    KT_NEED(lane.name && KT_PUSH(&dat->lanes, lane));
    KT_TRY(kt_source_add_stream(source, (int32_t)cpu->number));
    return kt_source_add_lane(source, KT_MIN(cpu->data.size, source->input.size));
}

static kt_error *add_buffer(struct kt_tracedat *dat, struct kt_dat_buffer *buffer)
{
    struct kt_source *source = dat->source;
    const char *clock = buffer->clock && *buffer->clock ? buffer->clock : dat->clock ? dat->clock : "local";
    bool ticks = kt_ftrace_clock_counts_ticks(kt_span_of(clock)) && !dat->correction.multiplier;
    KT_TRY(kt_source_add_buffer(source, kt_span_of(buffer->name), kt_span_of(clock), ticks));
    source->buffers.items[source->buffers.count - 1].cpus = KT_MIN(dat->cpu_count, KT_LANE_LIMIT);
    /* Recorders that predate sub-buffers write their own page size, while header_page has the kernel's. */
    uint32_t declared = kt_ftrace_of(source)->page_size, page_size = buffer->page_size;
    if (!page_size)
        page_size = kt_is_page_size(declared) && declared > dat->page_size ? declared : dat->page_size;
    if (!kt_is_page_size(page_size))
        return KT_DAT_FAIL(buffer->offset, "buffer '%s' has an impossible page size, %u", buffer->name,
                           page_size);
    if (buffer->cpu_count)
        qsort(buffer->cpus, buffer->cpu_count, sizeof(*buffer->cpus), compare_cpus);
    for (size_t i = 0; i < buffer->cpu_count; i++)
        if (buffer->cpus[i].data.size)
            KT_TRY(add_lane(dat, buffer, &buffer->cpus[i], page_size));
    return NULL;
}

/* NULL if it has none. */
static const char *last_boot_of(const struct kt_tracedat *dat, const char *buffer)
{
    size_t length = strlen(buffer);
    for (size_t i = 0; i < KT_MIN(dat->last_boots.count, KT_INPUT_LIMIT); i++)
        if (strncmp(dat->last_boots.items[i], buffer, length) == 0 && dat->last_boots.items[i][length] == ':')
            return dat->last_boots.items[i] + length + 1;
    return NULL;
}

static bool has_events(const struct kt_dat_buffer *buffer)
{
    for (size_t i = 0; i < buffer->cpu_count; i++)
        if (buffer->cpus[i].data.size)
            return true;
    return false;
}

/* Leaves the buffers of other boots, and their statistics, to the sources of those. */
static kt_error *choose_boot(struct kt_tracedat *dat)
{
    struct kt_ftrace *ftrace = kt_ftrace_of(dat->source);
    struct kt_boots boots = {0};
    size_t kept = 0;
    if (!dat->last_boots.count)
        return NULL;
    for (size_t i = 0; i < dat->buffers.count; i++)
        if (has_events(&dat->buffers.items[i]))
            KT_TRY(kt_boots_note(&boots, last_boot_of(dat, dat->buffers.items[i].name)));
    kt_boots_choose(&boots, ftrace);
    for (const struct kt_dat_buffer *buffer = dat->buffers.items;
         buffer < dat->buffers.items + dat->buffers.count; buffer++)
        if (kt_boots_include(ftrace, last_boot_of(dat, buffer->name), has_events(buffer)))
            dat->buffers.items[kept++] = *buffer;
    dat->buffers.count = kept;
    kept = 0;
    for (size_t i = 0; i < dat->statistics.count; i++)
        if (kt_boots_include(ftrace, last_boot_of(dat, dat->statistics.items[i].buffer), true))
            dat->statistics.items[kept++] = dat->statistics.items[i];
    dat->statistics.count = kept;
    dat->reports.count = dat->source->boot ? 0 : dat->reports.count;
    return NULL;
}

/* An index holds times, so each way to read them has its own. */
static void drop_corrections(struct kt_tracedat *dat)
{
    const struct kt_time_correction *correction = &dat->correction;
    if (correction->cpu_count || correction->multiplier || correction->offset)
        dat->source->input.variant += RAW_TIMES_VARIANT;
    dat->correction = (struct kt_time_correction){0};
}

static kt_error *add_buffers(struct kt_tracedat *dat)
{
    /* The main buffer comes first, and exists even if the file leaves it out for being empty. */
    struct kt_dat_buffer *buffers = dat->buffers.items, *top = &(struct kt_dat_buffer){.name = ""};
    for (size_t i = dat->buffers.count; i-- > 0;)
        top = *buffers[i].name ? top : &buffers[i];
    KT_TRY(add_buffer(dat, top));
    for (size_t i = 0; i < dat->buffers.count; i++)
        if (&buffers[i] != top)
            KT_TRY(add_buffer(dat, &buffers[i]));
    return NULL;
}

static kt_error *open_source(struct kt_source *source)
{
    struct kt_tracedat *dat = source->format_data = calloc(1, sizeof(*dat));
    KT_NEED(dat);
    dat->source = source;
    uint64_t offset;
    KT_TRY(read_header(dat, &offset));
    KT_TRY((dat->version == 6 ? kt_dat_open_version6 : kt_dat_open_version7)(dat, offset));
    if (source->options && source->options->raw_times)
        drop_corrections(dat);
    KT_TRY(choose_boot(dat));
    KT_TRY(kt_dat_load_metadata(dat));
    KT_TRY(add_buffers(dat));
    kt_dat_assign_scopes(source, &dat->scopes);
    for (size_t i = 0; i < dat->statistics.count; i++) {
        const struct kt_dat_statistics *statistics = &dat->statistics.items[i];
        kt_ftrace_note_dropped(source, statistics->buffer, statistics->cpu, statistics->dropped);
    }
    kt_dat_find_piece(source);
    source->has_report = dat->reports.count;
    source->clock_peer = dat->correction.peer;
    dat->lanes_in_all = dat->lanes.count;
    dat->chunk_size = kt_chunk_size_for(dat->lanes.count);
    return NULL;
}

static void close_source(struct kt_source *source)
{
    struct kt_tracedat *dat = source->format_data;
    kt_ftrace_free(kt_ftrace_of(source));
    if (!dat)
        return;
    kt_buffer_free(&dat->formats[0]);
    kt_buffer_free(&dat->formats[1]);
    free(dat->buffers.items);
    free(dat->statistics.items);
    free(dat->reports.items);
    free(dat->other_options.items);
    free((void *)dat->last_boots.items);
    kt_buffer_free(&dat->noted_btf);
    free(dat->lanes.items);
    kt_dat_noted_scopes_free(&dat->scopes);
    free(dat);
}

const struct kt_format kt_tracedat_format = {
    .name = "trace.dat",
    .probe = probe,
    .open = open_source,
    .close = close_source,
    .next_chunk = kt_dat_next_chunk,
    .decode = kt_dat_decode,
    .read_report = kt_dat_read_report,
};

/* Version 6: one block after another, with nothing that points to them. */
#include "formats/tracedat/container.h"

#define TAG_SIZE 10
#define CPU_ENTRY_SIZE 16
#define CLOCK_TEXT_LIMIT 512

static kt_error *ends_inside(const struct kt_tracedat *dat, uint64_t offset, const char *what)
{
    return KT_DAT_FAIL(offset, "the file ends, at byte %" PRIu64 ", inside %s, before any event",
                       dat->source->input.size, what);
}

static kt_error *parse_number(const struct kt_tracedat *dat, uint64_t *offset, size_t size, const char *what,
                              uint64_t *number)
{
    char bytes[8];
    struct kt_reader reader;
    KT_TRY(kt_dat_peek(dat, *offset, bytes, size, &reader));
    *number = kt_read_number(&reader, size);
    if (reader.overrun)
        return ends_inside(dat, *offset, what);
    *offset += size;
    return NULL;
}

/* Only parsing tells where such a block ends, so read more until it fits. */
static kt_error *measure_by_parsing(const struct kt_tracedat *dat, enum kt_dat_id id, uint64_t offset,
                                    struct kt_buffer *bytes, uint64_t *size)
{
    bytes->size = 0;
    for (size_t wanted = 16 * KT_KIB; wanted <= KT_METADATA_LIMIT; wanted *= 2) {
        KT_TRY(kt_input_read(&dat->source->input, offset + bytes->size, wanted - bytes->size, bytes));
        *size = kt_dat_measure_metadata(dat, id, kt_buffer_since(bytes, 0));
        if (*size)
            return NULL;
        if (bytes->size < wanted)
            return ends_inside(dat, offset, kt_dat_metadata_name(id));
    }
    return KT_DAT_FAIL(offset, "%s: larger than the limit of %zu MiB", kt_dat_metadata_name(id),
                       KT_METADATA_LIMIT / KT_MIB);
}

static kt_error *locate_metadata(struct kt_tracedat *dat, uint64_t *offset, struct kt_buffer *bytes)
{
    for (enum kt_dat_id id = KT_DAT_HEADERS; id <= KT_DAT_TASK_NAMES; id++) {
        uint64_t start = *offset, size = 0;
        if (id <= KT_DAT_FORMATS)
            KT_TRY(measure_by_parsing(dat, id, start, bytes, &size));
        else
            KT_TRY(
                parse_number(dat, offset, id == KT_DAT_TASK_NAMES ? 8 : 4, kt_dat_metadata_name(id), &size));
        if (size > dat->source->input.size - *offset)
            return ends_inside(dat, start, kt_dat_metadata_name(id));
        *offset += size;
        dat->metadata[id] = (struct kt_extent){start, *offset - start, false};
    }
    return NULL;
}

static kt_error *parse_options(struct kt_tracedat *dat, uint64_t *offset, struct kt_buffer *bytes)
{
    for (;;) {
        uint64_t start = *offset, id, size;
        KT_TRY(parse_number(dat, offset, 2, "the options", &id));
        if (id == KT_DAT_OPTIONS)
            return NULL;
        KT_TRY(parse_number(dat, offset, 4, "the options", &size));
        KT_TRY(kt_dat_read_extent(dat, (struct kt_extent){*offset, size, false}, "an option", bytes));
        KT_TRY(kt_dat_parse_option(dat, (unsigned)id, kt_buffer_since(bytes, 0), start));
        *offset += size;
    }
}

static kt_error *has_tag(const struct kt_tracedat *dat, uint64_t offset, const char *tag, bool *found)
{
    char bytes[TAG_SIZE];
    struct kt_reader reader;
    KT_TRY(kt_dat_peek(dat, offset, bytes, TAG_SIZE, &reader));
    *found = kt_span_equal(reader.rest, (struct kt_span){tag, TAG_SIZE});
    return NULL;
}

static kt_error *parse_clock(struct kt_tracedat *dat, struct kt_dat_buffer *buffer, uint64_t offset)
{
    char bytes[CLOCK_TEXT_LIMIT];
    struct kt_reader reader;
    KT_TRY(kt_dat_peek(dat, offset, bytes, sizeof(bytes), &reader));
    buffer->clock = kt_dat_chosen_clock(dat, kt_read_span(&reader, kt_read_number(&reader, 8)));
    return NULL;
}

static kt_error *parse_cpu_table(struct kt_tracedat *dat, struct kt_dat_buffer *buffer,
                                 struct kt_buffer *bytes)
{
    bool found;
    KT_TRY(has_tag(dat, buffer->offset, "flyrecord", &found));
    if (!found)
        return KT_DAT_FAIL(buffer->offset, "the table of CPUs of buffer '%s' is missing%s", buffer->name,
                           buffer->offset + TAG_SIZE > dat->source->input.size ? ": the file is cut short"
                                                                               : "");
    struct kt_extent table = {buffer->offset + TAG_SIZE, (uint64_t)dat->cpu_count * CPU_ENTRY_SIZE, false};
    KT_TRY(kt_dat_read_extent(dat, table, "a table of CPUs", bytes));
    struct kt_reader reader = kt_dat_reader(dat, kt_buffer_since(bytes, 0));
    KT_NEED(buffer->cpus = KT_NEW(&dat->source->arena, struct kt_dat_cpu, dat->cpu_count));
    for (buffer->cpu_count = 0; buffer->cpu_count < dat->cpu_count; buffer->cpu_count++) {
        struct kt_dat_cpu *cpu = &buffer->cpus[buffer->cpu_count];
        cpu->number = (uint32_t)buffer->cpu_count;
        cpu->data.offset = kt_read_number(&reader, 8);
        cpu->data.size = kt_read_number(&reader, 8);
    }
    return dat->has_clock_option ? parse_clock(dat, buffer, table.offset + table.size) : NULL;
}

static kt_error *open_with(struct kt_tracedat *dat, uint64_t offset, struct kt_buffer *bytes)
{
    uint64_t cpu_count;
    bool found;
    KT_TRY(locate_metadata(dat, &offset, bytes));
    KT_TRY(parse_number(dat, &offset, 4, "the CPU count", &cpu_count));
    if (cpu_count > KT_LANE_LIMIT)
        return KT_DAT_FAIL(offset - 4, "%" PRIu64 " CPUs are more than the limit of %d", cpu_count,
                           KT_LANE_LIMIT);
    dat->cpu_count = (uint32_t)cpu_count;
    KT_NEED(KT_PUSH(&dat->buffers, (struct kt_dat_buffer){.name = ""}));
    KT_TRY(has_tag(dat, offset, "options  ", &found));
    if (found) {
        offset += TAG_SIZE;
        KT_TRY(parse_options(dat, &offset, bytes));
    }
    if ((uint64_t)dat->buffers.count * KT_MAX(cpu_count, 1) > KT_LANE_LIMIT)
        return KT_DAT_FAIL(offset, "its buffers have more than %d CPUs in all", KT_LANE_LIMIT);
    KT_TRY(has_tag(dat, offset, "latency  ", &found));
    dat->buffers.items[0].offset = offset;
    if (found)
        KT_NEED(
            KT_PUSH(&dat->reports, (struct kt_extent){offset + TAG_SIZE,
                                                      dat->source->input.size - offset - TAG_SIZE, false}));
    else
        KT_TRY(parse_cpu_table(dat, &dat->buffers.items[0], bytes));
    for (size_t i = 1; i < dat->buffers.count; i++)
        KT_TRY(kt_dat_tolerate(dat, parse_cpu_table(dat, &dat->buffers.items[i], bytes)));
    return NULL;
}

kt_error *kt_dat_open_version6(struct kt_tracedat *dat, uint64_t offset)
{
    struct kt_buffer bytes = {0};
    kt_error *error = open_with(dat, offset, &bytes);
    kt_buffer_free(&bytes);
    return error;
}

/* Lays out a trace.dat of either version: what describes the data, and the place of each lane. */
#include "formats/tracedat/writer/writer_state.h"

#define TAG_SIZE 10
/* More than any version spends on describing a buffer or a lane, names apart. */
#define BUFFER_OVERHEAD 512
#define LANE_OVERHEAD 32

/* The descriptions of sections. Each section's header gives the place of its own. */
static const char descriptions[] = "options\0strings\0metadata\0flyrecord\0latency";
enum description { OPTIONS = 0, STRINGS = 8, METADATA = 16, FLYRECORD = 25, LATENCY = 35 };

struct lane_order {
    uint32_t buffer, cpu, lane;
};

struct layout {
    struct kt_dat_writer *writer;
    const struct kt_dat_metadata *metadata;
    uint32_t cpu_count;
    KT_VECTOR(struct lane_order) order; /* the lanes that have data */
    size_t next;                        /* the first of those that has no place yet */
    uint64_t start;                     /* of `text` in the file */
    struct kt_buffer text, options, option;
};

static uint64_t here(const struct layout *layout)
{
    return layout->start + layout->text.size;
}

static void put_number(const struct layout *layout, struct kt_buffer *out, uint64_t value, size_t size)
{
    kt_put_binary(out, value, size, layout->writer->setup.big_endian);
}

static kt_error *flush(struct layout *layout)
{
    KT_NEED(!layout->text.failed && !layout->options.failed && !layout->option.failed);
    KT_TRY(kt_dat_write_at(layout->writer, layout->writer->setup.fd, layout->start,
                           kt_buffer_since(&layout->text, 0)));
    layout->start = here(layout);
    layout->text.size = 0;
    return NULL;
}

/* Fills in a number that has been flushed. */
static kt_error *patch(const struct layout *layout, uint64_t offset, uint64_t value, size_t size)
{
    char bytes[8];
    kt_store(bytes, value, size, layout->writer->setup.big_endian);
    return kt_dat_write_at(layout->writer, layout->writer->setup.fd, offset, (struct kt_span){bytes, size});
}

/* Moves `option` to the list. */
static void end_option(struct layout *layout, enum kt_dat_id id)
{
    kt_dat_put_option(layout->writer, &layout->options, id, kt_buffer_since(&layout->option, 0));
    layout->option.size = 0;
}

static void add_number_option(struct layout *layout, enum kt_dat_id id, uint64_t value, size_t size)
{
    put_number(layout, &layout->option, value, size);
    end_option(layout, id);
}

static void add_given_options(struct layout *layout, bool with_clock)
{
    const struct kt_dat_writer *writer = layout->writer;
    for (size_t i = 0; i < writer->buffers.count; i++)
        kt_put_span(&layout->options, kt_buffer_since(&writer->buffers.items[i].statistics, 0));
    if (with_clock) {
        kt_put_format(&layout->option, "[%s]%c", writer->buffers.items[0].clock, '\0');
        end_option(layout, KT_DAT_CLOCK);
    }
    add_number_option(layout, KT_DAT_CPU_COUNT, layout->cpu_count, 4);
    kt_put_span(&layout->options, kt_buffer_since(&writer->options, 0));
}

static void put_file_header(struct layout *layout)
{
    const struct kt_dat_setup *setup = &layout->writer->setup;
    kt_put_format(&layout->text, "%s%u%c%c%c", KT_DAT_MAGIC, setup->version, '\0', (int)setup->big_endian,
                  setup->long_size);
    put_number(layout, &layout->text, setup->page_size, 4);
}

static bool is_next(const struct layout *layout, uint32_t buffer, bool report)
{
    return layout->next < layout->order.count && layout->order.items[layout->next].buffer == buffer &&
           (layout->order.items[layout->next].cpu == KT_DAT_REPORT) == report;
}

/* Finds room for the next CPU's data, or a report, which then lies between `*offset` and here. */
static kt_error *place_cpu(struct layout *layout, uint32_t *cpu, uint64_t *offset)
{
    struct kt_dat_writer *writer = layout->writer;
    const struct lane_order first = layout->order.items[layout->next];
    uint64_t unit = first.cpu == KT_DAT_REPORT ? 1 : kt_dat_page_size(writer, first.buffer), blocks = 0;
    KT_TRY(flush(layout));
    *cpu = first.cpu;
    *offset = (layout->start + unit - 1) / unit * unit;
    layout->start = *offset + (writer->setup.compressed ? KT_BLOCK_COUNT_SIZE : 0);
    for (; layout->next < layout->order.count; layout->next++) {
        const struct lane_order *next = &layout->order.items[layout->next];
        if (next->buffer != first.buffer || next->cpu != first.cpu)
            break;
        struct kt_dat_out_lane *lane = &writer->lanes.items[next->lane];
        lane->place = layout->start;
        layout->start += lane->size;
        blocks += lane->blocks;
    }
    return writer->setup.compressed ? patch(layout, *offset, blocks, KT_BLOCK_COUNT_SIZE) : NULL;
}

static void put_section_header(struct layout *layout, enum kt_dat_id id, bool compressed,
                               enum description description, uint64_t size)
{
    put_number(layout, &layout->text, id, 2);
    put_number(layout, &layout->text, compressed ? KT_SECTION_COMPRESSED : 0, 2);
    put_number(layout, &layout->text, description, 4);
    put_number(layout, &layout->text, size, 8);
}

static kt_error *put_metadata_section(struct layout *layout, enum kt_dat_id id)
{
    struct kt_dat_writer *writer = layout->writer;
    writer->piece.size = writer->packed.size = 0;
    kt_dat_put_metadata(&writer->setup, layout->metadata, id, &writer->piece);
    KT_NEED(!writer->piece.failed);
    if (!writer->piece.size)
        return NULL;
    struct kt_span body = kt_buffer_since(&writer->piece, 0);
    if (writer->setup.compressed) {
        KT_TRY(kt_dat_pack(&writer->packer, body, writer->setup.big_endian, &writer->packed));
        body = kt_buffer_since(&writer->packed, 0);
    }
    add_number_option(layout, id, here(layout), 8);
    put_section_header(layout, id, writer->setup.compressed, METADATA, body.size);
    kt_put_span(&layout->text, body);
    return NULL;
}

static kt_error *put_metadata_sections(struct layout *layout)
{
    for (enum kt_dat_id id = KT_DAT_HEADERS; id < KT_DAT_ID_COUNT; id++)
        if (kt_dat_is_metadata(id))
            KT_TRY(put_metadata_section(layout, id));
    return NULL;
}

/* Writes the options so far. `*link` is where the file points to them, and then where they point on. */
static kt_error *put_option_section(struct layout *layout, uint64_t *link)
{
    uint64_t start = here(layout);
    add_number_option(layout, KT_DAT_OPTIONS, 0, 8);
    put_section_header(layout, KT_DAT_OPTIONS, false, OPTIONS, layout->options.size);
    kt_put_span(&layout->text, kt_buffer_since(&layout->options, 0));
    layout->options.size = 0;
    KT_TRY(flush(layout));
    KT_TRY(patch(layout, *link, start, 8));
    *link = here(layout) - 8;
    return NULL;
}

static kt_error *put_data_section(struct layout *layout, uint32_t buffer, bool report)
{
    const struct kt_dat_writer *writer = layout->writer;
    struct kt_buffer *option = &layout->option;
    enum kt_dat_id id = report ? KT_DAT_BUFFER_TEXT : KT_DAT_BUFFER;
    uint64_t start = here(layout);
    put_section_header(layout, id, writer->setup.compressed, report ? LATENCY : FLYRECORD, 0);
    put_number(layout, option, start, 8);
    kt_put_with_nul(option, writer->buffers.items[buffer].name);
    kt_put_with_nul(option, writer->buffers.items[buffer].clock);
    size_t count_at = option->size + 4;
    if (!report) {
        put_number(layout, option, kt_dat_page_size(writer, buffer), 4);
        put_number(layout, option, 0, 4);
    }
    for (uint32_t count = 1, cpu; is_next(layout, buffer, report); count++) {
        uint64_t offset;
        KT_TRY(place_cpu(layout, &cpu, &offset));
        if (report)
            break;
        kt_store(option->data + count_at, count, 4, writer->setup.big_endian);
        put_number(layout, option, cpu, 4);
        put_number(layout, option, offset, 8);
        put_number(layout, option, here(layout) - offset, 8);
    }
    end_option(layout, id);
    KT_TRY(flush(layout));
    return patch(layout, start + 8, here(layout) - start - KT_SECTION_HEADER_SIZE, 8);
}

/* As in trace-cmd's files, what is known before the data is written before it, and so survives a cut. */
static kt_error *write_version7(struct layout *layout)
{
    bool compressed = layout->writer->setup.compressed;
    kt_put_with_nul(&layout->text, compressed ? "zstd" : "none");
    kt_put_with_nul(&layout->text, compressed ? kt_dat_packer_version() : "");
    uint64_t link = here(layout);
    put_number(layout, &layout->text, 0, 8);
    KT_TRY(put_metadata_sections(layout));
    add_given_options(layout, true);
    KT_TRY(put_option_section(layout, &link));
    for (uint32_t buffer = 0; buffer < layout->writer->buffers.count; buffer++) {
        if (!is_next(layout, buffer, true))
            KT_TRY(put_data_section(layout, buffer, false));
        if (is_next(layout, buffer, true))
            KT_TRY(put_data_section(layout, buffer, true));
    }
    KT_TRY(put_option_section(layout, &link));
    put_section_header(layout, KT_DAT_STRINGS, false, STRINGS, sizeof(descriptions));
    kt_put(&layout->text, descriptions, sizeof(descriptions));
    return NULL;
}

static kt_error *put_cpu_table(struct layout *layout, uint32_t buffer)
{
    const char *clock = layout->writer->buffers.items[buffer].clock;
    kt_put(&layout->text, "flyrecord", TAG_SIZE);
    uint64_t table = here(layout), offset;
    kt_put_repeated(&layout->text, '\0', 16 * (ptrdiff_t)layout->cpu_count);
    put_number(layout, &layout->text, strlen(clock) + 2, 8);
    kt_put_format(&layout->text, "[%s]", clock);
    for (uint32_t cpu; is_next(layout, buffer, false);) {
        KT_TRY(place_cpu(layout, &cpu, &offset));
        KT_TRY(patch(layout, table + 16 * (uint64_t)cpu, offset, 8));
        KT_TRY(patch(layout, table + 16 * (uint64_t)cpu + 8, here(layout) - offset, 8));
    }
    return flush(layout);
}

static kt_error *put_only_report(struct layout *layout)
{
    uint32_t cpu;
    uint64_t offset;
    if (layout->order.count > 1)
        return kt_fail(KT_BAD_USAGE, "%s: version 6 cannot hold a latency report beside other data; 7 can",
                       layout->writer->setup.path);
    kt_put(&layout->text, "latency  ", TAG_SIZE);
    return place_cpu(layout, &cpu, &offset);
}

static kt_error *write_version6(struct layout *layout)
{
    const struct kt_dat_writer *writer = layout->writer;
    bool has_report = false;
    for (size_t i = 0; i < layout->order.count; i++)
        has_report |= layout->order.items[i].cpu == KT_DAT_REPORT;
    for (enum kt_dat_id id = KT_DAT_HEADERS; id <= KT_DAT_TASK_NAMES; id++)
        kt_dat_put_metadata(&writer->setup, layout->metadata, id, &layout->text);
    put_number(layout, &layout->text, layout->cpu_count, 4);
    kt_put(&layout->text, "options  ", TAG_SIZE);
    /* With that option, trace-cmd would take the start of a report for a clock. */
    add_given_options(layout, !has_report);
    uint64_t link = here(layout) + layout->options.size + KT_OPTION_HEADER_SIZE;
    for (size_t i = 1; !has_report && i < writer->buffers.count; i++) {
        put_number(layout, &layout->option, 0, 8);
        kt_put_with_nul(&layout->option, writer->buffers.items[i].name);
        end_option(layout, KT_DAT_BUFFER);
    }
    kt_put_span(&layout->text, kt_buffer_since(&layout->options, 0));
    put_number(layout, &layout->text, KT_DAT_OPTIONS, 2);
    if (has_report)
        return put_only_report(layout);
    KT_TRY(put_cpu_table(layout, 0));
    for (uint32_t i = 1; i < writer->buffers.count; i++) {
        KT_TRY(patch(layout, link, here(layout), 8));
        KT_TRY(put_cpu_table(layout, i));
        link += KT_OPTION_HEADER_SIZE + 8 + strlen(writer->buffers.items[i].name) + 1;
    }
    return NULL;
}

static int compare_lanes(const void *a, const void *b)
{
    const struct lane_order *x = a, *y = b;
    return x->buffer != y->buffer ? KT_COMPARE(x->buffer, y->buffer)
           : x->cpu != y->cpu     ? KT_COMPARE(x->cpu, y->cpu)
                                  : KT_COMPARE(x->lane, y->lane);
}

static kt_error *write_file(struct layout *layout)
{
    struct kt_dat_writer *writer = layout->writer;
    KT_TRY(kt_dat_flush_lanes(writer));
    if (writer->has_narrow_pages)
        KT_TRY(kt_dat_widen_spool(writer));
    for (uint32_t i = 0; i < writer->lanes.count; i++) {
        const struct kt_dat_out_lane *lane = &writer->lanes.items[i];
        if (lane->cpu != KT_DAT_REPORT)
            layout->cpu_count = KT_MAX(layout->cpu_count, lane->cpu + 1);
        if (lane->size)
            KT_NEED(KT_PUSH(&layout->order, (struct lane_order){lane->buffer, lane->cpu, i}));
    }
    KT_SORT(&layout->order, compare_lanes);
    put_file_header(layout);
    KT_TRY((writer->setup.version >= 7 ? write_version7 : write_version6)(layout));
    KT_TRY(flush(layout));
    return kt_dat_empty_spool(writer);
}

static void free_layout(struct layout *layout)
{
    free(layout->order.items);
    kt_buffer_free(&layout->text);
    kt_buffer_free(&layout->options);
    kt_buffer_free(&layout->option);
}

kt_error *kt_dat_writer_finish(struct kt_dat_writer *writer, const struct kt_dat_metadata *metadata)
{
    struct layout layout = {.writer = writer, .metadata = metadata, .cpu_count = metadata->cpu_count};
    kt_error *error = write_file(&layout);
    free_layout(&layout);
    return error;
}

kt_error *kt_dat_writer_size(struct kt_dat_writer *writer, const struct kt_dat_metadata *metadata,
                             uint64_t *size)
{
    struct layout layout = {.writer = writer, .metadata = metadata};
    kt_error *error = writer->has_narrow_pages ? kt_dat_widen_spool(writer) : NULL;
    if (!error)
        error = put_metadata_sections(&layout);
    add_given_options(&layout, true);
    *size = layout.text.size + layout.options.size + writer->spool.size;
    *size += writer->buffers.count * (BUFFER_OVERHEAD + 16 * (uint64_t)metadata->cpu_count);
    *size += writer->lanes.count * (LANE_OVERHEAD + (uint64_t)writer->setup.page_size);
    free_layout(&layout);
    return error;
}

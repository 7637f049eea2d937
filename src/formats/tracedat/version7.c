/* Version 7: sections, which a chain of option lists points to. They also follow each other with no gaps. */
#include "formats/tracedat/container.h"

#define SECTION_LIMIT 100000
#define NO_SECTION UINT16_MAX
/* A few for each CPU of each buffer. */
#define OPTION_LIMIT 250000
#define RECOVERY_LIMIT 1024

/* The lists of options so far. They may be compressed, so the file's size does not bound them. */
struct chain {
    struct kt_map seen;
    struct kt_buffer bytes;
    uint64_t size, options;
};

static kt_error *read_section_header(const struct kt_tracedat *dat, uint64_t offset,
                                     struct kt_dat_section *section)
{
    char bytes[KT_SECTION_HEADER_SIZE];
    struct kt_reader reader;
    KT_TRY(kt_dat_peek(dat, offset, bytes, sizeof(bytes), &reader));
    section->id = (unsigned)kt_read_number(&reader, 2);
    section->body.compressed = kt_read_number(&reader, 2) & KT_SECTION_COMPRESSED;
    kt_read_number(&reader, 4);
    section->body.size = kt_read_number(&reader, 8);
    section->body.offset = offset + KT_SECTION_HEADER_SIZE;
    if (reader.overrun)
        section->id = NO_SECTION;
    return NULL;
}

static kt_error *find_section(const struct kt_tracedat *dat, uint64_t offset, unsigned id, const char *what,
                              struct kt_extent *body)
{
    struct kt_dat_section section;
    KT_TRY(read_section_header(dat, offset, &section));
    if (section.id == NO_SECTION)
        return KT_DAT_FAIL(dat->source->input.size, "the file is cut short: %s should be at byte %" PRIu64,
                           what, offset);
    if (section.id != id)
        return KT_DAT_FAIL(offset, "expected %s, but found a section numbered %u", what, section.id);
    *body = section.body;
    return NULL;
}

static kt_error *parse_option_list(struct kt_tracedat *dat, uint64_t *offset, struct chain *chain)
{
    struct kt_buffer *bytes = &chain->bytes;
    struct kt_extent body = {0};
    KT_TRY(find_section(dat, *offset, KT_DAT_OPTIONS, "a list of options", &body));
    KT_TRY(kt_dat_read_extent(dat, body, "a list of options", bytes));
    if ((chain->size += bytes->size) > KT_METADATA_LIMIT)
        return KT_DAT_FAIL(*offset, "the options pass the limit of %zu MiB", KT_METADATA_LIMIT / KT_MIB);
    for (struct kt_reader reader = kt_dat_reader(dat, kt_buffer_since(bytes, 0));;) {
        uint64_t at = body.offset + (body.compressed ? 0 : bytes->size - reader.rest.size);
        unsigned id = (unsigned)kt_read_number(&reader, 2);
        struct kt_span data = kt_read_span(&reader, kt_read_number(&reader, 4));
        if (reader.overrun || (id == KT_DAT_OPTIONS && data.size < 8))
            return KT_DAT_FAIL(at, "an option runs past the end of its list");
        if (id == KT_DAT_OPTIONS) {
            *offset = kt_load64(data.data, dat->big_endian);
            return NULL;
        }
        if (++chain->options > OPTION_LIMIT)
            return KT_DAT_FAIL(at, "there are more than %d options", OPTION_LIMIT);
        KT_TRY(kt_dat_parse_option(dat, id, data, at));
    }
}

static kt_error *follow_option_lists(struct kt_tracedat *dat, uint64_t offset, struct chain *chain)
{
    if (!offset)
        return KT_DAT_FAIL(dat->source->input.size, "the recording was never finished: it has no options");
    while (offset) {
        if (kt_map_find(&chain->seen, offset) || chain->seen.count == SECTION_LIMIT)
            return KT_DAT_FAIL(offset, "the lists of options form a loop");
        KT_NEED(kt_map_insert(&chain->seen, offset));
        KT_TRY(parse_option_list(dat, &offset, chain));
    }
    return NULL;
}

static bool is_described(const struct kt_tracedat *dat, uint64_t offset)
{
    for (size_t i = 0; i < dat->buffers.count; i++)
        if (dat->buffers.items[i].offset == offset)
            return true;
    for (size_t i = 0; i < dat->reports.count; i++)
        if (dat->reports.items[i].offset == offset)
            return true;
    return false;
}

static kt_error *adopt_section(struct kt_tracedat *dat, uint64_t offset, struct kt_dat_section section)
{
    if (kt_dat_is_metadata(section.id) && !dat->section_offsets[section.id])
        dat->section_offsets[section.id] = offset;
    if (dat->buffers.count + dat->reports.count >= RECOVERY_LIMIT)
        return NULL;
    if (section.id == KT_DAT_BUFFER_TEXT && !is_described(dat, offset))
        KT_NEED(KT_PUSH(&dat->reports, (struct kt_extent){.offset = offset}));
    return section.id == KT_DAT_BUFFER && !is_described(dat, offset)
               ? kt_dat_recover_buffer(dat, section.body)
               : NULL;
}

/* Steps from header to header. If the chain of options broke, that finds what it would have pointed to. */
static kt_error *walk_sections(struct kt_tracedat *dat, uint64_t offset, bool chain_broke)
{
    uint64_t file_size = dat->source->input.size;
    for (unsigned count = 0; offset < file_size && count < SECTION_LIMIT; count++) {
        struct kt_dat_section section;
        KT_TRY(read_section_header(dat, offset, &section));
        bool cut = section.id == NO_SECTION || section.body.size > file_size - section.body.offset;
        if (chain_broke)
            KT_TRY(adopt_section(dat, offset, section));
        else if (cut && (section.id == KT_DAT_STRINGS || section.id == NO_SECTION))
            KT_SOURCE_NOTICE(dat->source, KT_DAMAGE,
                             "at byte %" PRIu64
                             ": the file is cut short in its last section, which holds no events",
                             file_size);
        if (cut || !section.body.size)
            break;
        offset = section.body.offset + section.body.size;
    }
    return NULL;
}

static kt_error *resolve_sections(struct kt_tracedat *dat)
{
    for (enum kt_dat_id id = KT_DAT_HEADERS; id < KT_DAT_ID_COUNT; id++)
        if (dat->section_offsets[id])
            KT_TRY(kt_dat_tolerate(dat, find_section(dat, dat->section_offsets[id], id,
                                                     kt_dat_metadata_name(id), &dat->metadata[id])));
    for (size_t i = 0; i < dat->buffers.count; i++) {
        struct kt_dat_buffer *buffer = &dat->buffers.items[i];
        struct kt_extent body = {.compressed = dat->packing != KT_PACKING_NONE};
        if (buffer->cpu_count)
            KT_TRY(kt_dat_tolerate(
                dat, find_section(dat, buffer->offset, KT_DAT_BUFFER, "a buffer's events", &body)));
        for (size_t j = 0; j < buffer->cpu_count; j++)
            buffer->cpus[j].data.compressed = body.compressed && dat->packing != KT_PACKING_NONE;
    }
    for (size_t i = 0; i < dat->reports.count; i++) {
        struct kt_extent *report = &dat->reports.items[i];
        KT_TRY(kt_dat_tolerate(
            dat, find_section(dat, report->offset, KT_DAT_BUFFER_TEXT, "a latency report", report)));
    }
    return NULL;
}

static kt_error *choose_packing(struct kt_tracedat *dat, struct kt_span name, uint64_t offset)
{
    static const char *const names[] = {
        [KT_PACKING_NONE] = "none", [KT_PACKING_ZLIB] = "zlib", [KT_PACKING_ZSTD] = "zstd"};
    for (dat->packing = 0; dat->packing < KT_COUNT(names); dat->packing++) {
        dat->source->compression = names[dat->packing];
        if (kt_span_is(name, names[dat->packing]))
            return NULL;
    }
    return KT_DAT_FAIL(offset, "compression '%.*s' is not one of none, zlib and zstd", (int)name.size,
                       name.data);
}

kt_error *kt_dat_open_version7(struct kt_tracedat *dat, uint64_t offset)
{
    char header[256];
    struct kt_reader reader;
    KT_TRY(kt_dat_peek(dat, offset, header, sizeof(header), &reader));
    struct kt_span packing = kt_read_text(&reader);
    kt_read_text(&reader);
    uint64_t first_options = kt_read_number(&reader, 8);
    if (reader.overrun)
        return KT_DAT_FAIL(offset, "the file's header is cut short");
    KT_TRY(choose_packing(dat, packing, offset));

    struct chain chain = {0};
    kt_error *error = follow_option_lists(dat, first_options, &chain);
    bool chain_broke = error;
    kt_map_free(&chain.seen);
    kt_buffer_free(&chain.bytes);
    KT_TRY(kt_dat_tolerate(dat, error));
    KT_TRY(walk_sections(dat, offset + (uint64_t)(reader.rest.data - header), chain_broke));
    if (chain_broke && !dat->buffers.count && !dat->reports.count)
        return KT_DAT_FAIL(dat->source->input.size,
                           "the file is cut short or damaged before its first event");
    return resolve_sections(dat);
}

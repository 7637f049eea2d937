/* What comes before and after the events: a file's header and features, or the first records of a pipe. */
#include "formats/perf/scan.h"

#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define FEATURES_AT 72
#define FEATURE_COUNT 256
#define SECTION_SIZE 16
#define METADATA_LIMIT (64 * KT_MIB)
#define TRACING_DATA_FEATURE 1
#define UPDATES_NAME 2

static struct kt_perf_section read_section(struct kt_reader *reader)
{
    struct kt_perf_section section = {.offset = kt_read_number(reader, 8)};
    section.size = kt_read_number(reader, 8);
    return section;
}

static kt_error *load_section(const struct kt_perf *perf, struct kt_perf_section section, const char *what,
                              struct kt_buffer *to)
{
    to->size = 0;
    if (section.offset > perf->file->size || section.size > perf->file->size - section.offset)
        return kt_fail(KT_BAD_INPUT, "at byte %" PRIu64 ": the file ends, at byte %" PRIu64 ", before %s",
                       section.offset, perf->file->size, what);
    if (section.size > METADATA_LIMIT)
        return kt_fail(KT_BAD_INPUT, "at byte %" PRIu64 ": %s: larger than the limit of %zu MiB",
                       section.offset, what, METADATA_LIMIT / KT_MIB);
    return kt_file_read(perf->file, section.offset, section.size, to);
}

static struct kt_reader reader_of(const struct kt_perf *perf, const struct kt_buffer *bytes)
{
    return (struct kt_reader){kt_buffer_since(bytes, 0), perf->attrs.big_endian, false};
}

static kt_error *read_attrs(struct kt_perf *perf, struct kt_perf_section section, uint64_t entry_size,
                            struct kt_buffer *buffers)
{
    KT_TRY(load_section(perf, section, "the events' attributes", &buffers[0]));
    if (entry_size <= SECTION_SIZE || section.size % entry_size)
        return kt_fail(KT_BAD_INPUT, "at byte 16: attributes of %" PRIu64 " bytes each cannot fill %" PRIu64,
                       entry_size, section.size);
    for (struct kt_reader reader = reader_of(perf, &buffers[0]); reader.rest.size;) {
        struct kt_span attr = kt_read_span(&reader, entry_size - SECTION_SIZE);
        KT_TRY(load_section(perf, read_section(&reader), "an event's ids", &buffers[1]));
        KT_TRY(kt_perf_add_attr(&perf->attrs, attr, kt_buffer_since(&buffers[1], 0)));
    }
    return NULL;
}

/* The events can be read without any one feature. */
static kt_error *tolerate(struct kt_perf *perf, kt_error *error)
{
    if (!error || kt_error_cause(error) != KT_BAD_INPUT)
        return error;
    KT_SOURCE_NOTICE(perf->source, KT_DAMAGE, "%s", kt_error_message(error));
    kt_error_free(error);
    return NULL;
}

static bool has_feature(const struct kt_perf *perf, const char *bitmap, unsigned number)
{
    /* The bitmap is of longs. Features are numbered from 1, which tells a 32-bit big-endian one apart. */
    bool big_endian = perf->attrs.big_endian;
    unsigned bits = big_endian && !(kt_load64(bitmap, true) & 0xff) && bitmap[3] ? 32 : 64;
    return kt_load(bitmap + number / bits * (bits / 8), bits / 8, big_endian) >> number % bits & 1;
}

static kt_error *read_features(struct kt_perf *perf, const char *bitmap, struct kt_buffer *buffers)
{
    struct kt_perf_section table = {perf->data.offset + perf->data.size, 0};
    for (unsigned number = 0; number < FEATURE_COUNT; number++)
        table.size += has_feature(perf, bitmap, number) ? SECTION_SIZE : 0;
    KT_TRY(load_section(perf, table, "the table of features", &buffers[0]));
    struct kt_reader reader = reader_of(perf, &buffers[0]);
    kt_error *missing = NULL;
    for (unsigned number = 0; number < FEATURE_COUNT; number++) {
        if (!has_feature(perf, bitmap, number))
            continue;
        struct kt_perf_section section = read_section(&reader);
        bool is_there =
            section.offset <= perf->file->size && section.size <= perf->file->size - section.offset;
        if (is_there && !kt_perf_wants_feature(number))
            continue;
        kt_error *error = load_section(perf, section, "the end of its features", &buffers[1]);
        if (error && kt_error_cause(error) == KT_BAD_INPUT)
            missing = kt_either_error(missing, error);
        else if (error || (error = kt_perf_parse_feature(perf, number, kt_buffer_since(&buffers[1], 0))))
            return kt_either_error(error, missing);
    }
    return missing;
}

static kt_error *read_file_header(struct kt_perf *perf, const char *header, struct kt_buffer *buffers)
{
    struct kt_reader reader = {{header + 16, FEATURES_AT - 16}, perf->attrs.big_endian, false};
    uint64_t entry_size = kt_read_number(&reader, 8);
    KT_TRY(read_attrs(perf, read_section(&reader), entry_size, buffers));
    perf->data = read_section(&reader);
    if (perf->data.offset > perf->file->size)
        return kt_fail(KT_BAD_INPUT, "at byte 40: the file ends, at byte %" PRIu64 ", before any event",
                       perf->file->size);
    perf->is_unfinished = !perf->data.size;
    perf->is_cut = perf->data.size > perf->file->size - perf->data.offset;
    if (!perf->is_unfinished && !perf->is_cut)
        return tolerate(perf, read_features(perf, header + FEATURES_AT, buffers));
    perf->data.size = perf->file->size - perf->data.offset;
    return NULL;
}

static void parse_id_index(struct kt_perf *perf, struct kt_reader *reader)
{
    for (uint64_t left = kt_read_number(reader, 8); left && reader->rest.size >= 32; left--) {
        struct kt_map_slot *slot = kt_map_find(&perf->attrs.id_numbers, kt_read_number(reader, 8));
        kt_read_span(reader, 8);
        uint32_t cpu = (uint32_t)kt_read_number(reader, 8), tid = (uint32_t)kt_read_number(reader, 8);
        if (!slot)
            continue;
        struct kt_perf_id *id = &perf->attrs.ids.items[slot->number];
        *id = (struct kt_perf_id){id->attr, cpu < KT_PERF_CPU_LIMIT ? (int32_t)cpu : -1, (int32_t)tid, true};
    }
}

static kt_error *parse_thread_map(struct kt_perf *perf, struct kt_reader *reader)
{
    for (uint64_t left = kt_read_number(reader, 8); left && reader->rest.size >= 24; left--) {
        int32_t tid = (int32_t)kt_read_number(reader, 8);
        kt_read_span(reader, 16);
        perf->asked_for_all_tasks |= tid < 0;
        KT_NEED(tid < 0 || KT_PUSH(&perf->chosen_tasks, tid));
    }
    return NULL;
}

static kt_error *parse_event_update(struct kt_perf *perf, struct kt_reader *reader)
{
    uint64_t kind = kt_read_number(reader, 8);
    const struct kt_perf_id *id = kt_perf_find_id(&perf->attrs, kt_read_number(reader, 8));
    if (id && kind == UPDATES_NAME)
        KT_NEED(perf->attrs.list.items[id->attr].name =
                    kt_arena_text(&perf->source->arena, kt_perf_last_text(reader)));
    return NULL;
}

/* `bytes` is the whole record, with whatever follows it outside its size. */
static kt_error *parse_metadata(struct kt_perf *perf, struct kt_perf_record record, struct kt_span bytes)
{
    struct kt_reader reader = kt_perf_body(perf, bytes);
    switch (record.type) {
    case KT_PERF_HEADER_ATTR: {
        struct kt_span attr = kt_read_span(&reader, kt_load32(bytes.data + 12, reader.big_endian));
        return kt_perf_add_attr(&perf->attrs, attr, reader.rest);
    }
    case KT_PERF_HEADER_FEATURE: {
        uint64_t number = kt_read_number(&reader, 8);
        return kt_perf_wants_feature(number) ? kt_perf_parse_feature(perf, number, reader.rest) : NULL;
    }
    case KT_PERF_TRACING_DATA:
    case KT_SIMPLEPERF_TRACING_DATA:
        return kt_perf_parse_feature(perf, TRACING_DATA_FEATURE,
                                     kt_span_from(bytes, bytes.size > record.size ? record.size : 12));
    case KT_SIMPLEPERF_KALLSYMS:
        kt_put_span(&perf->own_kallsyms, kt_read_span(&reader, kt_read_number(&reader, 4)));
        KT_NEED(!perf->own_kallsyms.failed);
        return NULL;
    case KT_PERF_ID_INDEX:
        parse_id_index(perf, &reader);
        return NULL;
    case KT_PERF_THREAD_MAP:
        return parse_thread_map(perf, &reader);
    case KT_PERF_EVENT_UPDATE:
        return parse_event_update(perf, &reader);
    default:
        return NULL;
    }
}

/* Old versions of simpleperf cut a long record into pieces. */
static kt_error *join_pieces(struct kt_perf *perf, struct kt_perf_record record, struct kt_span bytes,
                             struct kt_buffer *joined)
{
    if (joined->size < METADATA_LIMIT)
        kt_put_span(joined, kt_span_from(bytes, KT_PERF_HEADER_SIZE));
    KT_NEED(!joined->failed);
    struct kt_span whole = kt_buffer_since(joined, 0);
    if (record.type != KT_SIMPLEPERF_SPLIT_END || whole.size < 2 * (size_t)KT_PERF_HEADER_SIZE)
        return NULL;
    joined->size = 0;
    record = (struct kt_perf_record){kt_load32(whole.data, perf->attrs.big_endian), 0, (uint32_t)whole.size};
    return parse_metadata(perf, record, whole);
}

static bool starts_events(uint32_t type)
{
    return type == KT_PERF_SAMPLE || type == KT_PERF_COMPRESSED || type == KT_PERF_COMPRESSED2 ||
           type == KT_PERF_FINISHED_ROUND || type == KT_PERF_FINISHED_INIT || type == KT_PERF_SWITCH ||
           type == KT_PERF_SWITCH_CPU_WIDE;
}

/* It stops at damage, which the survey then reports. */
static kt_error *read_first_records(struct kt_perf *perf, struct kt_file_block *block,
                                    struct kt_buffer *joined)
{
    for (size_t at = 0; kt_file_block_reaches(block, at + 2 * (size_t)KT_PERF_HEADER_SIZE);) {
        struct kt_perf_record record = kt_perf_record_at(block->bytes.data + at, perf->attrs.big_endian);
        if (!kt_perf_is_header(record) || starts_events(record.type))
            break;
        uint64_t size = kt_perf_whole_size(record, block->bytes.data + at, perf->attrs.big_endian);
        if (size > METADATA_LIMIT || !kt_file_block_reaches(block, at + size))
            break;
        struct kt_span bytes = {block->bytes.data + at, (size_t)size};
        bool is_piece = record.type == KT_SIMPLEPERF_SPLIT || record.type == KT_SIMPLEPERF_SPLIT_END;
        KT_TRY(is_piece ? join_pieces(perf, record, bytes, joined) : parse_metadata(perf, record, bytes));
        if ((at += bytes.size) > KT_MIB / 4) {
            block->offset += at;
            block->available -= at;
            block->bytes.size = at = 0;
        }
    }
    return NULL;
}

static kt_error *read_all(struct kt_perf *perf, struct kt_buffer *buffers)
{
    char header[FILE_HEADER_SIZE] = {0};
    KT_TRY(kt_file_read(perf->file, 0, sizeof(header), &buffers[0]));
    memcpy(header, kt_buffer_since(&buffers[0], 0).data, buffers[0].size);
    if (memcmp(header, "PERFFILE", 8) == 0 || memcmp(header, "ELIFFREP", 8) == 0)
        return kt_fail(KT_BAD_INPUT, "it is version 1 of perf.data, from before Linux 3.4; only 2 is read");
    perf->attrs.big_endian = header[0] == '2';
    uint64_t size = kt_load64(header + 8, perf->attrs.big_endian);
    if (buffers[0].size < PIPE_HEADER_SIZE ||
        (size >= FILE_HEADER_SIZE && buffers[0].size < FILE_HEADER_SIZE))
        return kt_fail(KT_BAD_INPUT, "the file ends, at byte %zu, inside its header", buffers[0].size);
    if ((perf->is_pipe = size == PIPE_HEADER_SIZE))
        perf->data = (struct kt_perf_section){size, perf->file->size - size};
    else if (size < FILE_HEADER_SIZE)
        return kt_fail(KT_BAD_INPUT,
                       "at byte 8: a header of %" PRIu64 " bytes is neither a file's nor a pipe's", size);
    else
        KT_TRY(read_file_header(perf, header, buffers));
    struct kt_file_block block = {
        .file = perf->file, .offset = perf->data.offset, .available = perf->data.size};
    buffers[0].size = 0;
    kt_error *error = read_first_records(perf, &block, &buffers[0]);
    kt_buffer_free(&block.bytes);
    KT_TRY(kt_either_error(error, block.error));
    return perf->attrs.list.count ? NULL : kt_fail(KT_BAD_INPUT, "it does not say what events were recorded");
}

kt_error *kt_perf_read_header(struct kt_perf *perf)
{
    struct kt_buffer buffers[2] = {{0}};
    kt_error *error = read_all(perf, buffers);
    kt_buffer_free(&buffers[0]);
    kt_buffer_free(&buffers[1]);
    return error;
}

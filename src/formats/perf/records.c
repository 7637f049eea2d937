#include "formats/perf/records.h"

#include "base/reader.h"

#define ATTR_LIMIT 8192
#define ID_LIMIT (1 << 20)
#define FIRST_ATTR_SIZE 64

enum { INHERIT = 1, FREQ = 10, ENABLE_ON_EXEC = 12, SAMPLE_ID_ALL = 18, USE_CLOCKID = 25, CONTEXT_SWITCH };
enum { TIME_ENABLED = 1, TIME_RUNNING = 2, READ_ID = 4, READ_GROUP = 8, READ_LOST = 16 };
enum { BRANCH_HW_INDEX = 1 << 17, BRANCH_COUNTERS = 1 << 19, BRANCH_SIZE = 24 };

/* The flags are C bit-fields, so a big-endian machine fills each byte from the top. */
static bool has_flag(const char *attr, unsigned bit, bool big_endian)
{
    return attr[40 + bit / 8] & (big_endian ? 0x80 >> bit % 8 : 1 << bit % 8);
}

/* Gives the next word to the field, if it is there. */
static uint16_t place(uint64_t sample_type, uint64_t bit, uint16_t *next)
{
    if (!(sample_type & bit))
        return 0;
    *next += 8;
    return *next - 8;
}

static struct kt_perf_places sample_places(uint64_t type)
{
    struct kt_perf_places places = {.size = KT_PERF_HEADER_SIZE};
    uint16_t identifier = place(type, KT_PERF_IDENTIFIER, &places.size);
    places.ip = place(type, KT_PERF_IP, &places.size);
    places.tid = place(type, KT_PERF_TID, &places.size);
    places.time = place(type, KT_PERF_TIME, &places.size);
    places.addr = place(type, KT_PERF_ADDR, &places.size);
    places.id = place(type, KT_PERF_ID, &places.size);
    place(type, KT_PERF_STREAM_ID, &places.size);
    places.cpu = place(type, KT_PERF_CPU, &places.size);
    places.period = place(type, KT_PERF_PERIOD, &places.size);
    places.id = identifier ? identifier : places.id;
    return places;
}

static struct kt_perf_places trailer_places(uint64_t type)
{
    struct kt_perf_places places = {.size = KT_PERF_HEADER_SIZE};
    uint16_t identifier = place(type, KT_PERF_IDENTIFIER, &places.size);
    places.cpu = place(type, KT_PERF_CPU, &places.size);
    place(type, KT_PERF_STREAM_ID, &places.size);
    places.id = place(type, KT_PERF_ID, &places.size);
    places.time = place(type, KT_PERF_TIME, &places.size);
    places.tid = place(type, KT_PERF_TID, &places.size);
    places.id = identifier ? identifier : places.id;
    return places;
}

static struct kt_perf_attr parse_attr(struct kt_span bytes, bool big_endian)
{
    /* The struct has grown with the kernel, and what an older one lacks is 0. */
    char padded[96] = {0};
    memcpy(padded, bytes.data, KT_MIN(bytes.size, sizeof(padded)));
    struct kt_perf_attr attr = {.kind = kt_load32(padded, big_endian),
                                .config = kt_load64(padded + 8, big_endian),
                                .period = kt_load64(padded + 16, big_endian),
                                .sample_type = kt_load64(padded + 24, big_endian),
                                .read_format = kt_load64(padded + 32, big_endian),
                                .branch_sample_type = kt_load64(padded + 72, big_endian),
                                .user_registers = kt_load64(padded + 80, big_endian),
                                .clock = (int32_t)kt_load32(padded + 92, big_endian),
                                .has_frequency = has_flag(padded, FREQ, big_endian),
                                .inherits = has_flag(padded, INHERIT, big_endian),
                                .starts_at_exec = has_flag(padded, ENABLE_ON_EXEC, big_endian),
                                .records_switches = has_flag(padded, CONTEXT_SWITCH, big_endian),
                                .has_clock = has_flag(padded, USE_CLOCKID, big_endian)};
    attr.sample = sample_places(attr.sample_type);
    attr.trailer = trailer_places(has_flag(padded, SAMPLE_ID_ALL, big_endian) ? attr.sample_type : 0);
    return attr;
}

kt_error *kt_perf_add_attr(struct kt_perf_attrs *attrs, struct kt_span bytes, struct kt_span ids)
{
    if (bytes.size < FIRST_ATTR_SIZE)
        return kt_fail(KT_BAD_INPUT, "an event's attributes have %zu bytes, and need at least %d", bytes.size,
                       FIRST_ATTR_SIZE);
    if (attrs->list.count >= ATTR_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d events' attributes", ATTR_LIMIT);
    if (attrs->ids.count + ids.size / 8 > ID_LIMIT)
        return kt_fail(KT_BAD_INPUT, "its events have more than %d ids", ID_LIMIT);
    struct kt_perf_attr attr = parse_attr(bytes, attrs->big_endian);
    attr.id_count = ids.size / 8;
    if (attrs->list.count && (!attr.sample.id || attr.sample.id != attrs->list.items[0].sample.id))
        return kt_fail(KT_BAD_INPUT, "it has several events, and their samples do not say which they are of");
    KT_NEED(KT_PUSH(&attrs->list, attr));
    for (size_t i = 0; i < attr.id_count; i++) {
        struct kt_map_slot *slot =
            kt_map_insert(&attrs->id_numbers, kt_load64(ids.data + 8 * i, attrs->big_endian));
        KT_NEED(slot &&
                KT_PUSH(&attrs->ids, (struct kt_perf_id){(uint32_t)attrs->list.count - 1, -1, -1, false}));
        slot->number = attrs->ids.count - 1;
    }
    return NULL;
}

void kt_perf_attrs_free(struct kt_perf_attrs *attrs)
{
    free(attrs->list.items);
    free(attrs->ids.items);
    kt_map_free(&attrs->id_numbers);
}

struct kt_perf_origin kt_perf_trailer_origin(const struct kt_perf_attrs *attrs, struct kt_span record)
{
    const struct kt_perf_attr *attr = attrs->list.items;
    const struct kt_perf_id *id = NULL;
    const char *end = record.data + record.size;
    if (attr->trailer.id && attr->trailer.id < record.size)
        id = kt_perf_find_id(attrs, kt_load64(end - attr->trailer.id, attrs->big_endian));
    attr += id ? id->attr : 0;
    struct kt_perf_origin origin = {attr, 0, id ? id->cpu : -1};
    if (record.size < attr->trailer.size)
        return origin;
    if (attr->trailer.time)
        origin.time = (int64_t)kt_load64(end - attr->trailer.time, attrs->big_endian);
    if (attr->trailer.cpu && kt_load32(end - attr->trailer.cpu, attrs->big_endian) < KT_PERF_CPU_LIMIT)
        origin.cpu = (int32_t)kt_load32(end - attr->trailer.cpu, attrs->big_endian);
    return origin;
}

uint32_t kt_perf_least_size(uint32_t type)
{
    static const uint8_t bodies[] = {
        [KT_PERF_MMAP] = 32,           [KT_PERF_LOST] = 16,          [KT_PERF_COMM] = 8,
        [KT_PERF_EXIT] = 24,           [KT_PERF_THROTTLE] = 24,      [KT_PERF_UNTHROTTLE] = 24,
        [KT_PERF_FORK] = 24,           [KT_PERF_MMAP2] = 64,         [KT_PERF_LOST_SAMPLES] = 8,
        [KT_PERF_SWITCH_CPU_WIDE] = 8, [KT_PERF_KSYMBOL] = 16,       [KT_PERF_CALLCHAIN_DEFERRED] = 16,
        [KT_PERF_HEADER_ATTR] = 8,     [KT_PERF_TRACING_DATA] = 4,   [KT_PERF_BUILD_ID] = 28,
        [KT_PERF_AUXTRACE] = 8,        [KT_PERF_HEADER_FEATURE] = 8, [KT_PERF_COMPRESSED2] = 8,
    };
    return KT_PERF_HEADER_SIZE + (type < KT_COUNT(bodies) ? bodies[type] : 0);
}

static struct kt_span read_items(struct kt_reader *reader, uint64_t count, uint64_t size)
{
    return kt_read_span(reader, count > UINT16_MAX ? UINT64_MAX : count * size);
}

static void skip_counters(struct kt_reader *reader, uint64_t format)
{
    uint64_t count = format & READ_GROUP ? kt_read_number(reader, 8) : 1;
    read_items(reader, (uint64_t)__builtin_popcountll(format & (TIME_ENABLED | TIME_RUNNING)), 8);
    read_items(reader, count, 8 + 8 * (uint64_t)__builtin_popcountll(format & (READ_ID | READ_LOST)));
}

static void skip_branches(struct kt_reader *reader, uint64_t type)
{
    uint64_t count = kt_read_number(reader, 8);
    kt_read_span(reader, type & BRANCH_HW_INDEX ? 8 : 0);
    read_items(reader, count, BRANCH_SIZE + (type & BRANCH_COUNTERS ? 8 : 0));
}

bool kt_perf_parse_tail(const struct kt_perf_attr *attr, struct kt_span sample, bool big_endian,
                        struct kt_perf_tail *tail)
{
    struct kt_reader reader = {kt_span_from(sample, attr->sample.size), big_endian, false};
    uint64_t type = attr->sample_type;
    *tail = (struct kt_perf_tail){0};
    if (type & KT_PERF_READ)
        skip_counters(&reader, attr->read_format);
    if (type & KT_PERF_CALLCHAIN)
        tail->chain = read_items(&reader, kt_read_number(&reader, 8), 8);
    if (type & KT_PERF_RAW)
        tail->raw = kt_read_span(&reader, kt_read_number(&reader, 4));
    if (type & KT_PERF_BRANCH_STACK)
        skip_branches(&reader, attr->branch_sample_type);
    if (type & KT_PERF_REGS_USER && (tail->register_abi = kt_read_number(&reader, 8)))
        tail->registers = read_items(&reader, (uint64_t)__builtin_popcountll(attr->user_registers), 8);
    if (type & KT_PERF_STACK_USER && (tail->stack = kt_read_span(&reader, kt_read_number(&reader, 8))).size) {
        uint64_t filled = kt_read_number(&reader, 8);
        tail->stack.size = (size_t)KT_MIN(filled, tail->stack.size);
    }
    /* Bytes left over mean that the size is wrong, and hides the records that follow. */
    bool has_more = type & ~(uint64_t)(KT_PERF_IDENTIFIER | (2 * KT_PERF_STACK_USER - 1));
    return !reader.overrun && (has_more || reader.rest.size < 8);
}

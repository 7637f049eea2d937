#include "formats/stm/framing.h"

#include "base/reader.h"

#define CLOCK_SYNC 0x01000008
#define HAS_LENGTH (1U << 9)
#define HAS_TIME (1U << 11)
#define SEVERITY 0x70
#define STRING_MESSAGE 0x01800002
#define BINARY_MESSAGE 0x01800009
#define UUID_SIZE 16

#define PID_LIMIT (1 << 22)
/* The kernel exports a filtered record that is longer than this without its last four bytes. */
#define LONGEST_WHOLE 112

bool kt_unframe(enum kt_framing framing, struct kt_span message, bool big_endian, struct kt_framed *framed)
{
    *framed = (struct kt_framed){0};
    if (framing == KT_FRAMING_BASIC) {
        framed->payload = message;
        return true;
    }
    struct kt_reader reader = {message, big_endian, false};
    uint64_t header = kt_read_number(&reader, 4),
             kind = header & ~(uint64_t)(HAS_LENGTH | HAS_TIME | SEVERITY);
    if ((framed->is_clock_sync = header == CLOCK_SYNC)) {
        framed->wall_time = kt_read_number(&reader, 8);
        return reader.rest.size == 8;
    }
    if (kind != STRING_MESSAGE && kind != BINARY_MESSAGE)
        return false;
    kt_read_span(&reader, UUID_SIZE);
    uint64_t length = header & HAS_LENGTH ? kt_read_number(&reader, 2) : 0;
    uint64_t wall_time = header & HAS_TIME ? kt_read_number(&reader, 8) : 0;
    if (!reader.overrun && (!(header & HAS_LENGTH) || length == reader.rest.size))
        *framed = (struct kt_framed){
            .payload = reader.rest, .is_erased = kind == BINARY_MESSAGE, .wall_time = wall_time};
    return true;
}

kt_error *kt_record_sizes_init(struct kt_record_sizes *sizes, struct kt_ftrace *ftrace)
{
    sizes->ftrace = ftrace;
    KT_NEED(sizes->of_type = KT_NEW(&ftrace->source->arena, struct kt_size_range, ftrace->types.count));
    return NULL;
}

static struct kt_size_range measure(const kt_type *type)
{
    /* A stack has as many callers as it has, whatever its format declares. */
    bool is_stack = type->fact.kind == KT_FACT_STACK || type->fact.kind == KT_FACT_USER_STACK;
    /* Some of ftrace's own records are larger than their formats say. */
    bool is_open = strcmp(type->system, "ftrace") == 0;
    struct kt_size_range range = {.least = ((const struct kt_ftrace_type *)type->format_data)->least_size};
    for (const kt_field *field = type->fields; field < type->fields + type->field_count; field++) {
        is_open |= field->placement != KT_AT_OFFSET;
        range.has_located |= field->placement == KT_LOCATED || field->placement == KT_LOCATED_NEAR;
        if (field->placement != KT_TO_END && !is_stack)
            range.least = KT_MAX(range.least, field->offset + field->size);
    }
    /* Its structure is padded, and the ring buffer stores no less than 12 bytes. */
    range.most = is_open ? UINT32_MAX : KT_MAX((range.least + 7) / 8 * 8, 12);
    return range;
}

/* Where the last of its strings and arrays ends. The record holds their locators. */
static size_t located_end(const kt_type *type, struct kt_span record)
{
    size_t end = 0;
    for (const kt_field *field = type->fields; field < type->fields + type->field_count; field++) {
        if ((field->placement != KT_LOCATED && field->placement != KT_LOCATED_NEAR) ||
            field->offset + 4 > record.size)
            continue;
        uint32_t word = kt_load32(record.data + field->offset, field->big_endian);
        end = KT_MAX(end, (word & 0xffff) + (word >> 16) +
                              (field->placement == KT_LOCATED_NEAR ? field->offset + 4 : 0));
    }
    return end;
}

size_t kt_record_least_size(const struct kt_record_sizes *sizes, const kt_type *type, struct kt_span record)
{
    const struct kt_size_range *range = &sizes->of_type[type->index];
    size_t end = range->has_located ? located_end(type, record) : 0;
    return KT_MAX(range->least, end);
}

kt_error *kt_record_fit(struct kt_record_sizes *sizes, struct kt_span record, const kt_type **type,
                        enum kt_fit *fit)
{
    const struct kt_ftrace *ftrace = sizes->ftrace;
    *fit = KT_FIT_NONE;
    if (record.size < KT_MAX(ftrace->common_size, 8) ||
        kt_load32(record.data + ftrace->pid_at, ftrace->big_endian) >= PID_LIMIT)
        return NULL;
    uint16_t id = kt_load16(record.data + ftrace->type_at, ftrace->big_endian);
    *type = kt_ftrace_type_of(ftrace, id);
    struct kt_size_range *range = &sizes->of_type[(*type)->index];
    if (!range->most) {
        KT_NEED(kt_type_load(*type));
        *range = measure(*type);
    }
    size_t least = kt_record_least_size(sizes, *type, record);
    *fit = !id                                                                          ? KT_FIT_NONE
           : (*type)->is_stand_in                                                       ? KT_FIT_UNKNOWN
           : record.size + (record.size > LONGEST_WHOLE ? KT_CLIPPED_BYTES : 0) < least ? KT_FIT_SHORT
           : record.size > range->most                                                  ? KT_FIT_LONG
                                                                                        : KT_FIT_EXACT;
    return NULL;
}

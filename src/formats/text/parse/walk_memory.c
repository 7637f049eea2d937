#include "formats/text/parse/walk_memory.h"

const char kt_byte_masks[128] = {[0 ... 63] = (char)-1};

size_t kt_find_line_ends(struct kt_span block, size_t *at, uint32_t *ends)
{
    size_t count = 0, place = *at;
    for (; place < block.size && count < KT_LINE_STEP; place += 64) {
        uint64_t newlines = 0;
        for (int i = 0; i < 64; i += 16)
            newlines |= kt_bits_of(kt_load_bytes16(block.data + place + i) == '\n') << i;
        if (KT_UNLIKELY(block.size - place < 64))
            newlines &= ((uint64_t)1 << (block.size - place)) - 1;
        /* Most often there is one or none. */
        do {
            ends[count] = (uint32_t)(place + 1 + (size_t)__builtin_ctzll(newlines | (uint64_t)1 << 63));
            count += newlines != 0;
            newlines &= newlines - 1;
        } while (KT_UNLIKELY(newlines));
    }
    *at = place;
    return count;
}

static uint64_t low_bytes(size_t count)
{
    return count >= 8 ? UINT64_MAX : ((uint64_t)1 << 8 * count) - 1;
}

void kt_remember_time(struct kt_known_time *known, const struct kt_text_line *line)
{
    const char *at = line->origin_end, *end = line->time_digits.data + line->time_digits.size;
    struct kt_span digits = kt_span_between(end - KT_MIN(line->time_digits.size, 8), end);
    const char *lead = line->flags.size ? line->flags.data + line->flags.size : at;
    known->digits_end = 0;
    if (!digits.size || line->flags.size > KT_FLAGS_MAX || digits.data - lead > 16 || digits.data == lead ||
        line->time > INT64_MAX - KT_NS_PER_SECOND)
        return;
    *known = (struct kt_known_time){.lead_mask = kt_bytes_before((size_t)(digits.data - lead), 0),
                                    .flags_mask = low_bytes(line->flags.size),
                                    .digits_mask = ~low_bytes(8 - digits.size),
                                    .flags_at = line->flags.size ? (uint32_t)(line->flags.data - at) : 0,
                                    .lead_at = (uint32_t)(lead - at),
                                    .digits_end = (uint32_t)(end - at),
                                    .unit = 1};
    known->lead = kt_load_bytes16(lead) & known->lead_mask;
    for (size_t i = line->time_digits.size; line->clock == KT_CLOCK_SECONDS && i < 9; i++)
        known->unit *= 10;
    uint64_t count;
    kt_consume_number(&digits, &count);
    known->base = line->time - (int64_t)count * known->unit;
}

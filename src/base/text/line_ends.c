#include "base/text/line_ends.h"

#include "base/text/vector.h"

#define STEP 64

KT_HOT_INLINE uint32_t *add_line_ends(uint64_t newlines, size_t place, uint32_t *ends)
{
    /* Most often there is one or none. */
    do {
        *ends = (uint32_t)(place + 1) + (uint32_t)__builtin_ctzll(newlines | (uint64_t)1 << 63);
        /* A comparison here would become a branch. */
        ends += (newlines | -newlines) >> 63;
        newlines &= newlines - 1;
    } while (KT_UNLIKELY(newlines));
    return ends;
}

KT_HOT_INLINE size_t find_line_ends(bool wide, struct kt_span text, size_t *at, uint32_t *ends, size_t limit)
{
    uint32_t *end = ends, *full = ends + limit - STEP;
    size_t place = *at, whole = text.size - text.size % STEP;
    for (; place < whole && end <= full; place += STEP)
        end = add_line_ends(kt_find64(wide, text.data + place, '\n'), place, end);
    if (end <= full) {
        end = add_line_ends(kt_find64(wide, text.data + place, '\n') & kt_low_bits(text.size - place), place,
                            end);
        place = text.size;
    }
    *at = place;
    return (size_t)(end - ends);
}

KT_WIDE static size_t find_line_ends_wide(struct kt_span text, size_t *at, uint32_t *ends, size_t limit)
{
    return find_line_ends(true, text, at, ends, limit);
}

size_t kt_find_line_ends(struct kt_span text, size_t *at, uint32_t *ends, size_t limit)
{
    return kt_runs_wide() ? find_line_ends_wide(text, at, ends, limit)
                          : find_line_ends(false, text, at, ends, limit);
}

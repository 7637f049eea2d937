/* Numbers distinct strings of bytes from 0, in the order in which they first came. A zeroed struct is empty.
 */
#ifndef KT_PERFETTO_STRINGS_H
#define KT_PERFETTO_STRINGS_H

#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"

#define KT_NO_STRING UINT32_MAX

struct kt_strings {
    struct kt_buffer bytes;
    KT_VECTOR(uint32_t) ends;
    struct kt_map numbers; /* by hash; two with one hash take neighbouring keys */
};

/* Valid until the next is added. Empty if there is no such number. */
static inline struct kt_span kt_strings_get(const struct kt_strings *strings, uint64_t number)
{
    if (number >= strings->ends.count || !strings->bytes.data)
        return kt_span_of("");
    uint32_t start = number ? strings->ends.items[number - 1] : 0;
    return (struct kt_span){strings->bytes.data + start, strings->ends.items[number] - start};
}

/* For texts that have slack after them, as in a buffer or an arena. */
KT_HOT_INLINE bool kt_padded_equal(struct kt_span a, struct kt_span b)
{
    if (a.size != b.size)
        return false;
    for (; a.size > 8; a = (struct kt_span){a.data + 8, a.size - 8}, b.data += 8)
        if (kt_load64(a.data, false) != kt_load64(b.data, false))
            return false;
    return !a.size || !((kt_load64(a.data, false) ^ kt_load64(b.data, false)) << (64 - 8 * a.size));
}

uint32_t kt_strings_find(const struct kt_strings *strings, struct kt_span bytes);
/* `is_new` may be NULL. */
kt_error *kt_strings_intern(struct kt_strings *strings, struct kt_span bytes, uint32_t *number, bool *is_new);
void kt_strings_clear(struct kt_strings *strings);
void kt_strings_free(struct kt_strings *strings);

#endif

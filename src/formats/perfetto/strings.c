#include "formats/perfetto/strings.h"

/* As most names are. Three words then cover it, so that no branch depends on its length. */
KT_HOT_INLINE bool is_of_usual_size(struct kt_span bytes)
{
    return bytes.size >= 8 && bytes.size <= 24;
}

KT_HOT_INLINE uint64_t word_of(struct kt_span bytes, size_t number)
{
    return kt_load64(bytes.data + (bytes.size - 8) * number / 2, false);
}

KT_HOT_INLINE uint64_t hash_of(struct kt_span bytes)
{
    if (is_of_usual_size(bytes))
        return kt_hash_more(kt_hash64(word_of(bytes, 0)) + word_of(bytes, 1),
                            kt_hash64(word_of(bytes, 2)) + bytes.size);
    if (bytes.size < 8)
        return kt_hash_span(0, bytes);
    uint64_t hash = bytes.size;
    for (size_t at = 0; at + 8 < bytes.size; at += 8)
        hash = kt_hash_more(hash, kt_load64(bytes.data + at, false));
    return kt_hash_more(hash, kt_load64(bytes.data + bytes.size - 8, false));
}

KT_HOT_INLINE bool are_equal(struct kt_span a, struct kt_span b)
{
    if (a.size != b.size || !is_of_usual_size(a))
        return kt_span_equal(a, b);
    return !((word_of(a, 0) ^ word_of(b, 0)) | (word_of(a, 1) ^ word_of(b, 1)) |
             (word_of(a, 2) ^ word_of(b, 2)));
}

KT_HOT_INLINE uint32_t search(const struct kt_strings *strings, struct kt_span bytes, uint64_t *key)
{
    const struct kt_map_slot *slot;
    for (*key = hash_of(bytes); (slot = kt_map_find(&strings->numbers, *key)); ++*key)
        if (are_equal(kt_strings_get(strings, slot->number), bytes))
            return (uint32_t)slot->number;
    return KT_NO_STRING;
}

uint32_t kt_strings_find(const struct kt_strings *strings, struct kt_span bytes)
{
    return search(strings, bytes, &(uint64_t){0});
}

kt_error *kt_strings_intern(struct kt_strings *strings, struct kt_span bytes, uint32_t *number, bool *is_new)
{
    uint64_t key;
    *number = search(strings, bytes, &key);
    if (is_new)
        *is_new = *number == KT_NO_STRING;
    if (*number != KT_NO_STRING)
        return NULL;
    if (strings->bytes.size + bytes.size > INT32_MAX)
        return kt_fail(KT_BAD_INPUT, "its names take more than 2 GiB");
    *number = (uint32_t)strings->ends.count;
    kt_put_span(&strings->bytes, bytes);
    KT_NEED(!strings->bytes.failed && KT_PUSH(&strings->ends, (uint32_t)strings->bytes.size) &&
            kt_map_add(&strings->numbers, key, *number));
    return NULL;
}

void kt_strings_clear(struct kt_strings *strings)
{
    strings->bytes.size = strings->ends.count = 0;
    kt_map_clear(&strings->numbers);
}

void kt_strings_free(struct kt_strings *strings)
{
    kt_buffer_free(&strings->bytes);
    free(strings->ends.items);
    kt_map_free(&strings->numbers);
}

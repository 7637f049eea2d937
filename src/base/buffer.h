/*
 * A growing run of bytes. Running out of memory sets `failed` and drops the write, so a caller that writes
 * many pieces checks once, at the end.
 */
#ifndef KT_BASE_BUFFER_H
#define KT_BASE_BUFFER_H

#include "base/util.h"

#include <stdarg.h>

/* Spare bytes after every reservation, so that short copies can have a fixed size. */
#define KT_BUFFER_SLACK 64

struct kt_buffer {
    char *data;
    size_t size, capacity;
    bool failed;
};

char *kt_buffer_grow(struct kt_buffer *buffer, size_t more);
void kt_buffer_free(struct kt_buffer *buffer);

/* Where up to `more` bytes may be written, or NULL. kt_buffer_commit() keeps them. */
KT_HOT_INLINE char *kt_buffer_reserve(struct kt_buffer *buffer, size_t more)
{
    if (KT_LIKELY(buffer->capacity - buffer->size > more))
        return buffer->data + buffer->size;
    return kt_buffer_grow(buffer, more);
}

KT_HOT_INLINE void kt_buffer_commit(struct kt_buffer *buffer, const char *end)
{
    buffer->size = (size_t)(end - buffer->data);
}

/* What was written since the buffer's size was `start`. */
static inline struct kt_span kt_buffer_since(const struct kt_buffer *buffer, size_t start)
{
    return buffer->data ? (struct kt_span){buffer->data + start, buffer->size - start} : kt_span_of("");
}

static inline void kt_put(struct kt_buffer *buffer, const void *data, size_t size)
{
    char *at = size ? kt_buffer_reserve(buffer, size) : NULL;
    if (at) {
        memcpy(at, data, size);
        buffer->size += size;
    }
}

static inline void kt_put_span(struct kt_buffer *buffer, struct kt_span span)
{
    kt_put(buffer, span.data, span.size);
}

static inline void kt_put_text(struct kt_buffer *buffer, const char *text)
{
    kt_put(buffer, text, strlen(text));
}

KT_HOT_INLINE void kt_put_char(struct kt_buffer *buffer, char c)
{
    char *at = kt_buffer_reserve(buffer, 1);
    if (at) {
        *at = c;
        buffer->size++;
    }
}

/* A count below 1 writes nothing. */
void kt_put_repeated(struct kt_buffer *buffer, char c, ptrdiff_t count);
void kt_put_format(struct kt_buffer *buffer, const char *format, ...) KT_PRINTF(2, 3);
void kt_put_vformat(struct kt_buffer *buffer, const char *format, va_list arguments) KT_PRINTF(2, 0);
/* The contents as a C string; "" after a failure. */
const char *kt_buffer_text(struct kt_buffer *buffer);

/* Copies in steps of 32 bytes: both sides need that much slack. */
KT_HOT_INLINE char *kt_copy_padded(char *to, const char *from, size_t size)
{
#ifdef __SANITIZE_THREAD__
    /* The slack is thrown away, but may be another thread's to write. */
    return mempcpy(to, from, size);
#endif
    memcpy(to, from, 32);
    if (KT_UNLIKELY(size > 32))
        for (size_t at = 32; at < size; at += 32)
            memcpy(to + at, from + at, 32);
    return to + size;
}

/* For bytes with slack after them. */
KT_HOT_INLINE void kt_put_padded(struct kt_buffer *out, struct kt_span bytes)
{
    char *at = kt_buffer_reserve(out, bytes.size);
    if (KT_LIKELY(at))
        kt_buffer_commit(out, kt_copy_padded(at, bytes.data, bytes.size));
}

/* Marks the zero bytes of a word with their top bit. Only the lowest mark is exact. */
KT_HOT_INLINE uint64_t kt_zero_bytes(uint64_t word)
{
    return (word - 0x0101010101010101) & ~word & 0x8080808080808080;
}

/* The length of a task's name as the kernel stores it: 16 bytes, with a NUL unless it fills them. */
KT_HOT_INLINE size_t kt_name_length(const char *name)
{
    uint64_t low = kt_zero_bytes(kt_load64(name, false)), high = kt_zero_bytes(kt_load64(name + 8, false));
    size_t in_high = high ? 8 + (size_t)__builtin_ctzll(high) / 8 : 16;
    return low ? (size_t)__builtin_ctzll(low) / 8 : in_high;
}

KT_HOT_INLINE char *kt_copy_name(char *to, const char *name)
{
    memcpy(to, name, 16);
    return to + kt_name_length(name);
}

#endif

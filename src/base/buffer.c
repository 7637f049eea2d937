#include "base/buffer.h"

#include <stdio.h>

char *kt_buffer_grow(struct kt_buffer *buffer, size_t more)
{
    size_t capacity = KT_MAX(buffer->size + more + 1, buffer->capacity + buffer->capacity / 2 + 64);
    char *data = more < SIZE_MAX / 4 ? realloc(buffer->data, capacity + KT_BUFFER_SLACK) : NULL;
    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void kt_buffer_free(struct kt_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct kt_buffer){0};
}

void kt_put_repeated(struct kt_buffer *buffer, char c, ptrdiff_t count)
{
    char *at = count > 0 ? kt_buffer_reserve(buffer, (size_t)count) : NULL;
    if (at) {
        memset(at, c, (size_t)count);
        buffer->size += (size_t)count;
    }
}

void kt_put_vformat(struct kt_buffer *buffer, const char *format, va_list arguments)
{
    size_t room = 128;
    for (char *at; (at = kt_buffer_reserve(buffer, room));) {
        va_list copy;
        va_copy(copy, arguments);
        int size = vsnprintf(at, room, format, copy);
        va_end(copy);
        if (size < 0) {
            buffer->failed = true;
            return;
        }
        if ((size_t)size < room) {
            buffer->size += (size_t)size;
            return;
        }
        room = (size_t)size + 1;
    }
}

void kt_put_format(struct kt_buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    kt_put_vformat(buffer, format, arguments);
    va_end(arguments);
}

const char *kt_buffer_text(struct kt_buffer *buffer)
{
    char *end = kt_buffer_reserve(buffer, 1);
    if (!end)
        return "";
    *end = '\0';
    return buffer->data;
}

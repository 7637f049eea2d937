/* Buffers that are done with, each kept for the worker that filled it: its core has that memory nearest. */
#ifndef KT_BASE_TEXT_FREELIST_H
#define KT_BASE_TEXT_FREELIST_H

#include "base/buffer.h"

#include <stdatomic.h>

/* One worker's. Only it gets from it, and only one other thread puts. A zeroed struct is empty. */
struct kt_text_freelist {
    struct kt_buffer texts[3];
    atomic_bool is_kept[3];
};

/* An empty buffer. */
static inline struct kt_buffer kt_text_freelist_get(struct kt_text_freelist *list)
{
    for (size_t i = 0; i < KT_COUNT(list->texts); i++) {
        if (atomic_load(&list->is_kept[i])) {
            struct kt_buffer text = list->texts[i];
            atomic_store(&list->is_kept[i], false);
            return text;
        }
    }
    return (struct kt_buffer){0};
}

/* Keeps or frees the memory, and leaves `text` zeroed. */
static inline void kt_text_freelist_put(struct kt_text_freelist *list, struct kt_buffer *text)
{
    for (size_t i = 0; text->data && i < KT_COUNT(list->texts); i++) {
        if (!atomic_load(&list->is_kept[i])) {
            list->texts[i] = (struct kt_buffer){.data = text->data, .capacity = text->capacity};
            atomic_store(&list->is_kept[i], true);
            *text = (struct kt_buffer){0};
        }
    }
    kt_buffer_free(text);
}

static inline void kt_text_freelist_free(struct kt_text_freelist *list)
{
    for (size_t i = 0; i < KT_COUNT(list->texts); i++)
        if (list->is_kept[i])
            kt_buffer_free(&list->texts[i]);
}

#endif

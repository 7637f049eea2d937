/* Buffers that are done with, each kept for the worker that filled it: its core has that memory nearest. */
#ifndef KT_BASE_TEXT_FREELIST_H
#define KT_BASE_TEXT_FREELIST_H

#include "base/buffer.h"

#include <pthread.h>

/* A worker with none of its own takes another's once there are this many. */
#define KT_TEXT_FREELIST_LIMIT 6

struct kt_text_freelist {
    pthread_mutex_t lock;
    size_t count;
    struct {
        struct kt_buffer text;
        unsigned worker;
    } items[KT_TEXT_FREELIST_LIMIT]; /* the oldest first */
};

void kt_text_freelist_init(struct kt_text_freelist *freelist);
void kt_text_freelist_free(struct kt_text_freelist *freelist);

/* An empty buffer. Any thread may call these two. */
struct kt_buffer kt_text_freelist_get(struct kt_text_freelist *freelist, unsigned worker);
/* Takes the memory, and leaves `text` zeroed. */
void kt_text_freelist_put(struct kt_text_freelist *freelist, unsigned worker, struct kt_buffer *text);

#endif

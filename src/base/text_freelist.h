/* Buffers that are done with, each kept for the worker that filled it: its core has that memory nearest. */
#ifndef KT_BASE_TEXT_FREELIST_H
#define KT_BASE_TEXT_FREELIST_H

#include "base/buffer.h"

#include <pthread.h>

/* A worker with none of its own takes another's once there are this many. */
#define KT_SPARE_TEXT_LIMIT 6

struct kt_spare_texts {
    pthread_mutex_t lock;
    size_t count;
    struct {
        struct kt_buffer text;
        unsigned worker;
    } items[KT_SPARE_TEXT_LIMIT]; /* the oldest first */
};

void kt_spare_texts_init(struct kt_spare_texts *spares);
void kt_spare_texts_free(struct kt_spare_texts *spares);

/* An empty buffer. Any thread may call these two. */
struct kt_buffer kt_take_spare_text(struct kt_spare_texts *spares, unsigned worker);
/* Takes the memory, and leaves `text` zeroed. */
void kt_keep_spare_text(struct kt_spare_texts *spares, unsigned worker, struct kt_buffer *text);

#endif

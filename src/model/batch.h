/* A decoded chunk: its bytes, and columns that say where each event lies in them. */
#ifndef KT_MODEL_BATCH_H
#define KT_MODEL_BATCH_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define KT_BATCH_LIMIT (((size_t)1 << 24) - 1)
/* In the type column. A gap's offset is its index in `gaps`. */
#define KT_GAP UINT16_MAX
/* For a gap whose time the decoder cannot know: it takes that of a neighbour. */
#define KT_NO_TIME INT64_MIN

struct kt_gap {
    int64_t lost;                        /* -1 if unknown */
    const char *damage;                  /* NULL if the tracer itself lost the events */
    const char *cause;                   /* the same without the input's name */
    const struct kt_loss_detail *detail; /* or NULL; it lives in the batch's `messages` */
};

struct kt_batch {
    struct kt_buffer bytes;
    size_t count, capacity;
    int64_t *time;
    uint32_t *offset, *size; /* of the payload, in `bytes` */
    int32_t *pid;            /* -1 if the format has none */
    uint16_t *type;          /* an index into the source's types */
    uint16_t *stream;        /* an index into the source's streams; filled only if `mixes_streams` */
    bool mixes_streams;
    /* Set by the reader if it reads only those events that name tasks. The rest then need no payload, and of
     * their types only those of functions need be loaded. */
    bool only_counted;
    /* Set by the reader. If not NULL, it reads no payload or field of a type that has 0 here, so such a type
     * need not be loaded. */
    const uint8_t *read_types;
    KT_VECTOR(struct kt_gap) gaps;
    struct kt_arena messages;
};

/* Makes room for `more` events. */
kt_error *kt_batch_reserve(struct kt_batch *batch, size_t more);
kt_error *kt_batch_add_loss(struct kt_batch *batch, int64_t time, int64_t lost);
/* Adds a gap for input that had to be skipped. The message gives the place and the cause. */
kt_error *kt_batch_add_damage(struct kt_batch *batch, const char *input, const char *format, ...)
    KT_PRINTF(3, 4);
/* Turns the error of a file that shrank into such a gap. Any other error, or NULL, is returned. */
kt_error *kt_batch_add_shrinkage(struct kt_batch *batch, const char *input, kt_error *error);
/* Puts the rows in order of time. Equal times keep their order. */
kt_error *kt_batch_sort(struct kt_batch *batch);
/* Empties it for reuse. */
void kt_batch_clear(struct kt_batch *batch);
void kt_batch_free(struct kt_batch *batch);

#endif

/*
 * Work that is done in parallel and whose results are wanted in order. The owner fills an item and submits
 * it, threads of a pool take it through its steps, and the owner gets the items back in the order it gave
 * them. The items are a ring, so what one holds on to is there again when its turn comes round.
 */
#ifndef KT_BASE_QUEUE_H
#define KT_BASE_QUEUE_H

#include "base/pool.h"

#include <pthread.h>

/* The first member of each item. */
struct kt_queue_item {
    struct kt_job first, rest;
    struct kt_queue *queue;
    kt_error *error;
    bool awaits_turn;
};

typedef kt_error *kt_queue_step(void *item, unsigned worker, void *data);

struct kt_queue_steps {
    size_t item_size;
    /* Each may be NULL, and `finish` needs `in_order`. That runs for one item at a time, in their order. */
    kt_queue_step *begin, *in_order, *finish;
    void (*free_item)(void *item, void *data); /* of every item, used or not; optional */
    void *data;
};

struct kt_queue {
    struct kt_pool *pool;
    struct kt_queue_steps steps;
    char *items;
    size_t capacity, oldest, count;

    pthread_mutex_t lock;
    size_t turn; /* the item whose ordered step is next */
    bool is_ordering, has_failed;
};

/* The items are zeroed. Free the queue after an error too; a zeroed one may be freed. */
kt_error *kt_queue_init(struct kt_queue *queue, struct kt_pool *pool, size_t capacity,
                        const struct kt_queue_steps *steps);
void kt_queue_free(struct kt_queue *queue);

/* Counted from the oldest. That at `count` is the one to fill next, unless the queue is full. */
static inline void *kt_queue_item(const struct kt_queue *queue, size_t number)
{
    return queue->items + (queue->oldest + number) % queue->capacity * queue->steps.item_size;
}

void kt_queue_submit(struct kt_queue *queue);
/* Whether it has items, and the oldest is done. */
bool kt_queue_has_result(const struct kt_queue *queue);
/* Waits for the oldest, and returns the error of its steps. It may be used until the next one is filled. */
kt_error *kt_queue_pop(struct kt_queue *queue, void **item);
/* Returns when every item is done. */
void kt_queue_wait(struct kt_queue *queue);
/* Empties it, whichever steps have run. */
void kt_queue_cancel(struct kt_queue *queue);

/* As many as keep so many threads busy while the owner deals with one. */
static inline size_t kt_queue_capacity_for(unsigned threads)
{
    return threads == 1 ? 1 : threads + threads / 2 + 2;
}

/* Whether the owner should pop an item before it fills another. */
static inline bool kt_queue_should_pop(const struct kt_queue *queue)
{
    return queue->count == queue->capacity || kt_queue_has_result(queue);
}

#endif

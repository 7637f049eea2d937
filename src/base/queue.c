#include "base/queue.h"

static struct kt_queue_item *item_at(const struct kt_queue *queue, size_t place)
{
    return (struct kt_queue_item *)(queue->items + place * queue->steps.item_size);
}

static void run_step(struct kt_queue_item *item, kt_queue_step *step, unsigned worker)
{
    if (step && !item->error)
        item->error = step(item, worker, item->queue->steps.data);
}

static void run_rest(struct kt_job *job, unsigned worker)
{
    struct kt_queue_item *item = (struct kt_queue_item *)((char *)job - offsetof(struct kt_queue_item, rest));
    run_step(item, item->queue->steps.finish, worker);
}

/*
 * No thread waits for its item's turn. Whoever finds the turn free takes the ordered step for every item that
 * is ready, and hands their last steps to the pool, but for its own, whose data is in its cache.
 */
static void run_first(struct kt_job *job, unsigned worker)
{
    struct kt_queue_item *own = (struct kt_queue_item *)job;
    struct kt_queue *queue = own->queue;
    bool finishes_own = false;
    run_step(own, queue->steps.begin, worker);
    if (!queue->steps.in_order)
        return;
    pthread_mutex_lock(&queue->lock);
    own->awaits_turn = true;
    while (!queue->is_ordering && !queue->has_failed && item_at(queue, queue->turn)->awaits_turn) {
        struct kt_queue_item *item = item_at(queue, queue->turn);
        item->awaits_turn = false;
        queue->is_ordering = true;
        pthread_mutex_unlock(&queue->lock);
        run_step(item, queue->steps.in_order, worker);
        bool has_failed = item->error;
        finishes_own |= item == own;
        if (item != own)
            kt_pool_submit(queue->pool, &item->rest);
        pthread_mutex_lock(&queue->lock);
        queue->has_failed |= has_failed;
        queue->turn = (queue->turn + 1) % queue->capacity;
        queue->is_ordering = false;
    }
    pthread_mutex_unlock(&queue->lock);
    if (finishes_own)
        run_rest(&own->rest, worker);
}

kt_error *kt_queue_init(struct kt_queue *queue, struct kt_pool *pool, size_t capacity,
                        const struct kt_queue_steps *steps)
{
    *queue = (struct kt_queue){.pool = pool, .steps = *steps};
    KT_NEED(queue->items = calloc(capacity, steps->item_size));
    queue->capacity = capacity;
    pthread_mutex_init(&queue->lock, NULL);
    for (size_t i = 0; i < capacity; i++)
        *item_at(queue, i) =
            (struct kt_queue_item){.first.run = run_first, .rest.run = run_rest, .queue = queue};
    return NULL;
}

void kt_queue_free(struct kt_queue *queue)
{
    if (queue->items && !kt_pool_is_inherited(queue->pool)) {
        kt_queue_cancel(queue);
        for (size_t i = 0; queue->steps.free_item && i < queue->capacity; i++)
            queue->steps.free_item(item_at(queue, i), queue->steps.data);
        pthread_mutex_destroy(&queue->lock);
        free(queue->items);
    }
    *queue = (struct kt_queue){0};
}

void kt_queue_submit(struct kt_queue *queue)
{
    struct kt_queue_item *item = kt_queue_item(queue, queue->count++);
    kt_pool_submit(queue->pool, &item->first);
}

bool kt_queue_has_result(const struct kt_queue *queue)
{
    const struct kt_queue_item *item = queue->count ? kt_queue_item(queue, 0) : NULL;
    return item && kt_job_done(&item->first) && kt_job_done(&item->rest);
}

/* Once those before it are done, the job that may have to submit its last step has ended. */
static void wait_for(struct kt_queue *queue, struct kt_queue_item *item)
{
    kt_pool_wait(queue->pool, &item->first);
    kt_pool_wait(queue->pool, &item->rest);
}

kt_error *kt_queue_pop(struct kt_queue *queue, void **item)
{
    struct kt_queue_item *oldest = *item = kt_queue_item(queue, 0);
    if (kt_pool_is_inherited(queue->pool))
        return kt_fail(KT_BAD_USAGE, "a pass over a trace cannot go on after a fork; begin a new one");
    wait_for(queue, oldest);
    queue->oldest = (queue->oldest + 1) % queue->capacity;
    queue->count--;
    kt_error *error = oldest->error;
    oldest->error = NULL;
    return error;
}

void kt_queue_wait(struct kt_queue *queue)
{
    for (size_t i = 0; i < queue->count; i++)
        wait_for(queue, kt_queue_item(queue, i));
}

void kt_queue_cancel(struct kt_queue *queue)
{
    for (size_t i = queue->count; i-- > 0;)
        kt_pool_cancel(queue->pool, &((struct kt_queue_item *)kt_queue_item(queue, i))->first);
    for (size_t i = 0; i < queue->count; i++) {
        struct kt_queue_item *item = kt_queue_item(queue, i);
        kt_pool_cancel(queue->pool, &item->rest);
        kt_error_free(item->error);
        item->error = NULL;
        item->awaits_turn = false;
    }
    queue->oldest = queue->count = queue->turn = 0;
    queue->has_failed = false;
}

/* Events from elsewhere that wait for their place among one CPU's, in order of time. A zeroed struct is
 * empty. */
#ifndef KT_RECORD_CAPTURE_EVENT_QUEUE_H
#define KT_RECORD_CAPTURE_EVENT_QUEUE_H

#include "base/buffer.h"

struct kt_event_queue {
    struct kt_buffer bytes;
    size_t next;
};

struct kt_queued_event {
    int64_t time;
    int64_t lost; /* if it has no payload, it stands for so many lost events, or -1 */
    size_t size;  /* of the payload, which follows */
};

static inline bool kt_event_queue_is_empty(const struct kt_event_queue *queue)
{
    return queue->next == queue->bytes.size;
}

/* Check `bytes.failed` afterwards. */
static inline void kt_event_queue_push(struct kt_event_queue *queue, int64_t time, int64_t lost,
                                       struct kt_span payload)
{
    kt_put(&queue->bytes, &(struct kt_queued_event){time, lost, payload.size},
           sizeof(struct kt_queued_event));
    kt_put_span(&queue->bytes, payload);
}

/* That of the first event, or INT64_MAX. */
static inline int64_t kt_event_queue_time(const struct kt_event_queue *queue)
{
    int64_t time = INT64_MAX;
    if (!kt_event_queue_is_empty(queue))
        memcpy(&time, queue->bytes.data + queue->next, sizeof(time));
    return time;
}

/* Takes the first off the queue, unless it is later than `until`. `payload` lasts until the queue is added to
 * or compacted. */
static inline bool kt_event_queue_pop(struct kt_event_queue *queue, int64_t until,
                                      struct kt_queued_event *event, struct kt_span *payload)
{
    if (kt_event_queue_is_empty(queue) || kt_event_queue_time(queue) > until)
        return false;
    memcpy(event, queue->bytes.data + queue->next, sizeof(*event));
    *payload = (struct kt_span){queue->bytes.data + queue->next + sizeof(*event), event->size};
    queue->next += sizeof(*event) + event->size;
    return true;
}

/* Frees the room of those that have been popped. */
static inline void kt_event_queue_compact(struct kt_event_queue *queue)
{
    if (queue->next)
        memmove(queue->bytes.data, queue->bytes.data + queue->next, queue->bytes.size -= queue->next);
    queue->next = 0;
}

#endif

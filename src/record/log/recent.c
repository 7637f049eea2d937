#include "record/log/recent.h"

kt_error *kt_recent_add(struct kt_recent *recent, struct kt_span frame, int64_t arrival)
{
    struct kt_recent_frame *added = malloc(sizeof(*added) + frame.size);
    KT_NEED(added);
    *added = (struct kt_recent_frame){.arrival = arrival, .size = frame.size};
    memcpy(added->bytes, frame.data, frame.size);
    *(recent->oldest ? &recent->newest->next : &recent->oldest) = added;
    recent->newest = added;
    recent->size += sizeof(*added) + frame.size;
    return NULL;
}

void kt_recent_drop_oldest(struct kt_recent *recent)
{
    struct kt_recent_frame *oldest = recent->oldest;
    recent->oldest = oldest->next;
    recent->size -= sizeof(*oldest) + oldest->size;
    free(oldest);
}

bool kt_recent_trim(struct kt_recent *recent, int64_t since, uint64_t size)
{
    uint64_t before = recent->size;
    while (recent->oldest && (recent->oldest->arrival < since || recent->size > size))
        kt_recent_drop_oldest(recent);
    return recent->size < before;
}

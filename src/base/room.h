/* For calls into libraries that crash when an allocation fails. */
#ifndef KT_BASE_ROOM_H
#define KT_BASE_ROOM_H

#include "base/util.h"

/* Whether that much memory could be had just now. */
static inline bool kt_has_room(size_t size)
{
    /* The compiler would drop an allocation that is only freed. */
    void *volatile room = malloc(size);
    bool has_room = room;
    free(room);
    return has_room;
}

#endif

/* The unit of work: a bounded range of a source, with the state needed to resume there. */
#ifndef KT_MODEL_CHUNK_H
#define KT_MODEL_CHUNK_H

#include "base/util.h"

/* Enough to decode it with no other context. The index stores these as they are. */
struct kt_chunk {
    uint64_t offset, size; /* in the input; `size` measures progress */
    uint64_t state[6];     /* the format's own */
};

/* As large as suits a core's cache, unless there are so many lanes that one each would be too much. */
static inline size_t kt_chunk_size_for(size_t lanes)
{
    size_t size = 256 * KT_KIB;
    while (size * lanes > 16 * KT_MIB)
        size /= 2;
    return size;
}

#endif

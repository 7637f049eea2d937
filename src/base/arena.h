/* Memory that is handed out piece by piece and freed all at once. A zeroed struct is an empty arena. */
#ifndef KT_BASE_ARENA_H
#define KT_BASE_ARENA_H

#include "base/util.h"

struct kt_arena {
    struct kt_arena_block *newest;
};

/* Zeroed, and followed by enough readable bytes for kt_copy_padded(). NULL if memory ran out. */
void *kt_arena_alloc(struct kt_arena *arena, size_t count, size_t size);
/* A copy with a NUL after it. */
void *kt_arena_copy(struct kt_arena *arena, const void *data, size_t size);
char *kt_arena_format(struct kt_arena *arena, const char *format, ...) KT_PRINTF(2, 3);
/* Frees everything but keeps one block for reuse. */
void kt_arena_reset(struct kt_arena *arena);
void kt_arena_free(struct kt_arena *arena);

#define KT_NEW(arena, type, count) ((type *)kt_arena_alloc(arena, count, sizeof(type)))

static inline char *kt_arena_text(struct kt_arena *arena, struct kt_span text)
{
    return kt_arena_copy(arena, text.data, text.size);
}

#endif

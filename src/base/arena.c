#include "base/arena.h"

#include "base/buffer.h"

#define ALIGNMENT 8
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
/* With a block for each piece, AddressSanitizer sees where the pieces end. */
#define BLOCK_SIZE ((size_t)0)
#else
#define BLOCK_SIZE (16 * KT_KIB)
#endif

struct kt_arena_block {
    struct kt_arena_block *older;
    size_t used, size;
    _Alignas(ALIGNMENT) char data[];
};

void *kt_arena_alloc(struct kt_arena *arena, size_t count, size_t size)
{
    if (__builtin_mul_overflow(count, size, &size) || size > SIZE_MAX / 2)
        return NULL;
    size = (size + ALIGNMENT - 1) & ~(size_t)(ALIGNMENT - 1);
    struct kt_arena_block *block = arena->newest;
    if (!block || block->size - block->used < size) {
        size_t block_size = KT_MAX(size, BLOCK_SIZE);
        block = malloc(sizeof(*block) + block_size + KT_BUFFER_SLACK);
        if (!block)
            return NULL;
        *block = (struct kt_arena_block){arena->newest, 0, block_size};
        arena->newest = block;
    }
    block->used += size;
    return memset(block->data + block->used - size, 0, size);
}

void *kt_arena_copy(struct kt_arena *arena, const void *data, size_t size)
{
    void *copy = kt_arena_alloc(arena, size + 1, 1);
    return copy && size ? memcpy(copy, data, size) : copy;
}

void kt_arena_reset(struct kt_arena *arena)
{
    while (arena->newest && arena->newest->older) {
        struct kt_arena_block *older = arena->newest->older;
        free(arena->newest);
        arena->newest = older;
    }
    if (arena->newest)
        arena->newest->used = 0;
}

void kt_arena_free(struct kt_arena *arena)
{
    kt_arena_reset(arena);
    free(arena->newest);
    arena->newest = NULL;
}

char *kt_arena_format(struct kt_arena *arena, const char *format, ...)
{
    struct kt_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    kt_put_vformat(&text, format, arguments);
    va_end(arguments);
    char *copy = text.failed ? NULL : kt_arena_copy(arena, text.data, text.size);
    kt_buffer_free(&text);
    return copy;
}

#include "viewer/chart/captions.h"

#define TOO_MANY "…"

kt_error *kt_caption_find(struct kt_captions *captions, struct kt_span text, bool may_drop, uint32_t *number)
{
    text.size = text.size ? strnlen(text.data, KT_MIN(text.size, KT_CAPTION_SIZE)) : 0;
    uint64_t key = kt_hash_span(0, text);
    struct kt_map_slot *slot;
    /* Two texts with one hash take neighbouring keys. */
    while ((slot = kt_map_find(&captions->by_hash, key)) &&
           !kt_span_is(text, captions->texts.items[slot->number]))
        key++;
    if (!slot && captions->texts.count >= KT_CAPTION_LIMIT && may_drop)
        return kt_caption_find(captions, kt_span_of(TOO_MANY), false, number);
    if (!slot) {
        const char *copy = kt_arena_text(&captions->arena, text);
        KT_NEED(copy && KT_PUSH(&captions->texts, copy) && (slot = kt_map_insert(&captions->by_hash, key)));
        slot->number = captions->texts.count - 1;
    }
    *number = (uint32_t)slot->number;
    return NULL;
}

void kt_captions_free(struct kt_captions *captions)
{
    free((void *)captions->texts.items);
    kt_map_free(&captions->by_hash);
    kt_arena_free(&captions->arena);
    *captions = (struct kt_captions){0};
}

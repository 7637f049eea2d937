#include "base/text_freelist.h"

void kt_text_freelist_init(struct kt_text_freelist *freelist)
{
    freelist->count = 0;
    pthread_mutex_init(&freelist->lock, NULL);
}

void kt_text_freelist_free(struct kt_text_freelist *freelist)
{
    for (size_t i = 0; i < freelist->count; i++)
        kt_buffer_free(&freelist->items[i].text);
    pthread_mutex_destroy(&freelist->lock);
}

static struct kt_buffer remove_at(struct kt_text_freelist *freelist, size_t at)
{
    struct kt_buffer text = freelist->items[at].text;
    memmove(&freelist->items[at], &freelist->items[at + 1],
            (--freelist->count - at) * sizeof(freelist->items[0]));
    return text;
}

struct kt_buffer kt_text_freelist_get(struct kt_text_freelist *freelist, unsigned worker)
{
    struct kt_buffer text = {0};
    pthread_mutex_lock(&freelist->lock);
    size_t after = freelist->count;
    while (after && freelist->items[after - 1].worker != worker)
        after--;
    if (after || freelist->count == KT_TEXT_FREELIST_LIMIT)
        text = remove_at(freelist, after ? after - 1 : 0);
    pthread_mutex_unlock(&freelist->lock);
    return text;
}

void kt_text_freelist_put(struct kt_text_freelist *freelist, unsigned worker, struct kt_buffer *text)
{
    struct kt_buffer dropped = {0};
    text->size = 0;
    pthread_mutex_lock(&freelist->lock);
    if (freelist->count == KT_TEXT_FREELIST_LIMIT)
        dropped = remove_at(freelist, 0);
    freelist->items[freelist->count].text = *text;
    freelist->items[freelist->count++].worker = worker;
    pthread_mutex_unlock(&freelist->lock);
    *text = (struct kt_buffer){0};
    kt_buffer_free(&dropped);
}

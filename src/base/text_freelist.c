#include "base/text_freelist.h"

void kt_spare_texts_init(struct kt_spare_texts *spares)
{
    spares->count = 0;
    pthread_mutex_init(&spares->lock, NULL);
}

void kt_spare_texts_free(struct kt_spare_texts *spares)
{
    for (size_t i = 0; i < spares->count; i++)
        kt_buffer_free(&spares->items[i].text);
    pthread_mutex_destroy(&spares->lock);
}

static struct kt_buffer remove_at(struct kt_spare_texts *spares, size_t at)
{
    struct kt_buffer text = spares->items[at].text;
    memmove(&spares->items[at], &spares->items[at + 1], (--spares->count - at) * sizeof(spares->items[0]));
    return text;
}

struct kt_buffer kt_take_spare_text(struct kt_spare_texts *spares, unsigned worker)
{
    struct kt_buffer text = {0};
    pthread_mutex_lock(&spares->lock);
    size_t after = spares->count;
    while (after && spares->items[after - 1].worker != worker)
        after--;
    if (after || spares->count == KT_SPARE_TEXT_LIMIT)
        text = remove_at(spares, after ? after - 1 : 0);
    pthread_mutex_unlock(&spares->lock);
    return text;
}

void kt_keep_spare_text(struct kt_spare_texts *spares, unsigned worker, struct kt_buffer *text)
{
    struct kt_buffer dropped = {0};
    text->size = 0;
    pthread_mutex_lock(&spares->lock);
    if (spares->count == KT_SPARE_TEXT_LIMIT)
        dropped = remove_at(spares, 0);
    spares->items[spares->count].text = *text;
    spares->items[spares->count++].worker = worker;
    pthread_mutex_unlock(&spares->lock);
    *text = (struct kt_buffer){0};
    kt_buffer_free(&dropped);
}

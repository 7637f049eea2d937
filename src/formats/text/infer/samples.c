#include "formats/text/infer/samples.h"

#define LENGTHS 128
#define ALL_UP_TO 256

struct kt_kind_samples {
    uint64_t count;
    uint64_t limit; /* of the hashes that are kept */
    KT_VECTOR(uint64_t) drawn;
    uint64_t first_of_length[LENGTHS];
};

static uint64_t draw(uint64_t offset)
{
    uint64_t hash = kt_hash64(offset);
    return kt_hash64(hash ^ hash >> 32);
}

/* Halves the share that is kept each time the count doubles. */
static void thin_out(struct kt_kind_samples *kind)
{
    size_t kept = 0;
    kind->limit = UINT64_MAX;
    for (uint64_t count = kind->count; count >= ALL_UP_TO; count /= 2)
        kind->limit /= 2;
    for (size_t i = 0; i < kind->drawn.count; i++)
        if (draw(kind->drawn.items[i]) <= kind->limit)
            kind->drawn.items[kept++] = kind->drawn.items[i];
    kind->drawn.count = kept;
}

static struct kt_kind_samples *add_kind(struct kt_samples *samples, size_t index)
{
    while (samples->kinds.count <= index)
        if (!KT_PUSH(&samples->kinds, NULL))
            return NULL;
    struct kt_kind_samples *kind = samples->kinds.items[index] = calloc(1, sizeof(*kind));
    if (kind) {
        kind->limit = UINT64_MAX;
        memset(kind->first_of_length, 0xff, sizeof(kind->first_of_length));
    }
    return kind;
}

KT_HOT_INLINE struct kt_kind_samples *find_kind(struct kt_samples *samples, size_t index)
{
    return KT_LIKELY(index < samples->kinds.count && samples->kinds.items[index])
               ? samples->kinds.items[index]
               : add_kind(samples, index);
}

kt_error *kt_samples_add(struct kt_samples *samples, const struct kt_batch *batch, uint64_t offset)
{
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->type[i] == KT_GAP)
            continue;
        struct kt_kind_samples *kind = find_kind(samples, batch->type[i]);
        KT_NEED(kind);
        uint64_t start = offset + batch->offset[i], *first = &kind->first_of_length[batch->size[i] % LENGTHS];
        *first = KT_MIN(*first, start);
        kind->count++;
        if (KT_LIKELY(draw(start) > kind->limit))
            continue;
        KT_NEED(KT_PUSH(&kind->drawn, start));
        if (kind->drawn.count % ALL_UP_TO == 0)
            thin_out(kind);
    }
    return NULL;
}

kt_error *kt_samples_merge(struct kt_samples *samples, struct kt_samples *other)
{
    for (size_t index = 0; index < other->kinds.count; index++) {
        const struct kt_kind_samples *from = other->kinds.items[index];
        if (!from)
            continue;
        struct kt_kind_samples *to = find_kind(samples, index);
        KT_NEED(to);
        to->count += from->count;
        for (size_t i = 0; i < LENGTHS; i++)
            to->first_of_length[i] = KT_MIN(to->first_of_length[i], from->first_of_length[i]);
        for (size_t i = 0; i < from->drawn.count; i++)
            KT_NEED(KT_PUSH(&to->drawn, from->drawn.items[i]));
    }
    kt_samples_free(other);
    return NULL;
}

kt_error *kt_samples_choose(struct kt_samples *samples, struct kt_text_file *text)
{
    for (size_t index = 0; index < samples->kinds.count; index++) {
        struct kt_kind_samples *from = samples->kinds.items[index];
        struct kt_text_kind *kind = text->kinds.items[index];
        if (!from)
            continue;
        kind->events = from->count;
        thin_out(from);
        for (size_t i = 0; i < from->drawn.count; i++)
            KT_NEED(KT_PUSH(&kind->samples, from->drawn.items[i]));
        for (size_t i = 0; i < LENGTHS; i++)
            if (from->first_of_length[i] != UINT64_MAX && draw(from->first_of_length[i]) > from->limit)
                KT_NEED(KT_PUSH(&kind->samples, from->first_of_length[i]));
    }
    return NULL;
}

void kt_samples_free(struct kt_samples *samples)
{
    for (size_t i = 0; i < samples->kinds.count; i++) {
        if (samples->kinds.items[i])
            free(samples->kinds.items[i]->drawn.items);
        free(samples->kinds.items[i]);
    }
    free((void *)samples->kinds.items);
    *samples = (struct kt_samples){0};
}

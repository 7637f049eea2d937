/* The table of what one event has begun, and another with the same key is to end. */
#include "timeline/spans/handlers.h"

/* Past this, the older half is given up. It is far more than any machine has in flight. */
#define PENDING_LIMIT 200000
/* The user's own pairs may all be open at once, and giving some up would change the answer. */
#define PAIR_LIMIT 2000000

static uint64_t hash_of(const struct kt_pending_key *key)
{
    uint64_t hash =
        kt_hash_more(key->kind + (key->machine ? (uint64_t)key->machine->index << 8 : 0), key->numbers[0]);
    return kt_hash_span(kt_hash_more(hash, key->numbers[1]), key->text);
}

struct kt_pending *kt_pending_find(const struct kt_model *model, const struct kt_pending_key *key)
{
    struct kt_pending *one = kt_map_pointer(&model->pending->by_hash, hash_of(key));
    while (one && (one->key.kind != key->kind || one->key.machine != key->machine ||
                   one->key.numbers[0] != key->numbers[0] || one->key.numbers[1] != key->numbers[1] ||
                   !kt_span_equal(one->key.text, key->text)))
        one = one->same_hash;
    return one;
}

void kt_pending_remove(struct kt_model *model, struct kt_pending *pending)
{
    struct kt_map_slot *slot = kt_map_find(&model->pending->by_hash, hash_of(&pending->key));
    struct kt_pending **link = (struct kt_pending **)&slot->pointer;
    while (*link != pending)
        link = &(*link)->same_hash;
    *link = pending->same_hash;
    if (!slot->pointer)
        kt_map_remove(&model->pending->by_hash, slot);
    model->pending->count--;
    free(pending);
}

static int compare_starts(const void *a, const void *b)
{
    const struct kt_pending *x = *(struct kt_pending *const *)a, *y = *(struct kt_pending *const *)b;
    return KT_COMPARE(x->span.start, y->span.start) ?: KT_COMPARE(hash_of(&x->key), hash_of(&y->key));
}

struct kt_pending **kt_pending_list(const struct kt_model *model)
{
    struct kt_pending **list = (struct kt_pending **)calloc(model->pending->count + 1, sizeof(void *));
    size_t count = 0;
    for (const struct kt_map_slot *slot = NULL; list && (slot = kt_map_next(&model->pending->by_hash, slot));)
        for (struct kt_pending *one = slot->pointer; one; one = one->same_hash)
            list[count++] = one;
    if (list)
        qsort((void *)list, count, sizeof(void *), compare_starts);
    return list;
}

/* With KT_NEVER, nothing shows them to have lasted. */
static kt_error *end_oldest(struct kt_model *model, size_t count, int64_t time)
{
    struct kt_pending **list = kt_pending_list(model);
    kt_error *error = list ? NULL : kt_no_memory();
    for (size_t i = 0; !error && i < count; i++) {
        int64_t end = KT_MIN(time, kt_covered(model, list[i]->span.machine)->last);
        error = kt_pending_tell(model, list[i], KT_MAX(end, list[i]->span.start), NULL);
        kt_pending_remove(model, list[i]);
    }
    free((void *)list);
    return error;
}

kt_error *kt_pending_end_all(struct kt_model *model, int64_t time)
{
    return end_oldest(model, model->pending->count, time);
}

kt_error *kt_pending_add(struct kt_model *model, const struct kt_pending_key *key, struct kt_span kept,
                         struct kt_time_span span, struct kt_pending **added)
{
    struct kt_pending *one = kt_pending_find(model, key);
    if (one) {
        KT_TRY(kt_pending_tell(model, one, one->span.start, NULL));
        kt_pending_remove(model, one);
    }
    if (model->listener->pair && model->pending->count >= PAIR_LIMIT)
        return kt_fail(KT_BAD_INPUT,
                       "more than %d starts wait for their ends; check the key, or narrow --start",
                       PAIR_LIMIT);
    if (!model->listener->pair && model->pending->count >= PENDING_LIMIT)
        KT_TRY(end_oldest(model, PENDING_LIMIT / 2, KT_NEVER));
    struct kt_map_slot *slot = (one = malloc(sizeof(*one) + key->text.size + kept.size))
                                   ? kt_map_insert(&model->pending->by_hash, hash_of(key))
                                   : NULL;
    if (!slot) {
        free(one);
        return kt_no_memory();
    }
    char *bytes = (char *)(one + 1);
    *one = (struct kt_pending){
        .same_hash = slot->pointer, .key = *key, .span = span, .kept = {bytes, kept.size}};
    one->key.text.data = bytes + kept.size;
    if (kept.size)
        memcpy(bytes, kept.data, kept.size);
    if (key->text.size)
        memcpy(bytes + kept.size, key->text.data, key->text.size);
    slot->pointer = *added = one;
    model->pending->count++;
    return NULL;
}

void kt_pending_free(struct kt_pending_table *table)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&table->by_hash, slot));) {
        for (struct kt_pending *one = slot->pointer, *next; one; one = next) {
            next = one->same_hash;
            free(one);
        }
    }
    kt_map_free(&table->by_hash);
}

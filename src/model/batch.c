#include "model/batch.h"

#include "base/text/escape.h"

#define WIDEN(column) kt_grow(&batch->column, &(size_t){0}, capacity, sizeof(*batch->column))

kt_error *kt_batch_reserve(struct kt_batch *batch, size_t more)
{
    if (more <= batch->capacity - batch->count)
        return NULL;
    if (more > KT_BATCH_LIMIT - batch->count)
        return kt_fail(KT_BAD_INPUT, "one chunk holds more than %zu events", KT_BATCH_LIMIT);
    size_t capacity = KT_MAX(batch->count + more, batch->capacity + batch->capacity / 2);
    capacity = KT_MIN(KT_MAX(capacity, 8), KT_BATCH_LIMIT);
    KT_NEED(WIDEN(time) && WIDEN(offset) && WIDEN(size) && WIDEN(pid) && WIDEN(type) && WIDEN(stream));
    batch->capacity = capacity;
    return NULL;
}

static kt_error *add_gap(struct kt_batch *batch, int64_t time, struct kt_gap gap)
{
    KT_TRY(kt_batch_reserve(batch, 1));
    KT_NEED(KT_PUSH(&batch->gaps, gap));
    size_t at = batch->count++;
    batch->time[at] = time;
    batch->offset[at] = (uint32_t)batch->gaps.count - 1;
    batch->size[at] = 0;
    batch->pid[at] = -1;
    batch->type[at] = KT_GAP;
    batch->stream[at] = 0;
    return NULL;
}

kt_error *kt_batch_add_loss(struct kt_batch *batch, int64_t time, int64_t lost)
{
    return add_gap(batch, time, (struct kt_gap){.lost = lost});
}

kt_error *kt_batch_add_damage(struct kt_batch *batch, const char *input, const char *format, ...)
{
    struct kt_buffer text = {0};
    kt_put_one_line(&text, kt_span_of(input));
    kt_put_text(&text, ": ");
    size_t cause_at = text.size;
    va_list arguments;
    va_start(arguments, format);
    kt_put_vformat(&text, format, arguments);
    va_end(arguments);
    kt_escape_controls(&text, 0);
    const char *message = text.failed ? NULL : kt_arena_copy(&batch->messages, text.data, text.size);
    kt_buffer_free(&text);
    KT_NEED(message);
    return add_gap(batch, KT_NO_TIME,
                   (struct kt_gap){.lost = -1, .damage = message, .cause = message + cause_at});
}

kt_error *kt_batch_add_shrinkage(struct kt_batch *batch, const char *input, kt_error *error)
{
    if (!kt_is_shrinkage(error))
        return error;
    /* The message starts with a path, which is the input's or lies in its folder. */
    const char *cause = kt_error_message(error);
    if (kt_span_starts(kt_span_of(cause), input))
        cause += strlen(input) + strspn(cause + strlen(input), ":/ ");
    kt_error *failure = kt_batch_add_damage(batch, input, "%s", cause);
    kt_error_free(error);
    return failure;
}

struct sort_key {
    int64_t time;
    uint32_t row;
};

static int compare_keys(const void *a, const void *b)
{
    const struct sort_key *x = a, *y = b;
    return x->time != y->time ? KT_COMPARE(x->time, y->time) : KT_COMPARE(x->row, y->row);
}

KT_HOT_INLINE void reorder(void *column, size_t size, const struct sort_key *keys, size_t count, char *spare)
{
    memcpy(spare, column, count * size);
    for (size_t i = 0; i < count; i++)
        memcpy((char *)column + i * size, spare + keys[i].row * size, size);
}

#define REORDER(column) reorder(batch->column, sizeof(*batch->column), keys, count, (char *)(keys + count))

KT_HOT_INLINE void move_back(void *column, size_t size, size_t from, size_t to)
{
    char moved[sizeof(int64_t)], *start = (char *)column + to * size;
    memcpy(moved, start + (from - to) * size, size);
    memmove(start + size, start, (from - to) * size);
    memcpy(start, moved, size);
}

#define MOVE_BACK(column) move_back(batch->column, sizeof(*batch->column), row, place)

/* Most often a few events that interrupted others are a row or two late. False if there is more to it. */
static bool sort_by_insertion(struct kt_batch *batch)
{
    const int64_t *times = batch->time;
    for (size_t row = 1, count = batch->count, moves = 0; row < count; row++) {
        if (KT_LIKELY(times[row - 1] <= times[row]))
            continue;
        size_t place = row - 1;
        while (place && times[place - 1] > times[row])
            place--;
        if ((moves += row - place) > count)
            return false;
        MOVE_BACK(time);
        MOVE_BACK(offset);
        MOVE_BACK(size);
        MOVE_BACK(pid);
        MOVE_BACK(type);
        MOVE_BACK(stream);
    }
    return true;
}

kt_error *kt_batch_sort(struct kt_batch *batch)
{
    size_t count = batch->count;
    if (sort_by_insertion(batch))
        return NULL;
    /* With room for a copy of the widest column after them. */
    struct sort_key *keys = malloc(count * (sizeof(*keys) + sizeof(*batch->time)));
    KT_NEED(keys);
    for (uint32_t i = 0; i < count; i++)
        keys[i] = (struct sort_key){batch->time[i], i};
    qsort(keys, count, sizeof(*keys), compare_keys);
    REORDER(time);
    REORDER(offset);
    REORDER(size);
    REORDER(pid);
    REORDER(type);
    REORDER(stream);
    free(keys);
    return NULL;
}

void kt_batch_clear(struct kt_batch *batch)
{
    batch->bytes.size = batch->count = batch->gaps.count = 0;
    batch->mixes_streams = false;
    kt_arena_free(&batch->messages);
}

void kt_batch_free(struct kt_batch *batch)
{
    kt_buffer_free(&batch->bytes);
    free(batch->time);
    free(batch->offset);
    free(batch->size);
    free(batch->pid);
    free(batch->type);
    free(batch->stream);
    free(batch->gaps.items);
    kt_arena_free(&batch->messages);
    *batch = (struct kt_batch){0};
}

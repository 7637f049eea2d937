#include "formats/text/parse/memo.h"

#define DIGIT_BITS 0x0f0f0f0f0f0f0f0f

struct kt_walk_memo *kt_memo_create(void)
{
    /* Not aligned_alloc(), which would have all its pages cleared though few are used. */
    const size_t alignment = _Alignof(struct kt_walk_memo);
    char *allocation = calloc(1, sizeof(struct kt_walk_memo) + alignment);
    if (!allocation)
        return NULL;
    struct kt_walk_memo *memo = (void *)(allocation + alignment - (uintptr_t)allocation % alignment);
    memo->allocation = allocation;
    return memo;
}

struct kt_walk_memo *kt_memo_borrow(struct kt_text_file *text)
{
    pthread_mutex_lock(&text->memo_lock);
    struct kt_walk_memo *memo = text->spare_memos;
    text->spare_memos = memo ? memo->next : NULL;
    pthread_mutex_unlock(&text->memo_lock);
    return memo ? memo : kt_memo_create();
}

void kt_memo_return(struct kt_text_file *text, struct kt_walk_memo *memo)
{
    pthread_mutex_lock(&text->memo_lock);
    memo->next = text->spare_memos;
    text->spare_memos = memo;
    pthread_mutex_unlock(&text->memo_lock);
}

void kt_memo_free(struct kt_walk_memo *memo)
{
    for (struct kt_walk_memo *next; memo; memo = next) {
        next = memo->next;
        free(memo->allocation);
    }
}

size_t kt_memo_add(struct kt_memo_index *index, uint64_t hash, size_t capacity)
{
    uint16_t *slot = &index->slots[hash >> (64 - KT_SLOT_BITS)];
    if (index->count + 1 == capacity)
        memset(index, 0, sizeof(*index));
    for (size_t probe = 1; *slot && probe < KT_PROBE_LIMIT; probe++)
        slot++;
    return *slot = (uint16_t)++index->count;
}

static void allow(struct kt_known_bytes *known, size_t at, size_t count, char low, char high)
{
    memset(known->low + at, low, count);
    memset(known->range + at, high - low, count);
}

/* Just that text, and anything after it. */
static void allow_text(struct kt_known_bytes *known, struct kt_span text)
{
    *known = (struct kt_known_bytes){0};
    memcpy(known->low, text.data, text.size);
    memset(known->range + text.size, 0xff, sizeof(known->range) - text.size);
}

void kt_remember_duration(struct kt_known_duration *known, struct kt_span column, size_t point)
{
    if (column.size > sizeof(known->bytes.low) || !kt_span_ends(column, "|  "))
        return;
    size_t first = point;
    while (first && kt_is_digit(column.data[first - 1]))
        first--;
    bool is_blank = column.data[point] == '|' && kt_span_trim(column).size == 1;
    if (!is_blank && (point - first - 1 >= 4 || column.data[point] != '.' ||
                      !kt_span_starts(kt_span_from(column, point + 4), " us")))
        return;
    *known = (struct kt_known_duration){.size = (uint32_t)column.size, .base = is_blank ? KT_NO_DURATION : 0};
    allow_text(&known->bytes, column);
    if (is_blank)
        return;
    known->digits_at = (uint32_t)first;
    known->shift = (uint32_t)(8 * (4 - (point - first)));
    known->mask = DIGIT_BITS;
    allow(&known->bytes, first, point - first, '0', '9');
    allow(&known->bytes, point + 1, 3, '0', '9');
}

/* Of `text`, only the flags and the time's last digits may differ in the lines that are like it. */
static bool remember_time(struct kt_known_time *known, struct kt_span text, const struct kt_text_line *line)
{
    const char *end = line->time_digits.data + line->time_digits.size;
    struct kt_span digits = kt_span_between(end - KT_MIN(line->time_digits.size, 8), end);
    if (text.size > sizeof(known->bytes.low) || (line->clock && !digits.size) || line->time > INT64_MAX / 2)
        return false;
    *known = (struct kt_known_time){.digits_at = 8, .size = (uint32_t)text.size};
    allow_text(&known->bytes, text);
    if (line->flags.data >= text.data && line->flags.data < text.data + text.size && line->flags.size) {
        known->flags_at = (uint32_t)(line->flags.data - text.data);
        known->flags_mask = kt_low_bits(8 * line->flags.size);
        allow(&known->bytes, known->flags_at, line->flags.size, '-', 'z');
    }
    if (!line->clock)
        return true;
    known->digits_at = (uint32_t)(end - text.data);
    known->digits_mask = DIGIT_BITS & ~kt_low_bits(64 - 8 * digits.size);
    known->unit = (uint32_t)line->time_unit;
    allow(&known->bytes, known->digits_at - digits.size, digits.size, '0', '9');
    /* The mark after "us" grades the gap to the next event. */
    if (line->role == KT_LINE_EVENT && line->clock == KT_CLOCK_RELATIVE && end[2] != ':')
        allow(&known->bytes, known->digits_at + 2, 1, ' ', '@');
    uint64_t count;
    kt_consume_number(&digits, &count);
    known->base = line->time - (int64_t)count * known->unit;
    return true;
}

struct kt_known_origin *kt_remember_columns(struct kt_walk_memo *memo, struct kt_span text,
                                            const struct kt_text_line *line, const struct kt_naming *naming)
{
    bool is_graph = line->role != KT_LINE_EVENT;
    struct kt_known_columns *columns = is_graph ? &memo->graph : &memo->events;
    if (line->is_logged || !line->origin_end || line->origin_end - line->origin_start >= KT_KEY_SIZE)
        return NULL;
    struct kt_span key = kt_span_between(line->origin_start, line->origin_end);
    columns->is_set = remember_time(&columns->time,
                                    is_graph ? kt_span_between(text.data, key.data)
                                             : kt_span_between(line->origin_end, line->body.data),
                                    line);
    /* The time's digits are loaded with the eight bytes that end in them. */
    columns->is_set &= is_graph ? columns->time.digits_at >= 8 : key.size >= 8 && line->body.size;
    columns->origin_size = (uint32_t)key.size;
    columns->ends_in_bracket = kt_span_ends(key, "]");
    columns->has_lead = line->is_perf || (naming && naming->word.size && naming->word.data > line->body.data);
    columns->is_perf = line->is_perf;
    columns->is_timed = line->clock;
    struct kt_known_origin *origin = kt_recall_origin(false, memo, key.data, key.size);
    if (origin)
        return origin;
    origin = &memo->origins[kt_memo_add(&memo->origin_index, kt_origin_hash(key.data, key.size),
                                        KT_COUNT(memo->origins))];
    *origin = (struct kt_known_origin){
        .size = (uint8_t)(key.size + 1),
        .name_at = (uint8_t)(line->task.name.size ? line->task.name.data - key.data : 0),
        .name_size = (uint8_t)line->task.name.size};
    memcpy(origin->key, key.data, key.size);
    return origin;
}

struct kt_known_word *kt_remember_word(struct kt_walk_memo *memo, const struct kt_text_line *line,
                                       const struct kt_naming *naming)
{
    struct kt_span key = naming->word;
    size_t lead = (size_t)(key.data - line->body.data), size = kt_word_size(false, key.data);
    if (naming->is_self_named && !naming->skip && kt_span_is(naming->name, "function"))
        return &memo->function;
    if (key.size <= size || key.size > KT_KEY_SIZE || lead + key.size > line->body.size ||
        (lead && (lead != kt_lead_size(false, line->body) || (naming->is_self_named && !naming->is_sample))))
        return NULL;
    struct kt_known_word *word = kt_recall_word(false, memo, kt_span_from(line->body, lead));
    if (!word || word == &memo->function)
        word =
            &memo->words[kt_memo_add(&memo->word_index, kt_word_hash(key.data, size), KT_COUNT(memo->words))];
    *word = (struct kt_known_word){.mask = kt_low_bits(key.size),
                                   .size = (uint8_t)key.size,
                                   .skip = (uint8_t)(naming->is_self_named ? 0 : naming->skip - lead),
                                   .closing = key.data[size] == '(' ? UINT8_MAX : 0,
                                   .keeps_lead = naming->is_sample};
    memcpy(word->key, key.data, key.size);
    return word;
}

#include "formats/text/parse/graph.h"
#include "formats/text/parse/known_lines.h"

/* So much of a text is copied whatever its size, which cannot be predicted. */
#define USUAL_TEXT_SIZE KT_TEXT_SLACK

struct group {
    struct kt_known_event events[KT_LINE_LIMIT];
    int64_t times[KT_LINE_LIMIT];
};

/* The usual line has the columns of the one before it, and a short name that starts its body. */
KT_HOT_INLINE size_t recall_usual_columns(bool wide, struct kt_walk_memo *memo, const char *block,
                                          const uint32_t *starts, size_t count,
                                          struct kt_known_event *restrict events, int64_t *restrict times)
{
    const struct kt_known_time time = memo->events.time;
    const size_t origin_size = memo->events.origin_size;
    size_t i = 0;
    KT_ASSUME(origin_size >= 8 && origin_size < KT_KEY_SIZE);
    for (; i < count; i++) {
        const char *line = block + starts[i];
        if (KT_UNLIKELY(!(events[i].origin = kt_recall_origin(wide, memo, line, origin_size)) ||
                        !kt_recall_digits(wide, &time, line + origin_size, &times[i])))
            break;
    }
    kt_convert_digits(wide, times, i, time.unit, time.base);
    return i;
}

/* It tries only the likeliest entry for each. */
KT_HOT_INLINE size_t recall_usual_words(bool wide, const struct kt_walk_memo *memo, const char *block,
                                        const uint32_t *starts, size_t count,
                                        struct kt_known_event *restrict events)
{
    const char *bodies = block + memo->events.origin_size + memo->events.time.size;
    for (size_t i = 0; i < count; i++) {
        const char *body = bodies + starts[i];
        size_t size = (size_t)__builtin_ctz(kt_find_either32(wide, body, ' ', '(') | 1U << 31);
        events[i].word = &memo->words[*kt_memo_slots(&memo->word_index, kt_word_hash(body, size))];
    }
    for (size_t i = 0; i < count; i++) {
        const struct kt_known_word *word = events[i].word;
        uint32_t end = starts[i + 1] - 1;
        while (KT_UNLIKELY(block[end - 1] == '\r'))
            end--;
        if (KT_UNLIKELY(!word->is_usual ||
                        ~kt_same32(wide, bodies + starts[i], word->key) & (uint32_t)word->mask ||
                        !kt_word_allows_end(word, block[end - 1])))
            return i;
        events[i].size = end - starts[i];
        events[i].lead = 0;
    }
    return count;
}

KT_HOT_INLINE size_t recall_events(bool wide, struct kt_walk_memo *memo, const char *block,
                                   const uint32_t *starts, size_t count, struct group *group)
{
    struct kt_known_event *events = group->events;
    size_t done = 0;
    while (done < count &&
           kt_recall_event(wide, memo, kt_line_between(block, starts + done), &events[done],
                           &group->times[done]) &&
           events[done].word->action < KT_WORD_ENTRY) {
        if (!events[done++].word->is_usual || memo->events.has_lead)
            continue;
        size_t tried = recall_usual_columns(wide, memo, block, starts + done,
                                            kt_lines_to_try(memo->event_reach, count - done), events + done,
                                            group->times + done);
        size_t known = recall_usual_words(wide, memo, block, starts + done, tried, events + done);
        kt_adjust_reach(&memo->event_reach, tried, known);
        done += known;
    }
    return done;
}

KT_WIDE static size_t recall_events_wide(struct kt_walk_memo *memo, const char *block, const uint32_t *starts,
                                         size_t count, struct group *group)
{
    return recall_events(true, memo, block, starts, count, group);
}

static kt_error *count_event(struct kt_walk *walk, uint32_t place, const struct kt_known_event *event,
                             int64_t time)
{
    struct kt_known_origin *origin = event->origin;
    KT_TRY(kt_walk_note_origin(walk, origin, place));
    kt_samples_measure(walk->samples, walk->offset + place, event->size);
    struct kt_task_run *run = &walk->notes->runs.items[origin->run];
    run->events++;
    kt_note_time(walk->notes, run, time);
    KT_TRY(kt_samples_add(event->word->samples, walk->offset + place, event->size));
    if (!origin->wants_name || !event->word->is_switch)
        return NULL;
    walk->line.data = walk->block.data + place;
    return kt_walk_note_switch(walk, event->word->kind, kt_known_text(walk->memo, walk->line.data, event));
}

/* From `i` on. It stops at a line that would begin a run, be a sample, name a task or be out of order. */
__attribute__((noinline)) static size_t count_usual_events(const struct kt_walk *walk, const uint32_t *starts,
                                                           const struct group *group, size_t i, size_t count)
{
    struct kt_task_run *runs = walk->notes->runs.items;
    const size_t longest = kt_samples_least_long(walk->samples, walk->offset);
    const uint64_t offset = walk->offset;
    const uint32_t number = walk->notes->number;
    int64_t latest = walk->notes->latest;
    for (; i < count; i++) {
        const struct kt_known_event *event = &group->events[i];
        struct kt_kind_samples *samples = event->word->samples;
        if (KT_UNLIKELY(event->origin->block != number) || KT_UNLIKELY(group->times[i] < latest) ||
            KT_UNLIKELY(event->size >= longest) ||
            KT_UNLIKELY(event->origin->wants_name & event->word->is_switch) ||
            KT_UNLIKELY(kt_samples_want(samples, offset + starts[i], event->size)))
            break;
        struct kt_task_run *run = &runs[event->origin->run];
        run->last_at = starts[i];
        run->last = latest = group->times[i];
        run->events++;
        samples->count++;
    }
    walk->notes->latest = latest;
    return i;
}

static kt_error *count_events(struct kt_walk *walk, const uint32_t *starts, const struct group *group,
                              size_t count)
{
    for (size_t i = 0; (i = count_usual_events(walk, starts, group, i, count)) < count; i++)
        KT_TRY(count_event(walk, starts[i], &group->events[i], group->times[i]));
    return NULL;
}

/* Some of a group's events, by their places in it. */
struct places {
    uint16_t items[KT_LINE_LIMIT];
    size_t count;
};

static void set_rows(const struct kt_batch *batch, const struct group *group, size_t count,
                     struct places *wanted)
{
    const struct kt_batch rows = *batch;
    size_t found = 0;
    memset(rows.offset + rows.count, 0, count * sizeof(*rows.offset));
    memset(rows.size + rows.count, 0, count * sizeof(*rows.size));
    for (size_t i = 0; i < count; i++) {
        const struct kt_known_origin *origin = group->events[i].origin;
        const struct kt_known_word *word = group->events[i].word;
        wanted->items[found] = (uint16_t)i;
        found += kt_needs_payload(&rows, word->type, word->action == KT_WORD_STORED);
        kt_set_row(&rows, rows.count + i, word->type, origin->stream, origin->head.pid, group->times[i]);
    }
    wanted->count = found;
}

/* Of the places, it leaves those of switches and wake-ups, whose stored part is yet to be filled in. */
KT_HOT_INLINE kt_error *add_payloads(const struct kt_walk *shared, const uint32_t *starts,
                                     const struct kt_known_event *events, struct places *places)
{
    /* Copies stay in registers, since no payload can be written over them. */
    const struct kt_walk walk = *shared;
    const struct kt_batch rows = *walk.batch;
    const kt_type *types = walk.text->source->types;
    size_t size = rows.bytes.size, stored = 0;
    for (const uint16_t *place = places->items, *end = place + places->count; place < end; place++) {
        size_t i = *place;
        const struct kt_known_event *event = &events[i];
        const kt_type *type = &types[event->word->type];
        const char *line = walk.block.data + starts[i];
        KT_NEED(KT_LIKELY(type->loaded) || kt_type_load(type));
        struct kt_span text = kt_known_text(walk.memo, line, event);
        size_t is_stored = event->word->action == KT_WORD_STORED;
        size_t text_at = sizeof(struct kt_text_head) + is_stored * sizeof(struct kt_stored_tasks);
        char *payload = rows.bytes.data + size;
        kt_store_head(payload, &event->origin->head, kt_known_flags(walk.memo, line, event),
                      walk.offset + starts[i]);
        memcpy(payload + text_at, text.data, USUAL_TEXT_SIZE);
        if (KT_UNLIKELY(text.size > USUAL_TEXT_SIZE))
            memcpy(payload + text_at, text.data, text.size);
        rows.offset[rows.count + i] = (uint32_t)size;
        size += rows.size[rows.count + i] = (uint32_t)(text_at + text.size);
        places->items[stored] = (uint16_t)i;
        stored += is_stored;
    }
    walk.batch->bytes.size = size;
    places->count = stored;
    return NULL;
}

/* It stops before a switch or a wake-up that is not whole, and lowers `*count`. */
static kt_error *add_events(struct kt_walk *walk, const uint32_t *starts, const struct group *group,
                            size_t *count)
{
    const struct kt_known_event *events = group->events;
    struct kt_batch *batch = walk->batch;
    struct places places = {0};
    KT_TRY(kt_batch_reserve(batch, *count));
    KT_NEED(kt_buffer_reserve(&batch->bytes, starts[*count] - starts[0] + USUAL_TEXT_SIZE +
                                                 *count * kt_text_offset(KT_STORES_SWITCH)));
    set_rows(batch, group, *count, &places);
    KT_TRY(add_payloads(walk, starts, events, &places));
    for (size_t i = 0; i < places.count; i++) {
        size_t place = places.items[i], row = batch->count + place;
        char *payload = batch->bytes.data + batch->offset[row];
        struct kt_span text =
            kt_span_from((struct kt_span){payload, batch->size[row]}, kt_text_offset(KT_STORES_SWITCH));
        if (KT_UNLIKELY(!kt_text_store_tasks(events[place].word->kind, text,
                                             payload + sizeof(struct kt_text_head)))) {
            batch->bytes.size = batch->offset[row];
            *count = place;
            break;
        }
    }
    batch->count += *count;
    return NULL;
}

kt_error *kt_take_known_events(struct kt_walk *walk, const uint32_t *starts, size_t count, size_t *taken)
{
    struct group group;
    struct kt_walk_memo *memo = walk->memo;
    /* A leaf's exit that waits may come between any two. */
    count = !memo->events.is_set ? 0 : walk->graph->waiting.count ? KT_MIN(count, 1) : count;
    count = kt_runs_wide() ? recall_events_wide(memo, walk->block.data, starts, count, &group)
                           : recall_events(false, memo, walk->block.data, starts, count, &group);
    if (!count)
        return NULL;
    KT_TRY(walk->graph->waiting.count ? kt_graph_reach(walk, group.events->origin->stream, group.times[0])
                                      : NULL);
    KT_TRY(walk->notes ? count_events(walk, starts, &group, count)
                       : add_events(walk, starts, &group, &count));
    if (!count)
        return NULL;
    const struct kt_known_event *last = &group.events[count - 1];
    walk->last = (struct kt_last_event){KT_TAKES_FRAMES, last->word->kind,
                                        kt_known_text(memo, walk->block.data + starts[count - 1], last), 0,
                                        memo->events.is_perf};
    kt_graph_set_time(walk->graph, group.times[count - 1]);
    *taken += count;
    return NULL;
}

/*
 * The lines that the memo recognises. Each loop stops at the first line that it does not, and leaves that to
 * walk.c. All are compiled for a survey and for decoding, and each of those with and without AVX2.
 */
#include "formats/text/parse/call.h"
#include "formats/text/parse/graph.h"

/* What is the same for every line of a loop, as a constant. */
struct mode {
    bool wide, counts;
};

KT_HOT_INLINE size_t find_line_ends(bool wide, struct kt_span block, size_t *at, uint32_t *ends)
{
    size_t count = 0, place = *at;
    for (; place < block.size && count < KT_LINE_STEP; place += 64) {
        uint64_t newlines = kt_find64(wide, block.data + place, '\n');
        if (KT_UNLIKELY(block.size - place < 64))
            newlines &= kt_low_bits(block.size - place);
        /* Most often there is one or none. Found apart from the parsing, they cost no mispredicted branch. */
        do {
            ends[count] = (uint32_t)(place + 1 + kt_first_bit(newlines));
            count += newlines != 0;
            newlines &= newlines - 1;
        } while (KT_UNLIKELY(newlines));
    }
    *at = place;
    return count;
}

KT_WIDE static size_t find_line_ends_wide(struct kt_span block, size_t *at, uint32_t *ends)
{
    return find_line_ends(true, block, at, ends);
}

size_t kt_find_line_ends(struct kt_span block, size_t *at, uint32_t *ends)
{
    return kt_runs_wide() ? find_line_ends_wide(block, at, ends) : find_line_ends(false, block, at, ends);
}

KT_HOT_INLINE kt_error *find_run(struct kt_walk *walk, struct kt_known_origin *origin, struct kt_span line,
                                 struct kt_task_run **run)
{
    uint32_t place = (uint32_t)(line.data - walk->block.data);
    if (KT_UNLIKELY(origin->block != walk->notes->number)) {
        walk->line = line;
        KT_TRY(kt_walk_begin_run(walk, origin));
    }
    *run = &walk->notes->runs.items[origin->run];
    (*run)->last_at = place;
    kt_samples_measure(walk->samples, walk->offset + place, line.size);
    return NULL;
}

/* An event's line, as far as the memo takes it apart. */
struct known_event {
    struct kt_span line, text;
    struct kt_known_origin *origin;
    const struct kt_known_word *word;
    uint64_t flags;
    int64_t time;
};

KT_HOT_INLINE bool recall_event(bool wide, struct kt_walk_memo *memo, struct known_event *event)
{
    struct kt_known_columns *columns = &memo->events;
    struct kt_span line = event->line;
    size_t size = columns->origin_size;
    if (KT_UNLIKELY(line.data[size - 1] != ']') && columns->ends_in_bracket) {
        size = kt_first_bit(kt_find64(wide, line.data, ']')) + 1;
        if (size < 8 || size >= KT_KEY_SIZE)
            return false;
    }
    const char *at = line.data + size;
    if (KT_UNLIKELY(size + columns->time.size >= line.size ||
                    !kt_recall_time(wide, &columns->time, at, &event->time) ||
                    !(event->origin = kt_recall_origin(wide, memo, line.data, size))))
        return false;
    event->flags = kt_load64(at + columns->time.flags_at, false) & columns->time.flags_mask;
    struct kt_span body = kt_span_between(at + columns->time.size, line.data + line.size);
    size_t lead = KT_UNLIKELY(columns->has_lead) ? kt_lead_size(wide, body) : 0;
    const struct kt_known_word *word = event->word = kt_recall_word(wide, memo, kt_span_from(body, lead));
    if (KT_UNLIKELY(!word))
        return false;
    if (KT_UNLIKELY(lead) && word->keeps_lead) {
        kt_consume_spaces(&body);
        event->text = body;
    } else {
        event->text = kt_event_text_of(body, lead + word->skip);
    }
    return !lead || word->skip || word->keeps_lead;
}

KT_HOT_INLINE void fill_head(const struct kt_walk *walk, const struct known_event *event, char *head)
{
    uint64_t line = walk->offset + (uint64_t)(event->line.data - walk->block.data);
    memcpy(head, &event->origin->head, offsetof(struct kt_text_head, flags));
    kt_store_characters(head + offsetof(struct kt_text_head, flags), event->flags);
    memcpy(head + offsetof(struct kt_text_head, line), &line, sizeof(line));
}

KT_HOT_INLINE kt_error *count_event(struct kt_walk *walk, const struct known_event *event)
{
    struct kt_task_run *run;
    KT_TRY(find_run(walk, event->origin, event->line, &run));
    run->events++;
    kt_note_time(walk->notes, run, event->time);
    KT_TRY(kt_samples_add(event->word->samples, walk->offset + run->last_at, event->line.size));
    if (KT_LIKELY(!event->origin->wants_name) || event->word->kind->stored != KT_STORES_SWITCH)
        return NULL;
    walk->line = event->line;
    return kt_walk_note_switch(walk, event->word->kind, event->text);
}

/* `*is_added` is false if the line is not whole. */
KT_HOT_INLINE kt_error *add_event(struct kt_walk *walk, const struct known_event *event, bool *is_added)
{
    struct kt_batch *batch = walk->batch;
    const struct kt_known_word *word = event->word;
    size_t row = kt_add_row(batch, word->type, event->origin->stream, event->origin->head.pid, event->time);
    if (KT_LIKELY(word->action <= KT_WORD_UNLOADED &&
                  event->text.data - event->line.data >= (ptrdiff_t)sizeof(struct kt_text_head))) {
        batch->offset[row] =
            (uint32_t)(event->text.data - walk->block.data) - (uint32_t)sizeof(struct kt_text_head);
        batch->size[row] = (uint32_t)(event->text.size + sizeof(struct kt_text_head));
        fill_head(walk, event, batch->bytes.data + batch->offset[row]);
        return NULL;
    }
    char *payload = kt_walk_add_payload(walk, &event->origin->head, word->kind->stored, event->text);
    KT_NEED(payload);
    fill_head(walk, event, payload);
    if (word->kind->stored)
        *is_added = kt_text_store_tasks(word->kind, event->text, payload + sizeof(struct kt_text_head));
    batch->count -= !*is_added;
    return NULL;
}

KT_HOT_INLINE kt_error *add_call_event(struct mode mode, struct kt_walk *walk,
                                       const struct known_event *event, bool *is_added)
{
    struct kt_event_columns columns = {
        .time = event->time, .stream = event->origin->stream, .is_timed = true};
    struct kt_call_text call;
    if (!(*is_added = kt_parse_call_event(mode.wide, event->text, event->word->action == KT_WORD_EXIT,
                                          event->time, &call)))
        return NULL;
    fill_head(walk, event, (char *)&columns.head);
    if (mode.counts)
        KT_TRY(find_run(walk, event->origin, event->line, &columns.run));
    return kt_graph_add_call(walk, &columns, &call, false);
}

KT_HOT_INLINE kt_error *take_events(struct mode mode, struct kt_walk *walk, const uint32_t *starts,
                                    size_t count, size_t *taken)
{
    struct kt_walk_memo *memo = walk->memo;
    struct kt_graph *graph = walk->graph;
    bool needs_loaded = !mode.counts && !walk->batch->only_counted;
    const struct kt_text_kind *last_kind = NULL;
    struct kt_span last_text = {0};
    size_t done = 0;
    if (!mode.counts)
        KT_TRY(kt_batch_reserve(walk->batch, count));
    for (; done < count; done++) {
        struct known_event event = {.line = kt_line_between(walk->block.data, starts + done)};
        bool is_added = true;
        if (KT_UNLIKELY(!recall_event(mode.wide, memo, &event) ||
                        (needs_loaded && event.word->action == KT_WORD_UNLOADED)))
            break;
        if (KT_UNLIKELY(event.word->action >= KT_WORD_ENTRY)) {
            KT_TRY(add_call_event(mode, walk, &event, &is_added));
            KT_TRY(mode.counts ? NULL : kt_batch_reserve(walk->batch, count - done));
        } else {
            if (KT_UNLIKELY(graph->waiting.count)) {
                KT_TRY(kt_graph_reach(walk, event.origin->stream, event.time));
                KT_TRY(mode.counts ? NULL : kt_batch_reserve(walk->batch, count - done));
            }
            kt_graph_set_time(graph, event.time);
            KT_TRY(mode.counts ? count_event(walk, &event) : add_event(walk, &event, &is_added));
        }
        if (KT_UNLIKELY(!is_added))
            break;
        last_kind = event.word->kind;
        last_text = event.text;
    }
    if (done)
        walk->last = (struct kt_last_event){last_kind ? KT_TAKES_FRAMES : KT_ENDED, last_kind, last_text, 0,
                                            memo->events.is_perf};
    *taken = done;
    return NULL;
}

KT_HOT_INLINE kt_error *take_calls(struct mode mode, struct kt_walk *walk, const uint32_t *starts,
                                   size_t count, size_t *taken)
{
    const struct kt_known_columns *known = &walk->memo->graph;
    for (; *taken < count; ++*taken) {
        struct kt_span line = kt_line_between(walk->block.data, starts + *taken);
        struct kt_span rest = kt_span_from(line, known->time.size + known->origin_size);
        struct kt_event_columns columns = {.is_timed = known->is_timed};
        struct kt_known_origin *origin;
        struct kt_call_text call;
        if (!rest.size || !kt_recall_time(mode.wide, &known->time, line.data, &columns.time) ||
            !(origin = kt_recall_origin(mode.wide, walk->memo, line.data + known->time.size,
                                        known->origin_size)) ||
            !kt_parse_duration(&rest, &call.duration))
            break;
        kt_parse_indentation(rest, &call);
        if (kt_span_starts(call.text, "/") || !kt_parse_call(mode.wide, &call))
            break;
        columns.head = origin->head;
        columns.head.line = walk->offset + starts[*taken];
        columns.stream = origin->stream;
        if (mode.counts)
            KT_TRY(find_run(walk, origin, line, &columns.run));
        KT_TRY(kt_graph_add_call(walk, &columns, &call, true));
    }
    return NULL;
}

KT_HOT_INLINE kt_error *take_lines(bool wide, struct kt_walk *walk, const uint32_t *starts, size_t count,
                                   size_t *taken)
{
    const struct mode counting = {wide, true}, decoding = {wide, false};
    *taken = 0;
    if (walk->memo->events.is_set)
        KT_TRY(walk->notes ? take_events(counting, walk, starts, count, taken)
                           : take_events(decoding, walk, starts, count, taken));
    if (!walk->memo->graph.is_set)
        return NULL;
    return walk->notes ? take_calls(counting, walk, starts, count, taken)
                       : take_calls(decoding, walk, starts, count, taken);
}

KT_WIDE static kt_error *take_lines_wide(struct kt_walk *walk, const uint32_t *starts, size_t count,
                                         size_t *taken)
{
    return take_lines(true, walk, starts, count, taken);
}

kt_error *kt_walk_known_lines(struct kt_walk *walk, const uint32_t *starts, size_t count, size_t *taken)
{
    return kt_runs_wide() ? take_lines_wide(walk, starts, count, taken)
                          : take_lines(false, walk, starts, count, taken);
}

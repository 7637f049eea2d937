/*
 * The lines that the memo recognises. Each loop stops at the first line that it does not, and leaves that to
 * walk.c. All are compiled for a survey and for decoding, and each of those with and without AVX2.
 */
#include "formats/text/parse/call.h"
#include "formats/text/parse/graph_call.h"

/* What is the same for every line of a loop, as a constant. */
struct mode {
    bool wide, counts;
};

KT_HOT_INLINE uint32_t *add_line_ends(uint64_t newlines, size_t place, uint32_t *ends)
{
    /* Most often there is one or none. Found apart from the parsing, they cost no mispredicted branch. */
    do {
        *ends = (uint32_t)(place + 1) + (uint32_t)__builtin_ctzll(newlines | (uint64_t)1 << 63);
        /* A comparison here would become such a branch. */
        ends += (newlines | -newlines) >> 63;
        newlines &= newlines - 1;
    } while (KT_UNLIKELY(newlines));
    return ends;
}

KT_HOT_INLINE size_t find_line_ends(bool wide, struct kt_span block, size_t *at, uint32_t *ends)
{
    uint32_t *end = ends;
    size_t place = *at, whole = block.size & ~(size_t)63;
    for (; place < whole && end < ends + KT_LINE_STEP; place += 64)
        end = add_line_ends(kt_find64(wide, block.data + place, '\n'), place, end);
    if (end < ends + KT_LINE_STEP) {
        end = add_line_ends(kt_find64(wide, block.data + place, '\n') & kt_low_bits(block.size - place),
                            place, end);
        place = block.size;
    }
    *at = place;
    return (size_t)(end - ends);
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

KT_HOT_INLINE void write_head(const struct kt_known_origin *origin, uint64_t flags, uint64_t line, char *head)
{
    memcpy(head, &origin->head, offsetof(struct kt_text_head, flags));
    kt_store_characters(head + offsetof(struct kt_text_head, flags), flags);
    memcpy(head + offsetof(struct kt_text_head, line), &line, sizeof(line));
}

KT_HOT_INLINE void fill_head(const struct kt_walk *walk, const struct known_event *event, char *head)
{
    write_head(event->origin, event->flags, walk->offset + (uint64_t)(event->line.data - walk->block.data),
               head);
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

/* Parses the call, and remembers it if it is plain. False if it is no call. */
static bool learn_call(struct kt_walk *walk, struct kt_call_text *call, uint64_t *function)
{
    if (!kt_parse_call(false, call))
        return false;
    *function = kt_text_symbol_address(&walk->text->symbols, call->function);
    /* "f();" or "f() {". */
    if (call->text.size <= KT_CALL_KEY_SIZE && call->shape != KT_CALL_CLOSES &&
        call->text.size == call->function.size + 3 + (call->shape == KT_CALL_OPENS)) {
        struct kt_walk_memo *memo = walk->memo;
        struct kt_known_call *known = &memo->calls[kt_memo_add(
            &memo->call_index, kt_name_hash(call->text.data, call->text.size), KT_COUNT(memo->calls))];
        *known = (struct kt_known_call){.address = *function, .size = (uint8_t)call->text.size};
        memcpy(known->key, call->text.data, call->text.size);
    }
    return true;
}

/* What follows the duration. Of the names in it, only whether there are any is filled in. */
KT_HOT_INLINE bool recall_call(bool wide, struct kt_walk *walk, struct kt_span rest,
                               struct kt_call_text *call, uint64_t *function)
{
    kt_parse_indentation(wide, rest, call);
    struct kt_span text = call->text;
    if (KT_UNLIKELY(!text.size || text.data[0] == '/'))
        return false;
    /* The shape cannot be predicted, so it is taken from the text, which is at hand sooner than the entry. */
    char last = text.data[text.size - 1];
    call->shape = last == '}' ? KT_CALL_CLOSES : last == '{' ? KT_CALL_OPENS : KT_CALL_LEAF;
    call->arguments.size = call->caller.size = 0;
    call->has_result = false;
    call->result = *function = 0;
    if (last == '}' && text.size == 1)
        return true;
    const struct kt_known_call *known =
        &walk->memo->calls[kt_memo_look_up(&walk->memo->call_index, kt_name_hash(text.data, text.size))];
    *function = known->address;
    if (KT_LIKELY(known->size == text.size &&
                  kt_key_matches(wide, text.data, known->key, kt_low_bits(text.size))))
        return true;
    /* Copies, so that the caller's own can stay in registers. */
    struct kt_call_text parsed = {.depth = call->depth, .duration = call->duration, .text = text};
    uint64_t address = 0;
    bool is_call = learn_call(walk, &parsed, &address);
    *call = parsed;
    *function = address;
    return is_call;
}

KT_HOT_INLINE kt_error *add_call_event(struct mode mode, struct kt_walk *walk,
                                       const struct known_event *event, bool *is_added)
{
    struct kt_event_columns columns = {
        .time = event->time, .stream = event->origin->stream, .is_timed = true};
    struct kt_call_text call = {0};
    struct kt_span rest = event->text;
    uint64_t function = 0;
    bool has_duration = kt_parse_call_duration(mode.wide, &rest, &call.duration);
    if (KT_LIKELY(has_duration)) {
        *is_added = recall_call(mode.wide, walk, rest, &call, &function);
    } else {
        struct kt_call_text fields = {0};
        if ((*is_added =
                 kt_parse_call_fields(rest, event->word->action == KT_WORD_EXIT, event->time, &fields)))
            function = kt_text_symbol_address(&walk->text->symbols, fields.function);
        call = fields;
    }
    if (!*is_added)
        return NULL;
    fill_head(walk, event, (char *)&columns.head);
    if (mode.counts)
        KT_TRY(find_run(walk, event->origin, event->line, &columns.run));
    return kt_add_call(walk, mode.counts, &columns, &call, function, false);
}

/*
 * The usual line has the columns of the one before it, and a name that starts its body. The loops for those
 * call nothing and leave all else to take_events(), so that what they need stays in registers.
 */
KT_HOT_INLINE bool recall_usual(bool wide, struct kt_walk_memo *memo, size_t origin_size, const char *block,
                                const uint32_t *starts, struct known_event *event)
{
    const struct kt_known_time *time = &memo->events.time;
    const char *start = block + starts[0], *end = block + starts[1] - 1,
               *body = start + origin_size + time->size;
    if (KT_UNLIKELY(body >= end || !kt_recall_time(wide, time, start + origin_size, &event->time) ||
                    !(event->origin = kt_recall_origin(wide, memo, start, origin_size))))
        return false;
    uint32_t ends = kt_find32(wide, body, ' ') | kt_find32(wide, body, '(');
    const struct kt_known_word *word = kt_look_up_word(memo, body, (size_t)__builtin_ctz(ends | 1U << 31));
    if (KT_UNLIKELY(!word->is_usual || ~kt_same32(wide, body, word->key) & (uint32_t)word->mask))
        return false;
    end -= end[-1] == '\r';
    event->word = word;
    event->line = kt_span_between(start, end);
    event->text = kt_span_between(body, end);
    return KT_LIKELY(body + word->size <= end && end[-1] != '\r' && (!word->last | (word->last == end[-1])));
}

/* `starts` is that of the last line that a loop took. */
KT_HOT_INLINE void end_usual(struct kt_walk *walk, const uint32_t *starts, const struct kt_known_word *word,
                             int64_t time)
{
    const struct kt_known_columns *columns = &walk->memo->events;
    struct kt_span body =
        kt_span_from(kt_line_between(walk->block.data, starts), columns->origin_size + columns->time.size);
    walk->last =
        (struct kt_last_event){KT_TAKES_FRAMES, word->kind, kt_event_text_of(body, word->skip), 0, false};
    kt_graph_set_time(walk->graph, time);
}

/* It stops at a line that would begin a run, be a sample, or be out of order. */
KT_HOT_INLINE size_t count_usual_events(bool wide, struct kt_walk *walk, const uint32_t *starts, size_t count)
{
    struct kt_walk_memo *memo = walk->memo;
    struct kt_task_run *runs = walk->notes->runs.items;
    const char *block = walk->block.data;
    const size_t origin_size = memo->events.origin_size;
    const size_t longest =
        walk->samples->longest + (walk->samples->longest_count == KT_LONGEST_LIMIT &&
                                  walk->offset > walk->samples->longest_at[KT_LONGEST_LIMIT - 1]);
    const uint64_t offset = walk->offset;
    const uint32_t number = walk->notes->number, *at = starts;
    const struct kt_known_word *last = NULL;
    int64_t latest = walk->notes->latest;
    KT_ASSUME(origin_size >= 8 && origin_size < KT_KEY_SIZE);
    for (; at < starts + count; at++) {
        struct known_event event;
        if (KT_UNLIKELY(!recall_usual(wide, memo, origin_size, block, at, &event)))
            break;
        struct kt_kind_samples *samples = event.word->samples;
        if (KT_UNLIKELY(event.origin->block != number ||
                        event.origin->wants_name & (event.word->action == KT_WORD_STORED) ||
                        event.time < latest || event.line.size >= longest ||
                        kt_samples_want(samples, offset + *at, event.line.size)))
            break;
        struct kt_task_run *run = &runs[event.origin->run];
        run->last_at = *at;
        run->last = latest = event.time;
        run->events++;
        samples->count++;
        last = event.word;
    }
    walk->notes->latest = latest;
    if (last)
        end_usual(walk, at - 1, last, latest);
    return (size_t)(at - starts);
}

/* Which lines are switches and wake-ups cannot be predicted, so those get a loop of their own. */
KT_HOT_INLINE size_t add_usual_events(bool wide, struct kt_walk *walk, const uint32_t *starts, size_t count)
{
    struct kt_walk_memo *memo = walk->memo;
    const struct kt_batch *batch = walk->batch;
    const size_t origin_size = memo->events.origin_size, first = batch->count;
    const uint8_t refused = batch->only_counted ? UINT8_MAX : KT_WORD_UNLOADED;
    struct {
        const struct kt_known_origin *origin;
        const struct kt_known_word *word;
        char *payload;
        uint32_t size;
    } lines[KT_LINE_STEP + KT_LINE_SLACK];
    uint16_t stored[KT_COUNT(lines)];
    size_t done = 0, stored_count = 0;
    char *block = batch->bytes.data;
    int64_t *times = batch->time + first;
    KT_ASSUME(origin_size >= 8 && origin_size < KT_KEY_SIZE);
    for (; done < count; done++) {
        struct known_event event;
        if (KT_UNLIKELY(!recall_usual(wide, memo, origin_size, block, starts + done, &event) ||
                        event.word->action == refused))
            break;
        struct kt_span text = kt_event_text_of(event.text, event.word->skip);
        if (KT_UNLIKELY(text.data - event.line.data < (ptrdiff_t)sizeof(struct kt_text_head)))
            break;
        times[done] = event.time;
        lines[done].origin = event.origin;
        lines[done].word = event.word;
        lines[done].payload = (char *)text.data - sizeof(struct kt_text_head);
        lines[done].size = (uint32_t)(text.size + sizeof(struct kt_text_head));
        stored[stored_count] = (uint16_t)done;
        stored_count += event.word->action == KT_WORD_STORED;
    }
    char *apart = memo->payloads.data + memo->payloads.size;
    for (size_t i = 0; i < done; i++)
        batch->offset[first + i] = (uint32_t)(lines[i].payload - block);
    for (size_t i = 0; i < stored_count; i++) {
        __auto_type line = &lines[stored[i]];
        struct kt_span text = {line->payload + sizeof(struct kt_text_head),
                               line->size - sizeof(struct kt_text_head)};
        if (KT_UNLIKELY(!kt_text_store_tasks(line->word->kind, text, apart + sizeof(struct kt_text_head)))) {
            done = stored[i];
            break;
        }
        line->payload = apart;
        line->size += sizeof(struct kt_stored_tasks);
        batch->offset[first + stored[i]] =
            (uint32_t)(walk->block.size + (size_t)(apart - memo->payloads.data));
        apart = kt_copy_padded(apart + kt_text_offset(KT_STORES_SWITCH), text.data, text.size);
    }
    kt_buffer_commit(&memo->payloads, apart);
    if (done)
        end_usual(walk, starts + done - 1, lines[done - 1].word, times[done - 1]);
    const struct kt_batch rows = *batch;
    const char *flags = block + origin_size + memo->events.time.flags_at;
    const uint64_t flags_mask = memo->events.time.flags_mask, offset = walk->offset;
    for (size_t i = 0; i < done; i++) {
        const struct kt_known_origin *origin = lines[i].origin;
        rows.size[first + i] = lines[i].size;
        rows.pid[first + i] = origin->head.pid;
        rows.type[first + i] = lines[i].word->type;
        rows.stream[first + i] = origin->stream;
        write_head(origin, kt_load64(flags + starts[i], false) & flags_mask, offset + starts[i],
                   lines[i].payload);
    }
    walk->batch->count += done;
    return done;
}

/* Apart, so that each has all the registers. */
__attribute__((noinline)) KT_WIDE static size_t count_usual_wide(struct kt_walk *walk, const uint32_t *starts,
                                                                 size_t count)
{
    return count_usual_events(true, walk, starts, count);
}

__attribute__((noinline)) KT_WIDE static size_t add_usual_wide(struct kt_walk *walk, const uint32_t *starts,
                                                               size_t count)
{
    return add_usual_events(true, walk, starts, count);
}

KT_HOT_INLINE kt_error *take_usual(struct mode mode, struct kt_walk *walk, const uint32_t *starts,
                                   size_t count, size_t *done)
{
    if (mode.counts) {
        *done += mode.wide ? count_usual_wide(walk, starts, count)
                           : count_usual_events(false, walk, starts, count);
        return NULL;
    }
    KT_NEED(kt_buffer_reserve(&walk->memo->payloads,
                              starts[count] - starts[0] + count * kt_text_offset(KT_STORES_SWITCH)));
    *done += mode.wide ? add_usual_wide(walk, starts, count) : add_usual_events(false, walk, starts, count);
    return NULL;
}

KT_HOT_INLINE kt_error *take_events(struct mode mode, struct kt_walk *walk, const uint32_t *starts,
                                    size_t count, size_t *taken)
{
    struct kt_walk_memo *memo = walk->memo;
    struct kt_graph *graph = walk->graph;
    bool needs_loaded = !mode.counts && !walk->batch->only_counted;
    bool was_usual = false;
    size_t done = 0;
    if (!mode.counts)
        KT_TRY(kt_batch_reserve(walk->batch, count));
    for (; done < count; done++) {
        if (was_usual && !memo->events.has_lead && !graph->waiting.count)
            KT_TRY(take_usual(mode, walk, starts + done, count - done, &done));
        if (done == count)
            break;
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
        was_usual = event.word->is_usual;
        if (event.word->kind)
            walk->last = (struct kt_last_event){KT_TAKES_FRAMES, event.word->kind, event.text, 0,
                                                memo->events.is_perf};
    }
    *taken = done;
    return NULL;
}

KT_HOT_INLINE kt_error *take_calls(struct mode mode, struct kt_walk *walk, const uint32_t *starts,
                                   size_t count, size_t *taken)
{
    const struct kt_known_columns *known = &walk->memo->graph;
    const uint64_t origin_mask = kt_low_bits(known->origin_size);
    struct kt_known_origin *origin = NULL;
    for (; *taken < count; ++*taken) {
        struct kt_span line = kt_line_between(walk->block.data, starts + *taken);
        struct kt_span rest = kt_span_from(line, known->time.size + known->origin_size);
        struct kt_event_columns columns = {.is_timed = known->is_timed};
        struct kt_call_text call;
        uint64_t function;
        if (!rest.size || !kt_recall_time(mode.wide, &known->time, line.data, &columns.time))
            break;
        /* A task has many lines in a row. */
        if (KT_UNLIKELY(!origin ||
                        !kt_key_matches(mode.wide, line.data + known->time.size, origin->key, origin_mask)))
            origin =
                kt_recall_origin(mode.wide, walk->memo, line.data + known->time.size, known->origin_size);
        if (!origin || !kt_parse_call_duration(mode.wide, &rest, &call.duration) ||
            !recall_call(mode.wide, walk, rest, &call, &function))
            break;
        columns.head = origin->head;
        columns.head.line = walk->offset + starts[*taken];
        columns.stream = origin->stream;
        if (mode.counts)
            KT_TRY(find_run(walk, origin, line, &columns.run));
        KT_TRY(kt_add_call(walk, mode.counts, &columns, &call, function, true));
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

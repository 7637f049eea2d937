#include "formats/text/parse/call.h"
#include "formats/text/parse/graph.h"
#include "formats/text/parse/known_lines.h"

/* While a group is recalled, a line's text is all that is yet to be taken apart. */
struct group {
    struct kt_call_lines calls;
    size_t stretch_count;
    struct kt_known_origin *origins[KT_CALL_LIMIT]; /* of the stretches */
    const struct kt_known_call *guesses[KT_CALL_LIMIT];
};

/* At line `i`. It reaches to the last line, until another begins. */
KT_HOT_INLINE struct kt_call_stretch *begin_stretch(struct group *group, size_t i,
                                                    struct kt_known_origin *origin)
{
    struct kt_call_stretch *stretch = &group->calls.stretches[group->stretch_count];
    if (i)
        stretch[-1].end = (uint32_t)i;
    group->origins[group->stretch_count++] = origin;
    *stretch = (struct kt_call_stretch){.head = origin->head, .end = KT_CALL_LIMIT, .stream = origin->stream};
    return stretch;
}

KT_HOT_INLINE size_t recall_kernels_columns(bool wide, struct kt_walk_memo *memo, const char *block,
                                            const uint32_t *starts, size_t count,
                                            struct group *restrict group)
{
    const struct kt_known_time time = memo->graph.time;
    const size_t origin_size = memo->graph.origin_size, size = time.size + origin_size;
    struct kt_known_origin *origin = NULL;
    size_t i = 0;
    KT_ASSUME(origin_size < KT_KEY_SIZE);
    for (; i < count; i++) {
        const char *line = block + starts[i], *key = line + time.size;
        if (KT_UNLIKELY(!kt_recall_digits(wide, &time, line, &group->calls.times[i])))
            break;
        if (KT_UNLIKELY(!origin || !kt_key_matches(wide, key, origin->key, kt_low_bits(origin_size)))) {
            if (!(origin = kt_recall_origin(wide, memo, key, origin_size)))
                break;
            begin_stretch(group, i, origin);
        }
        group->calls.lines[i].text =
            kt_without_returns(kt_span_between(line + size, block + starts[i + 1] - 1));
    }
    kt_convert_digits(wide, group->calls.times, i, time.unit, time.base);
    return i;
}

KT_HOT_INLINE size_t recall_trace_cmds_columns(bool wide, struct kt_walk_memo *memo, const char *block,
                                               const uint32_t *starts, size_t count, struct group *group)
{
    uint64_t last_flags = 0;
    for (size_t i = 0; i < count; i++) {
        struct kt_span line = kt_line_between(block, starts + i);
        struct kt_known_event event;
        if (!kt_recall_event(wide, memo, line, &event, &group->calls.times[i]) ||
            event.word->action < KT_WORD_ENTRY)
            return i;
        uint64_t flags = kt_known_flags(memo, line.data, &event);
        if (!i || event.origin != group->origins[group->stretch_count - 1] || flags != last_flags)
            kt_store_characters(begin_stretch(group, i, event.origin)->head.flags, last_flags = flags);
        group->calls.lines[i].text = kt_known_text(memo, line.data, &event);
        group->calls.lines[i].shape = event.word->action == KT_WORD_EXIT ? KT_CALL_CLOSES : KT_CALL_OPENS;
    }
    return count;
}

/* Where the column's point is, or else its bar. */
KT_HOT_INLINE size_t find_point(bool wide, const char *column)
{
    return (size_t)__builtin_ctz(kt_find_either32(wide, column, '.', '|') | 1U << 31);
}

__attribute__((noinline)) static bool learn_duration(struct kt_walk_memo *memo, struct kt_span *rest,
                                                     int64_t *duration)
{
    struct kt_span after = *rest;
    if (!kt_parse_call_duration(&after, duration))
        return false;
    size_t point = find_point(false, rest->data);
    kt_remember_duration(&memo->durations[point], kt_span_between(rest->data, after.data), point);
    *rest = after;
    return true;
}

KT_HOT_INLINE size_t recall_durations(bool wide, struct kt_walk_memo *memo, size_t count,
                                      struct kt_call_lines *restrict calls)
{
    int64_t digits[KT_CALL_LIMIT];
    size_t i = 0;
    for (; i < count; i++) {
        struct kt_span *rest = &calls->lines[i].text;
        const struct kt_known_duration *known = &memo->durations[find_point(wide, rest->data)];
        if (KT_UNLIKELY(!known->size ||
                        !kt_all_within(wide, rest->data, known->bytes.low, known->bytes.range))) {
            digits[i] = 0;
            if (!learn_duration(memo, rest, &calls->durations[i]))
                break;
            continue;
        }
        uint64_t values = (kt_load64(rest->data + known->digits_at, false) << known->shift) & known->mask;
        /* The digits before the point move up to take its place. */
        digits[i] = (int64_t)((values & 0xffffffff) << 8 | values >> 40 << 40);
        calls->durations[i] = known->base;
        kt_advance(rest, known->size);
    }
    kt_convert_digits(wide, digits, i, 1, 0);
    for (size_t j = 0; j < i; j++)
        calls->durations[j] += digits[j];
    return i;
}

KT_HOT_INLINE uint64_t hash_of(const char *text, size_t size)
{
    return kt_key_hash(text, KT_MIN(size, KT_HASHED_SIZE));
}

/* Up to 64. */
KT_HOT_INLINE size_t count_spaces(bool wide, const char *text)
{
    return kt_first_bit(~kt_find64(wide, text, ' '));
}

/* Parses the call, and remembers it if its text tells only its shape and function. False if it is no call. */
static bool learn_call(struct kt_walk *walk, struct kt_span rest, struct kt_call_line *line)
{
    struct kt_walk_memo *memo = walk->memo;
    struct kt_call_text call;
    kt_parse_indentation(rest, &call);
    if (kt_span_starts(call.text, "/") || !kt_parse_call(&call))
        return false;
    kt_graph_set_call(walk, &call, line);
    /* trace-cmd gives a depth in parentheses, after a space. */
    if (line->details || call.text.size > KT_CALL_KEY_SIZE ||
        count_spaces(false, rest.data) + call.text.size != rest.size || kt_span_after(call.text, " (").data)
        return true;
    struct kt_known_call *known = &memo->calls[kt_memo_add(
        &memo->call_index, hash_of(call.text.data, call.text.size), KT_COUNT(memo->calls))];
    *known = (struct kt_known_call){
        .size = (uint8_t)(call.text.size + 1), .shape = line->shape, .address = line->function};
    memcpy(known->key, call.text.data, call.text.size);
    return true;
}

/* The line's text starts after its indentation, and its depth is still the size of that. */
KT_HOT_INLINE bool take_call(bool wide, const struct kt_known_call *known, struct kt_call_line *line)
{
    if (KT_UNLIKELY(known->size != line->text.size + 1 ||
                    ~kt_same64(wide, line->text.data, known->key) & (((uint64_t)1 << line->text.size) - 1)))
        return false;
    line->function = known->address;
    line->result = line->details = 0;
    line->shape = known->shape;
    line->depth /= 2;
    return true;
}

__attribute__((noinline)) static bool find_call(struct kt_walk *walk, struct kt_call_line *line)
{
    const struct kt_walk_memo *memo = walk->memo;
    struct kt_span text = line->text;
    return KT_MEMO_FIND(memo->calls, &memo->call_index, hash_of(text.data, text.size), known,
                        take_call(false, known, line)) ||
           learn_call(walk, (struct kt_span){text.data - line->depth, text.size + line->depth}, line);
}

/* The entries are asked for in one loop and compared in the next, since few are in the nearest cache. */
KT_HOT_INLINE size_t recall_functions(bool wide, struct kt_walk *walk, size_t count,
                                      struct group *restrict group)
{
    const struct kt_walk_memo *memo = walk->memo;
    struct kt_call_line *lines = group->calls.lines;
    for (size_t i = 0; i < count; i++)
        kt_advance(&lines[i].text, lines[i].depth = (uint16_t)count_spaces(wide, lines[i].text.data));
    for (size_t i = 0; i < count; i++) {
        const uint16_t *slots =
            kt_memo_slots(&memo->call_index, hash_of(lines[i].text.data, lines[i].text.size));
        __builtin_prefetch(group->guesses[i] = &memo->calls[*slots]);
    }
    for (size_t i = 0; i < count; i++)
        if (KT_UNLIKELY(!take_call(wide, group->guesses[i], &lines[i])) && !find_call(walk, &lines[i]))
            return i;
    return count;
}

/* With -R or -N, trace-cmd prints fields in place of the duration and the call. */
static size_t parse_fields(struct kt_walk *walk, size_t count, struct kt_call_lines *calls)
{
    for (size_t i = 0; i < count; i++) {
        struct kt_call_line *line = &calls->lines[i];
        struct kt_call_text call;
        if (!kt_parse_call_event(line->text, line->shape == KT_CALL_CLOSES, calls->times[i], &call) ||
            kt_span_starts(call.text, "/"))
            return i;
        calls->durations[i] = call.duration;
        kt_graph_set_call(walk, &call, line);
    }
    return count;
}

KT_HOT_INLINE size_t recall_calls(bool wide, struct kt_walk *walk, const uint32_t *starts, size_t count,
                                  struct group *group)
{
    struct kt_walk_memo *memo = walk->memo;
    count = group->calls.is_kernels
                ? recall_kernels_columns(wide, memo, walk->block.data, starts, count, group)
                : recall_trace_cmds_columns(wide, memo, walk->block.data, starts, count, group);
    size_t timed = recall_durations(wide, memo, count, &group->calls);
    return timed || group->calls.is_kernels ? recall_functions(wide, walk, timed, group)
                                            : parse_fields(walk, count, &group->calls);
}

KT_WIDE static size_t recall_calls_wide(struct kt_walk *walk, const uint32_t *starts, size_t count,
                                        struct group *group)
{
    return recall_calls(true, walk, starts, count, group);
}

static kt_error *note_lines(struct kt_walk *walk, const uint32_t *starts, struct group *group)
{
    size_t count = group->calls.count, longest = kt_samples_least_long(walk->samples, walk->offset);
    for (size_t i = 0; i < count; i++)
        if (KT_UNLIKELY(starts[i + 1] - starts[i] > longest))
            kt_samples_measure(walk->samples, walk->offset + starts[i],
                               kt_line_between(walk->block.data, starts + i).size);
    for (size_t i = 0, start = 0; start < count; start = group->calls.stretches[i++].end) {
        struct kt_call_stretch *stretch = &group->calls.stretches[i];
        KT_TRY(kt_walk_note_origin(walk, group->origins[i], starts[KT_MIN(stretch->end, count) - 1]));
        stretch->run = group->origins[i]->run;
    }
    return NULL;
}

static kt_error *take_group(struct kt_walk *walk, const uint32_t *starts, size_t count, bool is_kernels,
                            size_t *taken)
{
    struct kt_walk_memo *memo = walk->memo;
    struct group group;
    group.calls.is_kernels = is_kernels;
    group.calls.is_timed = !is_kernels || memo->graph.is_timed;
    group.calls.places = starts;
    group.stretch_count = 0;
    size_t tried = kt_lines_to_try(memo->call_reach, KT_MIN(count, KT_CALL_LIMIT));
    count = group.calls.count = kt_runs_wide() ? recall_calls_wide(walk, starts, tried, &group)
                                               : recall_calls(false, walk, starts, tried, &group);
    kt_adjust_reach(&memo->call_reach, tried, count);
    KT_TRY(walk->notes ? note_lines(walk, starts, &group) : NULL);
    *taken += count;
    return kt_graph_add_calls(walk, &group.calls);
}

kt_error *kt_take_known_calls(struct kt_walk *walk, const uint32_t *starts, size_t count, size_t *taken)
{
    const struct kt_walk_memo *memo = walk->memo;
    size_t before = *taken;
    if (count && memo->events.is_set && memo->has_call_words)
        KT_TRY(take_group(walk, starts, count, false, taken));
    return count && *taken == before && memo->graph.is_set ? take_group(walk, starts, count, true, taken)
                                                           : NULL;
}

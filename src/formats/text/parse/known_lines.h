/*
 * The lines that the memo recognises, which are nearly all. They are taken a group at a time, in two steps:
 * one loop recalls what each line is, and others then count the lines or make their rows. Short loops with no
 * branch that depends on a line's kind let the processor work on several lines at once.
 *
 * No key holds a newline, so a line is at least as long as what has matched, and no load goes further than
 * the slack past that.
 *
 * Each line ends where the next starts. A call stops at the first line that it does not know, and adds to
 * `*taken` how many came before that.
 */
#ifndef KT_TEXT_PARSE_KNOWN_LINES_H
#define KT_TEXT_PARSE_KNOWN_LINES_H

#include "formats/text/parse/walk.h"

/* The most lines that a call may be given. */
#define KT_LINE_LIMIT 320

/* known_events.c: events that are no calls. */
kt_error *kt_take_known_events(struct kt_walk *walk, const uint32_t *starts, size_t count, size_t *taken);
/* known_calls.c: a function graph's calls, as the kernel or trace-cmd prints them. */
kt_error *kt_take_known_calls(struct kt_walk *walk, const uint32_t *starts, size_t count, size_t *taken);

KT_HOT_INLINE struct kt_span kt_line_between(const char *block, const uint32_t *starts)
{
    return kt_without_returns((struct kt_span){block + starts[0], starts[1] - starts[0] - 1});
}

/*
 * Where one loop stops at a line, the work of the loops before it on the lines after that is lost. So they go
 * only a little further than lines have lately been known in a row.
 */
static inline size_t kt_lines_to_try(size_t reach, size_t count)
{
    return KT_MIN(2 * reach + 4, count);
}

static inline void kt_adjust_reach(size_t *reach, size_t tried, size_t known)
{
    *reach = known < tried ? known + *reach / 4 : KT_MAX(*reach, known);
}

struct kt_known_event {
    struct kt_known_origin *origin;
    const struct kt_known_word *word;
    uint32_t size; /* of the line */
    uint32_t lead; /* of the body's bytes, those before the word */
};

KT_HOT_INLINE bool kt_recall_event(bool wide, struct kt_walk_memo *memo, struct kt_span line,
                                   struct kt_known_event *event, int64_t *time)
{
    const struct kt_known_columns *columns = &memo->events;
    size_t size = columns->origin_size;
    if (KT_UNLIKELY(line.data[size - 1] != ']') && columns->ends_in_bracket) {
        size = kt_first_bit(kt_find64(wide, line.data, ']')) + 1;
        if (size < 8 || size >= KT_KEY_SIZE)
            return false;
    }
    if (KT_UNLIKELY(size + columns->time.size >= line.size ||
                    !kt_recall_digits(wide, &columns->time, line.data + size, time) ||
                    !(event->origin = kt_recall_origin(wide, memo, line.data, size))))
        return false;
    kt_convert_digits(false, time, 1, columns->time.unit, columns->time.base);
    struct kt_span body = kt_span_from(line, size + columns->time.size);
    event->size = (uint32_t)line.size;
    event->lead = KT_UNLIKELY(columns->has_lead) ? (uint32_t)kt_lead_size(wide, body) : 0;
    event->word = kt_recall_word(wide, memo, kt_span_from(body, event->lead));
    return event->word && (!event->lead || event->word->skip || event->word->keeps_lead);
}

/* `line` is where the event's line starts. */
KT_HOT_INLINE struct kt_span kt_known_text(const struct kt_walk_memo *memo, const char *line,
                                           const struct kt_known_event *event)
{
    struct kt_span body =
        kt_span_between(line + event->origin->size - 1 + memo->events.time.size, line + event->size);
    if (KT_LIKELY(!event->lead) || !event->word->keeps_lead)
        return kt_event_text_of(body, event->lead + event->word->skip);
    kt_consume_spaces(&body);
    return body;
}

KT_HOT_INLINE uint64_t kt_known_flags(const struct kt_walk_memo *memo, const char *line,
                                      const struct kt_known_event *event)
{
    const struct kt_known_time *time = &memo->events.time;
    return kt_load64(line + event->origin->size - 1 + time->flags_at, false) & time->flags_mask;
}

#endif

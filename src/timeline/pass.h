/*
 * A pass for an analysis that pairs a start with an end: an interrupt, a system call, a function call. It
 * yields every event of the types that are evidence, with marks that say how the user's selection judges it.
 */
#ifndef KT_TIMELINE_PASS_H
#define KT_TIMELINE_PASS_H

#include "analysis/analysis.h"
#include "timeline/losses.h"
#include "timeline/rows_ahead.h"

/* An event's marks. Higher bits are free for the analysis's own filters. */
enum {
    KT_MISSES_PLACE = 1,  /* time, CPU, task, buffer or --grep, which judge a pair by its start */
    KT_MISSES_EITHER = 2, /* -e or -F, which one of the two must pass */
    KT_MISSES_BOTH = 4,   /* -v, which both must pass */
    KT_FIRST_OWN_MARK = 8,
};

enum kt_outcome { KT_TIMED, KT_ACROSS_GAP, KT_WITHOUT_END, KT_WITHOUT_START, KT_OUTCOME_COUNT };

struct kt_pass {
    kt_trace *trace;
    struct kt_selection *selection;
    struct kt_range window;         /* in which a chosen pair starts */
    struct kt_position first, last; /* the same, for --tail and --limit */

    struct kt_scan *scan;
    struct kt_scratch *scratch;
    struct kt_block block;
    const struct kt_row *row, *end;

    struct kt_losses losses;
    bool hopes_for_no_gaps, met_gap;
    uint64_t open; /* starts that may be chosen, and whose outcome is not known yet */
    uint64_t outcomes[KT_OUTCOME_COUNT];
    uint64_t gaps; /* in the chosen time, CPUs and buffers */
};

/* At first, no type is evidence. Close the pass after an error too. `own` are filters with marks. */
kt_error *kt_pass_open(struct kt_pass *pass, kt_trace *trace, const struct kt_query *query,
                       const struct kt_filter *own, size_t own_count);
void kt_pass_close(struct kt_pass *pass);
/* Makes evidence of the types with these facts. The list ends with KT_FACT_NONE. */
void kt_pass_want(struct kt_pass *pass, const enum kt_fact_kind *kinds);
/* Or of the flagged types; NULL flags them all. */
void kt_pass_want_types(struct kt_pass *pass, const bool *types);
/* Flags the types that the analysis's own filters with this mark name. */
const bool *kt_pass_types(const struct kt_pass *pass, unsigned mark);
/* For pairs that stay on one CPU: the CPUs and buffers that are not selected need not be read. */
void kt_pass_keep_to_streams(struct kt_pass *pass);
/* Chooses the pairs that start from this time, instead. */
void kt_pass_move_window(struct kt_pass *pass, int64_t first);
kt_error *kt_pass_start(struct kt_pass *pass, bool needs_names);

/*
 * Opens a pass for pairs that follow a task, and so need `losses`. Finding those takes a pass of its own
 * where there is no index, so the first attempt hopes that there are none. If it ends with `met_gap`, it must
 * leave the answer alone, and is made again.
 */
typedef kt_error *kt_attempt(struct kt_pass *pass, const struct kt_analysis_request *request,
                             struct kt_answer *answer);
kt_error *kt_pass_run(const struct kt_analysis_request *request, const struct kt_filter *own,
                      size_t own_count, kt_attempt *attempt, struct kt_answer *answer);

kt_error *kt_pass_refill(struct kt_pass *pass);

/* After the last event, or once nothing more can be chosen, `*found` is false. */
KT_HOT_INLINE kt_error *kt_pass_next(struct kt_pass *pass, kt_event *event, bool *found)
{
    if (KT_UNLIKELY(pass->row == pass->end))
        KT_TRY(kt_pass_refill(pass));
    if ((*found = pass->row != pass->end)) {
        kt_fetch_rows_ahead(pass->row, pass->end, 0);
        kt_row_event(pass->row++, pass->scratch, event);
    }
    return NULL;
}

static inline bool kt_marks_choose(unsigned start, unsigned end)
{
    return !((start & (KT_MISSES_PLACE | KT_MISSES_BOTH)) | (end & KT_MISSES_BOTH) |
             (start & end & KT_MISSES_EITHER));
}

/* Notes that a pair has started, and returns the marks to keep with it. */
static inline uint8_t kt_pass_begin(struct kt_pass *pass, const kt_event *start)
{
    pass->open += !(start->marks & KT_MISSES_PLACE);
    return (uint8_t)start->marks;
}

/* Notes how it turned out, and returns whether it is chosen. With no end, give the start's marks twice. */
static inline bool kt_pass_settle(struct kt_pass *pass, unsigned start, unsigned end, enum kt_outcome outcome)
{
    bool is_chosen = kt_marks_choose(start, end);
    pass->open -= outcome != KT_WITHOUT_START && !(start & KT_MISSES_PLACE);
    pass->outcomes[outcome] += is_chosen;
    return is_chosen;
}

/* The outcome of a pair whose ends are both known. */
static inline enum kt_outcome kt_pass_judge(const struct kt_pass *pass, size_t buffer, int64_t start,
                                            int64_t end)
{
    bool is_sound = end >= start && kt_wrapping_sub(end, start) >= 0;
    return is_sound && !kt_losses_touch(&pass->losses, buffer, start, end) ? KT_TIMED : KT_ACROSS_GAP;
}

/* Adds the counts of what was left out. `things` is a plural, such as "calls". */
kt_error *kt_pass_report(const struct kt_pass *pass, const char *things, struct kt_answer *answer);

/* Says so, if there were any. */
kt_error *kt_report_gaps(uint64_t gaps, struct kt_answer *answer);

/* Whether the trace has an event with one of these facts. It reads up to the first. */
kt_error *kt_find_events(kt_trace *trace, const enum kt_fact_kind *kinds, bool *found);
/* If not, fails with "the trace has no `lacking`". */
kt_error *kt_require_events(kt_trace *trace, const enum kt_fact_kind *kinds, const char *lacking);

static inline size_t kt_buffer_index(const struct kt_stream *stream)
{
    return stream->source->first_buffer + stream->buffer;
}

/* Stands for a task in one buffer. The idle task, and one that is not known, are one for each CPU. */
static inline uint64_t kt_task_key(const struct kt_stream *stream, int32_t pid)
{
    uint64_t task = pid > 0 ? (uint32_t)pid : (uint64_t)1 << 32 | (uint32_t)stream->cpu;
    return (uint64_t)kt_buffer_index(stream) << 33 | task;
}

#endif

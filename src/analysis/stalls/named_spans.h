/*
 * The spans that people think in, such as a frame or a request: a program's markers, or on request its system
 * calls, a periodic task's activations, or the time between two events. This gives them all one shape.
 */
#ifndef KT_ANALYSIS_STALLS_NAMED_SPANS_H
#define KT_ANALYSIS_STALLS_NAMED_SPANS_H

#include "analysis/hist/pairs.h"
#include "base/text/pattern.h"

/* clang-format off */
#define KT_SPAN_KIND_OPTIONS \
    {KT_SETTING, "syscalls", NULL, "the spans are system calls, in place of markers"}, \
    {KT_SETTING, "activations", NULL, "or each task's work from one sleep on a timer to the next"}, \
    {KT_SETTING, "start", "EXPR", "or the time from an event that passes this filter,"}, \
    {KT_SETTING, "end", "EXPR", "to the next that passes this one"}, \
    {KT_SETTING, "key", "FIELDS", "and has the same values in these fields; A=B if their names differ"}
/* clang-format on */

struct kt_named_span {
    struct kt_time_span span;
    struct kt_span name;
    const char *kind; /* marker, async, syscall, activation or pair */
    struct kt_time_split split;
    uint32_t depth;
    int32_t ended_by; /* the pid of the task that ended it, if another may have; else 0 */
};

struct kt_span_source;
/* It gets all of them, on the calling thread, and chooses by the subject and the glob itself. */
typedef kt_error *kt_named_span_handler(struct kt_span_source *source, const struct kt_named_span *span);

/* A zeroed struct may be closed. */
struct kt_span_source {
    struct kt_pass pass;
    const struct kt_analysis_request *request;
    kt_named_span_handler *handle;
    const char *glob; /* the setting "span", or NULL */
    struct kt_pattern *pattern;
    struct kt_matcher matcher;
    struct kt_hist hist;
    struct kt_pair_keys keys;
    struct kt_buffer name;
};

/* The request must outlive it. */
kt_error *kt_span_source_open(struct kt_span_source *source, kt_trace *trace,
                              const struct kt_analysis_request *request, struct kt_answer *answer,
                              kt_named_span_handler *handle);
void kt_span_source_close(struct kt_span_source *source);
/* Its data is the source. The caller may add to it. */
struct kt_subscription kt_span_subscription(struct kt_span_source *source);
/* Whether the settings ask for other spans than markers. */
bool kt_asks_for_span_kind(const struct kt_analysis_request *request);
/* After the pass: an error that says what to record, if the trace cannot have any. */
kt_error *kt_span_source_check(const struct kt_span_source *source);

static inline bool kt_span_matches(struct kt_span_source *source, struct kt_span name)
{
    return !source->pattern || kt_pattern_matches(source->pattern, name, &source->matcher);
}

/* Appends the name with a '*' for each number, so that "frame 12" and "frame 13" are of one kind. */
void kt_put_name_pattern(struct kt_buffer *out, struct kt_span name);

#endif

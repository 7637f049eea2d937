/*
 * The spans in which a buffer may lack events. A gap shows only once it is over, but a task can move to its
 * CPU and back meanwhile, so whoever follows a task has to know them in advance.
 */
#ifndef KT_TIMELINE_LOSSES_H
#define KT_TIMELINE_LOSSES_H

#include "engine/query/query.h"

/* From a stream's last event before a gap to its first after it. Neither end is included. */
struct kt_loss {
    size_t buffer;
    int64_t after, before;
};

/* By buffer, then by time; none overlap. */
struct kt_losses {
    KT_VECTOR(struct kt_loss) spans;
};

/* A full buffer that refuses events leaves no gap, so each CPU may lack events after its last. */
bool kt_trace_refused_events(const kt_trace *trace);
/* A trace that has an index and no gaps is not read. */
kt_error *kt_losses_find(kt_trace *trace, struct kt_losses *losses);
void kt_losses_free(struct kt_losses *losses);
bool kt_losses_search(const struct kt_losses *losses, size_t buffer, int64_t start, int64_t end);

/* Whether events of the buffer may be missing between two times. */
static inline bool kt_losses_touch(const struct kt_losses *losses, size_t buffer, int64_t start, int64_t end)
{
    return KT_UNLIKELY(losses->spans.count) && kt_losses_search(losses, buffer, start, end);
}

/* Damage in a lane that mixes streams may have hit any of them. */
static inline bool kt_gap_hits(const kt_event *gap, const struct kt_stream *stream)
{
    return gap->stream == stream ||
           (gap->stream->source == stream->source && gap->stream->lane == stream->lane &&
            (gap->gap->damage || gap->stream->cpu < 0));
}

#endif

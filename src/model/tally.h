/* How many events one source has: by type, by stream and by task. */
#ifndef KT_ENGINE_TALLY_H
#define KT_ENGINE_TALLY_H

#include "base/pid_table.h"
#include "model/event.h"

struct kt_stream_tally {
    uint64_t events;
    int64_t first, last;               /* its earliest and latest time, if it has events */
    uint64_t lost;                     /* in the gaps that have a count */
    uint64_t gaps, uncounted, damaged; /* all gaps; losses with no count; damaged places */
};

struct kt_task_tally {
    int32_t pid;
    uint64_t events;
    const char *name; /* its last, or NULL */
};

struct kt_tally {
    const struct kt_source *source;
    bool skips_tasks; /* set by a reader that has no use for them */
    uint64_t *by_type;
    struct kt_stream_tally *by_stream;
    KT_VECTOR(struct kt_task_tally) tasks;
    struct kt_pid_table task_of_pid; /* of uint32_t: an index into `tasks`, plus one */
};

kt_error *kt_tally_init(struct kt_tally *tally, const struct kt_source *source);
void kt_tally_free(struct kt_tally *tally);

/* Made if it is new, and valid until the next call. NULL if memory ran out. */
struct kt_task_tally *kt_tally_task(struct kt_tally *tally, int32_t pid);
void kt_stream_tally_add(struct kt_stream_tally *stream, uint64_t events, int64_t first, int64_t last);
void kt_stream_tally_add_gap(struct kt_stream_tally *stream, const struct kt_gap *gap);
void kt_stream_tally_merge(struct kt_stream_tally *sum, const struct kt_stream_tally *stream);
/* An event or a gap. */
kt_error *kt_tally_add(struct kt_tally *tally, const kt_event *event);
/* The sum over its streams, added to `sum`. */
void kt_tally_sum(const struct kt_tally *tally, struct kt_stream_tally *sum);

#endif

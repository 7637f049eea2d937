/*
 * Drives a scheduler model for each source over a trace, or over just enough of it to answer for a window:
 * from the checkpoint before it, until all that began in it has ended. The listener hears the same of that
 * window as in a whole pass, and more besides, which it must filter.
 */
#ifndef KT_OLD_TIMELINE_REPLAY_H
#define KT_OLD_TIMELINE_REPLAY_H

#include "timeline/old/checkpoints.h"
#include "timeline/old/sched_hook.h"
#include "timeline/old/subject.h"

#define KT_FACT_BIT(kind) ((uint64_t)1 << (kind))
#define KT_EVERY_EVENT UINT64_MAX

struct kt_replay_options {
    int64_t from, to; /* `to` is excluded */
    struct kt_sched_listener listener;
    /* Gets the events with these facts, each before its model does. It shares the listener's data. */
    uint64_t facts;
    kt_error *(*event)(const kt_event *event, struct kt_sched *sched, void *data);
    bool hears_gaps;  /* they come to `event` too, with no type */
    bool needs_names; /* of those events' tasks */
    /*
     * Optional: gets every row before anything else does, with its note or NULL. Each chunk's first event
     * from `from` on, and its last, are then rows too, and the chunk can be read between the two.
     */
    kt_error *(*row)(const struct kt_row *row, const struct kt_sched_event *note, void *data);
    /*
     * Optional: forgets all that was heard. Gaps must be known in advance, which takes a pass of its own
     * where there is no index. With this, the replay hopes for none, and starts again if it was wrong.
     */
    void (*forget)(void *data);
};

struct kt_replay {
    struct kt_subject *subject;
    struct kt_replay_options options;
    struct kt_summary totals; /* of the whole trace; complete once the replay has ended */
    int64_t time;             /* that it has reached */
    bool has_ended;

    struct kt_sched **models; /* for each source */
    struct kt_coverage coverage;
    size_t steps_taken;
    bool is_hoping;
    struct kt_checkpoints checkpoints;
    uint64_t blocks_unsaved;
    struct kt_selection *evidence;
    struct kt_note_taker note_taker;
    struct kt_scan *scan;
    struct kt_block block;
};

/* Close it after an error too. The tasks that the listener has given data last until then. */
kt_error *kt_replay_open(struct kt_replay *replay, struct kt_subject *subject,
                         const struct kt_replay_options *options);
void kt_replay_close(struct kt_replay *replay);
/* Takes the next block of events. */
kt_error *kt_replay_step(struct kt_replay *replay);
/* Opens it, and takes every step. */
kt_error *kt_replay_run(struct kt_replay *replay, struct kt_subject *subject,
                        const struct kt_replay_options *options);

/* Once it has ended: whether the trace has events with this fact. */
bool kt_replay_has(const struct kt_replay *replay, enum kt_fact_kind kind);
/* An error that says what to record, unless the trace has switches. */
kt_error *kt_replay_require_switches(const struct kt_replay *replay, const char *command);
/* The part of the subject's time in which the source has events, or with NULL, the trace. */
int64_t kt_replay_duration(const struct kt_replay *replay, const struct kt_source *source);

/* A selection of just the types with these facts; NULL for KT_EVERY_EVENT. */
kt_error *kt_select_facts(kt_trace *trace, uint64_t facts, struct kt_selection **selection);

#endif

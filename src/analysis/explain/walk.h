/* What the parts of the walk along a critical path share. */
#ifndef KT_ANALYSIS_EXPLAIN_WALK_H
#define KT_ANALYSIS_EXPLAIN_WALK_H

#include "analysis/explain/explain.h"

/* One task's stay in one state, as far as it is on the path. */
struct kt_path_walk {
    struct kt_explanation *explanation;
    const struct kt_evidence *evidence;
    uint32_t machine;
    struct kt_path_step *step;
    const struct kt_kept_span *state;
    const struct kt_kept_span *slice; /* that is being charged, of the CPU that the task waits for */
    int32_t cpu;
    bool is_counted; /* the slice has been */
    /* The last lock that the task spun on. */
    const struct kt_kept_span *lock;
    struct kt_who holder;
    /* For the stay's row in the path. */
    const struct kt_charge *largest;
    int64_t largest_time;
};

static inline struct kt_stall_cause kt_cause_of(enum kt_cause_kind kind, enum kt_cause_detail detail,
                                                struct kt_who task, const char *name)
{
    return (struct kt_stall_cause){kind, detail, task, task.priority, -1, name, KT_NOBODY, 0, 0};
}

static inline struct kt_kept_list kt_walk_list(const struct kt_path_walk *walk, enum kt_list_kind kind,
                                               int32_t id, int64_t from)
{
    return kt_evidence_list(walk->evidence, walk->machine, kind, id, from);
}

/* causes.c */

/* The one that is like this, which is made if it is new. NULL if memory ran out. */
struct kt_path_step *kt_step_like(struct kt_explanation *explanation, struct kt_path_step like);
/* The cause's names need not last. `beside` may be NULL. */
kt_error *kt_charge(struct kt_path_walk *walk, struct kt_stall_cause cause, const struct kt_path_step *beside,
                    int64_t from, int64_t to);
kt_error *kt_add_path_row(struct kt_path_walk *walk, int64_t from, int64_t to);

/* A part of the time, and the span of a list that it lies in, or NULL. */
typedef kt_error *kt_part_handler(struct kt_path_walk *walk, const struct kt_kept_span *inside, int64_t from,
                                  int64_t to);
/* Divides the time by the spans of a list. */
kt_error *kt_divide(struct kt_path_walk *walk, enum kt_list_kind kind, int32_t id, int64_t from, int64_t to,
                    kt_part_handler *handle);
/* For a piece of KT_INTERRUPTS. */
kt_error *kt_charge_interrupt(struct kt_path_walk *walk, const struct kt_kept_span *piece, int64_t from,
                              int64_t to);
/* With the name that the evidence has for it. */
struct kt_who kt_who_is(const struct kt_path_walk *walk, int32_t pid, int64_t time);

/* running.c */
kt_error *kt_walk_running(struct kt_path_walk *walk, int64_t from, int64_t to);

/* runnable.c. `delay` is the whole of it, of which the path has these times. */
kt_error *kt_walk_runnable(struct kt_path_walk *walk, const struct kt_stall *delay, int64_t from, int64_t to);

/* throttling.c */

struct kt_throttling {
    enum kt_cause_detail by; /* KT_NO_DETAIL if there was none */
    int64_t from, to;
};

/* In this part of a delay, the task was queued on the walk's CPU. Its wake-up was complete at `queued_at`. */
struct kt_throttling kt_find_throttling(const struct kt_path_walk *walk, const struct kt_stall *delay,
                                        int64_t from, int64_t to, int64_t queued_at);

/* path.c */

/* The step of this wait of the walk's task. NULL if memory ran out. */
struct kt_path_step *kt_step_of_wait(const struct kt_path_walk *walk, struct kt_path_step *parent,
                                     const struct kt_kept_span *state);

#endif

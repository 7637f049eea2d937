/*
 * One window of time on its way through the timeline. It takes three steps:
 *
 *  1. Any thread merges its events, and gives each task that they name a *slot*.
 *  2. In order, one window at a time, the global model passes from the window's start to its end.
 *  3. Any thread interprets the events, and the subscriber gets the spans.
 *
 * With few threads, step 2 interprets every event and step 3 has nothing left to do. With many, step 2 would
 * hold them all up, so it takes a *shortcut*. Most events leave no trace in the state at the window's end: a
 * task's switch-in settles all that came before it. Step 1 picks out the rest, step 2 shows the global model
 * only those, and step 3 starts from a copy of the state at the window's start. Both run the same handlers.
 * Wherever something irregular makes the shortcut doubtful, the window does without it.
 */
#ifndef KT_TIMELINE_PASS_WINDOW_H
#define KT_TIMELINE_PASS_WINDOW_H

#include "engine/scan/scan.h"
#include "timeline/model.h"

/* What step 1 leaves for the shortcut. */
struct kt_shortcut {
    bool is_possible;
    KT_VECTOR(uint32_t) shown; /* the events that the global model needs */
    KT_VECTOR(struct kt_tracked_task) tasks;
    KT_VECTOR(struct kt_tracked_cpu) cpus;
    KT_VECTOR(struct kt_tracked_event) events;
};

struct kt_timeline_window {
    struct kt_window window;
    KT_VECTOR(struct kt_merged_event) events;
    KT_VECTOR(kt_event) whole;
    KT_VECTOR(struct kt_row) gaps;
    KT_VECTOR(uint64_t) keys; /* of the tasks, by slot */
    struct kt_map slot_of;    /* by key, plus one */
    KT_VECTOR(struct kt_task *) slots;
    struct kt_position end; /* where a pass would go on after it; KT_START if that cannot be said */

    struct kt_shortcut shortcut;
    struct kt_model model; /* for step 3 */
    KT_VECTOR(struct kt_task) tasks;
    bool has_step_3;

    bool is_dropped, is_last; /* the pass was over before it; or is, with it */
    struct kt_window_findings findings;
    struct kt_ended_tasks ended;
    void *part; /* the subscriber's */
};

/* merge.c. Only the events from `from` and before `to` are taken. */
kt_error *kt_window_merge(struct kt_timeline_window *window, const struct kt_timeline_setup *setup,
                          struct kt_worker *worker, int64_t from, int64_t to);

/* shortcut.c */

/* In step 1. */
kt_error *kt_shortcut_find(struct kt_timeline_window *window, const struct kt_timeline_setup *setup);
/* In step 2, once the slots are the global model's tasks: whether its state is what step 1 took it to be. */
bool kt_shortcut_fits(const struct kt_timeline_window *window, const struct kt_model *model);
kt_error *kt_shortcut_take(const struct kt_timeline_window *window, struct kt_model *model);
void kt_shortcut_free(struct kt_shortcut *shortcut);

/* window.c */

/* Step 1 needs this first. */
kt_error *kt_window_prepare(struct kt_timeline_window *window, const struct kt_timeline_setup *setup,
                            bool tries_shortcut);
/* Step 2. `ordered` is the listener with only the callbacks of the kinds that the global model alone follows.
 */
kt_error *kt_window_advance(struct kt_timeline_window *window, struct kt_model *model,
                            const struct kt_listener *listener, const struct kt_listener *ordered,
                            unsigned worker);
/* Step 3. */
kt_error *kt_window_interpret(struct kt_timeline_window *window, const struct kt_listener *listener,
                              unsigned worker);
void kt_timeline_window_free(struct kt_timeline_window *window, const struct kt_subscription *subscription);

/* copies.c: an event that several buffers of a machine hold counts once. */

struct kt_copies {
    struct kt_recent_events *cpus; /* by index; NULL if no machine has several buffers */
    struct kt_kind_owner *owners;  /* for each machine and kind */
};

kt_error *kt_copies_init(struct kt_copies *copies, const struct kt_machines *machines);
void kt_copies_free(struct kt_copies *copies);
/* In step 2. If it drops events, the window can take no shortcut. */
void kt_drop_copies(struct kt_copies *copies, const struct kt_timeline_setup *setup,
                    struct kt_timeline_window *window);

#endif

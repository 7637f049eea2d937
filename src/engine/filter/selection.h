/* A list of filters, compiled for one trace. It does not change once made, so any thread may use it. */
#ifndef KT_ENGINE_FILTER_SELECTION_H
#define KT_ENGINE_FILTER_SELECTION_H

#include "engine/filter/condition.h"
#include "engine/trace.h"

#include <kestrace/view.h>

#define KT_MARK_COUNT 8

enum kt_verdict { KT_DROP, KT_KEEP, KT_DEPENDS };

/* Both ends are included. */
struct kt_range {
    int64_t first, last;
};

/* The filters that share a mark. */
struct kt_layer {
    uint8_t mark;
    bool *types, *streams;                  /* which may pass, across the trace */
    const struct kt_condition **conditions; /* for each type; NULL for none */
    KT_VECTOR(struct kt_range) pids;
    KT_VECTOR(const struct kt_pattern *) task_globs, searches;
    int64_t first_time, last_time;
    bool tests_every_event;
};

struct kt_selection {
    atomic_uint holders;
    struct kt_conditions store;
    size_t layer_count;
    struct kt_layer layers[1 + KT_MARK_COUNT]; /* the first drops events; the rest mark them */
    bool tests_names;
};

/* With no filters, the selection is NULL, which every call here takes for "all events". */
kt_error *kt_selection_compile(kt_trace *trace, const struct kt_filter *filters, size_t count,
                               struct kt_selection **selection);
struct kt_selection *kt_selection_hold(struct kt_selection *selection);
void kt_selection_release(struct kt_selection *selection);

enum kt_verdict kt_selection_verdict(const struct kt_selection *selection, const kt_type *type);
/* These add to `marks`, and return whether the event is kept. The first makes the tests that need no task
 * name. */
bool kt_selection_test(const struct kt_selection *selection, const kt_event *event, uint8_t *marks);
bool kt_selection_test_names(const struct kt_selection *selection, const kt_event *event, uint8_t *marks);
/* The marks of any event, kept or not. */
unsigned kt_selection_marks(const struct kt_selection *selection, const kt_event *event);

#endif

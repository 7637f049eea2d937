/* A query from Python, compiled for one pass over its trace. */
#ifndef KT_PYTHON_PASS_H
#define KT_PYTHON_PASS_H

#include "native/trace.h"

#include "engine/query/query.h"

/* In the order of GAP_POLICIES in _selection.py. */
enum gap_policy { GAPS_IGNORE, GAPS_WARN, GAPS_RAISE, GAPS_YIELD };

/* A zeroed struct is closed. */
struct pass {
    struct handle *handle;
    struct kt_results results;
    struct kt_arena arena;
    enum gap_policy gaps;
};

/* For the public calls, from a tuple of kinds and texts. False with an exception; free the view then too. */
bool make_view(kt_trace *trace, PyObject *filters, kt_view **view);

/* False with an exception. Close the pass then too. */
bool pass_open(struct pass *pass, PyObject *trace, PyObject *query);
/* Release its blocks first. It needs no GIL. */
void pass_close(struct pass *pass);

static inline bool pass_may_select(const struct pass *pass, const kt_type *type)
{
    return (!pass->results.types || pass->results.types[kt_type_id(type)]) &&
           kt_selection_verdict(pass->results.selection, type) != KT_DROP;
}

/* Whether this gap is the one that the pass warns of. Damage has notices of its own. */
static inline bool pass_warns_of(struct pass *pass, const kt_event *gap)
{
    bool warns = pass->gaps == GAPS_WARN && !gap->gap->damage;
    pass->gaps = warns ? GAPS_IGNORE : pass->gaps;
    return warns;
}

#endif

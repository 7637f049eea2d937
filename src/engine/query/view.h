/* What a cursor needs of a view. */
#ifndef KT_ENGINE_QUERY_VIEW_H
#define KT_ENGINE_QUERY_VIEW_H

#include "engine/filter/selection.h"

struct kt_view {
    kt_trace *trace;
    pthread_mutex_t lock;
    KT_VECTOR(struct kt_filter) filters;
    struct kt_selection *selection;
    atomic_uint version; /* goes up with every change */
};

/* Its selection now, held for the caller. */
struct kt_selection *kt_view_selection(kt_view *view, unsigned *version);

#endif

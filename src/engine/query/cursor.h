/* A cursor is a position. A scan runs from there, in the direction of the last step, until something changes.
 */
#ifndef KT_ENGINE_QUERY_CURSOR_H
#define KT_ENGINE_QUERY_CURSOR_H

#include "engine/query/fetch.h"
#include "engine/query/view.h"

#include <kestrace/cursor.h>

struct kt_cursor {
    kt_trace *trace;
    kt_view *view;
    struct kt_selection *selection;
    unsigned version;
    struct kt_position position;

    struct kt_scan *scan;
    bool is_scanning, backwards;
    struct kt_block block;
    size_t next_row;

    struct kt_fetcher *fetcher;
    kt_event event;
    struct kt_arena strings; /* of the last columns loaded */
};

#endif

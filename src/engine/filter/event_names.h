/* Finds the event types that a user names. Both calls set the flags of those types, and fail if a name fits
 * none. */
#ifndef KT_ENGINE_FILTER_EVENT_NAMES_H
#define KT_ENGINE_FILTER_EVENT_NAMES_H

#include "engine/trace.h"

/* A comma list of `name`, `system:name` or `system`, each of which may be a glob. */
kt_error *kt_match_events(const kt_trace *trace, const char *text, bool *named);
/* The part of a trace-cmd filter before its colon. `expression` is what follows, with NULL data if nothing
 * does. */
kt_error *kt_match_filter_events(const kt_trace *trace, struct kt_span text, bool *named,
                                 struct kt_span *expression);

#endif

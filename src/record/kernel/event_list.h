/* The events that the running kernel offers, and the patterns that users choose them by. */
#ifndef KT_RECORD_KERNEL_EVENT_LIST_H
#define KT_RECORD_KERNEL_EVENT_LIST_H

#include "record/kernel/tracefs.h"

struct kt_offered_event {
    const char *system, *name;
    const char *folder;  /* below an instance's */
    bool can_be_enabled; /* ftrace's own come from tracers and markers instead */
    bool is_named;       /* by the last pattern */
};

/* By system and name. Its texts are in the tracefs's arena. A zeroed struct is empty. */
struct kt_event_list {
    KT_VECTOR(struct kt_offered_event) events;
};

kt_error *kt_event_list_load(struct kt_event_list *list, struct kt_tracefs *tracefs);
void kt_event_list_free(struct kt_event_list *list);

/*
 * Sets `is_named` by a comma list of name, system, system:name, system/name, globs of these, or "all". A
 * pattern that names nothing is an error, unless it is `optional`.
 */
kt_error *kt_event_list_match(struct kt_event_list *list, const char *patterns, bool optional);

#endif

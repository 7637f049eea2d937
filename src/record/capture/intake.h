/*
 * What happens to pages between the kernel and the journal. Each is surveyed. Nearly all then pass as they
 * are; one that holds the recorder's own work, or that a marker from the main buffer or a user stack belongs
 * in, is encoded afresh.
 */
#ifndef KT_RECORD_CAPTURE_INTAKE_H
#define KT_RECORD_CAPTURE_INTAKE_H

#include "record/capture/cpu_reader.h"
#include "record/capture/markers.h"
#include "record/capture/own_events.h"
#include "record/capture/stacks/user_stacks.h"

struct kt_intake {
    struct kt_metadata *metadata;
    struct kt_markers *markers;
    uint8_t *own_roles;                 /* NULL if the recorder's events stay */
    struct kt_user_stacks *user_stacks; /* or NULL */
};

/* For one reader. A zeroed struct is ready, and takes no markers. */
struct kt_cpu_intake {
    bool follows_loss; /* its first page does, though the kernel will not say so */
    bool takes_markers;
    struct kt_event_queue markers;
    struct kt_cpu_stacks *stacks; /* or NULL */
    struct kt_own_state own;
    int64_t latest; /* the time of the last event that was passed on */
    uint64_t lost_markers;
};

struct kt_intake_result {
    struct kt_span pages;
    uint64_t events;
};

/*
 * For each take of a reader, also one that got no pages. The result is `pages` itself, or lies in `scratch`.
 * It may be empty.
 */
kt_error *kt_intake_pass(const struct kt_intake *intake, struct kt_cpu_intake *cpu,
                         struct kt_cpu_reader *reader, struct kt_span pages, struct kt_buffer *scratch,
                         struct kt_intake_result *result);

#endif

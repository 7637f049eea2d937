/*
 * The one walk that the recorder makes over every fresh page. It must cost next to nothing, so it only counts
 * the events, notes their ids, and says whether the page needs a closer look.
 */
#ifndef KT_RECORD_CAPTURE_SURVEY_H
#define KT_RECORD_CAPTURE_SURVEY_H

#include "record/capture/records.h"

#include <stdatomic.h>

/* What is known of an id. Only the first bit changes once pages are being surveyed. */
enum {
    KT_ID_SEEN = 1,
    KT_ID_WATCHED = 2, /* the table of tasks wants these events */
};

struct kt_survey {
    _Atomic uint8_t *ids;
    atomic_bool has_news; /* an id has been seen for the first time */
    /* The recorder's threads have their pids among these. */
    uint32_t first_own_pid, own_pid_count;
};

struct kt_page_findings {
    uint32_t events;
    bool has_watched, may_have_own;
};

/* `data` is a page's, after its header. Any thread may call. */
struct kt_page_findings kt_survey_page(struct kt_survey *survey, struct kt_span data);

#endif

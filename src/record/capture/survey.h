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

#define KT_OWN_THREAD_LIMIT 40
#define KT_PID_HINTS 1024

struct kt_capture_survey {
    _Atomic uint8_t *ids;
    _Atomic uint32_t seen_count;
    atomic_bool has_news; /* an id has been seen for the first time */

    /* The recorder's threads, if its own events are to be left out. */
    int32_t own_pids[KT_OWN_THREAD_LIMIT];
    size_t own_count;
    bool may_be_own[KT_PID_HINTS]; /* by the pid's low bits */
};

struct kt_page_findings {
    uint32_t events;
    bool has_watched, has_own;
};

void kt_survey_add_own_pid(struct kt_capture_survey *survey, int32_t pid);
bool kt_survey_is_own(const struct kt_capture_survey *survey, int32_t pid);
/* Returns whether the id is watched. Any thread may call. */
bool kt_survey_note_id(struct kt_capture_survey *survey, uint16_t id);
/* `data` is a page's, after its header. Any thread may call. */
struct kt_page_findings kt_survey_page(struct kt_capture_survey *survey, struct kt_span data);

#endif

/* A survey's totals by stream and by task, so that they need no second pass. */
#ifndef KT_TEXT_SURVEY_COUNTS_H
#define KT_TEXT_SURVEY_COUNTS_H

#include "formats/text/survey/catalogue.h"

#define KT_PID_COUNTERS 1024

/* One thread's. A zeroed struct is empty. */
struct kt_text_counts {
    KT_VECTOR(struct kt_stream_tally) streams;
    struct kt_map tasks;
    /* Recent keys of that map share these. */
    struct kt_pid_counter {
        uint64_t key, events;
    } counters[KT_PID_COUNTERS];
};

struct kt_block_times {
    int64_t earliest, latest; /* INT64_MAX and INT64_MIN if it has none */
    bool steps_back;
};

kt_error *kt_text_counts_add(struct kt_text_counts *counts, const struct kt_batch *batch,
                             struct kt_block_times *times);
/* Adds them to the catalogue's streams and tasks. */
kt_error *kt_text_counts_hand_in(struct kt_text_counts *counts, struct kt_text_file *text);
void kt_text_counts_free(struct kt_text_counts *counts);

#endif

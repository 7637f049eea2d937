/* The settings "start", "end" and "key", which say which two events the user wants paired. */
#ifndef KT_ANALYSIS_HIST_PAIRS_H
#define KT_ANALYSIS_HIST_PAIRS_H

#include "analysis/hist/hist.h"
#include "analysis/pass.h"

/* A zeroed struct is ready. */
struct kt_pair_keys {
    struct kt_operands of[2]; /* the start, and the end */
    bool needs_names, has_seen[2];
};

/* Also opens the pass. Free the keys after an error too. */
kt_error *kt_pair_keys_open(struct kt_pair_keys *keys, struct kt_hist *hist, struct kt_pass *pass);
/* For the subscription's pair_key(). */
kt_error *kt_pair_keys_put(struct kt_pair_keys *keys, const kt_event *event, bool is_end,
                           struct kt_buffer *out);
/* After the pass: an error if the trace lacks one of the two events altogether. */
kt_error *kt_pair_keys_check(const struct kt_pair_keys *keys, const struct kt_analysis_request *request);
void kt_pair_keys_free(struct kt_pair_keys *keys);

#endif

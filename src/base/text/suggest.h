/* Finds the known name nearest to a misspelt one. */
#ifndef KT_BASE_TEXT_SUGGEST_H
#define KT_BASE_TEXT_SUGGEST_H

#include "base/error.h"

struct kt_suggestion {
    struct kt_span wanted;
    const char *best;
    size_t distance;
};

/* Keeps `candidate`, which must outlive the suggestion, if it is the nearest so far. */
void kt_suggest(struct kt_suggestion *suggestion, const char *candidate);
/* The best candidate, or NULL if it is too unlike to have been meant. */
const char *kt_likely_meant(const struct kt_suggestion *suggestion);
/* The error "no WHAT 'wanted'", with "; did you mean 'best'?" if that is likely. */
KT_NEW_ERROR kt_error *kt_fail_unknown(const struct kt_suggestion *suggestion, const char *what);

#endif

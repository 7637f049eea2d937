/* Regular expressions and globs. A compiled pattern serves any number of threads, each with its own matcher.
 */
#ifndef KT_BASE_TEXT_PATTERN_H
#define KT_BASE_TEXT_PATTERN_H

#include "base/error.h"

enum kt_syntax {
    KT_SYNTAX_PERL,
    KT_SYNTAX_BASIC,       /* POSIX's, blind to case, as in trace-cmd's filters */
    KT_SYNTAX_WHOLE_BASIC, /* the same, but it must match all of the text */
    KT_SYNTAX_GLOB,        /* must match all of the text */
};

struct kt_pattern;

struct kt_matcher {
    void *state;
    bool gave_up; /* on a text that would have taken too long */
    bool lacked_memory;
};

kt_error *kt_pattern_compile(struct kt_span text, enum kt_syntax syntax, struct kt_pattern **pattern);
void kt_pattern_free(struct kt_pattern *pattern);
bool kt_pattern_matches(const struct kt_pattern *pattern, struct kt_span text, struct kt_matcher *matcher);
/* Allocates now what the first match would. */
bool kt_matcher_prepare(struct kt_matcher *matcher);
void kt_matcher_free(struct kt_matcher *matcher);

#endif

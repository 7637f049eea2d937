/*
 * Sums up any number of spans in bounded memory: the longest of them, and for each name, numbers in it aside,
 * their lengths and a sample from which a typical one is taken.
 */
#ifndef KT_ANALYSIS_STALLS_SURVEY_H
#define KT_ANALYSIS_STALLS_SURVEY_H

#include "analysis/stalls/named_spans.h"

/* Past this many names, spans with new ones are counted together, and have no usual length. */
#define KT_SPAN_NAME_LIMIT 10000

/* A copy that outlives the timeline. Its span's task has no name but `comm`. */
struct kt_listed_span {
    struct kt_time_span span;
    char comm[KT_TASK_NAME_SIZE];
    char *name;
    const char *kind;
    struct kt_time_split split;
    uint32_t depth;
    int32_t ended_by;
    struct kt_span_group *group;
};

struct kt_span_list {
    KT_VECTOR(struct kt_listed_span) spans;
    int64_t floor; /* of a list of the longest: none shorter can be among them */
};

struct kt_span_group {
    struct kt_span_group *same_hash;
    const struct kt_machine *machine;
    struct kt_distribution lengths; /* the exact ones */
    int64_t median;                 /* after the pass */
    int64_t first, last;            /* of their starts */
    uint64_t inexact;
    int64_t longest_inexact;
    struct kt_time_split split; /* of the exact ones together, if it is known for all */
    struct kt_span_list sample, longest;
    uint64_t stride; /* of the sample */
    char pattern[];  /* empty for those past the limit */
};

/* Set the limits once it is open. A zeroed struct may be freed. */
struct kt_span_survey {
    struct kt_span_source source;
    size_t keeps, keeps_of_each; /* how many of the longest; overall only of those that match the glob */
    const int64_t *at;           /* if it is set, only spans that hold this time are listed */
    int64_t limit;               /* of the gate, or -1 */

    KT_VECTOR(struct kt_span_group *) groups;
    struct kt_map by_hash;
    struct kt_span_list longest;
    uint64_t outcomes[KT_OUTCOME_COUNT], over_limit; /* of those that match the glob */
    struct kt_buffer pattern;
    /* Spans of one name tend to come in runs. */
    struct kt_span_group *last_group;
};

kt_error *kt_span_survey_open(struct kt_span_survey *survey, kt_trace *trace,
                              const struct kt_analysis_request *request, struct kt_answer *answer);
/* With a subscription that kt_span_subscription() gave for its source. It sorts the lists. */
kt_error *kt_span_survey_run(struct kt_span_survey *survey, struct kt_subscription subscription);
/* For a subscription's own reset(), which must call it. */
kt_error *kt_span_survey_reset(void *survey);
void kt_span_survey_free(struct kt_span_survey *survey);

/* For qsort(): the longest first. */
int kt_compare_listed_spans(const void *a, const void *b);

/* A time that was rounded to a microsecond may lie this far before the start that it stands for. */
#define KT_ROUNDING 1000

static inline bool kt_span_holds(const struct kt_time_span *span, int64_t time)
{
    return span->end >= time && (span->start <= time || (uint64_t)span->start - (uint64_t)time < KT_ROUNDING);
}

/* Copies the span into the list, which must then be sorted. */
kt_error *kt_span_list_add(struct kt_span_list *list, const struct kt_named_span *span,
                           struct kt_span_group *group);
/* The group of this name, which is made if it is new. */
kt_error *kt_span_group_of(struct kt_span_survey *survey, const struct kt_machine *machine,
                           struct kt_span name, struct kt_span_group **group);
/* The one of its sample that is nearest to the median; NULL if there are too few to tell. */
const struct kt_listed_span *kt_typical_span(const struct kt_span_group *group);

/* survey_cache.c: runs the survey, or takes from the cache enough of it to find the span that it asks for. */
kt_error *kt_span_survey_recall(struct kt_span_survey *survey);

#endif

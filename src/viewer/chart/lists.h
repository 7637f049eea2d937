/* What a chart's first pass notes beside its tracks: the worst delays and samples, the tasks and the gaps. */
#ifndef KT_VIEWER_CHART_LISTS_H
#define KT_VIEWER_CHART_LISTS_H

#include "viewer/chart/chart.h"

/* One thread's. A zeroed struct is empty. */
struct kt_delay_list {
    struct kt_map of_task; /* to a place among the worst, plus one */
    KT_VECTOR(struct kt_worst_delay) worst;
    uint64_t inexact;
};

/* If the delay is its task's worst so far, `worst` lacks only the name. Otherwise it is NULL. */
kt_error *kt_delay_list_offer(struct kt_delay_list *list, const struct kt_delay *delay,
                              struct kt_worst_delay **worst);
void kt_delay_list_free(struct kt_delay_list *list);
kt_error *kt_chart_add_delays(struct kt_chart *chart, const struct kt_delay_list *list);

kt_error *kt_chart_add_sample(struct kt_chart *chart, const struct kt_latency_sample *sample);
/* Puts the lists in order, and adds what the trace lacks. */
kt_error *kt_chart_finish_lists(struct kt_chart *chart, const struct kt_coverage *coverage);

#endif

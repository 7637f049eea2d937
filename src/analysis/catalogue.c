#include "analysis/funcs/funcs.h"
#include "analysis/hist/hist.h"
#include "analysis/reports/reports.h"
#include "analysis/stalls/stalls.h"
#include "base/text/suggest.h"

const struct kt_provider *const kt_providers[] = {&kt_slices_provider,
                                                  &kt_task_states_provider,
                                                  &kt_delays_provider,
                                                  &kt_interrupts_provider,
                                                  &kt_spans_provider,
                                                  &kt_gaps_provider,
                                                  NULL};

static const struct kt_analysis *const analyses[] = {&kt_latency_analysis, &kt_explain_analysis,
                                                     &kt_diff_analysis,    &kt_top_analysis,
                                                     &kt_irq_analysis,     &kt_syscalls_analysis,
                                                     &kt_funcs_analysis,   &kt_hist_analysis,
                                                     &kt_spans_analysis,   &kt_triage_analysis,
                                                     &kt_waits_analysis,   &kt_locks_analysis,
                                                     &kt_io_analysis,      NULL};

const char *kt_analysis_name(size_t index)
{
    return index < KT_COUNT(analyses) - 1 ? analyses[index]->name : NULL;
}

kt_error *kt_find_provider(const char *name, const struct kt_provider **provider)
{
    struct kt_suggestion suggestion = {kt_span_of(name), NULL, 0};
    for (size_t i = 0; (*provider = kt_providers[i]); i++) {
        if (strcmp(kt_providers[i]->name, name) == 0)
            return NULL;
        kt_suggest(&suggestion, kt_providers[i]->name);
    }
    return kt_fail_unknown(&suggestion, "table");
}

kt_error *kt_find_analysis(const char *name, const struct kt_analysis **analysis)
{
    struct kt_suggestion suggestion = {kt_span_of(name), NULL, 0};
    for (size_t i = 0; (*analysis = analyses[i]); i++) {
        if (strcmp(analyses[i]->name, name) == 0)
            return NULL;
        kt_suggest(&suggestion, analyses[i]->name);
    }
    return kt_fail_unknown(&suggestion, "analysis");
}

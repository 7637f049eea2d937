#include "analysis/explain/explain.h"

#include "analysis/reports/delays.h"
#include "analysis/reports/reports.h"

struct explaining {
    struct kt_span_survey survey;
    struct kt_found_stall found;
    struct kt_evidence evidence;
    struct kt_explanation explanation, typical;
};

static kt_error *explain(struct explaining *state, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    struct kt_evidence *evidence = &state->evidence;
    const struct kt_found_stall *found = &state->found;
    const struct kt_explanation *typical = NULL;
    KT_TRY(kt_find_stall(request, answer, &state->survey, &state->found));
    KT_TRY(kt_evidence_open(evidence, request));
    if (found->typical.kind) {
        struct kt_evidence_window windows[] = {kt_stall_window(&found->typical),
                                               kt_stall_window(&found->stall)};
        int64_t to;
        KT_NEED(KT_PUSH(&evidence->planned, windows[0]) && KT_PUSH(&evidence->planned, windows[1]));
        KT_TRY(kt_evidence_load(evidence, windows[windows[1].look_back < windows[0].look_back], &to));
        KT_TRY(kt_explain(evidence, &found->typical, &state->typical));
        typical = &state->typical;
    }
    KT_TRY(kt_explain(evidence, &found->stall, &state->explanation));
    KT_TRY(kt_reach_verdict(&state->explanation, typical, answer->counts_ticks));
    KT_TRY(kt_say_causes(&state->explanation, typical, evidence, answer));
    KT_TRY(kt_say_origin(&state->explanation, evidence, answer));
    if (found->may_not_be_worst)
        KT_TRY(kt_answer_say(
            answer,
            "The trace has lost events, so a worse delay may have gone unmeasured; 'latency' counts those."));
    return kt_say_commands(&state->explanation, found->spacing, request, answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct explaining *state = calloc(1, sizeof(*state));
    KT_NEED(state);
    kt_error *error = explain(state, request, answer);
    kt_explanation_free(&state->explanation);
    kt_explanation_free(&state->typical);
    kt_evidence_close(&state->evidence);
    kt_span_survey_free(&state->survey);
    free(state);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "span", "GLOB", "the longest span with such a name, or the one at --at"},
    {KT_SETTING, "between", "FROM..TO", "this time of the task that --pid or --comm chooses"},
    {KT_SETTING, "at", "T", "the delay that spans T; or if the chosen task is asleep then, that whole wait"},
    KT_KIND_OPTION,
    KT_SPAN_KIND_OPTIONS,
    KT_PINNED_OPTION,
    KT_INPUTS_OPTION,
    {0},
};

const struct kt_analysis kt_explain_analysis = {"explain", options, run};

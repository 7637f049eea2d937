#include "analysis/explain/explain.h"

#include "analysis/reports/reports.h"
#include "model/clock.h"

struct explaining {
    struct kt_subject subject;
    struct kt_delay_filter filter;
    struct kt_replay replay;
    struct kt_explanation explanation;
};

static kt_error *explain(struct explaining *state, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    const char *at_text = kt_setting(request, "at");
    int64_t at = 0;
    kt_error *error = at_text ? kt_parse_time(at_text, answer->counts_ticks, &at) : NULL;
    if (error)
        return kt_error_at(error, "--at");
    KT_TRY(kt_old_subject_open(&state->subject, request->trace, &request->query));
    KT_TRY(kt_old_delay_filter_open(&state->filter, &state->subject, request));
    KT_TRY(kt_find_stall(&state->filter, at_text ? &at : NULL, &state->replay, &state->explanation.stall));
    kt_old_warn_of_missing_wakeups(&state->replay);
    bool has_losses = !kt_coverage_is_unbroken(&state->replay.coverage, state->explanation.stall.source, -1,
                                               state->subject.from, state->subject.to);
    kt_replay_close(&state->replay);
    KT_TRY(kt_walk_stall(&state->subject, &state->explanation));
    KT_TRY(kt_say_causes(&state->explanation, request->trace, answer));
    KT_TRY(kt_say_origin(&state->explanation, request->trace, answer));
    if (!at_text && has_losses)
        KT_TRY(kt_answer_say(
            answer,
            "The trace has lost events, so a worse delay may have gone unmeasured; 'latency' counts those."));
    return kt_say_commands(&state->explanation, request, answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct explaining *state = calloc(1, sizeof(*state));
    KT_NEED(state);
    kt_error *error = explain(state, request, answer);
    kt_replay_close(&state->replay);
    kt_explanation_free(&state->explanation);
    kt_old_subject_close(&state->subject);
    free(state);
    return error;
}

/* "inputs" are the shell's words for the inputs, for the commands at the end. */
static const struct kt_option options[] = {
    {KT_SETTING, "at", "T", "the delay that spans T; or if the chosen task is asleep then, its next"},
    {KT_SETTING, "kind", "KIND", "only wakeup, preemption or sample"},
    {KT_SETTING, "pinned", NULL, "tasks stay on their CPUs, so other CPUs' losses do not matter"},
    {KT_SETTING, "inputs", "WORDS", NULL},
    {0},
};

const struct kt_analysis kt_explain_analysis = {"explain", options, run};

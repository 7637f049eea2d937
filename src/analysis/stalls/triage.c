/* Explains a trace's suspects, groups those that are stalls by their verdicts, and ranks the groups. */
#include "analysis/explain/words.h"
#include "analysis/stalls/stalls.h"
#include "analysis/stalls/suspects.h"

#include <inttypes.h>

/* A trace with so many delays and spans is read again only around its suspects. A test build does so for any.
 */
#ifdef KT_WINDOW_EVENTS
#define LONG_TRACE 0
#else
#define LONG_TRACE 50000
#endif

struct job {
    const struct kt_stall *stall;
    struct kt_explanation *explanation;
    bool is_stall; /* whatever its cause */
};

struct examined {
    const struct kt_suspect *suspect;
    struct kt_explanation explanation, own_typical;
    const struct kt_explanation *typical;
    bool is_stall;
};

struct finding {
    const struct examined *worst;
    uint64_t count;
    int64_t excess;
    bool has_longer; /* `worst` is first because it is a span, or a real-time task's */
};

struct triage {
    struct kt_suspects suspects;
    struct kt_evidence evidence;
    struct examined *examined; /* for each suspect, the most important first */
    size_t count;
    KT_VECTOR(struct job) jobs;
    KT_VECTOR(struct finding) findings;
    struct kt_buffer command;
};

static int compare_jobs(const void *a, const void *b)
{
    return KT_COMPARE(kt_stall_window(((const struct job *)a)->stall).look_back,
                      kt_stall_window(((const struct job *)b)->stall).look_back);
}

static kt_error *plan(struct triage *triage, struct examined *one)
{
    const struct kt_found_stall *found = &one->suspect->found;
    KT_NEED(KT_PUSH(&triage->jobs, (struct job){&found->stall, &one->explanation,
                                                one->suspect->verdicts == KT_ANY_VERDICT}));
    for (const struct examined *other = triage->examined; found->typical.kind && other < one; other++)
        one->typical =
            other->suspect->found.typical.name == found->typical.name ? other->typical : one->typical;
    if (found->typical.kind && !one->typical) {
        one->typical = &one->own_typical;
        KT_NEED(KT_PUSH(&triage->jobs, (struct job){&found->typical, &one->own_typical, true}));
    }
    return NULL;
}

/* In order of time, so that one pass gathers the evidence for all. */
static kt_error *run_jobs(struct triage *triage)
{
    triage->evidence.planned.count = triage->evidence.loaded.count = 0;
    for (size_t i = 0; i < triage->jobs.count; i++)
        KT_NEED(KT_PUSH(&triage->evidence.planned, kt_stall_window(triage->jobs.items[i].stall)));
    for (size_t i = 0; i < triage->jobs.count; i++) {
        kt_explanation_free(triage->jobs.items[i].explanation);
        KT_TRY(kt_explain(&triage->evidence, triage->jobs.items[i].stall, triage->jobs.items[i].explanation));
    }
    return NULL;
}

/* Whether much of its path lies in states that may have begun before the part that was read. */
static bool needs_more_past(const struct kt_explanation *explanation)
{
    int64_t unknown = 0;
    for (const struct kt_stall_cause *cause = explanation->causes.items;
         cause && cause < explanation->causes.items + explanation->causes.count; cause++)
        unknown += cause->detail == KT_NO_STATE || cause->detail == KT_NO_OCCUPANT ? cause->time : 0;
    return unknown > kt_stall_length(&explanation->stall) / 10;
}

/* With several buffers, the first pass has not learnt which of them hold the other events, and so what their
 * gaps hide. */
static bool can_read_parts(const struct triage *triage, const struct kt_analysis_request *request)
{
    const struct kt_suspects *suspects = &triage->suspects;
    return suspects->delay_count &&
           suspects->delay_count + suspects->survey.outcomes[KT_TIMED] > LONG_TRACE &&
           request->trace->buffer_count == request->trace->source_count;
}

static kt_error *explain_all(struct triage *triage, const struct kt_analysis_request *request, bool ticks)
{
    KT_NEED(triage->examined = calloc(triage->suspects.chosen.count + 1, sizeof(*triage->examined)));
    triage->count = triage->suspects.chosen.count;
    for (size_t i = 0; i < triage->count; i++) {
        triage->examined[i].suspect = &triage->suspects.chosen.items[i];
        KT_TRY(plan(triage, &triage->examined[i]));
    }
    KT_SORT(&triage->jobs, compare_jobs);
    KT_TRY(kt_evidence_open(&triage->evidence, request));
    if (can_read_parts(triage, request)) {
        size_t left = 0;
        triage->evidence.known = kt_timeline_coverage(triage->suspects.survey.source.pass.timeline);
        KT_TRY(run_jobs(triage));
        triage->evidence.known = NULL;
        for (size_t i = 0; i < triage->jobs.count; i++)
            if (triage->jobs.items[i].is_stall && needs_more_past(triage->jobs.items[i].explanation))
                triage->jobs.items[left++] = triage->jobs.items[i];
        triage->jobs.count = left;
    }
    KT_TRY(run_jobs(triage));
    for (struct examined *one = triage->examined; one < triage->examined + triage->count; one++)
        KT_TRY(kt_reach_verdict(&one->explanation, one->typical, ticks));
    return NULL;
}

static bool is_on_path(const struct kt_explanation *explanation, int32_t pid)
{
    for (size_t i = 0; i < explanation->steps.count; i++)
        if (explanation->steps.items[i]->task.pid == pid)
            return true;
    return false;
}

/* One event shows as a slow span, the spans inside it, a long wait, and the delays of tasks on its path or
 * beside it. */
static bool is_part_of(const struct kt_explanation *part, const struct kt_explanation *whole)
{
    const struct kt_stall *x = &part->stall, *y = &whole->stall;
    int64_t from = KT_MAX(x->start, y->start), to = KT_MIN(x->end, y->end);
    bool has_same_culprit =
        (part->verdict.task.pid > 0 && part->verdict.task.pid == whole->verdict.task.pid) ||
        (part->verdict.kind == KT_CAUSE_THROTTLED && whole->verdict.kind == KT_CAUSE_THROTTLED &&
         x->cpu == y->cpu &&
         (x->priority < KT_FIRST_FAIR_PRIORITY) == (y->priority < KT_FIRST_FAIR_PRIORITY));
    if (x->machine != y->machine || to <= from ||
        to - from < KT_MIN(kt_stall_length(x), kt_stall_length(y)) / 2)
        return false;
    return is_on_path(whole, x->pid) || x->pid == whole->verdict.task.pid ||
           (has_same_culprit && x->kind != KT_STALL_SPAN);
}

static bool is_same_name(const char *a, const char *b)
{
    return strcmp(a ?: "", b ?: "") == 0;
}

static bool has_same_cause(const struct kt_explanation *a, const struct kt_explanation *b)
{
    const struct kt_stall_verdict *x = &a->verdict, *y = &b->verdict;
    return x->kind == y->kind && a->stall.machine == b->stall.machine && is_same_name(x->name, y->name) &&
           is_same_name(x->task.name, y->task.name) &&
           (x->task.pid > 0 || is_same_name(a->stall.comm, b->stall.comm));
}

static int compare_findings(const void *a, const void *b)
{
    const struct finding *x = a, *y = b;
    return KT_COMPARE(x->worst->suspect->class, y->worst->suspect->class) ?: KT_COMPARE(y->excess, x->excess) ?: KT_COMPARE(x->worst, y->worst);
}

/* A task that sleeps until another has work for it is not held up by the locks that this one takes meanwhile.
 */
static bool is_stall(const struct examined *one)
{
    const struct kt_explanation *explanation = &one->explanation;
    bool is_idle =
        explanation->stall.kind == KT_STALL_WAIT && explanation->stall.slept_as == KT_TASK_SLEEPING &&
        explanation->verdict.kind == KT_CAUSE_LOCK && !kt_is_lock_wait(explanation->steps.items[0]->reason);
    return one->suspect->verdicts == KT_ANY_VERDICT ||
           ((one->suspect->verdicts >> explanation->verdict.kind & 1) && explanation->verdict.is_most &&
            !is_idle);
}

static kt_error *group(struct triage *triage)
{
    for (struct examined *one = triage->examined; one < triage->examined + triage->count; one++) {
        struct finding *finding = NULL;
        one->is_stall = is_stall(one);
        for (const struct examined *earlier = triage->examined; one->is_stall && earlier < one; earlier++)
            one->is_stall = !earlier->is_stall || !is_part_of(&one->explanation, &earlier->explanation);
        for (size_t i = 0; one->is_stall && !finding && i < triage->findings.count; i++)
            finding = has_same_cause(&triage->findings.items[i].worst->explanation, &one->explanation)
                          ? &triage->findings.items[i]
                          : NULL;
        if (!one->is_stall)
            continue;
        KT_NEED(finding || KT_PUSH(&triage->findings, (struct finding){.worst = one}));
        finding = finding ?: &triage->findings.items[triage->findings.count - 1];
        finding->count++;
        finding->has_longer |=
            kt_excess_of(&one->explanation.stall) > kt_excess_of(&finding->worst->explanation.stall);
        finding->excess = kt_clamped_add(finding->excess, kt_excess_of(&one->explanation.stall));
    }
    KT_SORT(&triage->findings, compare_findings);
    return NULL;
}

static kt_error *say_finding(const struct triage *triage, size_t rank, struct kt_answer *answer)
{
    const struct finding *finding = &triage->findings.items[rank];
    const struct kt_stall_verdict *verdict = &finding->worst->explanation.verdict;
    KT_TRY(rank ? kt_answer_say(answer, "%s", "") : NULL);
    KT_TRY(kt_say_paragraph(answer, kt_phrase("%zu. ", rank + 1).text, "   ", verdict->text));
    if (finding->count > 1)
        KT_TRY(kt_answer_say(answer, "   It is %s of %" PRIu64 " with this cause, which lost %s in all.",
                             finding->has_longer ? "one" : "the worst", finding->count,
                             kt_rough_text(finding->excess, answer->counts_ticks).text));
    KT_TRY(verdict->cure ? kt_say_paragraph(answer, "   ", "   ", verdict->cure) : NULL);
    return kt_answer_say(answer, "   $ %.*s", (int)triage->command.size, triage->command.data);
}

static kt_error *add_findings(struct triage *triage, const struct kt_analysis_request *request,
                              struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"verdict_kind", "cause", KT_COLUMN_TEXT},
                                               {"verdict_pid", "culprit's pid", KT_COLUMN_INTEGER},
                                               {"verdict_comm", "culprit", KT_COLUMN_TEXT},
                                               {"verdict_ns", NULL, KT_COLUMN_DURATION},
                                               {"verdict_text", NULL, KT_COLUMN_TEXT},
                                               {"count", "count", KT_COLUMN_INTEGER},
                                               {"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"span", "span", KT_COLUMN_TEXT},
                                               {"start_ns", "start", KT_COLUMN_TIME},
                                               {"duration_ns", "duration", KT_COLUMN_DURATION},
                                               {"typical_ns", "usually", KT_COLUMN_DURATION},
                                               {"excess_ns", "lost in all", KT_COLUMN_DURATION},
                                               {"kind", NULL, KT_COLUMN_TEXT},
                                               {"exact", NULL, KT_COLUMN_FLAG},
                                               {"advice", NULL, KT_COLUMN_TEXT},
                                               {"command", NULL, KT_COLUMN_TEXT},
                                               KT_SOURCE_COLUMN};
    const struct kt_subject *subject = &triage->evidence.subject;
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "findings", KT_COLUMNS(columns), .nested_columns = 5, .is_hidden = true);
    KT_NEED(table);
    for (size_t i = 0; i < triage->findings.count; i++) {
        const struct finding *finding = &triage->findings.items[i];
        const struct kt_explanation *worst = &finding->worst->explanation;
        const struct kt_stall *stall = &worst->stall;
        triage->command.size = 0;
        kt_put_explain_command(&triage->command, stall, request, NULL);
        KT_NEED(!triage->command.failed);
        KT_TRY(KT_ADD_ROW(table, KT_VERDICT_CELLS(&worst->verdict), kt_count_cell(finding->count),
                          kt_id_cell(stall->pid), kt_text_cell(stall->comm), kt_text_cell(stall->name),
                          kt_integer_cell(stall->start), kt_integer_cell(kt_stall_length(stall)),
                          kt_integer_cell_if(stall->usual, stall->usual), kt_integer_cell(finding->excess),
                          kt_text_cell(kt_stall_kind_name(stall->kind)), kt_integer_cell(!stall->is_inexact),
                          kt_text_cell(worst->verdict.cure),
                          kt_span_cell(kt_buffer_since(&triage->command, 0)),
                          kt_machine_cell(subject, &subject->machines.items[stall->machine])));
        KT_TRY(!request->rows || i < request->rows ? say_finding(triage, i, answer) : NULL);
    }
    return NULL;
}

/* A hang looks just like a span that its program never ended, so this is less than a finding. */
static kt_error *say_unended(const struct triage *triage, struct kt_answer *answer)
{
    const struct kt_stall *longest = NULL;
    for (const struct examined *one = triage->examined; one < triage->examined + triage->count; one++) {
        const struct kt_stall *stall = &one->explanation.stall;
        if (stall->kind == KT_STALL_SPAN && stall->is_inexact && !is_stall(one) &&
            (!longest || kt_stall_length(stall) > kt_stall_length(longest)))
            longest = stall;
    }
    return longest
               ? kt_answer_say(
                     answer,
                     "%s of %s, from %s, lasted at least %s. It may have hung, or its end was not recorded.",
                     longest->name, longest->comm, kt_time_text(longest->start, answer->counts_ticks).text,
                     kt_rough_text(kt_stall_length(longest), answer->counts_ticks).text)
               : NULL;
}

static kt_error *say_scope(const struct triage *triage, const struct kt_analysis_request *request,
                           struct kt_answer *answer)
{
    const struct kt_suspects *suspects = &triage->suspects;
    const struct kt_pass *pass = &suspects->survey.source.pass;
    uint64_t spans = suspects->survey.outcomes[KT_TIMED], gaps = kt_timeline_gap_count(pass->timeline),
             untimed = suspects->survey.outcomes[KT_ACROSS_GAP];
    size_t count = triage->findings.count;
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"span_count", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(spans)));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"untimed_spans", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(untimed)));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"delay_count", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(suspects->delay_count)));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"unexplained", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(suspects->unexamined)));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"gaps", NULL, KT_COLUMN_INTEGER},
                                kt_count_cell(gaps)));
    if (!count && !spans && !suspects->delay_count)
        KT_TRY(kt_answer_say(
            answer,
            "No span and no wait for a CPU could be measured, so no stall can be found or ruled out."));
    else
        KT_TRY(kt_answer_say(
            answer, "%s among %" PRIu64 " span%s and %" PRIu64 " wait%s for a CPU.%s",
            !count ? "No stall stands out" : kt_phrase("%zu finding%s", count, count > 1 ? "s" : "").text,
            spans, spans == 1 ? "" : "s", suspects->delay_count, suspects->delay_count == 1 ? "" : "s",
            request->rows && count > request->rows ? " For the rest, give --rows." : ""));
    if (suspects->unexamined)
        KT_TRY(kt_answer_say(
            answer, "%" PRIu64 " lesser outliers were not explained; narrow the selection to reach them.",
            suspects->unexamined));
    KT_TRY(say_unended(triage, answer));
    if (untimed)
        KT_TRY(kt_answer_say(
            answer, "Missing events hide the length of %" PRIu64 " other span%s, which may have stalled.",
            untimed, untimed > 1 ? "s" : ""));
    KT_TRY(gaps ? kt_answer_say(answer, "The trace has %" PRIu64 " gap%s, in which other stalls may lie.",
                                gaps, gaps > 1 ? "s" : "")
                : NULL);
    return kt_report_scope(pass, answer);
}

static kt_error *analyse(struct triage *triage, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    const struct kt_span_source *source = &triage->suspects.survey.source;
    KT_TRY(kt_find_suspects(&triage->suspects, request, answer));
    if (source->glob || kt_asks_for_span_kind(request))
        KT_TRY(kt_span_source_check(source));
    else if (!triage->suspects.survey.groups.count && !triage->suspects.delay_count)
        KT_TRY(kt_pass_require_switches(&source->pass, "triage"));
    KT_TRY(explain_all(triage, request, answer->counts_ticks));
    KT_TRY(group(triage));
    KT_TRY(add_findings(triage, request, answer));
    return say_scope(triage, request, answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct triage *triage = calloc(1, sizeof(*triage));
    KT_NEED(triage);
    kt_error *error = analyse(triage, request, answer);
    for (size_t i = 0; i < triage->count; i++) {
        kt_explanation_free(&triage->examined[i].explanation);
        kt_explanation_free(&triage->examined[i].own_typical);
    }
    kt_evidence_close(&triage->evidence);
    kt_suspects_free(&triage->suspects);
    kt_buffer_free(&triage->command);
    free(triage->examined);
    free(triage->jobs.items);
    free(triage->findings.items);
    free(triage);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "span", "GLOB", "look only at spans with such a name"},
    KT_SPAN_KIND_OPTIONS,
    KT_PINNED_OPTION,
    KT_INPUTS_OPTION,
    {0},
};

const struct kt_analysis kt_triage_analysis = {"triage", options, run};

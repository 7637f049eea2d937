#include "analysis/reports/delays.h"

#include <inttypes.h>

kt_error *kt_delay_filter_open(struct kt_delay_filter *filter, const struct kt_subject *subject,
                               const struct kt_analysis_request *request)
{
    const char *kind = kt_setting(request, "kind");
    *filter =
        (struct kt_delay_filter){.subject = subject, .wants_samples = !kind || strcmp(kind, "sample") == 0};
    for (enum kt_delay_kind known = KT_DELAY_WAKEUP; known <= KT_DELAY_PREEMPTION; known++)
        filter->wants[known] = !kind || strcmp(kind, kt_delay_kind_name(known)) == 0;
    if (!filter->wants[KT_DELAY_WAKEUP] && !filter->wants[KT_DELAY_PREEMPTION] && !filter->wants_samples)
        return kt_fail(KT_BAD_USAGE, "--kind is wakeup, preemption or sample, not '%s'", kind);
    return NULL;
}

const char *kt_invalid_reason_name(enum kt_invalid_reason reason)
{
    static const char *const names[KT_INVALID_REASON_COUNT] = {NULL, "loss_elsewhere", "no_record",
                                                               "no_beginning", "no_end"};
    return names[reason];
}

void kt_warn_of_missing_wakeups(const struct kt_pass *pass)
{
    if (kt_timeline_has(pass->timeline, KT_FACT_BIT(KT_FACT_SWITCH)) &&
        !kt_timeline_has(pass->timeline, KT_WAKEUP_FACTS))
        kt_notice(&pass->subject.trace->notices, KT_WARNING,
                  "the trace has no wake-ups, so only preemption is measured; record them with "
                  "-e sched_waking -e sched_wakeup -e sched_wakeup_new");
}

static kt_error *warn_of_dropped(const kt_trace *trace, struct kt_answer *answer)
{
    uint64_t dropped = 0;
    for (size_t i = 0; i < trace->source_count; i++)
        dropped += trace->sources[i].dropped;
    return dropped ? kt_answer_say(answer,
                                   "The tracer refused %" PRIu64
                                   " events, at times that it did not record. Nothing "
                                   "is measured after a CPU's last event, but earlier delays may span some.",
                                   dropped)
                   : NULL;
}

kt_error *kt_report_left_out(const struct kt_pass *pass, const uint64_t left_out[KT_INVALID_REASON_COUNT],
                             const char *name, const char *heading, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"loss_elsewhere", "loss elsewhere", KT_COLUMN_INTEGER},
                                               {"no_record", "no record", KT_COLUMN_INTEGER},
                                               {"no_beginning", "no beginning", KT_COLUMN_INTEGER},
                                               {"no_end", "no end", KT_COLUMN_INTEGER}};
    static const char *const reasons[] = {
        "while another CPU lost events or was not recorded (--pinned counts those)",
        "across a gap, or before their CPU's first event", "whose beginning was not recorded",
        "whose end was not recorded"};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = name, KT_COLUMNS(columns), .shape = KT_SHAPE_RECORD, .is_hidden = true);
    const uint64_t *counts = left_out + KT_LOSS_ELSEWHERE;
    KT_NEED(table);
    KT_TRY(KT_ADD_ROW(table, kt_count_cell(counts[0]), kt_count_cell(counts[1]), kt_count_cell(counts[2]),
                      kt_count_cell(counts[3])));
    struct kt_buffer text = {0};
    for (size_t i = 0; i < KT_COUNT(reasons); i++)
        if (counts[i])
            kt_put_format(&text, "%s%" PRIu64 " %s", text.size ? "; " : "", counts[i], reasons[i]);
    kt_error *error = text.size ? kt_answer_say(answer, "%s: %s.", heading, kt_buffer_text(&text)) : NULL;
    error = kt_either_error(error, text.failed ? kt_no_memory() : NULL);
    kt_buffer_free(&text);
    KT_TRY(error);
    kt_warn_of_missing_wakeups(pass);
    KT_TRY(kt_report_scope(pass, answer));
    return warn_of_dropped(pass->subject.trace, answer);
}

/* The first part of an explanation: the verdict, the path, and what the time went to. */
#include "analysis/explain/words.h"
#include "analysis/stalls/names.h"

#include <inttypes.h>

/* Of the path's lines, and of the causes that text shows. */
#define LEAST_SHARE 100
#define LINE_WIDTH 110

#define LENGTH(answer, length) kt_duration_text(length, (answer)->counts_ticks).text

static kt_error *add_identity(const struct kt_stall *stall, const struct kt_subject *subject,
                              struct kt_answer *answer)
{
    static const struct kt_column columns[] = {
        {"pid", NULL, KT_COLUMN_INTEGER},       {"comm", NULL, KT_COLUMN_TEXT},
        {"prio", NULL, KT_COLUMN_INTEGER},      {"kind", NULL, KT_COLUMN_TEXT},
        {"delay_ns", NULL, KT_COLUMN_DURATION}, {"start_ns", NULL, KT_COLUMN_TIME},
        {"end_ns", NULL, KT_COLUMN_TIME},       {"cpu", NULL, KT_COLUMN_INTEGER},
        {"slept_as", NULL, KT_COLUMN_TEXT},     {"slept_at_ns", NULL, KT_COLUMN_TIME},
        {"source", NULL, KT_COLUMN_TEXT},       {"exact", NULL, KT_COLUMN_FLAG},
        {"span", NULL, KT_COLUMN_TEXT},         {"typical_ns", NULL, KT_COLUMN_DURATION}};
    struct kt_table *table = KT_ADD_TABLE(answer, KT_COLUMNS(columns), .shape = KT_SHAPE_SCALARS);
    KT_NEED(table);
    return KT_ADD_ROW(table, kt_id_cell(stall->pid), kt_text_cell(stall->comm),
                      kt_priority_cell(stall->priority), kt_text_cell(kt_stall_kind_name(stall->kind)),
                      kt_integer_cell(kt_stall_length(stall)), kt_integer_cell(stall->start),
                      kt_integer_cell(stall->end), kt_id_cell(stall->cpu),
                      kt_text_cell(stall->slept_as ? kt_task_state_name(stall->slept_as) : NULL),
                      kt_integer_cell_if(stall->slept_as, stall->slept_at),
                      kt_machine_cell(subject, &subject->machines.items[stall->machine]),
                      kt_integer_cell(!stall->is_inexact), kt_text_cell(stall->name),
                      kt_integer_cell_if(stall->usual, stall->usual));
}

kt_error *kt_say_paragraph(struct kt_answer *answer, const char *first, const char *indent, const char *text)
{
    for (struct kt_span rest = kt_span_of(text); rest.size; first = indent) {
        const char *space = rest.size > LINE_WIDTH ? memrchr(rest.data, ' ', LINE_WIDTH) : NULL;
        size_t size = space ? (size_t)(space - rest.data) : rest.size;
        KT_TRY(kt_answer_say(answer, "%s%.*s", first, (int)size, rest.data));
        rest = kt_span_from(rest, size + !!space);
    }
    return NULL;
}

static kt_error *add_verdict(const struct kt_stall_verdict *verdict, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"kind", "kind", KT_COLUMN_TEXT},
                                               {"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"ns", "time", KT_COLUMN_DURATION},
                                               {"text", "text", KT_COLUMN_TEXT}};
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "verdict", KT_COLUMNS(columns),
                                          .shape = KT_SHAPE_RECORD, .is_hidden = true);
    KT_NEED(table);
    KT_TRY(KT_ADD_ROW(table, KT_VERDICT_CELLS(verdict)));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"advice", NULL, KT_COLUMN_TEXT},
                                kt_text_cell(verdict->cure)));
    KT_TRY(kt_say_paragraph(answer, "", "", verdict->text));
    KT_TRY(verdict->cure ? kt_say_paragraph(answer, "", "", verdict->cure) : NULL);
    return kt_answer_say(answer, "%s", "");
}

static kt_error *say_moment(struct kt_answer *answer, int64_t time, struct kt_phrase what)
{
    return kt_answer_say(answer, "  %s  %s", kt_time_text(time, answer->counts_ticks).text, what.text);
}

static struct kt_phrase start_text(const struct kt_explanation *explanation,
                                   const struct kt_evidence *evidence, const struct kt_answer *answer)
{
    const struct kt_stall *stall = &explanation->stall;
    struct kt_kept_list next = kt_evidence_list(evidence, stall->machine, KT_SLICES, stall->first_cpu,
                                                kt_clamped_add(stall->start, 1));
    if (stall->kind == KT_STALL_TIMERLAT)
        return kt_phrase("its timer is due");
    if (stall->kind == KT_STALL_PREEMPTION && next.at < next.end && next.at->start == stall->start)
        return next.at->who.pid ? kt_phrase("is preempted by %s", kt_who_text(next.at->who).text)
                                : kt_phrase("is taken off its CPU, which goes idle");
    if (!stall->slept_as)
        return kt_phrase("%s",
                         stall->is_inexact || stall->kind == KT_STALL_PREEMPTION ? "is waiting" : "is woken");
    return stall->slept_at > stall->start
               ? kt_phrase("is woken, while still on its CPU")
               : kt_phrase("is woken, %s later",
                           LENGTH(answer, kt_wrapping_sub(stall->start, stall->slept_at)));
}

static kt_error *say_course(const struct kt_explanation *explanation, const struct kt_evidence *evidence,
                            struct kt_answer *answer)
{
    const struct kt_stall *stall = &explanation->stall;
    bool is_early = stall->slept_as && stall->slept_at > stall->start;
    KT_TRY(kt_answer_say(answer, stall->priority == KT_NO_PRIORITY ? "%s" : "%s, at %s",
                         kt_who_text(kt_stall_task(stall)).text, kt_priority_text(stall->priority).text));
    if (stall->slept_as && !is_early)
        KT_TRY(say_moment(answer, stall->slept_at,
                          kt_phrase("%s", stall->slept_as == KT_TASK_BLOCKED ? "blocks (uninterruptibly)"
                                                                             : "goes to sleep")));
    KT_TRY(say_moment(answer, stall->start, start_text(explanation, evidence, answer)));
    if (is_early)
        KT_TRY(say_moment(answer, stall->slept_at, kt_phrase("leaves the CPU")));
    struct kt_phrase ends =
        kt_phrase("%s on CPU %d", stall->kind == KT_STALL_TIMERLAT ? "takes its sample" : "runs", stall->cpu);
    for (size_t i = 0; i < explanation->moves.count; i++) {
        struct kt_move move = explanation->moves.items[i];
        if (move.time == KT_NEVER)
            ends = kt_phrase("runs on CPU %d, having left CPU %d at a time that was not recorded", move.to,
                             move.from);
        else
            KT_TRY(say_moment(answer, move.time,
                              kt_phrase("is moved from CPU %d to CPU %d", move.from, move.to)));
    }
    return say_moment(answer, stall->end,
                      stall->is_inexact ? kt_phrase("has not run yet; the trace does not show the whole wait")
                                        : ends);
}

static struct kt_phrase step_text(const struct kt_path_step *step)
{
    if (step->state == KT_TASK_RUNNING || step->state == KT_TASK_RUNNABLE)
        return kt_phrase("%s CPU %d", step->state == KT_TASK_RUNNING ? "ran on" : "waited for", step->cpu);
    if (step->state == KT_TASK_UNKNOWN)
        return kt_phrase("is not in the trace");
    return kt_phrase("%s%s%s%s", step->state == KT_TASK_BLOCKED ? "was blocked" : "slept",
                     kt_wait_text(step).text, kt_place_text(step).text, step->waker.pid > 0 ? ", while" : "");
}

static int compare_steps(const void *a, const void *b)
{
    const struct kt_path_step *x = *(const struct kt_path_step *const *)a,
                              *y = *(const struct kt_path_step *const *)b;
    return KT_COMPARE(y->time, x->time) ?: KT_COMPARE(x->number, y->number);
}

/* The steps are longest first. */
static kt_error *say_steps(const struct kt_path_step *const *steps, size_t count,
                           const struct kt_path_step *parent, struct kt_answer *answer)
{
    for (const struct kt_path_step *const *at = steps; at < steps + count; at++) {
        const struct kt_path_step *step = *at;
        if (step->parent != parent)
            continue;
        KT_TRY(kt_answer_say(
            answer, "%12s  %*s%s %s%s", LENGTH(answer, step->time), 2 * (int)KT_MIN(step->depth, 16), "",
            kt_who_text(step->task).text, step_text(step).text,
            step->count > 1 && step->waker.pid <= 0 ? kt_phrase(", %" PRIu64 " times", step->count).text
                                                    : ""));
        KT_TRY(say_steps(steps, count, step, answer));
    }
    return NULL;
}

static kt_error *say_path(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    const struct kt_stall *stall = &explanation->stall;
    const struct kt_path_step **steps =
        (const struct kt_path_step **)calloc(explanation->steps.count + 1, sizeof(void *));
    size_t count = 0;
    KT_NEED(steps);
    for (size_t i = 0; i < explanation->steps.count; i++)
        if (explanation->steps.items[i]->time > kt_stall_length(stall) / LEAST_SHARE / 2)
            steps[count++] = explanation->steps.items[i];
    qsort((void *)steps, count, sizeof(void *), compare_steps);
    kt_error *error = kt_answer_say(answer, "The critical path, from %s to %s",
                                    kt_time_text(stall->start, answer->counts_ticks).text,
                                    kt_time_text(stall->end, answer->counts_ticks).text)
                          ?: say_steps(steps, count, NULL, answer);
    free((void *)steps);
    return error;
}

static kt_error *add_path(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {
        {"start_ns", "start", KT_COLUMN_TIME}, {"duration_ns", "duration", KT_COLUMN_DURATION},
        {"pid", "pid", KT_COLUMN_INTEGER},     {"comm", "task", KT_COLUMN_TEXT},
        {"cpu", "cpu", KT_COLUMN_INTEGER},     {"depth", "depth", KT_COLUMN_INTEGER},
        {"state", "state", KT_COLUMN_TEXT},    {"kind", NULL, KT_COLUMN_TEXT},
        {"what", "mostly", KT_COLUMN_TEXT}};
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "path", KT_COLUMNS(columns), .is_hidden = true);
    KT_NEED(table);
    for (size_t i = 0; i < explanation->path.count; i++) {
        const struct kt_path_row *row = &explanation->path.items[i];
        const struct kt_path_step *step = row->charge->step;
        KT_TRY(KT_ADD_ROW(table, kt_integer_cell(row->start), kt_integer_cell(row->end - row->start),
                          kt_id_cell(step->task.pid), kt_text_cell(step->task.name), kt_id_cell(row->cpu),
                          kt_count_cell(step->depth), kt_text_cell(kt_task_state_name(step->state)),
                          kt_text_cell(kt_cause_name(row->charge->cause.kind)),
                          kt_text_cell(kt_cause_text(&row->charge->cause, &explanation->stall).text)));
    }
    return NULL;
}

static kt_error *add_causes(const struct kt_explanation *explanation, const struct kt_explanation *typical,
                            struct kt_answer *answer)
{
    static const struct kt_column columns[] = {
        {"kind", NULL, KT_COLUMN_TEXT},           {"pid", NULL, KT_COLUMN_INTEGER},
        {"comm", NULL, KT_COLUMN_TEXT},           {"ns", "time", KT_COLUMN_DURATION},
        {"percent", "share", KT_COLUMN_PERCENT},  {"typical_ns", "usually", KT_COLUMN_DURATION},
        {"count", "times", KT_COLUMN_INTEGER},    {"prio", NULL, KT_COLUMN_INTEGER},
        {"lowest_prio", NULL, KT_COLUMN_INTEGER}, {"name", NULL, KT_COLUMN_TEXT},
        {"number", NULL, KT_COLUMN_INTEGER},      {"description", "cause", KT_COLUMN_TEXT}};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "causes", .title = "Where the time went", KT_COLUMNS(columns));
    KT_NEED(table);
    for (size_t i = 0; i < explanation->causes.count; i++) {
        const struct kt_stall_cause *cause = &explanation->causes.items[i];
        KT_TRY(KT_ADD_ROW(table, kt_text_cell(kt_cause_name(cause->kind)), kt_id_cell(cause->task.pid),
                          kt_text_cell(cause->task.name), kt_integer_cell(cause->time),
                          kt_percent_cell(cause->time, kt_stall_length(&explanation->stall)),
                          typical ? kt_integer_cell(kt_time_of_like(typical, cause)) : KT_NO_CELL,
                          kt_integer_cell_if(cause->count, (int64_t)cause->count),
                          kt_priority_cell(cause->task.priority), kt_priority_cell(cause->lowest_priority),
                          kt_text_cell(cause->name), kt_id_cell(cause->number),
                          kt_text_cell(kt_cause_text(cause, &explanation->stall).text)));
    }
    if (explanation->facts & (KT_FACT_BIT(KT_FACT_IRQ_ENTRY) | KT_FACT_BIT(KT_FACT_IRQ_NOISE)))
        return NULL;
    return kt_answer_say(answer, "Interrupts were not recorded, so their time is in the above. Record %s.",
                         explanation->stall.kind == KT_STALL_TIMERLAT ? "-e osnoise"
                                                                      : "-e irq -e irq_vectors");
}

static kt_error *add_requests(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {
        {"device", "device", KT_COLUMN_TEXT},       {"operation", "operation", KT_COLUMN_TEXT},
        {"count", "requests", KT_COLUMN_INTEGER},   {"bytes", "bytes", KT_COLUMN_INTEGER},
        {"queue_ns", "queued", KT_COLUMN_DURATION}, {"service_ns", "served", KT_COLUMN_DURATION}};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "io", .title = "Block requests that it waited for", KT_COLUMNS(columns));
    KT_NEED(table);
    for (size_t i = 0; i < explanation->requests.count; i++) {
        const struct kt_device_requests *sum = &explanation->requests.items[i];
        KT_TRY(KT_ADD_ROW(table, kt_text_cell(kt_device_text(sum->device).text), kt_text_cell(sum->operation),
                          kt_count_cell(sum->count), kt_count_cell(sum->sectors * KT_SECTOR_SIZE),
                          kt_integer_cell(sum->queued), kt_integer_cell(sum->served)));
    }
    return kt_sort_by_name(table, "service_ns");
}

static kt_error *add_moves(const struct kt_explanation *explanation, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"ts", "time", KT_COLUMN_TIME},
                                               {"from_cpu", "from CPU", KT_COLUMN_INTEGER},
                                               {"to_cpu", "to CPU", KT_COLUMN_INTEGER}};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "migrations", KT_COLUMNS(columns), .is_hidden = true);
    KT_NEED(table);
    for (size_t i = 0; i < explanation->moves.count; i++) {
        struct kt_move move = explanation->moves.items[i];
        KT_TRY(KT_ADD_ROW(table, kt_integer_cell_if(move.time != KT_NEVER, move.time), kt_id_cell(move.from),
                          kt_id_cell(move.to)));
    }
    return NULL;
}

kt_error *kt_say_causes(const struct kt_explanation *explanation, const struct kt_explanation *typical,
                        const struct kt_evidence *evidence, struct kt_answer *answer)
{
    KT_TRY(add_identity(&explanation->stall, &evidence->subject, answer));
    KT_TRY(add_verdict(&explanation->verdict, answer));
    KT_TRY(kt_stall_is_delay(&explanation->stall) ? say_course(explanation, evidence, answer)
                                                  : say_path(explanation, answer));
    KT_TRY(add_causes(explanation, typical, answer));
    KT_TRY(add_path(explanation, answer));
    KT_TRY(add_requests(explanation, answer));
    return add_moves(explanation, answer);
}

/* The time that tasks spent off their CPUs: by task, reason, waker and place, and by stack. */
#include "analysis/funcs/funcs.h"
#include "analysis/groups/tasks.h"
#include "analysis/reports/delays.h"
#include "analysis/stalls/names.h"
#include "analysis/stalls/stalls.h"
#include "base/intern.h"
#include "base/text/suggest.h"

/* A reason beside those of enum kt_wait_reason. */
#define RUNNABLE KT_WAIT_REASON_COUNT
#define EVERY_REASON UINT32_MAX

enum { KEY_WIDTH = 8 };

/* The names are the timeline's, so equal ones have one address. It has no padding, since it is interned. */
struct wait_key {
    const struct kt_machine *machine;
    const char *comm, *waker, *syscall, *function, *user_function;
    int32_t pid;
    uint32_t reason;
};

struct waits {
    struct kt_pass pass;
    bool by_process, folds;
    uint32_t reasons; /* a bit for each that is wanted */
    struct kt_time_span last_delay;
    struct kt_interner keys;
    struct kt_intern_cache cache;
    struct kt_shared_groups groups, stacks; /* the first sum is the time */
};

static const char *reason_name(uint32_t reason)
{
    return reason == RUNNABLE ? "runnable" : kt_wait_reason_name(reason);
}

static kt_error *add(struct waits *waits, const struct kt_time_span *span, struct wait_key key,
                     const struct kt_stack *stack, int32_t waker)
{
    const struct kt_subject *subject = &waits->pass.subject;
    struct kt_task_ref task = waits->by_process ? kt_process_of(span->machine, span->task) : span->task;
    int64_t time = kt_subject_overlap(subject, span->start, span->end);
    struct kt_group *group;
    if (!(waits->reasons >> key.reason & 1) || !kt_subject_touches(subject, span, 0))
        return NULL;
    kt_count_outcome(&waits->groups, 0, span);
    /* One with no end has lasted to the end of the trace, which is time off the CPU all the same. */
    if (span->outcome && (span->outcome != KT_WITHOUT_END || key.reason == RUNNABLE))
        return NULL;
    key.machine = span->machine;
    key.pid = task.pid;
    key.comm = task.name;
    const void *kept =
        kt_intern(&waits->keys, &waits->cache, (struct kt_span){(const char *)&key, sizeof(key)});
    KT_NEED(kept);
    KT_TRY(kt_own_group(&waits->groups, 0, (struct kt_key){{kt_word_of(kept)}}, &group));
    group->count++;
    kt_group_sum(group, 0, time);
    group->at_max[0] = !span->outcome && kt_is_new_max(&group->values, kt_length_of(span), span->start)
                           ? waker
                           : group->at_max[0];
    KT_NEED(span->outcome || kt_distribution_add(&group->values, kt_length_of(span), span->start));
    if (!waits->folds)
        return NULL;
    KT_TRY(kt_own_group(&waits->stacks, 0,
                        (struct kt_key){{kt_word_of(task.name), kt_word_of((const void *)stack->frames),
                                         stack->count, key.reason}},
                        &group));
    kt_group_sum(group, 0, time);
    return NULL;
}

static kt_error *handle_wait(const struct kt_wait *wait, const struct kt_receiver *to)
{
    const struct kt_waker *waker = &wait->waker;
    const struct kt_function *user =
        wait->stack.count > wait->stack.kernel_count ? kt_user_function(&wait->stack) : NULL;
    bool is_by_task = wait->has_waker && !waker->context && !waker->is_timer && waker->task.pid > 0;
    const char *name = !wait->has_waker ? NULL
                       : is_by_task     ? waker->task.name
                       : waker->timer   ? waker->timer->name
                                        : waker->interrupt;
    return add(to->data, &wait->span,
               (struct wait_key){.waker = name,
                                 .syscall = wait->syscall,
                                 .function = wait->function ? wait->function->name : NULL,
                                 .user_function = user ? user->name : NULL,
                                 .reason = wait->reason},
               &wait->stack, is_by_task ? waker->task.pid : 0);
}

/* A task that is woken early is not yet off its CPU. */
static kt_error *handle_delay(const struct kt_delay *delay, const struct kt_receiver *to)
{
    struct kt_time_span span = delay->span;
    span.start = delay->slept_as ? KT_MAX(span.start, KT_MIN(delay->slept_at, span.end)) : span.start;
    return kt_delay_overlaps_last(&((struct waits *)to->data)->last_delay, delay)
               ? NULL
               : add(to->data, &span, (struct wait_key){.reason = RUNNABLE}, &(struct kt_stack){0}, 0);
}

static kt_error *name_wait(const struct kt_key *words, struct kt_cell *cells, struct kt_buffer *text,
                           void *data)
{
    const struct wait_key *key = kt_pointer_in(words->words[0]);
    const struct kt_cell named[KEY_WIDTH] = {
        kt_machine_cell(&((struct waits *)data)->pass.subject, key->machine),
        kt_id_cell(key->pid),
        kt_text_cell(key->comm),
        kt_text_cell(reason_name(key->reason)),
        kt_text_cell(key->waker),
        kt_text_cell(key->syscall),
        kt_text_cell(key->function),
        kt_text_cell(key->user_function)};
    (void)text;
    memcpy(cells, named, sizeof(named));
    return NULL;
}

static kt_error *name_stack(const struct kt_key *key, struct kt_cell *cells, struct kt_buffer *text,
                            void *data)
{
    (void)data;
    kt_fold_stack(text, kt_pointer_in(key->words[0]),
                  &(struct kt_stack){(const struct kt_function *const *)kt_pointer_in(key->words[1]),
                                     (uint32_t)key->words[2], 0});
    if (!key->words[2])
        kt_put_format(text, ";[%s]", reason_name((uint32_t)key->words[3]));
    cells[0] = kt_span_cell(kt_buffer_since(text, 0));
    return NULL;
}

static kt_error *reset(void *data)
{
    kt_shared_groups_clear(&((struct waits *)data)->groups);
    kt_shared_groups_clear(&((struct waits *)data)->stacks);
    return NULL;
}

static kt_error *add_reasons(const struct kt_groups *groups, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"reason", "reason", KT_COLUMN_TEXT},
                                               {"count", "count", KT_COLUMN_INTEGER},
                                               {"total_ns", "total", KT_COLUMN_DURATION}};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "reasons", .title = "By reason", KT_COLUMNS(columns));
    KT_NEED(table);
    for (uint32_t reason = 0; reason <= RUNNABLE; reason++) {
        struct kt_group sum = {0};
        for (size_t i = 0; i < groups->list.count; i++) {
            bool is_its = kt_span_is(groups->list.items[i]->key[3].text, reason_name(reason));
            sum.count += is_its ? groups->list.items[i]->count : 0;
            kt_group_sum(&sum, 0, is_its ? groups->list.items[i]->sums[0] : 0);
        }
        KT_TRY(sum.count ? KT_ADD_ROW(table, kt_text_cell(reason_name(reason)), kt_count_cell(sum.count),
                                      kt_integer_cell(sum.sums[0]))
                         : NULL);
    }
    return kt_sort_by_name(table, "total_ns");
}

static kt_error *add_waits(struct kt_groups *groups, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {KT_SOURCE_COLUMN,
                                               {"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"reason", "reason", KT_COLUMN_TEXT},
                                               {"count", "count", KT_COLUMN_INTEGER},
                                               {"total_ns", "total", KT_COLUMN_DURATION},
                                               {"p50_ns", NULL, KT_COLUMN_DURATION},
                                               {"p99_ns", NULL, KT_COLUMN_DURATION},
                                               {"max_ns", "max", KT_COLUMN_DURATION},
                                               {"max_at_ns", "max at", KT_COLUMN_TIME},
                                               {"waker", "woken by", KT_COLUMN_TEXT},
                                               {"waker_pid", NULL, KT_COLUMN_INTEGER},
                                               {"syscall", "call", KT_COLUMN_TEXT},
                                               {"function", "in", KT_COLUMN_TEXT},
                                               {"user_function", "called by", KT_COLUMN_TEXT}};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "waits", .title = "Time off the CPU", KT_COLUMNS(columns));
    KT_NEED(table);
    kt_groups_sort(groups, KT_BY_KEY);
    for (size_t i = 0; i < groups->list.count; i++) {
        struct kt_group *group = groups->list.items[i];
        const struct kt_cell *key = group->key;
        KT_TRY(KT_ADD_ROW(table, key[0], key[1], key[2], key[3], kt_count_cell(group->count),
                          kt_integer_cell(group->sums[0]), kt_percentile_cell(&group->values, 500),
                          kt_percentile_cell(&group->values, 990), kt_max_cell(&group->values),
                          kt_max_at_cell(&group->values), key[4],
                          kt_integer_cell_if(group->at_max[0], group->at_max[0]), key[5], key[6], key[7]));
    }
    return kt_sort_by_name(table, "total_ns");
}

static kt_error *parse_reasons(struct waits *waits, const char *list)
{
    waits->reasons = list ? 0 : waits->pass.subject.chooses_tasks ? EVERY_REASON : ~(1U << KT_WAIT_IDLE);
    for (struct kt_span rest = kt_span_of(list ?: ""); rest.size;) {
        struct kt_suggestion suggestion = {kt_span_cut(&rest, ','), NULL, 0};
        uint32_t reason = 0;
        for (; reason <= RUNNABLE && !kt_span_is(suggestion.wanted, reason_name(reason)); reason++)
            kt_suggest(&suggestion, reason_name(reason));
        if (reason > RUNNABLE)
            return kt_fail_unknown(&suggestion, "reason");
        waits->reasons |= 1U << reason;
    }
    return NULL;
}

static kt_error *analyse(struct waits *waits, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    static const struct kt_column stack_columns[] = {{"stack", "stack", KT_COLUMN_TEXT},
                                                     {"total_ns", "total", KT_COLUMN_DURATION}};
    uint64_t outcomes[KT_OUTCOME_COUNT];
    waits->folds = kt_setting(request, "folded");
    KT_TRY(kt_parse_by_process(request, &waits->by_process));
    KT_TRY(kt_pass_open(&waits->pass, request->trace, request, NULL));
    KT_TRY(parse_reasons(waits, kt_setting(request, "reason")));
    KT_TRY(kt_shared_groups_init(&waits->groups, request->trace, KEY_WIDTH, name_wait, waits));
    KT_TRY(kt_shared_groups_init(&waits->stacks, request->trace, 1, name_stack, waits));
    waits->stacks.groups.limit = KT_STACK_LIMIT;
    KT_TRY(kt_pass_run(&waits->pass, (struct kt_subscription){{.delay = handle_delay, .wait = handle_wait},
                                                              waits,
                                                              .needs_past = true,
                                                              .reset = reset}));
    KT_TRY(kt_pass_require_switches(&waits->pass, "waits"));
    KT_TRY(kt_shared_groups_flush(&waits->groups));
    KT_TRY(kt_shared_groups_flush(&waits->stacks));
    KT_TRY(add_waits(&waits->groups.groups, answer));
    KT_TRY(waits->folds
               ? kt_tabulate_stacks(&waits->stacks.groups, stack_columns, KT_COUNT(stack_columns), answer)
               : NULL);
    KT_TRY(add_reasons(&waits->groups.groups, answer));
    if (!kt_timeline_has(waits->pass.timeline, KT_STACK_FACTS))
        KT_TRY(kt_answer_say(
            answer,
            "The trace has no stacks, which would say more of each wait. Record with --preset stall."));
    kt_sum_outcomes(&waits->groups, outcomes);
    return kt_report_outcomes(&waits->pass, outcomes, "waits", answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct waits *waits = calloc(1, sizeof(*waits));
    KT_NEED(waits);
    kt_interner_init(&waits->keys);
    kt_error *error = analyse(waits, request, answer);
    kt_pass_close(&waits->pass);
    kt_shared_groups_free(&waits->groups);
    kt_shared_groups_free(&waits->stacks);
    kt_interner_free(&waits->keys);
    free(waits);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "reason", "LIST", "only these, such as io,journal,lock"},
    KT_BY_OPTION,
    {KT_SETTING, "folded", NULL, "print a line for each stack, as flamegraph.pl reads them"},
    KT_PINNED_OPTION,
    {0},
};

const struct kt_analysis kt_waits_analysis = {"waits", options, run};

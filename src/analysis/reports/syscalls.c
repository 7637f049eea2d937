/* Counts, errors and durations of system calls. */
#include "analysis/groups/tasks.h"
#include "analysis/pass.h"
#include "analysis/reports/reports.h"
#include "timeline/spans/syscall_names.h"

#define LAST_ERRNO 4095
#define KEY_COLUMNS                                                                        \
    KT_SOURCE_COLUMN, {"pid", "pid", KT_COLUMN_INTEGER}, {"comm", "task", KT_COLUMN_TEXT}, \
    {                                                                                      \
        "name", "call", KT_COLUMN_TEXT                                                     \
    }

enum { KEY_WIDTH = 4 };
enum { ERRORS };

struct syscalls {
    struct kt_pass pass;
    uint32_t numbering; /* if the user gave one */
    bool by_task, by_process;
    struct kt_shared_groups calls, errors;
};

static kt_error *count_call(const struct kt_syscall *call, const struct kt_receiver *to)
{
    struct syscalls *state = to->data;
    const struct kt_time_span *span = &call->span;
    struct kt_task_ref task = !state->by_task     ? (struct kt_task_ref){.pid = -1}
                              : state->by_process ? kt_process_of(span->machine, span->task)
                                                  : span->task;
    struct kt_key key = {{(uint64_t)span->machine->index << 32,
                          (uint64_t)task.pid << 32 | (uint32_t)call->number, kt_word_of(call->label),
                          kt_word_of(task.name)}};
    struct kt_group *group;
    if (!kt_subject_has(&state->pass.subject, span, to->worker))
        return NULL;
    kt_count_outcome(&state->calls, to->worker, span);
    if (KT_UNLIKELY(span->outcome == KT_WITHOUT_START))
        return NULL;
    KT_TRY(kt_own_group(&state->calls, to->worker, key, &group));
    group->count++;
    KT_NEED(KT_UNLIKELY(span->outcome) ||
            kt_distribution_add(&group->values, kt_length_of(span), span->start));
    if (KT_LIKELY(call->result >= 0) || call->result < -LAST_ERRNO || span->outcome)
        return NULL;
    group->sums[ERRORS]++;
    key.words[0] |= (uint64_t)-call->result;
    KT_TRY(kt_own_group(&state->errors, to->worker, key, &group));
    group->count++;
    return NULL;
}

static kt_error *name_call(const struct kt_key *key, struct kt_cell *cells, struct kt_buffer *text,
                           void *data)
{
    const struct syscalls *state = data;
    const struct kt_machine *machine = &state->pass.subject.machines.items[key->words[0] >> 32];
    uint32_t numbering = state->numbering ?: kt_syscall_numbering(machine->source->architecture),
             error = (uint32_t)key->words[0];
    const char *label = kt_pointer_in(key->words[2]);
    if (!label)
        kt_put_syscall_name(text, numbering, (int32_t)key->words[1]);
    if (!label && !numbering)
        KT_SOURCE_NOTICE(
            machine->source, KT_WARNING, "%s",
            "some system calls have only numbers, as the architecture is not known; give it with --arch");
    cells[0] = kt_machine_cell(&state->pass.subject, machine);
    cells[1] = kt_id_cell((int32_t)(key->words[1] >> 32));
    cells[2] = kt_text_cell(kt_pointer_in(key->words[3]));
    cells[3] = label ? kt_text_cell(label) : kt_span_cell(kt_buffer_since(text, 0));
    cells[4] = kt_integer_cell(error);
    cells[5] = kt_text_cell(error ? kt_errno_name(numbering, error) : NULL);
    return NULL;
}

static kt_error *reset(void *data)
{
    kt_shared_groups_clear(&((struct syscalls *)data)->calls);
    kt_shared_groups_clear(&((struct syscalls *)data)->errors);
    return NULL;
}

static kt_error *tabulate(struct syscalls *state, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {KEY_COLUMNS,
                                               {"count", "count", KT_COLUMN_INTEGER},
                                               {"errors", "errors", KT_COLUMN_INTEGER},
                                               {"untimed", NULL, KT_COLUMN_INTEGER},
                                               KT_FIGURE_COLUMNS};
    static const struct kt_column error_columns[] = {KEY_COLUMNS,
                                                     {"errno", "errno", KT_COLUMN_INTEGER},
                                                     {"error", "error", KT_COLUMN_TEXT},
                                                     {"count", "count", KT_COLUMN_INTEGER}};
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "syscalls", KT_COLUMNS(columns));
    struct kt_table *errors = KT_ADD_TABLE(answer, .name = "errors", KT_COLUMNS(error_columns));
    KT_NEED(table && errors);
    kt_groups_sort(&state->calls.groups, KT_BY_TOTAL);
    kt_groups_sort(&state->errors.groups, KT_BY_COUNT);
    for (size_t i = 0; i < state->calls.groups.list.count; i++) {
        struct kt_group *group = state->calls.groups.list.items[i];
        KT_TRY(KT_ADD_ROW(table, group->key[0], group->key[1], group->key[2], group->key[3],
                          kt_count_cell(group->count), kt_integer_cell(group->sums[ERRORS]),
                          kt_count_cell(group->count - group->values.count),
                          KT_FIGURE_CELLS(&group->values)));
    }
    for (size_t i = 0; i < state->errors.groups.list.count; i++) {
        const struct kt_group *group = state->errors.groups.list.items[i];
        KT_TRY(KT_ADD_ROW(errors, group->key[0], group->key[1], group->key[2], group->key[3], group->key[4],
                          group->key[5], kt_count_cell(group->count)));
    }
    return NULL;
}

static kt_error *analyse(struct syscalls *state, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    static const struct kt_column histogram_columns[] = {KEY_COLUMNS, KT_HISTOGRAM_COLUMNS};
    const char *architecture = kt_setting(request, "arch");
    uint64_t outcomes[KT_OUTCOME_COUNT];
    if (architecture && !(state->numbering = kt_syscall_numbering(architecture)))
        return kt_fail(KT_BAD_USAGE,
                       "no architecture '%s'; give it as uname -m does: x86_64, i686, aarch64, armv7l, "
                       "riscv64, ppc64le, s390x...",
                       architecture);
    KT_TRY(kt_parse_by_process(request, &state->by_process));
    KT_TRY(kt_pass_open(&state->pass, request->trace, request, NULL));
    KT_TRY(kt_shared_groups_init(&state->calls, request->trace, KEY_WIDTH, name_call, state));
    KT_TRY(kt_shared_groups_init(&state->errors, request->trace, KEY_WIDTH + 2, name_call, state));
    KT_TRY(kt_pass_run(&state->pass,
                       (struct kt_subscription){
                           {.syscall = count_call}, state, .needs_names = state->by_task, .reset = reset}));
    KT_TRY(kt_pass_require(&state->pass, KT_SYSCALL_FACTS,
                           "system call events; record them with -e raw_syscalls or -e syscalls"));
    KT_TRY(kt_shared_groups_flush(&state->calls));
    KT_TRY(kt_shared_groups_flush(&state->errors));
    KT_TRY(tabulate(state, answer));
    if (kt_setting(request, "histogram"))
        KT_TRY(kt_groups_add_histograms(&state->calls.groups, histogram_columns, answer));
    kt_sum_outcomes(&state->calls, outcomes);
    return kt_report_outcomes(&state->pass, outcomes, "calls", answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct syscalls state = {.by_task = kt_setting(request, "by-task") || kt_setting(request, "by")};
    kt_error *error = analyse(&state, request, answer);
    kt_pass_close(&state.pass);
    kt_shared_groups_free(&state.calls);
    kt_shared_groups_free(&state.errors);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "by-task", NULL, "a row for each call of each task"},
    {KT_SETTING, "by", "WHAT", "the same with task; or a row for each call of each process"},
    KT_PINNED_OPTION,
    {KT_SETTING, "histogram", NULL, "also the distribution of each row's durations"},
    {KT_SETTING, "arch", "NAME", "as uname -m gives it: names the numbers, where the trace does not say"},
    {0},
};

const struct kt_analysis kt_syscalls_analysis = {"syscalls", options, run};

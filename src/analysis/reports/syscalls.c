#include "analysis/reports/syscalls.h"

#include "analysis/groups.h"
#include "analysis/reports/syscall_names.h"
#include "model/facts/values.h"
#include "timeline/pass.h"

#define NO_NUMBER INT64_MIN
#define LAST_ERRNO 4095
#define KEY_COLUMNS                                                                        \
    KT_SOURCE_COLUMN, {"pid", "pid", KT_COLUMN_INTEGER}, {"comm", "task", KT_COLUMN_TEXT}, \
    {                                                                                      \
        "name", "call", KT_COLUMN_TEXT                                                     \
    }

enum { KEY_WIDTH = 4 };
enum { ERRORS };
/* A trace may hold each call twice: by its number, and as an event of its own. */
enum { BY_NUMBER = 1, BY_NAME = 2 };

/* A task's latest call. */
struct call {
    const struct kt_stream *stream;
    const char *label, *task;
    int64_t number, start, end, result;
    int32_t pid;
    enum kt_outcome outcome;
    uint8_t marks, entries, exits;
    bool is_counted;
};

/* Saves naming each call. */
struct recent {
    const char *label, *task;
    const struct kt_source *source;
    int64_t number;
    int32_t pid;
    struct kt_group *group;
};

struct syscalls {
    struct kt_pass *pass;
    uint32_t numbering; /* if the user gave one */
    bool by_task;
    struct kt_map calls; /* by task */
    struct kt_arena arena;
    struct kt_groups groups, errors;
    struct kt_buffer name;
    struct recent recent[1024];
};

static uint32_t numbering_of(const struct syscalls *state, const struct kt_source *source)
{
    return state->numbering ? state->numbering : kt_syscall_numbering(source->architecture);
}

static kt_error *find_group(struct syscalls *state, struct recent *call)
{
    uint32_t numbering = numbering_of(state, call->source);
    state->name.size = 0;
    if (call->label)
        kt_put_text(&state->name, call->label);
    else
        kt_put_syscall_name(&state->name, numbering, call->number);
    KT_NEED(!state->name.failed);
    if (!call->label && !numbering)
        KT_SOURCE_NOTICE(
            call->source, KT_WARNING, "%s",
            "some system calls have only numbers, as the architecture is not known; give it with --arch");
    const struct kt_cell key[KEY_WIDTH] = {kt_source_cell(state->pass->trace, call->source),
                                           kt_id_cell(call->pid), kt_text_cell(call->task),
                                           kt_span_cell(kt_buffer_since(&state->name, 0))};
    return kt_group_of(&state->groups, key, &call->group);
}

static kt_error *count_error(struct syscalls *state, const struct call *call, struct kt_group *group)
{
    const char *name = kt_errno_name(numbering_of(state, call->stream->source), -call->result);
    const struct kt_cell key[] = {
        group->key[0],     group->key[1], group->key[2], group->key[3], kt_integer_cell(-call->result),
        kt_text_cell(name)};
    group->sums[ERRORS]++;
    KT_TRY(kt_group_of(&state->errors, key, &group));
    group->count++;
    return NULL;
}

static kt_error *count_call(struct syscalls *state, struct call *call)
{
    const char *task = state->by_task ? call->task : NULL;
    int32_t pid = state->by_task ? call->pid : -1;
    uint64_t hash = kt_hash64((uintptr_t)call->label + (uint64_t)call->number + ((uint64_t)pid << 12));
    struct recent *recent = &state->recent[(hash >> 32) % KT_COUNT(state->recent)];
    if (KT_UNLIKELY(recent->number != call->number || recent->label != call->label || recent->pid != pid ||
                    recent->task != task || recent->source != call->stream->source)) {
        *recent = (struct recent){call->label, task, call->stream->source, call->number, pid, NULL};
        KT_TRY(find_group(state, recent));
    }
    struct kt_group *group = recent->group;
    call->is_counted = true;
    group->count++;
    if (call->outcome != KT_TIMED)
        return NULL;
    KT_NEED(kt_distribution_add(&group->values, call->end - call->start, call->start));
    return call->result < 0 && call->result >= -LAST_ERRNO ? count_error(state, call, group) : NULL;
}

/* For a call whose exit will not come. */
static kt_error *abandon(struct syscalls *state, struct call *call, int64_t now)
{
    if (!call->entries || call->exits)
        return NULL;
    bool lost = kt_losses_touch(&state->pass->losses, kt_buffer_index(call->stream), call->start, now);
    call->outcome = lost ? KT_ACROSS_GAP : KT_WITHOUT_END;
    return kt_pass_settle(state->pass, call->marks, call->marks, call->outcome) ? count_call(state, call)
                                                                                : NULL;
}

/* An exit's number is -1 after a return from a signal handler. */
static bool may_be_same(const struct call *call, const char *label, int64_t number)
{
    if (call->number >= 0 && number >= 0)
        return call->number == number;
    return !call->label || !label || strcmp(call->label, label) == 0;
}

static kt_error *enter(struct syscalls *state, struct call *call, const kt_event *event, int64_t number)
{
    const char *label = event->type->fact.label;
    uint8_t way = label ? BY_NAME : BY_NUMBER;
    if (!call->exits && call->entries == (way ^ (BY_NAME | BY_NUMBER)) && may_be_same(call, label, number)) {
        call->entries |= way;
        call->label = label ? label : call->label;
        call->marks &= (uint8_t)(event->marks | ~(unsigned)KT_MISSES_EITHER);
        call->marks |= event->marks & KT_MISSES_BOTH;
        return NULL;
    }
    KT_TRY(abandon(state, call, event->time));
    *call = (struct call){event->stream,
                          label,
                          event->task,
                          number,
                          event->time,
                          .pid = event->pid,
                          .marks = kt_pass_begin(state->pass, event),
                          .entries = way};
    return NULL;
}

static kt_error *leave(struct syscalls *state, struct call *call, const kt_event *event, int64_t number)
{
    const char *label = event->type->fact.label;
    uint8_t way = label ? BY_NAME : BY_NUMBER;
    if (!(call->entries | call->exits) || (call->exits & way) || !may_be_same(call, label, number)) {
        KT_TRY(abandon(state, call, event->time));
        *call = (struct call){.label = label, .number = number, .exits = way, .is_counted = true};
        kt_pass_settle(state->pass, event->marks, event->marks, KT_WITHOUT_START);
        return NULL;
    }
    if (call->exits) {
        call->exits |= way;
        if (call->is_counted || !kt_marks_choose(call->marks, event->marks))
            return NULL;
        state->pass->outcomes[call->outcome]++;
        return count_call(state, call);
    }
    call->exits = way;
    call->end = event->time;
    call->result = kt_event_has_role(event, KT_RESULT) ? (int64_t)kt_event_role(event, KT_RESULT) : 0;
    call->outcome = kt_pass_judge(state->pass, kt_buffer_index(event->stream), call->start, call->end);
    return kt_pass_settle(state->pass, call->marks, event->marks, call->outcome) ? count_call(state, call)
                                                                                 : NULL;
}

static kt_error *handle_event(struct syscalls *state, const kt_event *event)
{
    if (!event->type || !event->type->fact.kind)
        return NULL;
    struct kt_map_slot *slot = kt_map_insert(&state->calls, kt_task_key(event->stream, event->pid));
    KT_NEED(slot && (slot->pointer || (slot->pointer = KT_NEW(&state->arena, struct call, 1))));
    int64_t number =
        kt_event_has_role(event, KT_NUMBER) ? (int64_t)kt_event_role(event, KT_NUMBER) : NO_NUMBER;
    return event->type->fact.kind == KT_FACT_SYSCALL_ENTRY ? enter(state, slot->pointer, event, number)
                                                           : leave(state, slot->pointer, event, number);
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
    kt_groups_sort(&state->groups, KT_BY_TOTAL);
    kt_groups_sort(&state->errors, KT_BY_COUNT);
    for (size_t i = 0; i < state->groups.list.count; i++) {
        struct kt_group *group = state->groups.list.items[i];
        KT_TRY(KT_ADD_ROW(table, group->key[0], group->key[1], group->key[2], group->key[3],
                          kt_count_cell(group->count), kt_integer_cell(group->sums[ERRORS]),
                          kt_count_cell(group->count - group->values.count),
                          KT_FIGURE_CELLS(&group->values)));
    }
    for (size_t i = 0; i < state->errors.list.count; i++) {
        const struct kt_group *group = state->errors.list.items[i];
        KT_TRY(KT_ADD_ROW(errors, group->key[0], group->key[1], group->key[2], group->key[3], group->key[4],
                          group->key[5], kt_count_cell(group->count)));
    }
    return NULL;
}

static kt_error *analyse(struct syscalls *state, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    static const enum kt_fact_kind kinds[] = {KT_FACT_SYSCALL_ENTRY, KT_FACT_SYSCALL_EXIT, KT_FACT_NONE};
    static const struct kt_column histogram_columns[] = {KEY_COLUMNS, KT_HISTOGRAM_COLUMNS};
    kt_pass_want(state->pass, kinds);
    KT_TRY(kt_pass_start(state->pass, state->by_task));
    for (bool found = true; found;) {
        kt_event event;
        KT_TRY(kt_pass_next(state->pass, &event, &found));
        KT_TRY(found ? handle_event(state, &event) : NULL);
    }
    if (state->pass->met_gap)
        return NULL;
    if (!state->calls.count)
        KT_TRY(kt_require_events(request->trace, kinds,
                                 "system call events; record them with -e raw_syscalls or -e syscalls"));
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(&state->calls, slot));)
        KT_TRY(abandon(state, slot->pointer, ((struct call *)slot->pointer)->start));
    KT_TRY(tabulate(state, answer));
    if (kt_setting(request, "histogram"))
        KT_TRY(kt_groups_add_histograms(&state->groups, histogram_columns, answer));
    return kt_pass_report(state->pass, "calls", answer);
}

static kt_error *attempt(struct kt_pass *pass, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    struct syscalls *state = calloc(1, sizeof(*state));
    KT_NEED(state);
    state->pass = pass;
    state->numbering = kt_syscall_numbering(kt_setting(request, "arch"));
    state->by_task = kt_setting(request, "by-task");
    state->groups.width = KEY_WIDTH;
    state->errors.width = KEY_WIDTH + 2;
    kt_error *error = analyse(state, request, answer);
    kt_map_free(&state->calls);
    kt_arena_free(&state->arena);
    kt_groups_free(&state->groups);
    kt_groups_free(&state->errors);
    kt_buffer_free(&state->name);
    free(state);
    return error;
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    const char *architecture = kt_setting(request, "arch");
    if (architecture && !kt_syscall_numbering(architecture))
        return kt_fail(KT_BAD_USAGE,
                       "no architecture '%s'; give it as uname -m does: x86_64, i686, aarch64, armv7l, "
                       "riscv64, ppc64le, s390x...",
                       architecture);
    return kt_pass_run(request, NULL, 0, attempt, answer);
}

static const struct kt_option options[] = {
    {KT_SETTING, "by-task", NULL, "a row for each call of each task"},
    {KT_SETTING, "histogram", NULL, "also the distribution of each row's durations"},
    {KT_SETTING, "arch", "NAME", "as uname -m gives it: names the numbers, where the trace does not say"},
    {0},
};

const struct kt_analysis kt_syscalls_analysis = {"syscalls", options, run};

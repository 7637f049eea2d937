/*
 * A program's wall time by its functions. Time off a CPU goes to the stack with which the task left it. Time
 * on one is shared out among the task's profiling samples, so its total is exact whatever the sampling rate.
 */
#include "analysis/funcs/funcs.h"
#include "analysis/groups/tasks.h"
#include "analysis/reports/delays.h"
#include "analysis/stalls/names.h"
#include "base/intern.h"

enum { ON_CPU, OFF_CPU, SELF };

/* One task's time under one stack. */
struct stack_time {
    struct task *task;
    const char *comm;
    struct kt_stack stack;
    int64_t off_cpu, periods;
    uint64_t samples;
};

struct task {
    const struct kt_machine *machine;
    const char *comm;
    int64_t on_cpu;
    uint64_t samples;
    struct kt_stack left_with;
    int64_t left_at;
};

struct wall {
    struct kt_funcs *funcs;
    struct kt_interner stacks;
    struct kt_intern_cache cache;
    struct kt_arena arena;
    struct kt_time_span last_delay;
    struct kt_map tasks, by_key;
    KT_VECTOR(struct stack_time *) times;
};

static struct task *task_of(struct wall *wall, const struct kt_time_span *span)
{
    struct kt_map_slot *slot =
        kt_map_insert(&wall->tasks, kt_machine_key(span->machine, (uint32_t)span->task.pid));
    if (slot && !slot->pointer)
        slot->pointer = kt_arena_copy(&wall->arena, &(struct task){span->machine, .left_at = KT_NEVER},
                                      sizeof(struct task));
    if (slot && slot->pointer)
        ((struct task *)slot->pointer)->comm = span->task.name;
    return slot ? slot->pointer : NULL;
}

static bool keep_frames(struct wall *wall, struct kt_stack *stack)
{
    if (stack->count)
        stack->frames = (const struct kt_function *const *)kt_intern(
            &wall->stacks, &wall->cache,
            (struct kt_span){(const char *)stack->frames, stack->count * sizeof(void *)});
    return stack->frames || !stack->count;
}

/* The stack's frames have been kept. */
static kt_error *time_of(struct wall *wall, struct task *task, struct kt_stack stack,
                         struct stack_time **time)
{
    const uint64_t words[] = {kt_word_of(task), kt_word_of(task->comm),
                              stack.count ? kt_word_of((const void *)stack.frames) : 0};
    const void *key =
        kt_intern(&wall->stacks, &wall->cache, (struct kt_span){(const char *)words, sizeof(words)});
    struct kt_map_slot *slot = key ? kt_map_insert(&wall->by_key, kt_word_of(key)) : NULL;
    KT_NEED(slot);
    if (!slot->pointer && wall->times.count == KT_STACK_LIMIT)
        return kt_fail(KT_BAD_INPUT,
                       "there are more than %d different stacks; choose fewer tasks, or a shorter time",
                       KT_STACK_LIMIT);
    if (!slot->pointer)
        KT_NEED((slot->pointer = kt_arena_copy(
                     &wall->arena, &(struct stack_time){task, task->comm, stack, 0, 0, 0}, sizeof(**time))) &&
                KT_PUSH(&wall->times, slot->pointer));
    *time = slot->pointer;
    return NULL;
}

static bool is_chosen(const struct wall *wall, const struct kt_time_span *span)
{
    return span->task.pid > 0 && kt_subject_touches(&wall->funcs->pass.subject, span, 0);
}

static kt_error *handle_slice(const struct kt_slice *slice, const struct kt_receiver *to)
{
    struct wall *wall = to->data;
    if (!is_chosen(wall, &slice->span))
        return NULL;
    struct task *task = task_of(wall, &slice->span);
    KT_NEED(task);
    task->on_cpu = kt_wrapping_add(
        task->on_cpu, kt_subject_overlap(&wall->funcs->pass.subject, slice->span.start, slice->span.end));
    return NULL;
}

static kt_error *handle_stack(const struct kt_stack_sample *sample, const struct kt_receiver *to)
{
    struct wall *wall = to->data;
    struct kt_stack stack = sample->stack;
    struct stack_time *time;
    if ((!sample->is_profilers && sample->of_event != KT_FACT_SWITCH) || !is_chosen(wall, &sample->span))
        return NULL;
    struct task *task = task_of(wall, &sample->span);
    KT_NEED(task && keep_frames(wall, &stack));
    if (!sample->is_profilers) {
        task->left_with = stack;
        task->left_at = sample->span.start;
        return NULL;
    }
    KT_TRY(time_of(wall, task, stack, &time));
    time->samples++;
    time->periods = kt_wrapping_add(time->periods, sample->period);
    task->samples++;
    return NULL;
}

static kt_error *add_off_cpu(struct wall *wall, struct task *task, struct kt_stack stack, int64_t start,
                             int64_t end)
{
    struct stack_time *time;
    KT_TRY(time_of(wall, task, stack, &time));
    time->off_cpu =
        kt_wrapping_add(time->off_cpu, kt_subject_overlap(&wall->funcs->pass.subject, start, end));
    return NULL;
}

static kt_error *handle_wait(const struct kt_wait *wait, const struct kt_receiver *to)
{
    struct wall *wall = to->data;
    if (!is_chosen(wall, &wait->span))
        return NULL;
    kt_count_outcome(&wall->funcs->functions, 0, &wait->span);
    struct task *task = task_of(wall, &wait->span);
    KT_NEED(task);
    task->left_with = wait->stack;
    task->left_at = wait->span.end;
    KT_NEED(keep_frames(wall, &task->left_with));
    return wait->span.outcome == KT_ACROSS_GAP
               ? NULL
               : add_off_cpu(wall, task, task->left_with, wait->span.start, wait->span.end);
}

static kt_error *handle_delay(const struct kt_delay *delay, const struct kt_receiver *to)
{
    struct wall *wall = to->data;
    if (kt_delay_overlaps_last(&wall->last_delay, delay) || !is_chosen(wall, &delay->span))
        return NULL;
    kt_count_outcome(&wall->funcs->functions, 0, &delay->span);
    struct task *task = task_of(wall, &delay->span);
    KT_NEED(task);
    int64_t start = delay->slept_as ? KT_MAX(delay->span.start, delay->slept_at) : delay->span.start;
    return delay->invalid
               ? NULL
               : add_off_cpu(wall, task,
                             task->left_at >= delay->span.start ? task->left_with : (struct kt_stack){0},
                             start, delay->span.end);
}

static kt_error *reset(void *data)
{
    struct wall *wall = data;
    kt_map_clear(&wall->tasks);
    kt_map_clear(&wall->by_key);
    kt_arena_reset(&wall->arena);
    wall->times.count = 0;
    return kt_funcs_reset(wall->funcs);
}

static kt_error *fold(struct kt_funcs *funcs, const struct stack_time *time, int64_t on_cpu)
{
    struct kt_buffer *text = &funcs->stacks.text;
    struct kt_group *group;
    text->size = 0;
    kt_fold_stack(text, time->comm, &time->stack);
    kt_put_text(text, time->stack.count ? "" : ";[no stack]");
    KT_NEED(!text->failed);
    KT_TRY(kt_group_of(&funcs->stacks.groups, (struct kt_cell[]){kt_span_cell(kt_buffer_since(text, 0))},
                       &group));
    kt_group_sum(group, 0, kt_wrapping_add(on_cpu, time->off_cpu));
    kt_group_sum(group, 1, time->off_cpu);
    return NULL;
}

/* A stack that has the program's frames counts for those alone, from the innermost of its own functions. */
static kt_error *add_to_functions(struct kt_funcs *funcs, const struct stack_time *time, int64_t on_cpu)
{
    const struct kt_stack *stack = &time->stack;
    uint32_t first = stack->count > stack->kernel_count ? stack->kernel_count : 0;
    const struct kt_function *own = stack->count ? kt_user_function(stack) ?: stack->frames[first] : NULL;
    while (own && stack->frames[first] != own)
        first++;
    for (uint32_t i = first; i < KT_MAX(stack->count, 1); i++) {
        struct kt_group *group;
        if (stack->count && kt_frame_is_repeated(stack, first, i))
            continue;
        KT_TRY(kt_group_of(&funcs->functions.groups,
                           (struct kt_cell[]){kt_machine_cell(&funcs->pass.subject, time->task->machine),
                                              kt_text_cell(own ? stack->frames[i]->name : "[no stack]")},
                           &group));
        kt_group_sum(group, ON_CPU, on_cpu);
        kt_group_sum(group, OFF_CPU, time->off_cpu);
        kt_group_sum(group, SELF,
                     !own || stack->frames[i] == own ? kt_wrapping_add(on_cpu, time->off_cpu) : 0);
    }
    return NULL;
}

static kt_error *share_out(struct wall *wall)
{
    bool has_switches = kt_timeline_has(wall->funcs->pass.timeline, KT_FACT_BIT(KT_FACT_SWITCH));
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&wall->tasks, slot));) {
        struct task *task = slot->pointer;
        struct stack_time *time;
        if (task->samples || !task->on_cpu)
            continue;
        KT_TRY(time_of(wall, task, (struct kt_stack){0}, &time));
        time->samples = task->samples = 1;
    }
    for (size_t i = 0; i < wall->times.count; i++) {
        const struct stack_time *time = wall->times.items[i];
        struct task *task = time->task;
        int64_t on_cpu = !time->samples  ? 0
                         : !has_switches ? time->periods
                         : time->samples == task->samples
                             ? task->on_cpu
                             : task->on_cpu / (int64_t)task->samples * (int64_t)time->samples;
        task->on_cpu -= has_switches ? on_cpu : 0;
        task->samples -= time->samples;
        KT_TRY(on_cpu || time->off_cpu ? add_to_functions(wall->funcs, time, on_cpu) : NULL);
        KT_TRY(wall->funcs->folds ? fold(wall->funcs, time, on_cpu) : NULL);
    }
    return NULL;
}

static kt_error *analyse(struct wall *wall, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"wall_ns", "wall", KT_COLUMN_DURATION},
                                               {"on_cpu_ns", "on a CPU", KT_COLUMN_DURATION},
                                               {"off_cpu_ns", "off", KT_COLUMN_DURATION},
                                               {"self_ns", "self", KT_COLUMN_DURATION},
                                               KT_FUNCTION_COLUMNS};
    static const struct kt_column stack_columns[] = {{"stack", "stack", KT_COLUMN_TEXT},
                                                     {"wall_ns", "wall", KT_COLUMN_DURATION},
                                                     {"off_cpu_ns", "off", KT_COLUMN_DURATION}};
    struct kt_funcs *funcs = wall->funcs;
    struct kt_groups *groups = &funcs->functions.groups;
    uint64_t outcomes[KT_OUTCOME_COUNT];
    KT_TRY(kt_pass_run(
        &funcs->pass,
        (struct kt_subscription){
            {.slice = handle_slice, .delay = handle_delay, .stack = handle_stack, .wait = handle_wait},
            wall,
            .needs_past = true,
            .needs_names = true,
            .reset = reset}));
    KT_TRY(kt_pass_require(
        &funcs->pass, KT_STACK_FACTS,
        "stacks; record with --preset stall --user-stacks, or with perf record -g -e cpu-clock -e sched:sched_switch"));
    KT_TRY(share_out(wall));
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "functions", KT_COLUMNS(columns));
    KT_NEED(table);
    kt_groups_sort(groups, KT_BY_KEY);
    for (size_t i = 0; i < groups->list.count; i++) {
        const struct kt_group *group = groups->list.items[i];
        KT_TRY(KT_ADD_ROW(table, kt_integer_cell(kt_wrapping_add(group->sums[ON_CPU], group->sums[OFF_CPU])),
                          kt_integer_cell(group->sums[ON_CPU]), kt_integer_cell(group->sums[OFF_CPU]),
                          kt_integer_cell(group->sums[SELF]), group->key[0], group->key[1]));
    }
    KT_TRY(kt_sort_by_name(table, "wall_ns"));
    KT_TRY(funcs->folds
               ? kt_tabulate_stacks(&funcs->stacks.groups, stack_columns, KT_COUNT(stack_columns), answer)
               : NULL);
    if (!kt_timeline_has(funcs->pass.timeline, KT_FACT_BIT(KT_FACT_SWITCH)))
        return kt_answer_say(
            answer,
            "The trace has no switches, so time off the CPU is missing, and only samples of a clock have a time.");
    kt_sum_outcomes(&funcs->functions, outcomes);
    return kt_report_outcomes(&funcs->pass, outcomes, "waits", answer);
}

kt_error *kt_time_wall(struct kt_funcs *funcs, struct kt_answer *answer)
{
    struct wall *wall = calloc(1, sizeof(*wall));
    KT_NEED(wall);
    wall->funcs = funcs;
    kt_interner_init(&wall->stacks);
    kt_error *error = analyse(wall, answer);
    kt_interner_free(&wall->stacks);
    kt_arena_free(&wall->arena);
    kt_map_free(&wall->tasks);
    kt_map_free(&wall->by_key);
    free((void *)wall->times.items);
    free(wall);
    return error;
}

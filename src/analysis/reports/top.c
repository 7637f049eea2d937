/* Where the CPUs' time went: by task, by CPU, and by idle state and frequency. */
#include "analysis/reports/delays.h"
#include "analysis/reports/scheduling.h"

struct use {
    int64_t time;
    uint64_t switches, preemptions;
    /* Arrivals: as events recorded them, and as a slice on another CPU than the last one shows them. */
    uint64_t migrations, moves;
};

/* Of one task on one CPU. */
struct share {
    struct use use;
    struct task_use *task;
    int32_t cpu;
};

struct task_use {
    struct kt_task *task;
    const char *name; /* when it last counted */
    struct share *last;
    struct use total;
    size_t number;
};

struct cpu_use {
    const struct kt_source *source;
    int32_t number;
    struct use busy;
    int64_t idle;
    struct kt_map power[2]; /* a struct use for each idle state, and for each frequency */
};

struct top {
    struct kt_subject subject;
    struct kt_replay replay;
    struct kt_arena arena;
    KT_VECTOR(struct task_use *) tasks;
    KT_VECTOR(struct share *) shares;
    KT_VECTOR(struct cpu_use *) cpus;
    struct kt_map share_map, cpu_map;
    bool records_migrations;
    struct kt_buffer text;
};

KT_HOT_INLINE struct cpu_use *find_cpu(struct top *top, const struct kt_source *source, int32_t number)
{
    struct kt_map_slot *slot = kt_map_insert(&top->cpu_map, kt_cpu_key(source, number));
    if (!slot || KT_LIKELY(slot->pointer))
        return slot ? slot->pointer : NULL;
    struct cpu_use *cpu = KT_NEW(&top->arena, struct cpu_use, 1);
    if (!cpu || !KT_PUSH(&top->cpus, cpu))
        return NULL;
    *cpu = (struct cpu_use){.source = source, .number = number};
    return slot->pointer = cpu;
}

static struct share *add_share(struct top *top, struct kt_task *task, int32_t cpu)
{
    struct task_use *use = task->data;
    if (!use) {
        if (!(use = KT_NEW(&top->arena, struct task_use, 1)) || !KT_PUSH(&top->tasks, use))
            return NULL;
        *use = (struct task_use){.task = task, .number = top->tasks.count};
        task->data = use;
    }
    struct kt_map_slot *slot = kt_map_insert(&top->share_map, (uint64_t)use->number << 32 | (uint32_t)cpu);
    if (slot && !slot->pointer) {
        struct share *share = KT_NEW(&top->arena, struct share, 1);
        if (!share || !KT_PUSH(&top->shares, share))
            return NULL;
        *share = (struct share){.task = use, .cpu = cpu};
        slot->pointer = share;
    }
    return slot ? use->last = slot->pointer : NULL;
}

KT_HOT_INLINE void add_use(struct use *to, const struct use *use)
{
    to->time = kt_wrapping_add(to->time, use->time);
    to->switches += use->switches;
    to->preemptions += use->preemptions;
    to->migrations += use->migrations;
    to->moves += use->moves;
}

/* Idle tasks are listed only when they are asked for. */
KT_HOT_INLINE kt_error *charge_task(struct top *top, struct kt_task *task, int32_t cpu, const struct use *use)
{
    if (top->subject.chooses_tasks ? !kt_subject_test_task(&top->subject, task->is.pid, task->name)
                                   : !task->is.pid)
        return NULL;
    const struct task_use *known = task->data;
    struct share *share = known && known->last->cpu == cpu ? known->last : add_share(top, task, cpu);
    KT_NEED(share);
    share->task->name = task->name;
    add_use(&share->use, use);
    return NULL;
}

static kt_error *handle_slice(const struct kt_slice *slice, void *data)
{
    struct top *top = data;
    const struct kt_subject *subject = &top->subject;
    if (!kt_subject_has_cpu(subject, slice->source, slice->cpu))
        return NULL;
    struct cpu_use *cpu = find_cpu(top, slice->source, slice->cpu);
    KT_NEED(cpu);
    if (!slice->task)
        return NULL;
    bool switches = slice->left_as != KT_TASK_UNKNOWN && kt_subject_has_time(subject, slice->end);
    struct use use = {.time = kt_subject_overlap(subject, slice->start, slice->end),
                      .switches = switches,
                      .preemptions = switches && slice->left_as == KT_TASK_RUNNABLE && slice->task->is.pid,
                      .moves = slice->came_from >= 0 && slice->came_from != slice->cpu &&
                               kt_subject_has_time(subject, slice->start)};
    if (slice->task->is.pid) {
        add_use(&cpu->busy, &use);
    } else {
        cpu->idle = kt_wrapping_add(cpu->idle, use.time);
        cpu->busy.switches += use.switches;
    }
    return (use.time || use.switches || use.moves) && (slice->chosen || !subject->events)
               ? charge_task(top, slice->task, slice->cpu, &use)
               : NULL;
}

static kt_error *handle_migration(const struct kt_migration *migration, void *data)
{
    struct top *top = data;
    const struct kt_source *source = migration->task->source;
    if (!kt_subject_has_time(&top->subject, migration->time) ||
        !kt_subject_has_cpu(&top->subject, source, migration->to))
        return NULL;
    struct cpu_use *cpu = find_cpu(top, source, migration->to);
    KT_NEED(cpu);
    cpu->busy.migrations++;
    return migration->chosen
               ? charge_task(top, migration->task, migration->to, &(struct use){.migrations = 1})
               : NULL;
}

static kt_error *handle_power(const struct kt_power_span *span, void *data)
{
    struct top *top = data;
    struct use use = {.time = kt_subject_overlap(&top->subject, span->start, span->end),
                      .switches = kt_subject_has_time(&top->subject, span->start)};
    if (!kt_subject_has_cpu(&top->subject, span->source, span->cpu) || (!use.time && !use.switches))
        return NULL;
    struct cpu_use *cpu = find_cpu(top, span->source, span->cpu);
    struct kt_map_slot *slot =
        cpu ? kt_map_insert(&cpu->power[span->is_frequency], (uint64_t)span->value) : NULL;
    KT_NEED(slot && (slot->pointer || (slot->pointer = KT_NEW(&top->arena, struct use, 1))));
    add_use(slot->pointer, &use);
    return NULL;
}

static void forget(void *data)
{
    struct top *top = data;
    for (size_t i = 0; i < top->cpus.count; i++)
        for (size_t kind = 0; kind < 2; kind++)
            kt_map_free(&top->cpus.items[i]->power[kind]);
    top->tasks.count = top->shares.count = top->cpus.count = 0;
    kt_map_clear(&top->share_map);
    kt_map_clear(&top->cpu_map);
    kt_arena_reset(&top->arena);
}

#define TASK_COLUMNS                   \
    {"pid", "pid", KT_COLUMN_INTEGER}, \
    {                                  \
        "comm", "task", KT_COLUMN_TEXT \
    }
#define CPU_COLUMN                      \
    {                                   \
        "cpu", "cpu", KT_COLUMN_INTEGER \
    }
#define COUNT_COLUMNS                                                                             \
    {"switches", "switches", KT_COLUMN_INTEGER}, {"preemptions", "preempted", KT_COLUMN_INTEGER}, \
    {                                                                                             \
        "migrations", "migrations", KT_COLUMN_INTEGER                                             \
    }
#define TIME_COLUMNS(title)                    \
    {"runtime_ns", title, KT_COLUMN_DURATION}, \
    {                                          \
        "percent", "share", KT_COLUMN_PERCENT  \
    }

#define TASK_CELLS(top, use)                                    \
    kt_integer_cell((use)->task->is.pid),                       \
        kt_text_cell((top)->subject.chooses_names ? (use)->name \
                                                  : kt_task_title((use)->task, &(top)->subject))
#define COUNT_CELLS(top, use)                                          \
    kt_count_cell((use)->switches), kt_count_cell((use)->preemptions), \
        kt_count_cell((top)->records_migrations ? (use)->migrations : (use)->moves)
#define TIME_CELLS(use, duration) kt_integer_cell((use)->time), kt_percent_cell((use)->time, duration)

static int compare_tasks(const struct kt_task *a, const struct kt_task *b)
{
    return a->source != b->source ? KT_COMPARE(a->source, b->source) : KT_COMPARE(a->is.id, b->is.id);
}

static int compare_shares(const void *a, const void *b)
{
    const struct share *x = *(struct share *const *)a, *y = *(struct share *const *)b;
    return compare_tasks(x->task->task, y->task->task) ?: KT_COMPARE(x->cpu, y->cpu);
}

static int compare_cpus(const void *a, const void *b)
{
    const struct cpu_use *x = *(struct cpu_use *const *)a, *y = *(struct cpu_use *const *)b;
    return KT_COMPARE(kt_cpu_key(x->source, x->number), kt_cpu_key(y->source, y->number));
}

static kt_error *add_tasks(struct top *top, struct kt_answer *answer)
{
    static const struct kt_column task_columns[] = {TASK_COLUMNS,
                                                    TIME_COLUMNS("CPU time"),
                                                    COUNT_COLUMNS,
                                                    {"names", NULL, KT_COLUMN_TEXT},
                                                    KT_SOURCE_COLUMN};
    static const struct kt_column share_columns[] = {TASK_COLUMNS, CPU_COLUMN, TIME_COLUMNS("CPU time"),
                                                     COUNT_COLUMNS, KT_SOURCE_COLUMN};
    struct kt_table *tasks = KT_ADD_TABLE(answer, .name = "tasks", .title = "Tasks; a share is of one CPU",
                                          KT_COLUMNS(task_columns));
    struct kt_table *shares =
        KT_ADD_TABLE(answer, .name = "task_cpus", .title = "Tasks on each CPU", KT_COLUMNS(share_columns),
                     .is_hidden = !top->subject.chooses_tasks);
    KT_NEED(tasks && shares);
    KT_SORT(&top->shares, compare_shares);
    for (size_t i = 0; i < top->shares.count; i++) {
        const struct share *share = top->shares.items[i];
        struct task_use *use = share->task;
        int64_t duration = kt_replay_duration(&top->replay, use->task->source);
        struct kt_cell source = kt_source_cell(top->subject.trace, use->task->source);
        KT_TRY(KT_ADD_ROW(shares, TASK_CELLS(top, use), kt_integer_cell(share->cpu),
                          TIME_CELLS(&share->use, duration), COUNT_CELLS(top, &share->use), source));
        add_use(&use->total, &share->use);
        if (i + 1 == top->shares.count || top->shares.items[i + 1]->task != use)
            KT_TRY(KT_ADD_ROW(tasks, TASK_CELLS(top, use), TIME_CELLS(&use->total, duration),
                              COUNT_CELLS(top, &use->total),
                              kt_task_names_cell(use->task, &top->subject, &top->text), source));
    }
    KT_TRY(kt_table_sort(tasks, kt_table_find_column(tasks, "runtime_ns"), true));
    return kt_table_sort(shares, kt_table_find_column(shares, "runtime_ns"), true);
}

static kt_error *add_cpus(struct top *top, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {CPU_COLUMN,
                                               TIME_COLUMNS("busy"),
                                               {"idle_ns", "idle", KT_COLUMN_DURATION},
                                               {"unknown_ns", "unknown", KT_COLUMN_DURATION},
                                               COUNT_COLUMNS,
                                               KT_SOURCE_COLUMN};
    struct kt_table *table =
        KT_ADD_TABLE(answer, .name = "cpus", .title = "CPUs, with all their tasks", KT_COLUMNS(columns));
    KT_NEED(table);
    for (size_t i = 0; i < top->cpus.count; i++) {
        const struct cpu_use *cpu = top->cpus.items[i];
        int64_t duration = kt_replay_duration(&top->replay, cpu->source),
                known = kt_wrapping_add(cpu->busy.time, cpu->idle);
        KT_TRY(KT_ADD_ROW(table, kt_integer_cell(cpu->number), TIME_CELLS(&cpu->busy, duration),
                          kt_integer_cell(cpu->idle), kt_integer_cell(kt_wrapping_sub(duration, known)),
                          COUNT_CELLS(top, &cpu->busy), kt_source_cell(top->subject.trace, cpu->source)));
    }
    return NULL;
}

static kt_error *add_power(struct top *top, bool is_frequency, struct kt_answer *answer)
{
#define POWER_COLUMNS(name, title)                                                              \
    {                                                                                           \
        CPU_COLUMN, {name, title, KT_COLUMN_INTEGER}, {"time_ns", "time", KT_COLUMN_DURATION},  \
            {"percent", "share", KT_COLUMN_PERCENT}, {"entries", "entries", KT_COLUMN_INTEGER}, \
            KT_SOURCE_COLUMN                                                                    \
    }
    static const struct kt_column columns[][6] = {POWER_COLUMNS("state", "state"),
                                                  POWER_COLUMNS("khz", "kHz")};
    struct kt_table *table = KT_ADD_TABLE(answer, .name = is_frequency ? "frequencies" : "idle_states",
                                          .title = is_frequency ? "Frequencies" : "Idle states",
                                          KT_COLUMNS(columns[is_frequency]));
    KT_NEED(table);
    for (size_t i = 0; i < top->cpus.count; i++) {
        const struct cpu_use *cpu = top->cpus.items[i];
        for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(&cpu->power[is_frequency], slot));) {
            const struct use *use = slot->pointer;
            KT_TRY(KT_ADD_ROW(table, kt_integer_cell(cpu->number), kt_count_cell(slot->key),
                              TIME_CELLS(use, kt_replay_duration(&top->replay, cpu->source)),
                              kt_count_cell(use->switches), kt_source_cell(top->subject.trace, cpu->source)));
        }
    }
    table->is_hidden = !table->cells.count;
    KT_TRY(kt_table_sort(table, 1, false));
    KT_TRY(kt_table_sort(table, 0, false));
    return kt_table_sort(table, table->column_count - 1, false);
}

static kt_error *measure(struct top *top, const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct kt_replay *replay = &top->replay;
    KT_TRY(kt_subject_open(&top->subject, request->trace, &request->query));
    struct kt_replay_options options = {.from = top->subject.from,
                                        .to = top->subject.to,
                                        .listener = {.slice = handle_slice,
                                                     .power = handle_power,
                                                     .migration = handle_migration,
                                                     .data = top},
                                        .forget = forget};
    KT_TRY(kt_replay_run(replay, &top->subject, &options));
    bool has_idle = kt_replay_has(replay, KT_FACT_IDLE),
         has_frequency = kt_replay_has(replay, KT_FACT_FREQUENCY);
    if (!has_idle && !has_frequency)
        KT_TRY(kt_replay_require_switches(replay, "top"));
    top->records_migrations = kt_replay_has(replay, KT_FACT_MIGRATE);
    KT_SORT(&top->cpus, compare_cpus);
    KT_TRY(add_tasks(top, answer));
    KT_TRY(add_cpus(top, answer));
    KT_TRY(add_power(top, false, answer));
    KT_TRY(add_power(top, true, answer));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"duration_ns", "Duration", KT_COLUMN_DURATION},
                                kt_integer_cell(kt_replay_duration(replay, NULL))));
    if (has_idle && has_frequency && kt_replay_has(replay, KT_FACT_SWITCH))
        return NULL;
    return kt_answer_say(answer, "For the tables that are missing, record%s%s%s.",
                         kt_replay_has(replay, KT_FACT_SWITCH) ? "" : " -e sched_switch",
                         has_idle ? "" : " -e cpu_idle", has_frequency ? "" : " -e cpu_frequency");
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct top top = {0};
    kt_error *error = measure(&top, request, answer);
    forget(&top);
    kt_replay_close(&top.replay);
    kt_subject_close(&top.subject);
    free((void *)top.tasks.items);
    free((void *)top.shares.items);
    free((void *)top.cpus.items);
    kt_map_free(&top.share_map);
    kt_map_free(&top.cpu_map);
    kt_arena_free(&top.arena);
    kt_buffer_free(&top.text);
    return error;
}

const struct kt_analysis kt_top_analysis = {"top", NULL, run};

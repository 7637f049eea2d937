/* Where the CPUs' time went: by task, by CPU, and by idle state and frequency. */
#include "analysis/groups/tasks.h"
#include "analysis/pass.h"
#include "analysis/reports/reports.h"

/* Arrivals are counted twice: as events recorded them, and as slices on another CPU than before show them. */
enum { TIME, SWITCHES, PREEMPTIONS, MIGRATIONS, MOVES };
/* A CPU's groups. */
enum { BUSY, IDLE, IDLE_STATE, FREQUENCY };

struct top {
    struct kt_pass pass;
    const struct kt_analysis_request *request;
    struct kt_task_groups tasks; /* a group for each CPU */
    struct kt_shared_groups cpus;
    struct kt_table *totals, *shares;
};

KT_HOT_INLINE kt_error *find_cpu(struct top *top, const struct kt_time_span *span, unsigned sort,
                                 int64_t value, unsigned worker, struct kt_group **group)
{
    return kt_own_group(&top->cpus, worker,
                        (struct kt_key){{span->machine->index, (uint64_t)span->cpu, sort, (uint64_t)value}},
                        group);
}

static kt_error *name_cpu(const struct kt_key *key, struct kt_cell *cells, struct kt_buffer *text, void *data)
{
    (void)text, (void)data;
    for (size_t i = 0; i < KT_COUNT(key->words); i++)
        cells[i] = kt_integer_cell((int64_t)key->words[i]);
    return NULL;
}

KT_HOT_INLINE void add_use(struct kt_group *group, const int64_t *use)
{
    for (size_t i = 0; i <= MOVES; i++)
        kt_group_sum(group, i, use[i]);
}

/* Idle tasks are listed only when they are asked for. */
KT_HOT_INLINE kt_error *charge(struct top *top, const struct kt_time_span *span, const int64_t *use,
                               unsigned worker)
{
    const struct kt_subject *subject = &top->pass.subject;
    struct kt_group *group;
    KT_TRY(find_cpu(top, span, span->task.pid ? BUSY : IDLE, 0, worker, &group));
    add_use(group, use);
    if (!span->chosen || !(use[TIME] | use[SWITCHES] | use[MIGRATIONS] | use[MOVES]) ||
        (subject->chooses_tasks ? !kt_subject_test_task(subject, span, worker) : !span->task.pid))
        return NULL;
    KT_TRY(kt_task_group(&top->tasks, span, span->cpu, worker, &group));
    kt_group_name(group, span->task.name, span->end);
    add_use(group, use);
    return NULL;
}

static kt_error *handle_slice(const struct kt_slice *slice, const struct kt_receiver *to)
{
    struct top *top = to->data;
    const struct kt_subject *subject = &top->pass.subject;
    const struct kt_time_span *span = &slice->span;
    bool switches = slice->left_as != KT_TASK_UNKNOWN && kt_subject_has_time(subject, span->end);
    const int64_t use[] = {kt_subject_overlap(subject, span->start, span->end), switches,
                           switches && slice->left_as == KT_TASK_RUNNABLE && span->task.pid, 0,
                           slice->came_from >= 0 && slice->came_from != span->cpu &&
                               kt_subject_has_time(subject, span->start)};
    if (!kt_subject_has_cpu(subject, span->machine, span->cpu))
        return NULL;
    return charge(top, span, KT_LIKELY(span->task.pid >= 0) ? use : (int64_t[MOVES + 1]){0}, to->worker);
}

static kt_error *handle_migration(const struct kt_migration *migration, const struct kt_receiver *to)
{
    struct top *top = to->data;
    const struct kt_time_span *span = &migration->span;
    bool is_chosen = kt_subject_has_time(&top->pass.subject, span->start) &&
                     kt_subject_has_cpu(&top->pass.subject, span->machine, span->cpu);
    return is_chosen ? charge(top, span, (int64_t[MOVES + 1]){[MIGRATIONS] = 1}, to->worker) : NULL;
}

static kt_error *handle_power(const struct kt_power_span *power, unsigned sort, const struct kt_receiver *to)
{
    struct top *top = to->data;
    const struct kt_subject *subject = &top->pass.subject;
    const int64_t use[MOVES + 1] = {kt_subject_overlap(subject, power->span.start, power->span.end),
                                    kt_subject_has_time(subject, power->span.start)};
    struct kt_group *group;
    if (!kt_subject_has_cpu(subject, power->span.machine, power->span.cpu) || (!use[TIME] && !use[SWITCHES]))
        return NULL;
    KT_TRY(find_cpu(top, &power->span, sort, power->value, to->worker, &group));
    add_use(group, use);
    return NULL;
}

static kt_error *handle_idle(const struct kt_power_span *power, const struct kt_receiver *to)
{
    return handle_power(power, IDLE_STATE, to);
}

static kt_error *handle_frequency(const struct kt_power_span *power, const struct kt_receiver *to)
{
    return handle_power(power, FREQUENCY, to);
}

static kt_error *reset(void *data)
{
    struct top *top = data;
    kt_task_groups_clear(&top->tasks);
    kt_shared_groups_clear(&top->cpus);
    kt_table_clear(top->totals);
    kt_table_clear(top->shares);
    return NULL;
}

/* clang-format off */
#define TASK_COLUMNS {"pid", "pid", KT_COLUMN_INTEGER}, {"comm", "task", KT_COLUMN_TEXT}
#define CPU_COLUMN {"cpu", "cpu", KT_COLUMN_INTEGER}
#define TIME_COLUMNS(name, title) {name, title, KT_COLUMN_DURATION}, {"percent", "share", KT_COLUMN_PERCENT}
#define COUNT_COLUMNS {"switches", "switches", KT_COLUMN_INTEGER}, \
    {"preemptions", "preempted", KT_COLUMN_INTEGER}, {"migrations", "migrations", KT_COLUMN_INTEGER}
#define POWER_COLUMNS(name, title) CPU_COLUMN, {name, title, KT_COLUMN_INTEGER}, \
    TIME_COLUMNS("time_ns", "time"), {"entries", "entries", KT_COLUMN_INTEGER}, KT_SOURCE_COLUMN
/* clang-format on */

#define COUNT_CELLS(top, group)                                                                            \
    kt_integer_cell((group)->sums[SWITCHES]), kt_integer_cell((group)->sums[PREEMPTIONS]),                 \
        kt_integer_cell(                                                                                   \
            (group)->sums[kt_timeline_has((top)->pass.timeline, KT_FACT_BIT(KT_FACT_MIGRATE)) ? MIGRATIONS \
                                                                                              : MOVES])

/* A share needs the trace's length, which is known only at the end. Until then it holds the machine's index.
 */
#define TIME_CELLS(group, machine) kt_integer_cell((group)->sums[TIME]), kt_real_cell((machine)->index)

static void fill_shares(const struct top *top, struct kt_table *table)
{
    size_t column = kt_table_find_column(table, "percent");
    for (size_t row = 0; row < kt_table_row_count(table); row++) {
        struct kt_cell *share = table->cells.items + row * table->column_count + column;
        *share = kt_percent_cell(
            share[-1].i,
            kt_timeline_duration(top->pass.timeline, &top->pass.subject.machines.items[(size_t)share->real]));
    }
}

static kt_error *tabulate_task(const struct kt_ended_task *task, struct kt_group *const *groups, size_t count,
                               void *data)
{
    struct top *top = data;
    struct kt_cell source = kt_machine_cell(&top->pass.subject, task->machine),
                   pid = kt_integer_cell(task->task.pid);
    struct kt_group total = {0};
    for (size_t i = 0; i < count; i++)
        KT_TRY(kt_group_merge(&total, groups[i]));
    struct kt_cell name = kt_text_cell(
        top->pass.subject.chooses_names && !top->tasks.by_process ? total.name : task->task.name);
    for (size_t i = 0; i < count; i++)
        KT_TRY(KT_ADD_ROW(top->shares, pid, name, groups[i]->key[1], TIME_CELLS(groups[i], task->machine),
                          COUNT_CELLS(top, groups[i]), source));
    return KT_ADD_ROW(top->totals, pid, name, TIME_CELLS(&total, task->machine), COUNT_CELLS(top, &total),
                      kt_text_cell(task->names), source);
}

static kt_error *rank(struct top *top, bool is_final)
{
    struct kt_analysis_request request = *top->request;
    if (request.sort && (strcmp(request.sort, "percent") == 0 || strcasecmp(request.sort, "share") == 0))
        request.sort = NULL;
    return kt_rank_rows(&request, top->totals, "runtime_ns", is_final)
               ?: kt_rank_rows(&request, top->shares, "runtime_ns", is_final);
}

static kt_error *end_tasks(const struct kt_ended_task *tasks, size_t count, void *data)
{
    return kt_task_groups_end(&((struct top *)data)->tasks, tasks, count) ?: rank(data, false);
}

static kt_error *add_cpu(const struct top *top, struct kt_group *const *groups, size_t count,
                         struct kt_table *const *tables)
{
    const struct kt_machine *machine = &top->pass.subject.machines.items[groups[0]->key[0].i];
    struct kt_cell source = kt_machine_cell(&top->pass.subject, machine);
    struct kt_group busy = {0};
    int64_t idle = 0;
    for (size_t i = 0; i < count; i++) {
        const struct kt_group *group = groups[i];
        int64_t sort = group->key[2].i;
        KT_TRY(sort <= IDLE
                   ? kt_group_merge(&busy, group)
                   : KT_ADD_ROW(tables[sort], group->key[1], group->key[3], TIME_CELLS(group, machine),
                                kt_integer_cell(group->sums[SWITCHES]), source));
        idle = sort == IDLE ? group->sums[TIME] : idle;
    }
    int64_t unknown = kt_wrapping_sub(kt_timeline_duration(top->pass.timeline, machine), busy.sums[TIME]);
    busy.sums[TIME] = kt_wrapping_sub(busy.sums[TIME], idle);
    return KT_ADD_ROW(tables[IDLE], groups[0]->key[1], TIME_CELLS(&busy, machine), kt_integer_cell(idle),
                      kt_integer_cell(unknown), COUNT_CELLS(top, &busy), source);
}

static kt_error *add_cpus(struct top *top, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {CPU_COLUMN,
                                               TIME_COLUMNS("runtime_ns", "busy"),
                                               {"idle_ns", "idle", KT_COLUMN_DURATION},
                                               {"unknown_ns", "unknown", KT_COLUMN_DURATION},
                                               COUNT_COLUMNS,
                                               KT_SOURCE_COLUMN};
    static const struct kt_column idle_columns[] = {POWER_COLUMNS("state", "state")},
                                  frequency_columns[] = {POWER_COLUMNS("khz", "kHz")};
    struct kt_table *tables[FREQUENCY + 1];
    struct kt_groups *groups = &top->cpus.groups;
    KT_NEED((tables[IDLE] = KT_ADD_TABLE(answer, .name = "cpus", .title = "CPUs, with all their tasks",
                                         KT_COLUMNS(columns))) &&
            (tables[IDLE_STATE] = KT_ADD_TABLE(answer, .name = "idle_states", .title = "Idle states",
                                               KT_COLUMNS(idle_columns))) &&
            (tables[FREQUENCY] = KT_ADD_TABLE(answer, .name = "frequencies", .title = "Frequencies",
                                              KT_COLUMNS(frequency_columns))));
    KT_TRY(kt_shared_groups_flush(&top->cpus));
    kt_groups_sort(groups, KT_BY_KEY);
    for (size_t first = 0, end = 0; first < groups->list.count; first = end) {
        const struct kt_cell *key = groups->list.items[first]->key;
        while (end < groups->list.count && groups->list.items[end]->key[0].i == key[0].i &&
               groups->list.items[end]->key[1].i == key[1].i)
            end++;
        KT_TRY(add_cpu(top, groups->list.items + first, end - first, tables));
    }
    for (size_t i = 0; i < answer->tables.count; i++)
        fill_shares(top, answer->tables.items[i]);
    return NULL;
}

static kt_error *measure(struct top *top, const struct kt_analysis_request *request, struct kt_answer *answer)
{
    static const struct kt_column task_columns[] = {TASK_COLUMNS,
                                                    TIME_COLUMNS("runtime_ns", "CPU time"),
                                                    COUNT_COLUMNS,
                                                    {"names", NULL, KT_COLUMN_TEXT},
                                                    KT_SOURCE_COLUMN};
    static const struct kt_column share_columns[] = {
        TASK_COLUMNS, CPU_COLUMN, TIME_COLUMNS("runtime_ns", "CPU time"), COUNT_COLUMNS, KT_SOURCE_COLUMN};
    struct kt_pass *pass = &top->pass;
    KT_TRY(kt_pass_open(pass, request->trace, request, NULL));
    KT_TRY(kt_task_groups_init(&top->tasks, request, tabulate_task, top));
    KT_TRY(kt_shared_groups_init(&top->cpus, request->trace, 4, name_cpu, NULL));
    KT_NEED(
        (top->totals = KT_ADD_TABLE(answer, .name = "tasks", .title = "Tasks; a share is of one CPU",
                                    KT_COLUMNS(task_columns))) &&
        (top->shares = KT_ADD_TABLE(answer, .name = "task_cpus", .title = "Tasks on each CPU",
                                    KT_COLUMNS(share_columns), .is_hidden = !pass->subject.chooses_tasks)));
    KT_TRY(kt_pass_run(pass, (struct kt_subscription){{.slice = handle_slice,
                                                       .idle = handle_idle,
                                                       .frequency = handle_frequency,
                                                       .migration = handle_migration},
                                                      top,
                                                      .needs_past = true,
                                                      .reset = reset,
                                                      .tasks_ended = end_tasks}));
    bool has_idle = kt_timeline_has(pass->timeline, KT_FACT_BIT(KT_FACT_IDLE)),
         has_frequency = kt_timeline_has(pass->timeline, KT_FACT_BIT(KT_FACT_FREQUENCY)),
         has_switches = kt_timeline_has(pass->timeline, KT_FACT_BIT(KT_FACT_SWITCH));
    KT_TRY(has_idle || has_frequency ? NULL : kt_pass_require_switches(pass, "top"));
    KT_TRY(kt_task_groups_finish(&top->tasks));
    KT_TRY(rank(top, true));
    KT_TRY(add_cpus(top, answer));
    KT_TRY(kt_answer_add_scalar(answer, (struct kt_column){"duration_ns", "Duration", KT_COLUMN_DURATION},
                                kt_integer_cell(kt_timeline_duration(pass->timeline, NULL))));
    pass->trusts_pinning = true;
    KT_TRY(kt_report_scope(pass, answer));
    if (has_idle && has_frequency && has_switches)
        return NULL;
    return kt_answer_say(answer, "For the tables that are missing, record%s%s%s.",
                         has_switches ? "" : " -e sched_switch", has_idle ? "" : " -e cpu_idle",
                         has_frequency ? "" : " -e cpu_frequency");
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct top top = {.request = request};
    kt_error *error = measure(&top, request, answer);
    kt_pass_close(&top.pass);
    kt_task_groups_free(&top.tasks);
    kt_shared_groups_free(&top.cpus);
    return error;
}

static const struct kt_option options[] = {KT_BY_OPTION, {0}};

const struct kt_analysis kt_top_analysis = {"top", options, run};

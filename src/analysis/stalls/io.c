/* Block requests by device and by task: how long they were queued, and how long the device took to serve
 * them. */
#include "analysis/groups/tasks.h"
#include "analysis/pass.h"
#include "analysis/stalls/names.h"
#include "analysis/stalls/stalls.h"

enum { DEVICE_WIDTH = 3, TASK_WIDTH = 4 };
enum { SECTORS, ERRORS };

/* The first two have the same keys in the same order. */
struct io {
    struct kt_pass pass;
    bool by_process;
    struct kt_groups served, queued, tasks;
    uint64_t outcomes[KT_OUTCOME_COUNT];
};

static kt_error *add(struct kt_groups *groups, const struct kt_cell *key, const struct kt_io_request *request,
                     int64_t length)
{
    struct kt_group *group;
    KT_TRY(kt_group_of(groups, key, &group));
    kt_group_sum(group, SECTORS, (int64_t)request->sectors);
    kt_group_sum(group, ERRORS, !!request->error);
    KT_NEED(kt_distribution_add(&group->values, length, request->span.start));
    return NULL;
}

static kt_error *handle_request(const struct kt_io_request *request, const struct kt_receiver *to)
{
    struct io *io = to->data;
    const struct kt_time_span *span = &request->span;
    if (!kt_subject_has(&io->pass.subject, span, 0))
        return NULL;
    io->outcomes[span->outcome]++;
    if (span->outcome)
        return NULL;
    struct kt_task_ref task = io->by_process ? kt_process_of(span->machine, span->task) : span->task;
    struct kt_lock_text device = kt_device_text(request->device);
    struct kt_cell source = kt_machine_cell(&io->pass.subject, span->machine),
                   key[] = {source, kt_text_cell(device.text), kt_text_cell(request->operation)};
    int64_t issued_at = KT_MAX(span->start, KT_MIN(request->issued_at, span->end));
    KT_TRY(add(&io->served, key, request, span->end - issued_at));
    KT_TRY(add(&io->queued, key, request, issued_at - span->start));
    return add(&io->tasks, (struct kt_cell[]){source, kt_id_cell(task.pid), kt_text_cell(task.name), key[1]},
               request, kt_length_of(span));
}

static kt_error *reset(void *data)
{
    struct io *io = data;
    kt_groups_truncate(&io->served, 0);
    kt_groups_truncate(&io->queued, 0);
    kt_groups_truncate(&io->tasks, 0);
    memset(io->outcomes, 0, sizeof(io->outcomes));
    return NULL;
}

static struct kt_cell bytes_cell(const struct kt_group *group)
{
    return kt_count_cell((uint64_t)group->sums[SECTORS] * KT_SECTOR_SIZE);
}

static kt_error *add_devices(struct io *io, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {KT_SOURCE_COLUMN,
                                               {"device", "device", KT_COLUMN_TEXT},
                                               {"operation", "operation", KT_COLUMN_TEXT},
                                               {"count", "requests", KT_COLUMN_INTEGER},
                                               {"bytes", "bytes", KT_COLUMN_INTEGER},
                                               {"errors", "errors", KT_COLUMN_INTEGER},
                                               {"queue_total_ns", NULL, KT_COLUMN_DURATION},
                                               {"queue_mean_ns", "queued", KT_COLUMN_DURATION},
                                               {"queue_p99_ns", NULL, KT_COLUMN_DURATION},
                                               {"queue_max_ns", "at most", KT_COLUMN_DURATION},
                                               {"service_total_ns", NULL, KT_COLUMN_DURATION},
                                               {"service_mean_ns", "served in", KT_COLUMN_DURATION},
                                               {"service_p50_ns", NULL, KT_COLUMN_DURATION},
                                               {"service_p99_ns", "p99", KT_COLUMN_DURATION},
                                               {"service_max_ns", "max", KT_COLUMN_DURATION},
                                               {"max_at_ns", "max at", KT_COLUMN_TIME}};
    struct kt_table *table = KT_ADD_TABLE(
        answer, .name = "devices", .title = "Requests by device; times are means", KT_COLUMNS(columns));
    KT_NEED(table);
    for (size_t i = 0; i < io->served.list.count; i++) {
        struct kt_group *group = io->served.list.items[i];
        struct kt_distribution *served = &group->values, *queued = &io->queued.list.items[i]->values;
        KT_TRY(KT_ADD_ROW(table, group->key[0], group->key[1], group->key[2], kt_count_cell(served->count),
                          bytes_cell(group), kt_integer_cell(group->sums[ERRORS]), kt_total_cell(queued),
                          kt_mean_cell(queued), kt_percentile_cell(queued, 990), kt_max_cell(queued),
                          kt_total_cell(served), kt_mean_cell(served), kt_percentile_cell(served, 500),
                          kt_percentile_cell(served, 990), kt_max_cell(served), kt_max_at_cell(served)));
    }
    return kt_sort_by_name(table, "service_total_ns");
}

static kt_error *add_tasks(struct kt_groups *groups, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {KT_SOURCE_COLUMN,
                                               {"pid", "pid", KT_COLUMN_INTEGER},
                                               {"comm", "task", KT_COLUMN_TEXT},
                                               {"device", "device", KT_COLUMN_TEXT},
                                               {"bytes", "bytes", KT_COLUMN_INTEGER},
                                               KT_DURATION_COLUMNS};
    struct kt_table *table = KT_ADD_TABLE(
        answer, .name = "tasks", .title = "By the task that queued them, from then to their completion",
        KT_COLUMNS(columns));
    KT_NEED(table);
    kt_groups_sort(groups, KT_BY_TOTAL);
    for (size_t i = 0; i < groups->list.count; i++) {
        struct kt_group *group = groups->list.items[i];
        KT_TRY(KT_ADD_ROW(table, group->key[0], group->key[1], group->key[2], group->key[3],
                          bytes_cell(group), KT_DISTRIBUTION_CELLS(&group->values)));
    }
    return NULL;
}

static kt_error *analyse(struct io *io, const struct kt_analysis_request *request, struct kt_answer *answer)
{
    KT_TRY(kt_parse_by_process(request, &io->by_process));
    KT_TRY(kt_pass_open(&io->pass, request->trace, request, NULL));
    KT_TRY(kt_pass_run(&io->pass, (struct kt_subscription){{.io = handle_request}, io, .reset = reset}));
    KT_TRY(kt_pass_require(&io->pass, KT_FACT_BIT(KT_FACT_IO_COMPLETE),
                           "completed block requests; record with --preset io or --preset stall"));
    KT_TRY(add_devices(io, answer));
    KT_TRY(add_tasks(&io->tasks, answer));
    return kt_report_outcomes(&io->pass, io->outcomes, "requests", answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct io io = {.served.width = DEVICE_WIDTH, .queued.width = DEVICE_WIDTH, .tasks.width = TASK_WIDTH};
    kt_error *error = analyse(&io, request, answer);
    kt_pass_close(&io.pass);
    kt_groups_free(&io.served);
    kt_groups_free(&io.queued);
    kt_groups_free(&io.tasks);
    return error;
}

static const struct kt_option options[] = {KT_BY_OPTION, {0}};

const struct kt_analysis kt_io_analysis = {"io", options, run};

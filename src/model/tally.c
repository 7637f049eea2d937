#include "model/tally.h"

kt_error *kt_tally_init(struct kt_tally *tally, const struct kt_source *source)
{
    *tally = (struct kt_tally){.source = source,
                               .by_type = calloc(source->type_count + 1, sizeof(*tally->by_type)),
                               .by_stream = calloc(source->streams.count + 1, sizeof(*tally->by_stream))};
    KT_NEED(tally->by_type && tally->by_stream);
    return NULL;
}

void kt_tally_free(struct kt_tally *tally)
{
    free(tally->by_type);
    free(tally->by_stream);
    free(tally->tasks.items);
    kt_pid_table_free(&tally->task_of_pid);
    *tally = (struct kt_tally){0};
}

struct kt_task_tally *kt_tally_task(struct kt_tally *tally, int32_t pid)
{
    pid = tally->skips_tasks ? 0 : pid;
    uint32_t *number = kt_pid_table_at(&tally->task_of_pid, pid, sizeof(*number));
    if (number && !*number && KT_PUSH(&tally->tasks, (struct kt_task_tally){.pid = pid}))
        *number = (uint32_t)tally->tasks.count;
    return number && *number ? &tally->tasks.items[*number - 1] : NULL;
}

void kt_stream_tally_add(struct kt_stream_tally *stream, uint64_t events, int64_t first, int64_t last)
{
    if (!events)
        return;
    stream->first = stream->events ? KT_MIN(stream->first, first) : first;
    stream->last = stream->events ? KT_MAX(stream->last, last) : last;
    stream->events += events;
}

void kt_stream_tally_add_gap(struct kt_stream_tally *stream, const struct kt_gap *gap)
{
    stream->gaps++;
    stream->damaged += !!gap->damage;
    stream->uncounted += !gap->damage && gap->lost < 0;
    stream->lost += (uint64_t)KT_MAX(gap->lost, 0);
}

kt_error *kt_tally_add(struct kt_tally *tally, const kt_event *event)
{
    struct kt_stream_tally *stream = &tally->by_stream[event->stream - tally->source->streams.items];
    if (!event->type) {
        kt_stream_tally_add_gap(stream, event->gap);
        return NULL;
    }
    struct kt_task_tally *task = kt_tally_task(tally, event->pid);
    KT_NEED(task);
    task->events++;
    task->name = event->task;
    tally->by_type[event->type->index]++;
    kt_stream_tally_add(stream, 1, event->time, event->time);
    return NULL;
}

void kt_stream_tally_merge(struct kt_stream_tally *sum, const struct kt_stream_tally *stream)
{
    kt_stream_tally_add(sum, stream->events, stream->first, stream->last);
    sum->lost += stream->lost;
    sum->gaps += stream->gaps;
    sum->uncounted += stream->uncounted;
    sum->damaged += stream->damaged;
}

void kt_tally_sum(const struct kt_tally *tally, struct kt_stream_tally *sum)
{
    for (size_t i = 0; i < tally->source->streams.count; i++)
        kt_stream_tally_merge(sum, &tally->by_stream[i]);
}

#include "formats/text/survey/counts.h"

/* With a stream's index: the task that ran there first, which a graph may name only later. */
#define FIRST_TASK ((uint64_t)1 << 32)

static kt_error *empty_counter(struct kt_text_counts *counts, struct kt_pid_counter *counter)
{
    KT_NEED(!counter->events || kt_map_add(&counts->tasks, counter->key, counter->events));
    counter->events = 0;
    return NULL;
}

kt_error *kt_text_counts_add(struct kt_text_counts *counts, const struct kt_batch *batch,
                             struct kt_block_times *times)
{
    int64_t earliest = INT64_MAX, latest = INT64_MIN;
    bool steps_back = false;
    for (size_t i = 0, count = batch->count; i < count; i++) {
        int64_t time = batch->time[i];
        steps_back |= time < latest;
        earliest = KT_MIN(earliest, time);
        latest = KT_MAX(latest, time);
        while (KT_UNLIKELY(counts->streams.count <= batch->stream[i]))
            KT_NEED(
                KT_PUSH(&counts->streams, (struct kt_stream_tally){.first = INT64_MAX, .last = INT64_MIN}));
        struct kt_stream_tally *stream = &counts->streams.items[batch->stream[i]];
        if (KT_UNLIKELY(batch->type[i] == KT_GAP)) {
            kt_stream_tally_add_gap(stream, &batch->gaps.items[batch->offset[i]]);
            continue;
        }
        stream->events++;
        stream->first = KT_MIN(stream->first, time);
        stream->last = KT_MAX(stream->last, time);
        uint64_t key = batch->pid[i] >= 0 ? (uint64_t)batch->pid[i] : FIRST_TASK | batch->stream[i];
        struct kt_pid_counter *counter = &counts->counters[key % KT_PID_COUNTERS];
        if (KT_UNLIKELY(counter->key != key))
            KT_TRY(empty_counter(counts, counter));
        counter->key = key;
        counter->events++;
    }
    *times = (struct kt_block_times){latest == KT_NO_TIME ? INT64_MAX : earliest, latest, steps_back};
    return NULL;
}

kt_error *kt_text_counts_hand_in(struct kt_text_counts *counts, struct kt_text_file *text)
{
    for (size_t i = 0; i < counts->streams.count; i++)
        kt_stream_tally_merge(&text->streams.items[i].tally, &counts->streams.items[i]);
    for (size_t i = 0; i < KT_PID_COUNTERS; i++)
        KT_TRY(empty_counter(counts, &counts->counters[i]));
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&counts->tasks, slot));) {
        int32_t pid =
            slot->key & FIRST_TASK ? text->streams.items[(uint16_t)slot->key].first_pid : (int32_t)slot->key;
        struct kt_task_notes *task = kt_text_task_notes(text, pid);
        KT_NEED(task);
        task->events += slot->number;
    }
    return NULL;
}

void kt_text_counts_free(struct kt_text_counts *counts)
{
    free(counts->streams.items);
    kt_map_free(&counts->tasks);
}

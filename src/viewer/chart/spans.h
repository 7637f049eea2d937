/*
 * Turns a replay's events into spans. The same code serves the pass that builds a chart and the replay of one
 * leaf, and they see the same times in the same order, so both agree on which spans lie within that leaf.
 */
#ifndef KT_VIEWER_CHART_SPANS_H
#define KT_VIEWER_CHART_SPANS_H

#include "timeline/old/replay.h"
#include "viewer/chart/tile_file.h"

/* How far a lane's events have got. */
struct kt_lane_count {
    const struct kt_chunk_job *job; /* between its first row and its last */
    uint32_t passed, counted;       /* ordinals: after its latest row, and after what the sheet has */
    int64_t key;                    /* of the last that was counted */
};

struct kt_spans {
    /* Set these, and zero the rest. */
    struct kt_chart *chart;
    struct kt_sheet *sheet;
    struct kt_captions *captions;
    pthread_mutex_t *captions_lock; /* or NULL */
    /* Called before anything is done at a time of `wake_at` or later. It may change these four. */
    kt_error *(*wake)(struct kt_spans *spans, int64_t time);
    int64_t wake_at;
    int64_t tile_start;
    uint64_t wake_after; /* so many `events` also wake it, at the next time that is later */
    bool is_idle;        /* everything is ignored */
    /* Gets the spans that start before `tile_start`. May be NULL. */
    kt_error *(*cross)(struct kt_spans *spans, uint64_t key, const struct kt_item *item);
    /* If set, it judges each new row. */
    bool (*wants)(const struct kt_spans *spans, uint64_t track);
    kt_error *(*delay)(struct kt_spans *spans, const struct kt_delay *delay);
    void (*forget)(struct kt_spans *spans);

    int64_t now;
    uint64_t events;
    struct kt_subject subject;
    struct kt_replay replay;
    struct kt_map cpus, stacks, counters, known_names;
    struct kt_map ordered_fields; /* for each type: its field for each order, or NULL */
    struct kt_lane_count *lanes;
    struct kt_chart_cpu **cpu_of_stream;
    struct kt_arena arena;
    struct kt_buffer text;
};

/* Opens a replay from before `from`. Close the spans after an error too. */
kt_error *kt_spans_open(struct kt_spans *spans, int64_t from);
/* Takes a block of events. After the last, it ends what is open. */
kt_error *kt_spans_step(struct kt_spans *spans);
void kt_spans_close(struct kt_spans *spans);

/* Of a name that lasts as long as the trace, or NULL. */
kt_error *kt_spans_caption(struct kt_spans *spans, const char *name, uint32_t *number);

/* nesting.c: what a leaf must know of the time before it */
kt_error *kt_spans_save_depths(const struct kt_spans *spans, struct kt_tile_table *table);
kt_error *kt_spans_restore_depths(struct kt_spans *spans, const struct kt_tile_table *table);

/* The rest is shared by spans.c, density.c and nesting.c. */

#define KT_NOT_OPEN INT64_MIN

struct kt_open_span {
    int64_t start; /* or KT_NOT_OPEN */
    uint32_t name;
};

struct kt_chart_cpu {
    uint32_t source;
    int32_t number;
    struct kt_sheet_row *events, *slices, *irq_rows[KT_IRQ_NMI + 1];
    struct kt_open_span irqs[KT_IRQ_NMI + 1];
    int64_t switched_at, last; /* of its last switch and event, or KT_NOT_OPEN */
};

kt_error *kt_spans_add_cpu(struct kt_spans *spans, const struct kt_stream *stream, struct kt_chart_cpu **cpu);

KT_HOT_INLINE kt_error *kt_spans_find_cpu(struct kt_spans *spans, const struct kt_stream *stream,
                                          struct kt_chart_cpu **cpu)
{
    *cpu = spans->cpu_of_stream[kt_stream_number(stream)];
    return KT_LIKELY(*cpu) ? NULL : kt_spans_add_cpu(spans, stream, cpu);
}

kt_error *kt_spans_find_row(struct kt_spans *spans, uint64_t key, struct kt_sheet_row **row);
/* Of the text that `put` leaves in `spans->text`; it is remembered by `question`, unless that is 0. */
kt_error *kt_spans_name(struct kt_spans *spans, uint64_t question, const kt_event *event,
                        void (*put)(const kt_event *event, struct kt_buffer *out), uint32_t *number);

KT_HOT_INLINE kt_error *kt_spans_add(struct kt_spans *spans, struct kt_sheet_row *row,
                                     const struct kt_item *item)
{
    if (KT_UNLIKELY(item->start < spans->tile_start))
        return spans->cross && item->start != KT_NOT_OPEN ? spans->cross(spans, row->key, item) : NULL;
    KT_NEED(row->is_unwanted || kt_row_add(row, item, spans->sheet->level));
    return NULL;
}

KT_HOT_INLINE struct kt_item kt_one_span(int64_t start, int64_t end, int32_t pid, uint32_t name)
{
    end = KT_MAX(start, end);
    uint64_t length = (uint64_t)end - (uint64_t)start;
    return (struct kt_item){
        .start = start, .end = end, .count = 1, .busy = length, .longest = length, .pid = pid, .name = name};
}

/* For the rows that are not worth keeping a pointer to. */
kt_error *kt_spans_add_to(struct kt_spans *spans, uint64_t key, struct kt_item item);

/* density.c: these count the events before `end`, in one lane or in all. */
kt_error *kt_spans_count_lane(struct kt_spans *spans, struct kt_lane_count *lane, struct kt_position end);
kt_error *kt_spans_count(struct kt_spans *spans, struct kt_position end);

/* nesting.c */
#define KT_NESTING_FACTS                                                                         \
    (KT_FACT_BIT(KT_FACT_IRQ_ENTRY) | KT_FACT_BIT(KT_FACT_IRQ_EXIT) | KT_FACT_BIT(KT_FACT_NMI) | \
     KT_FACT_BIT(KT_FACT_ENTRY) | KT_FACT_BIT(KT_FACT_EXIT) | KT_FACT_BIT(KT_FACT_USER_ENTRY) |  \
     KT_FACT_BIT(KT_FACT_USER_EXIT) | KT_FACT_BIT(KT_FACT_MESSAGE) | KT_FACT_BIT(KT_FACT_MARKER))
kt_error *kt_spans_handle_switch(struct kt_spans *spans, struct kt_chart_cpu *cpu);
kt_error *kt_spans_handle_nested(struct kt_spans *spans, const kt_event *event, struct kt_chart_cpu *cpu);
/* Drops what the source's tasks have open, or with `ends`, ends it now. */
kt_error *kt_spans_unwind(struct kt_spans *spans, uint32_t source, bool ends);
void kt_spans_free_stacks(struct kt_spans *spans);

#endif

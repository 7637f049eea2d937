/*
 * Collects a chart's items. The same code serves the pass that builds a chart and the replay of some leaves.
 * Each window of the pass fills a *part*, on whichever thread has that window, and summarises it there. The
 * parts are then merged in order, at a cost that follows their cells and not their events.
 */
#ifndef KT_VIEWER_CHART_COLLECT_H
#define KT_VIEWER_CHART_COLLECT_H

#include "viewer/chart/chart.h"

struct kt_sheet_part {
    struct kt_sheet sheet;
    bool has_start; /* if not, it has what ends with the trace */
    int64_t start;  /* spans that start by then may be crossing, so they are not summarised */
};

struct kt_collector {
    struct kt_chart *chart;
    struct kt_captions *captions;
    pthread_mutex_t *captions_lock;
    atomic_uint level;    /* of the parts that begin from now on */
    size_t window_events; /* 0 for the usual number */
    /* Gets each part in order. `end` is INT64_MAX for the last ones. It sets `is_over` to stop the pass. */
    kt_error *(*merge)(struct kt_collector *collector, struct kt_sheet_part *part, int64_t end);
    bool is_over;

    /* A build's. */
    kt_error *(*restart)(struct kt_collector *collector);
    struct kt_density *density; /* NULL if the pass is over single events */
    uint64_t events;            /* otherwise, how many it has passed */

    /* A replay's. */
    int64_t to;                  /* it needs no span that starts then or later */
    const struct kt_map *tracks; /* the wanted ones; NULL in a build */
    /* Whether the answer needs the span. It also sets the row's `has_crossing_twin`. */
    bool (*keeps)(const struct kt_collector *collector, struct kt_sheet_row *row, int64_t start, int64_t end);
};

/* These make a pass from a time on, over the timeline's spans (spans.c) or over single events (events.c). */
kt_error *kt_collect_spans(struct kt_collector *collector, int64_t from);
kt_error *kt_collect_events(struct kt_collector *collector, int64_t from);
/* Makes sure that the checkpoints are there from which the chart's replays start. */
kt_error *kt_prepare_replays(struct kt_chart *chart);

static inline void kt_part_begin(const struct kt_collector *collector, struct kt_sheet_part *part,
                                 int64_t start)
{
    part->has_start = true;
    part->start = start;
    part->sheet.level = atomic_load_explicit(&collector->level, memory_order_relaxed);
}

static inline kt_error *kt_part_end(struct kt_collector *collector, struct kt_sheet_part *part, int64_t end)
{
    kt_error *error = collector->is_over ? NULL : collector->merge(collector, part, end);
    kt_sheet_clear(&part->sheet);
    part->has_start = false;
    return error;
}

/* The row for a span, or NULL if the span is not wanted. */
KT_HOT_INLINE kt_error *kt_part_find_row(const struct kt_collector *collector, struct kt_sheet_part *part,
                                         uint64_t key, int64_t start, int64_t end, struct kt_sheet_row **row)
{
    if (KT_UNLIKELY(!(*row = kt_map_pointer(&part->sheet.row_of_key, key)))) {
        KT_NEED(*row = kt_sheet_row(&part->sheet, key));
        (*row)->is_unwanted = collector->tracks && !kt_map_find(collector->tracks, kt_key_track(key));
    }
    if (collector->tracks &&
        ((*row)->is_unwanted || !collector->keeps(collector, *row, start, KT_MAX(start, end))))
        *row = NULL;
    return NULL;
}

KT_HOT_INLINE kt_error *kt_part_add(const struct kt_collector *collector, const struct kt_sheet_part *part,
                                    struct kt_sheet_row *row, const struct kt_item *item)
{
    bool stays_whole =
        collector->tracks ? row->has_crossing_twin : !part->has_start || item->start <= part->start;
    KT_NEED(KT_UNLIKELY(stays_whole) ? KT_PUSH(&row->crossing, *item)
                                     : kt_row_add(row, item, part->sheet.level));
    return NULL;
}

/* density.c: holds the times of a pass's events until the leaf that they lie in is complete. */

kt_error *kt_density_create(const struct kt_subject *subject, struct kt_density **density);
void kt_density_free(struct kt_density *density);
kt_error *kt_density_add_chunk(struct kt_density *density, const struct kt_chunk_job *job);
/* The earliest and latest time so far; INT64_MAX and INT64_MIN with none. */
struct kt_range kt_density_times(const struct kt_density *density);
/* How many of those that it holds are before `end`. */
uint64_t kt_density_count(struct kt_density *density, int64_t end);
/* Lets go of those, and counts them in the sheet's cells, unless that is NULL. */
kt_error *kt_density_pop(struct kt_density *density, int64_t end, struct kt_sheet *sheet);

#endif

/*
 * Rows of spans, summarised at one level of detail. At level L, the spans of a row that are shorter than 2^L
 * and start in the same aligned cell of that width become one item; longer ones stay as they are. So a row
 * has at most two items a cell, no span disappears, and summarising a summary gives what the spans would.
 */
#ifndef KT_VIEWER_CHART_SHEET_H
#define KT_VIEWER_CHART_SHEET_H

#include "base/arena.h"
#include "base/map.h"

#define KT_TOP_LEVEL 62
#define KT_ROW_LIMIT 64

enum kt_chart_kind {
    /* For each CPU. */
    KT_CHART_EVENTS,
    KT_CHART_CPU,
    KT_CHART_IRQ,  /* a row for each enum kt_irq_kind */
    KT_CHART_GAPS, /* row 0: its task is unknown; row 1: events are missing */
    KT_CHART_FREQUENCY,
    /* For each task, with a row for each depth. */
    KT_CHART_CALLS,
    KT_CHART_MARKERS,
    /* For each name that a process uses; struct kt_named_track says which. */
    KT_CHART_ASYNC,
    KT_CHART_COUNTER,
    /* For each machine: the gaps of all its CPUs. */
    KT_CHART_LOSSES,
    /* Made on request. */
    KT_CHART_STATE,
    KT_CHART_ACTIVITY,
    KT_CHART_FIELD,
    KT_CHART_KIND_COUNT,
};

/* A track's key, plus the number of a row, is that row's key. */
static inline uint64_t kt_track_key(enum kt_chart_kind kind, uint32_t source, int32_t number)
{
    return (uint64_t)source << 48 | (uint64_t)kind << 40 | (uint64_t)((uint32_t)number ^ 1U << 31) << 8;
}

static inline uint64_t kt_key_track(uint64_t key)
{
    return key & ~(uint64_t)0xff;
}

static inline enum kt_chart_kind kt_key_kind(uint64_t key)
{
    return (enum kt_chart_kind)(key >> 40 & 0xff);
}

static inline uint32_t kt_key_source(uint64_t key)
{
    return (uint32_t)(key >> 48);
}

static inline int32_t kt_key_number(uint64_t key)
{
    return (int32_t)((uint32_t)(key >> 8) ^ 1U << 31);
}

static inline bool kt_key_is_counter(uint64_t key)
{
    return kt_key_kind(key) == KT_CHART_FREQUENCY || kt_key_kind(key) == KT_CHART_FIELD ||
           kt_key_kind(key) == KT_CHART_COUNTER;
}

static inline bool kt_key_is_named(uint64_t key)
{
    return kt_key_kind(key) == KT_CHART_ASYNC || kt_key_kind(key) == KT_CHART_COUNTER;
}

/*
 * A leaf keeps these whole, and no replay makes them. A named track's number and rows depend on all that came
 * before, and a pass that stops early does not wait for a frequency to change.
 */
static inline bool kt_key_stays_whole(uint64_t key)
{
    return kt_key_is_named(key) || kt_key_kind(key) == KT_CHART_FREQUENCY;
}

struct kt_item {
    int64_t start, end;
    uint64_t count;
    union {
        struct {
            uint64_t busy, longest; /* of a function, as the kernel timed it */
        };
        struct {
            double least, most; /* of a counter */
        };
    };
    int32_t pid;                     /* of the longest; on a task's states, its CPU */
    uint32_t name : 30, outcome : 2; /* of the longest */
};

struct kt_sheet_row {
    uint64_t key;
    bool is_counter;
    bool is_unwanted;
    bool has_crossing_twin; /* in a replay: a crossing span has the times of the one that is being added */
    KT_VECTOR(struct kt_item) items;
    KT_VECTOR(struct kt_item) crossing; /* the spans that are kept whole: see chart.h */
};

/* A zeroed struct is empty. Rows keep their address. */
struct kt_sheet {
    unsigned level;
    struct kt_map row_of_key;
    KT_VECTOR(struct kt_sheet_row *) rows;
    struct kt_arena arena;
};

/* Made if it is new. NULL if memory ran out. */
struct kt_sheet_row *kt_sheet_row(struct kt_sheet *sheet, uint64_t key);
/* To a level no lower than it has. */
void kt_sheet_coarsen(struct kt_sheet *sheet, unsigned level);
/* For a row whose items may have been added out of order. */
void kt_row_put_in_order(struct kt_sheet_row *row, unsigned level);
void kt_sheet_sort_rows(struct kt_sheet *sheet);
/* Empties it. Rows that were in use keep their memory, unless there are very many. */
void kt_sheet_clear(struct kt_sheet *sheet);
void kt_sheet_free(struct kt_sheet *sheet);

static inline uint64_t kt_item_length(const struct kt_item *item)
{
    return (uint64_t)item->end - (uint64_t)item->start;
}

KT_HOT_INLINE struct kt_item kt_one_span(int64_t start, int64_t end, int32_t pid)
{
    end = KT_MAX(start, end);
    uint64_t length = (uint64_t)end - (uint64_t)start;
    return (struct kt_item){
        .start = start, .end = end, .count = 1, .busy = length, .longest = length, .pid = pid};
}

static inline struct kt_item kt_one_value(int64_t start, int64_t end, double value)
{
    return (struct kt_item){
        .start = start, .end = KT_MAX(start, end), .count = 1, .least = value, .most = value};
}

KT_HOT_INLINE bool kt_items_belong_together(const struct kt_item *a, const struct kt_item *b, unsigned level)
{
    return a->start >> level == b->start >> level && (a->count > 1 || !(kt_item_length(a) >> level)) &&
           (b->count > 1 || !(kt_item_length(b) >> level));
}

KT_HOT_INLINE void kt_item_absorb(struct kt_item *into, const struct kt_item *item, bool is_counter)
{
    into->start = KT_MIN(into->start, item->start);
    into->end = KT_MAX(into->end, item->end);
    into->count += item->count;
    if (KT_UNLIKELY(is_counter)) {
        into->least = KT_MIN(into->least, item->least);
        into->most = KT_MAX(into->most, item->most);
        return;
    }
    into->busy += item->busy;
    if (item->longest > into->longest) {
        into->longest = item->longest;
        into->pid = item->pid;
        into->name = item->name;
        into->outcome = item->outcome;
    }
}

/* After the row's other items. False if memory ran out. */
KT_HOT_INLINE bool kt_row_add(struct kt_sheet_row *row, const struct kt_item *item, unsigned level)
{
    if (KT_UNLIKELY(!row->items.count ||
                    !kt_items_belong_together(&row->items.items[row->items.count - 1], item, level)))
        return KT_PUSH(&row->items, *item);
    kt_item_absorb(&row->items.items[row->items.count - 1], item, row->is_counter);
    return true;
}

#endif

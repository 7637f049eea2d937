/*
 * A chart's file, in this machine's byte order:
 *
 *     header | for each tile: its rows, then their table | tiles | tracks | delays | captions
 *
 * A row is its crossing spans and then its items, in numbers of varying length. Each part has a check.
 */
#ifndef KT_VIEWER_CHART_TILE_FILE_H
#define KT_VIEWER_CHART_TILE_FILE_H

#include "viewer/chart/chart.h"

/* Where a row is. One of size 0 tells instead how deep a task was in its markers when the leaf began. */
struct kt_tile_entry {
    uint64_t key, offset;
    uint32_t size, check;
};

struct kt_tile_table {
    KT_VECTOR(struct kt_tile_entry) entries;
};

/* The depth of such an entry is its `check`. */
static inline bool kt_entry_is_depth(const struct kt_tile_entry *entry)
{
    return !entry->size;
}

/* Appends the sheet after the entries that `table` has, and fills in the tile's place. */
kt_error *kt_tile_write(struct kt_chart *chart, const struct kt_sheet *sheet, struct kt_tile_table *table,
                        struct kt_tile *tile);
kt_error *kt_tile_read_table(const struct kt_chart *chart, const struct kt_tile *tile,
                             struct kt_tile_table *table);
/* Replaces the row's items with the stored ones, or with the stored crossing spans. */
kt_error *kt_tile_read_row(const struct kt_chart *chart, const struct kt_tile_entry *entry,
                           bool only_crossing, struct kt_sheet_row *row);

/* Leaves room for the header. */
void kt_chart_file_rewind(struct kt_chart *chart);
kt_error *kt_chart_file_finish(struct kt_chart *chart, uint64_t identity);
/* False if `chart->path` holds no sound chart of this identity. */
bool kt_chart_file_load(struct kt_chart *chart, uint64_t identity);

#endif

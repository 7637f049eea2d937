/*
 * A chart's cache file. Each tile has some pieces with its rows, and one with their table. The root has the
 * chart's totals, lists and captions. A row is its crossing spans and then its items, in numbers of varying
 * length.
 */
#ifndef KT_VIEWER_CHART_TILE_FILE_H
#define KT_VIEWER_CHART_TILE_FILE_H

#include "viewer/chart/chart.h"

/* Where a row is. */
struct kt_tile_entry {
    uint64_t key;
    struct kt_cache_piece piece;
    uint64_t at;
};

/* A zeroed struct is ready. */
struct kt_tile_reader {
    struct kt_buffer table, bytes;
    uint64_t offset; /* of the piece in `bytes` */
};

/* Appends the sheet, and fills in the tile's place. */
kt_error *kt_tile_write(struct kt_chart *chart, const struct kt_sheet *sheet, struct kt_tile *tile);
/* The entries last until the next table is read. */
kt_error *kt_tile_read_table(const struct kt_chart *chart, const struct kt_tile *tile,
                             struct kt_tile_reader *reader, const struct kt_tile_entry **entries,
                             size_t *count);
/* Replaces the row's items with the stored ones, or with the stored crossing spans. */
kt_error *kt_tile_read_row(const struct kt_chart *chart, const struct kt_tile_entry *entry,
                           struct kt_tile_reader *reader, bool only_crossing, struct kt_sheet_row *row);

/* Makes the chart's key. False if the cache has no sound file for it. */
bool kt_chart_file_load(struct kt_chart *chart, uint64_t tile_events);
/* In place of any that was begun before. */
kt_error *kt_chart_file_begin(struct kt_chart *chart);
kt_error *kt_chart_file_finish(struct kt_chart *chart);

#endif

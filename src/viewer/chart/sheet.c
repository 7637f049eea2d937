#include "viewer/chart/sheet.h"

#define ROWS_KEPT 8192

struct kt_sheet_row *kt_sheet_row(struct kt_sheet *sheet, uint64_t key)
{
    struct kt_map_slot *slot = kt_map_insert(&sheet->row_of_key, key);
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    struct kt_sheet_row *row = KT_NEW(&sheet->arena, struct kt_sheet_row, 1);
    if (!row || !KT_PUSH(&sheet->rows, row))
        return NULL;
    row->key = key;
    row->is_counter = kt_key_is_counter(key);
    return slot->pointer = row;
}

static void merge_neighbours(struct kt_sheet_row *row, unsigned level)
{
    struct kt_item *items = row->items.items;
    size_t kept = 0;
    for (size_t i = 0; i < row->items.count; i++) {
        if (kept && kt_items_belong_together(&items[kept - 1], &items[i], level))
            kt_item_absorb(&items[kept - 1], &items[i], row->is_counter);
        else
            items[kept++] = items[i];
    }
    row->items.count = kept;
}

void kt_sheet_coarsen(struct kt_sheet *sheet, unsigned level)
{
    if (level <= sheet->level)
        return;
    sheet->level = level;
    for (size_t i = 0; i < sheet->rows.count; i++)
        merge_neighbours(sheet->rows.items[i], level);
}

static int compare_items(const void *a, const void *b)
{
    const struct kt_item *x = a, *y = b;
    return x->start != y->start ? KT_COMPARE(x->start, y->start) : KT_COMPARE(x->end, y->end);
}

void kt_row_put_in_order(struct kt_sheet_row *row, unsigned level)
{
    size_t sorted = 1;
    while (sorted < row->items.count &&
           compare_items(&row->items.items[sorted - 1], &row->items.items[sorted]) <= 0)
        sorted++;
    if (sorted < row->items.count)
        KT_SORT(&row->items, compare_items);
    merge_neighbours(row, level);
}

static int compare_rows(const void *a, const void *b)
{
    return KT_COMPARE((*(const struct kt_sheet_row *const *)a)->key,
                      (*(const struct kt_sheet_row *const *)b)->key);
}

void kt_sheet_sort_rows(struct kt_sheet *sheet)
{
    KT_SORT(&sheet->rows, compare_rows);
}

void kt_sheet_clear(struct kt_sheet *sheet)
{
    if (sheet->rows.count > ROWS_KEPT)
        kt_sheet_free(sheet);
    for (size_t i = 0; i < sheet->rows.count; i++) {
        struct kt_sheet_row *row = sheet->rows.items[i];
        if (!row->items.count && !row->crossing.count) {
            free(row->items.items);
            free(row->crossing.items);
            *row = (struct kt_sheet_row){
                .key = row->key, .is_counter = row->is_counter, .is_unwanted = row->is_unwanted};
        }
        row->items.count = row->crossing.count = 0;
    }
}

void kt_sheet_free(struct kt_sheet *sheet)
{
    for (size_t i = 0; i < sheet->rows.count; i++) {
        free(sheet->rows.items[i]->items.items);
        free(sheet->rows.items[i]->crossing.items);
    }
    free((void *)sheet->rows.items);
    kt_map_free(&sheet->row_of_key);
    kt_arena_free(&sheet->arena);
    *sheet = (struct kt_sheet){0};
}

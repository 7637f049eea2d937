#include "output/tables/table.h"

#include "base/buffer.h"

#include <strings.h>

kt_error *kt_table_add(struct kt_table *table, const struct kt_cell *cells, size_t count)
{
    KT_NEED(KT_RESERVE(&table->cells, table->cells.count + table->column_count));
    struct kt_cell *row = table->cells.items + table->cells.count;
    for (size_t i = 0; i < table->column_count; i++) {
        row[i] = i < count ? cells[i] : KT_NO_CELL;
        if (kt_cell_has_text(&row[i]))
            KT_NEED(row[i].text.data = kt_arena_text(&table->texts, row[i].text));
    }
    table->cells.count += table->column_count;
    return NULL;
}

static int rank_of(const struct kt_cell *cell)
{
    return cell->kind == KT_ABSENT ? 0 : kt_cell_has_text(cell) ? 2 : 1;
}

static long double number_of(const struct kt_cell *cell)
{
    if (cell->kind == KT_REAL)
        return cell->real;
    return cell->kind == KT_SIGNED ? (long double)cell->i : (long double)cell->u;
}

int kt_cell_compare(const struct kt_cell *a, const struct kt_cell *b)
{
    if (rank_of(a) != rank_of(b) || a->kind == KT_ABSENT)
        return rank_of(a) - rank_of(b);
    if (kt_cell_has_text(a)) {
        size_t shared = KT_MIN(a->text.size, b->text.size);
        int order = shared ? memcmp(a->text.data, b->text.data, shared) : 0;
        return order ? order : KT_COMPARE(a->text.size, b->text.size);
    }
    if (a->kind != b->kind || a->kind == KT_REAL)
        return KT_COMPARE(number_of(a), number_of(b));
    return a->kind == KT_SIGNED ? KT_COMPARE(a->i, b->i) : KT_COMPARE(a->u, b->u);
}

struct sorting {
    const struct kt_table *table;
    const struct kt_sort_column *columns;
    size_t count;
};

/* A copy of the first cell to sort by, which mostly decides, spares a visit to the row. */
struct sort_key {
    struct kt_cell cell;
    size_t row;
};

static int compare_in_column(const struct kt_cell *a, const struct kt_cell *b, bool largest_first)
{
    if (a->kind == KT_SIGNED && b->kind == KT_SIGNED)
        return largest_first ? KT_COMPARE(b->i, a->i) : KT_COMPARE(a->i, b->i);
    return largest_first || a->kind == KT_ABSENT || b->kind == KT_ABSENT ? kt_cell_compare(b, a)
                                                                         : kt_cell_compare(a, b);
}

static int compare_keys(const void *first, const void *second, void *data)
{
    const struct sorting *sorting = data;
    const struct sort_key *a = first, *b = second;
    const struct kt_sort_column *by = sorting->columns;
    int order = compare_in_column(&a->cell, &b->cell, by->largest_first);
    while (!order && ++by < sorting->columns + sorting->count)
        order = compare_in_column(kt_table_row(sorting->table, a->row) + by->column,
                                  kt_table_row(sorting->table, b->row) + by->column, by->largest_first);
    return order ? order : KT_COMPARE(a->row, b->row);
}

/* In place, since a table may be most of the memory in use. Each cycle of rows goes through a spare one at
 * the end. */
static void move_rows(struct kt_table *table, struct sort_key *keys, size_t rows)
{
    size_t width = table->column_count, size = width * sizeof(struct kt_cell);
    struct kt_cell *cells = table->cells.items;
    for (size_t first = 0; first < rows; first++) {
        if (keys[first].row == first)
            continue;
        memcpy(cells + rows * width, cells + first * width, size);
        for (size_t to = first, from; (from = keys[to].row) != to; to = from) {
            memcpy(cells + to * width, cells + (from == first ? rows : from) * width, size);
            keys[to].row = to;
        }
    }
}

kt_error *kt_table_sort_by(struct kt_table *table, const struct kt_sort_column *columns, size_t count)
{
    size_t rows = kt_table_row_count(table);
    if (rows < 2 || !count)
        return NULL;
    KT_NEED(KT_RESERVE(&table->cells, table->cells.count + table->column_count));
    struct sort_key *keys = reallocarray(NULL, rows, sizeof(*keys));
    KT_NEED(keys);
    for (size_t i = 0; i < rows; i++)
        keys[i] = (struct sort_key){kt_table_row(table, i)[columns->column], i};
    qsort_r(keys, rows, sizeof(*keys), compare_keys, &(struct sorting){table, columns, count});
    move_rows(table, keys, rows);
    free(keys);
    return NULL;
}

kt_error *kt_table_sort(struct kt_table *table, size_t column, bool largest_first)
{
    return kt_table_sort_by(table, &(struct kt_sort_column){column, largest_first}, 1);
}

size_t kt_table_find_column(const struct kt_table *table, const char *name)
{
    size_t at = 0;
    while (at < table->column_count && strcmp(table->columns[at].name, name) != 0 &&
           (!table->columns[at].title || strcasecmp(table->columns[at].title, name) != 0))
        at++;
    return at;
}

void kt_table_keep_rows(struct kt_table *table, uint64_t count)
{
    if (count < kt_table_row_count(table))
        table->cells.count = (size_t)count * table->column_count;
}

void kt_table_clear(struct kt_table *table)
{
    table->cells.count = 0;
    kt_arena_reset(&table->texts);
}

void kt_table_free(struct kt_table *table)
{
    free(table->cells.items);
    table->cells.items = NULL;
    table->cells.count = table->cells.capacity = 0;
    kt_arena_free(&table->texts);
}

struct kt_table *kt_answer_add(struct kt_answer *answer, const struct kt_table *layout)
{
    struct kt_table *table = kt_arena_copy(&answer->arena, layout, sizeof(*layout));
    if (!table || !KT_PUSH(&answer->tables, table))
        return NULL;
    table->counts_ticks |= answer->counts_ticks;
    return table;
}

kt_error *kt_answer_add_scalar(struct kt_answer *answer, struct kt_column column, struct kt_cell cell)
{
    const struct kt_column *kept = kt_arena_copy(&answer->arena, &column, sizeof(column));
    KT_NEED(kept);
    struct kt_table *table =
        KT_ADD_TABLE(answer, .columns = kept, .column_count = 1, .shape = KT_SHAPE_SCALARS);
    KT_NEED(table);
    return kt_table_add(table, &cell, 1);
}

kt_error *kt_answer_say(struct kt_answer *answer, const char *format, ...)
{
    static const struct kt_column line[] = {{"line", "line", KT_COLUMN_TEXT}};
    struct kt_table *table = answer->tables.count ? answer->tables.items[answer->tables.count - 1] : NULL;
    if (!table || table->shape != KT_SHAPE_PROSE)
        KT_NEED(table = KT_ADD_TABLE(answer, KT_COLUMNS(line), .shape = KT_SHAPE_PROSE));
    struct kt_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    kt_put_vformat(&text, format, arguments);
    va_end(arguments);
    kt_error *error =
        text.failed ? kt_no_memory() : KT_ADD_ROW(table, kt_span_cell(kt_buffer_since(&text, 0)));
    kt_buffer_free(&text);
    return error;
}

void kt_answer_free(struct kt_answer *answer)
{
    for (size_t i = 0; i < answer->tables.count; i++)
        kt_table_free(answer->tables.items[i]);
    free(answer->tables.items);
    kt_arena_free(&answer->arena);
    *answer = (struct kt_answer){0};
}

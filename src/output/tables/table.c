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

struct sort_key {
    const struct kt_cell *cell;
    bool largest_first;
};

static int compare_keys(const void *first, const void *second)
{
    const struct sort_key *a = first, *b = second;
    bool reversed = a->largest_first || a->cell->kind == KT_ABSENT || b->cell->kind == KT_ABSENT;
    int order = reversed ? kt_cell_compare(b->cell, a->cell) : kt_cell_compare(a->cell, b->cell);
    return order ? order : KT_COMPARE(a->cell, b->cell);
}

kt_error *kt_table_sort(struct kt_table *table, size_t column, bool largest_first)
{
    size_t rows = kt_table_row_count(table), width = table->column_count;
    if (rows < 2)
        return NULL;
    struct sort_key *keys = calloc(rows, sizeof(*keys));
    struct kt_cell *sorted = keys ? calloc(table->cells.count, sizeof(*sorted)) : NULL;
    if (sorted) {
        for (size_t i = 0; i < rows; i++)
            keys[i] = (struct sort_key){kt_table_row(table, i) + column, largest_first};
        qsort(keys, rows, sizeof(*keys), compare_keys);
        for (size_t i = 0; i < rows; i++)
            memcpy(sorted + i * width, keys[i].cell - column, width * sizeof(*sorted));
        free(table->cells.items);
        table->cells.items = sorted;
        table->cells.capacity = table->cells.count;
    }
    free(keys);
    return sorted ? NULL : kt_no_memory();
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

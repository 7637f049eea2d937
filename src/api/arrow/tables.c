#include "api/arrow/tables.h"

#include "api/arrow/column.h"
#include "base/text/suggest.h"

static const char *const formats[] = {
    [KT_COLUMN_INTEGER] = "l", [KT_COLUMN_TIME] = "l",     [KT_COLUMN_DURATION] = "l", [KT_COLUMN_FLAG] = "b",
    [KT_COLUMN_BAR] = "l",     [KT_COLUMN_UNSIGNED] = "L", [KT_COLUMN_PERCENT] = "g",  [KT_COLUMN_REAL] = "g",
    [KT_COLUMN_TEXT] = "u",    [KT_COLUMN_ANY] = "u",
};

static kt_error *find_column(const struct kt_column *columns, size_t count, const char *name, size_t *place)
{
    struct kt_suggestion suggestion = {kt_span_of(name), NULL, 0};
    for (*place = 0; *place < count; ++*place)
        if (strcmp(columns[*place].name, name) == 0)
            return NULL;
    for (size_t i = 0; i < count; i++)
        kt_suggest(&suggestion, columns[i].name);
    return kt_fail_unknown(&suggestion, "column");
}

kt_error *kt_arrow_table_shape(struct kt_arrow_shape *shape, struct kt_arena *arena,
                               const struct kt_column *columns, size_t count, const char *const *names)
{
    size_t wanted = names ? 0 : count;
    while (names && names[wanted])
        wanted++;
    KT_TRY(kt_arrow_shape_make(shape, arena, "", "+s", wanted));
    for (size_t i = 0; i < wanted; i++) {
        size_t place = i;
        KT_TRY(names ? find_column(columns, count, names[i], &place) : NULL);
        KT_TRY(kt_arrow_shape_make(&shape->children[i], arena, columns[place].name,
                                   formats[columns[place].type], 0));
        shape->children[i].place = place;
    }
    return NULL;
}

static void add_cells(struct kt_arrow_column *column, const struct kt_table *table, size_t place)
{
    for (size_t row = 0, count = kt_table_row_count(table); row < count; row++) {
        const struct kt_cell *cell = kt_table_row(table, row) + place;
        kt_value value = {.kind = cell->kind};
        if (cell->kind == KT_SIGNED && column->shape->kind == KT_ARROW_INTEGER) {
            kt_arrow_add_integer(column, cell->u);
            continue;
        }
        if (kt_cell_has_text(cell))
            value = (kt_value){.kind = cell->kind, .data = cell->text.data, .size = cell->text.size};
        else
            value.as.u = cell->u;
        kt_arrow_add_value(column, &value);
    }
}

kt_error *kt_arrow_export_rows(const struct kt_table *table, const struct kt_arrow_shape *shape,
                               struct ArrowArray *batch)
{
    struct kt_arrow_column rows;
    size_t count = kt_table_row_count(table);
    kt_error *error = kt_arrow_column_init(&rows, shape, count);
    for (size_t i = 0; !error && i < shape->child_count; i++)
        add_cells(&rows.children[i], table, shape->children[i].place);
    rows.length = count;
    if (!error && count)
        error = kt_arrow_column_export(&rows, batch);
    kt_arrow_column_free(&rows);
    return error;
}

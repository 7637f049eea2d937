#include "output/tables/table_output.h"

#include "base/text/digits.h"
#include "base/text/escape.h"

#include <math.h>
#include <stdio.h>

/* The fewest digits that read back as the same number. */
static void put_real(struct kt_buffer *out, double value)
{
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof(text), "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    kt_put_text(out, text);
    if (isfinite(value) && !strpbrk(text, ".e"))
        kt_put_text(out, ".0");
}

void kt_put_plain_cell(struct kt_buffer *out, const struct kt_cell *cell)
{
    if (cell->kind == KT_SIGNED)
        kt_put_signed(out, cell->i);
    else if (cell->kind == KT_UNSIGNED)
        kt_put_unsigned(out, cell->u);
    else if (cell->kind == KT_REAL)
        put_real(out, cell->real);
    else if (cell->kind == KT_BYTES)
        kt_put_hex_bytes(out, cell->text.data, cell->text.size, '\0');
}

static void put_number(struct kt_buffer *out, const struct kt_column *column, const struct kt_cell *cell)
{
    if (column->type == KT_COLUMN_FLAG && cell->kind == KT_SIGNED)
        kt_put_text(out, cell->i ? "true" : "false");
    else if (column->type == KT_COLUMN_PERCENT && cell->kind == KT_REAL)
        kt_put_format(out, "%.4f", cell->real);
    else
        kt_put_plain_cell(out, cell);
}

static void put_json_cell(struct kt_buffer *out, const struct kt_column *column, const struct kt_cell *cell)
{
    if (cell->kind == KT_ABSENT || (cell->kind == KT_REAL && !isfinite(cell->real))) {
        kt_put_text(out, "null");
    } else if (cell->kind == KT_STRING) {
        kt_put_json_string(out, cell->text);
    } else if (cell->kind == KT_BYTES) {
        kt_put_char(out, '"');
        kt_put_plain_cell(out, cell);
        kt_put_char(out, '"');
    } else {
        put_number(out, column, cell);
    }
}

static void put_json_key(struct kt_buffer *out, const char *name)
{
    kt_put_json_string(out, kt_span_of(name));
    kt_put_text(out, ": ");
}

static void put_json_members(struct kt_buffer *out, const struct kt_table *table, size_t row)
{
    for (size_t i = 0; i < table->column_count; i++) {
        const char *name = table->columns[i].name;
        size_t prefix = i < table->nested_columns ? strcspn(name, "_") + 1 : 0;
        kt_put_text(out, i ? ", " : "");
        if (prefix && !i)
            kt_put_format(out, "\"%.*s\": {", (int)prefix - 1, name);
        put_json_key(out, name + prefix);
        put_json_cell(out, &table->columns[i], kt_table_row(table, row) + i);
        kt_put_text(out, i + 1 == table->nested_columns ? "}" : "");
    }
}

static void put_json_row(struct kt_buffer *out, const struct kt_table *table, size_t row)
{
    if (table->shape == KT_SHAPE_LIST) {
        put_json_cell(out, table->columns, kt_table_row(table, row));
        return;
    }
    kt_put_char(out, '{');
    put_json_members(out, table, row);
    kt_put_char(out, '}');
}

static void put_json_rows(struct kt_buffer *out, const struct kt_table *table, bool continues)
{
    for (size_t row = 0; row < kt_table_row_count(table); row++) {
        kt_put_text(out, row || continues ? ",\n    " : "\n    ");
        put_json_row(out, table, row);
    }
}

static void put_json_table(struct kt_buffer *out, const struct kt_table *table)
{
    if (table->shape == KT_SHAPE_SCALARS) {
        put_json_members(out, table, 0);
        return;
    }
    put_json_key(out, table->name);
    if (table->shape != KT_SHAPE_RECORD) {
        kt_put_char(out, '[');
        put_json_rows(out, table, false);
        kt_put_text(out, table->cells.count ? "\n  ]" : "]");
    } else if (table->cells.count) {
        put_json_row(out, table, 0);
    } else {
        kt_put_text(out, "null");
    }
}

static void put_json_answer(struct kt_buffer *out, const struct kt_answer *answer,
                            const struct kt_table *only)
{
    const char *separator = "\n  ";
    kt_put_char(out, '{');
    for (size_t i = 0; i < answer->tables.count; i++) {
        const struct kt_table *table = answer->tables.items[i];
        if (kt_table_is_named(table) ? only && table != only
                                     : table->shape == KT_SHAPE_PROSE || !table->cells.count)
            continue;
        kt_put_text(out, separator);
        put_json_table(out, table);
        separator = ",\n  ";
    }
    if (answer->counts_ticks)
        kt_put_format(out, "%s\"ticks\": true", separator);
    kt_put_text(out, "\n}\n");
}

static void put_csv_header(struct kt_buffer *out, const struct kt_table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        kt_put_csv_text(out, kt_span_of(table->columns[i].name));
        kt_put_char(out, i + 1 < table->column_count ? ',' : '\n');
    }
}

static void put_csv_rows(struct kt_buffer *out, const struct kt_table *table)
{
    for (size_t row = 0; row < kt_table_row_count(table); row++) {
        const struct kt_cell *cells = kt_table_row(table, row);
        size_t start = out->size;
        for (size_t i = 0; i < table->column_count; i++) {
            if (i)
                kt_put_char(out, ',');
            if (cells[i].kind == KT_STRING)
                kt_put_csv_text(out, cells[i].text);
            else
                put_number(out, &table->columns[i], &cells[i]);
        }
        /* Readers skip an empty line. */
        kt_put_text(out, out->size == start ? "\"\"\n" : "\n");
    }
}

static void put_csv_answer(struct kt_buffer *out, const struct kt_answer *answer, const struct kt_table *only)
{
    for (size_t i = 0; !only && i < answer->tables.count; i++)
        if (answer->tables.items[i]->shape == KT_SHAPE_ROWS)
            only = answer->tables.items[i];
    if (only) {
        put_csv_header(out, only);
        put_csv_rows(out, only);
    }
}

/* An empty line parts the tables, but for scalars in a run. */
static void put_text_answer(struct kt_buffer *out, const struct kt_answer *answer)
{
    const struct kt_table *last = NULL;
    for (size_t i = 0; i < answer->tables.count; i++) {
        const struct kt_table *table = answer->tables.items[i];
        if (table->is_hidden || !table->cells.count)
            continue;
        size_t before = out->size;
        if (last && (last->shape != KT_SHAPE_SCALARS || table->shape != KT_SHAPE_SCALARS))
            kt_put_char(out, '\n');
        size_t start = out->size;
        kt_put_text_table(out, table);
        if (out->size == start)
            out->size = before;
        else
            last = table;
    }
}

void kt_put_answer(struct kt_buffer *out, const struct kt_answer *answer, const struct kt_table *only,
                   enum kt_form form)
{
    if (form == KT_FORM_JSON)
        put_json_answer(out, answer, only);
    else if (form == KT_FORM_CSV)
        put_csv_answer(out, answer, only);
    else if (only)
        kt_put_text_table(out, only);
    else
        put_text_answer(out, answer);
}

void kt_print_page(struct kt_table_printer *printer, const struct kt_table *page, struct kt_buffer *out)
{
    if (printer->form == KT_FORM_TEXT) {
        kt_put_text_page(printer, page, out);
    } else if (printer->form == KT_FORM_CSV) {
        if (!printer->has_begun)
            put_csv_header(out, page);
        put_csv_rows(out, page);
    } else {
        if (!printer->has_begun)
            kt_put_format(out, "{\n  \"%s\": [", page->name);
        put_json_rows(out, page, printer->rows);
    }
    printer->has_begun = true;
    printer->rows += kt_table_row_count(page);
}

void kt_print_end(struct kt_table_printer *printer, struct kt_buffer *out)
{
    if (printer->form == KT_FORM_JSON && printer->has_begun)
        kt_put_text(out, printer->rows ? "\n  ]\n}\n" : "]\n}\n");
    free(printer->widths);
    *printer = (struct kt_table_printer){.form = printer->form};
}

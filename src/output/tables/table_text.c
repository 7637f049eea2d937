#include "base/text/digits.h"
#include "base/text/escape.h"
#include "model/clock.h"
#include "output/tables/table_output.h"

#include <inttypes.h>
#include <stdio.h>

#include <math.h>

#define GUTTER 2
#define BAR_WIDTH 40
/* One long cell should not push every other row's columns off the screen. */
#define WIDTH_LIMIT 64

struct kt_number_text kt_duration_text(int64_t duration, bool ticks)
{
    static const char *const units[] = {" us", " ms", " s"};
    struct kt_number_text result = {"-"};
    char *at = result.text + (duration < 0);
    uint64_t size = kt_magnitude(duration), step = 1;
    if (ticks || size < 1000) {
        stpcpy(kt_write_unsigned(at, size), ticks ? " ticks" : " ns");
        return result;
    }
    size_t unit = 0;
    for (; unit + 1 < KT_COUNT(units) && (size + step / 2) / step >= 1000000; unit++)
        step *= 1000;
    uint64_t thousandths = (size + step / 2) / step;
    at = kt_write_unsigned(at, thousandths / 1000);
    *at++ = '.';
    stpcpy(kt_write_fixed(at, (uint32_t)(thousandths % 1000), 3), units[unit]);
    return result;
}

static void put_cell(struct kt_buffer *out, const struct kt_table *table, size_t column,
                     const struct kt_cell *cell)
{
    enum kt_column_type type = table->columns[column].type;
    if (cell->kind == KT_ABSENT)
        kt_put_char(out, '-');
    else if (cell->kind == KT_STRING)
        kt_put_one_line(out, cell->text);
    else if (type == KT_COLUMN_TIME)
        kt_put_time(out, cell->i, table->counts_ticks);
    else if (type == KT_COLUMN_DURATION)
        kt_put_text(out, kt_duration_text(cell->i, table->counts_ticks).text);
    else if (type == KT_COLUMN_FLAG)
        kt_put_text(out, cell->i ? "yes" : "no");
    else if (type == KT_COLUMN_PERCENT)
        kt_put_format(out, "%.1f%%", cell->real);
    else if (type == KT_COLUMN_REAL)
        kt_put_format(out, fabs(cell->real) < 1 && cell->real != 0 ? "%.3g" : "%.2f", cell->real);
    else
        kt_put_plain_cell(out, cell);
}

/* In characters, of UTF-8. */
static size_t width_since(const struct kt_buffer *out, size_t start)
{
    size_t width = 0;
    for (size_t i = start; i < out->size; i++)
        width += (out->data[i] & 0xc0) != 0x80;
    return width;
}

static bool is_left_aligned(const struct kt_table *table, size_t column)
{
    enum kt_column_type type = table->columns[column].type;
    for (size_t row = 0; type == KT_COLUMN_ANY && row < kt_table_row_count(table); row++)
        if (kt_table_row(table, row)[column].kind != KT_ABSENT)
            return kt_cell_has_text(kt_table_row(table, row) + column);
    return type == KT_COLUMN_TEXT;
}

/* Pads what was written since `start`, and parts it from the next column. */
static void align(struct kt_buffer *out, size_t start, size_t width, bool left)
{
    size_t size = out->size - start, padding = width - KT_MIN(width, width_since(out, start));
    kt_put_repeated(out, ' ', (ptrdiff_t)(padding + GUTTER));
    if (!left && !out->failed) {
        memmove(out->data + start + padding, out->data + start, size);
        memset(out->data + start, ' ', padding);
    }
}

static void end_line(struct kt_buffer *out, size_t start)
{
    while (out->size > start && out->data[out->size - 1] == ' ')
        out->size--;
    kt_put_char(out, '\n');
}

/* A column that is left out has no width. The end of `out` serves as scratch space. */
static void measure(const struct kt_table *table, bool keeps_empty, size_t *widths, struct kt_buffer *out)
{
    size_t start = out->size;
    for (size_t i = table->group_columns; i < table->column_count; i++) {
        bool is_shown = keeps_empty || !table->cells.count;
        size_t width = KT_MAX(widths[i], 1);
        if (!table->columns[i].title)
            continue;
        for (size_t row = 0; row < kt_table_row_count(table); row++, out->size = start) {
            is_shown |= kt_table_row(table, row)[i].kind != KT_ABSENT;
            put_cell(out, table, i, kt_table_row(table, row) + i);
            size_t needed = width_since(out, start);
            width = KT_MAX(width, KT_MIN(needed, WIDTH_LIMIT));
        }
        kt_put_one_line(out, kt_span_of(table->columns[i].title));
        widths[i] = is_shown ? KT_MAX(width, width_since(out, start)) : 0;
        out->size = start;
    }
}

struct layout {
    const struct kt_table *table;
    size_t *widths;
    size_t *is_left;
};

static void put_titles(struct kt_buffer *out, const struct layout *layout)
{
    size_t line = out->size;
    for (size_t i = 0; i < layout->table->column_count; i++) {
        size_t start = out->size;
        if (!layout->widths[i])
            continue;
        kt_put_one_line(out, kt_span_of(layout->table->columns[i].title));
        align(out, start, layout->widths[i], layout->is_left[i]);
    }
    end_line(out, line);
}

static void put_rows(struct kt_buffer *out, const struct layout *layout, size_t first, size_t end)
{
    const struct kt_table *table = layout->table;
    size_t bar = 0;
    int64_t longest = 0;
    while (bar < table->column_count && table->columns[bar].type != KT_COLUMN_BAR)
        bar++;
    for (size_t row = first; bar < table->column_count && row < end; row++)
        longest = KT_MAX(longest, kt_table_row(table, row)[bar].i);
    for (size_t row = first; row < end; row++) {
        const struct kt_cell *cells = kt_table_row(table, row);
        size_t line = out->size;
        for (size_t i = 0; i < table->column_count; i++) {
            size_t start = out->size;
            if (!layout->widths[i])
                continue;
            put_cell(out, table, i, &cells[i]);
            align(out, start, layout->widths[i], layout->is_left[i]);
        }
        /* The one stall among a million must show. */
        if (longest && cells[bar].i > 0)
            kt_put_repeated(out, '#',
                            KT_MAX(1, (ptrdiff_t)(BAR_WIDTH * (double)cells[bar].i / (double)longest)));
        end_line(out, line);
    }
}

static bool share_group(const struct kt_table *table, size_t a, size_t b)
{
    for (size_t i = 0; i < table->group_columns; i++)
        if (kt_cell_compare(kt_table_row(table, a) + i, kt_table_row(table, b) + i))
            return false;
    return true;
}

/* Each of the first `count` columns as "title: value". */
static void put_named_cells(struct kt_buffer *out, const struct kt_table *table, size_t row, size_t count,
                            const char *separator)
{
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        if (!table->columns[i].title || kt_table_row(table, row)[i].kind == KT_ABSENT)
            continue;
        kt_put_text(out, any ? separator : "");
        kt_put_one_line(out, kt_span_of(table->columns[i].title));
        kt_put_text(out, ": ");
        put_cell(out, table, i, kt_table_row(table, row) + i);
        any = true;
    }
    kt_put_text(out, any ? "\n" : "");
}

static void put_groups(struct kt_buffer *out, const struct layout *layout)
{
    const struct kt_table *table = layout->table;
    size_t rows = kt_table_row_count(table), first = 0;
    do {
        size_t end = first;
        while (end < rows && share_group(table, first, end))
            end++;
        kt_put_text(out, first ? "\n" : "");
        if (rows)
            put_named_cells(out, table, first, table->group_columns, ", ");
        put_titles(out, layout);
        put_rows(out, layout, first, end);
        first = end;
    } while (first < rows);
}

/* `*widths` is allocated if need be. False if memory ran out. */
static bool lay_out(struct layout *layout, size_t **widths, bool keeps_empty, struct kt_buffer *out)
{
    const struct kt_table *table = layout->table;
    if (!*widths && !(*widths = calloc(2 * table->column_count + 1, sizeof(**widths)))) {
        out->failed = true;
        return false;
    }
    layout->widths = *widths;
    layout->is_left = *widths + table->column_count;
    measure(table, keeps_empty, layout->widths, out);
    for (size_t i = 0; i < table->column_count; i++)
        layout->is_left[i] = is_left_aligned(table, i);
    return true;
}

void kt_put_text_table(struct kt_buffer *out, const struct kt_table *table)
{
    struct layout layout = {.table = table};
    size_t *widths = NULL;
    if (table->title) {
        kt_put_one_line(out, kt_span_of(table->title));
        kt_put_char(out, '\n');
    }
    if (table->shape == KT_SHAPE_ROWS && lay_out(&layout, &widths, false, out))
        put_groups(out, &layout);
    free(widths);
    for (size_t row = 0; table->shape != KT_SHAPE_ROWS && row < kt_table_row_count(table); row++) {
        if (table->shape == KT_SHAPE_RECORD || table->shape == KT_SHAPE_SCALARS) {
            put_named_cells(out, table, row, table->column_count, "\n");
            continue;
        }
        kt_put_text(out, table->shape == KT_SHAPE_LIST ? "  " : "");
        put_cell(out, table, 0, kt_table_row(table, row));
        kt_put_char(out, '\n');
    }
}

void kt_put_text_page(struct kt_table_printer *printer, const struct kt_table *page, struct kt_buffer *out)
{
    struct layout layout = {.table = page};
    if (!lay_out(&layout, &printer->widths, true, out))
        return;
    if (!printer->has_begun)
        put_titles(out, &layout);
    put_rows(out, &layout, 0, kt_table_row_count(page));
}

struct kt_number_text kt_time_text(int64_t time, bool ticks)
{
    struct kt_number_text made;
    uint64_t size = kt_magnitude(time);
    if (ticks)
        snprintf(made.text, sizeof(made.text), "%" PRId64, time);
    else
        snprintf(made.text, sizeof(made.text), "%s%" PRIu64 ".%09" PRIu64, time < 0 ? "-" : "",
                 size / KT_NS_PER_SECOND, size % KT_NS_PER_SECOND);
    return made;
}

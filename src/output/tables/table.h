/* Typed rows. What an analysis finds goes into these, and from there to text, JSON, CSV, SQL or Arrow. */
#ifndef KT_OUTPUT_TABLES_TABLE_H
#define KT_OUTPUT_TABLES_TABLE_H

#include "base/arena.h"
#include "base/error.h"

#include <kestrace/event.h>

/* The first five hold KT_SIGNED cells. Any column may hold KT_ABSENT ones. */
enum kt_column_type {
    KT_COLUMN_INTEGER,
    KT_COLUMN_TIME,     /* nanoseconds, or ticks */
    KT_COLUMN_DURATION, /* the same */
    KT_COLUMN_FLAG,     /* 0 or 1 */
    KT_COLUMN_BAR,      /* a count, which text also draws */
    KT_COLUMN_UNSIGNED,
    KT_COLUMN_PERCENT, /* KT_REAL */
    KT_COLUMN_REAL,
    KT_COLUMN_TEXT,
    KT_COLUMN_ANY, /* each cell has a kind of its own, KT_BYTES among them */
};

struct kt_column {
    const char *name;  /* in JSON, CSV, SQL and Python; that of a time or a duration ends in _ns, or is ts */
    const char *title; /* in text, which leaves the column out if this is NULL or all its cells are absent */
    enum kt_column_type type;
};

/* A zeroed one is absent. */
struct kt_cell {
    kt_kind kind;
    union {
        int64_t i;
        uint64_t u;
        double real;
        struct kt_span text; /* KT_STRING and KT_BYTES */
    };
};

/* How a table stands in a JSON object. */
enum kt_shape {
    KT_SHAPE_ROWS,    /* "name": [{...}, ...] */
    KT_SHAPE_LIST,    /* one column: "name": [value, ...] */
    KT_SHAPE_RECORD,  /* one row or none: "name": {...} or null. Text gives each column a line */
    KT_SHAPE_SCALARS, /* the same, but its columns are members of the outer object */
    KT_SHAPE_PROSE,   /* lines that only text shows */
};

/* Set what precedes `cells`, which must all outlive the table, and zero the rest. */
struct kt_table {
    const char *name;
    const char *title; /* a line above it in text; may be NULL */
    const struct kt_column *columns;
    size_t column_count;
    enum kt_shape shape;
    size_t group_columns; /* so many leading columns are, in text, a heading above the rows that share them */
    /* In JSON, so many leading columns, whose names all start with "NAME_", make one member NAME. */
    size_t nested_columns;
    bool is_hidden; /* text shows it only when it is asked for by name */
    bool counts_ticks;

    KT_VECTOR(struct kt_cell) cells; /* row by row */
    struct kt_arena texts;
};

#define KT_COLUMNS(array) .columns = (array), .column_count = KT_COUNT(array)
#define KT_NO_CELL ((struct kt_cell){.kind = KT_ABSENT})

static inline struct kt_cell kt_integer_cell(int64_t value)
{
    return (struct kt_cell){.kind = KT_SIGNED, .i = value};
}

static inline struct kt_cell kt_unsigned_cell(uint64_t value)
{
    return (struct kt_cell){.kind = KT_UNSIGNED, .u = value};
}

/* For a count, in a column of KT_SIGNED cells. */
static inline struct kt_cell kt_count_cell(uint64_t count)
{
    return kt_integer_cell((int64_t)count);
}

static inline struct kt_cell kt_integer_cell_if(bool is_known, int64_t value)
{
    return is_known ? kt_integer_cell(value) : KT_NO_CELL;
}

/* For a pid, a CPU or the like, which is negative if unknown. */
static inline struct kt_cell kt_id_cell(int64_t id)
{
    return kt_integer_cell_if(id >= 0, id);
}

static inline struct kt_cell kt_real_cell(double value)
{
    return (struct kt_cell){.kind = KT_REAL, .real = value};
}

static inline struct kt_cell kt_percent_cell(int64_t part, int64_t whole)
{
    return whole ? kt_real_cell(100.0 * (double)part / (double)whole) : KT_NO_CELL;
}

static inline struct kt_cell kt_span_cell(struct kt_span text)
{
    return (struct kt_cell){.kind = KT_STRING, .text = text};
}

/* Absent for NULL. */
static inline struct kt_cell kt_text_cell(const char *text)
{
    return text ? kt_span_cell(kt_span_of(text)) : KT_NO_CELL;
}

static inline bool kt_cell_has_text(const struct kt_cell *cell)
{
    return cell->kind == KT_STRING || cell->kind == KT_BYTES;
}

static inline size_t kt_table_row_count(const struct kt_table *table)
{
    return table->column_count ? table->cells.count / table->column_count : 0;
}

static inline const struct kt_cell *kt_table_row(const struct kt_table *table, size_t row)
{
    return table->cells.items + row * table->column_count;
}

/* Copies the cells and their texts, which then end in NUL. Columns past `count` are absent. */
kt_error *kt_table_add(struct kt_table *table, const struct kt_cell *cells, size_t count);
#define KT_ADD_ROW(table, ...) \
    kt_table_add(table, (struct kt_cell[]){__VA_ARGS__}, KT_COUNT(((struct kt_cell[]){__VA_ARGS__})))

/* Absent cells come first, then numbers, then texts. */
int kt_cell_compare(const struct kt_cell *a, const struct kt_cell *b);

struct kt_sort_column {
    size_t column;
    bool largest_first;
};

/* The most important column comes first. Rows that tie keep their order, and absent cells come last. */
kt_error *kt_table_sort_by(struct kt_table *table, const struct kt_sort_column *columns, size_t count);
kt_error *kt_table_sort(struct kt_table *table, size_t column, bool largest_first);
/* By name or title. `column_count` if there is none. */
size_t kt_table_find_column(const struct kt_table *table, const char *name);
void kt_table_keep_rows(struct kt_table *table, uint64_t count);
/* Drops the rows, and keeps their memory. */
void kt_table_clear(struct kt_table *table);
void kt_table_free(struct kt_table *table);

/* All that an analysis found, in the order in which it is shown. A zeroed struct is empty. */
struct kt_answer {
    KT_VECTOR(struct kt_table *) tables;
    struct kt_arena arena; /* also for the names and columns that an analysis makes up */
    bool counts_ticks;
    bool exceeds_threshold;
};

/* NULL if memory ran out. */
struct kt_table *kt_answer_add(struct kt_answer *answer, const struct kt_table *layout);
#define KT_ADD_TABLE(answer, ...) kt_answer_add(answer, &(struct kt_table){__VA_ARGS__})
/* One member of the outer object. Text shows it if it has a title. */
kt_error *kt_answer_add_scalar(struct kt_answer *answer, struct kt_column column, struct kt_cell cell);
/* A line of prose. It may hold text from a trace, and "" leaves an empty line. */
kt_error *kt_answer_say(struct kt_answer *answer, const char *format, ...) KT_PRINTF(2, 3);
void kt_answer_free(struct kt_answer *answer);

/* Whether it has a name of its own, by which it can be asked for. */
static inline bool kt_table_is_named(const struct kt_table *table)
{
    return table->shape < KT_SHAPE_SCALARS;
}

#endif

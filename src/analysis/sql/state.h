/* What the parts of the SQL engine share. */
#ifndef KT_ANALYSIS_SQL_STATE_H
#define KT_ANALYSIS_SQL_STATE_H

#include "analysis/hist/operand.h"
#include "analysis/provider.h"
#include "analysis/sql/sql.h"
#include "analysis/sql/store.h"
#include "base/text_map.h"

#include <sqlite3.h>

#define KT_SQL_NO_COLUMN (-1)
#define KT_SQL_CONSTRAINT_LIMIT 16
#define KT_SQL_KEY_LIMIT 8

struct kt_sql {
    kt_trace *trace;
    struct kt_query query;
    struct kt_range window; /* of its --from and --to */
    sqlite3 *db;
    sqlite3_stmt *statement;
    bool needs_rowids; /* which groups.c does not keep */
    kt_error *error;   /* raised inside a call from SQLite */
    KT_VECTOR(struct kt_sql_table *) tables;
    struct kt_table page;
    struct kt_arena arena;
};

enum kt_sql_source {
    KT_SQL_BUILTIN,
    KT_SQL_FIELD,
    KT_SQL_SYSTEM,
    KT_SQL_TEXT,
    KT_SQL_ALL_FIELDS,
    KT_SQL_PROVIDED,
    KT_SQL_ROW_KEY /* the last column of a provider's table, in place of a rowid */
};

struct kt_sql_column {
    const char *name, *type;
    bool is_hidden;
    enum kt_sql_source source;
    enum kt_builtin builtin;
    const char *field_name;
    const kt_field **fields; /* for each of the table's types; NULL where one lacks it */
};

/* A provider's rows, or the events of the types that share a name, or with neither, all events. */
struct kt_sql_table {
    sqlite3_vtab base;
    struct kt_sql *sql;
    const char *name, *wanted_name; /* the latter for types: their name, or system:name */
    const struct kt_provider *provider;
    KT_VECTOR(const kt_type *) types;
    KT_VECTOR(struct kt_sql_column) columns;
    int time, end, cpu, pid, comm, event; /* columns */
    KT_VECTOR(struct kt_sql_plan *) plans;
};

/* What a reading of the trace can be narrowed to. The rows touch the window, and SQLite checks the rest. */
struct kt_sql_bounds {
    struct kt_range window;
    int64_t cpu, pid;  /* or -1 */
    const char *event; /* or NULL */
    bool is_empty;
};

/* One way in which SQLite means to read a table. Each time it does, it gives a value for each constraint. */
struct kt_sql_plan {
    struct kt_sql_table *table;
    size_t constraint_count;
    struct {
        int column;
        unsigned char op;
    } constraints[KT_SQL_CONSTRAINT_LIMIT];
    struct kt_sql_bounds fixed; /* by those whose values never change */
    uint64_t used_columns;      /* the top bit stands for all the later ones */
    int order;                  /* the column that the rows must be in order of */
    bool descends, needs_copy;
    uint64_t readings;

    /* For a GROUP BY: the rows must be in order of these columns. */
    size_t key_count;
    struct {
        int column;
        bool descends;
    } keys[KT_SQL_KEY_LIMIT];
    struct kt_sql_groups *groups;

    sqlite3 *copy;
    char *lookup;
    int *places; /* of each column in the look-up's result */
    KT_VECTOR(sqlite3_stmt *) spare_lookups;
};

static inline bool kt_sql_plan_uses(const struct kt_sql_plan *plan, int column)
{
    return column >= 0 && (plan->used_columns >> KT_MIN(column, 63) & 1);
}

static inline bool kt_sql_bounds_below(unsigned char op)
{
    return op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE;
}

static inline bool kt_sql_bounds_above(unsigned char op)
{
    return op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE;
}

/* A reading of the trace. */
struct kt_sql_rows {
    struct kt_sql_table *table;
    size_t next;

    void *reader;
    struct kt_table page;
    struct kt_buffer key; /* of the row in hand, once it was asked for */
    struct kt_text_map repeats;
    int64_t repeats_end;

    struct kt_selection *selection;
    bool *types;
    struct kt_scan *scan;
    struct kt_scratch *scratch;
    struct kt_block block;
    kt_event event;
    size_t type; /* among the table's */
    struct kt_buffer text;
};

/* schema.c */
kt_error *kt_sql_add_tables(struct kt_sql *sql);
/* Works out the table's columns, and declares them. */
kt_error *kt_sql_declare(struct kt_sql_table *table);

/* rows.c. Close the rows after an error too; that leaves them zeroed. */
kt_error *kt_sql_rows_open(struct kt_sql_rows *rows, const struct kt_sql_plan *plan,
                           const struct kt_sql_bounds *bounds);
kt_error *kt_sql_rows_step(struct kt_sql_rows *rows, bool *found);
/* Text lasts until the next call; check `text.failed`. */
struct kt_cell kt_sql_rows_cell(struct kt_sql_rows *rows, int column);
void kt_sql_rows_close(struct kt_sql_rows *rows);

/* copy.c: an indexed copy on disk, for a plan that is read again and again. */
kt_error *kt_sql_copy_make(struct kt_sql_plan *plan);
/* Its first column is an event's rowid, and its parameters are the constraints' values. */
kt_error *kt_sql_copy_lend_lookup(struct kt_sql_plan *plan, sqlite3_stmt **lookup);
void kt_sql_copy_return_lookup(struct kt_sql_plan *plan, sqlite3_stmt *lookup);
KT_NEW_ERROR kt_error *kt_sql_copy_failure(const struct kt_sql_plan *plan);
void kt_sql_copy_free(struct kt_sql_plan *plan);

/* A reading of a plan's groups. A zeroed struct is closed. */
struct kt_sql_grouped_rows {
    const struct kt_sql_groups *groups;
    struct kt_sql_run *runs, **heap;
    size_t heap_count;
    struct kt_cell *cells; /* of the row in hand, by column */
    uint64_t rows_left;    /* of its group, in the run at the top of the heap */
    bool has_begun;
};

/* groups.c: the rows in order of a plan's keys. The first reading makes the plan's groups. */
kt_error *kt_sql_grouped_open(struct kt_sql_grouped_rows *rows, struct kt_sql_plan *plan);
kt_error *kt_sql_grouped_step(struct kt_sql_grouped_rows *rows, bool *found);
void kt_sql_grouped_close(struct kt_sql_grouped_rows *rows);
void kt_sql_groups_free(struct kt_sql_groups *groups);

/* plans.c */
int kt_sql_choose_plan(sqlite3_vtab *vtab, sqlite3_index_info *info);
void kt_sql_narrow(struct kt_sql_bounds *bounds, const struct kt_sql_plan *plan, size_t constraint,
                   sqlite3_value *value);
const char *kt_sql_operator(unsigned char op);

/* module.c */
extern const sqlite3_module kt_sql_module;
/* Keeps the error for the caller of SQLite, and returns SQLite's code for it. */
int kt_sql_raise(struct kt_sql *sql, kt_error *error);

/* functions.c */
kt_error *kt_sql_add_functions(struct kt_sql *sql);

#endif

/* The virtual table: SQLite's cursor is a reading of the trace or of a plan's groups, or a look-up in its
 * copy. */
#include "analysis/sql/state.h"

/* So many readings that the index can narrow, as for pid IN (1, 2, 3), cost less than one copy. */
#define NARROW_READINGS 8

struct cursor {
    sqlite3_vtab_cursor base;
    struct kt_sql_plan *plan;
    struct kt_sql_rows rows;
    struct kt_sql_grouped_rows grouped;
    sqlite3_stmt *lookup;
    bool has_row;
};

int kt_sql_raise(struct kt_sql *sql, kt_error *error)
{
    if (!error)
        return SQLITE_OK;
    kt_error_free(sql->error);
    sql->error = error;
    return SQLITE_ERROR;
}

static int connect_table(sqlite3 *db, void *data, int argc, const char *const *argv, sqlite3_vtab **vtab,
                         char **message)
{
    struct kt_sql_table *table = data;
    (void)db, (void)argc, (void)argv, (void)message;
    *vtab = &table->base;
    return kt_sql_raise(table->sql, kt_sql_declare(table));
}

static int disconnect_table(sqlite3_vtab *vtab)
{
    (void)vtab;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *vtab, sqlite3_vtab_cursor **cursor)
{
    struct cursor *made = calloc(1, sizeof(*made));
    (void)vtab;
    *cursor = (sqlite3_vtab_cursor *)made;
    return made ? SQLITE_OK : SQLITE_NOMEM;
}

static void stop(struct cursor *cursor)
{
    if (cursor->lookup)
        kt_sql_copy_return_lookup(cursor->plan, cursor->lookup);
    if (cursor->rows.table)
        kt_sql_rows_close(&cursor->rows);
    if (cursor->grouped.groups)
        kt_sql_grouped_close(&cursor->grouped);
    cursor->lookup = NULL;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    stop((struct cursor *)base);
    free(base);
    return SQLITE_OK;
}

static int step(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    struct kt_sql *sql = cursor->plan->table->sql;
    if (cursor->grouped.groups)
        return kt_sql_raise(sql, kt_sql_grouped_step(&cursor->grouped, &cursor->has_row));
    if (!cursor->lookup)
        return kt_sql_raise(sql, kt_sql_rows_step(&cursor->rows, &cursor->has_row));
    int status = sqlite3_step(cursor->lookup);
    cursor->has_row = status == SQLITE_ROW;
    return status == SQLITE_ROW || status == SQLITE_DONE
               ? SQLITE_OK
               : kt_sql_raise(sql, kt_sql_copy_failure(cursor->plan));
}

static bool is_worth_reading(const struct kt_sql_plan *plan, const struct kt_sql_bounds *bounds)
{
    const struct kt_sql_bounds *fixed = &plan->fixed;
    bool is_narrower =
        bounds->cpu != fixed->cpu || bounds->pid != fixed->pid || bounds->event != fixed->event ||
        (bounds->window.first != fixed->window.first && bounds->window.last != fixed->window.last);
    return !plan->needs_copy && plan->readings < (is_narrower ? NARROW_READINGS : 1);
}

static kt_error *start(struct cursor *cursor, sqlite3_value **values)
{
    struct kt_sql_plan *plan = cursor->plan;
    if (plan->key_count)
        return kt_sql_grouped_open(&cursor->grouped, plan);
    if (!plan->lookup) {
        struct kt_sql_bounds bounds = plan->fixed;
        for (size_t i = 0; i < plan->constraint_count; i++)
            kt_sql_narrow(&bounds, plan, i, values[i]);
        if (bounds.is_empty || is_worth_reading(plan, &bounds)) {
            plan->readings += !bounds.is_empty;
            return kt_sql_rows_open(&cursor->rows, plan, &bounds);
        }
        KT_TRY(kt_sql_copy_make(plan));
    }
    KT_TRY(kt_sql_copy_lend_lookup(plan, &cursor->lookup));
    for (size_t i = 0; i < plan->constraint_count; i++)
        KT_NEED(sqlite3_bind_value(cursor->lookup, (int)i + 1, values[i]) == SQLITE_OK);
    return NULL;
}

static int filter(sqlite3_vtab_cursor *base, int plan, const char *summary, int count, sqlite3_value **values)
{
    struct cursor *cursor = (struct cursor *)base;
    const struct kt_sql_table *table = (struct kt_sql_table *)base->pVtab;
    (void)summary, (void)count;
    stop(cursor);
    cursor->plan = table->plans.items[plan];
    int status = kt_sql_raise(table->sql, start(cursor, values));
    return status == SQLITE_OK ? step(base) : status;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return !((struct cursor *)base)->has_row;
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
    struct cursor *cursor = (struct cursor *)base;
    if (cursor->lookup) {
        if (cursor->plan->places[column])
            sqlite3_result_value(result, sqlite3_column_value(cursor->lookup, cursor->plan->places[column]));
        return SQLITE_OK;
    }
    struct kt_cell cell =
        cursor->grouped.groups ? cursor->grouped.cells[column] : kt_sql_rows_cell(&cursor->rows, column);
    if (cell.kind == KT_SIGNED || cell.kind == KT_UNSIGNED)
        sqlite3_result_int64(result, cell.i);
    else if (cell.kind == KT_STRING)
        sqlite3_result_text64(result, cell.text.data, cell.text.size, SQLITE_TRANSIENT, SQLITE_UTF8);
    else if (cell.kind == KT_BYTES)
        sqlite3_result_blob64(result, cell.text.data, cell.text.size, SQLITE_TRANSIENT);
    else if (cell.kind == KT_REAL)
        sqlite3_result_double(result, cell.real);
    return cursor->rows.text.failed ? SQLITE_NOMEM : SQLITE_OK;
}

static int give_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    struct cursor *cursor = (struct cursor *)base;
    if (cursor->grouped.groups)
        return kt_sql_raise(cursor->plan->table->sql,
                            kt_fail(KT_BAD_USAGE, "the query: write GROUP BY +column for this one"));
    *id = cursor->lookup ? sqlite3_column_int64(cursor->lookup, 0) : (int64_t)cursor->rows.event.ref;
    return SQLITE_OK;
}

/* With no xCreate, each table exists under its module's name, and costs nothing until a query names it. */
const sqlite3_module kt_sql_module = {
    .xConnect = connect_table,
    .xBestIndex = kt_sql_choose_plan,
    .xDisconnect = disconnect_table,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = filter,
    .xNext = step,
    .xEof = is_at_end,
    .xColumn = give_column,
    .xRowid = give_id,
};

#include "analysis/sql/state.h"

/* As much as an event may hold. */
#define VALUE_SIZE_LIMIT (64 << 20)
/* Of SQLite's instructions: a few milliseconds' worth. */
#define POLL_INTERVAL 500000

/* What it lets through can change nothing and open no file. SQLite itself declares tables by updating. */
static int authorise(void *data, int action, const char *first, const char *second, const char *database,
                     const char *trigger)
{
    (void)database, (void)trigger;
    ((struct kt_sql *)data)->needs_rowids |= action == SQLITE_READ && sqlite3_stricmp(second, "rowid") == 0 &&
                                             sqlite3_strnicmp(first, "sqlite_", 7) != 0;
    if (action == SQLITE_PRAGMA)
        return sqlite3_strlike("table_%info", first, 0) == 0 ? SQLITE_OK : SQLITE_DENY;
    return action == SQLITE_ATTACH || action == SQLITE_DETACH || action == SQLITE_TRANSACTION ||
                   action == SQLITE_SAVEPOINT
               ? SQLITE_DENY
               : SQLITE_OK;
}

static kt_error *fail_unknown_name(const struct kt_sql *sql, struct kt_span name, bool is_table)
{
    struct kt_suggestion suggestion = {name, NULL, 0};
    struct kt_span column = kt_span_after(name, ".");
    suggestion.wanted = !is_table && column.data ? column : name;
    for (size_t i = 0; i < sql->tables.count; i++) {
        const struct kt_sql_table *table = sql->tables.items[i];
        if (is_table)
            kt_suggest(&suggestion, table->name);
        for (size_t at = 0; !is_table && at < table->columns.count; at++)
            kt_suggest(&suggestion, table->columns.items[at].name);
    }
    suggestion.best = suggestion.distance ? suggestion.best : NULL;
    suggestion.wanted = name;
    return kt_fail_unknown(&suggestion, is_table ? "table" : "column");
}

static kt_error *fail_read_only(void)
{
    return kt_fail(KT_BAD_USAGE, "a trace is read-only, so the query must be a SELECT; WITH names its parts");
}

static kt_error *failure(struct kt_sql *sql)
{
    struct kt_span message = kt_span_of(sqlite3_errmsg(sql->db));
    int status = sqlite3_errcode(sql->db);
    kt_error *raised = sql->error;
    sql->error = NULL;
    if (raised || status == SQLITE_NOMEM)
        return raised ? raised : kt_no_memory();
    if (status == SQLITE_AUTH || kt_span_after(message, "may not be modified").data)
        return fail_read_only();
    if (kt_span_starts(message, "no such table: ") || kt_span_starts(message, "no such column: "))
        return fail_unknown_name(sql, kt_span_after(message, ": "), kt_span_starts(message, "no such table"));
    bool is_of_system = status == SQLITE_FULL || status == SQLITE_IOERR || status == SQLITE_CANTOPEN;
    return kt_fail(is_of_system ? KT_SYSTEM : KT_BAD_USAGE, "the query: %s", message.data);
}

static bool has_column(const struct kt_column *columns, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(columns[i].name, name) == 0)
            return true;
    return false;
}

/* A JSON object cannot hold a name twice, so the second `ts` is `ts:1`. */
static kt_error *name_columns(struct kt_sql *sql)
{
    size_t count = (size_t)sqlite3_column_count(sql->statement);
    struct kt_column *columns = KT_NEW(&sql->arena, struct kt_column, count);
    KT_NEED(columns);
    for (size_t i = 0; i < count; i++) {
        const char *given = sqlite3_column_name(sql->statement, (int)i);
        size_t room = given ? strlen(given) + sizeof(":99999") : 0;
        char *name = given ? kt_arena_alloc(&sql->arena, room, 1) : NULL;
        KT_NEED(name);
        char *end = stpcpy(name, given);
        for (int number = 1; has_column(columns, i, name); number++)
            sqlite3_snprintf(sizeof(":99999"), end, ":%d", number);
        columns[i] = (struct kt_column){name, name, KT_COLUMN_ANY};
    }
    sql->page = (struct kt_table){.name = "rows", .columns = columns, .column_count = count};
    return NULL;
}

static kt_error *prepare(struct kt_sql *sql, const char *text)
{
    sqlite3_stmt *second = NULL;
    sqlite3_set_authorizer(sql->db, authorise, sql);
    /* These joins note by rowid which rows have matched. */
    sql->needs_rowids =
        sqlite3_strlike("%right%join%", text, 0) == 0 || sqlite3_strlike("%full%join%", text, 0) == 0;
    /* Otherwise a misspelt name in double quotes would be taken for a string. */
    sqlite3_db_config(sql->db, SQLITE_DBCONFIG_DQS_DML, 0, NULL);
    while (*text && !sql->statement)
        if (sqlite3_prepare_v2(sql->db, text, -1, &sql->statement, &text) != SQLITE_OK)
            return failure(sql);
    if (!sql->statement)
        return kt_fail(KT_BAD_USAGE, "the query is empty");
    if (!sqlite3_stmt_readonly(sql->statement) || !sqlite3_column_count(sql->statement))
        return fail_read_only();
    bool has_more = sqlite3_prepare_v2(sql->db, text, -1, &second, NULL) != SQLITE_OK || second;
    sqlite3_finalize(second);
    return has_more ? kt_fail(KT_BAD_USAGE, "give one statement; WITH names its parts") : name_columns(sql);
}

static kt_error *find_window(struct kt_sql *sql)
{
    struct kt_selection *selection;
    KT_TRY(kt_selection_compile(sql->trace, sql->query.filters, sql->query.filter_count, &selection));
    sql->window = selection
                      ? (struct kt_range){selection->layers[0].first_time, selection->layers[0].last_time}
                      : (struct kt_range){INT64_MIN, INT64_MAX};
    kt_selection_release(selection);
    return NULL;
}

/* A query can work for long without reading the trace. */
static int poll_trace(void *data)
{
    struct kt_sql *sql = data;
    return kt_sql_raise(sql, kt_trace_poll(sql->trace, 0, 0));
}

kt_error *kt_sql_open(kt_trace *trace, const struct kt_query *query, const char *statement,
                      struct kt_sql **sql)
{
    KT_NEED(*sql = calloc(1, sizeof(**sql)));
    (*sql)->trace = trace;
    (*sql)->query = *query;
    if (query->limit != KT_NO_LIMIT || query->tail != KT_NO_LIMIT)
        return kt_fail(KT_BAD_USAGE, "in place of --limit and --tail, use LIMIT and ORDER BY ts DESC");
    KT_TRY(find_window(*sql));
    KT_NEED(sqlite3_open_v2(":memory:", &(*sql)->db,
                            SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                            NULL) == SQLITE_OK);
    sqlite3_limit((*sql)->db, SQLITE_LIMIT_LENGTH, VALUE_SIZE_LIMIT);
    KT_TRY(kt_sql_add_tables(*sql));
    KT_TRY(kt_sql_add_functions(*sql));
    sqlite3_progress_handler((*sql)->db, POLL_INTERVAL, poll_trace, *sql);
    return prepare(*sql, statement);
}

static struct kt_cell cell_of(sqlite3_value *value)
{
    int type = sqlite3_value_type(value);
    if (type == SQLITE_INTEGER)
        return kt_integer_cell(sqlite3_value_int64(value));
    if (type == SQLITE_FLOAT || type == SQLITE_NULL)
        return type == SQLITE_FLOAT ? kt_real_cell(sqlite3_value_double(value)) : KT_NO_CELL;
    const char *data = sqlite3_value_blob(value);
    return (struct kt_cell){.kind = type == SQLITE_TEXT ? KT_STRING : KT_BYTES,
                            .text = {data, data ? (size_t)sqlite3_value_bytes(value) : 0}};
}

static kt_error *add_row(struct kt_sql *sql, size_t *bytes)
{
    struct kt_table *page = &sql->page;
    KT_TRY(kt_table_add(page, NULL, 0));
    struct kt_cell *cells = page->cells.items + page->cells.count - page->column_count;
    for (size_t i = 0; i < page->column_count; i++) {
        cells[i] = cell_of(sqlite3_column_value(sql->statement, (int)i));
        *bytes += sizeof(*cells) + (kt_cell_has_text(&cells[i]) ? cells[i].text.size : 0);
        if (kt_cell_has_text(&cells[i]))
            KT_NEED(cells[i].text.data = kt_arena_text(&page->texts, cells[i].text));
    }
    return NULL;
}

kt_error *kt_sql_next(struct kt_sql *sql, const struct kt_table **page, bool *is_last)
{
    *page = &sql->page;
    *is_last = false;
    kt_table_clear(&sql->page);
    for (size_t bytes = 0; bytes < KT_MIB;) {
        int status = sqlite3_step(sql->statement);
        if ((*is_last = status != SQLITE_ROW))
            return status == SQLITE_DONE ? NULL : failure(sql);
        KT_TRY(add_row(sql, &bytes));
    }
    return NULL;
}

kt_kind kt_sql_declared_kind(const struct kt_sql *sql, size_t column)
{
    struct kt_span type = kt_span_of(sqlite3_column_decltype(sql->statement, (int)column) ?: "");
    return kt_span_starts(type, "TEXT")   ? KT_STRING
           : kt_span_starts(type, "REAL") ? KT_REAL
           : kt_span_starts(type, "BLOB") ? KT_BYTES
                                          : KT_SIGNED;
}

void kt_sql_close(struct kt_sql *sql)
{
    if (!sql)
        return;
    sqlite3_finalize(sql->statement);
    sqlite3_close(sql->db);
    for (size_t i = 0; i < sql->tables.count; i++) {
        struct kt_sql_table *table = sql->tables.items[i];
        for (size_t at = 0; at < table->plans.count; at++) {
            kt_sql_copy_free(table->plans.items[at]);
            kt_sql_groups_free(table->plans.items[at]->groups);
        }
        free((void *)table->plans.items);
        free((void *)table->types.items);
        free(table->columns.items);
    }
    free((void *)sql->tables.items);
    kt_error_free(sql->error);
    kt_table_free(&sql->page);
    kt_arena_free(&sql->arena);
    free(sql);
}

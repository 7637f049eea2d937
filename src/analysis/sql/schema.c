/* The tables' names and columns. SQL is blind to case, so a name that is taken in any case gets a prefix. */
#include "analysis/groups/groups.h"
#include "analysis/sql/state.h"

static const struct kt_sql_column event_columns[] = {
    {"ts", "INTEGER", false, KT_SQL_BUILTIN, KT_BUILTIN_TIME, NULL, NULL},
    {"cpu", "INTEGER", false, KT_SQL_BUILTIN, KT_BUILTIN_CPU, NULL, NULL},
    {"pid", "INTEGER", false, KT_SQL_BUILTIN, KT_BUILTIN_PID, NULL, NULL},
    {"comm", "TEXT", false, KT_SQL_BUILTIN, KT_BUILTIN_COMM, NULL, NULL},
    {"event", "TEXT", true, KT_SQL_BUILTIN, KT_BUILTIN_EVENT, NULL, NULL},
    {"text", "TEXT", true, KT_SQL_TEXT, KT_BUILTIN_NONE, NULL, NULL},
    {"buffer", "TEXT", true, KT_SQL_BUILTIN, KT_BUILTIN_BUFFER, NULL, NULL},
    {"source", "TEXT", true, KT_SQL_BUILTIN, KT_BUILTIN_SOURCE, NULL, NULL},
    /* Only the table of all events has the last two. */
    {"system", "TEXT", true, KT_SQL_SYSTEM, KT_BUILTIN_NONE, NULL, NULL},
    {"fields", "TEXT", true, KT_SQL_ALL_FIELDS, KT_BUILTIN_NONE, NULL, NULL},
};

struct naming {
    struct kt_sql *sql;
    struct kt_groups names; /* in lower case; a sum is the table's place plus one, or -1 if it is SQLite's */
    struct kt_buffer text;
    sqlite3_stmt *listing;
};

static const char *prefixed(struct kt_sql *sql, const char *prefix, const char *name)
{
    return kt_arena_format(&sql->arena, "%s%s", prefix, name);
}

static kt_error *look_up(struct naming *naming, const char *name, int64_t **place)
{
    struct kt_group *group;
    naming->text.size = 0;
    for (; *name; name++)
        kt_put_char(&naming->text, (char)(*name >= 'A' && *name <= 'Z' ? *name | 0x20 : *name));
    KT_NEED(!naming->text.failed);
    struct kt_cell key = kt_span_cell(kt_buffer_since(&naming->text, 0));
    KT_TRY(kt_group_of(&naming->names, &key, &group));
    *place = group->sums;
    group->sums[0] = kt_span_starts(key.text, "sqlite_") ? -1 : group->sums[0];
    return NULL;
}

static kt_error *add_table(struct naming *naming, const char *name, struct kt_sql_table **table)
{
    struct kt_sql *sql = naming->sql;
    int64_t *place;
    KT_TRY(look_up(naming, name, &place));
    KT_NEED((*table = KT_NEW(&sql->arena, struct kt_sql_table, 1)) && KT_PUSH(&sql->tables, *table));
    (*table)->sql = sql;
    (*table)->name = name;
    *place = (int64_t)sql->tables.count;
    KT_NEED(sqlite3_create_module(sql->db, name, &kt_sql_module, *table) == SQLITE_OK);
    return NULL;
}

static kt_error *list(struct naming *naming, const char *name, const char *system, const char *about)
{
    sqlite3_bind_text(naming->listing, 1, name, -1, SQLITE_STATIC);
    sqlite3_bind_text(naming->listing, 2, system, -1, SQLITE_STATIC);
    sqlite3_bind_text(naming->listing, 3, about, -1, SQLITE_STATIC);
    KT_NEED(sqlite3_step(naming->listing) == SQLITE_DONE && sqlite3_reset(naming->listing) == SQLITE_OK);
    return NULL;
}

static kt_error *add_to_table(struct naming *naming, const kt_type *type, const char *wanted,
                              struct kt_sql_table **table)
{
    for (const char *name = wanted;; name = prefixed(naming->sql, "event_", name)) {
        int64_t *place;
        KT_NEED(name);
        KT_TRY(look_up(naming, name, &place));
        if (!*place) {
            KT_TRY(add_table(naming, name, table));
            (*table)->wanted_name = wanted;
        }
        *table = *place > 0 ? naming->sql->tables.items[*place - 1] : NULL;
        if (*table && (*table)->wanted_name && strcmp((*table)->wanted_name, wanted) == 0) {
            KT_NEED(KT_PUSH(&(*table)->types, type));
            return NULL;
        }
    }
}

static kt_error *add_type(struct naming *naming, const kt_type *type)
{
    struct kt_sql_table *table;
    KT_TRY(add_to_table(naming, type, type->name, &table));
    if (table->types.count == 1)
        KT_TRY(list(naming, table->name, type->system, NULL));
    if (!type->system)
        return NULL;
    const char *system = prefixed(naming->sql, type->system, ":");
    KT_NEED(system);
    return add_to_table(naming, type, prefixed(naming->sql, system, type->name), &table);
}

static kt_error *name_tables(struct naming *naming)
{
    static const char *const reserved[] = {"tables", "json_each", "json_tree", "pragma_table_info",
                                           "pragma_table_xinfo"};
    struct kt_sql *sql = naming->sql;
    struct kt_sql_table *table;
    KT_NEED(sqlite3_exec(sql->db, "BEGIN; CREATE TABLE tables(name TEXT, system TEXT, about TEXT)", NULL,
                         NULL, NULL) == SQLITE_OK &&
            sqlite3_prepare_v2(sql->db, "INSERT INTO tables VALUES(?, ?, ?)", -1, &naming->listing, NULL) ==
                SQLITE_OK);
    for (size_t i = 0; i < KT_COUNT(reserved); i++) {
        int64_t *place;
        KT_TRY(look_up(naming, reserved[i], &place));
        *place = -1;
    }
    KT_TRY(add_table(naming, "events", &table));
    KT_TRY(list(naming, "events", NULL, "every event, of any type"));
    for (const struct kt_provider *const *provider = kt_providers; *provider; provider++) {
        KT_TRY(add_table(naming, (*provider)->name, &table));
        KT_TRY(list(naming, (*provider)->name, NULL, (*provider)->summary));
        table->provider = *provider;
    }
    for (size_t id = 0; id < sql->trace->type_count; id++)
        KT_TRY(add_type(naming, kt_trace_type(sql->trace, id)));
    KT_NEED(sqlite3_exec(sql->db, "COMMIT", NULL, NULL, NULL) == SQLITE_OK);
    return NULL;
}

kt_error *kt_sql_add_tables(struct kt_sql *sql)
{
    struct naming naming = {.sql = sql, .names.width = 1};
    kt_error *error = name_tables(&naming);
    sqlite3_finalize(naming.listing);
    kt_groups_free(&naming.names);
    kt_buffer_free(&naming.text);
    return error;
}

static int find_column(const struct kt_sql_table *table, const char *name)
{
    for (size_t i = 0; i < table->columns.count; i++)
        if (sqlite3_stricmp(table->columns.items[i].name, name) == 0)
            return (int)i;
    return KT_SQL_NO_COLUMN;
}

static const char *type_of_field(const kt_field *field)
{
    if (kt_field_is_integer(field))
        return "INTEGER";
    return field->kind == KT_REAL ? "REAL" : field->kind == KT_BYTES ? "BLOB" : "TEXT";
}

static kt_error *add_field(struct kt_sql_table *table, size_t type, const kt_field *field, bool is_hidden)
{
    struct kt_sql *sql = table->sql;
    for (size_t i = 0; i < table->columns.count; i++) {
        struct kt_sql_column *column = &table->columns.items[i];
        if (column->fields && !column->fields[type] && strcmp(column->field_name, field->name) == 0) {
            column->fields[type] = field;
            column->type = strcmp(column->type, type_of_field(field)) == 0 ? column->type : "BLOB";
            return NULL;
        }
    }
    /* The copy that a join makes has two columns more. */
    if (table->columns.count + 2 >= (size_t)sqlite3_limit(sql->db, SQLITE_LIMIT_COLUMN, -1)) {
        kt_notice(&sql->trace->notices, KT_WARNING,
                  "%s has more fields than a table can hold; events.fields has them all", table->name);
        return NULL;
    }
    struct kt_sql_column column = {field->name,
                                   type_of_field(field),
                                   is_hidden,
                                   KT_SQL_FIELD,
                                   KT_BUILTIN_NONE,
                                   field->name,
                                   KT_NEW(&sql->arena, const kt_field *, table->types.count)};
    while (column.name && find_column(table, column.name) != KT_SQL_NO_COLUMN)
        column.name = prefixed(sql, "field_", column.name);
    KT_NEED(column.name && column.fields && KT_PUSH(&table->columns, column));
    column.fields[type] = field;
    return NULL;
}

static kt_error *add_event_columns(struct kt_sql_table *table)
{
    for (size_t i = 0; i < KT_COUNT(event_columns) - (table->types.count ? 2 : 0); i++) {
        struct kt_sql_column column = event_columns[i];
        column.is_hidden &=
            table->types.count || (column.builtin != KT_BUILTIN_EVENT && column.source != KT_SQL_TEXT);
        KT_NEED(KT_PUSH(&table->columns, column));
    }
    for (size_t at = 0; at < table->types.count; at++) {
        const kt_type *type = table->types.items[at];
        KT_NEED(kt_type_load(type));
        /* Its own fields have the first claim on a name. */
        for (size_t i = type->common_count; i < type->field_count; i++)
            KT_TRY(add_field(table, at, &type->fields[i], false));
        for (size_t i = 0; i < type->common_count; i++)
            KT_TRY(add_field(table, at, &type->fields[i], !type->fields[i].is_context));
    }
    return NULL;
}

static kt_error *add_provided_columns(struct kt_sql_table *table)
{
    for (size_t i = 0; i < table->provider->column_count; i++) {
        const struct kt_column *given = &table->provider->columns[i];
        const char *type = given->type <= KT_COLUMN_UNSIGNED ? "INTEGER"
                           : given->type == KT_COLUMN_TEXT   ? "TEXT"
                                                             : "REAL";
        bool is_hidden = strcmp(given->name, "source") == 0 && table->sql->trace->source_count == 1;
        KT_NEED(KT_PUSH(&table->columns,
                        (struct kt_sql_column){given->name, type, is_hidden, .source = KT_SQL_PROVIDED}));
    }
    KT_NEED(
        KT_PUSH(&table->columns, (struct kt_sql_column){"rowid", "BLOB", true, .source = KT_SQL_ROW_KEY}));
    return NULL;
}

kt_error *kt_sql_declare(struct kt_sql_table *table)
{
    table->columns.count = 0;
    KT_TRY(table->provider ? add_provided_columns(table) : add_event_columns(table));
    table->time = find_column(table, "ts");
    table->end = table->provider ? find_column(table, "end_ns") : KT_SQL_NO_COLUMN;
    table->cpu = find_column(table, "cpu");
    table->pid = find_column(table, "pid");
    table->comm = find_column(table, "comm");
    table->event = table->provider ? KT_SQL_NO_COLUMN : find_column(table, "event");
    /* SQLite stops min() at the first row only if the column cannot be null. */
    sqlite3_str *text = sqlite3_str_new(table->sql->db);
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct kt_sql_column *column = &table->columns.items[i];
        sqlite3_str_appendf(text, "%s\"%w\" %s%s", i ? ", " : "CREATE TABLE x(", column->name, column->type,
                            column->is_hidden       ? " HIDDEN"
                            : (int)i == table->time ? " NOT NULL"
                                                    : "");
    }
    sqlite3_str_appendall(text, table->provider ? ", PRIMARY KEY(\"rowid\")) WITHOUT ROWID" : ")");
    char *declaration = sqlite3_str_finish(text);
    int status = declaration ? sqlite3_declare_vtab(table->sql->db, declaration) : SQLITE_NOMEM;
    sqlite3_free(declaration);
    return status == SQLITE_OK
               ? NULL
               : kt_fail(KT_BAD_INPUT, "%s cannot be a table: %s", table->name, sqlite3_errstr(status));
}

/*
 * SQLite makes no automatic index on a virtual table, so a join would read the trace again for each row. This
 * is that index: the columns in use, copied to a temporary database that spills to disk.
 *
 * Intervals that reach past a time cannot be found by their starts alone. So they are put in classes by
 * length, and in each class only those are tried that start no earlier than its longest would.
 */
#include "analysis/sql/state.h"

/* Lengths in a class differ by up to this power of two. */
#define CLASS_BITS 3
#define CLASS_COUNT (64 / CLASS_BITS + 1)

struct copying {
    struct kt_sql_plan *plan;
    int reach; /* the constraint that gives the intervals' earliest end, or -1 */
    struct kt_sql_rows rows;
    sqlite3_stmt *insert;
    int64_t longest[CLASS_COUNT]; /* plus one */
};

kt_error *kt_sql_copy_failure(const struct kt_sql_plan *plan)
{
    if (!plan->copy || sqlite3_errcode(plan->copy) == SQLITE_NOMEM)
        return kt_no_memory();
    return kt_fail(KT_SYSTEM, "cannot keep a temporary copy of %s for a join: %s; TMPDIR names its folder",
                   plan->table->name, sqlite3_errmsg(plan->copy));
}

/* Runs the text, or with `statement`, prepares it. */
static kt_error *use_text(const struct kt_sql_plan *plan, sqlite3_str *text, sqlite3_stmt **statement)
{
    char *finished = sqlite3_str_finish(text);
    KT_NEED(finished);
    int status = statement ? sqlite3_prepare_v2(plan->copy, finished, -1, statement, NULL)
                           : sqlite3_exec(plan->copy, finished, NULL, NULL, NULL);
    sqlite3_free(finished);
    return status == SQLITE_OK ? NULL : kt_sql_copy_failure(plan);
}

static int find_reach(const struct kt_sql_plan *plan)
{
    int reach = -1;
    for (size_t i = 0; i < plan->constraint_count && plan->order == KT_SQL_NO_COLUMN; i++) {
        bool is_of_end = plan->constraints[i].column == plan->table->end;
        reach = is_of_end && !kt_sql_bounds_above(plan->constraints[i].op) ? (int)i : reach;
    }
    return reach;
}

static kt_error *create(struct copying *copying)
{
    struct kt_sql_plan *plan = copying->plan;
    const struct kt_sql_table *table = plan->table;
    KT_NEED(plan->places = KT_NEW(&table->sql->arena, int, table->columns.count));
    if (sqlite3_open_v2("", &plan->copy, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return kt_sql_copy_failure(plan);
    sqlite3_str *text = sqlite3_str_new(plan->copy);
    sqlite3_str_appendall(text, "PRAGMA journal_mode=OFF; PRAGMA cache_size=-16384; BEGIN;"
                                "CREATE TABLE classes(class, longest); CREATE TABLE copy(id, class INTEGER");
    int count = 2;
    for (int i = 0; i < (int)table->columns.count; i++) {
        plan->places[i] = kt_sql_plan_uses(plan, i) ? count++ : 0;
        if (plan->places[i])
            sqlite3_str_appendf(text, ", c%d %s", i, table->columns.items[i].type);
    }
    sqlite3_str_appendall(text, ")");
    KT_TRY(use_text(plan, text, NULL));
    text = sqlite3_str_new(plan->copy);
    for (int i = 0; i < count; i++)
        sqlite3_str_appendall(text, i ? ", ?" : "INSERT INTO copy VALUES(?");
    sqlite3_str_appendall(text, ")");
    return use_text(plan, text, &copying->insert);
}

static int bind_cell(sqlite3_stmt *statement, int place, struct kt_cell cell)
{
    switch (cell.kind) {
    case KT_ABSENT:
        return sqlite3_bind_null(statement, place);
    case KT_REAL:
        return sqlite3_bind_double(statement, place, cell.real);
    case KT_STRING:
        return sqlite3_bind_text64(statement, place, cell.text.data, cell.text.size, SQLITE_TRANSIENT,
                                   SQLITE_UTF8);
    case KT_BYTES:
        return sqlite3_bind_blob64(statement, place, cell.text.data, cell.text.size, SQLITE_TRANSIENT);
    default:
        return sqlite3_bind_int64(statement, place, cell.i);
    }
}

static int class_of_row(struct copying *copying)
{
    const struct kt_sql_table *table = copying->plan->table;
    int64_t length = kt_wrapping_sub(kt_sql_rows_cell(&copying->rows, table->end).i,
                                     kt_sql_rows_cell(&copying->rows, table->time).i);
    length = KT_MAX(0, KT_MIN(length, INT64_MAX - 1));
    int class = (63 - __builtin_clzll((uint64_t)length | 1023)) / CLASS_BITS;
    copying->longest[class] = KT_MAX(copying->longest[class], length + 1);
    return class;
}

static kt_error *fill(struct copying *copying)
{
    const struct kt_sql_plan *plan = copying->plan;
    KT_TRY(kt_sql_rows_open(&copying->rows, plan, &plan->fixed));
    for (;;) {
        bool found;
        KT_TRY(kt_sql_rows_step(&copying->rows, &found));
        if (!found)
            return NULL;
        int status = sqlite3_bind_int64(copying->insert, 1, (int64_t)copying->rows.event.ref);
        if (copying->reach >= 0)
            status |= sqlite3_bind_int(copying->insert, 2, class_of_row(copying));
        for (int i = 0; i < (int)plan->table->columns.count; i++)
            if (plan->places[i])
                status |=
                    bind_cell(copying->insert, plan->places[i] + 1, kt_sql_rows_cell(&copying->rows, i));
        KT_NEED(!copying->rows.text.failed);
        if (status != SQLITE_OK || sqlite3_step(copying->insert) != SQLITE_DONE ||
            sqlite3_reset(copying->insert) != SQLITE_OK)
            return kt_sql_copy_failure(plan);
    }
}

/* After the columns that must be equal, an index can serve one range or one order. */
static int ranged_column(const struct copying *copying)
{
    const struct kt_sql_plan *plan = copying->plan;
    int column = KT_SQL_NO_COLUMN;
    if (plan->order != KT_SQL_NO_COLUMN || copying->reach >= 0)
        return copying->reach >= 0 ? plan->table->time : plan->order;
    for (size_t i = 0; i < plan->constraint_count; i++)
        if (plan->constraints[i].op != SQLITE_INDEX_CONSTRAINT_EQ && column != plan->table->time)
            column = plan->constraints[i].column;
    return column;
}

static kt_error *make_index(const struct copying *copying)
{
    const struct kt_sql_plan *plan = copying->plan;
    sqlite3_str *text = sqlite3_str_new(plan->copy);
    for (int class = 0; class < CLASS_COUNT; class ++)
        if (copying->longest[class])
            sqlite3_str_appendf(text, "INSERT INTO classes VALUES(%d, %lld);", class,
                                (long long)copying->longest[class]);
    const char *lead = "CREATE INDEX way ON copy(";
    for (size_t i = 0; i < plan->constraint_count; i++) {
        if (plan->constraints[i].op == SQLITE_INDEX_CONSTRAINT_EQ) {
            sqlite3_str_appendf(text, "%sc%d", lead, plan->constraints[i].column);
            lead = ", ";
        }
    }
    if (ranged_column(copying) != KT_SQL_NO_COLUMN)
        sqlite3_str_appendf(text, "%s%sc%d", lead, copying->reach >= 0 ? "class, " : "",
                            ranged_column(copying));
    /* The transaction stays open, which saves each look-up from starting one. */
    sqlite3_str_appendall(text, plan->constraint_count || plan->order != KT_SQL_NO_COLUMN ? ")" : ";");
    return use_text(plan, text, NULL);
}

static kt_error *write_lookup(const struct copying *copying)
{
    struct kt_sql_plan *plan = copying->plan;
    sqlite3_str *text = sqlite3_str_new(plan->copy);
    sqlite3_str_appendf(text, "SELECT copy.* FROM %s copy %s WHERE 1",
                        copying->reach >= 0 ? "classes CROSS JOIN" : "",
                        plan->constraint_count ? "INDEXED BY way" : "");
    if (copying->reach >= 0)
        sqlite3_str_appendf(text, " AND copy.class = classes.class AND c%d >= ?%d - longest",
                            plan->table->time, copying->reach + 1);
    for (size_t i = 0; i < plan->constraint_count; i++)
        sqlite3_str_appendf(text, " AND c%d %s ?%d", plan->constraints[i].column,
                            kt_sql_operator(plan->constraints[i].op), (int)i + 1);
    if (plan->order != KT_SQL_NO_COLUMN)
        sqlite3_str_appendf(text, " ORDER BY c%d%s", plan->order, plan->descends ? " DESC" : "");
    KT_NEED(plan->lookup = sqlite3_str_finish(text));
    return NULL;
}

static kt_error *make(struct copying *copying)
{
    copying->plan->used_columns |= copying->reach >= 0 ? (uint64_t)1 << copying->plan->table->time : 0;
    KT_TRY(create(copying));
    KT_TRY(fill(copying));
    kt_sql_rows_close(&copying->rows);
    KT_TRY(make_index(copying));
    return write_lookup(copying);
}

kt_error *kt_sql_copy_make(struct kt_sql_plan *plan)
{
    struct copying copying = {.plan = plan, .reach = find_reach(plan)};
    kt_error *error = make(&copying);
    kt_sql_rows_close(&copying.rows);
    sqlite3_finalize(copying.insert);
    return error;
}

kt_error *kt_sql_copy_lend_lookup(struct kt_sql_plan *plan, sqlite3_stmt **lookup)
{
    if (plan->spare_lookups.count)
        *lookup = plan->spare_lookups.items[--plan->spare_lookups.count];
    else if (sqlite3_prepare_v2(plan->copy, plan->lookup, -1, lookup, NULL) != SQLITE_OK)
        return kt_sql_copy_failure(plan);
    return NULL;
}

void kt_sql_copy_return_lookup(struct kt_sql_plan *plan, sqlite3_stmt *lookup)
{
    sqlite3_reset(lookup);
    if (!KT_PUSH(&plan->spare_lookups, lookup))
        sqlite3_finalize(lookup);
}

void kt_sql_copy_free(struct kt_sql_plan *plan)
{
    for (size_t i = 0; i < plan->spare_lookups.count; i++)
        sqlite3_finalize(plan->spare_lookups.items[i]);
    free((void *)plan->spare_lookups.items);
    sqlite3_free(plan->lookup);
    sqlite3_close(plan->copy);
}

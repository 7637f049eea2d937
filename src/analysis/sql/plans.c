/* Tells SQLite's planner what each way of reading a table costs, and turns constraints into bounds. */
#include "analysis/sql/state.h"

#include <math.h>

/* Sizes are not known before the trace is read, so every table counts as this large. */
#define NOMINAL_ROWS 1e6

const char *kt_sql_operator(unsigned char op)
{
    switch (op) {
    case SQLITE_INDEX_CONSTRAINT_EQ:
        return "=";
    case SQLITE_INDEX_CONSTRAINT_GT:
        return ">";
    case SQLITE_INDEX_CONSTRAINT_GE:
        return ">=";
    case SQLITE_INDEX_CONSTRAINT_LT:
        return "<";
    case SQLITE_INDEX_CONSTRAINT_LE:
        return "<=";
    default:
        return NULL;
    }
}

/* The integers next to a number. False for any other value, which is left to SQLite. */
static bool range_of(sqlite3_value *value, struct kt_range *range)
{
    if (sqlite3_value_type(value) == SQLITE_INTEGER) {
        range->first = range->last = sqlite3_value_int64(value);
        return true;
    }
    double real = sqlite3_value_type(value) == SQLITE_FLOAT ? sqlite3_value_double(value) : NAN;
    if (!(fabs(real) < 0x1p63))
        return false;
    *range = (struct kt_range){(int64_t)floor(real), (int64_t)ceil(real)};
    return true;
}

static bool has_cpu(const kt_trace *trace, int64_t cpu)
{
    for (size_t i = 0; i < trace->buffer_count; i++)
        if (cpu < kt_trace_buffer(trace, i)->cpus)
            return true;
    return false;
}

/* The trace's own copy of the name, as the value does not last. */
static const char *event_named(const kt_trace *trace, const char *name)
{
    for (size_t id = 0; name && id < trace->type_count; id++)
        if (strcmp(kt_trace_type(trace, id)->name, name) == 0)
            return kt_trace_type(trace, id)->name;
    return NULL;
}

void kt_sql_narrow(struct kt_sql_bounds *bounds, const struct kt_sql_plan *plan, size_t constraint,
                   sqlite3_value *value)
{
    const struct kt_sql_table *table = plan->table;
    int column = plan->constraints[constraint].column;
    unsigned char op = plan->constraints[constraint].op;
    struct kt_range range;
    bounds->is_empty |= sqlite3_value_type(value) == SQLITE_NULL;
    if (column == table->event && op == SQLITE_INDEX_CONSTRAINT_EQ &&
        sqlite3_value_type(value) == SQLITE_TEXT)
        bounds->event = event_named(table->sql->trace, (const char *)sqlite3_value_text(value));
    if (!range_of(value, &range))
        return;
    if (column == table->time || column == table->end) {
        if (!kt_sql_bounds_above(op))
            bounds->window.first = KT_MAX(bounds->window.first, range.first);
        if (!kt_sql_bounds_below(op))
            bounds->window.last = KT_MIN(bounds->window.last, range.last);
    } else if (op == SQLITE_INDEX_CONSTRAINT_EQ && range.first >= 0 && range.first <= INT32_MAX) {
        bounds->cpu =
            column == table->cpu && has_cpu(table->sql->trace, range.first) ? range.first : bounds->cpu;
        bounds->pid = column == table->pid ? range.first : bounds->pid;
    }
}

/* NULL if it changes, or SQLite is too old to tell. */
static sqlite3_value *fixed_value(sqlite3_index_info *info, int constraint)
{
    sqlite3_value *value = NULL;
#if SQLITE_VERSION_NUMBER >= 3038000
    sqlite3_vtab_rhs_value(info, constraint, &value);
#else
    (void)info, (void)constraint;
#endif
    return value;
}

/* Returns whether any of their values may change. SQLite checks them all again. */
static bool handle_constraints(struct kt_sql_plan *plan, sqlite3_index_info *info, sqlite3_str *summary)
{
    bool changes = false;
    for (int i = 0; i < info->nConstraint && plan->constraint_count < KT_SQL_CONSTRAINT_LIMIT; i++) {
        const struct sqlite3_index_constraint *given = &info->aConstraint[i];
        if (!given->usable || given->iColumn < 0 || !kt_sql_operator(given->op) ||
            sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY") != 0)
            continue;
        size_t at = plan->constraint_count++;
        plan->constraints[at].column = given->iColumn;
        plan->constraints[at].op = given->op;
        plan->used_columns |= (uint64_t)1 << KT_MIN(given->iColumn, 63);
        info->aConstraintUsage[i].argvIndex = (int)at + 1;
        sqlite3_str_appendf(summary, "%s%s%s?", at ? " " : "",
                            plan->table->columns.items[given->iColumn].name, kt_sql_operator(given->op));
        sqlite3_value *value = fixed_value(info, i);
        if (value)
            kt_sql_narrow(&plan->fixed, plan, at, value);
        changes |= !value;
    }
    return changes;
}

/* A range of one column takes one search of a copy, and the intervals around a time take several. */
static double estimate_rows(const struct kt_sql_plan *plan)
{
    double rows = NOMINAL_ROWS;
    int lower = KT_SQL_NO_COLUMN, upper = KT_SQL_NO_COLUMN;
    for (size_t i = 0; i < plan->constraint_count; i++) {
        unsigned char op = plan->constraints[i].op;
        int column = plan->constraints[i].column;
        lower = kt_sql_bounds_below(op) && (lower < 0 || column == upper) ? column : lower;
        upper = kt_sql_bounds_above(op) && (upper < 0 || column == lower) ? column : upper;
        if (op == SQLITE_INDEX_CONSTRAINT_EQ)
            rows /= column == plan->table->cpu ? 4 : 100;
    }
    if (lower >= 0 && upper >= 0)
        return 1 + rows / (lower == upper ? 2000 : 500);
    return 1 + rows / (lower >= 0 || upper >= 0 ? 3 : 1);
}

/* Only the index knows whether a clock ever steps back. */
static kt_error *is_in_time_order(kt_trace *trace, bool *is_in_order)
{
    KT_TRY(kt_index_require(trace));
    *is_in_order = true;
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++)
        for (size_t lane = 0; lane < source->lanes.count; lane++)
            *is_in_order &= !kt_index_of(trace, source)->findings.lags[lane];
    return NULL;
}

static bool is_key(const sqlite3_index_info *info, int column)
{
    for (int i = 0; i < info->nOrderBy; i++)
        if (info->aOrderBy[i].iColumn == column)
            return true;
    return false;
}

/*
 * SQLite would sort every row for a GROUP BY. But it tests its conditions first, and so never makes the text
 * of a row that fails them; groups.c would have to.
 */
static bool handle_grouping(struct kt_sql_plan *plan, sqlite3_index_info *info)
{
    const struct kt_sql_table *table = plan->table;
    if (sqlite3_vtab_distinct(info) != 1 || !info->nOrderBy || info->nOrderBy > KT_SQL_KEY_LIMIT ||
        table->provider || table->sql->needs_rowids || is_key(info, -1) || is_key(info, table->time))
        return false;
    for (int i = 0; i < (int)table->columns.count; i++) {
        const struct kt_sql_column *column = &table->columns.items[i];
        if (kt_sql_plan_uses(plan, i) &&
            (column->source == KT_SQL_TEXT || column->source == KT_SQL_ALL_FIELDS))
            return false;
    }
    for (plan->key_count = 0; plan->key_count < (size_t)info->nOrderBy; plan->key_count++) {
        plan->keys[plan->key_count].column = info->aOrderBy[plan->key_count].iColumn;
        plan->keys[plan->key_count].descends = info->aOrderBy[plan->key_count].desc;
    }
    info->orderByConsumed = 1;
    return true;
}

/* With it, min(ts) and ORDER BY ts LIMIT 1 stop at the first row. */
static kt_error *handle_order(struct kt_sql_plan *plan, sqlite3_index_info *info, bool values_change)
{
    const struct kt_sql_table *table = plan->table;
    int column = info->nOrderBy == 1 ? info->aOrderBy[0].iColumn : KT_SQL_NO_COLUMN;
    bool comes_in_order = false, is_indexed = column == table->time;
    if (column < 0)
        return NULL;
    if (column == table->time && !table->provider)
        KT_TRY(is_in_time_order(table->sql->trace, &comes_in_order));
    for (size_t i = 0; i < plan->constraint_count; i++)
        is_indexed |= plan->constraints[i].column == column;
    if (!comes_in_order && !(values_change && is_indexed))
        return NULL;
    plan->order = column;
    plan->used_columns |= (uint64_t)1 << KT_MIN(column, 63);
    plan->descends = info->aOrderBy[0].desc;
    plan->needs_copy = !comes_in_order;
    info->orderByConsumed = 1;
    return NULL;
}

int kt_sql_choose_plan(sqlite3_vtab *vtab, sqlite3_index_info *info)
{
    struct kt_sql_table *table = (struct kt_sql_table *)vtab;
    struct kt_sql_plan *plan = KT_NEW(&table->sql->arena, struct kt_sql_plan, 1);
    if (!plan || !KT_PUSH(&table->plans, plan))
        return SQLITE_NOMEM;
    *plan = (struct kt_sql_plan){.table = table,
                                 .fixed = {{INT64_MIN, INT64_MAX}, -1, -1, NULL, false},
                                 .used_columns = info->colUsed,
                                 .order = KT_SQL_NO_COLUMN};
    /* Older versions of SQLite do not say that an OR will ask for the key. */
    if (table->provider)
        plan->used_columns |= (uint64_t)1 << (table->columns.count - 1);
    sqlite3_str *summary = sqlite3_str_new(table->sql->db);
    bool values_change = handle_constraints(plan, info, summary);
    info->idxNum = (int)table->plans.count - 1;
    info->idxStr = sqlite3_str_finish(summary);
    info->needToFreeIdxStr = 1;
    info->estimatedCost = estimate_rows(plan);
    info->estimatedRows = (sqlite3_int64)info->estimatedCost;
    if (!values_change && handle_grouping(plan, info))
        return SQLITE_OK;
    return kt_sql_raise(table->sql, handle_order(plan, info, values_change));
}

/* The functions that traces need and SQLite lacks. */
#include "analysis/sql/state.h"
#include "output/tables/histogram.h"

#include <math.h>

struct percentile {
    struct kt_distribution values;
    unsigned thousandths;
};

static void find_symbol(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    kt_trace *trace = sqlite3_user_data(context);
    uint64_t address = (uint64_t)sqlite3_value_int64(arguments[0]);
    struct kt_symbol symbol;
    (void)count;
    /* A text trace has the name already. */
    if (sqlite3_value_type(arguments[0]) != SQLITE_INTEGER) {
        sqlite3_result_value(context, arguments[0]);
        return;
    }
    for (struct kt_source *source = trace->sources; source < trace->sources + trace->source_count; source++) {
        if (source->dialect && source->dialect->find_symbol &&
            source->dialect->find_symbol(source, address, &symbol)) {
            sqlite3_result_text64(context, symbol.name.data, symbol.name.size, SQLITE_TRANSIENT, SQLITE_UTF8);
            return;
        }
    }
}

static void add_value(sqlite3_context *context, int count, sqlite3_value **arguments)
{
    struct percentile *state = sqlite3_aggregate_context(context, sizeof(*state));
    double percent = sqlite3_value_double(arguments[1]);
    int type = sqlite3_value_type(arguments[0]);
    (void)count;
    if (!(percent >= 0 && percent <= 100) || (type != SQLITE_INTEGER && type != SQLITE_NULL))
        sqlite3_result_error(context, "percentile() takes an integer, and a number from 0 to 100", -1);
    else if (!state || (type == SQLITE_INTEGER &&
                        !kt_distribution_add(&state->values, sqlite3_value_int64(arguments[0]), 0)))
        sqlite3_result_error_nomem(context);
    else
        state->thousandths = (unsigned)lround(10 * percent);
}

static void give_percentile(sqlite3_context *context)
{
    struct percentile *state = sqlite3_aggregate_context(context, 0);
    if (!state)
        return;
    if (state->values.count)
        sqlite3_result_int64(context, kt_percentile_cell(&state->values, state->thousandths).i);
    kt_distribution_free(&state->values);
}

kt_error *kt_sql_add_functions(struct kt_sql *sql)
{
    const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
    KT_NEED(sqlite3_create_function(sql->db, "symbol", 1, flags, sql->trace, find_symbol, NULL, NULL) ==
                SQLITE_OK &&
            sqlite3_create_function(sql->db, "percentile", 2, flags, NULL, NULL, add_value,
                                    give_percentile) == SQLITE_OK);
    return NULL;
}

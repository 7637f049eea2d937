/* An Arrow column has one type, and SQLite's has one for each value. So all rows are seen before the first
 * goes. */
#include "analysis/sql/sql.h"
#include "api/result.h"

#define KIND(kind) (1U << (kind))
/* A bit beside those of the kinds: an integer that a double cannot hold. */
#define LONG_INTEGER (1U << 16)

static const char *format_for(unsigned kinds)
{
    unsigned present = kinds & ~KIND(KT_ABSENT);
    if (!(present & ~(KIND(KT_SIGNED) | LONG_INTEGER)))
        return "l";
    if (!(present & ~(KIND(KT_SIGNED) | KIND(KT_REAL))))
        return "g";
    return present == KIND(KT_BYTES) ? "z" : "u";
}

static kt_error *add_table(kt_result *result, const struct kt_table *page)
{
    struct kt_arena *arena = &result->answer.arena;
    struct kt_column *columns = KT_NEW(arena, struct kt_column, page->column_count);
    KT_NEED(columns && (result->formats = KT_NEW(arena, const char *, page->column_count)));
    for (size_t i = 0; i < page->column_count; i++) {
        const char *name = kt_arena_text(arena, kt_span_of(page->columns[i].name));
        KT_NEED(name);
        columns[i] = (struct kt_column){name, name, KT_COLUMN_ANY};
    }
    KT_NEED(KT_ADD_TABLE(&result->answer, .name = "rows", .columns = columns,
                         .column_count = page->column_count));
    result->is_stored = true;
    return NULL;
}

static kt_error *store_page(kt_result *result, const struct kt_table *page, unsigned *kinds)
{
    for (size_t row = 0, count = kt_table_row_count(page); row < count; row++) {
        const struct kt_cell *cells = kt_table_row(page, row);
        for (size_t i = 0; i < page->column_count; i++) {
            bool is_long = cells[i].kind == KT_SIGNED && cells[i].u + ((uint64_t)1 << 53) > (uint64_t)1 << 54;
            kinds[i] |= KIND(cells[i].kind) | (is_long ? LONG_INTEGER : 0);
            kt_pack_cell(&result->store.newest, &cells[i]);
        }
    }
    KT_NEED(KT_PUSH(&result->page_ends, kt_sql_store_size(&result->store)));
    return kt_sql_store_settle(&result->store);
}

static kt_error *gather(struct kt_sql *sql, kt_result *result)
{
    const struct kt_table *page;
    bool is_last;
    KT_TRY(kt_sql_next(sql, &page, &is_last));
    KT_TRY(add_table(result, page));
    unsigned *kinds = KT_NEW(&result->answer.arena, unsigned, page->column_count);
    KT_NEED(kinds);
    KT_TRY(store_page(result, page, kinds));
    while (!is_last) {
        KT_TRY(kt_sql_next(sql, &page, &is_last));
        KT_TRY(store_page(result, page, kinds));
    }
    for (size_t i = 0; i < page->column_count; i++)
        result->formats[i] = format_for(kinds[i] & ~KIND(KT_ABSENT) ?: KIND(kt_sql_declared_kind(sql, i)));
    return NULL;
}

kt_error *kt_trace_sql(kt_trace *trace, kt_view *view, const char *statement, kt_result **result)
{
    struct kt_public_call call = {0};
    struct kt_sql *sql = NULL;
    kt_result *made = kt_result_create();
    kt_error *error = made ? kt_call_init(&call, trace, view, NULL) : kt_no_memory();
    if (!error)
        error = kt_sql_open(trace, &call.query, statement, &sql) ?: gather(sql, made);
    kt_sql_close(sql);
    kt_call_free(&call);
    return kt_result_deliver(made, error ?: kt_notices_check(&trace->notices), result);
}

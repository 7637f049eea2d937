/* Reads a table's rows from the trace, with the bounds pushed down to the index. */
#include "analysis/sql/state.h"
#include "base/text/escape.h"
#include "model/clock.h"
#include "model/value_json.h"

#include <inttypes.h>

#define REPEATS_KEPT 1024

struct filters {
    KT_VECTOR(struct kt_filter) list;
    struct kt_arena texts;
    struct kt_buffer text;
};

/* Its text is what was written last. */
static kt_error *add_filter(struct filters *filters, kt_filter_kind kind)
{
    const char *text = kt_arena_text(&filters->texts, kt_buffer_since(&filters->text, 0));
    KT_NEED(text && !filters->text.failed && KT_PUSH(&filters->list, (struct kt_filter){kind, text, 0}));
    filters->text.size = 0;
    return NULL;
}

/* Filters of one kind are alternatives, so a bound is left to SQLite where the user has a filter of its kind.
 */
static kt_error *gather_filters(struct filters *filters, const struct kt_sql_table *table,
                                struct kt_sql_bounds bounds)
{
    const struct kt_sql *sql = table->sql;
    bool ticks = kt_trace_counts_ticks(sql->trace);
    for (const struct kt_filter *given = sql->query.filters;
         given < sql->query.filters + sql->query.filter_count; given++) {
        bool names_events = given->kind < KT_FILTER_CPU || given->kind == KT_FILTER_GREP;
        bounds.cpu = given->kind == KT_FILTER_CPU ? -1 : bounds.cpu;
        bounds.pid = given->kind == KT_FILTER_PID ? -1 : bounds.pid;
        if (given->kind != KT_FILTER_FROM && given->kind != KT_FILTER_TO &&
            !(names_events && table->provider))
            KT_NEED(KT_PUSH(&filters->list, *given));
    }
    int64_t first = KT_MAX(bounds.window.first, sql->window.first),
            last = KT_MIN(bounds.window.last, sql->window.last);
    if (first > INT64_MIN) {
        kt_put_time(&filters->text, first, ticks);
        KT_TRY(add_filter(filters, KT_FILTER_FROM));
    }
    if (last < INT64_MAX) {
        kt_put_time(&filters->text, last + 1, ticks);
        KT_TRY(add_filter(filters, KT_FILTER_TO));
    }
    for (kt_filter_kind kind = KT_FILTER_CPU; kind <= KT_FILTER_PID; kind++) {
        int64_t number = kind == KT_FILTER_CPU ? bounds.cpu : bounds.pid;
        if (number >= 0)
            kt_put_format(&filters->text, "%" PRId64, number);
        KT_TRY(number >= 0 ? add_filter(filters, kind) : NULL);
    }
    return NULL;
}

static kt_error *open_events(struct kt_sql_rows *rows, const struct kt_sql_plan *plan, const char *event,
                             const struct filters *filters)
{
    const struct kt_sql_table *table = rows->table;
    kt_trace *trace = table->sql->trace;
    KT_TRY(kt_selection_compile(trace, filters->list.items, filters->list.count, &rows->selection));
    KT_NEED(rows->types = malloc(trace->type_count));
    /* The table's types are in order of id too. */
    for (size_t id = 0, own = 0; id < trace->type_count; id++) {
        const kt_type *type = kt_trace_type(trace, id);
        bool is_own = own < table->types.count && table->types.items[own] == type;
        own += is_own;
        rows->types[id] = (is_own || !table->types.count) && (!event || strcmp(type->name, event) == 0);
    }
    KT_TRY(kt_scan_create(trace, &rows->scan));
    rows->scratch = &kt_scan_worker(rows->scan, 0)->scratch;
    return kt_scan_start(rows->scan,
                         &(struct kt_scan_options){.selection = rows->selection,
                                                   .types = rows->types,
                                                   .needs_names = kt_sql_plan_uses(plan, table->comm),
                                                   .backwards = plan->descends && !plan->needs_copy});
}

kt_error *kt_sql_rows_open(struct kt_sql_rows *rows, const struct kt_sql_plan *plan,
                           const struct kt_sql_bounds *bounds)
{
    struct kt_sql_table *table = rows->table = plan->table;
    kt_trace *trace = table->sql->trace;
    struct filters filters = {0};
    if (bounds->is_empty || !(table->provider || trace->type_count))
        return NULL;
    kt_error *error = gather_filters(&filters, table, *bounds);
    if (!error && table->provider) {
        rows->page = kt_provider_page(table->provider, trace);
        error = table->provider->open(trace, filters.list.items, filters.list.count, &rows->reader);
    } else if (!error) {
        error = open_events(rows, plan, bounds->event, &filters);
    }
    free(filters.list.items);
    kt_arena_free(&filters.texts);
    kt_buffer_free(&filters.text);
    return error;
}

void kt_sql_rows_close(struct kt_sql_rows *rows)
{
    if (rows->reader)
        rows->table->provider->close(rows->reader);
    kt_table_free(&rows->page);
    kt_buffer_free(&rows->key);
    kt_text_map_free(&rows->repeats);
    kt_block_free(rows->scan, &rows->block);
    kt_scan_free(rows->scan);
    kt_selection_release(rows->selection);
    free(rows->types);
    kt_buffer_free(&rows->text);
    *rows = (struct kt_sql_rows){0};
}

static kt_error *step_events(struct kt_sql_rows *rows, bool *found)
{
    for (;;) {
        if (KT_UNLIKELY(rows->next == rows->block.rows.count)) {
            rows->next = 0;
            KT_TRY(kt_scan_next(rows->scan, &rows->block, SIZE_MAX));
            if (!rows->block.rows.count)
                return NULL;
        }
        const struct kt_row *row = &rows->block.rows.items[rows->next++];
        kt_row_event(row, rows->scratch, &rows->event);
        if (KT_LIKELY(rows->event.type))
            break;
        kt_row_report_damage(row);
        if (!kt_event_damage(&rows->event))
            KT_SOURCE_NOTICE(rows->event.stream->source, KT_WARNING, "%s",
                             "events were lost; the table gaps tells where");
    }
    const struct kt_sql_table *table = rows->table;
    while (table->types.count && table->types.items[rows->type] != rows->event.type)
        rows->type = (rows->type + 1) % table->types.count;
    *found = true;
    return NULL;
}

kt_error *kt_sql_rows_step(struct kt_sql_rows *rows, bool *found)
{
    *found = false;
    if (!rows->reader)
        return rows->scan ? step_events(rows, found) : NULL;
    if (rows->next * rows->page.column_count == rows->page.cells.count) {
        rows->next = 0;
        kt_table_clear(&rows->page);
        KT_TRY(rows->table->provider->next(rows->reader, &rows->page));
    }
    rows->key.size = 0;
    *found = rows->page.cells.count;
    rows->next += *found;
    return NULL;
}

static void put_all_fields(const kt_event *event, struct kt_buffer *out)
{
    const kt_type *type = event->type;
    kt_put_char(out, '{');
    for (size_t i = 0; i < type->field_count; i++) {
        const kt_field *field = &type->fields[(type->common_count + i) % type->field_count];
        if (field < type->fields + type->common_count && !field->is_context)
            continue;
        kt_value value = kt_event_value(event, field);
        kt_put_text(out, out->size > 1 ? "," : "");
        kt_put_json_string(out, kt_span_of(field->name));
        kt_put_char(out, ':');
        kt_put_json_value(&value, out);
    }
    kt_put_char(out, '}');
}

/*
 * SQLite answers an OR with several readings, and drops the rows whose keys it has seen. A provider's rows
 * have only their contents to go by; those that are alike end at one time, and are told apart by counting.
 */
static bool make_key(struct kt_sql_rows *rows)
{
    const struct kt_sql_table *table = rows->table;
    const struct kt_cell *cells = kt_table_row(&rows->page, rows->next - 1);
    for (const struct kt_cell *cell = cells; cell < cells + rows->page.column_count; cell++)
        kt_pack_cell(&rows->key, cell);
    int64_t end = cells[table->end != KT_SQL_NO_COLUMN ? table->end : table->time].i;
    if (rows->repeats.count > REPEATS_KEPT && end > rows->repeats_end)
        kt_text_map_free(&rows->repeats);
    rows->repeats_end = rows->repeats.count ? KT_MAX(rows->repeats_end, end) : end;
    struct kt_text_entry *entry = kt_text_map_insert(&rows->repeats, 0, kt_buffer_since(&rows->key, 0));
    if (entry)
        kt_pack_cell(&rows->key, &(struct kt_cell){KT_UNSIGNED, .u = entry->number++});
    return entry && !rows->key.failed;
}

struct kt_cell kt_sql_rows_cell(struct kt_sql_rows *rows, int column)
{
    const struct kt_sql_column *wanted = &rows->table->columns.items[column];
    const kt_event *event = &rows->event;
    if (wanted->source == KT_SQL_FIELD) {
        const kt_field *field = wanted->fields[rows->type];
        if (KT_LIKELY(field && kt_field_is_direct(field)))
            return kt_integer_cell((int64_t)kt_field_load(field, event->payload.data));
        kt_value value = kt_event_value(event, field);
        return kt_value_cell(&value, &rows->text);
    }
    if (wanted->source == KT_SQL_BUILTIN)
        return kt_builtin_cell(wanted->builtin, event);
    if (wanted->source == KT_SQL_PROVIDED)
        return kt_table_row(&rows->page, rows->next - 1)[column];
    if (wanted->source == KT_SQL_ROW_KEY) {
        rows->text.failed |= !rows->key.size && !make_key(rows);
        return (struct kt_cell){KT_BYTES, .text = kt_buffer_since(&rows->key, 0)};
    }
    if (wanted->source == KT_SQL_SYSTEM)
        return kt_text_cell(event->type->system);
    rows->text.size = 0;
    if (wanted->source == KT_SQL_TEXT)
        kt_event_put_text(event, &rows->text);
    else
        put_all_fields(event, &rows->text);
    return kt_span_cell(kt_buffer_since(&rows->text, 0));
}

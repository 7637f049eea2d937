/* Many events at a time, into the caller's arrays. */
#include "engine/query/cursor.h"

static struct kt_entry entry_of(const kt_event *event)
{
    return (struct kt_entry){.time = event->time,
                             .ref = event->ref,
                             .lost = event->gap ? event->gap->lost : 0,
                             .cpu = event->stream->cpu,
                             .pid = event->pid,
                             .type = event->type ? kt_event_type_id(event) : KT_GAP_TYPE,
                             .marks = event->marks};
}

kt_error *kt_cursor_load_entries(kt_cursor *cursor, struct kt_entry *entries, size_t capacity, size_t *count)
{
    const kt_event *event;
    for (*count = 0; *count < capacity; ++*count) {
        KT_TRY(kt_cursor_next(cursor, &event));
        if (!event)
            break;
        entries[*count] = entry_of(event);
    }
    return NULL;
}

static void store_entry(const struct kt_columns *columns, size_t row, struct kt_entry entry)
{
#define STORE(name) (columns->name ? (void)(columns->name[row] = entry.name) : (void)0)
    STORE(time);
    STORE(ref);
    STORE(lost);
    STORE(cpu);
    STORE(pid);
    STORE(type);
    STORE(marks);
#undef STORE
}

static kt_error *store_value(kt_cursor *cursor, const struct kt_field_column *column, size_t row,
                             kt_value value)
{
    if (column->kinds)
        column->kinds[row] = value.kind;
    if (column->integers)
        column->integers[row] = value.kind == KT_SIGNED || value.kind == KT_UNSIGNED ? value.as.i : 0;
    if (column->strings) {
        column->strings[row] =
            value.kind == KT_STRING ? kt_arena_copy(&cursor->strings, value.data, value.size) : NULL;
        KT_NEED(column->strings[row] || value.kind != KT_STRING);
    }
    return NULL;
}

/* Names are looked up once for each type in a job. */
static kt_error *store_fields(kt_cursor *cursor, const struct kt_columns *columns, size_t row,
                              const kt_event *event, struct kt_map *fields_of_type)
{
    struct kt_map_slot *slot = kt_map_insert(fields_of_type, (uintptr_t)event->type);
    KT_NEED(slot);
    const kt_field **fields = slot->pointer;
    if (!fields) {
        KT_NEED(slot->pointer = fields = KT_NEW(&cursor->strings, const kt_field *, columns->field_count));
        for (size_t i = 0; i < columns->field_count; i++)
            fields[i] = kt_type_find_field(event->type, columns->fields[i].name);
    }
    for (size_t i = 0; i < columns->field_count; i++)
        KT_TRY(store_value(cursor, &columns->fields[i], row, kt_event_value(event, fields[i])));
    return NULL;
}

static kt_error *job(kt_cursor *cursor, const struct kt_columns *columns, size_t capacity, size_t *count,
                     struct kt_map *fields_of_type)
{
    for (const kt_event *event; *count < capacity; ++*count) {
        KT_TRY(kt_cursor_next(cursor, &event));
        if (!event)
            break;
        store_entry(columns, *count, entry_of(event));
        if (columns->field_count)
            KT_TRY(store_fields(cursor, columns, *count, event, fields_of_type));
    }
    return NULL;
}

kt_error *kt_cursor_load_columns(kt_cursor *cursor, const struct kt_columns *given, size_t capacity,
                                 size_t *count)
{
    struct kt_columns columns = {0};
    struct kt_map fields_of_type = {0};
    *count = 0;
    if (given->size < sizeof(columns.size))
        return kt_fail(KT_BAD_USAGE, "the size of the columns is not set");
    memcpy(&columns, given, KT_MIN(given->size, sizeof(columns)));
    kt_arena_reset(&cursor->strings);
    kt_error *error = job(cursor, &columns, capacity, count, &fields_of_type);
    kt_map_free(&fields_of_type);
    return error;
}

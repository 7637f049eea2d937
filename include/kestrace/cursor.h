/*
 * A cursor stands between two events of a trace and moves over those that its view selects, gaps included.
 * One thread at a time may use a cursor. An event is valid until the next call on its cursor.
 *
 * Reading forwards from the start needs no index. Every other move builds one first if the cache has none.
 */
#ifndef KESTRACE_CURSOR_H
#define KESTRACE_CURSOR_H

#include <kestrace/view.h>

typedef struct kt_cursor kt_cursor;

/* Starts before the first event. With a NULL view, it sees every event. */
KT_API kt_error *kt_cursor_open(kt_trace *trace, kt_view *view, kt_cursor **cursor);
KT_API void kt_cursor_close(kt_cursor *cursor);

/* Step over one event and return it, or NULL at that end. So next, then previous, give the same event. */
KT_API kt_error *kt_cursor_next(kt_cursor *cursor, const kt_event **event);
KT_API kt_error *kt_cursor_previous(kt_cursor *cursor, const kt_event **event);

/* To just before the first event at or after `time`. INT64_MIN is the start, and INT64_MAX the end. */
KT_API kt_error *kt_cursor_seek_time(kt_cursor *cursor, int64_t time);
/* To just before this event, or to the end. Numbers count all events from 0, selected or not, and no gaps. */
KT_API kt_error *kt_cursor_seek_number(kt_cursor *cursor, uint64_t number);
/* The number of events before the cursor, selected or not. */
KT_API kt_error *kt_cursor_number(kt_cursor *cursor, uint64_t *number);
/* Returns the event with this reference, whether the view selects it or not, and moves to just after it. */
KT_API kt_error *kt_cursor_fetch(kt_cursor *cursor, uint64_t ref, const kt_event **event);

#define KT_GAP_TYPE UINT32_MAX

struct kt_entry {
    int64_t time;
    uint64_t ref;
    int64_t lost; /* as kt_event_lost() */
    int32_t cpu;
    int32_t pid;
    uint32_t type; /* kt_type_id(), or KT_GAP_TYPE */
    uint32_t marks;
};

/* Steps over up to `capacity` events. A `count` of 0 means the end. */
KT_API kt_error *kt_cursor_load_entries(kt_cursor *cursor, struct kt_entry *entries, size_t capacity,
                                        size_t *count);

/* The field of this name, in each event whose type has one. Any of the arrays may be NULL. */
struct kt_field_column {
    const char *name;
    kt_kind *kinds;       /* KT_ABSENT where the event has no such field */
    int64_t *integers;    /* an integer's 64 bits, else 0 */
    const char **strings; /* a NUL-terminated copy, valid until the next load, else NULL */
};

/* Arrays that the caller provides. Set `size` to sizeof(struct kt_columns); leave unwanted ones NULL. */
struct kt_columns {
    size_t size;
    int64_t *time;
    uint64_t *ref;
    int64_t *lost;
    int32_t *cpu;
    int32_t *pid;
    uint32_t *type;
    uint32_t *marks;
    const struct kt_field_column *fields;
    size_t field_count;
};

/* As kt_cursor_load_entries(), into arrays of `capacity` items each. */
KT_API kt_error *kt_cursor_load_columns(kt_cursor *cursor, const struct kt_columns *columns, size_t capacity,
                                        size_t *count);

#endif

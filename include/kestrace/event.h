/* Event types, their fields, and what one event can tell. Types and fields live as long as their trace. */
#ifndef KESTRACE_EVENT_H
#define KESTRACE_EVENT_H

#include <kestrace/error.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct kt_type kt_type;
typedef struct kt_field kt_field;
typedef struct kt_event kt_event;

/* Later releases may add kinds. */
typedef enum kt_kind {
    KT_ABSENT, /* the event does not hold this value */
    KT_SIGNED,
    KT_UNSIGNED,
    KT_REAL,
    KT_STRING,
    KT_BYTES,
    KT_ARRAY,
    KT_STRUCT,
} kt_kind;

/* A field's value. It points into its event, and is valid as long as that is. */
typedef struct kt_value {
    kt_kind kind;
    union {
        int64_t i;   /* KT_SIGNED */
        uint64_t u;  /* KT_UNSIGNED */
        double real; /* KT_REAL */
    } as;
    const char *data;      /* KT_STRING (not NUL-terminated) and KT_BYTES */
    size_t size;           /* bytes at `data` */
    size_t count;          /* items of a KT_ARRAY or KT_STRUCT */
    const kt_field *field; /* its declaration, which names a structure's member */
    uint64_t reserved[2];
} kt_value;

/* The type's position among the trace's types. */
KT_API uint32_t kt_type_id(const kt_type *type);
KT_API const char *kt_type_name(const kt_type *type);
/* NULL if the format has no such grouping. */
KT_API const char *kt_type_system(const kt_type *type);
/* The type's own fields. Those that every event has, such as common_pid, are found by name only. */
KT_API size_t kt_type_field_count(const kt_type *type);
KT_API const kt_field *kt_type_field(const kt_type *type, size_t index);
KT_API const kt_field *kt_type_find_field(const kt_type *type, const char *name);

KT_API const char *kt_field_name(const kt_field *field);
KT_API kt_kind kt_field_kind(const kt_field *field);

/* NULL for a gap: a place where events were lost or the input is damaged. */
KT_API const kt_type *kt_event_type(const kt_event *event);
/* For a gap, the number of events lost, or -1 if that is unknown. For an event, 0. */
KT_API int64_t kt_event_lost(const kt_event *event);
/* For a gap that stands for damaged input, what is wrong and where. Otherwise NULL. */
KT_API const char *kt_event_damage(const kt_event *event);
/* Nanoseconds, or ticks of a clock whose rate is unknown: see struct kt_buffer_info. */
KT_API int64_t kt_event_time(const kt_event *event);
/* -1 if unknown. */
KT_API int32_t kt_event_cpu(const kt_event *event);
/* -1 if unknown. */
KT_API int32_t kt_event_pid(const kt_event *event);
/* The task's name at the time of the event, or NULL if unknown. Lives as long as the trace. */
KT_API const char *kt_event_task(const kt_event *event);
/* The index of its buffer, for kt_trace_buffer(). */
KT_API size_t kt_event_buffer(const kt_event *event);
/* Finds the event again, with kt_cursor_fetch(), whenever the same inputs are opened in the same order. */
KT_API uint64_t kt_event_ref(const kt_event *event);
/* The marks of the view's marking filters that this event does not pass. */
KT_API unsigned kt_event_marks(const kt_event *event);
/* The record as it was stored, in the traced machine's byte order. For CTF, its layout is ours. */
KT_API const void *kt_event_record(const kt_event *event, size_t *size);

/* KT_ABSENT if `field` is NULL or belongs to another type. */
KT_API kt_value kt_event_value(const kt_event *event, const kt_field *field);
/*
 * An element of an array or a member of a structure; KT_ABSENT past the end. A CTF variant is a structure
 * whose one member is the chosen option.
 */
KT_API kt_value kt_value_item(const kt_value *value, size_t index);
/* The names that a CTF enumeration gives its value; NULL past the last. They live as long as the trace. */
KT_API const char *kt_value_label(const kt_value *value, size_t index);

typedef enum kt_text {
    KT_TEXT_BODY, /* what the tracer itself would print for the event */
    KT_TEXT_AUX,  /* ftrace's latency flags; empty where the format has nothing of the kind */
    KT_TEXT_DUMP, /* time, CPU, task, name and body, on one line with control characters escaped */
} kt_text;

/* Works as snprintf does: writes at most `size` bytes, NUL included, and returns the whole length. */
KT_API size_t kt_event_text(const kt_event *event, kt_text which, char *text, size_t size);

#endif

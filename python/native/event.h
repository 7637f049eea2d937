/*
 * An Event reads its fields from its iterator's block of rows when it is asked for them. One that is still in
 * use when the iterator moves on is *detached*: it takes copies of them all, and no longer needs the trace.
 */
#ifndef KT_PYTHON_EVENT_H
#define KT_PYTHON_EVENT_H

#include "native/pass.h"

/* The members of a layout: the tuple that the events of one type and stream share. */
enum { LAYOUT_NAME, LAYOUT_SYSTEM, LAYOUT_KEYS, LAYOUT_PLACES, LAYOUT_BUFFER, LAYOUT_SOURCE };

/* How an event's values are numbered. Its own fields come last. */
struct numbering {
    size_t (*count)(const kt_event *event);
    PyObject *(*read)(const kt_event *event, size_t place);
    bool (*needs_names)(const kt_trace *trace); /* of tasks; NULL if it always does */
};

struct event {
    PyObject base;
    int64_t time;
    int32_t cpu, pid;
    PyObject *layout, *task;
    PyObject *places; /* borrowed from the layout: each field's index, by name */

    /* While attached. */
    struct iterator *iterator;
    const struct kt_row *row;
    struct event *next, **link;

    /* Once detached; NULL if that failed. */
    PyObject *values, *text;
};

struct iterator {
    PyObject base;
    struct pass pass; /* closed at the end */
    struct kt_block block;
    size_t next_row;
    bool has_started, is_refilling;
    unsigned readers; /* a finaliser can run, and any thread with it, while a value is being made */
    struct event *attached;
    struct kt_scratch scratch;
    struct kt_map layouts, tasks;
    const struct numbering *numbering;
    PyObject *class;                  /* Event, or a subclass */
    PyObject *make_gap, *make_layout; /* Python's functions; the second may be NULL */
};

extern PyType_Spec event_spec, iterator_spec;
extern const struct numbering field_numbering, babeltrace_numbering;

PyObject *make_layout(const kt_event *event);
/* Borrows the layout and the task's name. */
PyObject *make_event(struct iterator *iterator, const struct kt_row *row, const kt_event *event,
                     PyObject *layout, PyObject *task);
/* False with an exception. The event is detached all the same. */
/* `class` is Gap. */
PyObject *make_gap_object(PyObject *class, const kt_event *gap);
bool detach_event(struct event *event);

#endif

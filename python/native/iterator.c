/* The event loop. Blocks of rows are decoded and merged without the GIL. */
#include "native/event.h"

#include "formats/ctf/ctf.h"
#include "native/module.h"
#include "native/values.h"
#include "native/warnings.h"

static bool detach_all(struct iterator *self)
{
    bool copied = true;
    while (self->attached)
        copied &= detach_event(self->attached);
    return copied;
}

static void clear_objects(struct kt_map *map)
{
    for (struct kt_map_slot *slot = NULL; (slot = kt_map_next(map, slot));)
        Py_XDECREF(slot->pointer);
    kt_map_free(map);
    *map = (struct kt_map){0};
}

/* No event may be attached. */
static void finish(struct iterator *self)
{
    kt_block_free(self->pass.results.scan, &self->block);
    self->block = (struct kt_block){0};
    self->next_row = 0;
    kt_scratch_free(&self->scratch);
    self->scratch = (struct kt_scratch){0};
    clear_objects(&self->layouts);
    clear_objects(&self->tasks);
    pass_close(&self->pass);
}

static kt_error *next_block(struct iterator *self, struct kt_block *block)
{
    bool (*needs_names)(const kt_trace *) = self->numbering->needs_names;
    if (!self->has_started)
        KT_TRY(kt_results_start(&self->pass.results, !needs_names || needs_names(self->pass.results.trace),
                                false));
    self->has_started = true;
    return kt_results_next(&self->pass.results, block);
}

/* False at the end, or with an exception. */
static bool refill(struct iterator *self)
{
    if (self->is_refilling || self->readers)
        return PyErr_Format(PyExc_ValueError, "the iterator is already running");
    if (!self->pass.handle)
        return false;
    self->is_refilling = true;
    bool sound = detach_all(self);
    /* Other threads must find the block empty meanwhile. */
    struct kt_block block = self->block;
    self->block.rows.count = self->next_row = 0;
    kt_error *error = sound ? WITHOUT_GIL(next_block(self, &block)) : NULL;
    sound = error ? !!raise_error(error) : sound && tell_notices(self->pass.handle, 1);
    self->block = block;
    if (!sound || !block.rows.count)
        finish(self);
    self->is_refilling = false;
    return self->block.rows.count;
}

typedef PyObject *object_maker(const struct iterator *self, const kt_event *event);

static PyObject *task_name(const struct iterator *self, const kt_event *event)
{
    (void)self;
    return name_object(event->task);
}

static PyObject *new_layout(const struct iterator *self, const kt_event *event)
{
    if (!self->make_layout)
        return make_layout(event);
    return PyObject_CallFunction(self->make_layout, "In", kt_type_id(event->type),
                                 (Py_ssize_t)kt_event_buffer(event));
}

/* Borrowed from the map. */
KT_HOT_INLINE PyObject *remembered(const struct iterator *self, struct kt_map *map, uint64_t key,
                                   object_maker *make, const kt_event *event)
{
    PyObject *object = kt_map_pointer(map, key);
    if (KT_LIKELY(object) || !(object = make(self, event)))
        return object;
    struct kt_map_slot *slot = kt_map_insert(map, key);
    if (slot && !slot->pointer)
        return slot->pointer = object;
    Py_DECREF(object);
    return slot ? slot->pointer : PyErr_NoMemory();
}

static PyObject *event_object(struct iterator *self, const struct kt_row *row, const kt_event *event)
{
    uint64_t type_and_buffer =
        (uint64_t)event->stream->buffer << 32 | (event->type->source->first_type + event->type->index);
    PyObject *layout = remembered(self, &self->layouts, type_and_buffer, new_layout, event);
    PyObject *task = layout ? remembered(self, &self->tasks, (uintptr_t)event->task, task_name, event) : NULL;
    return task ? make_event(self, row, event, layout, task) : NULL;
}

static void raise_gap(const kt_error *description)
{
    PyObject *class = errors_attribute("GapError");
    if (class)
        PyErr_Format(class, "%s", kt_error_message(description));
    Py_XDECREF(class);
}

/* NULL, with or without an exception, unless the gap is handed over. */
static PyObject *gap_object(struct iterator *self, const kt_event *gap)
{
    KT_ASSUME(gap->gap);
    if (self->pass.gaps == GAPS_YIELD)
        return make_gap_object(self->make_gap, gap);
    bool raises = self->pass.gaps == GAPS_RAISE;
    if (!raises && !pass_warns_of(&self->pass, gap))
        return NULL;
    kt_error *description = describe_gap(gap);
    if (raises)
        raise_gap(description);
    else
        tell_loss(description);
    kt_error_free(description);
    return NULL;
}

static PyObject *next(struct iterator *self)
{
    while (KT_LIKELY(self->next_row < self->block.rows.count) || refill(self)) {
        const struct kt_row *row = &self->block.rows.items[self->next_row++];
        kt_event event;
        kt_row_event(row, NULL, &event);
        self->readers++;
        PyObject *made = KT_LIKELY(event.type) ? event_object(self, row, &event) : gap_object(self, &event);
        self->readers--;
        if (made || PyErr_Occurred())
            return made;
    }
    return NULL;
}

static void destroy(struct iterator *self)
{
    PyObject *class, *exception, *traceback;
    PyErr_Fetch(&class, &exception, &traceback);
    /* A finaliser that reads an event meanwhile takes a reference, and gives it back. */
    Py_SET_REFCNT(&self->base, 1);
    if (!detach_all(self))
        PyErr_Clear();
    finish(self);
    PyErr_Restore(class, exception, traceback);
    Py_DECREF(self->class);
    Py_DECREF(self->make_gap);
    Py_XDECREF(self->make_layout);
    free_instance(&self->base);
}

PyObject *trace_events(PyObject *trace, PyObject *arguments)
{
    PyObject *query, *make_gap, *class = (PyObject *)event_class, *make_layout = NULL;
    if (!PyArg_ParseTuple(arguments, "OO|OO", &query, &make_gap, &class, &make_layout))
        return NULL;
    struct iterator *self = (struct iterator *)PyType_GenericAlloc(iterator_class, 0);
    if (!self)
        return NULL;
    self->numbering = make_layout ? &babeltrace_numbering : &field_numbering;
    self->class = Py_NewRef(class);
    self->make_gap = Py_NewRef(make_gap);
    self->make_layout = Py_XNewRef(make_layout);
    if (!pass_open(&self->pass, trace, query))
        Py_CLEAR(self);
    for (size_t i = 0; self && make_layout && i < self->pass.results.trace->source_count; i++)
        kt_ctf_keep_headers(&self->pass.results.trace->sources[i]);
    return (PyObject *)self;
}

PyType_Spec iterator_spec = {
    .name = "kestrace._native.EventIterator",
    .basicsize = sizeof(struct iterator),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots =
        (PyType_Slot[]){
            {Py_tp_dealloc, destroy}, {Py_tp_iter, PyObject_SelfIter}, {Py_tp_iternext, next}, {0}},
};

#include "native/event.h"

#include "native/module.h"
#include "native/values.h"

/* Makes something of an attached event. */
typedef PyObject *event_reader(const struct numbering *numbering, const kt_event *event, size_t which);

static size_t count_fields(const kt_event *event)
{
    return event->type->field_count;
}

static PyObject *read_field(const kt_event *event, size_t place)
{
    kt_value value = kt_event_value(event, &event->type->fields[place]);
    return value_object(&value);
}

const struct numbering field_numbering = {.count = count_fields, .read = read_field};

static bool fill_places(const kt_type *type, PyObject *keys, PyObject *places)
{
    for (size_t i = 0; i < type->field_count; i++) {
        PyObject *name = name_object(type->fields[i].name);
        PyObject *place = name ? PyLong_FromSize_t(i) : NULL;
        /* A script's literals are interned, so that their look-up compares only addresses. */
        if (place)
            PyUnicode_InternInPlace(&name);
        bool stored = place && PyDict_SetItem(places, name, place) == 0 &&
                      (i < type->common_count ||
                       PyTuple_SetItem(keys, (Py_ssize_t)(i - type->common_count), Py_NewRef(name)) == 0);
        Py_XDECREF(name);
        Py_XDECREF(place);
        if (!stored)
            return false;
    }
    return true;
}

PyObject *make_layout(const kt_event *event)
{
    const kt_type *type = event->type;
    PyObject *keys = PyTuple_New((Py_ssize_t)(type->field_count - type->common_count));
    PyObject *places = keys ? PyDict_New() : NULL, *layout = NULL;
    if (places && fill_places(type, keys, places))
        layout = Py_BuildValue("NNOONN", name_object(type->name), name_object(type->system), keys, places,
                               name_object(type->source->buffers.items[event->stream->buffer].name),
                               PyUnicode_DecodeFSDefault(type->source->input.name));
    Py_XDECREF(keys);
    Py_XDECREF(places);
    return layout;
}

PyObject *make_event(struct iterator *iterator, const struct kt_row *row, const kt_event *event,
                     PyObject *layout, PyObject *task)
{
    struct event *self = (struct event *)PyType_GenericAlloc((PyTypeObject *)iterator->class, 0);
    if (!self)
        return NULL;
    *self = (struct event){.base = self->base,
                           .time = event->time,
                           .cpu = event->stream->cpu,
                           .pid = event->pid,
                           .layout = Py_NewRef(layout),
                           .task = Py_NewRef(task),
                           .places = PyTuple_GetItem(layout, LAYOUT_PLACES),
                           .iterator = iterator,
                           .row = row,
                           .next = iterator->attached,
                           .link = &iterator->attached};
    if (self->next)
        self->next->link = &self->next;
    iterator->attached = self;
    return (PyObject *)self;
}

static PyObject *time_object(int64_t time, const struct kt_source *source)
{
    return time == KT_NO_TIME ? Py_NewRef(Py_None)
                              : PyLong_FromLongLong(kt_wrapping_add(time, source->time_offset));
}

/* Takes `value`. */
static void set_or_clear(PyObject **object, const char *name, PyObject *value)
{
    if (*object && (!value || PyObject_SetAttrString(*object, name, value) < 0))
        Py_CLEAR(*object);
    Py_XDECREF(value);
}

PyObject *make_gap_object(PyObject *class, const kt_event *gap)
{
    const struct kt_source *source = gap->stream->source;
    const struct kt_loss_detail *detail = gap->gap->detail;
    PyObject *made = PyObject_CallFunction(
        class, "LNNNNN", (long long)gap->time, known_object(gap->stream->cpu), known_object(gap->gap->lost),
        name_object(gap->gap->damage), name_object(source->buffers.items[gap->stream->buffer].name),
        PyUnicode_DecodeFSDefault(source->input.name));
    if (made && detail) {
        set_or_clear(&made, "stream",
                     detail->stream ? PyUnicode_DecodeFSDefault(detail->stream) : Py_NewRef(Py_None));
        set_or_clear(&made, "start", time_object(detail->from, source));
        set_or_clear(&made, "end", time_object(detail->until, source));
    }
    return made;
}

static void unlink_event(struct event *self)
{
    if (!self->iterator)
        return;
    *self->link = self->next;
    if (self->next)
        self->next->link = self->link;
    self->iterator = NULL;
}

KT_HOT_INLINE PyObject *read_attached(struct event *self, event_reader *read, size_t which)
{
    struct iterator *iterator = self->iterator;
    kt_event event;
    kt_row_event(self->row, &iterator->scratch, &event);
    Py_INCREF(&iterator->base);
    iterator->readers++;
    PyObject *made = read(iterator->numbering, &event, which);
    iterator->readers--;
    Py_DECREF(&iterator->base);
    return made;
}

static PyObject *read_value(const struct numbering *numbering, const kt_event *event, size_t place)
{
    return numbering->read(event, place);
}

static PyObject *read_last_values(const struct numbering *numbering, const kt_event *event, size_t count)
{
    size_t first = numbering->count(event) - count;
    PyObject *values = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; values && i < count; i++) {
        PyObject *value = numbering->read(event, first + i);
        if (!value || PyTuple_SetItem(values, (Py_ssize_t)i, value) < 0)
            Py_CLEAR(values);
    }
    return values;
}

static PyObject *read_text(const struct numbering *numbering, const kt_event *event, size_t unused)
{
    struct kt_buffer *text = &event->scratch->text;
    (void)numbering;
    (void)unused;
    KT_ASSUME(event->type);
    text->size = 0;
    kt_event_put_text(event, text);
    return kt_scratch_failed(event->scratch) ? PyErr_NoMemory() : text_object(kt_buffer_since(text, 0));
}

bool detach_event(struct event *self)
{
    const struct numbering *numbering = self->iterator->numbering;
    kt_event event;
    kt_row_event(self->row, &self->iterator->scratch, &event);
    Py_INCREF(&self->base);
    self->values = PyErr_Occurred() ? NULL : read_last_values(numbering, &event, numbering->count(&event));
    self->text = self->values ? read_text(numbering, &event, 0) : NULL;
    bool copied = self->text;
    unlink_event(self);
    Py_DECREF(&self->base);
    return copied;
}

static bool has_copies(const struct event *self)
{
    return self->text || PyErr_Format(PyExc_MemoryError, "there was no memory to keep this event");
}

static PyObject *keys_of(const struct event *self)
{
    return PyTuple_GetItem(self->layout, LAYOUT_KEYS);
}

static PyObject *value_at(struct event *self, PyObject *place)
{
    Py_ssize_t index = PyLong_AsSsize_t(place);
    if (KT_LIKELY(self->iterator))
        return read_attached(self, read_value, (size_t)index);
    return has_copies(self) ? Py_NewRef(PyTuple_GetItem(self->values, index)) : NULL;
}

static PyObject *get_item(struct event *self, PyObject *key)
{
    PyObject *place = PyDict_GetItemWithError(self->places, key);
    if (!place && !PyErr_Occurred())
        PyErr_SetObject(PyExc_KeyError, key);
    return place ? value_at(self, place) : NULL;
}

static PyObject *get(struct event *self, PyObject *const *arguments, Py_ssize_t count)
{
    if (count < 1 || count > 2)
        return PyErr_Format(PyExc_TypeError, "get() takes a field's name and perhaps a default");
    PyObject *place = PyDict_GetItemWithError(self->places, arguments[0]);
    if (place)
        return value_at(self, place);
    return PyErr_Occurred() ? NULL : Py_NewRef(count == 2 ? arguments[1] : Py_None);
}

static PyObject *get_values(struct event *self, void *unused)
{
    (void)unused;
    if (self->iterator)
        return read_attached(self, read_last_values, (size_t)PyTuple_Size(keys_of(self)));
    if (!has_copies(self))
        return NULL;
    Py_ssize_t count = PyTuple_Size(self->values);
    return PyTuple_GetSlice(self->values, count - PyTuple_Size(keys_of(self)), count);
}

static PyObject *get_fields(struct event *self, void *unused)
{
    PyObject *keys = keys_of(self), *values = get_values(self, unused),
             *fields = values ? PyDict_New() : NULL;
    for (Py_ssize_t i = 0, count = PyTuple_Size(keys); fields && i < count; i++)
        if (PyDict_SetItem(fields, PyTuple_GetItem(keys, i), PyTuple_GetItem(values, i)) < 0)
            Py_CLEAR(fields);
    Py_XDECREF(values);
    return fields;
}

static PyObject *get_items(struct event *self, void *unused)
{
    PyObject *fields = get_fields(self, unused), *items = fields ? PyDict_Items(fields) : NULL;
    Py_XDECREF(fields);
    return items;
}

static PyObject *get_keys(struct event *self, void *unused)
{
    (void)unused;
    return Py_NewRef(keys_of(self));
}

static PyObject *get_text(struct event *self, void *unused)
{
    (void)unused;
    if (self->iterator)
        return read_attached(self, read_text, 0);
    return has_copies(self) ? Py_NewRef(self->text) : NULL;
}

static PyObject *get_time(struct event *self, void *unused)
{
    (void)unused;
    return PyLong_FromLongLong(self->time);
}

static PyObject *get_cpu(struct event *self, void *unused)
{
    (void)unused;
    return known_object(self->cpu);
}

static PyObject *get_pid(struct event *self, void *unused)
{
    (void)unused;
    return known_object(self->pid);
}

static PyObject *get_task(struct event *self, void *unused)
{
    (void)unused;
    return Py_NewRef(self->task);
}

static PyObject *get_from_layout(struct event *self, void *member)
{
    return Py_NewRef(PyTuple_GetItem(self->layout, *(const Py_ssize_t *)member));
}

static PyObject *get_layout(struct event *self, void *unused)
{
    (void)unused;
    return Py_NewRef(self->layout);
}

static int contains(struct event *self, PyObject *key)
{
    return PyDict_Contains(self->places, key);
}

static Py_ssize_t length(struct event *self)
{
    return PyTuple_Size(keys_of(self));
}

/* Else an event with no fields would be false. */
static int is_true(struct event *self)
{
    (void)self;
    return true;
}

static PyObject *iterate(struct event *self)
{
    return PyObject_GetIter(keys_of(self));
}

static PyObject *represent(struct event *self)
{
    PyObject *fields = get_fields(self, NULL);
    PyObject *text =
        fields ? PyUnicode_FromFormat("<Event %R ts=%lld cpu=%d pid=%d comm=%R %R>",
                                      PyTuple_GetItem(self->layout, LAYOUT_NAME), (long long)self->time,
                                      self->cpu, self->pid, self->task, fields)
               : NULL;
    Py_XDECREF(fields);
    return text;
}

static void destroy(struct event *self)
{
    unlink_event(self);
    Py_DECREF(self->layout);
    Py_DECREF(self->task);
    Py_XDECREF(self->values);
    Py_XDECREF(self->text);
    free_instance(&self->base);
}

#define FROM_LAYOUT(name, member, help)                          \
    {                                                            \
        name, (getter)get_from_layout, NULL, help, &(Py_ssize_t) \
        {                                                        \
            member                                               \
        }                                                        \
    }

static PyGetSetDef attributes[] = {
    {"ts", (getter)get_time, NULL, "Nanoseconds, or ticks of a clock whose rate is unknown.", NULL},
    {"cpu", (getter)get_cpu, NULL, "The CPU's number, or None.", NULL},
    {"pid", (getter)get_pid, NULL, "The task in which the event happened, or None.", NULL},
    {"comm", (getter)get_task, NULL, "That task's name at the time, or None.", NULL},
    {"text", (getter)get_text, NULL, "What the tracer itself would print for the event.", NULL},
    {"fields", (getter)get_fields, NULL, "A new dict of its fields, without the common ones.", NULL},
    {"_layout", (getter)get_layout, NULL, NULL, NULL},
    FROM_LAYOUT("name", LAYOUT_NAME, "The name of its type."),
    FROM_LAYOUT("system", LAYOUT_SYSTEM, "The group that its type belongs to, or None."),
    FROM_LAYOUT("buffer", LAYOUT_BUFFER, "The name of its instance, or '' for the main buffer."),
    FROM_LAYOUT("source", LAYOUT_SOURCE, "The path of its input."),
    {0},
};

static PyMethodDef methods[] = {
    {"get", (PyCFunction)(void (*)(void))get, METH_FASTCALL, "A field's value, or the default."},
    {"keys", (PyCFunction)get_keys, METH_NOARGS, "The names of its fields, in order."},
    {"values", (PyCFunction)get_values, METH_NOARGS, "The values of its fields, in order."},
    {"items", (PyCFunction)get_items, METH_NOARGS, "Its fields as pairs of name and value."},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_doc, "One event. event['name'] is a field's value. It stays valid after its trace is closed."},
    {Py_tp_dealloc, destroy},
    {Py_tp_repr, represent},
    {Py_tp_iter, iterate},
    {Py_tp_getset, attributes},
    {Py_tp_methods, methods},
    {Py_mp_subscript, get_item},
    {Py_mp_length, length},
    {Py_sq_contains, contains},
    {Py_nb_bool, is_true},
    {0},
};

PyType_Spec event_spec = {
    .name = "kestrace.Event",
    .basicsize = sizeof(struct event),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE |
             Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = slots,
};

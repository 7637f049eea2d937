/*
 * Events as Babeltrace 1.5 shows them. Value 0 is the clock's count. In CTF, the members of the six scopes
 * follow; in any other format, the stand-ins below and then all the type's fields.
 */
#include "native/event.h"

#include "formats/ctf/ctf.h"
#include "native/module.h"
#include "native/values.h"

/* In the order of _STAND_INS in babeltrace/_declarations.py. */
enum { CYCLES, CPU_ID, ID, TIMESTAMP, TID, PROCNAME, FIRST_FIELD };

static bool is_ctf(const kt_type *type)
{
    return kt_ctf_schema_of(type->source);
}

static PyObject *datum_object(struct kt_ctf_datum datum);

static PyObject *number_object(struct kt_ctf_datum datum)
{
    const struct kt_ctf_class *class = datum.class;
    uint64_t bits = kt_ctf_bits(datum);
    for (size_t i = 0; class->kind == KT_CLASS_INTEGER && i < class->label_count; i++)
        if (kt_label_covers(&class->labels[i], bits))
            return name_object(class->labels[i].name);
    if (class->kind == KT_CLASS_BOOLEAN)
        return PyBool_FromLong(bits != 0);
    return class->is_signed ? PyLong_FromLongLong((int64_t)bits) : PyLong_FromUnsignedLongLong(bits);
}

static PyObject *bytes_object(struct kt_ctf_datum datum)
{
    struct kt_span bytes = kt_ctf_bytes(datum);
    if (datum.class->kind == KT_CLASS_STRING)
        return PyUnicode_DecodeUTF8(bytes.data, (Py_ssize_t)bytes.size, "surrogateescape");
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < bytes.size; i++)
        append_or_clear(&list, PyLong_FromLong((uint8_t)bytes.data[i]));
    return list;
}

static PyObject *array_object(struct kt_ctf_datum datum)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0, count = kt_ctf_count(datum); list && i < count; i++)
        append_or_clear(&list, datum_object(kt_ctf_item(datum, i)));
    return list;
}

static PyObject *struct_object(struct kt_ctf_datum datum)
{
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < datum.class->member_count; i++)
        store_or_clear(&dict, datum.class->members[i].name, datum_object(kt_ctf_item(datum, i)));
    return dict;
}

static PyObject *datum_object(struct kt_ctf_datum datum)
{
    switch (datum.class->kind) {
    case KT_CLASS_REAL:
        return PyFloat_FromDouble(kt_ctf_real(datum));
    case KT_CLASS_STRING:
    case KT_CLASS_BLOB:
        return bytes_object(datum);
    case KT_CLASS_STRUCT:
        return struct_object(datum);
    case KT_CLASS_ARRAY:
        return array_object(datum);
    case KT_CLASS_VARIANT:
    case KT_CLASS_OPTIONAL:
        return kt_ctf_count(datum) ? datum_object(kt_ctf_item(datum, 0)) : Py_NewRef(Py_None);
    default:
        return number_object(datum);
    }
}

static size_t member_count(const kt_type *type, enum kt_ctf_scope scope)
{
    const struct kt_ctf_class *class = kt_ctf_class_of(type)->scopes[scope];
    return class ? class->member_count : 0;
}

static size_t count_values(const kt_event *event)
{
    if (!is_ctf(event->type))
        return FIRST_FIELD + event->type->field_count;
    size_t count = 1;
    for (enum kt_ctf_scope scope = 0; scope < KT_CTF_SCOPE_COUNT; scope++)
        count += member_count(event->type, scope);
    return count;
}

static PyObject *read_stand_in(const kt_event *event, size_t place)
{
    switch (place) {
    case CYCLES:
    case TIMESTAMP:
        return PyLong_FromLongLong(event->time);
    case CPU_ID:
        return known_object(event->stream->cpu);
    case ID:
        return PyLong_FromUnsignedLong(event->type->native_id);
    case TID:
        return known_object(event->pid);
    case PROCNAME:
        return name_object(event->task);
    default:
        return field_numbering.read(event, place - FIRST_FIELD);
    }
}

static PyObject *read_value(const kt_event *event, size_t place)
{
    if (!is_ctf(event->type))
        return read_stand_in(event, place);
    if (place-- == CYCLES)
        return PyLong_FromUnsignedLongLong(kt_ctf_prefix_of(event).cycles);
    enum kt_ctf_scope scope = 0;
    for (; place >= member_count(event->type, scope); scope++)
        place -= member_count(event->type, scope);
    return datum_object(kt_ctf_item(kt_ctf_scope_of(event, scope), place));
}

static bool has_stand_ins(const kt_trace *trace)
{
    for (size_t i = 0; i < trace->source_count; i++)
        if (!kt_ctf_schema_of(&trace->sources[i]))
            return true;
    return false;
}

const struct numbering babeltrace_numbering = {count_values, read_value, has_stand_ins};

static PyObject *describe_class(const struct kt_ctf_class *class)
{
    if (!class)
        Py_RETURN_NONE;
    PyObject *members = PyList_New(0);
    for (size_t i = 0; members && i < class->member_count; i++)
        append_or_clear(&members, describe_class(&class->members[i]));
    return Py_BuildValue("NNiiiKiiiiN", name_object(class->name), name_object(class->raw_name),
                         (int)class->kind, (int)class->extent, (int)class->encoding,
                         (unsigned long long)class->length, (int)class->base, (int)class->is_signed,
                         (int)class->big_endian, (int)!!class->label_count, members);
}

static PyObject *describe_event_class(const kt_type *type)
{
    if (!is_ctf(type))
        Py_RETURN_NONE;
    const struct kt_ctf_event_class *class = kt_ctf_class_of(type);
    PyObject *scopes = PyList_New(0);
    for (enum kt_ctf_scope scope = 0; scopes && scope < KT_CTF_SCOPE_COUNT; scope++)
        append_or_clear(&scopes, describe_class(class->scopes[scope]));
    return Py_BuildValue("NN", name_object(class->name ? class->name : ""), scopes);
}

PyObject *trace_ctf_class(PyObject *self, PyObject *id)
{
    return describe_type(self, id, describe_event_class);
}

static void add_packet_ranges(PyObject **ranges, struct kt_source *source)
{
    for (uint32_t lane = 0; *ranges && kt_ctf_schema_of(source) && lane < source->lanes.count; lane++) {
        int64_t begin, end;
        kt_error *error = WITHOUT_GIL(kt_ctf_lane_range(source, lane, &begin, &end));
        if (error || (begin != KT_NO_TIME && end != KT_NO_TIME))
            append_or_clear(ranges, error ? raise_error(error)
                                          : Py_BuildValue("LL", (long long)begin, (long long)end));
    }
}

PyObject *trace_packet_ranges(PyObject *self, PyObject *unused)
{
    struct handle *handle = handle_of(self);
    PyObject *ranges = handle ? PyList_New(0) : NULL;
    (void)unused;
    for (size_t i = 0; ranges && i < handle->trace->source_count; i++)
        add_packet_ranges(&ranges, &handle->trace->sources[i]);
    handle_release(handle);
    return ranges;
}

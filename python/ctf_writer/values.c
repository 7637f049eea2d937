/* Python's values as the writer's. Text is copied, as converting a later value may run code that frees it. */
#include "ctf_writer/module.h"

struct converter {
    const kt_ctf_event_type *type;
    struct kt_arena *arena;
    struct kt_out_encoder *encoder; /* whose slots tell what the tags so far select */
};

/* Where the members of one or more structures come from. */
struct members {
    PyObject *dict, *tuple; /* one of them */
    size_t taken;
};

static bool convert(const struct converter *converter, const struct kt_out_field *field, PyObject *given,
                    struct kt_ctf_value *value);

static bool refuse_type(const struct converter *converter, const struct kt_out_field *field,
                        const char *wanted, PyObject *given)
{
    return PyErr_Format(PyExc_TypeError, "event '%s': field '%s' takes %s, not %.80R", converter->type->name,
                        field->name, wanted, given);
}

static bool refuse_value(const struct converter *converter, const struct kt_out_field *field, const char *why)
{
    PyErr_Clear();
    return raise_error(
        kt_fail(KT_BAD_USAGE, "event '%s': field '%s': %s", converter->type->name, field->name, why));
}

static bool convert_label(const struct converter *converter, const struct kt_out_field *field,
                          PyObject *given, struct kt_ctf_value *value)
{
    const char *name = PyUnicode_AsUTF8AndSize(given, NULL);
    for (size_t i = 0; name && i < field->label_count; i++) {
        value->u = field->labels[i].low;
        if (strcmp(field->labels[i].name, name) == 0)
            return true;
    }
    return refuse_value(converter, field, "it has no such label");
}

static bool convert_integer(const struct converter *converter, const struct kt_out_field *field,
                            PyObject *given, struct kt_ctf_value *value)
{
    if (field->label_count && PyUnicode_Check(given))
        return convert_label(converter, field, given, value);
    /* NumPy's booleans are not integers. */
    if (field->kind == KT_CTF_BOOLEAN && !PyIndex_Check(given) && PyNumber_Check(given) &&
        !PyFloat_Check(given))
        return (value->i = PyObject_IsTrue(given)) >= 0;
    if (!PyIndex_Check(given))
        return refuse_type(converter, field, "an integer", given);
    PyObject *number = PyNumber_Index(given);
    if (!number)
        return false;
    value->u = field->kind == KT_CTF_SIGNED ? (uint64_t)PyLong_AsLongLong(number)
                                            : PyLong_AsUnsignedLongLong(number);
    Py_DECREF(number);
    return value->i != -1 || !PyErr_Occurred() ||
           refuse_value(converter, field, "the value is out of its range");
}

static bool keep_bytes(const struct converter *converter, const struct kt_out_field *field, const char *data,
                       Py_ssize_t size, struct kt_ctf_value *value)
{
    value->count = (size_t)size;
    if (field->kind == KT_CTF_STRING && memchr(data, '\0', value->count))
        return refuse_value(converter, field, "a string cannot hold a NUL");
    return (value->bytes = kt_arena_copy(converter->arena, data, value->count)) || PyErr_NoMemory();
}

static bool convert_bytes(const struct converter *converter, const struct kt_out_field *field,
                          PyObject *given, struct kt_ctf_value *value)
{
    bool is_text = field->kind == KT_CTF_STRING && PyUnicode_Check(given);
    Py_ssize_t size;
    const char *text = is_text ? PyUnicode_AsUTF8AndSize(given, &size) : NULL;
    if (text)
        return keep_bytes(converter, field, text, size, value);
    PyErr_Clear();
    if (!is_text && !PyBytes_Check(given) && !PyByteArray_Check(given) && !PyMemoryView_Check(given))
        return refuse_type(converter, field, field->kind == KT_CTF_STRING ? "a str" : "bytes", given);
    PyObject *bytes =
        is_text ? PyUnicode_AsEncodedString(given, "utf-8", "surrogateescape") : PyBytes_FromObject(given);
    bool is_kept = bytes && keep_bytes(converter, field, PyBytes_AsString(bytes), PyBytes_Size(bytes), value);
    Py_XDECREF(bytes);
    return is_kept;
}

static bool open_members(const struct converter *converter, PyObject *given, size_t wanted,
                         struct members *members)
{
    *members = (struct members){0};
    if (PyDict_Check(given))
        members->dict = given;
    else if (!(members->tuple = PySequence_Tuple(given)))
        return false;
    size_t count = (size_t)(members->dict ? PyDict_Size(given) : PyTuple_Size(members->tuple));
    /* A key that is missing is named later. */
    if (members->dict ? count <= wanted : count == wanted)
        return true;
    Py_CLEAR(members->tuple);
    return raise_error(kt_fail(KT_BAD_USAGE, "event '%s': %zu values are given for %zu fields",
                               converter->type->name, count, wanted));
}

static bool convert_members(const struct converter *converter, const struct kt_out_field *structure,
                            struct members *members, struct kt_ctf_value *values)
{
    for (size_t i = 0; i < structure->member_count; i++) {
        const struct kt_out_field *member = &structure->members[i];
        if (member->is_implied)
            continue;
        PyObject *given = members->dict ? PyDict_GetItemString(members->dict, member->name)
                                        : PyTuple_GetItem(members->tuple, (Py_ssize_t)members->taken);
        if (!given)
            return refuse_value(converter, member, "it has no value");
        Py_INCREF(given);
        bool is_converted = convert(converter, member, given, &values[members->taken++]);
        Py_DECREF(given);
        if (!is_converted)
            return false;
    }
    return true;
}

static struct kt_ctf_value *make_items(const struct converter *converter, size_t count,
                                       struct kt_ctf_value *value)
{
    struct kt_ctf_value *items = KT_NEW(converter->arena, struct kt_ctf_value, count);
    *value = (struct kt_ctf_value){.items = items, .count = count};
    if (!items)
        PyErr_NoMemory();
    return items;
}

static bool convert_struct(const struct converter *converter, const struct kt_out_field *field,
                           PyObject *given, struct kt_ctf_value *value)
{
    if (!PyDict_Check(given) && (!PySequence_Check(given) || PyUnicode_Check(given)))
        return refuse_type(converter, field, "a dict or a tuple", given);
    struct members members;
    struct kt_ctf_value *items = make_items(converter, field->value_count, value);
    if (!items || !open_members(converter, given, field->value_count, &members))
        return false;
    bool is_converted = convert_members(converter, field, &members, items);
    Py_XDECREF(members.tuple);
    return is_converted;
}

static bool convert_array(const struct converter *converter, const struct kt_out_field *field,
                          PyObject *given, struct kt_ctf_value *value)
{
    if (!PySequence_Check(given) || PyUnicode_Check(given))
        return refuse_type(converter, field, "a sequence", given);
    PyObject *tuple = PySequence_Tuple(given);
    struct kt_ctf_value *items = tuple ? make_items(converter, (size_t)PyTuple_Size(tuple), value) : NULL;
    bool is_converted = items;
    for (size_t i = 0; is_converted && i < value->count; i++)
        is_converted = convert(converter, field->members, PyTuple_GetItem(tuple, (Py_ssize_t)i), &items[i]);
    Py_XDECREF(tuple);
    return is_converted;
}

static bool convert(const struct converter *converter, const struct kt_out_field *field, PyObject *given,
                    struct kt_ctf_value *value)
{
    if (kt_out_is_integer(field)) {
        bool is_converted = convert_integer(converter, field, given, value);
        converter->encoder->slots.items[field->slot] = value->u;
        return is_converted;
    }
    if (field->kind == KT_CTF_REAL) {
        if (!PyNumber_Check(given))
            return refuse_type(converter, field, "a number", given);
        value->real = PyFloat_AsDouble(given);
        return !PyErr_Occurred();
    }
    if (field->kind == KT_CTF_STRING || field->kind == KT_CTF_BYTES)
        return convert_bytes(converter, field, given, value);
    if (field->kind == KT_CTF_STRUCT)
        return convert_struct(converter, field, given, value);
    if (!field->choices)
        return convert_array(converter, field, given, value);
    /* With no member to convert for, the writer has the error to give. */
    const struct kt_out_field *chosen = kt_out_chosen(converter->encoder, field);
    struct kt_ctf_value *item = make_items(converter, chosen != NULL, value);
    return item && (!chosen || convert(converter, chosen, given, item));
}

const struct kt_ctf_value *convert_values(struct stream_object *stream, const kt_ctf_event_type *type,
                                          PyObject *given)
{
    struct converter converter = {type, &stream->values, &stream->stream->packets.encoder};
    size_t count = kt_out_value_count(&type->layout);
    kt_arena_reset(converter.arena);
    struct kt_ctf_value *values = KT_NEW(converter.arena, struct kt_ctf_value, count);
    struct members members;
    if (!values || !KT_RESERVE(&converter.encoder->slots, type->layout.slot_count)) {
        PyErr_NoMemory();
        return NULL;
    }
    if (!open_members(&converter, given, count, &members))
        return NULL;
    for (enum kt_out_scope scope = KT_OUT_SHARED_CONTEXT; values && scope < KT_OUT_SCOPES; scope++)
        if (!convert_members(&converter, type->layout.scopes[scope], &members, values))
            values = NULL;
    Py_XDECREF(members.tuple);
    return values;
}

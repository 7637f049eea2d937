#include "ctf_writer/module.h"

static bool parse_labels(PyObject *given, struct kt_arena *arena, struct kt_ctf_field *field)
{
    field->label_count = (size_t)PyTuple_Size(given);
    struct kt_ctf_label *labels = KT_NEW(arena, struct kt_ctf_label, field->label_count);
    if (!(field->labels = labels))
        return PyErr_NoMemory();
    for (size_t i = 0; i < field->label_count; i++) {
        unsigned long long low, high;
        if (!PyArg_ParseTuple(PyTuple_GetItem(given, (Py_ssize_t)i), "sKK", &labels[i].name, &low, &high))
            return false;
        labels[i].low = low;
        labels[i].high = high;
    }
    return true;
}

static bool parse_field(PyObject *given, struct kt_arena *arena, struct kt_ctf_field *field)
{
    int kind, bits, alignment, order, base, is_character;
    Py_ssize_t length;
    PyObject *members, *labels;
    if (!PyArg_ParseTuple(given, "iziiiipnzO!O!", &kind, &field->name, &bits, &alignment, &order, &base,
                          &is_character, &length, &field->depends_on, &PyTuple_Type, &members, &PyTuple_Type,
                          &labels))
        return false;
    field->kind = (kt_ctf_kind)kind;
    field->bits = (unsigned)bits;
    field->alignment = (unsigned)alignment;
    field->byte_order = (kt_ctf_order)order;
    field->base = (unsigned)base;
    field->is_character = is_character;
    field->length = (size_t)length;
    return parse_labels(labels, arena, field) &&
           parse_fields(members, arena, &field->members, &field->member_count);
}

bool parse_fields(PyObject *given, struct kt_arena *arena, const struct kt_ctf_field **fields, size_t *count)
{
    *count = (size_t)PyTuple_Size(given);
    struct kt_ctf_field *made = KT_NEW(arena, struct kt_ctf_field, *count);
    if (!(*fields = made))
        return PyErr_NoMemory();
    if (Py_EnterRecursiveCall(" in a CTF declaration"))
        return false;
    size_t done = 0;
    while (done < *count && parse_field(PyTuple_GetItem(given, (Py_ssize_t)done), arena, &made[done]))
        done++;
    Py_LeaveRecursiveCall();
    return done == *count;
}

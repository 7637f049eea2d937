#include "native/values.h"

#include "api/arrow/column.h"

PyObject *text_object(struct kt_span text)
{
    if (KT_LIKELY(kt_ascii_run(text, true) == text.size))
        return PyUnicode_DecodeLatin1(text.size ? text.data : "", (Py_ssize_t)text.size, NULL);
    struct kt_buffer clean = {0};
    kt_put_utf8(&clean, text);
    PyObject *made =
        clean.failed ? PyErr_NoMemory() : PyUnicode_DecodeUTF8(clean.data, (Py_ssize_t)clean.size, NULL);
    kt_buffer_free(&clean);
    return made;
}

PyObject *name_object(const char *name)
{
    return name ? text_object(kt_span_of(name)) : Py_NewRef(Py_None);
}

PyObject *known_object(int64_t number)
{
    return number >= 0 ? PyLong_FromLongLong(number) : Py_NewRef(Py_None);
}

void append_or_clear(PyObject **list, PyObject *item)
{
    if (*list && (!item || PyList_Append(*list, item) < 0))
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

void store_or_clear(PyObject **dict, const char *name, PyObject *item)
{
    PyObject *key = item ? name_object(name) : NULL;
    if (*dict && (!key || PyDict_SetItem(*dict, key, item) < 0))
        Py_CLEAR(*dict);
    Py_XDECREF(key);
    Py_XDECREF(item);
}

static PyObject *list_object(const kt_value *value)
{
    PyObject *list = PyList_New((Py_ssize_t)value->count);
    for (size_t i = 0; list && i < value->count; i++) {
        kt_value item = kt_value_item(value, i);
        PyObject *made = value_object(&item);
        if (!made || PyList_SetItem(list, (Py_ssize_t)i, made) < 0)
            Py_CLEAR(list);
    }
    return list;
}

static PyObject *dict_object(const kt_value *value)
{
    PyObject *dict = PyDict_New();
    for (size_t i = 0; dict && i < value->count; i++) {
        kt_value member = kt_value_item(value, i);
        store_or_clear(&dict, member.field ? member.field->name : NULL, value_object(&member));
    }
    return dict;
}

PyObject *value_object(const kt_value *value)
{
    switch (value->kind) {
    case KT_SIGNED:
        return PyLong_FromLongLong(value->as.i);
    case KT_UNSIGNED:
        return PyLong_FromUnsignedLongLong(value->as.u);
    case KT_REAL:
        return PyFloat_FromDouble(value->as.real);
    case KT_STRING:
        return text_object((struct kt_span){value->data, value->size});
    case KT_BYTES:
        return PyBytes_FromStringAndSize(value->data, (Py_ssize_t)value->size);
    case KT_ARRAY:
        return list_object(value);
    case KT_STRUCT:
        return dict_object(value);
    case KT_ABSENT:
        break;
    }
    Py_RETURN_NONE;
}

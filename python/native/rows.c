/* Between our own Arrow streams and lists of tuples, so that showing and pickling a table need no library. */
#include "native/stream.h"

#include "api/arrow/column.h"
#include "native/module.h"
#include "native/values.h"

#include <errno.h>

struct held_stream {
    struct kt_arrow_stream base;
    struct ArrowArray batch;
};

static PyObject *value_at(const struct kt_arrow_shape *shape, const struct ArrowArray *array, size_t row);

static bool bit_at(const void *bits, size_t row)
{
    return ((const uint8_t *)bits)[row / 8] >> row % 8 & 1;
}

static PyObject *integer_at(const struct kt_arrow_shape *shape, const char *at)
{
    if (shape->kind == KT_ARROW_DECIMAL) {
        uint64_t words[2];
        memcpy(words, at, sizeof(words));
        return words[!KT_HOST_BIG_ENDIAN] ? PyLong_FromLongLong((int64_t)words[KT_HOST_BIG_ENDIAN])
                                          : PyLong_FromUnsignedLongLong(words[KT_HOST_BIG_ENDIAN]);
    }
    unsigned spare = 64 - 8 * shape->width;
    uint64_t bits = kt_load(at, shape->width, KT_HOST_BIG_ENDIAN);
    return strchr("csil", *shape->format) ? PyLong_FromLongLong((int64_t)(bits << spare) >> spare)
                                          : PyLong_FromUnsignedLongLong(bits);
}

static PyObject *sized_at(const struct kt_arrow_shape *shape, const struct ArrowArray *array, size_t row)
{
    const uint32_t *offsets = (const uint32_t *)array->buffers[1] + row;
    if (shape->kind != KT_ARROW_LIST) {
        const char *data = (const char *)array->buffers[2] + offsets[0];
        return shape->kind == KT_ARROW_TEXT ? PyUnicode_DecodeUTF8(data, offsets[1] - offsets[0], NULL)
                                            : PyBytes_FromStringAndSize(data, offsets[1] - offsets[0]);
    }
    PyObject *list = PyList_New(0);
    for (size_t i = offsets[0]; list && i < offsets[1]; i++)
        append_or_clear(&list, value_at(shape->children, array->children[0], i));
    return list;
}

static PyObject *value_at(const struct kt_arrow_shape *shape, const struct ArrowArray *array, size_t row)
{
    if (array->null_count && !bit_at(array->buffers[0], row))
        Py_RETURN_NONE;
    if (shape->kind == KT_ARROW_INTEGER || shape->kind == KT_ARROW_DECIMAL)
        return integer_at(shape, (const char *)array->buffers[1] + row * shape->width);
    if (shape->kind == KT_ARROW_FLAG)
        return PyBool_FromLong(bit_at(array->buffers[1], row));
    if (shape->kind == KT_ARROW_REAL)
        return PyFloat_FromDouble(((const double *)array->buffers[1])[row]);
    if (shape->kind != KT_ARROW_STRUCT)
        return sized_at(shape, array, row);
    PyObject *members = PyDict_New();
    for (size_t i = 0; members && i < shape->child_count; i++)
        store_or_clear(&members, shape->children[i].name,
                       value_at(&shape->children[i], array->children[i], row));
    return members;
}

static PyObject *row_at(const struct kt_arrow_shape *shape, const struct ArrowArray *batch, size_t row)
{
    PyObject *tuple = PyTuple_New((Py_ssize_t)shape->child_count);
    for (size_t i = 0; tuple && i < shape->child_count; i++) {
        PyObject *value = value_at(&shape->children[i], batch->children[i], row);
        if (!value || PyTuple_SetItem(tuple, (Py_ssize_t)i, value) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *next_rows(PyObject *module, PyObject *capsule)
{
    struct ArrowArrayStream *stream = stream_in(capsule);
    struct ArrowArray batch;
    (void)module;
    if (!stream)
        return NULL;
    kt_error *error = WITHOUT_GIL(kt_arrow_stream_pull(stream, &batch));
    /* Ctrl-C, which the stream has put off as it does for any consumer. */
    if (error && kt_error_errno(error) == ECANCELED)
        Py_MakePendingCalls();
    if (error)
        return raise_error(error);
    PyObject *rows = PyList_New(0);
    for (size_t i = 0; rows && batch.release && i < (size_t)batch.length; i++)
        append_or_clear(&rows, row_at(&((struct kt_arrow_stream *)stream->private_data)->shape, &batch, i));
    if (batch.release)
        batch.release(&batch);
    return rows;
}

/* Only what a result's table can hold. */
static bool add_object(struct kt_arrow_column *column, PyObject *object)
{
    kt_value value = {.kind = KT_ABSENT};
    Py_ssize_t size = 0;
    if (!object)
        return false;
    if (PyLong_Check(object)) {
        value = (kt_value){.kind = KT_SIGNED, .as.u = PyLong_AsUnsignedLongLongMask(object)};
    } else if (PyFloat_Check(object)) {
        value = (kt_value){.kind = KT_REAL, .as.real = PyFloat_AsDouble(object)};
    } else if (PyBytes_Check(object)) {
        value = (kt_value){.kind = KT_BYTES, .data = PyBytes_AsString(object)};
        size = PyBytes_Size(object);
    } else if (object != Py_None) {
        value = (kt_value){.kind = KT_STRING, .data = PyUnicode_AsUTF8AndSize(object, &size)};
    }
    value.size = (size_t)size;
    if (!PyErr_Occurred())
        kt_arrow_add_value(column, &value);
    return !PyErr_Occurred();
}

static void fill_batch(struct held_stream *self, PyObject *rows)
{
    struct kt_arrow_column table;
    size_t count = (size_t)PyList_Size(rows);
    kt_error *error = kt_arrow_column_init(&table, &self->base.shape, count);
    bool is_good = !error;
    for (; is_good && table.length < count; table.length++)
        for (size_t i = 0; is_good && i < self->base.shape.child_count; i++)
            is_good =
                add_object(&table.children[i],
                           PyTuple_GetItem(PyList_GetItem(rows, (Py_ssize_t)table.length), (Py_ssize_t)i));
    if (is_good && count)
        error = kt_arrow_column_export(&table, &self->batch);
    if (error)
        raise_error(error);
    kt_arrow_column_free(&table);
}

static kt_error *give_batch(struct kt_arrow_stream *stream, struct ArrowArray *batch)
{
    struct held_stream *self = (struct held_stream *)stream;
    *batch = self->batch;
    self->batch.release = NULL;
    return NULL;
}

static void drop_batch(struct kt_arrow_stream *stream)
{
    struct held_stream *self = (struct held_stream *)stream;
    if (self->batch.release)
        self->batch.release(&self->batch);
}

PyObject *rows_stream(PyObject *module, PyObject *arguments)
{
    PyObject *rows, *shape;
    (void)module;
    if (!PyArg_ParseTuple(arguments, "O!O", &PyList_Type, &rows, &shape))
        return NULL;
    struct held_stream *self = calloc(1, sizeof(*self));
    if (!self)
        return PyErr_NoMemory();
    self->base = (struct kt_arrow_stream){.next = give_batch, .stop = drop_batch};
    if (parse_shape(shape, &self->base.arena, &self->base.shape))
        fill_batch(self, rows);
    return stream_capsule(&self->base);
}

#include "common/schema.h"

PyObject *describe_schema(const struct ArrowSchema *schema)
{
    const char *name = schema->name ? schema->name : "";
    while (schema->dictionary)
        schema = schema->dictionary;
    PyObject *children = PyTuple_New((Py_ssize_t)schema->n_children);
    for (Py_ssize_t i = 0; children && i < schema->n_children; i++) {
        PyObject *child = describe_schema(schema->children[i]);
        if (!child || PyTuple_SetItem(children, i, child) != 0)
            Py_CLEAR(children);
    }
    return Py_BuildValue("ssN", name, schema->format, children);
}

#include "native/shape.h"

static const struct shape known[] = {
    {.format = "c", .kind = SHAPE_INTEGER, .width = 1},
    {.format = "C", .kind = SHAPE_INTEGER, .width = 1},
    {.format = "s", .kind = SHAPE_INTEGER, .width = 2},
    {.format = "S", .kind = SHAPE_INTEGER, .width = 2},
    {.format = "i", .kind = SHAPE_INTEGER, .width = 4},
    {.format = "I", .kind = SHAPE_INTEGER, .width = 4},
    {.format = "l", .kind = SHAPE_INTEGER, .width = 8},
    {.format = "L", .kind = SHAPE_INTEGER, .width = 8},
    {.format = "d:20,0", .kind = SHAPE_DECIMAL, .width = 16},
    {.format = "g", .kind = SHAPE_REAL, .width = 8},
    {.format = "u", .kind = SHAPE_TEXT},
    {.format = "z", .kind = SHAPE_BYTES},
    {.format = "b", .kind = SHAPE_FLAG, .width = 1},
    {.format = "+l", .kind = SHAPE_LIST},
    {.format = "+s", .kind = SHAPE_STRUCT},
};

bool parse_shape(PyObject *given, struct kt_arena *arena, struct shape *shape)
{
    const char *name, *format;
    PyObject *children;
    if (!PyArg_ParseTuple(given, "ssO!", &name, &format, &PyTuple_Type, &children))
        return false;
    const struct shape *model = known;
    while (model < known + KT_COUNT(known) && strcmp(model->format, format) != 0)
        model++;
    size_t count = (size_t)PyTuple_Size(children);
    if (model == known + KT_COUNT(known) ||
        (model->kind != SHAPE_STRUCT && count != (model->kind == SHAPE_LIST)))
        return raise_error(kt_fail(KT_BAD_USAGE, "column %s cannot have the Arrow type '%s'", name, format));
    *shape = *model;
    shape->name = kt_arena_text(arena, kt_span_of(name));
    shape->children = KT_NEW(arena, struct shape, count + 1);
    shape->child_count = count;
    if (!shape->name || !shape->children)
        return PyErr_NoMemory();
    for (size_t i = 0; i < count; i++)
        if (!parse_shape(PyTuple_GetItem(children, (Py_ssize_t)i), arena, &shape->children[i]))
            return false;
    return true;
}

/* The consumer may have moved some children out. */
static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release)
            schema->children[i]->release(schema->children[i]);
    free(schema->private_data);
    schema->release = NULL;
}

kt_error *export_schema(const struct shape *shape, struct ArrowSchema *schema)
{
    size_t count = shape->child_count, name_size = strlen(shape->name) + 1;
    struct ArrowSchema *children = malloc(count * (sizeof(*children) + sizeof(void *)) + name_size);
    KT_NEED(children);
    struct ArrowSchema **pointers = (struct ArrowSchema **)(children + count);
    *schema = (struct ArrowSchema){.format = shape->format,
                                   .name = memcpy((void *)(pointers + count), shape->name, name_size),
                                   .flags = ARROW_FLAG_NULLABLE,
                                   .children = pointers,
                                   .release = release_schema,
                                   .private_data = children};
    for (size_t i = 0; i < count; i++, schema->n_children++) {
        kt_error *error = export_schema(&shape->children[i], pointers[i] = &children[i]);
        if (error) {
            release_schema(schema);
            return error;
        }
    }
    return NULL;
}

#include "api/arrow/column.h"

static const struct kt_arrow_shape known[] = {
    {.format = "c", .kind = KT_ARROW_INTEGER, .width = 1},
    {.format = "C", .kind = KT_ARROW_INTEGER, .width = 1},
    {.format = "s", .kind = KT_ARROW_INTEGER, .width = 2},
    {.format = "S", .kind = KT_ARROW_INTEGER, .width = 2},
    {.format = "i", .kind = KT_ARROW_INTEGER, .width = 4},
    {.format = "I", .kind = KT_ARROW_INTEGER, .width = 4},
    {.format = "l", .kind = KT_ARROW_INTEGER, .width = 8},
    {.format = "L", .kind = KT_ARROW_INTEGER, .width = 8},
    {.format = "d:20,0", .kind = KT_ARROW_DECIMAL, .width = 16},
    {.format = "g", .kind = KT_ARROW_REAL, .width = 8},
    {.format = "u", .kind = KT_ARROW_TEXT},
    {.format = "z", .kind = KT_ARROW_BYTES},
    {.format = "b", .kind = KT_ARROW_FLAG, .width = 1},
    {.format = "+l", .kind = KT_ARROW_LIST},
    {.format = "+s", .kind = KT_ARROW_STRUCT},
};

kt_error *kt_arrow_shape_make(struct kt_arrow_shape *shape, struct kt_arena *arena, const char *name,
                              const char *format, size_t child_count)
{
    const struct kt_arrow_shape *model = known;
    struct kt_buffer clean = {0};
    while (model < known + KT_COUNT(known) && strcmp(model->format, format) != 0)
        model++;
    if (model == known + KT_COUNT(known) ||
        (model->kind != KT_ARROW_STRUCT && child_count != (model->kind == KT_ARROW_LIST)))
        return kt_fail(KT_BAD_USAGE, "column %s cannot have the Arrow type '%s'", name, format);
    *shape = *model;
    kt_put_utf8(&clean, kt_span_of(name));
    shape->name = clean.failed ? NULL : kt_arena_text(arena, kt_buffer_since(&clean, 0));
    kt_buffer_free(&clean);
    KT_NEED(shape->name && (shape->children = KT_NEW(arena, struct kt_arrow_shape, child_count + 1)));
    shape->child_count = child_count;
    return NULL;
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

kt_error *kt_arrow_export_schema(const struct kt_arrow_shape *shape, struct ArrowSchema *schema)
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
        kt_error *error = kt_arrow_export_schema(&shape->children[i], pointers[i] = &children[i]);
        if (error) {
            release_schema(schema);
            return error;
        }
    }
    return NULL;
}

#include "formats/perfetto/shapes.h"

#include <inttypes.h>
#include <stdio.h>

/* From protobuf's descriptor.proto. */
enum { SET_FILE = 1, FILE_NAME = 1, FILE_MESSAGE = 4, MESSAGE_NAME = 1, MESSAGE_FIELD };
enum { FIELD_NAME = 1, FIELD_NUMBER = 3, FIELD_TYPE = 5, FIELD_TYPE_NAME };
enum {
    TYPE_INT64 = 3,
    TYPE_INT32 = 5,
    TYPE_STRING = 9,
    TYPE_MESSAGE = 11,
    TYPE_BYTES,
    TYPE_UINT32,
    TYPE_ENUM
};

static kt_error *keep(struct kt_shapes *shapes, struct kt_span text, struct kt_span *kept)
{
    *kept = (struct kt_span){kt_arena_text(&shapes->arena, text), text.size};
    KT_NEED(kept->data);
    return NULL;
}

static kt_error *add_shape(struct kt_shapes *shapes, enum kt_shape_origin origin, struct kt_span system,
                           struct kt_span name, uint32_t *index)
{
    if (shapes->list.count >= KT_SHAPE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d event types", KT_SHAPE_LIMIT);
    struct kt_perfetto_shape *shape = KT_NEW(&shapes->arena, struct kt_perfetto_shape, 1);
    *index = (uint32_t)shapes->list.count;
    KT_NEED(shape && KT_PUSH(&shapes->list, shape));
    shape->origin = origin;
    KT_TRY(keep(shapes, system, &shape->system));
    return keep(shapes, name, &shape->name);
}

/* Those past the limit are left out, and decoding says so. */
static kt_error *add_field(struct kt_shapes *shapes, struct kt_perfetto_shape *shape,
                           struct kt_shape_field field, bool *is_new)
{
    if (shape->fields.count >= KT_SHAPE_FIELD_LIMIT || field.number > KT_SHAPE_FIELD_LIMIT)
        return NULL;
    KT_TRY(keep(shapes, field.name, &field.name));
    KT_NEED(KT_PUSH(&shape->fields, field));
    *is_new = true;
    return NULL;
}

static struct kt_shape_field *field_numbered(const struct kt_perfetto_shape *shape, uint64_t number)
{
    for (size_t i = 0; i < shape->fields.count; i++)
        if (shape->fields.items[i].number == number)
            return &shape->fields.items[i];
    return NULL;
}

/* A shape that has no place of its own among the built-in ones is found by these bytes. */
static kt_error *find_by_key(struct kt_shapes *shapes, enum kt_shape_origin origin, struct kt_span first,
                             struct kt_span second, uint32_t *index, bool *is_new)
{
    struct kt_buffer key = {0};
    uint32_t number;
    kt_pb_bytes(&key, origin + 1, first);
    kt_put_span(&key, second);
    kt_error *error = key.failed
                          ? kt_no_memory()
                          : kt_strings_intern(&shapes->keys, kt_buffer_since(&key, 0), &number, is_new);
    kt_buffer_free(&key);
    KT_TRY(error);
    KT_NEED(!*is_new || KT_PUSH(&shapes->by_key, (uint16_t)shapes->list.count));
    *index = shapes->by_key.items[number];
    return NULL;
}

/* Takes a field off the front of a list in the table's form. */
static struct kt_shape_field parse_listed(struct kt_span *list, bool *is_optional)
{
    struct kt_span rest = kt_span_cut(list, '|'), digits = kt_span_cut(&rest, ' '),
                   name = kt_span_cut(&rest, ' ');
    struct kt_span kind = kt_span_cut(&rest, ' ');
    uint64_t number;
    kt_span_parse_digits(&digits, 10, &number);
    *is_optional = kind.size > 1;
    return (struct kt_shape_field){(uint32_t)number, (uint8_t)kind.data[0], 0, name, rest};
}

/* The list is made again, so that it stays in the table's order. */
static kt_error *add_listed_fields(struct kt_shapes *shapes, struct kt_perfetto_shape *shape,
                                   const char *listed, struct kt_span payload, bool *is_new)
{
    struct kt_perfetto_shape before = {.fields = shape->fields};
    kt_error *error = NULL;
    bool is_optional, is_added;
    memset(&shape->fields, 0, sizeof(shape->fields));
    for (struct kt_span list = kt_span_of(listed); !error && list.size;) {
        struct kt_shape_field field = parse_listed(&list, &is_optional);
        if ((!is_optional || field_numbered(&before, field.number) ||
             kt_pb_find(payload, field.number).number) &&
            !KT_PUSH(&shape->fields, field))
            error = kt_no_memory();
    }
    for (size_t i = 0; !error && i < before.fields.count; i++)
        if (!field_numbered(shape, before.fields.items[i].number))
            error = add_field(shapes, shape, before.fields.items[i], &is_added);
    *is_new |= shape->fields.count != before.fields.count;
    free(before.fields.items);
    return error;
}

static kt_error *find_numbered(struct kt_shapes *shapes, uint32_t number, uint32_t *index, bool *is_new)
{
    if (number >= KT_EVENT_BUILT_IN_LIMIT) {
        KT_TRY(find_by_key(shapes, KT_BY_NUMBER, (struct kt_span){(const char *)&number, sizeof(number)},
                           kt_span_of(""), index, is_new));
    } else {
        *is_new = !shapes->by_built_in[number];
        *index = *is_new ? (uint32_t)shapes->list.count : shapes->by_built_in[number] - 1U;
    }
    if (!*is_new)
        return NULL;
    const struct kt_built_in *known = kt_find_built_in(number);
    const char *name = known ? known->name : kt_arena_format(&shapes->arena, "ftrace_%" PRIu32, number);
    KT_NEED(name);
    KT_TRY(add_shape(shapes, KT_BY_NUMBER, kt_span_of(known ? known->system : "perfetto"), kt_span_of(name),
                     index));
    shapes->list.items[*index]->number = number;
    if (number < KT_EVENT_BUILT_IN_LIMIT)
        shapes->by_built_in[number] = (uint16_t)(*index + 1);
    return NULL;
}

static kt_error *note_numbered(struct kt_shapes *shapes, uint32_t number, struct kt_span payload,
                               uint32_t *index, bool *is_new)
{
    KT_TRY(find_numbered(shapes, number, index, is_new));
    struct kt_perfetto_shape *shape = shapes->list.items[*index];
    bool has_new_field = *is_new;
    struct kt_pb_field field;
    for (struct kt_span rest = payload; kt_pb_next(&rest, &field);)
        has_new_field |= !field_numbered(shape, field.number);
    const struct kt_built_in *known = has_new_field ? kt_find_built_in(number) : NULL;
    if (known)
        KT_TRY(add_listed_fields(shapes, shape, known->fields, payload, is_new));
    /* A number's sign is not known, and small negative ones are commoner than huge positive ones. */
    for (struct kt_span rest = payload; has_new_field && kt_pb_next(&rest, &field);) {
        char name[16];
        snprintf(name, sizeof(name), "f%" PRIu32, field.number);
        if (!field_numbered(shape, field.number))
            KT_TRY(add_field(
                shapes, shape,
                (struct kt_shape_field){.number = field.number,
                                        .kind = field.kind == KT_WIRE_SIZED ? KT_AS_STRING : KT_AS_LONG,
                                        .name = kt_span_of(name)},
                is_new));
    }
    return NULL;
}

static kt_error *note_generic_field(struct kt_shapes *shapes, struct kt_perfetto_shape *shape,
                                    struct kt_span message, bool *is_new)
{
    struct kt_shape_field field = {.number = (uint32_t)shape->fields.count + 1,
                                   .name = kt_pb_find(message, KT_GENERIC_FIELD_NAME).bytes};
    struct kt_pb_field text = kt_pb_find(message, KT_GENERIC_TEXT);
    for (size_t i = 0; i < shape->fields.count; i++)
        if (kt_span_equal(shape->fields.items[i].name, field.name))
            return NULL;
    /* Our own export adds this one. */
    if (kt_span_is(field.name, "(system)"))
        KT_TRY(keep(shapes, text.bytes, &shape->system));
    field.kind = kt_pb_find(message, KT_GENERIC_SIGNED).number     ? KT_AS_LONG
                 : kt_pb_find(message, KT_GENERIC_UNSIGNED).number ? KT_AS_UNSIGNED_LONG
                                                                   : KT_AS_STRING;
    return add_field(shapes, shape, field, is_new);
}

static kt_error *note_generic(struct kt_shapes *shapes, struct kt_span payload, uint32_t *index, bool *is_new)
{
    struct kt_span name = kt_pb_find(payload, KT_GENERIC_NAME).bytes;
    uint32_t number;
    KT_TRY(kt_strings_intern(&shapes->generic_names, name, &number, is_new));
    if (*is_new) {
        KT_TRY(add_shape(shapes, KT_BY_GENERIC_NAME, kt_span_of("generic"), name, index));
        KT_NEED(KT_PUSH(&shapes->by_generic_name, (uint16_t)*index));
    }
    *index = shapes->by_generic_name.items[number];
    for (struct kt_pb_field field; kt_pb_next(&payload, &field);)
        if (field.number == KT_GENERIC_FIELD)
            KT_TRY(note_generic_field(shapes, shapes->list.items[*index], field.bytes, is_new));
    return NULL;
}

kt_error *kt_shapes_note_event(struct kt_shapes *shapes, uint32_t number, struct kt_span payload,
                               uint32_t *index, bool *is_new)
{
    return number == KT_EVENT_GENERIC ? note_generic(shapes, payload, index, is_new)
                                      : note_numbered(shapes, number, payload, index, is_new);
}

static struct kt_shape_field parse_described(struct kt_span message)
{
    uint64_t type = kt_pb_find(message, FIELD_TYPE).value;
    uint8_t kind = type == TYPE_STRING                          ? KT_AS_STRING
                   : type == TYPE_BYTES || type == TYPE_MESSAGE ? KT_AS_BYTES
                   : type == TYPE_INT32 || type == TYPE_ENUM    ? KT_AS_INT
                   : type == TYPE_UINT32                        ? KT_AS_UNSIGNED
                   : type == TYPE_INT64                         ? KT_AS_LONG
                                                                : KT_AS_UNSIGNED_LONG;
    return (struct kt_shape_field){.number = (uint32_t)kt_pb_find(message, FIELD_NUMBER).value,
                                   .kind = kind,
                                   .name = kt_pb_find(message, FIELD_NAME).bytes};
}

kt_error *kt_shapes_note_descriptor(struct kt_shapes *shapes, struct kt_span system,
                                    struct kt_span descriptor, uint32_t *index, bool *is_new)
{
    KT_TRY(find_by_key(shapes, KT_BY_DESCRIPTOR, system, descriptor, index, is_new));
    if (!*is_new)
        return NULL;
    KT_TRY(add_shape(shapes, KT_BY_DESCRIPTOR, system.size ? system : kt_span_of("generic"),
                     kt_pb_find(descriptor, MESSAGE_NAME).bytes, index));
    for (struct kt_pb_field field; kt_pb_next(&descriptor, &field);)
        if (field.number == MESSAGE_FIELD)
            KT_TRY(add_field(shapes, shapes->list.items[*index], parse_described(field.bytes), is_new));
    return NULL;
}

kt_error *kt_shapes_note_own(struct kt_shapes *shapes, enum kt_shape_origin origin, struct kt_span name,
                             bool is_time, uint32_t *index, bool *is_new)
{
    KT_TRY(find_by_key(shapes, origin, name, kt_span_of(is_time ? "time" : ""), index, is_new));
    if (!*is_new)
        return NULL;
    KT_TRY(add_shape(shapes, origin, kt_span_of("perfetto"), name, index));
    struct kt_perfetto_shape *shape = shapes->list.items[*index];
    shape->number = is_time;
    return add_listed_fields(shapes, shape,
                             origin == KT_SAMPLES ? "1 period U" : "1 category s -|2 args s -|3 buf t %s",
                             kt_span_of(""), is_new);
}

/* By its name without the package. The file's name is that of the events' system. */
static struct kt_span find_message(struct kt_span schema, struct kt_span name, struct kt_span *file_name)
{
    const char *dot = memrchr(name.data, '.', name.size);
    name = kt_span_from(name, dot ? (size_t)(dot + 1 - name.data) : 0);
    for (struct kt_pb_field file, message; kt_pb_next(&schema, &file);) {
        for (struct kt_span rest = file.bytes; file.number == SET_FILE && kt_pb_next(&rest, &message);) {
            if (message.number != FILE_MESSAGE ||
                !kt_span_equal(kt_pb_find(message.bytes, MESSAGE_NAME).bytes, name))
                continue;
            *file_name = kt_pb_find(file.bytes, FILE_NAME).bytes;
            return message.bytes;
        }
    }
    return (struct kt_span){0};
}

static kt_error *name_shape(struct kt_shapes *shapes, struct kt_perfetto_shape *shape, struct kt_span schema,
                            struct kt_span entry)
{
    struct kt_span file = kt_span_of(""),
                   message = find_message(schema, kt_pb_find(entry, FIELD_TYPE_NAME).bytes, &file);
    struct kt_span system = kt_span_after(file, "ftrace/");
    if (!kt_find_built_in(shape->number)) {
        KT_TRY(keep(shapes, kt_pb_find(entry, FIELD_NAME).bytes, &shape->name));
        KT_TRY(system.data ? keep(shapes, kt_span_cut(&system, '.'), &shape->system) : NULL);
    }
    for (struct kt_pb_field field; kt_pb_next(&message, &field);) {
        struct kt_shape_field described = parse_described(field.bytes),
                              *seen = field_numbered(shape, described.number);
        bool is_sized = described.kind == KT_AS_STRING || described.kind == KT_AS_BYTES;
        bool has_only_number = seen && seen->name.data[0] == 'f' && kt_is_digit(seen->name.data[1]);
        if (field.number != MESSAGE_FIELD || !has_only_number)
            continue;
        seen->kind = is_sized == (seen->kind == KT_AS_STRING) ? described.kind : seen->kind;
        KT_TRY(keep(shapes, described.name, &seen->name));
    }
    return NULL;
}

kt_error *kt_shapes_apply_schema(struct kt_shapes *shapes, struct kt_span schema)
{
    struct kt_span file, events = find_message(schema, kt_span_of("FtraceEvent"), &file);
    if (!events.data)
        return kt_fail(KT_BAD_INPUT,
                       "it is not a descriptor set with Perfetto's FtraceEvent; make one with "
                       "'protoc --include_imports -o FILE protos/perfetto/trace/ftrace/ftrace_event.proto'");
    for (struct kt_pb_field entry; kt_pb_next(&events, &entry);) {
        uint64_t number = kt_pb_find(entry.bytes, FIELD_NUMBER).value;
        if (entry.number == MESSAGE_FIELD && number < KT_EVENT_BUILT_IN_LIMIT && shapes->by_built_in[number])
            KT_TRY(
                name_shape(shapes, shapes->list.items[shapes->by_built_in[number] - 1], schema, entry.bytes));
    }
    return NULL;
}

void kt_shapes_free(struct kt_shapes *shapes)
{
    for (size_t i = 0; i < shapes->list.count; i++)
        free(shapes->list.items[i]->fields.items);
    free((void *)shapes->list.items);
    free(shapes->by_generic_name.items);
    free(shapes->by_key.items);
    kt_strings_free(&shapes->generic_names);
    kt_strings_free(&shapes->keys);
    kt_arena_free(&shapes->arena);
}

/* Lays each shape out as an ftrace record, and makes up the format that describes it. */
#include "formats/perfetto/reader.h"

#include <inttypes.h>

#define STATE_LETTERS "{1, \"S\"}, {2, \"D\"}, {4, \"T\"}, {8, \"t\"}, "

static const struct kind {
    uint8_t letter, size;
    const char *type, *conversion, *argument; /* in the last, an @ stands for the field */
} kinds[] = {
    {KT_AS_INT, 4, "int", "%d", "REC->@"},
    {KT_AS_UNSIGNED, 4, "unsigned int", "%u", "REC->@"},
    {KT_AS_LONG, 8, "s64", "%lld", "REC->@"},
    {KT_AS_UNSIGNED_LONG, 8, "u64", "%llu", "REC->@"},
    {KT_AS_POINTER, 8, "void *", "%p", "REC->@"},
    {KT_AS_CODE, 8, "unsigned long", "%ps", "(void *)REC->@"},
    {KT_AS_DEVICE, 4, "dev_t", "%d,%d", "REC->@ >> 20, REC->@ & 0xfffff"},
    {KT_AS_COMM, KT_COMM_SIZE, "char[16]", "%s", "REC->@"},
    {KT_AS_STRING, 4, "__data_loc char[]", "%s", "__get_str(@)"},
    {KT_AS_FUNCTION, 4, "__data_loc char[]", "%s", "__get_str(@)"},
    {KT_AS_BYTES, 4, "__data_loc u8[]", "%s",
     "__print_hex_str(__get_dynamic_array(@), __get_dynamic_array_len(@))"},
    {KT_AS_LAST_TEXT, 0, "char[]", "%s", "REC->@"},
    {KT_AS_ARGUMENTS, 48, "unsigned long[6]", "",
     "REC->@[0], REC->@[1], REC->@[2], REC->@[3], REC->@[4], REC->@[5]"},
};

static const kt_field frame_field = {
    .name = "", .declaration = "char[]", .kind = KT_STRING, .placement = KT_COMPUTED};

#define STACK(its_name, at)                                                                            \
    {                                                                                                  \
        .name = (its_name), .declaration = "char *[]", .kind = KT_ARRAY, .placement = KT_COMPUTED,     \
        .offset = (at), .item_size = 4, .is_context = true, .members = &frame_field, .member_count = 1 \
    }

static const kt_field stack_fields[] = {STACK("callstack_kernel", KT_KERNEL_STACK_AT),
                                        STACK("callstack_user", KT_USER_STACK_AT)};

/* Each of our computed fields has the offset of a __data_loc word. */
static struct kt_span located_bytes(const kt_event *event, const kt_field *field)
{
    return kt_field_bytes(
        &(kt_field){.placement = KT_LOCATED, .offset = field->offset, .big_endian = KT_HOST_BIG_ENDIAN},
        event->payload);
}

/* Our export has a system call's arguments as JSON, with large numbers in quotes. The first tells futexes
 * apart. */
static kt_value read_first_argument(const kt_event *event, const kt_field *field)
{
    struct kt_span text = located_bytes(event, field);
    kt_value value = {.kind = KT_UNSIGNED, .field = field};
    text = kt_span_from(text, kt_span_starts(text, "[\"") ? 2 : kt_span_starts(text, "["));
    return kt_span_parse_digits(&text, 10, &value.as.u) ? value
                                                        : (kt_value){.kind = KT_ABSENT, .field = field};
}

/* Our export of a stack event has the frames' names only in its text, one to a line. */
#define FRAME_MARK "\n => "

static const kt_field printed_frame_field = {
    .name = "", .declaration = "char[]", .kind = KT_STRING, .placement = KT_COMPUTED};

static kt_value read_printed_stack(const kt_event *event, const kt_field *field)
{
    struct kt_span text = located_bytes(event, field);
    kt_value value = {.kind = KT_ARRAY,
                      .data = text.data,
                      .size = text.size ? strnlen(text.data, text.size) : 0,
                      .field = field};
    for (text.size = value.size; text.size && (text = kt_span_after(text, FRAME_MARK)).data;)
        value.count++;
    return value;
}

/* A frame is printed as "name+0x10/0x20 [module]", and the name may have spaces. */
static kt_value read_printed_frame(const kt_value *value, size_t index)
{
    struct kt_span rest = {value->data, value->size};
    for (size_t i = 0; i <= index; i++)
        rest = kt_span_after(rest, FRAME_MARK);
    struct kt_span name = kt_span_trim(kt_span_cut(&rest, '\n'));
    const char *end = !name.data ? NULL : memmem(name.data, name.size, "+0x", 3) ?: memmem(name.data, name.size, " [", 2);
    return (kt_value){.kind = KT_STRING,
                      .data = name.data,
                      .size = end ? (size_t)(end - name.data) : name.size,
                      .field = &printed_frame_field};
}

static kt_value read_field(const kt_event *event, const kt_field *field)
{
    if (field->kind == KT_UNSIGNED)
        return read_first_argument(event, field);
    if (field->members == &printed_frame_field)
        return read_printed_stack(event, field);
    struct kt_span bytes = located_bytes(event, field);
    return (kt_value){
        .kind = KT_ARRAY, .data = bytes.data, .size = bytes.size, .count = bytes.size / 4, .field = field};
}

static kt_value read_item(const kt_value *value, size_t index)
{
    if (value->field->members == &printed_frame_field)
        return read_printed_frame(value, index);
    struct kt_span name = kt_strings_get(&kt_perfetto_of(value->field->type->source)->names,
                                         kt_load32(value->data + 4 * index, KT_HOST_BIG_ENDIAN));
    return (kt_value){.kind = KT_STRING, .data = name.data, .size = name.size, .field = &frame_field};
}

/* The trace has no addresses, so a function's name gets one. */
static kt_error *fetch_text(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text)
{
    const struct kt_strings *names = &kt_perfetto_of(source)->names;
    for (size_t i = 0; which == KT_FTRACE_KALLSYMS && i <= names->ends.count; i++) {
        struct kt_span rest = i < names->ends.count ? kt_strings_get(names, i) : kt_span_of("_end"),
                       name = kt_span_cut(&rest, '\n');
        kt_put_format(text, "%016" PRIx64 " t %.*s\n", kt_address_of_name(i), (int)KT_MIN(name.size, 1024),
                      name.data);
    }
    KT_NEED(!text->failed);
    return NULL;
}

static const struct kind *kind_of(const struct kt_shape_field *field)
{
    const struct kind *kind = kinds;
    while (kind->letter != field->kind)
        kind++;
    return kind;
}

static struct kt_shape_slot slot_for(const struct kt_shape_field *field)
{
    struct kt_shape_slot slot = {.kind = field->kind, .offset = field->offset};
    if (field->kind == KT_AS_INT || field->kind == KT_AS_UNSIGNED) {
        slot.high = slot.low = field->offset;
    } else if (field->kind == KT_AS_LONG || field->kind == KT_AS_UNSIGNED_LONG ||
               field->kind == KT_AS_POINTER) {
        slot.high = field->offset + (KT_HOST_BIG_ENDIAN ? 0 : 4);
        slot.low = field->offset + (KT_HOST_BIG_ENDIAN ? 4 : 0);
    }
    return slot;
}

static kt_error *lay_out(struct kt_perfetto *perfetto, struct kt_perfetto_shape *shape)
{
    struct kt_shape_field *fields = shape->fields.items, *end = fields + shape->fields.count;
    shape->has_stacks =
        shape->origin == KT_SAMPLES ||
        (shape->origin == KT_BY_NUMBER && shape->number == KT_EVENT_SWITCH && perfetto->switch_stacks.count);
    size_t size = shape->has_stacks ? KT_STACKS_END : KT_COMMON_SIZE;
    for (struct kt_shape_field *field = fields; field < end; field++) {
        size_t alignment = kind_of(field)->size % 8 || field->kind == KT_AS_COMM ? 4 : 8;
        field->offset = (uint16_t)((size + alignment - 1) / alignment * alignment);
        size = field->kind == KT_AS_LAST_TEXT ? size : (size_t)field->offset + kind_of(field)->size;
        shape->slot_count = KT_MAX(shape->slot_count, field->number + 1);
    }
    shape->size = (uint16_t)size;
    KT_NEED(shape->slots = KT_NEW(&perfetto->shapes.arena, struct kt_shape_slot,
                                  KT_MAX(shape->slot_count + 1, KT_LEAST_SLOTS)));
    for (struct kt_shape_field *field = fields; field < end; field++) {
        field->offset = field->kind == KT_AS_LAST_TEXT ? shape->size : field->offset;
        shape->slots[field->number] = slot_for(field);
        shape->has_last_text |= field->kind == KT_AS_LAST_TEXT;
    }
    return NULL;
}

/* The kernel's bits have moved over the years. A trace that does not give its release is taken for a recent
 * one. */
static void put_switch_format(const struct kt_source *source, struct kt_buffer *out)
{
    uint32_t release = source->kernel ? kt_version_number(kt_span_of(source->kernel)) : 0;
    bool is_old = release && release < KT_VERSION_NUMBER(4, 14, 0);
    unsigned preempted = !is_old                                ? 256
                         : release < KT_VERSION_NUMBER(3, 9, 0) ? 512
                         : release < KT_VERSION_NUMBER(4, 2, 0) ? 1024
                         : release < KT_VERSION_NUMBER(4, 8, 0) ? 2048
                                                                : 4096;
    kt_put_format(
        out,
        "\"prev_comm=%%s prev_pid=%%d prev_prio=%%d prev_state=%%s%%s ==> next_comm=%%s next_pid=%%d next_prio=%%d\", "
        "REC->prev_comm, REC->prev_pid, REC->prev_prio, REC->prev_state & %u ? __print_flags(REC->prev_state & %u, \"|\", " STATE_LETTERS
        "%s) : \"R\", REC->prev_state & %u ? \"+\" : \"\", REC->next_comm, REC->next_pid, REC->next_prio",
        preempted - 1, preempted - 1,
        is_old
            ? "{16, \"Z\"}, {32, \"X\"}, {64, \"x\"}, {128, \"K\"}, {256, \"W\"}, {512, \"P\"}, {1024, \"N\"}, {2048, \"n\"}"
            : "{16, \"X\"}, {32, \"Z\"}, {64, \"P\"}, {128, \"I\"}",
        preempted);
}

/* Our own export has what is no field in parentheses. As common fields, those are not listed. */
static bool is_extra(const struct kt_shape_field *field)
{
    return field->kind == KT_AS_STRING &&
           (kt_span_is(field->name, "(text)") || kt_span_is(field->name, "(system)") ||
            kt_span_is(field->name, "(buffer)"));
}

static void put_print_format(const struct kt_perfetto_shape *shape, struct kt_buffer *out)
{
    const struct kt_shape_field *fields = shape->fields.items, *end = fields + shape->fields.count;
    kt_put_char(out, '"');
    for (const struct kt_shape_field *field = fields; field < end; field++) {
        bool is_joined = kt_span_starts(field->print, "^");
        if (kt_span_is(field->print, "-") || is_extra(field))
            continue;
        kt_put_text(out, out->size > 1 && !is_joined ? " " : "");
        kt_put_span(out, kt_span_from(field->print, is_joined));
        if (!field->print.size) {
            kt_put_field_name(out, field->name);
            kt_put_format(out, "=%s", kind_of(field)->conversion);
        }
    }
    kt_put_char(out, '"');
    for (const struct kt_shape_field *field = fields; field < end; field++) {
        if (kt_span_is(field->print, "-") || is_extra(field))
            continue;
        kt_put_text(out, ", ");
        for (const char *at = kind_of(field)->argument; *at; at++)
            *at == '@' ? kt_put_field_name(out, field->name) : kt_put_char(out, *at);
    }
}

static kt_error *add_format(struct kt_perfetto *perfetto, const struct kt_perfetto_shape *shape, uint32_t id)
{
    const struct kt_shape_field *fields = shape->fields.items, *end = fields + shape->fields.count;
    const struct kt_built_in *known = shape->origin == KT_BY_NUMBER ? kt_find_built_in(shape->number) : NULL;
    const char *print_format = known ? known->print_format : NULL;
    struct kt_buffer text = {0}, own = {0};
    kt_begin_made_format(&text, shape->name, id);
    for (const struct kt_shape_field *field = fields; field < end; field++) {
        if (!is_extra(field))
            continue;
        kt_put_format(&own, "common_%.*s", (int)field->name.size - 2, field->name.data + 1);
        kt_put_made_field(&text, kind_of(field)->type, kt_buffer_since(&own, 0), field->offset, 4);
        print_format = kt_span_is(field->name, "(text)") ? "\"%s\", __get_str(common_text)" : print_format;
        own.size = 0;
    }
    for (const struct kt_shape_field *field = fields; field < end; field++)
        if (!is_extra(field))
            kt_put_made_field(&text, kind_of(field)->type, field->name, field->offset, kind_of(field)->size);
    if (known && known->number == KT_EVENT_SWITCH)
        put_switch_format(perfetto->source, &own);
    else if (!print_format)
        put_print_format(shape, &own);
    const char *system = kt_arena_text(&perfetto->source->arena, shape->system);
    text.failed |= own.failed || !system;
    kt_error *error = kt_end_made_format(kt_ftrace_of(perfetto->source), &text, system,
                                         print_format ? print_format : kt_buffer_text(&own));
    kt_buffer_free(&own);
    return error;
}

/*
 * The recorder hides addresses behind small numbers, which start again each time that it reads the kernel's
 * buffers. For pairing, an object is therefore known by a copy of that number which also says in which
 * reading it was.
 */
static kt_error *copy_object(struct kt_perfetto_shape *shape, kt_type *type)
{
    const kt_field *object = type->fact.fields[KT_OBJECT];
    /* A block request's is its sector. */
    bool is_address = type->fact.kind < KT_FACT_IO_INSERT || type->fact.kind > KT_FACT_IO_COMPLETE;
    if (!object || !is_address || !kt_field_is_direct(object) || object->size != 8 || shape->has_last_text)
        return NULL;
    kt_field *copy = kt_arena_copy(&type->source->arena, object, sizeof(*object));
    KT_NEED(copy);
    shape->object = (uint16_t)object->offset;
    copy->offset = shape->its_copy = shape->size;
    shape->size += 8;
    type->fact.fields[KT_OBJECT] = copy;
    return NULL;
}

static kt_error *use_printed_stack(kt_type *type, const kt_field *text)
{
    kt_field *frames = KT_NEW(&type->source->arena, kt_field, 1);
    KT_NEED(frames);
    *frames = (kt_field)STACK("caller", text->offset);
    frames->type = type;
    frames->members = &printed_frame_field;
    type->fact.fields[KT_FRAMES] = frames;
    type->fact.fields[KT_DEPTH] = NULL;
    return NULL;
}

static kt_error *use_first_argument(kt_type *type, const kt_field *arguments)
{
    kt_field *first = KT_NEW(&type->source->arena, kt_field, 1);
    KT_NEED(first);
    *first = (kt_field){.name = arguments->name,
                        .declaration = "u64",
                        .kind = KT_UNSIGNED,
                        .placement = KT_COMPUTED,
                        .size = 8,
                        .offset = arguments->offset,
                        .type = type};
    type->fact.fields[KT_OBJECT] = first;
    return NULL;
}

static kt_error *load_type(struct kt_perfetto_shape *shape, kt_type *type)
{
    KT_TRY(kt_load_type_with(type, stack_fields, shape->has_stacks ? KT_COUNT(stack_fields) : 0));
    const kt_field *text = kt_type_field_named(type, kt_span_of("common_text"));
    type->refers_to_text |= text != NULL;
    if (text && (type->fact.kind == KT_FACT_STACK || type->fact.kind == KT_FACT_USER_STACK))
        KT_TRY(use_printed_stack(type, text));
    const kt_field *object = type->fact.fields[KT_OBJECT];
    if (type->fact.kind == KT_FACT_SYSCALL_ENTRY && object && object->kind == KT_STRING &&
        object->placement == KT_LOCATED)
        KT_TRY(use_first_argument(type, object));
    if (shape->origin == KT_TRACK_EVENTS) {
        type->fact.kind = KT_FACT_MARKER;
        type->fact.fields[KT_TEXT] = kt_type_field_named(type, kt_span_of("buf"));
    } else if (shape->origin == KT_SAMPLES) {
        type->fact = (struct kt_fact){
            .kind = KT_FACT_SAMPLE,
            .fields[KT_DURATION] = shape->number ? kt_type_field_named(type, kt_span_of("period")) : NULL,
            .kernel_stack = type->fact.kernel_stack,
            .user_stack = type->fact.user_stack};
    }
    shape->names_tasks = kt_fact_names_tasks(type->fact.kind) || kt_fact_is_call(type->fact.kind);
    return copy_object(shape, type);
}

kt_error *kt_perfetto_declare_types(struct kt_perfetto *perfetto)
{
    struct kt_source *source = perfetto->source;
    const struct kt_shapes *shapes = &perfetto->shapes;
    KT_TRY(kt_ftrace_create(source, KT_HOST_BIG_ENDIAN, 8));
    kt_ftrace_of(source)->fetch = fetch_text;
    perfetto->dialect = *source->dialect;
    perfetto->dialect.read_field = read_field;
    perfetto->dialect.read_item = read_item;
    /* Only a compact sched_waking keeps its flags, so a row of dots would claim too much. */
    perfetto->dialect.write_flags = NULL;
    source->dialect = &perfetto->dialect;
    for (uint32_t i = 0; i < shapes->list.count; i++) {
        KT_TRY(lay_out(perfetto, shapes->list.items[i]));
        KT_TRY(add_format(perfetto, shapes->list.items[i], i + 1));
    }
    KT_TRY(kt_ftrace_finish(kt_ftrace_of(source)));
    for (size_t i = 0; i < shapes->list.count; i++)
        KT_TRY(load_type(shapes->list.items[i], &source->types[i]));
    return NULL;
}

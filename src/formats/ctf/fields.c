/* Shows an event class as a type of the model: contexts as its common fields, and the payload as its own. */
#include "base/text/digits.h"
#include "formats/ctf/reader.h"

static const enum kt_ctf_scope field_scopes[] = {KT_CTF_PACKET_CONTEXT, KT_CTF_COMMON_CONTEXT,
                                                 KT_CTF_EVENT_CONTEXT, KT_CTF_PAYLOAD};

static const struct kt_ctf_class *content_of(const struct kt_ctf_class *class)
{
    while (class->kind == KT_CLASS_OPTIONAL)
        class = class->members;
    return class;
}

static kt_kind kind_of(const struct kt_ctf_class *class, bool is_converted)
{
    const struct kt_ctf_class *element = class->members;
    switch (class->kind) {
    case KT_CLASS_REAL:
        return KT_REAL;
    case KT_CLASS_STRING:
        return KT_STRING;
    case KT_CLASS_BLOB:
        return KT_BYTES;
    case KT_CLASS_ARRAY:
        /* CTF 1.8 has no other way to hold bytes. */
        return is_converted && element->length == 8 && element->base == 16 && !element->is_signed ? KT_BYTES
                                                                                                  : KT_ARRAY;
    case KT_CLASS_STRUCT:
    case KT_CLASS_VARIANT:
        return KT_STRUCT;
    default:
        return class->is_signed ? KT_SIGNED : KT_UNSIGNED;
    }
}

static void put_declaration(const struct kt_ctf_class *class, struct kt_buffer *out)
{
    static const char *const words[] = {"int",  "bool",   "bits", "float",   "string",
                                        "blob", "struct", "",     "variant", "optional "};
    bool is_integer = class->kind == KT_CLASS_INTEGER;
    kt_put_format(out, "%s%s%s", is_integer && class->label_count ? "enum " : "",
                  is_integer && !class->is_signed ? "u" : "", words[class->kind]);
    if (class->kind == KT_CLASS_ARRAY || class->kind == KT_CLASS_OPTIONAL)
        put_declaration(class->members, out);
    if (class->extent == KT_CTF_TERMINATED ||
        (class->kind >= KT_CLASS_STRUCT && class->kind != KT_CLASS_ARRAY))
        return;
    kt_put_text(out, kt_ctf_is_number(class) ? "" : "[");
    if (class->extent == KT_CTF_FIXED)
        kt_put_unsigned(out, class->length);
    kt_put_text(out, kt_ctf_is_number(class) ? "" : "]");
}

static const char *declaration_of(struct kt_arena *arena, const struct kt_ctf_class *class)
{
    struct kt_buffer text = {0};
    put_declaration(class, &text);
    const char *declaration = text.failed ? NULL : kt_arena_text(arena, kt_buffer_since(&text, 0));
    kt_buffer_free(&text);
    return declaration;
}

static bool describe(kt_type *type, const struct kt_ctf_class *declared, const char *name, kt_field *field)
{
    struct kt_arena *arena = &type->source->arena;
    const struct kt_ctf_class *class = content_of(declared);
    *field = (kt_field){.name = name,
                        .declaration = declaration_of(arena, declared),
                        .type = type,
                        .kind = kind_of(class, kt_ctf_type_of(type)->is_converted),
                        .placement = KT_COMPUTED,
                        .size = kt_ctf_is_inline(class) ? class->size : 0,
                        .is_signed = class->is_signed,
                        .big_endian = class->big_endian,
                        .labels = class->kind == KT_CLASS_INTEGER ? class->labels : NULL,
                        .label_count = class->kind == KT_CLASS_INTEGER ? class->label_count : 0,
                        .format_data = declared};
    if (field->kind != KT_ARRAY && field->kind != KT_STRUCT)
        return field->declaration;
    kt_field *members = KT_NEW(arena, kt_field, class->member_count);
    for (size_t i = 0; members && i < class->member_count; i++)
        if (!describe(type, &class->members[i], field->kind == KT_ARRAY ? name : class->members[i].name,
                      &members[i]))
            return false;
    field->members = members;
    field->member_count = class->member_count;
    if (field->kind == KT_ARRAY && class->members->kind == KT_CLASS_INTEGER) {
        field->item_size = class->members->size;
        field->is_signed = class->members->is_signed;
        field->big_endian = class->members->big_endian;
    }
    return members && field->declaration;
}

static enum kt_placement placement_of(const struct kt_ctf_class *class)
{
    if (class->kind == KT_CLASS_STRING && !kt_ctf_is_inline(class))
        return KT_LINKED;
    bool is_direct = class->kind == KT_CLASS_INTEGER || class->kind == KT_CLASS_BIT_ARRAY ||
                     class->kind == KT_CLASS_STRING || class->kind == KT_CLASS_BLOB;
    return is_direct && kt_ctf_is_inline(class) ? KT_AT_OFFSET : KT_COMPUTED;
}

static bool add_field(kt_type *type, enum kt_ctf_scope scope, const struct kt_ctf_class *member)
{
    const struct kt_ctf_type *own = kt_ctf_type_of(type);
    /* A length that only our writer needed. */
    if ((scope == KT_CTF_PACKET_CONTEXT && member->is_hidden) ||
        (own->is_converted && member->saves_to && member->name[0] == '_'))
        return true;
    kt_field *field = &type->fields[type->field_count++];
    if (!describe(type, member, member->name, field))
        return false;
    field->offset = own->class->scopes[scope]->offset + member->offset;
    if (scope != KT_CTF_PACKET_CONTEXT)
        field->placement = placement_of(member);
    field->is_context = scope != KT_CTF_PAYLOAD && !own->is_converted &&
                        (scope != KT_CTF_PACKET_CONTEXT || strcmp(member->name, "cpu_id") != 0);
    return true;
}

const struct kt_ctf_class *kt_ctf_context_member(struct kt_ctf_class *const *scopes, const char *name,
                                                 enum kt_class_kind kind)
{
    for (size_t i = KT_COUNT(field_scopes) - 1; i-- > 0;) {
        const struct kt_ctf_class *member = kt_ctf_member(scopes[field_scopes[i]], name);
        if (member && member->kind == kind)
            return member;
    }
    return NULL;
}

const struct kt_ctf_class *kt_ctf_cpu_member(struct kt_ctf_class *const *scopes)
{
    if (kt_ctf_member(scopes[KT_CTF_PACKET_CONTEXT], "cpu_id"))
        return NULL;
    const struct kt_ctf_class *sampled = kt_ctf_member(scopes[KT_CTF_PAYLOAD], "perf_cpu");
    return sampled && sampled->kind == KT_CLASS_INTEGER
               ? sampled
               : kt_ctf_context_member(scopes, "cpu_id", KT_CLASS_INTEGER);
}

static const kt_field *field_of(const kt_type *type, const struct kt_ctf_class *class)
{
    for (size_t i = 0; class && i < type->field_count; i++)
        if (type->fields[i].format_data == class)
            return &type->fields[i];
    return NULL;
}

static void find_task(kt_type *type, struct kt_ctf_type *own)
{
    static const struct {
        const char *name;
        bool is_in_payload, is_thread;
    } ids[] = {{"tid", false, true},   {"common_pid", true, true}, {"perf_tid", true, true},
               {"vtid", false, false}, {"pid", false, false},      {"vpid", false, false}};
    struct kt_ctf_class *const *scopes = own->class->scopes;
    for (size_t i = 0; i < KT_COUNT(ids) && !own->pid; i++) {
        const struct kt_ctf_class *member =
            ids[i].is_in_payload ? kt_ctf_member(scopes[KT_CTF_PAYLOAD], ids[i].name)
                                 : kt_ctf_context_member(scopes, ids[i].name, KT_CLASS_INTEGER);
        if (!member || member->kind != KT_CLASS_INTEGER)
            continue;
        own->pid = field_of(type, member);
        own->tells_thread = ids[i].is_thread;
        own->tells_local_thread = strcmp(ids[i].name, "vtid") == 0;
    }
    if (own->pid && own->pid->placement == KT_AT_OFFSET && own->pid->size == sizeof(int32_t) &&
        own->pid->big_endian == KT_HOST_BIG_ENDIAN)
        own->pid_offset = own->pid->offset;
    type->task_name = field_of(type, kt_ctf_context_member(scopes, "procname", KT_CLASS_STRING));
}

static bool load_type(kt_type *type)
{
    struct kt_ctf_type *own = type->format_data;
    struct kt_arena *arena = &type->source->arena;
    struct kt_ctf_class *const *scopes = own->class->scopes;
    size_t count = 0;
    for (size_t i = 0; i < KT_COUNT(field_scopes); i++)
        count += scopes[field_scopes[i]] ? scopes[field_scopes[i]]->member_count : 0;
    own->type = type;
    own->size = kt_ctf_scope_offset(scopes, KT_CTF_SCOPE_COUNT);
    own->program = kt_ctf_compile(arena, scopes, KT_CTF_COMMON_CONTEXT, KT_CTF_PAYLOAD);
    type->field_count = 0;
    if (!own->program || !kt_ctf_compile_steps(arena, own->class, false, &own->steps) ||
        !kt_ctf_compile_steps(arena, own->class, true, &own->csv_steps) ||
        !kt_ctf_compile_pieces(arena, own->program, &own->pieces) ||
        !(type->fields = KT_NEW(arena, kt_field, count + 1)))
        return false;
    for (size_t i = 0; i < KT_COUNT(field_scopes); i++) {
        const struct kt_ctf_class *root = scopes[field_scopes[i]];
        type->common_count = type->field_count;
        for (size_t j = 0; root && j < root->member_count; j++)
            if (!add_field(type, field_scopes[i], &root->members[j]))
                return false;
        own->packet_fields = i ? own->packet_fields : type->field_count;
    }
    find_task(type, own);
    own->cpu = field_of(type, kt_ctf_cpu_member(scopes));
    own->text =
        own->is_converted ? field_of(type, kt_ctf_context_member(scopes, "text", KT_CLASS_STRING)) : NULL;
    type->refers_to_text = own->text;
    return true;
}

static kt_value value_of(const kt_field *field, struct kt_ctf_datum datum)
{
    for (; datum.class->kind == KT_CLASS_OPTIONAL; datum = kt_ctf_item(datum, 0))
        if (!kt_ctf_count(datum))
            return (kt_value){.kind = KT_ABSENT, .field = field};
    kt_value value = {.kind = field->kind, .field = field};
    if (field->kind == KT_REAL) {
        value.as.real = kt_ctf_real(datum);
    } else if (kt_field_is_integer(field)) {
        value.as.u = datum.class->kind == KT_CLASS_BOOLEAN ? kt_ctf_bits(datum) != 0 : kt_ctf_bits(datum);
    } else if (field->kind == KT_STRING || field->kind == KT_BYTES) {
        struct kt_span bytes = kt_ctf_bytes(datum);
        value.data = bytes.data;
        value.size = bytes.size;
    } else {
        value.count = kt_ctf_count(datum);
        value.data = field->item_size ? kt_ctf_bytes(datum).data : NULL;
        value.size = value.count * field->item_size;
        _Static_assert(sizeof(datum) <= sizeof(value.reserved), "a value can keep its datum");
        memcpy(value.reserved, &datum, sizeof(datum));
    }
    return value;
}

/* Absent for a member, which only its parent's value leads to. */
static struct kt_ctf_datum datum_of(const kt_event *event, const kt_field *field)
{
    size_t index = ((uintptr_t)field - (uintptr_t)event->type->fields) / sizeof(*field);
    if (index >= event->type->field_count)
        return (struct kt_ctf_datum){0};
    enum kt_ctf_scope scope =
        index < kt_ctf_type_of(event->type)->packet_fields ? KT_CTF_PACKET_CONTEXT : KT_CTF_PAYLOAD;
    return (struct kt_ctf_datum){field->format_data,
                                 kt_ctf_scope_base(event->payload.data, scope) + field->offset};
}

static kt_value read_field(const kt_event *event, const kt_field *field)
{
    struct kt_ctf_datum datum = datum_of(event, field);
    return datum.class ? value_of(field, datum) : (kt_value){.kind = KT_ABSENT, .field = field};
}

static kt_value read_item(const kt_value *value, size_t index)
{
    struct kt_ctf_datum parent;
    memcpy(&parent, value->reserved, sizeof(parent));
    struct kt_ctf_datum item = kt_ctf_item(parent, index);
    return value_of(&value->field->members[item.class - parent.class->members], item);
}

static void put_text(const kt_event *event, struct kt_buffer *out)
{
    const kt_field *text = kt_ctf_type_of(event->type)->text;
    if (text)
        kt_put_span(out, kt_event_string(event, text));
    else
        kt_ctf_put_scopes(event, out);
}

static void put_fields(const kt_event *event, struct kt_buffer *out)
{
    const kt_type *type = event->type;
    for (const kt_field *field = type->fields + type->common_count; field < type->fields + type->field_count;
         field++) {
        struct kt_ctf_datum datum = datum_of(event, field);
        KT_ASSUME(datum.class);
        kt_put_char(out, ' ');
        kt_put_text(out, field->name);
        kt_put_char(out, '=');
        if (datum.class->kind == KT_CLASS_STRING)
            kt_put_span(out, kt_ctf_bytes(datum));
        else
            kt_ctf_put_value(datum, out);
    }
}

static void put_label(const kt_event *event, const kt_field *field, struct kt_buffer *out)
{
    kt_value value = kt_event_value(event, field);
    const char *label = kt_value_label(&value, 0);
    kt_put_text(out, label ? label : "");
}

static bool list_labels(const kt_field *field, void (*visit)(const char *label, void *data), void *data)
{
    for (size_t i = 0; i < field->label_count; i++)
        visit(field->labels[i].name, data);
    return field->label_count;
}

const struct kt_dialect kt_ctf_dialect = {
    .load_type = load_type,
    .put_text = put_text,
    .put_fields = put_fields,
    .read_field = read_field,
    .read_item = read_item,
    .list_labels = list_labels,
    .put_label = put_label,
    .find_symbol = kt_ctf_find_symbol,
    .scope_printer = &kt_ctf_scope_printer,
};

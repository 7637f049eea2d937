/* Functions' parameters: as printing needs them, and as a BTF of their own for a piece of a trace. */
#include "formats/ftrace/btf/btf_state.h"

/* One more than fit in the saved words shows that there are more. */
#define PARAMETER_LIMIT (KT_ARGUMENT_WORDS + 1)

static const struct btf_type *signature_of(const struct kt_btf *btf, const struct kt_btf_entry *entry)
{
    const struct btf_type *type = btf->calls.btf__type_by_id(entry->owner, entry->type->type);
    return type && btf_is_func_proto(type) ? type : NULL;
}

static bool is_signed(const struct btf_type *type)
{
    return type && (btf_is_int(type) ? btf_int_encoding(type) & BTF_INT_SIGNED
                                     : btf_is_any_enum(type) && btf_kflag(type));
}

static bool add_labels(struct kt_btf *btf, const struct btf *owner, const struct btf_type *type,
                       kt_field *field)
{
    struct kt_label *labels = KT_NEW(&btf->arena, struct kt_label, btf_vlen(type));
    for (size_t i = 0; labels && i < btf_vlen(type); i++) {
        uint64_t value = kt_narrow((uint32_t)btf_enum(type)[i].val, 4, true);
        labels[field->label_count++] =
            (struct kt_label){kt_btf_name(btf, owner, btf_enum(type)[i].name_off), value, value};
    }
    return (field->labels = labels);
}

static bool describe(struct kt_btf *btf, const struct btf *owner, const struct btf_param *declared,
                     struct kt_btf_parameter *parameter)
{
    parameter->type_id = declared->type;
    const struct btf_type *type = kt_btf_plain_type(btf, owner, &parameter->type_id);
    parameter->field = (kt_field){.name = kt_btf_name(btf, owner, declared->name_off),
                                  .kind = is_signed(type) ? KT_SIGNED : KT_UNSIGNED,
                                  .is_signed = is_signed(type),
                                  .size = btf->long_size};
    static const char *const kind_names[] = {[BTF_KIND_STRUCT] = "STRUCT",
                                             [BTF_KIND_UNION] = "UNION",
                                             [BTF_KIND_FLOAT] = "FLOAT",
                                             [BTF_KIND_ENUM64] = "ENUM64"};
    unsigned kind = type ? btf_kind(type) : BTF_KIND_UNKN;
    parameter->kind_name = kind < KT_COUNT(kind_names) ? kind_names[kind] : NULL;
    if (kind != BTF_KIND_INT && kind != BTF_KIND_ENUM && !parameter->kind_name) {
        parameter->form = kind == BTF_KIND_PTR ? KT_PARAMETER_HEX : KT_PARAMETER_UNTYPED;
        return true;
    }
    parameter->field.size = type->size;
    parameter->form = parameter->kind_name    ? KT_PARAMETER_WORDS
                      : kind == BTF_KIND_ENUM ? KT_PARAMETER_ENUM
                      : is_signed(type)       ? KT_PARAMETER_DECIMAL
                                              : KT_PARAMETER_HEX;
    return kind != BTF_KIND_ENUM || add_labels(btf, owner, type, &parameter->field);
}

static const struct kt_prototype *make_prototype(struct kt_btf *btf, const struct kt_btf_entry *entry,
                                                 const struct btf_type *signature)
{
    size_t count = KT_MIN(btf_vlen(signature), PARAMETER_LIMIT);
    struct kt_prototype *prototype =
        kt_arena_alloc(&btf->arena, 1, sizeof(*prototype) + count * sizeof(*prototype->parameters));
    if (!prototype)
        return NULL;
    *prototype = (struct kt_prototype){entry->name, entry->owner, count, 0};
    for (unsigned i = 0, word = 0; i < count; i++) {
        struct kt_btf_parameter *parameter = &prototype->parameters[i];
        if (!describe(btf, entry->owner, &btf_params(signature)[i], parameter))
            return NULL;
        uint32_t size = parameter->field.size;
        parameter->word = word;
        word += parameter->form == KT_PARAMETER_WORDS && size ? (size - 1) / btf->long_size + 1 : 1;
        word = KT_MIN(word, PARAMETER_LIMIT);
        /* Where anything but one word is passed depends on the architecture, and so does all that follows. */
        prototype->known_count += prototype->known_count == i && word <= KT_ARGUMENT_WORDS && size &&
                                  size <= btf->long_size && parameter->form != KT_PARAMETER_UNTYPED;
    }
    return prototype;
}

const struct kt_prototype *kt_btf_prototype(struct kt_btf *btf, struct kt_span function)
{
    struct kt_btf_entry *entry = kt_btf_find(btf, KT_BTF_FUNCTIONS, function);
    const struct btf_type *signature = entry ? signature_of(btf, entry) : NULL;
    if (!signature)
        return NULL;
    pthread_mutex_lock(&btf->lock);
    if (!entry->prototype && !(entry->prototype = make_prototype(btf, entry, signature)))
        btf->lacked_memory = true;
    const struct kt_prototype *prototype = entry->prototype;
    pthread_mutex_unlock(&btf->lock);
    return prototype;
}

kt_kind kt_btf_parameter_kind(struct kt_btf *btf, struct kt_span name)
{
    size_t counts[2] = {0};
    const struct kt_map *functions = &btf->entries[KT_BTF_FUNCTIONS];
    kt_btf_find(btf, KT_BTF_FUNCTIONS, name);
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(functions, slot));) {
        const struct kt_btf_entry *entry = slot->pointer;
        const struct btf_type *signature = entry ? signature_of(btf, entry) : NULL;
        for (size_t i = 0; signature && i < KT_MIN(btf_vlen(signature), KT_ARGUMENT_WORDS); i++) {
            uint32_t id = btf_params(signature)[i].type;
            if (kt_span_is(name, kt_btf_name(btf, entry->owner, btf_params(signature)[i].name_off)))
                counts[is_signed(kt_btf_plain_type(btf, entry->owner, &id))]++;
        }
    }
    return counts[true] > counts[false] ? KT_SIGNED : counts[false] ? KT_UNSIGNED : KT_ABSENT;
}

struct subset {
    struct kt_libbpf calls;
    struct btf *btf;
    int pointer_id;
    struct kt_map ids; /* by the address of a type: its copy's number */
};

/* What a pointer points to, and what a structure holds, is never printed. Negative if it failed. */
static int copy_type(struct subset *subset, const struct btf *owner, const struct kt_btf_parameter *parameter)
{
    const struct kt_libbpf *calls = &subset->calls;
    if (parameter->form == KT_PARAMETER_UNTYPED)
        return 0;
    const struct btf_type *type = calls->btf__type_by_id(owner, parameter->type_id);
    if (btf_is_ptr(type))
        return subset->pointer_id;
    struct kt_map_slot *slot = kt_map_insert(&subset->ids, (uintptr_t)type);
    if (!slot || slot->number)
        return slot ? (int)slot->number : -1;
    int id = btf_is_struct(type)  ? calls->btf__add_struct(subset->btf, NULL, type->size)
             : btf_is_union(type) ? calls->btf__add_union(subset->btf, NULL, type->size)
                                  : calls->btf__add_type(subset->btf, owner, type);
    slot->number = (uint64_t)KT_MAX(id, 0);
    return id;
}

static bool copy_function(struct subset *subset, const struct kt_prototype *prototype)
{
    int ids[PARAMETER_LIMIT];
    for (size_t i = 0; i < prototype->count; i++)
        if ((ids[i] = copy_type(subset, prototype->owner, &prototype->parameters[i])) < 0)
            return false;
    int signature = subset->calls.btf__add_func_proto(subset->btf, 0);
    for (size_t i = 0; signature > 0 && i < prototype->count; i++)
        if (subset->calls.btf__add_func_param(subset->btf, prototype->parameters[i].field.name, ids[i]) < 0)
            return false;
    return signature > 0 &&
           subset->calls.btf__add_func(subset->btf, prototype->name, BTF_FUNC_STATIC, signature) > 0;
}

kt_error *kt_btf_put_subset(const struct kt_prototype *const *prototypes, size_t count, bool big_endian,
                            struct kt_buffer *out)
{
    struct subset subset = {0};
    KT_TRY(kt_libbpf_load(&subset.calls));
    subset.btf = subset.calls.btf__new_empty();
    KT_NEED(!subset.calls.libbpf_get_error(subset.btf));
    subset.calls.btf__set_endianness(subset.btf, big_endian ? BTF_BIG_ENDIAN : BTF_LITTLE_ENDIAN);
    bool is_made = (subset.pointer_id = subset.calls.btf__add_ptr(subset.btf, 0)) > 0;
    for (size_t i = 0; is_made && i < count; i++)
        is_made = copy_function(&subset, prototypes[i]);
    uint32_t size;
    const void *bytes = is_made ? subset.calls.btf__raw_data(subset.btf, &size) : NULL;
    if (bytes)
        kt_put(out, bytes, size);
    subset.calls.btf__free(subset.btf);
    kt_map_free(&subset.ids);
    return bytes ? NULL : kt_fail(KT_BAD_INPUT, "libbpf cannot copy the functions' types from the BTF");
}

#include "model/type.h"

#include "model/source.h"

bool kt_type_load(const kt_type *type)
{
    if (atomic_load(&type->loaded))
        return true;
    struct kt_source *source = type->source;
    kt_type *loading = &source->types[type->index];
    pthread_mutex_lock(&source->lock);
    if (!loading->loaded && source->dialect->load_type(loading)) {
        kt_fact_recognise(loading);
        atomic_store(&loading->loaded, true);
    }
    pthread_mutex_unlock(&source->lock);
    return atomic_load(&type->loaded);
}

const kt_field *kt_type_field_named(const kt_type *type, struct kt_span name)
{
    /* From the end, since a type's own field hides a common one. */
    for (size_t i = type->field_count; i-- > 0;)
        if (kt_span_is(name, type->fields[i].name))
            return &type->fields[i];
    bool takes_arguments = atomic_load(&type->loaded) && type->arguments;
    return takes_arguments ? type->source->dialect->find_argument(type, name) : NULL;
}

uint32_t kt_type_id(const kt_type *type)
{
    return type->source->first_type + type->index;
}

const char *kt_type_name(const kt_type *type)
{
    return type->name;
}

const char *kt_type_system(const kt_type *type)
{
    return type->system;
}

size_t kt_type_field_count(const kt_type *type)
{
    return kt_type_load(type) ? type->field_count - type->common_count : 0;
}

const kt_field *kt_type_field(const kt_type *type, size_t index)
{
    return index < kt_type_field_count(type) ? &type->fields[type->common_count + index] : NULL;
}

const kt_field *kt_type_find_field(const kt_type *type, const char *name)
{
    return type && kt_type_load(type) ? kt_type_field_named(type, kt_span_of(name)) : NULL;
}

const char *kt_field_name(const kt_field *field)
{
    return field->name;
}

kt_kind kt_field_kind(const kt_field *field)
{
    return field->kind;
}

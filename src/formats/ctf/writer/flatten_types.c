/* Declares a type for writing, and plans the steps that flatten its events. */
#include "formats/ctf/writer/flatten.h"

#include "formats/ctf/writer/lttng.h"

struct planner {
    struct kt_out_export *export;
    struct kt_out_plan *plan;
    struct kt_ctf_field *fields; /* of the scope in hand */
    size_t count;
    uint32_t shape_bits;
};

static kt_error *add(struct planner *planner, struct kt_ctf_field declared, struct kt_out_step step)
{
    struct kt_out_plan *plan = planner->plan;
    KT_NEED(declared.name =
                kt_out_free_name(planner->export, declared.name, planner->fields, planner->count));
    step.place = (size_t)(planner->fields - plan->declared.context) + planner->count;
    bool can_misfit = step.action >= KT_OUT_ARRAY && step.action <= KT_OUT_VALUE;
    step.shape_bit = can_misfit ? planner->shape_bits : KT_OUT_SHAPE_BITS;
    planner->shape_bits += step.shape_bit < KT_OUT_SHAPE_BITS ? 2 : 0;
    planner->fields[planner->count++] = declared;
    plan->fixed_size +=
        step.action == KT_OUT_NAME ? KT_OUT_NAME_SIZE + 1 : step.size * KT_MAX(step.length, 1);
    struct kt_out_step *last = plan->step_count ? &plan->steps[plan->step_count - 1] : NULL;
    if (last && last->action == KT_OUT_COPY && step.action == KT_OUT_COPY &&
        last->offset + last->size == step.offset)
        last->size += step.size;
    else
        plan->steps[plan->step_count++] = step;
    return NULL;
}

static struct kt_ctf_field integer(const kt_field *field, bool is_signed, uint32_t size)
{
    bool is_pointer = field->declaration && strchr(field->declaration, '*');
    for (enum kt_role role = KT_FUNCTION; role <= KT_CALLER; role++)
        is_pointer |= field == field->type->fact.fields[role];
    is_pointer |= field == field->type->fact.fields[KT_FRAMES];
    return (struct kt_ctf_field){.kind = is_signed ? KT_CTF_SIGNED : KT_CTF_UNSIGNED,
                                 .bits = 8 * size,
                                 .base = is_pointer && size > 1 ? 16 : 10};
}

static kt_error *add_array(struct planner *planner, const kt_field *field, const char *name)
{
    struct kt_out_step step = {KT_OUT_VALUE, field->offset, .size = 1, .field = field};
    struct kt_ctf_field declared = {.name = name, .kind = KT_CTF_BYTES};
    if (field->kind == KT_ARRAY) {
        step.size = KT_MAX(field->item_size, 1);
        struct kt_ctf_field element = kt_out_holds_strings(field)
                                          ? (struct kt_ctf_field){.kind = KT_CTF_STRING}
                                          : integer(field, field->is_signed, step.size);
        KT_NEED(declared.members = kt_arena_copy(&planner->export->arena, &element, sizeof(element)));
        declared.member_count = 1;
    }
    declared.length = step.length = field->placement == KT_AT_OFFSET ? field->size / step.size : 0;
    if (step.length && field->big_endian == planner->export->writer->big_endian)
        step.action = KT_OUT_ARRAY;
    if (field->kind == KT_ARRAY)
        declared.kind = step.length ? KT_CTF_ARRAY : KT_CTF_SEQUENCE;
    return add(planner, declared, step);
}

static kt_error *add_field(struct planner *planner, const kt_field *field, const char *name)
{
    struct kt_out_step step = {KT_OUT_VALUE, field->offset, sizeof(uint64_t), .field = field};
    if (kt_field_is_integer(field)) {
        step.size = kt_is_integer_size(field->size) ? field->size : step.size;
        if (kt_field_is_direct(field) && field->big_endian == planner->export->writer->big_endian)
            step.action = KT_OUT_COPY;
        struct kt_ctf_field declared = integer(field, field->kind == KT_SIGNED, step.size);
        declared.name = name;
        return add(planner, declared, step);
    }
    if (field->kind == KT_STRING && field->placement == KT_AT_OFFSET && field->size == KT_OUT_NAME_SIZE)
        step.action = KT_OUT_NAME;
    if (field->kind == KT_STRING || field->kind == KT_REAL)
        return add(planner,
                   (struct kt_ctf_field){name, .kind = field->kind == KT_REAL ? KT_CTF_REAL : KT_CTF_STRING},
                   step);
    if (field->kind == KT_BYTES ||
        (field->kind == KT_ARRAY && (kt_is_integer_size(field->item_size) || kt_out_holds_strings(field))))
        return add_array(planner, field, name);
    KT_OUT_NOTICE(planner->export, "the nested field '%s' of %s is left out", field->name, field->type->name);
    return NULL;
}

static kt_error *add_lttng_field(struct planner *planner, const kt_field *field)
{
    struct kt_lttng_field lttng = kt_lttng_field(field);
    if (lttng.is_path)
        return add(planner, (struct kt_ctf_field){lttng.name, .kind = KT_CTF_STRING},
                   (struct kt_out_step){KT_OUT_HEX, .field = field});
    if (lttng.value)
        return add(planner, (struct kt_ctf_field){lttng.name, KT_CTF_SIGNED, .bits = 32},
                   (struct kt_out_step){KT_OUT_LTTNG, .size = 4, .field = field, .lttng_value = lttng.value});
    KT_TRY(add_field(planner, field, lttng.name));
    return lttng.second_name ? add_field(planner, field, lttng.second_name) : NULL;
}

/* Whether the header, the stream or the tracer's text stands for this common field. */
static bool is_written_elsewhere(const kt_field *field)
{
    return kt_span_is_among(kt_span_of(field->name), "common_type common_pid cpu_id tid procname text");
}

static kt_error *add_context(struct planner *planner, const kt_type *type)
{
    for (const kt_field *field = type->fields; field < type->fields + type->common_count; field++)
        if (!is_written_elsewhere(field))
            KT_TRY(add_field(planner, field, field->name));
    if (!type->refers_to_text)
        return NULL;
    return add(planner, (struct kt_ctf_field){"text", .kind = KT_CTF_STRING},
               (struct kt_out_step){.action = KT_OUT_TEXT});
}

static kt_error *name_type(struct kt_out_export *export, const kt_type *type,
                           struct kt_ctf_event_type_options *declared)
{
    struct kt_buffer text = {0};
    if (export->lttng_names)
        kt_lttng_put_event_name(type, &text);
    else
        kt_put_text(&text, type->name);
    declared->name = kt_arena_text(&export->arena, kt_buffer_since(&text, 0));
    declared->uri = kt_arena_format(&export->arena, "kestrace:%s", type->system ? type->system : "");
    bool is_named = !text.failed && declared->name && declared->uri;
    kt_buffer_free(&text);
    return is_named ? NULL : kt_no_memory();
}

kt_error *kt_out_plan_flattening(struct kt_out_plan *plan, const kt_type *type)
{
    struct kt_out_export *export = plan->group->export;
    struct kt_ctf_event_type_options *declared = &plan->declared;
    size_t room = 2 * type->field_count + 1;
    struct planner planner = {export, plan, .fields = KT_NEW(&export->arena, struct kt_ctf_field, room)};
    KT_NEED(planner.fields && (plan->steps = KT_NEW(&export->arena, struct kt_out_step, room)));
    plan->fixed_size = KT_OUT_HEADER_SIZE + sizeof(int32_t) + KT_TASK_NAME_SIZE;
    *declared = (struct kt_ctf_event_type_options){sizeof(*declared), .context = planner.fields};
    KT_TRY(add_context(&planner, type));
    declared->context_count = planner.count;
    declared->fields = planner.fields += planner.count;
    planner.count = 0;
    for (const kt_field *field = type->fields + type->common_count; field < type->fields + type->field_count;
         field++)
        KT_TRY(export->lttng_names ? add_lttng_field(&planner, field)
                                   : add_field(&planner, field, field->name));
    declared->field_count = planner.count;
    KT_TRY(name_type(export, type, declared));
    return kt_ctf_stream_type_add_event(plan->group->type, declared, &plan->type);
}

/* `fields` is a copy of the declared ones. Those that are absent lose their names. */
static void reshape(const struct kt_out_plan *plan, uint64_t shape, struct kt_ctf_field *fields)
{
    for (const struct kt_out_step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step->shape_bit == KT_OUT_SHAPE_BITS)
            continue;
        struct kt_ctf_field *field = &fields[step->place];
        enum kt_out_misfit misfit = shape >> step->shape_bit & 3;
        if (misfit == KT_OUT_ABSENT)
            field->name = NULL;
        else if (misfit == KT_OUT_IS_TEXT)
            *field = (struct kt_ctf_field){field->name, .kind = KT_CTF_STRING};
        else if (misfit == KT_OUT_OTHER_SIGN)
            field->kind = field->kind == KT_CTF_SIGNED ? KT_CTF_UNSIGNED : KT_CTF_SIGNED;
    }
}

static size_t drop_nameless(struct kt_ctf_field *fields, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (fields[i].name)
            fields[kept++] = fields[i];
    return kept;
}

kt_error *kt_out_type_of_shape(struct kt_out_plan *plan, uint64_t shape, const kt_ctf_event_type **type)
{
    if ((*type = kt_map_pointer(&plan->shapes, shape)))
        return NULL;
    struct kt_out_export *export = plan->group->export;
    struct kt_ctf_event_type_options declared = plan->declared;
    if (plan->group->type->events.count >= KT_TYPE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "%s: its events have more than %d different sets of fields",
                       export->source->input.name, KT_TYPE_LIMIT);
    struct kt_ctf_field *context = kt_arena_copy(
        &export->arena, declared.context, (declared.context_count + declared.field_count) * sizeof(*context));
    KT_NEED(context);
    struct kt_ctf_field *fields = context + declared.context_count;
    reshape(plan, shape, context);
    declared.context = context;
    declared.context_count = drop_nameless(context, declared.context_count);
    declared.fields = fields;
    declared.field_count = drop_nameless(fields, declared.field_count);
    KT_TRY(kt_ctf_stream_type_add_event(plan->group->type, &declared, type));
    struct kt_map_slot *slot = kt_map_insert(&plan->shapes, shape);
    KT_NEED(slot);
    slot->pointer = (void *)*type;
    return NULL;
}

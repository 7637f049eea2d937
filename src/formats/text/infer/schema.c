/* A type's fields, and its fact. */
#include "formats/text/infer/inference.h"

#define HEAD_AT(member) offsetof(struct kt_text_head, member)
#define TASKS_AT(member) (sizeof(struct kt_text_head) + offsetof(struct kt_stored_tasks, member))
#define CALL_AT(member) (sizeof(struct kt_text_head) + offsetof(struct kt_stored_call, member))
#define COMMON_LIMIT 4

struct place {
    const char *name;
    uint32_t offset, size;
};

static const struct place switch_places[] = {
    {"prev_comm", TASKS_AT(tasks[0].name), 16},    {"prev_pid", TASKS_AT(tasks[0].pid), 4},
    {"prev_prio", TASKS_AT(tasks[0].priority), 4}, {"prev_state", TASKS_AT(state), 8},
    {"next_comm", TASKS_AT(tasks[1].name), 16},    {"next_pid", TASKS_AT(tasks[1].pid), 4},
    {"next_prio", TASKS_AT(tasks[1].priority), 4}, {0},
};
static const struct place wake_places[] = {
    {"comm", TASKS_AT(tasks[0].name), 16},    {"pid", TASKS_AT(tasks[0].pid), 4},
    {"prio", TASKS_AT(tasks[0].priority), 4}, {"target_cpu", TASKS_AT(target_cpu), 4},
    {"success", TASKS_AT(success), 4},        {0},
};
static const struct place call_places[] = {{"func", CALL_AT(function), 8}, {0}};

static const struct kt_text_field of_function = {.origin = KT_FROM_FUNCTION},
                                  of_result = {.origin = KT_FROM_RESULT, .reading = KT_READ_NUMBER},
                                  of_flags = {.origin = KT_FROM_FLAGS},
                                  of_preemption = {.origin = KT_FROM_PREEMPTION},
                                  of_tgid = {.origin = KT_FROM_TGID};

static const char *declaration_of(kt_kind kind)
{
    return kind == KT_SIGNED ? "s64" : kind == KT_UNSIGNED ? "u64" : kind == KT_STRING ? "char[]" : "array";
}

static kt_field computed(const kt_type *type, const char *name, kt_kind kind,
                         const struct kt_text_field *detail)
{
    return (kt_field){.name = name,
                      .declaration = declaration_of(kind),
                      .type = type,
                      .kind = kind,
                      .placement = KT_COMPUTED,
                      .size = kind == KT_SIGNED || kind == KT_UNSIGNED ? 8 : 0,
                      .is_signed = kind == KT_SIGNED,
                      .big_endian = KT_HOST_BIG_ENDIAN,
                      .format_data = detail};
}

static kt_field direct(const kt_type *type, kt_kind kind, struct place place)
{
    kt_field field = computed(type, place.name, kind, NULL);
    field.declaration = place.size == 4 ? "int" : field.declaration;
    field.placement = KT_AT_OFFSET;
    field.offset = place.offset;
    field.size = place.size;
    return field;
}

static void add(kt_type *type, kt_field field)
{
    type->fields[type->field_count++] = field;
}

static void add_common_fields(kt_type *type, const struct kt_text_file *text)
{
    add(type, computed(type, "common_flags", KT_UNSIGNED, &of_flags));
    add(type, computed(type, "common_preempt_count", KT_UNSIGNED, &of_preemption));
    add(type, direct(type, KT_SIGNED, (struct place){"common_pid", HEAD_AT(pid), 4}));
    if (text->totals.has_tgids) {
        add(type, computed(type, "common_tgid", KT_SIGNED, &of_tgid));
        type->fields[type->field_count - 1].is_context = true;
    }
    type->common_count = type->field_count;
}

static void add_call_fields(kt_type *type, const struct kt_text_kind *kind)
{
    add(type, computed(type, "func", KT_STRING, &of_function));
    if (kind->has_results)
        add(type, computed(type, "retval", KT_SIGNED, &of_result));
    add(type, direct(type, KT_SIGNED, (struct place){"depth", CALL_AT(depth), 4}));
    if (kind->stored == KT_STORES_EXIT) {
        add(type, direct(type, KT_SIGNED, (struct place){"calltime", CALL_AT(entry_time), 8}));
        add(type, direct(type, KT_SIGNED, (struct place){"rettime", CALL_AT(exit_time), 8}));
    }
}

static bool declare_items(kt_field *array, kt_kind kind)
{
    kt_field item = computed(array->type, array->name, kind, array->format_data);
    array->item_size = item.size;
    array->member_count = 1;
    return (array->members = kt_arena_copy(&array->type->source->arena, &item, sizeof(item)));
}

static bool add_inferred(kt_type *type, const struct kt_inferred *inferred)
{
    const struct kt_text_field *detail =
        kt_arena_copy(&type->source->arena, &inferred->detail, sizeof(*detail));
    kt_field field = computed(type, inferred->name, inferred->kind, detail);
    if (!detail || (field.kind == KT_ARRAY &&
                    !declare_items(&field, detail->reading == KT_READ_FRAMES ? KT_STRING : KT_UNSIGNED)))
        return false;
    add(type, field);
    return true;
}

/* The form in which a fact has the field: a function as its address, and what is stored where it lies. */
static bool make_twin(kt_field *field, const struct place *places)
{
    const struct kt_text_field *detail = field->format_data;
    for (; places && places->name; places++) {
        if (strcmp(places->name, field->name) == 0) {
            *field = direct(field->type, places->size == 16 ? KT_STRING : KT_SIGNED, *places);
            field->format_data = detail;
            return true;
        }
    }
    if (detail && detail->reading == KT_READ_SYMBOL)
        *field = computed(field->type, field->name, KT_UNSIGNED, detail);
    return !detail || detail->reading != KT_READ_FRAMES || declare_items(field, KT_UNSIGNED);
}

static bool find_fact(kt_type *type, const struct kt_text_kind *kind)
{
    const struct place *places = kind->stored == KT_STORES_SWITCH ? switch_places
                                 : kind->stored == KT_STORES_WAKE ? wake_places
                                 : kind->stored                   ? call_places
                                                                  : NULL;
    kt_type twin = {.name = type->name,
                    .source = type->source,
                    .field_count = type->field_count,
                    .common_count = type->common_count};
    if (!(twin.fields =
              kt_arena_copy(&type->source->arena, type->fields, type->field_count * sizeof(*type->fields))))
        return false;
    for (size_t i = twin.common_count; i < twin.field_count; i++)
        if (!make_twin(&twin.fields[i], places))
            return false;
    kt_fact_recognise(&twin);
    type->fact = twin.fact;
    return true;
}

bool kt_text_load_type(kt_type *type)
{
    struct kt_text_file *text = kt_text_of(type->source);
    struct kt_text_kind *kind = type->format_data;
    struct kt_inferred inferred[KT_TEXT_FIELD_LIMIT];
    size_t count = 0;
    if (kind->stored < KT_STORES_ENTRY && !kt_text_infer(text, kind, inferred, &count))
        return false;
    kt_field task = direct(type, KT_STRING, (struct place){"common_comm", HEAD_AT(task), 16});
    type->field_count = 0;
    type->fields = KT_NEW(&type->source->arena, kt_field, COMMON_LIMIT + KT_MAX(count, 5));
    if (!type->fields || (type->names_own_task &&
                          !(type->task_name = kt_arena_copy(&type->source->arena, &task, sizeof(task)))))
        return false;
    type->self_named = kind->is_self_named;
    type->refers_to_text = true;
    add_common_fields(type, text);
    if (kind->stored >= KT_STORES_ENTRY)
        add_call_fields(type, kind);
    for (size_t i = 0; i < count; i++)
        if (!add_inferred(type, &inferred[i]))
            return false;
    return kt_fact_expected(type) == KT_FACT_NONE || find_fact(type, kind);
}

/* A type's fields, and its fact. */
#include "formats/text/infer/inference.h"
#include "formats/text/infer/samples.h"
#include "formats/text/infer/splitter.h"

#define HEAD_AT(member) offsetof(struct kt_text_head, member)
#define TASKS_AT(member) (sizeof(struct kt_text_head) + offsetof(struct kt_stored_tasks, member))
#define CALL_AT(member) (sizeof(struct kt_text_head) + offsetof(struct kt_stored_call, member))
#define COMMON_LIMIT 6
#define CALL_FIELD_LIMIT 5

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
                                  of_arguments = {.origin = KT_FROM_ARGUMENTS},
                                  of_caller = {.origin = KT_FROM_CALLER},
                                  of_kernel_stack = {.origin = KT_FROM_KERNEL_STACK,
                                                     .reading = KT_READ_PERF_FRAMES},
                                  of_user_stack = {.origin = KT_FROM_USER_STACK,
                                                   .reading = KT_READ_PERF_FRAMES},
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

static bool declare_items(kt_field *array, kt_kind kind)
{
    kt_field item = computed(array->type, array->name, kind, array->format_data);
    array->item_size = item.size;
    array->member_count = 1;
    return (array->members = kt_arena_copy(&array->type->source->arena, &item, sizeof(item)));
}

static bool add_stack(kt_type *type, const char *name, const struct kt_text_field *detail)
{
    kt_field field = computed(type, name, KT_ARRAY, detail);
    field.is_context = true;
    add(type, field);
    return declare_items(&type->fields[type->field_count - 1], KT_STRING);
}

static bool add_common_fields(kt_type *type, const struct kt_text_file *text, const struct kt_text_kind *kind)
{
    add(type, computed(type, "common_flags", KT_UNSIGNED, &of_flags));
    add(type, computed(type, "common_preempt_count", KT_UNSIGNED, &of_preemption));
    add(type, direct(type, KT_SIGNED, (struct place){"common_pid", HEAD_AT(pid), 4}));
    if (text->totals.has_tgids)
        add(type, computed(type, "common_tgid", KT_SIGNED, &of_tgid));
    /* A sample with no call chain still says what was running. */
    bool has_stacks = kind->traits.is_sample || (kind->traits.is_perf && text->totals.has_stacks);
    if (has_stacks && !(add_stack(type, "callstack_kernel", &of_kernel_stack) &&
                        add_stack(type, "callstack_user", &of_user_stack)))
        return false;
    type->common_count = type->field_count;
    return true;
}

static void add_call_fields(kt_type *type, const struct kt_text_kind *kind)
{
    add(type, computed(type, "func", KT_STRING, &of_function));
    if (kind->traits.has_results)
        add(type, computed(type, "retval", KT_SIGNED, &of_result));
    if (kind->traits.has_arguments)
        add(type, computed(type, "args", KT_STRING, &of_arguments));
    if (kind->traits.has_callers)
        add(type, computed(type, "retaddr", KT_STRING, &of_caller));
    add(type, direct(type, KT_SIGNED, (struct place){"depth", CALL_AT(depth), 4}));
    if (kind->stored == KT_STORES_EXIT) {
        add(type, direct(type, KT_SIGNED, (struct place){"calltime", CALL_AT(entry_time), 8}));
        add(type, direct(type, KT_SIGNED, (struct place){"rettime", CALL_AT(exit_time), 8}));
    }
}

/* Where the field is stored in a payload, or NULL. */
static const struct place *find_place(const struct kt_text_kind *kind, const char *name)
{
    const struct place *place = kind->stored == KT_STORES_SWITCH ? switch_places
                                : kind->stored == KT_STORES_WAKE ? wake_places
                                : kind->stored                   ? call_places
                                                                 : NULL;
    while (place && place->name && strcmp(place->name, name) != 0)
        place++;
    return place && place->name ? place : NULL;
}

static void use_place(kt_field *field, const struct place *place)
{
    const void *detail = field->format_data;
    *field = direct(field->type, place->size == 16 ? KT_STRING : KT_SIGNED, *place);
    field->format_data = detail;
}

static bool add_inferred(kt_type *type, const struct kt_inferred *inferred, struct kt_text_field *detail)
{
    kt_field field = computed(type, inferred->name, inferred->kind, detail);
    const struct place *place = find_place(type->format_data, field.name);
    /* A name is stored only as far as most kernels keep it. */
    if (place && place->size < 16)
        use_place(&field, place);
    else if (place && field.kind == KT_STRING)
        detail->name_at = (uint8_t)place->offset;
    if (field.kind == KT_ARRAY &&
        !declare_items(&field, detail->reading == KT_READ_FRAMES ? KT_STRING : KT_UNSIGNED))
        return false;
    add(type, field);
    if (field.kind != KT_ARRAY || detail->reading != KT_READ_HEX_LIST)
        return true;
    field.placement = KT_TO_END;
    return (detail->as_stored = kt_arena_copy(&type->source->arena, &field, sizeof(field)));
}

/* The form in which a fact has the field: a function as its address, and what is stored where it lies. */
static bool make_twin(kt_field *field, const struct kt_text_kind *kind)
{
    const struct kt_text_field *detail = field->format_data;
    const struct place *place = find_place(kind, field->name);
    if (place)
        use_place(field, place);
    else if (detail && detail->reading == KT_READ_SYMBOL)
        *field = computed(field->type, field->name, KT_UNSIGNED, detail);
    return !detail || detail->reading != KT_READ_FRAMES || declare_items(field, KT_UNSIGNED);
}

static bool find_fact(kt_type *type, const struct kt_text_kind *kind)
{
    kt_type twin = {.name = type->name,
                    .source = type->source,
                    .field_count = type->field_count,
                    .common_count = type->common_count};
    if (!(twin.fields =
              kt_arena_copy(&type->source->arena, type->fields, type->field_count * sizeof(*type->fields))))
        return false;
    for (size_t i = twin.common_count; i < twin.field_count; i++)
        if (!make_twin(&twin.fields[i], kind))
            return false;
    kt_fact_recognise(&twin);
    type->fact = twin.fact;
    for (enum kt_role role = 0; role < KT_ROLE_COUNT; role++) {
        const kt_field *field = type->fact.fields[role];
        const struct kt_text_field *detail = field ? field->format_data : NULL;
        if (detail && detail->origin == KT_FROM_TEXT && detail->is_usual &&
            detail->reading != KT_READ_SYMBOL && kt_field_is_integer(field))
            kind->splitter->fields[detail->index].is_needed = true;
    }
    return true;
}

static void mark_as_sample(kt_type *type)
{
    const kt_field *period = kt_type_field_named(type, kt_span_of("period"));
    bool is_time = period && kt_field_is_integer(period) &&
                   kt_span_is_among(kt_span_of(type->name), "cpu-clock task-clock");
    type->fact = (struct kt_fact){.kind = KT_FACT_SAMPLE, .fields[KT_DURATION] = is_time ? period : NULL};
}

static int compare_offsets(const void *a, const void *b)
{
    return KT_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* The events' own texts, in the order of the file. They go to `arena`. NULL if memory ran out. */
static struct kt_span *read_samples(const struct kt_text_file *text, struct kt_text_kind *kind,
                                    struct kt_arena *arena, size_t *count)
{
    struct kt_span *lines = KT_NEW(arena, struct kt_span, kind->samples.count + 1);
    struct kt_sample sample = {0};
    KT_SORT(&kind->samples, compare_offsets);
    for (size_t i = *count = 0; lines && i < kind->samples.count; i++) {
        kt_error *error = kt_sample_read(text, kind->samples.items[i], &sample);
        if (error && !sample.bytes.failed)
            kt_notice(text->source->notices, KT_DAMAGE, "%s", kt_error_message(error));
        kt_error_free(error);
        const char *copy = sample.text.data ? kt_arena_text(arena, sample.text) : NULL;
        if (copy)
            lines[(*count)++] = (struct kt_span){copy, sample.text.size};
        else if (sample.text.data || sample.bytes.failed)
            lines = NULL;
    }
    kt_error *error = kt_sample_finish(text, &sample);
    if (error) {
        kt_notice(text->source->notices, KT_DAMAGE, "%s", kt_error_message(error));
        *count = 0;
    }
    kt_error_free(error);
    return lines;
}

static bool infer_fields(const struct kt_text_file *text, struct kt_text_kind *kind,
                         struct kt_inferred *inferred, size_t *count)
{
    struct kt_arena arena = {0};
    size_t line_count;
    const struct kt_span *lines = read_samples(text, kind, &arena, &line_count);
    bool has_memory = lines && kt_text_infer(text, kind, lines, line_count, inferred, count) &&
                      (kind->splitter = kt_splitter_create(&text->source->arena, kind, inferred, *count)) &&
                      kt_splitter_learn(&text->source->arena, kind->splitter, lines, line_count);
    kt_arena_free(&arena);
    return has_memory;
}

bool kt_text_load_type(kt_type *type)
{
    struct kt_text_file *text = kt_text_of(type->source);
    struct kt_text_kind *kind = type->format_data;
    struct kt_inferred inferred[KT_TEXT_FIELD_LIMIT];
    size_t count = 0;
    if (kind->stored < KT_STORES_ENTRY && !infer_fields(text, kind, inferred, &count))
        return false;
    kt_field task = direct(type, KT_STRING, (struct place){"common_comm", HEAD_AT(task), 16});
    type->field_count = 0;
    type->fields = KT_NEW(&type->source->arena, kt_field, COMMON_LIMIT + KT_MAX(count, CALL_FIELD_LIMIT));
    if (!type->fields ||
        (type->names_own_task &&
         !(type->task_name = kt_arena_copy(&type->source->arena, &task, sizeof(task)))) ||
        !add_common_fields(type, text, kind))
        return false;
    type->self_named = kind->traits.is_self_named;
    type->refers_to_text = true;
    if (kind->stored >= KT_STORES_ENTRY)
        add_call_fields(type, kind);
    for (size_t i = 0; i < count; i++)
        if (!add_inferred(type, &inferred[i], &kind->splitter->fields[i]))
            return false;
    if (kind->traits.is_sample)
        mark_as_sample(type);
    return kind->traits.is_sample || kt_fact_expected(type) == KT_FACT_NONE || find_fact(type, kind);
}

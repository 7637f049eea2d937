#include "formats/ctf/writer/export.h"

#include "formats/ctf/ctf.h"

#include <inttypes.h>
#include <stdio.h>

#define OWN_PREFIX "kestrace_"

const struct kt_ctf_field kt_out_task_fields[2] = {{.name = "tid", .kind = KT_CTF_SIGNED, .bits = 32},
                                                   {.name = "procname", .kind = KT_CTF_STRING}};

static bool is_taken(const char *name, const struct kt_ctf_field *taken, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(taken[i].name, name) == 0)
            return true;
    return false;
}

const char *kt_out_free_name(struct kt_out_export *export, const char *name, const struct kt_ctf_field *taken,
                             size_t taken_count)
{
    bool is_tsdl = export->writer->is_tsdl;
    if ((is_tsdl ? kt_out_is_word(name) : *name) && !is_taken(name, taken, taken_count))
        return name;
    size_t size = strlen(name);
    char *made = kt_arena_alloc(&export->arena, size + KT_NUMBER_MAX, 1);
    if (!made)
        return NULL;
    for (size_t i = 0; i < size; i++)
        made[i] = !is_tsdl || kt_is_word(name[i]) ? name[i] : '_';
    for (size_t number = 2; !*made || is_taken(made, taken, taken_count); number++)
        snprintf(made + size, KT_NUMBER_MAX, "_%zu", number);
    KT_OUT_NOTICE(export, "the field '%s' is written as '%s'", name, made);
    return made;
}

static kt_error *set_if_known(kt_ctf_writer *writer, const char *name, const char *text)
{
    return text ? kt_ctf_writer_set_text(writer, name, text) : NULL;
}

static kt_error *describe_recording(const struct kt_out_export *export)
{
    kt_ctf_writer *writer = export->writer;
    KT_TRY(kt_ctf_writer_set_text(writer, "domain", "kernel"));
    KT_TRY(kt_ctf_writer_set_text(writer, "tracer_name", export->lttng_names ? "lttng-modules" : "kestrace"));
    /* The one version whose names both Trace Compass and lttng-analyses know. */
    if (export->lttng_names) {
        KT_TRY(kt_ctf_writer_set_number(writer, "tracer_major", 2));
        KT_TRY(kt_ctf_writer_set_number(writer, "tracer_minor", 6));
        KT_TRY(kt_ctf_writer_set_number(writer, "tracer_patchlevel", 0));
    }
    KT_TRY(set_if_known(writer, "hostname", export->source->host));
    KT_TRY(set_if_known(writer, "kernel_release", export->source->kernel));
    return set_if_known(writer, "architecture", export->source->architecture);
}

static kt_error *copy_environment(const struct kt_out_export *export)
{
    for (size_t i = 0; i < export->schema->environment.count; i++) {
        const struct kt_ctf_setting *setting = &export->schema->environment.items[i];
        if (kt_span_starts(kt_span_of(setting->name), OWN_PREFIX))
            continue;
        if (export->writer->is_tsdl ? !kt_out_is_identifier(setting->name) : !*setting->name)
            KT_OUT_NOTICE(export, "the environment's entry '%s' is left out, as CTF 1.8 cannot spell it",
                          setting->name);
        else if (setting->text)
            KT_TRY(kt_ctf_writer_set_text(export->writer, setting->name, setting->text));
        else
            KT_TRY(kt_ctf_writer_set_number(export->writer, setting->name, setting->number));
    }
    return NULL;
}

/* Frees the text. */
static kt_error *set_made_text(kt_ctf_writer *writer, const char *name, struct kt_buffer *text)
{
    const char *made = kt_buffer_text(text);
    kt_error *error = text->failed ? kt_no_memory()
                      : *made      ? kt_ctf_writer_set_text(writer, name, made)
                                   : NULL;
    kt_buffer_free(text);
    return error;
}

/* Each source of a series has a folder of its own in each piece. */
static kt_error *describe_piece(const struct kt_out_export *export)
{
    struct kt_piece_place place = export->setup->piece;
    struct kt_buffer text = {0};
    place.of += place.of ? 2 * (uint64_t) export->source->index : 0;
    kt_put_piece_place(&text, &place);
    return set_made_text(export->writer, OWN_PREFIX "piece", &text);
}

static bool setting_starts(const struct kt_ctf_schema *schema, const char *name, const char *start)
{
    const char *text = kt_ctf_setting_text(schema, name);
    return text && kt_span_starts(kt_span_of(text), start);
}

kt_error *kt_out_export_open(struct kt_out_export *export, const char *folder, unsigned version)
{
    const struct kt_source *source = export->source;
    const struct kt_ctf_schema *schema = kt_ctf_schema_of(source);
    export->lttng_names =
        export->setup->options.lttng_names && (!schema || (setting_starts(schema, "domain", "kernel") &&
                                                           !setting_starts(schema, "tracer_name", "lttng")));
    export->schema = export->lttng_names ? NULL : schema;
    /* With no UUID, the same input always gives the same bytes. */
    struct kt_ctf_options options = {sizeof(options), version,
                                     source->big_endian ? KT_CTF_BIG_ENDIAN : KT_CTF_LITTLE_ENDIAN,
                                     (const uint8_t[KT_OUT_UUID_SIZE]){0}, .in_place = true};
    KT_TRY(kt_ctf_writer_create(folder, &options, &export->writer));
    kt_ctf_writer *writer = export->writer;
    /* Messages name the result, not its draft. */
    free(writer->folder.path);
    KT_NEED(writer->folder.path = strdup(export->setup->name));
    const kt_ctf_clock *clock;
    struct kt_ctf_clock_options clock_options = {sizeof(clock_options),
                                                 .name = export->lttng_names ? "monotonic" : NULL};
    KT_TRY(kt_ctf_writer_add_clock(writer, &clock_options, &clock));
    KT_TRY(export->schema ? copy_environment(export) : describe_recording(export));
    KT_TRY(kt_ctf_writer_set_number(writer, OWN_PREFIX "layout", 1));
    if (source->word_size)
        KT_TRY(kt_ctf_writer_set_number(writer, OWN_PREFIX "word_size", source->word_size));
    KT_TRY(describe_piece(export));
    if (!schema)
        KT_OUT_NOTICE(export,
                      "CTF has no print formats: events keep their fields, but not the tracer's text");
    return NULL;
}

static kt_error *describe_buffer(const struct kt_out_group *group)
{
    kt_ctf_writer *writer = group->export->writer;
    const struct kt_buffer_info *buffer = &group->export->source->buffers.items[group->buffer];
    char name[48];
    snprintf(name, sizeof(name), OWN_PREFIX "buffer_%" PRIu32, group->type->id);
    KT_TRY(kt_ctf_writer_set_text(writer, name, buffer->name));
    snprintf(name, sizeof(name), OWN_PREFIX "clock_%" PRIu32, group->type->id);
    KT_TRY(set_if_known(writer, name, buffer->clock));
    struct kt_buffer scope = {0};
    kt_put_scope(&scope, &group->export->setup->scopes[group->export->source->first_buffer + group->buffer]);
    snprintf(name, sizeof(name), OWN_PREFIX "scope_%" PRIu32, group->type->id);
    KT_TRY(set_made_text(writer, name, &scope));
    if (!buffer->counts_ticks)
        return NULL;
    KT_OUT_NOTICE(group->export,
                  "the clock '%s' has no known rate: other readers will show its ticks as nanoseconds",
                  buffer->clock);
    snprintf(name, sizeof(name), OWN_PREFIX "ticks_%" PRIu32, group->type->id);
    return kt_ctf_writer_set_number(writer, name, 1);
}

static kt_error *declare_group(struct kt_out_group *group)
{
    static const struct kt_ctf_field cpu = {.name = "cpu_id", .bits = 32};
    struct kt_out_export *export = group->export;
    struct kt_ctf_stream_type_options options = {.size = sizeof(options),
                                                 .packet_fields = &cpu,
                                                 .packet_field_count = group->has_cpu,
                                                 .context = kt_out_task_fields,
                                                 .context_count = KT_COUNT(kt_out_task_fields)};
    if (group->class)
        KT_TRY(kt_out_plan_copied_stream(group, &options));
    KT_NEED(group->plans = KT_NEW(&export->arena, _Atomic(struct kt_out_plan *), export->source->type_count));
    KT_TRY(kt_ctf_writer_add_stream_type(export->writer, &options, &group->type));
    return describe_buffer(group);
}

kt_error *kt_out_export_group(struct kt_out_export *export, const struct kt_stream *stream,
                              const struct kt_ctf_stream_class *class, struct kt_out_group **group)
{
    struct kt_out_group wanted = {
        .export = export, .buffer = stream->buffer, .has_cpu = stream->cpu >= 0, .class = class};
    for (size_t i = 0; i < export->groups.count; i++) {
        *group = export->groups.items[i];
        if ((*group)->buffer == wanted.buffer && (*group)->has_cpu == wanted.has_cpu &&
            (*group)->class == wanted.class)
            return NULL;
    }
    KT_NEED((*group = kt_arena_copy(&export->arena, &wanted, sizeof(wanted))) &&
            KT_PUSH(&export->groups, *group));
    return declare_group(*group);
}

kt_error *kt_out_export_plan(struct kt_out_group *group, const kt_type *type)
{
    static const enum kt_role roles[] = {KT_FUNCTION, KT_CALLER, KT_FRAMES};
    struct kt_out_plan *plan = KT_NEW(&group->export->arena, struct kt_out_plan, 1);
    KT_NEED(plan);
    plan->group = group;
    size_t count = 0;
    for (size_t i = 0; i < KT_COUNT(roles) && type->source->dialect->find_symbol; i++) {
        /* A text trace gives its facts stand-ins, for fields that are written as names. */
        const kt_field *field = type->fact.fields[roles[i]];
        if (field && field->kind != KT_STRING && field == kt_type_field_named(type, kt_span_of(field->name)))
            plan->addresses[count++] = field;
    }
    const kt_field *stack = type->fact.kernel_stack;
    if (stack && type->source->dialect->find_symbol && stack->member_count &&
        stack->members->kind != KT_STRING)
        plan->addresses[count] = stack;
    if (type->fact.user_stack && type->source->dialect->find_user_symbol)
        KT_OUT_NOTICE(
            group->export,
            "user stacks keep their addresses, but not their functions' names, as they would in a trace.dat");
    kt_error *error = group->class ? kt_out_plan_copy(plan, type) : kt_out_plan_flattening(plan, type);
    /* Other threads use it as soon as they see it. */
    if (error)
        kt_map_free(&plan->remedies);
    else
        group->plans[type->index] = plan;
    return error;
}

kt_error *kt_out_export_add_symbol(struct kt_out_export *export, uint64_t address)
{
    struct kt_symbol symbol;
    if (export->source->dialect->find_symbol(export->source, address, &symbol))
        KT_NEED(kt_map_insert(&export->symbols, address - symbol.offset));
    return NULL;
}

static int compare_addresses(const void *a, const void *b)
{
    return KT_COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static kt_error *list_symbols(const struct kt_out_export *export)
{
    KT_VECTOR(uint64_t) starts = {0};
    KT_NEED(KT_RESERVE(&starts, export->symbols.count));
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&export->symbols, slot));)
        starts.items[starts.count++] = slot->key;
    KT_SORT(&starts, compare_addresses);
    struct kt_buffer text = {0};
    for (size_t i = 0; i < starts.count; i++) {
        struct kt_symbol symbol;
        if (!export->source->dialect->find_symbol(export->source, starts.items[i], &symbol))
            continue;
        kt_put_format(&text, "%" PRIx64 " %" PRIx64 " ", starts.items[i], symbol.size);
        kt_put_span(&text, symbol.name);
        kt_put_text(&text, symbol.module.size ? " " : "");
        kt_put_span(&text, symbol.module);
        kt_put_char(&text, '\n');
    }
    const char *lines = kt_buffer_text(&text);
    kt_error *error =
        text.failed ? kt_no_memory() : kt_ctf_writer_set_text(export->writer, OWN_PREFIX "symbols", lines);
    kt_buffer_free(&text);
    free(starts.items);
    return error;
}

kt_error *kt_out_export_finish(struct kt_out_export *export, int64_t origin, bool is_unix_time)
{
    struct kt_ctf_clock_options *clock = &export->writer->clocks.items[0]->is;
    clock->offset_seconds = origin;
    clock->is_unix_time = is_unix_time;
    if (export->source->dropped)
        KT_TRY(kt_ctf_writer_set_number(export->writer, OWN_PREFIX "dropped",
                                        (int64_t) export->source->dropped));
    if (export->symbols.count)
        KT_TRY(list_symbols(export));
    return kt_ctf_writer_finish(export->writer);
}

void kt_out_export_free(struct kt_out_export *export)
{
    kt_ctf_writer_close(export->writer);
    for (size_t i = 0; i < export->groups.count; i++) {
        _Atomic(struct kt_out_plan *) *plans = export->groups.items[i]->plans;
        for (size_t type = 0; plans && type < export->source->type_count; type++)
            if (plans[type]) {
                kt_map_free(&plans[type]->shapes);
                kt_map_free(&plans[type]->remedies);
            }
    }
    kt_arena_free(&export->arena);
    free(export->groups.items);
    kt_map_free(&export->symbols);
}

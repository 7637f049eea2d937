#include "cli/commands/formats.h"
#include "cli/cli.h"
#include "cli/output.h"

#include "base/text/escape.h"
#include "base/text/json.h"

enum { JSON = FIRST_OWN_OPTION };

struct settings {
    bool as_json;
};

static const struct kt_option options[] = {
    {JSON, "json", NULL, "a list with an object for each type"},
    {0},
};

static const char *const kind_names[] = {
    [KT_ABSENT] = "absent", [KT_SIGNED] = "signed", [KT_UNSIGNED] = "unsigned", [KT_REAL] = "real",
    [KT_STRING] = "string", [KT_BYTES] = "bytes",   [KT_ARRAY] = "array",       [KT_STRUCT] = "struct",
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    (void)argument;
    ((struct settings *)invocation->settings)->as_json |= option == JSON;
    return NULL;
}

static struct kt_span print_format_of(const kt_type *type, const char **problem)
{
    const struct kt_dialect *dialect = type->source->dialect;
    *problem = NULL;
    return dialect->print_format ? dialect->print_format(type, problem) : kt_span_of("");
}

void put_type_as_text(const kt_type *type, bool names_source, struct kt_buffer *out)
{
    size_t start = out->size;
    const char *problem;
    int widest = 0;
    kt_put_format(out, "%s%s%s (id %u%s%s)\n", type->system ? type->system : "", type->system ? ":" : "",
                  type->name, type->native_id, names_source ? " in " : "",
                  names_source ? type->source->input.name : "");
    for (size_t i = 0; i < kt_type_field_count(type); i++)
        widest = KT_MAX(widest, (int)strlen(kt_type_field(type, i)->name));
    for (size_t i = 0; i < kt_type_field_count(type); i++) {
        const kt_field *field = kt_type_field(type, i);
        kt_put_format(out, "    %-*s  %-8s  %s\n", widest, field->name, kind_names[field->kind],
                      field->declaration);
    }
    print_format_of(type, &problem);
    if (problem)
        kt_put_format(out, "    (its print format cannot be used: %s)\n", problem);
    kt_escape_controls(out, start);
}

static void put_json_field(const kt_field *field, struct kt_buffer *out)
{
    kt_put_text(out, "{\"name\":");
    kt_put_json_text(out, field->name);
    kt_put_json_member(out, "kind", kind_names[field->kind]);
    kt_put_json_member(out, "type", field->declaration);
    if (field->placement != KT_COMPUTED)
        kt_put_format(out, ",\"offset\":%u,\"size\":%u", field->offset, field->size);
    kt_put_char(out, '}');
}

void put_type_as_json(const kt_type *type, struct kt_buffer *out)
{
    const char *problem;
    kt_put_text(out, "{\"name\":");
    kt_put_json_text(out, type->name);
    kt_put_json_member(out, "system", type->system);
    kt_put_json_member(out, "source", type->source->input.name);
    kt_put_format(out, ",\"id\":%u,\"fields\":[", type->native_id);
    for (size_t i = 0; i < kt_type_field_count(type); i++) {
        kt_put_text(out, i ? "," : "");
        put_json_field(kt_type_field(type, i), out);
    }
    kt_put_text(out, "],\"print_format\":");
    kt_put_json_string(out, print_format_of(type, &problem));
    kt_put_json_member(out, "print_problem", problem);
    kt_put_char(out, '}');
}

static int compare_types(const void *a, const void *b)
{
    const kt_type *x = *(const kt_type *const *)a, *y = *(const kt_type *const *)b;
    int order = strcmp(x->system ? x->system : "", y->system ? y->system : "");
    order = order ? order : strcmp(x->name, y->name);
    return order ? order : KT_COMPARE(kt_type_id(x), kt_type_id(y));
}

static kt_error *run(struct invocation *invocation)
{
    const kt_trace *trace = invocation->trace;
    bool as_json = ((const struct settings *)invocation->settings)->as_json;
    KT_VECTOR(const kt_type *) types = {0};
    struct kt_buffer text = {0};
    for (size_t id = 0; id < trace->type_count; id++) {
        const kt_type *type = kt_trace_type(trace, id);
        if (!type->is_stand_in && kt_selection_verdict(invocation->results.selection, type) != KT_DROP)
            text.failed |= !kt_type_load(type) || !KT_PUSH(&types, type);
    }
    KT_SORT(&types, compare_types);
    kt_put_text(&text, as_json ? "[" : "");
    for (size_t i = 0; i < types.count; i++) {
        kt_put_text(&text, !as_json ? "" : i ? ",\n" : "\n");
        if (as_json)
            put_type_as_json(types.items[i], &text);
        else
            put_type_as_text(types.items[i], trace->source_count > 1, &text);
    }
    kt_put_text(&text, as_json ? "\n]\n" : "");
    free((void *)types.items);
    return output_flush(invocation->output, &text);
}

const struct command formats_command = {
    .name = "formats",
    .summary = "list the event types and their fields",
    .about = "Lists the event types that a trace declares, and their fields. -e and -F choose among them; "
             "'info' tells which ones occur.",
    .options = {options},
    .examples = "kestrace formats trace.dat -e sched_switch\n"
                "kestrace formats trace.dat -e 'irq:*' --json\n",
    .selects = true,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .run = run,
};

#include "base/text/escape.h"
#include "cli/cli.h"
#include "cli/commands/formats.h"
#include "cli/output.h"
#include "record/kernel/kernel.h"

enum { FIELDS = FIRST_OWN_OPTION, JSON };

struct settings {
    bool only_tracers, only_events, with_fields, as_json;
    struct kt_buffer text;
    kt_kernel *kernel;
};

static const struct kt_option options[] = {
    {'t', "tracers", NULL, "only the tracers"},
    {'e', "events", NULL, "only the events"},
    {FIELDS, "fields", NULL, "the fields of every event"},
    {JSON, "json", NULL, "{\"tracers\": [...], \"events\": [...]}, with fields as for 'formats --json'"},
    {0},
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    (void)argument;
    settings->only_tracers |= option == 't';
    settings->only_events |= option == 'e';
    settings->with_fields |= option == FIELDS;
    settings->as_json |= option == JSON;
    return NULL;
}

static void put_tracers(const struct settings *settings, const char *indent, struct kt_buffer *out)
{
    const char *tracer;
    for (size_t i = 0; (tracer = kt_kernel_tracer(settings->kernel, i)); i++) {
        kt_put_text(out, !settings->as_json ? indent : i ? "," : "");
        (settings->as_json ? kt_put_json_string : kt_put_one_line)(out, kt_span_of(tracer));
        kt_put_text(out, settings->as_json ? "" : "\n");
    }
}

static kt_error *put_events(const struct settings *settings, const char *indent, struct kt_buffer *out)
{
    const char *name, *separator = "\n";
    for (size_t i = 0; (name = kt_kernel_event(settings->kernel, i)); i++) {
        const kt_type *type;
        if (!settings->kernel->offered.events.items[i].is_named)
            continue;
        if (!settings->with_fields && !settings->as_json) {
            kt_put_text(out, indent);
            kt_put_one_line(out, kt_span_of(name));
            kt_put_char(out, '\n');
            continue;
        }
        KT_TRY(kt_kernel_event_type(settings->kernel, i, &type));
        if (settings->as_json) {
            kt_put_text(out, separator);
            put_type_as_json(type, out);
        } else {
            put_type_as_text(type, false, out);
        }
        separator = ",\n";
    }
    return NULL;
}

static kt_error *put_all(struct settings *settings, struct kt_buffer *out)
{
    bool tracers = settings->only_tracers || !settings->only_events,
         events = settings->only_events || !settings->only_tracers;
    bool titled = tracers && events && !settings->as_json;
    kt_put_text(out, settings->as_json ? "{\"tracers\":[" : titled ? "tracers:\n" : "");
    if (tracers)
        put_tracers(settings, titled ? "    " : "", out);
    kt_put_text(out, settings->as_json ? "],\"events\":[" : titled ? "events:\n" : "");
    if (events)
        KT_TRY(put_events(settings, titled ? "    " : "", out));
    kt_put_text(out, settings->as_json ? "\n]}\n" : "");
    return NULL;
}

static kt_error *run(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    struct kt_buffer *text = &settings->text;
    for (size_t i = 0; i < invocation->inputs.count; i++)
        kt_put_format(text, "%s%s", i ? "," : "", invocation->inputs.items[i].path);
    settings->only_events |= invocation->inputs.count || settings->with_fields;
    settings->with_fields |= invocation->inputs.count;
    KT_TRY(kt_kernel_open(NULL, &settings->kernel));
    KT_TRY(kt_event_list_match(&settings->kernel->offered, text->size ? kt_buffer_text(text) : "all",
                               !text->size));
    text->size = 0;
    KT_TRY(put_all(settings, text));
    return output_flush(invocation->output, text);
}

static void clean_up(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    kt_kernel_close(settings->kernel);
    kt_buffer_free(&settings->text);
}

const struct command list_command = {
    .name = "list",
    .summary = "list the running kernel's tracers, events and fields",
    .about = "Lists the running kernel's tracers and events. Events that are named, as for record -e, come "
             "with their fields.",
    .options = {options},
    .examples = "kestrace list -t\n"
                "kestrace list sched_switch 'irq:*'\n",
    .operands = "[EVENT...]",
    .opening = OPENS_NOTHING,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .run = run,
    .clean_up = clean_up,
};

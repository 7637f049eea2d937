#include "cli/recording.h"
#include "record/recorder.h"

enum { FORMATS_ONLY = FIRST_OWN_OPTION };

struct settings {
    struct recording recording;
    struct kt_extraction extraction;
    const char *path;
};

static const char help[] =
    "Saves what the kernel's buffers hold now, or a latency tracer's report of its worst case. The events are\n"
    "taken out of the buffer; no setting changes.\n\n"
    "  -o, --output FILE    trace.dat by default. To - or a pipe or device it writes a journal\n"
    "  -B, --buffer NAME    this instance, or 'top', in place of the main buffer; repeatable\n"
    "  -a, --all            the main buffer and every instance\n"
    "  -s, --snapshot       their snapshot buffers\n"
    "      --formats-only   no events, but all the formats, symbols and task names, for --formats\n\n"
    "Examples:\n"
    "  kestrace extract -o boot.dat\n"
    "  kestrace extract -B wifi --snapshot\n"
    "  kestrace extract --formats-only -o formats.dat\n";

static const struct option options[] = {
    {"output", required_argument, NULL, 'o'},
    {"buffer", required_argument, NULL, 'B'},
    {"all", no_argument, NULL, 'a'},
    {"snapshot", no_argument, NULL, 's'},
    {"formats-only", no_argument, NULL, FORMATS_ONLY},
    {0},
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    struct kt_extraction *extraction = &settings->extraction;
    settings->path = option == 'o' ? argument : settings->path;
    extraction->all |= option == 'a';
    extraction->snapshot |= option == 's';
    extraction->formats_only |= option == FORMATS_ONLY;
    if (option != 'B')
        return NULL;
    /* For its checks of the name. */
    KT_TRY(kt_request_add(&settings->recording.request, KT_OPTION_INSTANCE, argument));
    KT_NEED(KT_PUSH(&extraction->instances, argument));
    return NULL;
}

static kt_error *run(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    struct kt_control *control;
    if (invocation->inputs.count)
        return kt_fail(KT_BAD_USAGE, "extract takes no '%s'; -o names its file",
                       invocation->inputs.items[0].path);
    KT_TRY(begin_recording(invocation, false, &control));
    return kt_extract(&settings->extraction, settings->path ? settings->path : "trace.dat", control);
}

static void clean_up(struct invocation *invocation)
{
    free((void *)((struct settings *)invocation->settings)->extraction.instances.items);
    end_recording(invocation);
}

const struct command extract_command = {
    .name = "extract",
    .summary = "save what the kernel's buffers hold now",
    .help = help,
    .operands = "",
    .opening = OPENS_NOTHING,
    .short_options = "o:B:as",
    .long_options = options,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .run = run,
    .clean_up = clean_up,
};

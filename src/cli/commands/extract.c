#include "cli/recording.h"
#include "record/recorder.h"

enum { FORMATS_ONLY = KT_RECORD_OPTIONS_END };

struct settings {
    struct kt_recording recording;
    struct kt_extraction extraction;
    const char *path;
};

static const struct kt_option options[] = {
    {'o', "output", "FILE",
     "trace.dat by default; an earlier one becomes FILE.old. To - or a pipe or device it writes a journal"},
    {'B', "buffer", "NAME", "this instance, or 'top', in place of the main buffer; repeatable"},
    {'a', "all", NULL, "the main buffer and every instance"},
    {'s', "snapshot", NULL, "their snapshot buffers"},
    {FORMATS_ONLY, "formats-only", NULL,
     "no events, but all the formats, symbols and task names, for --formats"},
    {KT_RECORD_FORCE, "force", NULL, "replace a file that is no recording"},
    {'q', "quiet", NULL, "tell only of what goes wrong"},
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
    extraction->forces |= option == KT_RECORD_FORCE;
    if (option != 'B')
        return option == 'q' ? handle_recording_option(invocation, option, argument) : NULL;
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
    .about = "Saves what the kernel's buffers hold now, or a latency tracer's report of its worst case. "
             "The events are taken out of the buffer; no setting changes.",
    .options = {options},
    .examples = "kestrace extract -o boot.dat\n"
                "kestrace extract -B wifi --snapshot\n"
                "kestrace extract --formats-only -o formats.dat\n",
    .operands = "",
    .opening = OPENS_NOTHING,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .run = run,
    .clean_up = clean_up,
};

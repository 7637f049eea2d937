#include "api/convert_options.h"
#include "base/text/escape.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/progress.h"

#include <errno.h>
#include <signal.h>

struct settings {
    struct kt_conversion conversion;
    const char *split;
    struct progress progress;
    struct output *output;
};

static const struct kt_option options[] = {
    {'o', "output", "PATH", "a file, or for CTF a folder"},
    {0},
};

static const int stopping_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static atomic_bool stop;
static volatile sig_atomic_t stopped_by;

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    (void)option;
    ((struct settings *)invocation->settings)->conversion.path = argument;
    return NULL;
}

static kt_error *check(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    return kt_conversion_configure(&settings->conversion, invocation->analysis_settings.items,
                                   invocation->analysis_settings.count, &settings->split);
}

static void request_stop(int number)
{
    stopped_by = number;
    atomic_store(&stop, true);
}

static void handle_signals(void (*handler)(int))
{
    /* Those that we were started without, as by nohup, stay ignored. */
    for (size_t i = 0; i < KT_COUNT(stopping_signals); i++)
        if (signal(stopping_signals[i], handler) == SIG_IGN)
            signal(stopping_signals[i], SIG_IGN);
}

static void show_progress(uint64_t done, uint64_t total, void *data)
{
    progress_show(done, total, &((struct settings *)data)->progress);
}

static kt_error *list_piece(const char *path, void *data)
{
    struct kt_buffer text = {0};
    kt_put_one_line(&text, kt_span_of(path));
    kt_put_char(&text, '\n');
    return output_flush(((struct settings *)data)->output, &text);
}

static kt_error *run(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    struct kt_conversion *conversion = &settings->conversion;
    if (settings->split)
        KT_TRY(kt_conversion_parse_split(conversion, invocation->trace, settings->split));
    settings->output = invocation->output;
    settings->output->may_page = false;
    settings->progress.activity = "converting";
    conversion->stop = &stop;
    conversion->progress = show_progress;
    conversion->published = settings->split ? list_piece : NULL;
    conversion->data = settings;
    handle_signals(request_stop);
    kt_error *error = kt_convert(&invocation->results, conversion);
    handle_signals(SIG_DFL);
    if (error && stopped_by) {
        fputs("kestrace: interrupted; nothing was written\n", stderr);
        raise(stopped_by);
    }
    if (!error)
        warn_if_nothing_selected(invocation);
    if (!error || kt_error_errno(error) != EEXIST)
        return error;
    kt_error *advice = kt_fail(KT_SYSTEM, "%s; --force replaces it", kt_error_message(error));
    kt_error_free(error);
    return advice;
}

const struct command convert_command = {
    .name = "convert",
    .summary = "write events as trace.dat, CTF, Perfetto or Chrome JSON; cut or split a trace",
    .about = "Writes the selected events in another format, or as a small trace.dat of their own.",
    .options = {options, kt_convert_options},
    .examples = "kestrace convert trace.dat --from 15.688 --to 15.805 -o stall.dat\n"
                "kestrace convert trace.dat --split 100M -o piece.dat\n"
                "kestrace convert trace.dat -o trace.pftrace\n"
                "kestrace convert trace.dat -o kernel --format ctf --lttng-names\n",
    .operands = "[TRACE...] -o OUTPUT",
    .selects = true,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .check = check,
    .run = run,
};

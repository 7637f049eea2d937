#include "output/convert.h"
#include "base/text/amounts.h"
#include "base/text/escape.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "formats/ctf/writer/sink.h"
#include "formats/tracedat/tracedat.h"
#include "output/export/perfetto.h"

#include <errno.h>
#include <signal.h>

enum { FORMAT = FIRST_OWN_OPTION, FORCE, SPLIT, FILE_VERSION, COMPRESSION, KEEP_ALL, LTTNG_NAMES };

struct settings {
    struct kt_conversion conversion;
    const char *split;
    const char *dat_option; /* the last that only a trace.dat has */
    bool asks_for_zstd;
    struct progress progress;
    struct output *output;
};

static const struct kt_option options[] = {
    {'o', "output", "PATH", "a file, or for CTF a folder"},
    {FORMAT, "format", "FORMAT",
     "dat, ctf, ctf2, perfetto or chrome; the default goes by the output's name: .dat, .ctf, "
     ".ctf2, .pftrace or .json"},
    {FORCE, "force", NULL, "replace the output if it exists"},
    {SPLIT, "split", "SIZE|DURATION",
     "a series of pieces, OUT-0001 and so on: 500K, 2G (dat only) or 250ms, 10s"},
    KT_OPTION_HEADING("For dat:"),
    {FILE_VERSION, "file-version", "N", "7 (the default) or 6"},
    {COMPRESSION, "compression", "C", "zstd (the default in version 7) or none"},
    {KEEP_ALL, "keep-all-metadata", NULL,
     "all formats, symbols and task names, not only those that a piece needs"},
    KT_OPTION_HEADING("For ctf and ctf2:"),
    {LTTNG_NAMES, "lttng-names", NULL, "name events and fields as Trace Compass and lttng-analyses expect"},
    {0},
};

static const struct target {
    const struct kt_sink_format *format;
    const char *extensions[3];
} targets[] = {
    {&kt_tracedat_sink, {".dat"}}, {&kt_ctf_sink, {".ctf"}},
    {&kt_ctf2_sink, {".ctf2"}},    {&kt_perfetto_sink, {".pftrace", ".perfetto-trace", ".perfetto"}},
    {&kt_chrome_sink, {".json"}},
};

static const int stopping_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static atomic_bool stop;
static volatile sig_atomic_t stopped_by;

static kt_error *parse_format(const char *name, const struct kt_sink_format **format)
{
    for (size_t i = 0; i < KT_COUNT(targets); i++)
        if (strcmp((*format = targets[i].format)->name, name) == 0)
            return NULL;
    return kt_fail(KT_BAD_USAGE, "no format '%s'; there are dat, ctf, ctf2, perfetto and chrome", name);
}

static kt_error *guess_format(const char *path, const struct kt_sink_format **format)
{
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < KT_COUNT(targets); i++) {
        *format = targets[i].format;
        for (size_t j = 0; j < KT_COUNT(targets[i].extensions) && targets[i].extensions[j]; j++)
            if (strcmp(dot, targets[i].extensions[j]) == 0)
                return NULL;
    }
    return kt_fail(KT_BAD_USAGE,
                   "the name '%s' does not tell the format; add --format dat, ctf, ctf2, perfetto or chrome",
                   path);
}

static kt_error *handle_dat_option(struct settings *settings, int option, const char *argument)
{
    struct kt_sink_options *chosen = &settings->conversion.options;
    uint64_t version;
    if (option == KEEP_ALL) {
        settings->dat_option = "--keep-all-metadata";
        chosen->keep_all_metadata = true;
    } else if (option == FILE_VERSION) {
        KT_TRY(parse_count(settings->dat_option = "--file-version", argument, 6, 7, &version));
        chosen->dat_version = (unsigned)version;
    } else {
        settings->dat_option = "--compression";
        settings->asks_for_zstd = strcmp(argument, "zstd") == 0;
        chosen->uncompressed = strcmp(argument, "none") == 0;
        if (!settings->asks_for_zstd && !chosen->uncompressed)
            return kt_fail(KT_BAD_USAGE, "--compression takes zstd or none, not '%s'", argument);
    }
    return NULL;
}

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    switch (option) {
    case 'o':
        settings->conversion.path = argument;
        return NULL;
    case FORMAT:
        return parse_format(argument, &settings->conversion.format);
    case FORCE:
        settings->conversion.replaces = true;
        return NULL;
    case SPLIT:
        settings->split = argument;
        return NULL;
    case LTTNG_NAMES:
        settings->conversion.options.lttng_names = true;
        return NULL;
    default:
        return handle_dat_option(settings, option, argument);
    }
}

static kt_error *check(struct invocation *invocation)
{
    struct settings *settings = invocation->settings;
    struct kt_conversion *conversion = &settings->conversion;
    if (!conversion->path || !*conversion->path || strcmp(conversion->path, "-") == 0)
        return kt_fail(KT_BAD_USAGE, "convert needs -o and the name of a file or folder to write");
    if (!conversion->format)
        KT_TRY(guess_format(conversion->path, &conversion->format));
    if (settings->dat_option && conversion->format != &kt_tracedat_sink)
        return kt_fail(KT_BAD_USAGE, "%s is for the format dat", settings->dat_option);
    if (conversion->options.lttng_names && !conversion->format->writes_folder)
        return kt_fail(KT_BAD_USAGE, "--lttng-names is for the formats ctf and ctf2");
    if (conversion->options.dat_version == 6 && settings->asks_for_zstd)
        return kt_fail(KT_BAD_USAGE, "version 6 has no compression");
    return NULL;
}

static kt_error *parse_split(const char *text, bool ticks, struct kt_conversion *conversion)
{
    struct kt_span rest = kt_span_of(text);
    uint64_t count;
    bool has_unit = *text && !kt_is_digit(text[rest.size - 1]);
    if (ticks && kt_span_parse_digits(&rest, 10, &count) && kt_span_is(rest, "ticks")) {
        conversion->piece_duration = (int64_t)KT_MIN(count, INT64_MAX);
    } else if (has_unit && kt_parse_size(text, &count)) {
        conversion->piece_size = count;
    } else if (has_unit && !ticks) {
        kt_parse_duration(text, &conversion->piece_duration);
    }
    if (conversion->piece_size || conversion->piece_duration > 0)
        return NULL;
    return kt_fail(KT_BAD_USAGE, "--split takes a size (500K, 20M, 2G) or a duration (%s), not '%s'",
                   ticks ? "on this trace's clock, such as 5000ticks" : "250ms, 10s, 5min", text);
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
        KT_TRY(parse_split(settings->split, kt_source_counts_ticks(invocation->trace->sources), conversion));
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
    .options = {options},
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

#include "api/convert_options.h"

#include "base/text/amounts.h"
#include "formats/ctf/writer/sink.h"
#include "formats/tracedat/tracedat.h"
#include "output/export/perfetto.h"

const struct kt_option kt_convert_options[] = {
    {KT_SETTING, "format", "FORMAT",
     "dat, ctf, ctf2, perfetto or chrome; the default goes by the output's name: .dat, .ctf, "
     ".ctf2, .pftrace or .json"},
    {KT_SETTING, "force", NULL, "replace the output if it exists"},
    {KT_SETTING, "split", "SIZE|DURATION",
     "a series of pieces, OUT-0001 and so on: 500K, 2G (dat only) or 250ms, 10s"},
    KT_OPTION_HEADING("For dat:"),
    {KT_SETTING, "file-version", "N", "7 (the default) or 6"},
    {KT_SETTING, "compression", "C", "zstd (the default in version 7) or none"},
    {KT_SETTING, "keep-all-metadata", NULL,
     "all formats, symbols and task names, not only those that a piece needs"},
    KT_OPTION_HEADING("For ctf and ctf2:"),
    {KT_SETTING, "lttng-names", NULL, "name events and fields as Trace Compass and lttng-analyses expect"},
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

static kt_error *configure_dat(struct kt_conversion *conversion, const struct kt_analysis_request *given)
{
    static const char *const names[] = {"file-version", "compression", "keep-all-metadata"};
    struct kt_sink_options *chosen = &conversion->options;
    const char *version = kt_setting(given, "file-version"), *compression = kt_setting(given, "compression");
    uint64_t number = 0;
    KT_TRY(version ? kt_parse_count("--file-version", version, 6, 7, &number) : NULL);
    chosen->dat_version = (unsigned)number;
    chosen->keep_all_metadata = kt_setting(given, "keep-all-metadata");
    chosen->uncompressed = compression && strcmp(compression, "none") == 0;
    if (compression && !chosen->uncompressed && strcmp(compression, "zstd") != 0)
        return kt_fail(KT_BAD_USAGE, "--compression takes zstd or none, not '%s'", compression);
    for (size_t i = 0; i < KT_COUNT(names); i++)
        if (kt_setting(given, names[i]) && conversion->format != &kt_tracedat_sink)
            return kt_fail(KT_BAD_USAGE, "--%s is for the format dat", names[i]);
    if (number == 6 && compression && !chosen->uncompressed)
        return kt_fail(KT_BAD_USAGE, "version 6 has no compression");
    return NULL;
}

kt_error *kt_conversion_configure(struct kt_conversion *conversion, const struct kt_setting *settings,
                                  size_t count, const char **split)
{
    const struct kt_analysis_request given = {.settings = settings, .setting_count = count};
    KT_TRY(kt_check_settings("convert", kt_convert_options, settings, count));
    const char *format = kt_setting(&given, "format");
    *split = kt_setting(&given, "split");
    if (!conversion->path || !*conversion->path || strcmp(conversion->path, "-") == 0)
        return kt_fail(KT_BAD_USAGE, "convert needs -o and the name of a file or folder to write");
    KT_TRY(format ? parse_format(format, &conversion->format)
                  : guess_format(conversion->path, &conversion->format));
    conversion->replaces = kt_setting(&given, "force");
    conversion->options.lttng_names = kt_setting(&given, "lttng-names");
    if (conversion->options.lttng_names && !conversion->format->writes_folder)
        return kt_fail(KT_BAD_USAGE, "--lttng-names is for the formats ctf and ctf2");
    return configure_dat(conversion, &given);
}

kt_error *kt_conversion_parse_split(struct kt_conversion *conversion, const kt_trace *trace, const char *text)
{
    bool ticks = kt_source_counts_ticks(trace->sources);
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

/* Finds each input's format, and opens it as one source or several. Only this file knows the formats. */
#include "base/cache/folder.h"
#include "base/io/folder.h"
#include "base/pool.h"
#include "engine/index/index.h"
#include "formats/ctf/ctf.h"
#include "formats/journal/journal.h"
#include "formats/perf/perf.h"
#include "formats/perfetto/perfetto.h"
#include "formats/stm/stm.h"
#include "formats/text/text.h"
#include "formats/tracedat/tracedat.h"
#include "formats/tracefs/tracefs.h"
#include "formats/vmcore/vmcore.h"

/* Those with a signature come before those that are known by their looks. */
static const struct kt_format *const known_formats[] = {&kt_tracedat_format,
                                                        &kt_journal_format,
#ifndef KT_RECORDER_ONLY
                                                        &kt_perf_format,
                                                        &kt_vmcore_format,
                                                        &kt_persistent_format,
                                                        &kt_ctf_format,
                                                        &kt_perfetto_format,
                                                        &kt_tracefs_format,
                                                        &kt_text_format,
                                                        &kt_pages_format,
                                                        &kt_stm_format,
#endif
                                                        NULL};

static const struct kt_format *const lending_formats[] = {&kt_tracedat_format,
                                                          &kt_journal_format,
#ifndef KT_RECORDER_ONLY
                                                          &kt_perf_format,
                                                          &kt_tracefs_format,
                                                          &kt_format_file_format,
#endif
                                                          NULL};

struct opening {
    kt_trace *trace;
    const struct kt_format *const *formats;
    const struct kt_open_options *options;
};

/* What a path turned out to be. A folder or an archive has parts and a format, and a file has neither. */
struct found {
    const char *path;
    struct kt_input input; /* unless it is a folder; a source takes that of a file */
    const struct kt_format *format;
    struct kt_parts parts;
};

static const struct kt_format *find_format(const struct opening *opening, struct kt_span start)
{
    const struct kt_format *fallback = NULL;
    for (const struct kt_format *const *format = opening->formats; *format; format++) {
        if ((*format)->probe && (*format)->probe(start))
            return *format;
        if ((*format)->takes_unknown && opening->trace && opening->trace->formats)
            fallback = *format;
    }
    return fallback;
}

static bool is_trace(struct kt_span start, const void *opening)
{
    return find_format(opening, start);
}

static bool is_likely_trace(struct kt_span start, const void *opening)
{
    const struct kt_format *format = find_format(opening, start);
    return format && (!format->is_likely || format->is_likely(start));
}

static kt_error *search_folder(const struct opening *opening, const char *folder, struct found *found)
{
    found->parts.archive = found->input.archive;
    for (const struct kt_format *const *format = opening->formats; *format && !found->format; format++) {
        if ((*format)->find_parts && (!found->parts.archive || (*format)->reads_archives))
            KT_TRY((*format)->find_parts(folder, &found->parts));
        found->format = found->parts.list.count ? *format : NULL;
    }
    return NULL;
}

static kt_error *examine_path(const struct opening *opening, struct found *found, struct kt_notices *notices)
{
    if (strcmp(found->path, "-") != 0 && kt_is_folder(found->path)) {
        KT_TRY(search_folder(opening, found->path, found));
        return found->format
                   ? NULL
                   : kt_fail(KT_BAD_INPUT, "%s: the folder holds no CTF trace, no log and no copy of tracefs",
                             found->path);
    }
    KT_TRY(kt_input_open_any(&found->input, found->path, is_trace, opening, notices));
    while (found->input.archive) {
        KT_TRY(search_folder(opening, found->input.name, found));
        if (found->format)
            break;
        KT_TRY(kt_input_choose_member(&found->input, is_likely_trace, is_trace, opening, notices));
    }
    return NULL;
}

static void free_found(struct found *found)
{
    kt_input_close(&found->input);
    kt_parts_free(&found->parts);
}

static bool is_archive(struct kt_span start, const void *unused)
{
    (void)unused;
    return kt_archive_probe(start);
}

bool kt_trace_probe(const char *path)
{
    struct opening opening = {.formats = known_formats};
    if (!kt_is_folder(path) && !kt_input_passes(path, is_archive, NULL))
        return kt_input_passes(path, is_likely_trace, &opening);
    struct found found = {.path = path};
    struct kt_notices notices;
    kt_notices_init(&notices);
    kt_error *error = examine_path(&opening, &found, &notices);
    kt_error_free(error);
    free_found(&found);
    kt_notices_free(&notices);
    return !error;
}

static kt_error *open_file(const struct opening *opening, struct found *found, struct kt_source *source)
{
    source->input = found->input;
    found->input = (struct kt_input){0};
    if (!source->input.name)
        KT_TRY(kt_input_open(&source->input, found->path, is_trace, opening, source->notices));
    struct kt_buffer start = {0};
    kt_error *error = kt_input_read(&source->input, 0, KT_INPUT_START_SIZE, &start);
    const struct kt_format *format = find_format(opening, kt_buffer_since(&start, 0));
    kt_buffer_free(&start);
    KT_TRY(error);
    if (!format)
        return kt_fail(KT_BAD_INPUT, "%s: it changed while it was being opened", source->input.name);
    source->format = format;
    return NULL;
}

static const char *name_of(const struct found *found)
{
    return found->input.name ? found->input.name : found->path;
}

static kt_error *open_part(const struct opening *opening, struct found *found, size_t part,
                           struct kt_source *source)
{
    source->part = &found->parts.list.items[part];
    const char *name = found->parts.list.count > 1 ? source->part->paths.items[0] : name_of(found);
    KT_TRY(found->input.archive
               ? kt_input_open_archived(&source->input, &found->input, name)
               : kt_input_open_folder(&source->input, found->path, name, &opening->trace->spare_descriptors));
    source->input.variant = kt_hash_span(0, kt_span_of(source->part->key));
    source->format = found->format;
    return NULL;
}

/* For a file's next boot. A pipe could not be read twice, so this shares the bytes of the boot before. */
static kt_error *open_again(const struct kt_source *before, struct kt_source *source)
{
    source->format = before->format;
    return kt_input_share(&source->input, &before->input);
}

/* An index holds what was decoded, and that depends on these too. */
static void identify_reading(struct kt_source *source)
{
    struct kt_input *input = &source->input;
    if (!source->formats)
        return;
    const struct kt_input *lender = &source->formats->input;
    input->has_identity &= lender->has_identity;
    input->contents = kt_identity_hash(lender->contents, &lender->identity);
    input->contents =
        kt_hash_more(kt_hash_more(input->contents, source->options->stm_id), source->options->stm_hz);
}

static kt_error *open_format(const struct opening *opening, struct kt_source *source)
{
    source->cache_folder = opening->trace->cache_folder;
    source->threads = opening->trace->threads;
    identify_reading(source);
    kt_error *error = source->format->open(source);
    if (!error && source->input.is_folder)
        kt_input_settle_folder(&source->input);
    source->options = NULL;
    source->part = NULL;
    return error;
}

static kt_error *open_source(const struct opening *opening, struct found *found, size_t part,
                             struct kt_source *source)
{
    source->options = opening->options;
    source->formats = opening->trace->formats == source ? NULL : opening->trace->formats;
    KT_TRY(found->format  ? open_part(opening, found, part, source)
           : source->boot ? open_again(source - 1, source)
                          : open_file(opening, found, source));
    source->input.variant += source->boot;
    if (source->format->needs_formats && !source->formats)
        return kt_fail(
            KT_BAD_USAGE,
            "%s: it is %s data, which has no event formats; name them with --formats: a trace.dat, a copy of tracefs or a format file from the same boot",
            source->input.name, source->format->name);
    kt_error *error = open_format(opening, source);
    /* An error about one of a folder's files has its path already. */
    if (!error || kt_error_cause(error) == KT_SYSTEM ||
        (source->input.is_folder && kt_span_starts(kt_span_of(kt_error_message(error)), name_of(found))))
        return error;
    return kt_error_at(error, "%s", source->input.name);
}

static kt_error *open_lender(const struct opening *opening)
{
    kt_trace *trace = opening->trace;
    struct opening lending = {trace, lending_formats, opening->options};
    struct found found = {.path = opening->options->formats};
    KT_NEED(trace->formats = malloc(sizeof(*trace->formats)));
    kt_source_init(trace->formats, &trace->notices);
    kt_error *error = examine_path(&lending, &found, &trace->notices);
    if (!error)
        error = open_source(&lending, &found, found.parts.list.count - 1, trace->formats);
    free_found(&found);
    return error ? kt_error_at(error, "--formats") : NULL;
}

/* What was learnt while the file shrank cannot be trusted, so it is opened again as it is now. */
static kt_error *reopen_source(const struct opening *opening, struct found *found, size_t part,
                               struct kt_source *source, kt_error *shrinkage)
{
    uint32_t index = source->index, input_number = source->input_number, boot = source->boot;
    kt_source_free(source);
    kt_source_init(source, &opening->trace->notices);
    source->index = index;
    source->input_number = input_number;
    source->boot = boot;
    kt_error *error = open_source(opening, found, part, source);
    kt_notice(source->notices, KT_DAMAGE, "%s", kt_error_message(shrinkage));
    kt_error_free(error ? error : shrinkage);
    return error ? shrinkage : NULL;
}

static kt_error *add_source(const struct opening *opening, struct found *found, size_t input, size_t part)
{
    kt_trace *trace = opening->trace;
    struct kt_source *source = &trace->sources[trace->source_count];
    kt_source_init(source, &trace->notices);
    source->index = (uint32_t)trace->source_count++;
    source->input_number = (uint32_t)input;
    source->boot = source->index && source[-1].has_more_boots ? source[-1].boot + 1 : 0;
    kt_error *error = open_source(opening, found, part, source);
    kt_error *shrinkage = source->input.name ? kt_input_check_sizes(&source->input) : NULL;
    if (shrinkage) {
        kt_error_free(error);
        error = reopen_source(opening, found, part, source, shrinkage);
    }
    KT_TRY(error);
    source->first_type = (uint32_t)trace->type_count;
    source->first_buffer = (uint32_t)trace->buffer_count;
    source->first_stream = (uint32_t)trace->stream_count;
    source->first_lane = (uint32_t)trace->lane_count;
    trace->type_count += source->type_count;
    trace->buffer_count += source->buffers.count;
    trace->stream_count += source->streams.count;
    trace->lane_count += source->lanes.count;
    if (trace->lane_count > KT_LANE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "%s: the inputs have more than %d streams in all", source->input.name,
                       KT_LANE_LIMIT);
    source->time_offset = opening->options->time_offsets ? opening->options->time_offsets[input] : 0;
    kt_index_find(trace, source);
    return NULL;
}

static kt_error *add_sources(const struct opening *opening, struct found *found, size_t count)
{
    kt_trace *trace = opening->trace;
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        KT_TRY(examine_path(opening, &found[i], &trace->notices));
        total += KT_MAX(found[i].parts.list.count, 1);
        if (total > KT_INPUT_LIMIT)
            return kt_fail(KT_BAD_INPUT, "%s: the inputs hold more than %d traces in all", found[i].path,
                           KT_INPUT_LIMIT);
    }
    trace->sources = calloc(total * KT_BOOT_LIMIT, sizeof(*trace->sources));
    trace->indexes = calloc(total * KT_BOOT_LIMIT, sizeof(*trace->indexes));
    KT_NEED(trace->sources && trace->indexes);
    for (size_t i = 0; i < count; i++)
        for (size_t part = 0; part < KT_MAX(found[i].parts.list.count, 1); part++)
            do
                KT_TRY(add_source(opening, &found[i], i, part));
            while (trace->sources[trace->source_count - 1].has_more_boots);
    return NULL;
}

static kt_error *fill(const struct opening *opening, const char *const *paths, size_t count)
{
    kt_trace *trace = opening->trace;
    const struct kt_open_options *options = opening->options;
    trace->threads = options->threads;
    if (!trace->threads) {
        unsigned cores = kt_core_count();
        trace->threads = KT_MIN(cores, KT_THREAD_LIMIT);
    }
    trace->progress = options->progress;
    trace->progress_data = options->progress_data;
    if (!options->no_cache)
        KT_TRY(kt_cache_choose_folder(options->cache_folder, &trace->cache_folder));
    if (options->formats)
        KT_TRY(open_lender(opening));
    struct found *found = calloc(count, sizeof(*found));
    KT_NEED(found);
    for (size_t i = 0; i < count; i++)
        found[i].path = paths[i];
    kt_error *error = add_sources(opening, found, count);
    for (size_t i = 0; i < count; i++)
        free_found(&found[i]);
    free(found);
    return error;
}

kt_error *kt_trace_open_as(const struct kt_format *const *formats, const char *const *paths, size_t count,
                           const struct kt_open_options *given, kt_trace **trace)
{
    struct kt_open_options options = {0};
    *trace = NULL;
    if (given && given->size < sizeof(options.size))
        return kt_fail(KT_BAD_USAGE, "the size of the options is not set");
    if (given)
        memcpy(&options, given, KT_MIN(given->size, sizeof(options)));
    if (!count || count > KT_INPUT_LIMIT)
        return kt_fail(KT_BAD_USAGE, "a trace has from 1 to %d inputs, not %zu", KT_INPUT_LIMIT, count);
    if (options.threads > KT_THREAD_LIMIT)
        return kt_fail(KT_BAD_USAGE, "%u threads are more than the limit of %d", options.threads,
                       KT_THREAD_LIMIT);
    kt_trace *made = calloc(1, sizeof(*made));
    KT_NEED(made);
    kt_notices_init(&made->notices);
    pthread_mutex_init(&made->build_lock, NULL);
    made->spare_descriptors = KT_KEPT_DESCRIPTORS;
    kt_error *error =
        fill(&(struct opening){made, formats ? formats : known_formats, &options}, paths, count);
    if (error)
        kt_trace_close(made);
    else
        *trace = made;
    return error;
}

kt_error *kt_trace_open(const char *const *paths, size_t count, const struct kt_open_options *options,
                        kt_trace **trace)
{
    KT_TRY(kt_trace_open_as(NULL, paths, count, options, trace));
    kt_trace_check_clocks(*trace);
    return NULL;
}

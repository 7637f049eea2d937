#include "base/text/escape.h"
#include "cli/cli.h"
#include "cli/output.h"
#include "formats/ftrace/ring/page_explain.h"
#include "formats/journal/journal.h"
#include "formats/tracedat/tracedat.h"
#include "formats/tracefs/tracefs.h"
#include "model/clock.h"

#include <inttypes.h>

enum { CPU = FIRST_OWN_OPTION, BUFFER, PAGE, AT, ALL };

struct settings {
    bool has_cpu, has_page, all;
    uint64_t cpu, page;
    const char *buffer, *at;
};

/* A walk over one stream's pages. */
struct search {
    struct invocation *invocation;
    const struct kt_stream *stream;
    struct kt_scratch scratch;
    int64_t at;
    uint64_t pages_seen;
    bool is_done;

    /* The page that fits best so far. Its offset is its own, unless it is compressed. */
    struct kt_pages kept;
    struct kt_buffer bytes;
    uint64_t number;
};

static const struct kt_option options[] = {
    {CPU, "cpu", "N", "the default is the first that has data"},
    {BUFFER, "buffer", "NAME", "an instance, or 'top' for the main buffer"},
    {PAGE, "page", "N", "counted from 0, which is the default"},
    {AT, "at", "T", "the page that holds this time, by the clock in the pages"},
    {ALL, "all", NULL, "every page of that CPU"},
    {0},
};

static kt_error *handle_option(struct invocation *invocation, int option, const char *argument)
{
    struct settings *settings = invocation->settings;
    settings->has_cpu |= option == CPU;
    settings->has_page |= option == PAGE;
    settings->all |= option == ALL;
    settings->at = option == AT ? argument : settings->at;
    if (option == BUFFER)
        settings->buffer = strcmp(argument, "top") == 0 ? "" : argument;
    if (option == CPU)
        return kt_parse_count("--cpu", argument, 0, KT_LANE_LIMIT, &settings->cpu);
    return option == PAGE ? kt_parse_count("--page", argument, 0, INT64_MAX, &settings->page) : NULL;
}

static kt_error *check(struct invocation *invocation)
{
    const struct settings *settings = invocation->settings;
    if (settings->has_page + settings->all + !!settings->at > 1)
        return kt_fail(KT_BAD_USAGE, "give only one of --page, --at and --all");
    return invocation->inputs.count > 1 ? kt_fail(KT_BAD_USAGE, "pages takes one input") : NULL;
}

static void put_title(const struct search *search, struct kt_buffer *out)
{
    const struct kt_source *source = search->stream->source;
    const struct settings *settings = search->invocation->settings;
    kt_put_format(out, "%sPage %" PRIu64 " of ", settings->all && search->number ? "\n" : "", search->number);
    kt_put_one_line(out, kt_span_of(search->kept.stream_name));
    if (search->kept.place == KT_PAGES_IN_MEMORY)
        kt_put_format(out, ", at 0x%" PRIx64, search->kept.offset);
    else
        kt_put_format(out, ", %sat byte %" PRIu64,
                      search->kept.place == KT_PAGES_IN_BLOCK ? "in the compressed block " : "",
                      search->kept.offset);
    kt_put_format(out, ": %u bytes, %u-bit, %s-endian\n\n", search->kept.page_size, 8 * source->word_size,
                  source->big_endian ? "big" : "little");
}

static kt_error *show(struct search *search)
{
    struct kt_buffer text = {0};
    bool is_damaged = false;
    KT_NEED(!search->bytes.failed);
    put_title(search, &text);
    kt_error *error = kt_explain_page(search->stream, kt_buffer_since(&search->bytes, 0),
                                      search->kept.page_size, &search->scratch, &text, &is_damaged);
    if (is_damaged)
        KT_SOURCE_NOTICE(search->stream->source, KT_DAMAGE, "page %" PRIu64 " of %s is damaged",
                         search->number, search->kept.stream_name);
    if (!error)
        return output_flush(search->invocation->output, &text);
    kt_buffer_free(&text);
    return error;
}

static kt_error *watch_page(const struct kt_pages *pages, size_t start, struct kt_span bytes, void *data)
{
    struct search *search = data;
    const struct settings *settings = search->invocation->settings;
    if (settings->at && search->pages_seen)
        search->is_done |= (int64_t)kt_load64(bytes.data, search->stream->source->big_endian) > search->at;
    if (search->is_done)
        return NULL;
    search->kept = *pages;
    search->kept.offset += pages->place == KT_PAGES_IN_BLOCK ? 0 : start - pages->start;
    search->bytes.size = 0;
    kt_put_span(&search->bytes, bytes);
    search->number = search->pages_seen++;
    search->is_done = !settings->all && !settings->at && search->number == settings->page;
    return settings->all ? show(search) : NULL;
}

static kt_error *walk_pages(struct search *search, struct kt_batch *batch)
{
    const struct settings *settings = search->invocation->settings;
    struct kt_source *source = search->stream->source;
    struct kt_scratch *scratch = &search->scratch;
    struct kt_chunk chunk = {0};
    if (settings->at)
        KT_TRY(kt_parse_time(settings->at, search->stream->counts_ticks, &search->at));
    kt_ftrace_of(source)->page_watcher = (struct kt_page_watcher){watch_page, search};
    for (bool found = true; found && !search->is_done;) {
        KT_TRY(source->format->next_chunk(source, search->stream->lane, &chunk, &found));
        kt_batch_clear(batch);
        if (found)
            KT_TRY(source->format->decode(source, search->stream->lane, &chunk, scratch, batch));
    }
    if (search->pages_seen <= settings->page)
        return kt_fail(search->pages_seen ? KT_BAD_USAGE : KT_BAD_INPUT,
                       "%s: CPU %d has %" PRIu64 " readable pages, counted from 0", source->input.name,
                       search->stream->cpu, search->pages_seen);
    return settings->all ? NULL : show(search);
}

static const struct kt_stream *find_stream(const kt_trace *trace, const struct settings *settings)
{
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++) {
        for (size_t i = 0; i < source->streams.count; i++) {
            const struct kt_stream *stream = &source->streams.items[i];
            if ((!settings->has_cpu || (uint64_t)stream->cpu == settings->cpu) &&
                (!settings->buffer ||
                 strcmp(settings->buffer, source->buffers.items[stream->buffer].name) == 0))
                return stream;
        }
    }
    return NULL;
}

static kt_error *run(struct invocation *invocation)
{
    static const struct kt_format *const paged_formats[] = {&kt_tracedat_format, &kt_journal_format,
                                                            &kt_tracefs_format, &kt_page_dump_format, NULL};
    const char *path = invocation->inputs.items[0].path;
    KT_TRY(kt_trace_open_as(paged_formats, &path, 1, &invocation->open_options, &invocation->trace));
    struct search search = {.invocation = invocation,
                            .stream = find_stream(invocation->trace, invocation->settings)};
    if (!search.stream)
        return kt_fail(KT_BAD_USAGE,
                       "%s: it has no pages of such a CPU and buffer; 'kestrace info' lists them", path);
    struct kt_batch batch = {0};
    kt_error *error = walk_pages(&search, &batch);
    kt_batch_free(&batch);
    kt_scratch_free(&search.scratch);
    kt_buffer_free(&search.bytes);
    return error;
}

const struct command pages_command = {
    .name = "pages",
    .summary = "explain a raw ring-buffer page, byte by byte",
    .about = "Explains a ring-buffer page byte by byte. FILE is a trace, a file of pages as trace_pipe_raw "
             "gives them, or a dump by xxd, od or hexdump, or just bytes in hex. With --formats, the last "
             "two show fields.",
    .options = {options},
    .examples = "kestrace pages trace.dat --cpu 1 --at 15.689103\n"
                "kestrace pages cpu0.raw --page 3 --formats trace.dat\n"
                "xxd -l 256 cpu0.raw | kestrace pages - --formats events/kmem/mm_page_free/format\n",
    .operands = "[FILE]",
    .opening = OPENS_ITSELF,
    .settings_size = sizeof(struct settings),
    .handle_option = handle_option,
    .check = check,
    .run = run,
};

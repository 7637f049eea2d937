#include "formats/text/parse/header.h"

#include "formats/text/parse/line.h"

/* The rest of the line after `mark`, up to `end` if that is there. Its data is NULL if no line has the mark.
 */
static struct kt_span find_text(struct kt_span header, const char *mark, const char *end)
{
    struct kt_span rest = kt_span_after(header, mark);
    if (!rest.data)
        return rest;
    struct kt_span line = kt_consume_line(&rest), after = kt_span_after(line, end);
    return kt_span_trim(after.data ? kt_span_between(line.data, after.data - strlen(end)) : line);
}

static kt_error *add_detail(struct kt_source *source, const char *key, struct kt_span text)
{
    if (!text.size)
        return NULL;
    struct kt_detail detail = {key, kt_arena_text(&source->arena, text)};
    KT_NEED(detail.text && KT_PUSH(&source->details, detail));
    return NULL;
}

static kt_error *read_latency(struct kt_source *source, struct kt_span header)
{
    struct kt_span latency = find_text(header, "# latency: ", ","),
                   task = find_text(header, "| task: ", "\n");
    /* Any tracer prints this header with the latency-format option, and then it has measured nothing. */
    if (kt_span_starts(task, "-0 "))
        return NULL;
    KT_TRY(add_detail(source, "Latency", latency));
    KT_TRY(add_detail(source, "Task", task));
    KT_TRY(add_detail(source, "Started at", find_text(header, "=> started at:", "\n")));
    return add_detail(source, "Ended at", find_text(header, "=> ended at:", "\n"));
}

bool kt_text_header_starts(struct kt_span line)
{
    line = kt_span_trim(line);
    return kt_span_starts(line, "# tracer: ") || kt_span_starts(line, "cpus=") ||
           kt_span_starts(line, "# captured on");
}

static kt_error *keep_text(struct kt_source *source, struct kt_span text, const char **kept)
{
    KT_NEED(!text.size || (*kept = kt_arena_text(&source->arena, text)));
    return NULL;
}

/* From `perf script --header`. */
static kt_error *read_machine(struct kt_source *source, struct kt_span header)
{
    KT_TRY(keep_text(source, find_text(header, "# hostname : ", "\n"), &source->host));
    KT_TRY(keep_text(source, find_text(header, "# os release : ", "\n"), &source->kernel));
    return keep_text(source, find_text(header, "# arch : ", "\n"), &source->architecture);
}

kt_error *kt_text_header_read(struct kt_source *source, struct kt_span header, bool *is_trace)
{
    struct kt_span tracer = find_text(header, "# tracer: ", "\n"), cpus = find_text(header, "#P:", "\n");
    struct kt_span counts = find_text(header, "entries-in-buffer/entries-written: ", "\n");
    struct kt_span version = find_text(header, " latency trace v", "\n"),
                   kernel = kt_span_after(version, " on ");
    uint64_t count, kept, written;
    cpus = cpus.data ? cpus : find_text(header, "cpus=", "\n");
    cpus = cpus.data ? cpus : find_text(header, "# nrcpus online : ", "\n");
    *is_trace = tracer.data || (cpus.data && !source->skipped);
    /* A CPU on which nothing happened has no lines, and so no stream. */
    bool has_count = kt_consume_number(&cpus, &count) && count <= KT_TEXT_CPU_LIMIT;
    for (size_t i = 0; has_count && i < source->buffers.count; i++)
        source->buffers.items[i].cpus = KT_MAX(source->buffers.items[i].cpus, (uint32_t)count);
    if (kt_consume_number(&counts, &kept) && kt_consume(&counts, "/") &&
        kt_consume_number(&counts, &written) && written > kept)
        source->dropped = written - kept;
    KT_TRY(keep_text(source, kernel, &source->kernel));
    KT_TRY(read_machine(source, header));
    KT_TRY(add_detail(source, "Tracer", tracer));
    return read_latency(source, header);
}

/*
 * Which buffer of the result each input's buffers become. Inputs that follow on from each other, such as the
 * pieces of a series, are joined again. Any other gets instances of its own, named after its file.
 */
#include "base/io/file.h"
#include "formats/tracedat/container.h"
#include "formats/tracedat/tracedat.h"
#include "formats/tracedat/writer/sink_state.h"

#define NAME_LIMIT 100

struct target {
    const struct kt_source *source; /* the first to use it */
    const struct kt_buffer_info *info;
    const struct kt_scope *scope;
    const char *name;
    uint32_t number;
    KT_VECTOR(const struct kt_stream *) streams;
};

struct placing {
    struct kt_dat_sink *sink;
    const struct kt_source *first;
    KT_VECTOR(struct target) targets;
    struct kt_arena arena;
    struct kt_buffer text;
    uint32_t report_buffer;
};

static bool same_text(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") == 0;
}

/* What the result says was left out of the buffer on purpose. */
static const struct kt_scope *scope_of(const struct placing *placing, const struct kt_source *source,
                                       uint32_t buffer)
{
    return &placing->sink->setup->scopes[source->first_buffer + buffer];
}

static bool overlap(const struct kt_dat_sink *sink, const struct kt_stream *a, const struct kt_stream *b)
{
    const struct kt_dat_sink_stream *x = &sink->streams[kt_stream_number(a)],
                                    *y = &sink->streams[kt_stream_number(b)];
    return a->cpu == b->cpu && y->has_lane && x->first < y->latest && y->first < x->latest;
}

static bool can_join(const struct placing *placing, const struct target *target,
                     const struct kt_source *source, uint32_t buffer)
{
    const struct kt_buffer_info *info = &source->buffers.items[buffer];
    const struct kt_source *other = target->source;
    if (other == source || other->trace_id != source->trace_id || !same_text(other->host, source->host) ||
        !same_text(other->kernel, source->kernel) || !same_text(target->info->name, info->name) ||
        !same_text(target->info->clock, info->clock) ||
        !kt_scope_equal(target->scope, scope_of(placing, source, buffer)))
        return false;
    for (size_t i = 0; i < source->streams.count; i++)
        for (size_t j = 0; source->streams.items[i].buffer == buffer && j < target->streams.count; j++)
            if (overlap(placing->sink, target->streams.items[j], &source->streams.items[i]))
                return false;
    return true;
}

static bool is_taken(const struct placing *placing, const char *name)
{
    for (size_t i = 0; i < placing->targets.count; i++)
        if (strcmp(placing->targets.items[i].name, name) == 0)
            return true;
    return false;
}

static kt_error *choose_name(struct placing *placing, struct target *target)
{
    struct kt_buffer *text = &placing->text;
    const char *path = target->source->input.name, *file = kt_base_name(path), *own = target->info->name;
    target->name = own;
    for (unsigned attempt = 1; is_taken(placing, target->name); attempt++) {
        text->size = 0;
        kt_put_format(text, "%.*s%s%s", NAME_LIMIT, *file ? file : path, *own ? ":" : "", own);
        if (attempt > 1)
            kt_put_format(text, "-%u", attempt);
        KT_NEED(!text->failed && (target->name = kt_arena_text(&placing->arena, kt_buffer_since(text, 0))));
    }
    if (target->name != own)
        KT_SOURCE_NOTICE(
            target->source, KT_WARNING,
            "its %s%s became the instance '%s'; a trace.dat holds one machine, so if the inputs come from several, "
            "their CPUs and pids are mixed up in it: analyse the inputs themselves",
            *own ? "buffer " : "main buffer", own, target->name);
    return NULL;
}

/* Times are written as they were corrected, so cycles that had been converted are nanoseconds now. */
static bool is_converted(const struct kt_buffer_info *info)
{
    return !info->counts_ticks && kt_ftrace_clock_counts_ticks(kt_span_of(info->clock));
}

static bool has_ticks(const struct kt_sink_setup *setup)
{
    for (const struct kt_source *source = setup->sources; source < setup->sources + setup->source_count;
         source++)
        for (size_t i = 0; i < source->buffers.count; i++)
            if (source->buffers.items[i].counts_ticks)
                return true;
    return false;
}

/* The option that converts cycles holds for a whole file. Where it cannot be used, the clock's name says so.
 */
static kt_error *settle_clock(const struct placing *placing, const struct kt_buffer_info *info,
                              const char **clock)
{
    const struct kt_dat_sink *sink = placing->sink;
    char one_to_one[16] = {0};
    *clock = is_converted(info) && has_ticks(sink->setup) ? "tsc2nsec" : info->clock;
    if (*clock != info->clock || !is_converted(info))
        return NULL;
    for (size_t i = 0; i < placing->targets.count; i++)
        if (is_converted(placing->targets.items[i].info))
            return NULL;
    kt_store(one_to_one, 1, 4, sink->file.big_endian);
    return kt_dat_add_option(sink->writer, KT_DAT_TSC_TO_NS,
                             (struct kt_span){one_to_one, sizeof(one_to_one)});
}

static kt_error *find_target(struct placing *placing, const struct kt_source *source, uint32_t buffer,
                             struct target **found)
{
    for (size_t i = 0; i < placing->targets.count; i++)
        if (can_join(placing, *found = &placing->targets.items[i], source, buffer))
            return NULL;
    struct target target = {
        .source = source, .info = &source->buffers.items[buffer], .scope = scope_of(placing, source, buffer)};
    const char *clock;
    KT_TRY(choose_name(placing, &target));
    KT_TRY(settle_clock(placing, target.info, &clock));
    KT_TRY(kt_dat_add_buffer(placing->sink->writer, target.name, clock, 0, &target.number));
    KT_TRY(kt_dat_note_scope(placing->sink->writer, kt_dat_sink_recorder(placing->sink), target.name,
                             target.scope));
    const char *last_boot = kt_ftrace_of(source)->last_boot;
    if (last_boot && *target.name && kt_dat_sink_keeps_boots(placing->sink))
        KT_TRY(kt_dat_add_last_boot(placing->sink->writer, target.name, kt_span_of(last_boot)));
    KT_NEED(KT_PUSH(&placing->targets, target));
    *found = &placing->targets.items[placing->targets.count - 1];
    return NULL;
}

static kt_error *add_dropped(struct placing *placing, uint32_t number, uint64_t cpu, uint64_t count)
{
    placing->text.size = 0;
    kt_put_format(&placing->text, "dropped events: %" PRIu64 "\n", count);
    return kt_dat_add_statistics(placing->sink->writer, number, (uint32_t)cpu,
                                 kt_buffer_since(&placing->text, 0));
}

/* A piece keeps only the counts of dropped events. The rest is about data that it does not have. */
static kt_error *add_statistics(struct placing *placing, const struct kt_source *source, uint32_t buffer,
                                uint32_t number)
{
    const char *name = source->buffers.items[buffer].name;
    if (source->format == &kt_tracedat_format && placing->sink->setup->is_whole) {
        const struct kt_tracedat *dat = source->format_data;
        for (size_t i = 0; i < dat->statistics.count; i++)
            if (strcmp(dat->statistics.items[i].buffer, name) == 0)
                KT_TRY(kt_dat_add_statistics(placing->sink->writer, number,
                                             (uint32_t)dat->statistics.items[i].cpu,
                                             kt_span_of(dat->statistics.items[i].text)));
        return NULL;
    }
    const struct kt_ftrace *ftrace = kt_ftrace_of(source);
    uint64_t of_no_cpu = source->dropped;
    for (size_t i = 0; i < ftrace->dropped.count; i++) {
        const struct kt_dropped *dropped = &ftrace->dropped.items[i];
        of_no_cpu -= dropped->count;
        if (strcmp(dropped->buffer, name) == 0)
            KT_TRY(add_dropped(placing, number, dropped->cpu, dropped->count));
    }
    return of_no_cpu && !buffer ? add_dropped(placing, number, 0, of_no_cpu) : NULL;
}

/* An instance that had data stays one with data, as text output has a column for the names of those. */
static kt_error *look_at_streams(struct placing *placing, const struct kt_source *source, uint32_t buffer,
                                 bool *is_wanted)
{
    struct kt_dat_sink *sink = placing->sink;
    const struct kt_stream *selected = NULL;
    *is_wanted = true;
    for (size_t i = source->streams.count; i-- > 0;) {
        if (source->streams.items[i].buffer != buffer)
            continue;
        if (sink->streams[source->first_stream + i].has_lane)
            return NULL;
        if (!sink->setup->streams || sink->setup->streams[source->first_stream + i])
            selected = &source->streams.items[i];
    }
    /* A further boot of a file has a main buffer only because every source does. */
    *is_wanted = (sink->setup->is_whole && (buffer || !source->boot)) ||
                 (source == placing->first && (selected || !buffer));
    return selected && buffer && source == placing->first ? kt_dat_sink_add_empty_page(sink, selected) : NULL;
}

static kt_error *parse_report(struct kt_span text, void *data)
{
    const struct placing *placing = data;
    return kt_dat_add_report(placing->sink->writer, placing->report_buffer, text);
}

static kt_error *place_buffer(struct placing *placing, struct kt_source *source, uint32_t buffer)
{
    struct kt_dat_sink *sink = placing->sink;
    struct target *target;
    bool is_wanted;
    KT_TRY(look_at_streams(placing, source, buffer, &is_wanted));
    if (!is_wanted)
        return NULL;
    KT_TRY(find_target(placing, source, buffer, &target));
    for (size_t i = 0; i < source->streams.count; i++) {
        const struct kt_dat_sink_stream *stream = &sink->streams[source->first_stream + i];
        if (source->streams.items[i].buffer != buffer || !stream->has_lane)
            continue;
        kt_dat_move_lane(sink->writer, stream->lane, target->number);
        KT_NEED(KT_PUSH(&target->streams, &source->streams.items[i]));
    }
    placing->report_buffer = target->number;
    if (!buffer && source->has_report && sink->setup->is_whole)
        KT_TRY(source->format->read_report(source, parse_report, placing));
    /* The pieces of a series all have the same statistics. */
    bool repeats = target->source != source && target->source->dropped == source->dropped;
    return repeats ? NULL : add_statistics(placing, source, buffer, target->number);
}

kt_error *kt_dat_sink_add_buffers(struct kt_dat_sink *sink)
{
    struct placing placing = {.sink = sink};
    kt_error *error = NULL;
    for (size_t i = 0; i < sink->setup->source_count; i++) {
        struct kt_source *source = &sink->setup->sources[i];
        placing.first = placing.first || !sink->sources[i].needs ? placing.first : source;
        for (uint32_t buffer = 0; !error && sink->sources[i].needs && buffer < source->buffers.count;
             buffer++)
            error = place_buffer(&placing, source, buffer);
    }
    for (size_t i = 0; i < placing.targets.count; i++)
        free((void *)placing.targets.items[i].streams.items);
    free(placing.targets.items);
    kt_arena_free(&placing.arena);
    kt_buffer_free(&placing.text);
    return error;
}

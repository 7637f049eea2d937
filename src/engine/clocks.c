/* Whether the times of different buffers mean the same thing. */
#include "engine/trace.h"

bool kt_source_counts_ticks(const struct kt_source *source)
{
    for (size_t i = 0; i < source->streams.count; i++)
        if (!source->streams.items[i].counts_ticks)
            return false;
    return source->streams.count;
}

static const struct kt_buffer_info *buffer_of(const struct kt_source *source, size_t stream)
{
    return &source->buffers.items[source->streams.items[stream].buffer];
}

static void check_buffers(struct kt_source *source)
{
    for (size_t i = 1; i < source->streams.count; i++)
        if (strcmp(buffer_of(source, i)->clock, buffer_of(source, 0)->clock) != 0)
            KT_SOURCE_NOTICE(
                source, KT_WARNING,
                "buffer '%s' uses the clock %s and buffer '%s' uses %s, so their times cannot be compared",
                buffer_of(source, i)->name, buffer_of(source, i)->clock, buffer_of(source, 0)->name,
                buffer_of(source, 0)->clock);
}

/* The source whose clock this one's times are on: itself, or the host of a guest. NULL if that is not here.
 */
static const struct kt_source *clock_owner(const kt_trace *trace, const struct kt_source *source)
{
    for (size_t i = 0; source->clock_peer && i < trace->source_count; i++)
        if (trace->sources[i].trace_id == source->clock_peer && trace->sources[i].streams.count)
            return &trace->sources[i];
    return source->clock_peer ? NULL : source;
}

static const char *obstacle(const kt_trace *trace, const struct kt_source *first,
                            const struct kt_source *second)
{
    const struct kt_source *a = clock_owner(trace, first), *b = clock_owner(trace, second);
    if (a == b && (a || first->clock_peer == second->clock_peer))
        return NULL;
    if (kt_source_counts_ticks(first) != kt_source_counts_ticks(second))
        return "one clock counts ticks and the other nanoseconds";
    if (first->time_offset != second->time_offset)
        return NULL;
    if (!a || !b)
        return "one is a guest's, shifted to the clock of a host recording that is not among the inputs";
    const char *clock = buffer_of(a, 0)->clock;
    if (kt_known_to_differ(clock, buffer_of(b, 0)->clock))
        return "they use different clocks";
    bool is_universal = strcmp(clock, "tai") == 0;
    if (!is_universal &&
        (kt_known_to_differ(a->host, b->host) || kt_known_to_differ(a->kernel, b->kernel) ||
         kt_known_to_differ(a->architecture, b->architecture) || a->word_size != b->word_size))
        return "they come from different machines or kernels, whose clocks started at different times";
    return NULL;
}

void kt_trace_check_clocks(kt_trace *trace)
{
    const struct kt_source *first = NULL;
    for (struct kt_source *source = trace->sources; source < trace->sources + trace->source_count; source++) {
        if (!source->streams.count)
            continue;
        check_buffers(source);
        const char *reason = first ? obstacle(trace, first, source) : NULL;
        if (reason)
            kt_notice(
                &trace->notices, KT_WARNING,
                "the times of %s (clock %s) and %s (clock %s) cannot be compared: %s; a time offset can align them",
                first->input.name, buffer_of(first, 0)->clock, source->input.name,
                buffer_of(source, 0)->clock, reason);
        first = first ? first : source;
    }
}

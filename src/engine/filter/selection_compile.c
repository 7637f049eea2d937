#include "base/text/suggest.h"
#include "engine/filter/event_names.h"
#include "engine/filter/selection.h"
#include "model/clock.h"

struct compiling {
    kt_trace *trace;
    struct kt_selection *selection;
    struct kt_layer *layer;
    bool seen[KT_FILTER_GREP + 1];
    /* For each type. */
    bool *named, *by_event, *by_expression, *excluded;
    const struct kt_condition **unless;
    /* For each stream. */
    bool *by_cpu, *by_buffer;
};

/* Takes "3" or "3-7", and the comma or colon after it. */
static bool handle_range(struct kt_span *rest, struct kt_range *range)
{
    uint64_t first, last;
    *rest = kt_span_trim(*rest);
    if (!kt_span_parse_digits(rest, 10, &first))
        return false;
    last = first;
    if (kt_span_starts(*rest, "-")) {
        *rest = kt_span_from(*rest, 1);
        if (!kt_span_parse_digits(rest, 10, &last))
            return false;
    }
    *range = (struct kt_range){(int64_t)first, (int64_t)last};
    bool more = rest->size > 1 && (rest->data[0] == ',' || rest->data[0] == ':');
    *rest = kt_span_from(*rest, more);
    return first <= last && last <= INT32_MAX && (more || !rest->size);
}

static void add_cpus(struct compiling *state, struct kt_range range)
{
    const kt_trace *trace = state->trace;
    uint32_t cpus = 0;
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++) {
        for (size_t i = 0; i < source->buffers.count; i++)
            cpus = KT_MAX(cpus, source->buffers.items[i].cpus);
        for (size_t i = 0; i < source->streams.count; i++)
            state->by_cpu[source->first_stream + i] |=
                source->streams.items[i].cpu >= range.first && source->streams.items[i].cpu <= range.last;
    }
    if (range.first >= cpus)
        kt_notice(&state->trace->notices, KT_WARNING, "there is no CPU %d: the trace has %u",
                  (int)range.first, cpus);
}

static kt_error *add_list(struct compiling *state, const struct kt_filter *filter)
{
    struct kt_span rest = kt_span_trim(kt_span_of(filter->text));
    do {
        struct kt_range range;
        if (!handle_range(&rest, &range))
            return kt_fail(KT_BAD_USAGE, "'%s' is not a list of %s, such as 0,2,4-7", filter->text,
                           filter->kind == KT_FILTER_CPU ? "CPUs" : "pids");
        if (filter->kind == KT_FILTER_CPU)
            add_cpus(state, range);
        else
            KT_NEED(KT_PUSH(&state->layer->pids, range));
    } while (rest.size);
    return NULL;
}

static kt_error *add_buffer(struct compiling *state, const char *name)
{
    const kt_trace *trace = state->trace;
    struct kt_suggestion suggestion = {kt_span_of(name), NULL, 0};
    bool exists = false;
    for (size_t i = 0; i < trace->buffer_count; i++) {
        const char *known = kt_trace_buffer(trace, i)->name;
        exists |= strcmp(known, name) == 0;
        kt_suggest(&suggestion, *known ? known : "top");
    }
    /* An input's name stands for all its buffers. */
    bool is_input = false;
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++) {
        if (exists || strcmp(name, "top") == 0 || strcmp(source->input.name, name) != 0)
            continue;
        is_input = true;
        for (size_t i = 0; i < source->streams.count; i++)
            state->by_buffer[source->first_stream + i] = true;
    }
    if (is_input)
        return NULL;
    if (!exists && strcmp(name, "top") != 0)
        return kt_fail_unknown(&suggestion, "buffer");
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++)
        for (size_t i = 0; i < source->streams.count; i++)
            state->by_buffer[source->first_stream + i] |=
                strcmp(source->buffers.items[source->streams.items[i].buffer].name, exists ? name : "") == 0;
    return NULL;
}

static kt_error *add_time(struct compiling *state, const struct kt_filter *filter)
{
    struct kt_layer *layer = state->layer;
    bool ticks = true;
    for (size_t i = 0; i < state->trace->source_count; i++)
        ticks &= kt_source_counts_ticks(&state->trace->sources[i]);
    int64_t time;
    KT_TRY(kt_parse_time(filter->text, ticks, &time));
    if (filter->kind == KT_FILTER_FROM)
        layer->first_time = state->seen[filter->kind] ? KT_MIN(layer->first_time, time) : time;
    else
        layer->last_time = state->seen[filter->kind] ? KT_MAX(layer->last_time, time - 1) : time - 1;
    return NULL;
}

static kt_error *add_pattern(struct compiling *state, const struct kt_filter *filter)
{
    const struct kt_pattern *pattern;
    bool is_glob = filter->kind == KT_FILTER_COMM;
    KT_TRY(kt_conditions_pattern(&state->selection->store, kt_span_of(filter->text),
                                 is_glob ? KT_SYNTAX_GLOB : KT_SYNTAX_PERL, &pattern));
    KT_NEED(is_glob ? KT_PUSH(&state->layer->task_globs, pattern)
                    : KT_PUSH(&state->layer->searches, pattern));
    state->selection->tests_names |= is_glob;
    return NULL;
}

/* `wholly` marks the types that are named with no condition; `partly` gathers the conditions of the others.
 */
static kt_error *add_expression(struct compiling *state, const char *text, bool *wholly,
                                const struct kt_condition **partly)
{
    const kt_trace *trace = state->trace;
    struct kt_conditions *store = &state->selection->store;
    struct kt_span expression;
    struct kt_term *term = NULL;
    memset(state->named, 0, trace->type_count * sizeof(*state->named));
    KT_TRY(kt_match_filter_events(trace, kt_span_of(text), state->named, &expression));
    if (expression.data)
        KT_TRY(kt_term_parse(store, kt_span_of(text), expression, &state->trace->notices, &term));
    for (size_t id = 0; id < trace->type_count; id++) {
        const struct kt_condition *condition = NULL;
        wholly[id] |= state->named[id] && !term;
        if (!state->named[id] || !term)
            continue;
        KT_TRY(kt_condition_bind(store, term, kt_trace_type(trace, id), &condition));
        KT_NEED(partly[id] =
                    partly[id] ? kt_condition_join(store, KT_OP_OR, partly[id], condition) : condition);
    }
    return term ? kt_term_check_use(term) : NULL;
}

static kt_error *add_filter(struct compiling *state, const struct kt_filter *filter)
{
    kt_error *error;
    switch (filter->kind) {
    case KT_FILTER_EVENT:
    case KT_FILTER_NOT_EVENT:
        return kt_match_events(state->trace, filter->text,
                               filter->kind == KT_FILTER_EVENT ? state->by_event : state->excluded);
    case KT_FILTER_EXPRESSION:
    case KT_FILTER_NOT_EXPRESSION:
        error = filter->kind == KT_FILTER_EXPRESSION
                    ? add_expression(state, filter->text, state->by_expression, state->layer->conditions)
                    : add_expression(state, filter->text, state->excluded, state->unless);
        return error ? kt_error_at(error, "filter '%.200s'", filter->text) : NULL;
    case KT_FILTER_CPU:
    case KT_FILTER_PID:
        return add_list(state, filter);
    case KT_FILTER_BUFFER:
        return add_buffer(state, filter->text);
    case KT_FILTER_FROM:
    case KT_FILTER_TO:
        return add_time(state, filter);
    case KT_FILTER_COMM:
    case KT_FILTER_GREP:
        return add_pattern(state, filter);
    }
    return kt_fail(KT_BAD_USAGE, "there is no kind of filter numbered %d", (int)filter->kind);
}

static kt_error *settle_types(struct compiling *state)
{
    struct kt_layer *layer = state->layer;
    struct kt_conditions *store = &state->selection->store;
    bool any = false;
    for (size_t id = 0; id < state->trace->type_count; id++) {
        const struct kt_condition **condition = &layer->conditions[id];
        bool is_named = (!state->seen[KT_FILTER_EVENT] || state->by_event[id]) &&
                        (!state->seen[KT_FILTER_EXPRESSION] || state->by_expression[id] || *condition);
        any |= is_named;
        layer->types[id] = is_named && !state->excluded[id];
        *condition = state->by_expression[id] ? NULL : *condition;
        if (state->unless[id]) {
            const struct kt_condition *opposite = kt_condition_negate(store, state->unless[id]);
            KT_NEED(opposite &&
                    (*condition =
                         *condition ? kt_condition_join(store, KT_OP_AND, *condition, opposite) : opposite));
        }
        state->selection->tests_names |= *condition && (*condition)->needs_name;
    }
    if (!any)
        kt_notice(&state->trace->notices, KT_WARNING,
                  "no event type is named by both -e and -F, so nothing is selected");
    return NULL;
}

static kt_error *compile_layer(kt_trace *trace, struct kt_selection *selection, unsigned mark,
                               const struct kt_filter *filters, size_t count)
{
    struct kt_arena *arena = &selection->store.arena;
    size_t types = trace->type_count, streams = trace->stream_count;
    struct kt_layer *layer = &selection->layers[selection->layer_count++];
    *layer = (struct kt_layer){.mark = (uint8_t)mark,
                               .types = KT_NEW(arena, bool, 5 * types),
                               .streams = KT_NEW(arena, bool, 3 * streams),
                               .conditions = KT_NEW(arena, const struct kt_condition *, 2 * types),
                               .first_time = INT64_MIN,
                               .last_time = INT64_MAX};
    KT_NEED(layer->types && layer->streams && layer->conditions);
    struct compiling state = {.trace = trace,
                              .selection = selection,
                              .layer = layer,
                              .named = layer->types + types,
                              .by_event = layer->types + 2 * types,
                              .by_expression = layer->types + 3 * types,
                              .excluded = layer->types + 4 * types,
                              .unless = layer->conditions + types,
                              .by_cpu = layer->streams + streams,
                              .by_buffer = layer->streams + 2 * streams};
    for (const struct kt_filter *filter = filters; filter < filters + count; filter++) {
        if (filter->mark != mark)
            continue;
        KT_TRY(add_filter(&state, filter));
        state.seen[filter->kind] = true;
        layer->tests_every_event |= filter->kind >= KT_FILTER_CPU;
    }
    for (size_t i = 0; i < streams; i++)
        layer->streams[i] = (!state.seen[KT_FILTER_CPU] || state.by_cpu[i]) &&
                            (!state.seen[KT_FILTER_BUFFER] || state.by_buffer[i]);
    return settle_types(&state);
}

kt_error *kt_selection_compile(kt_trace *trace, const struct kt_filter *filters, size_t count,
                               struct kt_selection **selection)
{
    unsigned marks = 0;
    *selection = NULL;
    for (size_t i = 0; i < count; i++) {
        if (filters[i].mark >= 1U << KT_MARK_COUNT || (filters[i].mark & (filters[i].mark - 1)))
            return kt_fail(KT_BAD_USAGE, "a filter's mark is 0 or one bit from 1 to 128, not %u",
                           filters[i].mark);
        marks |= filters[i].mark;
    }
    if (!count)
        return NULL;
    struct kt_selection *made = calloc(1, sizeof(*made));
    KT_NEED(made);
    made->holders = 1;
    kt_error *error = compile_layer(trace, made, 0, filters, count);
    for (unsigned mark = 1; !error && mark <= marks; mark <<= 1)
        if (marks & mark)
            error = compile_layer(trace, made, mark, filters, count);
    if (error)
        kt_selection_release(made);
    else
        *selection = made;
    return error;
}

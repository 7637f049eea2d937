/* Counts the stacks that were recorded after events. A user stack that follows a kernel stack is its base. */
#include "analysis/funcs/funcs.h"
#include "model/facts/values.h"

enum { LAST_SAMPLE = KT_STACKS_ENDED + 1 };

/* A CPU's latest stack, which waits for its user part. */
struct sample {
    KT_VECTOR(struct kt_group *) frames; /* innermost first */
    uint32_t root;                       /* 0 if none waits */
    int32_t pid;
    unsigned cause_marks; /* of the event that it belongs to */
    bool has_cause;
};

struct counter {
    struct kt_pass *pass;
    struct kt_functions *functions;
    uint64_t chosen;
    struct sample *samples; /* for each stream */
};

static kt_error *flush(struct counter *counter, struct sample *sample)
{
    uint32_t node = sample->root;
    if (!node)
        return NULL;
    int64_t number = (int64_t)++counter->chosen;
    for (size_t i = sample->frames.count; i-- > 0;) {
        struct kt_group *function = sample->frames.items[i];
        KT_TRY(kt_stack_push(counter->functions, function, &node));
        function->count += function->sums[LAST_SAMPLE] != number;
        function->sums[LAST_SAMPLE] = number;
        function->sums[KT_STACKS_ENDED] += i == 0;
    }
    counter->functions->nodes.items[node - 1].weights[0]++;
    sample->frames.count = sample->root = 0;
    return NULL;
}

static kt_error *add_frames(struct counter *counter, struct sample *sample, const kt_event *event)
{
    kt_value frames = kt_event_value(event, event->type->fact.fields[KT_FRAMES]);
    uint64_t depth = kt_event_has_role(event, KT_DEPTH) ? kt_event_role(event, KT_DEPTH) : 0;
    for (size_t i = 0; i < frames.count && (!depth || i < depth); i++) {
        kt_value frame = kt_value_item(&frames, i);
        const struct kt_function *function;
        if ((frame.kind != KT_UNSIGNED && frame.kind != KT_SIGNED) || !frame.as.u ||
            frame.as.u == UINT64_MAX || frame.as.u == UINT32_MAX)
            break;
        KT_TRY(kt_function_at(counter->functions, event->stream->source, frame.as.u, &function));
        KT_NEED(KT_PUSH(&sample->frames, function->group));
    }
    return NULL;
}

static kt_error *handle_event(struct counter *counter, const kt_event *event)
{
    struct sample *sample = &counter->samples[kt_stream_number(event->stream)];
    enum kt_fact_kind kind = event->type ? event->type->fact.kind : KT_FACT_NONE;
    if (kind != KT_FACT_USER_STACK || sample->pid != event->pid)
        KT_TRY(flush(counter, sample));
    if (kind != KT_FACT_STACK && kind != KT_FACT_USER_STACK) {
        sample->has_cause = event->type;
        sample->cause_marks = event->marks;
        return NULL;
    }
    if (!sample->root &&
        !kt_marks_choose(event->marks, sample->has_cause ? sample->cause_marks : event->marks))
        return NULL;
    sample->pid = event->pid;
    KT_TRY(sample->root ? NULL : kt_stack_root(counter->functions, event, &sample->root));
    KT_TRY(add_frames(counter, sample, event));
    return kind == KT_FACT_USER_STACK ? flush(counter, sample) : NULL;
}

static kt_error *count(struct counter *counter)
{
    struct kt_pass *pass = counter->pass;
    kt_pass_want_types(pass, NULL);
    kt_pass_keep_to_streams(pass);
    KT_TRY(kt_pass_start(pass, true));
    for (bool found = true; found;) {
        kt_event event;
        KT_TRY(kt_pass_next(pass, &event, &found));
        KT_TRY(found ? handle_event(counter, &event) : NULL);
    }
    for (size_t i = 0; i < pass->trace->stream_count; i++)
        KT_TRY(flush(counter, &counter->samples[i]));
    return NULL;
}

kt_error *kt_count_stacks(struct kt_pass *pass, struct kt_functions *functions, uint64_t *chosen)
{
    struct counter counter = {pass, functions, 0,
                              calloc(pass->trace->stream_count + 1, sizeof(struct sample))};
    KT_NEED(counter.samples);
    kt_error *error = count(&counter);
    *chosen = counter.chosen;
    for (size_t i = 0; i < pass->trace->stream_count; i++)
        free((void *)counter.samples[i].frames.items);
    free(counter.samples);
    return error;
}

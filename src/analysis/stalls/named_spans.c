#include "analysis/stalls/named_spans.h"

#include "analysis/stalls/names.h"

#include <ctype.h>

static kt_error *handle_marker(const struct kt_marker_span *marker, const struct kt_receiver *to)
{
    struct kt_span_source *source = to->data;
    return marker->is_instant
               ? NULL
               : source->handle(source, &(struct kt_named_span){
                                            marker->span, marker->name, marker->is_async ? "async" : "marker",
                                            marker->split, marker->depth, marker->ended_by});
}

static kt_error *hand_on(struct kt_span_source *source, struct kt_named_span span)
{
    KT_NEED(!source->name.failed);
    span.name = kt_buffer_since(&source->name, 0);
    return source->handle(source, &span);
}

static kt_error *handle_syscall(const struct kt_syscall *call, const struct kt_receiver *to)
{
    struct kt_span_source *source = to->data;
    source->name.size = 0;
    kt_put_syscall(&source->name, call->span.machine, call->label, call->number);
    return hand_on(source, (struct kt_named_span){call->span, .kind = "syscall", .split = call->split});
}

static kt_error *handle_activation(const struct kt_activation *activation, const struct kt_receiver *to)
{
    struct kt_span_source *source = to->data;
    if (!source->pass.subject.chooses_tasks && kt_is_background_task(activation->span.task.name))
        return NULL;
    source->name.size = 0;
    kt_put_format(&source->name, "%s activation", activation->span.task.name);
    return hand_on(
        source, (struct kt_named_span){activation->span, .kind = "activation", .split = activation->split});
}

static kt_error *handle_pair(const struct kt_pair *pair, const struct kt_receiver *to)
{
    struct kt_span_source *source = to->data;
    const kt_event *end = pair->end_event;
    source->name.size = 0;
    kt_put_span(&source->name, pair->kept);
    kt_put_format(&source->name, " to %s", end ? end->type->name : "its end");
    return hand_on(source, (struct kt_named_span){pair->span, .kind = "pair", .split = pair->split,
                                                  .ended_by = end ? end->pid : 0});
}

static kt_error *put_key(const kt_event *event, bool is_end, struct kt_buffer *key, void *data)
{
    return kt_pair_keys_put(&((struct kt_span_source *)data)->keys, event, is_end, key);
}

static kt_error *keep_name(const kt_event *start, struct kt_buffer *kept, void *data)
{
    (void)data;
    kt_put_text(kept, start->type->name);
    return NULL;
}

static bool asks_for_pairs(const struct kt_analysis_request *request)
{
    return kt_setting(request, "start") || kt_setting(request, "end") || kt_setting(request, "key");
}

static int count_kinds(const struct kt_analysis_request *request)
{
    return asks_for_pairs(request) + !!kt_setting(request, "syscalls") + !!kt_setting(request, "activations");
}

bool kt_asks_for_span_kind(const struct kt_analysis_request *request)
{
    return count_kinds(request);
}

kt_error *kt_span_source_open(struct kt_span_source *source, kt_trace *trace,
                              const struct kt_analysis_request *request, struct kt_answer *answer,
                              kt_named_span_handler *handle)
{
    *source =
        (struct kt_span_source){.request = request, .handle = handle, .glob = kt_setting(request, "span")};
    if (count_kinds(request) > 1)
        return kt_fail(KT_BAD_USAGE, "give only one of --syscalls, --activations, and --start with --end");
    kt_error *error =
        source->glob ? kt_pattern_compile(kt_span_of(source->glob), KT_SYNTAX_GLOB, &source->pattern) : NULL;
    if (error)
        return kt_error_at(error, "--span");
    KT_NEED(!source->pattern || kt_matcher_prepare(&source->matcher));
    if (!asks_for_pairs(request))
        return kt_pass_open(&source->pass, trace, request, NULL);
    source->hist = (struct kt_hist){.request = request, .names = &answer->arena};
    return kt_pair_keys_open(&source->keys, &source->hist, &source->pass);
}

void kt_span_source_close(struct kt_span_source *source)
{
    kt_pass_close(&source->pass);
    kt_pair_keys_free(&source->keys);
    kt_pattern_free(source->pattern);
    kt_matcher_free(&source->matcher);
    kt_buffer_free(&source->name);
}

struct kt_subscription kt_span_subscription(struct kt_span_source *source)
{
    struct kt_subscription subscription = {
        .data = source, .in_order = true, .needs_names = true, .pair_key = put_key, .pair_keep = keep_name};
    if (asks_for_pairs(source->request))
        subscription.listener.pair = handle_pair;
    else if (kt_setting(source->request, "syscalls"))
        subscription.listener.syscall = handle_syscall;
    else if (kt_setting(source->request, "activations"))
        subscription.listener.activation = handle_activation;
    else
        subscription.listener.marker = handle_marker;
    return subscription;
}

kt_error *kt_span_source_check(const struct kt_span_source *source)
{
    if (asks_for_pairs(source->request))
        return kt_pair_keys_check(&source->keys, source->request);
    if (kt_setting(source->request, "syscalls"))
        return kt_pass_require(&source->pass, KT_SYSCALL_FACTS,
                               "system call events; record them with -e raw_syscalls, or --preset stall");
    if (kt_setting(source->request, "activations"))
        return kt_pass_require_switches(&source->pass, "--activations");
    return kt_pass_require(
        &source->pass, KT_MARKER_FACTS,
        "markers. Have the program write B|PID|NAME and E|PID to trace_marker; or give --syscalls, --activations, or --start and --end");
}

/* A word of hexadecimal digits with a decimal one among them is a number too, such as an address or an id. */
void kt_put_name_pattern(struct kt_buffer *out, struct kt_span name)
{
    for (const char *at = name.data, *end = at + name.size, *next; at < end; at = next) {
        bool starts_word = at == name.data || !isalnum((unsigned char)at[-1]), has_digit = false;
        next = at + (starts_word && end - at > 2 && at[0] == '0' && at[1] == 'x' ? 2 : 0);
        for (; starts_word && next < end && isxdigit((unsigned char)*next); next++)
            has_digit |= kt_is_digit(*next);
        if (next - at < 4 && !kt_is_digit(*at))
            has_digit = false;
        if (next < end && isalnum((unsigned char)*next))
            has_digit = false;
        for (next = has_digit ? next : at; next < end && kt_is_digit(*next);)
            next++;
        kt_put_char(out, next > at ? '*' : *next);
        next += next == at;
    }
}

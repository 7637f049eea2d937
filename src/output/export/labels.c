#include "output/export/labels.h"

#include "base/text/digits.h"
#include "model/facts/marker.h"
#include "model/facts/values.h"
#include "model/value_json.h"

#include <inttypes.h>

const char *kt_track_kind_name(enum kt_track_kind kind)
{
    static const char *const names[] = {
        [KT_TRACK_THREAD] = "Events",           [KT_TRACK_STATE] = "Thread states",
        [KT_TRACK_CALLS] = "Kernel functions",  [KT_TRACK_USER_CALLS] = "Functions",
        [KT_TRACK_TASKS] = "Scheduling",        [KT_TRACK_IRQ] = "Interrupts",
        [KT_TRACK_VECTOR] = "Vectors and IPIs", [KT_TRACK_SOFTIRQ] = "Softirqs",
        [KT_TRACK_LOSS] = "Lost events"};
    return names[kind];
}

void kt_put_track_place(struct kt_track_key track, struct kt_buffer *out)
{
    if (track.number < 0)
        kt_put_text(out, "any CPU");
    else
        kt_put_format(out, "%s %d", track.owner == KT_TRACK_OF_CPU ? "CPU" : "stream", track.number);
}

void kt_put_gap_name(const struct kt_gap *gap, struct kt_buffer *out)
{
    if (gap->damage)
        kt_put_format(out, "damaged: %s", gap->cause);
    else if (gap->lost < 0)
        kt_put_text(out, "events lost");
    else
        kt_put_format(out, "%" PRId64 " events lost", gap->lost);
}

static bool prints_symbols(const kt_type *type)
{
    const char *problem;
    const struct kt_dialect *dialect = type->source->dialect;
    struct kt_span format = dialect->print_format ? dialect->print_format(type, &problem) : kt_span_of("");
    while ((format = kt_span_after(format, "%p")).data)
        if (format.size && strchr("sSfFB", format.data[0]))
            return true;
    return kt_type_field_named(type, kt_span_of("__probe_ip")) ||
           kt_type_field_named(type, kt_span_of("__probe_func"));
}

bool kt_type_needs_text(const kt_type *type)
{
    enum kt_fact_kind kind = type->fact.kind;
    /* The slices of these are named after what their addresses mean. */
    bool is_drawn = kind == KT_FACT_ENTRY || kind == KT_FACT_EXIT || kt_is_marker(type);
    return !is_drawn && (type->refers_to_text || kind == KT_FACT_STACK || prints_symbols(type));
}

struct kt_span kt_event_text_in_scratch(const kt_event *event)
{
    struct kt_buffer *text = &event->scratch->text;
    text->size = 0;
    kt_event_put_text(event, text);
    return kt_buffer_since(text, 0);
}

struct kt_span kt_needed_text(const kt_event *event)
{
    const void *question = &event->type->refers_to_text;
    struct kt_memo *memo = kt_memo_for(event->scratch, question, 0);
    if (memo->question != question)
        kt_memo_keep(memo, question, 0, kt_span_of(kt_type_needs_text(event->type) ? "y" : ""));
    return memo->size ? kt_event_text_in_scratch(event) : kt_span_of("");
}

void kt_put_viewer_text(const kt_value *value, struct kt_buffer *out)
{
    if (value->kind == KT_STRING)
        kt_put(out, value->data, value->size);
    else if (value->kind == KT_BYTES)
        kt_put_hex_bytes(out, value->data, value->size, '\0');
    else
        kt_put_json_value_for_doubles(value, out);
}

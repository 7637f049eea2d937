#include "model/facts/marker.h"

static struct kt_span text_of(const kt_event *event)
{
    const kt_field *field = event->type->fact.fields[KT_TEXT];
    if (field && field->kind == KT_STRING)
        return kt_event_string(event, field);
    event->scratch->text.size = 0;
    kt_event_put_text(event, &event->scratch->text);
    struct kt_span text = kt_buffer_since(&event->scratch->text, 0), message = kt_span_after(text, ": ");
    return message.data && event->type->fact.kind == KT_FACT_MESSAGE ? message : text;
}

static bool is_number(struct kt_span text, bool whole)
{
    uint64_t digits;
    text = kt_span_from(text, kt_span_starts(text, "-"));
    bool has_leading_zero = text.size > 1 && text.data[0] == '0' && text.data[1] != '.';
    if (has_leading_zero || !kt_span_parse_digits(&text, 10, &digits) || digits > INT64_MAX)
        return false;
    struct kt_span fraction = kt_span_from(text, 1);
    return !text.size ||
           (!whole && text.data[0] == '.' && kt_span_parse_digits(&fraction, 10, &digits) && !fraction.size);
}

/* "B|PROCESS|NAME", "E", "C|PROCESS|NAME|VALUE" and so on. */
static enum kt_marker_kind parse(struct kt_span rest, struct kt_marker *marker)
{
    struct kt_span letter = kt_span_cut(&rest, '|'), digits = kt_span_cut(&rest, '|');
    uint64_t process;
    if (letter.size != 1 || !strchr("BEICSF", letter.data[0]))
        return KT_MARKER_PLAIN;
    enum kt_marker_kind kind = (enum kt_marker_kind)letter.data[0];
    if (kind == KT_MARKER_END && !digits.size)
        return kind;
    if (!kt_span_parse_digits(&digits, 10, &process) || digits.size || process > INT32_MAX)
        return KT_MARKER_PLAIN;
    marker->process = (int32_t)process;
    marker->name = rest;
    if (kind == KT_MARKER_END || kind == KT_MARKER_BEGIN || kind == KT_MARKER_INSTANT)
        return rest.size || kind == KT_MARKER_END ? kind : KT_MARKER_PLAIN;
    marker->name = kt_span_cut(&rest, '|');
    marker->number = kt_span_cut(&rest, '|');
    return marker->name.size && is_number(marker->number, kind != KT_MARKER_COUNTER) ? kind : KT_MARKER_PLAIN;
}

struct kt_marker kt_marker_of(const kt_event *event)
{
    struct kt_marker marker = {.text = text_of(event)};
    while (marker.text.size && marker.text.data[marker.text.size - 1] == '\n')
        marker.text.size--;
    marker.kind = parse(marker.text, &marker);
    if (marker.kind == KT_MARKER_PLAIN)
        marker.name = marker.text;
    return marker;
}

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

static bool skip_digits(struct kt_span *rest)
{
    size_t count = 0;
    while (count < rest->size && kt_is_digit(rest->data[count]))
        count++;
    *rest = kt_span_from(*rest, count);
    return count;
}

static bool skip_one_of(struct kt_span *rest, char first, char second)
{
    bool is_there = rest->size && (rest->data[0] == first || rest->data[0] == second);
    *rest = kt_span_from(*rest, is_there);
    return is_there;
}

/* By JSON's grammar. A cookie is a whole number of 64 bits. */
static bool is_number(struct kt_span text, bool is_cookie)
{
    uint64_t whole;
    skip_one_of(&text, '-', '-');
    bool has_leading_zero = text.size > 1 && text.data[0] == '0' && kt_is_digit(text.data[1]);
    if (has_leading_zero || !kt_span_parse_digits(&text, 10, &whole) || whole > INT64_MAX)
        return false;
    if (is_cookie || (skip_one_of(&text, '.', '.') && !skip_digits(&text)))
        return is_cookie && !text.size;
    if (!skip_one_of(&text, 'e', 'E'))
        return !text.size;
    skip_one_of(&text, '+', '-');
    return text.size <= 2 && skip_digits(&text) && !text.size;
}

/* HiTrace starts its names so, and may add a level, a category and arguments after them. */
static bool is_hitrace(struct kt_span name)
{
    return kt_span_starts(name, "H:");
}

/* "NAME|NUMBER", and perhaps more fields. A name may hold bars, so it ends at the first field that is a
 * number. */
static bool parse_numbered(struct kt_span rest, struct kt_marker *marker, bool is_cookie)
{
    struct kt_span first = kt_span_cut(&rest, '|');
    for (marker->name = first; rest.size; marker->name.size += marker->number.size + 1)
        if (is_number(marker->number = kt_span_cut(&rest, '|'), is_cookie))
            return marker->name.size;
    /* Before API 19, HiTrace has a space in place of the bar. */
    const char *space = is_hitrace(first) ? memrchr(first.data, ' ', first.size) : NULL;
    if (!space)
        return false;
    marker->name.size = (size_t)(space - first.data);
    marker->number = kt_span_from(first, marker->name.size + 1);
    return is_number(marker->number, is_cookie);
}

static bool parse_track(struct kt_span *rest, struct kt_marker *marker)
{
    marker->track = kt_span_cut(rest, '|');
    return marker->track.size && rest->size;
}

static bool parse_track_end(struct kt_span rest, struct kt_marker *marker)
{
    if (!parse_track(&rest, marker))
        return false;
    marker->name.size = 0;
    return is_number(marker->number = rest, true) || parse_numbered(rest, marker, true);
}

static enum kt_marker_kind parse_fields(char letter, struct kt_span rest, struct kt_marker *marker)
{
    marker->name = rest;
    switch (letter) {
    case 'E':
        return KT_MARKER_END;
    case 'B':
    case 'I':
        marker->name = is_hitrace(rest) ? kt_span_trim(kt_span_cut(&rest, '|')) : marker->name;
        return marker->name.size ? (enum kt_marker_kind)letter : KT_MARKER_PLAIN;
    case 'C':
    case 'S':
    case 'F':
        return parse_numbered(rest, marker, letter != 'C') ? (enum kt_marker_kind)letter : KT_MARKER_PLAIN;
    case 'G':
        return parse_track(&rest, marker) && parse_numbered(rest, marker, true) ? KT_MARKER_ASYNC_BEGIN
                                                                                : KT_MARKER_PLAIN;
    case 'H':
        return parse_track_end(rest, marker) ? KT_MARKER_ASYNC_END : KT_MARKER_PLAIN;
    case 'N':
        return parse_track(&marker->name, marker) ? KT_MARKER_INSTANT : KT_MARKER_PLAIN;
    default:
        return KT_MARKER_PLAIN;
    }
}

static enum kt_marker_kind parse(struct kt_span rest, struct kt_marker *marker)
{
    while (rest.size && kt_is_space(rest.data[rest.size - 1]))
        rest.size--;
    if (!rest.size || (rest.size > 1 && rest.data[1] != '|'))
        return KT_MARKER_PLAIN;
    char letter = rest.data[0];
    uint64_t process;
    rest = kt_span_from(rest, 2);
    if (letter == 'E' && (!rest.size || rest.data[0] == '|'))
        return KT_MARKER_END;
    if (!kt_span_parse_digits(&rest, 10, &process) || process > INT32_MAX ||
        (rest.size && rest.data[0] != '|'))
        return KT_MARKER_PLAIN;
    marker->process = (int32_t)process;
    return parse_fields(letter, kt_span_from(rest, 1), marker);
}

struct kt_marker kt_marker_parse(struct kt_span text)
{
    while (text.size && text.data[text.size - 1] == '\n')
        text.size--;
    const struct kt_span none = {text.data, 0};
    struct kt_marker marker = {.text = text, .name = none, .track = none, .number = none};
    marker.kind = parse(text, &marker);
    return marker.kind ? marker
                       : (struct kt_marker){.text = text, .name = text, .track = none, .number = none};
}

struct kt_marker kt_marker_of(const kt_event *event)
{
    return kt_marker_parse(text_of(event));
}

#include "formats/text/unwrap/json_stream.h"

#include "base/text/vector.h"
#include "base/text/wide_text.h"

/* A surrogate pair, escaped. */
#define ESCAPE_LIMIT 12

void kt_json_fault(struct kt_json_stream *json, const char *expected)
{
    struct kt_copy *copy = json->copy;
    if (json->fault)
        return;
    json->fault = expected;
    json->is_cut = !copy->rest.size;
    json->fault_at = KT_MIN(copy->offset, copy->source->input.size) - copy->rest.size;
}

int kt_json_peek(struct kt_json_stream *json)
{
    struct kt_span *rest = &json->copy->rest;
    while (KT_LIKELY(!json->fault && (rest->size || kt_copy_read(json->copy)))) {
        if (KT_LIKELY(rest->size && !kt_is_space(rest->data[0])))
            return (uint8_t)rest->data[0];
        *rest = kt_span_from(*rest, 1);
    }
    return -1;
}

bool kt_json_take(struct kt_json_stream *json, char c)
{
    if (kt_json_peek(json) != c)
        return false;
    kt_advance(&json->copy->rest, 1);
    return true;
}

bool kt_json_next(struct kt_json_stream *json, char end)
{
    kt_json_take(json, ',');
    if (kt_json_take(json, end))
        return false;
    if (kt_json_peek(json) < 0)
        kt_json_fault(json, end == ']' ? "']'" : "'}'");
    return !json->fault;
}

bool kt_json_next_key(struct kt_json_stream *json, struct kt_json_text *key)
{
    if (!kt_json_next(json, '}'))
        return false;
    if (kt_json_peek(json) != '"')
        kt_json_fault(json, "a key");
    kt_json_read(json, key);
    if (!kt_json_take(json, ':'))
        kt_json_fault(json, "':'");
    return !json->fault;
}

static bool parse_unit(struct kt_span *rest, char *unit)
{
    struct kt_span digits = kt_span_from(*rest, 2);
    uint64_t value;
    digits.size = KT_MIN(digits.size, 4);
    if (!kt_span_starts(*rest, "\\u") || digits.size < 4 || !kt_span_parse_digits(&digits, 16, &value) ||
        digits.size)
        return false;
    unit[0] = (char)(value & 0xff);
    unit[1] = (char)(value >> 8);
    kt_advance(rest, 6);
    return true;
}

/* `rest` starts with a backslash. */
static char *write_escaped(struct kt_span *rest, char *to)
{
    static const char letters[] = "nrtbf", characters[] = "\n\r\t\b\f";
    char units[4];
    if (parse_unit(rest, units)) {
        struct kt_span after = *rest, pair = {units, parse_unit(&after, units + 2) ? 4 : 2};
        size_t size = pair.size;
        to = kt_write_utf8(to, kt_decode_wide(&pair, 2, false));
        *rest = size - pair.size == 4 ? after : *rest;
        return to;
    }
    const char *letter = rest->size > 1 && rest->data[1] ? strchr(letters, rest->data[1]) : NULL;
    *to = (char)(letter ? characters[letter - letters] : rest->data[rest->size > 1]);
    *rest = kt_span_from(*rest, 2);
    return to + 1;
}

bool kt_json_read_piece(struct kt_json_stream *json, struct kt_json_text *piece)
{
    struct kt_span *rest = &json->copy->rest;
    for (piece->size = 0; piece->size < KT_JSON_TEXT_LIMIT && !json->fault;) {
        if (KT_UNLIKELY(rest->size < ESCAPE_LIMIT) && !kt_copy_read(json->copy) && !rest->size) {
            kt_json_fault(json, "'\"'");
            break;
        }
        if (kt_consume(rest, "\""))
            return false;
        if (rest->data[0] == '\\') {
            piece->size = (size_t)(write_escaped(rest, piece->bytes + piece->size) - piece->bytes);
            continue;
        }
        size_t size = kt_find_either(
            false, (struct kt_span){rest->data, KT_MIN(rest->size, KT_JSON_TEXT_LIMIT - piece->size)}, '"',
            '\\');
        kt_copy_padded(piece->bytes + piece->size, rest->data, size);
        piece->size += size;
        kt_advance(rest, size);
    }
    return !json->fault;
}

static void read_string(struct kt_json_stream *json, struct kt_json_text *text)
{
    struct kt_json_text dropped;
    for (bool goes_on = kt_json_read_piece(json, text); goes_on;)
        goes_on = kt_json_read_piece(json, &dropped);
}

static void read_word(struct kt_json_stream *json, struct kt_json_text *text)
{
    struct kt_span *rest = &json->copy->rest;
    if (rest->size < KT_JSON_TEXT_LIMIT)
        kt_copy_read(json->copy);
    size_t size = 0;
    for (char c; size < KT_MIN(rest->size, KT_JSON_TEXT_LIMIT) &&
                 (kt_is_alnum(c = rest->data[size]) || c == '-' || c == '.' || c == '+');)
        size++;
    kt_copy_padded(text->bytes, rest->data, size);
    text->size = size == 4 && kt_span_starts(*rest, "null") ? 0 : size;
    kt_advance(rest, size);
    if (!size)
        kt_json_fault(json, "a value");
}

/* Only its brackets are checked. */
static void skip_container(struct kt_json_stream *json, struct kt_json_text *spare)
{
    uint64_t depth = 0;
    do {
        int c = kt_json_peek(json);
        if (c < 0) {
            kt_json_fault(json, "a closing bracket");
            return;
        }
        kt_advance(&json->copy->rest, 1);
        depth += (uint64_t)((c == '{' || c == '[') - (c == '}' || c == ']'));
        if (c == '"')
            read_string(json, spare);
    } while (depth);
    spare->size = 0;
}

void kt_json_read(struct kt_json_stream *json, struct kt_json_text *text)
{
    int c = kt_json_peek(json);
    text->size = 0;
    if (kt_json_take(json, '"'))
        read_string(json, text);
    else if (c == '{' || c == '[')
        skip_container(json, text);
    else if (!json->fault)
        read_word(json, text);
}

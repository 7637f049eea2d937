#include "formats/text/fields.h"

#include "formats/text/infer/pairs.h"

static const struct kt_text_kind *kind_of(const kt_event *event)
{
    return event->type->format_data;
}

static struct kt_span text_of(const kt_event *event)
{
    return kt_span_from(event->payload, kt_text_offset(kind_of(event)->stored));
}

static struct kt_text_head head_of(const kt_event *event)
{
    struct kt_text_head head;
    memcpy(&head, event->payload.data, sizeof(head));
    return head;
}

static struct kt_stored_call call_of(const kt_event *event)
{
    struct kt_stored_call call;
    memcpy(&call, event->payload.data + sizeof(struct kt_text_head), sizeof(call));
    return call;
}

/* Its data is NULL if the event lacks the field. */
static struct kt_span find_value(const kt_event *event, const struct kt_text_field *detail)
{
    struct kt_match match;
    kt_templates_match(&kind_of(event)->templates, text_of(event), &match);
    if (match.which >= 0 && detail->holes[match.which] != KT_NO_HOLE)
        return match.holes[detail->holes[match.which]];
    return kt_pairs_find(match.rest, detail->key);
}

static kt_value integer_value(const kt_field *field, uint64_t bits)
{
    return (kt_value){.kind = field->kind, .as.u = bits, .field = field};
}

static kt_value string_value(const kt_field *field, struct kt_span text)
{
    return (kt_value){
        .kind = text.data ? KT_STRING : KT_ABSENT, .data = text.data, .size = text.size, .field = field};
}

static kt_value convert(const kt_field *field, enum kt_reading reading, struct kt_span text)
{
    struct kt_text_file *source = kt_text_of(field->type->source);
    uint64_t bits;
    bool is_negative;
    if (!text.data || field->kind == KT_STRING)
        return string_value(field, text);
    if (reading == KT_READ_SYMBOL || reading == KT_READ_FRAMES)
        return integer_value(field, kt_text_symbol_address(&source->symbols, text));
    if (kt_read_integer(text, reading, &bits, &is_negative)) {
        kt_value value = integer_value(field, bits);
        value.kind = (int64_t)bits >= 0 ? field->kind : is_negative ? KT_SIGNED : KT_UNSIGNED;
        return value;
    }
    if (kt_is_no_value(text))
        return string_value(field, (struct kt_span){0});
    if (!atomic_exchange(&source->misfit_reported, true))
        KT_SOURCE_NOTICE(
            field->type->source, KT_WARNING,
            "some values are no numbers, though the lines sampled for their field held only numbers; they are given as text");
    return string_value(field, text);
}

/* A frame is "=> function", or from trace-cmd "=> function (address)". A user's is an address in <>. */
static struct kt_span parse_item(struct kt_span *rest, enum kt_reading reading)
{
    struct kt_span item = kt_span_trim(kt_span_cut(rest, reading == KT_READ_FRAMES ? '\n' : ','));
    if (reading == KT_READ_FRAMES && kt_consume(&item, "=> "))
        item = kt_span_trim(kt_span_cut(&item, '('));
    return item;
}

static kt_value array_value(const kt_field *field, enum kt_reading reading, struct kt_span text)
{
    text = kt_span_trim(text);
    kt_value value = {.kind = KT_ARRAY, .data = text.data, .size = text.size, .field = field};
    for (; text.size; value.count++)
        parse_item(&text, reading);
    return value;
}

static kt_value read_item(const kt_value *value, size_t index)
{
    const struct kt_text_field *detail = value->field->format_data;
    struct kt_span rest = {value->data, value->size};
    for (; index; index--)
        parse_item(&rest, detail->reading);
    return convert(value->field->members, detail->reading == KT_READ_FRAMES ? KT_READ_FRAMES : KT_READ_HEX,
                   parse_item(&rest, detail->reading));
}

static uint64_t bits_for(char mark, const char *marks, const uint8_t *bits)
{
    const char *found = mark ? strchr(marks, mark) : NULL;
    return found ? bits[found - marks] : 0;
}

/* The kernel's bits again. Real-time kernels with lazy preemption have a third column for that. */
static kt_value read_flags(const kt_event *event, const kt_field *field, bool of_preemption)
{
    static const uint8_t digits[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    struct kt_text_head head = head_of(event);
    size_t size = strnlen(head.flags, sizeof(head.flags)), context = size > 5 ? 3 : 2;
    if (size < 4)
        return string_value(field, (struct kt_span){0});
    if (of_preemption)
        return integer_value(field,
                             bits_for(head.flags[context + 1], "123456789abcdef", digits) |
                                 (size == 5 ? bits_for(head.flags[4], "123456789abcdef", digits) << 4 : 0));
    return integer_value(
        field,
        bits_for(head.flags[0], "dbDX", (const uint8_t[]){0x01, 0x80, 0x81, 0x02}) |
            bits_for(head.flags[1], "npNlbLB", (const uint8_t[]){0x04, 0x20, 0x24, 0x02, 0x06, 0x22, 0x26}) |
            bits_for(head.flags[context], "hsHzZ", (const uint8_t[]){0x08, 0x10, 0x18, 0x40, 0x48}));
}

static kt_value read_field(const kt_event *event, const kt_field *field)
{
    const struct kt_text_field *detail = field->format_data;
    const kt_value absent = {.kind = KT_ABSENT, .field = field};
    switch (detail->origin) {
    case KT_FROM_FUNCTION:
        return string_value(
            field, kt_text_symbol_name(&kt_text_of(event->type->source)->symbols, call_of(event).function));
    case KT_FROM_RESULT:
        return call_of(event).has_result ? integer_value(field, call_of(event).result) : absent;
    case KT_FROM_FLAGS:
    case KT_FROM_PREEMPTION:
        return read_flags(event, field, detail->origin == KT_FROM_PREEMPTION);
    case KT_FROM_TGID:
        return head_of(event).tgid >= 0 ? integer_value(field, (uint64_t)head_of(event).tgid) : absent;
    default: {
        struct kt_span text = find_value(event, detail);
        return text.data && field->kind == KT_ARRAY ? array_value(field, detail->reading, text)
                                                    : convert(field, detail->reading, text);
    }
    }
}

static void put_text(const kt_event *event, struct kt_buffer *out)
{
    kt_put_span(out, text_of(event));
}

static void put_value(const kt_value *value, struct kt_buffer *out)
{
    const struct kt_text_field *detail = value->field->format_data;
    if (value->kind == KT_SIGNED)
        kt_put_format(out, "%lld", (long long)value->as.i);
    else if (value->kind == KT_UNSIGNED)
        kt_put_format(out, detail && detail->reading != KT_READ_NUMBER ? "0x%llx" : "%llu",
                      (unsigned long long)value->as.u);
    else if (value->kind == KT_STRING)
        kt_put(out, value->data, value->size);
    for (size_t i = 0; i < value->count; i++) {
        kt_value item = read_item(value, i);
        kt_put_text(out, i ? "," : "");
        put_value(&item, out);
    }
}

static void put_fields(const kt_event *event, struct kt_buffer *out)
{
    size_t start = out->size;
    for (size_t i = event->type->common_count; i < event->type->field_count; i++) {
        kt_value value = kt_event_value(event, &event->type->fields[i]);
        if (value.kind == KT_ABSENT)
            continue;
        kt_put_format(out, " %s=", value.field->name);
        put_value(&value, out);
    }
    if (out->size == start) {
        kt_put_char(out, ' ');
        put_text(event, out);
    }
}

static char *write_flags(const kt_event *event, bool basic, char *at)
{
    (void)basic;
    return mempcpy(at, event->payload.data, strnlen(event->payload.data, KT_FLAGS_MAX));
}

/* Which words a file uses is not known, so none is listed and any is accepted. */
static bool list_labels(const kt_field *field, void (*visit)(const char *label, void *data), void *data)
{
    const struct kt_text_field *detail = field->format_data;
    (void)visit, (void)data;
    return detail && (detail->reading == KT_READ_WORDS || detail->label_key);
}

static void put_label(const kt_event *event, const kt_field *field, struct kt_buffer *out)
{
    const struct kt_text_field *detail = field->format_data;
    if (detail && detail->label_key)
        kt_put_span(out, kt_pairs_find(text_of(event), kt_span_of(detail->label_key)));
    else if (detail && detail->reading == KT_READ_WORDS)
        kt_put_span(out, find_value(event, detail));
}

static bool find_symbol(struct kt_source *source, uint64_t address, struct kt_symbol *symbol)
{
    struct kt_span name = kt_text_symbol_name(&kt_text_of(source)->symbols, address),
                   module = kt_span_after(name, " [");
    *symbol = (struct kt_symbol){.name = name, .module = {"", 0}};
    if (module.data && kt_consume_suffix(&module, "]"))
        *symbol = (struct kt_symbol){.name = kt_span_between(name.data, module.data - 2), .module = module};
    return name.data;
}

const struct kt_dialect kt_text_dialect = {
    .load_type = kt_text_load_type,
    .put_text = put_text,
    .put_fields = put_fields,
    .read_field = read_field,
    .read_item = read_item,
    .write_flags = write_flags,
    .list_labels = list_labels,
    .put_label = put_label,
    .find_symbol = find_symbol,
};

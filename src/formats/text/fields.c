#include "formats/text/fields.h"

#include "formats/text/infer/pairs.h"
#include "formats/text/infer/splitter.h"
#include "formats/text/numbers.h"
#include "formats/text/parse/call.h"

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

/* perf's stack is no part of any field. */
KT_HOT_INLINE struct kt_span fields_text_of(const kt_event *event)
{
    struct kt_span text = text_of(event);
    return KT_UNLIKELY(kind_of(event)->traits.is_perf) ? kt_span_cut(&text, '\n') : text;
}

/* Its data is NULL if the event lacks the field. Each thread remembers where the values of its last event of
 * each kind lie. */
KT_HOT_INLINE struct kt_span find_value(const kt_event *event, const struct kt_text_field *detail)
{
    const struct kt_text_kind *kind = kind_of(event);
    struct kt_span text = text_of(event);
    struct kt_value_place place;
    if (KT_UNLIKELY(!event->scratch || detail->index >= KT_SPLIT_LIMIT || text.size >= KT_NO_VALUE))
        return kt_splitter_find(kind->splitter, fields_text_of(event), detail);
    struct kt_memo *memo = kt_memo_for(event->scratch, kind, 0);
    uint64_t line = kt_load64(event->payload.data + offsetof(struct kt_text_head, line), KT_HOST_BIG_ENDIAN);
    _Static_assert(KT_SPLIT_LIMIT * sizeof(place) <= sizeof(memo->text), "a memo holds a line's places");
    if (!kt_memo_holds(memo, kind, line)) {
        memo->question = kind;
        memo->value = line;
        kt_splitter_split(kind->splitter, fields_text_of(event), memo->text);
    }
    memcpy(&place, memo->text + detail->index * sizeof(place), sizeof(place));
    return place.start == KT_NO_VALUE ? (struct kt_span){0}
                                      : (struct kt_span){text.data + place.start, place.size};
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

__attribute__((noinline)) static kt_value convert_any(const kt_field *field, enum kt_reading reading,
                                                      struct kt_span text)
{
    struct kt_text_file *source = kt_text_of(field->type->source);
    const struct kt_text_field *detail = field->format_data;
    uint64_t bits;
    bool is_negative;
    if (text.data && (reading == KT_READ_SYMBOL || reading == KT_READ_FRAMES))
        return integer_value(field, kt_text_symbol_address(&source->symbols, text));
    if (text.data && kt_read_integer(text, reading, &bits, &is_negative)) {
        kt_value value = integer_value(field, bits);
        value.kind = (int64_t)bits >= 0 ? field->kind : is_negative ? KT_SIGNED : KT_UNSIGNED;
        return value;
    }
    bool is_misfit = text.data && !kt_is_no_value(text);
    if (detail->is_needed && (is_misfit || !text.data))
        KT_SOURCE_NOTICE(field->type->source, KT_DAMAGE, "a line of %s is garbled: it has no number for %s",
                         field->type->name, field->name);
    else if (is_misfit && !atomic_exchange(&source->misfit_reported, true))
        KT_SOURCE_NOTICE(
            field->type->source, KT_WARNING,
            "some values are no numbers, though the lines sampled for their field held only numbers; they are given as text");
    return string_value(field, is_misfit ? text : (struct kt_span){0});
}

/* Not inlined, so that the value is written once, where the caller wants it: to copy it would stall the
 * processor. */
__attribute__((noinline)) static kt_value convert(const kt_field *field, enum kt_reading reading,
                                                  struct kt_span text)
{
    uint64_t bits;
    if (field->kind == KT_STRING)
        return (kt_value){
            .kind = text.data ? KT_STRING : KT_ABSENT, .data = text.data, .size = text.size, .field = field};
    if (KT_LIKELY(kt_read_plain_number(reading, text, &bits)))
        return (kt_value){
            .kind = (int64_t)bits >= 0 ? field->kind : KT_UNSIGNED, .as.u = bits, .field = field};
    return convert_any(field, reading, text);
}

/* The text's data is NULL if the event lacks the field. */
KT_HOT_INLINE kt_value convert_found(const kt_field *field, struct kt_span text)
{
    if (field->kind == KT_ARRAY && text.data)
        return kt_text_array(field, text);
    if (field->kind == KT_ARRAY)
        return (kt_value){.kind = KT_ABSENT, .field = field};
    return convert(field, ((const struct kt_text_field *)field->format_data)->reading, text);
}

static kt_value read_item(const kt_value *value, size_t index)
{
    const struct kt_text_field *detail = value->field->format_data;
    return convert(value->field->members, detail->reading == KT_READ_FRAMES ? KT_READ_FRAMES : KT_READ_HEX,
                   kt_text_item(value, index));
}

static uint64_t count_in(char mark)
{
    return kt_is_digit(mark)            ? (uint64_t)(mark - '0')
           : mark >= 'a' && mark <= 'f' ? (uint64_t)(mark - 'a' + 10)
                                        : 0;
}

/* The kernel's bits again. Real-time kernels with lazy preemption have a third column for that. */
static kt_value read_flags(const kt_event *event, const kt_field *field, bool of_preemption)
{
    static const uint8_t bits[3][128] = {
        {['d'] = 0x01, ['b'] = 0x80, ['D'] = 0x81, ['X'] = 0x02},
        {['n'] = 0x04, ['p'] = 0x20, ['N'] = 0x24, ['l'] = 0x02, ['b'] = 0x06, ['L'] = 0x22, ['B'] = 0x26},
        {['h'] = 0x08, ['s'] = 0x10, ['H'] = 0x18, ['z'] = 0x40, ['Z'] = 0x48}};
    const char *flags = event->payload.data + offsetof(struct kt_text_head, flags);
    size_t context = flags[5] ? 3 : 2;
    uint64_t raw;
    /* From 3.2 on, trace-cmd -R prints the bits themselves. */
    if (KT_UNLIKELY(flags[0] == '-'))
        return !of_preemption && kt_span_parse_digits(&(struct kt_span){flags + 3, 2}, 16, &raw)
                   ? integer_value(field, raw)
                   : string_value(field, (struct kt_span){0});
    if (!flags[3])
        return string_value(field, (struct kt_span){0});
    if (of_preemption)
        return integer_value(field, count_in(flags[context + 1]) | (flags[5] ? 0 : count_in(flags[4]) << 4));
    return integer_value(field,
                         bits[0][flags[0] & 127] | bits[1][flags[1] & 127] | bits[2][flags[context] & 127]);
}

static kt_value read_call_part(const kt_event *event, const kt_field *field, bool is_caller)
{
    struct kt_call_text call = {.text = text_of(event)};
    bool is_read = kt_parse_call(&call) || kt_parse_call_fields(call.text, false, 0, &call);
    struct kt_span part = is_caller ? call.caller : call.arguments;
    return string_value(field, is_read && (part.size || !is_caller) ? part : (struct kt_span){0});
}

__attribute__((noinline)) static kt_value read_other_field(const kt_event *event, const kt_field *field)
{
    const struct kt_text_field *detail = field->format_data;
    const kt_value absent = {.kind = KT_ABSENT, .field = field};
    switch (detail->origin) {
    case KT_FROM_FUNCTION:
        return string_value(
            field, kt_text_symbol_name(&kt_text_of(event->type->source)->symbols, call_of(event).function));
    case KT_FROM_ARGUMENTS:
    case KT_FROM_CALLER:
        return read_call_part(event, field, detail->origin == KT_FROM_CALLER);
    case KT_FROM_RESULT:
        return call_of(event).has_result ? integer_value(field, call_of(event).result) : absent;
    case KT_FROM_KERNEL_STACK:
    case KT_FROM_USER_STACK:
        return kt_text_array(field, kt_perf_stack(text_of(event), kind_of(event)->traits.is_sample,
                                                  detail->origin == KT_FROM_KERNEL_STACK));
    case KT_FROM_TGID:
        return head_of(event).tgid >= 0 ? integer_value(field, (uint64_t)head_of(event).tgid) : absent;
    default:
        return read_flags(event, field, detail->origin == KT_FROM_PREEMPTION);
    }
}

/* False if the payload does not hold all of it. One that fills its place may have been longer. */
KT_HOT_INLINE bool find_stored_name(const kt_event *event, const struct kt_text_field *detail,
                                    struct kt_span *name)
{
    name->data = event->payload.data + detail->name_at;
    if (!detail->name_at || !name->data[0] || name->data[sizeof((struct kt_stored_task){0}.name) - 1])
        return false;
    name->size = kt_name_length(name->data);
    return true;
}

static kt_value read_field(const kt_event *event, const kt_field *field)
{
    const struct kt_text_field *detail = field->format_data;
    if (detail->origin != KT_FROM_TEXT)
        return read_other_field(event, field);
    struct kt_span name;
    if (find_stored_name(event, detail, &name))
        return (kt_value){.kind = KT_STRING, .data = name.data, .size = name.size, .field = field};
    return convert_found(field, find_value(event, detail));
}

/* Into `*items`, which moves on. False unless each is a plain number, and there is room up to `end`. */
KT_HOT_INLINE bool read_hex_list(struct kt_span text, uint64_t **items, const uint64_t *end, kt_value *value)
{
    const struct kt_text_field *detail = value->field->format_data;
    uint64_t *item = *items;
    if (!detail->as_stored)
        return false;
    for (size_t start = 0, next = 0, seen = 0; seen <= text.size; seen += 64) {
        /* The end counts as a comma. */
        uint64_t commas = kt_find64(false, text.data + seen, ',');
        if (text.size - seen < 64)
            commas = (commas & kt_low_bits(text.size - seen)) | (uint64_t)1 << (text.size - seen);
        for (; commas; commas &= commas - 1, start = next + 1) {
            next = seen + (size_t)__builtin_ctzll(commas);
            start += (start < next) & (text.data[start] == ' ');
            if (item == end ||
                !kt_read_plain_number(KT_READ_HEX, (struct kt_span){text.data + start, next - start}, item++))
                return false;
        }
    }
    value->data = (const char *)*items;
    value->count = (size_t)(item - *items);
    value->size = value->count * sizeof(*item);
    value->field = detail->as_stored;
    *items = item;
    return true;
}

/* False if it takes more than finding the text, or reading plain numbers in that. */
KT_HOT_INLINE bool read_plain_value(struct kt_span text, uint64_t **items, const uint64_t *end,
                                    kt_value *value)
{
    const struct kt_text_field *detail = value->field->format_data;
    if (value->kind == KT_STRING) {
        value->data = text.data;
        value->size = text.size;
        return true;
    }
    if (value->kind == KT_ARRAY)
        return read_hex_list(text, items, end, value);
    if (!kt_read_plain_number(detail->reading, text, &value->as.u))
        return false;
    value->kind = value->as.i >= 0 ? value->kind : KT_UNSIGNED;
    return true;
}

static bool read_values(const kt_event *event, struct kt_event_values *values)
{
    const struct kt_text_kind *kind = kind_of(event);
    const kt_field *field = event->type->fields + event->type->common_count;
    size_t count = event->type->field_count - event->type->common_count;
    struct kt_span text = values->text = text_of(event), name;
    struct kt_value_place places[KT_SPLIT_LIMIT];
    uint64_t *items = values->items;
    _Static_assert(KT_COUNT(values->own) <= KT_SPLIT_LIMIT, "each has a place");
    if (!kind->splitter || kind->stored >= KT_STORES_ENTRY || count > KT_COUNT(values->own) ||
        text.size >= KT_NO_VALUE)
        return false;
    if (!kind->stored)
        kt_splitter_split(kind->splitter, fields_text_of(event), (char *)places);
    for (size_t i = 0; i < count; i++, field++) {
        kt_value *value = &values->own[i];
        value->kind = field->kind;
        value->field = field;
        value->count = 0;
        if (!kind->stored) {
            struct kt_span own = {text.data + places[i].start, places[i].size};
            if (KT_UNLIKELY(places[i].start == KT_NO_VALUE))
                *value = convert_found(field, (struct kt_span){0});
            else if (KT_UNLIKELY(
                         !read_plain_value(own, &items, values->items + KT_COUNT(values->items), value)))
                *value = convert_found(field, own);
        } else if (kt_field_is_direct(field)) {
            value->as.u = kt_field_load(field, event->payload.data);
        } else if (find_stored_name(event, field->format_data, &name)) {
            value->data = name.data;
            value->size = name.size;
        } else {
            *value = kt_event_value(event, field);
        }
    }
    return true;
}

static void put_text(const kt_event *event, struct kt_buffer *out)
{
    struct kt_span text = text_of(event);
    kt_put_span(out, !text.size && kind_of(event)->stored == KT_STORES_EXIT ? kt_span_of("}") : text);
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
    const char *flags = event->payload.data + offsetof(struct kt_text_head, flags);
    uint64_t zeros = kt_zero_bytes(kt_load64(flags, false));
    memcpy(at, flags, KT_FLAGS_MAX);
    /* Where they are only a number, `common_flags` has it. */
    return flags[0] == '-' ? at : at + kt_first_bit(zeros) / 8;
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
    .read_values = read_values,
    .write_flags = write_flags,
    .list_labels = list_labels,
    .put_label = put_label,
    .find_symbol = find_symbol,
};

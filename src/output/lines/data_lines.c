#include "output/lines/data_lines.h"

#include "base/text/digits.h"
#include "base/text/json.h"
#include "model/scoped_line.h"
#include "model/value_json.h"
#include "output/lines/text_lines.h"

static void put_csv_cell(struct kt_buffer *out, const char *text)
{
    kt_put_char(out, ',');
    kt_put_csv_text(out, kt_span_of(text ? text : ""));
}

void kt_put_stream_columns(const struct kt_printer *printer, const struct kt_stream *stream,
                           struct kt_buffer *out)
{
    const char *buffer = stream->source->buffers.items[stream->buffer].name;
    const char *source = printer->source_count > 1 ? stream->source->input.name : NULL;
    if (printer->options.style == KT_STYLE_JSON) {
        if (source)
            kt_put_json_member(out, "source", source);
        kt_put_json_member(out, "buffer", buffer);
    } else {
        if (source)
            put_csv_cell(out, source);
        put_csv_cell(out, buffer);
    }
}

void kt_put_type_columns(const struct kt_printer *printer, const kt_type *type, struct kt_buffer *out)
{
    if (printer->options.style == KT_STYLE_JSON) {
        kt_put_json_member(out, "system", type->system);
        kt_put_json_member(out, "event", type->name);
    } else {
        put_csv_cell(out, type->system);
        put_csv_cell(out, type->name);
    }
}

KT_HOT_INLINE void put_json_field(const kt_event *event, const kt_field *field, struct kt_buffer *out)
{
    if (!kt_field_is_direct(field)) {
        kt_value value = kt_event_value(event, field);
        /* A payload has slack after it. */
        if (value.kind == KT_STRING &&
            (uintptr_t)value.data - (uintptr_t)event->payload.data < event->payload.size)
            kt_put_padded_json_string(out, (struct kt_span){value.data, value.size});
        else if (value.kind == KT_SIGNED)
            kt_put_signed(out, value.as.i);
        else if (value.kind == KT_UNSIGNED)
            kt_put_unsigned(out, value.as.u);
        else
            kt_put_json_value(&value, out);
    } else if (field->is_signed) {
        kt_put_signed(out, (int64_t)kt_field_load(field, event->payload.data));
    } else {
        kt_put_unsigned(out, kt_field_load(field, event->payload.data));
    }
}

static void put_json_contexts(const kt_event *event, struct kt_buffer *out)
{
    const kt_type *type = event->type;
    size_t shown = 0;
    for (const kt_field *field = type->fields; field < type->fields + type->common_count; field++) {
        if (!field->is_context)
            continue;
        kt_put_text(out, shown++ ? "," : ",\"context\":{");
        kt_put_json_name(event->scratch, field->name, out);
        kt_put_char(out, ':');
        put_json_field(event, field, out);
    }
    kt_put_text(out, shown ? "}" : "");
}

/* A count or an id, where a negative one means that it is not known. */
static void put_if_known(struct kt_buffer *out, int64_t number, const char *otherwise)
{
    if (number >= 0)
        kt_put_signed(out, number);
    else
        kt_put_text(out, otherwise);
}

static struct kt_span text_of(const struct kt_printer *printer, const kt_event *event)
{
    struct kt_buffer *text = &event->scratch->text;
    text->size = 0;
    if (!printer->options.raw_fields) {
        kt_event_put_text(event, text);
        return kt_buffer_since(text, 0);
    }
    event->type->source->dialect->put_fields(event, text);
    return kt_span_from(kt_buffer_since(text, 0), 1);
}

static void put_json_arguments(const kt_event *event, struct kt_buffer *out)
{
    kt_value arguments = kt_event_value(event, event->type->arguments);
    if (arguments.kind == KT_ABSENT)
        return;
    kt_put_text(out, ",\"arguments\":");
    kt_put_json_value(&arguments, out);
}

static void put_json_origin(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    kt_put_text(out, ",\"cpu\":");
    put_if_known(out, event->stream->cpu, "null");
    kt_put_text(out, ",\"pid\":");
    put_if_known(out, event->pid, "null");
    kt_put_text(out, ",\"comm\":");
    if (event->task)
        kt_put_json_name(event->scratch, event->task, out);
    else
        kt_put_text(out, "null");
    kt_put_span(out, printer->streams[kt_stream_number(event->stream)].label);
}

static void put_csv_origin(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    kt_put_char(out, ',');
    put_if_known(out, event->stream->cpu, "");
    kt_put_char(out, ',');
    put_if_known(out, event->pid, "");
    put_csv_cell(out, event->task);
    kt_put_span(out, printer->streams[kt_stream_number(event->stream)].label);
}

/* The time, the CPU, the task and the buffer; then for an event, its type. */
KT_HOT_INLINE void put_start(const struct kt_printer *printer, enum kt_style style, const kt_event *event,
                             struct kt_buffer *out)
{
    struct kt_origin_key key = kt_origin_key(event->stream, event->task, event->pid);
    /* In the bits that a stream's alignment leaves free. */
    key.value |= (uint64_t)style << 32;
    struct kt_memo *memo = kt_memo_for(event->scratch, key.question, key.value);
    kt_put_signed(out, event->time);
    if (KT_UNLIKELY(!kt_memo_recall(memo, key.question, key.value, out))) {
        size_t start = out->size;
        (style == KT_STYLE_JSON ? put_json_origin : put_csv_origin)(printer, event, out);
        kt_memo_keep(memo, key.question, key.value, kt_buffer_since(out, start));
    }
    struct kt_span type = event->type ? printer->type_texts[kt_event_type_id(event)] : (struct kt_span){0};
    char *at = type.size ? kt_buffer_reserve(out, type.size) : NULL;
    if (at)
        kt_buffer_commit(out, kt_copy_padded(at, type.data, type.size));
}

/* With what comes before and after it. */
KT_HOT_INLINE void put_json_key(const kt_event *event, const kt_field *field, struct kt_buffer *out)
{
    /* The field itself is the question of the filters' memos. */
    const void *question = &field->declaration;
    struct kt_memo *memo = kt_memo_for(event->scratch, question, 0);
    if (KT_LIKELY(kt_memo_recall(memo, question, 0, out)))
        return;
    size_t start = out->size;
    kt_put_text(out, field == event->type->fields + event->type->common_count ? ",\"fields\":{" : ",");
    kt_put_json_string(out, kt_span_of(field->name));
    kt_put_char(out, ':');
    kt_memo_keep(memo, question, 0, kt_buffer_since(out, start));
}

static void put_json_gap(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    kt_put_signed(out, event->time);
    kt_put_text(out, ",\"cpu\":");
    put_if_known(out, event->stream->cpu, "null");
    kt_put_text(out, ",\"lost\":");
    put_if_known(out, event->gap->lost, "null");
    /* A gap in a lone input's main buffer has only the keys that every gap has. */
    if (printer->source_count > 1 || event->stream->buffer)
        kt_put_span(out, printer->streams[kt_stream_number(event->stream)].label);
    if (event->gap->damage)
        kt_put_json_member(out, "damage", event->gap->damage);
    kt_put_text(out, "}\n");
}

void kt_put_json_line(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    const kt_type *type = event->type;
    kt_put_text(out, "{\"ts\":");
    if (KT_UNLIKELY(!type)) {
        put_json_gap(printer, event, out);
        return;
    }
    put_start(printer, KT_STYLE_JSON, event, out);
    for (size_t i = type->common_count; i < type->field_count; i++) {
        put_json_key(event, &type->fields[i], out);
        put_json_field(event, &type->fields[i], out);
    }
    if (type->field_count == type->common_count)
        kt_put_text(out, ",\"fields\":{");
    kt_put_char(out, '}');
    if (kt_scope_printer_of(type->source) || type->fact.process || type->fact.kernel_stack ||
        type->fact.user_stack || (type->common_count && type->fields[type->common_count - 1].is_context))
        put_json_contexts(event, out);
    if (KT_UNLIKELY(type->arguments))
        put_json_arguments(event, out);
    if (type->refers_to_text) {
        kt_put_text(out, ",\"text\":");
        kt_put_padded_json_string(out, text_of(printer, event));
    }
    kt_put_text(out, "}\n");
}

void kt_put_csv_header(const struct kt_printer *printer, struct kt_buffer *out)
{
    const kt_type *type = printer->options.csv_type;
    kt_put_format(out, "ts,cpu,pid,comm%s,buffer,system,event,lost,text",
                  printer->source_count > 1 ? ",source" : "");
    struct kt_buffer name = {0};
    for (size_t i = 0; type && i < kt_type_field_count(type); i++) {
        /* The prefix keeps a field called pid or comm apart from the event's own. */
        name.size = 0;
        kt_put_format(&name, "fields.%s", kt_type_field(type, i)->name);
        put_csv_cell(out, kt_buffer_text(&name));
    }
    out->failed |= name.failed;
    kt_buffer_free(&name);
    kt_put_char(out, '\n');
}

static void put_csv_field(const kt_event *event, const kt_field *field, struct kt_buffer *out)
{
    kt_value value = kt_event_value(event, field);
    kt_put_char(out, ',');
    if (value.kind == KT_STRING) {
        kt_put_csv_text(out, (struct kt_span){value.data, value.size});
    } else if (value.kind == KT_BYTES) {
        kt_put_hex_bytes(out, value.data, value.size, '\0');
    } else if (value.kind == KT_ARRAY || value.kind == KT_STRUCT) {
        event->scratch->text.size = 0;
        kt_put_json_value(&value, &event->scratch->text);
        kt_put_csv_text(out, kt_buffer_since(&event->scratch->text, 0));
    } else if (value.kind != KT_ABSENT) {
        kt_put_json_value(&value, out);
    }
}

void kt_put_csv_line(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    const kt_type *type = printer->options.csv_type;
    put_start(printer, KT_STYLE_CSV, event, out);
    if (event->type) {
        kt_put_text(out, ",,");
        kt_put_padded_csv_text(out, text_of(printer, event));
    } else {
        kt_put_text(out, ",,,");
        put_if_known(out, event->gap->lost, "unknown");
        put_csv_cell(out, event->gap->damage);
    }
    for (size_t i = 0; type && i < kt_type_field_count(type); i++)
        put_csv_field(event, kt_type_field(type, i), out);
    kt_put_char(out, '\n');
}

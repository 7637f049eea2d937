#include "base/text/json.h"
#include "base/text/specials.h"
#include "model/scoped_line.h"
#include "model/value_json.h"
#include "output/lines/data_lines.h"

/* A string of up to this size needs no test for room. */
#define SHORT_STRING 30
#define VALUE_ROOM (SHORT_STRING + 2)

void kt_put_json_stream(const char *source, const char *buffer, struct kt_buffer *out)
{
    if (source)
        kt_put_json_member(out, "source", source);
    kt_put_json_member(out, "buffer", buffer);
}

const struct kt_span *kt_make_json_keys(const kt_type *type, struct kt_arena *arena, size_t *size)
{
    size_t count = type->field_count - type->common_count;
    struct kt_span *keys = KT_NEW(arena, struct kt_span, count + 1);
    struct kt_buffer text = {0};
    kt_put_json_member(&text, "system", type->system);
    kt_put_json_member(&text, "event", type->name);
    kt_put_text(&text, ",\"fields\":{");
    for (size_t i = 0; keys && i <= count; i++, text.size = 0) {
        if (i < count) {
            kt_put_text(&text, i ? "," : "");
            kt_put_json_string(&text, kt_span_of(type->fields[type->common_count + i].name));
        }
        kt_put_char(&text, i < count ? ':' : '}');
        keys[i] =
            (struct kt_span){text.failed ? NULL : kt_arena_copy(arena, text.data, text.size), text.size};
        *size += text.size;
        keys = keys[i].data ? keys : NULL;
    }
    kt_buffer_free(&text);
    return keys;
}

static void put_json_value(const kt_event *event, const kt_value *value, struct kt_buffer *out)
{
    if (value->kind == KT_STRING && kt_event_holds(event, value->data))
        kt_put_padded_json_string(out, (struct kt_span){value->data, value->size});
    else
        kt_put_json_value(value, out);
}

/* NULL if it needs more than VALUE_ROOM, or more work. */
KT_HOT_INLINE char *write_json_value(bool wide, const kt_event *event, const kt_value *value, char *at)
{
    if (value->kind == KT_SIGNED)
        return kt_write_signed(at, value->as.i);
    if (value->kind == KT_UNSIGNED)
        return kt_write_unsigned(at, value->as.u);
    return value->kind == KT_STRING && value->size <= SHORT_STRING && kt_event_holds(event, value->data)
               ? kt_write_plain_json_string(wide, at, (struct kt_span){value->data, value->size})
               : NULL;
}

/* With the type before them. `values` may be NULL. */
KT_HOT_INLINE void put_json_fields(bool wide, const struct kt_line_form *form, const kt_event *event,
                                   const struct kt_event_values *values, struct kt_buffer *out)
{
    const kt_field *fields = event->type->fields + event->type->common_count;
    size_t count = event->type->field_count - event->type->common_count;
    size_t room = form->keys_size + count * VALUE_ROOM;
    char *at = kt_buffer_reserve(out, room);
    for (size_t i = 0; at && i < count; i++) {
        at = kt_copy_padded(at, form->keys[i].data, form->keys[i].size);
        if (!values && kt_field_is_direct(&fields[i])) {
            uint64_t bits = kt_field_load(&fields[i], event->payload.data);
            at = fields[i].is_signed ? kt_write_signed(at, (int64_t)bits) : kt_write_unsigned(at, bits);
            continue;
        }
        kt_value read;
        const kt_value *value = kt_event_value_among(event, values, &fields[i], &read);
        char *end = write_json_value(wide, event, value, at);
        if (!end) {
            kt_buffer_commit(out, at);
            put_json_value(event, value, out);
            end = kt_buffer_reserve(out, room);
        }
        at = end;
    }
    if (at)
        kt_buffer_commit(out, kt_copy_padded(at, form->keys[count].data, form->keys[count].size));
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
        kt_value value = kt_event_value(event, field);
        put_json_value(event, &value, out);
    }
    kt_put_text(out, shown ? "}" : "");
}

static void put_json_arguments(const kt_event *event, struct kt_buffer *out)
{
    kt_value arguments = kt_event_value(event, event->type->arguments);
    if (arguments.kind == KT_ABSENT)
        return;
    kt_put_text(out, ",\"arguments\":");
    kt_put_json_value(&arguments, out);
}

void kt_put_json_origin(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    kt_put_text(out, ",\"cpu\":");
    kt_put_if_known(out, event->stream->cpu, "null");
    kt_put_text(out, ",\"pid\":");
    kt_put_if_known(out, event->pid, "null");
    kt_put_text(out, ",\"comm\":");
    if (event->task)
        kt_put_json_name(event->scratch, event->task, out);
    else
        kt_put_text(out, "null");
    kt_put_span(out, printer->streams[kt_stream_number(event->stream)].label);
}

static void put_json_gap(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    kt_put_text(out, "{\"ts\":");
    kt_put_signed(out, event->time);
    kt_put_text(out, ",\"cpu\":");
    kt_put_if_known(out, event->stream->cpu, "null");
    kt_put_text(out, ",\"lost\":");
    kt_put_if_known(out, event->gap->lost, "null");
    /* A gap in a lone input's main buffer has only the keys that every gap has. */
    if (printer->source_count > 1 || event->stream->buffer)
        kt_put_span(out, printer->streams[kt_stream_number(event->stream)].label);
    if (event->gap->damage)
        kt_put_json_member(out, "damage", event->gap->damage);
    kt_put_text(out, "}\n");
}

/* `text` has slack. */
KT_HOT_INLINE void end_with_text(bool wide, struct kt_span text, struct kt_buffer *out)
{
    static const char key[] = ",\"text\":";
    char *at = kt_buffer_reserve(out, sizeof(key) + text.size + 4);
    if (KT_LIKELY(at && (at = kt_write_plain_json_string(wide, mempcpy(at, key, sizeof(key) - 1), text)))) {
        kt_buffer_commit(out, mempcpy(at, "}\n", 2));
        return;
    }
    kt_put_text(out, key);
    kt_put_json_string(out, text);
    kt_put_text(out, "}\n");
}

KT_HOT_INLINE void put_json_line(bool wide, const struct kt_printer *printer, const kt_event *event,
                                 struct kt_buffer *out)
{
    const kt_type *type = event->type;
    const struct kt_line_form *form =
        kt_small_line_form(printer->forms, kt_event_type_id(event)) ?: kt_line_form_of(printer, type);
    struct kt_event_values values;
    if (KT_UNLIKELY(!form)) {
        out->failed = true;
        return;
    }
    kt_put_data_start(printer, KT_STYLE_JSON, event, out);
    bool has_values = kt_event_read_values(event, &values);
    if (has_values)
        put_json_fields(wide, form, event, &values, out);
    else
        put_json_fields(wide, form, event, NULL, out);
    if (kt_scope_printer_of(type->source) || type->fact.process || type->fact.kernel_stack ||
        type->fact.user_stack || (type->common_count && type->fields[type->common_count - 1].is_context))
        put_json_contexts(event, out);
    if (KT_UNLIKELY(type->arguments))
        put_json_arguments(event, out);
    if (!type->refers_to_text) {
        kt_put_text(out, "}\n");
        return;
    }
    if (!has_values || printer->options.raw_fields) {
        event->scratch->text.size = 0;
        size_t start = kt_add_data_text(printer, event);
        /* Even an empty text needs its slack. */
        if (!kt_buffer_reserve(&event->scratch->text, 0))
            return;
        values.text = kt_buffer_since(&event->scratch->text, start);
    }
    end_with_text(wide, values.text, out);
}

KT_HOT_INLINE void put_json_lines(bool wide, const struct kt_printer *printer, const kt_event *events,
                                  size_t count, struct kt_buffer *out)
{
    for (const kt_event *event = events; event < events + count; event++) {
        if (KT_LIKELY(event->type))
            put_json_line(wide, printer, event, out);
        else
            put_json_gap(printer, event, out);
    }
}

KT_WIDE static void put_json_lines_wide(const struct kt_printer *printer, const kt_event *events,
                                        size_t count, struct kt_buffer *out)
{
    put_json_lines(true, printer, events, count, out);
}

void kt_put_json_lines(const struct kt_printer *printer, const kt_event *events, size_t count,
                       struct kt_buffer *out)
{
    if (kt_runs_wide())
        put_json_lines_wide(printer, events, count, out);
    else
        put_json_lines(false, printer, events, count, out);
}

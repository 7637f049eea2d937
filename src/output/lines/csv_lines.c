#include "model/scoped_line.h"
#include "model/value_json.h"
#include "output/lines/data_lines.h"

static void put_csv_cell(struct kt_buffer *out, const char *text)
{
    kt_put_char(out, ',');
    kt_put_csv_text(out, kt_span_of(text ? text : ""));
}

void kt_put_csv_stream(const char *source, const char *buffer, struct kt_buffer *out)
{
    if (source)
        put_csv_cell(out, source);
    put_csv_cell(out, buffer);
}

void kt_put_csv_type(const kt_type *type, struct kt_buffer *out)
{
    put_csv_cell(out, type->system);
    put_csv_cell(out, type->name);
    kt_put_text(out, ",,");
}

void kt_put_csv_origin(const struct kt_printer *printer, const kt_event *event, struct kt_buffer *out)
{
    kt_put_char(out, ',');
    kt_put_if_known(out, event->stream->cpu, "");
    kt_put_char(out, ',');
    kt_put_if_known(out, event->pid, "");
    put_csv_cell(out, event->task);
    kt_put_span(out, printer->streams[kt_stream_number(event->stream)].label);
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

KT_HOT_INLINE void put_csv_line(const struct kt_printer *printer, const kt_event *event, struct kt_span text,
                                struct kt_buffer *out)
{
    const kt_type *type = printer->options.csv_type;
    kt_put_data_start(printer, KT_STYLE_CSV, event, out);
    if (KT_LIKELY(event->type)) {
        kt_put_padded(out, printer->type_texts[kt_event_type_id(event)]);
        kt_put_padded_csv_text(out, text);
    } else {
        kt_put_text(out, ",,,");
        kt_put_if_known(out, event->gap->lost, "unknown");
        put_csv_cell(out, event->gap->damage);
    }
    for (size_t i = 0; type && i < kt_type_field_count(type); i++)
        put_csv_field(event, kt_type_field(type, i), out);
    kt_put_char(out, '\n');
}

/* All the texts are made first: to read one that has just been written would stall the processor. */
static void put_csv_group(const struct kt_printer *printer, const kt_event *events, size_t count,
                          struct kt_buffer *out)
{
    struct kt_buffer *texts = &events->scratch->text;
    size_t starts[KT_DATA_LINE_GROUP], ends[KT_DATA_LINE_GROUP];
    texts->size = 0;
    for (size_t i = 0; i < count; i++) {
        starts[i] = events[i].type ? kt_add_data_text(printer, &events[i]) : texts->size;
        ends[i] = texts->size;
    }
    const char *all = kt_buffer_since(texts, 0).data;
    for (size_t i = 0; i < count; i++)
        put_csv_line(printer, &events[i], (struct kt_span){all + starts[i], ends[i] - starts[i]}, out);
}

/* False unless the event's format can write the rest of its line. */
KT_HOT_INLINE bool begin_scoped_line(const struct kt_printer *printer, const kt_event *event,
                                     struct kt_scoped_line *line)
{
    const kt_type *type = line->type = event->type;
    const struct kt_scope_printer *scopes = type ? kt_scope_printer_of(type->source) : NULL;
    if (!scopes || type->text_hook || !scopes->is_always_quoted(type))
        return false;
    struct kt_origin_key key = kt_data_origin_key(KT_STYLE_CSV, event);
    const struct kt_memo *memo = kt_memo_for(event->scratch, key.question, key.value);
    char *at = kt_write_signed(line->times, event->time);
    line->times_size = (size_t)(at - line->times) + memo->size;
    if (KT_UNLIKELY(!kt_memo_holds(memo, key.question, key.value) || line->times_size > KT_TIMES_SIZE))
        return false;
    memcpy(at, memo->text, KT_TIMES_SIZE);
    line->name = printer->type_texts[kt_event_type_id(event)];
    line->payload = event->payload.data;
    return true;
}

/* Returns how many of the events it has taken. */
static size_t put_scoped_lines(const struct kt_printer *printer, const kt_event *events, size_t count,
                               struct kt_buffer *out)
{
    struct kt_scoped_line lines[KT_DATA_LINE_GROUP];
    size_t begun = 0, start = out->size;
    while (begun < count && begin_scoped_line(printer, &events[begun], &lines[begun]))
        begun++;
    if (begun && !kt_scope_printer_of(lines->type->source)->put_lines(lines, begun, true, out))
        kt_escape_controls(out, start);
    return begun;
}

void kt_put_csv_lines(const struct kt_printer *printer, const kt_event *events, size_t count,
                      struct kt_buffer *out)
{
    const struct kt_line_options *options = &printer->options;
    bool may_be_scoped =
        !options->csv_type && !options->raw_fields && count && kt_scope_printer_of(events->stream->source);
    /* The columns of fields need the scratch's text too. */
    size_t step = options->csv_type || may_be_scoped ? 1 : count;
    for (size_t done = 0; done < count; done += step) {
        done += may_be_scoped ? put_scoped_lines(printer, events + done, count - done, out) : 0;
        if (done < count)
            put_csv_group(printer, events + done, step, out);
    }
}

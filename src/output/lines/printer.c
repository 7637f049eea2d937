/* The texts that every line of a report repeats, made once. */
#include "base/io/file.h"
#include "base/text/escape.h"
#include "output/lines/babeltrace_lines.h"
#include "output/lines/calls.h"
#include "output/lines/data_lines.h"
#include "output/lines/line_forms.h"

kt_error *kt_parse_style(const char *name, enum kt_style *style)
{
    static const char *const names[] = {[KT_STYLE_TRACE_CMD] = "trace-cmd",
                                        [KT_STYLE_KERNEL] = "kernel",
                                        [KT_STYLE_JSON] = "json",
                                        [KT_STYLE_CSV] = "csv",
                                        [KT_STYLE_BABELTRACE] = "babeltrace"};
    for (*style = 0; *style < KT_COUNT(names); ++*style)
        if (strcmp(name, names[*style]) == 0)
            return NULL;
    return kt_fail(KT_BAD_USAGE, "no style '%s'; there are trace-cmd, kernel, babeltrace, json and csv",
                   name);
}

enum kt_style kt_default_style(const struct kt_source *sources, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!kt_scope_printer_of(&sources[i]))
            return KT_STYLE_TRACE_CMD;
    return KT_STYLE_BABELTRACE;
}

static kt_error *keep(struct kt_printer *printer, struct kt_buffer *text, struct kt_span *kept)
{
    *kept = (struct kt_span){kt_arena_copy(&printer->arena, text->data, text->size), text->size};
    text->size = 0;
    KT_NEED(kept->data && !text->failed);
    return NULL;
}

/* File names alone, unless two are the same. */
static void name_sources(struct kt_printer *printer)
{
    bool clash = false;
    for (size_t i = 0; i < printer->source_count; i++) {
        printer->source_names[i] = kt_base_name(printer->sources[i].input.name);
        for (size_t j = 0; j < i; j++)
            clash |= strcmp(printer->source_names[i], printer->source_names[j]) == 0;
    }
    for (size_t i = 0; clash && i < printer->source_count; i++)
        printer->source_names[i] = printer->sources[i].input.name;
}

static void put_origin(const struct kt_printer *printer, const struct kt_source *source, const char *buffer,
                       struct kt_buffer *out)
{
    if (printer->source_count > 1) {
        kt_put_one_line(out, kt_span_of(printer->source_names[source->index]));
        kt_put_text(out, *buffer ? ":" : "");
    }
    kt_put_one_line(out, kt_span_of(buffer));
}

static void put_label(const struct kt_printer *printer, const struct kt_source *source, const char *buffer,
                      struct kt_buffer *out)
{
    size_t start = out->size;
    if (!printer->widest_label)
        return;
    put_origin(printer, source, buffer, out);
    size_t size = out->size - start;
    out->size = start;
    kt_put_repeated(out, ' ', (ptrdiff_t)printer->widest_label - (ptrdiff_t)size);
    put_origin(printer, source, buffer, out);
    kt_put_text(out, size ? ": " : "  ");
}

/* The kernel prints one buffer at a time, so its style has labels only where there is something to tell
 * apart. */
static void measure_labels(struct kt_printer *printer, struct kt_buffer *text)
{
    const struct kt_buffer_info *first = NULL;
    bool wanted = printer->options.style == KT_STYLE_TRACE_CMD || printer->source_count > 1;
    size_t widest = 0;
    for (const struct kt_source *source = printer->sources; source < printer->sources + printer->source_count;
         source++) {
        for (size_t i = 0; i < source->streams.count; i++) {
            const struct kt_buffer_info *buffer = &source->buffers.items[source->streams.items[i].buffer];
            put_origin(printer, source, buffer->name, text);
            widest = KT_MAX(widest, text->size);
            text->size = 0;
            if (!printer->options.selected_streams ||
                printer->options.selected_streams[source->first_stream + i]) {
                wanted |= first && first != buffer;
                first = buffer;
            }
        }
    }
    printer->widest_label = wanted ? widest : 0;
}

static kt_error *prepare_stream(struct kt_printer *printer, const struct kt_stream *stream,
                                struct kt_buffer *text)
{
    const struct kt_buffer_info *buffer = &stream->source->buffers.items[stream->buffer];
    struct kt_stream_texts *texts = &printer->streams[kt_stream_number(stream)];
    const struct kt_line_options *options = &printer->options;
    if (kt_style_is_text(options->style))
        put_label(printer, stream->source, buffer->name, text);
    else if (options->style != KT_STYLE_BABELTRACE)
        (options->style == KT_STYLE_JSON ? kt_put_json_stream : kt_put_csv_stream)(
            printer->source_count > 1 ? stream->source->input.name : NULL, buffer->name, text);
    texts->cpu_digits = 1;
    for (uint32_t highest = KT_MAX(buffer->cpus, 1) - 1; highest >= 10; highest /= 10)
        texts->cpu_digits++;
    return keep(printer, text, &texts->label);
}

static kt_error *prepare_type(struct kt_printer *printer, const kt_type *type, struct kt_buffer *text)
{
    if (printer->options.style == KT_STYLE_BABELTRACE)
        kt_put_babeltrace_name(type, text);
    else if (printer->options.style == KT_STYLE_CSV)
        kt_put_csv_type(type, text);
    return keep(printer, text, &printer->type_texts[kt_type_id(type)]);
}

static kt_error *prepare_texts(struct kt_printer *printer, struct kt_buffer *text)
{
    name_sources(printer);
    measure_labels(printer, text);
    for (const struct kt_source *source = printer->sources; source < printer->sources + printer->source_count;
         source++) {
        for (size_t i = 0; i < source->streams.count; i++)
            KT_TRY(prepare_stream(printer, &source->streams.items[i], text));
        for (size_t i = 0; i < source->type_count && !kt_style_is_text(printer->options.style); i++)
            KT_TRY(prepare_type(printer, &source->types[i], text));
    }
    return NULL;
}

kt_error *kt_printer_init(struct kt_printer *printer, struct kt_source *sources, size_t count,
                          const struct kt_line_options *options)
{
    *printer = (struct kt_printer){.options = *options, .sources = sources, .source_count = count};
    const struct kt_source *last = &sources[count - 1];
    struct kt_arena *arena = &printer->arena;
    printer->streams = KT_NEW(arena, struct kt_stream_texts, last->first_stream + last->streams.count);
    printer->calls = KT_NEW(arena, struct kt_call_state, last->first_stream + last->streams.count);
    printer->type_texts = KT_NEW(arena, struct kt_span, last->first_type + last->type_count);
    printer->graph_buffers = KT_NEW(arena, bool, last->first_buffer + last->buffers.count);
    printer->source_names = KT_NEW(arena, const char *, count);
    printer->forms = kt_line_forms_create(last->first_type + last->type_count);
    KT_NEED(printer->forms && printer->streams && printer->calls && printer->type_texts &&
            printer->graph_buffers && printer->source_names);
    struct kt_buffer text = {0};
    kt_error *error = prepare_texts(printer, &text);
    kt_buffer_free(&text);
    return error;
}

void kt_printer_free(struct kt_printer *printer)
{
    kt_line_forms_free(printer->forms);
    kt_map_free(&printer->function_starts);
    kt_arena_free(&printer->arena);
}

void kt_put_header(const struct kt_printer *printer, struct kt_buffer *out)
{
    if (printer->options.style == KT_STYLE_CSV)
        kt_put_csv_header(printer, out);
    for (size_t i = 0; printer->options.style == KT_STYLE_TRACE_CMD && i < printer->source_count; i++) {
        if (printer->source_count > 1)
            put_label(printer, &printer->sources[i], "", out);
        kt_put_format(out, "cpus=%u\n", printer->sources[i].buffers.items[0].cpus);
    }
}

bool kt_printer_needs_line_states(const struct kt_printer *printer, bool has_calls, bool has_graph)
{
    return kt_style_is_text(printer->options.style) &&
           (printer->options.time_differences || printer->any_graph || has_calls ||
            (has_graph && printer->options.style == KT_STYLE_KERNEL));
}

kt_error *kt_printer_line_state(struct kt_printer *printer, const struct kt_line *line,
                                struct kt_line_state *line_state)
{
    *line_state =
        (struct kt_line_state){.is_first = !printer->has_previous, .previous_time = printer->previous_time};
    if (!line->event.type || (line->closes_leaf && kt_shows_calls(printer)))
        return NULL;
    printer->has_previous = true;
    printer->previous_time = line->event.time;
    return kt_shows_calls(printer) ? kt_call_line_state(printer, line, line_state) : NULL;
}

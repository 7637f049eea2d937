/* One format file, or several joined end to end, as a source with no events. */
#include "base/text/plain_text.h"
#include "formats/ftrace/format_file.h"
#include "formats/tracefs/tracefs.h"

#define SIZE_LIMIT (256 * KT_MIB)

static bool probe(struct kt_span start)
{
    struct kt_span name;
    uint32_t id;
    return kt_format_file_identify(start, &name, &id);
}

/* Only a field that is a long or a pointer shows it. */
static unsigned long_size_in(struct kt_span text)
{
    while (text.size) {
        struct kt_span line = kt_span_cut(&text, '\n'), declaration = kt_span_cut(&line, ';');
        bool is_word = kt_span_after(declaration, ":unsigned long ").data ||
                       kt_span_after(declaration, ":long ").data || kt_span_after(declaration, "*").data;
        if (is_word && !kt_span_after(declaration, "[").data && kt_span_after(line, "size:4;").data)
            return 4;
    }
    return 8;
}

/* The file does not name its system, but its place in a copy of tracefs does. */
static struct kt_span system_in_path(const char *path)
{
    struct kt_span rest = kt_span_after(kt_span_of(path), "events/"), system = kt_span_cut(&rest, '/');
    kt_span_cut(&rest, '/');
    return kt_span_is(rest, "format") ? system : kt_span_of("ftrace");
}

static kt_error *add_formats(struct kt_source *source, struct kt_span text)
{
    const char *system = kt_arena_text(&source->arena, system_in_path(source->input.name));
    KT_NEED(system && (text.data = kt_arena_text(&source->arena, text)));
    KT_TRY(kt_ftrace_create(source, false, long_size_in(text)));
    /* Lines above the first are a title, or the command that printed it. */
    text = kt_span_after(text, "name:");
    for (const char *start = text.data - strlen("name:"), *end = text.data + text.size; start < end;) {
        text = kt_span_after((struct kt_span){start, (size_t)(end - start)}, "\nname:");
        const char *next = text.data ? text.data - strlen("name:") : end;
        KT_TRY(kt_ftrace_add_format(kt_ftrace_of(source), system,
                                    (struct kt_span){start, (size_t)(next - start)}));
        start = next;
    }
    return kt_ftrace_finish(kt_ftrace_of(source));
}

static kt_error *open_formats(struct kt_source *source)
{
    if (source->input.size > SIZE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it is larger than %zu MiB", SIZE_LIMIT / KT_MIB);
    struct kt_buffer text = {0};
    kt_error *error = kt_input_read(&source->input, 0, source->input.size, &text);
    kt_make_text_plain(&text);
    if (!error)
        error = probe(kt_buffer_since(&text, 0))
                    ? add_formats(source, kt_buffer_since(&text, 0))
                    : kt_fail(KT_BAD_INPUT, "it changed while it was being opened");
    kt_buffer_free(&text);
    return error;
}

static void close_formats(struct kt_source *source)
{
    kt_ftrace_free(kt_ftrace_of(source));
}

const struct kt_format kt_format_file_format = {
    .name = "format file", .probe = probe, .open = open_formats, .close = close_formats};

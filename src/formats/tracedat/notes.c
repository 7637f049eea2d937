#include "formats/tracedat/notes.h"

#include "base/io/file.h"
#include "formats/ftrace/constants.h"
#include "formats/tracedat/container.h"

#define TASKS_TAG "kestrace tasks 1"
#define SCOPE_TAG "kestrace scope 1"
#define PIECE_TAG "kestrace piece 1"
#define CONSTANTS_TAG "kestrace constants 1"
#define BTF_TAG "kestrace btf 1"

static kt_error *add_note(struct kt_dat_writer *writer, struct kt_buffer *note)
{
    kt_error *error =
        note->failed ? kt_no_memory() : kt_dat_add_option(writer, KT_DAT_RECORDER, kt_buffer_since(note, 0));
    kt_buffer_free(note);
    return error;
}

static kt_error *add_unless_empty(struct kt_dat_writer *writer, const char *recorder, const char *tag,
                                  struct kt_span body)
{
    struct kt_buffer note = {0};
    if (!body.size)
        return NULL;
    kt_put_with_nul(&note, recorder);
    kt_put_with_nul(&note, tag);
    kt_put_span(&note, body);
    return add_note(writer, &note);
}

kt_error *kt_dat_note_tasks(struct kt_dat_writer *writer, const char *recorder, struct kt_span details)
{
    return add_unless_empty(writer, recorder, TASKS_TAG, details);
}

kt_error *kt_dat_note_constants(struct kt_dat_writer *writer, const char *recorder, struct kt_span lines)
{
    return add_unless_empty(writer, recorder, CONSTANTS_TAG, lines);
}

kt_error *kt_dat_note_btf(struct kt_dat_writer *writer, const char *recorder, struct kt_span btf)
{
    return add_unless_empty(writer, recorder, BTF_TAG, btf);
}

kt_error *kt_dat_note_scope(struct kt_dat_writer *writer, const char *recorder, const char *buffer,
                            const struct kt_scope *scope)
{
    struct kt_buffer note = {0};
    if (kt_scope_is_whole(scope))
        return NULL;
    kt_put_with_nul(&note, recorder);
    kt_put_with_nul(&note, SCOPE_TAG);
    kt_put_with_nul(&note, buffer);
    kt_put_scope(&note, scope);
    return add_note(writer, &note);
}

kt_error *kt_dat_note_piece(struct kt_dat_writer *writer, const char *recorder,
                            const struct kt_piece_place *place)
{
    struct kt_buffer note = {0};
    kt_put_with_nul(&note, recorder);
    kt_put_with_nul(&note, PIECE_TAG);
    kt_put_piece_place(&note, place);
    return add_note(writer, &note);
}

static uint64_t number_after(struct kt_span text, const char *key)
{
    uint64_t number;
    text = kt_span_after(text, key);
    return kt_span_parse_digits(&text, 10, &number) ? number : 0;
}

/* Every recorder saves its CPUs' statistics, and `convert` leaves those out of a piece. */
static bool is_converted(const struct kt_tracedat *dat)
{
    for (size_t i = 0; i < dat->statistics.count; i++)
        if (strstr(dat->statistics.items[i].text, "entries:"))
            return false;
    return dat->source->recorder;
}

void kt_dat_find_piece(struct kt_source *source)
{
    const struct kt_tracedat *dat = source->format_data;
    struct kt_span recorder = kt_span_of(source->recorder ?: ""),
                   name = kt_span_of(kt_base_name(source->input.name));
    uint64_t boot = number_after(recorder, ", log boot="), number = 0;
    if (dat->has_piece_note)
        return;
    /* A logger's segment says whether it follows the one before, and its name starts with its number. */
    if (boot && kt_span_parse_digits(&name, 10, &number) && kt_span_starts(name, "-"))
        source->piece = kt_numbered_piece(boot, number, number_after(recorder, " follows="));
    else if (is_converted(dat))
        source->piece = kt_piece_place_by_name(source->input.name);
    if (boot && !source->piece.of)
        source->piece = (struct kt_piece_place){boot, INT64_MAX, INT64_MIN};
}

static kt_error *read_scope(struct kt_span note, struct kt_source *source, kt_dat_noted_scopes *scopes)
{
    struct kt_span buffer = kt_span_cut(&note, '\0');
    KT_NEED((buffer.data = kt_arena_text(&source->arena, buffer)) &&
            KT_PUSH(scopes, (struct kt_dat_noted_scope){.buffer = buffer}));
    return kt_scope_parse(note, &scopes->items[scopes->count - 1].scope);
}

kt_error *kt_dat_read_note(struct kt_reader *reader, struct kt_source *source, kt_dat_noted_scopes *scopes)
{
    struct kt_span note = reader->rest, tag = kt_span_cut(&note, '\0');
    struct kt_buffer *btf = &((struct kt_tracedat *)source->format_data)->noted_btf;
    if (kt_span_is(tag, PIECE_TAG)) {
        ((struct kt_tracedat *)source->format_data)->has_piece_note = true;
        source->piece = kt_piece_place_parse(note);
    }
    if (kt_span_is(tag, CONSTANTS_TAG))
        return kt_constants_add(kt_ftrace_of(source), note);
    if (kt_span_is(tag, BTF_TAG) && !btf->size)
        kt_put_span(btf, note);
    KT_NEED(!btf->failed);
    kt_error *error = kt_span_is(tag, TASKS_TAG)   ? kt_task_details_parse(note, &source->task_names)
                      : kt_span_is(tag, SCOPE_TAG) ? read_scope(note, source, scopes)
                                                   : NULL;
    if (!error || kt_error_cause(error) != KT_BAD_INPUT)
        return error;
    kt_error_free(error);
    reader->overrun = true;
    return NULL;
}

void kt_dat_assign_scopes(struct kt_source *source, kt_dat_noted_scopes *scopes)
{
    for (size_t i = 0; i < scopes->count; i++) {
        for (size_t buffer = 0; buffer < source->buffers.count; buffer++) {
            if (!kt_span_is(scopes->items[i].buffer, source->buffers.items[buffer].name))
                continue;
            kt_scope_free(&source->scopes.items[buffer]);
            source->scopes.items[buffer] = scopes->items[i].scope;
            scopes->items[i].scope = (struct kt_scope){0};
            break;
        }
    }
}

void kt_dat_noted_scopes_free(kt_dat_noted_scopes *scopes)
{
    for (size_t i = 0; i < scopes->count; i++)
        kt_scope_free(&scopes->items[i].scope);
    free(scopes->items);
}

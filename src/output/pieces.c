#include "output/pieces.h"

#include <stdio.h>
#include <unistd.h>

/* With four digits, the names of a series sort in its order. */
#define PIECE_LIMIT 9999

static kt_error *name_piece(const struct kt_conversion *conversion, size_t number, char **name)
{
    const char *path = conversion->path;
    if (!kt_conversion_splits(conversion)) {
        KT_NEED(*name = strdup(path));
        return NULL;
    }
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    const char *slash = memrchr(path, '/', end), *last = slash ? slash + 1 : path;
    const char *dot = memrchr(last, '.', (size_t)(path + end - last));
    dot = dot && dot > last ? dot : path + end;
    KT_NEED(asprintf(name, "%.*s-%04zu%.*s", (int)(dot - path), path, number, (int)(path + end - dot), dot) >=
            0);
    return NULL;
}

static bool lies_in(const char *path, const char *folder)
{
    size_t size = strlen(folder);
    return strncmp(path, folder, size) == 0 && (!path[size] || path[size] == '/' || size == 1);
}

static bool overlaps(const struct kt_source *source, const char *output)
{
    char *input = source ? realpath(source->input.name, NULL) : NULL;
    bool found = input && (lies_in(input, output) || lies_in(output, input));
    free(input);
    return found;
}

kt_error *kt_check_output_path(const kt_trace *trace, const char *path)
{
    char *output = realpath(path, NULL);
    bool clashes = false;
    for (size_t i = 0; output && i < trace->source_count; i++)
        clashes |= overlaps(&trace->sources[i], output) || overlaps(trace->sources[i].formats, output);
    free(output);
    return clashes ? kt_fail(KT_BAD_USAGE, "writing %s would change an input", path) : NULL;
}

static void narrow_to_input(struct kt_rights *rights, const struct kt_input *input)
{
    kt_rights_narrow(rights, &input->identity);
    /* A member of an archive has no mode of its own. */
    for (size_t i = 0; !input->archive && i < input->files.files.count; i++)
        kt_rights_narrow(rights, &input->files.files.items[i]->identity);
}

struct kt_rights kt_rights_for(const kt_trace *trace)
{
    struct kt_rights rights = KT_ALL_RIGHTS;
    for (size_t i = 0; i < trace->source_count; i++)
        narrow_to_input(&rights, &trace->sources[i].input);
    if (trace->formats)
        narrow_to_input(&rights, &trace->formats->input);
    return rights;
}

kt_error *kt_pieces_begin(struct kt_pieces *pieces, struct kt_draft **draft)
{
    const struct kt_conversion *conversion = pieces->conversion;
    if (pieces->drafts.count == PIECE_LIMIT)
        return kt_fail(KT_BAD_USAGE, "%s: that makes more than the limit of %d pieces", conversion->path,
                       PIECE_LIMIT);
    KT_NEED(KT_PUSH(&pieces->drafts, (struct kt_draft){0}));
    *draft = &pieces->drafts.items[pieces->drafts.count - 1];
    char *name;
    KT_TRY(name_piece(conversion, pieces->drafts.count, &name));
    kt_error *error = kt_check_output_path(pieces->trace, name);
    if (!error)
        error = kt_draft_begin_trace(*draft, name, conversion->format->writes_folder, conversion->replaces,
                                     kt_rights_for(pieces->trace));
    free(name);
    return error;
}

static kt_error *warn_of_older_pieces(const struct kt_pieces *pieces)
{
    char *name;
    KT_TRY(name_piece(pieces->conversion, pieces->drafts.count + 1, &name));
    if (access(name, F_OK) == 0)
        kt_notice(&pieces->trace->notices, KT_WARNING, "%s was there before, and is no part of this series",
                  name);
    free(name);
    return NULL;
}

kt_error *kt_pieces_publish(struct kt_pieces *pieces)
{
    const struct kt_conversion *conversion = pieces->conversion;
    for (size_t i = 0; i < pieces->drafts.count; i++)
        KT_TRY(kt_draft_publish(&pieces->drafts.items[i]));
    for (size_t i = 0; conversion->published && i < pieces->drafts.count; i++)
        KT_TRY(conversion->published(pieces->drafts.items[i].path, conversion->data));
    return kt_conversion_splits(conversion) ? warn_of_older_pieces(pieces) : NULL;
}

void kt_pieces_free(struct kt_pieces *pieces)
{
    for (size_t i = 0; i < pieces->drafts.count; i++)
        kt_draft_free(&pieces->drafts.items[i]);
    free(pieces->drafts.items);
}

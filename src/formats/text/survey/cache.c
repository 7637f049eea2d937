#include "formats/text/survey/cache.h"

#include "base/checksum.h"
#include "base/now.h"

#include <unistd.h>

/* Raise this when the layout changes, or anything that a survey finds. */
#define MAGIC "kestrace text 5"
/* A smaller file is surveyed as quickly as its notes are checked. */
#define LEAST_INPUT KT_MIB

struct trailer {
    char magic[16];
    uint64_t identity, catalogue_at;
    uint32_t unused, check; /* of all that is before the trailer */
};

static uint64_t identify(const struct kt_input *input)
{
    return kt_identity_hash(input->size, &input->identity);
}

static uint32_t add_to_check(uint32_t check, struct kt_span bytes)
{
    return kt_checksum(check, bytes.data, bytes.size);
}

static bool is_read(const struct kt_file *file, uint64_t offset, uint64_t size, struct kt_buffer *to)
{
    to->size = 0;
    kt_error *error = kt_file_read(file, offset, size, to);
    kt_error_free(error);
    return !error && to->size == size;
}

static bool is_sound(const struct kt_input *input, const struct kt_file *file, struct kt_buffer *bytes)
{
    struct trailer trailer;
    uint64_t end = file->size - sizeof(trailer);
    if (file->size < sizeof(trailer) || !is_read(file, end, sizeof(trailer), bytes))
        return false;
    memcpy(&trailer, bytes->data, sizeof(trailer));
    if (memcmp(trailer.magic, MAGIC, sizeof(MAGIC)) != 0 || trailer.identity != identify(input) ||
        trailer.catalogue_at > end)
        return false;
    uint32_t check = 0;
    for (uint64_t at = 0; at < trailer.catalogue_at; at += bytes->size) {
        if (!is_read(file, at, KT_MIN(trailer.catalogue_at - at, KT_MIB), bytes))
            return false;
        check = add_to_check(check, kt_buffer_since(bytes, 0));
    }
    return is_read(file, trailer.catalogue_at, end - trailer.catalogue_at, bytes) &&
           add_to_check(check ^ (uint32_t)trailer.catalogue_at, kt_buffer_since(bytes, 0)) == trailer.check;
}

bool kt_survey_cache_find(struct kt_text_file *text, struct kt_buffer *catalogue)
{
    const char *path = text->source->survey_cache_path;
    struct stat status;
    int fd = path ? kt_open_own(path) : -1;
    if (fd < 0)
        return false;
    if (fstat(fd, &status) != 0 ||
        !is_sound(&text->source->input,
                  &(struct kt_file){.path = path, .size = (uint64_t)status.st_size, .fd = fd}, catalogue)) {
        close(fd);
        catalogue->size = 0;
        return false;
    }
    /* Its time of change tells the cache when it was last of use. */
    futimens(fd, NULL);
    text->states = fd;
    return true;
}

void kt_survey_cache_begin(struct kt_text_file *text, struct kt_survey_cache_writer *writer)
{
    const struct kt_source *source = text->source;
    *writer = (struct kt_survey_cache_writer){.text = text};
    if (source->survey_cache_path && source->input.size >= LEAST_INPUT &&
        !kt_time_to_settle(&source->input.identity))
        kt_error_free(kt_atomic_file_begin(source->survey_cache_path, &writer->file));
    text->states = writer->file.draft ? writer->file.fd : -1;
}

kt_error *kt_survey_cache_add(struct kt_survey_cache_writer *writer, struct kt_span state)
{
    if (writer->text->states < 0)
        KT_TRY(kt_scratch_or_memory_file(&writer->text->states));
    if (!kt_write_or_move(writer->text->states, writer->size, state.data, state.size))
        return kt_fail_errno("%s: cannot write notes on it to a temporary file (TMPDIR chooses the folder)",
                             writer->text->source->input.name);
    writer->size += state.size;
    writer->check = add_to_check(writer->check, state);
    return NULL;
}

void kt_survey_cache_end(struct kt_survey_cache_writer *writer, const struct kt_buffer *catalogue)
{
    const struct kt_source *source = writer->text->source;
    if (!writer->file.draft)
        return;
    struct trailer trailer = {
        .magic = MAGIC, .identity = identify(&source->input), .catalogue_at = writer->size};
    bool is_whole = catalogue && kt_input_unchanged(&source->input);
    if (is_whole) {
        trailer.check = add_to_check(writer->check ^ (uint32_t)writer->size, kt_buffer_since(catalogue, 0));
        is_whole = kt_write_at(writer->file.fd, writer->size, catalogue->data, catalogue->size) &&
                   kt_write_at(writer->file.fd, writer->size + catalogue->size, &trailer, sizeof(trailer));
    }
    kt_error_free(kt_atomic_file_end(&writer->file, is_whole ? source->survey_cache_path : NULL));
}

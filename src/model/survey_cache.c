#include "model/survey_cache.h"

#include "base/now.h"

/* A smaller input is surveyed as quickly as its cache is checked. */
#define LEAST_INPUT KT_MIB

static struct kt_cache_key key_of(const struct kt_source *source, const char *magic)
{
    struct kt_cache_key key = {0};
    kt_cache_key_add(&key, magic, strlen(magic));
    kt_cache_key_add_input(&key, &source->input);
    return key;
}

bool kt_survey_cache_open(const struct kt_source *source, const char *magic, struct kt_cache_file *file,
                          struct kt_buffer *root)
{
    struct kt_cache_key key = key_of(source, magic);
    bool is_found = kt_cache_open(file, source->cache_folder, &key, root);
    kt_buffer_free(&key.bytes);
    if (!is_found)
        kt_buffer_free(root);
    return is_found;
}

bool kt_survey_is_worth_keeping(const struct kt_source *source)
{
    const struct kt_input *input = &source->input;
    uint64_t size = input->size;
    bool has_settled = !kt_time_to_settle(&input->identity);
    for (size_t i = 0; i < input->files.files.count; i++) {
        size += input->files.files.items[i]->size;
        has_settled &= !kt_time_to_settle(&input->files.files.items[i]->identity);
    }
    return source->cache_folder && input->has_identity && size >= LEAST_INPUT && has_settled;
}

kt_error *kt_survey_cache_begin(const struct kt_source *source, const char *magic, bool is_kept,
                                struct kt_cache_file *file)
{
    struct kt_cache_key key = key_of(source, magic);
    kt_error *error = kt_cache_begin(file, is_kept ? source->cache_folder : NULL, &key, true);
    kt_buffer_free(&key.bytes);
    return error;
}

static kt_error *publish(const struct kt_source *source, struct kt_cache_file *file, struct kt_span root)
{
    KT_TRY(kt_cache_finish(file, root));
    KT_TRY(kt_cache_check_input(file, &source->input));
    return kt_cache_publish(file, source->cache_folder);
}

void kt_survey_cache_publish(const struct kt_source *source, struct kt_cache_file *file, struct kt_span root)
{
    kt_error_free(publish(source, file, root));
}

/*
 * Some formats read the whole input when they open it, to learn its types, streams and chunks. What such a
 * *survey* finds is kept as a cache file, so that the next question need not wait for another.
 */
#ifndef KT_MODEL_SURVEY_CACHE_H
#define KT_MODEL_SURVEY_CACHE_H

#include "base/cache/file.h"
#include "model/source.h"

/* `magic` names the format and the version of its survey. False if the cache has none of this input. */
bool kt_survey_cache_open(const struct kt_source *source, const char *magic, struct kt_cache_file *file,
                          struct kt_buffer *root);
/* False for a small input, and for one written so lately that another change might not show in its times. */
bool kt_survey_is_worth_keeping(const struct kt_source *source);
/* Unless `is_kept`, it is a scratch file. */
kt_error *kt_survey_cache_begin(const struct kt_source *source, const char *magic, bool is_kept,
                                struct kt_cache_file *file);
/* The file stays open. If the cache cannot take it, that is no error. */
void kt_survey_cache_publish(const struct kt_source *source, struct kt_cache_file *file, struct kt_span root);

#endif

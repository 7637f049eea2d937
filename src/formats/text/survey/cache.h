/*
 * The file in which a survey's results are kept, so that the next question need not wait for another:
 *
 *     each chunk's state of the graph | the catalogue | trailer
 *
 * It is in this machine's byte order, and is as disposable as an index.
 */
#ifndef KT_TEXT_SURVEY_CACHE_H
#define KT_TEXT_SURVEY_CACHE_H

#include "base/io/file.h"
#include "formats/text/survey/catalogue.h"

struct kt_survey_cache_writer {
    struct kt_text_file *text;
    struct kt_atomic_file file; /* its draft is NULL if it is not bound for the cache */
    uint64_t size;
    uint32_t check;
};

/* Whether the cache has sound notes on this input. If so, sets `text->states` and fills `catalogue`. */
bool kt_survey_cache_find(struct kt_text_file *text, struct kt_buffer *catalogue);

void kt_survey_cache_begin(struct kt_text_file *text, struct kt_survey_cache_writer *writer);
/* It comes to lie at `writer->size`, in `text->states`. */
kt_error *kt_survey_cache_add(struct kt_survey_cache_writer *writer, struct kt_span state);
/* After a failed survey, `catalogue` is NULL. If the cache cannot take the notes, that is no error. */
void kt_survey_cache_end(struct kt_survey_cache_writer *writer, const struct kt_buffer *catalogue);

#endif

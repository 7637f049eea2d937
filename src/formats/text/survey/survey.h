/*
 * The pass that opening a text file takes. Its blocks are walked on all threads, each with no knowledge of
 * the others, and what they found is added up in order. Where the samples then show lines that are cut short,
 * the pass is taken once more, to skip those.
 */
#ifndef KT_TEXT_SURVEY_SURVEY_H
#define KT_TEXT_SURVEY_SURVEY_H

#include "formats/text/survey/catalogue.h"

/* Leaves the catalogue's bytes in `text->written`. It takes them from the cache, or keeps them there. */
kt_error *kt_text_survey(struct kt_text_file *text);

#endif

/* One pass over the whole file, on all threads, that finds what the catalogue holds. */
#ifndef KT_TEXT_SURVEY_SURVEY_H
#define KT_TEXT_SURVEY_SURVEY_H

#include "formats/text/survey/catalogue.h"

/* Gives the catalogue as kt_catalogue_read() takes it. */
kt_error *kt_text_survey(struct kt_text_file *text, struct kt_buffer *catalogue);

#endif

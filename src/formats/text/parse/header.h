/* What the comments of a text trace say about it. */
#ifndef KT_TEXT_PARSE_HEADER_H
#define KT_TEXT_PARSE_HEADER_H

#include "model/source.h"

/* Fills in the source's kernel, CPUs, overwritten events and details. `*is_trace` says whether it is a
 * trace's header. */
kt_error *kt_text_header_read(struct kt_source *source, struct kt_span header, bool *is_trace);

/* Whether this line of a header shows that the file is a trace. */
bool kt_text_header_starts(struct kt_span line);

#endif

/* Text that is wrapped in something: UTF-16, a systrace page, or atrace's compression. */
#ifndef KT_TEXT_UNWRAP_H
#define KT_TEXT_UNWRAP_H

#include "model/source.h"

bool kt_text_is_wrapped(struct kt_span start);
/* Replaces the source's input by a scratch file of plain lines, if it is wrapped. */
kt_error *kt_text_unwrap(struct kt_source *source);

#endif

/*
 * Undoes what was done to a trace's text on its way here: an encoding, a page or JSON around it, grep's
 * colours, a mail's folding. Each wrapping is recognised from the start of the file, and is undone by copying
 * the whole to a scratch file, which becomes the input. So the parser sees only lines as the tracer printed
 * them, and a clean file costs nothing.
 */
#ifndef KT_TEXT_UNWRAP_UNWRAP_H
#define KT_TEXT_UNWRAP_UNWRAP_H

#include "model/source.h"

/* Whether the start of a file shows a wrapping that hides its lines. */
bool kt_text_is_wrapped(struct kt_span start);
/* It may be Chrome's, though the start does not show that. */
bool kt_text_is_json(struct kt_span start);
/* `*is_chrome` is set if the lines were made from Chrome's JSON. */
kt_error *kt_text_unwrap(struct kt_source *source, bool *is_chrome);

#endif

/* Losses and the trace's notices, as Python's warnings. */
#ifndef KT_PYTHON_WARNINGS_H
#define KT_PYTHON_WARNINGS_H

#include "native/pass.h"

/* Both are false, with an exception, if warnings are errors. Each notice is told once. */
bool tell_notices(struct handle *handle, long stack_level);
bool tell_loss(const kt_error *loss);
/* Does both when Python next runs, and needs no GIL. Consumes `loss`, which may be NULL. */
void tell_later(struct handle *handle, kt_error *loss);

/* Says where the gap is, and what is missing there. */
kt_error *describe_gap(const kt_event *gap);
/* Applies the pass's policy to the gaps of a block, with no GIL. Fails if that is to raise. */
kt_error *face_gaps(struct pass *pass, const struct kt_block *block);

#endif

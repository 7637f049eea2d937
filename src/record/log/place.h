/* Where a run of the logger stands in its folder. */
#ifndef KT_RECORD_LOG_PLACE_H
#define KT_RECORD_LOG_PLACE_H

#include "record/capture/capture.h"

/*
 * `last` is the place of the folder's newest segment, or NULL. Segments with one `layout` can be read as one
 * source.
 */
kt_error *kt_choose_log_place(const struct kt_capture *capture, const struct kt_log_place *last,
                              struct kt_log_place *place, uint32_t *layout);

#endif

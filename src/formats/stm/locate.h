/* Finds the STM's stream in a file: the file itself, or one of the trace ids in its frames. */
#ifndef KT_STM_LOCATE_H
#define KT_STM_LOCATE_H

#include "formats/stm/capture.h"

/* Gives the surveyed capture. Of several, it is the one with most records, unless the options name another.
 */
kt_error *kt_stm_capture_locate(struct kt_source *source, struct kt_record_sizes *sizes,
                                struct kt_stm_capture *capture);

#endif

/* ftrace's messages as events, with gaps wherever some are missing. */
#ifndef KT_STM_RECORDS_H
#define KT_STM_RECORDS_H

#include "formats/stm/capture.h"
#include "model/spool.h"

/* The source must have its streams. It gets notices on what does not fit. */
kt_error *kt_stm_spool_records(const struct kt_stm_capture *capture, struct kt_spool *spool);
/* The messages that are not ftrace's, a line each. */
kt_error *kt_stm_list_others(const struct kt_stm_capture *capture, kt_report_sink *take, void *data);

#endif

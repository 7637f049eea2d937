/* The always-on logger. As a flight recorder it holds its frames in memory, and logs only around a trigger.
 */
#ifndef KT_RECORD_LOG_LOGGER_H
#define KT_RECORD_LOG_LOGGER_H

#include "record/log/store.h"
#include "record/log/trigger.h"

struct kt_logging {
    const char *folder;
    uint64_t budget, segment_size;
    int64_t segment_age;

    bool is_flight_recorder;
    int64_t before, after;
    uint64_t memory;
    struct kt_trigger_setup trigger;
    struct kt_save_listener listener;
};

/* The control's `saves` fires the flight recorder, or else ends the open segment. */
kt_error *kt_log(const struct kt_request *request, const struct kt_logging *logging,
                 struct kt_control *control);

#endif

/* One recording, to a trace.dat or a stream: of what happens from now on, or of what the buffers hold. */
#ifndef KT_RECORD_RECORDER_H
#define KT_RECORD_RECORDER_H

#include "record/kernel/session.h"

/* `path` is a file, a pipe or device, or "-". After an error too, what was captured is kept. */
kt_error *kt_record(const struct kt_request *request, const char *path, struct kt_control *control);

struct kt_extraction {
    KT_VECTOR(const char *) instances; /* none means the main buffer */
    bool all, snapshot, formats_only, forces;
};

/* The events are consumed. No setting is changed. */
kt_error *kt_extract(const struct kt_extraction *extraction, const char *path, struct kt_control *control);

/*
 * Saves the events that are in a recording's way as STEM.unread, or as STEM.markers if they are only markers.
 * `stem` is NULL for a recording that has no file of its own.
 */
struct kt_keeper kt_keeper_beside(const char *stem);

#endif

/* CoreSight's formatter mixes sources in frames of 16 bytes. libopencsd takes those apart. */
#ifndef KT_STM_FRAMES_H
#define KT_STM_FRAMES_H

#include "base/io/input.h"
#include "formats/stm/packets.h"

#define KT_FRAME_SIZE 16
#define KT_LAST_TRACE_ID 0x6f

struct kt_trace_ids {
    bool has_async[KT_LAST_TRACE_ID + 1];
};

/* Looks at the frames that start at `start`, up to `limit`. */
kt_error *kt_frames_find_ids(const struct kt_input *input, uint64_t start, uint64_t limit,
                             struct kt_trace_ids *ids);
/* Copies the bytes of `stream->trace_id` to a scratch file, which the caller closes even after an error. */
kt_error *kt_frames_extract(const struct kt_input *input, uint64_t start, struct kt_stp_stream *stream);

#endif

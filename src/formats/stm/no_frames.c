/* Takes the place of frames.c in a build without libopencsd. */
#include "formats/stm/frames.h"

static kt_error *refuse(void)
{
    return kt_fail(KT_BAD_INPUT,
                   "at byte 0: it is no bare STPv2 stream, and this build cannot read CoreSight "
                   "frames; install libopencsd-dev and build Kestrace afresh");
}

kt_error *kt_frames_find_ids(const struct kt_input *input, uint64_t start, uint64_t limit,
                             struct kt_trace_ids *ids)
{
    (void)input, (void)start, (void)limit, (void)ids;
    return refuse();
}

kt_error *kt_frames_extract(const struct kt_input *input, uint64_t start, struct kt_stp_stream *stream)
{
    (void)input, (void)start, (void)stream;
    return refuse();
}

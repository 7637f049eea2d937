/* One STM's stream, and what a first pass finds out about those who send on it. */
#ifndef KT_STM_CAPTURE_H
#define KT_STM_CAPTURE_H

#include "formats/stm/framing.h"
#include "formats/stm/messages.h"

struct kt_stm_sender {
    uint16_t master, channel;
    uint64_t messages, timed, in_sys_t, clock_syncs;
    struct kt_framing_counts {
        uint64_t plausible, exact; /* as records */
        bool has_erased;
    } as[2]; /* by enum kt_framing */

    enum kt_framing framing;
    bool is_ftrace;
    int32_t cpu;
    uint16_t stream;
};

/* A timestamp, and the wall clock's time then. */
struct kt_clock_pair {
    uint64_t ticks, wall_time;
};

struct kt_stm_capture {
    struct kt_source *source;
    struct kt_record_sizes *sizes;
    struct kt_stp_stream stream;
    struct kt_stp_findings findings;
    KT_VECTOR(struct kt_stm_sender) senders;
    struct kt_clock_pair first_pair, last_pair; /* their wall times are 0 if SyS-T told none */
    uint64_t exact;                             /* records that fit their formats, of ftrace's senders */
    /* `ticks` of its timestamps take `nanoseconds`. Both are 1 if the rate is not known. */
    uint64_t ticks, nanoseconds;
};

/* Finds the senders, which of them are ftrace, and their framings and CPUs. */
kt_error *kt_stm_capture_survey(struct kt_stm_capture *capture);
void kt_stm_capture_free(struct kt_stm_capture *capture);

/* value * multiplier / divisor, with no overflow on the way. */
uint64_t kt_scale(uint64_t value, uint64_t multiplier, uint64_t divisor);
int64_t kt_stm_capture_time(const struct kt_stm_capture *capture, uint64_t ticks);

#endif

/*
 * STPv2: a stream of nibbles. This is our own, since libopencsd knows no 16-bit masters, which the Trace Hub
 * uses, gets Gray-coded timestamps wrong from 2^31 on, and invents packets after an error.
 */
#ifndef KT_STM_PACKETS_H
#define KT_STM_PACKETS_H

#include "base/io/file_set.h"

/* An ASYNC has at least this many bytes that are all ones. */
#define KT_ASYNC_BYTES 10

/* The bytes of one STM. */
struct kt_stp_stream {
    struct kt_file file;
    unsigned trace_id;          /* 0 if it came bare */
    KT_VECTOR(uint64_t) breaks; /* places before which bytes are missing, in order */
};

enum kt_stp_kind {
    KT_STP_DATA,
    KT_STP_FLAG,
    KT_STP_MASTER_LOSS, /* the hardware overflowed */
    KT_STP_LOSS,        /* the same for all masters; or bytes are missing */
    KT_STP_DAMAGE,
};

struct kt_stp_packet {
    enum kt_stp_kind kind;
    uint16_t master, channel;
    bool is_timed, is_marked;
    unsigned size; /* of `value`, in bytes */
    uint64_t value;
    uint64_t time;     /* the last timestamp of any packet, in ticks */
    uint64_t offset;   /* for damage, */
    const char *cause; /* and what is wrong there */
};

struct kt_stp_findings {
    bool has_sync, has_times;
    uint64_t hz; /* 0 if no packet tells */
};

typedef kt_error *kt_stp_sink(const struct kt_stp_packet *packet, void *data);

kt_error *kt_stp_decode(const struct kt_stp_stream *stream, kt_stp_sink *take, void *data,
                        struct kt_stp_findings *findings);
/* Whether there is an ASYNC with a VERSION after it. */
bool kt_stp_has_sync(struct kt_span bytes);

#endif

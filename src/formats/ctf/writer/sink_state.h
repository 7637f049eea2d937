/*
 * What the two halves of the CTF sink share. sink_encode.c turns a part's events into bytes, stream by
 * stream, and sink.c puts those into packets and files.
 */
#ifndef KT_FORMATS_CTF_WRITER_SINK_STATE_H
#define KT_FORMATS_CTF_WRITER_SINK_STATE_H

#include "formats/ctf/writer/export.h"

#define KT_OUT_SEEN_BITS 14

/* Where one of the input's streams goes. Only a part whose turn it is may change one. */
struct kt_out_target {
    struct kt_out_group *group;
    size_t number; /* among all of the sink's */
    uint64_t instance;
    int32_t cpu;
    _Atomic(struct kt_out_target *) other; /* for a CTF stream's packets of another class */
    kt_ctf_stream *stream;                 /* once it has something to write */
    int64_t latest;
};

/* An event's place among those with the same time, which readers put in order of stream. */
struct kt_out_tie {
    int64_t time;
    size_t stream;
};

struct kt_out_sink {
    const struct kt_sink_setup *setup;
    KT_VECTOR(struct kt_out_export) exports;
    struct kt_out_target *targets; /* by kt_stream_number() */
    size_t packet_size, target_count;
    int64_t origin; /* in seconds. CTF's times are not negative, but its clock may start before 0. */
    atomic_bool has_origin;
    uint64_t moved_events;
    struct kt_out_tie last;
    bool reorders_ties;
};

/* What a part has for one target. */
struct kt_out_share {
    struct kt_out_target *target;
    struct kt_out_encoder encoder;
    int64_t earliest, latest;
    size_t run_start; /* of the bytes that are in no run yet */
    int64_t run_time; /* of their first event */
};

/* A gap, or events of one share that follow each other. */
struct kt_out_run {
    size_t share, start, size;
    int64_t first_time, last_time;
    const struct kt_gap *gap;
    unsigned spare_bits;
};

struct kt_out_address {
    struct kt_out_export *export;
    uint64_t value;
};

/* An event whose type is declared only in its part's turn, so that ids do not depend on threads. */
struct kt_out_late_id {
    struct kt_out_plan *plan;
    uint64_t shape;
    size_t share, start;
};

struct kt_out_part {
    bool is_encoded;
    KT_VECTOR(struct kt_out_share) shares; /* those past `share_count` only keep their memory */
    size_t share_count;
    KT_VECTOR(uint32_t) share_of; /* by a target's number; what an earlier part left is stale */
    KT_VECTOR(struct kt_out_run) runs;
    KT_VECTOR(struct kt_out_late_id) late_ids;
    KT_VECTOR(struct kt_out_address) addresses; /* those not lately seen */
    uint64_t moved_events;
    struct kt_out_tie first, last;
    bool reorders_ties;
    KT_VECTOR(struct kt_out_full_packets) full; /* to be stored; the same holds of `full_count` */
    size_t full_count;
    struct kt_arena values;
    struct kt_out_address seen[1 << KT_OUT_SEEN_BITS];
};

static inline bool kt_out_is_tie_reordered(struct kt_out_tie before, struct kt_out_tie after)
{
    return (before.time == after.time) & (after.stream < before.stream);
}

/* sink_encode.c */

kt_error *kt_out_start_target(struct kt_out_sink *sink, struct kt_out_export *export,
                              const struct kt_stream *stream, const struct kt_ctf_stream_class *class,
                              struct kt_out_target *target);
/* The sink's encode(). It may leave the work to the next call. */
kt_error *kt_out_encode_early(void *sink, const struct kt_sink_part *part);
/* Once the parts before it have been placed: encodes it again, if what they brought makes a difference. */
kt_error *kt_out_encode_in_turn(struct kt_out_sink *sink, const struct kt_sink_part *part);

#endif

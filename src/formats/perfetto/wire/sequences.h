/*
 * The state that packets leave for later ones. Each writer has a sequence of packets, with its own interned
 * data, defaults and clocks, which a flag clears and a loss makes useless. The bundles of one CPU in one
 * sequence are a stream. Snapshots relate all clocks to the trace's own, in which every time here is given.
 */
#ifndef KT_PERFETTO_WIRE_SEQUENCES_H
#define KT_PERFETTO_WIRE_SEQUENCES_H

#include "base/map.h"
#include "formats/perfetto/wire/scan.h"

#define KT_PERFETTO_CPU_LIMIT 8192

enum { KT_CLOCK_REALTIME = 1, KT_CLOCK_MONOTONIC = 3, KT_CLOCK_MONOTONIC_RAW = 5, KT_CLOCK_BOOT = 6 };

static inline bool kt_is_sequence_clock(uint64_t id)
{
    return id >= 64 && id < 128;
}

/* One of a sequence's own. */
struct kt_sequence_clock {
    uint32_t id;
    bool is_incremental;
    uint64_t unit, last;
    int64_t offset; /* to the trace's clock, in nanoseconds */
};

struct kt_bundle_stream {
    struct kt_perfetto_sequence *sequence;
    uint32_t cpu;
    bool may_have_lost;
    uint64_t last; /* its last event's own time */
    struct kt_bundle_task running;
    void *data; /* the user's own, of the size that it asked for */
};

struct kt_perfetto_sequence {
    uint32_t number;            /* its place in the list */
    bool has_packets, is_valid; /* it has its state */
    uint64_t clears;
    uint32_t default_clock;
    struct kt_buffer defaults;
    KT_VECTOR(struct kt_sequence_clock) clocks;
    KT_VECTOR(struct kt_bundle_stream *) streams;
    void *data; /* as in a stream */
};

/* Set the two sizes in a zeroed struct. */
struct kt_sequences {
    size_t sequence_data_size, stream_data_size;
    struct kt_map by_id, streams, clocks;
    KT_VECTOR(struct kt_perfetto_sequence *) list;
    uint32_t trace_clock; /* 0 until a snapshot has come */
    struct kt_arena arena;
    struct kt_bundle_reader reader;
};

/* What a packet is to its sequence. */
struct kt_followed {
    struct kt_perfetto_sequence *sequence;
    int64_t time;        /* if the packet has one */
    bool is_incremental; /* that was given as a step from the last */
    bool follows_loss;
};

/* And a bundle to its stream. */
struct kt_followed_bundle {
    struct kt_bundle_stream *stream;
    struct kt_bundle_task running; /* at its start */
    int64_t offset;                /* to add to its times */
    bool follows_loss, steps_back;
};

kt_error *kt_follow_packet(struct kt_sequences *sequences, const struct kt_packet *packet,
                           struct kt_followed *followed);
/* Its CPU must be below the limit. */
kt_error *kt_follow_bundle(struct kt_sequences *sequences, struct kt_perfetto_sequence *sequence,
                           struct kt_span bundle, const struct kt_bundle_summary *summary,
                           struct kt_followed_bundle *followed);
/* After bytes were skipped, which may have held any sequence's packets. */
void kt_follow_damage(struct kt_sequences *sequences);
/* A time on a clock that no snapshot has given stays as it is. */
int64_t kt_to_trace_time(const struct kt_sequences *sequences, uint32_t clock, uint64_t time);
void kt_sequences_free(struct kt_sequences *sequences);

#endif

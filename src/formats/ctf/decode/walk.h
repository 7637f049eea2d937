/*
 * A walk along a stream, from a place to the end of the chunk that starts there. Finding the next chunk and
 * decoding one are the same walk, so they cannot disagree.
 */
#ifndef KT_CTF_DECODE_WALK_H
#define KT_CTF_DECODE_WALK_H

#include "formats/ctf/reader.h"

/* With the offset of a packet, all that is needed to go on from there. It is a chunk's state. */
struct kt_ctf_place {
    uint64_t bit; /* of the next event in the packet; 0 before the packet has begun */
    uint64_t clock;
    uint64_t discarded, sequence, end_cycles; /* of the last packet that has begun */
    int32_t pid;                              /* that runs, by the last switch; else -1 */
    /* Flags, as bytes, since the index may hold any value. */
    uint8_t is_set, follows_packet;
    uint8_t is_quiet; /* the chunk has no switch and no gap */
    uint8_t was_big_endian;
};

struct kt_ctf_packet {
    const struct kt_ctf_file *file;
    const struct kt_ctf_channel *channel;
    uint64_t offset, size; /* in the file, in bytes; the size may pass the file's end */
    uint64_t content;      /* in bits */
    uint64_t searched;     /* bytes in which a header that failed was not found to end */
    size_t record;
    unsigned roles_seen;
    uint64_t roles[KT_CTF_ROLE_COUNT];
    uint64_t begin, end; /* in cycles */
};

enum kt_ctf_pace {
    KT_CTF_HOP,    /* from packet to packet, passing over events wherever it can */
    KT_CTF_SKIM,   /* through every event, keeping none */
    KT_CTF_PROBE,  /* the same, up to the first switch or gap */
    KT_CTF_DECODE, /* into the batch */
};

struct kt_ctf_walk {
    struct kt_source *source;
    const struct kt_ctf_reader *reader;
    const struct kt_ctf_lane *lane;
    enum kt_ctf_pace pace;
    struct kt_batch *batch; /* NULL unless it decodes */

    uint64_t offset; /* of the packet, in the lane */
    struct kt_ctf_place place;
    uint64_t stop; /* in the lane: a chunk holds what starts before this */
    struct kt_ctf_packet packet;
    struct kt_ctf_machine machine;

    struct kt_buffer *window;
    const struct kt_ctf_file *window_file;
    uint64_t window_start;
    struct kt_buffer own_window, own_records;

    size_t unowned; /* the batch's first event that the next switch settles the pid of; SIZE_MAX for none */
    bool met_switch, met_gap;
    kt_event last_switch; /* after a probe that met one */
};

/* packet.c */
/* Points the machine at its position in the packet, with at least `wanted` bytes if the file has them. */
kt_error *kt_ctf_aim(struct kt_ctf_walk *walk, uint64_t wanted);
/* After KT_CTF_SHORT, with the position put back: reads more, or else changes the status. */
kt_error *kt_ctf_read_more(struct kt_ctf_walk *walk, enum kt_ctf_status *status);
/* Decodes the header and context of the packet at the walk's offset. A KT_BAD_INPUT error gives the cause. */
kt_error *kt_ctf_read_packet(struct kt_ctf_walk *walk);
KT_NEW_ERROR kt_error *kt_ctf_explain(const struct kt_ctf_walk *walk, enum kt_ctf_status status,
                                      const char *what);

/* resync.c: the offset in the packet's file at which reading can go on, from `from` on. */
kt_error *kt_ctf_find_packet(struct kt_ctf_walk *walk, uint64_t from, uint64_t *found);

/* events.c: goes on to bit `stop` or the content's end. A KT_BAD_INPUT error is about the event there. */
kt_error *kt_ctf_read_events(struct kt_ctf_walk *walk, uint64_t stop);

/* walk.c */
kt_error *kt_ctf_walk(struct kt_ctf_walk *walk);

static inline bool kt_ctf_has(const struct kt_ctf_packet *packet, enum kt_ctf_role role)
{
    return packet->roles_seen & KT_CTF_ROLE(role);
}

static inline bool kt_ctf_has_arrived(const struct kt_ctf_walk *walk)
{
    return walk->pace == KT_CTF_PROBE && (walk->met_switch || walk->met_gap);
}

/* A time past the year 2262 stays there. */
KT_HOT_INLINE int64_t kt_ctf_time(const struct kt_ctf_clock_class *clock, uint64_t cycles)
{
    int64_t time;
    if (KT_UNLIKELY(!clock))
        return 0;
    return __builtin_add_overflow(clock->offset, kt_ctf_nanoseconds(clock, cycles), &time) ? INT64_MAX : time;
}

#endif

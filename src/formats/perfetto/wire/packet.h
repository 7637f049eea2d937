/*
 * A Perfetto trace is a row of TracePackets, each framed as field 1 of one endless message. The numbers in
 * this folder are those of Perfetto's protos/perfetto/trace.
 */
#ifndef KT_PERFETTO_WIRE_PACKET_H
#define KT_PERFETTO_WIRE_PACKET_H

#include "base/protobuf.h"
#include "model/perfetto_fields.h"

#define KT_PACKET_KEY 0x0a
#define KT_PACKET_LIMIT (256 * KT_MIB)

struct kt_packet {
    struct kt_span bytes;
    uint32_t kind; /* the field that says what it is, or 0 */
    struct kt_span body;
    struct kt_span interned, defaults, track; /* these may come with any other */
    uint32_t sequence, machine, flags, clock;
    uint64_t time;
    bool has_time, follows_loss;
};

/* False if its fields do not parse, or are not a packet's. */
bool kt_parse_packet(struct kt_span bytes, struct kt_packet *packet);

/* Whether a packet of this kind is about the whole trace, whatever time it has. */
bool kt_packet_describes_trace(uint32_t kind);

/* What the bytes at a packet's key hold. */
enum kt_frame_check { KT_NO_PACKET, KT_PART_OF_PACKET, KT_WHOLE_PACKET };

/*
 * For where a packet may or may not start: it must also have a field that packets nearly always have. `size`
 * gets that of the frame, unless even its length is cut off.
 */
enum kt_frame_check kt_check_frame(struct kt_span bytes, uint64_t *size);

#endif

/* One stream's file: its packets, and the counters in them that tell of losses. */
#ifndef KT_FORMATS_CTF_WRITER_PACKETS_H
#define KT_FORMATS_CTF_WRITER_PACKETS_H

#include "formats/ctf/writer/encode.h"

#define KT_OUT_PACKET_SIZE (256 * KT_KIB)
#define KT_OUT_UUID_SIZE 16
/* The packet header's size is a multiple of so many bits, and no padding follows it. */
#define KT_OUT_PACKET_ALIGNMENT 128

/* Every packet context starts with these, 64 bits each. */
enum {
    KT_OUT_BEGIN,
    KT_OUT_END,
    KT_OUT_CONTENT,
    KT_OUT_TOTAL,
    KT_OUT_DISCARDED,
    KT_OUT_NUMBER,
    KT_OUT_COUNTERS
};

extern const struct kt_out_counter {
    const char *name, *role;
} kt_out_counters[KT_OUT_COUNTERS];

struct kt_out_packets {
    struct kt_out_encoder encoder; /* holds the whole packets not yet written, then the open one */
    struct kt_buffer head;         /* what every packet starts with */
    unsigned head_spare_bits, counters_at;
    bool big_endian, is_open;
    size_t packet_size;
    int64_t begin, end; /* `end` is the stream's time so far */
    uint64_t discarded, number;

    int folder;
    const char *folder_name, *name;
    uint64_t file_size;
    int failure; /* the errno of a write that failed */
};

/* Whole packets that have their place in a stream's file, and that any thread may write there. */
struct kt_out_full_packets {
    const struct kt_out_packets *of;
    struct kt_buffer bytes;
    uint64_t offset;
};

/* Makes the head. The encoder keeps the packet fields' values, which events may refer to. `uuid` may be NULL.
 */
kt_error *kt_out_packets_start(struct kt_out_packets *packets, const struct kt_out_layout *layout,
                               const uint8_t *uuid, uint32_t type_id, uint64_t instance_id,
                               const struct kt_ctf_value *values);
void kt_out_packets_free(struct kt_out_packets *packets);

kt_error *kt_out_packets_open(struct kt_out_packets *packets, int64_t time);
kt_error *kt_out_packets_flush(struct kt_out_packets *packets);
/* A flush in two halves. The first leaves the stream with the memory that `full` had. */
kt_error *kt_out_packets_take(struct kt_out_packets *packets, struct kt_out_full_packets *full);
kt_error *kt_out_packets_store(const struct kt_out_full_packets *full);
/* Takes back the opening of a packet that got no event. */
void kt_out_packets_abandon(struct kt_out_packets *packets);
/* `count` is -1 if unknown. */
kt_error *kt_out_packets_add_loss(struct kt_out_packets *packets, int64_t time, int64_t count);

KT_HOT_INLINE bool kt_out_packets_are_full(const struct kt_out_packets *packets)
{
    return packets->encoder.bytes.size >= packets->packet_size || packets->encoder.bytes.failed;
}

/* Events go to the encoder between these two calls, which take the times of the first and the last. */
KT_HOT_INLINE kt_error *kt_out_before_events(struct kt_out_packets *packets, int64_t time)
{
    return KT_LIKELY(packets->is_open) ? NULL : kt_out_packets_open(packets, time);
}

KT_HOT_INLINE kt_error *kt_out_after_events(struct kt_out_packets *packets, int64_t time)
{
    packets->end = time;
    return KT_UNLIKELY(kt_out_packets_are_full(packets)) ? kt_out_packets_flush(packets) : NULL;
}

#endif

/*
 * Packets put together as messages. Each master and channel is a *sender* of its own, as CPUs interleave
 * packet by packet. An interrupt can send a whole message within another, which shows by its timestamped
 * first packet.
 */
#ifndef KT_STM_MESSAGES_H
#define KT_STM_MESSAGES_H

#include "base/map.h"
#include "formats/stm/packets.h"

#define KT_SENDER_LIMIT 4096

struct kt_stm_message {
    size_t sender; /* numbered as they first appear. The last number stands for all that come later. */
    uint16_t master, channel;
    uint64_t time;
    bool is_timed, has_end;
    struct kt_span bytes;
};

struct kt_message_reader {
    bool big_endian;
    kt_error *(*parse_message)(const struct kt_stm_message *message, void *data);
    /* Optional: a loss or damage. The messages that it cut have been dropped. */
    kt_error *(*parse_gap)(const struct kt_stp_packet *packet, void *data);
    void *data;
};

kt_error *kt_stm_read_messages(const struct kt_stp_stream *stream, const struct kt_message_reader *reader,
                               struct kt_stp_findings *findings);

#endif

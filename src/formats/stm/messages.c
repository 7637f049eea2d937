#include "formats/stm/messages.h"

/* A task, a softirq, an interrupt and an NMI. */
#define NESTING_LIMIT 4
/* No record is longer: its fields' offsets have 16 bits. */
#define MESSAGE_LIMIT (65 * KT_KIB)

struct open_message {
    uint64_t time;
    bool is_timed;
    struct kt_buffer bytes;
};

struct sender {
    uint16_t master, channel;
    unsigned depth;
    struct open_message open[NESTING_LIMIT];
};

struct assembler {
    const struct kt_message_reader *reader;
    KT_VECTOR(struct sender) senders;
    struct kt_map sender_of_key;
    struct sender *last; /* most packets have the sender of the one before */
};

__attribute__((noinline)) static kt_error *change_sender(struct assembler *assembler,
                                                         const struct kt_stp_packet *packet)
{
    uint64_t key = (uint64_t)packet->master << 16 | packet->channel;
    const struct kt_map_slot *slot = kt_map_find(&assembler->sender_of_key, key);
    if (!slot && assembler->senders.count < KT_SENDER_LIMIT) {
        KT_NEED(kt_map_add(&assembler->sender_of_key, key, assembler->senders.count));
        KT_NEED(KT_PUSH(&assembler->senders, (struct sender){0}));
    }
    assembler->last = &assembler->senders.items[slot ? slot->number : assembler->senders.count - 1];
    assembler->last->master = packet->master;
    assembler->last->channel = packet->channel;
    return NULL;
}

static kt_error *close_message(struct assembler *assembler, struct sender *sender, unsigned level,
                               bool has_end)
{
    for (sender->depth--; level < sender->depth; level++) {
        struct open_message lower = sender->open[level];
        sender->open[level] = sender->open[level + 1];
        sender->open[level + 1] = lower;
    }
    const struct open_message *closed = &sender->open[sender->depth];
    struct kt_stm_message message = {(size_t)(sender - assembler->senders.items),
                                     sender->master,
                                     sender->channel,
                                     closed->time,
                                     closed->is_timed,
                                     has_end,
                                     kt_buffer_since(&closed->bytes, 0)};
    return assembler->reader->parse_message(&message, assembler->reader->data);
}

static kt_error *parse_data(struct assembler *assembler, struct sender *sender,
                            const struct kt_stp_packet *packet)
{
    if (packet->is_timed || !sender->depth) {
        /* The oldest must have lost its end. */
        if (sender->depth == NESTING_LIMIT)
            KT_TRY(close_message(assembler, sender, 0, false));
        struct open_message *opened = &sender->open[sender->depth++];
        opened->time = packet->time;
        opened->is_timed = packet->is_timed;
        opened->bytes.size = 0;
    }
    struct kt_buffer *bytes = &sender->open[sender->depth - 1].bytes;
    char *at = kt_buffer_reserve(bytes, sizeof(packet->value));
    KT_NEED(at);
    /* Each piece was written as one of the target's integers. */
    uint64_t value = assembler->reader->big_endian ? packet->value << (64 - 8 * packet->size) : packet->value;
    value = kt_load64(&value, assembler->reader->big_endian);
    memcpy(at, &value, sizeof(value));
    bytes->size += packet->size;
    return packet->is_marked || bytes->size > MESSAGE_LIMIT
               ? close_message(assembler, sender, sender->depth - 1, packet->is_marked)
               : NULL;
}

static kt_error *parse_packet(const struct kt_stp_packet *packet, void *data)
{
    struct assembler *assembler = data;
    if (packet->kind > KT_STP_FLAG) {
        for (size_t i = 0; i < assembler->senders.count; i++)
            if (packet->kind != KT_STP_MASTER_LOSS || assembler->senders.items[i].master == packet->master)
                assembler->senders.items[i].depth = 0;
        return assembler->reader->parse_gap ? assembler->reader->parse_gap(packet, assembler->reader->data)
                                            : NULL;
    }
    if (!assembler->last || assembler->last->master != packet->master ||
        assembler->last->channel != packet->channel)
        KT_TRY(change_sender(assembler, packet));
    struct sender *sender = assembler->last;
    if (packet->kind == KT_STP_DATA)
        return parse_data(assembler, sender, packet);
    return sender->depth ? close_message(assembler, sender, sender->depth - 1, true) : NULL;
}

kt_error *kt_stm_read_messages(const struct kt_stp_stream *stream, const struct kt_message_reader *reader,
                               struct kt_stp_findings *findings)
{
    struct assembler assembler = {.reader = reader};
    kt_error *error = kt_stp_decode(stream, parse_packet, &assembler, findings);
    for (size_t i = 0; i < assembler.senders.count; i++) {
        struct sender *sender = &assembler.senders.items[i];
        while (!error && sender->depth)
            error = close_message(&assembler, sender, 0, false);
        for (size_t level = 0; level < NESTING_LIMIT; level++)
            kt_buffer_free(&sender->open[level].bytes);
    }
    free(assembler.senders.items);
    kt_map_free(&assembler.sender_of_key);
    return error;
}

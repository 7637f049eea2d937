#include "formats/perfetto/wire/packet.h"

/* A bit for each of the first fields. Those that are not numbers are messages. */
#define NUMBER_FIELDS \
    (1U << KT_PACKET_UID | 1U << KT_PACKET_TIME | 1U << KT_PACKET_SEQUENCE | 1U << KT_PACKET_FLAGS)

static bool has_right_kind(uint32_t number, enum kt_wire_kind kind)
{
    if (number <= KT_PACKET_FLAGS)
        return kind == (NUMBER_FIELDS >> number & 1 ? KT_WIRE_VARINT : KT_WIRE_SIZED);
    return kind == KT_WIRE_VARINT || kind == KT_WIRE_SIZED;
}

static void note_field(struct kt_packet *packet, const struct kt_pb_field *field)
{
    switch (field->number) {
    case KT_PACKET_TIME:
        packet->has_time = true;
        packet->time = field->value;
        break;
    case KT_PACKET_SEQUENCE:
        packet->sequence = (uint32_t)field->value;
        break;
    case KT_PACKET_MACHINE:
        packet->machine = (uint32_t)field->value;
        break;
    case KT_PACKET_CLOCK:
        packet->clock = (uint32_t)field->value;
        break;
    case KT_PACKET_FLAGS:
    case KT_PACKET_OLD_CLEARS_STATE:
        packet->flags |= (uint32_t)field->value;
        break;
    case KT_PACKET_FOLLOWS_LOSS:
        packet->follows_loss = field->value;
        break;
    case KT_PACKET_INTERNED:
        packet->interned = field->bytes;
        break;
    case KT_PACKET_DEFAULTS:
        packet->defaults = field->bytes;
        break;
    case KT_PACKET_TRACK:
        packet->track = field->bytes;
        break;
    default:
        if (field->kind == KT_WIRE_SIZED && packet->kind != KT_PACKET_BUNDLE &&
            packet->kind != KT_PACKET_TRACK_EVENT) {
            packet->kind = field->number;
            packet->body = field->bytes;
        }
    }
}

bool kt_parse_packet(struct kt_span bytes, struct kt_packet *packet)
{
    *packet = (struct kt_packet){.bytes = bytes};
    for (struct kt_pb_field field; kt_pb_next(&bytes, &field);) {
        /* A length that is too large takes in the packets after it, which then look like bundles. */
        if (!has_right_kind(field.number, field.kind) || (field.number == KT_PACKET_BUNDLE && packet->kind))
            return false;
        note_field(packet, &field);
    }
    return !bytes.size;
}

bool kt_packet_describes_trace(uint32_t kind)
{
    /* After ours: packages, Chrome's metadata, symbols, deobfuscation, CPUs, extensions, translations, users,
     * GPUs. */
    static const uint8_t kinds[] = {KT_PACKET_CLOCK_SNAPSHOT,
                                    KT_PACKET_CONFIG,
                                    KT_PACKET_FTRACE_STATS,
                                    KT_PACKET_TRACE_STATS,
                                    KT_PACKET_SYNC_MARKER,
                                    KT_PACKET_SYSTEM_INFO,
                                    KT_PACKET_UUID,
                                    47,
                                    48,
                                    51,
                                    61,
                                    64,
                                    67,
                                    72,
                                    82,
                                    123,
                                    124,
                                    126,
                                    128};
    return kind <= UINT8_MAX && memchr(kinds, (int)kind, sizeof(kinds));
}

static bool is_usual(uint32_t number)
{
    return number <= KT_PACKET_FLAGS || (number >= KT_PACKET_CONFIG && number <= KT_PACKET_SYNC_MARKER) ||
           number == KT_PACKET_SYSTEM_INFO || number == KT_PACKET_DEFLATED || number == KT_PACKET_ZSTD ||
           number == KT_PACKET_TRACK;
}

/* `rest` is the start of a field that goes on past what is at hand, and has `room` in its packet. */
static bool may_be_field(struct kt_span rest, uint64_t room, bool *has_usual)
{
    uint64_t key, size;
    const char *end = rest.data + rest.size,
               *at = rest.size ? kt_pb_parse_varint(rest.data, end, &key) : NULL;
    if (!at || !kt_pb_parse_varint(at, end, &size))
        return rest.size < 2 * (size_t)KT_VARINT_MAX;
    *has_usual |= key >> 3 <= KT_PACKET_ZSTD && is_usual((uint32_t)key >> 3);
    return key >= 8 && (key & 7) == KT_WIRE_SIZED && has_right_kind((uint32_t)key >> 3, KT_WIRE_SIZED) &&
           size < room;
}

enum kt_frame_check kt_check_frame(struct kt_span bytes, uint64_t *size)
{
    uint64_t length;
    const char *end = bytes.data + bytes.size, *at;
    *size = 0;
    if (!bytes.size || bytes.data[0] != KT_PACKET_KEY)
        return KT_NO_PACKET;
    if (!(at = kt_pb_parse_varint(bytes.data + 1, end, &length)))
        return bytes.size <= KT_VARINT_MAX ? KT_PART_OF_PACKET : KT_NO_PACKET;
    if (length > KT_PACKET_LIMIT)
        return KT_NO_PACKET;
    *size = (size_t)(at - bytes.data) + length;
    struct kt_span rest = {at, (size_t)KT_MIN(length, (size_t)(end - at))};
    bool has_usual = false;
    unsigned bundles = 0;
    for (struct kt_pb_field field; kt_pb_next(&rest, &field); has_usual |= is_usual(field.number))
        if (!has_right_kind(field.number, field.kind) || (bundles += field.number == KT_PACKET_BUNDLE) > 1)
            return KT_NO_PACKET;
    if (*size <= bytes.size)
        return has_usual && !rest.size ? KT_WHOLE_PACKET : KT_NO_PACKET;
    return may_be_field(rest, length - (size_t)(rest.data - at), &has_usual) && has_usual ? KT_PART_OF_PACKET
                                                                                          : KT_NO_PACKET;
}

#include "formats/stm/packets.h"

#define WINDOW_SIZE (256 * KT_KIB)
/* More than any packet but an ASYNC has. */
#define LOOKAHEAD 32
#define ASYNC_NIBBLES 21
#define VERSION_OPCODE 0xf00

/* Nibbles of the file, with each byte's two swapped so that they read from the top down. */
struct window {
    const struct kt_file *file;
    struct kt_buffer bytes;
    uint64_t start, end; /* in the file: of the bytes, and of the range being read */
    size_t at;           /* in nibbles */
};

struct decoder {
    struct window window;
    kt_stp_sink *take;
    void *data;
    struct kt_stp_findings *findings;
    struct kt_stp_packet packet;
    unsigned version;
    bool is_reversed; /* values come low nibble first */
    uint64_t stamp;   /* as it was sent: in Gray code, for version 4 */
    const char *problem;
};

static uint64_t position(const struct window *window)
{
    return 2 * window->start + window->at;
}

static bool has_ended(const struct window *window)
{
    return position(window) >= 2 * window->end;
}

static kt_error *move_window(struct window *window, uint64_t nibble)
{
    window->start = nibble / 2;
    window->at = nibble % 2;
    window->bytes.size = 0;
    KT_TRY(kt_file_read(window->file, window->start, KT_MIN(WINDOW_SIZE, window->end - window->start),
                        &window->bytes));
    uint8_t *bytes = (uint8_t *)window->bytes.data;
    for (size_t i = 0, size = window->bytes.size; i < size; i++)
        bytes[i] = (uint8_t)(bytes[i] << 4 | bytes[i] >> 4);
    memset(bytes + window->bytes.size, 0, KT_BUFFER_SLACK);
    return NULL;
}

KT_HOT_INLINE kt_error *look_ahead(struct window *window)
{
    if (KT_LIKELY(window->at / 2 + LOOKAHEAD <= window->bytes.size) ||
        window->start + window->bytes.size == window->end)
        return NULL;
    return move_window(window, position(window));
}

/* Up to 15. */
KT_HOT_INLINE uint64_t parse_few(struct window *window, unsigned count)
{
    uint64_t bits = kt_load64(window->bytes.data + window->at / 2, true) << window->at % 2 * 4;
    window->at += count;
    return bits >> 1 >> (63 - 4 * count);
}

KT_HOT_INLINE uint64_t parse_value(struct decoder *decoder, unsigned count)
{
    uint64_t value = parse_few(&decoder->window, count / 2) << 4 * (count - count / 2);
    value |= parse_few(&decoder->window, count - count / 2);
    if (KT_LIKELY(!decoder->is_reversed) || !count)
        return value;
    value = __builtin_bswap64(value);
    return ((value & 0x0f0f0f0f0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f0f0f0f0f)) >> (64 - 4 * count);
}

static void parse_timestamp(struct decoder *decoder)
{
    unsigned count = (unsigned)parse_few(&decoder->window, 1);
    if (count == 0xf) {
        decoder->problem = "a timestamp has no valid length";
        return;
    }
    count = count == 0xd ? 14 : count == 0xe ? 16 : count;
    uint64_t value = parse_value(decoder, count), kept = count == 16 ? 0 : UINT64_MAX << 4 * count;
    uint64_t time = decoder->stamp =
        decoder->version == 2 && count < 16 ? decoder->stamp + value : (decoder->stamp & kept) | value;
    for (unsigned shift = 1; decoder->version == 4 && shift < 64; shift *= 2)
        time ^= time >> shift;
    decoder->packet.time = time;
    decoder->findings->has_times = true;
}

static void parse_version(struct decoder *decoder)
{
    unsigned version = (unsigned)parse_few(&decoder->window, 1);
    decoder->is_reversed = (version & 8) && (parse_few(&decoder->window, 2) & 0x80);
    decoder->version = version & 7;
    decoder->packet.master = decoder->packet.channel = 0;
    if (decoder->version < 2 || decoder->version > 4)
        decoder->problem = "the protocol's version is not 2, 3 or 4";
}

static kt_error *deliver(struct decoder *decoder, enum kt_stp_kind kind)
{
    decoder->packet.kind = kind;
    bool is_whole = position(&decoder->window) <= 2 * decoder->window.end;
    return is_whole && !decoder->problem ? decoder->take(&decoder->packet, decoder->data) : NULL;
}

KT_HOT_INLINE kt_error *parse_data(struct decoder *decoder, unsigned nibbles, bool is_timed, bool is_marked)
{
    decoder->packet.value = parse_value(decoder, nibbles);
    decoder->packet.size = (nibbles + 1) / 2;
    decoder->packet.is_timed = is_timed;
    decoder->packet.is_marked = is_marked;
    if (is_timed)
        parse_timestamp(decoder);
    return deliver(decoder, nibbles ? KT_STP_DATA : KT_STP_FLAG);
}

/* After the opcode F0. The odd ones have a timestamp. */
static void parse_rare_packet(struct decoder *decoder)
{
    unsigned opcode = (unsigned)parse_few(&decoder->window, 1);
    uint64_t hz = 0;
    if (opcode == 0xf)
        opcode = 0xf0 | (unsigned)parse_few(&decoder->window, 1);
    if (opcode == 0)
        parse_version(decoder);
    else if (opcode / 2 == 3 || opcode / 2 == 5) /* TRIG and XSYNC */
        parse_value(decoder, 2);
    else if (opcode / 2 == 4 || opcode / 2 == 0xf0 / 2)
        hz = parse_value(decoder, opcode > 0xf ? 10 : 8);
    else if (opcode != 1)
        decoder->problem = "a packet is of no known kind";
    if (opcode % 2 && !decoder->problem)
        parse_timestamp(decoder);
    if (!decoder->findings->hz && !has_ended(&decoder->window))
        decoder->findings->hz = hz;
}

/* After the opcode FF. */
static kt_error *parse_async(struct decoder *decoder)
{
    size_t ones = 2;
    uint64_t nibble = 0xf;
    for (; nibble == 0xf && !has_ended(&decoder->window); ones += nibble == 0xf) {
        KT_TRY(look_ahead(&decoder->window));
        nibble = parse_few(&decoder->window, 1);
    }
    if (nibble != 0xf && (nibble || ones < ASYNC_NIBBLES))
        decoder->problem = "a sync packet is broken";
    return NULL;
}

static kt_error *parse_long_packet(struct decoder *decoder)
{
    unsigned opcode = (unsigned)parse_few(&decoder->window, 1);
    switch (opcode) {
    case 0x0:
        parse_rare_packet(decoder);
        return NULL;
    case 0x1:
        decoder->packet.master = (uint16_t)parse_value(decoder, 4);
        decoder->packet.channel = 0;
        return NULL;
    case 0x2:
        parse_value(decoder, 2);
        decoder->packet.master = decoder->packet.channel = 0;
        return deliver(decoder, KT_STP_LOSS);
    case 0x3:
        decoder->packet.channel = (uint16_t)parse_value(decoder, 4);
        return NULL;
    case 0xc:
    case 0xd:
        return parse_data(decoder, 1, opcode == 0xc, opcode == 0xd);
    case 0xe:
        return parse_data(decoder, 0, false, false);
    case 0xf:
        return parse_async(decoder);
    default:
        return parse_data(decoder, 2U << opcode % 4, opcode < 8, opcode >= 8);
    }
}

static kt_error *parse_packet(struct decoder *decoder)
{
    struct kt_stp_packet *packet = &decoder->packet;
    unsigned opcode = (unsigned)parse_few(&decoder->window, 1);
    switch (opcode) {
    case 0x0:
        return NULL;
    case 0x1:
        packet->master = (uint16_t)((packet->master & 0xff00) | parse_value(decoder, 2));
        packet->channel = 0;
        return NULL;
    case 0x2:
        parse_value(decoder, 2);
        packet->channel = 0;
        return deliver(decoder, KT_STP_MASTER_LOSS);
    case 0x3:
        packet->channel = (uint16_t)((packet->channel & 0xff00) | parse_value(decoder, 2));
        return NULL;
    case 0xc:
    case 0xd:
        return parse_data(decoder, 1, opcode == 0xd, opcode == 0xd);
    case 0xe:
        return parse_data(decoder, 0, true, false);
    case 0xf:
        return parse_long_packet(decoder);
    default:
        return parse_data(decoder, 2U << opcode % 4, opcode >= 8, opcode >= 8);
    }
}

/* Moves on to the VERSION after the next ASYNC, or to the end. */
static kt_error *find_sync(struct window *window, bool *skipped_data)
{
    for (size_t ones = 0; !has_ended(window);) {
        KT_TRY(look_ahead(window));
        uint64_t nibble = parse_few(window, 1);
        struct window ahead = *window;
        if (!nibble && ones >= ASYNC_NIBBLES && parse_few(&ahead, 3) == VERSION_OPCODE)
            break;
        *skipped_data |= nibble != 0xf && (nibble || ones);
        ones = nibble == 0xf ? ones + 1 : 0;
    }
    return NULL;
}

/* Up to the end, or to a problem. */
static kt_error *decode_from_sync(struct decoder *decoder)
{
    struct window *window = &decoder->window;
    uint64_t sync = position(window), start = sync;
    for (decoder->problem = NULL; !decoder->problem && !has_ended(window);) {
        KT_TRY(look_ahead(window));
        start = position(window);
        KT_TRY(parse_packet(decoder));
        decoder->findings->has_sync |= !decoder->problem;
    }
    if (has_ended(window))
        return NULL;
    decoder->packet.offset = start / 2;
    decoder->packet.cause = decoder->problem;
    decoder->problem = NULL;
    KT_TRY(deliver(decoder, KT_STP_DAMAGE));
    /* A packet that was cut may have taken the start of the next ASYNC for its own. */
    uint64_t resume = KT_MAX(sync + ASYNC_NIBBLES, start) - ASYNC_NIBBLES + 1;
    if (resume < 2 * window->start)
        return move_window(window, resume);
    window->at = (size_t)(resume - 2 * window->start);
    return NULL;
}

static kt_error *decode_range(struct decoder *decoder, uint64_t start, uint64_t end, bool follows_loss)
{
    struct window *window = &decoder->window;
    window->end = end;
    KT_TRY(move_window(window, 2 * start));
    KT_TRY(find_sync(window, &follows_loss));
    decoder->problem = NULL;
    if (follows_loss)
        KT_TRY(deliver(decoder, KT_STP_LOSS));
    while (!has_ended(window)) {
        KT_TRY(decode_from_sync(decoder));
        KT_TRY(find_sync(window, &follows_loss));
    }
    return NULL;
}

kt_error *kt_stp_decode(const struct kt_stp_stream *stream, kt_stp_sink *take, void *data,
                        struct kt_stp_findings *findings)
{
    struct decoder decoder = {.window.file = &stream->file, .take = take, .data = data, .findings = findings};
    kt_error *error = NULL;
    *findings = (struct kt_stp_findings){0};
    for (size_t i = 0; !error && i <= stream->breaks.count; i++)
        error = decode_range(&decoder, i ? stream->breaks.items[i - 1] : 0,
                             i < stream->breaks.count ? stream->breaks.items[i] : stream->file.size, i);
    kt_buffer_free(&decoder.window.bytes);
    return error;
}

bool kt_stp_has_sync(struct kt_span bytes)
{
    static const char ones[] = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff";
    while ((bytes = kt_span_after(bytes, ones)).data) {
        while (kt_span_starts(bytes, "\xff"))
            bytes = kt_span_from(bytes, 1);
        /* The nibbles F 0 F 0 0, or 0 F 0 0, the first of each byte lowest. */
        if (bytes.size >= 3 && ((kt_span_starts(bytes, "\x0f\x0f") && !(bytes.data[2] & 15)) ||
                                (kt_span_starts(bytes, "\xf0") && !bytes.data[1])))
            return true;
    }
    return false;
}

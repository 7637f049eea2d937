#include "formats/stm/capture.h"

#include <unistd.h>

/* With no better knowledge, channels are taken to come in ranges of at least this many. */
#define LEAST_WIDTH 4
#define LEAST_EVIDENCE 3

static void note_wall_time(struct kt_stm_capture *capture, const struct kt_stm_message *message,
                           uint64_t wall_time)
{
    struct kt_clock_pair pair = {message->time, wall_time};
    if (!wall_time || !message->is_timed)
        return;
    if (!capture->first_pair.wall_time || pair.ticks < capture->first_pair.ticks)
        capture->first_pair = pair;
    if (pair.ticks >= capture->last_pair.ticks)
        capture->last_pair = pair;
}

static kt_error *count_message(const struct kt_stm_message *message, void *data)
{
    struct kt_stm_capture *capture = data;
    while (capture->senders.count <= message->sender)
        KT_NEED(KT_PUSH(&capture->senders, (struct kt_stm_sender){0}));
    struct kt_stm_sender *sender = &capture->senders.items[message->sender];
    sender->master = message->master;
    sender->channel = message->channel;
    sender->messages++;
    sender->timed += message->is_timed;
    for (enum kt_framing framing = 0; message->has_end && framing < KT_COUNT(sender->as); framing++) {
        struct kt_framed framed;
        const kt_type *type;
        enum kt_fit fit;
        if (!kt_unframe(framing, message->bytes, capture->source->big_endian, &framed))
            continue;
        KT_TRY(kt_record_fit(capture->sizes, framed.payload, &type, &fit));
        note_wall_time(capture, message, framed.wall_time);
        sender->in_sys_t += framing == KT_FRAMING_SYS_T;
        /* On a quiet CPU, most of the messages can be clock syncs. */
        sender->clock_syncs += framed.is_clock_sync;
        sender->as[framing].plausible += fit != KT_FIT_NONE;
        sender->as[framing].exact += fit == KT_FIT_EXACT;
        sender->as[framing].has_erased |= framed.is_erased;
    }
    return NULL;
}

static uint64_t whole_messages(const struct kt_stm_sender *sender)
{
    uint64_t count = sender->timed ? sender->timed : sender->messages;
    return count - KT_MIN(count, sender->clock_syncs);
}

static bool is_share(const struct kt_stm_sender *sender, uint64_t count, unsigned percent)
{
    return count && 100 * count >= percent * whole_messages(sender);
}

/* A message or two can fit by chance. */
static bool is_surely_ftrace(const struct kt_stm_sender *sender)
{
    uint64_t exact = sender->as[sender->framing].exact;
    return is_share(sender, exact, 50) && (exact >= LEAST_EVIDENCE || sender->as[sender->framing].has_erased);
}

static bool is_near_ftrace(const struct kt_stm_capture *capture, const struct kt_stm_sender *sender,
                           unsigned width)
{
    bool fits = is_share(sender, sender->as[sender->framing].exact, 50);
    for (size_t i = 0; i < capture->senders.count; i++) {
        const struct kt_stm_sender *other = &capture->senders.items[i];
        if (is_surely_ftrace(other) && (fits || other->master == sender->master) &&
            other->channel / width == sender->channel / width)
            return true;
    }
    return false;
}

/*
 * Those whose messages fit the formats, and their neighbours. Failing those, the formats may be the wrong
 * ones, or the capture tiny: then those whose messages all start as records do, if that is a fair part of it.
 */
static void choose_senders(struct kt_stm_capture *capture, unsigned width)
{
    size_t count = KT_MIN(capture->senders.count, KT_SENDER_LIMIT - 1);
    struct kt_stm_sender *senders = capture->senders.items;
    uint64_t messages = 0, likely = 0;
    bool any_is_sure = false;
    for (size_t i = 0; i < count; i++) {
        struct kt_stm_sender *sender = &senders[i];
        sender->framing = 2 * sender->in_sys_t > sender->timed ? KT_FRAMING_SYS_T : KT_FRAMING_BASIC;
        any_is_sure |= is_surely_ftrace(sender);
        messages += whole_messages(sender);
        likely += is_share(sender, sender->as[sender->framing].plausible, 90) ? whole_messages(sender) : 0;
    }
    for (size_t i = 0; i < count; i++) {
        const struct kt_framing_counts *counts = &senders[i].as[senders[i].framing];
        if (any_is_sure)
            senders[i].is_ftrace =
                is_surely_ftrace(&senders[i]) ||
                (is_share(&senders[i], counts->plausible, 50) && is_near_ftrace(capture, &senders[i], width));
        else
            senders[i].is_ftrace = is_share(&senders[i], counts->plausible, 90) && 4 * likely >= messages;
        capture->exact += senders[i].is_ftrace ? counts->exact : 0;
    }
}

/* The kernel gives ftrace an aligned range of channels: one for each possible CPU, rounded up to a power of
 * two. */
static void number_cpus(struct kt_stm_capture *capture, unsigned width)
{
    unsigned lowest = UINT16_MAX, highest = 0;
    for (size_t i = 0; i < capture->senders.count; i++) {
        const struct kt_stm_sender *sender = &capture->senders.items[i];
        lowest = sender->is_ftrace ? KT_MIN(lowest, sender->channel) : lowest;
        highest = sender->is_ftrace ? KT_MAX(highest, sender->channel) : highest;
    }
    bool is_unaligned = lowest / width != highest / width && highest - lowest < width;
    while (lowest < highest && lowest / width != highest / width)
        width *= 2;
    for (size_t i = 0; i < capture->senders.count; i++)
        capture->senders.items[i].cpu =
            capture->senders.items[i].channel - (int32_t)(is_unaligned ? lowest : lowest - lowest % width);
}

kt_error *kt_stm_capture_survey(struct kt_stm_capture *capture)
{
    const struct kt_source *lender = capture->source->formats;
    struct kt_message_reader reader = {
        .big_endian = capture->source->big_endian, .parse_message = count_message, .data = capture};
    KT_TRY(kt_stm_read_messages(&capture->stream, &reader, &capture->findings));
    uint32_t cpus =
        lender->buffers.count && lender->buffers.items[0].cpus ? lender->buffers.items[0].cpus : LEAST_WIDTH;
    unsigned width = 1;
    while (width < KT_MIN(cpus, UINT16_MAX))
        width *= 2;
    choose_senders(capture, width);
    number_cpus(capture, width);
    return NULL;
}

void kt_stm_capture_free(struct kt_stm_capture *capture)
{
    if (capture->stream.trace_id && capture->stream.file.fd >= 0)
        close(capture->stream.file.fd);
    free(capture->stream.breaks.items);
    free(capture->senders.items);
    *capture = (struct kt_stm_capture){0};
}

uint64_t kt_scale(uint64_t value, uint64_t multiplier, uint64_t divisor)
{
    uint64_t rest = value % divisor, product, part = 0, remainder = 0;
    if (!__builtin_mul_overflow(rest, multiplier, &product))
        return value / divisor * multiplier + product / divisor;
    for (int bit = 63; bit >= 0; bit--) {
        bool carries = remainder >= divisor - remainder;
        remainder = carries ? remainder - (divisor - remainder) : 2 * remainder;
        part = 2 * part + carries;
        if (multiplier >> bit & 1) {
            carries = remainder >= divisor - rest;
            remainder = carries ? remainder - (divisor - rest) : remainder + rest;
            part += carries;
        }
    }
    return value / divisor * multiplier + part;
}

int64_t kt_stm_capture_time(const struct kt_stm_capture *capture, uint64_t ticks)
{
    if (capture->ticks == capture->nanoseconds)
        return (int64_t)(ticks & INT64_MAX);
    return (int64_t)(kt_scale(ticks, capture->nanoseconds, capture->ticks) & INT64_MAX);
}

/* Goes from packet to packet, and turns what the tracer lost, and what cannot be read, into gaps. */
#include "formats/ctf/decode/walk.h"

#include <inttypes.h>

static void forget_task(struct kt_ctf_walk *walk)
{
    walk->met_gap = true;
    walk->place.pid = -1;
    walk->unowned = walk->batch ? walk->batch->count : SIZE_MAX;
}

/* Consumes the problem, and passes it on unless it is the input's fault. */
static kt_error *add_damage(struct kt_ctf_walk *walk, kt_error *problem, uint64_t from, uint64_t until)
{
    if (kt_error_cause(problem) != KT_BAD_INPUT)
        return problem;
    kt_error *error = NULL;
    if (walk->batch)
        error = kt_batch_add_damage(walk->batch, walk->source->input.name,
                                    "%s: at byte %" PRIu64 ": %s; %" PRIu64 " bytes skipped",
                                    walk->packet.file->name, from, kt_error_message(problem), until - from);
    kt_error_free(problem);
    forget_task(walk);
    return error;
}

static void move_to(struct kt_ctf_walk *walk, uint64_t offset)
{
    walk->offset = walk->packet.file->start + offset;
    walk->place.bit = 0;
}

static kt_error *skip_to_next_packet(struct kt_ctf_walk *walk, kt_error *problem, uint64_t from)
{
    uint64_t next;
    if (kt_error_cause(problem) != KT_BAD_INPUT)
        return problem;
    kt_error *error =
        kt_ctf_find_packet(walk, KT_MAX(from, walk->packet.offset + KT_MAX(walk->packet.searched, 1)), &next);
    if (error) {
        kt_error_free(problem);
        return error;
    }
    move_to(walk, next);
    return add_damage(walk, problem, from, KT_MAX(next, from));
}

static const char *describe_stream(const struct kt_ctf_walk *walk)
{
    const struct kt_ctf_schema *schema = &walk->reader->schema;
    const struct kt_ctf_file *file = walk->packet.file;
    struct kt_buffer text = {0};
    kt_put_format(&text, "in trace \"%s\" (%s", walk->reader->folder,
                  schema->has_uuid ? "UUID: " : "no UUID");
    for (size_t i = 0; schema->has_uuid && i < KT_CTF_UUID_SIZE; i++)
        kt_put_format(&text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", schema->uuid[i]);
    kt_put_format(&text, ") within stream \"%s\" (stream class ID: %" PRIu64 ", stream ID: %" PRIu64 ")",
                  file->file->path, walk->packet.channel->class->id,
                  file->has_instance ? file->instance : (uint64_t)(walk->lane - walk->reader->lanes.items));
    const char *place = text.failed ? NULL : kt_arena_copy(&walk->batch->messages, text.data, text.size);
    kt_buffer_free(&text);
    return place;
}

/* The gap stands where the packet begins, which old tracers put before the end of the last one. */
static kt_error *add_loss(struct kt_ctf_walk *walk, int64_t events, struct kt_loss_detail detail)
{
    const struct kt_ctf_packet *packet = &walk->packet;
    const struct kt_ctf_clock_class *clock = packet->channel->class->clock;
    if (walk->batch) {
        bool is_timed = kt_ctf_has(packet, KT_CTF_TIME),
             has_range = is_timed && kt_ctf_has(packet, KT_CTF_END_TIME);
        detail.from = has_range ? kt_ctf_time(clock, detail.from_cycles) : KT_NO_TIME;
        detail.until = has_range ? kt_ctf_time(clock, detail.until_cycles) : KT_NO_TIME;
        detail.stream = packet->file->file->path;
        KT_NEED(detail.place = describe_stream(walk));
        KT_TRY(kt_batch_add_loss(walk->batch,
                                 is_timed ? kt_ctf_time(clock, KT_MAX(packet->begin, walk->place.end_cycles))
                                          : KT_NO_TIME,
                                 events));
        KT_NEED(walk->batch->gaps.items[walk->batch->gaps.count - 1].detail =
                    kt_arena_copy(&walk->batch->messages, &detail, sizeof(detail)));
    }
    forget_task(walk);
    return NULL;
}

/* How far a counter has moved. One of 64 bits does not wrap, so if it is lower it has started again. */
static uint64_t rise_of(const struct kt_ctf_walk *walk, enum kt_ctf_role role, uint64_t before)
{
    uint64_t now = walk->packet.roles[role];
    unsigned bits = walk->machine.role_bits[role];
    if (!kt_ctf_has(&walk->packet, role) || (bits == 64 && now < before))
        return 0;
    return kt_ctf_extend(before, now, bits) - before;
}

/* In a packet that goes on from the last, a count that falls is stale. A busy LTTng leaves some at 0. */
static bool counts_discards(const struct kt_ctf_walk *walk, bool goes_on)
{
    uint64_t count = walk->packet.roles[KT_CTF_DISCARDED];
    bool cannot_wrap = walk->machine.role_bits[KT_CTF_DISCARDED] == 64 || (walk->reader->is_lttng && !count);
    return kt_ctf_has(&walk->packet, KT_CTF_DISCARDED) &&
           !(goes_on && cannot_wrap && count < walk->place.discarded);
}

static kt_error *begin_packet(struct kt_ctf_walk *walk)
{
    const struct kt_ctf_packet *packet = &walk->packet;
    struct kt_ctf_place *place = &walk->place;
    uint64_t step = place->follows_packet ? rise_of(walk, KT_CTF_PACKET_NUMBER, place->sequence) : 0;
    bool is_counted = counts_discards(walk, step > 0);
    uint64_t discarded = is_counted ? rise_of(walk, KT_CTF_DISCARDED, place->discarded) : 0;
    uint64_t since = place->follows_packet ? place->end_cycles : packet->begin;
    if (step > 1)
        KT_TRY(add_loss(walk, -1,
                        (struct kt_loss_detail){
                            .packets = step - 1, .from_cycles = since, .until_cycles = packet->begin}));
    /* The first packet's count may include losses from before the trace, or this part of it. */
    if (discarded)
        KT_TRY(add_loss(walk, place->follows_packet && discarded <= INT64_MAX ? (int64_t)discarded : -1,
                        (struct kt_loss_detail){.from_cycles = since, .until_cycles = packet->end}));
    place->sequence =
        kt_ctf_has(packet, KT_CTF_PACKET_NUMBER) ? packet->roles[KT_CTF_PACKET_NUMBER] : place->sequence;
    place->discarded = is_counted ? packet->roles[KT_CTF_DISCARDED] : place->discarded;
    place->end_cycles = packet->end;
    place->follows_packet = true;
    return NULL;
}

/* LTTng's snapshots of one session share the packets that were still in the buffer. */
static bool is_repeat(const struct kt_ctf_walk *walk)
{
    const struct kt_ctf_packet *packet = &walk->packet;
    return walk->reader->is_lttng && packet->file != walk->lane->files && walk->place.follows_packet &&
           kt_ctf_has(packet, KT_CTF_PACKET_NUMBER) &&
           packet->roles[KT_CTF_PACKET_NUMBER] <= walk->place.sequence &&
           packet->end <= walk->place.end_cycles;
}

/* Tracers with bugs begin a packet after its first event. */
static void keep_gaps_before_events(struct kt_batch *batch, size_t first_gap, size_t first_event)
{
    for (size_t i = first_gap; i < first_event && first_event < batch->count; i++)
        batch->time[i] = KT_MIN(batch->time[i], batch->time[first_event]);
}

/* In bits from the packet's start; UINT64_MAX if the chunk takes all the rest of it. */
static uint64_t stop_in_packet(const struct kt_ctf_walk *walk)
{
    uint64_t content = walk->machine.end, stop = walk->stop - walk->offset;
    return content / 8 > walk->reader->whole_packet_size && stop < content / 8 ? 8 * stop : UINT64_MAX;
}

static kt_error *end_packet(struct kt_ctf_walk *walk, kt_error *problem)
{
    const struct kt_ctf_packet *packet = &walk->packet;
    uint64_t left = packet->file->file->size - packet->offset,
             at = packet->offset + walk->machine.position / 8;
    /* With no time of its own, the next packet begins where this one ends. */
    if (kt_ctf_has(packet, KT_CTF_END_TIME) && !kt_ctf_has(packet, KT_CTF_TIME))
        walk->place.clock = KT_MAX(walk->place.clock, packet->end);
    if (packet->size <= left) {
        move_to(walk, packet->offset + packet->size);
        return problem ? add_damage(walk, problem, at, packet->offset + (packet->content + 7) / 8) : NULL;
    }
    if (!problem)
        problem = kt_fail(KT_BAD_INPUT, "the file ends %" PRIu64 " bytes into a packet of %" PRIu64, left,
                          packet->size);
    return skip_to_next_packet(walk, problem, at);
}

static kt_error *read_content(struct kt_ctf_walk *walk)
{
    struct kt_ctf_machine *machine = &walk->machine;
    const struct kt_ctf_packet *packet = &walk->packet;
    uint64_t stop = stop_in_packet(walk);
    bool is_cut = packet->size > packet->file->file->size - packet->offset;
    if (walk->pace == KT_CTF_HOP && stop == UINT64_MAX && !packet->channel->carries_clock && !is_cut)
        return end_packet(walk, NULL);
    kt_error *problem = kt_ctf_read_events(walk, stop);
    walk->place.clock = machine->clock;
    walk->place.was_big_endian = machine->was_big_endian;
    if (walk->batch && kt_ctf_time(packet->channel->class->clock, machine->clock) == INT64_MAX)
        KT_SOURCE_NOTICE(walk->source, KT_WARNING,
                         "%s: times that are too large for 64-bit nanoseconds are cut off",
                         packet->file->name);
    if (problem || machine->position >= machine->end)
        return end_packet(walk, problem);
    walk->place.bit = machine->position;
    return NULL;
}

static kt_error *walk_packet(struct kt_ctf_walk *walk)
{
    struct kt_ctf_machine *machine = &walk->machine;
    size_t first_gap = walk->batch ? walk->batch->count : 0;
    if (!walk->batch)
        machine->out->size = 0;
    kt_error *problem = kt_ctf_read_packet(walk);
    if (problem)
        return skip_to_next_packet(walk, problem, walk->packet.offset);
    if (walk->batch && walk->packet.channel != walk->packet.file->channel)
        KT_SOURCE_NOTICE(walk->source, KT_WARNING,
                         "%s: at byte %" PRIu64
                         ": a packet is of another stream class than the file's first, so it may be misread",
                         walk->packet.file->name, walk->packet.offset);
    if (walk->place.bit > machine->end)
        return kt_fail(KT_SYSTEM, "%s: it changed while it was being read", walk->packet.file->file->path);
    if (walk->place.bit) {
        machine->position = walk->place.bit;
        machine->clock = walk->place.clock;
        machine->was_big_endian = walk->place.was_big_endian;
        walk->packet.end = walk->place.end_cycles;
    } else if (is_repeat(walk)) {
        return end_packet(walk, NULL);
    } else {
        KT_TRY(begin_packet(walk));
    }
    size_t first_event = walk->batch ? walk->batch->count : 0;
    KT_TRY(kt_ctf_has_arrived(walk) ? NULL : read_content(walk));
    if (walk->batch)
        keep_gaps_before_events(walk->batch, first_gap, first_event);
    return NULL;
}

/* The rest of the file is skipped. A walk that decodes nothing may be the only one to see that. */
static kt_error *survive_shrinkage(struct kt_ctf_walk *walk, kt_error *error)
{
    if (!kt_is_shrinkage(error))
        return error;
    move_to(walk, walk->packet.file->file->size);
    if (walk->batch) {
        error = kt_batch_add_shrinkage(walk->batch, walk->source->input.name, error);
    } else {
        kt_notice(walk->source->notices, KT_DAMAGE, "%s", kt_error_message(error));
        kt_error_free(error);
        error = NULL;
    }
    forget_task(walk);
    return error;
}

kt_error *kt_ctf_walk(struct kt_ctf_walk *walk)
{
    while (walk->offset < walk->lane->size && walk->offset + walk->place.bit / 8 < walk->stop &&
           !kt_ctf_has_arrived(walk))
        KT_TRY(survive_shrinkage(walk, walk_packet(walk)));
    return NULL;
}

#include "formats/perfetto/wire/sequences.h"

#define SEQUENCE_LIMIT (1 << 20)
#define GLOBAL_CLOCK_LIMIT 1024

enum { SNAPSHOT_CLOCK = 1, SNAPSHOT_PRIMARY };
enum { CLOCK_ID = 1, CLOCK_TIME, CLOCK_IS_INCREMENTAL, CLOCK_UNIT };
enum { FTRACE_MONO_RAW = 4 };

/* Offsets to the trace's clock change at a suspend, or when the date is set. */
struct step {
    uint64_t since;
    int64_t offset;
};

struct global_clock {
    uint64_t unit;
    KT_VECTOR(struct step) steps;
};

static uint32_t trace_clock(const struct kt_sequences *sequences)
{
    return sequences->trace_clock ? sequences->trace_clock : KT_CLOCK_BOOT;
}

int64_t kt_to_trace_time(const struct kt_sequences *sequences, uint32_t id, uint64_t time)
{
    const struct global_clock *clock =
        id == trace_clock(sequences) ? NULL : kt_map_pointer(&sequences->clocks, id);
    if (!clock || !clock->steps.count)
        return (int64_t)time;
    size_t after = 1;
    for (size_t end = clock->steps.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (clock->steps.items[middle].since <= time)
            after = middle + 1;
        else
            end = middle;
    }
    return kt_wrapping_add((int64_t)(time * clock->unit), clock->steps.items[after - 1].offset);
}

static struct kt_sequence_clock parse_clock(struct kt_span message)
{
    uint64_t unit = kt_pb_find(message, CLOCK_UNIT).value;
    return (struct kt_sequence_clock){(uint32_t)kt_pb_find(message, CLOCK_ID).value,
                                      kt_pb_find(message, CLOCK_IS_INCREMENTAL).value, unit ? unit : 1,
                                      kt_pb_find(message, CLOCK_TIME).value, 0};
}

static struct kt_sequence_clock *find_own_clock(const struct kt_perfetto_sequence *sequence, uint32_t id)
{
    for (size_t i = 0; i < sequence->clocks.count; i++)
        if (sequence->clocks.items[i].id == id)
            return &sequence->clocks.items[i];
    return NULL;
}

static kt_error *add_step(struct kt_sequences *sequences, const struct kt_sequence_clock *reading)
{
    struct global_clock *clock = kt_map_pointer(&sequences->clocks, reading->id);
    if (!clock && sequences->clocks.count >= GLOBAL_CLOCK_LIMIT)
        return NULL;
    if (!clock) {
        struct kt_map_slot *slot = (clock = KT_NEW(&sequences->arena, struct global_clock, 1))
                                       ? kt_map_insert(&sequences->clocks, reading->id)
                                       : NULL;
        KT_NEED(slot);
        slot->pointer = clock;
    }
    clock->unit = reading->unit;
    const struct step *last = clock->steps.count ? &clock->steps.items[clock->steps.count - 1] : NULL;
    if (!clock->steps.count || (reading->last > last->since && reading->offset != last->offset))
        KT_NEED(KT_PUSH(&clock->steps, (struct step){reading->last, reading->offset}));
    return NULL;
}

/* The snapshot's own time: by the trace's clock, else by one that is related to it, else by any built-in one.
 */
static int64_t time_of_snapshot(const struct kt_sequences *sequences, struct kt_span snapshot,
                                bool *is_related)
{
    int64_t time = 0;
    unsigned best = 0;
    for (struct kt_pb_field field; kt_pb_next(&snapshot, &field);) {
        struct kt_sequence_clock clock = parse_clock(field.bytes);
        unsigned worth = clock.id == trace_clock(sequences) ? 3
                         : kt_map_find(&sequences->clocks, clock.id)
                             ? 2
                             : clock.id && !kt_is_sequence_clock(clock.id);
        if (field.number == SNAPSHOT_CLOCK && worth > best) {
            best = worth;
            time = worth == 2 ? kt_to_trace_time(sequences, clock.id, clock.last)
                              : (int64_t)(clock.last * clock.unit);
        }
    }
    *is_related = best > 1;
    return time;
}

static kt_error *add_snapshot(struct kt_sequences *sequences, struct kt_perfetto_sequence *sequence,
                              struct kt_span snapshot)
{
    bool is_related;
    if (!sequences->trace_clock)
        sequences->trace_clock = (uint32_t)kt_pb_find(snapshot, SNAPSHOT_PRIMARY).value;
    int64_t now = time_of_snapshot(sequences, snapshot, &is_related);
    for (struct kt_pb_field field; kt_pb_next(&snapshot, &field);) {
        struct kt_sequence_clock clock = parse_clock(field.bytes), *own = find_own_clock(sequence, clock.id);
        clock.offset = kt_wrapping_sub(now, (int64_t)(clock.last * clock.unit));
        if (field.number != SNAPSHOT_CLOCK)
            continue;
        if (own)
            *own = clock;
        else if (kt_is_sequence_clock(clock.id))
            KT_NEED(KT_PUSH(&sequence->clocks, clock));
        else if (is_related)
            KT_TRY(add_step(sequences, &clock));
    }
    return NULL;
}

static kt_error *find_sequence(struct kt_sequences *sequences, const struct kt_packet *packet,
                               struct kt_perfetto_sequence **sequence)
{
    uint64_t key = (uint64_t)packet->machine << 32 | packet->sequence;
    if ((*sequence = kt_map_pointer(&sequences->by_id, key)))
        return NULL;
    if (sequences->list.count >= SEQUENCE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d sequences of packets", SEQUENCE_LIMIT);
    KT_NEED((*sequence = KT_NEW(&sequences->arena, struct kt_perfetto_sequence, 1)) &&
            ((*sequence)->data = kt_arena_alloc(&sequences->arena, 1, sequences->sequence_data_size)) &&
            KT_PUSH(&sequences->list, *sequence));
    struct kt_map_slot *slot = kt_map_insert(&sequences->by_id, key);
    KT_NEED(slot);
    slot->pointer = *sequence;
    (*sequence)->number = (uint32_t)sequences->list.count - 1;
    return NULL;
}

static void note_loss(struct kt_perfetto_sequence *sequence)
{
    for (size_t i = 0; i < sequence->streams.count; i++)
        sequence->streams.items[i]->may_have_lost = true;
}

kt_error *kt_follow_packet(struct kt_sequences *sequences, const struct kt_packet *packet,
                           struct kt_followed *followed)
{
    struct kt_perfetto_sequence *sequence;
    KT_TRY(find_sequence(sequences, packet, &sequence));
    /* A sequence's first packet has the mark too. */
    *followed = (struct kt_followed){.sequence = sequence,
                                     .follows_loss = packet->follows_loss && sequence->has_packets};
    sequence->has_packets = true;
    if (followed->follows_loss) {
        sequence->is_valid = false;
        note_loss(sequence);
    }
    if (packet->flags & KT_CLEARS_STATE) {
        sequence->is_valid = true;
        sequence->clears++;
        sequence->defaults.size = sequence->default_clock = 0;
    }
    if (packet->defaults.data) {
        sequence->defaults.size = 0;
        kt_put_span(&sequence->defaults, packet->defaults);
        KT_NEED(!sequence->defaults.failed);
        sequence->default_clock = (uint32_t)kt_pb_find(packet->defaults, KT_PACKET_CLOCK).value;
    }
    uint32_t id = packet->clock ? packet->clock : sequence->default_clock;
    struct kt_sequence_clock *own =
        packet->has_time && kt_is_sequence_clock(id) ? find_own_clock(sequence, id) : NULL;
    if (own && packet->kind != KT_PACKET_CLOCK_SNAPSHOT) {
        followed->is_incremental = own->is_incremental;
        own->last = packet->time + (own->is_incremental ? own->last : 0);
        followed->time = kt_wrapping_add((int64_t)(own->last * own->unit), own->offset);
    } else if (packet->has_time) {
        followed->time = kt_to_trace_time(sequences, id ? id : trace_clock(sequences), packet->time);
    }
    return packet->kind == KT_PACKET_CLOCK_SNAPSHOT ? add_snapshot(sequences, sequence, packet->body) : NULL;
}

static kt_error *find_stream(struct kt_sequences *sequences, struct kt_perfetto_sequence *sequence,
                             uint32_t cpu, struct kt_bundle_stream **stream)
{
    uint64_t key = (uint64_t)sequence->number << 32 | cpu;
    if ((*stream = kt_map_pointer(&sequences->streams, key)))
        return NULL;
    if (sequences->streams.count >= KT_LANE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %d streams", KT_LANE_LIMIT);
    KT_NEED(*stream = KT_NEW(&sequences->arena, struct kt_bundle_stream, 1));
    **stream =
        (struct kt_bundle_stream){.sequence = sequence,
                                  .cpu = cpu,
                                  .running = KT_UNKNOWN_TASK,
                                  .data = kt_arena_alloc(&sequences->arena, 1, sequences->stream_data_size)};
    struct kt_map_slot *slot = (*stream)->data && KT_PUSH(&sequence->streams, *stream)
                                   ? kt_map_insert(&sequences->streams, key)
                                   : NULL;
    KT_NEED(slot);
    slot->pointer = *stream;
    return NULL;
}

static int64_t offset_of(const struct kt_sequences *sequences, const struct kt_bundle_summary *summary)
{
    uint64_t first = summary->events ? summary->first : 0;
    if (summary->clock && summary->boot_time)
        return kt_wrapping_sub(kt_to_trace_time(sequences, KT_CLOCK_BOOT, summary->boot_time),
                               (int64_t)summary->clock_time);
    return kt_wrapping_sub(
        kt_to_trace_time(sequences,
                         summary->clock == FTRACE_MONO_RAW ? KT_CLOCK_MONOTONIC_RAW : KT_CLOCK_BOOT, first),
        (int64_t)first);
}

kt_error *kt_follow_bundle(struct kt_sequences *sequences, struct kt_perfetto_sequence *sequence,
                           struct kt_span bundle, const struct kt_bundle_summary *summary,
                           struct kt_followed_bundle *followed)
{
    struct kt_bundle_stream *stream;
    KT_TRY(find_stream(sequences, sequence, (uint32_t)summary->cpu, &stream));
    /* Newer bundles say where the one before them ended, which settles whether any is missing. */
    bool is_missing =
        summary->has_previous_end ? summary->previous_end > stream->last : stream->may_have_lost;
    *followed = (struct kt_followed_bundle){.stream = stream,
                                            .offset = offset_of(sequences, summary),
                                            .follows_loss = summary->follows_loss || is_missing,
                                            .steps_back = summary->events && summary->first < stream->last};
    if (followed->follows_loss)
        stream->running = KT_UNKNOWN_TASK;
    followed->running = stream->running;
    stream->may_have_lost = false;
    stream->last = KT_MAX(stream->last, summary->events ? summary->last : summary->previous_end);
    if (summary->has_error || summary->is_damaged) {
        stream->running = KT_UNKNOWN_TASK;
    } else if (summary->has_switch) {
        stream->running = summary->running;
    } else if (summary->changes_task && stream->running.pid >= 0) {
        sequences->reader.running = stream->running;
        KT_TRY(kt_bundle_skip(&sequences->reader, bundle, summary->compact));
        stream->running = sequences->reader.running;
    }
    return NULL;
}

void kt_follow_damage(struct kt_sequences *sequences)
{
    for (size_t i = 0; i < sequences->list.count; i++) {
        struct kt_perfetto_sequence *sequence = sequences->list.items[i];
        /* One that keeps clearing its state may have done so unseen, and its numbers would give wrong names.
         */
        sequence->is_valid &= sequence->clears <= 1;
        for (size_t j = 0; j < sequence->clocks.count; j++)
            sequence->is_valid &= !sequence->clocks.items[j].is_incremental;
        note_loss(sequence);
    }
}

void kt_sequences_free(struct kt_sequences *sequences)
{
    for (size_t i = 0; i < sequences->list.count; i++) {
        kt_buffer_free(&sequences->list.items[i]->defaults);
        free(sequences->list.items[i]->clocks.items);
        free((void *)sequences->list.items[i]->streams.items);
    }
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&sequences->clocks, slot));)
        free(((struct global_clock *)slot->pointer)->steps.items);
    free((void *)sequences->list.items);
    kt_map_free(&sequences->by_id);
    kt_map_free(&sequences->streams);
    kt_map_free(&sequences->clocks);
    kt_arena_free(&sequences->arena);
    kt_bundle_reader_free(&sequences->reader);
}

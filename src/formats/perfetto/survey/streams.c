/* Appends each bundle to its stream's lane, after notes on whatever a chunk could not know by itself. */
#include "formats/perfetto/survey/survey.h"

/* A record is some times as large as the compact form of its event. */
#define RECORD_SIZE 48

enum { DESCRIBED_NUMBER = 1, DESCRIBED_MESSAGE, DESCRIBED_SYSTEM };
enum { NEW_TASK_PID = 1, NEW_TASK_FLAGS = 3, CLONES_THREAD = 0x10000 };

/* A stream's `data`: what its lane's open chunk has been told. */
struct stream_state {
    bool has_lane, ends_in_damage;
    uint32_t lane;
    int64_t offset;
    uint64_t reading, symbol_table, symbols;
};

size_t kt_stream_state_size(void)
{
    return sizeof(struct stream_state);
}

static kt_error *add_note(struct kt_perfetto_survey *survey, const struct stream_state *stream)
{
    struct kt_span note = kt_buffer_since(&survey->note, 0);
    KT_NEED(!survey->note.failed);
    survey->note.size = 0;
    return kt_extents_add(survey->perfetto->extents, stream->lane, NULL, 0, note);
}

static kt_error *add_damage(struct kt_perfetto_survey *survey, struct stream_state *stream)
{
    if (!stream->has_lane || stream->ends_in_damage || !survey->damage.size)
        return NULL;
    stream->ends_in_damage = true;
    return kt_extents_add(survey->perfetto->extents, stream->lane, NULL, 0,
                          kt_buffer_since(&survey->damage, 0));
}

kt_error *kt_survey_damage_streams(struct kt_perfetto_survey *survey)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&survey->sequences.streams, slot));)
        KT_TRY(add_damage(survey, ((const struct kt_bundle_stream *)slot->pointer)->data));
    return NULL;
}

static kt_error *learn_event(struct kt_perfetto_survey *survey, uint32_t number, struct kt_span payload,
                             uint32_t *shape)
{
    kt_pb_number(&survey->note, 1, number);
    kt_pb_bytes(&survey->note, 2, payload);
    return kt_survey_learn_note(survey, KT_FOUND_EVENT, shape);
}

static kt_error *learn_descriptors(struct kt_perfetto_survey *survey, struct kt_sequence_state *state,
                                   struct kt_span bundle)
{
    for (struct kt_pb_field field; kt_pb_next(&bundle, &field);) {
        uint32_t shape;
        if (field.number != KT_BUNDLE_DESCRIPTOR)
            continue;
        kt_pb_bytes(&survey->note, 1, kt_pb_find(field.bytes, DESCRIBED_SYSTEM).bytes);
        kt_pb_bytes(&survey->note, 2, kt_pb_find(field.bytes, DESCRIBED_MESSAGE).bytes);
        KT_TRY(kt_survey_learn_note(survey, KT_FOUND_DESCRIPTOR, &shape));
        struct kt_map_slot *slot =
            kt_map_insert(&state->shapes, kt_pb_find(field.bytes, DESCRIBED_NUMBER).value);
        KT_NEED(slot);
        slot->number = shape;
    }
    return NULL;
}

static kt_error *learn_shapes(struct kt_perfetto_survey *survey, struct kt_sequence_state *state,
                              const struct stream_state *stream, const struct kt_bundle_summary *summary)
{
    const struct kt_shapes *shapes = &survey->perfetto->shapes;
    if (summary->compact.size &&
        !(shapes->by_built_in[KT_EVENT_SWITCH] && shapes->by_built_in[KT_EVENT_WAKING])) {
        KT_TRY(learn_event(survey, KT_EVENT_SWITCH, kt_span_of(""), NULL));
        KT_TRY(learn_event(survey, KT_EVENT_WAKING, kt_span_of(""), NULL));
    }
    for (size_t i = 0; i < summary->notable_count; i++) {
        const struct kt_notable_event *event = &summary->notable[i];
        const struct kt_map_slot *described =
            event->number < KT_EVENT_BUILT_IN_LIMIT ? NULL : kt_map_find(&state->shapes, event->number);
        uint32_t shape = described ? (uint32_t)described->number : 0;
        KT_TRY(described ? NULL : learn_event(survey, event->number, event->payload, &shape));
        if (event->number == KT_EVENT_NEW_TASK)
            KT_NEED(KT_PUSH(
                &survey->new_tasks,
                (struct kt_new_task){event->time, event->pid,
                                     (int32_t)kt_pb_find(event->payload, NEW_TASK_PID).value,
                                     kt_pb_find(event->payload, NEW_TASK_FLAGS).value & CLONES_THREAD}));
        if (event->number >= KT_EVENT_BUILT_IN_LIMIT) {
            kt_pb_number(&survey->note, KT_NOTE_NUMBER, (uint64_t)shape << 32 | event->number);
            KT_TRY(add_note(survey, stream));
        }
    }
    return NULL;
}

static void put_state(struct kt_buffer *out, const struct kt_sequence_state *state,
                      struct stream_state *stream, const struct kt_followed_bundle *followed)
{
    if (stream->offset != followed->offset)
        kt_pb_number(out, KT_NOTE_OFFSET, (uint64_t)(stream->offset = followed->offset));
    if (stream->reading != state->readings)
        kt_pb_number(out, KT_NOTE_READING, stream->reading = state->readings);
    if (stream->symbol_table != state->symbol_tables && stream->symbols) {
        kt_pb_number(out, KT_NOTE_NO_SYMBOLS, true);
        stream->symbols = 0;
    }
    if (stream->symbols < state->symbols.count)
        kt_pb_bytes(
            out, KT_NOTE_SYMBOLS,
            (struct kt_span){(const char *)(state->symbols.items + stream->symbols),
                             (state->symbols.count - stream->symbols) * sizeof(struct kt_symbol_index)});
    stream->symbol_table = state->symbol_tables;
    stream->symbols = state->symbols.count;
}

static kt_error *begin_lane(struct kt_perfetto_survey *survey, const struct kt_bundle_stream *stream)
{
    struct stream_state *own = stream->data;
    KT_TRY(kt_extents_add_lane(survey->perfetto->extents,
                               (uint64_t)stream->sequence->number << 32 | stream->cpu, &own->lane));
    own->has_lane = true;
    /* Its first bundles may have been among the bytes that were skipped. */
    return add_damage(survey, own);
}

static kt_error *add_bundle(struct kt_perfetto_survey *survey, struct kt_span bundle, uint64_t offset,
                            const struct kt_bundle_summary *summary,
                            const struct kt_followed_bundle *followed)
{
    struct kt_extents *extents = survey->perfetto->extents;
    struct kt_sequence_state *state = kt_state_of(followed->stream->sequence);
    struct stream_state *stream = followed->stream->data;
    struct kt_buffer *note = &survey->note;
    if (kt_extents_fullness(extents, stream->lane)) {
        KT_TRY(kt_extents_end_chunk(extents, stream->lane));
        *stream = (struct stream_state){.has_lane = true, .lane = stream->lane};
    }
    KT_TRY(summary->has_descriptors ? learn_descriptors(survey, state, bundle) : NULL);
    KT_TRY(learn_shapes(survey, state, stream, summary));
    put_state(note, state, stream, followed);
    kt_extents_add_weight(extents, stream->lane,
                          summary->events * RECORD_SIZE - KT_MIN(bundle.size, summary->events * RECORD_SIZE));
    if (summary->compact.size) {
        kt_pb_bytes(note, KT_NOTE_RUNNING,
                    (struct kt_span){(const char *)&followed->running, sizeof(followed->running)});
        kt_pb_number(note, KT_NOTE_COMPACT,
                     (uint64_t)summary->compact.size << 32 | (size_t)(summary->compact.data - bundle.data));
    }
    kt_pb_key_and_varint(note, KT_NOTE_BUNDLE, KT_WIRE_SIZED, bundle.size);
    KT_TRY(add_note(survey, stream));
    stream->ends_in_damage = false;
    return kt_extents_add(extents, stream->lane, offset == KT_NOT_IN_FILE ? NULL : &survey->perfetto->file,
                          offset, bundle);
}

kt_error *kt_survey_bundle(struct kt_perfetto_survey *survey, const struct kt_packet *packet,
                           struct kt_perfetto_sequence *sequence, uint64_t offset,
                           const struct kt_bundle_summary *summary)
{
    struct kt_sequence_state *state = kt_state_of(sequence);
    struct kt_followed_bundle followed;
    if (summary->cpu >= KT_PERFETTO_CPU_LIMIT)
        return kt_survey_damage(
            survey, "skipped a bundle of events, as the number of its CPU is past the limit of 8,192");
    KT_TRY(kt_follow_bundle(&survey->sequences, sequence, packet->body, summary, &followed));
    struct stream_state *stream = followed.stream->data;
    /* The recorder reads the CPUs in order. To count too many readings is safe: it only keeps objects apart.
     */
    state->readings += summary->cpu < state->last_cpu;
    state->last_cpu = summary->cpu + 1;
    survey->totals.is_out_of_order |= followed.steps_back;
    if (!stream->has_lane)
        KT_TRY(begin_lane(survey, followed.stream));
    if (followed.follows_loss && !stream->ends_in_damage) {
        kt_put_loss_note(&survey->note,
                         summary->events ? kt_wrapping_add((int64_t)summary->first, followed.offset)
                                         : KT_NO_TIME,
                         summary->lost ? (int64_t)KT_MIN(summary->lost, INT64_MAX) : -1);
        KT_TRY(add_note(survey, stream));
    }
    if (summary->events || summary->is_damaged)
        KT_TRY(add_bundle(
            survey, packet->body,
            offset == KT_NOT_IN_FILE ? offset : offset + (size_t)(packet->body.data - packet->bytes.data),
            summary, &followed));
    if (summary->has_error)
        kt_put_loss_note(&survey->note, KT_NO_TIME, -1);
    return add_note(survey, stream);
}

#include "formats/perfetto/survey/survey.h"

/* Raise this when anything that a survey finds changes. */
#define MAGIC "kestrace perfetto 2"
/* The high half of the sequences in which our export adds events, never recorded, for Perfetto's importer. */
#define MADE_UP_SEQUENCES 0x6b74
#define MARKER_FUNCTION "tracing_mark_write"

enum { INTERNED_SYMBOL = 26, INTERNED_FIELD_LIMIT = 32 };
/* Those of InternedData's fields that track events and samples use. */
#define WANTED_INTERNED \
    (1U << 1 | 1U << 2 | 1U << 3 | 1U << 5 | 1U << 6 | 1U << 7 | 1U << 17 | 1U << 19 | 1U << 29)

struct kt_span kt_find_interned(const struct kt_perfetto_sequence *sequence, uint32_t field, uint64_t iid)
{
    const struct kt_sequence_state *state = kt_state_of(sequence);
    const struct kt_map_slot *slot =
        iid >> 58 ? NULL : kt_map_find(&state->entries, iid * INTERNED_FIELD_LIMIT + field);
    return slot ? (struct kt_span){state->interned.data + (slot->number >> 32), (uint32_t)slot->number}
                : kt_span_of("");
}

kt_error *kt_survey_learn_note(struct kt_perfetto_survey *survey, enum kt_finding kind, uint32_t *number)
{
    struct kt_span message = kt_buffer_since(&survey->note, 0);
    KT_NEED(!survey->note.failed);
    survey->note.size = 0;
    return kt_perfetto_learn(survey->perfetto, kind, message, number);
}

kt_error *kt_survey_own_shape(struct kt_perfetto_survey *survey, enum kt_shape_origin origin,
                              struct kt_span name, bool is_time, uint32_t *shape)
{
    kt_pb_number(&survey->note, 1, origin);
    kt_pb_bytes(&survey->note, 2, name);
    kt_pb_number(&survey->note, 3, is_time);
    return kt_survey_learn_note(survey, KT_FOUND_OWN_TYPE, shape);
}

void kt_survey_begin_unsorted(struct kt_perfetto_survey *survey, uint32_t lanes, int32_t cpu)
{
    kt_put_binary(&survey->note, (uint64_t)lanes << 32 | (uint32_t)cpu, 8, false);
}

kt_error *kt_survey_end_unsorted(struct kt_perfetto_survey *survey, int64_t time)
{
    struct kt_span bytes = kt_buffer_since(&survey->note, 0);
    KT_NEED(!survey->note.failed);
    survey->note.size = 0;
    if (!survey->unsorted)
        KT_TRY(kt_spool_create(&survey->unsorted));
    return kt_spool_add_record(survey->unsorted, time, bytes);
}

void kt_put_loss_note(struct kt_buffer *out, int64_t time, int64_t count)
{
    kt_pb_bytes(out, KT_NOTE_LOSS,
                (struct kt_span){(const char *)(int64_t[]){time, count}, 2 * sizeof(int64_t)});
}

size_t kt_begin_record_note(struct kt_buffer *out, int64_t time, uint32_t shape, int32_t pid)
{
    size_t start = kt_pb_begin(out, KT_NOTE_RECORD);
    kt_put(out, &time, sizeof(time));
    kt_put_binary(out, shape + 1, 2, KT_HOST_BIG_ENDIAN);
    kt_put_binary(out, 0, 2, false);
    kt_put(out, &pid, sizeof(pid));
    return start;
}

static kt_error *add_sorted(int64_t time, struct kt_span bytes, void *data)
{
    struct kt_perfetto_survey *survey = data;
    struct kt_extents *extents = survey->perfetto->extents;
    uint64_t key = kt_load64(bytes.data, false);
    bytes = kt_span_from(bytes, sizeof(key));
    survey->note.size = 0;
    if (key >> 32 == KT_TRACK_LANES) {
        KT_TRY(kt_put_track_event(survey, time, bytes, &survey->note));
        KT_NEED(!survey->note.failed);
        if (!(bytes = kt_buffer_since(&survey->note, 0)).size)
            return NULL;
    }
    struct kt_map_slot *slot = kt_map_insert(&survey->sorted_lanes, key);
    uint32_t lane;
    KT_NEED(slot);
    if (!slot->number) {
        KT_TRY(kt_extents_add_lane(extents, key, &lane));
        slot->number = lane + 1;
    }
    return kt_extents_add_record(extents, (uint32_t)slot->number - 1, bytes);
}

static void forget_interned(struct kt_sequence_state *state)
{
    state->interned.size = state->symbols.count = state->sample_shape = 0;
    state->symbol_tables++;
    struct kt_map *maps[] = {&state->entries, &state->symbol_names, &state->stacks, &state->counters};
    for (size_t i = 0; i < KT_COUNT(maps); i++) {
        kt_map_free(maps[i]);
        *maps[i] = (struct kt_map){0};
    }
}

static kt_error *add_symbol(struct kt_perfetto_survey *survey, struct kt_sequence_state *state,
                            uint64_t index, struct kt_span name)
{
    uint32_t number;
    KT_TRY(kt_perfetto_learn(survey->perfetto, KT_FOUND_NAME, name, &number));
    struct kt_map_slot *slot = kt_map_insert(&state->symbol_names, index);
    KT_NEED(slot && (slot->number == number + 1 ||
                     KT_PUSH(&state->symbols, (struct kt_symbol_index){index, number})));
    slot->number = number + 1;
    return NULL;
}

static kt_error *add_interned(struct kt_perfetto_survey *survey, struct kt_sequence_state *state,
                              struct kt_span message)
{
    for (struct kt_pb_field field; kt_pb_next(&message, &field);) {
        uint64_t iid = kt_pb_find(field.bytes, 1).value;
        if (field.number == INTERNED_SYMBOL)
            KT_TRY(add_symbol(survey, state, iid, kt_pb_find(field.bytes, 2).bytes));
        if (field.number >= INTERNED_FIELD_LIMIT || !(WANTED_INTERNED >> field.number & 1) || iid >> 58 ||
            !field.bytes.size)
            continue;
        if (state->interned.size > INT32_MAX)
            return kt_fail(KT_BAD_INPUT, "one sequence has more than 2 GiB of interned data");
        struct kt_map_slot *slot = kt_map_insert(&state->entries, iid * INTERNED_FIELD_LIMIT + field.number);
        KT_NEED(slot);
        slot->number = (uint64_t)state->interned.size << 32 | field.bytes.size;
        kt_put_span(&state->interned, field.bytes);
        KT_NEED(!state->interned.failed);
    }
    return NULL;
}

/* Machines are numbered as they appear, and each is a source of its own. */
static kt_error *is_own_machine(struct kt_perfetto_survey *survey, uint32_t machine, bool *is_own)
{
    size_t number = 0;
    while (number < survey->machines.count && survey->machines.items[number] != machine)
        number++;
    KT_NEED(number < survey->machines.count || number > KT_BOOT_LIMIT || KT_PUSH(&survey->machines, machine));
    *is_own = number == survey->perfetto->source->boot;
    return NULL;
}

static kt_error *add_event(struct kt_perfetto_survey *survey, const struct kt_packet *packet,
                           const struct kt_followed *followed)
{
    bool is_sample = packet->kind == KT_PACKET_SAMPLE,
         lacks_state = packet->flags & KT_NEEDS_STATE && !followed->sequence->is_valid;
    struct kt_sequence_state *state = kt_state_of(followed->sequence);
    survey->totals.stateless_packets += lacks_state;
    if (state->has_lost && !lacks_state) {
        state->has_lost = false;
        kt_survey_begin_unsorted(survey, is_sample ? KT_SAMPLE_LANES : KT_TRACK_LANES, -1);
        if (is_sample)
            kt_put_loss_note(&survey->note, followed->time, -1);
        KT_TRY(kt_survey_end_unsorted(survey, followed->time));
    }
    return lacks_state ? NULL
                       : (is_sample ? kt_survey_sample : kt_survey_track_event)(survey, packet, followed);
}

static kt_error *visit_packet(const struct kt_packet *packet, uint64_t offset,
                              const struct kt_bundle_summary *summary, void *data)
{
    struct kt_perfetto_survey *survey = data;
    struct kt_followed followed;
    bool is_own, is_metadata;
    if (packet->sequence >> 16 == MADE_UP_SEQUENCES)
        return NULL;
    KT_TRY(is_own_machine(survey, packet->machine, &is_own));
    if (!is_own)
        return NULL;
    KT_TRY(kt_follow_packet(&survey->sequences, packet, &followed));
    struct kt_sequence_state *state = kt_state_of(followed.sequence);
    state->has_lost |= followed.follows_loss;
    if (packet->flags & KT_CLEARS_STATE || followed.follows_loss)
        forget_interned(state);
    KT_TRY(add_interned(survey, state, packet->interned));
    KT_TRY(packet->track.size ? kt_survey_track(survey, packet->track) : NULL);
    if (summary)
        return kt_survey_bundle(survey, packet, followed.sequence, offset, summary);
    if (packet->kind == KT_PACKET_TRACK_EVENT || packet->kind == KT_PACKET_SAMPLE)
        return add_event(survey, packet, &followed);
    if (packet->kind == KT_PACKET_THREAD)
        return kt_survey_thread(survey, followed.sequence, packet->body);
    KT_TRY(kt_survey_metadata(survey, packet, &is_metadata));
    survey->other_packets += !is_metadata;
    return NULL;
}

kt_error *kt_survey_damage(struct kt_perfetto_survey *survey, const char *text)
{
    survey->damage.size = 0;
    kt_pb_bytes(&survey->damage, KT_NOTE_DAMAGE, kt_span_of(text));
    KT_NEED(!survey->damage.failed);
    kt_follow_damage(&survey->sequences);
    for (size_t i = 0; i < survey->sequences.list.count; i++) {
        const struct kt_perfetto_sequence *sequence = survey->sequences.list.items[i];
        kt_state_of(sequence)->has_lost = true;
        if (!sequence->is_valid && sequence->clears)
            forget_interned(kt_state_of(sequence));
    }
    return kt_survey_damage_streams(survey);
}

static kt_error *visit_damage(const char *text, void *survey)
{
    return kt_survey_damage(survey, text);
}

static int compare_times(const void *a, const void *b)
{
    const struct kt_switch_stack *x = a, *y = b;
    return x->time != y->time ? KT_COMPARE(x->time, y->time) : KT_COMPARE(x->stack, y->stack);
}

static kt_error *finish(struct kt_perfetto_survey *survey, const char *compression)
{
    struct kt_perfetto *perfetto = survey->perfetto;
    uint32_t lane;
    KT_TRY(kt_survey_finish_metadata(survey));
    if (survey->unsorted) {
        KT_TRY(kt_spool_finish(survey->unsorted));
        KT_TRY(kt_spool_replay(survey->unsorted, add_sorted, survey));
    }
    /* With no stream of the kernel's to hold it, it goes last in the first lane. */
    if (survey->damage.size && !survey->sequences.streams.count) {
        if (!kt_extents_lane_count(perfetto->extents))
            KT_TRY(
                kt_extents_add_lane(perfetto->extents, (uint64_t)KT_TRACK_LANES << 32 | UINT32_MAX, &lane));
        KT_TRY(kt_extents_add_record(perfetto->extents, 0, kt_buffer_since(&survey->damage, 0)));
    }
    KT_SORT(&survey->switch_stacks, compare_times);
    if (survey->switch_stacks.count)
        KT_TRY(
            kt_perfetto_learn(perfetto, KT_FOUND_SWITCH_STACKS,
                              (struct kt_span){(const char *)survey->switch_stacks.items,
                                               survey->switch_stacks.count * sizeof(struct kt_switch_stack)},
                              NULL));
    survey->totals.machines = (uint32_t)survey->machines.count;
    survey->totals.trace_clock = survey->sequences.trace_clock;
    survey->totals.is_zlib = compression && strcmp(compression, "zlib") == 0;
    survey->totals.is_zstd = compression && !survey->totals.is_zlib;
    KT_TRY(kt_perfetto_learn(perfetto, KT_FOUND_TOTALS,
                             (struct kt_span){(const char *)&survey->totals, sizeof(survey->totals)}, NULL));
    return kt_extents_save(perfetto->extents, MAGIC, kt_buffer_since(&perfetto->findings, 0));
}

static void free_survey(struct kt_perfetto_survey *survey)
{
    for (size_t i = 0; i < survey->sequences.list.count; i++) {
        struct kt_sequence_state *state = kt_state_of(survey->sequences.list.items[i]);
        forget_interned(state);
        kt_buffer_free(&state->interned);
        free(state->symbols.items);
        kt_map_free(&state->shapes);
    }
    kt_sequences_free(&survey->sequences);
    kt_buffer_free(&survey->note);
    kt_buffer_free(&survey->damage);
    free(survey->machines.items);
    free(survey->new_tasks.items);
    free(survey->switch_stacks.items);
    kt_spool_free(survey->unsorted);
    kt_map_free(&survey->sorted_lanes);
    kt_map_free(&survey->tracks);
    kt_arena_free(&survey->arena);
}

static kt_error *run_survey(struct kt_perfetto *perfetto)
{
    const char *compression = NULL;
    struct kt_perfetto_survey survey = {.perfetto = perfetto,
                                        .sequences = {.sequence_data_size = sizeof(struct kt_sequence_state),
                                                      .stream_data_size = kt_stream_state_size()}};
    KT_TRY(kt_perfetto_learn(perfetto, KT_FOUND_NAME, kt_span_of(MARKER_FUNCTION), NULL));
    kt_error *error = kt_visit_packets(perfetto->source,
                                       &(struct kt_packet_visitor){visit_packet, visit_damage, NULL, &survey},
                                       &compression);
    if (!error)
        error = finish(&survey, compression);
    free_survey(&survey);
    return error;
}

kt_error *kt_perfetto_survey(struct kt_perfetto *perfetto)
{
    struct kt_buffer cached = {0};
    struct kt_pb_field finding;
    bool is_cached;
    perfetto->file = kt_input_as_file(&perfetto->source->input);
    KT_TRY(kt_extents_create(perfetto->source, &perfetto->file, 0, &perfetto->extents));
    kt_error *error = kt_extents_load(perfetto->extents, MAGIC, &cached, &is_cached);
    for (struct kt_span rest = kt_buffer_since(&cached, 0); !error && kt_pb_next(&rest, &finding);
         perfetto->findings.size = 0)
        error = kt_perfetto_learn(perfetto, (enum kt_finding)finding.number, finding.bytes, NULL);
    kt_buffer_free(&cached);
    if (!error && !is_cached)
        error = run_survey(perfetto);
    kt_buffer_free(&perfetto->findings);
    return error;
}

/*
 * Cuts a trace to a range of time, packet by packet, so that data sources which we do not read survive too.
 *
 * A packet outside the range may still hold state that one inside needs. That state is held back for its
 * sequence, thrown away if the sequence clears it, and written before the sequence's next packet that is
 * kept.
 */
#include "base/io/file.h"
#include "formats/perfetto/reader.h"
#include "formats/perfetto/wire/sequences.h"

#include <inttypes.h>

#define OUTPUT_PIECE KT_MIB
/* Past this in all, state is written though it may never be needed. */
#define HELD_LIMIT (32 * KT_MIB)
#define TREE_PIECE (64 * KT_KIB)

enum { TRACE_PACKET = 1, LOG_EVENT = 1, LOG_TIME = 5, TREE_PROCESS = 1, TREE_THREAD, TASK_ID = 1 };
enum { KERNEL_EVENTS, TRACK_EVENTS, SAMPLES, OTHER_PACKETS, COUNTED_KINDS };

/* A sequence's `data`. */
struct held {
    struct kt_buffer state, snapshot;
    uint64_t skipped_time; /* on a clock that counts from packet to packet */
};

/* A stream's `data`. */
struct stream_cut {
    bool has_switch; /* has been written, so that the compact form can follow */
    bool has_events, follows_loss;
};

struct cutter {
    struct kt_source *source;
    const struct kt_cut *cut;
    struct kt_sequences sequences;
    struct kt_bundle_reader reader;
    struct kt_buffer out, body;
    uint64_t written, held_size;
    uint64_t kept, dropped[COUNTED_KINDS];
    int64_t first_kept;
    struct kt_strings tracks, tasks; /* each is written once */
    struct kt_map task_entries;      /* by pid and kind: its number in `tasks` */
};

static kt_error *flush(struct cutter *cutter)
{
    KT_NEED(!cutter->out.failed && !cutter->body.failed);
    if (!kt_write_at(cutter->cut->fd, cutter->written, cutter->out.data, cutter->out.size))
        return kt_fail_errno("cannot write %s", cutter->cut->name);
    cutter->written += cutter->out.size;
    cutter->out.size = 0;
    return NULL;
}

static bool is_inside(const struct cutter *cutter, int64_t time)
{
    return time >= cutter->cut->from && time <= cutter->cut->to;
}

static void put_origin(const struct kt_packet *packet, struct kt_buffer *out)
{
    kt_pb_number(out, KT_PACKET_SEQUENCE, packet->sequence);
    if (packet->machine)
        kt_pb_number(out, KT_PACKET_MACHINE, packet->machine);
}

static void put_alone(const struct kt_packet *packet, unsigned field, struct kt_span body,
                      struct kt_buffer *out)
{
    size_t start = kt_pb_begin(out, TRACE_PACKET);
    kt_pb_bytes(out, field, body);
    put_origin(packet, out);
    kt_pb_end(out, start);
}

static void release(struct cutter *cutter, struct held *held)
{
    cutter->held_size -= held->state.size;
    cutter->out.failed |= held->state.failed || held->snapshot.failed;
    kt_put_span(&cutter->out, kt_buffer_since(&held->state, 0));
    kt_put_span(&cutter->out, kt_buffer_since(&held->snapshot, 0));
    kt_buffer_free(&held->state);
    held->snapshot.size = 0;
}

/* With `body`, that takes the place of the packet's own. */
static void keep(struct cutter *cutter, const struct kt_packet *packet, const struct kt_followed *followed,
                 const struct kt_buffer *body)
{
    struct held *held = followed->sequence->data;
    uint64_t skipped = followed->is_incremental ? held->skipped_time : 0;
    if (packet->flags & KT_CLEARS_STATE) {
        cutter->held_size -= held->state.size;
        held->state.size = 0;
    }
    release(cutter, held);
    held->skipped_time -= skipped;
    if (!body && !skipped) {
        kt_pb_bytes(&cutter->out, TRACE_PACKET, packet->bytes);
        return;
    }
    size_t start = kt_pb_begin(&cutter->out, TRACE_PACKET);
    struct kt_pb_field field;
    for (struct kt_span rest = packet->bytes; kt_pb_next(&rest, &field);
         kt_pb_put_field(&cutter->out, &field)) {
        field.value += field.number == KT_PACKET_TIME ? skipped : 0;
        field.bytes = body && field.number == packet->kind ? kt_buffer_since(body, 0) : field.bytes;
    }
    kt_pb_end(&cutter->out, start);
}

static kt_error *drop(struct cutter *cutter, const struct kt_packet *packet,
                      const struct kt_followed *followed)
{
    struct held *held = followed->sequence->data;
    struct kt_buffer *state = &held->state;
    bool is_new = false;
    held->skipped_time += followed->is_incremental ? packet->time : 0;
    /* A track is for all sequences. */
    if (packet->track.size)
        KT_TRY(kt_strings_intern(&cutter->tracks, packet->track, &(uint32_t){0}, &is_new));
    if (is_new)
        put_alone(packet, KT_PACKET_TRACK, packet->track, &cutter->out);
    if (!(packet->flags & KT_CLEARS_STATE) && !packet->interned.size && !packet->defaults.data &&
        !followed->follows_loss)
        return NULL;
    cutter->held_size -= state->size;
    state->size = packet->flags & KT_CLEARS_STATE ? 0 : state->size;
    size_t start = kt_pb_begin(state, TRACE_PACKET);
    put_origin(packet, state);
    if (packet->flags & KT_CLEARS_STATE)
        kt_pb_number(state, KT_PACKET_FLAGS, KT_CLEARS_STATE);
    else if (followed->follows_loss)
        kt_pb_number(state, KT_PACKET_FOLLOWS_LOSS, true);
    if (packet->defaults.data)
        kt_pb_bytes(state, KT_PACKET_DEFAULTS, packet->defaults);
    if (packet->interned.size)
        kt_pb_bytes(state, KT_PACKET_INTERNED, packet->interned);
    kt_pb_end(state, start);
    if ((cutter->held_size += state->size) > HELD_LIMIT)
        release(cutter, held);
    return NULL;
}

/* The compact form depends on the switch before, so it is spelt out. */
static kt_error *rewrite_bundle(struct cutter *cutter, struct kt_span bundle,
                                const struct kt_bundle_summary *summary,
                                const struct kt_followed_bundle *followed, uint64_t *count)
{
    struct stream_cut *stream = followed->stream->data;
    struct kt_buffer *body = &cutter->body;
    struct kt_pb_field field;
    body->size = 0;
    for (struct kt_span rest = bundle; kt_pb_next(&rest, &field);)
        if (field.number != KT_BUNDLE_EVENT && field.number != KT_BUNDLE_COMPACT &&
            field.number != KT_BUNDLE_LOST && field.number != KT_BUNDLE_LAST_READ &&
            field.number != KT_BUNDLE_PREVIOUS_END)
            kt_pb_put_field(body, &field);
    if (stream->follows_loss && is_inside(cutter, kt_wrapping_add((int64_t)summary->first, followed->offset)))
        kt_pb_number(body, KT_BUNDLE_LOST, true);
    *kt_bundle_running(&cutter->reader) = followed->running;
    KT_TRY(kt_bundle_begin(&cutter->reader, bundle, summary->compact));
    for (struct kt_bundle_event event; kt_bundle_next(&cutter->reader, &event);) {
        if (!is_inside(cutter, kt_wrapping_add((int64_t)event.time, followed->offset)))
            continue;
        size_t start = kt_pb_begin(body, KT_BUNDLE_EVENT);
        kt_put_as_plain(&cutter->reader, &event, body);
        kt_pb_end(body, start);
        stream->has_switch |= event.number == KT_EVENT_SWITCH;
        ++*count;
    }
    /* The bytes that this points into do not last. */
    kt_bundle_running(&cutter->reader);
    return NULL;
}

static kt_error *cut_bundle(struct cutter *cutter, const struct kt_packet *packet,
                            const struct kt_followed *followed, const struct kt_bundle_summary *summary)
{
    struct kt_followed_bundle bundle;
    uint64_t count = 0;
    if (summary->cpu >= KT_PERFETTO_CPU_LIMIT)
        return drop(cutter, packet, followed);
    KT_TRY(kt_follow_bundle(&cutter->sequences, followed->sequence, packet->body, summary, &bundle));
    struct stream_cut *stream = bundle.stream->data;
    int64_t first = kt_wrapping_add((int64_t)summary->first, bundle.offset),
            last = kt_wrapping_add((int64_t)summary->last, bundle.offset);
    stream->follows_loss |= bundle.follows_loss;
    bool is_whole =
        summary->events && is_inside(cutter, first) && is_inside(cutter, last) && !summary->is_damaged;
    if (is_whole && stream->has_events && !stream->follows_loss &&
        (stream->has_switch || !summary->compact.size)) {
        count = summary->events;
        stream->has_switch |= summary->has_switch;
        keep(cutter, packet, followed, NULL);
    } else if (summary->events && first <= cutter->cut->to && last >= cutter->cut->from) {
        KT_TRY(rewrite_bundle(cutter, packet->body, summary, &bundle, &count));
        if (count)
            keep(cutter, packet, followed, &cutter->body);
    }
    if (count)
        cutter->first_kept = KT_MIN(cutter->first_kept, KT_MAX(first, cutter->cut->from));
    stream->has_events |= count;
    stream->follows_loss = (stream->follows_loss && !summary->events) || summary->is_damaged;
    cutter->kept += count;
    cutter->dropped[KERNEL_EVENTS] += summary->events - KT_MIN(count, summary->events);
    return count ? NULL : drop(cutter, packet, followed);
}

/* Each line has its own time, on the wall clock. */
static kt_error *cut_log(struct cutter *cutter, const struct kt_packet *packet,
                         const struct kt_followed *followed)
{
    struct kt_pb_field field;
    cutter->body.size = 0;
    for (struct kt_span rest = packet->body; kt_pb_next(&rest, &field);)
        if (field.number == LOG_EVENT &&
            is_inside(cutter, kt_to_trace_time(&cutter->sequences, KT_CLOCK_REALTIME,
                                               kt_pb_find(field.bytes, LOG_TIME).value)))
            kt_pb_put_field(&cutter->body, &field);
    cutter->dropped[OTHER_PACKETS] += !cutter->body.size;
    if (!cutter->body.size)
        return drop(cutter, packet, followed);
    keep(cutter, packet, followed, &cutter->body);
    return NULL;
}

/* Of the trees outside the range, each task's last entry before it is kept, or else its first after it. */
static kt_error *note_tasks(struct cutter *cutter, struct kt_span tree, bool is_before)
{
    struct kt_pb_field field;
    for (struct kt_span rest = tree; kt_pb_next(&rest, &field); tree = rest) {
        uint64_t key = kt_pb_find(field.bytes, TASK_ID).value << 2 | field.number;
        uint32_t number;
        if (field.number > TREE_THREAD || (!is_before && kt_map_find(&cutter->task_entries, key)))
            continue;
        KT_TRY(kt_strings_intern(&cutter->tasks, (struct kt_span){tree.data, tree.size - rest.size}, &number,
                                 NULL));
        struct kt_map_slot *slot = kt_map_insert(&cutter->task_entries, key);
        KT_NEED(slot);
        slot->number = number;
    }
    return NULL;
}

static int compare_numbers(const void *a, const void *b)
{
    return KT_COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static kt_error *put_tasks(struct cutter *cutter)
{
    size_t count = 0;
    uint32_t *numbers = calloc(cutter->task_entries.count + 1, sizeof(*numbers));
    KT_NEED(numbers);
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&cutter->task_entries, slot));)
        numbers[count++] = (uint32_t)slot->number;
    qsort(numbers, count, sizeof(*numbers), compare_numbers);
    for (size_t i = 0; i < count;) {
        size_t packet = kt_pb_begin(&cutter->out, TRACE_PACKET),
               tree = kt_pb_begin(&cutter->out, KT_PACKET_PROCESS_TREE);
        while (i < count && cutter->out.size - tree < TREE_PIECE)
            kt_put_span(&cutter->out, kt_strings_get(&cutter->tasks, numbers[i++]));
        kt_pb_end(&cutter->out, tree);
        kt_pb_number(&cutter->out, KT_PACKET_TIME,
                     cutter->first_kept < INT64_MAX ? (uint64_t)KT_MAX(cutter->first_kept, 0) : 0);
        kt_pb_end(&cutter->out, packet);
    }
    free(numbers);
    return NULL;
}

static bool has_own_clock(struct kt_span snapshot)
{
    for (struct kt_pb_field clock; kt_pb_next(&snapshot, &clock);)
        if (kt_is_sequence_clock(kt_pb_find(clock.bytes, 1).value))
            return true;
    return false;
}

static kt_error *visit_packet(const struct kt_packet *packet, uint64_t offset,
                              const struct kt_bundle_summary *summary, void *data)
{
    struct cutter *cutter = data;
    struct kt_followed followed;
    (void)offset;
    KT_TRY(cutter->out.size < OUTPUT_PIECE ? NULL : flush(cutter));
    KT_TRY(kt_follow_packet(&cutter->sequences, packet, &followed));
    struct held *held = followed.sequence->data;
    if (summary)
        return cut_bundle(cutter, packet, &followed, summary);
    if (packet->kind == KT_PACKET_ANDROID_LOG)
        return cut_log(cutter, packet, &followed);
    if (packet->kind == KT_PACKET_CLOCK_SNAPSHOT && has_own_clock(packet->body)) {
        held->snapshot.size = held->skipped_time = 0;
        put_alone(packet, packet->kind, packet->body, &held->snapshot);
        return drop(cutter, packet, &followed);
    }
    bool is_event = packet->kind && packet->has_time && !kt_packet_describes_trace(packet->kind) &&
                    packet->kind != KT_PACKET_THREAD && packet->kind != KT_PACKET_PROCESS;
    if (!packet->kind || (is_event && !is_inside(cutter, followed.time))) {
        if (packet->kind == KT_PACKET_PROCESS_TREE)
            KT_TRY(note_tasks(cutter, packet->body, followed.time < cutter->cut->from));
        else if (packet->kind && packet->kind != KT_PACKET_SERVICE_EVENT)
            cutter->dropped[packet->kind == KT_PACKET_TRACK_EVENT ? TRACK_EVENTS
                            : packet->kind == KT_PACKET_SAMPLE    ? SAMPLES
                                                                  : OTHER_PACKETS]++;
        return drop(cutter, packet, &followed);
    }
    if (is_event && packet->kind != KT_PACKET_PROCESS_TREE && packet->kind != KT_PACKET_SERVICE_EVENT) {
        cutter->kept += packet->kind == KT_PACKET_TRACK_EVENT || packet->kind == KT_PACKET_SAMPLE;
        cutter->first_kept = KT_MIN(cutter->first_kept, followed.time);
    }
    keep(cutter, packet, &followed, NULL);
    return NULL;
}

static kt_error *visit_damage(const char *text, void *data)
{
    struct cutter *cutter = data;
    KT_SOURCE_NOTICE(cutter->source, KT_DAMAGE, "%s", text);
    kt_follow_damage(&cutter->sequences);
    return NULL;
}

static kt_error *show_progress(uint64_t done, void *data)
{
    const struct cutter *cutter = data;
    return cutter->cut->progress(done, cutter->source->input.size, cutter->cut->data);
}

static void report(const struct cutter *cutter)
{
    static const char *const names[] = {"kernel events", "track events", "stack samples",
                                        "packets of other data sources"};
    struct kt_buffer text = {0};
    for (size_t i = 0; i < COUNTED_KINDS; i++)
        if (cutter->dropped[i])
            kt_put_format(&text, "%s%" PRIu64 " %s", text.size ? ", " : "", cutter->dropped[i], names[i]);
    if (text.size)
        kt_notice(
            cutter->source->notices, KT_WARNING,
            "%s: kept %" PRIu64
            " events, and dropped what lies outside the range: %s; a slice that began before the range has no beginning",
            cutter->cut->name, cutter->kept, kt_buffer_text(&text));
    if (text.failed)
        cutter->source->notices->lacked_memory = true;
    kt_buffer_free(&text);
}

kt_error *kt_perfetto_cut(struct kt_source *source, const struct kt_cut *cut)
{
    const char *compression = NULL;
    struct cutter cutter = {.source = source,
                            .cut = cut,
                            .first_kept = INT64_MAX,
                            .sequences = {.sequence_data_size = sizeof(struct held),
                                          .stream_data_size = sizeof(struct stream_cut)}};
    kt_error *error = kt_visit_packets(
        source, &(struct kt_packet_visitor){visit_packet, visit_damage, show_progress, &cutter},
        &compression);
    if (!error && !(error = put_tasks(&cutter)) && !(error = flush(&cutter)))
        report(&cutter);
    for (size_t i = 0; i < cutter.sequences.list.count; i++) {
        struct held *held = cutter.sequences.list.items[i]->data;
        kt_buffer_free(&held->state);
        kt_buffer_free(&held->snapshot);
    }
    kt_sequences_free(&cutter.sequences);
    kt_bundle_reader_free(&cutter.reader);
    kt_buffer_free(&cutter.out);
    kt_buffer_free(&cutter.body);
    kt_strings_free(&cutter.tracks);
    kt_strings_free(&cutter.tasks);
    kt_map_free(&cutter.task_entries);
    return error;
}

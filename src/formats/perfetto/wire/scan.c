#include "formats/perfetto/wire/scan.h"

#include "formats/perfetto/shapes.h"
#include "model/file_blocks.h"

#include <inttypes.h>
#include <stdio.h>

/* The service writes at most half a megabyte of compressed packets at a time. */
#define UNPACKED_LIMIT (64 * KT_MIB)
#define UNPACKED_PER_SCAN (2 * KT_MIB)
#define UNPACKED_PIECE (256 * KT_KIB)
#define PROBLEM_SIZE 120

/* Sound packets one after another, or a place of damage. */
struct run {
    size_t at, size;
    bool is_unpacked;
    const char *problem;
};

struct findings {
    KT_VECTOR(struct run) runs;
    struct kt_buffer unpacked;
    struct kt_unpacker unpacker;
    struct kt_arena problems;
    const char *compression;

    KT_VECTOR(struct kt_bundle_summary) summaries;
    KT_VECTOR(struct kt_notable_event) notable;
    /* What the block's events have shown so far, so that only news is passed on. */
    uint64_t fields_seen[KT_EVENT_BUILT_IN_LIMIT];
    struct kt_map numbers_seen; /* in this bundle, of those that the recorder hands out */
    struct kt_strings generic_names;
    struct kt_map generic_counts; /* for each of those, a bit for each count of fields */
    struct kt_bundle_reader reader;
};

struct pass {
    const struct kt_packet_visitor *visitor;
    const char **compression;
    bool is_in_table[KT_EVENT_BUILT_IN_LIMIT];
};

static kt_error *add_run(struct findings *found, struct run run)
{
    struct run *last = found->runs.count ? &found->runs.items[found->runs.count - 1] : NULL;
    if (found->runs.count && !run.problem && !last->problem && last->is_unpacked == run.is_unpacked &&
        last->at + last->size == run.at)
        last->size += run.size;
    else
        KT_NEED(KT_PUSH(&found->runs, run));
    return NULL;
}

static kt_error *add_damage(struct findings *found, size_t at, const char *problem)
{
    KT_NEED(problem);
    return add_run(found, (struct run){.at = at, .problem = problem});
}

static struct kt_span bytes_from(const struct kt_file_block *block, uint64_t at)
{
    return kt_span_from(kt_buffer_since(&block->bytes, 0), (size_t)KT_MIN(at, block->bytes.size));
}

/* Two packets, with the key of a third or the end of the file after them. */
static bool starts_packets(struct kt_file_block *block, uint64_t at)
{
    for (unsigned count = 0; count < 2 && at < block->available; count++) {
        uint64_t size;
        enum kt_frame_check check = kt_check_frame(bytes_from(block, at), &size);
        /* A guess is checked later anyway, so it need not read on. */
        if (check == KT_PART_OF_PACKET && count && (block->is_guess || at + size > block->available))
            return true;
        if (check == KT_PART_OF_PACKET && (!block->is_guess || size < KT_MIB) &&
            kt_file_block_reaches(block, at + KT_MAX(size, 16)))
            check = kt_check_frame(bytes_from(block, at), &size);
        if (check != KT_WHOLE_PACKET)
            return false;
        at += size;
        kt_file_block_reaches(block, at + 1);
    }
    return at == block->available || kt_span_starts(bytes_from(block, at), "\n");
}

static size_t search(struct kt_file_block *block, size_t at)
{
    for (; at < block->size; at++) {
        const char *key = memchr(block->bytes.data + at, KT_PACKET_KEY, block->size - at);
        at = key ? (size_t)(key - block->bytes.data) : block->size;
        if (!key || starts_packets(block, at))
            break;
    }
    block->searches = at >= block->size;
    return at;
}

/* Takes a framed packet off the front. */
KT_HOT_INLINE bool next_packet(struct kt_span *rest, struct kt_packet *packet)
{
    struct kt_span after = *rest;
    struct kt_pb_field frame;
    if (!rest->size || rest->data[0] != KT_PACKET_KEY || !kt_pb_next(&after, &frame) ||
        !kt_parse_packet(frame.bytes, packet))
        return false;
    *rest = after;
    return true;
}

static bool is_compressed(uint64_t kind)
{
    return kind == KT_PACKET_DEFLATED || kind == KT_PACKET_ZSTD;
}

static kt_error *inflate_all(struct findings *found, uint64_t kind, struct kt_span packed)
{
    struct kt_buffer *bytes = &found->unpacked;
    size_t start = bytes->size;
    kt_unpacker_reset(&found->unpacker);
    found->compression = kind == KT_PACKET_ZSTD ? "zstd" : "zlib";
    for (size_t filled = UNPACKED_PIECE; filled == UNPACKED_PIECE; bytes->size += filled) {
        if (bytes->size - start >= UNPACKED_LIMIT)
            return kt_fail(KT_BAD_INPUT, "it is larger than the limit of %zu MiB", UNPACKED_LIMIT / KT_MIB);
        char *to = kt_buffer_reserve(bytes, UNPACKED_PIECE);
        KT_NEED(to);
        filled = 0;
        KT_TRY(kt_unpack_piece(&found->unpacker, kind == KT_PACKET_ZSTD ? KT_PACKING_ZSTD : KT_PACKING_ZLIB,
                               &packed, to, UNPACKED_PIECE, &filled));
    }
    return NULL;
}

/* Data that is cut short is sound as far as it goes. Data that fails its check may be wrong anywhere. */
static kt_error *unpack(struct findings *found, size_t at, uint64_t kind, struct kt_span packed, bool is_cut)
{
    size_t start = found->unpacked.size;
    kt_error *error = inflate_all(found, kind, packed);
    if (!error && !is_cut && !found->unpacker.between_streams)
        error = kt_fail(KT_BAD_INPUT, "it has no end");
    if (error && kt_error_cause(error) == KT_BAD_INPUT) {
        const char *problem = kt_arena_format(&found->problems, "skipped a compressed packet: %.*s",
                                              PROBLEM_SIZE, kt_error_message(error));
        kt_error_free(error);
        found->unpacked.size = start;
        return add_damage(found, at, problem);
    }
    KT_TRY(error);
    struct kt_span rest = kt_buffer_since(&found->unpacked, start);
    for (struct kt_packet packet; next_packet(&rest, &packet);)
        continue;
    found->unpacked.size -= rest.size;
    KT_TRY(add_run(found, (struct run){start, found->unpacked.size - start, true, NULL}));
    return rest.size && !is_cut
               ? add_damage(found, at,
                            "a compressed packet holds something other than packets; skipped the rest of it")
               : NULL;
}

static kt_error *add_cut_packet(struct kt_file_block *block, size_t at)
{
    struct findings *found = block->findings;
    uint64_t key = 0, size;
    kt_file_block_reaches(block, block->available);
    const char *end = block->bytes.data + block->bytes.size,
               *next = kt_pb_parse_varint(block->bytes.data + at + 1, end, &size);
    if (next && (next = kt_pb_parse_varint(next, end, &key)) && is_compressed(key >> 3) &&
        (next = kt_pb_parse_varint(next, end, &size)))
        KT_TRY(unpack(found, at, key >> 3, (struct kt_span){next, (size_t)KT_MIN(size, (size_t)(end - next))},
                      true));
    return add_damage(found, at, "the file ends inside a packet");
}

/* Moves `block->next` past one packet, or past damage. */
static kt_error *scan_packet(struct kt_file_block *block)
{
    struct findings *found = block->findings;
    size_t at = (size_t)block->next;
    struct kt_span rest = bytes_from(block, at);
    struct kt_packet packet;
    uint64_t size = 0;
    bool is_sound = next_packet(&rest, &packet);
    if (!is_sound) {
        kt_file_block_reaches(block, KT_MIN(at + 4 * KT_KIB, block->available));
        const char *body =
            kt_pb_parse_varint(block->bytes.data + at + 1, block->bytes.data + block->bytes.size, &size);
        if (body && size <= KT_PACKET_LIMIT && block->bytes.data[at] == KT_PACKET_KEY)
            kt_file_block_reaches(block, (size_t)(body - block->bytes.data) + size);
        rest = bytes_from(block, at);
        is_sound = next_packet(&rest, &packet);
    }
    if (is_sound) {
        block->next = block->bytes.size - rest.size;
        return is_compressed(packet.kind)
                   ? unpack(found, at, packet.kind, packet.body, false)
                   : add_run(found, (struct run){at, (size_t)block->next - at, false, NULL});
    }
    bool is_cut = kt_check_frame(bytes_from(block, at), &size) == KT_PART_OF_PACKET &&
                  (!size || at + size > block->available);
    block->next = search(block, at + 1);
    if (is_cut && block->searches && block->available - at <= 4 * KT_MIB)
        return add_cut_packet(block, at);
    return add_damage(found, at, "no sound packet starts here; skipped to the next");
}

/* A bit for each field's number, and the lowest for the event itself. */
KT_HOT_INLINE uint64_t field_bits(struct kt_span payload)
{
    uint64_t bits = 1;
    for (struct kt_pb_field field; kt_pb_next_in_buffer(&payload, &field);)
        bits |= (uint64_t)1 << KT_MIN(field.number, 63);
    return bits;
}

static kt_error *is_new_generic(struct findings *found, struct kt_span payload, bool *is_new)
{
    struct kt_span name = {payload.data, 0};
    uint32_t count = 0;
    for (struct kt_pb_field field; kt_pb_next_in_buffer(&payload, &field);
         count += 1 + (uint32_t)kt_pb_skip_short_fields(&payload, KT_GENERIC_FIELD_KEY))
        name = field.number == KT_GENERIC_NAME ? field.bytes : name;
    uint32_t number = kt_strings_find(&found->generic_names, name);
    if (KT_UNLIKELY(number == KT_NO_STRING))
        KT_TRY(kt_strings_intern(&found->generic_names, name, &number, NULL));
    struct kt_map_slot *slot = kt_map_insert(&found->generic_counts, number);
    KT_NEED(slot);
    *is_new = !(slot->number >> count % 64 & 1);
    slot->number |= (uint64_t)1 << count % 64;
    return NULL;
}

static kt_error *look_at_fields(struct findings *found, struct kt_notable_event event)
{
    bool is_new = event.number == KT_EVENT_NEW_TASK, is_built_in = event.number < KT_EVENT_BUILT_IN_LIMIT;
    if (event.number == KT_EVENT_GENERIC) {
        KT_TRY(is_new_generic(found, event.payload, &is_new));
    } else {
        struct kt_map_slot *slot = is_built_in ? NULL : kt_map_insert(&found->numbers_seen, event.number);
        KT_NEED(slot || is_built_in);
        uint64_t *seen = slot ? &slot->number : &found->fields_seen[event.number],
                 bits = field_bits(event.payload);
        is_new |= (bits & ~*seen) != 0;
        *seen |= bits;
    }
    KT_NEED(!is_new || KT_PUSH(&found->notable, event));
    return NULL;
}

static void note_bundle_field(struct kt_bundle_summary *summary, const struct kt_pb_field *field)
{
    summary->cpu = field->number == KT_BUNDLE_CPU ? field->value : summary->cpu;
    summary->clock = field->number == KT_BUNDLE_CLOCK ? (uint32_t)field->value : summary->clock;
    summary->clock_time = field->number == KT_BUNDLE_CLOCK_TIME ? field->value : summary->clock_time;
    summary->boot_time = field->number == KT_BUNDLE_BOOT_TIME ? field->value : summary->boot_time;
    summary->previous_end = field->number == KT_BUNDLE_PREVIOUS_END ? field->value : summary->previous_end;
    summary->lost = field->number == KT_BUNDLE_LOST_COUNT ? field->value : summary->lost;
    summary->compact = field->number == KT_BUNDLE_COMPACT ? field->bytes : summary->compact;
    summary->has_previous_end |= field->number == KT_BUNDLE_PREVIOUS_END;
    summary->follows_loss |= field->number == KT_BUNDLE_LOST && field->value;
    summary->has_error |= field->number == KT_BUNDLE_ERROR;
    summary->has_descriptors |= field->number == KT_BUNDLE_DESCRIPTOR;
}

/* The last plain events that tell who runs. */
struct last_events {
    struct kt_span switch_payload;
    uint64_t switch_time, change_time;
};

/* Only if a task is changed after the last switch must the bundle be merged, to know who runs at its end. */
static kt_error *find_running(struct findings *found, struct kt_span bundle, const struct last_events *plain,
                              const struct kt_compact_summary *compact, struct kt_bundle_summary *summary)
{
    struct kt_bundle_reader *reader = &found->reader;
    bool ends_in_plain =
        plain->switch_payload.data && (!compact->has_switch || plain->switch_time > compact->last_switch);
    if (!(summary->has_switch = compact->has_switch || ends_in_plain))
        return NULL;
    bool needs_merge = summary->changes_task &&
                       plain->change_time >= (ends_in_plain ? plain->switch_time : compact->last_switch);
    reader->running = compact->running;
    reader->last_switch = ends_in_plain ? plain->switch_payload : (struct kt_span){0};
    if (needs_merge)
        KT_TRY(kt_bundle_skip(reader, bundle, summary->compact));
    summary->running = *kt_bundle_running(reader);
    return NULL;
}

KT_HOT_INLINE kt_error *note_events(const struct pass *pass, struct findings *found,
                                    const struct kt_bundle_event *events, size_t count,
                                    struct last_events *plain, struct kt_bundle_summary *summary)
{
    summary->events += count;
    for (const struct kt_bundle_event *event = events; event < events + count; event++) {
        summary->first = KT_MIN(summary->first, event->time);
        summary->last = KT_MAX(summary->last, event->time);
        plain->switch_payload = event->number == KT_EVENT_SWITCH ? event->payload : plain->switch_payload;
        plain->switch_time = event->number == KT_EVENT_SWITCH ? event->time : plain->switch_time;
        if (KT_UNLIKELY(event->number == KT_EVENT_RENAME || event->number == KT_EVENT_SET_PRIORITY)) {
            summary->changes_task = true;
            plain->change_time = event->time;
        }
        if (event->number >= KT_EVENT_BUILT_IN_LIMIT || !pass->is_in_table[event->number] ||
            !found->fields_seen[event->number])
            KT_TRY(look_at_fields(
                found, (struct kt_notable_event){event->number, event->pid, event->time, event->payload}));
    }
    return NULL;
}

static kt_error *summarise(const struct pass *pass, struct findings *found, struct kt_span bundle)
{
    struct kt_bundle_summary summary = {.first = UINT64_MAX, .notable_count = found->notable.count};
    struct last_events plain = {0};
    if (found->numbers_seen.count)
        kt_map_clear(&found->numbers_seen);
    for (const char *at = bundle.data, *end = at + bundle.size; at && at < end;) {
        struct kt_bundle_event events[KT_EVENTS_AT_ONCE];
        size_t count = kt_parse_usual_events(&at, end, events);
        if (!count) {
            struct kt_span rest = {at, (size_t)(end - at)};
            struct kt_pb_field field;
            at = kt_parse_bundle_field(at, end, events, &summary.is_damaged);
            if (!(count = !!events->number) && kt_pb_next(&rest, &field))
                note_bundle_field(&summary, &field);
        }
        KT_TRY(note_events(pass, found, events, count, &plain, &summary));
    }
    struct kt_compact_summary compact = kt_summarise_compact(summary.compact);
    summary.events += compact.count;
    summary.first = KT_MIN(summary.first, compact.first);
    summary.last = KT_MAX(summary.last, compact.last);
    summary.notable_count = found->notable.count - summary.notable_count;
    KT_TRY(find_running(found, bundle, &plain, &compact, &summary));
    KT_NEED(KT_PUSH(&found->summaries, summary));
    return NULL;
}

static struct kt_span bytes_of(const struct kt_file_block *block, const struct run *run)
{
    const struct findings *found = block->findings;
    return (struct kt_span){
        kt_buffer_since(run->is_unpacked ? &found->unpacked : &block->bytes, run->at).data, run->size};
}

/* The bundles are looked through last, once the bytes can no longer move. */
static kt_error *scan(struct kt_file_block *block, const void *pass)
{
    struct findings *found = block->findings;
    if (found->unpacked.capacity > 4 * UNPACKED_PER_SCAN)
        kt_buffer_free(&found->unpacked);
    found->runs.count = found->unpacked.size = found->summaries.count = found->notable.count = 0;
    kt_arena_reset(&found->problems);
    kt_strings_clear(&found->generic_names);
    kt_map_clear(&found->generic_counts);
    memset(found->fields_seen, 0, sizeof(found->fields_seen));
    block->first = block->next = block->searches ? search(block, 0) : 0;
    while (block->next < block->size && found->unpacked.size < UNPACKED_PER_SCAN && !block->gave_up &&
           !block->error)
        KT_TRY(scan_packet(block));
    uint32_t machine = 0;
    for (const struct run *run = found->runs.items; run < found->runs.items + found->runs.count; run++) {
        struct kt_packet packet;
        for (struct kt_span rest = bytes_of(block, run); next_packet(&rest, &packet);
             machine = packet.machine) {
            /* Each machine's events are news to its own survey. */
            if (packet.machine != machine) {
                kt_map_clear(&found->generic_counts);
                memset(found->fields_seen, 0, sizeof(found->fields_seen));
            }
            KT_TRY(packet.kind == KT_PACKET_BUNDLE ? summarise(pass, found, packet.body) : NULL);
        }
    }
    return NULL;
}

static kt_error *join(const struct kt_file_block *block, void *data)
{
    const struct pass *pass = data;
    const struct kt_packet_visitor *visitor = pass->visitor;
    const struct findings *found = block->findings;
    struct kt_bundle_summary *summary = found->summaries.items;
    size_t notable = 0;
    *pass->compression = found->compression ? found->compression : *pass->compression;
    for (const struct run *run = found->runs.items; run < found->runs.items + found->runs.count; run++) {
        char text[2 * PROBLEM_SIZE];
        struct kt_packet packet;
        if (run->problem) {
            snprintf(text, sizeof(text), "at byte %" PRIu64 ": %s", block->offset + run->at, run->problem);
            KT_TRY(visitor->damage(text, visitor->data));
        }
        for (struct kt_span rest = bytes_of(block, run); next_packet(&rest, &packet);) {
            uint64_t offset = run->is_unpacked
                                  ? KT_NOT_IN_FILE
                                  : block->offset + (size_t)(packet.bytes.data - block->bytes.data);
            bool is_bundle = packet.kind == KT_PACKET_BUNDLE;
            if (is_bundle && summary->notable_count) {
                summary->notable = found->notable.items + notable;
                notable += summary->notable_count;
            }
            KT_TRY(visitor->packet(&packet, offset, is_bundle ? summary++ : NULL, visitor->data));
        }
    }
    return visitor->progress ? visitor->progress(block->offset + block->next, visitor->data) : NULL;
}

static void free_findings(void *findings)
{
    struct findings *found = findings;
    free(found->runs.items);
    free(found->summaries.items);
    free(found->notable.items);
    kt_buffer_free(&found->unpacked);
    kt_unpacker_free(&found->unpacker);
    kt_arena_free(&found->problems);
    kt_map_free(&found->numbers_seen);
    kt_strings_free(&found->generic_names);
    kt_map_free(&found->generic_counts);
    kt_bundle_reader_free(&found->reader);
}

kt_error *kt_visit_packets(const struct kt_source *source, const struct kt_packet_visitor *visitor,
                           const char **compression)
{
    struct kt_file file = kt_input_as_file(&source->input);
    struct pass pass = {.visitor = visitor, .compression = compression};
    /* The first event of such a type in each block is enough. */
    for (uint32_t number = 0; number < KT_EVENT_BUILT_IN_LIMIT; number++)
        pass.is_in_table[number] = number != KT_EVENT_NEW_TASK && kt_find_built_in(number);
    return kt_walk_blocks(&(struct kt_block_walk){&file, 0, file.size, source->threads,
                                                  sizeof(struct findings), scan, join, free_findings, &pass});
}

/* The walks that the source interface, and opening, ask for. */
#include "formats/ctf/decode/walk.h"

_Static_assert(sizeof(struct kt_ctf_place) <= sizeof(((struct kt_chunk *)0)->state),
               "a place is a chunk's state");

static kt_error *start_walk(struct kt_ctf_walk *walk, const struct kt_source *source,
                            const struct kt_ctf_lane *lane, const struct kt_chunk *chunk,
                            enum kt_ctf_pace pace)
{
    const struct kt_ctf_reader *reader = source->format_data;
    /* A walk changes the source only by loading types and raising notices, which any thread may do. */
    *walk = (struct kt_ctf_walk){.source = (struct kt_source *)source,
                                 .reader = reader,
                                 .lane = lane,
                                 .pace = pace,
                                 .offset = chunk->offset};
    memcpy(&walk->place, chunk->state, sizeof(walk->place));
    if (!walk->place.is_set)
        walk->place = (struct kt_ctf_place){.pid = -1, .is_set = true};
    walk->stop = walk->offset + walk->place.bit / 8 + reader->chunk_size;
    walk->window = &walk->own_window;
    walk->machine.out = &walk->own_records;
    KT_NEED(walk->machine.registers = calloc(reader->schema.register_count + 1, sizeof(uint64_t)));
    return NULL;
}

static kt_error *end_walk(struct kt_ctf_walk *walk, kt_error *error)
{
    free(walk->machine.registers);
    kt_buffer_free(&walk->own_window);
    kt_buffer_free(&walk->own_records);
    return error;
}

static struct kt_ctf_lane *lane_of(const struct kt_source *source, uint32_t lane)
{
    return &((struct kt_ctf_reader *)source->format_data)->lanes.items[lane];
}

/* Afterwards the walk tells only where it got to. */
static kt_error *walk_chunk(struct kt_ctf_walk *walk, const struct kt_source *source, uint32_t lane,
                            const struct kt_chunk *chunk, enum kt_ctf_pace pace)
{
    KT_TRY(start_walk(walk, source, lane_of(source, lane), chunk, pace));
    return end_walk(walk, kt_ctf_walk(walk));
}

/* A chunk that starts with a switch needs no pid from the one before, which then need not be read. */
static kt_error *carry_pid(const struct kt_source *source, uint32_t lane, const struct kt_chunk *before,
                           struct kt_chunk *next)
{
    struct kt_ctf_place place;
    struct kt_ctf_walk walk;
    memcpy(&place, next->state, sizeof(place));
    KT_TRY(walk_chunk(&walk, source, lane, next, KT_CTF_PROBE));
    bool was_quiet = place.is_quiet;
    place.is_quiet = !walk.met_switch && !walk.met_gap;
    if (!walk.met_switch && !was_quiet) {
        KT_TRY(walk_chunk(&walk, source, lane, before, KT_CTF_SKIM));
        place.pid = walk.place.pid;
    }
    memcpy(next->state, &place, sizeof(place));
    return NULL;
}

/* The chunk that starts where the walk through one ended. */
static struct kt_chunk chunk_after(const struct kt_ctf_walk *walk)
{
    uint64_t start = walk->offset + walk->place.bit / 8,
             passed = start - (walk->stop - walk->reader->chunk_size);
    /* Where it ends is not known yet, so its size is taken to be that of the last. */
    struct kt_chunk next = {.offset = walk->offset, .size = KT_MIN(passed, walk->lane->size - start)};
    memcpy(next.state, &walk->place, sizeof(walk->place));
    return next;
}

static void remember_end(struct kt_ctf_chunk_end *end, const struct kt_chunk *chunk,
                         const struct kt_ctf_walk *walk)
{
    if (atomic_exchange(&end->is_busy, true))
        return;
    end->chunk = *chunk;
    end->next = chunk_after(walk);
    end->is_busy = false;
}

/* Moves on to the next chunk, if this one has just been decoded. To split a packet would take a second walk
 * through its events, and on the one thread that hands out all the work. */
static bool recall_end(struct kt_ctf_chunk_end *end, struct kt_chunk *chunk)
{
    if (atomic_exchange(&end->is_busy, true))
        return false;
    bool is_known = memcmp(&end->chunk, chunk, sizeof(*chunk)) == 0;
    if (is_known)
        *chunk = end->next;
    end->is_busy = false;
    return is_known;
}

kt_error *kt_ctf_next_chunk(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                            bool *found)
{
    const struct kt_ctf_reader *reader = source->format_data;
    struct kt_ctf_lane *own = lane_of(source, lane);
    struct kt_ctf_walk walk;
    struct kt_chunk before = *chunk;
    *found = true;
    if (!before.size) {
        chunk->size = KT_MIN(reader->chunk_size, own->size);
        return NULL;
    }
    if (!recall_end(&own->last_decoded, chunk)) {
        KT_TRY(walk_chunk(&walk, source, lane, &before, KT_CTF_HOP));
        *chunk = chunk_after(&walk);
    }
    *found = chunk->offset < own->size;
    return *found && own->files->channel->infers_pids ? carry_pid(source, lane, &before, chunk) : NULL;
}

kt_error *kt_ctf_decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch)
{
    struct kt_ctf_walk walk;
    KT_TRY(start_walk(&walk, source, lane_of(source, lane), chunk, KT_CTF_DECODE));
    walk.batch = batch;
    walk.machine.out = &batch->bytes;
    walk.window = &scratch->packed;
    KT_TRY(end_walk(&walk, kt_ctf_walk(&walk)));
    /* Some damage shows only to a walk that keeps the events. */
    if (!batch->gaps.count)
        remember_end(&lane_of(source, lane)->last_decoded, chunk, &walk);
    if (walk.lane->stream_count)
        kt_ctf_mix_streams(source, walk.lane, batch);
    return NULL;
}

static const char *address_of(const struct kt_ctf_walk *walk, const struct kt_ctf_class *root,
                              const struct kt_ctf_class *member)
{
    return walk->machine.out->data + walk->packet.record + root->offset + member->offset;
}

static void check_uuid(const struct kt_ctf_walk *walk)
{
    const struct kt_ctf_schema *schema = &walk->reader->schema;
    const struct kt_ctf_class *header = schema->packet_header;
    for (size_t i = 0; schema->has_uuid && header && i < header->member_count; i++)
        if ((header->members[i].roles & KT_CTF_ROLE(KT_CTF_UUID)) &&
            memcmp(address_of(walk, header, &header->members[i]), schema->uuid, KT_CTF_UUID_SIZE) != 0)
            KT_SOURCE_NOTICE(walk->source, KT_WARNING,
                             "%s: its UUID is not the metadata's, so it may belong to another trace",
                             walk->packet.file->name);
}

static void parse_identity(const struct kt_ctf_walk *walk, struct kt_ctf_file *file)
{
    const struct kt_ctf_packet *packet = &walk->packet;
    const struct kt_ctf_class *context = packet->channel->class->scopes[KT_CTF_PACKET_CONTEXT];
    const struct kt_ctf_class *member = kt_ctf_member(context, "cpu_id");
    if (member && member->kind == KT_CLASS_INTEGER) {
        uint64_t cpu = kt_ctf_bits((struct kt_ctf_datum){member, address_of(walk, context, member)});
        file->cpu = cpu < KT_CTF_CPU_LIMIT ? (int32_t)cpu : -1;
    }
    file->channel = packet->channel;
    file->has_instance = kt_ctf_has(packet, KT_CTF_STREAM_INSTANCE);
    file->instance = file->has_instance ? packet->roles[KT_CTF_STREAM_INSTANCE] : 0;
    file->begin = packet->begin;
    check_uuid(walk);
}

/* A damaged start is reported when it is decoded. */
static kt_error *read_first_packet(struct kt_ctf_walk *walk, bool *found)
{
    for (*found = false; walk->offset < KT_MIN(walk->lane->size, walk->stop);) {
        kt_error *problem = kt_ctf_read_packet(walk);
        *found = !problem;
        if (!problem || kt_error_cause(problem) != KT_BAD_INPUT)
            return problem;
        kt_error_free(problem);
        walk->machine.out->size = 0;
        KT_TRY(kt_ctf_find_packet(walk, walk->offset + KT_MAX(walk->packet.searched, 1), &walk->offset));
    }
    return NULL;
}

kt_error *kt_ctf_identify(struct kt_source *source, struct kt_ctf_file *file)
{
    struct kt_ctf_lane alone = {.files = file, .file_count = 1, .size = file->file->size};
    struct kt_ctf_walk walk;
    bool found;
    KT_TRY(start_walk(&walk, source, &alone, &(struct kt_chunk){0}, KT_CTF_HOP));
    walk.stop = KT_CTF_RECORD_LIMIT;
    kt_error *error = read_first_packet(&walk, &found);
    if (!error && found)
        parse_identity(&walk, file);
    return end_walk(&walk, error);
}

kt_error *kt_ctf_name_first_task(struct kt_source *source, uint32_t lane)
{
    struct kt_ctf_walk walk;
    KT_TRY(start_walk(&walk, source, lane_of(source, lane), &(struct kt_chunk){0}, KT_CTF_PROBE));
    kt_error *error = kt_ctf_walk(&walk);
    const kt_event *event = &walk.last_switch;
    int32_t pid = !error && walk.met_switch ? (int32_t)kt_event_role(event, KT_PID) : 0;
    if (pid > 0 && !kt_task_name_save(&source->task_names, pid,
                                      kt_event_string(event, event->type->fact.fields[KT_NAME])))
        error = kt_no_memory();
    return end_walk(&walk, error);
}

/* Events may lie outside the times that their packet claims. */
static kt_error *widen_range(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                             int64_t *begin, int64_t *end)
{
    struct kt_scratch scratch = {0};
    struct kt_batch batch = {0};
    kt_error *error = kt_ctf_decode(source, lane, chunk, &scratch, &batch);
    for (size_t i = 0; i < batch.count; i++) {
        if (batch.type[i] == KT_GAP)
            continue;
        *begin = KT_MIN(*begin, batch.time[i]);
        *end = KT_MAX(*end, batch.time[i]);
    }
    kt_batch_free(&batch);
    kt_scratch_free(&scratch);
    return error;
}

kt_error *kt_ctf_lane_range(struct kt_source *source, uint32_t lane, int64_t *begin, int64_t *end)
{
    const struct kt_ctf_file *first = lane_of(source, lane)->files;
    const struct kt_ctf_clock_class *clock = first->channel->class->clock;
    struct kt_chunk chunk = {0}, last;
    struct kt_ctf_walk walk;
    *begin = *end = KT_NO_TIME;
    if (!clock)
        return NULL;
    for (bool found = true; found;) {
        last = chunk;
        KT_TRY(kt_ctf_next_chunk(source, lane, &chunk, &found));
    }
    KT_TRY(walk_chunk(&walk, source, lane, &last, KT_CTF_HOP));
    *begin = kt_ctf_time(clock, first->begin);
    *end = kt_ctf_time(clock, walk.place.end_cycles);
    return widen_range(source, lane, &last, begin, end);
}

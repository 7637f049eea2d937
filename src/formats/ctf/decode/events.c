/* Decodes the events of one packet, and gives each its time and its task. */
#include "formats/ctf/decode/walk.h"

#define RESERVE_STEP 1024
/* For the records of one run of shortcuts. */
#define RUN_ROOM (16 * KT_KIB)

KT_HOT_INLINE const kt_type *find_type(const struct kt_ctf_walk *walk, const struct kt_ctf_channel *channel,
                                       uint64_t id)
{
    if (KT_LIKELY(id < channel->type_count))
        return channel->types[id] != KT_GAP ? &walk->source->types[channel->types[id]] : NULL;
    const struct kt_map_slot *slot = kt_map_find(&channel->class->events, id);
    return slot ? &walk->source->types[slot->number] : NULL;
}

/* Old barectf reads the clock before it opens a packet, so a short timestamp can seem to have wrapped. */
static void undo_false_wrap(struct kt_ctf_walk *walk)
{
    struct kt_ctf_machine *machine = &walk->machine;
    unsigned bits = machine->role_bits[KT_CTF_TIME];
    if (kt_ctf_has(&walk->packet, KT_CTF_END_TIME) && machine->clock > walk->packet.end && bits < 64 &&
        machine->clock >> bits > walk->packet.begin >> bits)
        machine->clock -= (uint64_t)1 << bits;
}

/* Appends a record for the header, and then the event's own at `*base`. */
KT_HOT_INLINE enum kt_ctf_status decode_event(struct kt_ctf_walk *walk, const struct kt_ctf_channel *channel,
                                              const struct kt_ctf_type **own, size_t *base)
{
    struct kt_ctf_machine *machine = &walk->machine;
    uint64_t start = machine->position;
    machine->roles[KT_CTF_EVENT_CLASS] = channel->default_id;
    machine->empty_elements = 0;
    if (KT_UNLIKELY(!kt_ctf_allocate(machine, channel->header_size, base)))
        return KT_CTF_TOO_LARGE;
    enum kt_ctf_status status = kt_ctf_run(machine, channel->header, *base);
    if (KT_UNLIKELY(status != KT_CTF_OK))
        return status;
    if (KT_UNLIKELY(walk->reader->has_early_events))
        undo_false_wrap(walk);
    const kt_type *type = find_type(walk, channel, machine->roles[KT_CTF_EVENT_CLASS]);
    if (KT_UNLIKELY(!type))
        return KT_CTF_UNDECLARED;
    if (KT_UNLIKELY(!atomic_load_explicit(&type->loaded, memory_order_acquire)))
        machine->out->failed |= !kt_type_load(type);
    *own = kt_ctf_type_of(type);
    if (KT_UNLIKELY(machine->out->failed || !kt_ctf_allocate(machine, (*own)->size, base)))
        return KT_CTF_TOO_LARGE;
    if (KT_UNLIKELY((status = kt_ctf_run(machine, (*own)->program, *base)) != KT_CTF_OK))
        return status;
    return KT_LIKELY(machine->position != start) ? KT_CTF_OK : KT_CTF_STANDSTILL;
}

/* What came before the chunk's first switch, or since a gap, belongs to the task that it switches out. */
static int32_t parse_switch(struct kt_ctf_walk *walk, const kt_event *event)
{
    int32_t pid = (int32_t)kt_event_role(event, KT_PID);
    for (size_t i = walk->unowned; walk->batch && i < walk->batch->count; i++)
        walk->batch->pid[i] = pid;
    walk->unowned = SIZE_MAX;
    walk->place.pid = (int32_t)kt_event_role(event, KT_OTHER_PID);
    walk->met_switch = true;
    if (walk->pace == KT_CTF_PROBE)
        walk->last_switch = *event;
    return pid;
}

__attribute__((noinline)) static int32_t find_pid(struct kt_ctf_walk *walk, const struct kt_ctf_type *own,
                                                  struct kt_span payload)
{
    kt_event event = {.type = own->type, .payload = payload};
    if (walk->packet.channel->infers_pids && own->type->fact.kind == KT_FACT_SWITCH)
        return parse_switch(walk, &event);
    int32_t pid = (int32_t)kt_event_integer(&event, own->pid);
    return KT_MAX(pid, -1);
}

/* Completes a record, and gives it a row that has cycles for a time. Returns whether there may be another. */
KT_HOT_INLINE bool add_event(struct kt_ctf_walk *walk, struct kt_batch *batch, const struct kt_ctf_type *own,
                             char *record, size_t size, struct kt_ctf_prefix prefix)
{
    int32_t pid;
    memcpy(record, &prefix, sizeof(prefix));
    if (walk->packet.channel->infers_pids) {
        bool asks =
            own->type->fact.kind == KT_FACT_SWITCH || (walk->place.pid < 0 && own->tells_local_thread);
        pid = asks ? find_pid(walk, own, (struct kt_span){record, size}) : walk->place.pid;
    } else if (own->pid_offset) {
        memcpy(&pid, record + own->pid_offset, sizeof(pid));
        pid = KT_MAX(pid, -1);
    } else {
        pid = own->pid ? find_pid(walk, own, (struct kt_span){record, size}) : walk->reader->pid;
    }
    if (!batch)
        return !kt_ctf_has_arrived(walk);
    size_t row = batch->count++;
    batch->time[row] = (int64_t)prefix.cycles;
    batch->offset[row] = (uint32_t)(record - batch->bytes.data);
    batch->size[row] = (uint32_t)size;
    batch->pid[row] = pid;
    batch->type[row] = (uint16_t)own->type->index;
    return row + 1 < batch->capacity;
}

__attribute__((cold)) static const struct kt_ctf_type *find_shortcut(const struct kt_ctf_walk *walk,
                                                                     uint64_t id)
{
    const kt_type *type = find_type(walk, walk->packet.channel, id);
    if (!type || !kt_type_load(type) || !kt_ctf_type_of(type)->pieces)
        return NULL;
    atomic_store(&walk->packet.channel->shortcuts[id], kt_ctf_type_of(type));
    return kt_ctf_type_of(type);
}

/* Takes events that start before `end`, while their records fit in `room` bytes. */
KT_HOT_INLINE void parse_run(struct kt_ctf_walk *walk, struct kt_batch *batch, struct kt_ctf_cursor cursor,
                             const char *end, size_t room)
{
    struct kt_ctf_machine *machine = &walk->machine;
    const struct kt_ctf_channel *channel = walk->packet.channel;
    const char *first = cursor.at, *done = first, *packet = machine->out->data + walk->packet.record;
    char *record = machine->out->data + machine->out->size, *record_limit = record + room;
    for (bool goes_on = true; goes_on;) {
        uint64_t id, clock = machine->clock;
        if (KT_UNLIKELY(!kt_ctf_parse_header(&channel->forms, &cursor, &id, &clock) ||
                        id >= channel->type_count))
            break;
        const struct kt_ctf_type *own = atomic_load_explicit(&channel->shortcuts[id], memory_order_acquire);
        if (KT_UNLIKELY(!own && !(own = find_shortcut(walk, id))))
            break;
        size_t size =
            kt_ctf_parse_pieces(own->pieces, &cursor, record, own->size, (size_t)(record_limit - record));
        if (KT_UNLIKELY(!size))
            break;
        machine->clock = clock;
        done = cursor.at;
        goes_on = add_event(walk, batch, own, record, size,
                            (struct kt_ctf_prefix){clock, (uint32_t)(record - packet), 0}) &&
                  done < end;
        record += batch ? size : 0;
    }
    kt_buffer_commit(machine->out, record);
    machine->position += 8 * (uint64_t)(done - first);
}

/* Returns whether any event had one. */
__attribute__((noinline)) static bool parse_shortcuts(struct kt_ctf_walk *walk, uint64_t stop)
{
    struct kt_ctf_machine *machine = &walk->machine;
    uint64_t start = machine->position;
    if (start % 8 || start >= machine->limit)
        return false;
    const char *at = kt_ctf_address_of(machine, start);
    size_t left = (size_t)((machine->limit - start) / 8), room = KT_MIN(left + KT_KIB, RUN_ROOM);
    if (machine->out->size + room > machine->out_limit || !kt_buffer_reserve(machine->out, room))
        return false;
    struct kt_ctf_cursor cursor = {at, at + left, (uintptr_t)at - (uintptr_t)(start / 8)};
    const char *end = at + KT_MIN(left, (stop - start + 7) / 8);
    if (walk->batch)
        parse_run(walk, walk->batch, cursor, end, room);
    else
        parse_run(walk, NULL, cursor, end, room);
    return machine->position != start;
}

/* After a failure, the machine is back at the start of the event. */
static enum kt_ctf_status parse_event(struct kt_ctf_walk *walk)
{
    struct kt_ctf_machine *machine = &walk->machine;
    uint64_t position = machine->position, cycles = machine->clock;
    size_t header = machine->out->size, base;
    bool was_big_endian = machine->was_big_endian;
    const struct kt_ctf_type *own;
    enum kt_ctf_status status = decode_event(walk, walk->packet.channel, &own, &base);
    if (KT_LIKELY(status == KT_CTF_OK)) {
        add_event(walk, walk->batch, own, machine->out->data + base, machine->out->size - base,
                  (struct kt_ctf_prefix){machine->clock, (uint32_t)(base - walk->packet.record),
                                         (uint32_t)(base - header)});
    } else {
        machine->position = position;
        machine->clock = cycles;
        machine->was_big_endian = was_big_endian;
    }
    if (status != KT_CTF_OK || !walk->batch)
        machine->out->size = header;
    return status;
}

static void turn_cycles_to_times(const struct kt_ctf_clock_class *clock, int64_t *restrict times, size_t from,
                                 size_t until)
{
    for (size_t i = from; i < until; i++)
        times[i] = kt_ctf_time(clock, (uint64_t)times[i]);
}

static kt_error *read_window(struct kt_ctf_walk *walk, uint64_t stop, enum kt_ctf_status *status)
{
    struct kt_batch *batch = walk->batch;
    size_t first = batch ? batch->count : 0;
    bool has_shortcuts = walk->packet.channel->forms.count && !walk->reader->keeps_headers;
    for (*status = KT_CTF_OK;
         *status == KT_CTF_OK && walk->machine.position < stop && !kt_ctf_has_arrived(walk);) {
        if (batch && KT_UNLIKELY(batch->count == batch->capacity))
            KT_TRY(kt_batch_reserve(batch, KT_MIN(RESERVE_STEP, batch->count + 1)));
        if (!has_shortcuts || !parse_shortcuts(walk, stop))
            *status = parse_event(walk);
    }
    if (batch)
        turn_cycles_to_times(walk->packet.channel->class->clock, batch->time, first, batch->count);
    return NULL;
}

kt_error *kt_ctf_read_events(struct kt_ctf_walk *walk, uint64_t stop)
{
    enum kt_ctf_status status = KT_CTF_SHORT;
    stop = KT_MIN(stop, walk->machine.end);
    KT_TRY(kt_ctf_aim(walk, 1));
    while (status == KT_CTF_SHORT) {
        KT_TRY(read_window(walk, stop, &status));
        if (status == KT_CTF_SHORT)
            KT_TRY(kt_ctf_read_more(walk, &status));
    }
    return status == KT_CTF_OK ? NULL : kt_ctf_explain(walk, status, "an event");
}

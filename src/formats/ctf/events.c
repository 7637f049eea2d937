/* Decodes the events of one packet, and gives each its time and its task. */
#include "formats/ctf/walk.h"

#define RESERVE_STEP 1024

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

KT_HOT_INLINE enum kt_ctf_status decode_event(struct kt_ctf_walk *walk, const struct kt_ctf_channel *channel,
                                              kt_event *event)
{
    struct kt_ctf_machine *machine = &walk->machine;
    uint64_t start = machine->position;
    size_t header, base;
    machine->roles[KT_CTF_EVENT_CLASS] = channel->default_id;
    machine->empty_elements = 0;
    if (KT_UNLIKELY(!kt_ctf_allocate(machine, channel->header_size, &header)))
        return KT_CTF_TOO_LARGE;
    enum kt_ctf_status status = kt_ctf_run(machine, channel->header, header);
    if (KT_UNLIKELY(status != KT_CTF_OK))
        return status;
    if (KT_UNLIKELY(walk->reader->has_early_events))
        undo_false_wrap(walk);
    if (KT_UNLIKELY(!(event->type = find_type(walk, channel, machine->roles[KT_CTF_EVENT_CLASS]))))
        return KT_CTF_UNDECLARED;
    if (KT_UNLIKELY(!atomic_load_explicit(&event->type->loaded, memory_order_acquire)))
        machine->out->failed |= !kt_type_load(event->type);
    const struct kt_ctf_type *own = kt_ctf_type_of(event->type);
    if (KT_UNLIKELY(machine->out->failed || !kt_ctf_allocate(machine, own->size, &base)))
        return KT_CTF_TOO_LARGE;
    if (KT_UNLIKELY((status = kt_ctf_run(machine, own->program, base)) != KT_CTF_OK))
        return status;
    struct kt_ctf_prefix prefix = {machine->clock, (uint32_t)(base - walk->packet.record),
                                   (uint32_t)(base - header)};
    memcpy(machine->out->data + base, &prefix, sizeof(prefix));
    event->payload = (struct kt_span){machine->out->data + base, machine->out->size - base};
    return KT_LIKELY(machine->position != start) ? KT_CTF_OK : KT_CTF_STANDSTILL;
}

/* What came before the chunk's first switch, or since a gap, belongs to the task that it switches out. */
static int32_t take_switch(struct kt_ctf_walk *walk, const kt_event *event)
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

KT_HOT_INLINE int32_t pid_of(struct kt_ctf_walk *walk, const struct kt_ctf_channel *channel,
                             const kt_event *event)
{
    if (channel->infers_pids)
        return event->type->fact.kind == KT_FACT_SWITCH ? take_switch(walk, event) : walk->place.pid;
    const kt_field *field = kt_ctf_type_of(event->type)->pid;
    int32_t pid = field ? (int32_t)kt_event_integer(event, field) : walk->reader->pid;
    return KT_MAX(pid, -1);
}

/* After a failure, the machine is back at the start of the event. */
KT_HOT_INLINE kt_error *read_window(struct kt_ctf_walk *walk, struct kt_batch *batch, uint64_t stop,
                                    enum kt_ctf_status *status)
{
    struct kt_ctf_machine *machine = &walk->machine;
    const struct kt_ctf_channel *channel = walk->packet.channel;
    const struct kt_ctf_clock_class *clock = channel->class->clock;
    kt_event event = {0};
    for (*status = KT_CTF_OK; machine->position < stop;) {
        uint64_t position = machine->position, cycles = machine->clock;
        size_t mark = machine->out->size;
        bool was_big_endian = machine->was_big_endian;
        if (KT_UNLIKELY((*status = decode_event(walk, channel, &event)) != KT_CTF_OK)) {
            machine->position = position;
            machine->clock = cycles;
            machine->was_big_endian = was_big_endian;
            machine->out->size = mark;
            break;
        }
        int32_t pid = pid_of(walk, channel, &event);
        if (!batch) {
            machine->out->size = mark;
            if (kt_ctf_has_arrived(walk))
                break;
            continue;
        }
        if (KT_UNLIKELY(batch->count == batch->capacity))
            KT_TRY(kt_batch_reserve(batch, KT_MIN(RESERVE_STEP, batch->count + 1)));
        size_t row = batch->count++;
        batch->time[row] = kt_ctf_time(clock, machine->clock);
        batch->offset[row] = (uint32_t)(event.payload.data - batch->bytes.data);
        batch->size[row] = (uint32_t)event.payload.size;
        batch->pid[row] = pid;
        batch->type[row] = (uint16_t)event.type->index;
    }
    return NULL;
}

kt_error *kt_ctf_read_events(struct kt_ctf_walk *walk, uint64_t stop)
{
    enum kt_ctf_status status = KT_CTF_SHORT;
    stop = KT_MIN(stop, walk->machine.end);
    KT_TRY(kt_ctf_aim(walk, 1));
    while (status == KT_CTF_SHORT) {
        KT_TRY(walk->batch ? read_window(walk, walk->batch, stop, &status)
                           : read_window(walk, NULL, stop, &status));
        if (status == KT_CTF_SHORT)
            KT_TRY(kt_ctf_read_more(walk, &status));
    }
    return status == KT_CTF_OK ? NULL : kt_ctf_explain(walk, status, "an event");
}

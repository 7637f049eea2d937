/* Turns a chunk of a lane into ftrace records. */
#include "formats/perfetto/fields.h"

#include <inttypes.h>

/* A sample is taken a few microseconds from the switch that caused it. */
#define SAMPLE_REACH 50000
#define BATCH_BYTES_LIMIT (1024 * KT_MIB)

KT_HOT_INLINE bool parses(struct kt_span payload)
{
    for (struct kt_pb_field field; kt_pb_next_in_buffer(&payload, &field);)
        kt_pb_skip_short_fields(&payload, KT_GENERIC_FIELD_KEY);
    return !payload.size;
}

KT_HOT_INLINE void set_task(char *record, const struct kt_shape_slot *slots, const char *comm, int32_t pid,
                            int32_t priority)
{
    size_t comm_at = slots[0].offset, pid_at = slots[1].offset, priority_at = slots[2].offset;
    memcpy(record + comm_at, comm, KT_COMM_SIZE);
    memcpy(record + pid_at, &pid, sizeof(pid));
    memcpy(record + priority_at, &priority, sizeof(priority));
}

/* The numbers are those of the two events' plain forms. */
KT_HOT_INLINE void set_compact_fields(const struct kt_decoder *decoder, char *record,
                                      const struct kt_perfetto_shape *shape,
                                      const struct kt_bundle_event *event)
{
    const struct kt_compact_event *compact = event->compact;
    const struct kt_shape_slot *slots = shape->slots;
    const char *comm = decoder->reader.comms.items[compact->comm].comm;
    if (event->number == KT_EVENT_WAKING) {
        set_task(record, &slots[1], comm, compact->pid, compact->priority);
        if (slots[4].kind)
            kt_store(record + slots[4].offset, true, 4, KT_HOST_BIG_ENDIAN);
        kt_store(record + slots[5].offset, compact->value, 4, KT_HOST_BIG_ENDIAN);
        return;
    }
    const struct kt_bundle_task *prev = &decoder->reader.prev;
    set_task(record, &slots[1], prev->comm, prev->pid, prev->priority);
    kt_store(record + slots[4].offset, compact->value, 8, KT_HOST_BIG_ENDIAN);
    set_task(record, &slots[5], comm, compact->pid, compact->priority);
    const char *saved = KT_UNLIKELY(!prev->comm[0])
                            ? kt_task_saved_name(&decoder->perfetto->source->task_names, prev->pid)
                            : NULL;
    if (saved)
        memcpy(record + slots[1].offset, saved, KT_COMM_SIZE - 1);
}

static void add_switch_stack(const struct kt_decoder *decoder, const struct kt_made_record *record,
                             int64_t time, int32_t pid)
{
    const struct kt_switch_stack *stacks = decoder->perfetto->switch_stacks.items, *best = NULL;
    size_t count = decoder->perfetto->switch_stacks.count, first = 0;
    for (size_t end = count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (kt_wrapping_sub(time, stacks[middle].time) > SAMPLE_REACH)
            first = middle + 1;
        else
            end = middle;
    }
    uint64_t nearest = SAMPLE_REACH + 1;
    for (size_t i = first;
         i < KT_MIN(count, first + 1024) && kt_wrapping_sub(stacks[i].time, time) <= SAMPLE_REACH; i++) {
        uint64_t distance = kt_magnitude(kt_wrapping_sub(stacks[i].time, time));
        best = stacks[i].pid == pid && distance < nearest ? &stacks[i] : best;
        nearest = best == &stacks[i] ? distance : nearest;
    }
    if (best)
        kt_put_stack(&decoder->batch->bytes, record->start,
                     kt_strings_get(&decoder->perfetto->stacks, best->stack));
}

/* Its index plus one, or 0 if the file has changed since the survey. */
KT_HOT_INLINE uint32_t find_shape(const struct kt_decoder *decoder, const struct kt_bundle_event *event)
{
    const struct kt_shapes *shapes = &decoder->perfetto->shapes;
    if (event->number == KT_EVENT_GENERIC) {
        struct kt_span rest = event->payload;
        struct kt_pb_field name;
        if (!kt_pb_next_in_buffer(&rest, &name) || name.number != KT_GENERIC_NAME)
            name = kt_pb_find(event->payload, KT_GENERIC_NAME);
        uint32_t number = kt_strings_find(&shapes->generic_names, name.bytes);
        return number == KT_NO_STRING ? 0 : shapes->by_generic_name.items[number] + 1U;
    }
    if (KT_LIKELY(event->number < KT_EVENT_BUILT_IN_LIMIT))
        return shapes->by_built_in[event->number];
    const struct kt_map_slot *slot = kt_map_find(&decoder->numbers, event->number);
    return slot && slot->number < shapes->list.count ? (uint32_t)slot->number + 1 : 0;
}

KT_HOT_INLINE kt_error *add_row(struct kt_batch *batch, int64_t time, size_t start, size_t size, int32_t pid,
                                uint32_t type)
{
    if (KT_UNLIKELY(batch->count == batch->capacity))
        KT_TRY(kt_batch_reserve(batch, 1));
    size_t row = batch->count++;
    batch->time[row] = time;
    batch->offset[row] = (uint32_t)start;
    batch->size[row] = (uint32_t)size;
    batch->pid[row] = pid;
    batch->type[row] = (uint16_t)type;
    return NULL;
}

static void finish_rare_record(struct kt_decoder *decoder, struct kt_made_record *record, int64_t time,
                               int32_t pid)
{
    struct kt_perfetto_shape *shape = record->shape;
    char *bytes = decoder->batch->bytes.data + record->start;
    if (shape->object) {
        uint64_t object = kt_load64(bytes + shape->object, KT_HOST_BIG_ENDIAN);
        kt_store(bytes + shape->its_copy,
                 object && object < KT_INDEX_LIMIT ? decoder->reading << 32 | object : object, 8,
                 KT_HOST_BIG_ENDIAN);
    }
    if (shape->has_stacks)
        add_switch_stack(decoder, record, time, pid);
    if (record->has_unknown_field && !atomic_exchange(&shape->has_warned, true))
        KT_SOURCE_NOTICE(decoder->perfetto->source, KT_WARNING,
                         "some %s events have a field that does not fit the others', and it is left out",
                         shape->name.data);
}

KT_HOT_INLINE bool is_read(const struct kt_batch *batch, const struct kt_perfetto_shape *shape, uint32_t type)
{
    return shape->names_tasks || !(batch->only_counted || (batch->read_types && !batch->read_types[type]));
}

KT_HOT_INLINE kt_error *add_event(struct kt_decoder *decoder, const struct kt_bundle_event *event)
{
    struct kt_buffer *out = &decoder->batch->bytes;
    uint32_t id = find_shape(decoder, event);
    if (KT_UNLIKELY(!id)) {
        decoder->reader.is_damaged = true;
        return NULL;
    }
    struct kt_made_record record = {.shape = decoder->perfetto->shapes.list.items[id - 1],
                                    .start = out->size};
    const struct kt_perfetto_shape *shape = record.shape;
    int64_t time = kt_wrapping_add((int64_t)event->time, decoder->offset);
    /* One that does not parse goes the long way, so that the rows are the same. */
    if (!is_read(decoder->batch, shape, id - 1) && parses(event->payload))
        return add_row(decoder->batch, time, 0, 0, event->pid, id - 1);
    char *at = kt_buffer_reserve(out, shape->size);
    KT_NEED(at);
    /* In steps, which the buffer's slack allows. */
    for (size_t done = 0; done < shape->size; done += KT_BUFFER_SLACK)
        memset(at + done, 0, KT_BUFFER_SLACK);
    out->size += shape->size;
    kt_store(at + KT_COMMON_TYPE_AT, id, 2, KT_HOST_BIG_ENDIAN);
    at[KT_COMMON_FLAGS_AT] = (char)event->flags;
    memcpy(at + KT_COMMON_PID_AT, &event->pid, sizeof(event->pid));
    if (event->compact) {
        set_compact_fields(decoder, at, shape, event);
    } else if (KT_UNLIKELY(!kt_set_fields(decoder, &record, event->payload))) {
        decoder->reader.is_damaged = true;
        out->size = record.start;
        return NULL;
    }
    if (KT_UNLIKELY(shape->object || shape->has_stacks || record.has_unknown_field))
        finish_rare_record(decoder, &record, time, event->pid);
    return add_row(decoder->batch, time, record.start, out->size - record.start, event->pid, id - 1);
}

static kt_error *add_bundle(struct kt_decoder *decoder, struct kt_span bundle, uint64_t compact)
{
    struct kt_bundle_reader *reader = &decoder->reader;
    struct kt_batch *batch = decoder->batch;
    struct kt_span rest = kt_span_from(bundle, (uint32_t)compact);
    KT_NEED(kt_buffer_reserve(&batch->bytes, 1));
    KT_TRY(kt_bundle_begin(reader, bundle,
                           (struct kt_span){rest.data, (size_t)KT_MIN(rest.size, compact >> 32)}));
    for (struct kt_bundle_event event; kt_bundle_next(reader, &event);) {
        if (KT_UNLIKELY(batch->bytes.size > BATCH_BYTES_LIMIT))
            return kt_fail(KT_BAD_INPUT, "%s: one bundle's events take more than %zu MiB",
                           decoder->perfetto->source->input.name, BATCH_BYTES_LIMIT / KT_MIB);
        KT_TRY(add_event(decoder, &event));
    }
    KT_NEED(!batch->bytes.failed);
    if (!reader->is_damaged)
        return NULL;
    int64_t time = batch->count ? batch->time[batch->count - 1] : 0;
    return kt_batch_add_damage(batch, decoder->perfetto->source->input.name,
                               "CPU %" PRIu32 ", in the bundle that ends at time %" PRId64 ".%09" PRIu64
                               ": skipped events that do not parse",
                               (uint32_t)kt_extents_key(decoder->perfetto->extents, decoder->lane),
                               time / KT_NS_PER_SECOND, kt_magnitude(time) % KT_NS_PER_SECOND);
}

static kt_error *add_ready_record(struct kt_decoder *decoder, struct kt_span note)
{
    struct kt_buffer *out = &decoder->batch->bytes;
    struct kt_span record = kt_span_from(note, sizeof(int64_t));
    uint32_t index =
        record.size < KT_COMMON_SIZE ? UINT32_MAX : kt_load16(record.data, KT_HOST_BIG_ENDIAN) - 1U;
    if (index >= decoder->perfetto->shapes.list.count ||
        record.size < decoder->perfetto->shapes.list.items[index]->size)
        return NULL;
    kt_put_span(out, record);
    KT_NEED(!out->failed);
    return add_row(decoder->batch, (int64_t)kt_load64(note.data, KT_HOST_BIG_ENDIAN), out->size - record.size,
                   record.size, (int32_t)kt_load32(record.data + KT_COMMON_PID_AT, KT_HOST_BIG_ENDIAN),
                   index);
}

static kt_error *set_number(struct kt_map *map, uint64_t key, uint64_t number)
{
    struct kt_map_slot *slot = kt_map_insert(map, key);
    KT_NEED(slot);
    slot->number = number;
    return NULL;
}

static kt_error *follow_note(struct kt_decoder *decoder, const struct kt_pb_field *note, uint64_t compact)
{
    struct kt_span bytes = note->bytes;
    int64_t loss[2] = {0};
    switch ((enum kt_lane_note)note->number) {
    case KT_NOTE_BUNDLE:
        return add_bundle(decoder, bytes, compact);
    case KT_NOTE_RECORD:
        return add_ready_record(decoder, bytes);
    case KT_NOTE_LOSS:
        memcpy(loss, bytes.data, KT_MIN(bytes.size, sizeof(loss)));
        return kt_batch_add_loss(decoder->batch, loss[0], loss[1]);
    case KT_NOTE_DAMAGE:
        return kt_batch_add_damage(decoder->batch, decoder->perfetto->source->input.name, "%.*s",
                                   (int)bytes.size, bytes.data);
    case KT_NOTE_RUNNING:
        memcpy(kt_bundle_running(&decoder->reader), bytes.data,
               KT_MIN(bytes.size, sizeof(struct kt_bundle_task)));
        break;
    case KT_NOTE_OFFSET:
        decoder->offset = (int64_t)note->value;
        break;
    case KT_NOTE_READING:
        decoder->reading = note->value;
        break;
    case KT_NOTE_SYMBOLS:
        for (struct kt_symbol_index symbol; bytes.size >= sizeof(symbol);
             bytes = kt_span_from(bytes, sizeof(symbol))) {
            memcpy(&symbol, bytes.data, sizeof(symbol));
            KT_TRY(set_number(&decoder->symbols, symbol.index, symbol.name));
        }
        break;
    case KT_NOTE_NO_SYMBOLS:
        kt_map_clear(&decoder->symbols);
        break;
    case KT_NOTE_NUMBER:
        return set_number(&decoder->numbers, (uint32_t)note->value, note->value >> 32);
    case KT_NOTE_COMPACT:
        break;
    }
    return NULL;
}

kt_error *kt_perfetto_decode(struct kt_perfetto *perfetto, uint32_t lane, const struct kt_chunk *chunk,
                             struct kt_scratch *scratch, struct kt_batch *batch)
{
    struct kt_decoder decoder = {
        .perfetto = perfetto, .batch = batch, .lane = lane, .reader.running = KT_UNKNOWN_TASK};
    struct kt_pb_field note;
    uint64_t compact = 0;
    scratch->packed.size = 0;
    kt_error *shortfall = kt_extents_read(perfetto->extents, lane, chunk, &scratch->piece, &scratch->packed),
             *error = NULL;
    scratch->piece.size = 0;
    for (struct kt_span rest = kt_buffer_since(&scratch->packed, 0); !error && kt_pb_next(&rest, &note);
         compact = note.number == KT_NOTE_COMPACT ? note.value : 0)
        error = follow_note(&decoder, &note, compact);
    kt_bundle_reader_free(&decoder.reader);
    kt_map_free(&decoder.symbols);
    kt_map_free(&decoder.numbers);
    return error ? kt_either_error(error, shortfall)
                 : kt_batch_add_shrinkage(batch, perfetto->source->input.name, shortfall);
}

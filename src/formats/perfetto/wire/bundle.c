#include "formats/perfetto/wire/bundle.h"

#include "base/text/vector.h"

#define EVENT_LIMIT (1 << 23)
#define NUMBERS_AT_ONCE 32

enum { COMPACT_COMM = 5 };
enum { PREV_COMM = 1, PREV_PID, PREV_PRIO, PREV_STATE, NEXT_COMM, NEXT_PID, NEXT_PRIO };
enum { WOKEN_COMM = 1, WOKEN_PID, WOKEN_PRIO, WOKEN_CPU = 5 };
enum { RENAMED_PID = 1, NEW_COMM = 3, NEW_PRIO = 2, BOOSTED_PID = 4 };

/* The numbers of each list's columns in a CompactSched. */
struct columns {
    uint8_t time, value, pid, priority, comm, flags;
};

static const struct columns switch_columns = {1, 2, 3, 4, 6, 0}, waking_columns = {7, 9, 8, 10, 11, 12};

static void set_comm(struct kt_bundle_task *task, struct kt_span comm)
{
    memset(task->comm, 0, sizeof(task->comm));
    memcpy(task->comm, comm.data, KT_MIN(comm.size, sizeof(task->comm) - 1));
}

const char *kt_parse_bundle_field(const char *at, const char *end, struct kt_bundle_event *event,
                                  bool *is_damaged)
{
    struct kt_span rest = {at, (size_t)(end - at)};
    struct kt_pb_field whole, field;
    *event = (struct kt_bundle_event){0};
    if (!kt_pb_next(&rest, &whole)) {
        *is_damaged = true;
        return NULL;
    }
    if (whole.number != KT_BUNDLE_EVENT)
        return rest.data;
    while (kt_pb_next(&whole.bytes, &field)) {
        if (field.kind == KT_WIRE_SIZED) {
            event->number = field.number;
            event->payload = field.bytes;
        } else if (field.number == KT_EVENT_TIME) {
            event->time = field.value;
        } else if (field.number == KT_EVENT_PID) {
            event->pid = (int32_t)field.value;
        } else if (field.number == KT_EVENT_FLAGS) {
            event->flags = (uint8_t)field.value;
        }
    }
    if (whole.bytes.size || event->time > INT64_MAX) {
        *is_damaged = true;
        event->number = 0;
    }
    return rest.data;
}

/* A bit for each of 32 bytes that would end a varint, and for all the places after them. */
KT_HOT_INLINE uint64_t find_ends(bool wide, const char *at)
{
    return kt_above32(wide, at, -1) | UINT64_MAX << 32;
}

/* Takes `count` ends off the front. Returns the place after the last of them. */
KT_HOT_INLINE size_t take_ends(uint64_t *ends, unsigned count)
{
    if (count == 2)
        *ends &= *ends - 1;
    size_t after = (size_t)__builtin_ctzll(*ends) + 1;
    *ends &= *ends - 1;
    return after;
}

/* The bytes of a varint that has 1 to 8. */
KT_HOT_INLINE uint64_t load_varint(const char *at, size_t size)
{
    static const uint64_t masks[8] = {0x7f7f7f7f7f7f7f7f, 0x7f,         0x7f7f,         0x7f7f7f,
                                      0x7f7f7f7f,         0x7f7f7f7f7f, 0x7f7f7f7f7f7f, 0x7f7f7f7f7f7f7f};
    return kt_load64(at, false) & masks[size % 8];
}

/*
 * A recorder gives nearly all sizes one length, so branches find the next event soonest. The lengths of the
 * other varints cannot be predicted, and their ends are found at once.
 */
KT_HOT_INLINE const char *parse_usual_event(bool wide, const char *at, const char *end,
                                            struct kt_bundle_event *event)
{
    if (*at++ != (KT_BUNDLE_EVENT << 3 | KT_WIRE_SIZED))
        return NULL;
    size_t size = 0;
#pragma GCC unroll 4
    for (unsigned shift = 0; shift < 28; shift += 7) {
        size |= (size_t)(*at & 0x7f) << shift;
        if (!(*at++ & 0x80))
            break;
    }
    uint64_t ends = find_ends(wide, at);
    size_t pid_key = take_ends(&ends, 2), key_at = take_ends(&ends, 2), length_at = take_ends(&ends, 1),
           payload_at = take_ends(&ends, 1);
    size_t time_size = pid_key - 1, pid_size = key_at - pid_key - 1, key_size = length_at - key_at,
           length_size = payload_at - length_at;
    if (KT_UNLIKELY(at[-1] & 0x80 || at[0] != KT_EVENT_TIME << 3 || at[pid_key] != KT_EVENT_PID << 3 ||
                    ((time_size - 1) / 2 | (pid_size - 1) | (key_size - 1) | (length_size - 1)) > 3))
        return NULL;
    uint64_t both = kt_pb_join_halves(load_varint(at + key_at, key_size) |
                                      load_varint(at + length_at, length_size) << 32);
    size_t key = (uint32_t)both, length = (size_t)(both >> 32);
    if (KT_UNLIKELY(key < 8 || (key & 7) != KT_WIRE_SIZED || payload_at + length != size ||
                    (ptrdiff_t)size > end - at))
        return NULL;
    event->time = kt_pb_join(load_varint(at + 1, time_size));
    event->pid = (int32_t)kt_pb_join_halves(load_varint(at + pid_key + 1, pid_size));
    event->number = (uint32_t)key >> 3;
    event->flags = 0;
    event->payload = (struct kt_span){at + payload_at, length};
    return at + size;
}

KT_HOT_INLINE size_t parse_usual_events(bool wide, const char **place, const char *end,
                                        struct kt_bundle_event *events)
{
    const char *at = *place;
    size_t count = 0;
    for (const char *after;
         count < KT_EVENTS_AT_ONCE && at < end && (after = parse_usual_event(wide, at, end, &events[count]));
         at = after)
        count++;
    *place = at;
    return count;
}

KT_WIDE static size_t parse_usual_events_wide(const char **at, const char *end,
                                              struct kt_bundle_event *events)
{
    return parse_usual_events(true, at, end, events);
}

size_t kt_parse_usual_events(const char **at, const char *end, struct kt_bundle_event *events)
{
    return kt_runs_wide() ? parse_usual_events_wide(at, end, events)
                          : parse_usual_events(false, at, end, events);
}

void kt_bundle_parse_more(struct kt_bundle_reader *reader)
{
    reader->plain_taken = 0;
    while (reader->at < reader->end) {
        if ((reader->plain_count = kt_parse_usual_events(&reader->at, reader->end, reader->plain)))
            return;
        reader->at =
            kt_parse_bundle_field(reader->at, reader->end, reader->plain, &reader->is_damaged) ?: reader->end;
        if ((reader->plain_count = !!reader->plain->number))
            return;
    }
    reader->plain->time = UINT64_MAX;
    reader->plain_count = 1;
}

/* Takes up to NUMBERS_AT_ONCE, and none only at the end. Most packed ones are taken with no branch on their
 * length. */
KT_HOT_INLINE size_t take_numbers(struct kt_pb_numbers *numbers, uint64_t *values)
{
    const char *at = numbers->packed.data;
    size_t count = 0, done = 0;
    uint64_t ends = numbers->packed.size
                        ? find_ends(false, at) & kt_low_bits(KT_MIN(numbers->packed.size, NUMBERS_AT_ONCE))
                        : 0;
    if (ends == UINT32_MAX) {
        for (; count < NUMBERS_AT_ONCE; count++)
            values[count] = (uint8_t)at[count];
        done = count;
    }
    for (size_t after; ends && (after = take_ends(&ends, 1)) - done <= 4; done = after)
        values[count++] = (uint32_t)kt_pb_join_halves(load_varint(at + done, after - done));
    if (!count)
        return kt_pb_next_number(numbers, values);
    numbers->packed = kt_span_from(numbers->packed, done);
    return count;
}

/* Fills one member of each event. Returns how many it had values for. */
KT_HOT_INLINE size_t read_column(struct kt_span compact, uint32_t field, struct kt_compact_event *events,
                                 size_t count, size_t offset, size_t size)
{
    struct kt_pb_numbers numbers = {.rest = compact, .field = field};
    size_t done = 0;
    uint64_t values[NUMBERS_AT_ONCE];
    for (size_t taken; done < count && (taken = take_numbers(&numbers, values));)
        for (size_t i = 0, wanted = KT_MIN(taken, count - done); i < wanted; i++)
            kt_store((char *)&events[done++] + offset, values[i], size, KT_HOST_BIG_ENDIAN);
    return done;
}

#define READ_COLUMN(member)                                                                         \
    read_column(compact, columns->member, events, count, offsetof(struct kt_compact_event, member), \
                sizeof(events->member))

/* Each time is counted from the one before. */
static kt_error *read_list(struct kt_bundle_reader *reader, struct kt_compact_list *list,
                           struct kt_span compact, const struct columns *columns)
{
    struct kt_pb_numbers steps = {.rest = compact, .field = columns->time};
    uint64_t time = 0, values[NUMBERS_AT_ONCE];
    size_t taken = 0, kept = 0;
    list->events.count = 0;
    do {
        KT_NEED(KT_RESERVE(&list->events, list->events.count + NUMBERS_AT_ONCE + 1));
        struct kt_compact_event *added = list->events.items + list->events.count;
        taken = take_numbers(&steps, values);
        for (kept = 0; kept < taken && time + values[kept] <= INT64_MAX; kept++)
            added[kept] = (struct kt_compact_event){.time = time += values[kept]};
        list->events.count += kept;
    } while (kept && kept == taken && list->events.count < EVENT_LIMIT);
    struct kt_compact_event *events = list->events.items;
    size_t count = list->events.count;
    if (count) {
        count = READ_COLUMN(value);
        count = READ_COLUMN(pid);
        count = READ_COLUMN(priority);
        count = READ_COLUMN(comm);
    }
    if (count && columns->flags)
        READ_COLUMN(flags);
    size_t sound = 0;
    while (sound < count && events[sound].comm < reader->comms.count)
        sound++;
    reader->is_damaged |= sound < list->events.count || kept < taken || steps.packed.size;
    events[sound].time = UINT64_MAX;
    list->next = events;
    return NULL;
}

kt_error *kt_bundle_begin(struct kt_bundle_reader *reader, struct kt_span bundle, struct kt_span compact)
{
    struct kt_span rest = compact;
    reader->at = bundle.data;
    reader->end = bundle.data + bundle.size;
    reader->plain_taken = reader->plain_count = reader->comms.count = 0;
    for (struct kt_pb_field field; kt_pb_next(&rest, &field);) {
        if (field.number != COMPACT_COMM)
            continue;
        KT_NEED(KT_PUSH(&reader->comms, KT_UNKNOWN_TASK));
        set_comm(&reader->comms.items[reader->comms.count - 1], field.bytes);
    }
    reader->is_damaged = rest.size;
    KT_TRY(read_list(reader, &reader->switches, compact, &switch_columns));
    return read_list(reader, &reader->wakings, compact, &waking_columns);
}

struct kt_bundle_task *kt_bundle_running(struct kt_bundle_reader *reader)
{
    struct kt_span message = reader->last_switch;
    if (KT_UNLIKELY(message.data)) {
        set_comm(&reader->running, kt_pb_find(message, NEXT_COMM).bytes);
        reader->running.pid = (int32_t)kt_pb_find(message, NEXT_PID).value;
        reader->running.priority = (int32_t)kt_pb_find(message, NEXT_PRIO).value;
        reader->last_switch = (struct kt_span){0};
    }
    return &reader->running;
}

/* A task's name and priority can change while it runs. What another CPU changes is not seen here. */
void kt_bundle_follow(struct kt_bundle_reader *reader, const struct kt_bundle_event *plain)
{
    struct kt_bundle_task *running = kt_bundle_running(reader);
    bool is_rename = plain->number == KT_EVENT_RENAME;
    /* Where switches are recorded, the task of any event runs until the next of them. */
    if (running->pid < 0 && reader->switches.next->time != UINT64_MAX)
        running->pid = plain->pid;
    if (!is_rename && plain->number != KT_EVENT_SET_PRIORITY)
        return;
    struct kt_pb_field pid = kt_pb_find(plain->payload, is_rename ? RENAMED_PID : BOOSTED_PID);
    if ((pid.number ? (int32_t)pid.value : plain->pid) != running->pid)
        return;
    if (is_rename)
        set_comm(running, kt_pb_find(plain->payload, NEW_COMM).bytes);
    else
        running->priority = (int32_t)kt_pb_find(plain->payload, NEW_PRIO).value;
}

kt_error *kt_bundle_skip(struct kt_bundle_reader *reader, struct kt_span bundle, struct kt_span compact)
{
    KT_TRY(kt_bundle_begin(reader, bundle, compact));
    for (struct kt_bundle_event event; kt_bundle_next(reader, &event);)
        continue;
    kt_bundle_running(reader);
    return NULL;
}

void kt_bundle_reader_free(struct kt_bundle_reader *reader)
{
    free(reader->comms.items);
    free(reader->switches.events.items);
    free(reader->wakings.events.items);
}

/* A varint's last byte is the only one without the top bit, so the last of a row is found from the end. */
static uint64_t last_number(struct kt_span compact, uint32_t number)
{
    struct kt_pb_field field = kt_pb_find(compact, number);
    const char *end = field.bytes.data + field.bytes.size, *at = end - (field.bytes.size > 0);
    while (at > field.bytes.data && at[-1] & 0x80)
        at--;
    if (field.bytes.size)
        kt_pb_parse_varint(at, end, &field.value);
    return field.value;
}

struct kt_compact_summary kt_summarise_compact(struct kt_span compact)
{
    struct kt_compact_summary summary = {.first = UINT64_MAX, .running = KT_UNKNOWN_TASK};
    for (int is_switch = 0; is_switch < 2; is_switch++) {
        struct kt_pb_numbers steps = {.rest = compact,
                                      .field = is_switch ? switch_columns.time : waking_columns.time};
        uint64_t time = 0, count = 0, values[NUMBERS_AT_ONCE];
        for (size_t taken = 0, kept = 0; kept == taken && (taken = take_numbers(&steps, values));
             count += kept) {
            for (kept = 0; kept < taken && time + values[kept] <= INT64_MAX; kept++)
                time += values[kept];
            summary.first = count || !kept ? summary.first : KT_MIN(summary.first, values[0]);
        }
        summary.last = KT_MAX(summary.last, time);
        summary.count += count;
        summary.has_switch = count;
        summary.last_switch = time;
    }
    if (!summary.has_switch)
        return summary;
    summary.running.pid = (int32_t)last_number(compact, switch_columns.pid);
    summary.running.priority = (int32_t)last_number(compact, switch_columns.priority);
    uint64_t comm = last_number(compact, switch_columns.comm);
    for (struct kt_pb_field field; kt_pb_next(&compact, &field);)
        if (field.number == COMPACT_COMM && !comm--)
            set_comm(&summary.running, field.bytes);
    return summary;
}

static void put_task(const struct kt_bundle_task *task, unsigned first_field, struct kt_buffer *out)
{
    kt_pb_bytes(out, first_field, kt_span_of(task->comm));
    kt_pb_number(out, first_field + 1, (uint64_t)(int64_t)task->pid);
    kt_pb_number(out, first_field + 2, (uint64_t)(int64_t)task->priority);
}

void kt_put_as_plain(const struct kt_bundle_reader *reader, const struct kt_bundle_event *event,
                     struct kt_buffer *out)
{
    const struct kt_compact_event *compact = event->compact;
    kt_pb_number(out, KT_EVENT_TIME, event->time);
    kt_pb_number(out, KT_EVENT_PID, (uint32_t)event->pid);
    if (event->flags)
        kt_pb_number(out, KT_EVENT_FLAGS, event->flags);
    size_t start = kt_pb_begin(out, event->number);
    if (!compact) {
        kt_put_span(out, event->payload);
    } else if (event->number == KT_EVENT_SWITCH) {
        put_task(&reader->prev, PREV_COMM, out);
        kt_pb_number(out, PREV_STATE, compact->value);
        put_task(&reader->running, NEXT_COMM, out);
    } else {
        struct kt_bundle_task woken = reader->comms.items[compact->comm];
        woken.pid = compact->pid;
        woken.priority = compact->priority;
        put_task(&woken, WOKEN_COMM, out);
        kt_pb_number(out, WOKEN_CPU, compact->value);
    }
    kt_pb_end(out, start);
}

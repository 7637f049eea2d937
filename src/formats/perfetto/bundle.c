#include "formats/perfetto/bundle.h"

enum { COMPACT_COMM = 5 };
enum { PREV_COMM = 1, PREV_PID, PREV_PRIO, PREV_STATE, NEXT_COMM, NEXT_PID, NEXT_PRIO };
enum { WOKEN_COMM = 1, WOKEN_PID, WOKEN_PRIO, WOKEN_CPU = 5 };
enum { RENAMED_PID = 1, NEW_COMM = 3, NEW_PRIO = 2, BOOSTED_PID = 4 };

static const uint8_t switch_columns[KT_COLUMN_COUNT] = {1, 2, 3, 4, 6, 0};
static const uint8_t waking_columns[KT_COLUMN_COUNT] = {7, 9, 8, 10, 11, 12};

/* Each time is counted from the one before. */
KT_HOT_INLINE void advance(struct kt_compact_list *list)
{
    uint64_t delta;
    bool has_more =
        kt_pb_next_number(&list->columns[KT_COLUMN_TIME], &delta) && list->time + delta <= INT64_MAX;
    list->time = has_more ? list->time + delta : UINT64_MAX;
}

static void begin_list(struct kt_compact_list *list, struct kt_span compact, const uint8_t *numbers)
{
    for (size_t i = 0; i < KT_COLUMN_COUNT; i++)
        list->columns[i] =
            (struct kt_pb_numbers){.rest = numbers[i] ? compact : (struct kt_span){0}, .field = numbers[i]};
    list->time = 0;
    advance(list);
}

static void set_comm(struct kt_bundle_task *task, struct kt_span comm)
{
    memset(task->comm, 0, sizeof(task->comm));
    memcpy(task->comm, comm.data, KT_MIN(comm.size, sizeof(task->comm) - 1));
}

KT_HOT_INLINE void read_plain(struct kt_bundle_reader *reader)
{
    for (struct kt_pb_field field; kt_pb_next(&reader->rest, &field);) {
        if (KT_UNLIKELY(field.number != KT_BUNDLE_EVENT))
            continue;
        if (KT_UNLIKELY(!kt_parse_ftrace_event(field.bytes, &reader->plain)))
            reader->is_damaged = true;
        else if (KT_LIKELY(reader->has_plain = reader->plain.number))
            return;
    }
    reader->is_damaged |= reader->rest.size;
    reader->rest.size = 0;
    reader->has_plain = false;
}

kt_error *kt_bundle_begin(struct kt_bundle_reader *reader, struct kt_span bundle, struct kt_span compact)
{
    reader->rest = bundle;
    reader->comms.count = 0;
    begin_list(&reader->switches, compact, switch_columns);
    begin_list(&reader->wakings, compact, waking_columns);
    reader->has_compact_switches = reader->switches.time != UINT64_MAX;
    for (struct kt_pb_field field; kt_pb_next(&compact, &field);) {
        if (field.number != COMPACT_COMM)
            continue;
        KT_NEED(KT_PUSH(&reader->comms, KT_UNKNOWN_TASK));
        set_comm(&reader->comms.items[reader->comms.count - 1], field.bytes);
    }
    reader->is_damaged = compact.size;
    reader->has_plain = false;
    return NULL;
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
static void follow_change(struct kt_bundle_reader *reader, const struct kt_bundle_event *event)
{
    struct kt_bundle_task *running = kt_bundle_running(reader);
    struct kt_pb_field pid =
        kt_pb_find(event->payload, event->number == KT_EVENT_RENAME ? RENAMED_PID : BOOSTED_PID);
    if ((pid.number ? (int32_t)pid.value : event->pid) != running->pid)
        return;
    if (event->number == KT_EVENT_RENAME)
        set_comm(running, kt_pb_find(event->payload, NEW_COMM).bytes);
    else
        running->priority = (int32_t)kt_pb_find(event->payload, NEW_PRIO).value;
}

KT_HOT_INLINE const struct kt_bundle_event *take_plain(struct kt_bundle_reader *reader)
{
    const struct kt_bundle_event *event = &reader->plain;
    reader->has_plain = false;
    /* Where switches are recorded, the task of any event runs until the next of them. */
    if (KT_UNLIKELY(reader->running.pid < 0 && reader->has_compact_switches))
        reader->running.pid = event->pid;
    if (event->number == KT_EVENT_SWITCH)
        reader->last_switch = event->payload;
    else if (KT_UNLIKELY(event->number == KT_EVENT_RENAME || event->number == KT_EVENT_SET_PRIORITY))
        follow_change(reader, event);
    return event;
}

KT_HOT_INLINE bool take_compact(struct kt_bundle_reader *reader, struct kt_compact_list *list,
                                struct kt_bundle_event *event)
{
    uint64_t pid, priority, comm, flags = 0;
    struct kt_pb_numbers *columns = list->columns;
    if (KT_UNLIKELY(!kt_pb_next_number(&columns[KT_COLUMN_VALUE], &event->value) ||
                    !kt_pb_next_number(&columns[KT_COLUMN_PID], &pid) ||
                    !kt_pb_next_number(&columns[KT_COLUMN_PRIORITY], &priority) ||
                    !kt_pb_next_number(&columns[KT_COLUMN_COMM], &comm) || comm >= reader->comms.count)) {
        reader->is_damaged = true;
        list->time = UINT64_MAX;
        if (list == &reader->switches)
            *kt_bundle_running(reader) = KT_UNKNOWN_TASK;
        return false;
    }
    kt_pb_next_number(&columns[KT_COLUMN_FLAGS], &flags);
    event->time = list->time;
    event->flags = (uint8_t)flags;
    event->is_compact = true;
    event->prev = *(KT_UNLIKELY(reader->last_switch.data) ? kt_bundle_running(reader) : &reader->running);
    event->pid = event->prev.pid;
    memcpy(event->task.comm, reader->comms.items[comm].comm, KT_COMM_SIZE);
    event->task.pid = (int32_t)pid;
    event->task.priority = (int32_t)priority;
    advance(list);
    return true;
}

const struct kt_bundle_event *kt_bundle_next(struct kt_bundle_reader *reader, struct kt_bundle_event *room)
{
    if (!reader->has_plain && reader->rest.size)
        read_plain(reader);
    for (;;) {
        uint64_t waking = reader->wakings.time, change = reader->switches.time;
        if (reader->has_plain && reader->plain.time < waking && reader->plain.time <= change)
            return take_plain(reader);
        if (waking <= change && waking != UINT64_MAX) {
            room->number = KT_EVENT_WAKING;
            if (take_compact(reader, &reader->wakings, room))
                return room;
        } else if (change == UINT64_MAX) {
            return NULL;
        } else if (take_compact(reader, &reader->switches, room)) {
            room->number = KT_EVENT_SWITCH;
            reader->running = room->task;
            return room;
        }
    }
}

void kt_bundle_reader_free(struct kt_bundle_reader *reader)
{
    free(reader->comms.items);
}

/* A varint's last byte is the only one without the top bit, so the last of a row is found from the end. */
static uint64_t last_number(struct kt_span compact, uint32_t number)
{
    struct kt_pb_field field = kt_pb_find(compact, number);
    const char *end = field.bytes.data + field.bytes.size, *at = end - (field.bytes.size > 0);
    while (at > field.bytes.data && at[-1] & 0x80)
        at--;
    kt_pb_parse_varint(at, end, &field.value);
    return field.value;
}

struct kt_compact_summary kt_summarise_compact(struct kt_span compact)
{
    struct kt_compact_summary summary = {.first = UINT64_MAX, .running = KT_UNKNOWN_TASK};
    struct kt_compact_list list;
    for (int is_switch = 0; is_switch < 2; is_switch++) {
        begin_list(&list, compact, is_switch ? switch_columns : waking_columns);
        summary.first = KT_MIN(summary.first, list.time);
        summary.has_switch = list.time != UINT64_MAX;
        for (; list.time != UINT64_MAX; advance(&list), summary.count++)
            summary.last = KT_MAX(summary.last, list.time);
    }
    if (!summary.has_switch)
        return summary;
    summary.running.pid = (int32_t)last_number(compact, switch_columns[KT_COLUMN_PID]);
    summary.running.priority = (int32_t)last_number(compact, switch_columns[KT_COLUMN_PRIORITY]);
    uint64_t comm = last_number(compact, switch_columns[KT_COLUMN_COMM]);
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

void kt_put_as_plain(const struct kt_bundle_event *event, struct kt_buffer *out)
{
    kt_pb_number(out, KT_EVENT_TIME, event->time);
    kt_pb_number(out, KT_EVENT_PID, (uint32_t)event->pid);
    if (event->flags)
        kt_pb_number(out, KT_EVENT_FLAGS, event->flags);
    size_t start = kt_pb_begin(out, event->number);
    if (event->number == KT_EVENT_SWITCH) {
        put_task(&event->prev, PREV_COMM, out);
        kt_pb_number(out, PREV_STATE, event->value);
        put_task(&event->task, NEXT_COMM, out);
    } else {
        put_task(&event->task, WOKEN_COMM, out);
        kt_pb_number(out, WOKEN_CPU, event->value);
    }
    kt_pb_end(out, start);
}

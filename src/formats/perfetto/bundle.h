/*
 * An FtraceEventBundle holds some consecutive events of one CPU, in up to three lists: plain events, and the
 * compact forms of sched_switch and sched_waking. This merges them by time. The compact forms leave out the
 * task that was running, so that is followed here, from the last switch of the bundle before.
 */
#ifndef KT_PERFETTO_BUNDLE_H
#define KT_PERFETTO_BUNDLE_H

#include "base/error.h"
#include "base/protobuf.h"

#define KT_COMM_SIZE 16

enum {
    KT_BUNDLE_CPU = 1,
    KT_BUNDLE_EVENT,
    KT_BUNDLE_LOST,
    KT_BUNDLE_COMPACT,
    KT_BUNDLE_CLOCK,
    KT_BUNDLE_CLOCK_TIME,
    KT_BUNDLE_BOOT_TIME,
    KT_BUNDLE_ERROR,
    KT_BUNDLE_LAST_READ,
    KT_BUNDLE_PREVIOUS_END,
    KT_BUNDLE_DESCRIPTOR,
    /* Ours, from the range that Perfetto leaves unused. */
    KT_BUNDLE_LOST_COUNT = 900,
};

/* An FtraceEvent's fields. All but the first three are types of event. */
enum {
    KT_EVENT_TIME = 1,
    KT_EVENT_PID = 2,
    KT_EVENT_FLAGS = 5,
    KT_EVENT_PRINT = 3,
    KT_EVENT_SWITCH = 4,
    KT_EVENT_WAKING = 20,
    KT_EVENT_NEW_TASK = 235,
    KT_EVENT_RENAME = 236,
    KT_EVENT_GENERIC = 327,
    KT_EVENT_SET_PRIORITY = 353,
    /* From here on, the recorder hands out the numbers. */
    KT_EVENT_BUILT_IN_LIMIT = 1024,
};

struct kt_bundle_task {
    char comm[KT_COMM_SIZE];
    int32_t pid, priority;
};

#define KT_UNKNOWN_TASK ((struct kt_bundle_task){"", -1, INT32_MIN})

struct kt_bundle_event {
    uint64_t time;
    int32_t pid; /* -1 if it is not known */
    uint8_t flags;
    bool is_compact;
    uint32_t number;
    struct kt_span payload, whole; /* of a plain one */
    /* Of a compact one. */
    struct kt_bundle_task prev, task;
    uint64_t value; /* prev_state or target_cpu */
};

enum {
    KT_COLUMN_TIME,
    KT_COLUMN_VALUE,
    KT_COLUMN_PID,
    KT_COLUMN_PRIORITY,
    KT_COLUMN_COMM,
    KT_COLUMN_FLAGS,
    KT_COLUMN_COUNT
};

struct kt_compact_list {
    struct kt_pb_numbers columns[KT_COLUMN_COUNT];
    uint64_t time; /* of the next, or UINT64_MAX */
};

/* A zeroed struct is ready. It can read one bundle after another. */
struct kt_bundle_reader {
    struct kt_span rest;
    struct kt_bundle_event plain; /* the next, if `has_plain` */
    bool has_plain, has_compact_switches, is_damaged;
    struct kt_compact_list switches, wakings;
    KT_VECTOR(struct kt_bundle_task) comms;
    struct kt_bundle_task running;
    struct kt_span last_switch; /* a plain one, which `running` has yet to follow */
};

/* False if it is not one. */
KT_HOT_INLINE bool kt_parse_ftrace_event(struct kt_span bytes, struct kt_bundle_event *event)
{
    const char *at = bytes.data, *end = at + bytes.size;
    uint64_t pid = 0;
    event->whole = bytes;
    event->time = event->number = event->flags = 0;
    event->is_compact = false;
    /* Recorders write these two first. */
    if (KT_LIKELY(at < end && *at == KT_EVENT_TIME << 3) &&
        !(at = kt_pb_parse_varint(at + 1, end, &event->time)))
        return false;
    if (KT_LIKELY(at < end && *at == KT_EVENT_PID << 3) && !(at = kt_pb_parse_varint(at + 1, end, &pid)))
        return false;
    bytes = (struct kt_span){at, (size_t)(end - at)};
    for (struct kt_pb_field field; kt_pb_next(&bytes, &field);) {
        if (KT_LIKELY(field.kind == KT_WIRE_SIZED)) {
            event->number = field.number;
            event->payload = field.bytes;
        } else if (field.number == KT_EVENT_TIME) {
            event->time = field.value;
        } else if (field.number == KT_EVENT_PID) {
            pid = field.value;
        } else if (field.number == KT_EVENT_FLAGS) {
            event->flags = (uint8_t)field.value;
        }
    }
    event->pid = (int32_t)pid;
    return !bytes.size && event->time <= INT64_MAX;
}

/* `compact` is the bundle's field of that name, which may be empty. `reader->running` is left as it is. */
kt_error *kt_bundle_begin(struct kt_bundle_reader *reader, struct kt_span bundle, struct kt_span compact);
/* The next event, until the next call; NULL at the end. Damaged ones are skipped, and set `is_damaged`. */
const struct kt_bundle_event *kt_bundle_next(struct kt_bundle_reader *reader, struct kt_bundle_event *room);
/* The task that runs after the events so far. */
struct kt_bundle_task *kt_bundle_running(struct kt_bundle_reader *reader);
void kt_bundle_reader_free(struct kt_bundle_reader *reader);

/* Without merging: the count of the compact events and the range of their times, and the last task switched
 * in. */
struct kt_compact_summary {
    uint64_t count, first, last;
    bool has_switch;
    struct kt_bundle_task running;
};
struct kt_compact_summary kt_summarise_compact(struct kt_span compact);

/* Appends a compact event as a plain FtraceEvent's fields. */
void kt_put_as_plain(const struct kt_bundle_event *event, struct kt_buffer *out);

#endif

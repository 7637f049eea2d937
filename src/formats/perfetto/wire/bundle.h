/*
 * An FtraceEventBundle holds some consecutive events of one CPU, in up to three lists: plain events, and the
 * compact forms of sched_switch and sched_waking. This merges them by time. The compact forms leave out the
 * task that was running, so that is followed here, from the last switch of the bundle before.
 */
#ifndef KT_PERFETTO_WIRE_BUNDLE_H
#define KT_PERFETTO_WIRE_BUNDLE_H

#include "base/error.h"
#include "base/protobuf.h"
#include "model/perfetto_fields.h"

#define KT_COMM_SIZE 16
#define KT_EVENTS_AT_ONCE 64

struct kt_bundle_task {
    char comm[KT_COMM_SIZE];
    int32_t pid, priority;
};

#define KT_UNKNOWN_TASK ((struct kt_bundle_task){"", -1, INT32_MIN})

struct kt_compact_event {
    uint64_t time;
    uint64_t value; /* prev_state or target_cpu */
    int32_t pid, priority;
    uint32_t comm; /* a place among the reader's */
    uint32_t flags;
};

struct kt_bundle_event {
    uint64_t time;
    int32_t pid; /* -1 if it is not known */
    uint32_t number;
    uint8_t flags;
    struct kt_span payload;                 /* of a plain one */
    const struct kt_compact_event *compact; /* or NULL */
};

/* It ends with an event at UINT64_MAX. */
struct kt_compact_list {
    KT_VECTOR(struct kt_compact_event) events;
    const struct kt_compact_event *next;
};

/* A zeroed struct is ready. It can read one bundle after another. */
struct kt_bundle_reader {
    const char *at, *end;
    struct kt_bundle_event plain[KT_EVENTS_AT_ONCE]; /* after the bundle's last, one at UINT64_MAX */
    size_t plain_taken, plain_count;
    bool is_damaged;
    struct kt_compact_list switches, wakings;
    KT_VECTOR(struct kt_bundle_task) comms;
    struct kt_bundle_task running, prev; /* the second is the task that the last compact switch took off */
    struct kt_span last_switch;          /* a plain one, which `running` has yet to follow */
};

/* Takes one field off the front of a bundle. If that is no event, `event->number` is 0. NULL at damage. */
const char *kt_parse_bundle_field(const char *at, const char *end, struct kt_bundle_event *event,
                                  bool *is_damaged);

/*
 * Takes up to KT_EVENTS_AT_ONCE events that are laid out as recorders write them, and returns how many. The
 * bundle must lie in a struct kt_buffer, as this reads into the slack and checks the lengths afterwards.
 */
size_t kt_parse_usual_events(const char **at, const char *end, struct kt_bundle_event *events);

/* `compact` is the bundle's field of that name, which may be empty. `reader->running` is left as it is. */
kt_error *kt_bundle_begin(struct kt_bundle_reader *reader, struct kt_span bundle, struct kt_span compact);
/* The task that runs after the events so far. */
struct kt_bundle_task *kt_bundle_running(struct kt_bundle_reader *reader);
void kt_bundle_parse_more(struct kt_bundle_reader *reader);
void kt_bundle_follow(struct kt_bundle_reader *reader, const struct kt_bundle_event *plain);
void kt_bundle_reader_free(struct kt_bundle_reader *reader);

/* False at the end. Damaged events are skipped, and set `is_damaged`. */
KT_HOT_INLINE bool kt_bundle_next(struct kt_bundle_reader *reader, struct kt_bundle_event *event)
{
    if (KT_UNLIKELY(reader->plain_taken == reader->plain_count))
        kt_bundle_parse_more(reader);
    const struct kt_bundle_event *plain = &reader->plain[reader->plain_taken];
    const struct kt_compact_event *waking = reader->wakings.next, *change = reader->switches.next;
    if (plain->time < waking->time && plain->time <= change->time) {
        *event = (struct kt_bundle_event){
            plain->time, plain->pid, plain->number, plain->flags, {plain->payload.data, plain->payload.size},
            NULL};
        if (event->number == KT_EVENT_SWITCH)
            reader->last_switch = event->payload;
        else if (KT_UNLIKELY(event->number == KT_EVENT_RENAME || event->number == KT_EVENT_SET_PRIORITY ||
                             (reader->running.pid < 0 && change->time != UINT64_MAX)))
            kt_bundle_follow(reader, plain);
        reader->plain_taken++;
        return true;
    }
    bool is_switch = change->time < waking->time;
    const struct kt_compact_event *next = is_switch ? change : waking;
    if (next->time == UINT64_MAX)
        return false;
    struct kt_bundle_task *running =
        KT_UNLIKELY(reader->last_switch.data) ? kt_bundle_running(reader) : &reader->running;
    *event = (struct kt_bundle_event){
        next->time,           running->pid, is_switch ? KT_EVENT_SWITCH : KT_EVENT_WAKING,
        (uint8_t)next->flags, {0},          next};
    reader->wakings.next += !is_switch;
    if (is_switch) {
        reader->switches.next++;
        reader->prev = *running;
        memcpy(running->comm, reader->comms.items[next->comm].comm, KT_COMM_SIZE);
        running->pid = next->pid;
        running->priority = next->priority;
    }
    return true;
}

/* Goes through a whole bundle, for the task that runs at its end. */
kt_error *kt_bundle_skip(struct kt_bundle_reader *reader, struct kt_span bundle, struct kt_span compact);

/* Without merging: the count of the compact events and the range of their times, and the last task switched
 * in. */
struct kt_compact_summary {
    uint64_t count, first, last, last_switch;
    bool has_switch;
    struct kt_bundle_task running;
};
struct kt_compact_summary kt_summarise_compact(struct kt_span compact);

/* Appends the reader's last event as a plain FtraceEvent's fields. */
void kt_put_as_plain(const struct kt_bundle_reader *reader, const struct kt_bundle_event *event,
                     struct kt_buffer *out);

#endif

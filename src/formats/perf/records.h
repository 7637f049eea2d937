/*
 * The records of perf.data, as in the kernel's include/uapi/linux/perf_event.h and perf's own event.h.
 *
 * A record does not describe itself. Its layout depends on the attribute (perf_event_attr) of the event that
 * wrote it, and the id that says which that is lies at the same place in all records of a file. So each
 * attribute is turned once into the offsets of its fixed fields.
 */
#ifndef KT_PERF_RECORDS_H
#define KT_PERF_RECORDS_H

#include "base/error.h"
#include "base/map.h"
#include "model/type.h"

#define KT_PERF_HEADER_SIZE 8
#define KT_PERF_CPU_LIMIT 8192

enum {
    KT_PERF_MMAP = 1,
    KT_PERF_LOST,
    KT_PERF_COMM,
    KT_PERF_EXIT,
    KT_PERF_THROTTLE,
    KT_PERF_UNTHROTTLE,
    KT_PERF_FORK,
    KT_PERF_SAMPLE = 9,
    KT_PERF_MMAP2,
    KT_PERF_LOST_SAMPLES = 13,
    KT_PERF_SWITCH,
    KT_PERF_SWITCH_CPU_WIDE,
    KT_PERF_KSYMBOL = 17,
    KT_PERF_CALLCHAIN_DEFERRED = 22,
    /* The recorder's own. */
    KT_PERF_HEADER_ATTR = 64,
    KT_PERF_TRACING_DATA = 66,
    KT_PERF_BUILD_ID,
    KT_PERF_FINISHED_ROUND,
    KT_PERF_ID_INDEX,
    KT_PERF_AUXTRACE = 71,
    KT_PERF_THREAD_MAP = 73,
    KT_PERF_EVENT_UPDATE = 78,
    KT_PERF_HEADER_FEATURE = 80,
    KT_PERF_COMPRESSED,
    KT_PERF_FINISHED_INIT,
    KT_PERF_COMPRESSED2,
    /* Android's simpleperf. These use `misc` as the high half of their size. */
    KT_SIMPLEPERF_FIRST = 32768,
    KT_SIMPLEPERF_KALLSYMS,
    KT_SIMPLEPERF_SPLIT = 32772,
    KT_SIMPLEPERF_SPLIT_END,
    KT_SIMPLEPERF_TRACING_DATA = 32777,
    /* Ours, in a lane only: a place of damage, and then its text. */
    KT_PERF_DAMAGE = 255,
};

/* In a header's `misc`. The meaning of the high bits depends on the type. */
enum {
    KT_PERF_MODE = 7,
    KT_PERF_IN_KERNEL = 1,
    KT_PERF_IN_USER = 2,
    KT_PERF_BY_EXEC = 0x2000,
    KT_PERF_IS_MADE_UP_FORK = 0x2000,
    KT_PERF_IS_DATA = 0x2000,
    KT_PERF_SWITCHES_OUT = 0x2000,
    KT_PERF_WAS_PREEMPTED = 0x4000,
    KT_PERF_HAS_BUILD_ID = 0x4000,
    KT_PERF_HAS_BUILD_ID_SIZE = 0x8000,
    KT_PERF_DROPPED_BY_BPF = 0x8000,
};

/* In an attribute's sample_type. */
enum {
    KT_PERF_IP = 1 << 0,
    KT_PERF_TID = 1 << 1,
    KT_PERF_TIME = 1 << 2,
    KT_PERF_ADDR = 1 << 3,
    KT_PERF_READ = 1 << 4,
    KT_PERF_CALLCHAIN = 1 << 5,
    KT_PERF_ID = 1 << 6,
    KT_PERF_CPU = 1 << 7,
    KT_PERF_PERIOD = 1 << 8,
    KT_PERF_STREAM_ID = 1 << 9,
    KT_PERF_RAW = 1 << 10,
    KT_PERF_BRANCH_STACK = 1 << 11,
    KT_PERF_REGS_USER = 1 << 12,
    KT_PERF_STACK_USER = 1 << 13,
    KT_PERF_IDENTIFIER = 1 << 16,
};

enum { KT_PERF_HARDWARE, KT_PERF_SOFTWARE, KT_PERF_TRACEPOINT };
enum { KT_PERF_CPU_CLOCK, KT_PERF_TASK_CLOCK, KT_PERF_CONTEXT_SWITCHES = 3, KT_PERF_DUMMY = 9 };

/* Where fields lie: from a sample's start, or back from the end of any other record. 0 if one is absent. */
struct kt_perf_places {
    uint16_t ip, tid, time, addr, id, cpu, period;
    uint16_t size; /* of all these, with the header */
};

struct kt_perf_attr {
    uint32_t kind;
    uint64_t config, period, sample_type, read_format, branch_sample_type, user_registers;
    bool has_frequency, inherits, starts_at_exec, records_switches, has_clock;
    int32_t clock;
    struct kt_perf_places sample, trailer;
    const char *name; /* as the recorder gives it, or NULL */
    size_t id_count;

    const kt_type *type;    /* NULL for the dummy event, which has no samples */
    bool has_kernel_record; /* its payload is the sample's raw event; else we make one */
    bool has_stacks;
    bool has_twin;       /* an earlier attribute is of the same tracepoint */
    uint32_t least_size; /* of that raw event */
};

/* One for each CPU or thread on which an event was opened. */
struct kt_perf_id {
    uint32_t attr;
    int32_t cpu, tid; /* -1 for any */
    bool is_indexed;  /* else those two are not known */
};

/* What is needed of an id's samples, if they have the usual layout. Otherwise it is zeroed. */
struct kt_perf_usual_id {
    bool is_usual;
    bool is_plain; /* the raw event comes right after the fixed fields, and needs nothing more */
    uint16_t type, config, least_size;
};

/* Events that are recorded together have one layout, and ids that the kernel counted up. */
struct kt_perf_usual {
    struct kt_perf_places places;         /* with a time and a tid */
    uint64_t first_id, id_mask, id_count; /* the mask is 0 if samples have no id */
    const struct kt_perf_usual_id *by_id;
};

struct kt_perf_attrs {
    bool big_endian;
    struct kt_perf_usual usual;
    KT_VECTOR(struct kt_perf_attr) list;
    KT_VECTOR(struct kt_perf_id) ids;
    struct kt_map id_numbers; /* places in `ids` */
};

struct kt_perf_record {
    uint32_t type;
    uint16_t misc;
    uint32_t size; /* with the header */
};

/* Who wrote a record, when and where. */
struct kt_perf_origin {
    const struct kt_perf_attr *attr;
    int64_t time; /* 0 if it does not say */
    int32_t cpu;  /* -1 likewise */
};

KT_HOT_INLINE struct kt_perf_record kt_perf_record_at(const char *at, bool big_endian)
{
    struct kt_perf_record record = {kt_load32(at, big_endian), kt_load16(at + 4, big_endian),
                                    kt_load16(at + 6, big_endian)};
    if (KT_UNLIKELY(record.type >= KT_SIMPLEPERF_FIRST))
        record.size |= (uint32_t)record.misc << 16;
    return record;
}

KT_HOT_INLINE const struct kt_perf_id *kt_perf_find_id(const struct kt_perf_attrs *attrs, uint64_t id)
{
    const struct kt_map_slot *slot = kt_map_find(&attrs->id_numbers, id);
    return slot ? &attrs->ids.items[slot->number] : NULL;
}

/* `at` is that of a sample with at least the usual size. NULL if its id is not among those. */
KT_HOT_INLINE const struct kt_perf_usual_id *kt_perf_find_usual(const struct kt_perf_usual *usual,
                                                                const char *at, bool big_endian)
{
    uint64_t place = (kt_load64(at + usual->places.id, big_endian) - usual->first_id) & usual->id_mask;
    return KT_LIKELY(place < usual->id_count) ? &usual->by_id[place] : NULL;
}

/* False unless the sample is of a known event, and holds that event's fixed fields. */
KT_HOT_INLINE bool kt_perf_sample_origin(const struct kt_perf_attrs *attrs, const char *at, uint32_t size,
                                         bool big_endian, struct kt_perf_origin *origin)
{
    const struct kt_perf_attr *attr = attrs->list.items;
    const struct kt_perf_id *id = NULL;
    if (attr->sample.id && attr->sample.id < size)
        id = kt_perf_find_id(attrs, kt_load64(at + attr->sample.id, big_endian));
    if (KT_UNLIKELY(!id && attrs->list.count > 1))
        return false;
    attr += id ? id->attr : 0;
    if (KT_UNLIKELY(size < attr->sample.size))
        return false;
    origin->attr = attr;
    origin->time = attr->sample.time ? (int64_t)kt_load64(at + attr->sample.time, big_endian) : 0;
    origin->cpu = attr->sample.cpu ? (int32_t)kt_load32(at + attr->sample.cpu, big_endian)
                  : id             ? id->cpu
                                   : -1;
    return (uint32_t)origin->cpu + 1 <= KT_PERF_CPU_LIMIT;
}

/* For the kernel's other records. What their trailer does not say is left unknown. */
struct kt_perf_origin kt_perf_trailer_origin(const struct kt_perf_attrs *attrs, struct kt_span record);
/* The least that a record of this type holds, header included. */
uint32_t kt_perf_least_size(uint32_t type);

/* Takes a whole record off the front. False at the end, or if what is left is no record. */
KT_HOT_INLINE bool kt_perf_next_record(struct kt_span *rest, bool big_endian, struct kt_perf_record *record,
                                       struct kt_span *bytes)
{
    if (rest->size < KT_PERF_HEADER_SIZE)
        return false;
    *record = kt_perf_record_at(rest->data, big_endian);
    if (KT_UNLIKELY(record->size < KT_PERF_HEADER_SIZE || record->size > rest->size) ||
        (record->type != KT_PERF_SAMPLE && record->size < kt_perf_least_size(record->type)))
        return false;
    *bytes = (struct kt_span){rest->data, record->size};
    *rest = (struct kt_span){rest->data + record->size, rest->size - record->size};
    return true;
}

/* The parts of a sample that follow its fixed fields. Those that it lacks are empty. */
struct kt_perf_tail {
    struct kt_span chain, raw, registers, stack;
    uint64_t register_abi; /* 1 for a 32-bit task, 2 for a 64-bit one */
};

/* False if their sizes do not agree with the sample's. */
bool kt_perf_parse_tail(const struct kt_perf_attr *attr, struct kt_span sample, bool big_endian,
                        struct kt_perf_tail *tail);

kt_error *kt_perf_add_attr(struct kt_perf_attrs *attrs, struct kt_span bytes, struct kt_span ids);
void kt_perf_attrs_free(struct kt_perf_attrs *attrs);

#endif

#include "formats/perf/scan.h"

/* Room for the types that the kernel, perf and simpleperf have yet to add. */
#define LAST_KERNEL_TYPE 40
#define LAST_RECORDER_TYPE 110
#define LAST_SIMPLEPERF_TYPE (KT_SIMPLEPERF_FIRST + 32)
/* So many good records in a row are taken for a record's start. */
#define CHAIN_LENGTH 4
/* A chunk can end only between runs. */
#define RUN_LIMIT (16 * KT_KIB)
#define PID_CHECK_STEP 64
#define NO_RUN SIZE_MAX

static const char cut_short[] = "the records end inside one";

struct scan {
    const struct kt_perf *perf;
    struct kt_file_block *block;
    struct kt_perf_findings *found;
    size_t open_run; /* of events */
};

bool kt_perf_is_header(struct kt_perf_record record)
{
    bool is_known = (record.type && record.type <= LAST_KERNEL_TYPE && record.size % 8 == 0) ||
                    (record.type >= KT_PERF_HEADER_ATTR && record.type <= LAST_RECORDER_TYPE) ||
                    (record.type >= KT_SIMPLEPERF_FIRST && record.type <= LAST_SIMPLEPERF_TYPE);
    return is_known && record.size >= kt_perf_least_size(record.type);
}

uint64_t kt_perf_whole_size(struct kt_perf_record record, const char *at, bool big_endian)
{
    /* Old versions of simpleperf have the tracing data inside the record. */
    if (record.type == KT_PERF_TRACING_DATA && record.size <= 16)
        return (uint64_t)record.size + kt_load32(at + KT_PERF_HEADER_SIZE, big_endian);
    if (record.type == KT_PERF_AUXTRACE)
        return record.size + KT_MIN(kt_load64(at + KT_PERF_HEADER_SIZE, big_endian), UINT64_MAX / 4);
    return record.size;
}

/* Why no record starts here, or NULL. If one does, it is at hand, but for what lies outside its size. */
static const char *check_record(const struct scan *scan, uint64_t at, uint64_t *size)
{
    struct kt_file_block *block = scan->block;
    bool big_endian = scan->perf->attrs.big_endian;
    struct kt_perf_origin origin;
    if (!kt_file_block_reaches(block, at + KT_PERF_HEADER_SIZE))
        return cut_short;
    struct kt_perf_record record = kt_perf_record_at(block->bytes.data + at, big_endian);
    if (!kt_perf_is_header(record))
        return "a record's header has an impossible type or size";
    /* Those can be huge, and are read with the header if at all. */
    if (record.type < KT_SIMPLEPERF_FIRST && !kt_file_block_reaches(block, at + record.size))
        return cut_short;
    if (record.type == KT_PERF_SAMPLE &&
        !kt_perf_sample_origin(&scan->perf->attrs, block->bytes.data + at, record.size, big_endian, &origin))
        return "a sample is too short, or is of no known event or CPU";
    *size = kt_perf_whole_size(record, block->bytes.data + at, big_endian);
    return *size <= block->available - at ? NULL : cut_short;
}

static bool starts_chain(const struct scan *scan, uint64_t at)
{
    for (unsigned count = 0; count < CHAIN_LENGTH && at < scan->block->available; count++) {
        uint64_t size;
        const char *problem = check_record(scan, at, &size);
        if (problem)
            return problem == cut_short && count > 1;
        at += size;
        if (size > UINT16_MAX)
            return false;
    }
    return true;
}

/* After a COMPRESSED record nothing is aligned. */
static size_t search(const struct scan *scan, size_t at)
{
    while (at < scan->block->size && !starts_chain(scan, at))
        at++;
    scan->block->searches = at >= scan->block->size;
    return at;
}

static kt_error *add_run(struct scan *scan, enum kt_perf_run_kind kind, size_t at, size_t size)
{
    struct kt_perf_run *last =
        scan->found->runs.count ? &scan->found->runs.items[scan->found->runs.count - 1] : NULL;
    if (scan->found->runs.count && kind < KT_PERF_EVENTS_RUN && last->kind == kind &&
        last->at + last->size == at)
        last->size += size;
    else
        KT_NEED(KT_PUSH(&scan->found->runs, (struct kt_perf_run){.kind = kind, .at = at, .size = size}));
    return NULL;
}

/* Where records do not give their CPU, a step back in time shows that another buffer's have begun. */
KT_HOT_INLINE kt_error *add_event(struct scan *scan, size_t at, struct kt_perf_record record,
                                  struct kt_perf_origin origin)
{
    struct kt_perf_run *run = scan->open_run == NO_RUN ? NULL : &scan->found->runs.items[scan->open_run];
    if (KT_UNLIKELY(!run || run->cpu != origin.cpu || run->size >= RUN_LIMIT ||
                    (origin.cpu < 0 && origin.time < run->latest))) {
        scan->open_run = scan->found->runs.count;
        KT_TRY(add_run(scan, KT_PERF_EVENTS_RUN, at, 0));
        run = &scan->found->runs.items[scan->open_run];
        run->cpu = origin.cpu;
        run->earliest = run->latest = origin.time;
        run->starts_with_switch = record.type == KT_PERF_SWITCH || record.type == KT_PERF_SWITCH_CPU_WIDE;
    }
    run->size = at + record.size - run->at;
    run->earliest = KT_MIN(run->earliest, origin.time);
    run->latest = KT_MAX(run->latest, origin.time);
    return NULL;
}

/* A record with no trailer belongs with the events before it. */
static kt_error *add_other_event(struct scan *scan, size_t at, struct kt_perf_record record)
{
    struct kt_perf_origin origin = kt_perf_trailer_origin(
        &scan->perf->attrs, (struct kt_span){scan->block->bytes.data + at, record.size});
    if (!origin.time && scan->open_run != NO_RUN) {
        origin.time = scan->found->runs.items[scan->open_run].latest;
        origin.cpu = origin.cpu < 0 ? scan->found->runs.items[scan->open_run].cpu : origin.cpu;
    }
    return add_event(scan, at, record, origin);
}

/* The kernel's own say where samples were lost. At the end perf adds totals, which have no time. */
static kt_error *count_lost_samples(struct scan *scan, size_t at, struct kt_perf_record record)
{
    struct kt_span bytes = {scan->block->bytes.data + at, record.size};
    uint64_t count = kt_load64(bytes.data + KT_PERF_HEADER_SIZE, scan->perf->attrs.big_endian);
    if (record.misc & KT_PERF_DROPPED_BY_BPF)
        scan->found->counts.filtered += count;
    else if (!kt_perf_trailer_origin(&scan->perf->attrs, bytes).time)
        scan->found->counts.lost_in_all += count;
    else
        return add_other_event(scan, at, record);
    scan->open_run = NO_RUN;
    return NULL;
}

static kt_error *add_compressed(struct scan *scan, size_t at, struct kt_perf_record record)
{
    size_t start = KT_PERF_HEADER_SIZE + (record.type == KT_PERF_COMPRESSED2 ? 8 : 0),
           size = record.size - start;
    if (record.type == KT_PERF_COMPRESSED2)
        size = (size_t)KT_MIN(size, kt_load64(scan->block->bytes.data + at + KT_PERF_HEADER_SIZE,
                                              scan->perf->attrs.big_endian));
    scan->found->counts.is_compressed = true;
    return add_run(scan, KT_PERF_COMPRESSED_RUN, at + start, size);
}

static kt_error *note_record(struct scan *scan, size_t at, uint64_t whole_size)
{
    const char *bytes = scan->block->bytes.data + at;
    struct kt_perf_counts *counts = &scan->found->counts;
    struct kt_perf_record record = kt_perf_record_at(bytes, scan->perf->attrs.big_endian);
    if (record.type >= KT_PERF_HEADER_ATTR && record.type != KT_PERF_FINISHED_ROUND)
        scan->open_run = NO_RUN;
    switch (record.type) {
    case KT_PERF_COMM:
        if (record.misc & KT_PERF_BY_EXEC)
            KT_TRY(add_run(scan, KT_PERF_MAPPINGS_RUN, at, record.size));
        return add_run(scan, KT_PERF_TASKS_RUN, at, record.size);
    case KT_PERF_FORK:
        KT_TRY(add_run(scan, KT_PERF_MAPPINGS_RUN, at, record.size));
        return add_run(scan, KT_PERF_TASKS_RUN, at, record.size);
    case KT_PERF_MMAP:
    case KT_PERF_MMAP2:
    case KT_PERF_KSYMBOL:
    case KT_PERF_BUILD_ID:
        return add_run(scan, KT_PERF_MAPPINGS_RUN, at, record.size);
    case KT_PERF_CALLCHAIN_DEFERRED:
        return add_run(scan, KT_PERF_DEFERRED_RUN, at, record.size);
    case KT_PERF_LOST:
        counts->lost += kt_load64(bytes + KT_PERF_HEADER_SIZE + 8, scan->perf->attrs.big_endian);
        return add_other_event(scan, at, record);
    case KT_PERF_LOST_SAMPLES:
        return count_lost_samples(scan, at, record);
    case KT_PERF_SWITCH:
    case KT_PERF_SWITCH_CPU_WIDE:
        counts->switch_records++;
        return add_other_event(scan, at, record);
    case KT_PERF_THROTTLE:
        counts->throttles++;
        return add_other_event(scan, at, record);
    case KT_PERF_COMPRESSED:
    case KT_PERF_COMPRESSED2:
        return add_compressed(scan, at, record);
    case KT_PERF_AUXTRACE:
        counts->aux_bytes += whole_size - record.size;
        return NULL;
    default:
        return NULL;
    }
}

/* perf gives pids as its own namespace has them, and the kernel's events do not. */
static void check_pid(struct scan *scan, const struct kt_perf_attr *attr, struct kt_span sample)
{
    const struct kt_perf *perf = scan->perf;
    bool big_endian = perf->attrs.big_endian;
    uint32_t pid_at = kt_ftrace_of(perf->source)->pid_at;
    struct kt_perf_tail tail;
    if (!attr->has_kernel_record || !attr->sample.tid ||
        !kt_perf_parse_tail(attr, sample, big_endian, &tail) || tail.raw.size < pid_at + 4)
        return;
    int32_t tid = (int32_t)kt_load32(sample.data + attr->sample.tid + 4, big_endian);
    scan->found->counts.checked_pids++;
    scan->found->counts.foreign_pids +=
        tid >= 0 && tid != (int32_t)kt_load32(tail.raw.data + pid_at, big_endian);
}

/* Takes up to `most` usual samples that go on with the open run, which ends at `*place`. Returns how many. */
KT_HOT_INLINE unsigned extend_run(struct scan *scan, size_t *place, unsigned most, bool big_endian)
{
    const struct kt_perf_usual usual = scan->perf->attrs.usual;
    struct kt_perf_run *run = &scan->found->runs.items[scan->open_run];
    const char *bytes = scan->block->bytes.data;
    size_t at = *place, end = scan->block->bytes.size;
    size_t limit =
        KT_MIN(KT_MIN(scan->block->size, run->at + RUN_LIMIT), end - KT_MIN(end, usual.places.size));
    int64_t earliest = run->earliest, latest = run->latest;
    unsigned count = 0;
    if (!usual.places.cpu || run->cpu < 0)
        return 0;
    for (uint32_t cpu = (uint32_t)run->cpu; count < most && at < limit; count++) {
        const char *sample = bytes + at;
        size_t size = kt_load16(sample + 6, big_endian);
        const struct kt_perf_usual_id *id = kt_perf_find_usual(&usual, sample, big_endian);
        if (KT_UNLIKELY(kt_load32(sample, big_endian) != KT_PERF_SAMPLE || size % 8 ||
                        size < usual.places.size || at + size > end || !id || !id->is_usual ||
                        kt_load32(sample + usual.places.cpu, big_endian) != cpu))
            break;
        kt_prefetch(sample, 1024);
        kt_prefetch(sample, 1024 + 64);
        int64_t time = (int64_t)kt_load64(sample + usual.places.time, big_endian);
        earliest = KT_MIN(earliest, time);
        latest = KT_MAX(latest, time);
        at += size;
    }
    run->earliest = earliest;
    run->latest = latest;
    run->size = at - run->at;
    *place = at;
    return count;
}

/* Takes samples that are whole and sound, which is nearly all there is, and stops at anything else. */
KT_HOT_INLINE kt_error *scan_samples(struct scan *scan, size_t *place, bool big_endian)
{
    const struct kt_perf_attrs *attrs = &scan->perf->attrs;
    const char *bytes = scan->block->bytes.data;
    size_t at = *place, limit = scan->block->size, end = scan->block->bytes.size;
    for (unsigned count = 0; at < limit && at + KT_PERF_HEADER_SIZE <= end; count++) {
        struct kt_perf_record record = {kt_load32(bytes + at, big_endian), 0,
                                        kt_load16(bytes + at + 6, big_endian)};
        struct kt_perf_origin origin;
        if (KT_UNLIKELY(record.type != KT_PERF_SAMPLE || record.size % 8 || at + record.size > end ||
                        !kt_perf_sample_origin(attrs, bytes + at, record.size, big_endian, &origin)))
            break;
        kt_prefetch(bytes + at, 1024);
        kt_prefetch(bytes + at, 1024 + 64);
        if (KT_UNLIKELY(count % PID_CHECK_STEP == 0))
            check_pid(scan, origin.attr, (struct kt_span){bytes + at, record.size});
        KT_TRY(add_event(scan, at, record, origin));
        at += record.size;
        count += extend_run(scan, &at, PID_CHECK_STEP - 1 - count % PID_CHECK_STEP, big_endian);
    }
    *place = at;
    return NULL;
}

kt_error *kt_perf_scan(struct kt_file_block *block, const void *perf)
{
    struct scan scan = {perf, block, block->findings, NO_RUN};
    scan.found->runs.count = 0;
    scan.found->counts = (struct kt_perf_counts){0};
    size_t at = block->searches ? search(&scan, 0) : 0;
    for (block->first = block->next = at; block->next < block->size;) {
        uint64_t size = 0;
        at = (size_t)block->next;
        KT_TRY(scan.perf->attrs.big_endian ? scan_samples(&scan, &at, true)
                                           : scan_samples(&scan, &at, false));
        if ((block->next = at) >= block->size)
            break;
        const char *problem = check_record(&scan, at, &size);
        if (problem == cut_short && !block->file)
            break;
        if (problem) {
            scan.open_run = NO_RUN;
            block->next = search(&scan, at + 1);
            KT_TRY(add_run(&scan, KT_PERF_DAMAGED_RUN, at, 0));
            scan.found->runs.items[scan.found->runs.count - 1].problem = problem;
        } else if (kt_load32(block->bytes.data + at, scan.perf->attrs.big_endian) != KT_PERF_SAMPLE) {
            KT_TRY(note_record(&scan, at, size));
            block->next = at + size;
        }
    }
    return NULL;
}

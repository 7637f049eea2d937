/* Turns a chunk's records into rows. Payloads that we make, and contexts, are appended to the chunk's bytes.
 */
#include "base/writer.h"
#include "formats/ftrace/made_formats.h"
#include "formats/perf/symbols.h"

#define UNKNOWN_TASK (-1)
#define UNKNOWN_PRIORITY INT32_MIN
#define NAME_SIZE 16
#define USUAL_SAMPLE_SIZE 64

struct decoder {
    struct kt_perf *perf;
    struct kt_batch *batch;
    struct kt_scratch *scratch;
    uint32_t lane;
    size_t end; /* of the records, in the batch's bytes */
    bool has_switch_records;
    const struct kt_perf_attr *last_attr;
};

/* The batch has room for it. */
KT_HOT_INLINE void add_row(struct decoder *decoder, const struct kt_perf_origin *origin, const kt_type *type,
                           size_t at, size_t size, int32_t pid)
{
    struct kt_batch *batch = decoder->batch;
    size_t row = batch->count++;
    batch->time[row] = origin->time;
    batch->offset[row] = (uint32_t)at;
    batch->size[row] = (uint32_t)size;
    batch->pid[row] = pid;
    batch->type[row] = (uint16_t)type->index;
    if (batch->mixes_streams)
        batch->stream[row] = decoder->perf->stream_of_cpu[origin->cpu + 1];
}

static kt_error *add_loss(struct decoder *decoder, const struct kt_perf_origin *origin, uint64_t count)
{
    struct kt_batch *batch = decoder->batch;
    int64_t time = origin->time || !batch->count ? origin->time : batch->time[batch->count - 1];
    KT_TRY(kt_batch_add_loss(batch, time, count > INT64_MAX ? -1 : (int64_t)count));
    if (batch->mixes_streams)
        batch->stream[batch->count - 1] = decoder->perf->stream_of_cpu[origin->cpu + 1];
    return NULL;
}

static kt_error *add_bad_sample(struct decoder *decoder, const struct kt_perf_origin *origin,
                                const char *problem)
{
    return kt_batch_add_damage(decoder->batch, decoder->perf->source->input.name,
                               "CPU %d, at time %" PRId64 ".%09" PRIu64 ": %s; skipped it", origin->cpu,
                               origin->time / KT_NS_PER_SECOND, kt_magnitude(origin->time) % KT_NS_PER_SECOND,
                               problem);
}

/* Zeroed but for its header. `word` is for the place before it. NULL if memory ran out. */
static char *begin_payload(struct decoder *decoder, const kt_type *type, size_t size, int32_t pid,
                           int32_t word)
{
    struct kt_buffer *bytes = &decoder->batch->bytes;
    bool big_endian = decoder->perf->attrs.big_endian;
    char *at = kt_buffer_reserve(bytes, 4 + size);
    if (!at)
        return NULL;
    bytes->size += 4 + size;
    at = memset(mempcpy(at, &word, 4), 0, size);
    kt_store(at + KT_COMMON_TYPE_AT, type->native_id, 2, big_endian);
    kt_store(at + KT_COMMON_PID_AT, (uint32_t)pid, 4, big_endian);
    return at;
}

static uint64_t period_of(const struct kt_perf_attr *attr, const char *sample, bool big_endian)
{
    if (attr->sample.period)
        return kt_load64(sample + attr->sample.period, big_endian);
    if (!attr->has_frequency)
        return attr->period;
    return attr->type->fact.fields[KT_DURATION] && attr->period ? KT_NS_PER_SECOND / attr->period : 0;
}

static kt_error *add_made_sample(struct decoder *decoder, const struct kt_perf_origin *origin, size_t at,
                                 size_t context_at)
{
    const struct kt_perf_attr *attr = origin->attr;
    struct kt_buffer *bytes = &decoder->batch->bytes;
    bool big_endian = decoder->perf->attrs.big_endian;
    const char *task = bytes->data + at + attr->sample.tid;
    int32_t process = attr->sample.tid ? (int32_t)kt_load32(task, big_endian) : UNKNOWN_TASK;
    int32_t pid = attr->sample.tid ? (int32_t)kt_load32(task + 4, big_endian) : UNKNOWN_TASK;
    size_t payload_at = bytes->size + 4;
    char *payload = begin_payload(decoder, attr->type, KT_PERF_SAMPLE_SIZE, pid,
                                  attr->has_stacks ? (int32_t)(context_at - payload_at) : process);
    KT_NEED(payload);
    const char *sample = bytes->data + at;
    kt_store(payload + KT_PERF_PERIOD_AT, period_of(attr, sample, big_endian), 8, big_endian);
    if (attr->sample.ip)
        memcpy(payload + KT_PERF_IP_AT, sample + attr->sample.ip, 8);
    if (attr->sample.addr)
        memcpy(payload + KT_PERF_ADDR_AT, sample + attr->sample.addr, 8);
    payload[KT_PERF_MODE_AT] = (char)(kt_load16(sample + 4, big_endian) & KT_PERF_MODE);
    add_row(decoder, origin, attr->type, payload_at, KT_PERF_SAMPLE_SIZE, pid);
    return NULL;
}

/* A tracepoint that was asked for twice gives each event twice. */
static bool repeats_last_row(const struct decoder *decoder, const struct kt_perf_attr *attr,
                             struct kt_span raw)
{
    const struct kt_batch *batch = decoder->batch;
    size_t row = batch->count - 1;
    return batch->count && decoder->last_attr != attr && batch->type[row] == attr->type->index &&
           kt_span_equal(raw, (struct kt_span){batch->bytes.data + batch->offset[row], batch->size[row]});
}

static void add_kernel_record(struct decoder *decoder, const struct kt_perf_origin *origin, size_t sample_at,
                              size_t at, size_t size, size_t context_at, bool big_endian)
{
    const struct kt_perf_attr *attr = origin->attr;
    char *bytes = decoder->batch->bytes.data;
    int32_t word = attr->has_stacks   ? (int32_t)(context_at - at)
                   : attr->sample.tid ? (int32_t)kt_load32(bytes + sample_at + attr->sample.tid, big_endian)
                                      : UNKNOWN_TASK;
    /* Over the raw event's size. */
    memcpy(bytes + at - 4, &word, 4);
    add_row(decoder, origin, attr->type, at, size,
            (int32_t)kt_load32(bytes + at + kt_ftrace_of(decoder->perf->source)->pid_at, big_endian));
}

static kt_error *add_sample(struct decoder *decoder, size_t at, uint32_t size)
{
    struct kt_perf *perf = decoder->perf;
    struct kt_buffer *bytes = &decoder->batch->bytes;
    bool big_endian = perf->attrs.big_endian;
    struct kt_perf_origin origin = {.cpu = -1};
    struct kt_perf_tail tail;
    size_t context_at = 0;
    if (!kt_perf_sample_origin(&perf->attrs, bytes->data + at, size, big_endian, &origin) ||
        !origin.attr->type)
        return add_bad_sample(decoder, &origin, "a sample is of no known event");
    const struct kt_perf_attr *attr = origin.attr;
    if (!kt_perf_parse_tail(attr, (struct kt_span){bytes->data + at, size}, big_endian, &tail))
        return add_bad_sample(decoder, &origin, "the sizes in a sample do not add up to its own");
    if (attr->has_kernel_record &&
        (tail.raw.size < attr->least_size ||
         kt_load16(tail.raw.data + kt_ftrace_of(perf->source)->type_at, big_endian) != attr->config))
        return add_bad_sample(decoder, &origin, "a sample's raw event does not fit its format");
    if (attr->has_twin && repeats_last_row(decoder, attr, tail.raw))
        return NULL;
    decoder->last_attr = attr;
    size_t raw_at = attr->has_kernel_record ? (size_t)(tail.raw.data - bytes->data) : 0;
    if (attr->has_stacks)
        KT_TRY(kt_perf_add_context(perf, &origin, at, &tail,
                                   decoder->batch->only_counted ? NULL : decoder->scratch, bytes,
                                   &context_at));
    if (!attr->has_kernel_record)
        return add_made_sample(decoder, &origin, at, context_at);
    add_kernel_record(decoder, &origin, at, raw_at, tail.raw.size, context_at, big_endian);
    return NULL;
}

/* Takes samples that hold a raw event and nothing more, as perf sched's do, and stops at anything else. */
KT_HOT_INLINE size_t add_plain_samples(struct decoder *decoder, size_t at, bool big_endian)
{
    /* Copies stay in registers, as no store to the bytes can change them. */
    const struct kt_perf_usual usual = decoder->perf->attrs.usual;
    const struct kt_batch batch = *decoder->batch;
    const struct kt_ftrace *ftrace = kt_ftrace_of(decoder->perf->source);
    const size_t type_at = ftrace->type_at, pid_at = ftrace->pid_at, raw_at = usual.places.size + 4U,
                 end = batch.mixes_streams || !usual.id_count ? 0 : decoder->end;
    size_t row = batch.count;
    for (; at + raw_at <= end && row < batch.capacity; row++) {
        char *sample = batch.bytes.data + at, *raw = sample + raw_at;
        size_t size = kt_load16(sample + 6, big_endian), raw_size = kt_load32(raw - 4, big_endian);
        const struct kt_perf_usual_id *id = kt_perf_find_usual(&usual, sample, big_endian);
        if (KT_UNLIKELY(kt_load32(sample, big_endian) != KT_PERF_SAMPLE || at + size > end || !id ||
                        !id->is_plain || raw_at + raw_size != size || raw_size < id->least_size ||
                        kt_load16(raw + type_at, big_endian) != id->config))
            break;
        uint32_t process = kt_load32(sample + usual.places.tid, big_endian);
        kt_prefetch(sample, 1024);
        kt_prefetch(sample, 1024 + 64);
        batch.time[row] = (int64_t)kt_load64(sample + usual.places.time, big_endian);
        batch.offset[row] = (uint32_t)(at + raw_at);
        batch.size[row] = (uint32_t)raw_size;
        batch.pid[row] = (int32_t)kt_load32(raw + pid_at, big_endian);
        batch.type[row] = id->type;
        memcpy(raw - 4, &process, sizeof(process));
        at += size;
    }
    decoder->batch->count = row;
    return at;
}

static kt_error *add_other(struct decoder *decoder, struct kt_perf_record record, size_t at)
{
    struct kt_perf *perf = decoder->perf;
    struct kt_span bytes = {decoder->batch->bytes.data + at, record.size};
    struct kt_reader body = kt_perf_body(perf, bytes);
    struct kt_perf_origin origin = kt_perf_trailer_origin(&perf->attrs, bytes);
    switch (record.type) {
    case KT_PERF_LOST:
        kt_read_span(&body, 8);
        return add_loss(decoder, &origin, kt_read_number(&body, 8));
    case KT_PERF_LOST_SAMPLES:
        return add_loss(decoder, &origin, kt_read_number(&body, 8));
    case KT_PERF_THROTTLE:
        /* A profile is only thinner for it, but a tracepoint's events are lost. */
        kt_read_span(&body, 8);
        const struct kt_perf_id *id = kt_perf_find_id(&perf->attrs, kt_read_number(&body, 8));
        const kt_type *type = id ? perf->attrs.list.items[id->attr].type : NULL;
        return type && type->fact.kind != KT_FACT_SAMPLE ? add_loss(decoder, &origin, UINT64_MAX) : NULL;
    case KT_PERF_SWITCH:
    case KT_PERF_SWITCH_CPU_WIDE:
        /* For now the row points at the record. */
        if (perf->delivers_switch_records)
            add_row(decoder, &origin, perf->switch_type, at, record.size, UNKNOWN_TASK);
        decoder->has_switch_records = perf->delivers_switch_records;
        return NULL;
    case KT_PERF_DAMAGE:
        return kt_batch_add_damage(decoder->batch, perf->source->input.name, "%.*s", (int)body.rest.size,
                                   body.rest.data);
    default:
        return NULL;
    }
}

static kt_error *add_records(struct decoder *decoder)
{
    struct kt_batch *batch = decoder->batch;
    bool big_endian = decoder->perf->attrs.big_endian;
    KT_TRY(kt_batch_reserve(batch, decoder->end / USUAL_SAMPLE_SIZE));
    for (size_t at = 0; at < decoder->end;) {
        at = big_endian ? add_plain_samples(decoder, at, true) : add_plain_samples(decoder, at, false);
        struct kt_span rest = {batch->bytes.data + at, decoder->end - at}, bytes;
        struct kt_perf_record record;
        if (!kt_perf_next_record(&rest, big_endian, &record, &bytes))
            return rest.size ? kt_batch_add_damage(batch, decoder->perf->source->input.name,
                                                   "the file changed while it was being read")
                             : NULL;
        KT_TRY(kt_batch_reserve(batch, 1));
        KT_TRY(record.type == KT_PERF_SAMPLE ? add_sample(decoder, at, record.size)
                                             : add_other(decoder, record, at));
        at += record.size;
    }
    return NULL;
}

/* What a switch record, or a pair of them, says. */
struct context_switch {
    int32_t prev, next, own, process;
    uint32_t state;
    bool is_out;
};

static struct context_switch parse_switch(const struct kt_perf *perf, struct kt_span bytes)
{
    bool big_endian = perf->attrs.big_endian;
    struct kt_perf_record record = kt_perf_record_at(bytes.data, big_endian);
    const struct kt_perf_places *trailer = &kt_perf_trailer_origin(&perf->attrs, bytes).attr->trailer;
    const char *task =
        trailer->tid && trailer->size <= bytes.size ? bytes.data + bytes.size - trailer->tid : NULL;
    int32_t own = task ? (int32_t)kt_load32(task + 4, big_endian) : UNKNOWN_TASK;
    int32_t other = record.type == KT_PERF_SWITCH
                        ? UNKNOWN_TASK
                        : (int32_t)kt_load32(bytes.data + KT_PERF_HEADER_SIZE + 4, big_endian);
    if (!(record.misc & KT_PERF_SWITCHES_OUT))
        return (struct context_switch){
            UNKNOWN_TASK,          own,  own, task ? (int32_t)kt_load32(task, big_endian) : UNKNOWN_TASK,
            KT_PERF_UNKNOWN_STATE, false};
    return (struct context_switch){own,
                                   other,
                                   own,
                                   task ? (int32_t)kt_load32(task, big_endian) : UNKNOWN_TASK,
                                   record.misc & KT_PERF_WAS_PREEMPTED ? KT_PERF_PREEMPTED
                                   : own                               ? KT_PERF_SLEEPING
                                                                       : 0,
                                   true};
}

static void write_name(const struct decoder *decoder, size_t row, int32_t pid, char *at)
{
    const struct kt_source *source = decoder->perf->source;
    const struct kt_batch *batch = decoder->batch;
    const struct kt_name_history *history = kt_task_history(&source->task_names, pid);
    int64_t from, until;
    const char *name = !pid ? source->streams
                                  .items[batch->mixes_streams ? batch->stream[row]
                                                              : source->lanes.items[decoder->lane].stream]
                                  .idle_name
                       : history ? kt_name_history_at(history, batch->time[row], &from, &until)
                                 : kt_task_saved_name(&source->task_names, pid);
    if (name)
        memcpy(at, name, strnlen(name, NAME_SIZE - 1));
}

/* With `sample_at`, the switch takes the stacks of the sample that was made at it. */
static kt_error *make_switch(struct decoder *decoder, size_t row, const struct context_switch *change,
                             size_t sample_at)
{
    struct kt_batch *batch = decoder->batch;
    const kt_type *type = decoder->perf->switch_type;
    bool big_endian = decoder->perf->attrs.big_endian;
    size_t context_at = sample_at ? sample_at + (size_t)(int32_t)kt_load32(batch->bytes.data + sample_at - 4,
                                                                           KT_HOST_BIG_ENDIAN)
                                  : batch->bytes.size;
    if (type->fact.kernel_stack && !sample_at)
        kt_put(&batch->bytes, &(struct kt_perf_context){.process = change->process},
               sizeof(struct kt_perf_context));
    size_t at = batch->bytes.size + 4;
    char *payload = begin_payload(decoder, type, KT_PERF_SWITCH_SIZE, change->own,
                                  type->fact.kernel_stack ? (int32_t)(context_at - at) : change->process);
    KT_NEED(payload && !batch->bytes.failed);
    write_name(decoder, row, change->prev, payload + KT_PERF_PREV_COMM_AT);
    write_name(decoder, row, change->next, payload + KT_PERF_NEXT_COMM_AT);
    kt_store(payload + KT_PERF_PREV_PID_AT, (uint32_t)change->prev, 4, big_endian);
    kt_store(payload + KT_PERF_NEXT_PID_AT, (uint32_t)change->next, 4, big_endian);
    kt_store(payload + KT_PERF_PREV_STATE_AT, change->state, 4, big_endian);
    kt_store(payload + KT_PERF_PRIORITY_AT, (uint32_t)UNKNOWN_PRIORITY, 4, big_endian);
    batch->offset[row] = (uint32_t)at;
    batch->size[row] = KT_PERF_SWITCH_SIZE;
    batch->pid[row] = change->own;
    return NULL;
}

/* What one CPU's rows have said so far. */
struct cpu_state {
    int32_t running, sampled; /* the tasks of its last switch, and of its last sample made at a switch */
    size_t sample_at;
};

static void copy_row(struct kt_batch *batch, size_t to, size_t from)
{
    batch->time[to] = batch->time[from];
    batch->offset[to] = batch->offset[from];
    batch->size[to] = batch->size[from];
    batch->pid[to] = batch->pid[from];
    batch->type[to] = batch->type[from];
    batch->stream[to] = batch->mixes_streams ? batch->stream[from] : 0;
}

static void follow_row(const struct decoder *decoder, size_t row, struct cpu_state *cpu)
{
    const struct kt_batch *batch = decoder->batch;
    const kt_type *type = batch->type[row] == KT_GAP ? NULL : &decoder->perf->source->types[batch->type[row]];
    if (!type)
        *cpu = (struct cpu_state){UNKNOWN_TASK, UNKNOWN_TASK, 0};
    else if (type->fact.kind == KT_FACT_SWITCH)
        cpu->running =
            (int32_t)kt_field_load(type->fact.fields[KT_OTHER_PID], batch->bytes.data + batch->offset[row]);
    else if (decoder->perf->traits[type->index].marks_switch)
        *cpu = (struct cpu_state){cpu->running, batch->pid[row], batch->offset[row]};
}

/* One switch gives a record for each of its two tasks, and perhaps a sched_switch too. It must count once. */
static kt_error *make_switches(struct decoder *decoder, struct cpu_state *cpus)
{
    struct kt_batch *batch = decoder->batch;
    const struct kt_perf *perf = decoder->perf;
    size_t kept = 0;
    for (size_t row = 0; row < batch->count; row++) {
        struct cpu_state *cpu = &cpus[batch->mixes_streams ? batch->stream[row] : 0];
        if (batch->type[row] == perf->switch_type->index) {
            struct context_switch change = parse_switch(
                perf, (struct kt_span){batch->bytes.data + batch->offset[row], batch->size[row]});
            if (change.is_out ? perf->has_sched_switch : change.next == cpu->running)
                continue;
            /* A task that has been reaped no longer has a pid to give. */
            change.prev = change.is_out && change.prev == UNKNOWN_TASK ? cpu->running : change.prev;
            KT_TRY(make_switch(decoder, row, &change,
                               change.is_out && cpu->sampled == change.prev ? cpu->sample_at : 0));
            *cpu = (struct cpu_state){change.next, UNKNOWN_TASK, 0};
        } else {
            follow_row(decoder, row, cpu);
        }
        copy_row(batch, kept++, row);
    }
    batch->count = kept;
    return NULL;
}

static kt_error *finish(struct decoder *decoder)
{
    struct kt_batch *batch = decoder->batch;
    /* Damage stays after the event before it. */
    for (size_t row = 1; batch->gaps.count && row < batch->count; row++)
        if (batch->time[row] == KT_NO_TIME)
            batch->time[row] = batch->time[row - 1];
    KT_TRY(kt_batch_sort(batch));
    if (!decoder->has_switch_records)
        return NULL;
    size_t count = batch->mixes_streams ? decoder->perf->source->streams.count : 1;
    struct cpu_state *cpus = malloc(count * sizeof(*cpus));
    KT_NEED(cpus);
    for (size_t i = 0; i < count; i++)
        cpus[i] = (struct cpu_state){UNKNOWN_TASK, UNKNOWN_TASK, 0};
    kt_error *error = make_switches(decoder, cpus);
    free(cpus);
    return error;
}

kt_error *kt_perf_decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                         struct kt_scratch *scratch, struct kt_batch *batch)
{
    struct kt_perf *perf = kt_perf_of(source);
    kt_error *shortfall =
        kt_extents_read(perf->extents, perf->lanes.items[lane], chunk, &scratch->packed, &batch->bytes);
    struct decoder decoder = {
        .perf = perf, .batch = batch, .scratch = scratch, .lane = lane, .end = batch->bytes.size};
    batch->mixes_streams = perf->stream_of_cpu;
    kt_error *error = add_records(&decoder);
    if (error)
        return kt_either_error(error, shortfall);
    KT_TRY(kt_batch_add_shrinkage(batch, source->input.name, shortfall));
    return finish(&decoder);
}

#include "formats/stm/records.h"

#include <inttypes.h>
#include <stdio.h>

#define BATCH_SIZE (256 * KT_KIB)
#define DAMAGE_SIZE 160

/* A CPU's records up to its next switch belong to the task that this switches out. */
struct cpu {
    bool has_gap; /* before its next record */
    char damage[DAMAGE_SIZE];
    bool has_task;
    int32_t pid;
    size_t stretch;                /* between gaps */
    KT_VECTOR(int32_t) first_pids; /* for each stretch; -1 if it has no switch */
};

struct spooling {
    const struct kt_stm_capture *capture;
    struct kt_spool *spool; /* NULL in the pass that only finds each stretch's first task */
    struct kt_batch batch;
    struct cpu *cpus;
    int64_t time, latest;
    uint64_t records, unknown, broken;
    struct misfits {
        uint64_t exact, wrong;
    } * by_type;
};

static void start_stretch(struct cpu *cpu)
{
    cpu->stretch++;
    cpu->has_task = false;
}

static void expect_gap(struct cpu *cpu)
{
    if (!cpu->has_gap)
        start_stretch(cpu);
    cpu->has_gap = true;
}

static kt_error *add_gap(struct spooling *spooling, uint16_t stream, int64_t lost, const char *damage)
{
    struct kt_batch *batch = &spooling->batch;
    KT_TRY(*damage ? kt_batch_add_damage(batch, spooling->capture->source->input.name, "%s", damage)
                   : kt_batch_add_loss(batch, spooling->time, lost));
    batch->time[batch->count - 1] = spooling->time;
    batch->stream[batch->count - 1] = stream;
    return NULL;
}

static kt_error *add_waiting_gap(struct spooling *spooling, uint16_t stream)
{
    struct cpu *cpu = &spooling->cpus[stream];
    if (cpu->has_gap)
        KT_TRY(add_gap(spooling, stream, -1, cpu->damage));
    cpu->has_gap = false;
    cpu->damage[0] = '\0';
    return NULL;
}

static void describe_damage(const struct kt_stp_stream *stream, const struct kt_stp_packet *packet,
                            char *text)
{
    char place[32] = "";
    if (stream->trace_id)
        snprintf(place, sizeof(place), " of trace id 0x%x", stream->trace_id);
    snprintf(text, DAMAGE_SIZE, "at byte %" PRIu64 "%s: %s; skipped to the next sync", packet->offset, place,
             packet->cause);
}

static kt_error *parse_gap(const struct kt_stp_packet *packet, void *data)
{
    struct spooling *spooling = data;
    const struct kt_stm_capture *capture = spooling->capture;
    for (size_t i = 0; i < capture->senders.count; i++) {
        const struct kt_stm_sender *sender = &capture->senders.items[i];
        if (!sender->is_ftrace || (packet->kind == KT_STP_MASTER_LOSS && sender->master != packet->master))
            continue;
        struct cpu *cpu = &spooling->cpus[sender->stream];
        expect_gap(cpu);
        if (packet->kind == KT_STP_DAMAGE && !cpu->damage[0])
            describe_damage(&capture->stream, packet, cpu->damage);
    }
    return NULL;
}

static kt_error *follow_task(struct spooling *spooling, struct cpu *cpu, const kt_event *event, int32_t *pid)
{
    *pid = cpu->has_task                          ? cpu->pid
           : cpu->stretch < cpu->first_pids.count ? cpu->first_pids.items[cpu->stretch]
                                                  : -1;
    if (event->type->fact.kind != KT_FACT_SWITCH)
        return NULL;
    *pid = (int32_t)kt_event_role(event, KT_PID);
    while (!spooling->spool && cpu->first_pids.count <= cpu->stretch)
        KT_NEED(KT_PUSH(&cpu->first_pids, cpu->first_pids.count == cpu->stretch ? *pid : -1));
    cpu->pid = (int32_t)kt_event_role(event, KT_OTHER_PID);
    cpu->has_task = true;
    return NULL;
}

static kt_error *add_record(struct spooling *spooling, uint16_t stream, const kt_type *type,
                            const struct kt_framed *framed)
{
    const struct kt_ftrace *ftrace = spooling->capture->sizes->ftrace;
    struct kt_batch *batch = &spooling->batch;
    struct kt_span record = framed->payload;
    KT_ASSUME(record.data); /* it fits a format */
    char *payload = kt_buffer_reserve(&batch->bytes, record.size + KT_CLIPPED_BYTES);
    KT_NEED(payload);
    KT_TRY(kt_batch_reserve(batch, 1));
    memset(mempcpy(payload, record.data, record.size), 0, KT_CLIPPED_BYTES);
    size_t size = KT_MAX(record.size, kt_record_least_size(spooling->capture->sizes, type, record));
    int32_t pid = (int32_t)kt_load32(payload + ftrace->pid_at, ftrace->big_endian);
    if (framed->is_erased) {
        KT_TRY(follow_task(spooling, &spooling->cpus[stream],
                           &(kt_event){.type = type, .payload = {payload, size}}, &pid));
        uint32_t stored = kt_load32(&pid, ftrace->big_endian);
        memcpy(payload + ftrace->pid_at, &stored, sizeof(stored));
    }
    size_t row = batch->count++;
    batch->time[row] = spooling->time;
    batch->offset[row] = (uint32_t)batch->bytes.size;
    batch->size[row] = (uint32_t)size;
    batch->pid[row] = pid;
    batch->type[row] = (uint16_t)type->index;
    batch->stream[row] = stream;
    batch->bytes.size += size;
    return NULL;
}

static kt_error *flush(struct spooling *spooling)
{
    kt_error *error = spooling->spool ? kt_spool_add(spooling->spool, &spooling->batch) : NULL;
    kt_batch_clear(&spooling->batch);
    return error;
}

static kt_error *parse_record(struct spooling *spooling, const struct kt_stm_sender *sender,
                              const struct kt_framed *framed)
{
    const kt_type *type = NULL;
    enum kt_fit fit;
    KT_TRY(kt_record_fit(spooling->capture->sizes, framed->payload, &type, &fit));
    KT_TRY(add_waiting_gap(spooling, sender->stream));
    spooling->records++;
    spooling->unknown += fit == KT_FIT_UNKNOWN;
    if (fit >= KT_FIT_SHORT)
        ++*(fit == KT_FIT_EXACT ? &spooling->by_type[type->index].exact
                                : &spooling->by_type[type->index].wrong);
    if (fit != KT_FIT_NONE && fit != KT_FIT_SHORT)
        return add_record(spooling, sender->stream, type, framed);
    spooling->broken++;
    /* It may have been a switch. */
    start_stretch(&spooling->cpus[sender->stream]);
    return add_gap(spooling, sender->stream, 1, "");
}

static kt_error *parse_message(const struct kt_stm_message *message, void *data)
{
    struct spooling *spooling = data;
    const struct kt_stm_capture *capture = spooling->capture;
    if (message->sender >= capture->senders.count || !capture->senders.items[message->sender].is_ftrace)
        return NULL;
    const struct kt_stm_sender *sender = &capture->senders.items[message->sender];
    struct cpu *cpu = &spooling->cpus[sender->stream];
    struct kt_framed framed = {0};
    /* The end of a message whose start was lost. */
    if (sender->timed && !message->is_timed) {
        expect_gap(cpu);
        return NULL;
    }
    if (message->has_end &&
        kt_unframe(sender->framing, message->bytes, capture->source->big_endian, &framed) &&
        framed.is_clock_sync)
        return NULL;
    spooling->time = capture->findings.has_times ? kt_stm_capture_time(capture, message->time)
                                                 : (int64_t)spooling->records;
    spooling->latest = KT_MAX(spooling->latest, spooling->time);
    KT_TRY(parse_record(spooling, sender, &framed));
    return spooling->batch.bytes.size + spooling->batch.gaps.count < BATCH_SIZE ? NULL : flush(spooling);
}

static kt_error *run_pass(struct spooling *spooling, struct kt_spool *spool)
{
    const struct kt_source *source = spooling->capture->source;
    struct kt_message_reader reader = {source->big_endian, parse_message, parse_gap, spooling};
    *spooling = (struct spooling){.capture = spooling->capture,
                                  .spool = spool,
                                  .batch = spooling->batch,
                                  .cpus = spooling->cpus,
                                  .by_type = spooling->by_type};
    memset(spooling->by_type, 0, source->type_count * sizeof(*spooling->by_type));
    for (size_t i = 0; i < source->streams.count; i++)
        spooling->cpus[i] = (struct cpu){.first_pids = spooling->cpus[i].first_pids};
    KT_TRY(kt_stm_read_messages(&spooling->capture->stream, &reader, &(struct kt_stp_findings){0}));
    spooling->time = spooling->latest;
    for (size_t i = 0; i < source->streams.count; i++)
        KT_TRY(add_waiting_gap(spooling, (uint16_t)i));
    return flush(spooling);
}

/* Lost packets spoil a record now and then. The wrong formats spoil nearly all of a type. */
static void judge_formats(const struct spooling *spooling)
{
    const struct kt_source *source = spooling->capture->source;
    bool has_one_format = source->type_count <= 2;
    uint64_t misfits = has_one_format ? 0 : spooling->unknown;
    for (size_t i = 0; i < source->type_count; i++)
        misfits += spooling->by_type[i].wrong > KT_MAX(3 * spooling->by_type[i].exact, 1)
                       ? spooling->by_type[i].wrong
                       : 0;
    if (misfits && 20 * misfits >= spooling->records)
        KT_SOURCE_NOTICE(source, KT_DAMAGE,
                         "%" PRIu64 " of its %" PRIu64
                         " records do not fit the event formats in %s, and the rest may be misread; "
                         "the likely cause is formats from another kernel, or another boot",
                         misfits, spooling->records, source->formats->input.name);
    else if (spooling->unknown)
        KT_SOURCE_NOTICE(source, KT_WARNING,
                         "%" PRIu64 " of its %" PRIu64
                         " records have no event format in %s, which may be of another kernel or boot",
                         spooling->unknown, spooling->records, source->formats->input.name);
    if (spooling->broken)
        KT_SOURCE_NOTICE(source, KT_WARNING,
                         "%" PRIu64 " of its records did not arrive whole, and count as lost",
                         spooling->broken);
}

static kt_error *run_passes(struct spooling *spooling, struct kt_spool *spool)
{
    const struct kt_stm_capture *capture = spooling->capture;
    bool has_erased = false, has_switches = false;
    KT_NEED(spooling->cpus && spooling->by_type);
    for (const struct kt_stm_sender *sender = capture->senders.items;
         sender < capture->senders.items + capture->senders.count; sender++)
        has_erased |= sender->is_ftrace && sender->as[sender->framing].has_erased;
    if (has_erased)
        KT_TRY(run_pass(spooling, NULL));
    KT_TRY(run_pass(spooling, spool));
    for (size_t i = 0; i < capture->source->streams.count; i++)
        has_switches |= spooling->cpus[i].first_pids.count;
    if (has_erased)
        KT_SOURCE_NOTICE(capture->source, KT_WARNING, "SyS-T erased the pids and the flags; %s",
                         has_switches ? "pids are recovered from sched_switch"
                                      : "with no sched_switch to recover them from, pids are unknown");
    judge_formats(spooling);
    return kt_spool_finish(spool);
}

kt_error *kt_stm_spool_records(const struct kt_stm_capture *capture, struct kt_spool *spool)
{
    const struct kt_source *source = capture->source;
    struct spooling spooling = {.capture = capture,
                                .cpus = calloc(source->streams.count, sizeof(*spooling.cpus)),
                                .by_type = calloc(source->type_count, sizeof(*spooling.by_type))};
    kt_error *error = run_passes(&spooling, spool);
    for (size_t i = 0; spooling.cpus && i < source->streams.count; i++)
        free(spooling.cpus[i].first_pids.items);
    free(spooling.cpus);
    free(spooling.by_type);
    kt_batch_free(&spooling.batch);
    return error;
}

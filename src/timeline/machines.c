#include "timeline/machines.h"

#include "model/tally.h"

#define CPU_LIMIT 65536

static bool is_same_machine(const struct kt_source *a, const struct kt_source *b)
{
    if (a->time_offset != b->time_offset || kt_known_to_differ(a->host, b->host) ||
        kt_known_to_differ(a->kernel, b->kernel) || a->boot != b->boot)
        return false;
    if (a->piece.of && a->piece.of == b->piece.of)
        return true;
    /* A recording that is its own peer has the id of a clock, which any machine may share. */
    return a->trace_id && a->trace_id == b->trace_id && a->clock_peer != a->trace_id;
}

bool kt_source_continues(const struct kt_source *source, const struct kt_source *next)
{
    return source->piece.of && source->piece.of == next->piece.of && source->piece.end >= next->piece.start;
}

static kt_error *add_cpu(struct kt_machines *machines, struct kt_machine *machine, uint32_t *without_number,
                         struct kt_stream_owner *owner)
{
    bool has_number = owner->cpu >= 0 && owner->cpu < CPU_LIMIT;
    while (has_number && machine->cpus.count <= (size_t)owner->cpu)
        KT_NEED(KT_PUSH(&machine->cpus, KT_NO_CPU_INDEX));
    uint32_t *index = has_number ? &machine->cpus.items[owner->cpu] : without_number;
    if (*index == KT_NO_CPU_INDEX) {
        *index = (uint32_t)machines->cpus.count;
        KT_NEED(
            KT_PUSH(&machines->cpus, (struct kt_machine_cpu){machine, has_number ? owner->cpu : -1, false}));
    }
    owner->cpu_index = *index;
    return NULL;
}

static uint32_t first_buffer_named(const struct kt_machine *machine, const struct kt_stream *stream)
{
    const char *name = stream->source->buffers.items[stream->buffer].name;
    for (size_t i = 0; machine->sources.items[i] != stream->source; i++)
        for (size_t buffer = 0; buffer < machine->sources.items[i]->buffers.count; buffer++)
            if (strcmp(machine->sources.items[i]->buffers.items[buffer].name, name) == 0)
                return machine->sources.items[i]->first_buffer + (uint32_t)buffer;
    return stream->source->first_buffer + stream->buffer;
}

static kt_error *add_streams(struct kt_machines *machines, struct kt_machine *machine,
                             uint32_t *without_number, struct kt_source *source, struct kt_tally *tally)
{
    if (source->format->count_all) {
        KT_TRY(kt_tally_init(tally, source));
        tally->skips_tasks = true;
        KT_TRY(source->format->count_all(source, tally));
    }
    for (size_t i = 0; i < source->streams.count; i++) {
        const struct kt_stream *stream = &source->streams.items[i];
        struct kt_stream_owner *owner = &machines->streams[source->first_stream + i];
        *owner =
            (struct kt_stream_owner){stream, machine, 0, first_buffer_named(machine, stream), stream->cpu};
        KT_TRY(add_cpu(machines, machine, without_number, owner));
        machines->cpus.items[owner->cpu_index].has_data |=
            tally->by_stream ? tally->by_stream[i].events : source->lanes.items[stream->lane].size;
    }
    return NULL;
}

static kt_error *add_cpus(struct kt_machines *machines, struct kt_machine *machine)
{
    uint32_t without_number = KT_NO_CPU_INDEX;
    for (size_t i = 0; i < machine->sources.count; i++) {
        struct kt_source *source = machine->sources.items[i];
        struct kt_tally tally = {0};
        kt_error *error = add_streams(machines, machine, &without_number, source, &tally);
        kt_tally_free(&tally);
        KT_TRY(error);
        machine->has_copies |= i || source->buffers.count > 1;
    }
    return NULL;
}

kt_error *kt_machines_find(struct kt_machines *machines, kt_trace *trace)
{
    *machines = (struct kt_machines){
        .items = calloc(trace->source_count, sizeof(*machines->items)),
        .streams = calloc(trace->stream_count + 1, sizeof(*machines->streams)),
        .of_source = (const struct kt_machine **)calloc(trace->source_count, sizeof(void *))};
    KT_NEED(machines->items && machines->streams && machines->of_source);
    for (struct kt_source *source = trace->sources; source < trace->sources + trace->source_count; source++) {
        struct kt_machine *machine = machines->items;
        while (machine < machines->items + machines->count && !is_same_machine(machine->source, source))
            machine++;
        if (!machine->source)
            *machine = (struct kt_machine){.index = (uint32_t)machines->count++, .source = source};
        KT_NEED(KT_PUSH(&machine->sources, source));
        machines->of_source[source->index] = machine;
    }
    for (size_t i = 0; i < machines->count; i++)
        KT_TRY(add_cpus(machines, &machines->items[i]));
    return NULL;
}

void kt_machines_free(struct kt_machines *machines)
{
    for (size_t i = 0; i < machines->count; i++) {
        free((void *)machines->items[i].sources.items);
        free(machines->items[i].cpus.items);
    }
    free(machines->items);
    free(machines->cpus.items);
    free(machines->streams);
    free((void *)machines->of_source);
}

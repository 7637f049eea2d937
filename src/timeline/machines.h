/*
 * A *machine* is one boot of one computer, as a trace shows it. All its sources, buffers and streams share
 * one set of CPUs and pids, so they are one timeline. Sources are joined only where it is certain: the pieces
 * of a series, a logger's segments, and recordings that share an id. Any other source is a machine of its
 * own.
 */
#ifndef KT_TIMELINE_MACHINES_H
#define KT_TIMELINE_MACHINES_H

#include "engine/trace.h"

#define KT_NO_CPU_INDEX UINT32_MAX

struct kt_machine {
    uint32_t index;
    struct kt_source *source; /* its first, which names it */
    KT_VECTOR(struct kt_source *) sources;
    /* By number: a CPU's place among the CPUs of all machines, or KT_NO_CPU_INDEX if it has no stream. */
    KT_VECTOR(uint32_t) cpus;
    bool has_copies; /* several buffers may hold the same event */
};

/* A CPU that has a stream. Streams that do not know their CPU share one whose number is -1. */
struct kt_machine_cpu {
    const struct kt_machine *machine;
    int32_t number;
    bool has_data; /* as far as opening the trace tells */
};

/* What a stream of the trace belongs to. */
struct kt_stream_owner {
    const struct kt_stream *stream;
    const struct kt_machine *machine;
    uint32_t cpu_index;
    uint32_t buffer; /* the first of the trace's buffers that has the same machine and name */
    int32_t cpu;
};

struct kt_machines {
    struct kt_machine *items;
    size_t count;
    KT_VECTOR(struct kt_machine_cpu) cpus;
    struct kt_stream_owner *streams; /* for each of the trace's */
    const struct kt_machine **of_source;
};

/* Free them after an error too. */
kt_error *kt_machines_find(struct kt_machines *machines, kt_trace *trace);
void kt_machines_free(struct kt_machines *machines);

/* Of two sources of one machine: whether nothing was left out between the end of one and the start of `next`.
 */
bool kt_source_continues(const struct kt_source *source, const struct kt_source *next);

KT_HOT_INLINE uint32_t kt_cpu_index(const struct kt_machine *machine, int32_t number)
{
    return (uint32_t)number < machine->cpus.count ? machine->cpus.items[number] : KT_NO_CPU_INDEX;
}

#endif

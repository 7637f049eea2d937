/*
 * One pass over a trace's packets, for the survey and for a cut. Threads find the packets, unpack the
 * compressed ones and look through the bundles. The visitor then gets each packet in the file's order, on the
 * calling thread.
 */
#ifndef KT_PERFETTO_WIRE_SCAN_H
#define KT_PERFETTO_WIRE_SCAN_H

#include "formats/perfetto/wire/bundle.h"
#include "formats/perfetto/wire/packet.h"
#include "model/source.h"

#define KT_NOT_IN_FILE UINT64_MAX

/* An event that may show a new type or field, or that starts a task. */
struct kt_notable_event {
    uint32_t number;
    int32_t pid;
    uint64_t time;
    struct kt_span payload;
};

struct kt_bundle_summary {
    uint64_t events, first, last; /* and their times, if it has any */
    uint64_t cpu, previous_end, clock_time, boot_time;
    uint64_t lost; /* how many events, if our own export says */
    uint32_t clock;
    bool has_previous_end, follows_loss, has_error, has_descriptors, is_damaged;
    bool has_switch;   /* then `running` is the task at its end */
    bool changes_task; /* it renames or boosts one */
    struct kt_bundle_task running;
    struct kt_span compact;
    const struct kt_notable_event *notable;
    size_t notable_count;
};

struct kt_packet_visitor {
    /* `offset` is that of the packet's bytes. `summary` is NULL unless it is a bundle. */
    kt_error *(*packet)(const struct kt_packet *packet, uint64_t offset,
                        const struct kt_bundle_summary *summary, void *data);
    /* The text gives the place and the cause. */
    kt_error *(*damage)(const char *text, void *data);
    /* Optional: called now and then, with how far the pass has come. */
    kt_error *(*progress)(uint64_t done, void *data);
    void *data;
};

/* Sets `*compression` to the name of any that it meets. */
kt_error *kt_visit_packets(const struct kt_source *source, const struct kt_packet_visitor *visitor,
                           const char **compression);

#endif

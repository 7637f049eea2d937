/* The state of a survey, shared by the files that look at each kind of packet. */
#ifndef KT_PERFETTO_SURVEY_SURVEY_H
#define KT_PERFETTO_SURVEY_SURVEY_H

#include "formats/perfetto/reader.h"
#include "formats/perfetto/wire/sequences.h"
#include "symbols/demangle.h"

/* A sequence's `data`. */
struct kt_sequence_state {
    /* Its interned data: by InternedData's field and the iid, where in `interned` the entry lies. */
    struct kt_map entries;
    struct kt_buffer interned;

    /* The kernel's symbols, in the order in which they came, and by index. */
    KT_VECTOR(struct kt_symbol_index) symbols;
    struct kt_map symbol_names;
    uint64_t symbol_tables; /* goes up when they are forgotten */
    struct kt_map shapes;   /* by the numbers that its descriptors gave */
    uint64_t readings, last_cpu;

    bool has_lost; /* packets, since its last track event or sample */

    /* What its track events have by default. */
    int32_t pid, tid;
    int64_t last_time;
    struct kt_map counters; /* the sums of those that count in steps, by track */

    /* Its samples' type plus one, and period, once they are known; and the stacks that it has resolved, by
     * iid. */
    uint32_t sample_shape;
    uint64_t period;
    bool samples_switches;
    struct kt_map stacks;
};

struct kt_new_task {
    uint64_t time;
    int32_t creator, pid;
    bool is_thread;
};

struct kt_perfetto_survey {
    struct kt_perfetto *perfetto;
    struct kt_sequences sequences;
    struct kt_perfetto_totals totals;
    struct kt_buffer note; /* for one note or finding at a time */
    KT_VECTOR(uint32_t) machines;
    struct kt_buffer damage; /* the last */
    uint64_t other_packets;

    /* metadata.c */
    KT_VECTOR(struct kt_new_task) new_tasks;
    uint64_t overwritten[2], refused[2]; /* the kernel's counts, at the start and at the end */
    bool has_counts[2], has_missing_events;

    /* What has to be sorted, and the lanes that it then goes to, by their keys. */
    struct kt_spool *unsorted;
    struct kt_map sorted_lanes;
    struct kt_map tracks;
    struct kt_arena arena;
    struct kt_demangler demangler;
    uint32_t track_shape; /* plus one */
    KT_VECTOR(struct kt_switch_stack) switch_stacks;
};

static inline struct kt_sequence_state *kt_state_of(const struct kt_perfetto_sequence *sequence)
{
    return sequence->data;
}

/* survey.c. An entry of the sequence's interned data. It is empty if there is none. */
struct kt_span kt_find_interned(const struct kt_perfetto_sequence *sequence, uint32_t field, uint64_t iid);
/* The text gives the place and the cause. */
kt_error *kt_survey_damage(struct kt_perfetto_survey *survey, const char *text);
/* Learns the message in `survey->note`, and empties that. */
kt_error *kt_survey_learn_note(struct kt_perfetto_survey *survey, enum kt_finding kind, uint32_t *number);
kt_error *kt_survey_own_shape(struct kt_perfetto_survey *survey, enum kt_shape_origin origin,
                              struct kt_span name, bool is_time, uint32_t *shape);
/*
 * Begins, in `survey->note`, what is to be sorted and then appended to the lane with this key. That is a
 * lane's note, or for KT_TRACK_LANES, a track event that waits for the tracks.
 */
void kt_survey_begin_unsorted(struct kt_perfetto_survey *survey, uint32_t lanes, int32_t cpu);
kt_error *kt_survey_end_unsorted(struct kt_perfetto_survey *survey, int64_t time);
/* Append notes. */
void kt_put_loss_note(struct kt_buffer *out, int64_t time, int64_t count);
/* End it with kt_pb_end(), after the rest of the record. */
size_t kt_begin_record_note(struct kt_buffer *out, int64_t time, uint32_t shape, int32_t pid);

/* streams.c */
kt_error *kt_survey_bundle(struct kt_perfetto_survey *survey, const struct kt_packet *packet,
                           struct kt_perfetto_sequence *sequence, uint64_t offset,
                           const struct kt_bundle_summary *summary);
kt_error *kt_survey_damage_streams(struct kt_perfetto_survey *survey);
size_t kt_stream_state_size(void);

/* metadata.c. The first says whether the packet was of its kinds. */
kt_error *kt_survey_metadata(struct kt_perfetto_survey *survey, const struct kt_packet *packet,
                             bool *is_metadata);
kt_error *kt_survey_finish_metadata(struct kt_perfetto_survey *survey);

/* tracks.c */
kt_error *kt_survey_track(struct kt_perfetto_survey *survey, struct kt_span descriptor);
kt_error *kt_survey_thread(struct kt_perfetto_survey *survey, struct kt_perfetto_sequence *sequence,
                           struct kt_span descriptor);
kt_error *kt_survey_track_event(struct kt_perfetto_survey *survey, const struct kt_packet *packet,
                                const struct kt_followed *followed);
/* Once all the tracks are known, and in order of time: appends the event's note, if it has one. */
kt_error *kt_put_track_event(struct kt_perfetto_survey *survey, int64_t time, struct kt_span waiting,
                             struct kt_buffer *out);

/* samples.c */
kt_error *kt_survey_sample(struct kt_perfetto_survey *survey, const struct kt_packet *packet,
                           const struct kt_followed *followed);

#endif

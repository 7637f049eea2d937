/*
 * The Perfetto reader's state, shared by its files.
 *
 * Opening surveys the whole trace (survey.c), since nothing else says what CPUs and types it has. Each
 * stream's bundles become a lane, with notes between them on the state that decoding needs. Track events and
 * samples depend on their sequence's state and come in no order, so the survey resolves and sorts them
 * (tracks.c, samples.c). Decoding (decode.c) turns every event into an ftrace record, of a format that we
 * make up (types.c).
 *
 * All else that the survey learns passes through kt_perfetto_learn(), which also keeps it for the cache.
 */
#ifndef KT_PERFETTO_READER_H
#define KT_PERFETTO_READER_H

#include "formats/ftrace/made_formats.h"
#include "formats/perfetto/shapes.h"
#include "model/extents.h"
#include "model/spool.h"

/* A lane's key is its sequence's number and its CPU. Those of track events and samples have these for a
 * number. */
#define KT_TRACK_LANES UINT32_MAX
#define KT_SAMPLE_LANES (UINT32_MAX - 1)

/* A lane is a row of protobuf fields with these numbers. */
enum kt_lane_note {
    KT_NOTE_BUNDLE = 1,
    KT_NOTE_COMPACT,    /* before a bundle: where in it that field lies, and its size in the high half */
    KT_NOTE_RECORD,     /* a time, and an ftrace record that is ready */
    KT_NOTE_LOSS,       /* a time and a count */
    KT_NOTE_DAMAGE,     /* its text */
    KT_NOTE_RUNNING,    /* a struct kt_bundle_task */
    KT_NOTE_OFFSET,     /* for the times of the bundles from here on */
    KT_NOTE_READING,    /* likewise: how many times the recorder had read the kernel's buffers */
    KT_NOTE_SYMBOLS,    /* some struct kt_symbol_index */
    KT_NOTE_NO_SYMBOLS, /* those before no longer hold */
    KT_NOTE_NUMBER,     /* an event's number, and its shape in the high half */
};

struct kt_symbol_index {
    uint64_t index, name;
};

/* What the survey learns. Each is a message, unless it says otherwise. */
enum kt_finding {
    KT_FOUND_EVENT = 1,     /* 1 number, 2 payload */
    KT_FOUND_DESCRIPTOR,    /* 1 system, 2 descriptor */
    KT_FOUND_OWN_TYPE,      /* 1 origin, 2 name, 3 whether its period is a time */
    KT_FOUND_NAME,          /* of a function: just that */
    KT_FOUND_STACK,         /* 32-bit words: how many of its frames are the kernel's, then their names */
    KT_FOUND_TASK,          /* 1 pid, 2 name, 3 tgid */
    KT_FOUND_SYSTEM,        /* a SystemInfo */
    KT_FOUND_SCOPE,         /* in its stored form */
    KT_FOUND_DETAIL,        /* for `info`: 1 key, 2 text */
    KT_FOUND_SWITCH_STACKS, /* some struct kt_switch_stack, in order of time */
    KT_FOUND_TOTALS,        /* a struct kt_perfetto_totals */
    KT_FOUND_TASK_DETAILS,  /* in their stored form */
};

/* In a record whose type has stacks, two __data_loc words follow the header. They lead to numbers of names.
 */
enum {
    KT_KERNEL_STACK_AT = KT_COMMON_SIZE,
    KT_USER_STACK_AT = KT_KERNEL_STACK_AT + 4,
    KT_STACKS_END = KT_USER_STACK_AT + 4
};

struct kt_switch_stack {
    int64_t time;
    int32_t pid;
    uint32_t stack;
};

struct kt_perfetto_totals {
    uint64_t dropped, stateless_packets;
    uint32_t trace_clock, machines;
    bool is_out_of_order, is_zlib, is_zstd;
};

struct kt_perfetto {
    struct kt_source *source;
    struct kt_dialect dialect;
    struct kt_file file;
    struct kt_extents *extents;
    struct kt_buffer findings; /* until the source is open */
    struct kt_buffer task_finding;

    struct kt_shapes shapes;
    struct kt_strings names, stacks;
    KT_VECTOR(struct kt_switch_stack) switch_stacks;
    struct kt_scope scope;
    struct kt_perfetto_totals totals;

    KT_VECTOR(uint32_t) lanes; /* for each of the source's streams, that of the extents */
    struct kt_spool *sorted;   /* all the events, if bundles were out of order */
};

/* The address that we give to the name with this number. The first name is that of the markers' function. */
static inline uint64_t kt_address_of_name(uint64_t number)
{
    return 0x100000 + 16 * number;
}

static inline struct kt_perfetto *kt_perfetto_of(const struct kt_source *source)
{
    return source->format_data;
}

/* findings.c. `number` gets that of the shape, name or stack, and may be NULL. */
kt_error *kt_perfetto_learn(struct kt_perfetto *perfetto, enum kt_finding kind, struct kt_span bytes,
                            uint32_t *number);
/* An empty name or a tgid of 0 says nothing. */
kt_error *kt_perfetto_learn_task(struct kt_perfetto *perfetto, int32_t pid, struct kt_span name,
                                 int32_t tgid);

/* survey.c */
kt_error *kt_perfetto_survey(struct kt_perfetto *perfetto);

/* samples.c. Appends a stack's names to the record that starts at `start`, and points its two words at them.
 */
void kt_put_stack(struct kt_buffer *out, size_t start, struct kt_span stack);

/* types.c */
kt_error *kt_perfetto_declare_types(struct kt_perfetto *perfetto);

/* decode.c. `lane` is one of the extents'. */
kt_error *kt_perfetto_decode(struct kt_perfetto *perfetto, uint32_t lane, const struct kt_chunk *chunk,
                             struct kt_scratch *scratch, struct kt_batch *batch);

/* cut.c */
kt_error *kt_perfetto_cut(struct kt_source *source, const struct kt_cut *cut);

#endif

/* What the user wants recorded: a list of options, each for one buffer, in the order they were given. */
#ifndef KT_RECORD_REQUEST_H
#define KT_RECORD_REQUEST_H

#include "record/program.h"

/* The name of the kernel's main buffer, as for --buffer. */
#define KT_TOP_BUFFER "top"

/* The preset that user stacks are joined to. */
#define KT_STACKS_PRESET "stacks"

enum kt_record_option_kind {
    /* These make events. */
    KT_OPTION_EVENTS,
    KT_OPTION_PRESET,
    KT_OPTION_PROBE,
    KT_OPTION_TRACER,
    KT_OPTION_FUNCTIONS,
    KT_OPTION_GRAPH_ROOTS,
    KT_OPTION_NOT_FUNCTIONS,
    KT_OPTION_NOT_EVENTS,
    KT_OPTION_FILTER,  /* for the events or the probe just before it */
    KT_OPTION_TRIGGER, /* likewise */
    KT_OPTION_SETTING,
    /* Those before the first instance is named hold for every buffer. */
    KT_OPTION_PIDS,
    KT_OPTION_SIZE,
    KT_OPTION_PAGE_SIZE,
    KT_OPTION_CLOCK,
    KT_OPTION_CPU_MASK,
    KT_OPTION_STACKS,
    KT_OPTION_INSTANCE, /* the options after it are for this one */
};

struct kt_record_option {
    enum kt_record_option_kind kind;
    const char *text;
    unsigned buffer; /* 0 is the recording's own */
};

/* A zeroed struct is empty. The texts stay the caller's. */
struct kt_request {
    KT_VECTOR(struct kt_record_option) options;
    unsigned instances;
    bool only_program, with_children, forces, ignores_missing, keeps_own_events;
    bool takes_user_stacks;
    int64_t sample_period;          /* with those: nanoseconds, or 0 for no samples */
    int64_t duration;               /* nanoseconds, or 0 */
    struct kt_program_run *program; /* forked and held; or NULL */
};

kt_error *kt_request_add(struct kt_request *request, enum kt_record_option_kind kind, const char *text);
/* After the last option. With one instance named and nothing to record in it, all the options become its own.
 */
void kt_request_settle(struct kt_request *request);
/* After that: gives the first buffer what user stacks need. */
kt_error *kt_request_user_stacks(struct kt_request *request, int64_t sample_period);
/* Whether the recording needs a buffer of its own, beside the instances named. */
bool kt_request_uses_own_buffer(const struct kt_request *request);

/* The buffer's next option of a kind, or its first for NULL. */
const struct kt_record_option *kt_next_option(const struct kt_request *request, unsigned buffer,
                                              enum kt_record_option_kind kind,
                                              const struct kt_record_option *after);
/* The text of its last option of a kind, or NULL. */
const char *kt_option_value(const struct kt_request *request, unsigned buffer,
                            enum kt_record_option_kind kind);
/* The one named, or else the one that the function options imply, or "nop". */
const char *kt_requested_tracer(const struct kt_request *request, unsigned buffer);

#endif

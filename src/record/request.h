/* What the user wants recorded: a list of wishes, each for one buffer, in the order they were given. */
#ifndef KT_RECORD_REQUEST_H
#define KT_RECORD_REQUEST_H

#include "record/program.h"

/* The name of the kernel's main buffer, as for --buffer. */
#define KT_TOP_BUFFER "top"

enum kt_wish_kind {
    /* These make events. */
    KT_WISH_EVENTS,
    KT_WISH_PRESET,
    KT_WISH_PROBE,
    KT_WISH_TRACER,
    KT_WISH_FUNCTIONS,
    KT_WISH_GRAPH_ROOTS,
    KT_WISH_NOT_FUNCTIONS,
    KT_WISH_NOT_EVENTS,
    KT_WISH_FILTER, /* for the events or the probe just before it */
    KT_WISH_SETTING,
    /* Those before the first instance is named hold for every buffer. */
    KT_WISH_PIDS,
    KT_WISH_SIZE,
    KT_WISH_CLOCK,
    KT_WISH_CPU_MASK,
    KT_WISH_STACKS,
    KT_WISH_INSTANCE, /* the wishes after it are for this one */
};

struct kt_wish {
    enum kt_wish_kind kind;
    const char *text;
    unsigned buffer; /* 0 is the recording's own */
};

/* A zeroed struct is empty. The texts stay the caller's. */
struct kt_request {
    KT_VECTOR(struct kt_wish) wishes;
    unsigned instances;
    bool only_program, with_children, forces;
    int64_t duration;               /* nanoseconds, or 0 */
    struct kt_program_run *program; /* forked and held; or NULL */
};

kt_error *kt_request_add(struct kt_request *request, enum kt_wish_kind kind, const char *text);
/* After the last wish. With one instance named and nothing to record in it, all the wishes become its own. */
void kt_request_settle(struct kt_request *request);
/* Whether the recording needs a buffer of its own, beside the instances named. */
bool kt_request_uses_own_buffer(const struct kt_request *request);

/* The buffer's next wish of a kind, or its first for NULL. */
const struct kt_wish *kt_next_wish(const struct kt_request *request, unsigned buffer, enum kt_wish_kind kind,
                                   const struct kt_wish *after);
/* The text of its last wish of a kind, or NULL. */
const char *kt_wished(const struct kt_request *request, unsigned buffer, enum kt_wish_kind kind);
/* The one named, or else the one that the function options imply, or "nop". */
const char *kt_wished_tracer(const struct kt_request *request, unsigned buffer);

#endif

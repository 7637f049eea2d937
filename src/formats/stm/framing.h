/* What a message holds: with p_basic a bare record, and with p_sys-t a MIPI SyS-T header first. */
#ifndef KT_STM_FRAMING_H
#define KT_STM_FRAMING_H

#include "formats/ftrace/ftrace.h"

/* What a long record can lack at its end, and still fit. */
#define KT_CLIPPED_BYTES 4

enum kt_framing { KT_FRAMING_BASIC, KT_FRAMING_SYS_T };

struct kt_framed {
    struct kt_span payload; /* its data is NULL if the message has none, or has lost a part */
    bool is_erased;         /* of a record's common fields, only its type is left */
    bool is_clock_sync;
    uint64_t wall_time; /* 0 if it has none */
};

/* False if the message is not in that framing. */
bool kt_unframe(enum kt_framing framing, struct kt_span message, bool big_endian, struct kt_framed *framed);

enum kt_fit {
    KT_FIT_NONE,    /* no record looks like this */
    KT_FIT_UNKNOWN, /* its id has no format */
    KT_FIT_SHORT,
    KT_FIT_LONG,
    KT_FIT_EXACT,
};

/* The sizes that each type's records can have, worked out on first use. */
struct kt_record_sizes {
    struct kt_ftrace *ftrace;
    struct kt_size_range {
        uint32_t least, most;
        bool has_located;
    } * of_type;
};

kt_error *kt_record_sizes_init(struct kt_record_sizes *sizes, struct kt_ftrace *ftrace);
/* Of a record that has been fitted. */
size_t kt_record_least_size(const struct kt_record_sizes *sizes, const kt_type *type, struct kt_span record);
/* Sets `*type`, loaded, unless nothing fits. */
kt_error *kt_record_fit(struct kt_record_sizes *sizes, struct kt_span record, const kt_type **type,
                        enum kt_fit *fit);

#endif

/*
 * Which code each process had at each address, over time.
 *
 * A tracer tells of three changes: a mapping is made, a process forks, and one runs a new program. It does
 * not tell of unmapping, so a mapping lasts until another covers it. A child sees its parent's mappings as
 * they were at the fork. Changes may be added in any order; they count from the next kt_mappings_index().
 * After that, any number of threads may look addresses up. A process here is a thread group, by its tgid.
 */
#ifndef KT_SYMBOLS_MAPPINGS_H
#define KT_SYMBOLS_MAPPINGS_H

#include "base/error.h"
#include "base/map.h"

struct kt_binary;

struct kt_mapping {
    uint64_t start, size;
    uint64_t offset; /* of `start`, in the binary */
    struct kt_binary *binary;
};

/* A zeroed struct is empty. */
struct kt_mappings {
    KT_VECTOR(struct kt_mapped) mapped;
    KT_VECTOR(struct kt_address_space) spaces;
    struct kt_map first_spaces; /* by process */
};

kt_error *kt_mappings_add(struct kt_mappings *mappings, int32_t process, int64_t time,
                          struct kt_mapping mapping);
kt_error *kt_mappings_fork(struct kt_mappings *mappings, int32_t parent, int32_t child, int64_t time);
kt_error *kt_mappings_exec(struct kt_mappings *mappings, int32_t process, int64_t time);
/* It moves the mappings that earlier look-ups returned. */
kt_error *kt_mappings_index(struct kt_mappings *mappings);
void kt_mappings_free(struct kt_mappings *mappings);

/* NULL if nothing is known to have been there. */
const struct kt_mapping *kt_mappings_find(const struct kt_mappings *mappings, int32_t process, int64_t time,
                                          uint64_t address);

#endif

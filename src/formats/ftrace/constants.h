/*
 * Values that print formats name and do not hold: enumerators that the kernel left unresolved, HZ, the base
 * of the page array, the size of a structure. A trace can carry them as lines of NAME=VALUE, which the
 * recorder and a cut write. What those do not give is looked for in the formats, and last in the BTF.
 */
#ifndef KT_FTRACE_CONSTANTS_H
#define KT_FTRACE_CONSTANTS_H

#include "formats/ftrace/ftrace.h"

/* A kernel variable that is set once, at boot, so that a recorder or a dump can tell its value. */
struct kt_boot_variable {
    const char *name, *type;
};

/* The last has no name. */
extern const struct kt_boot_variable kt_boot_variables[];

/* For a container's open(). The text is copied, and the first line with a name counts. */
kt_error *kt_constants_add(struct kt_ftrace *ftrace, struct kt_span text);

/* Whether the name of this line has a value already. */
bool kt_constants_have(const struct kt_ftrace *ftrace, struct kt_span line);

/* Each of these appends its line to `used` if it finds a value. */
bool kt_constant_saved(const struct kt_ftrace *ftrace, struct kt_span name, uint64_t *value,
                       struct kt_buffer *used);
bool kt_constant_hz(const struct kt_ftrace *ftrace, uint64_t *hz, struct kt_buffer *used);
bool kt_constant_enumerator(struct kt_ftrace *ftrace, struct kt_span name, uint64_t *value,
                            struct kt_buffer *used);
bool kt_constant_struct_size(struct kt_ftrace *ftrace, struct kt_span tag, uint64_t *size,
                             struct kt_buffer *used);
/* The "system.event" that an event probe is attached to, which is saved under the probe's "system/event". */
struct kt_span kt_constant_probed_event(const kt_type *probe, struct kt_buffer *used);

#endif

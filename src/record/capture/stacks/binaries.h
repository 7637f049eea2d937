/*
 * Finds the file behind a live process's mapping. Its path is not enough: the file may have been replaced or
 * deleted since, or lie in a container, and another file's names would be wrong ones. So a file is used only
 * if it has the mapping's inode and is no newer than the mapping, or if /proc leads to it from the mapping
 * itself.
 */
#ifndef KT_RECORD_CAPTURE_STACKS_BINARIES_H
#define KT_RECORD_CAPTURE_STACKS_BINARIES_H

#include "base/text_map.h"
#include "symbols/binary.h"

/* Executable memory, as the kernel told of it. */
struct kt_live_mapping {
    struct kt_mapping mapping; /* with no binary */
    const char *path;
    uint64_t inode;
    int64_t made_by; /* by kt_wall_time() */
};

struct kt_live_binaries {
    struct kt_notices notices;
    struct kt_binaries *all;
    struct kt_text_map by_identity;
    struct kt_map paths; /* by binary: the path that processes know it by, if it is opened by another */
    KT_VECTOR(int) fds;  /* of those */
    struct kt_binary *vdso;
    struct kt_buffer bytes;
};

/* Free them after an error too. */
kt_error *kt_live_binaries_init(struct kt_live_binaries *binaries);
void kt_live_binaries_free(struct kt_live_binaries *binaries);

/* Gives the mapping its binary. That has no names if its file cannot be had. `live->path` must outlive the
 * binaries. */
kt_error *kt_live_binaries_resolve(struct kt_live_binaries *binaries, int32_t process,
                                   const struct kt_live_mapping *live, struct kt_mapping *mapping);
/* The path by which processes know it. */
const char *kt_live_binary_path(const struct kt_live_binaries *binaries, const struct kt_binary *binary);

#endif

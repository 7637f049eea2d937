/*
 * The programs and libraries of a traced machine, and the names of the functions in them.
 *
 * A recording names a binary by its path and, with luck, its build id. Its file is looked for when an address
 * in it is first asked about: by path below the sysroot, and by build id in the local stores of perf, of the
 * distribution and of debuginfod's client. Nothing is ever fetched. A file is used only if it has the
 * recorded build id, or where none was recorded, if its code lies just where the mapping says. Otherwise
 * there is one warning, and no names.
 *
 * Adding is for one thread, and comes first. Any number may then look names up.
 */
#ifndef KT_SYMBOLS_BINARY_H
#define KT_SYMBOLS_BINARY_H

#include "model/source.h"
#include "symbols/mappings.h"

struct kt_binaries;

struct kt_binary_search {
    const char *sysroot; /* or NULL, for this machine's own files */
    /* With no sysroot, a file that has changed since is not trusted without a build id. 0 if it is unknown.
     */
    time_t recorded_at;
    struct kt_notices *notices;
    const char *input; /* starts each warning */
};

kt_error *kt_binaries_create(const struct kt_binary_search *search, struct kt_binaries **binaries);
void kt_binaries_free(struct kt_binaries *binaries);

/* The one binary with this path and build id, which may be empty, or padded with zeros. */
kt_error *kt_binaries_add(struct kt_binaries *binaries, struct kt_span path, struct kt_span build_id,
                          struct kt_binary **binary);
/* The code that a process made as it ran. Its names come from /tmp/perf-PID.map; map it with offset = start.
 */
kt_error *kt_binaries_add_jit(struct kt_binaries *binaries, int32_t process, struct kt_binary **binary);
/* A name that the recording holds. A binary that has any is not looked for. */
kt_error *kt_binary_add_symbol(struct kt_binary *binary, uint64_t offset, uint64_t size, struct kt_span name);

const char *kt_binary_path(const struct kt_binary *binary);

/*
 * The function at an address in the mapping, with its name demangled, and the binary's path as `module`. The
 * texts last as long as the binaries. If there is no name it returns false, and `offset` is that in the
 * binary. For a return address, ask about the byte before it: a call may be a function's last instruction.
 */
bool kt_mapping_find_symbol(const struct kt_mapping *mapping, uint64_t address, struct kt_symbol *symbol);

/* Appends the path of `name` in perf's build-id cache. False if this user has no home, or the id is empty. */
bool kt_put_perf_cache_path(struct kt_buffer *out, struct kt_span build_id, const char *name);
/* A recorded id may be padded with zeros. */
bool kt_build_id_matches(struct kt_span recorded, struct kt_span found);
/* The GNU build id among ELF notes in this machine's byte order, as in /sys/kernel/notes; or nothing. */
struct kt_span kt_build_id_in_notes(struct kt_span notes);

#endif

/*
 * An input is a set of files, each its path on a line and then its bytes, with FILE_MARK between them. These
 * names mean something:
 *
 *     trace       the input to open: a file or a folder
 *     journal     or this one, as frames with PIECE_MARK between them, which are compressed here
 *     archive     or this one, as members of a tar file with PIECE_MARK between them, which get headers here
 *     long        or this one, as text that is padded here until its survey is worth caching
 *     dump        or this one, as `kestrace pages` takes it
 *     formats     for --formats
 *     schema      for --schema
 *     root        for --sysroot; else the case's folder is, so that no path leads out of it
 *     filters     a selection: on each line, a letter for the kind of filter and then its text
 *     requests    to the viewer: on each line, a route, and parameters with tabs before them
 *     edits       damage to the files that reading the trace leaves in the cache
 *
 * Only what follows KEEP_MARK is mutated, so a target is a set of seeds that have that mark before the bytes
 * of one parser. Checksums are 0, except where the edits are to a cache file other than the index.
 */
#ifndef KT_FUZZ_FUZZ_H
#define KT_FUZZ_FUZZ_H

#include "engine/query/query.h"

#define FILE_MARK "\n<file>"
#define PIECE_MARK "<piece>"
#define KEEP_MARK "<mutate>"

struct fuzz_case {
    const char *folder;
    const char *trace, *formats, *schema, *root; /* paths, or NULL */
    bool is_dump;
    struct kt_span filters, requests, edits;
    size_t choice; /* among the uses of a trace; or EVERY_USE */
    struct kt_arena arena;
};

#define EVERY_USE SIZE_MAX

/* For what no input can make fail. */
static inline void require(bool holds)
{
    if (!holds)
        abort();
}

/* run.c. Whether its trace opened. */
bool run_input(struct kt_span input, size_t choice);

/* files.c. Writes the input's files in the case's folder, and fills in the rest. */
void unpack_files(struct fuzz_case *one, struct kt_span input);
void write_file(const char *path, struct kt_span bytes);

/* uses.c */
void use_trace(struct fuzz_case *one, kt_trace *trace, const struct kt_query *query);
void use_dump(kt_trace *trace);

/* requests.c */
void ask_viewer(struct fuzz_case *one, kt_trace *trace);

#endif

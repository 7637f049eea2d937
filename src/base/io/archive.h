/*
 * tar and zip archives, and files that xz, bzip2 or lz4 compressed, all read by libarchive. The regular files
 * of an archive are copied into one scratch file that has no name, so nothing is left behind however the
 * process ends, and a path inside an archive never reaches the file system.
 */
#ifndef KT_BASE_IO_ARCHIVE_H
#define KT_BASE_IO_ARCHIVE_H

#include "base/io/file_set.h"
#include "base/notices.h"

struct kt_archive {
    const char *name;
    /* Sorted by path, which is the archive's name, a slash, and the path inside it. */
    KT_VECTOR(struct kt_file) members;
    int fd;
    unsigned holders;
    struct kt_arena arena;
};

/* Where an archive's bytes come from. */
struct kt_archive_feed {
    /* Gives the next piece, which is empty at the end. */
    kt_error *(*read)(void *data, struct kt_span *piece);
    /* Fails if that many unpacked bytes are too many for what was read. */
    kt_error *(*check_size)(void *data, uint64_t size);
    void *data;
};

/* Judges a file's first bytes. */
bool kt_archive_probe(struct kt_span start);
/* An archive that breaks off is a notice, and is read as far as it goes. Release it after an error too. */
kt_error *kt_archive_read(const char *name, const struct kt_archive_feed *feed, struct kt_notices *notices,
                          struct kt_archive **archive);
/* The last holder frees it. It may be NULL. */
void kt_archive_release(struct kt_archive *archive);

/* The first member whose path is `path` or sorts after it; or the end of the members. */
const struct kt_file *kt_archive_seek(const struct kt_archive *archive, const char *path);

/* Writes a tar archive of the files below `folder`, by their paths from there. */
kt_error *kt_archive_write(const char *folder, int fd);

#endif

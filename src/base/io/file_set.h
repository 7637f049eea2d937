/*
 * The files of an input that is a folder. There may be more than a process can have open, so only the first
 * ones keep a descriptor. The rest are opened for each read, which costs little beside a chunk's decoding.
 */
#ifndef KT_BASE_IO_FILE_SET_H
#define KT_BASE_IO_FILE_SET_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/io/watch.h"

/* For all the sets of a trace together. */
#define KT_KEPT_DESCRIPTORS 256

struct kt_file {
    const char *path;
    uint64_t size;   /* when it was added; what is appended later is not read */
    int fd;          /* or -1 */
    bool is_spooled; /* it was compressed or archived, and lies unpacked in a scratch file */
    uint64_t start;  /* there */
    struct stat identity;
    struct kt_watch *watch; /* NULL if nobody else can change it */
};

struct kt_file_set {
    KT_VECTOR(struct kt_file *) files;
    struct kt_arena arena;
    unsigned *spare_descriptors;
    const struct kt_archive *archive; /* if set, paths name its members */
    int spool;                        /* a scratch file, once `spool_size` is not 0 */
    uint64_t spool_size;
};

/* Only while the source opens. The file lives as long as the set. */
kt_error *kt_file_set_add(struct kt_file_set *set, const char *path, const struct kt_file **file);
/* Differs once any of the files was changed or replaced. */
uint64_t kt_file_set_fingerprint(const struct kt_file_set *set);
bool kt_file_set_unchanged(const struct kt_file_set *set);
/* An error for the first file that is shorter than it was, or NULL. */
kt_error *kt_file_set_check_sizes(const struct kt_file_set *set);
void kt_file_set_free(struct kt_file_set *set);

/*
 * Appends `size` bytes to `to`, or as many as the file had. If it has shrunk since, that is an error, and
 * what is left is still appended. If it was overwritten, nothing is. Any thread may call.
 */
kt_error *kt_file_read(const struct kt_file *file, uint64_t offset, uint64_t size, struct kt_buffer *to);

/* Whether they describe one file, with the same contents. */
bool kt_identity_equal(const struct stat *a, const struct stat *b);
/* An error if `now` is the same file as `before`, but shorter. */
kt_error *kt_identity_check_size(const char *path, const struct stat *before, const struct stat *now);
uint64_t kt_identity_hash(uint64_t seed, const struct stat *identity);

#endif

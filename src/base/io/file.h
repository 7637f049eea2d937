/* Whole reads and writes at a position, scratch files, and files that appear complete or not at all. */
#ifndef KT_BASE_IO_FILE_H
#define KT_BASE_IO_FILE_H

#include "base/buffer.h"
#include "base/error.h"

/* Fills `to`, but for what lies past the end of the file. False, with errno set, if the system refused. */
bool kt_read_at(int fd, uint64_t offset, void *to, size_t size, size_t *got);
/* The same, but the end of the file is a failure too. */
bool kt_read_exactly(int fd, uint64_t offset, void *to, size_t size);
bool kt_write_at(int fd, uint64_t offset, const void *from, size_t size);
/* The buffers' contents, one after another. Large writes cost the kernel less for each byte. */
bool kt_write_buffers_at(int fd, uint64_t offset, struct kt_buffer *const *buffers, size_t count);

/*
 * Appends what is left of `fd`. It stops once more than `limit` bytes have come, or the text `enough`, if
 * that is not NULL, and some lines after it.
 */
bool kt_read_rest(int fd, size_t limit, const char *enough, struct kt_buffer *to);
/* The same for a path, in place of the contents of `to`. More than `limit` bytes are an error. */
kt_error *kt_read_until(const char *path, size_t limit, const char *enough, struct kt_buffer *to);

/* All that the file gives, which in /proc and /sys is more than its size says. */
static inline kt_error *kt_read_whole(const char *path, size_t limit, struct kt_buffer *to)
{
    return kt_read_until(path, limit, NULL, to);
}

/*
 * For a file whose contents are trusted once their checksum holds. -1 unless it opens for reading and belongs
 * to this user.
 */
int kt_open_own(const char *path);

/* What follows the last slash. */
static inline const char *kt_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* $TMPDIR, or else a temporary folder that is on disk. */
const char *kt_scratch_folder(void);
/* A file with no name, in that folder. */
kt_error *kt_scratch_file(int *fd);
/* The same for small amounts, which are held in memory where no folder can be written. */
kt_error *kt_scratch_or_memory_file(int *fd);

struct kt_atomic_file {
    int fd;
    char *draft; /* its name until it is published */
};

/* Creates missing folders. The draft is named after `path`, with a dot and six characters added. */
kt_error *kt_atomic_file_begin(const char *path, struct kt_atomic_file *file);
/*
 * Writes to a draft whose contents are needed even if it cannot be kept. Where its disk is full, `fd` becomes
 * a scratch file with the same contents, and the draft is never published.
 */
bool kt_write_or_move(int fd, uint64_t offset, const void *from, size_t size);
/* Gives the draft its name, or removes it if `path` is NULL or the system refuses. `fd` stays open. */
kt_error *kt_atomic_file_end(struct kt_atomic_file *file, const char *path);

#endif

/*
 * An input as plain bytes that can be read in any order, or a set of files from a folder or an archive. A
 * pipe, a compressed file or an archive is spooled to disk first. Every read goes through kt_file_read(),
 * which fails once a file was overwritten.
 */
#ifndef KT_BASE_IO_INPUT_H
#define KT_BASE_IO_INPUT_H

#include "base/io/archive.h"

#define KT_INPUT_START_SIZE 4096

struct kt_input {
    char *name; /* for messages */
    int fd;
    uint64_t size;
    bool has_identity; /* it is a file that can be recognised next time, by `identity` */
    struct stat identity;
    struct kt_watch *watch;
    uint64_t variant;  /* tells apart the ways in which one path is read, so that each has its own index */
    uint64_t contents; /* a hash of the identities of the other files that it is read from or with */

    bool is_folder;             /* then it has no bytes of its own, and `size` is that of its files */
    struct kt_file_set files;   /* the format adds those that it reads */
    struct kt_archive *archive; /* if they lie in one */
    unsigned nesting;           /* how many archives it was taken out of */
};

/* Judges an input by its first KT_INPUT_START_SIZE bytes, so that nothing useless is spooled. */
typedef bool kt_input_check(struct kt_span start, const void *data);

/* "-" is standard input. A compressed file that breaks off is a notice, and is read as far as it goes. */
kt_error *kt_input_open(struct kt_input *input, const char *path, kt_input_check *check, const void *data,
                        struct kt_notices *notices);
/*
 * The same in two steps, for a caller that can also use an archive as a folder. After the first, `archive`
 * may be set. The second then makes the input its only file, or the only one that `is_likely` passes. That
 * may be an archive again.
 */
kt_error *kt_input_open_any(struct kt_input *input, const char *path, kt_input_check *check, const void *data,
                            struct kt_notices *notices);
kt_error *kt_input_choose_member(struct kt_input *input, kt_input_check *is_likely, kt_input_check *check,
                                 const void *data, struct kt_notices *notices);
/* Makes `input` a second input with the bytes of the file `first`. */
kt_error *kt_input_share(struct kt_input *input, const struct kt_input *first);
/* Makes `input` a folder whose files lie in the archive that `whole` is. `name` is for messages. */
kt_error *kt_input_open_archived(struct kt_input *input, const struct kt_input *whole, const char *name);
/* `name` is for messages. */
kt_error *kt_input_open_folder(struct kt_input *input, const char *path, const char *name,
                               unsigned *spare_descriptors);
/* As kt_file_set_add(), but a file that is compressed as a whole is spooled. */
kt_error *kt_input_add_unpacked(struct kt_input *input, const char *path, struct kt_notices *notices,
                                const struct kt_file **file);
/* Once the format has added all its files. */
void kt_input_settle_folder(struct kt_input *input);
/* Applies `check` to a regular file, and reads no further. */
bool kt_input_passes(const char *path, kt_input_check *check, const void *data);
/* From now on its bytes are those of the scratch file `fd`, which it takes. */
void kt_input_replace(struct kt_input *input, int fd, uint64_t size);
void kt_input_close(struct kt_input *input);

static inline struct kt_file kt_input_as_file(const struct kt_input *input)
{
    return (struct kt_file){.path = input->name, .size = input->size, .fd = input->fd, .watch = input->watch};
}

/* As kt_file_read(). */
kt_error *kt_input_read(const struct kt_input *input, uint64_t offset, uint64_t size, struct kt_buffer *to);
/* An error if one of its files is shorter than it was when it was opened. */
kt_error *kt_input_check_sizes(const struct kt_input *input);
/* Whether its files are still what they were when it was opened. */
bool kt_input_unchanged(const struct kt_input *input);

#endif

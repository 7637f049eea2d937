/*
 * An input as plain bytes that can be read in any order, or a set of files from a folder. A pipe or a
 * compressed file is spooled to disk first.
 */
#ifndef KT_BASE_IO_INPUT_H
#define KT_BASE_IO_INPUT_H

#include "base/io/file_set.h"
#include "base/notices.h"

#define KT_INPUT_START_SIZE 4096

struct kt_input {
    char *name; /* for messages */
    int fd;
    uint64_t size;
    bool has_identity; /* it is a file that can be recognised next time, by `identity` */
    struct stat identity;
    uint64_t variant;  /* tells apart the ways in which one path is read, so that each has its own index */
    uint64_t contents; /* a hash of the identities of the other files that it is read from or with */

    bool is_folder;           /* then it has no bytes of its own, and `size` is that of its files */
    struct kt_file_set files; /* the format adds those that it reads */
};

/* Judges an input by its first KT_INPUT_START_SIZE bytes, so that nothing useless is spooled. */
typedef bool kt_input_check(struct kt_span start, const void *data);

/* "-" is standard input. A compressed file that breaks off is a notice, and is read as far as it goes. */
kt_error *kt_input_open(struct kt_input *input, const char *path, kt_input_check *check, const void *data,
                        struct kt_notices *notices);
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
void kt_input_close(struct kt_input *input);

static inline struct kt_file kt_input_as_file(const struct kt_input *input)
{
    return (struct kt_file){.path = input->name, .size = input->size, .fd = input->fd};
}

/* As kt_file_read(). */
kt_error *kt_input_read(const struct kt_input *input, uint64_t offset, uint64_t size, struct kt_buffer *to);
/* An error if one of its files is shorter than it was when it was opened. */
kt_error *kt_input_check_sizes(const struct kt_input *input);
/* Whether its files are still what they were when it was opened. */
bool kt_input_unchanged(const struct kt_input *input);

#endif

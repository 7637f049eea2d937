/* An input as plain bytes that can be read in any order. A pipe or a compressed file is spooled to disk
 * first. */
#ifndef KT_BASE_INPUT_H
#define KT_BASE_INPUT_H

#include "base/buffer.h"
#include "base/notices.h"

#include <sys/stat.h>

#define KT_INPUT_START_SIZE 4096

struct kt_input {
    char *name; /* for messages */
    int fd;
    uint64_t size;
    bool has_identity; /* it is a file that can be recognised next time, by `identity` */
    struct stat identity;
};

/* Judges an input by its first KT_INPUT_START_SIZE bytes, so that nothing useless is spooled. */
typedef bool kt_input_check(struct kt_span start, const void *data);

/* "-" is standard input. A compressed file that breaks off is a notice, and is read as far as it goes. */
kt_error *kt_input_open(struct kt_input *input, const char *path, kt_input_check *check, const void *data,
                        struct kt_notices *notices);
/* Applies `check` to a regular file, and reads no further. */
bool kt_input_passes(const char *path, kt_input_check *check, const void *data);
void kt_input_close(struct kt_input *input);

/* Appends `size` bytes to `to`, or as many as the input has. */
kt_error *kt_input_read(const struct kt_input *input, uint64_t offset, uint64_t size, struct kt_buffer *to);
/* Whether the file is still what it was when it was opened. */
bool kt_input_unchanged(const struct kt_input *input);

#endif

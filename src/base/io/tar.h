/* The regular files in a tar archive: POSIX, with GNU's and pax's long names and large sizes. */
#ifndef KT_BASE_IO_TAR_H
#define KT_BASE_IO_TAR_H

#include "base/io/input.h"

/* `size` is what the archive claims, which may run past its end. */
typedef kt_error *kt_tar_visitor(struct kt_span path, uint64_t offset, uint64_t size, void *data);

bool kt_tar_probe(struct kt_span start);
/* It stops at a damaged header, with an error of the cause KT_BAD_INPUT. */
kt_error *kt_tar_walk(const struct kt_input *input, kt_tar_visitor *visit, void *data);
/* Writes the files below `folder`, by their paths from there, which may have up to 100 bytes. */
kt_error *kt_tar_folder(const char *folder, int fd);

#endif

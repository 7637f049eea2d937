/*
 * Notices that an open file was overwritten in place, as cp and scp do. What was learnt from its old bytes
 * must then not be applied to the new ones. A file may still grow, as a logger's journal does, or be cut
 * short, and its times change then too. So a few stretches of it are kept when it is opened, and compared
 * whenever its times have changed.
 */
#ifndef KT_BASE_IO_WATCH_H
#define KT_BASE_IO_WATCH_H

#include "base/error.h"

#include <sys/stat.h>

struct kt_watch;

/* `status` is that of the regular file `fd`. Release the watch with free(). */
kt_error *kt_watch_create(int fd, const struct stat *status, struct kt_watch **watch);
/* Call it after a read, before its bytes are used. A NULL watch passes. Any thread may call. */
kt_error *kt_watch_check(struct kt_watch *watch, int fd, const char *path);

#endif

/* Recording the running kernel. It needs the rights that the command needs. */
#ifndef KESTRACE_RECORD_H
#define KESTRACE_RECORD_H

#include <kestrace/analysis.h>

/* Zero means none. Set `size` to sizeof(struct kt_record_options), so that the struct can grow. */
struct kt_record_options {
    size_t size;
    /* The command's options in order, by long name or by letter: {"preset", "stall"}, {"T", NULL}. */
    const struct kt_setting *settings;
    /* A program and its arguments, and then NULL. It is run as a child, and its end ends the recording. */
    const char *const *command;
    /*
     * Is called as soon as tracing is on, and then some twenty times a second, with the nanoseconds so far
     * and the duration or 0. False ends the recording, which is kept and is no error.
     */
    kt_watcher *watcher;
    /* Gets each line that the command would print, such as the totals and any warning. */
    void (*tell)(const char *line, void *data);
    void *data;
};

/*
 * As `kestrace record -o path`, and returns when that would exit. Both callbacks run on the calling thread.
 * It installs no signal handler, so a program that is to stop on Ctrl-C says so through the watcher.
 */
KT_API kt_error *kt_kernel_record(const char *path, const struct kt_record_options *options);

#endif

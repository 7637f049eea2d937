/*
 * What must be done to leave tracefs as it was found. Each step goes to a locked file before the change that
 * it undoes, so a later run can tell that its owner was killed, and take the steps in its place.
 */
#ifndef KT_RECORD_KERNEL_UNDO_H
#define KT_RECORD_KERNEL_UNDO_H

#include "record/control.h"
#include "record/kernel/tracefs.h"

enum kt_undo_kind {
    KT_UNDO_WRITE = 'w',
    KT_UNDO_LIST = 'l', /* empty the file, and append the text's lines */
    KT_UNDO_APPEND = 'a',
    KT_UNDO_INSTANCE = 'i', /* remove the folder */
    KT_UNDO_NOTHING = '-',
};

/* Saves the events in an instance, or KT_TOP_BUFFER, that would otherwise be destroyed, and tells where. */
struct kt_keeper {
    kt_error *(*save)(const char *stem, const char *instance, const struct kt_control *control);
    const char *stem; /* of the file's name; NULL puts it beside the undo files */
};

struct kt_undo {
    struct kt_tracefs *tracefs;
    const struct kt_control *control;
    struct kt_keeper keeper;
    struct kt_buffer steps;
    const char *path; /* NULL if the steps are only in memory */
    int fd;
};

/* Clears up after the runs that were killed, and saves the events that they left. */
kt_error *kt_undo_begin(struct kt_undo *undo, struct kt_tracefs *tracefs, const struct kt_control *control,
                        struct kt_keeper keeper);
kt_error *kt_undo_save_unread(const struct kt_undo *undo, const char *instance);
kt_error *kt_undo_add(struct kt_undo *undo, enum kt_undo_kind kind, const char *folder, const char *file,
                      const char *text);
/* Adds a line to a file of commands. `removal` is the line that undoes it, and is not kept if the kernel
 * refuses. */
kt_error *kt_undo_append(struct kt_undo *undo, const char *folder, const char *file, const char *line,
                         const char *removal);
/* Drops the steps that were added while `steps.size` went from `start` to `end`. */
void kt_undo_forget(struct kt_undo *undo, size_t start, size_t end);
/* Takes the steps, the last first. A zeroed struct is fine. */
void kt_undo_end(struct kt_undo *undo);

#endif

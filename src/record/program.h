/* The command that is recorded. It is forked early, so that its pid can go into filters, and held until then.
 */
#ifndef KT_RECORD_PROGRAM_H
#define KT_RECORD_PROGRAM_H

#include "record/control.h"

#include <sys/types.h>

struct kt_program_run {
    const char *name;
    pid_t pid;  /* 0 for none, or once it has ended */
    int socket; /* it waits for a message there, and answers with an errno if it cannot begin */
};

/* Lets it begin. If `marker` is not "", its writes to the main buffer's trace_marker go to that file instead.
 */
kt_error *kt_program_release(struct kt_program_run *run, const char *marker);
/* It tells of an end that was no success. */
bool kt_program_has_ended(struct kt_program_run *run, const struct kt_control *control);
/* Asks it to end if it has not. A zeroed struct is fine. */
void kt_program_stop(struct kt_program_run *run);

#endif

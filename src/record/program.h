/* The command that is recorded. It is forked early, so that its pid can go into filters, and held until then.
 */
#ifndef KT_RECORD_PROGRAM_H
#define KT_RECORD_PROGRAM_H

#include "record/control.h"

#include <sys/types.h>

struct kt_program_run {
    const char *name;
    pid_t pid;  /* 0 for none, or once it has ended */
    int socket; /* it takes the path of a marker file, or "" to begin, and answers with an errno */
};

/* What it writes to the main buffer's trace_marker will go to this file instead, if the system allows. */
kt_error *kt_program_redirect_markers(const struct kt_program_run *run, const char *marker);
kt_error *kt_program_release(const struct kt_program_run *run);
/* It tells of an end that was no success. */
bool kt_program_has_ended(struct kt_program_run *run, const struct kt_control *control);
/* Asks it to end if it has not. A zeroed struct is fine. */
void kt_program_stop(struct kt_program_run *run);

#endif

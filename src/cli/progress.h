/* The progress bar, on standard error. */
#ifndef KT_CLI_PROGRESS_H
#define KT_CLI_PROGRESS_H

#include <stdint.h>

struct progress {
    const char *activity; /* NULL for "indexing" */
    int64_t started_ms, drawn_ms;
};

/* For struct kt_open_options. It shows on a terminal only, and only if the work takes a while. */
void progress_show(uint64_t done, uint64_t total, void *progress);

#endif

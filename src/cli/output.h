/* Standard output, through a pager if it is a terminal. */
#ifndef KT_CLI_OUTPUT_H
#define KT_CLI_OUTPUT_H

#include "base/buffer.h"
#include "base/error.h"

#include <stdio.h>

struct output {
    bool may_page;
    bool wraps; /* the pager should wrap long lines, and not cut them off */
    bool is_open;
    int fd;
    FILE *pager;
};

/* A kt_report_sink. Once nobody reads any more, it fails with EPIPE. */
kt_error *output_write(struct kt_span text, void *output);
/* Writes the buffer and frees it. */
kt_error *output_flush(struct output *output, struct kt_buffer *text);
/* Waits for the pager. */
void output_close(struct output *output);

#endif

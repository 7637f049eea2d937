/* A block of rows as lines in the style of babeltrace2. */
#ifndef KT_OUTPUT_BABELTRACE_BLOCK_H
#define KT_OUTPUT_BABELTRACE_BLOCK_H

#include "engine/scan/scan.h"
#include "output/lines/babeltrace_lines.h"

/* `before` is the last time before its first line. `losses` may be `out`. */
void kt_put_babeltrace_block(const struct kt_printer *printer, const struct kt_block *block,
                             struct kt_instant before, struct kt_scratch *scratch, struct kt_buffer *out,
                             struct kt_buffer *losses);

#endif

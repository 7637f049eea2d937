/*
 * Tasks' names over time, as a piece of a trace stores them. trace-cmd warns of options that it does not
 * know, so they follow the NUL of the recorder's version, where it does not look: a tag that ends in a
 * version number and a NUL, then for each change a u32 pid, a u64 time and a name with its NUL.
 */
#ifndef KT_TRACEDAT_NAME_HISTORY_H
#define KT_TRACEDAT_NAME_HISTORY_H

#include "base/reader.h"
#include "formats/tracedat/layout.h"
#include "model/tasks.h"

/* Appends the tag and the changes of `names->histories`, or nothing if there are none. */
void kt_dat_put_name_history(const struct kt_task_names *names, bool big_endian, struct kt_buffer *out);
/* `reader` is just past the recorder's version. It is left overrun if the changes are cut short. */
kt_error *kt_dat_read_name_history(struct kt_reader *reader, struct kt_task_names *names);

#endif

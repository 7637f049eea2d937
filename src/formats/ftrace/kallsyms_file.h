/*
 * The file that --kallsyms names: a copy of /proc/kallsyms from the traced boot, for an input that has no
 * symbols. A source that calls kt_ftrace_finish() gets it with no more ado.
 */
#ifndef KT_FTRACE_KALLSYMS_FILE_H
#define KT_FTRACE_KALLSYMS_FILE_H

#include "model/source.h"

/* False if it is empty, or was read by a user from whom the kernel hides addresses. */
bool kt_kallsyms_has_addresses(struct kt_span text);
/* For a format's open(). Fills the empty `text`, unless the options name no file. It may be compressed. */
kt_error *kt_kallsyms_file_read(struct kt_source *source, struct kt_buffer *text);

#endif

/* Kprobes and uprobes, which last as long as one recording. */
#ifndef KT_RECORD_KERNEL_SETUP_PROBE_H
#define KT_RECORD_KERNEL_SETUP_PROBE_H

#include "record/kernel/undo.h"

/* `text` is [p|r[:[SYSTEM/]NAME]] FUNCTION|FILE:FUNCTION|FILE:OFFSET [ARGUMENTS]. `event` gets system:name.
 */
kt_error *kt_probe_create(struct kt_undo *undo, const char *text, const char **event);

#endif

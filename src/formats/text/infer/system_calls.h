/*
 * A system call's arguments: `sys_read(fd: 3, buf: 7ffc10)`, or from trace-cmd and perf the same without the
 * name and the parentheses. The newest kernels put a string or a buffer's bytes after its address, with
 * nothing escaped.
 */
#ifndef KT_TEXT_INFER_SYSTEM_CALLS_H
#define KT_TEXT_INFER_SYSTEM_CALLS_H

#include "formats/text/infer/pairs.h"

static inline bool kt_has_arguments(const char *event)
{
    return strncmp(event, "sys_enter_", strlen("sys_enter_")) == 0;
}

/*
 * Keys end in a colon. A string has the key of the binary event's field, `__NAME_val:`, which lasts only for
 * the visit. False, with nothing visited, if the text is no such list.
 */
bool kt_arguments_visit(struct kt_span text, kt_pair_visit *visit, void *data);

#endif

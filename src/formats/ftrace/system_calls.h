/* The events of the `syscalls` system, which the kernel prints with code of its own. */
#ifndef KT_FTRACE_SYSTEM_CALLS_H
#define KT_FTRACE_SYSTEM_CALLS_H

#include "formats/ftrace/printfmt/helpers.h"

bool kt_is_system_call(const kt_type *type);
/* Writes a print format that does what that code does. */
void kt_put_system_call_format(const kt_type *type, struct kt_buffer *out);

/* The helpers that those formats call. */
bool kt_put_call_argument(const struct kt_helper_call *call, struct kt_buffer *out);
bool kt_put_user_buffer(const struct kt_helper_call *call, struct kt_buffer *out);

#endif

/* Events that the kernel prints with code of its own: the tracers', system calls, probes and synthetic
 * events. */
#ifndef KT_FTRACE_OWN_EVENTS_H
#define KT_FTRACE_OWN_EVENTS_H

#include "formats/ftrace/printfmt/helpers.h"

/* Whether the kernel leaves out the event's name. */
bool kt_is_self_named(const kt_type *type);
/* Writes a print format that does what that code does. Layouts vary, so try 0, 1, ... until it returns false.
 * `used` is as in constants.h.
 */
bool kt_put_own_format(const kt_type *type, unsigned attempt, struct kt_buffer *used, struct kt_buffer *out);
/* Names come from the trace, so nothing in them may end the format's string or start a conversion. */
void kt_put_in_format(struct kt_buffer *out, struct kt_span name);

/* The helpers that those formats call. */
bool kt_put_function(const struct kt_helper_call *call, struct kt_buffer *out);
bool kt_put_arguments(const struct kt_helper_call *call, struct kt_buffer *out);
bool kt_put_probed(const struct kt_helper_call *call, struct kt_buffer *out);
bool kt_put_probed_string(const struct kt_helper_call *call, struct kt_buffer *out);
bool kt_put_kernel_stack(const struct kt_helper_call *call, struct kt_buffer *out);
bool kt_put_user_stack(const struct kt_helper_call *call, struct kt_buffer *out);
bool kt_put_saved_stack(const struct kt_helper_call *call, struct kt_buffer *out);
bool kt_put_task_name(const struct kt_helper_call *call, struct kt_buffer *out);
bool kt_put_time_before(const struct kt_helper_call *call, struct kt_buffer *out);
bool kt_put_bprint(const struct kt_helper_call *call, struct kt_buffer *out);

#endif

/* The characters that tell an event's context: interrupts off, a reschedule due, and so on. */
#ifndef KT_FTRACE_CONTEXT_FLAGS_H
#define KT_FTRACE_CONTEXT_FLAGS_H

#include "formats/ftrace/ftrace.h"

/* Once the common header and the release are known. */
uint8_t kt_ftrace_lazy_column_bits(const struct kt_ftrace *ftrace);
/* The dialect's write_flags(). */
char *kt_ftrace_write_flags(const kt_event *event, bool basic, char *at);

#endif

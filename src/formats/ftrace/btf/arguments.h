/*
 * The arguments that the function and function_graph tracers save from Linux 6.15 on. An event holds only the
 * registers. Their names and types come from the function's prototype, so they differ from event to event,
 * and are fields that are computed, and found by name only.
 */
#ifndef KT_FTRACE_BTF_ARGUMENTS_H
#define KT_FTRACE_BTF_ARGUMENTS_H

#include "formats/ftrace/btf/btf.h"
#include "formats/ftrace/ftrace.h"

/* Sets `arguments` in a type that is being loaded, if it has any. False if memory ran out. */
bool kt_arguments_describe(kt_type *type);
/* NULL if the event holds no arguments, or the trace does not describe its function. */
const struct kt_prototype *kt_arguments_prototype(const kt_event *event);

/* The dialect's calls. */
const kt_field *kt_arguments_find(const kt_type *type, struct kt_span name);
bool kt_arguments_put(const kt_event *event, struct kt_buffer *out);
kt_value kt_arguments_read_field(const kt_event *event, const kt_field *field);
kt_value kt_arguments_read_item(const kt_value *value, size_t index);

#endif

/*
 * Event formats that a reader makes up, for an input that holds the kernel's events without their formats, or
 * events of its own beside them. The reader writes records to match, and the rest of the program, from print
 * formats to the trace.dat writer, treats them as the kernel's.
 */
#ifndef KT_FTRACE_MADE_FORMATS_H
#define KT_FTRACE_MADE_FORMATS_H

#include "formats/ftrace/ftrace.h"

/* The header that the made-up formats declare, which is today's kernels'. */
enum { KT_COMMON_TYPE_AT = 0, KT_COMMON_FLAGS_AT = 2, KT_COMMON_PID_AT = 4, KT_COMMON_SIZE = 8 };

/* These write a format's text, in this order. Characters that a name cannot have become underscores. */
void kt_begin_made_format(struct kt_buffer *text, struct kt_span name, uint32_t id);
/* `type` may end in array bounds. The field is signed if that starts with 's' or is `int`. */
void kt_put_made_field(struct kt_buffer *text, const char *type, struct kt_span name, uint32_t offset,
                       uint32_t size);
/* Adds the format to the source, and frees `text`. */
kt_error *kt_end_made_format(struct kt_ftrace *ftrace, struct kt_buffer *text, const char *system,
                             const char *print_format);

/* A field's name as the format has it. */
void kt_put_field_name(struct kt_buffer *out, struct kt_span name);

/*
 * Loads a type while its source opens, with more common fields than its format has: they come after the
 * kernel's. The caller may then correct its fact.
 */
kt_error *kt_load_type_with(kt_type *type, const kt_field *common, size_t count);

#endif

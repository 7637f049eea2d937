/* The kernel's extensions of %p. */
#ifndef KT_FTRACE_PRINTFMT_POINTER_H
#define KT_FTRACE_PRINTFMT_POINTER_H

#include "formats/ftrace/printfmt/conversion.h"

/* False if the trace cannot tell. A form that takes the width as a length sets it to -1. */
bool kt_put_pointer(struct kt_ftrace *ftrace, struct kt_span suffix, int32_t *width,
                    struct kt_print_operand value, struct kt_buffer *out);
/* The first `bits` bits of an array of longs, as %*pb prints them. */
bool kt_put_bitmap(const struct kt_ftrace *ftrace, struct kt_span map, size_t bits, struct kt_buffer *out);

#endif

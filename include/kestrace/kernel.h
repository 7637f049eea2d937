/* What the running kernel can trace. Asking changes nothing. One thread at a time may use a kt_kernel. */
#ifndef KESTRACE_KERNEL_H
#define KESTRACE_KERNEL_H

#include <kestrace/event.h>

typedef struct kt_kernel kt_kernel;

/* `tracefs` is where it is mounted, or NULL to find that out. */
KT_API kt_error *kt_kernel_open(const char *tracefs, kt_kernel **kernel);
KT_API void kt_kernel_close(kt_kernel *kernel);

/* NULL past the last. */
KT_API const char *kt_kernel_tracer(const kt_kernel *kernel, size_t index);
/* "system:name", in order of those two; NULL past the last. */
KT_API const char *kt_kernel_event(const kt_kernel *kernel, size_t index);
/* Reads that event's format, for the kt_type and kt_field calls. The type lasts until the kernel is closed.
 */
KT_API kt_error *kt_kernel_event_type(kt_kernel *kernel, size_t index, const kt_type **type);

#endif

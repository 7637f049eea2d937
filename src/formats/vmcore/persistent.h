/* What the kernel keeps at the start of a persistent buffer, for itself after a restart. */
#ifndef KT_VMCORE_PERSISTENT_H
#define KT_VMCORE_PERSISTENT_H

#include "base/buffer.h"
#include "formats/ftrace/ring/page_layout.h"

/* The kernel has room for 128 modules. */
#define KT_SCRATCH_LIMIT (256 * KT_KIB)

/* Appends what the file last_boot_info would say of a struct trace_scratch, which may be cut short. */
void kt_put_scratch_as_last_boot(struct kt_span scratch, struct kt_page_layout layout, struct kt_buffer *out);
/* By its number in Linux 5.19 and later. One that is the architecture's own is "unknown". */
const char *kt_clock_name(uint64_t id);

#endif

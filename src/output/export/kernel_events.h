/* An event as Perfetto's FtraceEvent, from which its importer makes tracks by itself. */
#ifndef KT_OUTPUT_EXPORT_KERNEL_EVENTS_H
#define KT_OUTPUT_EXPORT_KERNEL_EVENTS_H

#include "output/export/plans.h"

/* Some of that message's fields. */
enum {
    KT_FTRACE_SOFTIRQ_ENTRY = 24,
    KT_FTRACE_SOFTIRQ_EXIT = 25,
    KT_FTRACE_IRQ_EXIT = 37,
    KT_FTRACE_FUNCTION_EXIT = 438,
};

/*
 * Appends the event to a bundle. A repeat, which another buffer has too, is listed but not drawn. A
 * function's address is its key in the table of symbols. `type_count` is the trace's.
 */
kt_error *kt_put_ftrace_event(const kt_event *event, bool is_repeat, bool has_wakings, size_t type_count,
                              struct kt_event_plans *plans, struct kt_buffer *out);

#endif

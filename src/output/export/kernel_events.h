/* An event as Perfetto's FtraceEvent, from which its importer makes tracks by itself. */
#ifndef KT_OUTPUT_EXPORT_KERNEL_EVENTS_H
#define KT_OUTPUT_EXPORT_KERNEL_EVENTS_H

#include "output/export/tracks.h"

/* Appends the message's fields. */
void kt_put_ftrace_event(const kt_event *event, const struct kt_placing *placing, struct kt_buffer *out);
/* What stands for the function of a KT_FACT_ENTRY or _EXIT in that message, and in the table of symbols. */
uint64_t kt_function_key(const kt_event *event);
/* Perfetto has no times below zero. */
static inline uint64_t kt_perfetto_time(int64_t time)
{
    return (uint64_t)KT_MAX(time, 0);
}

#endif

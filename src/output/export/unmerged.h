/*
 * Exports a whole trace's events in the pass that makes its spans, for a format that keeps the CPUs apart.
 * Each chunk is a part, whose events have no tasks' names. The thread that decoded it encodes it, it is
 * placed when the pass reaches it, and the next thread to decode one stores it.
 */
#ifndef KT_OUTPUT_EXPORT_UNMERGED_H
#define KT_OUTPUT_EXPORT_UNMERGED_H

#include "output/export/export.h"

struct kt_unmerged;

/* Whether all events are wanted, and each CPU's lie in one lane. */
bool kt_may_export_unmerged(const struct kt_export *export);
/* Sets `export->unmerged`. */
kt_error *kt_unmerged_create(struct kt_export *export, const struct kt_sink_format *format);
void kt_unmerged_free(struct kt_unmerged *unmerged);

/* Adds what it needs to the subscription for the spans. */
void kt_unmerged_subscribe(struct kt_subscription *subscription);
/* Forgets a pass that has ended. */
void kt_unmerged_reset(struct kt_unmerged *unmerged);
/* After a pass: stores the parts that still wait, and gives the threads' tracks their names and processes. */
kt_error *kt_unmerged_finish(struct kt_export *export);
uint64_t kt_unmerged_event_count(const struct kt_unmerged *unmerged);

#endif

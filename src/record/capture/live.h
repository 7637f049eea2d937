/*
 * A capture as a trace, a window at a time. Each pass over it gives the events from the end of the last
 * window to the last flush, up to which every CPU is complete, so the windows join in order of time.
 */
#ifndef KT_RECORD_CAPTURE_LIVE_H
#define KT_RECORD_CAPTURE_LIVE_H

#include "engine/trace.h"
#include "record/capture/capture.h"

/* The most that the drain should take between two windows. */
#define KT_LIVE_BUDGET (32 * KT_MIB)

struct kt_live;

/* The capture must be set up, and outlive it. Free it after an error too. */
kt_error *kt_live_create(struct kt_capture *capture, struct kt_live **live);
void kt_live_free(struct kt_live *live);
kt_trace *kt_live_trace(const struct kt_live *live);

/* Any thread may call. */
kt_error *kt_live_add(struct kt_live *live, size_t reader, struct kt_span pages);
/* After the capture has advanced, and while no pass is running. It tells of the trace's new notices. */
kt_error *kt_live_advance(struct kt_live *live);

#endif

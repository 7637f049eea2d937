/*
 * The crashed kernel's tracing instances, as buffers. An instance NAME may also give NAME:snapshot, and
 * NAME:doubtful for the events that were being written. The main one's are called snapshot and doubtful.
 */
#ifndef KT_VMCORE_INSTANCES_H
#define KT_VMCORE_INSTANCES_H

#include "formats/vmcore/kernel/kernel.h"

/* Chooses the source's boot, and adds that one's buffers and lanes. */
kt_error *kt_add_instances(struct kt_crashed *kernel);

#endif

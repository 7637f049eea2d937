/*
 * The trace that a crash left in memory: the ring buffers in a dump of the whole machine, or the raw memory
 * of one persistent buffer. dump/ turns a dump's file into virtual memory, kernel/ finds variables and
 * structures in that, and the files here walk the buffers. A dump is read a page at a time, and only where
 * those lead.
 */
#ifndef KT_VMCORE_VMCORE_H
#define KT_VMCORE_VMCORE_H

#include "model/source.h"

extern const struct kt_format kt_vmcore_format, kt_persistent_format;

#endif

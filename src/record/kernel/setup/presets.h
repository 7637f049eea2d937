/* The sets of events that the analyses need, by name. */
#ifndef KT_RECORD_KERNEL_SETUP_PRESETS_H
#define KT_RECORD_KERNEL_SETUP_PRESETS_H

#include "base/error.h"

/* The lists are of patterns, as for -e. Those that a kernel lacks are skipped. */
struct kt_preset {
    const char *name, *events;
    const char *with_stacks; /* those of its events that a kernel stack follows; or NULL */
};

kt_error *kt_preset_find(const char *name, const struct kt_preset **preset);

#endif

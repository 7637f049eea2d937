/* The inside of the public kt_kernel, for the command that lists it. */
#ifndef KT_RECORD_KERNEL_KERNEL_H
#define KT_RECORD_KERNEL_KERNEL_H

#include "model/source.h"
#include "record/kernel/event_list.h"

#include <kestrace/kernel.h>

struct kt_kernel {
    struct kt_tracefs tracefs;
    struct kt_event_list offered;
    KT_VECTOR(const char *) tracers;
    const char **names;
    struct kt_notices notices;
    struct kt_source source; /* its types are the events on offer, each read when it is first asked for */
};

#endif

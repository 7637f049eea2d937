/* For the Python package when it is built without libtracefs. */
#include "base/error.h"

#include <kestrace/record.h>

kt_error *kt_kernel_record(const char *path, const struct kt_record_options *options)
{
    (void)options;
    return kt_fail(KT_BAD_USAGE,
                   "%s: this build cannot record; install libtracefs-dev, and build without -Dwheel=package",
                   path);
}

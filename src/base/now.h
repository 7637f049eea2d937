/* This machine's clocks, in nanoseconds. */
#ifndef KT_BASE_NOW_H
#define KT_BASE_NOW_H

#include "base/util.h"

#include <sys/stat.h>

/* On a clock that never steps. */
int64_t kt_steady_time(void);
/* Since 1970. */
int64_t kt_wall_time(void);
/* For how much longer a second change to the file might not show in its times; most often 0. */
int64_t kt_time_to_settle(const struct stat *file);

#endif

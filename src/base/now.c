#include "base/now.h"

#include <time.h>

/* File times come from a clock that can tick as slowly as 100 times a second. */
#define FILE_CLOCK_TICK (10 * KT_NS_PER_MS)

static int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * KT_NS_PER_SECOND + (uint64_t)time.tv_nsec);
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return nanoseconds_of(now);
}

int64_t kt_steady_time(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t kt_wall_time(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t kt_time_to_settle(const struct stat *file)
{
    int64_t age = kt_wrapping_sub(kt_wall_time(), nanoseconds_of(file->st_ctim));
    return age >= 0 && age < FILE_CLOCK_TICK ? FILE_CLOCK_TICK - age : 0;
}

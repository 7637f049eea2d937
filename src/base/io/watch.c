#include "base/io/watch.h"

#include "base/io/file.h"
#include "base/now.h"

#include <stdatomic.h>

#define STRETCH_SIZE 192
#define FIRST_STEP (4 * KT_KIB)
#define NEVER INT64_MIN

struct stretch {
    uint64_t offset;
    size_t size;
    char bytes[STRETCH_SIZE];
};

struct kt_watch {
    uint64_t size;
    int64_t written_at;
    _Atomic int64_t sound_at; /* a time of change at which the file was found to have its old contents */
    _Atomic uint64_t least_size;
    atomic_bool is_overwritten;
    size_t count;
    /* At the start, at each power of two, and at the end. However short the file gets, one lies past its
     * middle. */
    struct stretch stretches[];
};

static int64_t nanoseconds_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * KT_NS_PER_SECOND + (uint64_t)time.tv_nsec);
}

/* A second change within one tick of the file system's clock would leave the time as it is. */
static int64_t settled_time(const struct stat *status)
{
    return kt_time_to_settle(status) ? NEVER : nanoseconds_of(status->st_ctim);
}

kt_error *kt_watch_create(int fd, const struct stat *status, struct kt_watch **watch)
{
    uint64_t size = (uint64_t)status->st_size;
    size_t count = 2;
    for (uint64_t offset = FIRST_STEP; offset < size; offset *= 2)
        count++;
    struct kt_watch *made = *watch = calloc(1, sizeof(*made) + count * sizeof(*made->stretches));
    KT_NEED(made);
    made->size = size;
    made->least_size = size;
    made->written_at = nanoseconds_of(status->st_mtim);
    made->sound_at = settled_time(status);
    for (; made->count < count; made->count++) {
        struct stretch *stretch = &made->stretches[made->count];
        stretch->offset = made->count == count - 1 ? size - KT_MIN(size, STRETCH_SIZE)
                          : made->count            ? (uint64_t)FIRST_STEP << (made->count - 1)
                                                   : 0;
        /* A read that fails is reported by whoever needs those bytes. */
        if (!kt_read_at(fd, stretch->offset, stretch->bytes,
                        (size_t)KT_MIN(size - stretch->offset, STRETCH_SIZE), &stretch->size))
            stretch->size = 0;
    }
    return NULL;
}

static bool has_old_contents(struct kt_watch *watch, int fd, const struct stat *now)
{
    uint64_t size = (uint64_t)now->st_size, least = watch->least_size;
    if (size == watch->size && nanoseconds_of(now->st_mtim) != watch->written_at)
        return false;
    if (size < least)
        watch->least_size = size;
    /* Another thread may have seen it cut later than `now`, so it is asked for its size again. */
    struct stat later;
    if (least < watch->size && fstat(fd, &later) == 0 && (uint64_t)later.st_size > least)
        return false;
    for (const struct stretch *old = watch->stretches; old < watch->stretches + watch->count; old++) {
        char bytes[STRETCH_SIZE];
        size_t got;
        if (kt_read_at(fd, old->offset, bytes, old->size, &got) && memcmp(bytes, old->bytes, got) != 0)
            return false;
    }
    return true;
}

kt_error *kt_watch_check(struct kt_watch *watch, int fd, const char *path)
{
    struct stat now;
    if (!watch || fstat(fd, &now) != 0 || nanoseconds_of(now.st_ctim) == watch->sound_at)
        return NULL;
    int64_t settled = settled_time(&now);
    if (watch->is_overwritten || !has_old_contents(watch, fd, &now)) {
        watch->is_overwritten = true;
        return kt_fail(KT_SYSTEM, "%s: the file was overwritten while it was open; open it again", path);
    }
    watch->sound_at = settled;
    return NULL;
}

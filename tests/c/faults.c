/*
 * Preloaded into the command by tests/support/faults.py, to make one of its calls go wrong.
 *
 *   FAULT        memory: an allocation or a new thread is refused
 *                threads: only a new thread is
 *                disk: a write, or a new file or folder, finds no space
 *                shrink: a file is cut in the middle of what is about to be read
 *   FAULT_PLACE  for the last two, only paths that start so count
 *   FAULT_AT     the number of the call, from 1; without it, all calls are logged and none fails
 *   FAULT_LASTS  later calls fail too
 *   FAULT_LOG    gets a hash of the callers for each call, or their addresses for the one that fails
 */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define CALLERS 9
#define PAGE_OFFSET_MASK 0xfff

#define REAL(name)                                                      \
    ({                                                                  \
        static __typeof__(name) *real;                                  \
        real = real ? real : (__typeof__(real))dlsym(RTLD_NEXT, #name); \
    })

static const char *fault = "", *place = "";
static unsigned long failing_call;
static bool lasts;
static int log_fd;
static atomic_ulong calls;
static _Thread_local bool is_inside;

/* This runs after the other libraries have set themselves up, so only the command's own calls count. */
__attribute__((constructor)) static void start(void)
{
    const char *kind = getenv("FAULT"), *at = getenv("FAULT_AT"), *log = getenv("FAULT_LOG");
    const char *prefix = getenv("FAULT_PLACE");
    if (!kind || !log)
        return;
    /* Its first use loads a library. */
    backtrace((void *[1]){0}, 1);
    log_fd = REAL(open64)(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666);
    failing_call = at ? strtoul(at, NULL, 10) : 0;
    lasts = getenv("FAULT_LASTS");
    place = prefix ? prefix : "";
    fault = kind;
}

static void log_callers(void)
{
    void *callers[2 * CALLERS];
    int count = backtrace(callers, failing_call ? 2 * CALLERS : CALLERS);
    if (failing_call) {
        backtrace_symbols_fd(callers, count, log_fd);
        return;
    }
    /* Only the place within a page is the same in every run. */
    uint64_t hash = 0;
    for (int i = 0; i < count; i++)
        hash = hash * 1000003 + ((uintptr_t)callers[i] & PAGE_OFFSET_MASK);
    char line[24];
    REAL(write)(log_fd, line, (size_t)snprintf(line, sizeof(line), "%llx\n", (unsigned long long)hash));
}

static bool goes_wrong(const char *kind, const char *path, int cause)
{
    if (is_inside || strcmp(kind, fault) != 0 || strncmp(path, place, strlen(place)) != 0)
        return false;
    unsigned long call = ++calls;
    is_inside = true;
    if (!failing_call || call == failing_call)
        log_callers();
    is_inside = false;
    bool fails = failing_call && (lasts ? call >= failing_call : call == failing_call);
    errno = fails ? cause : errno;
    return fails;
}

static const char *path_of(int fd, char *path)
{
    char link[32];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, path, PATH_MAX - 1);
    path[size > 0 ? size : 0] = '\0';
    return path;
}

static bool has_no_memory(void)
{
    return goes_wrong("memory", "", ENOMEM);
}

static bool has_no_space(const char *path)
{
    return goes_wrong("disk", path, ENOSPC);
}

static bool has_no_space_for(int fd)
{
    return fd != STDERR_FILENO && has_no_space(path_of(fd, (char[PATH_MAX]){0}));
}

static void maybe_shrink(int fd, off64_t offset, size_t size)
{
    struct stat64 status;
    char path[PATH_MAX];
    if (fstat64(fd, &status) != 0 || offset >= status.st_size || !goes_wrong("shrink", path_of(fd, path), 0))
        return;
    off64_t left = status.st_size - offset;
    if (truncate64(path, offset + (left < (off64_t)size ? left : (off64_t)size) / 2) != 0)
        abort();
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved */
void *malloc(size_t size)
{
    return has_no_memory() ? NULL : REAL(malloc)(size);
}

void *calloc(size_t count, size_t size)
{
    return has_no_memory() ? NULL : REAL(calloc)(count, size);
}

void *realloc(void *old, size_t size)
{
    return has_no_memory() ? NULL : REAL(realloc)(old, size);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *data)
{
    return has_no_memory() || goes_wrong("threads", "", EAGAIN)
               ? EAGAIN
               : REAL(pthread_create)(thread, attributes, run, data);
}

ssize_t write(int fd, const void *data, size_t size)
{
    return has_no_space_for(fd) ? -1 : REAL(write)(fd, data, size);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
    return has_no_space_for(fd) ? -1 : REAL(pwrite64)(fd, data, size, offset);
}

ssize_t pwritev64(int fd, const struct iovec *pieces, int count, off64_t offset)
{
    return has_no_space_for(fd) ? -1 : REAL(pwritev64)(fd, pieces, count, offset);
}

int mkdir(const char *path, mode_t mode)
{
    return has_no_space(path) ? -1 : REAL(mkdir)(path, mode);
}

int mkostemp64(char *path, int flags)
{
    return has_no_space(path) ? -1 : REAL(mkostemp64)(path, flags);
}

int open64(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return (flags & O_CREAT) && has_no_space(path) ? -1 : REAL(open64)(path, flags, mode);
}

int openat64(int folder, const char *name, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return (flags & O_CREAT) && has_no_space_for(folder) ? -1 : REAL(openat64)(folder, name, flags, mode);
}

ssize_t read(int fd, void *to, size_t size)
{
    off64_t offset = lseek64(fd, 0, SEEK_CUR);
    if (offset >= 0)
        maybe_shrink(fd, offset, size);
    return REAL(read)(fd, to, size);
}

ssize_t pread64(int fd, void *to, size_t size, off64_t offset)
{
    maybe_shrink(fd, offset, size);
    return REAL(pread64)(fd, to, size, offset);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

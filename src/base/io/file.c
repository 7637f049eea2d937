#include "base/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#define READ_STEP (16 * KT_KIB)
/* Some lines, and more than any text that is searched for. */
#define MARGIN 512

bool kt_read_at(int fd, uint64_t offset, void *to, size_t size, size_t *got)
{
    for (*got = 0; *got < size && offset <= (uint64_t)INT64_MAX - size;) {
        ssize_t count = pread(fd, (char *)to + *got, size - *got, (off_t)(offset + *got));
        if (count == 0)
            break;
        if (count < 0 && errno != EINTR)
            return false;
        *got += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool kt_read_exactly(int fd, uint64_t offset, void *to, size_t size)
{
    size_t got;
    if (!kt_read_at(fd, offset, to, size, &got))
        return false;
    errno = got < size ? EIO : errno;
    return got == size;
}

bool kt_write_at(int fd, uint64_t offset, const void *from, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pwrite(fd, (const char *)from + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

bool kt_write_buffers_at(int fd, uint64_t offset, struct kt_buffer *const *buffers, size_t count)
{
    struct iovec pieces[64];
    for (size_t taken; count; buffers += taken, count -= taken) {
        taken = KT_MIN(count, KT_COUNT(pieces));
        for (size_t i = 0; i < taken; i++)
            pieces[i] = (struct iovec){buffers[i]->data, buffers[i]->size};
        ssize_t written = pwritev(fd, pieces, (int)taken, (off_t)offset);
        if (written < 0 && errno != EINTR)
            return false;
        for (size_t i = 0, left = (size_t)KT_MAX(written, 0); i < taken; offset += buffers[i++]->size) {
            size_t size = buffers[i]->size, done = KT_MIN(left, size);
            if (done < size && !kt_write_at(fd, offset + done, buffers[i]->data + done, size - done))
                return false;
            left -= done;
        }
    }
    return true;
}

bool kt_read_rest(int fd, size_t limit, const char *enough, struct kt_buffer *to)
{
    for (size_t start = to->size, searched = start; to->size - start <= limit;) {
        char *at = kt_buffer_reserve(to, READ_STEP);
        errno = ENOMEM;
        ssize_t count = at ? read(fd, at, READ_STEP) : -1;
        if (count == 0 || (count < 0 && errno != EINTR))
            return count == 0;
        to->size += count > 0 ? (size_t)count : 0;
        if (enough && kt_span_after(kt_buffer_since(to, searched), enough).data) {
            limit = KT_MIN(limit, to->size - start + MARGIN);
            enough = NULL;
        }
        searched = to->size - KT_MIN(to->size - start, MARGIN);
    }
    return true;
}

kt_error *kt_read_until(const char *path, size_t limit, const char *enough, struct kt_buffer *to)
{
    to->size = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return kt_fail_errno("%s: cannot open", path);
    kt_error *error = NULL;
    if (!kt_read_rest(fd, limit, enough, to))
        error = to->failed ? kt_no_memory() : kt_fail_errno("%s: cannot read", path);
    else if (to->size > limit)
        error = kt_fail(KT_BAD_INPUT, "%s is larger than the limit of %zu bytes", path, limit);
    close(fd);
    return error;
}

static kt_error *create_unique(const char *prefix, const char *suffix, struct kt_atomic_file *file)
{
    KT_NEED(asprintf(&file->draft, "%s%s.XXXXXX", prefix, suffix) >= 0);
    file->fd = mkostemp(file->draft, O_CLOEXEC);
    if (file->fd >= 0)
        return NULL;
    kt_error *error = kt_fail_errno("cannot create %s", file->draft);
    free(file->draft);
    file->draft = NULL;
    return error;
}

int kt_open_own(const char *path)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || (fstat(fd, &status) == 0 && status.st_uid == geteuid()))
        return fd;
    close(fd);
    return -1;
}

const char *kt_scratch_folder(void)
{
    const char *folder = secure_getenv("TMPDIR");
    /* /tmp is often held in memory. */
    return folder && *folder ? folder : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

kt_error *kt_scratch_file(int *fd)
{
    struct kt_atomic_file file;
    KT_TRY(create_unique(kt_scratch_folder(), "/kestrace", &file));
    *fd = file.fd;
    return kt_atomic_file_end(&file, NULL);
}

kt_error *kt_scratch_or_memory_file(int *fd)
{
    kt_error *error = kt_scratch_file(fd);
    if (!error || (*fd = memfd_create("kestrace", MFD_CLOEXEC)) < 0)
        return error;
    kt_error_free(error);
    return NULL;
}

kt_error *kt_atomic_file_begin(const char *path, struct kt_atomic_file *file)
{
    char *folder = strdup(path);
    KT_NEED(folder);
    /* A folder that cannot be made shows when the file cannot. */
    for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(folder, 0700);
        *slash = '/';
    }
    free(folder);
    return create_unique(path, "", file);
}

static bool is_nameless(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_nlink == 0;
}

static bool copy_contents(int from, int to)
{
    char piece[16 * KT_KIB];
    size_t got = sizeof(piece);
    for (uint64_t at = 0; got == sizeof(piece); at += got)
        if (!kt_read_at(from, at, piece, sizeof(piece), &got) || !kt_write_at(to, at, piece, got))
            return false;
    return true;
}

bool kt_write_or_move(int fd, uint64_t offset, const void *from, size_t size)
{
    if (kt_write_at(fd, offset, from, size))
        return true;
    int cause = errno, scratch = -1;
    if (!is_nameless(fd))
        kt_error_free(kt_scratch_or_memory_file(&scratch));
    /* The number stays the same, so other threads can go on reading. */
    bool is_moved = scratch >= 0 && copy_contents(fd, scratch) && dup3(scratch, fd, O_CLOEXEC) >= 0;
    if (scratch >= 0)
        close(scratch);
    errno = cause;
    return is_moved && kt_write_at(fd, offset, from, size);
}

kt_error *kt_atomic_file_end(struct kt_atomic_file *file, const char *path)
{
    if (is_nameless(file->fd))
        path = NULL;
    kt_error *error = path && rename(file->draft, path) != 0 ? kt_fail_errno("cannot write %s", path) : NULL;
    if (!path || error)
        unlink(file->draft);
    free(file->draft);
    file->draft = NULL;
    return error;
}

#include "record/destination.h"

#include "base/io/draft.h"
#include "formats/journal/log_folder.h"
#include "formats/journal/seal.h"
#include "record/earlier.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Room is taken this far ahead while the disk has it, which saves most of the calls. */
#define ROOM_STEP (256 * KT_KIB)

static kt_error *open_stream(struct kt_destination *destination, bool is_standard)
{
    struct kt_journal_writer *writer = &destination->writer;
    struct stat status;
    if (is_standard && tcgetpgrp(STDOUT_FILENO) >= 0)
        return kt_fail(KT_BAD_USAGE,
                       "-o - writes binary data, and standard output is your terminal; redirect it, "
                       "or say -o /dev/tty if the other end saves it");
    writer->name = is_standard ? "standard output" : destination->path;
    writer->fd = is_standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                             : open(destination->path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    if (writer->fd < 0)
        return kt_fail_errno("cannot write %s", writer->name);
    /* The shell made it, with no thought of what it would hold. */
    if (fstat(writer->fd, &status) == 0 && S_ISREG(status.st_mode) && !status.st_size)
        fchmod(writer->fd, status.st_mode & (status.st_gid ? 0700 : 0750));
    /* A serial line would otherwise turn each newline byte into two. */
    if ((destination->is_terminal = tcgetattr(writer->fd, &destination->terminal) == 0)) {
        struct termios raw = destination->terminal;
        raw.c_oflag &= ~(tcflag_t)OPOST;
        raw.c_lflag &= ~(tcflag_t)ECHO;
        tcsetattr(writer->fd, TCSADRAIN, &raw);
    }
    return NULL;
}

static kt_error *keep_left_journal(const struct kt_destination *destination, int fd)
{
    const char *path = destination->journal_path;
    char *name;
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return kt_fail(KT_SYSTEM, "another recording is being made to %s", destination->path);
    if (fd >= 0 && lseek(fd, 0, SEEK_END) == 0 && unlink(path) == 0)
        return NULL;
    KT_TRY(kt_unused_name(path, ".old", &name));
    kt_error *error = rename(path, name) == 0 ? NULL : kt_fail_errno("cannot keep %s as %s", path, name);
    if (!error)
        kt_tell(destination->control, "warning: an earlier run left %s unfinished; it is now %s", path, name);
    free(name);
    return error;
}

static kt_error *clear_journal_name(const struct kt_destination *destination)
{
    int fd = open(destination->journal_path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 && errno != ELOOP)
        return errno == ENOENT ? NULL : kt_fail_errno("cannot create %s", destination->journal_path);
    kt_error *error = keep_left_journal(destination, fd);
    if (fd >= 0)
        close(fd);
    return error;
}

/* It gets its name only once it is locked. It has the mode of the file to come, and passes that on. */
static kt_error *create_journal(struct kt_destination *destination, struct kt_draft *draft)
{
    struct kt_rights rights = kt_recording_rights();
    rights.model = destination->path;
    KT_TRY(kt_draft_begin_trace(draft, destination->journal_path, false, false, rights));
    int fd = fcntl(draft->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return kt_fail_errno("cannot create %s", destination->journal_path);
    flock(fd, LOCK_EX | LOCK_NB);
    kt_error *error = kt_draft_publish(draft);
    if (error)
        close(fd);
    destination->writer.fd = error ? -1 : fd;
    return error;
}

static kt_error *open_journal(struct kt_destination *destination)
{
    struct kt_draft draft = {0};
    char *path;
    KT_TRY(destination->forces ? NULL : kt_check_replaceable(destination->path));
    KT_NEED(asprintf(&path, "%s" KT_OPEN_SUFFIX, destination->path) >= 0);
    destination->writer.name = destination->journal_path = path;
    destination->writer.is_own_file = true;
    KT_TRY(clear_journal_name(destination));
    kt_error *error = create_journal(destination, &draft);
    kt_draft_free(&draft);
    return error;
}

kt_error *kt_destination_open(struct kt_destination *destination, const char *path, bool forces,
                              const struct kt_control *control)
{
    *destination = (struct kt_destination){.control = control,
                                           .path = path,
                                           .forces = forces,
                                           .writer = {.fd = -1, .stop = &control->stops},
                                           .is_open = true};
    pthread_mutex_init(&destination->lock, NULL);
    struct stat status;
    struct kt_span name = kt_span_of(path);
    bool exists = stat(path, &status) == 0, is_standard = kt_span_is(name, "-");
    if (exists && S_ISDIR(status.st_mode) && !is_standard)
        return kt_fail(KT_BAD_USAGE, "%s is a folder; -o takes a file here, and 'kestrace log' a folder",
                       path);
    /* These lead to whatever the descriptor is open on, and are themselves not to be replaced. */
    bool is_descriptor = kt_span_starts(name, "/dev/std") || kt_span_starts(name, "/dev/fd/") ||
                         kt_span_starts(name, "/proc/self/fd/");
    return is_standard || is_descriptor || (exists && !S_ISREG(status.st_mode))
               ? open_stream(destination, is_standard)
               : open_journal(destination);
}

/* Under the lock. */
static kt_error *append(struct kt_destination *destination, struct kt_buffer *frame)
{
    struct kt_journal_writer *writer = &destination->writer;
    if ((errno = destination->failure))
        return kt_fail_errno("cannot write %s", writer->name);
    kt_error *error = kt_journal_append(writer, frame->data, frame->size);
    /* After a broken write, a stream cannot go on. */
    if (error && !writer->is_own_file)
        destination->failure = kt_error_errno(error);
    return error;
}

kt_error *kt_destination_append(struct kt_buffer *frame, void *data)
{
    struct kt_destination *destination = data;
    pthread_mutex_lock(&destination->lock);
    kt_error *error = append(destination, frame);
    pthread_mutex_unlock(&destination->lock);
    return error;
}

/* The file's size stays, since it may be read meanwhile. Where room cannot be taken, we can only look. */
static bool take_room(struct kt_destination *destination, uint64_t end)
{
    const struct kt_journal_writer *writer = &destination->writer;
    uint64_t start = KT_MAX(destination->room, writer->size);
    struct statvfs disk;
    struct rlimit limit;
    errno = EFBIG;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY && end > limit.rlim_cur)
        return false;
    if (fallocate(writer->fd, FALLOC_FL_KEEP_SIZE, (off_t)start, (off_t)(end - start)) == 0) {
        destination->room = end;
        return true;
    }
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
        return false;
    bool fits = fstatvfs(writer->fd, &disk) != 0 || !disk.f_blocks ||
                (uint64_t)(geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize >= end - writer->size;
    errno = ENOSPC;
    return fits;
}

kt_error *kt_destination_reserve(struct kt_destination *destination, size_t size, size_t spare)
{
    const struct kt_journal_writer *writer = &destination->writer;
    pthread_mutex_lock(&destination->lock);
    uint64_t end = writer->size + destination->promised + size + spare;
    errno = destination->failure;
    bool fits = writer->is_own_file ? end <= destination->room || take_room(destination, end + ROOM_STEP) ||
                                          take_room(destination, end)
                                    : !destination->failure;
    kt_error *error = fits ? NULL : kt_fail_errno("cannot write %s", writer->name);
    destination->promised += fits ? size : 0;
    pthread_mutex_unlock(&destination->lock);
    return error;
}

void kt_destination_release(struct kt_destination *destination, size_t size)
{
    pthread_mutex_lock(&destination->lock);
    destination->promised -= size;
    pthread_mutex_unlock(&destination->lock);
}

static kt_error *make_file(const struct kt_destination *destination)
{
    const char *journal = destination->journal_path, *path = destination->path;
    /* This drops the room that was not needed, and the start of a frame that did not fit. */
    if (ftruncate(destination->writer.fd, (off_t)destination->writer.size) != 0)
        kt_tell_warning(destination->control, kt_fail_errno("cannot shorten %s", journal));
    kt_error *error = kt_keep_earlier(path, destination->control);
    bool has_name = !error;
    if (!error && !(error = kt_journal_seal(journal, path))) {
        unlink(journal);
        return NULL;
    }
    kt_tell(
        destination->control,
        "what was captured is in %s, as a journal: every kestrace command reads it, and 'kestrace convert' makes it a trace.dat",
        has_name && rename(journal, path) == 0 ? path : journal);
    return error;
}

static kt_error *end_journal(const struct kt_destination *destination, enum kt_recording_outcome outcome)
{
    bool would_push_out = outcome == KT_NO_EVENTS && kt_is_worth_keeping(destination->path);
    if (outcome != KT_NOTHING_RECORDED && !would_push_out)
        return make_file(destination);
    unlink(destination->journal_path);
    return would_push_out
               ? kt_fail(KT_SYSTEM, "there are no events to save, so %s is still the earlier recording",
                         destination->path)
               : NULL;
}

kt_error *kt_destination_close(struct kt_destination *destination, enum kt_recording_outcome outcome)
{
    struct kt_journal_writer *writer = &destination->writer;
    if (!destination->is_open)
        return NULL;
    kt_error *error = writer->is_own_file && writer->fd >= 0 ? end_journal(destination, outcome) : NULL;
    if (destination->is_terminal)
        tcsetattr(writer->fd, destination->failure ? TCSANOW : TCSADRAIN, &destination->terminal);
    if (writer->fd >= 0)
        close(writer->fd);
    free(destination->journal_path);
    pthread_mutex_destroy(&destination->lock);
    return error;
}

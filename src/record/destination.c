#include "record/destination.h"

#include "formats/journal/log_folder.h"
#include "formats/journal/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static kt_error *open_stream(struct kt_destination *destination)
{
    bool is_standard = strcmp(destination->path, "-") == 0;
    struct kt_journal_writer *writer = &destination->writer;
    if (is_standard && tcgetpgrp(STDOUT_FILENO) >= 0)
        return kt_fail(KT_BAD_USAGE,
                       "-o - writes binary data, and standard output is your terminal; redirect it, "
                       "or say -o /dev/tty if the other end saves it");
    writer->name = is_standard ? "standard output" : destination->path;
    writer->fd = is_standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                             : open(destination->path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    if (writer->fd < 0)
        return kt_fail_errno("cannot write %s", writer->name);
    /* A serial line would otherwise turn each newline byte into two. */
    if ((destination->is_terminal = tcgetattr(writer->fd, &destination->terminal) == 0)) {
        struct termios raw = destination->terminal;
        raw.c_oflag &= ~(tcflag_t)OPOST;
        raw.c_lflag &= ~(tcflag_t)ECHO;
        tcsetattr(writer->fd, TCSADRAIN, &raw);
    }
    return NULL;
}

static kt_error *open_journal(struct kt_destination *destination)
{
    struct kt_journal_writer *writer = &destination->writer;
    char *path;
    KT_NEED(asprintf(&path, "%s" KT_OPEN_SUFFIX, destination->path) >= 0);
    writer->name = destination->journal_path = path;
    writer->is_own_file = true;
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (fd < 0)
        return kt_fail_errno("cannot create %s", path);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(fd);
        return kt_fail(KT_SYSTEM, "another recording is being made to %s", destination->path);
    }
    writer->fd = fd;
    return NULL;
}

kt_error *kt_destination_open(struct kt_destination *destination, const char *path,
                              struct kt_control *control)
{
    *destination = (struct kt_destination){
        .control = control, .path = path, .writer = {.fd = -1, .stop = &control->stops}, .is_open = true};
    pthread_mutex_init(&destination->lock, NULL);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode))
        return kt_fail(KT_BAD_USAGE, "%s is a folder; -o takes a file here, and 'kestrace log' a folder",
                       path);
    return strcmp(path, "-") == 0 || (exists && !S_ISREG(status.st_mode)) ? open_stream(destination)
                                                                          : open_journal(destination);
}

/* What a killed run left stays until there is something to put in its place. */
static kt_error *append(struct kt_destination *destination, struct kt_buffer *frame)
{
    struct kt_journal_writer *writer = &destination->writer;
    if (writer->is_own_file && !writer->size && lseek(writer->fd, 0, SEEK_END) > 0) {
        kt_tell(destination->control, "warning: replacing %s, which an earlier run left unfinished",
                writer->name);
        if (ftruncate(writer->fd, 0) != 0)
            return kt_fail_errno("cannot write %s", writer->name);
    }
    kt_error *error = kt_journal_append(writer, frame->data, frame->size);
    /* The reader is to find whole frames only. */
    if (error && writer->is_own_file && ftruncate(writer->fd, (off_t)writer->size) != 0)
        kt_tell_warning(destination->control, kt_fail_errno("cannot shorten %s", writer->name));
    return error;
}

kt_error *kt_destination_add(struct kt_destination *destination, struct kt_packer *packer,
                             struct kt_frame_label label, struct kt_span payload)
{
    KT_TRY(kt_frame_pack(packer, label, payload));
    pthread_mutex_lock(&destination->lock);
    errno = destination->failure;
    kt_error *error = destination->failure ? kt_fail_errno("cannot write %s", destination->writer.name)
                                           : append(destination, &packer->frame);
    /* After a broken write, a stream cannot go on. */
    if (error && !destination->writer.is_own_file)
        destination->failure = kt_error_errno(error);
    pthread_mutex_unlock(&destination->lock);
    return error;
}

kt_error *kt_destination_write(struct kt_frame_label label, struct kt_span payload, void *data)
{
    struct kt_destination *destination = data;
    return kt_destination_add(destination, &destination->packer, label, payload);
}

static kt_error *make_file(const struct kt_destination *destination)
{
    kt_error *error = kt_journal_seal(destination->journal_path, destination->path, false);
    if (!error) {
        unlink(destination->journal_path);
        return NULL;
    }
    const char *kept = rename(destination->journal_path, destination->path) == 0 ? destination->path
                                                                                 : destination->journal_path;
    kt_tell(
        destination->control,
        "what was captured is in %s, as a journal: every kestrace command reads it, and 'kestrace convert' makes it a trace.dat",
        kept);
    return error;
}

kt_error *kt_destination_close(struct kt_destination *destination, bool keeps)
{
    struct kt_journal_writer *writer = &destination->writer;
    kt_error *error = NULL;
    if (!destination->is_open)
        return NULL;
    if (writer->is_own_file && writer->fd >= 0 && keeps)
        error = make_file(destination);
    else if (writer->is_own_file && writer->fd >= 0 && (writer->size || lseek(writer->fd, 0, SEEK_END) == 0))
        unlink(destination->journal_path);
    if (destination->is_terminal)
        tcsetattr(writer->fd, destination->failure ? TCSANOW : TCSADRAIN, &destination->terminal);
    if (writer->fd >= 0)
        close(writer->fd);
    free(destination->journal_path);
    kt_packer_free(&destination->packer);
    pthread_mutex_destroy(&destination->lock);
    return error;
}

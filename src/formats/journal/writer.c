#include "formats/journal/writer.h"

#include "base/io/file.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <unistd.h>

#define PATIENCE_MS 3000

/* In pieces that a pipe with any room takes at once, so that a reader that stalls cannot trap us. */
static bool write_stream(const struct kt_journal_writer *writer, const char *data, size_t size)
{
    while (size) {
        bool was_stopped = writer->stop && atomic_load(writer->stop);
        int ready = poll(&(struct pollfd){.fd = writer->fd, .events = POLLOUT}, 1, PATIENCE_MS);
        if (ready == 0 && was_stopped) {
            errno = ETIMEDOUT;
            return false;
        }
        ssize_t count = ready > 0 ? write(writer->fd, data, KT_MIN(size, PIPE_BUF)) : ready;
        if (count < 0 && errno != EINTR && errno != EAGAIN)
            return false;
        data += KT_MAX(count, 0);
        size -= (size_t)KT_MAX(count, 0);
    }
    return true;
}

static kt_error *put(struct kt_journal_writer *writer, const char *data, size_t size)
{
    if (!(writer->is_own_file ? kt_write_at(writer->fd, writer->size, data, size)
                              : write_stream(writer, data, size)))
        return kt_fail_errno("cannot write %s", writer->name);
    writer->size += size;
    return NULL;
}

kt_error *kt_journal_append(struct kt_journal_writer *writer, char *frame, size_t size)
{
    if (!writer->size)
        KT_TRY(put(writer, KT_JOURNAL_OPENING, KT_JOURNAL_OPENING_SIZE));
    kt_frame_number(frame, writer->frames);
    KT_TRY(put(writer, frame, size));
    writer->frames++;
    return NULL;
}

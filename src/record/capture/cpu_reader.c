/*
 * There are three ways to take pages. Reading whole ones is cheapest, but goes on into the page being
 * written, so it is for when many surely wait. Splicing stops before that page. And the kernel notes a loss
 * on the next page that is read, but gives the count only if that page has room for it; a read that asks for
 * a word less than a page always leaves room, so that is used whenever events are being lost or soon might
 * be.
 */
#include "record/capture/cpu_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

/* A smaller buffer can overflow between a look at its statistics and the splice. */
#define SMALL_SIZE_KB 1024
#define COUNT_SIZE 8
#define SMALLEST_EVENT 16
#define READ_PAGE_LIMIT 64

void kt_taking_init(struct kt_taking *taking)
{
    *taking = (struct kt_taking){.pipe = {-1, -1}};
    /* Without a pipe we read, and a small one only takes less at once. */
    if (pipe2(taking->pipe, O_CLOEXEC | O_NONBLOCK) == 0)
        fcntl(taking->pipe[0], F_SETPIPE_SZ, (int)KT_READ_SIZE);
}

void kt_taking_free(struct kt_taking *taking)
{
    for (int i = 0; i < 2 && taking->pipe[0] >= 0; i++)
        close(taking->pipe[i]);
    kt_buffer_free(&taking->pages);
}

static int open_file(const struct kt_cpu_reader *reader, const struct kt_session *session, const char *file)
{
    char path[KT_PATH_SIZE];
    snprintf(path, sizeof(path), "per_cpu/cpu%u/%s", reader->cpu, file);
    return kt_tracefs_open_file(&session->tracefs, reader->buffer->folder, path, O_RDONLY | O_NONBLOCK);
}

kt_error *kt_cpu_reader_open(struct kt_cpu_reader *reader, const struct kt_session *session, size_t buffer,
                             uint16_t cpu)
{
    const struct kt_live_buffer *info = &session->buffers.items[buffer];
    const char *file = info->is_snapshot ? "snapshot_raw" : "trace_pipe_raw";
    *reader = (struct kt_cpu_reader){
        .buffer = info, .buffer_number = (uint8_t)buffer, .cpu = cpu, .statistics_fd = -1, .stacks_fd = -1};
    reader->splices = !info->is_snapshot && info->page_size == (uint32_t)getpagesize();
    if ((reader->fd = open_file(reader, session, file)) < 0 ||
        (reader->statistics_fd = open_file(reader, session, file = "stats")) < 0)
        return kt_fail_errno("cannot open %s/%sper_cpu/cpu%u/%s", session->tracefs.root, info->folder, cpu,
                             file);
    return NULL;
}

void kt_cpu_reader_close(struct kt_cpu_reader *reader)
{
    if (reader->fd >= 0)
        close(reader->fd);
    if (reader->statistics_fd >= 0)
        close(reader->statistics_fd);
}

static kt_error *cannot_read(const struct kt_cpu_reader *reader)
{
    return kt_fail_errno("cannot read CPU %u of the kernel's buffer", reader->cpu);
}

kt_error *kt_cpu_reader_statistics(const struct kt_cpu_reader *reader, struct kt_buffer *text)
{
    return kt_cpu_statistics_read(reader->statistics_fd, text) ? NULL : cannot_read(reader);
}

static kt_error *splice_pages(struct kt_cpu_reader *reader, struct kt_taking *taking, size_t limit)
{
    ssize_t count = splice(reader->fd, NULL, taking->pipe[1], NULL, limit, SPLICE_F_NONBLOCK | SPLICE_F_MOVE);
    if (count < 0 && (errno == EINVAL || errno == ENOSYS))
        reader->splices = false;
    if (count <= 0)
        return NULL;
    errno = EIO;
    if (read(taking->pipe[0], taking->pages.data, (size_t)count) != count)
        return cannot_read(reader);
    taking->pages.size = (size_t)count;
    return NULL;
}

/* `spare` is the room to leave in each for a count of lost events. */
static kt_error *read_pages(struct kt_cpu_reader *reader, struct kt_taking *taking, size_t count,
                            size_t spare)
{
    size_t page_size = reader->buffer->page_size;
    char *pages = taking->pages.data;
    struct iovec parts[2 * READ_PAGE_LIMIT];
    for (size_t i = 0; i < count; i++) {
        parts[2 * i] = (struct iovec){pages + i * page_size, page_size - spare};
        parts[2 * i + 1] = (struct iovec){pages + (i + 1) * page_size - spare, spare};
    }
    ssize_t size = readv(reader->fd, parts, (int)(2 * count));
    /* One event may need the whole page. */
    if (size == 0)
        size = read(reader->fd, pages, page_size);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR || errno == ENODEV ? NULL : cannot_read(reader);
    errno = EIO;
    taking->pages.size = (size_t)size;
    return (size_t)size % page_size ? cannot_read(reader) : NULL;
}

/*
 * All that wait, since the thread may not get another turn before the buffer is full. But hardly more: reads
 * go on into the page being written, and get a few events a page if they chase a fast writer.
 */
static size_t pages_to_read(const struct kt_cpu_reader *reader)
{
    uint64_t page_size = reader->buffer->page_size, capacity = reader->buffer->size_kb * KT_KIB / page_size;
    uint64_t waiting = KT_MIN(reader->statistics.unread_bytes / page_size, capacity) + 1;
    return (size_t)KT_MIN(KT_MAX(waiting, KT_MAX(capacity / 4, 2)), READ_PAGE_LIMIT);
}

kt_error *kt_cpu_reader_look(struct kt_cpu_reader *reader, struct kt_taking *taking)
{
    uint64_t overwritten = reader->statistics.overwritten;
    KT_TRY(kt_cpu_reader_statistics(reader, &taking->pages));
    reader->statistics = kt_cpu_statistics_parse(kt_buffer_since(&taking->pages, 0));
    reader->is_losing = reader->statistics.overwritten != overwritten;
    reader->was_late =
        reader->buffer->size_kb < SMALL_SIZE_KB &&
        (reader->is_losing || reader->statistics.unread_bytes > reader->buffer->size_kb * KT_KIB / 2);
    taking->pages.size = 0;
    return NULL;
}

kt_error *kt_cpu_reader_read(struct kt_cpu_reader *reader, struct kt_taking *taking, size_t limit)
{
    reader->is_absent = false;
    KT_NEED(kt_buffer_reserve(&taking->pages, limit));
    size_t page_size = reader->buffer->page_size, most = KT_MIN(limit / page_size, READ_PAGE_LIMIT);
    bool is_calm = reader->buffer->size_kb >= SMALL_SIZE_KB && !reader->is_losing;
    if (is_calm && reader->statistics.unread * SMALLEST_EVENT > (most + 1) * page_size)
        return read_pages(reader, taking, most, 0);
    bool splices = is_calm && reader->splices && taking->pipe[0] >= 0;
    if (splices)
        KT_TRY(splice_pages(reader, taking, limit));
    if (taking->pages.size)
        return NULL;
    return read_pages(reader, taking, splices ? 1 : KT_MIN(pages_to_read(reader), most), COUNT_SIZE);
}

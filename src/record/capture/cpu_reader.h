/* Takes the raw pages out of one CPU's buffer. One thread at a time may use a reader. */
#ifndef KT_RECORD_CAPTURE_CPU_READER_H
#define KT_RECORD_CAPTURE_CPU_READER_H

#include "record/kernel/session.h"
#include "record/kernel/statistics.h"

/* The most that is taken at once, unless one page is larger. */
#define KT_READ_SIZE (256 * KT_KIB)

/* What the readers of one thread share. */
struct kt_taking {
    int pipe[2]; /* -1 where nothing can be spliced */
    struct kt_buffer pages;
};

struct kt_cpu_reader {
    const struct kt_live_buffer *buffer;
    uint8_t buffer_number;
    uint16_t cpu;
    int fd, statistics_fd;
    int stacks_fd; /* another's, which is readable when the CPU's user stacks need a turn; or -1 */
    bool splices;
    bool is_absent;    /* the CPU has never been online, so it cannot be polled */
    bool was_full;     /* of an earlier boot's events, of which no count of those overwritten is kept */
    bool is_losing;    /* events were overwritten between the last two looks */
    bool was_late;     /* the last take found a small buffer half full, or overflowed */
    bool expects_more; /* markers have been coming, of which the kernel gives no notice */
    struct kt_cpu_statistics statistics; /* at the last look */
};

void kt_taking_init(struct kt_taking *taking);
void kt_taking_free(struct kt_taking *taking);

/* Close it after an error too. */
kt_error *kt_cpu_reader_open(struct kt_cpu_reader *reader, const struct kt_session *session, size_t buffer,
                             uint16_t cpu);
void kt_cpu_reader_close(struct kt_cpu_reader *reader);

/* Replaces the contents of `text`. Any thread may call. */
kt_error *kt_cpu_reader_statistics(const struct kt_cpu_reader *reader, struct kt_buffer *text);
/* Brings the reader's statistics up to date, and empties `taking->pages`. */
kt_error *kt_cpu_reader_look(struct kt_cpu_reader *reader, struct kt_taking *taking);

static inline bool kt_cpu_reader_may_have_pages(const struct kt_cpu_reader *reader)
{
    return reader->statistics.unread || reader->buffer->is_snapshot;
}

/*
 * After a look: fills `taking->pages` with the oldest pages there are, up to `limit` bytes, and never waits.
 * It prefers full pages, and takes the one being written only when there is no other.
 */
kt_error *kt_cpu_reader_read(struct kt_cpu_reader *reader, struct kt_taking *taking, size_t limit);

#endif

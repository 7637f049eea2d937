/* Appends frames to a journal: a file, a pipe or a serial line. One thread at a time may use a writer. */
#ifndef KT_JOURNAL_WRITER_H
#define KT_JOURNAL_WRITER_H

#include "formats/journal/frame.h"

#include <stdatomic.h>

struct kt_journal_writer {
    int fd;           /* it stays the caller's */
    const char *name; /* for messages */
    bool is_own_file; /* it began empty, so a write that failed can be tried again in the same place */
    /* Optional: once it is set, a stream that nobody reads is given up. */
    const atomic_bool *stop;

    uint64_t size;
    uint32_t frames;
};

/* Takes the contents of a packer's frame. The first one brings the journal's opening with it. */
kt_error *kt_journal_append(struct kt_journal_writer *writer, char *frame, size_t size);

#endif

/*
 * Where one recording goes: a journal on a stream, or a journal beside a file, which it becomes in the end.
 * Nothing that was there before is destroyed. An earlier trace becomes NAME.old, but only for a result that
 * has events; a journal that a killed run left gets a name of its own; and any other file is refused.
 */
#ifndef KT_RECORD_DESTINATION_H
#define KT_RECORD_DESTINATION_H

#include "formats/journal/writer.h"
#include "record/control.h"

#include <termios.h>

struct kt_destination {
    const struct kt_control *control;
    const char *path;
    bool forces;
    char *journal_path; /* NULL for a stream */
    bool is_open, is_terminal;
    struct termios terminal; /* as it was */

    pthread_mutex_t lock;
    struct kt_journal_writer writer;
    int failure;       /* the errno with which a stream broke */
    uint64_t room;     /* the size that the file is sure to be able to reach */
    uint64_t promised; /* of that room, to pages that are being taken */
};

/* "-" is standard output. With `forces`, a file that is no trace is treated as one. Close it after an error
 * too. */
kt_error *kt_destination_open(struct kt_destination *destination, const char *path, bool forces,
                              const struct kt_control *control);
/* A kt_frame_sink. Any thread may call. */
kt_error *kt_destination_append(struct kt_buffer *frame, void *destination);

/*
 * Sets room aside on the disk for `size` bytes, until they are released, and fails unless `spare` more are
 * left for the frames that end a recording. Any thread may call.
 */
kt_error *kt_destination_reserve(struct kt_destination *destination, size_t size, size_t spare);
void kt_destination_release(struct kt_destination *destination, size_t size);

enum kt_recording_outcome { KT_NOTHING_RECORDED, KT_NO_EVENTS, KT_SOME_EVENTS };

/* Makes the trace.dat, unless nothing was recorded. If that fails, the journal itself takes the name. */
kt_error *kt_destination_close(struct kt_destination *destination, enum kt_recording_outcome outcome);

#endif

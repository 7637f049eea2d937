/* Where one recording goes: a journal on a stream, or a journal beside a file, which it becomes in the end.
 */
#ifndef KT_RECORD_DESTINATION_H
#define KT_RECORD_DESTINATION_H

#include "formats/journal/writer.h"
#include "record/control.h"

#include <termios.h>

struct kt_destination {
    struct kt_control *control;
    const char *path;
    char *journal_path; /* NULL for a stream */
    struct kt_journal_writer writer;
    pthread_mutex_t lock;
    struct kt_packer packer; /* for kt_destination_write() */
    int failure;             /* the errno with which a stream broke */
    bool is_open, is_terminal;
    struct termios terminal; /* as it was */
};

/* "-" is standard output. Close it after an error too. */
kt_error *kt_destination_open(struct kt_destination *destination, const char *path,
                              struct kt_control *control);
/* Any thread may call, with a packer of its own. */
kt_error *kt_destination_add(struct kt_destination *destination, struct kt_packer *packer,
                             struct kt_frame_label label, struct kt_span payload);
/* A kt_frame_sink, for one thread. */
kt_error *kt_destination_write(struct kt_frame_label label, struct kt_span payload, void *destination);
/* Makes the trace.dat if it `keeps` the recording. If that fails, the journal itself takes the name. */
kt_error *kt_destination_close(struct kt_destination *destination, bool keeps);

#endif

/*
 * The scheduler's part of a trace's index: its coverage, and the models' state every so often. It is a file
 * of its own in the cache folder, in this machine's byte order:
 *
 *     header | an image for each checkpoint | coverage steps | checkpoints
 *
 * It only saves time, so nothing here fails: what cannot be read is built again, and what cannot be written
 * is done without. A trace that has `kept_checkpoints` keeps the file open, and if the cache cannot take it,
 * gets a scratch file instead.
 */
#ifndef KT_OLD_TIMELINE_CHECKPOINTS_H
#define KT_OLD_TIMELINE_CHECKPOINTS_H

#include "base/io/file.h"
#include "timeline/old/coverage.h"

struct kt_checkpoint {
    struct kt_position resume_at;
    uint64_t steps_taken;
    uint64_t offset, size, check; /* of its image */
};

struct kt_checkpoints {
    const kt_trace *trace;
    char *path;       /* NULL if the cache cannot take them */
    atomic_int *keep; /* the trace's, if these are the ones to keep */
    uint64_t identity;
    int fd; /* of the file that was found, or -1 */
    KT_VECTOR(struct kt_checkpoint) list;

    struct kt_atomic_file draft; /* a scratch file has no name */
    uint64_t draft_size;         /* 0 until it is begun */
};

/* `buffers` are the evidence. If a sound file is there, it fills in the coverage and returns true. */
bool kt_old_checkpoints_open(struct kt_checkpoints *checkpoints, const kt_trace *trace, const bool *buffers,
                             struct kt_coverage *coverage);
void kt_old_checkpoints_close(struct kt_checkpoints *checkpoints);

/* The last one before `time`, and its image; or NULL. If that is damaged, the file counts as absent. */
const struct kt_checkpoint *kt_old_checkpoints_find(struct kt_checkpoints *checkpoints, int64_t time,
                                                    struct kt_buffer *image);

/* Whether there is no file, and one can be made. */
static inline bool kt_old_checkpoints_are_wanted(const struct kt_checkpoints *checkpoints)
{
    return (checkpoints->path || checkpoints->keep) && checkpoints->fd < 0;
}

void kt_old_checkpoints_add(struct kt_checkpoints *checkpoints, struct kt_position resume_at,
                            uint64_t steps_taken, const struct kt_buffer *image);
/* Drops what has been added. */
void kt_old_checkpoints_discard(struct kt_checkpoints *checkpoints);
/* After a whole pass. A trace too short to have a checkpoint gets no file. */
void kt_old_checkpoints_publish(struct kt_checkpoints *checkpoints, const struct kt_coverage *coverage);

#endif

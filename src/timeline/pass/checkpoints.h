/*
 * What a whole pass leaves for later ones, in a cache file: the trace's coverage, and an image of the model
 * every so often. Subscriptions that follow the same kinds of event share a file. It only saves time, so
 * nothing here fails: what cannot be read is made again, and what cannot be written is done without.
 */
#ifndef KT_TIMELINE_PASS_CHECKPOINTS_H
#define KT_TIMELINE_PASS_CHECKPOINTS_H

#include "base/cache/file.h"
#include "timeline/model.h"

struct kt_checkpoint {
    struct kt_position resume_at;
    struct kt_cache_piece image;
};

struct kt_checkpoints {
    const struct kt_timeline_setup *setup;
    struct kt_cache_key key;
    struct kt_cache_file file;
    bool is_complete; /* the file has been read, or finished */
    bool has_failed;
    KT_VECTOR(struct kt_checkpoint) list;
    size_t events_unsaved;
    struct kt_buffer bytes;
};

/* If a sound file is there, it fills in the coverage, which has just been initialised, and returns true. */
bool kt_checkpoints_open(struct kt_checkpoints *checkpoints, const struct kt_timeline_setup *setup,
                         struct kt_coverage *coverage);
void kt_checkpoints_close(struct kt_checkpoints *checkpoints);

/* Whether there is no file, and one can be made. */
bool kt_checkpoints_are_wanted(const struct kt_checkpoints *checkpoints);
/* The model has passed so many more events. It is saved if that is due. */
void kt_checkpoints_offer(struct kt_checkpoints *checkpoints, struct kt_model *model,
                          struct kt_position resume_at, size_t events);
/* Forgets the file, or what has been saved so far. */
void kt_checkpoints_discard(struct kt_checkpoints *checkpoints);
/* After a whole pass. A trace too short to have a checkpoint gets no file. */
void kt_checkpoints_publish(struct kt_checkpoints *checkpoints);

/* The last one before `time`, or NULL. */
const struct kt_checkpoint *kt_checkpoints_find(const struct kt_checkpoints *checkpoints, int64_t time);
/* Into a model that has just been initialised. If that fails, the model is only fit to be freed. */
bool kt_checkpoints_load(struct kt_checkpoints *checkpoints, const struct kt_checkpoint *checkpoint,
                         struct kt_model *model);

/* image.c */

void kt_model_save(struct kt_model *model, struct kt_buffer *image);
bool kt_model_load(struct kt_model *model, struct kt_span image);

#endif

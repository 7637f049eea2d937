/*
 * What a chunk's events say that tasks are called. Nearly all of it repeats what the same chunk has said
 * before, so a run of events that give a task one name is one update. Should another lane rename the task in
 * the middle of a run, the rest of the run is news again, and is looked for then.
 */
#ifndef KT_ENGINE_COMM_UPDATES_H
#define KT_ENGINE_COMM_UPDATES_H

#include "engine/scan/chunk_job.h"

/* Fills the job's updates from the events with these ordinals. `keys` has one for each of its events. */
kt_error *kt_find_comm_updates(struct kt_chunk_job *job, const uint32_t *ordinals, size_t count,
                               const int64_t *keys, struct kt_scratch *scratch);

/* The first event past the rename that gives its task another name. If there is none, the pid found is 0. */
kt_error *kt_find_update_against(struct kt_chunk_job *job, const struct kt_comm_update *rename,
                                 struct kt_position renamed_at, struct kt_worker *worker,
                                 struct kt_comm_update *found);

#endif

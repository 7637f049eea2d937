/*
 * What a chunk's events say tasks are called. Nearly all of it repeats what the same chunk has said before,
 * so only the first of a run of like comm updates goes to the merge, with the time that the run lasts. Should
 * another lane rename the task within that time, the merge asks for the comm update that comes next.
 */
#ifndef KT_ENGINE_COMM_UPDATES_H
#define KT_ENGINE_COMM_UPDATES_H

#include "engine/scan/chunk_job.h"

/* Fills the job's comm updates from the entries at these places, and takes KT_NAMES from those that only
 * repeat.
 */
kt_error *kt_find_comm_updates(struct kt_chunk_job *job, const uint32_t *places, size_t count,
                               struct kt_scratch *scratch);

/* Puts back the next comm update of a task, if it was left out as a repeat. The merge has got to `next_pick`
 * and `next`. */
kt_error *kt_chunk_job_restore_comm_update(struct kt_chunk_job *job, const struct kt_merge_entry *next_entry,
                                           const struct kt_comm_update *next, int32_t pid,
                                           struct kt_position after);

#endif

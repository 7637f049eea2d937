/*
 * What a chunk's events say tasks are called. Nearly all of it repeats what the same chunk has said before,
 * so only the first of a run of like sightings goes to the merge, with the time that the run lasts. Should
 * another lane rename the task within that time, the merge asks for the sighting that comes next.
 */
#ifndef KT_ENGINE_COMM_UPDATES_H
#define KT_ENGINE_COMM_UPDATES_H

#include "engine/scan/chunk_job.h"

/* Fills the load's sightings from the picks at these places, and takes KT_NAMES from those that only repeat.
 */
kt_error *kt_find_sightings(struct kt_load *load, const uint32_t *places, size_t count,
                            struct kt_scratch *scratch);

/* Puts back the next sighting of a task, if it was left out as a repeat. The merge has got to `next_pick` and
 * `next`. */
kt_error *kt_load_recall_sighting(struct kt_load *load, const struct kt_pick *next_pick,
                                  const struct kt_sighting *next, int32_t pid, struct kt_position after);

#endif

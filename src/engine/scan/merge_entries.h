/* Makes a decoded chunk's merge entries, and settles all that can be settled about them within the chunk. */
#ifndef KT_ENGINE_SCAN_MERGE_ENTRIES_H
#define KT_ENGINE_SCAN_MERGE_ENTRIES_H

#include "engine/scan/chunk_job.h"

/* `actions` must have room for the source's types and one more. */
void kt_plan_fill(struct kt_plan *plan, bool learns_names);

/* The last is a KT_LAST, and after it lies one more key, for the merge to peek at. */
kt_error *kt_make_entries(struct kt_chunk_job *job, struct kt_worker *worker);

static inline struct kt_merge_entry kt_last_entry(int64_t key)
{
    return (struct kt_merge_entry){.key = key, .ordinal = KT_LAST_ORDINAL, .actions = KT_LAST};
}

/* Whether the event after a function's entry is its exit. */
KT_HOT_INLINE bool kt_is_leaf(const kt_event *entry, const kt_event *next)
{
    return next->type && next->type->fact.kind == KT_FACT_EXIT && next->pid == entry->pid &&
           kt_event_role(next, KT_FUNCTION) == kt_event_role(entry, KT_FUNCTION);
}

#endif

/* Follows tasks' names through a scan. Only the updates that may change one have to wait for their turn. */
#include "engine/comm/updates.h"
#include "engine/scan/scan_state.h"

static kt_error *add_rename(struct kt_lane_scan *lane, struct kt_comm_update update)
{
    KT_NEED(KT_PUSH(&lane->renames, update));
    struct kt_comm_update *place = &lane->renames.items[lane->renames.count - 1];
    for (; place > lane->renames.items && place[-1].ordinal < update.ordinal; place--)
        *place = place[-1];
    *place = update;
    return NULL;
}

kt_error *kt_lane_find_renames(struct kt_lane_scan *lane)
{
    const struct kt_chunk_job *job = lane->current;
    for (size_t i = job->comm_updates.count; i-- > 0;) {
        const struct kt_comm_update *update = &job->comm_updates.items[i];
        struct kt_learnt_name *task = kt_names_learnt(&lane->source->names, update->pid);
        KT_NEED(task);
        if (task->name == update->name)
            task->named_until = KT_MAX(task->named_until, update->until);
        else if (!kt_task_history(&job->plan->source->task_names, update->pid))
            KT_TRY(add_rename(lane, *update));
    }
    return NULL;
}

/* What a lane was going to repeat about the task is news once the task has another name. */
static kt_error *contradict(struct kt_scan *scan, const struct kt_lane_scan *renamer,
                            const struct kt_comm_update *rename, struct kt_position at, bool *adds_more)
{
    for (struct kt_lane_scan *lane = scan->lanes; lane < scan->lanes + scan->trace->lane_count; lane++) {
        struct kt_comm_update found;
        if (lane->source != renamer->source || !lane->current)
            continue;
        KT_TRY(kt_find_update_against(lane->current, rename, at, &scan->workers[0], &found));
        KT_TRY(found.pid ? add_rename(lane, found) : NULL);
        *adds_more |= !!found.pid;
    }
    return NULL;
}

kt_error *kt_lane_apply_rename(struct kt_scan *scan, struct kt_lane_scan *lane, bool *adds_more)
{
    struct kt_source_scan *source = lane->source;
    struct kt_comm_update update = lane->renames.items[--lane->renames.count];
    struct kt_position at = {update.key, lane->current->first_ref + update.ordinal};
    struct kt_learnt_name *task = kt_names_learnt(&source->names, update.pid);
    KT_NEED(task);
    const char *old_name = task->name;
    if (old_name && old_name != update.name && task->named_until >= at.key)
        KT_TRY(contradict(scan, lane, &update, at, adds_more));
    task->named_until = old_name ? KT_MAX(task->named_until, update.until) : update.until;
    if (old_name == update.name)
        return NULL;
    KT_NEED(kt_names_rename(&source->names, update.pid, at, update.name));
    if (!source->indexer ||
        update.name == (old_name ?: kt_task_saved_name(&source->plan.source->task_names, update.pid)))
        return NULL;
    return kt_scan_indexing_failed(scan, source,
                                   kt_indexer_add_name(source->indexer, update.pid, at, update.name));
}

#include "engine/scan/chunk_iter.h"

#define WINDOW_RECORDS 32

void kt_chunk_iter_plan_fill(struct kt_chunk_iter_plan *plan, const struct kt_selection *selection,
                             const bool *types)
{
    const struct kt_source *source = plan->source;
    const struct kt_layer *layer = selection ? &selection->layers[0] : NULL;
    plan->first_time = layer ? layer->first_time : INT64_MIN;
    plan->last_time = layer ? layer->last_time : INT64_MAX;
    plan->wanted = (struct kt_members){0};
    for (size_t i = 0; plan->index && i < source->type_count; i++)
        if (plan->index->bit_of_type[i] && (!types || types[i]) &&
            kt_selection_verdict(selection, &source->types[i]) != KT_DROP)
            kt_members_add_type(&plan->wanted, plan->index->bit_of_type[i] - 1U);
    /* The index knows the pids that were recorded, not those that a hook gives. */
    if (!layer || !layer->pids.count || source->pid_hooks) {
        memset(plan->wanted.pids, 0xff, sizeof(plan->wanted.pids));
        return;
    }
    for (size_t i = 0; i < layer->pids.count; i++) {
        struct kt_range range = layer->pids.items[i];
        for (int64_t pid = range.first; pid <= range.last && pid < range.first + (int64_t)64 * KT_PID_WORDS;
             pid++)
            kt_members_add_pid(&plan->wanted, (int32_t)pid);
    }
}

/* No time in this chunk or a later one is below the floor by more than the lane's lag. */
static int64_t last_floor_of_use(const struct kt_chunk_iter *iter)
{
    uint64_t lag = iter->plan->index->findings.lags[iter->lane];
    uint64_t room = (uint64_t)INT64_MAX - (uint64_t)iter->plan->last_time;
    return lag > room ? INT64_MAX : kt_wrapping_add(iter->plan->last_time, (int64_t)lag);
}

kt_error *kt_chunk_iter_start(struct kt_chunk_iter *iter, const struct kt_chunk_iter_plan *plan,
                              uint32_t lane, struct kt_position start)
{
    *iter = (struct kt_chunk_iter){.plan = plan, .lane = lane, .window = iter->window};
    if (!plan->index)
        return NULL;
    struct kt_position bound = plan->backwards ? (struct kt_position){last_floor_of_use(iter), UINT64_MAX}
                                               : (struct kt_position){plan->first_time, 0};
    if (plan->backwards == kt_position_before(bound, start))
        start = bound;
    KT_TRY(kt_index_search(plan->index, lane, start, &iter->number));
    if (plan->backwards && iter->number < plan->index->lanes[lane].chunks)
        iter->number++;
    return NULL;
}

void kt_chunk_iter_limit(struct kt_chunk_iter *iter, const struct kt_chunk_range *range)
{
    iter->range = range;
    iter->number = KT_MAX(iter->number, range->first);
}

static bool is_past_range(const struct kt_chunk_iter *iter)
{
    return iter->range && iter->number >= iter->range->end;
}

static kt_error *read_record(struct kt_chunk_iter *iter, uint64_t number)
{
    if (number - iter->window_first >= iter->window_count) {
        if (!iter->window)
            KT_NEED(iter->window = malloc(WINDOW_RECORDS * sizeof(*iter->window)));
        /* A short look needs few, so the window opens as the pass goes on. */
        uint64_t count = KT_MIN(WINDOW_RECORDS, 2 * iter->window_count + 2);
        count = KT_MIN(count, iter->plan->backwards ? number + 1
                                                    : iter->plan->index->lanes[iter->lane].chunks - number);
        iter->window_first = iter->plan->backwards ? number + 1 - count : number;
        iter->window_count = 0;
        KT_TRY(
            kt_index_chunks(iter->plan->index, iter->lane, iter->window_first, (size_t)count, iter->window));
        iter->window_count = (size_t)count;
    }
    iter->taken = iter->window[number - iter->window_first];
    return NULL;
}

static bool overlap(const uint64_t *a, const uint64_t *b, size_t words)
{
    uint64_t shared = 0;
    for (size_t i = 0; i < words; i++)
        shared |= a[i] & b[i];
    return shared;
}

static bool may_hold_selected(const struct kt_chunk_iter_plan *plan, const struct kt_chunk_record *record)
{
    if (record->latest < plan->first_time || record->earliest > plan->last_time)
        return false;
    return (record->flags & KT_CHUNK_HAS_GAPS) ||
           (overlap(record->members.types, plan->wanted.types, KT_TYPE_WORDS) &&
            overlap(record->members.pids, plan->wanted.pids, KT_PID_WORDS));
}

static kt_error *advance_by_index(struct kt_chunk_iter *iter, uint32_t *number)
{
    const struct kt_chunk_iter_plan *plan = iter->plan;
    while (plan->backwards ? iter->number > 0
                           : iter->number < plan->index->lanes[iter->lane].chunks && !is_past_range(iter)) {
        *number = (uint32_t)(plan->backwards ? --iter->number : iter->number++);
        KT_TRY(read_record(iter, *number));
        bool wanted = may_hold_selected(plan, &iter->taken), holds_exit = iter->wants_exit;
        iter->wants_exit = wanted && plan->pairs_calls && (iter->taken.flags & KT_CHUNK_ENDS_IN_ENTRY);
        if (wanted || holds_exit)
            return NULL;
        if (plan->backwards ? kt_chunk_ceiling(&iter->taken) < plan->first_time
                            : iter->taken.floor > last_floor_of_use(iter))
            break;
    }
    iter->ended = true;
    return NULL;
}

kt_error *kt_chunk_iter_advance(struct kt_chunk_iter *iter, uint32_t *number)
{
    const struct kt_source *source = iter->plan->source;
    if (iter->plan->index)
        return advance_by_index(iter, number);
    bool found = !is_past_range(iter);
    if (iter->range && iter->number == iter->range->first)
        iter->taken.chunk = iter->range->chunk;
    else if (found)
        KT_TRY(source->format->next_chunk(source, iter->lane, &iter->taken.chunk, &found));
    if (found && iter->number == KT_CHUNK_LIMIT)
        return kt_fail(KT_BAD_INPUT, "%s: one stream has more than %u chunks", source->input.name,
                       KT_CHUNK_LIMIT);
    iter->ended = !found;
    *number = (uint32_t)iter->number++;
    return NULL;
}

void kt_chunk_iter_free(struct kt_chunk_iter *iter)
{
    free(iter->window);
}

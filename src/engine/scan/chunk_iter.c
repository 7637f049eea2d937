#include "engine/scan/chunk_iter.h"

#define WINDOW_RECORDS 32

void kt_feed_plan_fill(struct kt_feed_plan *plan, const struct kt_selection *selection)
{
    const struct kt_source *source = plan->source;
    const struct kt_layer *layer = selection ? &selection->layers[0] : NULL;
    plan->first_time = layer ? layer->first_time : INT64_MIN;
    plan->last_time = layer ? layer->last_time : INT64_MAX;
    plan->wanted = (struct kt_members){0};
    for (size_t i = 0; plan->index && i < source->type_count; i++)
        if (plan->index->bit_of_type[i] && kt_selection_verdict(selection, &source->types[i]) != KT_DROP)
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
static int64_t last_floor_of_use(const struct kt_feed *feed)
{
    uint64_t lag = feed->plan->index->findings.lags[feed->lane];
    uint64_t room = (uint64_t)INT64_MAX - (uint64_t)feed->plan->last_time;
    return lag > room ? INT64_MAX : kt_wrapping_add(feed->plan->last_time, (int64_t)lag);
}

kt_error *kt_feed_start(struct kt_feed *feed, const struct kt_feed_plan *plan, uint32_t lane,
                        struct kt_position start)
{
    *feed = (struct kt_feed){.plan = plan, .lane = lane, .window = feed->window};
    if (!plan->index)
        return NULL;
    struct kt_position bound = plan->backwards ? (struct kt_position){last_floor_of_use(feed), UINT64_MAX}
                                               : (struct kt_position){plan->first_time, 0};
    if (plan->backwards == kt_position_before(bound, start))
        start = bound;
    KT_TRY(kt_index_search(plan->index, lane, start, &feed->number));
    if (plan->backwards && feed->number < plan->index->lanes[lane].chunks)
        feed->number++;
    return NULL;
}

void kt_feed_limit(struct kt_feed *feed, const struct kt_chunk_range *range)
{
    feed->range = range;
    feed->number = KT_MAX(feed->number, range->first);
}

static bool is_past_range(const struct kt_feed *feed)
{
    return feed->range && feed->number >= feed->range->end;
}

static kt_error *read_record(struct kt_feed *feed, uint64_t number)
{
    if (number - feed->window_first >= feed->window_count) {
        if (!feed->window)
            KT_NEED(feed->window = malloc(WINDOW_RECORDS * sizeof(*feed->window)));
        /* A short look needs few, so the window opens as the pass goes on. */
        uint64_t count = KT_MIN(WINDOW_RECORDS, 2 * feed->window_count + 2);
        count = KT_MIN(count, feed->plan->backwards ? number + 1
                                                    : feed->plan->index->lanes[feed->lane].chunks - number);
        feed->window_first = feed->plan->backwards ? number + 1 - count : number;
        feed->window_count = 0;
        KT_TRY(
            kt_index_chunks(feed->plan->index, feed->lane, feed->window_first, (size_t)count, feed->window));
        feed->window_count = (size_t)count;
    }
    feed->taken = feed->window[number - feed->window_first];
    return NULL;
}

static bool overlap(const uint64_t *a, const uint64_t *b, size_t words)
{
    uint64_t shared = 0;
    for (size_t i = 0; i < words; i++)
        shared |= a[i] & b[i];
    return shared;
}

static bool may_hold_selected(const struct kt_feed_plan *plan, const struct kt_chunk_record *record)
{
    if (record->latest < plan->first_time || record->earliest > plan->last_time)
        return false;
    return (record->flags & KT_CHUNK_HAS_GAPS) ||
           (overlap(record->members.types, plan->wanted.types, KT_TYPE_WORDS) &&
            overlap(record->members.pids, plan->wanted.pids, KT_PID_WORDS));
}

static kt_error *advance_by_index(struct kt_feed *feed, uint32_t *number)
{
    const struct kt_feed_plan *plan = feed->plan;
    while (plan->backwards ? feed->number > 0
                           : feed->number < plan->index->lanes[feed->lane].chunks && !is_past_range(feed)) {
        *number = (uint32_t)(plan->backwards ? --feed->number : feed->number++);
        KT_TRY(read_record(feed, *number));
        bool wanted = may_hold_selected(plan, &feed->taken), holds_exit = feed->wants_exit;
        feed->wants_exit = wanted && plan->pairs_calls && (feed->taken.flags & KT_CHUNK_ENDS_IN_ENTRY);
        if (wanted || holds_exit)
            return NULL;
        if (plan->backwards ? kt_chunk_ceiling(&feed->taken) < plan->first_time
                            : feed->taken.floor > last_floor_of_use(feed))
            break;
    }
    feed->ended = true;
    return NULL;
}

kt_error *kt_feed_advance(struct kt_feed *feed, uint32_t *number)
{
    const struct kt_source *source = feed->plan->source;
    if (feed->plan->index)
        return advance_by_index(feed, number);
    bool found = !is_past_range(feed);
    if (feed->range && feed->number == feed->range->first)
        feed->taken.chunk = feed->range->chunk;
    else if (found)
        KT_TRY(source->format->next_chunk(source, feed->lane, &feed->taken.chunk, &found));
    if (found && feed->number == KT_CHUNK_LIMIT)
        return kt_fail(KT_BAD_INPUT, "%s: one stream has more than %u chunks", source->input.name,
                       KT_CHUNK_LIMIT);
    feed->ended = !found;
    *number = (uint32_t)feed->number++;
    return NULL;
}

void kt_feed_free(struct kt_feed *feed)
{
    free(feed->window);
}

/*
 * Two things depend on the events before a part: a type is declared where it first occurs, and no time may be
 * earlier than its stream's last. Both seldom matter. So any thread encodes a part as if they did not, and
 * where they do, the part is encoded again in its turn.
 */
#include "formats/ctf/ctf.h"
#include "formats/ctf/writer/sink_state.h"

kt_error *kt_out_start_target(struct kt_out_sink *sink, struct kt_out_export *export,
                              const struct kt_stream *stream, const struct kt_ctf_stream_class *class,
                              struct kt_out_target *target)
{
    KT_TRY(kt_out_export_group(export, stream, class, &target->group));
    target->number = sink->target_count++;
    target->instance = target->group->stream_count++;
    target->cpu = stream->cpu;
    return NULL;
}

static void choose_origin(struct kt_out_sink *sink, const struct kt_sink_part *part)
{
    int64_t earliest = 0;
    for (size_t i = 0; i < part->count; i++) {
        kt_event event;
        part->get_event(part, i, &event);
        earliest = KT_MIN(earliest, event.time);
    }
    sink->origin = earliest / KT_NS_PER_SECOND - (earliest % KT_NS_PER_SECOND != 0);
    sink->has_origin = true;
}

/* Moves on to the target for the class of the event's packet. NULL if that must wait for the part's turn. */
static kt_error *find_class(struct kt_out_sink *sink, const kt_event *event, bool is_turn,
                            struct kt_out_target **target)
{
    const struct kt_ctf_stream_class *class = kt_ctf_class_of(event->type)->stream;
    struct kt_out_export *export = (*target)->group->export;
    for (; *target && (*target)->group->class != class; *target = (*target)->other) {
        if (!is_turn || (*target)->other)
            continue;
        struct kt_out_target *added = KT_NEW(&export->arena, struct kt_out_target, 1);
        KT_NEED(added);
        KT_TRY(kt_out_start_target(sink, export, event->stream, class, added));
        (*target)->other = added;
    }
    return NULL;
}

/* NULL if memory ran out. */
static struct kt_out_share *add_share(struct kt_out_part *data, struct kt_out_target *target,
                                      int64_t earliest)
{
    while (data->share_of.count <= target->number)
        if (!KT_PUSH(&data->share_of, 0))
            return NULL;
    if (data->share_count == data->shares.count && !KT_PUSH(&data->shares, (struct kt_out_share){0}))
        return NULL;
    struct kt_out_share *share = &data->shares.items[data->share_count];
    data->share_of.items[target->number] = (uint32_t)data->share_count++;
    *share = (struct kt_out_share){target, share->encoder, .earliest = earliest, .latest = earliest};
    share->encoder.bytes.size = share->encoder.spare_bits = 0;
    return share;
}

KT_HOT_INLINE struct kt_out_share *find_share(const struct kt_out_part *data,
                                              const struct kt_out_target *target)
{
    size_t place = target->number < data->share_of.count ? data->share_of.items[target->number] : SIZE_MAX;
    return place < data->share_count && data->shares.items[place].target == target
               ? &data->shares.items[place]
               : NULL;
}

static kt_error *end_run(struct kt_out_part *data, struct kt_out_share *share)
{
    struct kt_out_run run = {(size_t)(share - data->shares.items),
                             share->run_start,
                             share->encoder.bytes.size - share->run_start,
                             share->run_time,
                             share->latest,
                             NULL,
                             share->encoder.spare_bits};
    KT_NEED(!share->encoder.bytes.failed && (!run.size || KT_PUSH(&data->runs, run)));
    share->run_start += run.size;
    share->encoder.spare_bits = 0;
    return NULL;
}

static kt_error *add_gap(struct kt_out_part *data, struct kt_out_share *share, int64_t time,
                         const struct kt_gap *gap)
{
    KT_TRY(end_run(data, share));
    share->latest = time;
    KT_NEED(KT_PUSH(&data->runs, (struct kt_out_run){(size_t)(share - data->shares.items), .first_time = time,
                                                     .gap = gap}));
    return NULL;
}

/* False if memory ran out. */
KT_HOT_INLINE bool note_address(struct kt_out_part *data, struct kt_out_export *export, uint64_t address)
{
    struct kt_out_address *seen = &data->seen[kt_hash64(address) >> (64 - KT_OUT_SEEN_BITS)];
    if (KT_LIKELY(seen->value == address && seen->export == export))
        return true;
    *seen = (struct kt_out_address){export, address};
    return KT_PUSH(&data->addresses, (struct kt_out_address){export, address});
}

static kt_error *note_addresses(struct kt_out_part *data, const struct kt_out_plan *plan,
                                const kt_event *event)
{
    for (size_t i = 0; i < KT_COUNT(plan->addresses) && plan->addresses[i]; i++) {
        if (kt_field_is_integer(plan->addresses[i])) {
            KT_NEED(note_address(data, plan->group->export, kt_event_integer(event, plan->addresses[i])));
            continue;
        }
        kt_value frames = kt_event_value(event, plan->addresses[i]);
        for (size_t frame = 0; frame < frames.count; frame++)
            KT_NEED(note_address(data, plan->group->export, kt_value_item(&frames, frame).as.u));
    }
    return NULL;
}

KT_HOT_INLINE kt_error *add_event(struct kt_out_part *data, struct kt_out_share *share, int64_t time,
                                  struct kt_out_plan *plan, const kt_event *event)
{
    size_t start = share->encoder.bytes.size;
    uint64_t shape = 0;
    share->run_time = start == share->run_start ? time : share->run_time;
    share->latest = time;
    if (KT_LIKELY(plan->steps))
        shape = kt_out_flatten(plan, event, time, &share->encoder.bytes);
    else
        KT_TRY(kt_out_copy(plan, event, time, &data->values, &share->encoder));
    if (KT_UNLIKELY(shape))
        KT_NEED(KT_PUSH(&data->late_ids,
                        (struct kt_out_late_id){plan, shape, (size_t)(share - data->shares.items), start}));
    return plan->addresses[0] ? note_addresses(data, plan, event) : NULL;
}

/* Unless it is the part's turn, this stops at an event that needs something declared. */
static kt_error *encode(struct kt_out_sink *sink, const struct kt_sink_part *part, bool is_turn)
{
    struct kt_out_part *data = part->data;
    struct kt_out_target *targets = sink->targets;
    const int64_t origin = (int64_t)((uint64_t)sink->origin * KT_NS_PER_SECOND);
    const size_t packet_size = sink->packet_size;
    data->share_count = data->runs.count = data->late_ids.count = data->moved_events = 0;
    data->reorders_ties = false;
    data->last = (struct kt_out_tie){0};
    for (size_t i = 0; i < part->count; i++) {
        kt_event event;
        part->get_event(part, i, &event);
        struct kt_out_tie tie = {event.time, kt_stream_number(event.stream)};
        data->reorders_ties |= kt_out_is_tie_reordered(data->last, tie);
        data->last = tie;
        if (KT_UNLIKELY(!i))
            data->first = tie;
        struct kt_out_target *target = &targets[tie.stream];
        KT_TRY(target->group->class && event.type ? find_class(sink, &event, is_turn, &target) : NULL);
        if (KT_UNLIKELY(!target || (event.type && !target->group->plans[event.type->index]))) {
            if (!is_turn)
                return NULL;
            KT_ASSUME(target);
            KT_TRY(kt_out_export_plan(target->group, event.type));
        }
        int64_t own_time = kt_wrapping_sub(event.time, origin);
        struct kt_out_share *share = find_share(data, target);
        KT_NEED(KT_LIKELY(share) ||
                (share = add_share(data, target, KT_MAX(own_time, is_turn ? target->latest : 0))));
        int64_t time = KT_MAX(own_time, share->latest);
        data->moved_events += time != own_time && event.type;
        KT_TRY(KT_LIKELY(event.type)
                   ? add_event(data, share, time, target->group->plans[event.type->index], &event)
                   : add_gap(data, share, time, event.gap));
        KT_TRY(share->encoder.bytes.size - share->run_start >= packet_size ? end_run(data, share) : NULL);
    }
    for (size_t i = 0; i < data->share_count; i++)
        KT_TRY(end_run(data, &data->shares.items[i]));
    data->is_encoded = true;
    return NULL;
}

kt_error *kt_out_encode_early(void *sink, const struct kt_sink_part *part)
{
    ((struct kt_out_part *)part->data)->is_encoded = false;
    return ((struct kt_out_sink *)sink)->has_origin ? encode(sink, part, false) : NULL;
}

kt_error *kt_out_encode_in_turn(struct kt_out_sink *sink, const struct kt_sink_part *part)
{
    const struct kt_out_part *data = part->data;
    bool holds = data->is_encoded;
    for (size_t i = 0; holds && i < data->share_count; i++)
        holds = data->shares.items[i].earliest >= data->shares.items[i].target->latest;
    if (!sink->has_origin)
        choose_origin(sink, part);
    return holds ? NULL : encode(sink, part, true);
}

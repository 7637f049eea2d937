/* Keeps an explanation's steps and charges, and sums them up. */
#include "analysis/explain/walk.h"

#define PATH_ROW_LIMIT 4096

const char *kt_keep_name(struct kt_explanation *explanation, const char *name)
{
    const char *kept = name ? kt_intern(&explanation->names, NULL, kt_span_of(name)) : NULL;
    explanation->lacked_memory |= name && !kept;
    return kept;
}

static struct kt_map_slot *slot_of(struct kt_explanation *explanation, const uint64_t *key, size_t size)
{
    const void *kept = kt_intern(&explanation->names, NULL, (struct kt_span){(const char *)key, size});
    return kept ? kt_map_insert(&explanation->by_key, (uintptr_t)kept) : NULL;
}

struct kt_path_step *kt_step_like(struct kt_explanation *explanation, struct kt_path_step like)
{
    like.lock = kt_keep_name(explanation, like.lock);
    const uint64_t key[] = {(uintptr_t)like.parent,   (uint64_t)like.task.pid, like.state, like.reason,
                            (uint64_t)like.waker.pid, (uintptr_t)like.lock};
    struct kt_map_slot *slot = slot_of(explanation, key, sizeof(key));
    if (!slot || slot->pointer)
        return slot ? slot->pointer : NULL;
    like.number = explanation->steps.count;
    like.depth = like.parent ? like.parent->depth + 1 : 0;
    like.task.name = kt_keep_name(explanation, like.task.name);
    like.waker.name = kt_keep_name(explanation, like.waker.name);
    like.counted_end = KT_NEVER;
    struct kt_path_step *step = slot->pointer = kt_arena_copy(&explanation->arena, &like, sizeof(like));
    return step && KT_PUSH(&explanation->steps, step) ? step : NULL;
}

static void add_cause(struct kt_stall_cause *sum, const struct kt_stall_cause *cause)
{
    sum->time += cause->time;
    sum->count += cause->count;
    sum->task.name = cause->task.name;
    if (sum->task.priority == KT_NO_PRIORITY ||
        (cause->task.priority != KT_NO_PRIORITY && cause->task.priority < sum->task.priority))
        sum->task.priority = cause->task.priority;
    sum->lowest_priority = KT_MAX(sum->lowest_priority, cause->lowest_priority);
}

kt_error *kt_charge(struct kt_path_walk *walk, struct kt_stall_cause cause, const struct kt_path_step *beside,
                    int64_t from, int64_t to)
{
    struct kt_explanation *explanation = walk->explanation;
    if (to <= from)
        return NULL;
    cause.name = kt_keep_name(explanation, cause.name);
    cause.task.name = kt_keep_name(explanation, cause.task.name);
    cause.by.name = kt_keep_name(explanation, cause.by.name);
    cause.time = to - from;
    const uint64_t key[] = {(uintptr_t)walk->step,
                            cause.kind,
                            cause.detail,
                            (uint64_t)cause.task.pid,
                            (uint64_t)cause.task.priority,
                            (uintptr_t)cause.name,
                            (uint64_t)cause.number,
                            (uint64_t)cause.by.pid,
                            (uintptr_t)beside};
    struct kt_map_slot *slot = slot_of(explanation, key, sizeof(key));
    KT_NEED(slot);
    if (slot->pointer) {
        add_cause(&((struct kt_charge *)slot->pointer)->cause, &cause);
    } else {
        struct kt_charge charge = {.step = walk->step, .cause = cause, .beside = beside};
        KT_NEED((slot->pointer = kt_arena_copy(&explanation->arena, &charge, sizeof(charge))) &&
                KT_PUSH(&explanation->charges, slot->pointer));
    }
    struct kt_charge *charge = slot->pointer;
    if (cause.time > charge->longest) {
        charge->longest = cause.time;
        charge->cpu = walk->cpu;
    }
    /* Ticks cut a long run into short pieces, so a charge is weighed by all that it has had. */
    int64_t weight = cause.kind == KT_CAUSE_IRQ ? cause.time : charge->cause.time;
    if (weight > walk->largest_time) {
        walk->largest = charge;
        walk->largest_time = weight;
    }
    return NULL;
}

kt_error *kt_add_path_row(struct kt_path_walk *walk, int64_t from, int64_t to)
{
    struct kt_explanation *explanation = walk->explanation;
    while (explanation->path.count == PATH_ROW_LIMIT) {
        size_t count = 0;
        explanation->shortest_row = 2 * explanation->shortest_row + 1;
        for (const struct kt_path_row *row = explanation->path.items;
             row < explanation->path.items + PATH_ROW_LIMIT; row++)
            if (row->end - row->start > explanation->shortest_row)
                explanation->path.items[count++] = *row;
        explanation->path.count = count;
    }
    KT_NEED(!walk->largest || to - from <= explanation->shortest_row ||
            KT_PUSH(&explanation->path, (struct kt_path_row){from, to, walk->cpu, walk->largest}));
    walk->largest = NULL;
    walk->largest_time = 0;
    return NULL;
}

kt_error *kt_divide(struct kt_path_walk *walk, enum kt_list_kind kind, int32_t id, int64_t from, int64_t to,
                    kt_part_handler *handle)
{
    for (struct kt_kept_list list = kt_walk_list(walk, kind, id, from);
         list.at < list.end && list.at->start < to; list.at++) {
        int64_t start = KT_MAX(from, list.at->start), end = KT_MIN(to, list.at->end);
        if (end <= start)
            continue;
        KT_TRY(start > from ? handle(walk, NULL, from, start) : NULL);
        KT_TRY(handle(walk, list.at, start, end));
        from = end;
    }
    return to > from ? handle(walk, NULL, from, to) : NULL;
}

struct kt_who kt_who_is(const struct kt_path_walk *walk, int32_t pid, int64_t time)
{
    const struct kt_source *source = walk->evidence->subject.machines.items[walk->machine].source;
    struct kt_kept_list later = kt_walk_list(walk, KT_STATES, pid, time);
    const struct kt_kept_span *state =
        later.at < later.end ? later.at
                             : kt_evidence_last(walk->evidence, walk->machine, KT_STATES, pid, time);
    return pid <= 0 ? KT_NOBODY
           : state  ? state->who
                    : (struct kt_who){pid, KT_NO_PRIORITY,
                                     kt_task_saved_name(&source->task_names, pid) ?: "<...>"};
}

kt_error *kt_charge_interrupt(struct kt_path_walk *walk, const struct kt_kept_span *piece, int64_t from,
                              int64_t to)
{
    enum kt_cause_kind kind = piece->is_timer              ? KT_CAUSE_IRQ
                              : piece->kind == KT_IRQ_SOFT ? KT_CAUSE_SOFTIRQ
                              : piece->kind == KT_IRQ_NMI  ? KT_CAUSE_NMI
                                                           : KT_CAUSE_IRQ;
    struct kt_stall_cause cause = kt_cause_of(kind, piece->is_timer ? KT_IN_TIMER : KT_NO_DETAIL,
                                              kt_who_is(walk, piece->who.pid, from), piece->name);
    if (!piece->name)
        return kt_charge(walk, kt_cause_of(KT_CAUSE_UNKNOWN, KT_NO_OCCUPANT, KT_NOBODY, NULL), NULL, from,
                         to);
    cause.number = piece->number;
    cause.task.priority = cause.lowest_priority = KT_NO_PRIORITY;
    cause.count = from == piece->caused_at || from == walk->explanation->stall.start ||
                  (walk->state && from == walk->state->start);
    kt_rests_on(walk->explanation, piece->caused_at);
    return kt_charge(walk, cause, NULL, from, to);
}

static int compare_names(const char *a, const char *b)
{
    return strcmp(a ?: "", b ?: "");
}

static int compare_kinds(const struct kt_stall_cause *x, const struct kt_stall_cause *y)
{
    return KT_COMPARE(x->kind, y->kind) ?: KT_COMPARE(x->number, y->number) ?: compare_names(x->name, y->name) ?: KT_COMPARE(x->detail, y->detail);
}

static int compare_keys(const void *a, const void *b)
{
    const struct kt_stall_cause *x = a, *y = b;
    return KT_COMPARE(x->kind, y->kind) ?: KT_COMPARE(x->task.pid, y->task.pid) ?: compare_kinds(x, y);
}

static int compare_times(const void *a, const void *b)
{
    return KT_COMPARE(((const struct kt_stall_cause *)b)->time, ((const struct kt_stall_cause *)a)->time)
               ?: compare_keys(a, b);
}

static int compare_keys_then_times(const void *a, const void *b)
{
    return compare_keys(a, b) ?: compare_times(a, b);
}

kt_error *kt_sum_causes(struct kt_explanation *explanation)
{
    size_t count = 0;
    for (size_t i = 0; i < explanation->charges.count; i++)
        KT_NEED(KT_PUSH(&explanation->causes, explanation->charges.items[i]->cause));
    KT_SORT(&explanation->causes, compare_keys_then_times);
    for (struct kt_stall_cause *causes = explanation->causes.items, *cause = causes;
         cause && cause < causes + explanation->causes.count; cause++) {
        if (count && compare_keys(&causes[count - 1], cause) == 0)
            add_cause(&causes[count - 1], cause);
        else
            causes[count++] = *cause;
    }
    explanation->causes.count = count;
    KT_SORT(&explanation->causes, compare_times);
    KT_NEED(!explanation->lacked_memory);
    return NULL;
}

int64_t kt_time_of_like(const struct kt_explanation *other, const struct kt_stall_cause *cause)
{
    int64_t time = 0;
    for (const struct kt_stall_cause *like = other->causes.items;
         like && like < other->causes.items + other->causes.count; like++)
        time += compare_kinds(like, cause) == 0 && compare_names(like->task.name, cause->task.name) == 0
                    ? like->time
                    : 0;
    return time;
}

void kt_explanation_free(struct kt_explanation *explanation)
{
    if (explanation->stall.kind)
        kt_interner_free(&explanation->names);
    free((void *)explanation->steps.items);
    free((void *)explanation->charges.items);
    free(explanation->causes.items);
    free(explanation->path.items);
    free(explanation->requests.items);
    free(explanation->moves.items);
    free(explanation->wakers.items);
    kt_map_free(&explanation->by_key);
    kt_arena_free(&explanation->arena);
    memset(explanation, 0, sizeof(*explanation));
}

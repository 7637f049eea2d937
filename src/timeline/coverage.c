#include "timeline/coverage.h"

enum kt_event_class kt_class_of(enum kt_fact_kind kind)
{
    switch (kind) {
    case KT_FACT_SWITCH:
    case KT_FACT_WAKING:
    case KT_FACT_WAKEUP:
    case KT_FACT_IDLE:
    case KT_FACT_FREQUENCY:
    case KT_FACT_TIMERLAT:
        return KT_CLASS_SCHED;
    case KT_FACT_IRQ_ENTRY:
    case KT_FACT_IRQ_EXIT:
        return KT_CLASS_IRQ;
    case KT_FACT_SYSCALL_ENTRY:
    case KT_FACT_SYSCALL_EXIT:
        return KT_CLASS_SYSCALL;
    case KT_FACT_ENTRY:
    case KT_FACT_EXIT:
    case KT_FACT_USER_ENTRY:
    case KT_FACT_USER_EXIT:
        return KT_CLASS_CALL;
    case KT_FACT_MESSAGE:
    case KT_FACT_MARKER:
        return KT_CLASS_MARKER;
    default:
        return KT_CLASS_ANY;
    }
}

/* Of a machine with several buffers, only a pass can tell whose scope counts. */
kt_error *kt_coverage_init(struct kt_coverage *coverage, const struct kt_subject *subject)
{
    const struct kt_machines *machines = &subject->machines;
    *coverage = (struct kt_coverage){.subject = subject,
                                     .cpus = calloc(machines->cpus.count + 1, sizeof(*coverage->cpus)),
                                     .machines = calloc(machines->count + 1, sizeof(*coverage->machines))};
    KT_NEED(coverage->cpus && coverage->machines);
    for (size_t i = 0; i < machines->cpus.count; i++)
        coverage->cpus[i] = (struct kt_cpu_coverage){INT64_MAX, INT64_MIN};
    for (size_t i = 0; i < machines->count; i++) {
        const struct kt_source *source = machines->items[i].source;
        const struct kt_scope *scope =
            source->scopes.count == 1 ? source->scopes.items : &(struct kt_scope){0};
        coverage->machines[i] = (struct kt_machine_coverage){
            INT64_MAX, INT64_MIN,         {0},
            INT64_MAX, scope->lacks_cpus, scope->tasks != KT_ALL_TASKS || scope->filters_events,
            false};
        for (size_t class = 0; class < KT_CLASS_COUNT; class ++)
            coverage->machines[i].last_of[class] = INT64_MIN;
    }
    return NULL;
}

static size_t list_count(const struct kt_coverage *coverage)
{
    return (coverage->subject->machines.cpus.count + coverage->subject->machines.count) * KT_CLASS_COUNT;
}

static void free_lists(struct kt_coverage *coverage)
{
    for (size_t i = 0; coverage->lists && i < list_count(coverage); i++)
        free(coverage->lists[i].ranges.items);
    free(coverage->lists);
    coverage->lists = NULL;
}

void kt_coverage_free(struct kt_coverage *coverage)
{
    free_lists(coverage);
    free(coverage->gaps.items);
    free(coverage->cpus);
    free(coverage->machines);
    *coverage = (struct kt_coverage){0};
}

static int compare_gaps(const void *a, const void *b)
{
    const struct kt_gap_span *x = a, *y = b;
    return KT_COMPARE(x->after, y->after) ?: KT_COMPARE(x->before, y->before) ?: KT_COMPARE(x->machine, y->machine) ?: KT_COMPARE(x->cpu, y->cpu) ?: memcmp(x, y, sizeof(*x));
}

/* Gaps come in order of their starts. `owner` is a CPU's index, or a machine's after those. */
static kt_error *add_to_lists(struct kt_coverage *coverage, size_t owner, const struct kt_gap_span *gap)
{
    for (enum kt_event_class class = 0; class < KT_CLASS_COUNT; class ++) {
        struct kt_gap_list *list = &coverage->lists[owner * KT_CLASS_COUNT + class];
        struct kt_range *last = list->ranges.count ? &list->ranges.items[list->ranges.count - 1] : NULL;
        if (!(gap->classes & 1U << class))
            continue;
        if (last && (gap->after < last->last || (gap->before == last->last && gap->after == last->first)))
            last->last = KT_MAX(last->last, gap->before);
        else
            KT_NEED(KT_PUSH(&list->ranges, (struct kt_range){gap->after, gap->before}));
    }
    return NULL;
}

kt_error *kt_coverage_index(struct kt_coverage *coverage)
{
    const struct kt_machines *machines = &coverage->subject->machines;
    free_lists(coverage);
    KT_SORT(&coverage->gaps, compare_gaps);
    KT_NEED(!coverage->gaps.count ||
            (coverage->lists = calloc(list_count(coverage) + 1, sizeof(*coverage->lists))));
    for (size_t i = 0; i < coverage->gaps.count; i++) {
        const struct kt_gap_span *gap = &coverage->gaps.items[i];
        const struct kt_machine *machine = &machines->items[gap->machine];
        coverage->machines[gap->machine].has_gaps = true;
        KT_TRY(add_to_lists(coverage, machines->cpus.count + gap->machine, gap));
        if (kt_cpu_index(machine, gap->cpu) != KT_NO_CPU_INDEX)
            KT_TRY(add_to_lists(coverage, kt_cpu_index(machine, gap->cpu), gap));
        for (size_t cpu = 0; gap->cpu < 0 && cpu < machines->cpus.count; cpu++)
            KT_TRY(machines->cpus.items[cpu].machine == machine ? add_to_lists(coverage, cpu, gap) : NULL);
    }
    return NULL;
}

bool kt_coverage_equal(const struct kt_coverage *a, const struct kt_coverage *b)
{
    for (size_t i = 0; i < a->subject->machines.count; i++)
        if (a->machines[i].lacks_cpus != b->machines[i].lacks_cpus ||
            a->machines[i].filters_tasks != b->machines[i].filters_tasks ||
            a->machines[i].heard_until != b->machines[i].heard_until)
            return false;
    for (size_t i = 0; i < a->subject->machines.cpus.count; i++)
        if (a->cpus[i].first != b->cpus[i].first)
            return false;
    return a->gaps.count == b->gaps.count &&
           (!a->gaps.count ||
            memcmp(a->gaps.items, b->gaps.items, a->gaps.count * sizeof(*a->gaps.items)) == 0);
}

/* Where the events on both sides of a gap have one time, any event with that time may lie on either side. */
static bool ends_after(const struct kt_range *range, int64_t time)
{
    return range->last > time || (range->last == time && range->first == time);
}

static bool starts_before(const struct kt_range *range, int64_t time)
{
    return range->first < time || (range->first == time && range->last == time);
}

const struct kt_range *kt_gap_list_search(const struct kt_gap_list *list, int64_t from)
{
    size_t low = 0;
    for (size_t high = list->ranges.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ends_after(&list->ranges.items[middle], from))
            high = middle;
        else
            low = middle + 1;
    }
    return list->ranges.items + low;
}

static const struct kt_range *first_touching(const struct kt_gap_list *list, int64_t from, int64_t to)
{
    const struct kt_range *range = list && list->ranges.count ? kt_gap_list_search(list, from) : NULL;
    return range && range < list->ranges.items + list->ranges.count && starts_before(range, to) ? range
                                                                                                : NULL;
}

bool kt_gap_list_touches(const struct kt_gap_list *list, int64_t from, int64_t to)
{
    return first_touching(list, from, to);
}

int64_t kt_gap_list_unbroken_until(const struct kt_gap_list *list, int64_t from, int64_t to)
{
    const struct kt_range *range = first_touching(list, from, to);
    return range ? KT_MAX(range->first, from) : to;
}

int64_t kt_gap_list_unbroken_since(const struct kt_gap_list *list, int64_t from, int64_t to)
{
    if (!first_touching(list, from, to))
        return from;
    return first_touching(list, to, to) ? to : KT_MAX(from, kt_gap_list_search(list, to)[-1].last);
}

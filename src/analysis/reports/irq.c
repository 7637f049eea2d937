/* Counts and durations of interrupts. */
#include "analysis/groups.h"
#include "analysis/reports/interrupts.h"
#include "model/facts/values.h"

#define KEY_COLUMNS                                                                              \
    KT_SOURCE_COLUMN, {"kind", "kind", KT_COLUMN_TEXT}, {"number", "number", KT_COLUMN_INTEGER}, \
        {"name", "name", KT_COLUMN_TEXT},                                                        \
    {                                                                                            \
        "cpu", "cpu", KT_COLUMN_INTEGER                                                          \
    }

enum { KEY_WIDTH = 5 };
enum { SELF, UNHANDLED };

struct cpu_total {
    const struct kt_stream *stream;
    uint64_t counts[2]; /* of the others, then of softirqs */
    int64_t times[2];
};

struct irq {
    struct kt_interrupts interrupts;
    struct kt_groups groups;
    struct cpu_total *cpus; /* for each stream */
    bool by_cpu;
};

static kt_error *add_interrupt(const struct kt_interrupt *one, void *data)
{
    struct irq *irq = data;
    const struct kt_cell key[KEY_WIDTH] = {kt_source_cell(irq->interrupts.pass.trace, one->stream->source),
                                           kt_text_cell(kt_irq_kind_name(one->kind)), kt_id_cell(one->number),
                                           kt_span_cell(one->name),
                                           kt_id_cell(irq->by_cpu ? one->stream->cpu : -1)};
    struct cpu_total *cpu = &irq->cpus[kt_stream_number(one->stream)];
    bool is_soft = one->kind == KT_IRQ_SOFT;
    struct kt_group *group;
    KT_TRY(kt_group_of(&irq->groups, key, &group));
    group->count++;
    group->sums[UNHANDLED] += one->result == 0;
    cpu->stream = one->stream;
    cpu->counts[is_soft]++;
    if (one->outcome != KT_TIMED)
        return NULL;
    group->sums[SELF] = kt_wrapping_add(group->sums[SELF], kt_interrupt_self_time(one));
    cpu->times[is_soft] = kt_wrapping_add(cpu->times[is_soft], kt_interrupt_self_time(one));
    KT_NEED(kt_distribution_add(&group->values, one->end - one->start, one->start));
    return NULL;
}

static kt_error *tabulate_interrupts(struct irq *irq, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {KEY_COLUMNS,
                                               {"count", "count", KT_COLUMN_INTEGER},
                                               {"untimed", NULL, KT_COLUMN_INTEGER},
                                               {"unhandled", NULL, KT_COLUMN_INTEGER},
                                               {"self_ns", "self", KT_COLUMN_DURATION},
                                               KT_FIGURE_COLUMNS};
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "interrupts", KT_COLUMNS(columns));
    KT_NEED(table);
    kt_groups_sort(&irq->groups, KT_BY_TOTAL);
    for (size_t i = 0; i < irq->groups.list.count; i++) {
        struct kt_group *group = irq->groups.list.items[i];
        KT_TRY(KT_ADD_ROW(table, group->key[0], group->key[1], group->key[2], group->key[3], group->key[4],
                          kt_count_cell(group->count), kt_count_cell(group->count - group->values.count),
                          kt_integer_cell(group->sums[UNHANDLED]),
                          kt_integer_cell_if(group->values.count, group->sums[SELF]),
                          KT_FIGURE_CELLS(&group->values)));
    }
    return NULL;
}

static kt_error *tabulate_cpus(const struct irq *irq, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {KT_SOURCE_COLUMN,
                                               {"buffer", "buffer", KT_COLUMN_TEXT},
                                               {"cpu", "cpu", KT_COLUMN_INTEGER},
                                               {"hard_count", "interrupts", KT_COLUMN_INTEGER},
                                               {"hard_ns", "their time", KT_COLUMN_DURATION},
                                               {"soft_count", "softirqs", KT_COLUMN_INTEGER},
                                               {"soft_ns", "their time", KT_COLUMN_DURATION}};
    const kt_trace *trace = irq->interrupts.pass.trace;
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "cpus", KT_COLUMNS(columns));
    KT_NEED(table);
    for (const struct cpu_total *cpu = irq->cpus; cpu < irq->cpus + trace->stream_count; cpu++) {
        if (!cpu->stream)
            continue;
        const struct kt_source *source = cpu->stream->source;
        KT_TRY(KT_ADD_ROW(
            table, kt_source_cell(trace, source),
            kt_text_cell(source->buffers.count > 1 ? source->buffers.items[cpu->stream->buffer].name : NULL),
            kt_id_cell(cpu->stream->cpu), kt_count_cell(cpu->counts[0]), kt_integer_cell(cpu->times[0]),
            kt_count_cell(cpu->counts[1]), kt_integer_cell(cpu->times[1])));
    }
    KT_TRY(kt_table_sort(table, 2, false));
    KT_TRY(kt_table_sort(table, 1, false));
    return kt_table_sort(table, 0, false);
}

static kt_error *analyse(struct irq *irq, const struct kt_analysis_request *request, struct kt_answer *answer)
{
    static const struct kt_column histogram_columns[] = {KEY_COLUMNS, KT_HISTOGRAM_COLUMNS};
    struct kt_pass *pass = &irq->interrupts.pass;
    KT_NEED(irq->cpus = calloc(request->trace->stream_count + 1, sizeof(*irq->cpus)));
    KT_TRY(kt_interrupts_open(&irq->interrupts, request->trace, &request->query));
    KT_TRY(kt_pass_start(pass, false));
    while (!irq->interrupts.has_ended)
        KT_TRY(kt_interrupts_step(&irq->interrupts));
    if (!irq->interrupts.saw_any)
        KT_TRY(kt_require_events(
            request->trace,
            (enum kt_fact_kind[]){KT_FACT_IRQ_ENTRY, KT_FACT_IRQ_EXIT, KT_FACT_NMI, KT_FACT_NONE},
            "interrupt events; record them with -e irq, and for timers and IPIs -e irq_vectors (x86) or -e ipi"));
    KT_TRY(tabulate_interrupts(irq, answer));
    KT_TRY(tabulate_cpus(irq, answer));
    if (kt_setting(request, "histogram"))
        KT_TRY(kt_groups_add_histograms(&irq->groups, histogram_columns, answer));
    return kt_pass_report(pass, "interrupts", answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct irq irq = {.interrupts = {.take = add_interrupt, .data = &irq},
                      .groups.width = KEY_WIDTH,
                      .by_cpu = kt_setting(request, "by-cpu")};
    kt_error *error = analyse(&irq, request, answer);
    kt_interrupts_close(&irq.interrupts);
    kt_groups_free(&irq.groups);
    free(irq.cpus);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "by-cpu", NULL, "a row for each handler on each CPU"},
    {KT_SETTING, "histogram", NULL, "also the distribution of each row's durations"},
    {0},
};

const struct kt_analysis kt_irq_analysis = {"irq", options, run};

/* Counts and durations of interrupts. */
#include "analysis/groups/shared.h"
#include "analysis/pass.h"
#include "analysis/reports/reports.h"

#define KEY_COLUMNS                                                                              \
    KT_SOURCE_COLUMN, {"kind", "kind", KT_COLUMN_TEXT}, {"number", "number", KT_COLUMN_INTEGER}, \
        {"name", "name", KT_COLUMN_TEXT},                                                        \
    {                                                                                            \
        "cpu", "cpu", KT_COLUMN_INTEGER                                                          \
    }

enum { KEY_WIDTH = 5 };
enum { SELF, UNHANDLED };

struct irq {
    struct kt_pass pass;
    struct kt_shared_groups groups, cpus;
    bool by_cpu;
};

static kt_error *add_interrupt(const struct kt_interrupt *one, const struct kt_receiver *to)
{
    struct irq *irq = to->data;
    const struct kt_time_span *span = &one->span;
    int64_t self = span->outcome ? 0 : kt_interrupt_self_time(one);
    size_t is_soft = one->kind == KT_IRQ_SOFT;
    struct kt_group *group;
    if (!kt_subject_has(&irq->pass.subject, span, to->worker))
        return NULL;
    kt_count_outcome(&irq->groups, to->worker, span);
    if (KT_UNLIKELY(span->outcome == KT_WITHOUT_START))
        return NULL;
    KT_TRY(kt_own_group(&irq->cpus, to->worker, (struct kt_key){{kt_word_of(one->stream)}}, &group));
    kt_group_sum(group, 2 * is_soft, 1);
    kt_group_sum(group, 2 * is_soft + 1, self);
    KT_TRY(kt_own_group(
        &irq->groups, to->worker,
        (struct kt_key){{kt_word_of(span->machine), (uint64_t)one->kind << 32 | (uint32_t)one->number,
                         kt_word_of(one->name), (uint64_t)(irq->by_cpu ? span->cpu : -1)}},
        &group));
    group->count++;
    kt_group_sum(group, UNHANDLED, one->result == 0);
    kt_group_sum(group, SELF, self);
    KT_NEED(KT_UNLIKELY(span->outcome) ||
            kt_distribution_add(&group->values, kt_length_of(span), span->start));
    return NULL;
}

static kt_error *name_interrupt(const struct kt_key *key, struct kt_cell *cells, struct kt_buffer *text,
                                void *data)
{
    (void)text;
    cells[0] = kt_machine_cell(&((struct irq *)data)->pass.subject, kt_pointer_in(key->words[0]));
    cells[1] = kt_text_cell(kt_irq_kind_name((enum kt_irq_kind)(key->words[1] >> 32)));
    cells[2] = kt_id_cell((int32_t)key->words[1]);
    cells[3] = kt_text_cell(kt_pointer_in(key->words[2]));
    cells[4] = kt_id_cell((int64_t)key->words[3]);
    return NULL;
}

static kt_error *name_cpu(const struct kt_key *key, struct kt_cell *cells, struct kt_buffer *text, void *data)
{
    const struct kt_subject *subject = &((struct irq *)data)->pass.subject;
    const struct kt_stream *stream = kt_pointer_in(key->words[0]);
    (void)text;
    cells[0] = kt_machine_cell(subject, subject->machines.of_source[stream->source->index]);
    cells[1] = kt_text_cell(
        stream->source->buffers.count > 1 ? stream->source->buffers.items[stream->buffer].name : NULL);
    cells[2] = kt_id_cell(stream->cpu);
    return NULL;
}

static kt_error *reset(void *data)
{
    kt_shared_groups_clear(&((struct irq *)data)->groups);
    kt_shared_groups_clear(&((struct irq *)data)->cpus);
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
    KT_TRY(kt_shared_groups_flush(&irq->groups));
    kt_groups_sort(&irq->groups.groups, KT_BY_TOTAL);
    for (size_t i = 0; i < irq->groups.groups.list.count; i++) {
        struct kt_group *group = irq->groups.groups.list.items[i];
        KT_TRY(KT_ADD_ROW(table, group->key[0], group->key[1], group->key[2], group->key[3], group->key[4],
                          kt_count_cell(group->count), kt_count_cell(group->count - group->values.count),
                          kt_integer_cell(group->sums[UNHANDLED]),
                          kt_integer_cell_if(group->values.count, group->sums[SELF]),
                          KT_FIGURE_CELLS(&group->values)));
    }
    return NULL;
}

static kt_error *tabulate_cpus(struct irq *irq, struct kt_answer *answer)
{
    static const struct kt_column columns[] = {KT_SOURCE_COLUMN,
                                               {"buffer", "buffer", KT_COLUMN_TEXT},
                                               {"cpu", "cpu", KT_COLUMN_INTEGER},
                                               {"hard_count", "interrupts", KT_COLUMN_INTEGER},
                                               {"hard_ns", "their time", KT_COLUMN_DURATION},
                                               {"soft_count", "softirqs", KT_COLUMN_INTEGER},
                                               {"soft_ns", "their time", KT_COLUMN_DURATION}};
    struct kt_table *table = KT_ADD_TABLE(answer, .name = "cpus", KT_COLUMNS(columns));
    KT_NEED(table);
    KT_TRY(kt_shared_groups_flush(&irq->cpus));
    kt_groups_sort(&irq->cpus.groups, KT_BY_KEY);
    for (size_t i = 0; i < irq->cpus.groups.list.count; i++) {
        const struct kt_group *cpu = irq->cpus.groups.list.items[i];
        KT_TRY(KT_ADD_ROW(table, cpu->key[0], cpu->key[1], cpu->key[2], kt_integer_cell(cpu->sums[0]),
                          kt_integer_cell(cpu->sums[1]), kt_integer_cell(cpu->sums[2]),
                          kt_integer_cell(cpu->sums[3])));
    }
    return NULL;
}

static kt_error *analyse(struct irq *irq, const struct kt_analysis_request *request, struct kt_answer *answer)
{
    static const struct kt_column histogram_columns[] = {KEY_COLUMNS, KT_HISTOGRAM_COLUMNS};
    uint64_t outcomes[KT_OUTCOME_COUNT];
    KT_TRY(kt_pass_open(&irq->pass, request->trace, request, NULL));
    KT_TRY(kt_shared_groups_init(&irq->groups, request->trace, KEY_WIDTH, name_interrupt, irq));
    KT_TRY(kt_shared_groups_init(&irq->cpus, request->trace, 3, name_cpu, irq));
    KT_TRY(
        kt_pass_run(&irq->pass, (struct kt_subscription){{.interrupt = add_interrupt}, irq, .reset = reset}));
    KT_TRY(kt_pass_require(
        &irq->pass, KT_INTERRUPT_FACTS,
        "interrupt events; record them with -e irq, and for timers and IPIs -e irq_vectors (x86) or -e ipi"));
    KT_TRY(tabulate_interrupts(irq, answer));
    KT_TRY(tabulate_cpus(irq, answer));
    if (kt_setting(request, "histogram"))
        KT_TRY(kt_groups_add_histograms(&irq->groups.groups, histogram_columns, answer));
    kt_sum_outcomes(&irq->groups, outcomes);
    return kt_report_outcomes(&irq->pass, outcomes, "interrupts", answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct irq irq = {.by_cpu = kt_setting(request, "by-cpu")};
    kt_error *error = analyse(&irq, request, answer);
    kt_pass_close(&irq.pass);
    kt_shared_groups_free(&irq.groups);
    kt_shared_groups_free(&irq.cpus);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "by-cpu", NULL, "a row for each handler on each CPU"},
    {KT_SETTING, "histogram", NULL, "also the distribution of each row's durations"},
    {0},
};

const struct kt_analysis kt_irq_analysis = {"irq", options, run};

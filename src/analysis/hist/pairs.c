/* The time from one event to the next of another kind that has the same key. */
#include "analysis/hist/pairs.h"

static kt_error *put_cell(struct kt_operand *operand, const kt_event *event, struct kt_buffer *out)
{
    struct kt_cell cell = kt_operand_read(operand, event);
    const uint64_t head[] = {cell.kind, kt_cell_has_text(&cell) ? cell.text.size : cell.kind ? cell.u : 0};
    kt_put(out, head, sizeof(head));
    if (kt_cell_has_text(&cell))
        kt_put_span(out, cell.text);
    KT_NEED(!operand->result.failed);
    return NULL;
}

static struct kt_cell pop_cell(struct kt_span *rest)
{
    uint64_t head[2];
    memcpy(head, rest->data, sizeof(head));
    struct kt_cell cell = {.kind = (kt_kind)head[0], .u = head[1]};
    if (kt_cell_has_text(&cell))
        cell.text = (struct kt_span){rest->data + sizeof(head), (size_t)head[1]};
    *rest = kt_span_from(*rest, sizeof(head) + (kt_cell_has_text(&cell) ? cell.text.size : 0));
    return cell;
}

kt_error *kt_pair_keys_put(struct kt_pair_keys *keys, const kt_event *event, bool is_end,
                           struct kt_buffer *out)
{
    keys->has_seen[is_end] = true;
    for (size_t i = 0; i < keys->of[is_end].count; i++)
        KT_TRY(put_cell(&keys->of[is_end].items[i], event, out));
    return NULL;
}

kt_error *kt_pair_keys_open(struct kt_pair_keys *keys, struct kt_hist *hist, struct kt_pass *pass)
{
    const struct kt_analysis_request *request = hist->request;
    const char *const ends[] = {kt_setting(request, "start"), kt_setting(request, "end")};
    struct kt_setting_list list = {0};
    if (!ends[0] || !ends[1])
        return kt_fail(KT_BAD_USAGE, "the time between two events needs both --start and --end");
    KT_TRY(kt_pass_open(pass, request->trace, request, ends));
    for (struct kt_span item; kt_setting_next(request, "key", &list, &item);) {
        struct kt_span of_start = kt_span_cut(&item, '=');
        KT_TRY(kt_operands_add(&keys->of[0], of_start, hist));
        KT_TRY(kt_operands_add(&keys->of[1], item.size ? item : of_start, hist));
    }
    for (size_t i = 0; i < 2 * keys->of[0].count; i++) {
        struct kt_operand *operand = &keys->of[i % 2].items[i / 2];
        KT_TRY(kt_operand_require(operand, request->trace,
                                  kt_subject_types(&pass->subject, i % 2 ? KT_MISSES_END : KT_MISSES_START)));
        keys->needs_names |= operand->builtin == KT_BUILTIN_COMM;
    }
    return NULL;
}

kt_error *kt_pair_keys_check(const struct kt_pair_keys *keys, const struct kt_analysis_request *request)
{
    const char *lacking = !keys->has_seen[0] ? "start" : !keys->has_seen[1] ? "end" : NULL;
    if (lacking && !request->query.filter_count && request->query.limit == KT_NO_LIMIT)
        return kt_fail(KT_BAD_INPUT, "no event passes --%s '%s'; record those events", lacking,
                       kt_setting(request, lacking));
    return NULL;
}

void kt_pair_keys_free(struct kt_pair_keys *keys)
{
    kt_operands_free(&keys->of[0]);
    kt_operands_free(&keys->of[1]);
}

struct pairing {
    struct kt_hist hist;
    struct kt_pass pass;
    struct kt_pair_keys keys;
    bool is_of_end[KT_OPERAND_LIMIT]; /* for each --by field */
    uint64_t outcomes[KT_OUTCOME_COUNT];
};

static kt_error *put_key(const kt_event *event, bool is_end, struct kt_buffer *key, void *data)
{
    return kt_pair_keys_put(&((struct pairing *)data)->keys, event, is_end, key);
}

static kt_error *keep_fields(const kt_event *start, struct kt_buffer *kept, void *data)
{
    struct pairing *pairing = data;
    for (size_t i = 0; i < pairing->hist.by.count; i++)
        KT_TRY(pairing->is_of_end[i] ? NULL : put_cell(&pairing->hist.by.items[i], start, kept));
    return NULL;
}

static kt_error *measure(const struct kt_pair *pair, const struct kt_receiver *to)
{
    struct pairing *pairing = to->data;
    struct kt_cell by[KT_OPERAND_LIMIT];
    struct kt_span kept = pair->kept;
    struct kt_group *group;
    if (!kt_subject_has(&pairing->pass.subject, &pair->span, to->worker))
        return NULL;
    pairing->outcomes[pair->span.outcome]++;
    if (pair->span.outcome != KT_TIMED)
        return NULL;
    for (size_t i = 0; i < pairing->hist.by.count; i++) {
        by[i] = pairing->is_of_end[i] ? kt_operand_read(&pairing->hist.by.items[i], pair->end_event)
                                      : pop_cell(&kept);
        KT_NEED(!pairing->hist.by.items[i].result.failed);
    }
    KT_TRY(kt_group_of(&pairing->hist.groups, by, &group));
    group->count++;
    KT_NEED(kt_distribution_add(&group->values, kt_length_of(&pair->span), pair->span.start));
    return NULL;
}

static kt_error *reset(void *data)
{
    struct pairing *pairing = data;
    kt_groups_truncate(&pairing->hist.groups, 0);
    memset(pairing->outcomes, 0, sizeof(pairing->outcomes));
    return NULL;
}

/* A field is the start's, unless only the end has it or it is written end.FIELD. */
static kt_error *bind_group_field(struct pairing *pairing, size_t index)
{
    const kt_trace *trace = pairing->pass.subject.trace;
    struct kt_operand *operand = &pairing->hist.by.items[index];
    const char *text = operand->text;
    struct kt_suggestion suggestion = {operand->name, NULL, 0};
    bool any = false;
    if (kt_span_starts(kt_span_of(text), "end.")) {
        kt_operand_free(operand);
        KT_TRY(kt_operand_parse(operand, text + strlen("end."), trace));
        operand->text = text;
        suggestion.wanted = operand->name;
    } else {
        KT_TRY(kt_operand_bind(operand, trace, kt_subject_types(&pairing->pass.subject, KT_MISSES_START),
                               &suggestion, &any));
    }
    if ((pairing->is_of_end[index] = !any))
        KT_TRY(kt_operand_bind(operand, trace, kt_subject_types(&pairing->pass.subject, KT_MISSES_END),
                               &suggestion, &any));
    return any ? NULL : kt_fail_unknown(&suggestion, "field");
}

static kt_error *analyse(struct pairing *pairing, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    struct kt_hist *hist = &pairing->hist;
    KT_TRY(kt_hist_open(hist, request, answer));
    KT_TRY(kt_pair_keys_open(&pairing->keys, hist, &pairing->pass));
    if (kt_setting(request, "value"))
        return kt_fail(KT_BAD_USAGE,
                       "with --start and --end the value is the time between them, so leave out --value");
    for (size_t i = 0; i < hist->by.count; i++) {
        KT_TRY(bind_group_field(pairing, i));
        pairing->keys.needs_names |= hist->by.items[i].builtin == KT_BUILTIN_COMM;
    }
    hist->groups.width = hist->by.count;
    hist->unit = KT_HIST_DURATIONS;
    KT_TRY(kt_pass_run(&pairing->pass, (struct kt_subscription){{.pair = measure},
                                                                pairing,
                                                                .needs_names = pairing->keys.needs_names,
                                                                .pair_key = put_key,
                                                                .pair_keep = keep_fields,
                                                                .reset = reset}));
    KT_TRY(kt_pair_keys_check(&pairing->keys, request));
    KT_TRY(kt_hist_tabulate(hist, answer));
    return kt_report_outcomes(&pairing->pass, pairing->outcomes, "pairs", answer);
}

kt_error *kt_hist_pairs(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct pairing pairing = {0};
    kt_error *error = analyse(&pairing, request, answer);
    kt_pass_close(&pairing.pass);
    kt_pair_keys_free(&pairing.keys);
    kt_hist_free(&pairing.hist);
    return error;
}

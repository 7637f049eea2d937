#include "analysis/hist/hist.h"

#include "analysis/pass.h"

#include <inttypes.h>
#include <math.h>

/* A pass over single events. */
struct counting {
    struct kt_hist hist;
    struct kt_operands value; /* one or none */
    struct kt_results results;
    bool *types; /* those that are selected, and have every field */
    struct kt_block block;
    uint64_t unusable, gaps;
};

bool kt_setting_next(const struct kt_analysis_request *request, const char *name,
                     struct kt_setting_list *list, struct kt_span *item)
{
    if (!list->rest.size) {
        while (list->next < request->setting_count && strcmp(request->settings[list->next].name, name) != 0)
            list->next++;
        if (list->next == request->setting_count)
            return false;
        list->rest = kt_span_of(request->settings[list->next++].value);
    }
    *item = kt_span_trim(kt_span_cut(&list->rest, ','));
    return true;
}

kt_error *kt_operands_add(struct kt_operands *operands, struct kt_span text, struct kt_hist *hist)
{
    if (operands->count == KT_OPERAND_LIMIT)
        return kt_fail(KT_BAD_USAGE, "a list has at most %d fields", KT_OPERAND_LIMIT);
    const char *kept = kt_arena_text(hist->names, kt_span_trim(text));
    KT_NEED(kept);
    return kt_operand_parse(&operands->items[operands->count++], kept, hist->request->trace);
}

void kt_operands_free(struct kt_operands *operands)
{
    for (size_t i = 0; i < operands->count; i++)
        kt_operand_free(&operands->items[i]);
}

kt_error *kt_operand_require(struct kt_operand *operand, const kt_trace *trace, const bool *types)
{
    struct kt_suggestion suggestion = {operand->name, NULL, 0};
    bool any;
    KT_TRY(kt_operand_bind(operand, trace, types, &suggestion, &any));
    return any ? NULL : kt_fail_unknown(&suggestion, "field");
}

kt_error *kt_hist_open(struct kt_hist *hist, const struct kt_analysis_request *request,
                       struct kt_answer *answer)
{
    struct kt_setting_list list = {0};
    hist->request = request;
    hist->names = &answer->arena;
    for (struct kt_span item; kt_setting_next(request, "by", &list, &item);)
        KT_TRY(kt_operands_add(&hist->by, item, hist));
    return NULL;
}

void kt_hist_free(struct kt_hist *hist)
{
    kt_operands_free(&hist->by);
    kt_groups_free(&hist->groups);
}

/* Text has no distribution, so it is counted instead. */
static enum kt_hist_unit unit_of(const struct kt_operand *value, const kt_trace *trace)
{
    bool is_number = value->builtin && value->builtin <= KT_BUILTIN_PID;
    for (size_t id = 0; id < trace->type_count; id++) {
        kt_kind kind = value->fields[id] ? kt_operand_kind(value, value->fields[id]) : KT_ABSENT;
        if (kind == KT_REAL)
            return KT_HIST_REALS;
        is_number |= kind == KT_SIGNED || kind == KT_UNSIGNED;
    }
    return is_number ? KT_HIST_INTEGERS : KT_HIST_COUNTS;
}

/* Leaves out the types that lack a field, so that the index can skip their chunks. */
static kt_error *bind(struct counting *counting, struct kt_operands *operands)
{
    const kt_trace *trace = counting->results.trace;
    bool *types = counting->types;
    for (struct kt_operand *operand = operands->items; operand < operands->items + operands->count;
         operand++) {
        KT_TRY(kt_operand_require(operand, trace, types));
        for (size_t id = 0; id < trace->type_count; id++)
            types[id] = types[id] && kt_operand_fits(operand, id);
    }
    return NULL;
}

static kt_error *prepare(struct counting *counting, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    struct kt_hist *hist = &counting->hist;
    const char *value = kt_setting(request, "value");
    KT_TRY(kt_hist_open(hist, request, answer));
    KT_TRY(kt_results_open(&counting->results, request->trace, &request->query));
    KT_NEED(counting->results.types = counting->types = calloc(request->trace->type_count + 1, sizeof(bool)));
    for (size_t id = 0; id < request->trace->type_count; id++)
        counting->types[id] =
            !counting->results.selection || counting->results.selection->layers[0].types[id];
    if (value) {
        KT_TRY(kt_operands_add(&counting->value, kt_span_of(value), hist));
        KT_TRY(bind(counting, &counting->value));
        hist->unit = unit_of(counting->value.items, request->trace);
        KT_TRY(hist->unit == KT_HIST_COUNTS ? kt_operands_add(&hist->by, kt_span_of(value), hist) : NULL);
    }
    KT_TRY(bind(counting, &hist->by));
    /* Unbound, it is the built-in even where a field has its name. */
    KT_TRY(value || hist->by.count ? NULL : kt_operands_add(&hist->by, kt_span_of("event"), hist));
    hist->groups.width = hist->by.count;
    return NULL;
}

static bool scale(const struct kt_cell *cell, enum kt_hist_unit unit, int64_t *value)
{
    if (cell->kind == KT_SIGNED)
        return !__builtin_mul_overflow(cell->i, unit == KT_HIST_REALS ? (int64_t)KT_REAL_SCALE : 1, value);
    bool fits = cell->kind == KT_REAL && unit == KT_HIST_REALS && fabs(cell->real * KT_REAL_SCALE) < 0x1p63;
    *value = fits ? llround(cell->real * KT_REAL_SCALE) : 0;
    return fits;
}

static kt_error *handle_event(struct counting *counting, const kt_event *event)
{
    struct kt_hist *hist = &counting->hist;
    struct kt_cell key[KT_OPERAND_LIMIT];
    struct kt_group *group;
    int64_t value = 0;
    if (hist->unit != KT_HIST_COUNTS) {
        struct kt_cell cell = kt_operand_read(counting->value.items, event);
        if (!scale(&cell, hist->unit, &value)) {
            counting->unusable++;
            return NULL;
        }
    }
    for (size_t i = 0; i < hist->by.count; i++) {
        key[i] = kt_operand_read(&hist->by.items[i], event);
        KT_NEED(!hist->by.items[i].result.failed);
    }
    KT_TRY(kt_group_of(&hist->groups, key, &group));
    group->count++;
    KT_NEED(hist->unit == KT_HIST_COUNTS || kt_distribution_add(&group->values, value, event->time));
    return NULL;
}

static kt_error *count_events(struct counting *counting)
{
    struct kt_scratch *scratch = &kt_scan_worker(counting->results.scan, 0)->scratch;
    bool needs_names = false;
    for (size_t i = 0; i < counting->hist.by.count; i++)
        needs_names |= counting->hist.by.items[i].builtin == KT_BUILTIN_COMM;
    KT_TRY(kt_results_start(&counting->results, needs_names, false));
    do {
        KT_TRY(kt_results_next(&counting->results, &counting->block));
        for (size_t i = 0; i < counting->block.rows.count; i++) {
            kt_event event;
            kt_row_event(&counting->block.rows.items[i], scratch, &event);
            counting->gaps += !event.type;
            KT_TRY(event.type ? handle_event(counting, &event) : NULL);
        }
    } while (counting->block.rows.count);
    return NULL;
}

static kt_error *analyse(struct counting *counting, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    static const struct kt_column columns[] = {{"without_value", NULL, KT_COLUMN_INTEGER},
                                               {"gaps", NULL, KT_COLUMN_INTEGER}};
    KT_TRY(prepare(counting, request, answer));
    KT_TRY(count_events(counting));
    KT_TRY(kt_hist_tabulate(&counting->hist, answer));
    struct kt_table *left_out =
        KT_ADD_TABLE(answer, .name = "left_out", KT_COLUMNS(columns), .shape = KT_SHAPE_RECORD);
    KT_NEED(left_out);
    KT_TRY(KT_ADD_ROW(left_out, kt_count_cell(counting->unusable), kt_count_cell(counting->gaps)));
    if (!counting->hist.groups.list.count && !counting->unusable)
        KT_TRY(kt_answer_say(
            answer,
            "No events with these fields are selected; 'kestrace info' lists those that were recorded."));
    if (counting->unusable)
        KT_TRY(kt_answer_say(answer,
                             "Left out: %" PRIu64 " events whose value is absent, no number, or too large.",
                             counting->unusable));
    return kt_report_gaps(counting->gaps, answer);
}

static kt_error *run(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    if (kt_setting(request, "start") || kt_setting(request, "end") || kt_setting(request, "key"))
        return kt_hist_pairs(request, answer);
    if (!request->trace->type_count)
        return kt_fail(KT_BAD_INPUT, "the trace has no events");
    struct counting counting = {0};
    kt_error *error = analyse(&counting, request, answer);
    kt_block_free(counting.results.scan, &counting.block);
    kt_results_close(&counting.results);
    free(counting.types);
    kt_operands_free(&counting.value);
    kt_hist_free(&counting.hist);
    return error;
}

static const struct kt_option options[] = {
    {KT_SETTING, "by", "FIELDS", "group by these; the default is the event's name"},
    {KT_SETTING, "value", "FIELD", "give this field's distribution"},
    {KT_SETTING, "start", "FILTER", "or that of the time from an event, named as for -F,"},
    {KT_SETTING, "end", "FILTER", "to the next of these"},
    {KT_SETTING, "key", "FIELDS", "that has the same values; START=END where the names differ"},
    {KT_SETTING, "histogram", NULL, "draw each group's distribution too"},
    {0},
};

const struct kt_analysis kt_hist_analysis = {"hist", options, run};

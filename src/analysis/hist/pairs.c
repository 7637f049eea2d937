/* The time from one event to the next of another kind that has the same key. */
#include "analysis/hist/hist.h"
#include "timeline/pass.h"

#define WAITING_LIMIT 2000000

enum { MISSES_START = KT_FIRST_OWN_MARK, MISSES_END = KT_FIRST_OWN_MARK << 1 };

/* A start that waits for its end. Its cells are the key and then the --by values; their texts follow. */
struct start {
    struct start *next;
    uint64_t hash;
    int64_t time;
    size_t buffer;
    uint8_t marks;
    struct kt_cell cells[];
};

struct pairing {
    struct kt_hist hist;
    struct kt_pass *pass;
    struct kt_operands start_key, end_key;
    bool is_of_end[KT_OPERAND_LIMIT]; /* for each --by field */
    struct start **buckets;
    size_t bucket_count, waiting;
    bool saw_start, saw_end;
};

static kt_error *read_cells(struct kt_operands *operands, const bool *skipped, bool skip_if,
                            const kt_event *event, struct kt_cell *cells)
{
    for (size_t i = 0; i < operands->count; i++) {
        if (!skipped || skipped[i] != skip_if)
            cells[i] = kt_operand_read(&operands->items[i], event);
        KT_NEED(!operands->items[i].result.failed);
    }
    return NULL;
}

/* Where the start with this key is linked, or would be. */
static struct start **link_of(const struct pairing *pairing, uint64_t hash, const struct kt_cell *key)
{
    struct start **link = &pairing->buckets[hash & (pairing->bucket_count - 1)];
    while (*link && ((*link)->hash != hash || !kt_cells_equal((*link)->cells, key, pairing->start_key.count)))
        link = &(*link)->next;
    return link;
}

static kt_error *add_buckets(struct pairing *pairing)
{
    size_t count = pairing->bucket_count ? 4 * pairing->bucket_count : 1024;
    struct start **buckets = (struct start **)calloc(count, sizeof(void *));
    KT_NEED(buckets);
    for (size_t i = 0; i < pairing->bucket_count; i++) {
        for (struct start *start = pairing->buckets[i], *next; start; start = next) {
            next = start->next;
            start->next = buckets[start->hash & (count - 1)];
            buckets[start->hash & (count - 1)] = start;
        }
    }
    free((void *)pairing->buckets);
    pairing->buckets = buckets;
    pairing->bucket_count = count;
    return NULL;
}

static void drop(struct pairing *pairing, struct start **link)
{
    struct start *start = *link;
    *link = start->next;
    pairing->waiting--;
    free(start);
}

static void abandon(struct pairing *pairing, struct start **link)
{
    kt_pass_settle(pairing->pass, (*link)->marks, (*link)->marks, KT_WITHOUT_END);
    drop(pairing, link);
}

static struct start *copy_start(const struct kt_cell *cells, size_t count)
{
    size_t size = sizeof(struct start) + count * sizeof(*cells);
    for (size_t i = 0; i < count; i++)
        size += kt_cell_has_text(&cells[i]) ? cells[i].text.size : 0;
    struct start *start = malloc(size);
    char *text = start ? (char *)(start->cells + count) : NULL;
    for (size_t i = 0; start && i < count; i++) {
        start->cells[i] = cells[i];
        if (kt_cell_has_text(&cells[i])) {
            start->cells[i].text.data = text;
            text = mempcpy(text, cells[i].text.data, cells[i].text.size);
        }
    }
    return start;
}

/* As in the kernel's own histograms, a second start takes the place of the first. */
static kt_error *handle_start(struct pairing *pairing, const kt_event *event)
{
    struct kt_cell cells[2 * KT_OPERAND_LIMIT];
    size_t width = pairing->start_key.count, count = width + pairing->hist.by.count;
    for (size_t i = 0; i < count; i++)
        cells[i] = KT_NO_CELL;
    KT_TRY(read_cells(&pairing->start_key, NULL, false, event, cells));
    KT_TRY(read_cells(&pairing->hist.by, pairing->is_of_end, true, event, cells + width));
    if (pairing->waiting == WAITING_LIMIT)
        return kt_fail(KT_BAD_INPUT,
                       "more than %d starts wait for their ends; check the key, or narrow --start",
                       WAITING_LIMIT);
    KT_TRY(pairing->waiting < pairing->bucket_count ? NULL : add_buckets(pairing));
    uint64_t hash = kt_cells_hash(cells, width);
    struct start **link = link_of(pairing, hash, cells);
    if (*link)
        abandon(pairing, link);
    struct start *start = copy_start(cells, count);
    KT_NEED(start);
    start->next = *link;
    start->hash = hash;
    start->time = event->time;
    start->buffer = kt_buffer_index(event->stream);
    start->marks = kt_pass_begin(pairing->pass, event);
    *link = start;
    pairing->waiting++;
    return NULL;
}

static kt_error *measure(struct pairing *pairing, const struct start *start, const kt_event *end)
{
    struct kt_cell by[KT_OPERAND_LIMIT];
    struct kt_group *group;
    enum kt_outcome outcome = kt_pass_judge(pairing->pass, start->buffer, start->time, end->time);
    if (outcome == KT_TIMED)
        outcome = kt_pass_judge(pairing->pass, kt_buffer_index(end->stream), start->time, end->time);
    if (!kt_pass_settle(pairing->pass, start->marks, end->marks, outcome) || outcome != KT_TIMED)
        return NULL;
    memcpy(by, start->cells + pairing->start_key.count, pairing->hist.by.count * sizeof(*by));
    KT_TRY(read_cells(&pairing->hist.by, pairing->is_of_end, false, end, by));
    KT_TRY(kt_group_of(&pairing->hist.groups, by, &group));
    group->count++;
    KT_NEED(kt_distribution_add(&group->values, end->time - start->time, start->time));
    return NULL;
}

static kt_error *handle_end(struct pairing *pairing, const kt_event *event)
{
    struct kt_cell key[KT_OPERAND_LIMIT];
    KT_TRY(read_cells(&pairing->end_key, NULL, false, event, key));
    struct start **link = link_of(pairing, kt_cells_hash(key, pairing->end_key.count), key);
    if (!*link) {
        kt_pass_settle(pairing->pass, event->marks, event->marks, KT_WITHOUT_START);
        return NULL;
    }
    KT_TRY(measure(pairing, *link, event));
    drop(pairing, link);
    return NULL;
}

/* A field is the start's, unless only the end has it or it is written end.FIELD. */
static kt_error *bind_group_field(struct pairing *pairing, size_t index)
{
    const kt_trace *trace = pairing->pass->trace;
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
        KT_TRY(
            kt_operand_bind(operand, trace, kt_pass_types(pairing->pass, MISSES_START), &suggestion, &any));
    }
    if ((pairing->is_of_end[index] = !any))
        KT_TRY(kt_operand_bind(operand, trace, kt_pass_types(pairing->pass, MISSES_END), &suggestion, &any));
    return any ? NULL : kt_fail_unknown(&suggestion, "field");
}

static kt_error *bind(struct pairing *pairing, bool *needs_names)
{
    struct kt_hist *hist = &pairing->hist;
    const kt_trace *trace = pairing->pass->trace;
    struct kt_setting_list list = {0};
    for (struct kt_span item; kt_setting_next(hist->request, "key", &list, &item);) {
        struct kt_span of_start = kt_span_cut(&item, '=');
        KT_TRY(kt_operands_add(&pairing->start_key, of_start, hist));
        KT_TRY(kt_operands_add(&pairing->end_key, item.size ? item : of_start, hist));
    }
    for (size_t i = 0; i < pairing->start_key.count; i++) {
        struct kt_operand *of_start = &pairing->start_key.items[i], *of_end = &pairing->end_key.items[i];
        KT_TRY(kt_operand_require(of_start, trace, kt_pass_types(pairing->pass, MISSES_START)));
        KT_TRY(kt_operand_require(of_end, trace, kt_pass_types(pairing->pass, MISSES_END)));
        *needs_names |= of_start->builtin == KT_BUILTIN_COMM || of_end->builtin == KT_BUILTIN_COMM;
    }
    for (size_t i = 0; i < hist->by.count; i++) {
        KT_TRY(bind_group_field(pairing, i));
        *needs_names |= hist->by.items[i].builtin == KT_BUILTIN_COMM;
    }
    hist->groups.width = hist->by.count;
    hist->unit = KT_HIST_DURATIONS;
    return NULL;
}

static kt_error *pair_events(struct pairing *pairing, const struct kt_analysis_request *request,
                             struct kt_answer *answer)
{
    struct kt_pass *pass = pairing->pass;
    bool needs_names = false;
    KT_TRY(kt_hist_open(&pairing->hist, request, answer));
    KT_TRY(bind(pairing, &needs_names));
    KT_TRY(add_buckets(pairing));
    kt_pass_want_types(pass, kt_pass_types(pass, MISSES_START));
    kt_pass_want_types(pass, kt_pass_types(pass, MISSES_END));
    KT_TRY(kt_pass_start(pass, needs_names));
    for (;;) {
        kt_event event;
        bool found;
        KT_TRY(kt_pass_next(pass, &event, &found));
        if (!found)
            return NULL;
        /* An event that is both ends one period and starts the next. */
        bool ends = event.type && !(event.marks & MISSES_END),
             starts = event.type && !(event.marks & MISSES_START);
        pairing->saw_end |= ends;
        pairing->saw_start |= starts;
        KT_TRY(ends ? handle_end(pairing, &event) : NULL);
        KT_TRY(starts ? handle_start(pairing, &event) : NULL);
    }
}

static kt_error *report(struct pairing *pairing, const struct kt_analysis_request *request,
                        struct kt_answer *answer)
{
    const char *lacking = !pairing->saw_start ? "start" : !pairing->saw_end ? "end" : NULL;
    if (lacking && !request->query.filter_count && request->query.limit == KT_NO_LIMIT)
        return kt_fail(KT_BAD_INPUT, "no event passes --%s '%s'; record those events", lacking,
                       kt_setting(request, lacking));
    KT_TRY(kt_hist_tabulate(&pairing->hist, answer));
    return kt_pass_report(pairing->pass, "pairs", answer);
}

static kt_error *attempt(struct kt_pass *pass, const struct kt_analysis_request *request,
                         struct kt_answer *answer)
{
    struct pairing pairing = {.pass = pass};
    kt_error *error = pair_events(&pairing, request, answer);
    for (size_t i = 0; i < pairing.bucket_count; i++)
        while (pairing.buckets[i])
            abandon(&pairing, &pairing.buckets[i]);
    if (!error && !pass->met_gap)
        error = report(&pairing, request, answer);
    free((void *)pairing.buckets);
    kt_operands_free(&pairing.start_key);
    kt_operands_free(&pairing.end_key);
    kt_hist_free(&pairing.hist);
    return error;
}

kt_error *kt_hist_pairs(const struct kt_analysis_request *request, struct kt_answer *answer)
{
    struct kt_filter ends[] = {{KT_FILTER_EXPRESSION, kt_setting(request, "start"), MISSES_START},
                               {KT_FILTER_EXPRESSION, kt_setting(request, "end"), MISSES_END}};
    if (!ends[0].text || !ends[1].text)
        return kt_fail(KT_BAD_USAGE, "the time between two events needs both --start and --end");
    if (kt_setting(request, "value"))
        return kt_fail(KT_BAD_USAGE,
                       "with --start and --end the value is the time between them, so leave out --value");
    return kt_pass_run(request, ends, KT_COUNT(ends), attempt, answer);
}

/* The routes that list what the first pass found: types, tasks, delays, samples and gaps. */
#include "base/text/json.h"
#include "timeline/timeline.h"
#include "viewer/serve/request.h"

#include <inttypes.h>

#define TASK_LIMIT 100000
#define USUAL_ROWS 200

static kt_error *put_type(struct kt_buffer *out, const kt_type *type, uint64_t events)
{
    KT_NEED(kt_type_load(type));
    kt_put_json_comma(out);
    kt_put_format(out, "{\"source\":%u,\"events\":%" PRIu64, type->source->index, events);
    kt_put_json_member(out, "name", type->name);
    kt_put_json_member(out, "system", type->system);
    kt_put_text(out, ",\"fields\":[");
    for (size_t i = 0; i < type->field_count; i++) {
        if (!kt_field_is_shown(type, i))
            continue;
        kt_put_json_comma(out);
        kt_put_format(out, "{\"numeric\":%s", kt_field_is_numeric(&type->fields[i]) ? "true" : "false");
        kt_put_json_member(out, "name", type->fields[i].name);
        kt_put_char(out, '}');
    }
    kt_put_text(out, "]}");
    return NULL;
}

static void put_task(struct kt_buffer *out, uint32_t source, const struct kt_task_tally *task,
                     int32_t process)
{
    kt_put_json_comma(out);
    kt_put_format(out, "{\"source\":%u,\"pid\":%d,\"process\":%d,\"events\":%" PRIu64, source, task->pid,
                  KT_MAX(process, 0), task->events);
    kt_put_json_member(out, "comm", task->name);
    kt_put_char(out, '}');
}

/* Those with events of their own, and then those that only others' events name. `known` has the chart's. */
static kt_error *put_tasks(struct kt_api_call *call, struct kt_map *known)
{
    const struct kt_chart *chart = &call->viewer->chart;
    const struct kt_summary *totals = &call->viewer->totals;
    const uint64_t listed = (uint64_t)1 << 32;
    uint64_t count = 0;
    for (size_t i = 0; i < chart->tasks.count; i++)
        KT_NEED(kt_map_add(known, kt_track_key(0, chart->tasks.items[i].source, chart->tasks.items[i].pid),
                           (uint32_t)chart->tasks.items[i].process));
    for (const struct kt_tally *tally = totals->tallies; tally < totals->tallies + totals->count; tally++) {
        uint32_t machine = chart->subject->machines.of_source[tally->source->index]->source->index;
        for (size_t i = 0; i < tally->tasks.count; i++) {
            const struct kt_task_tally *task = &tally->tasks.items[i];
            struct kt_map_slot *slot = kt_map_insert(known, kt_track_key(0, machine, task->pid));
            KT_NEED(slot);
            slot->number |= listed;
            if (count++ < TASK_LIMIT)
                put_task(&call->out, tally->source->index, task,
                         (int32_t)slot->number ?: kt_task_process(&tally->source->task_names, task->pid));
        }
    }
    for (const struct kt_chart_task *task = chart->tasks.items;
         task && task < chart->tasks.items + chart->tasks.count; task++)
        if (!(kt_map_find(known, kt_track_key(0, task->source, task->pid))->number & listed) &&
            count++ < TASK_LIMIT)
            put_task(&call->out, task->source,
                     &(struct kt_task_tally){task->pid, 0, chart->captions.texts.items[task->name]},
                     task->process);
    kt_put_format(&call->out, "],\"tasks_left_out\":%" PRIu64 "}", count - KT_MIN(count, TASK_LIMIT));
    return NULL;
}

kt_error *kt_route_catalogue(struct kt_api_call *call)
{
    const struct kt_summary *totals = &call->viewer->totals;
    struct kt_map known = {0};
    kt_put_text(&call->out, "{\"types\":[");
    for (const struct kt_tally *tally = totals->tallies; tally < totals->tallies + totals->count; tally++)
        for (size_t i = 0; i < tally->source->type_count; i++)
            if (tally->by_type[i])
                KT_TRY(put_type(&call->out, &tally->source->types[i], tally->by_type[i]));
    kt_put_text(&call->out, "],\"tasks\":[");
    kt_error *error = put_tasks(call, &known);
    kt_map_free(&known);
    return error;
}

/* The machine and the tasks that a request chooses. */
struct choice {
    const struct kt_machine *machine;
    struct kt_subject subject;
    size_t rows;
};

/* Close its subject after an error too. */
static kt_error *open_choice(struct kt_api_call *call, struct choice *choice)
{
    KT_TRY(kt_api_rows(call, USUAL_ROWS, &choice->rows));
    KT_TRY(kt_api_machine(call, &choice->machine));
    KT_TRY(kt_api_select(call, true));
    struct kt_query query = kt_api_query(call);
    return kt_subject_open(&choice->subject, call->viewer->trace, &query, NULL);
}

static bool chooses(const struct choice *choice, uint32_t source, int32_t pid)
{
    struct kt_time_span span = {.machine = choice->subject.machines.of_source[source], .task.pid = pid};
    return (!choice->machine || choice->machine->source->index == source) &&
           kt_subject_has_task(&choice->subject, &span, 0);
}

/* Returns how many there are. */
static size_t put_delays(struct kt_api_call *call, const struct choice *choice, bool are_exact)
{
    const struct kt_chart *chart = &call->viewer->chart;
    size_t count = 0;
    for (const struct kt_worst_delay *delay = chart->delays.items;
         delay && delay < chart->delays.items + chart->delays.count; delay++) {
        if (delay->is_exact != are_exact || !chooses(choice, delay->source, delay->pid) ||
            count++ >= choice->rows)
            continue;
        kt_put_json_comma(&call->out);
        kt_put_format(&call->out,
                      "{\"ts\":%" PRId64 ",\"end_ns\":%" PRId64 ",\"at_least_ns\":%" PRId64
                      ",\"source\":%u,\"pid\":%d,\"cpu\":%d",
                      delay->start, delay->end, delay->length, delay->source, delay->pid, delay->cpu);
        kt_put_json_member(&call->out, "comm", chart->captions.texts.items[delay->name]);
        kt_put_json_member(&call->out, "kind", kt_delay_kind_name(delay->kind));
        kt_put_char(&call->out, '}');
    }
    return count;
}

kt_error *kt_route_delays(struct kt_api_call *call)
{
    struct choice choice = {0};
    kt_error *error = open_choice(call, &choice);
    kt_put_text(&call->out, "{\"delays\":[");
    size_t count = error ? 0 : put_delays(call, &choice, true);
    kt_put_text(&call->out, "],\"bounded\":[");
    count += error ? 0 : put_delays(call, &choice, false);
    kt_put_format(&call->out, "],\"total\":%zu,\"inexact\":%" PRIu64 "}", count,
                  call->viewer->chart.totals.inexact_delays);
    kt_subject_close(&choice.subject);
    return error;
}

kt_error *kt_route_samples(struct kt_api_call *call)
{
    static const char *const kinds[] = {"timerlat irq", "timerlat thread", "timerlat user", "osnoise",
                                        "hwlat"};
    const struct kt_chart *chart = &call->viewer->chart;
    size_t rows;
    KT_TRY(kt_api_rows(call, USUAL_ROWS, &rows));
    kt_put_text(&call->out, "{\"samples\":[");
    for (size_t i = 0; i < KT_MIN(rows, chart->samples.count); i++) {
        const struct kt_chart_sample *sample = &chart->samples.items[i];
        kt_put_json_comma(&call->out);
        kt_put_format(&call->out,
                      "{\"ts\":%" PRId64 ",\"length_ns\":%" PRId64
                      ",\"source\":%u,\"pid\":%d,\"cpu\":%d,\"kind\":\"%s\"}",
                      sample->time, sample->length, sample->source, sample->pid, sample->cpu,
                      kinds[sample->kind]);
    }
    kt_put_format(&call->out, "],\"kept\":%zu,\"total\":%" PRIu64 "}", chart->samples.count,
                  chart->totals.samples);
    return NULL;
}

static void put_gap(struct kt_buffer *out, const struct kt_chart *chart, const struct kt_gap_span *gap)
{
    kt_put_json_comma(out);
    kt_put_format(out,
                  "{\"ts\":%" PRId64 ",\"end_ns\":%" PRId64 ",\"source\":%u,\"cpu\":%d,\"lost\":%" PRId64
                  ",\"text\":\"",
                  KT_MAX(gap->after, chart->totals.first), KT_MIN(gap->before, chart->totals.last),
                  kt_gap_source(chart, gap), gap->cpu, gap->lost);
    kt_put_gap_text(out, gap->cause, gap->lost);
    kt_put_format(out, "%s\"}",
                  gap->cause == KT_NOT_RECORDED ? ""
                  : gap->after == INT64_MIN     ? " before the first event"
                  : gap->before == INT64_MAX    ? " after the last event"
                                                : "");
}

kt_error *kt_route_gaps(struct kt_api_call *call)
{
    const struct kt_chart *chart = &call->viewer->chart;
    uint64_t lost = 0, uncounted = 0;
    size_t rows;
    KT_TRY(kt_api_rows(call, USUAL_ROWS, &rows));
    kt_put_text(&call->out, "{\"gaps\":[");
    for (size_t i = 0; i < chart->gaps.count; i++) {
        lost += (uint64_t)KT_MAX(chart->gaps.items[i].lost, 0);
        uncounted += chart->gaps.items[i].lost < 0;
        if (i < rows)
            put_gap(&call->out, chart, &chart->gaps.items[i]);
    }
    kt_put_text(&call->out, "],\"machines\":[");
    for (size_t i = 0; i < chart->scopes.count; i++) {
        kt_put_json_comma(&call->out);
        kt_put_format(&call->out, "{\"source\":%u,\"lacks_cpus\":%s,\"filters_tasks\":%s}",
                      chart->subject->machines.items[i].source->index,
                      chart->scopes.items[i].lacks_cpus ? "true" : "false",
                      chart->scopes.items[i].filters_tasks ? "true" : "false");
    }
    kt_put_format(&call->out,
                  "],\"total\":%zu,\"lost\":%" PRIu64 ",\"uncounted\":%" PRIu64 ",\"undrawn\":%" PRIu64 "}",
                  chart->gaps.count, lost, uncounted, chart->totals.unnamed_values);
    return NULL;
}

struct call_search {
    struct choice choice;
    const char *function;
    struct kt_call *longest; /* for each thread; its machine is NULL if it has none */
};

/* As in `funcs`, an exit with no entry counts only where there is nothing better. */
static bool is_longer(const struct kt_call *call, const struct kt_call *other)
{
    return call->span.machine && (!other->span.machine || (KT_COMPARE(other->span.outcome, call->span.outcome) ?: KT_COMPARE(call->total, other->total) ?: KT_COMPARE(other->span.start, call->span.start)) > 0);
}

static kt_error *offer_call(const struct kt_call *call, const struct kt_receiver *to)
{
    const struct call_search *search = to->data;
    if (call->total >= 0 && call->function && is_longer(call, &search->longest[to->worker]) &&
        strcmp(call->function->name, search->function) == 0 &&
        kt_subject_has(&search->choice.subject, &call->span, to->worker))
        search->longest[to->worker] = *call;
    return NULL;
}

static kt_error *find_longest(struct kt_api_call *call, struct call_search *search,
                              struct kt_timeline **timeline)
{
    const struct kt_subject *subject = &search->choice.subject;
    unsigned threads = call->viewer->trace->threads;
    KT_TRY(open_choice(call, &search->choice));
    KT_NEED(search->longest = KT_NEW(&call->arena, struct kt_call, threads));
    kt_viewer_allow_long_job();
    KT_TRY(kt_timeline_open(subject,
                            &(struct kt_subscription){
                                {.call = offer_call}, search, subject->from, subject->to, .needs_past = true},
                            timeline));
    KT_TRY(kt_timeline_finish(*timeline));
    const struct kt_call *longest = search->longest;
    for (unsigned i = 1; i < threads; i++)
        longest = is_longer(&search->longest[i], longest) ? &search->longest[i] : longest;
    const struct kt_time_span *span = &longest->span;
    if (!span->machine)
        return kt_fail(KT_BAD_USAGE, "no call of that function was timed");
    kt_put_format(&call->out,
                  "{\"ts\":%" PRId64 ",\"end_ns\":%" PRId64 ",\"total_ns\":%" PRId64
                  ",\"source\":%u,\"pid\":%d,\"cpu\":%d,\"depth\":%u}",
                  span->start, span->end, longest->total, span->machine->source->index, span->task.pid,
                  span->cpu, longest->depth);
    return NULL;
}

kt_error *kt_route_longest(struct kt_api_call *call)
{
    struct call_search search = {.function = kt_api_text(call, "function") ?: ""};
    struct kt_timeline *timeline = NULL;
    kt_error *error = find_longest(call, &search, &timeline);
    kt_timeline_close(timeline);
    kt_subject_close(&search.choice.subject);
    return error;
}

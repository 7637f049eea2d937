/* The public API. Every case gets the paths of the sample and of two traces made by tests/support/events.py's
 * workload(). */
#include "check.h"

#include <errno.h>
#include <pthread.h>

enum { SAMPLE, WORKLOAD, OTHER_WORKLOAD, CUT_SHORT };

#define MOST 200000

static kt_trace *open_trace(char **paths, size_t count, bool no_cache)
{
    kt_trace *trace;
    struct kt_open_options options = {.size = sizeof(options), .threads = 3, .no_cache = no_cache};
    OK(kt_trace_open((const char *const *)paths, count, &options, &trace));
    return trace;
}

static kt_cursor *open_cursor(kt_trace *trace, kt_view *view)
{
    kt_cursor *cursor;
    OK(kt_cursor_open(trace, view, &cursor));
    return cursor;
}

static kt_view *open_view(kt_trace *trace, struct kt_filter filter)
{
    kt_view *view;
    OK(kt_view_create(trace, &view));
    OK(kt_view_add(view, filter));
    return view;
}

static const kt_event *next(kt_cursor *cursor)
{
    const kt_event *event;
    OK(kt_cursor_next(cursor, &event));
    return event;
}

static const kt_event *previous(kt_cursor *cursor)
{
    const kt_event *event;
    OK(kt_cursor_previous(cursor, &event));
    return event;
}

static const char *text_of(const kt_event *event, kt_text which)
{
    static _Thread_local char text[512];
    CHECK(kt_event_text(event, which, text, sizeof(text)) < sizeof(text));
    return text;
}

/* Everything that a cursor gives, read forwards once. */
struct listing {
    size_t count;
    struct row {
        uint64_t ref, number;
        int64_t time, latest;
        const char *task;
        bool is_gap;
    } rows[MOST];
};

static struct listing *list(kt_cursor *cursor)
{
    struct listing *listing = calloc(1, sizeof(*listing));
    CHECK(listing);
    OK(kt_cursor_seek_time(cursor, INT64_MIN));
    struct row row = {.latest = INT64_MIN};
    for (const kt_event *event; (event = next(cursor)); row.number += !row.is_gap) {
        row.ref = kt_event_ref(event);
        row.time = kt_event_time(event);
        row.latest = row.time > row.latest ? row.time : row.latest;
        row.task = kt_event_task(event);
        row.is_gap = !kt_event_type(event);
        CHECK(listing->count < MOST);
        listing->rows[listing->count++] = row;
    }
    return listing;
}

/* One before the first row wraps round to beyond the last. */
static void expect_row(const struct listing *listing, size_t index, const kt_event *event)
{
    CHECK((index < listing->count) == !!event);
    if (!event)
        return;
    const struct row *row = &listing->rows[index];
    CHECK(kt_event_ref(event) == row->ref && kt_event_time(event) == row->time);
    CHECK_TEXT(kt_event_task(event) ? kt_event_task(event) : "", row->task ? row->task : "");
}

static void types_fields_and_text(char **paths)
{
    kt_trace *trace = open_trace(paths + SAMPLE, 1, false);
    const kt_type *type = kt_trace_find_type(trace, "sched:sched_switch", NULL);
    CHECK(type == kt_trace_find_type(trace, "sched_switch", NULL) &&
          type == kt_trace_type(trace, kt_type_id(type)));
    CHECK(!kt_trace_find_type(trace, "sched_switch", type) &&
          !kt_trace_find_type(trace, "irq:sched_switch", NULL));
    CHECK(!kt_trace_type(trace, kt_trace_type_count(trace)));
    CHECK_TEXT(kt_type_system(type), "sched");
    CHECK(kt_type_field_count(type) == 7 && !kt_type_field(type, 7) && !kt_type_find_field(type, "nothing"));
    CHECK_TEXT(kt_field_name(kt_type_field(type, 0)), "prev_comm");
    CHECK(kt_field_kind(kt_type_field(type, 0)) == KT_STRING &&
          kt_field_kind(kt_type_field(type, 1)) == KT_SIGNED);
    CHECK(kt_trace_buffer_count(trace) == 1 && kt_trace_buffer(trace, 0)->cpus == 4 &&
          !kt_trace_buffer(trace, 1));
    CHECK_TEXT(kt_trace_buffer(trace, 0)->clock, "local");

    kt_cursor *cursor = open_cursor(trace, NULL);
    const kt_event *event = next(cursor);
    CHECK(kt_event_cpu(event) == 1 && kt_event_pid(event) == 207 && kt_event_buffer(event) == 0 &&
          !kt_event_lost(event));
    CHECK_TEXT(kt_type_name(kt_event_type(event)), "local_timer_entry");
    CHECK_TEXT(text_of(event, KT_TEXT_BODY), "vector=236");
    CHECK_TEXT(text_of(event, KT_TEXT_AUX), "d.h.2");
    CHECK_TEXT(text_of(event, KT_TEXT_DUMP) + strlen("14.219479000"),
               " [001] bash-207 local_timer_entry: vector=236");
    char cut[4];
    CHECK(kt_event_text(event, KT_TEXT_BODY, cut, sizeof(cut)) == 10);
    CHECK_TEXT(cut, "vec");
    size_t size;
    CHECK(((const uint8_t *)kt_event_record(event, &size))[8] == 236 && size == 12);
    CHECK(kt_event_value(event, kt_type_find_field(kt_event_type(event), "vector")).as.i == 236);
    CHECK(kt_event_value(event, kt_type_find_field(kt_event_type(event), "common_pid")).as.i == 207);
    CHECK(kt_event_value(event, kt_type_field(type, 0)).kind == KT_ABSENT);
    kt_cursor_close(cursor);
    kt_trace_close(trace);
}

static void errors(char **paths)
{
    kt_trace *trace;
    kt_error *error = kt_trace_open((const char *[]){"/no/such/file"}, 1, NULL, &trace);
    CHECK(!trace && kt_error_errno(error) == ENOENT);
    CHECK_ERROR(error, KT_SYSTEM, "/no/such/file: cannot open");
    CHECK_ERROR(kt_trace_open((const char *[]){"/dev/zero"}, 1, NULL, &trace), KT_BAD_INPUT, "not a trace");
    CHECK_ERROR(kt_trace_open((const char *const *)paths, 1, &(struct kt_open_options){0}, &trace),
                KT_BAD_USAGE, "size");
    CHECK(kt_trace_probe(paths[SAMPLE]) && !kt_trace_probe("/dev/zero") && !kt_trace_probe("/no/such/file"));

    trace = open_trace(paths + SAMPLE, 1, false);
    kt_cursor *cursor = open_cursor(trace, NULL);
    const kt_event *event;
    const uint64_t references[] = {UINT64_MAX, (uint64_t)1 << 40, 0xffffff};
    for (size_t i = 0; i < 3; i++)
        CHECK_ERROR(kt_cursor_fetch(cursor, references[i], &event), KT_BAD_USAGE, "no event");
    CHECK(next(cursor));
    kt_cursor_close(cursor);
    kt_trace_close(trace);
}

static void damage(char **paths)
{
    kt_trace *trace = open_trace(paths + CUT_SHORT, 1, false);
    kt_cursor *cursor = open_cursor(trace, NULL);
    const kt_event *event;
    while ((event = next(cursor)) && !kt_event_damage(event))
        continue;
    CHECK(event && !kt_event_type(event) && kt_event_lost(event) == -1);
    CHECK(strstr(kt_event_damage(event), paths[CUT_SHORT]) && strstr(kt_event_damage(event), "cut short"));
    bool is_damage = false;
    CHECK(kt_trace_notice(trace, 0, &is_damage) && is_damage);
    kt_cursor_close(cursor);
    kt_trace_close(trace);
}

static void note_progress(uint64_t done, uint64_t total, void *last)
{
    CHECK(done >= *(uint64_t *)last && done <= total);
    *(uint64_t *)last = done == total ? UINT64_MAX : done;
}

static void open_options(char **paths)
{
    uint64_t progress = 0, count;
    kt_trace *trace;
    struct kt_open_options options = {.size = sizeof(options),
                                      .cache_folder = "/dev/null/unwritable",
                                      .time_offsets = (int64_t[]){-14000000000},
                                      .progress = note_progress,
                                      .progress_data = &progress};
    OK(kt_trace_open((const char *const *)paths + SAMPLE, 1, &options, &trace));
    OK(kt_trace_event_count(trace, &count));
    CHECK(count == 16928 && progress == UINT64_MAX);
    kt_cursor *cursor = open_cursor(trace, NULL);
    CHECK(kt_event_time(next(cursor)) / 1000000 == 219);
    kt_cursor_close(cursor);
    kt_trace_close(trace);
}

static void sum_task(const struct kt_task_info *task, void *data)
{
    *(uint64_t *)data += task->events;
    if (task->pid == 248)
        CHECK_TEXT(task->name, "hog");
}

static void totals(char **paths)
{
    kt_trace *trace = open_trace(paths + SAMPLE, 1, true);
    uint64_t count, of_tasks = 0;
    OK(kt_trace_event_count(trace, &count));
    OK(kt_trace_tasks(trace, sum_task, &of_tasks));
    CHECK(count == 16928 && of_tasks == count && !kt_trace_notice(trace, 0, NULL));
    kt_trace_close(trace);
}

/* Moves about at random, and knows where the cursor must be: before row `at`. */
static void wander(kt_cursor *cursor, const struct listing *listing, bool sees_all, uint64_t seed)
{
    for (int move = 0; move < 40; move++) {
        size_t at = next_random(&seed) % listing->count;
        uint64_t way = next_random(&seed) % (sees_all ? 3 : 1), number;
        const struct row *row = &listing->rows[at];
        const kt_event *event;
        if (way == 0) {
            OK(kt_cursor_fetch(cursor, row->ref, &event));
            expect_row(listing, at++, event);
        } else if (way == 1) {
            OK(kt_cursor_seek_number(cursor, row->number));
            while (at < listing->count && listing->rows[at].is_gap)
                at++;
        } else {
            OK(kt_cursor_seek_time(cursor, row->time));
            for (at = 0; listing->rows[at].latest < row->time;)
                at++;
        }
        if (sees_all && at < listing->count && move % 2) {
            OK(kt_cursor_number(cursor, &number));
            CHECK(number == listing->rows[at].number);
        }
        for (int turn = 0; turn < 4; turn++) {
            bool back = next_random(&seed) % 2;
            for (uint64_t steps = next_random(&seed) % (move % 8 ? 100 : 9000); steps--;) {
                expect_row(listing, back ? at - 1 : at, event = back ? previous(cursor) : next(cursor));
                at = !event ? at : back ? at - 1 : at + 1;
            }
        }
    }
}

static void random_access(char **paths)
{
    kt_trace *trace = open_trace(paths + WORKLOAD, 2, true);
    kt_view *view =
        open_view(trace, (struct kt_filter){KT_FILTER_EXPRESSION, "tick: n > 40 || COMM == 'task3x'", 0});
    kt_cursor *all = open_cursor(trace, NULL), *some = open_cursor(trace, view);
    struct listing *every = list(all), *selected = list(some);
    CHECK(selected->count > 1000 && selected->count < every->count / 10);
    wander(all, every, true, 1);
    wander(some, selected, false, 2);

    uint64_t count, number;
    OK(kt_trace_event_count(trace, &count));
    OK(kt_cursor_seek_number(all, count));
    CHECK(!next(all));
    OK(kt_cursor_seek_time(all, INT64_MAX));
    OK(kt_cursor_number(all, &number));
    CHECK(number == count && count < every->count);
    for (size_t at = every->count; at-- > 0;)
        expect_row(every, at, previous(all));
    CHECK(!previous(all));
    expect_row(every, 0, next(all));
    free(every);
    free(selected);
    kt_cursor_close(all);
    kt_cursor_close(some);
    kt_view_free(view);
    kt_trace_close(trace);
}

static void views(char **paths)
{
    kt_trace *trace = open_trace(paths + WORKLOAD, 1, false);
    kt_view *view;
    struct kt_filter filter;
    OK(kt_view_create(trace, &view));
    kt_cursor *cursor = open_cursor(trace, view);
    struct listing *first = list(cursor);

    OK(kt_cursor_seek_number(cursor, 5000));
    CHECK(next(cursor));
    OK(kt_view_add(view, (struct kt_filter){KT_FILTER_CPU, "1", 0}));
    OK(kt_view_add(view, (struct kt_filter){KT_FILTER_EVENT, "tick", 1}));
    OK(kt_view_add(view, (struct kt_filter){KT_FILTER_COMM, "task2*", 128}));
    CHECK_ERROR(kt_view_add(view, (struct kt_filter){KT_FILTER_EVENT, "tikc", 0}), KT_BAD_USAGE,
                "did you mean 'tick'");
    CHECK_ERROR(kt_view_add(view, (struct kt_filter){KT_FILTER_EVENT, "tick", 3}), KT_BAD_USAGE, "one bit");
    CHECK(kt_view_get(view, 2, &filter) && filter.mark == 128 && !kt_view_get(view, 3, &filter));
    CHECK(kt_event_time(next(cursor)) >= first->rows[5000].time - 1000000);
    unsigned seen = 0;
    for (const kt_event *event; (event = next(cursor));) {
        const kt_type *type = kt_event_type(event);
        unsigned marks = !type ? 0
                               : (strcmp(kt_type_name(type), "tick") ? 1U : 0) |
                                     (strncmp(kt_event_task(event), "task2", 5) ? 128U : 0);
        CHECK(kt_event_cpu(event) == 1 && kt_event_marks(event) == marks);
        seen |= 1U << (marks % 3 + marks / 129);
    }
    CHECK(seen == 7);

    OK(kt_view_remove(view, 0));
    CHECK_ERROR(kt_view_remove(view, 2), KT_BAD_USAGE, "has 2 filters");
    CHECK(kt_view_get(view, 0, &filter) && filter.kind == KT_FILTER_EVENT);
    struct listing *marked = list(cursor);
    kt_view_clear(view);
    struct listing *again = list(cursor);
    CHECK(marked->count == first->count && again->count == first->count);
    for (size_t i = 0; i < first->count; i++)
        CHECK(again->rows[i].ref == first->rows[i].ref && again->rows[i].task == first->rows[i].task);
    free(first);
    free(marked);
    free(again);
    kt_cursor_close(cursor);
    kt_view_free(view);
    kt_trace_close(trace);
}

static void entries_and_columns(char **paths)
{
    enum { BATCH = 1000 };
    static struct kt_entry entries[BATCH];
    static int64_t times[BATCH], lost[BATCH], levels[BATCH];
    static uint32_t types[BATCH];
    static kt_kind kinds[BATCH];
    static const char *tags[BATCH];
    const struct kt_field_column fields[] = {{"level", kinds, levels, NULL}, {"tag", NULL, NULL, tags}};
    const struct kt_columns columns = {.size = sizeof(columns),
                                       .time = times,
                                       .lost = lost,
                                       .type = types,
                                       .fields = fields,
                                       .field_count = 2};
    kt_trace *trace = open_trace(paths + WORKLOAD, 1, false);
    kt_cursor *by_entry = open_cursor(trace, NULL), *by_column = open_cursor(trace, NULL),
              *by_event = open_cursor(trace, NULL);
    size_t count, other_count, gaps = 0;
    do {
        OK(kt_cursor_load_entries(by_entry, entries, BATCH, &count));
        OK(kt_cursor_load_columns(by_column, &columns, BATCH, &other_count));
        CHECK(count == other_count);
        for (size_t i = 0; i < count; i++) {
            const kt_event *event = next(by_event);
            const kt_type *type = kt_event_type(event);
            kt_value level = kt_event_value(event, kt_type_find_field(type, "level"));
            kt_value tag = kt_event_value(event, kt_type_find_field(type, "tag"));
            kt_value pair = kt_event_value(event, kt_type_find_field(type, "pair"));
            CHECK(entries[i].ref == kt_event_ref(event) && entries[i].pid == kt_event_pid(event) &&
                  entries[i].cpu == kt_event_cpu(event));
            CHECK(entries[i].time == times[i] && times[i] == kt_event_time(event) &&
                  lost[i] == kt_event_lost(event));
            CHECK(entries[i].type == types[i] && types[i] == (type ? kt_type_id(type) : KT_GAP_TYPE));
            CHECK(kinds[i] == level.kind && levels[i] == level.as.i);
            CHECK(tags[i] ? strlen(tags[i]) == tag.size && memcmp(tags[i], tag.data, tag.size) == 0
                          : tag.kind == KT_ABSENT);
            CHECK(!tags[i] ||
                  (kt_value_item(&pair, 0).as.u == 1 && kt_value_item(&pair, 2).kind == KT_ABSENT));
            gaps += !type && (lost[i] == 7 || lost[i] == -1);
        }
    } while (count);
    CHECK(gaps && !next(by_event));
    kt_cursor_close(by_entry);
    kt_cursor_close(by_column);
    kt_cursor_close(by_event);
    kt_trace_close(trace);
}

static size_t shout(const kt_event *event, char *text, size_t size, void *data)
{
    return (size_t)snprintf(text, size, "%s%300s", (const char *)data, text_of(event, KT_TEXT_BODY));
}

static int32_t credit_next(const kt_event *event, void *field)
{
    return (int32_t)kt_event_value(event, field).as.i;
}

static void hooks(char **paths)
{
    kt_trace *trace = open_trace(paths + SAMPLE, 1, false);
    const kt_type *type = kt_trace_find_type(trace, "sched_switch", NULL);
    kt_trace_hook_text(trace, type, shout, "hooked");
    kt_trace_hook_pid(trace, type, credit_next, (void *)kt_type_find_field(type, "next_pid"));
    kt_view *view = open_view(trace, (struct kt_filter){KT_FILTER_PID, "248", 0});
    OK(kt_view_add(view, (struct kt_filter){KT_FILTER_GREP, "^hooked +prev_comm=.* next_comm=hog ", 0}));
    size_t counts[3] = {0};
    /* Without an index, with one, and then with no hooks. */
    for (int pass = 0; pass < 3; pass++) {
        kt_cursor *cursor = open_cursor(trace, view);
        for (const kt_event *event; (event = next(cursor)); counts[pass]++) {
            CHECK_TEXT(kt_event_task(event), "hog");
            CHECK(strlen(text_of(event, KT_TEXT_BODY)) == 306);
        }
        kt_cursor_close(cursor);
        if (pass == 1) {
            kt_trace_hook_text(trace, type, NULL, NULL);
            kt_trace_hook_pid(trace, type, NULL, NULL);
        }
    }
    CHECK(counts[0] > 5 && counts[1] == counts[0] && counts[2] == 0);
    kt_view_free(view);
    kt_trace_close(trace);
}

struct wanderer {
    pthread_t thread;
    kt_trace *trace;
    kt_view *view;
    const struct listing *listing;
    uint64_t seed;
};

static void *wander_on_thread(void *data)
{
    struct wanderer *wanderer = data;
    kt_cursor *cursor = open_cursor(wanderer->trace, wanderer->view);
    if (wanderer->seed % 2)
        for (const kt_event *event; (event = next(cursor));)
            text_of(event, KT_TEXT_DUMP);
    wander(cursor, wanderer->listing, true, wanderer->seed);
    kt_cursor_close(cursor);
    return NULL;
}

/* They race to load the types and to build the index, while their view keeps changing its marks. */
static void many_threads(char **paths)
{
    kt_trace *known = open_trace(paths + WORKLOAD, 1, true), *trace = open_trace(paths + WORKLOAD, 1, false);
    kt_cursor *cursor = open_cursor(known, NULL);
    struct listing *listing = list(cursor);
    kt_view *view;
    OK(kt_view_create(trace, &view));
    struct wanderer wanderers[4];
    for (size_t i = 0; i < 4; i++) {
        wanderers[i] = (struct wanderer){.trace = trace, .view = view, .listing = listing, .seed = i};
        CHECK(pthread_create(&wanderers[i].thread, NULL, wander_on_thread, &wanderers[i]) == 0);
    }
    for (int i = 0; i < 300; i++) {
        OK(kt_view_add(
            view, (struct kt_filter){KT_FILTER_EXPRESSION, "*: COMM ~ 'task*' && prev_state == 'D'", 2}));
        OK(kt_view_remove(view, 0));
    }
    for (size_t i = 0; i < 4; i++)
        pthread_join(wanderers[i].thread, NULL);
    free(listing);
    kt_cursor_close(cursor);
    kt_view_free(view);
    kt_trace_close(trace);
    kt_trace_close(known);
}

int main(int argc, char **argv)
{
    static const struct test_case cases[] = {CASE(types_fields_and_text),
                                             CASE(errors),
                                             CASE(damage),
                                             CASE(open_options),
                                             CASE(totals),
                                             CASE(random_access),
                                             CASE(views),
                                             CASE(entries_and_columns),
                                             CASE(hooks),
                                             CASE(many_threads),
                                             {0}};
    (void)argc;
    return run_cases(cases, argv);
}

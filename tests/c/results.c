/* Analyses, SQL, tables and conversion, on samples/hog.dat. Each case also gets a path that it may write. */
#include "check.h"

#include <errno.h>
#include <unistd.h>

static kt_trace *open_sample(const char *path)
{
    kt_trace *trace;
    OK(kt_trace_open(&path, 1, NULL, &trace));
    return trace;
}

static kt_view *view_of(kt_trace *trace, kt_filter_kind kind, const char *text)
{
    kt_view *view;
    OK(kt_view_create(trace, &view));
    OK(kt_view_add(view, (struct kt_filter){kind, text, 0}));
    return view;
}

struct totals {
    int64_t rows, sum, greatest;
};

/* Of a column of integers. It releases the stream. */
static struct totals add_up(struct ArrowArrayStream *stream, const char *column)
{
    struct ArrowSchema schema;
    struct ArrowArray batch;
    struct totals totals = {0};
    int64_t place = 0;
    CHECK(stream->get_schema(stream, &schema) == 0);
    while (strcmp(schema.children[place]->name, column) != 0)
        CHECK(++place < schema.n_children);
    CHECK_TEXT(schema.children[place]->format, "l");
    schema.release(&schema);
    while (CHECK(stream->get_next(stream, &batch) == 0), batch.release) {
        const int64_t *values = batch.children[place]->buffers[1];
        for (int64_t i = 0; i < batch.length; i++) {
            totals.sum += values[i];
            totals.greatest = values[i] > totals.greatest ? values[i] : totals.greatest;
        }
        totals.rows += batch.length;
        batch.release(&batch);
    }
    stream->release(stream);
    return totals;
}

static struct totals add_up_result(kt_result *result, const char *table, const char *column)
{
    struct ArrowArrayStream stream;
    OK(kt_result_table(result, table, &stream));
    kt_result_free(result);
    return add_up(&stream, column);
}

static void three_ways_agree(char **arguments)
{
    kt_trace *trace = open_sample(arguments[0]);
    kt_view *view = view_of(trace, KT_FILTER_COMM, "cyclictest");
    struct ArrowArrayStream stream;
    kt_result *analysed, *queried;
    OK(kt_view_add(view, (struct kt_filter){KT_FILTER_CPU, "3", 1}));
    OK(kt_trace_table(trace, view, "delays", (const char *[]){"comm", "duration_ns", NULL}, &stream));
    struct totals streamed = add_up(&stream, "duration_ns");
    OK(kt_trace_sql(trace, view, "SELECT duration_ns AS ns FROM delays", &queried));
    OK(kt_trace_analyse(trace, view, "latency", (struct kt_setting[]){{"max", "1ms"}, {0}}, &analysed));
    kt_view_free(view);
    kt_trace_close(trace);
    CHECK(kt_result_exceeded(analysed) && !kt_result_exceeded(queried));
    CHECK_TEXT(kt_result_table_name(analysed, 0), "tasks");
    CHECK(!kt_result_table_name(queried, 1));
    struct totals selected = add_up_result(queried, "rows", "ns");
    CHECK(streamed.rows > 100 && selected.rows == streamed.rows && selected.sum == streamed.sum);
    CHECK(add_up_result(analysed, "tasks", "max_ns").greatest == streamed.greatest);
}

static void texts(char **arguments)
{
    static const char *const expected[] = {
        "n  a\n1  x\n", "{\n  \"rows\": [\n    {\"n\": 1, \"a\": \"x\"}\n  ]\n}\n", "n,a\n1,x\n"};
    kt_trace *trace = open_sample(arguments[0]);
    kt_result *result;
    char *text;
    OK(kt_trace_sql(trace, NULL, "SELECT 1 AS n, 'x' AS a", &result));
    for (kt_result_form form = KT_RESULT_TEXT; form <= KT_RESULT_CSV; form++) {
        OK(kt_result_text(result, NULL, form, &text));
        CHECK_TEXT(text, expected[form]);
        free(text);
    }
    CHECK_ERROR(kt_result_text(result, "none", KT_RESULT_CSV, &text), KT_BAD_USAGE, "the tables are rows");
    kt_result_free(result);
    OK(kt_trace_compare(trace, trace, NULL, (struct kt_setting[]){{"rows", "2"}, {0}}, &result));
    OK(kt_result_text(result, "events", KT_RESULT_CSV, &text));
    CHECK(!strchr(strchr(strchr(text, '\n') + 1, '\n') + 1, '\n')[1]);
    free(text);
    kt_result_free(result);
    kt_trace_close(trace);
}

static void names_and_mistakes(char **arguments)
{
    kt_trace *trace = open_sample(arguments[0]), *other = open_sample(arguments[0]);
    kt_view *view = view_of(trace, KT_FILTER_EVENT, "sched_switch");
    struct ArrowArrayStream stream;
    struct ArrowSchema schema;
    kt_result *result;
    CHECK_TEXT(kt_analysis_name(0), "latency");
    CHECK(!kt_analysis_name(99) && !kt_table_name(99));
    for (size_t i = 0; kt_table_name(i); i++) {
        OK(kt_table_schema(kt_table_name(i), &schema));
        CHECK_TEXT(schema.children[0]->name, "ts");
        schema.release(&schema);
    }
    CHECK_ERROR(kt_table_schema("delay", &schema), KT_BAD_USAGE, "delays");
    CHECK_ERROR(kt_trace_analyse(trace, NULL, "latenc", NULL, &result), KT_BAD_USAGE, "latency");
    CHECK(!result);
    CHECK_ERROR(kt_trace_analyse(trace, NULL, "diff", NULL, &result), KT_BAD_USAGE, "two");
    CHECK_ERROR(kt_trace_analyse(trace, NULL, "top", (struct kt_setting[]){{"rows", NULL}, {0}}, &result),
                KT_BAD_USAGE, "whole number");
    CHECK_ERROR(kt_trace_sql(other, view, "SELECT 1", &result), KT_BAD_USAGE, "another trace");
    CHECK_ERROR(kt_trace_table(trace, view, "slices", NULL, &stream), KT_BAD_USAGE, "no events");
    CHECK_ERROR(kt_trace_table(trace, NULL, "slices", (const char *[]){"com", NULL}, &stream), KT_BAD_USAGE,
                "comm");
    CHECK(!stream.release);
    CHECK_ERROR(kt_kernel_record(arguments[1],
                                 &(struct kt_record_options){
                                     .size = sizeof(struct kt_record_options),
                                     .settings = (struct kt_setting[]){{"duration", "soon"}, {0}}}),
                KT_BAD_USAGE, "length of time");
    kt_view_free(view);
    kt_trace_close(other);
    kt_trace_close(trace);
}

static void converts(char **arguments)
{
    kt_trace *trace = open_sample(arguments[0]);
    kt_view *view = view_of(trace, KT_FILTER_EVENT, "sched_switch");
    const struct kt_setting settings[] = {{"format", "ctf"}, {"tail", "70"}, {0}};
    kt_result *result;
    uint64_t count;
    OK(kt_trace_convert(trace, view, arguments[1], settings, &result));
    CHECK_TEXT(kt_result_table_name(result, 0), "files");
    kt_result_free(result);
    CHECK_ERROR(kt_trace_convert(trace, view, arguments[1], settings, NULL), KT_SYSTEM, arguments[1]);
    kt_view_free(view);
    kt_trace_close(trace);
    OK(kt_trace_event_count(trace = open_sample(arguments[1]), &count));
    CHECK(count == 70);
    kt_trace_close(trace);
}

static bool count_down(uint64_t done, uint64_t total, void *calls_left)
{
    CHECK(done <= total);
    return --*(int *)calls_left > 0;
}

static bool was_cancelled(kt_error *error)
{
    bool is_so = error && kt_error_errno(error) == ECANCELED;
    OK(is_so ? NULL : error);
    kt_error_free(error);
    return is_so;
}

/* At each call of the watcher in turn, until the work gets through. */
static void cancels(char **arguments)
{
    kt_trace *trace = open_sample(arguments[0]);
    struct ArrowArrayStream stream;
    struct ArrowArray batch;
    kt_result *result = NULL;
    int left, calls;
    kt_trace_watch(trace, count_down, &left);
    for (const char *const *name = (const char *[]){"explain", "triage", "waits", "top", NULL}; *name;
         name++) {
        for (calls = 1; left = calls, was_cancelled(kt_trace_analyse(trace, NULL, *name, NULL, &result));
             calls++)
            CHECK(!result && !left);
        CHECK(calls > 2 && left > 0);
        kt_result_free(result);
    }
    for (calls = 1; left = calls,
        was_cancelled(kt_trace_sql(trace, NULL, "SELECT cpu, max(ts) FROM events GROUP BY 1", &result));
         calls++)
        CHECK(!result && !left);
    CHECK(calls > 2 && add_up_result(result, "rows", "cpu").rows == 4);
    const struct kt_setting settings[] = {{"format", "dat"}, {0}};
    for (calls = 1; left = calls, was_cancelled(kt_trace_convert(trace, NULL, arguments[1], settings, NULL));
         calls++)
        CHECK(access(arguments[1], F_OK) != 0);
    CHECK(calls > 2 && access(arguments[1], F_OK) == 0);
    left = 1000;
    OK(kt_trace_table(trace, NULL, "slices", NULL, &stream));
    left = 1;
    int status;
    while (!(status = stream.get_next(&stream, &batch)) && batch.release)
        batch.release(&batch);
    CHECK(status == ECANCELED && strstr(stream.get_last_error(&stream), "stopped"));
    stream.release(&stream);
    kt_trace_close(trace);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_cases((const struct test_case[]){CASE(three_ways_agree),
                                                CASE(texts),
                                                CASE(names_and_mistakes),
                                                CASE(converts),
                                                CASE(cancels),
                                                {0}},
                     argv);
}

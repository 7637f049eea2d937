/*
 * Does one job through the public API, for `bench/run wide`:
 *
 *     ask TRACE cursor | table NAME | sql QUERY | convert PATH | analyse NAME [OPTION VALUE]...
 */
#include <kestrace/kestrace.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SETTING_LIMIT 8

static void check(const kt_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "%s\n", kt_error_message(error));
    exit(1);
}

static void drain(struct ArrowArrayStream *stream)
{
    struct ArrowArray batch;
    int status;
    while (!(status = stream->get_next(stream, &batch)) && batch.release)
        batch.release(&batch);
    if (status)
        exit(1);
    stream->release(stream);
}

static void step_through(kt_trace *trace)
{
    kt_cursor *cursor;
    const kt_event *event;
    check(kt_cursor_open(trace, NULL, &cursor));
    do
        check(kt_cursor_next(cursor, &event));
    while (event);
    kt_cursor_close(cursor);
}

int main(int argc, const char **argv)
{
    struct kt_setting settings[SETTING_LIMIT + 1] = {0};
    struct ArrowArrayStream stream;
    kt_result *result = NULL;
    kt_trace *trace;
    if (argc < 3 || (argc == 3 && strcmp(argv[2], "cursor") != 0) || argc > 4 + 2 * SETTING_LIMIT)
        return 2;
    for (int i = 4; i + 1 < argc; i += 2)
        settings[i / 2 - 2] = (struct kt_setting){argv[i], argv[i + 1]};
    check(kt_trace_open(argv + 1, 1, NULL, &trace));
    if (strcmp(argv[2], "cursor") == 0) {
        step_through(trace);
    } else if (strcmp(argv[2], "table") == 0) {
        check(kt_trace_table(trace, NULL, argv[3], NULL, &stream));
        drain(&stream);
    } else if (strcmp(argv[2], "sql") == 0) {
        check(kt_trace_sql(trace, NULL, argv[3], &result));
    } else if (strcmp(argv[2], "convert") == 0) {
        check(kt_trace_convert(trace, NULL, argv[3], settings, NULL));
    } else if (strcmp(argv[3], "diff") == 0) {
        check(kt_trace_compare(trace, trace, NULL, settings, &result));
    } else {
        check(kt_trace_analyse(trace, NULL, argv[3], settings, &result));
    }
    for (size_t i = 0; result && kt_result_table_name(result, i); i++) {
        check(kt_result_table(result, kt_result_table_name(result, i), &stream));
        drain(&stream);
    }
    kt_result_free(result);
    kt_trace_close(trace);
    return 0;
}

/* Counts the times that a task blocked, and how many of them left its CPU idle:  count_switches TRACE */
#include <kestrace/kestrace.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void check(kt_error *error)
{
    if (!error)
        return;
    fprintf(stderr, "count_switches: %s\n", kt_error_message(error));
    kt_error_free(error);
    exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: count_switches TRACE\n", stderr);
        return 2;
    }
    kt_trace *trace;
    kt_view *view;
    kt_cursor *cursor;
    check(kt_trace_open((const char *[]){argv[1]}, 1, NULL, &trace));
    check(kt_view_create(trace, &view));
    check(
        kt_view_add(view, (struct kt_filter){KT_FILTER_EXPRESSION, "sched_switch: prev_state == \"D\"", 0}));
    check(kt_cursor_open(trace, view, &cursor));

    const kt_field *next_pid =
        kt_type_find_field(kt_trace_find_type(trace, "sched_switch", NULL), "next_pid");
    uint64_t blocked = 0, to_idle = 0, gaps = 0;
    for (const kt_event *event; check(kt_cursor_next(cursor, &event)), event;) {
        if (!kt_event_type(event)) {
            gaps++;
            continue;
        }
        if (blocked++ == 0) {
            char line[256];
            kt_event_text(event, KT_TEXT_DUMP, line, sizeof(line));
            printf("first: %s\n", line);
        }
        to_idle += kt_event_value(event, next_pid).as.i == 0;
    }
    printf("%" PRIu64 " times a task blocked, and %" PRIu64 " times its CPU went idle; %" PRIu64 " gaps\n",
           blocked, to_idle, gaps);

    const char *notice;
    for (size_t i = 0; (notice = kt_trace_notice(trace, i, NULL)); i++)
        fprintf(stderr, "count_switches: %s\n", notice);
    kt_cursor_close(cursor);
    kt_view_free(view);
    kt_trace_close(trace);
    return 0;
}

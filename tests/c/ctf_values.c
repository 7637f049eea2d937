/* The public API on the nested trace of test_ctf_fields.py. */
#include "check.h"

static bool is_text(kt_value value, const char *text)
{
    return value.kind == KT_STRING && value.size == strlen(text) && memcmp(value.data, text, value.size) == 0;
}

static kt_value value_named(const kt_event *event, const char *name)
{
    return kt_event_value(event, kt_type_find_field(kt_event_type(event), name));
}

static void check_point(const kt_event *event)
{
    kt_value shape = value_named(event, "shape"), point = kt_value_item(&shape, 0),
             x = kt_value_item(&point, 0);
    CHECK(shape.kind == KT_STRUCT && shape.count == 1 && point.count == 2);
    CHECK_TEXT(kt_field_name(point.field), "point");
    CHECK(x.kind == KT_SIGNED && x.as.i == -3);
    CHECK(kt_value_item(&shape, 1).kind == KT_ABSENT && kt_event_value(event, x.field).kind == KT_ABSENT);
    CHECK(value_named(event, "rows").count == 0 && value_named(event, "share").as.real == 0.5);
    CHECK(is_text(value_named(event, "procname"), "t0") && value_named(event, "cpu_id").as.u == 3);
    kt_value kind = value_named(event, "kind");
    CHECK(kt_value_label(&kind, 1) && !kt_value_label(&kind, 2) && !kt_value_label(&x, 0));
    CHECK(strcmp(kt_value_label(&kind, 0), "point") == 0 || strcmp(kt_value_label(&kind, 1), "point") == 0);
}

static void check_rows(const kt_event *event)
{
    kt_value rows = value_named(event, "rows"), row = kt_value_item(&rows, 1), cells = kt_value_item(&row, 1);
    CHECK(rows.kind == KT_ARRAY && rows.count == 2 && is_text(kt_value_item(&row, 0), "b"));
    CHECK(cells.count == 2 && kt_value_item(&cells, 1).as.u == 4);
    CHECK(kt_event_pid(event) == 71 && kt_type_field_count(kt_event_type(event)) == 6);
}

static void nested(char **arguments)
{
    kt_trace *trace;
    kt_cursor *cursor;
    const kt_event *event;
    OK(kt_trace_open((const char *[]){arguments[0]}, 1, NULL, &trace));
    OK(kt_cursor_open(trace, NULL, &cursor));
    OK(kt_cursor_next(cursor, &event));
    CHECK(kt_event_type(event) == kt_trace_find_type(trace, "app:draw", NULL));
    check_point(event);
    uint64_t first = kt_event_ref(event);
    OK(kt_cursor_next(cursor, &event));
    check_rows(event);
    OK(kt_cursor_fetch(cursor, first, &event));
    check_point(event);
    kt_cursor_close(cursor);
    kt_trace_close(trace);
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_cases((const struct test_case[]){CASE(nested), {0}}, argv);
}

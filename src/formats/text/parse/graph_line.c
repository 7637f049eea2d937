/* The lines of the function_graph tracer, any of whose columns may be off. */
#include "formats/text/parse/line.h"

/* No column is wider. */
#define COLUMN_REACH 28

KT_HOT_INLINE bool parse_cpu(struct kt_span *rest, int32_t *cpu)
{
    struct kt_span after = *rest;
    uint64_t number;
    kt_consume_spaces(&after);
    if (!kt_consume_number(&after, &number) || number >= KT_TEXT_CPU_LIMIT || !kt_consume(&after, ") "))
        return false;
    *cpu = (int32_t)number;
    *rest = after;
    return true;
}

KT_HOT_INLINE void parse_time(struct kt_span *rest, struct kt_text_line *line)
{
    struct kt_span after = *rest;
    uint64_t microseconds;
    kt_consume_spaces(&after);
    if (kt_consume_seconds(&after, &line->time).size) {
        if (!kt_consume_spaces(&after) || !kt_consume(&after, "|  "))
            return;
        line->clock = KT_CLOCK_SECONDS;
    } else {
        /* A long duration has no fraction either, but no column follows that. */
        if (!kt_consume_number(&after, &microseconds) || microseconds > INT64_MAX / 1000 ||
            !kt_consume(&after, " us |  ") || !memchr(after.data, '|', after.size))
            return;
        line->time = (int64_t)microseconds * 1000;
        line->clock = KT_CLOCK_RELATIVE;
    }
    *rest = after;
}

/* With the bar after it. The column may be blank. */
KT_HOT_INLINE bool parse_duration(struct kt_span *rest, int64_t *duration)
{
    struct kt_span after = *rest;
    uint64_t whole, fraction = 0;
    kt_consume_spaces(&after);
    if (!kt_span_starts(after, "|")) {
        if (after.size > 2 && after.data[1] == ' ' && !kt_is_digit(after.data[0]))
            kt_advance(&after, 2);
        if (!kt_consume_number(&after, &whole) || whole > INT64_MAX / 2000)
            return false;
        size_t digits = kt_consume(&after, ".") ? kt_consume_number(&after, &fraction) : 3;
        if (digits > 3 || !kt_consume(&after, " us"))
            return false;
        kt_consume_spaces(&after);
        if (!kt_span_starts(after, "|"))
            return false;
        *duration = (int64_t)(whole * 1000 + fraction * (digits == 3 ? 1 : digits == 2 ? 10 : 100));
    }
    *rest = kt_span_from(after, 3);
    return true;
}

static bool are_flags(struct kt_span cell)
{
    for (size_t i = 0; i < cell.size; i++)
        if (cell.data[i] != '.' && !kt_is_alnum(cell.data[i]))
            return false;
    return cell.size >= 3 && cell.size <= 8;
}

/* The task's column or that of the flags. */
KT_HOT_INLINE bool parse_context(struct kt_span *rest, struct kt_text_line *line)
{
    const char *bar = memchr(rest->data, '|', KT_MIN(rest->size, COLUMN_REACH));
    if (!bar)
        return false;
    struct kt_span cell = kt_span_between(rest->data, bar);
    kt_consume_spaces(&cell);
    cell = kt_span_trim(cell);
    if (line->task.pid >= 0 || !kt_text_task_parse(cell, &line->task)) {
        if (line->flags.size || !are_flags(cell))
            return false;
        line->flags = cell;
    }
    *rest = kt_span_from(*rest, (size_t)(bar - rest->data) + 2);
    return true;
}

static bool parse_task_change(struct kt_span text, struct kt_text_line *line)
{
    struct kt_span next = kt_span_after(text, " => ");
    line->role = KT_LINE_TASK_CHANGE;
    return next.data && kt_text_task_parse(next, &line->task) &&
           kt_text_task_parse(kt_span_between(text.data, next.data - 4), &line->previous_task);
}

KT_HOT_INLINE void parse_depth(struct kt_span rest, struct kt_text_line *line)
{
    size_t indent = kt_consume_spaces(&rest);
    line->depth = (int32_t)KT_MIN(indent / 2, INT16_MAX);
    line->body = kt_span_trim(rest);
}

static bool looks_like_call(struct kt_span body)
{
    return kt_span_starts(body, "}") || kt_span_ends(body, ") {") || kt_span_ends(body, ");") ||
           kt_span_ends(body, " */");
}

/* What would be a function's name is then a column that could not be read. */
static bool has_stray_bar(struct kt_span body)
{
    struct kt_span name = kt_span_cut(&body, '(');
    return name.size && memchr(name.data, '|', name.size);
}

bool kt_graph_line_parse(struct kt_span text, bool bare_calls, struct kt_text_line *line)
{
    struct kt_span rest = text;
    parse_time(&rest, line);
    parse_cpu(&rest, &line->cpu);
    bool is_past_columns;
    while (!(is_past_columns = parse_duration(&rest, &line->duration)) && parse_context(&rest, line))
        continue;
    if (rest.data == text.data && !bare_calls)
        return false;
    parse_depth(rest, line);
    if (kt_consume(&line->body, "/* ")) {
        line->role = KT_LINE_COMMENT;
        line->is_unended = !kt_consume_suffix(&line->body, " */");
        return true;
    }
    if (kt_span_starts(line->body, "==========>") || kt_span_starts(line->body, "<==========")) {
        line->role = KT_LINE_LAYOUT;
        return true;
    }
    if (!is_past_columns && has_stray_bar(line->body))
        return false;
    line->role = KT_LINE_CALL;
    if (looks_like_call(line->body) && (rest.data != text.data || !kt_span_after(text, ": ").data))
        return true;
    return line->cpu >= 0 && parse_task_change(line->body, line);
}

static bool parse_c_number(struct kt_span text, uint64_t *value)
{
    bool negative = kt_consume(&text, "-");
    if (!kt_span_parse_c_number(&text, value))
        return false;
    *value = negative ? -*value : *value;
    return true;
}

/* It holds any of: the function, its caller, and its result as "= 0x0" or "ret=0x0". */
static void parse_remark(struct kt_span remark, struct kt_call_text *call)
{
    const char *sign = memchr(remark.data, '=', remark.size);
    if (sign) {
        call->has_result =
            parse_c_number(kt_span_trim(kt_span_between(sign + 1, remark.data + remark.size)), &call->result);
        remark = kt_span_between(remark.data, sign);
        kt_consume_suffix(&remark, "ret");
    }
    if (call->shape == KT_CALL_CLOSES)
        call->function = kt_span_trim(remark);
}

bool kt_call_text_parse(struct kt_span body, struct kt_call_text *call)
{
    struct kt_span remark = {0};
    *call = (struct kt_call_text){.shape = KT_CALL_CLOSES, .function = {"", 0}};
    if (kt_consume_suffix(&body, " */")) {
        if (!(remark = kt_span_after(body, " /* ")).data)
            return false;
        body = kt_span_between(body.data, remark.data - 4);
    }
    if (!kt_span_is(body, "}")) {
        call->shape = kt_span_ends(body, "{") ? KT_CALL_OPENS : KT_CALL_LEAF;
        call->function = kt_span_cut(&body, '(');
        if (!call->function.size || !(kt_span_ends(body, ") {") || kt_span_ends(body, ");")))
            return false;
    }
    if (remark.data)
        parse_remark(remark, call);
    return true;
}

static bool find_number(struct kt_span text, const char *key, uint64_t *value)
{
    struct kt_span rest = kt_span_after(text, key);
    return rest.data && parse_c_number(rest, value);
}

/* With -R, "func=f depth=1 ...". With -N, "--> f (1)" and "<-- f (1) (start: 1a  end: 2b) ...". */
static bool parse_plain_fields(struct kt_span text, struct kt_text_line *line, struct kt_call_text *call)
{
    uint64_t depth, start, end;
    if (!kt_consume(&text, "func=") && !kt_consume(&text, "--> ") && !kt_consume(&text, "<-- "))
        return false;
    call->function = kt_consume_token(&text);
    if (!find_number(text, " depth=", &depth) && !find_number(text, " (", &depth))
        depth = 0;
    line->depth = (int32_t)KT_MIN(depth, INT16_MAX);
    call->has_result = find_number(text, " retval=", &call->result);
    struct kt_span first = kt_span_after(text, "start: "), last = kt_span_after(text, "end: ");
    if ((find_number(text, " calltime=", &start) && find_number(text, " rettime=", &end)) ||
        (first.data && last.data && kt_span_parse_digits(&first, 16, &start) &&
         kt_span_parse_digits(&last, 16, &end)))
        line->duration = (int64_t)((end - start) & INT64_MAX);
    return true;
}

bool kt_graph_body_parse(bool is_exit, struct kt_text_line *line, struct kt_call_text *call)
{
    struct kt_span rest = line->body;
    line->duration = KT_NO_DURATION;
    if (parse_duration(&rest, &line->duration)) {
        parse_depth(rest, line);
        return kt_call_text_parse(line->body, call);
    }
    *call = (struct kt_call_text){.shape = is_exit ? KT_CALL_CLOSES : KT_CALL_OPENS};
    line->body = kt_span_trim(rest);
    return parse_plain_fields(line->body, line, call);
}

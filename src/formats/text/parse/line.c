#include "formats/text/parse/line.h"

/* How far into a line the pid may start: past a buffer's name and a task's. */
#define ORIGIN_REACH 160
#define FLAGS_REACH 16
#define TRACE_CMD_FLAGS 5

static bool parse_bracketed(struct kt_span *rest, const char *characters)
{
    size_t at = 1;
    if (!kt_span_starts(*rest, "["))
        return false;
    while (at < rest->size && rest->data[at] && strchr(characters, rest->data[at]))
        at++;
    if (at == 1 || at == rest->size || rest->data[at] != ']' || !kt_is_digit(rest->data[at - 1]))
        return false;
    kt_advance(rest, at + 1);
    return true;
}

/* dmesg -T: "[Tue Mar  3 10:00:00 2026]". */
static bool parse_date(struct kt_span *rest)
{
    if (rest->size < 26 || rest->data[0] != '[' || rest->data[14] != ':' || rest->data[25] != ']')
        return false;
    kt_advance(rest, 26);
    return true;
}

/* /dev/kmsg: "0,123,4567890,-;". */
static bool parse_record_head(struct kt_span *rest)
{
    struct kt_span head = *rest;
    uint64_t number;
    for (int i = 0; i < 3; i++)
        if (!kt_consume_number(&head, &number) || !kt_consume(&head, ","))
            return false;
    kt_span_cut(&head, ';');
    *rest = head;
    return true;
}

/* syslog and the journal put a date and a host before "kernel: ". */
static bool parse_syslog_head(struct kt_span *rest)
{
    struct kt_span start = {rest->data, KT_MIN(rest->size, 96)};
    if (!start.size || start.data[0] == ' ')
        return false;
    struct kt_span after = kt_span_after(start, " kernel: ");
    /* After an event's time, it would be the event's text. */
    if (!after.data || kt_span_after(kt_span_between(start.data, after.data - 2), ": ").data)
        return false;
    kt_advance(rest, (size_t)(after.data - start.data));
    return true;
}

/* The time, and perhaps the caller. */
static bool parse_stamp(struct kt_span *rest)
{
    if (!parse_bracketed(rest, " .0123456789") && !parse_date(rest))
        return false;
    parse_bracketed(rest, " CT0123456789");
    kt_consume(rest, " ");
    return true;
}

static struct kt_span without_log_prefix(struct kt_span rest)
{
    /* Mail quotes lines, and people indent what they paste. */
    while (kt_consume(&rest, "> ") || kt_consume(&rest, ">"))
        continue;
    struct kt_span indented = rest;
    if (kt_consume_spaces(&indented))
        return parse_stamp(&indented) ? indented : rest;
    if (parse_record_head(&rest))
        return rest;
    parse_syslog_head(&rest);
    if (rest.size > 3 && rest.data[0] == '<' && kt_is_digit(rest.data[1]) && rest.data[2] == '>' &&
        rest.data[3] != '-')
        kt_advance(&rest, 3);
    parse_stamp(&rest);
    return rest;
}

KT_HOT_INLINE bool parse_log_prefix(struct kt_span *rest)
{
    struct kt_span line = *rest, indented = line;
    /* The tracer's own lines are nearly all indented. */
    if (kt_consume_spaces(&indented) && !kt_span_starts(indented, "["))
        return false;
    *rest = without_log_prefix(line);
    return rest->data != line.data;
}

static struct kt_span known_name(struct kt_span name)
{
    /* <idle>, <...>, and systrace's <1234>. */
    struct kt_span inside = name;
    uint64_t pid;
    if (kt_consume(&inside, "<") &&
        (kt_consume(&inside, "idle") || kt_consume(&inside, "...") || kt_consume_number(&inside, &pid)) &&
        kt_span_is(inside, ">"))
        name.size = 0;
    return name;
}

bool kt_text_task_parse(struct kt_span text, struct kt_text_task *task)
{
    text = kt_span_trim(text);
    size_t dash = text.size;
    while (dash && kt_is_digit(text.data[dash - 1]))
        dash--;
    struct kt_span digits = kt_span_from(text, dash);
    uint64_t pid;
    if (!dash || text.data[dash - 1] != '-' || !kt_consume_number(&digits, &pid) || pid > INT32_MAX)
        return false;
    *task = (struct kt_text_task){known_name((struct kt_span){text.data, dash - 1}), (int32_t)pid};
    return true;
}

static bool parse_tgid(struct kt_span *rest, int32_t *tgid)
{
    uint64_t number;
    *tgid = -1;
    if (!kt_consume(rest, "("))
        return true;
    kt_consume_spaces(rest);
    if (kt_consume_number(rest, &number) && number <= INT32_MAX)
        *tgid = (int32_t)number;
    while (kt_consume(rest, "-"))
        continue;
    return kt_consume(rest, ")") && kt_consume_spaces(rest);
}

static void parse_flags(struct kt_span *rest, struct kt_span *flags)
{
    *flags = (struct kt_span){rest->data, 0};
    if (!rest->size || kt_is_digit(rest->data[0]) || rest->data[0] == '-')
        return;
    struct kt_span ahead = *rest;
    *flags = kt_consume_token(&ahead);
    /* trace-cmd puts no space before a count of ticks. */
    if (kt_span_ends(*flags, ":"))
        flags->size = KT_MIN(flags->size, TRACE_CMD_FLAGS);
    kt_advance(rest, flags->size);
}

static bool parse_time(struct kt_span *rest, struct kt_text_line *line)
{
    bool negative = kt_consume(rest, "-");
    uint64_t count;
    line->clock = KT_CLOCK_SECONDS;
    line->time_digits = kt_consume_seconds(rest, &line->time);
    if (!line->time_digits.size) {
        line->time_digits = (struct kt_span){rest->data, 0};
        if (!(line->time_digits.size = kt_consume_number(rest, &count)) || count > INT64_MAX)
            return false;
        line->clock = KT_CLOCK_TICKS;
        line->time = (int64_t)count;
    }
    if (line->clock == KT_CLOCK_TICKS && kt_consume(rest, "us")) {
        line->clock = KT_CLOCK_RELATIVE;
        line->time_digits.size = 0;
        if (__builtin_mul_overflow(line->time, 1000, &line->time) || !rest->size)
            return false;
        /* The mark that grades the gap to the next event. */
        kt_advance(rest, rest->data[0] != ':');
    }
    line->time_digits.size = negative ? 0 : line->time_digits.size;
    line->time = negative ? -line->time : line->time;
    return kt_consume(rest, ":") && (!rest->size || kt_consume(rest, " "));
}

/* From the pid on. */
static bool parse_columns(struct kt_span rest, struct kt_text_line *line)
{
    uint64_t pid, cpu;
    if (!kt_consume_number(&rest, &pid) || pid > INT32_MAX || !kt_consume_spaces(&rest) ||
        !parse_tgid(&rest, &line->tgid))
        return false;
    bool has_brackets = kt_consume(&rest, "[");
    if (!kt_consume_number(&rest, &cpu) || cpu >= KT_TEXT_CPU_LIMIT ||
        (has_brackets && !kt_consume(&rest, "]")))
        return false;
    line->origin_end = has_brackets ? rest.data : NULL;
    if (has_brackets)
        kt_consume_spaces(&rest);
    parse_flags(&rest, &line->flags);
    kt_consume_spaces(&rest);
    if (line->flags.size > FLAGS_REACH || (!has_brackets && line->flags.size < 3) || !parse_time(&rest, line))
        return false;
    line->task.pid = (int32_t)pid;
    line->cpu = (int32_t)cpu;
    line->body = rest;
    return true;
}

static struct kt_span one_word(struct kt_span text)
{
    text = kt_span_trim(text);
    text.size = text.size && memchr(text.data, ' ', text.size) ? 0 : text.size;
    return text;
}

/* trace-cmd puts "buffer: " before the task's column. */
static void split_origin(struct kt_span origin, struct kt_text_line *line)
{
    size_t width = line->origin_end ? 16 : 8;
    if (origin.size > width + 2 && kt_span_starts(kt_span_from(origin, origin.size - width - 2), ": ")) {
        line->buffer = one_word((struct kt_span){origin.data, origin.size - width - 2});
        origin = kt_span_from(origin, origin.size - width);
    }
    kt_consume_spaces(&origin);
    line->task.name = known_name(origin);
}

static bool parse_event(struct kt_span text, struct kt_text_line *line)
{
    const char *end = text.data + text.size, *reach = text.data + KT_MIN(text.size, ORIGIN_REACH);
    for (const char *dash = text.data; (dash = memchr(dash, '-', (size_t)(reach - dash))); dash++) {
        if (parse_columns(kt_span_between(dash + 1, end), line)) {
            split_origin(kt_span_between(text.data, dash), line);
            line->role = KT_LINE_EVENT;
            return true;
        }
    }
    return false;
}

static bool parse_cpu(struct kt_span *rest, struct kt_text_line *line)
{
    uint64_t cpu;
    if (!kt_consume_number(rest, &cpu) || cpu >= KT_TEXT_CPU_LIMIT)
        return false;
    line->cpu = (int32_t)cpu;
    return true;
}

static bool parse_loss(struct kt_span text, struct kt_text_line *line)
{
    struct kt_span rest = text;
    uint64_t lost;
    line->lost = -1;
    /* The kernel says this of each CPU but the first, if it overwrote any events. */
    if (kt_consume(&rest, "##### CPU "))
        return parse_cpu(&rest, line) && kt_span_starts(rest, " buffer started");
    kt_consume(&text, "# ");
    rest = kt_span_ends(text, "]") ? kt_span_after(text, "CPU:") : (struct kt_span){0};
    if (!rest.data)
        return false;
    struct kt_span label = kt_span_trim(kt_span_between(text.data, rest.data - 4));
    if ((label.size && !kt_consume_suffix(&label, ":")) || !parse_cpu(&rest, line) ||
        !kt_consume(&rest, " ["))
        return false;
    line->buffer = one_word(label);
    kt_consume(&rest, "LOST ");
    if (kt_consume_number(&rest, &lost) && kt_consume(&rest, " ") && lost <= INT64_MAX)
        line->lost = (int64_t)lost;
    return kt_span_is(rest, "EVENTS]") || kt_span_is(rest, "EVENTS DROPPED]");
}

/* What trace-cmd and atrace say before the events. */
static bool is_preamble(struct kt_span text)
{
    uint64_t number;
    if (kt_consume(&text, "cpus=") || kt_consume(&text, "version = "))
        return kt_consume_number(&text, &number) && !text.size;
    if (kt_consume(&text, "CPU "))
        return kt_consume_number(&text, &number) && kt_span_is(text, " is empty");
    return kt_span_is(text, "TRACE:");
}

static enum kt_text_role role_of_rest(struct kt_span text, struct kt_text_line *line)
{
    struct kt_span trimmed = kt_span_trim(text);
    if (parse_loss(trimmed, line))
        return KT_LINE_LOSS;
    if (kt_span_starts(trimmed, "#") || is_preamble(trimmed))
        return KT_LINE_HEADER;
    if (kt_span_starts(trimmed, "=> "))
        return KT_LINE_FRAME;
    if (!trimmed.size || kt_span_starts(trimmed, "(Overruns: ") ||
        (kt_span_starts(trimmed, "----------") && kt_span_ends(trimmed, "-")))
        return KT_LINE_LAYOUT;
    return KT_LINE_OTHER;
}

KT_HOT_INLINE void clear(struct kt_text_line *line)
{
    line->clock = KT_CLOCK_NONE;
    line->is_unended = false;
    line->task.pid = line->tgid = line->cpu = -1;
    line->task.name = line->buffer = line->flags = line->time_digits = kt_span_of("");
    line->origin_end = NULL;
    line->duration = KT_NO_DURATION;
}

void kt_text_line_parse(struct kt_span text, bool bare_calls, struct kt_text_line *line)
{
    line->is_logged = parse_log_prefix(&text);
    clear(line);
    if (kt_graph_line_parse(text, bare_calls, line))
        return;
    clear(line);
    if (!kt_span_starts(text, "# ") && parse_event(text, line))
        return;
    clear(line);
    line->body = text;
    line->role = role_of_rest(text, line);
}

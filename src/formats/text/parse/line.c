#include "formats/text/parse/line.h"

#include "formats/text/parse/call.h"

/* How far into a line a name may end: past a buffer's name and a task's, or in a graph's narrow column. */
#define NAME_REACH 160
#define COLUMN_REACH 28
#define FLAGS_REACH 16
#define TRACE_CMD_FLAGS 5

/*
 * The layouts. In a pattern:
 *
 *     ' '  spaces, at least one      ~  any number of them       _  one if it is there    ^  one, or the end
 *     $    the end                   {...} may be left out       !x the next is not x    \x just x
 *
 *     %t %k  a task's name, in a wide or a narrow column      %p %P  its pid; perf's may be pid/tid or -1
 *     %o     the task so far is the one that ran before       %g     its process, or dashes
 *     %c %C  the CPU; perf's may be -01                       %f %F  flags; the second needs at least three
 *     %T %S  a time; the second needs a fraction              %r     microseconds in a graph's first column
 *     %b     a buffer's name                                  %l     a count of lost events
 *     %n %a %h   any number; any letters; any text with no ": " in it
 *     %< %>  the start and end of the origin: see memo.h
 */
#define KERNEL_ORIGIN "%t-%p {(~%g)~}[%c]%>"
#define PERF_COLUMNS " %P{ [%C]}%> {%a }{%n-%n-%n %n:%n:%n.%n }%S:^"

/* What logs and mail put before a line. Each may follow those above it. */
static const char *const prefixes[] = {
    "%n,%n,%n,%h;",                      /* /dev/kmsg */
    "! %h kernel:^",                     /* syslog, the journal */
    "kern~:%a~:^",                       /* dmesg -x */
    "<%n>!-",                            /* dmesg -r */
    "~[~{+}%n.%n{ <~%n.%n>}]{[~%a%n]}_", /* the console, dmesg, dmesg -d and -H; perhaps with the caller */
    "~[%a{ %a}~%n %n:%n{:%n %n}]{[~%a%n]}_", /* dmesg -T and -e */
    "%n-%n-%nT%n:%n:%n,%n{+}{-}%n{:%n}^",    /* dmesg --time-format iso */
};

/* The columns of a function graph, up to its durations. Any of them may be off. */
static const char graph_columns[] = "{~%S |__}{~%r us |__}%<{~%c)^}{~%k-%p~|_}{~%F~|_}%>";

static const struct {
    const char *pattern;
    enum kt_text_role role;
    bool is_perf;
} layouts[] = {
    {"~:-1" PERF_COLUMNS, KT_LINE_EVENT,
     true}, /* a task that has exited, which the next would take for pid 1 */
    {"!#" KERNEL_ORIGIN "~{%f~}%T:^", KT_LINE_EVENT, false},
    {"!#%t-%p {(~%g)~}%c%>%F~%T:^", KT_LINE_EVENT, false}, /* the latency format */
    {"!#%t" PERF_COLUMNS, KT_LINE_EVENT, true},
    {"~%c) %k-%p%o => ~%k-%p~$", KT_LINE_TASK_CHANGE, false},

    {"~{# }{%b: }CPU:%c [{LOST }{%l }EVENTS{ DROPPED}]~$", KT_LINE_LOSS, false},
    /* The kernel says this of each CPU but the first, if it overwrote any events. */
    {"~##### CPU %c buffer started", KT_LINE_LOSS, false},

    {"~{%b: }cpus=%n~$", KT_LINE_HEADER, false},
    {"~{%b: }version = %n~$", KT_LINE_HEADER, false},
    {"~{%b: }CPU %n is empty~$", KT_LINE_HEADER, false},
    {"~TRACE:~$", KT_LINE_HEADER, false},
    {"~#", KT_LINE_HEADER, false},
    {"~=> ", KT_LINE_FRAME, false},
    {"~$", KT_LINE_LAYOUT, false},
    {"~(Overruns: ", KT_LINE_LAYOUT, false},
    {"~----------", KT_LINE_LAYOUT, false},
    {"PERF\\_RECORD", KT_LINE_LAYOUT, false},
    {KERNEL_ORIGIN, KT_LINE_BROKEN, false},
};

static struct kt_span known_name(struct kt_span name)
{
    /* <idle>, <...>, systrace's <1234>, and perf's :1234 and :-1. */
    struct kt_span inside = name;
    uint64_t pid;
    if (kt_consume(&inside, "<") ? (kt_consume(&inside, "idle") || kt_consume(&inside, "...") ||
                                    kt_consume_number(&inside, &pid)) &&
                                       kt_span_is(inside, ">")
                                 : (kt_consume(&inside, ":-") || kt_consume(&inside, ":")) &&
                                       kt_consume_number(&inside, &pid) && !inside.size)
        name.size = 0;
    return name;
}

static bool parse_below(struct kt_span *rest, uint64_t limit, int32_t *value)
{
    uint64_t number;
    if (!kt_consume_number(rest, &number) || number >= limit)
        return false;
    *value = (int32_t)number;
    return true;
}

/* perf prints -1 for what it does not know. */
static bool parse_if_known(struct kt_span *rest, uint64_t limit, int32_t *value)
{
    bool is_unknown = kt_consume(rest, "-"), is_number = parse_below(rest, limit, value);
    *value = is_unknown ? -1 : *value;
    return is_number;
}

static bool parse_flags(struct kt_span *rest, size_t least, struct kt_span *flags)
{
    /* From 3.2 on, trace-cmd -R prints their bits after a dash. */
    if (!rest->size || kt_is_digit(rest->data[0]) || (rest->data[0] == '-' && !kt_span_starts(*rest, "-0x")))
        return false;
    size_t size = 0;
    while (size < KT_MIN(rest->size, 2 * FLAGS_REACH) && (uint8_t)(rest->data[size] - '!') <= '~' - '!' &&
           rest->data[size] != '|')
        size++;
    /* trace-cmd puts no space before a long count of ticks. */
    if (size && rest->data[size - 1] == ':')
        size = rest->data[0] == '-' ? 0 : KT_MIN(size, TRACE_CMD_FLAGS);
    *flags = (struct kt_span){rest->data, size};
    kt_advance(rest, size);
    return size >= least && size <= FLAGS_REACH;
}

static bool parse_seconds(struct kt_span *rest, struct kt_text_line *line)
{
    line->clock = KT_CLOCK_SECONDS;
    line->time_digits = kt_consume_seconds(rest, &line->time);
    line->time_unit = 1;
    for (size_t i = line->time_digits.size; i < 9; i++)
        line->time_unit *= 10;
    return line->time_digits.size;
}

static bool parse_count(struct kt_span *rest, enum kt_text_clock clock, struct kt_text_line *line)
{
    uint64_t count;
    line->clock = clock;
    line->time_unit = clock == KT_CLOCK_RELATIVE ? 1000 : 1;
    line->time_digits.data = rest->data;
    line->time_digits.size = kt_consume_number(rest, &count);
    return line->time_digits.size && !__builtin_mul_overflow(count, line->time_unit, &line->time);
}

static bool parse_time(struct kt_span *rest, bool needs_fraction, struct kt_text_line *line)
{
    bool is_negative = kt_consume(rest, "-");
    if (!parse_seconds(rest, line)) {
        struct kt_span after = *rest;
        kt_consume_number(&after, &(uint64_t){0});
        bool is_relative = kt_consume(&after, "us");
        if (needs_fraction || !parse_count(rest, is_relative ? KT_CLOCK_RELATIVE : KT_CLOCK_TICKS, line))
            return false;
        /* With the mark that grades the gap to the next event. */
        *rest = kt_span_from(after, is_relative && !kt_span_starts(after, ":"));
    }
    line->time_digits.size = is_negative ? 0 : line->time_digits.size;
    line->time = is_negative ? -line->time : line->time;
    return true;
}

static bool parse_hole(char hole, struct kt_span *rest, struct kt_text_line *line)
{
    uint64_t number;
    const char *start = rest->data;
    switch (hole) {
    case 'p':
        return parse_below(rest, INT32_MAX, &line->task.pid);
    case 'P':
        if (!parse_if_known(rest, INT32_MAX, &line->task.pid))
            return false;
        line->tgid = kt_span_starts(*rest, "/") ? line->task.pid : -1;
        return !kt_consume(rest, "/") || parse_if_known(rest, INT32_MAX, &line->task.pid);
    case 'o':
        line->previous_task = line->task;
        return true;
    case 'g':
        while (kt_consume(rest, "-"))
            continue;
        return rest->data > start || parse_below(rest, INT32_MAX, &line->tgid);
    case 'c':
        return parse_below(rest, KT_TEXT_CPU_LIMIT, &line->cpu);
    case 'C':
        return parse_if_known(rest, KT_TEXT_CPU_LIMIT, &line->cpu);
    case 'f':
    case 'F':
        return parse_flags(rest, hole == 'f' ? 1 : 3, &line->flags);
    case 'T':
    case 'S':
        return parse_time(rest, hole == 'S', line);
    case 'r': {
        /* A long duration has no fraction either, but no column follows that. */
        struct kt_span after = kt_span_after(*rest, "|");
        return parse_count(rest, KT_CLOCK_RELATIVE, line) && after.size &&
               memchr(after.data, '|', after.size);
    }
    case 'l':
        return kt_consume_number(rest, &number) && (line->lost = (int64_t)number) >= 0;
    case 'n':
        return kt_consume_number(rest, &number);
    case 'a':
        while (rest->size && kt_is_alnum(rest->data[0]) && !kt_is_digit(rest->data[0]))
            kt_advance(rest, 1);
        return rest->data > start;
    default:
        *(hole == '<' ? &line->origin_start : &line->origin_end) = start;
        return true;
    }
}

static bool match(const char *pattern, struct kt_span rest, struct kt_text_line *line);

/* A hole that takes as little as lets the rest match. */
static bool match_text(char hole, const char *pattern, struct kt_span rest, struct kt_text_line *line)
{
    const char *end = rest.data + KT_MIN(rest.size, hole == 'k' ? COLUMN_REACH : NAME_REACH);
    const char *barrier = hole == 'k'   ? memchr(rest.data, '|', (size_t)(end - rest.data))
                          : hole == 'b' ? memchr(rest.data, ' ', (size_t)(end - rest.data))
                          : hole == 'h' ? memmem(rest.data, (size_t)(end - rest.data), ": ", 2)
                                        : NULL;
    end = barrier ? barrier : end;
    for (const char *at = rest.data; (at = memchr(at, *pattern, (size_t)(end - at))); at++) {
        if (*pattern == ' ' && at > rest.data && at[-1] == ' ')
            continue;
        struct kt_span text = kt_span_between(rest.data, at);
        if (hole != 'h')
            *(hole == 'b' ? &line->buffer : &line->task.name) = text;
        if (match(pattern, kt_span_from(rest, text.size), line))
            return true;
    }
    return false;
}

/* On success, `line->body` is what is left. */
static bool match(const char *pattern, struct kt_span rest, struct kt_text_line *line)
{
    for (; *pattern; pattern++) {
        bool passes = true;
        switch (*pattern) {
        case '{': {
            struct kt_text_line before = *line;
            if (match(pattern + 1, rest, line))
                return true;
            *line = before;
            pattern = strchr(pattern, '}');
            break;
        }
        case '}':
            break;
        case ' ':
        case '~':
            passes = kt_consume_spaces(&rest) || *pattern == '~';
            break;
        case '_':
        case '^':
            passes = kt_consume(&rest, " ") || *pattern == '_' || !rest.size;
            break;
        case '$':
            passes = !rest.size;
            break;
        case '!':
            pattern++;
            passes = !rest.size || rest.data[0] != *pattern;
            break;
        case '%':
            pattern++;
            if (*pattern == 't' || *pattern == 'k' || *pattern == 'b' || *pattern == 'h')
                return match_text(*pattern, pattern + 1, rest, line);
            passes = parse_hole(*pattern, &rest, line);
            break;
        default:
            pattern += *pattern == '\\';
            passes = rest.size && rest.data[0] == *pattern;
            kt_advance(&rest, passes);
        }
        if (!passes)
            return false;
    }
    line->body = rest;
    return true;
}

static void clear(struct kt_text_line *line, struct kt_span text, bool is_logged)
{
    const struct kt_span none = {text.data, 0};
    *line = (struct kt_text_line){.is_logged = is_logged,
                                  .task = {none, -1},
                                  .previous_task = {none, -1},
                                  .tgid = -1,
                                  .cpu = -1,
                                  .lost = -1,
                                  .buffer = none,
                                  .flags = none,
                                  .body = text,
                                  .origin_start = text.data,
                                  .time_digits = none};
}

static struct kt_span without_prefixes(struct kt_span text, struct kt_text_line *line)
{
    struct kt_span indented = text;
    /* The tracer's own lines are nearly all indented. */
    if (kt_consume_spaces(&indented) && !kt_span_starts(indented, "["))
        return text;
    while (kt_consume(&text, "> ") || kt_consume(&text, ">"))
        continue;
    for (size_t i = 0; i < KT_COUNT(prefixes); i++)
        text = match(prefixes[i], text, line) ? line->body : text;
    return text;
}

/* trace-cmd puts "buffer: " before the task's column. */
static void split_name(struct kt_text_line *line)
{
    struct kt_span name = line->task.name;
    size_t width = line->origin_end[-1] == ']' ? 16 : 8;
    if (!line->is_perf && name.size > width + 2 &&
        kt_span_starts(kt_span_from(name, name.size - width - 2), ": ")) {
        line->buffer = kt_span_trim((struct kt_span){name.data, name.size - width - 2});
        line->buffer.size = memchr(line->buffer.data, ' ', line->buffer.size) ? 0 : line->buffer.size;
        name = kt_span_from(name, name.size - width);
    }
    kt_consume_spaces(&name);
    line->task.name = name;
}

/* It stands in place of a duration, so it may have been taken for flags. */
static bool is_interrupt_mark(struct kt_span text)
{
    return kt_span_starts(text, "==========>") || kt_span_starts(text, "<==========");
}

static bool parse_graph_line(struct kt_span text, bool bare_calls, struct kt_text_line *line,
                             struct kt_call_text *call)
{
    match(graph_columns, text, line);
    struct kt_span rest = line->body;
    bool has_durations = kt_parse_call_duration(&rest, &call->duration);
    bool has_columns = rest.data != text.data;
    if (!has_columns && !bare_calls)
        return false;
    line->origin_end = has_durations ? line->origin_end : NULL;
    kt_parse_indentation(rest, call);
    line->body = call->text;
    if (kt_consume(&line->body, "/* ")) {
        line->role = KT_LINE_COMMENT;
        line->is_unended = !kt_consume_suffix(&line->body, " */");
    } else if (is_interrupt_mark(line->body) || is_interrupt_mark(line->flags)) {
        line->role = KT_LINE_LAYOUT;
    } else if (kt_parse_call(call)) {
        line->role = KT_LINE_CALL;
    } else if (line->clock || (line->cpu >= 0 && (has_durations || line->task.pid >= 0))) {
        line->role = KT_LINE_BROKEN;
    }
    return line->role;
}

/* What perf says beside its samples. It makes up records of time 0 for what was there before it started. */
static void judge_perf_record(struct kt_text_line *line)
{
    struct kt_span rest = line->body;
    if (!kt_consume(&rest, "PERF_RECORD_"))
        return;
    if (match("LOST lost %l", rest, line))
        line->role = KT_LINE_LOSS;
    else if (!line->time || kt_span_starts(rest, "MMAP"))
        line->role = KT_LINE_LAYOUT;
}

static void parse_other_line(struct kt_span text, struct kt_text_line *line)
{
    bool is_logged = line->is_logged;
    for (size_t i = 0; i < KT_COUNT(layouts); i++) {
        clear(line, text, is_logged);
        if (!match(layouts[i].pattern, text, line))
            continue;
        line->role = layouts[i].role;
        line->is_perf = layouts[i].is_perf;
        if (line->role == KT_LINE_EVENT || line->role == KT_LINE_BROKEN)
            split_name(line);
        else
            line->body = text;
        if (line->is_perf)
            judge_perf_record(line);
        return;
    }
    clear(line, text, is_logged);
    line->role = kt_looks_like_event(text) ? KT_LINE_BROKEN : KT_LINE_OTHER;
}

void kt_text_line_parse(struct kt_span text, bool bare_calls, struct kt_text_line *line,
                        struct kt_call_text *call)
{
    struct kt_span own = without_prefixes(text, line);
    clear(line, own, own.data != text.data);
    if (!parse_graph_line(own, bare_calls, line, call))
        parse_other_line(own, line);
    line->task.name = known_name(line->task.name);
    line->previous_task.name = known_name(kt_span_trim(line->previous_task.name));
}

bool kt_looks_like_event(struct kt_span text)
{
    struct kt_text_line line;
    struct kt_span trimmed = kt_span_trim(text);
    if (memchr(text.data, '|', text.size) && (kt_span_ends(trimmed, "() {") || kt_span_ends(trimmed, "();")))
        return true;
    text.size = KT_MIN(text.size, 2 * NAME_REACH);
    for (size_t at = 1; at < text.size; at++) {
        if (!kt_is_digit(text.data[at - 1]) || kt_is_digit(text.data[at]))
            continue;
        struct kt_span rest = kt_span_from(text, at);
        if (match(".%n:", rest, &line)
                ? line.body.data - rest.data >= 8 && (!line.body.size || kt_is_space(line.body.data[0]))
                : match(" us~|", rest, &line) || match("us :^", rest, &line))
            return true;
    }
    return false;
}

/* What grep, cat -n, pagers and terminals add to each line. */
#include "formats/text/unwrap/copy.h"

#define TASK_COLUMN 16
#define TAB_STOP 8
/* No event's own text starts before this column. */
#define COLUMNS_REACH 40

/* The size of the sequence at the start of the text that sets a colour or clears the line; or 0. */
static size_t colour_size(struct kt_span text)
{
    size_t size = 2;
    if (!kt_span_starts(text, "\033["))
        return 0;
    while (size < text.size && (kt_is_digit(text.data[size]) || text.data[size] == ';'))
        size++;
    return size < text.size && (text.data[size] == 'm' || text.data[size] == 'K') ? size + 1 : 0;
}

/* A program's message may have colours of its own, which are kept. But those are not in most lines, or in
 * grep's form. */
static bool has_colours(struct kt_span lines)
{
    size_t count = 0, coloured = 0;
    if (!memchr(lines.data, '\033', lines.size))
        return false;
    for (struct kt_span rest = lines; rest.size; count++) {
        struct kt_span line = kt_consume_line(&rest);
        coloured += kt_span_after(line, "\033[0m").data || kt_span_after(line, "\033[m").data;
    }
    return kt_span_after(lines, "\033[m\033[K").data || (coloured > 1 && 2 * coloured > count);
}

void kt_undo_colours(struct kt_copy *copy)
{
    struct kt_span line;
    for (bool is_needed = has_colours(copy->lines); is_needed && kt_copy_read_line(copy, &line);) {
        for (const char *escape; (escape = memchr(line.data, '\033', line.size));) {
            size_t before = (size_t)(escape - line.data), size = colour_size(kt_span_from(line, before));
            kt_put(&copy->out, line.data, before + !size);
            kt_advance(&line, before + KT_MAX(size, 1));
        }
        kt_copy_put_line(copy, line);
    }
}

/* grep puts "--" between groups of lines, and nl numbers no blank line. */
static bool is_unmarked(struct kt_span line)
{
    return !kt_span_trim(line).size || kt_span_is(line, "--");
}

/* Whether the parser takes it for a trace's line, with nothing in the task's name that cannot belong there.
 */
static bool is_sound(struct kt_span text)
{
    struct kt_text_line line;
    kt_text_line_parse(text, false, &line, &(struct kt_call_text){0});
    return line.role > KT_LINE_BROKEN && line.task.name.size <= TASK_COLUMN;
}

/* The file's name comes before a colon, or before a dash in the lines around a match. */
static bool parse_file_name(struct kt_span *line, struct kt_buffer *last)
{
    const char *colon = memchr(line->data, ':', line->size);
    if (last->size && line->size > last->size && line->data[last->size] == '-' &&
        memcmp(line->data, last->data, last->size) == 0) {
        kt_advance(line, last->size + 1);
        return true;
    }
    if (!colon || memchr(line->data, ' ', (size_t)(colon - line->data)) ||
        kt_consume_number(&(struct kt_span){line->data, line->size}, &(uint64_t){0}) ==
            (size_t)(colon - line->data))
        return false;
    last->size = 0;
    kt_put_span(last, kt_span_cut(line, ':'));
    return true;
}

/* trace-cmd puts a buffer's name in the same place, so what tells is that the lines are sound only without
 * it. */
static bool has_file_names(struct kt_span lines, struct kt_buffer *name)
{
    size_t count = 0, mended = 0;
    for (struct kt_span rest = lines; rest.size && !name->size;) {
        struct kt_span line = kt_consume_line(&rest);
        parse_file_name(&line, name);
    }
    while (lines.size) {
        struct kt_span line = kt_consume_line(&lines), own = line, numbered;
        if (is_unmarked(line))
            continue;
        if (!parse_file_name(&own, name))
            return false;
        numbered = own;
        if (kt_consume_number(&numbered, &(uint64_t){0}) &&
            (kt_consume(&numbered, ":") || kt_consume(&numbered, "-")))
            own = numbered;
        count += is_sound(own);
        mended += is_sound(own) && !is_sound(line);
    }
    return 2 * mended > count;
}

void kt_undo_file_names(struct kt_copy *copy)
{
    struct kt_buffer name = {0};
    struct kt_span line;
    for (bool is_needed = has_file_names(copy->lines, &name); is_needed && kt_copy_read_line(copy, &line);)
        if (parse_file_name(&line, &name) || !is_unmarked(line))
            kt_copy_put_line(copy, line);
    kt_copy_fail(copy, name.failed ? kt_no_memory() : NULL);
    kt_buffer_free(&name);
}

/* Returns the character after the number: grep's colon or dash, cat's tab, or a pager's space. 0 if there is
 * no number. */
static char parse_line_number(struct kt_span *line, uint64_t *number)
{
    struct kt_span rest = *line;
    kt_consume_spaces(&rest);
    if (!kt_consume_number(&rest, number) || (rest.size && (!rest.data[0] || !strchr(":-\t ", rest.data[0]))))
        return 0;
    *line = kt_span_from(rest, 1);
    return (char)(rest.size ? rest.data[0] : ' ');
}

/* A task's name or a time can be a number too, but does not count up from line to line. */
static bool has_line_numbers(struct kt_span lines)
{
    uint64_t count = 0, sound = 0, rising = 0, last = 0, number;
    bool is_certain = false;
    while (lines.size) {
        struct kt_span line = kt_consume_line(&lines);
        char mark = parse_line_number(&line, &number);
        if (!mark && !is_unmarked(line))
            return false;
        if (!mark)
            continue;
        is_certain |= mark == ':' || mark == '\t';
        /* The numbers start again with each file. */
        rising += count++ && (mark == ' ' ? number == last + 1 : number > last);
        sound += sound || is_sound(line) || kt_looks_like_event(line);
        last = number;
    }
    return sound && (count == 1 ? is_certain : 4 * rising >= 3 * (count - 1));
}

void kt_undo_line_numbers(struct kt_copy *copy)
{
    struct kt_span line;
    for (bool is_needed = has_line_numbers(copy->lines); is_needed && kt_copy_read_line(copy, &line);)
        if (parse_line_number(&line, &(uint64_t){0}) || !is_unmarked(line))
            kt_copy_put_line(copy, line);
}

static struct kt_span without_trailing(struct kt_span line, size_t limit)
{
    for (; limit && line.size && kt_is_space(line.data[line.size - 1]); limit--)
        line.size--;
    return line;
}

/* How many every line has; all, if they fill the lines to one width. Some events end in a space of their own.
 */
static size_t count_trailing(struct kt_span lines)
{
    size_t least = SIZE_MAX, most = 0, width = 0;
    bool is_filled = true;
    while (lines.size && least) {
        struct kt_span line = kt_consume_line(&lines);
        size_t count = line.size - without_trailing(line, SIZE_MAX).size;
        if (count == line.size)
            continue;
        is_filled &= !width || line.size == width;
        width = line.size;
        least = KT_MIN(least, count);
        most = KT_MAX(most, count);
    }
    return least && is_filled && most > least ? SIZE_MAX : KT_MIN(least, most);
}

void kt_undo_trailing_spaces(struct kt_copy *copy)
{
    struct kt_span line;
    size_t count = count_trailing(kt_span_between(copy->start.data, copy->lines.data + copy->lines.size));
    while (count && kt_copy_read_line(copy, &line))
        kt_copy_put_line(copy, without_trailing(line, count));
}

/* perf's frames start with a tab of their own, and a message may hold one. */
static bool has_tabs(struct kt_span lines)
{
    if (!memchr(lines.data, '\t', lines.size))
        return false;
    while (lines.size) {
        struct kt_span line = kt_consume_line(&lines),
                       columns = {line.data, KT_MIN(line.size, COLUMNS_REACH)};
        if (memchr(columns.data, '\t', columns.size) && kt_looks_like_event(line))
            return true;
    }
    return false;
}

/* Editors and mail programs put them for runs of spaces. */
void kt_undo_tabs(struct kt_copy *copy)
{
    struct kt_span line;
    for (bool is_needed = has_tabs(copy->lines); is_needed && kt_copy_read_line(copy, &line);) {
        for (size_t start = copy->out.size; memchr(line.data, '\t', line.size);) {
            kt_put_span(&copy->out, kt_span_cut(&line, '\t'));
            kt_put(&copy->out, "        ", TAB_STOP - (copy->out.size - start) % TAB_STOP);
        }
        kt_copy_put_line(copy, line);
        copy->lost_spaces = true;
    }
}

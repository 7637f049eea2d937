/*
 * Lines that were folded: by a mail program at a space, or by a terminal at its last column. Nothing marks
 * the pieces, and a message can have several lines of its own. So a file counts as folded only if joining
 * pieces mends events that are visibly incomplete, and a piece is joined only to such an event, or if it
 * could not have fitted on the line above.
 */
#include "formats/text/parse/naming.h"
#include "formats/text/parse/whole.h"
#include "formats/text/unwrap/copy.h"

#define LEAST_WIDTH 60
#define WIDTH_LIMIT 400

struct folding {
    size_t width; /* of the longest line */
    bool is_at_column;
    size_t last_size; /* of the piece before, if more can follow it */
    bool is_quoted;
    struct kt_buffer line; /* the pieces so far */
};

static bool has_columns(struct kt_span text, const struct kt_text_line *line)
{
    return line->role >= KT_LINE_BROKEN && (line->cpu >= 0 || line->task.pid >= 0 || line->clock) &&
           (line->role != KT_LINE_BROKEN || memchr(text.data, '|', text.size));
}

static bool is_whole(struct kt_span text)
{
    struct kt_text_line line;
    kt_text_line_parse(text, false, &line, &(struct kt_call_text){0});
    return !kt_span_ends(kt_span_trim(text), "tracing_mark_write:") &&
           !kt_last_line_is_cut(&line, (struct kt_span){text.data, 0}, "");
}

/* Adds the piece to the line so far, if it belongs there. */
static bool join_piece(struct folding *folding, struct kt_span piece)
{
    struct kt_text_line line;
    struct kt_span own = piece, so_far = kt_buffer_since(&folding->line, 0);
    kt_text_line_parse(piece, false, &line, &(struct kt_call_text){0});
    while (folding->is_quoted && !folding->is_at_column && (kt_consume(&own, "> ") || kt_consume(&own, ">")))
        continue;
    if (!folding->last_size || so_far.size > KT_COPY_PIECE || has_columns(piece, &line) ||
        kt_span_starts(own, " => ") || kt_span_starts(own, "\t") || !kt_span_trim(own).size ||
        (line.role == KT_LINE_HEADER && (!folding->is_at_column || kt_span_starts(own, "# "))))
        return false;
    struct kt_span after_word = own;
    kt_consume_spaces(&after_word);
    kt_consume_token(&after_word);
    bool ends_in_space = kt_span_ends(so_far, " ");
    size_t needed = folding->last_size + !ends_in_space + own.size - after_word.size;
    /* A terminal's copy may lack the space in its last column, and a mail any number. */
    if (folding->is_at_column ? folding->last_size + 1 < folding->width
                              : needed < folding->width && is_whole(so_far))
        return false;
    kt_put(&folding->line, " ", folding->is_at_column ? folding->last_size < folding->width : !ends_in_space);
    kt_put_span(&folding->line, own);
    folding->last_size = piece.size;
    return true;
}

static void begin_line(struct folding *folding, struct kt_span piece)
{
    struct kt_text_line line;
    kt_text_line_parse(piece, false, &line, &(struct kt_call_text){0});
    folding->last_size = has_columns(piece, &line) || line.role == KT_LINE_HEADER ? piece.size : 0;
    folding->is_quoted = kt_span_starts(piece, ">");
    folding->line.size = 0;
    kt_put_span(&folding->line, piece);
}

/* Whether the piece goes on with the keys and values of a line that is no message. */
static bool continues_pairs(struct kt_span first, struct kt_span piece)
{
    struct kt_text_line line;
    struct kt_naming naming;
    kt_text_line_parse(first, false, &line, &(struct kt_call_text){0});
    return line.role == KT_LINE_EVENT && kt_name_event(&line, &naming) && !naming.is_self_named &&
           !kt_span_starts(naming.name, "bp") && memchr(line.body.data, '=', line.body.size) &&
           memchr(piece.data, '=', piece.size) && !kt_looks_like_event(piece);
}

/* How many of the lines are mended by being joined so. */
static size_t count_mended(struct folding *folding, struct kt_span lines)
{
    size_t mended = 0;
    for (struct kt_span piece = kt_consume_line(&lines); lines.size;) {
        struct kt_span first = piece;
        bool has_pairs = false;
        begin_line(folding, first);
        while (join_piece(folding, piece = kt_consume_line(&lines)))
            has_pairs |= continues_pairs(first, piece);
        if (folding->line.size > first.size)
            mended += (has_pairs || !is_whole(first)) && is_whole(kt_buffer_since(&folding->line, 0));
    }
    return mended;
}

/* A mail program could have done that only if no line is broken inside a word, and few then fill the width.
 */
static bool looks_folded_at_column(struct kt_span lines, size_t width)
{
    size_t full = 0, inside_word = 0, count = 0;
    for (struct kt_span last = {0}; lines.size; count++) {
        struct kt_span line = kt_consume_line(&lines), word = line, key = kt_consume_token(&word);
        full += last.size == width;
        inside_word += last.size == width && !kt_span_ends(last, " ") && !memchr(key.data, '=', key.size);
        last = line;
    }
    return inside_word && 4 * full >= count;
}

static bool find_folding(struct kt_span lines, struct folding *folding)
{
    size_t others = 0;
    for (struct kt_span rest = lines; rest.size;) {
        struct kt_span text = kt_consume_line(&rest);
        struct kt_text_line line;
        folding->width = KT_MAX(text.size, folding->width);
        kt_text_line_parse(text, false, &line, &(struct kt_call_text){0});
        others += !has_columns(text, &line) && line.role != KT_LINE_LAYOUT;
    }
    if (!others || folding->width < LEAST_WIDTH || folding->width > WIDTH_LIMIT)
        return false;
    size_t at_space = count_mended(folding, lines);
    folding->is_at_column = true;
    size_t at_column = count_mended(folding, lines);
    folding->is_at_column =
        at_column > at_space || (at_column == at_space && looks_folded_at_column(lines, folding->width));
    return at_space || at_column;
}

void kt_undo_folding(struct kt_copy *copy)
{
    struct folding folding = {0};
    struct kt_span piece;
    for (bool has_more = find_folding(copy->lines, &folding) && kt_copy_read_line(copy, &piece); has_more;) {
        begin_line(&folding, piece);
        while ((has_more = kt_copy_read_line(copy, &piece)) && join_piece(&folding, piece))
            continue;
        kt_put_span(&copy->out, kt_buffer_since(&folding.line, 0));
        kt_put(&copy->out, "\n", has_more || !copy->lacks_newline);
        copy->lost_spaces |= !folding.is_at_column;
    }
    kt_copy_fail(copy, folding.line.failed ? kt_no_memory() : NULL);
    kt_buffer_free(&folding.line);
}

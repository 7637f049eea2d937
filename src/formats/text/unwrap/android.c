/* What Android's tools put around the kernel's text: `atrace -z`'s compression, and systrace's page. */
#include "formats/text/unwrap/copy.h"

#include <inttypes.h>
#include <strings.h>

/* What follows atrace's "TRACE:" line, if that is compressed. adb's terminal puts returns before each
 * newline, even in binary data. */
static struct kt_span packed_trace(struct kt_span start, unsigned *added_returns)
{
    struct kt_span rest = kt_span_after(start, "TRACE:");
    for (*added_returns = 0; kt_consume(&rest, "\r");)
        ++*added_returns;
    return kt_consume(&rest, "\n") && kt_packing_of(rest) == KT_PACKING_ZLIB ? rest : (struct kt_span){0};
}

/* False at the end of the compressed data. */
static bool inflate_piece(struct kt_copy *copy, struct kt_unpacker *unpacker, struct kt_span packed)
{
    for (size_t filled = KT_COPY_PIECE; packed.size || filled == KT_COPY_PIECE;) {
        char *to = kt_buffer_reserve(&copy->out, KT_COPY_PIECE);
        if (!to || copy->error)
            return false;
        filled = 0;
        bool was_whole = copy->size + copy->out.size && unpacker->between_streams;
        kt_error *error = kt_unpack_piece(unpacker, KT_PACKING_ZLIB, &packed, to, KT_COPY_PIECE, &filled);
        copy->out.size += filled;
        if (error) {
            if (!was_whole)
                KT_SOURCE_NOTICE(copy->source, KT_DAMAGE, "after %" PRIu64 " unpacked bytes: %s",
                                 copy->size + copy->out.size, kt_error_message(error));
            kt_error_free(error);
            return false;
        }
        if (copy->out.size >= KT_COPY_PIECE)
            kt_copy_flush(copy);
    }
    return true;
}

void kt_undo_atrace(struct kt_copy *copy)
{
    struct kt_unpacker unpacker = {0};
    struct kt_span *rest = &copy->rest;
    unsigned added_returns;
    if (!packed_trace(copy->start, &added_returns).data || !kt_copy_read(copy))
        return;
    *rest = packed_trace(*rest, &added_returns);
    bool goes_on = true;
    while (goes_on) {
        bool has_newline = rest->size && memchr(rest->data, '\n', rest->size);
        if (!has_newline && rest->size <= KT_COPY_PIECE && kt_copy_read(copy))
            continue;
        if (!rest->size)
            break;
        struct kt_span piece = kt_span_cut(rest, '\n');
        for (unsigned i = 0; has_newline && i < added_returns; i++)
            kt_consume_suffix(&piece, "\r");
        goes_on = inflate_piece(copy, &unpacker, piece) &&
                  inflate_piece(copy, &unpacker, (struct kt_span){"\n", has_newline});
    }
    if (goes_on && !copy->error && !unpacker.between_streams)
        KT_SOURCE_NOTICE(copy->source, KT_DAMAGE, "the compressed trace is cut short");
    kt_unpacker_free(&unpacker);
}

static bool is_page(struct kt_span start)
{
    kt_consume(&start, KT_BYTE_ORDER_MARK);
    start = kt_span_trim(start);
    return start.size > 14 &&
           (strncasecmp(start.data, "<!DOCTYPE html", 14) == 0 || strncasecmp(start.data, "<html", 5) == 0);
}

/* Old pages hold a string of JavaScript, each of whose lines ends in \n and a backslash. */
static void copy_string(struct kt_copy *copy)
{
    struct kt_span line;
    for (bool goes_on = true;
         goes_on && kt_copy_read_line(copy, &line) && !kt_span_is(kt_span_trim(line), "</script>");) {
        goes_on = kt_consume_suffix(&line, "\\") || !kt_consume_suffix(&line, "\";");
        kt_consume_suffix(&line, "\\n");
        kt_copy_put_line(copy, line);
    }
}

/* `line` is what follows its tag. */
static void copy_element(struct kt_copy *copy, struct kt_span line)
{
    bool has_started = false;
    do {
        struct kt_span after = kt_span_after(line, "</script>"), trimmed = kt_span_trim(line);
        /* Other elements hold JSON, or lists of processes. */
        if (!has_started && (kt_span_starts(trimmed, "{") || kt_span_starts(trimmed, "[") ||
                             kt_span_is(trimmed, "PROCESS DUMP")))
            return;
        has_started |= trimmed.size > 0;
        if (after.data) {
            copy->lacks_newline = false;
            kt_copy_put_line(copy, kt_span_between(line.data, after.data - strlen("</script>")));
            return;
        }
        kt_copy_put_line(copy, line);
    } while (kt_copy_read_line(copy, &line));
}

void kt_undo_page(struct kt_copy *copy)
{
    struct kt_span line;
    for (bool is_needed = is_page(copy->start); is_needed && kt_copy_read_line(copy, &line);) {
        struct kt_span element = kt_span_after(line, "<script class=\"trace-data\"");
        struct kt_span before = kt_span_trim(kt_span_between(
            line.data, element.data ? element.data - strlen("<script class=\"trace-data\"") : line.data));
        /* The viewer's own script mentions the tag, in a string or a pattern. */
        if (element.data && (!before.size || kt_span_ends(before, ">"))) {
            kt_span_cut(&element, '>');
            copy_element(copy, element);
        } else if (kt_span_ends(line, "linuxPerfData = \"\\")) {
            copy_string(copy);
        }
    }
}

bool kt_is_atrace_or_page(struct kt_span start)
{
    return packed_trace(start, &(unsigned){0}).data || is_page(start);
}

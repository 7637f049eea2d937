#include "formats/text/unwrap.h"

#include "base/io/file.h"
#include "base/text/wide_text.h"
#include "formats/text/parse/consume.h"

#include <inttypes.h>
#include <strings.h>
#include <unistd.h>

#define HARD_SPACE "\xc2\xa0"
#define PIECE_SIZE (256 * KT_KIB)
/* Each step replaces the input: a page can be in UTF-16, for one. */
#define STEP_LIMIT 4

struct unwrapping {
    struct kt_source *source;
    int fd;
    uint64_t size;
    struct kt_buffer in, out;
    bool has_ended;

    bool big_endian;
    struct kt_unpacker unpacker;
    unsigned added_returns; /* adb's terminal puts these before each newline, even in binary data */
    bool has_started;
    enum { OUTSIDE, IN_ELEMENT, IN_STRING } place;
};

/* Takes what it can off `in`, and all of it if `is_last`. */
typedef kt_error *unwrap_step(struct unwrapping *unwrapping, struct kt_span *in, bool is_last);

static kt_error *flush(struct unwrapping *unwrapping)
{
    KT_NEED(!unwrapping->out.failed);
    if (!kt_write_at(unwrapping->fd, unwrapping->size, unwrapping->out.data, unwrapping->out.size))
        return kt_fail_errno("%s: cannot copy it to a temporary file (TMPDIR chooses the folder)",
                             unwrapping->source->input.name);
    unwrapping->size += unwrapping->out.size;
    unwrapping->out.size = 0;
    return NULL;
}

enum utf16 { NOT_UTF16, UTF16_LITTLE, UTF16_BIG };

/* By its mark, or by the zeros between the characters of ASCII. */
static enum utf16 utf16_of(struct kt_span start)
{
    size_t zeros[2] = {0}, size = KT_MIN(start.size, 128) / 2 * 2;
    for (size_t i = 0; i < size; i++)
        zeros[i % 2] += !start.data[i];
    if (kt_span_starts(start, "\xff\xfe") ? !zeros[0] && zeros[1]
                                          : size >= 16 && !zeros[0] && zeros[1] == size / 2)
        return UTF16_LITTLE;
    if (kt_span_starts(start, "\xfe\xff") ? !zeros[1] && zeros[0]
                                          : size >= 16 && !zeros[1] && zeros[0] == size / 2)
        return UTF16_BIG;
    return NOT_UTF16;
}

static kt_error *from_utf16(struct unwrapping *unwrapping, struct kt_span *in, bool is_last)
{
    char *to = kt_buffer_reserve(&unwrapping->out, 2 * in->size);
    KT_NEED(to);
    /* A piece can end within a surrogate pair. */
    while (in->size >= (is_last ? 2 : 4))
        to = kt_write_utf8(to, kt_decode_wide(in, 2, unwrapping->big_endian));
    kt_buffer_commit(&unwrapping->out, to);
    return NULL;
}

static bool has_only_returns(struct kt_span start)
{
    const char *first = memchr(start.data, '\r', start.size);
    return first && !memchr(start.data, '\n', start.size) && !memchr(start.data, '\0', start.size) &&
           memrchr(start.data, '\r', start.size) != first;
}

static kt_error *from_returns(struct unwrapping *unwrapping, struct kt_span *in, bool is_last)
{
    (void)is_last;
    for (; in->size; kt_advance(in, 1))
        kt_put_char(&unwrapping->out, (char)(in->data[0] == '\r' ? '\n' : in->data[0]));
    return NULL;
}

/* HTML mail keeps a run of spaces by making some of them no-break spaces. */
static bool has_hard_spaces(struct kt_span start)
{
    return !memchr(start.data, '\0', start.size) &&
           (kt_span_after(start, HARD_SPACE " ").data || kt_span_after(start, HARD_SPACE HARD_SPACE).data);
}

static kt_error *from_hard_spaces(struct unwrapping *unwrapping, struct kt_span *in, bool is_last)
{
    while (in->size > !is_last) {
        bool is_hard = kt_span_starts(*in, HARD_SPACE);
        kt_put_char(&unwrapping->out, (char)(is_hard ? ' ' : in->data[0]));
        kt_advance(in, is_hard ? 2 : 1);
    }
    return NULL;
}

/* What follows atrace's "TRACE:" line, if that is compressed. */
static struct kt_span packed_trace(struct kt_span start, unsigned *added_returns)
{
    struct kt_span rest = kt_span_after(start, "TRACE:");
    for (*added_returns = 0; kt_consume(&rest, "\r");)
        ++*added_returns;
    return kt_consume(&rest, "\n") && kt_packing_of(rest) == KT_PACKING_ZLIB ? rest : (struct kt_span){0};
}

static kt_error *inflate_piece(struct unwrapping *unwrapping, struct kt_span packed)
{
    for (size_t filled = PIECE_SIZE; (packed.size || filled == PIECE_SIZE) && !unwrapping->has_ended;) {
        char *to = kt_buffer_reserve(&unwrapping->out, PIECE_SIZE);
        KT_NEED(to);
        filled = 0;
        bool was_whole = unwrapping->size + unwrapping->out.size && unwrapping->unpacker.between_streams;
        kt_error *error =
            kt_unpack_piece(&unwrapping->unpacker, KT_PACKING_ZLIB, &packed, to, PIECE_SIZE, &filled);
        unwrapping->out.size += filled;
        if (error && !was_whole)
            KT_SOURCE_NOTICE(unwrapping->source, KT_DAMAGE, "after %" PRIu64 " unpacked bytes: %s",
                             unwrapping->size + unwrapping->out.size, kt_error_message(error));
        unwrapping->has_ended = error;
        kt_error_free(error);
        if (unwrapping->out.size >= PIECE_SIZE)
            KT_TRY(flush(unwrapping));
    }
    return NULL;
}

static kt_error *from_atrace(struct unwrapping *unwrapping, struct kt_span *in, bool is_last)
{
    if (!unwrapping->has_started)
        *in = packed_trace(*in, &unwrapping->added_returns);
    unwrapping->has_started = true;
    while (in->size && (is_last || in->size > PIECE_SIZE || memchr(in->data, '\n', in->size))) {
        const char *end = in->data + in->size;
        struct kt_span piece = kt_span_cut(in, '\n');
        bool has_newline = piece.data + piece.size < end;
        for (unsigned i = 0; has_newline && i < unwrapping->added_returns; i++)
            kt_consume_suffix(&piece, "\r");
        KT_TRY(inflate_piece(unwrapping, piece));
        KT_TRY(inflate_piece(unwrapping, (struct kt_span){"\n", has_newline}));
    }
    if (is_last && !unwrapping->has_ended && !unwrapping->unpacker.between_streams)
        KT_SOURCE_NOTICE(unwrapping->source, KT_DAMAGE, "the compressed trace is cut short");
    return NULL;
}

static bool is_page(struct kt_span start)
{
    kt_consume(&start, "\xef\xbb\xbf");
    while (kt_consume_spaces(&start) || kt_consume(&start, "\r") || kt_consume(&start, "\n"))
        continue;
    return start.size > 14 &&
           (strncasecmp(start.data, "<!DOCTYPE html", 14) == 0 || strncasecmp(start.data, "<html", 5) == 0);
}

/* Old pages hold a string of JavaScript, each of whose lines ends in \n and a backslash. */
static void put_string_line(struct unwrapping *unwrapping, struct kt_span line)
{
    if (!kt_consume_suffix(&line, "\\") && kt_consume_suffix(&line, "\";"))
        unwrapping->place = OUTSIDE;
    kt_consume_suffix(&line, "\\n");
    kt_put_span(&unwrapping->out, line);
}

static void put_page_line(struct unwrapping *unwrapping, struct kt_span line)
{
    if (unwrapping->place == OUTSIDE) {
        struct kt_span element = kt_span_after(line, "<script class=\"trace-data\"");
        unwrapping->has_started = false;
        if (!element.data) {
            unwrapping->place = kt_span_ends(line, "linuxPerfData = \"\\") ? IN_STRING : OUTSIDE;
            return;
        }
        unwrapping->place = IN_ELEMENT;
        kt_span_cut(&element, '>');
        line = element;
    }
    struct kt_span after = kt_span_after(line, "</script>"), trimmed = kt_span_trim(line);
    if (after.data)
        line = kt_span_between(line.data, after.data - strlen("</script>"));
    /* Other elements hold JSON, or lists of processes. */
    if (!unwrapping->has_started && (kt_span_starts(trimmed, "{") || kt_span_starts(trimmed, "[") ||
                                     kt_span_is(trimmed, "PROCESS DUMP"))) {
        unwrapping->place = OUTSIDE;
        return;
    }
    unwrapping->has_started |= trimmed.size > 0;
    if (unwrapping->place == IN_STRING)
        put_string_line(unwrapping, line);
    else
        kt_put_span(&unwrapping->out, line);
    kt_put_char(&unwrapping->out, '\n');
    unwrapping->place = after.data ? OUTSIDE : unwrapping->place;
}

static kt_error *from_page(struct unwrapping *unwrapping, struct kt_span *in, bool is_last)
{
    while (in->size && (is_last || in->size > PIECE_SIZE || memchr(in->data, '\n', in->size)))
        put_page_line(unwrapping, kt_consume_line(in));
    return NULL;
}

static unwrap_step *step_for(struct kt_span start)
{
    unsigned added_returns;
    return utf16_of(start)                            ? from_utf16
           : packed_trace(start, &added_returns).data ? from_atrace
           : has_only_returns(start)                  ? from_returns
           : has_hard_spaces(start)                   ? from_hard_spaces
           : is_page(start)                           ? from_page
                                                      : NULL;
}

bool kt_text_is_wrapped(struct kt_span start)
{
    return step_for(start);
}

static kt_error *convert(struct unwrapping *unwrapping, unwrap_step *step)
{
    const struct kt_input *input = &unwrapping->source->input;
    struct kt_buffer *in = &unwrapping->in;
    KT_TRY(kt_scratch_or_memory_file(&unwrapping->fd));
    in->size = 0;
    for (uint64_t offset = 0; offset < input->size && !unwrapping->has_ended; offset += PIECE_SIZE) {
        KT_TRY(kt_input_read(input, offset, PIECE_SIZE, in));
        struct kt_span rest = kt_buffer_since(in, 0);
        KT_TRY(step(unwrapping, &rest, offset + PIECE_SIZE >= input->size));
        memmove(in->data, rest.data, rest.size);
        in->size = rest.size;
        KT_TRY(flush(unwrapping));
    }
    return NULL;
}

static kt_error *unwrap_once(struct unwrapping *unwrapping, bool *was_wrapped)
{
    struct kt_input *input = &unwrapping->source->input;
    KT_TRY(kt_input_read(input, 0, KT_INPUT_START_SIZE, &unwrapping->in));
    struct kt_span start = kt_buffer_since(&unwrapping->in, 0);
    unwrap_step *step = step_for(start);
    if (!(*was_wrapped = step))
        return NULL;
    unwrapping->big_endian = utf16_of(start) == UTF16_BIG;
    KT_TRY(convert(unwrapping, step));
    kt_input_replace(input, unwrapping->fd, unwrapping->size);
    unwrapping->fd = -1;
    return NULL;
}

kt_error *kt_text_unwrap(struct kt_source *source)
{
    kt_error *error = NULL;
    bool was_wrapped = true;
    for (int i = 0; i < STEP_LIMIT && was_wrapped && !error; i++) {
        struct unwrapping unwrapping = {.source = source, .fd = -1};
        error = unwrap_once(&unwrapping, &was_wrapped);
        if (unwrapping.fd >= 0)
            close(unwrapping.fd);
        kt_buffer_free(&unwrapping.in);
        kt_buffer_free(&unwrapping.out);
        kt_unpacker_free(&unwrapping.unpacker);
    }
    return error;
}

#include "formats/ftrace/ring/page_explain.h"

#include "base/text/digits.h"
#include "base/text/escape.h"
#include "model/clock.h"

#include <inttypes.h>
#include <stdio.h>

#define BYTES_SHOWN 8
#define RANGE_WIDTH 13
#define MEANING_COLUMN (RANGE_WIDTH + 3 * BYTES_SHOWN + 5)

struct explaining {
    const struct kt_stream *stream;
    const struct kt_ftrace *ftrace;
    struct kt_span bytes;
    struct kt_scratch *scratch;
    struct kt_buffer *out;
    uint64_t time;
    unsigned events;
    bool is_damaged;
};

/* A run of a payload's bytes: a field, or what a __data_loc field points at. */
struct piece {
    size_t start, size;
    const kt_field *field;
    bool is_pointed_at;
};

/* Starts a row, up to where its meaning goes. */
static void begin_row(struct explaining *page, size_t start, size_t size)
{
    struct kt_buffer *out = page->out;
    size_t line = out->size, present = start < page->bytes.size ? KT_MIN(size, page->bytes.size - start) : 0;
    kt_put_format(out, size > 1 ? "%5zu-%zu" : "%5zu", start, start + size - 1);
    kt_put_repeated(out, ' ', KT_MAX(1, RANGE_WIDTH - (ptrdiff_t)(out->size - line)));
    if (present)
        kt_put_hex_bytes(out, page->bytes.data + start, KT_MIN(present, BYTES_SHOWN), ' ');
    kt_put_text(out, present > BYTES_SHOWN ? " ..." : "");
    kt_put_repeated(out, ' ', KT_MAX(1, MEANING_COLUMN - (ptrdiff_t)(out->size - line)));
}

KT_PRINTF(4, 5)
static void put_row(struct explaining *page, size_t start, size_t size, const char *format, ...)
{
    if (size)
        begin_row(page, start, size);
    else
        kt_put_repeated(page->out, ' ', MEANING_COLUMN);
    va_list arguments;
    va_start(arguments, format);
    kt_put_vformat(page->out, format, arguments);
    va_end(arguments);
    kt_put_char(page->out, '\n');
}

#define PUT_NOTE(page, ...) put_row(page, 0, 0, __VA_ARGS__)

static const char *unit(const struct explaining *page)
{
    return page->stream->counts_ticks ? "ticks" : "ns";
}

static void put_time(struct explaining *page)
{
    kt_put_format(page->out, "%" PRIu64, page->time);
    if (!page->stream->counts_ticks && page->time <= INT64_MAX) {
        kt_put_text(page->out, " (");
        kt_put_time(page->out, (int64_t)page->time, false);
        kt_put_text(page->out, " s)");
    }
    kt_put_char(page->out, '\n');
}

static void put_header(struct explaining *page, const struct kt_page_header *header)
{
    begin_row(page, 0, 8);
    kt_put_text(page->out, "page time ");
    put_time(page);
    put_row(page, 8, page->ftrace->long_size, "commit: %zu bytes of data", header->size);
    if (header->flags & KT_EVENTS_LOST)
        PUT_NOTE(page, "  bit 31 is set: events were lost before this page");
    if (header->flags & KT_LOST_COUNT_STORED)
        PUT_NOTE(page, "  bit 30 is set: the count of lost events follows the data");
    if (page->ftrace->long_size == 8 && kt_load64(page->bytes.data + 8, page->ftrace->big_endian) >> 32)
        PUT_NOTE(page, "  the upper half means nothing: the flags were sign-extended");
}

static void put_value(struct explaining *page, const kt_event *event, const kt_field *field)
{
    struct kt_buffer *out = page->out;
    kt_value value = kt_event_value(event, field);
    if (value.kind == KT_SIGNED) {
        kt_put_signed(out, value.as.i);
    } else if (value.kind == KT_UNSIGNED) {
        kt_put_format(out, value.as.u > UINT32_MAX ? "%" PRIu64 " (0x%" PRIx64 ")" : "%" PRIu64, value.as.u,
                      value.as.u);
    } else if (value.kind == KT_STRING) {
        kt_put_char(out, '"');
        kt_put_one_line(out, (struct kt_span){value.data, value.size});
        kt_put_char(out, '"');
    } else if (value.kind == KT_ARRAY) {
        kt_put_char(out, '{');
        for (size_t i = 0; i < value.count; i++)
            kt_put_format(out, "%s0x%" PRIx64, i ? ", " : "",
                          kt_narrow(kt_value_item(&value, i).as.u, field->item_size, false));
        kt_put_char(out, '}');
    } else {
        kt_put_hex_bytes(out, value.data, value.size, ' ');
    }
}

static void put_piece(struct explaining *page, const kt_event *event, const struct piece *piece)
{
    const kt_field *field = piece->field;
    struct kt_buffer *out = page->out;
    bool is_pointer =
        !piece->is_pointed_at && (field->placement == KT_LOCATED || field->placement == KT_LOCATED_NEAR);
    struct kt_span bytes = kt_field_bytes(field, event->payload);
    begin_row(page, (size_t)(event->payload.data - page->bytes.data) + piece->start, piece->size);
    kt_put_text(out, "  ");
    kt_put_one_line(out, kt_span_of(field->name));
    if (piece->start + piece->size > event->payload.size) {
        kt_put_text(out, ": cut short");
    } else if (is_pointer && bytes.data) {
        kt_put_format(out, ": %zu bytes at byte %td", bytes.size, bytes.data - page->bytes.data);
    } else if (is_pointer) {
        kt_put_text(out, ": it points past the end of these bytes");
    } else {
        kt_put_text(out, " = ");
        put_value(page, event, field);
    }
    kt_put_char(out, '\n');
}

static int compare_pieces(const void *a, const void *b)
{
    const struct piece *x = a, *y = b;
    return x->start != y->start ? KT_COMPARE(x->start, y->start) : KT_COMPARE(x->field, y->field);
}

static size_t find_pieces(const kt_event *event, struct piece *pieces)
{
    const kt_type *type = event->type;
    size_t count = 0;
    for (size_t i = 0; i < (type->is_stand_in ? type->common_count : type->field_count); i++) {
        const kt_field *field = &type->fields[i];
        struct kt_span bytes = kt_field_bytes(field, event->payload);
        size_t size = field->placement == KT_TO_END ? bytes.size : field->size;
        if (size && field->offset < event->payload.size)
            pieces[count++] = (struct piece){field->offset, size, field, false};
        if (bytes.size && (field->placement == KT_LOCATED || field->placement == KT_LOCATED_NEAR))
            pieces[count++] =
                (struct piece){(size_t)(bytes.data - event->payload.data), bytes.size, field, true};
    }
    qsort(pieces, count, sizeof(*pieces), compare_pieces);
    return count;
}

static kt_error *put_fields(struct explaining *page, const kt_event *event)
{
    struct piece *pieces = calloc(2 * event->type->field_count + 1, sizeof(*pieces));
    KT_NEED(pieces);
    size_t count = find_pieces(event, pieces), base = (size_t)(event->payload.data - page->bytes.data),
           done = 0;
    for (size_t i = 0; i <= count; i++) {
        size_t start = i < count ? pieces[i].start : event->payload.size;
        if (start > done)
            put_row(page, base + done, start - done,
                    event->type->is_stand_in ? "  %zu bytes of fields" : "  %zu bytes of padding",
                    start - done);
        if (i < count) {
            put_piece(page, event, &pieces[i]);
            done = KT_MAX(done, start + pieces[i].size);
        }
    }
    free(pieces);
    return NULL;
}

static void put_text(struct explaining *page, const kt_event *event)
{
    struct kt_buffer *text = &page->scratch->text;
    text->size = 0;
    kt_event_put_text(event, text);
    kt_put_repeated(page->out, ' ', MEANING_COLUMN);
    kt_put_text(page->out, "  it prints as: ");
    kt_put_one_line(page->out, kt_span_trim(kt_buffer_since(text, 0)));
    kt_put_char(page->out, '\n');
}

static kt_error *put_event(struct explaining *page, size_t at, const struct kt_record *record)
{
    const struct kt_ftrace *ftrace = page->ftrace;
    size_t start = at + kt_record_header_size(record), size = (size_t)record->size - (start - at);
    kt_event event = {
        .stream = page->stream, .scratch = page->scratch, .payload = kt_span_from(page->bytes, start)};
    event.payload.size = KT_MIN(event.payload.size, size);
    bool has_id = event.payload.size >= ftrace->type_at + 2;
    uint16_t id = has_id ? kt_load16(event.payload.data + ftrace->type_at, ftrace->big_endian) : 0;
    event.type = kt_ftrace_type_of(ftrace, id);
    KT_NEED(kt_type_load(event.type));

    begin_row(page, at, 4);
    kt_put_format(page->out, "record %u: a %zu-byte ", ++page->events, size);
    kt_put_one_line(page->out, kt_span_of(event.type->is_stand_in ? "event" : event.type->name));
    kt_put_format(page->out, " (type_len %u), %u %s later\n", record->kind, record->delta, unit(page));
    kt_put_repeated(page->out, ' ', MEANING_COLUMN);
    kt_put_text(page->out, "  time ");
    put_time(page);
    if (has_id && event.type->is_stand_in)
        PUT_NOTE(page, "  there is no format for id %u", id);
    if (record->kind == KT_LONG_RECORD)
        put_row(page, at + 4, 4, "  its length, with this word: %u", record->extra);
    KT_TRY(put_fields(page, &event));
    uint32_t least_size = ((const struct kt_ftrace_type *)event.type->format_data)->least_size;
    if (size < least_size) {
        PUT_NOTE(page, "  damaged: its format needs %u bytes", least_size);
        page->is_damaged = true;
    } else if (event.payload.size == size && !event.type->is_stand_in) {
        put_text(page, &event);
    }
    return NULL;
}

static void put_other_record(struct explaining *page, size_t at, const struct kt_record *record,
                             uint64_t before)
{
    begin_row(page, at, (size_t)record->size);
    if (record->kind == KT_PADDING && !record->delta) {
        kt_put_text(page->out, "padding (type_len 29, no delta): the rest of the data is unused\n");
        return;
    }
    if (record->kind == KT_TIME_STAMP)
        kt_put_text(page->out, "time stamp (type_len 31)\n");
    else
        kt_put_format(page->out, "%s (type_len %u), %" PRIu64 " %s later\n",
                      record->kind == KT_PADDING ? "a discarded event, or filler" : "time extend",
                      record->kind, page->time - before, unit(page));
    kt_put_repeated(page->out, ' ', MEANING_COLUMN);
    kt_put_text(page->out, "  time ");
    put_time(page);
}

/* Returns where it stopped in `*at`. */
static kt_error *put_records(struct explaining *page, size_t *at, size_t end)
{
    while (*at < end && *at + 4 <= page->bytes.size) {
        char words[8] = {0};
        memcpy(words, page->bytes.data + *at, KT_MIN(sizeof(words), page->bytes.size - *at));
        struct kt_record record = kt_record_at(words, end - *at, page->ftrace->big_endian);
        bool is_short = record.kind != KT_LONG_RECORD && record.kind <= KT_LONGEST_SHORT_RECORD;
        if (!is_short && *at + 8 > page->bytes.size && *at + 8 <= end)
            return NULL;
        if (record.size > end - *at ||
            (record.kind == KT_LONG_RECORD && record.size < 8 + page->ftrace->common_size)) {
            put_row(page, *at, end - *at,
                    "damaged: no record can have %" PRIu64 " bytes here, so these are unreadable",
                    record.size);
            page->is_damaged = true;
            *at = end;
            return NULL;
        }
        uint64_t before = page->time;
        page->time = kt_time_after(&record, before);
        if (record.kind < KT_PADDING)
            KT_TRY(put_event(page, *at, &record));
        else
            put_other_record(page, *at, &record, before);
        *at += (size_t)record.size;
    }
    return NULL;
}

static void put_tail(struct explaining *page, const struct kt_page_header *header, size_t at)
{
    size_t present = page->bytes.size, word = page->ftrace->long_size, end = header->start + header->size;
    if (at < end || at > present) {
        if (at < present)
            put_row(page, at, present - at, "the start of a record");
        kt_put_format(page->out,
                      "The dump ends here, after %zu bytes; the page's data goes on to byte %zu.\n", present,
                      end - 1);
        return;
    }
    if ((header->flags & KT_LOST_COUNT_STORED) && at + word <= present) {
        put_row(page, at, word, "%" PRIu64 " events were lost before this page",
                kt_load(page->bytes.data + at, word, page->ftrace->big_endian));
        at += word;
    }
    if (at < present)
        put_row(page, at, present - at, "%zu unused bytes", present - at);
}

kt_error *kt_explain_page(const struct kt_stream *stream, struct kt_span bytes, uint32_t page_size,
                          struct kt_scratch *scratch, struct kt_buffer *out, bool *is_damaged)
{
    const struct kt_ftrace *ftrace = kt_ftrace_of(stream->source);
    struct explaining page = {stream, ftrace, bytes, scratch, out, 0, 0, false};
    struct kt_page_header header = kt_page_header_at(bytes.data, kt_ftrace_layout(ftrace));
    page.time = header.time;
    kt_put_format(out, "%-*s%-*sMeaning\n", RANGE_WIDTH, "Bytes", MEANING_COLUMN - RANGE_WIDTH, "Content");
    put_header(&page, &header);
    size_t at = header.start;
    if (header.size > page_size - header.start) {
        PUT_NOTE(&page, "  damaged: a page of %u bytes has room for %zu", page_size,
                 page_size - header.start);
        page.is_damaged = true;
    } else {
        KT_TRY(put_records(&page, &at, header.start + header.size));
        put_tail(&page, &header, at);
    }
    *is_damaged |= page.is_damaged;
    KT_NEED(!out->failed && !kt_scratch_failed(scratch));
    return NULL;
}

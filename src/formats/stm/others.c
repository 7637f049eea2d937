/* The messages of other masters and channels: a console, a heartbeat, programs, firmware. */
#include "base/text/digits.h"
#include "base/text/escape.h"
#include "formats/stm/records.h"
#include "model/clock.h"

#define PIECE_SIZE (64 * KT_KIB)

struct listing {
    const struct kt_stm_capture *capture;
    struct kt_buffer text;
    kt_report_sink *take;
    void *data;
};

static bool is_text(struct kt_span bytes)
{
    for (size_t i = 0; i < bytes.size; i++)
        if ((bytes.data[i] < ' ' || bytes.data[i] > '~') && !kt_is_space(bytes.data[i]))
            return false;
    return bytes.size;
}

static kt_error *flush(struct listing *listing)
{
    KT_NEED(!listing->text.failed);
    kt_error *error = listing->take(kt_buffer_since(&listing->text, 0), listing->data);
    listing->text.size = 0;
    return error;
}

static kt_error *list_message(const struct kt_stm_message *message, void *data)
{
    struct listing *listing = data;
    const struct kt_stm_capture *capture = listing->capture;
    struct kt_buffer *out = &listing->text;
    struct kt_framed framed;
    if (message->sender < capture->senders.count && capture->senders.items[message->sender].is_ftrace)
        return NULL;
    bool is_framed = kt_unframe(KT_FRAMING_SYS_T, message->bytes, capture->source->big_endian, &framed) &&
                     framed.payload.data;
    struct kt_span payload = is_framed ? framed.payload : message->bytes, text = payload;
    while (text.size && (!text.data[text.size - 1] || text.data[text.size - 1] == '\n'))
        text.size--;
    kt_put_time(out, kt_stm_capture_time(capture, message->time),
                capture->source->buffers.items[0].counts_ticks);
    kt_put_format(out, " master %u channel %u: ", message->master, message->channel);
    if (is_text(text) && text.size + 2 >= payload.size) {
        kt_put_char(out, '"');
        kt_put_one_line(out, text);
        kt_put_char(out, '"');
    } else {
        kt_put_hex_bytes(out, payload.data, payload.size, ' ');
    }
    kt_put_char(out, '\n');
    return out->size < PIECE_SIZE ? NULL : flush(listing);
}

kt_error *kt_stm_list_others(const struct kt_stm_capture *capture, kt_report_sink *take, void *data)
{
    struct listing listing = {.capture = capture, .take = take, .data = data};
    struct kt_message_reader reader = {
        .big_endian = capture->source->big_endian, .parse_message = list_message, .data = &listing};
    kt_error *error = kt_stm_read_messages(&capture->stream, &reader, &(struct kt_stp_findings){0});
    if (!error)
        error = flush(&listing);
    kt_buffer_free(&listing.text);
    return error;
}

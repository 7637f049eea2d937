#include "formats/tracedat/page_encoder.h"

enum { LONGEST_SHORT_RECORD = 28, TIME_EXTEND = 30, TIME_STAMP = 31 };

#define DELTA_BITS 27
#define DELTA_MASK ((1U << DELTA_BITS) - 1)
#define STAMP_BITS 59
#define EVENTS_LOST (1U << 31)
#define LOST_COUNT_STORED (1U << 30)
#define TIME_RECORD_SIZE 8

static uint32_t header_size(const struct kt_page_encoder *encoder)
{
    return 8 + encoder->long_size;
}

static size_t padded(size_t size)
{
    return (size + 3) & ~(size_t)3;
}

uint32_t kt_page_size_for(const struct kt_page_encoder *encoder, size_t payload_size)
{
    uint32_t size = encoder->page_size;
    while (header_size(encoder) + 8 + padded(payload_size) > size)
        size *= 2;
    return size;
}

kt_error *kt_page_begin(struct kt_page_encoder *encoder, int64_t time)
{
    char *page = kt_buffer_reserve(&encoder->pages, encoder->page_size);
    KT_NEED(page);
    memset(page, 0, header_size(encoder));
    kt_dat_store(page, (uint64_t)time, 8, encoder->big_endian);
    encoder->used = header_size(encoder);
    encoder->room = encoder->page_size;
    encoder->time = time;
    encoder->follows_loss = false;
    return NULL;
}

kt_error *kt_page_begin_after_loss(struct kt_page_encoder *encoder, int64_t time, int64_t lost)
{
    KT_TRY(kt_page_begin(encoder, time));
    encoder->follows_loss = true;
    encoder->lost = encoder->long_size == 4 && lost > UINT32_MAX ? -1 : lost;
    encoder->room -= encoder->lost >= 0 ? encoder->long_size : 0;
    return NULL;
}

void kt_page_end(struct kt_page_encoder *encoder)
{
    if (!encoder->room)
        return;
    char *page = encoder->pages.data + encoder->pages.size;
    uint32_t commit = encoder->used - header_size(encoder);
    memset(page + encoder->used, 0, encoder->page_size - encoder->used);
    commit |= encoder->follows_loss ? EVENTS_LOST : 0;
    if (encoder->follows_loss && encoder->lost >= 0) {
        commit |= LOST_COUNT_STORED;
        kt_dat_store(page + encoder->used, (uint64_t)encoder->lost, encoder->long_size, encoder->big_endian);
    }
    kt_dat_store(page + 8, commit, encoder->long_size, encoder->big_endian);
    encoder->pages.size += encoder->page_size;
    encoder->used = encoder->room = 0;
}

KT_HOT_INLINE char *write_word(const struct kt_page_encoder *encoder, char *at, uint32_t word)
{
    kt_dat_store(at, word, 4, encoder->big_endian);
    return at + 4;
}

KT_HOT_INLINE char *write_head(const struct kt_page_encoder *encoder, char *at, uint32_t kind, uint32_t delta)
{
    return write_word(encoder, at, encoder->big_endian ? kind << DELTA_BITS | delta : delta << 5 | kind);
}

static char *write_time(const struct kt_page_encoder *encoder, char *at, uint32_t kind, uint64_t time)
{
    return write_word(encoder, write_head(encoder, at, kind, time & DELTA_MASK),
                      (uint32_t)(time >> DELTA_BITS));
}

/* Appends the records that bring the page's time to `time`. False if they cannot, or leave too little room.
 */
static bool move_time(struct kt_page_encoder *encoder, int64_t time, bool marks_loss, size_t needed)
{
    uint64_t delta = (uint64_t)time - (uint64_t)encoder->time;
    bool extends = delta >> STAMP_BITS == 0;
    size_t size = TIME_RECORD_SIZE * (marks_loss ? 2U : 1U);
    /* A stamp takes its top bits from the time before it. */
    if ((!extends && (uint64_t)(time | encoder->time) >> STAMP_BITS) ||
        encoder->used + size + needed > encoder->room)
        return false;
    char *at = encoder->pages.data + encoder->pages.size + encoder->used;
    /* An empty extension at the start of a page tells our reader that the loss has the page's time. */
    if (marks_loss)
        at = write_time(encoder, at, TIME_EXTEND, 0);
    write_time(encoder, at, extends ? TIME_EXTEND : TIME_STAMP, extends ? delta : (uint64_t)time);
    encoder->used += (uint32_t)size;
    return true;
}

char *kt_page_add_event(struct kt_page_encoder *encoder, int64_t time, struct kt_span payload)
{
    size_t size = padded(payload.size);
    bool is_short = size <= 4 * (size_t)LONGEST_SHORT_RECORD;
    size_t needed = size + (is_short ? 4 : 8);
    uint64_t delta = (uint64_t)time - (uint64_t)encoder->time;
    bool marks_loss = encoder->follows_loss && delta && encoder->used == header_size(encoder);
    if (KT_UNLIKELY(encoder->used + needed > encoder->room))
        return NULL;
    if (KT_UNLIKELY(delta > DELTA_MASK || marks_loss)) {
        if (!move_time(encoder, time, marks_loss, needed))
            return NULL;
        delta = 0;
    }
    char *at = encoder->pages.data + encoder->pages.size + encoder->used;
    at = write_head(encoder, at, is_short ? (uint32_t)size / 4 : 0, (uint32_t)delta);
    if (!is_short)
        at = write_word(encoder, at, (uint32_t)size + 4);
    memset(at + size - 4, 0, 4);
    encoder->used += (uint32_t)needed;
    encoder->time = time;
    return memcpy(at, payload.data, payload.size);
}

#include "formats/tracedat/writer/page_encoder.h"

#define DELTA_MASK ((1U << KT_DELTA_BITS) - 1)
#define TIME_RECORD_SIZE 8

static size_t padded(size_t size)
{
    return (size + 3) & ~(size_t)3;
}

uint32_t kt_page_size_for(const struct kt_page_encoder *encoder, size_t payload_size)
{
    uint32_t size = encoder->page_size;
    while (kt_page_header_size(encoder->layout) + 8 + padded(payload_size) > size)
        size *= 2;
    return size;
}

kt_error *kt_page_begin(struct kt_page_encoder *encoder, int64_t time)
{
    char *page = kt_buffer_reserve(&encoder->pages, encoder->page_size);
    KT_NEED(page);
    memset(page, 0, kt_page_header_size(encoder->layout));
    kt_store(page, (uint64_t)time, 8, encoder->layout.big_endian);
    encoder->used = kt_page_header_size(encoder->layout);
    encoder->room = encoder->page_size;
    encoder->time = time;
    encoder->follows_loss = encoder->notes_loss_time = false;
    return NULL;
}

kt_error *kt_page_begin_after_loss(struct kt_page_encoder *encoder, int64_t time, int64_t lost)
{
    KT_TRY(kt_page_begin(encoder, time));
    encoder->follows_loss = true;
    encoder->lost = encoder->layout.long_size == 4 && lost > UINT32_MAX ? -1 : lost;
    encoder->loss_time = time;
    encoder->room -= encoder->layout.long_size + KT_LOSS_NOTE_SIZE;
    return NULL;
}

void kt_page_end(struct kt_page_encoder *encoder)
{
    if (!encoder->room)
        return;
    char *page = encoder->pages.data + encoder->pages.size;
    uint64_t commit = encoder->used - kt_page_header_size(encoder->layout);
    memset(page + encoder->used, 0, encoder->page_size - encoder->used);
    commit |= encoder->follows_loss ? KT_EVENTS_LOST : 0;
    if (encoder->follows_loss && encoder->lost >= 0) {
        commit |= KT_LOST_COUNT_STORED;
        kt_store(page + encoder->used, (uint64_t)encoder->lost, encoder->layout.long_size,
                 encoder->layout.big_endian);
    }
    if (encoder->follows_loss && encoder->notes_loss_time)
        kt_store(mempcpy(page + encoder->page_size - KT_LOSS_NOTE_SIZE, KT_LOSS_TAG, strlen(KT_LOSS_TAG)),
                 (uint64_t)encoder->loss_time, 8, encoder->layout.big_endian);
    kt_store(page + 8, commit, encoder->layout.long_size, encoder->layout.big_endian);
    encoder->pages.size += encoder->page_size;
    encoder->used = encoder->room = 0;
}

KT_HOT_INLINE char *write_word(const struct kt_page_encoder *encoder, char *at, uint32_t word)
{
    kt_store(at, word, 4, encoder->layout.big_endian);
    return at + 4;
}

KT_HOT_INLINE char *write_head(const struct kt_page_encoder *encoder, char *at, uint32_t kind, uint32_t delta)
{
    return write_word(encoder, at,
                      encoder->layout.big_endian ? kind << KT_DELTA_BITS | delta : delta << 5 | kind);
}

/* Appends a record that brings the page's time to `time`. False if none can, or it leaves too little room. */
static bool move_time(struct kt_page_encoder *encoder, int64_t time, size_t needed)
{
    uint64_t delta = (uint64_t)time - (uint64_t)encoder->time;
    bool extends = delta >> KT_STAMP_BITS == 0;
    /* A stamp takes its top bits from the time before it. */
    if ((!extends && (uint64_t)(time | encoder->time) >> KT_STAMP_BITS) ||
        encoder->used + TIME_RECORD_SIZE + needed > encoder->room)
        return false;
    uint64_t wide = extends ? delta : (uint64_t)time;
    char *at = encoder->pages.data + encoder->pages.size + encoder->used;
    at = write_head(encoder, at, extends ? KT_TIME_EXTEND : KT_TIME_STAMP, wide & DELTA_MASK);
    write_word(encoder, at, (uint32_t)(wide >> KT_DELTA_BITS));
    encoder->used += TIME_RECORD_SIZE;
    return true;
}

/* trace-cmd shows a loss only if an event is the first record of its page. */
static void start_page_at(struct kt_page_encoder *encoder, int64_t time)
{
    kt_store(encoder->pages.data + encoder->pages.size, (uint64_t)time, 8, encoder->layout.big_endian);
    encoder->notes_loss_time = time != encoder->time;
    encoder->time = time;
}

char *kt_page_add_event(struct kt_page_encoder *encoder, int64_t time, struct kt_span payload)
{
    size_t size = padded(payload.size);
    bool is_short = size <= 4 * (size_t)KT_LONGEST_SHORT_RECORD;
    size_t needed = size + (is_short ? 4 : 8);
    if (KT_UNLIKELY(encoder->used + needed > encoder->room))
        return NULL;
    if (KT_UNLIKELY(encoder->used == kt_page_header_size(encoder->layout)))
        start_page_at(encoder, time);
    uint64_t delta = (uint64_t)time - (uint64_t)encoder->time;
    if (KT_UNLIKELY(delta > DELTA_MASK)) {
        if (!move_time(encoder, time, needed))
            return NULL;
        delta = 0;
    }
    char *at = encoder->pages.data + encoder->pages.size + encoder->used;
    at = write_head(encoder, at, is_short ? (uint32_t)size / 4 : 0, (uint32_t)delta);
    if (!is_short)
        at = write_word(encoder, at, (uint32_t)size + 4);
    memset(at + size - 4, 0, 4);
    encoder->used += needed;
    encoder->time = time;
    return memcpy(at, payload.data, payload.size);
}

/* The bits of a ring-buffer page and of its records. docs/ring-buffer.md explains them. */
#ifndef KT_FTRACE_RING_PAGE_LAYOUT_H
#define KT_FTRACE_RING_PAGE_LAYOUT_H

#include "base/util.h"

/* A record's kind is the kernel's type_len. Up to KT_LONGEST_SHORT_RECORD it counts the payload's words. */
enum { KT_LONG_RECORD = 0, KT_LONGEST_SHORT_RECORD = 28, KT_PADDING, KT_TIME_EXTEND, KT_TIME_STAMP };

#define KT_DELTA_BITS 27
#define KT_STAMP_BITS 59
#define KT_EVENTS_LOST (1U << 31)
#define KT_LOST_COUNT_STORED (1U << 30)
/*
 * No kernel writes this. A piece of a trace may lack the event that followed a loss, and then ends the page,
 * past its data, with this tag and the loss's time.
 */
#define KT_LOSS_TAG "lost at:"
#define KT_LOSS_NOTE_SIZE 16

struct kt_page_layout {
    bool big_endian;
    unsigned long_size;
};

struct kt_page_header {
    uint64_t time;
    uint32_t flags;
    size_t start, size; /* of the data */
};

struct kt_record {
    uint32_t kind, delta;
    uint32_t extra; /* the second word, for the kinds that have one */
    uint64_t size;  /* the whole record's; it may exceed what is left */
};

static inline size_t kt_page_header_size(struct kt_page_layout layout)
{
    return 8 + layout.long_size;
}

static inline struct kt_page_header kt_page_header_at(const char *page, struct kt_page_layout layout)
{
    /* The flags may be sign-extended, so only the low half counts. */
    uint32_t commit = (uint32_t)kt_load(page + 8, layout.long_size, layout.big_endian);
    uint32_t flags = commit & (KT_EVENTS_LOST | KT_LOST_COUNT_STORED);
    return (struct kt_page_header){kt_load64(page, layout.big_endian), flags, kt_page_header_size(layout),
                                   commit ^ flags};
}

KT_HOT_INLINE unsigned kt_record_kind(uint32_t word, bool big_endian)
{
    return big_endian ? word >> KT_DELTA_BITS : word & 31;
}

KT_HOT_INLINE uint32_t kt_record_delta(uint32_t word, bool big_endian)
{
    return big_endian ? word & ((1U << KT_DELTA_BITS) - 1) : word >> 5;
}

/* `left` is what remains of the page's data. */
static inline struct kt_record kt_record_at(const char *at, size_t left, bool big_endian)
{
    uint32_t word = left >= 4 ? kt_load32(at, big_endian) : 0;
    struct kt_record record = {kt_record_kind(word, big_endian), kt_record_delta(word, big_endian),
                               left >= 8 ? kt_load32(at + 4, big_endian) : 4, 8};
    if (record.kind == KT_LONG_RECORD || record.kind == KT_PADDING)
        record.size = 4 + (uint64_t)record.extra;
    else if (record.kind <= KT_LONGEST_SHORT_RECORD)
        record.size = 4 + 4 * record.kind;
    /* Filler may be longer than the part of the page that was committed. */
    if (record.kind == KT_PADDING && (!record.delta || (record.size > left && record.size - left < 8)))
        record.size = left;
    return record;
}

/* Where an event's payload starts in its record. */
static inline size_t kt_record_header_size(const struct kt_record *record)
{
    return (size_t)KT_MIN(record->kind == KT_LONG_RECORD ? 8 : 4, record->size);
}

static inline uint64_t kt_time_after(const struct kt_record *record, uint64_t before)
{
    uint64_t wide = (uint64_t)record->extra << KT_DELTA_BITS | record->delta;
    if (record->kind != KT_TIME_STAMP)
        return before + (record->kind == KT_TIME_EXTEND ? wide : record->delta);
    /* A stamp has no room for the top bits of the time, so they carry over. */
    uint64_t top = before >> KT_STAMP_BITS << KT_STAMP_BITS, time = wide | top;
    return top && time < before ? time + ((uint64_t)1 << KT_STAMP_BITS) : time;
}

/* page_guess.c */
/*
 * Finds the layout under which `start`, the beginning of a page, makes most sense; the one given wins a tie.
 * Returns how much sense: 0 if none, and KT_SURELY_A_PAGE or more if other data would hardly look like this.
 */
#define KT_SURELY_A_PAGE 3
unsigned kt_guess_page_layout(struct kt_span start, struct kt_page_layout *layout);
/* Whether a page may start like this under that layout. An empty page counts. */
bool kt_may_be_page(struct kt_span start, struct kt_page_layout layout);

#endif

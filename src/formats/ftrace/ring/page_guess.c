/* Bare pages do not say which machine wrote them, but a walk in the wrong layout soon goes astray. */
#include "formats/ftrace/ring/page_layout.h"

/* 128 pages of 64 KiB. */
#define LARGEST_KERNEL_PAGE (8 * KT_MIB)
#define SMALLEST_PAYLOAD 8

static bool has_sound_header(struct kt_span start, struct kt_page_layout layout)
{
    if (start.size < kt_page_header_size(layout))
        return false;
    struct kt_page_header header = kt_page_header_at(start.data, layout);
    uint32_t upper = layout.long_size == 8 ? kt_load32(start.data + (layout.big_endian ? 8 : 12), false) : 0;
    return header.size < LARGEST_KERNEL_PAGE && header.size % 4 == 0 &&
           header.flags != KT_LOST_COUNT_STORED && (!upper || (upper == UINT32_MAX && header.flags));
}

/* A point for each event, and more if the records end just where the header says. 0 if one is impossible. */
static unsigned rate(struct kt_span start, struct kt_page_layout layout)
{
    if (!has_sound_header(start, layout))
        return 0;
    struct kt_page_header header = kt_page_header_at(start.data, layout);
    size_t at = header.start, end = header.start + header.size;
    unsigned points = 1;
    /* Some drivers commit zeros after the last record. */
    while (at < end && at + 8 <= start.size && kt_load64(start.data + at, false)) {
        struct kt_record record = kt_record_at(start.data + at, end - at, layout.big_endian);
        bool is_event = record.kind < KT_PADDING;
        if (record.size > end - at || record.size % 4 ||
            (is_event && record.size < kt_record_header_size(&record) + SMALLEST_PAYLOAD))
            return 0;
        points += is_event;
        at += (size_t)record.size;
    }
    return at == end && points > 1 ? points + KT_SURELY_A_PAGE : points;
}

unsigned kt_guess_page_layout(struct kt_span start, struct kt_page_layout *layout)
{
    static const struct kt_page_layout all[] = {{false, 8}, {false, 4}, {true, 8}, {true, 4}};
    unsigned best = rate(start, *layout);
    for (size_t i = 0; i < KT_COUNT(all); i++) {
        unsigned points = rate(start, all[i]);
        if (points > best)
            *layout = all[i];
        best = KT_MAX(best, points);
    }
    return best;
}

bool kt_may_be_page(struct kt_span start, struct kt_page_layout layout)
{
    return rate(start, layout) && kt_load64(start.data, false);
}

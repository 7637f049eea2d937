/* A walk over fresh pages for just their event ids. They come straight from this machine's kernel. */
#include "record/capture/metadata.h"

enum { PADDING = 29, TIME_EXTEND = 30 };

#define SIZE_MASK ((1U << 30) - 1)

static uint32_t word_at(const char *at)
{
    return kt_load32(at, KT_HOST_BIG_ENDIAN);
}

static uint64_t survey_records(struct kt_metadata *metadata, const char *records, size_t end)
{
    uint64_t events = 0;
    for (size_t at = 0; at + 8 <= end;) {
        uint32_t word = word_at(records + at), kind = KT_HOST_BIG_ENDIAN ? word >> 27 : word & 31;
        size_t payload = at + 4;
        at = payload + 4 * (size_t)kind;
        if (KT_UNLIKELY(kind - 1 >= PADDING - 1)) {
            bool is_last = kind == PADDING && !(KT_HOST_BIG_ENDIAN ? word << 5 : word >> 5);
            size_t size = kind >= TIME_EXTEND ? 4 : KT_MIN(word_at(records + payload), end);
            at = is_last ? end : payload + size;
            payload += 4;
            if (kind || payload + 2 > end)
                continue;
        }
        atomic_bool *seen = &metadata->seen[kt_load16(records + payload, KT_HOST_BIG_ENDIAN)];
        if (KT_UNLIKELY(!atomic_load_explicit(seen, memory_order_relaxed))) {
            atomic_store(seen, true);
            atomic_store(&metadata->has_news, true);
        }
        events++;
    }
    return events;
}

uint64_t kt_metadata_survey(struct kt_metadata *metadata, struct kt_span pages, uint32_t page_size)
{
    size_t header = 8 + metadata->long_size;
    uint64_t events = 0;
    for (const char *page = pages.data; page < pages.data + pages.size; page += page_size) {
        size_t size = (size_t)(kt_load(page + 8, metadata->long_size, KT_HOST_BIG_ENDIAN) & SIZE_MASK);
        events += survey_records(metadata, page + header, KT_MIN(size, page_size - header));
    }
    return events;
}

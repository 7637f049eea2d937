/* Steps through the events of pages that come straight from this machine's kernel. */
#ifndef KT_RECORD_CAPTURE_RECORDS_H
#define KT_RECORD_CAPTURE_RECORDS_H

#include "formats/ftrace/ring/page_layout.h"

/* The header that every event starts with has had these places since tracefs began. */
enum { KT_FLAGS_AT = 2, KT_PID_AT = 4, KT_COMMON_SIZE = 8 };

struct kt_page_records {
    struct kt_span rest;
    bool follows_loss;
    int64_t lost; /* -1 if the kernel did not say how many */

    /* Of the event found last. */
    int64_t time;
    struct kt_span payload;
};

static inline struct kt_page_records kt_page_records_of(const char *page, uint32_t page_size,
                                                        unsigned long_size)
{
    struct kt_page_header header =
        kt_page_header_at(page, (struct kt_page_layout){KT_HOST_BIG_ENDIAN, long_size});
    struct kt_page_records records = {{page + header.start, KT_MIN(header.size, page_size - header.start)},
                                      header.flags & KT_EVENTS_LOST,
                                      -1,
                                      (int64_t)header.time,
                                      {0}};
    size_t end = header.start + records.rest.size;
    if (header.flags & KT_LOST_COUNT_STORED && end + long_size <= page_size)
        records.lost = (int64_t)kt_load(page + end, long_size, KT_HOST_BIG_ENDIAN);
    return records;
}

/* False after the page's last event. */
static inline bool kt_page_records_next(struct kt_page_records *records)
{
    while (records->rest.size >= 8) {
        struct kt_record record = kt_record_at(records->rest.data, records->rest.size, KT_HOST_BIG_ENDIAN);
        if (record.size > records->rest.size)
            break;
        records->payload = kt_span_from((struct kt_span){records->rest.data, (size_t)record.size},
                                        kt_record_header_size(&record));
        records->rest = kt_span_from(records->rest, (size_t)record.size);
        records->time = (int64_t)kt_time_after(&record, (uint64_t)records->time);
        if (record.kind <= KT_LONGEST_SHORT_RECORD && records->payload.size >= KT_COMMON_SIZE)
            return true;
    }
    return false;
}

static inline uint16_t kt_payload_id(const char *payload)
{
    return kt_load16(payload, KT_HOST_BIG_ENDIAN);
}

static inline int32_t kt_payload_pid(const char *payload)
{
    return (int32_t)kt_load32(payload + KT_PID_AT, KT_HOST_BIG_ENDIAN);
}

/* A hard or soft one, or an NMI. */
static inline bool kt_payload_is_in_interrupt(const char *payload)
{
    return payload[KT_FLAGS_AT] & 0x58;
}

#endif

#include "record/kernel/statistics.h"

#include "formats/ftrace/ftrace.h"

#include <errno.h>
#include <unistd.h>

#define TEXT_SIZE 1024

bool kt_cpu_statistics_read(int fd, struct kt_buffer *text)
{
    text->size = 0;
    errno = ENOMEM;
    ssize_t count = kt_buffer_reserve(text, TEXT_SIZE) ? pread(fd, text->data, TEXT_SIZE, 0) : -1;
    text->size = (size_t)KT_MAX(count, 0);
    return count >= 0;
}

struct kt_cpu_statistics kt_cpu_statistics_parse(struct kt_span text)
{
    struct kt_cpu_statistics statistics = {.unread = kt_ftrace_statistic(text, "entries: ", 0),
                                           .overwritten = kt_ftrace_statistic(text, "\noverrun: ", 0),
                                           .unread_bytes = kt_ftrace_statistic(text, "\nbytes: ", 0),
                                           .dropped = kt_ftrace_dropped_in(text)};
    struct kt_span now = kt_span_trim(kt_span_after(text, "now ts:"));
    uint64_t whole = 0, microseconds = 0;
    statistics.counts_ticks = kt_span_parse_digits(&now, 10, &whole) && !kt_span_starts(now, ".");
    if (now.size && !statistics.counts_ticks) {
        now = kt_span_from(now, 1);
        kt_span_parse_digits(&now, 10, &microseconds);
    }
    statistics.now =
        (int64_t)(statistics.counts_ticks ? whole : whole * KT_NS_PER_SECOND + microseconds * 1000);
    return statistics;
}

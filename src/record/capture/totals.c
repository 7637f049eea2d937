/* What the user is told at the end: the events that were saved, and those that were not. */
#include "record/capture/capture.h"

#include <inttypes.h>

struct sums {
    uint64_t overwritten, markers, left;
    uint64_t size_kb; /* of the largest buffer that overflowed */
};

static kt_error *tell_cpu(struct kt_capture *capture, size_t number, bool only_if_lost, struct sums *sums)
{
    const struct kt_cpu_reader *reader = &capture->readers.items[number];
    const struct kt_cpu_totals *totals = &capture->totals[number];
    const char *name = reader->buffer->name;
    struct kt_cpu_statistics statistics = {0};
    if (!reader->buffer->is_snapshot)
        KT_TRY(kt_capture_statistics(capture, number, &statistics));
    uint64_t overwritten = statistics.overwritten + statistics.dropped,
             left = capture->has_failed ? statistics.unread : 0;
    uint64_t lost =
        overwritten + totals->intake.lost_markers + totals->refused + (capture->request ? left : 0);
    if (reader->buffer->last_boot && !lost && (!only_if_lost || reader->was_full))
        kt_tell(capture->control, "CPU %u of %s: %" PRIu64 " events of the last boot%s", reader->cpu, name,
                totals->delivered,
                reader->was_full ? "; it was full, so older ones may have been overwritten"
                : totals->delivered || statistics.unread
                    ? ""
                    : "; dmesg tells whether the kernel emptied it as damaged");
    else if (lost || (!only_if_lost && !reader->is_absent))
        kt_tell(capture->control, "CPU %u%s%s: %" PRIu64 " events, %" PRIu64 " lost", reader->cpu,
                *name ? " of " : "", name, totals->delivered, lost);
    sums->overwritten += overwritten;
    sums->markers += totals->intake.lost_markers;
    sums->left += capture->request ? 0 : left;
    sums->size_kb = overwritten ? KT_MAX(sums->size_kb, reader->buffer->size_kb) : sums->size_kb;
    return NULL;
}

static void tell_advice(const struct kt_capture *capture, const struct sums *sums)
{
    if (sums->overwritten && capture->request)
        kt_tell(capture->control,
                "%" PRIu64
                " events were lost, because they came faster than they could be taken. Give each CPU a "
                "larger buffer (-b %" PRIu64
                "), record less (-v -e, -f, -l, -P), or write to something faster.",
                sums->overwritten, 4 * sums->size_kb);
    else if (sums->overwritten)
        kt_tell(
            capture->control,
            "%" PRIu64
            " older events had been overwritten. A larger buffer_size_kb keeps more, and 'kestrace record' all.",
            sums->overwritten);
    if (sums->markers)
        kt_tell(capture->control,
                "%" PRIu64 " markers were overwritten in the main buffer; -B top records in that one",
                sums->markers);
    if (sums->left)
        kt_tell(capture->control, "%" PRIu64 " events are still in the kernel; extract them to another file",
                sums->left);
}

kt_error *kt_capture_tell_totals(struct kt_capture *capture, bool only_if_lost)
{
    struct sums sums = {0};
    only_if_lost |= capture->control->is_quiet;
    for (size_t i = 0; i < capture->readers.count; i++)
        KT_TRY(tell_cpu(capture, i, only_if_lost, &sums));
    for (size_t i = 0; !only_if_lost && i < capture->session.buffers.count; i++) {
        const struct kt_live_buffer *buffer = &capture->session.buffers.items[i];
        if (buffer->found_worst_case)
            kt_tell(capture->control, "saved the report of the worst case that %s found", buffer->tracer);
        else if (buffer->has_saved_report)
            kt_tell(capture->control, "warning: %s found no latency, so its report is empty", buffer->tracer);
    }
    tell_advice(capture, &sums);
    kt_user_stacks_tell(capture->user_stacks);
    return NULL;
}

uint64_t kt_capture_event_count(const struct kt_capture *capture)
{
    uint64_t count = 0;
    for (size_t i = 0; capture->totals && i < capture->readers.count; i++)
        count += capture->totals[i].delivered;
    for (size_t i = 0; i < capture->session.buffers.count; i++)
        count += capture->session.buffers.items[i].found_worst_case;
    return count;
}

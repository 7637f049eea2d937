/*
 * A capture can only be decoded from a sync on, and what a message is depends on all that its sender sent. So
 * it is decoded as a whole when it is opened, into a spool that is then read like any other lane.
 */
#include "formats/stm/stm.h"

#include "formats/stm/locate.h"
#include "formats/stm/records.h"
#include "model/clock.h"

#include <inttypes.h>

/* Wall times that lie closer than this give too rough a rate. */
#define SHORTEST_SYNC_SPAN 10000000

struct stm {
    struct kt_record_sizes sizes;
    struct kt_stm_capture capture;
    struct kt_spool *spool;
};

/* Whether there is something like an ASYNC in a CoreSight frame. */
static bool has_framed_sync(struct kt_span bytes)
{
    /* Even bytes keep their lowest bit elsewhere. A frame's end or an id cuts the run in two at most. */
    return kt_span_after(bytes, "\xfe\xff\xfe\xff\xfe").data;
}

static bool probe(struct kt_span start)
{
    return kt_stp_has_sync(start) || has_framed_sync(start);
}

/* Frees the text. */
static kt_error *add_detail(struct kt_source *source, const char *key, struct kt_buffer *text)
{
    struct kt_detail detail = {key,
                               text->failed ? NULL : kt_arena_text(&source->arena, kt_buffer_since(text, 0))};
    kt_buffer_free(text);
    KT_NEED(detail.text && KT_PUSH(&source->details, detail));
    return NULL;
}

/* Returns where the rate is from, or NULL if it is not known. */
static const char *choose_rate(struct kt_stm_capture *capture)
{
    uint64_t given = capture->source->options->stm_hz;
    struct kt_clock_pair first = capture->first_pair, last = capture->last_pair;
    capture->ticks = given ? given : capture->findings.hz;
    capture->nanoseconds = KT_NS_PER_SECOND;
    if (capture->ticks && capture->findings.has_times)
        return given ? "as given" : "by its FREQ packets";
    capture->ticks = last.ticks - first.ticks;
    capture->nanoseconds = last.wall_time - first.wall_time;
    if (capture->ticks && (int64_t)capture->nanoseconds >= SHORTEST_SYNC_SPAN)
        return "by SyS-T's clock syncs";
    capture->ticks = capture->nanoseconds = 1;
    return NULL;
}

static kt_error *set_clock(struct kt_stm_capture *capture)
{
    struct kt_source *source = capture->source;
    struct kt_buffer text = {0};
    const char *origin = choose_rate(capture);
    KT_TRY(kt_source_add_buffer(source, kt_span_of(""), kt_span_of("stm"), !origin));
    if (!origin) {
        KT_SOURCE_NOTICE(
            source, KT_WARNING, "%s",
            capture->findings.has_times
                ? "it does not tell the rate of its timestamps, so times are in ticks; --stm-hz gives the rate"
                : "it has no timestamps, so times only count its records");
        return NULL;
    }
    kt_put_format(&text, "%" PRIu64 " Hz, %s",
                  kt_scale(capture->ticks, KT_NS_PER_SECOND, capture->nanoseconds), origin);
    KT_TRY(add_detail(source, "Timestamps", &text));
    if (!capture->first_pair.wall_time)
        return NULL;
    kt_put_time(&text,
                kt_wrapping_sub((int64_t)capture->first_pair.wall_time,
                                kt_stm_capture_time(capture, capture->first_pair.ticks)),
                false);
    kt_put_text(&text, " s ahead; --ts-offset adds that");
    return add_detail(source, "Wall clock", &text);
}

static int compare_cpus(const void *a, const void *b)
{
    return KT_COMPARE((*(struct kt_stm_sender *const *)a)->cpu, (*(struct kt_stm_sender *const *)b)->cpu);
}

/* The hardware chooses the master, so several senders can be one CPU. */
static kt_error *add_streams(struct kt_stm_capture *capture)
{
    struct kt_source *source = capture->source;
    struct kt_stm_sender *senders[KT_SENDER_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < capture->senders.count; i++) {
        if (capture->senders.items[i].is_ftrace)
            senders[count++] = &capture->senders.items[i];
        else
            source->skipped += capture->senders.items[i].messages;
    }
    qsort((void *)senders, count, sizeof(senders[0]), compare_cpus); /* NOLINT(bugprone-sizeof-expression) */
    for (size_t i = 0; i < count; i++) {
        if (!i || senders[i]->cpu != senders[i - 1]->cpu)
            KT_TRY(kt_source_add_stream(source, senders[i]->cpu));
        senders[i]->stream = (uint16_t)(source->streams.count - 1);
    }
    const struct kt_source *lender = source->formats;
    if (lender->buffers.count)
        source->buffers.items[0].cpus = KT_MAX(source->buffers.items[0].cpus, lender->buffers.items[0].cpus);
    if (!count)
        return NULL;
    struct kt_buffer text = {0};
    kt_put_format(&text, "%s; CPU %d is master %u, channel %u",
                  senders[0]->framing == KT_FRAMING_SYS_T ? "SyS-T" : "p_basic", senders[0]->cpu,
                  senders[0]->master, senders[0]->channel);
    return add_detail(source, "Framing", &text);
}

static kt_error *open_stm(struct kt_source *source)
{
    struct stm *stm = source->format_data = calloc(1, sizeof(*stm));
    struct kt_page_layout layout = kt_lender_layout(source);
    struct kt_buffer text = {0};
    KT_NEED(stm);
    KT_TRY(kt_ftrace_borrow(source, layout.big_endian, layout.long_size));
    KT_TRY(kt_record_sizes_init(&stm->sizes, kt_ftrace_of(source)));
    KT_TRY(kt_stm_capture_locate(source, &stm->sizes, &stm->capture));
    if (stm->capture.stream.trace_id)
        kt_put_format(&text, "STPv2 in CoreSight frames, trace id 0x%x", stm->capture.stream.trace_id);
    else
        kt_put_text(&text, "bare STPv2");
    KT_TRY(add_detail(source, "Capture", &text));
    KT_TRY(set_clock(&stm->capture));
    KT_TRY(add_streams(&stm->capture));
    source->skipped_name = "messages that are not ftrace's";
    if (!source->streams.count) {
        KT_SOURCE_NOTICE(
            source, KT_WARNING,
            "none of its %" PRIu64
            " messages is an ftrace record; 'kestrace info --skipped' lists them. If ftrace sent them, the likely cause is formats from another kernel",
            source->skipped);
        return NULL;
    }
    KT_TRY(kt_spool_create(&stm->spool));
    KT_TRY(kt_stm_spool_records(&stm->capture, stm->spool));
    return kt_source_add_lane(source, kt_spool_size(stm->spool));
}

static void close_stm(struct kt_source *source)
{
    struct stm *stm = source->format_data;
    if (stm) {
        kt_stm_capture_free(&stm->capture);
        kt_spool_free(stm->spool);
    }
    free(stm);
    kt_ftrace_free(kt_ftrace_of(source));
}

static kt_error *next_chunk(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                            bool *found)
{
    (void)lane;
    *found = kt_spool_next_chunk(((const struct stm *)source->format_data)->spool, chunk);
    return NULL;
}

static kt_error *decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch)
{
    (void)lane, (void)scratch;
    return kt_spool_decode(((const struct stm *)source->format_data)->spool, source, chunk, batch);
}

static kt_error *read_skipped(struct kt_source *source, kt_report_sink *take, void *data)
{
    return kt_stm_list_others(&((const struct stm *)source->format_data)->capture, take, data);
}

const struct kt_format kt_stm_format = {
    .name = "stm",
    .probe = probe,
    .needs_formats = true,
    .takes_unknown = true,
    .open = open_stm,
    .close = close_stm,
    .next_chunk = next_chunk,
    .decode = decode,
    .read_skipped = read_skipped,
};

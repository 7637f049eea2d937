#include "record/stream.h"

#include "record/capture/live.h"
#include "record/recorder.h"

#define FLUSH_INTERVAL (100 * KT_NS_PER_MS)

struct stream {
    const struct kt_streaming *streaming;
    struct kt_capture capture;
    struct kt_live *live;
    struct kt_results results;
};

static kt_error *handle_pages(size_t reader, struct kt_span pages, struct kt_packer *packer, void *data)
{
    (void)packer;
    return kt_live_add(((struct stream *)data)->live, reader, pages);
}

static kt_error *put_text(struct kt_span text, void *data)
{
    const struct kt_streaming *streaming = ((struct stream *)data)->streaming;
    return streaming->sink(text, streaming->data);
}

static kt_error *refill(void *data, bool *more)
{
    struct stream *stream = data;
    *more = !stream->capture.has_ended && stream->results.matches < stream->results.query.limit;
    if (!*more)
        return NULL;
    /* The trace has the names so far. */
    KT_TRY(kt_metadata_restart(&stream->capture.metadata, INT64_MAX));
    KT_TRY(kt_capture_advance(&stream->capture));
    return kt_live_advance(stream->live);
}

static kt_error *run(struct stream *stream)
{
    struct kt_capture *capture = &stream->capture;
    KT_TRY(kt_capture_require_flow(capture, "stream"));
    KT_TRY(kt_live_create(capture, &stream->live));
    KT_TRY(kt_results_open(&stream->results, kt_live_trace(stream->live), stream->streaming->query));
    KT_TRY(kt_capture_start(capture, (struct kt_capture_plan){FLUSH_INTERVAL, KT_LIVE_BUDGET, handle_pages,
                                                              stream, .is_live = true}));
    KT_TRY(kt_report_live(&stream->results, stream->streaming->lines, put_text, refill, stream));
    KT_TRY(kt_capture_stop(capture));
    return kt_capture_tell_totals(capture, true);
}

kt_error *kt_stream_live(const struct kt_request *request, const struct kt_streaming *streaming,
                         struct kt_control *control)
{
    struct stream stream = {.streaming = streaming};
    kt_error *error = kt_capture_set_up(&stream.capture, control, request, kt_keeper_beside(NULL));
    if (!error)
        error = run(&stream);
    error = kt_first_error(control, error, kt_capture_stop(&stream.capture));
    kt_results_close(&stream.results);
    kt_live_free(stream.live);
    kt_capture_close(&stream.capture);
    return error;
}

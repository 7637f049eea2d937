#include "record/log/logger.h"

#include "formats/journal/writer.h"
#include "record/log/place.h"
#include "record/log/recent.h"
#include "record/log/store.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* With the time that the disk takes, within a second. */
#define FLUSH_INTERVAL (400 * KT_NS_PER_MS)
/* How long before a segment begins a task may have been named, and still have events in it. */
#define NAME_SLACK (5 * (int64_t)KT_NS_PER_SECOND)

struct segment {
    struct logger *logger;
    struct kt_draft draft; /* for its path */
    struct kt_journal_writer writer;
    uint64_t pages_size, synced_size;
    int64_t began;
};

struct logger {
    const struct kt_logging *logging;
    struct kt_control *control;
    struct kt_capture capture;
    struct kt_trigger trigger;
    struct kt_packer packer;
    struct kt_log_place place;
    uint32_t layout;
    int64_t saves_until;

    /* The drain's threads share what follows. Only the logger's own thread changes `open`. */
    pthread_mutex_t lock;
    struct kt_log_store store;
    struct segment *open; /* NULL while a flight recorder waits */
    struct kt_recent recent;
    bool has_skipped; /* events since the last segment */
};

/* Under the lock. On a full disk, old segments make way. */
static kt_error *append(struct segment *segment, char *frame, size_t size)
{
    for (;;) {
        kt_error *error = kt_journal_append(&segment->writer, frame, size);
        if (!error || (kt_error_errno(error) != ENOSPC && kt_error_errno(error) != EDQUOT) ||
            !kt_log_store_remove_oldest(&segment->logger->store))
            return error;
        kt_error_free(error);
    }
}

static kt_error *keep_pages(struct logger *logger, struct kt_buffer *frame)
{
    struct segment *open = logger->open;
    if (!open) {
        KT_TRY(kt_recent_add(&logger->recent, kt_buffer_since(frame, 0), kt_steady_time()));
        logger->has_skipped |= kt_recent_trim(&logger->recent, INT64_MIN, logger->logging->memory);
        return NULL;
    }
    KT_TRY(append(open, frame->data, frame->size));
    open->pages_size += frame->size;
    if (open->pages_size >= logger->logging->segment_size)
        kt_wake(logger->control->wake_fd);
    return NULL;
}

static kt_error *handle_pages(size_t reader, struct kt_span pages, struct kt_packer *packer, void *data)
{
    struct logger *logger = data;
    if (logger->trigger.live)
        KT_TRY(kt_live_add(logger->trigger.live, reader, pages));
    KT_TRY(kt_frame_pack(packer, kt_reader_label(&logger->capture.readers.items[reader], KT_FRAME_PAGES),
                         pages));
    pthread_mutex_lock(&logger->lock);
    kt_error *error = keep_pages(logger, &packer->frame);
    pthread_mutex_unlock(&logger->lock);
    return error;
}

static kt_error *write_frame(struct kt_frame_label label, struct kt_span payload, void *data)
{
    struct segment *segment = data;
    struct logger *logger = segment->logger;
    KT_TRY(kt_frame_pack(&logger->packer, label, payload));
    pthread_mutex_lock(&logger->lock);
    kt_error *error = append(segment, logger->packer.frame.data, logger->packer.frame.size);
    pthread_mutex_unlock(&logger->lock);
    return error;
}

static kt_error *sync_segment(struct segment *segment)
{
    return fdatasync(segment->writer.fd) == 0 ? NULL : kt_fail_errno("cannot write %s", segment->writer.name);
}

static void free_segment(struct segment *segment)
{
    if (segment && segment->writer.fd >= 0)
        close(segment->writer.fd);
    if (segment)
        kt_draft_free(&segment->draft);
    free(segment);
}

/* It gets its name only once its start is on the disk, so a reader never finds one without. */
static kt_error *prepare_segment(struct logger *logger, struct segment *segment)
{
    int64_t now = kt_steady_time(), past = logger->open ? 0 : logger->logging->before;
    KT_TRY(kt_log_store_draft(&logger->store, logger->layout, &segment->draft));
    segment->writer = (struct kt_journal_writer){
        .fd = fcntl(segment->draft.fd, F_DUPFD_CLOEXEC, 0), .name = segment->draft.path, .is_own_file = true};
    segment->began = now;
    logger->place.end = logger->capture.now;
    KT_TRY(kt_metadata_restart(&logger->capture.metadata, now - past - NAME_SLACK));
    KT_TRY(kt_capture_write_start(&logger->capture, &logger->place, write_frame, segment));
    KT_TRY(sync_segment(segment));
    KT_TRY(kt_draft_publish(&segment->draft));
    fsync(logger->store.fd);
    return NULL;
}

/* Under the lock, so that no new frame overtakes the recent ones. */
static kt_error *switch_to(struct logger *logger, struct segment *segment)
{
    struct kt_recent *recent = &logger->recent;
    logger->open = segment;
    KT_TRY(kt_log_store_add(&logger->store, segment->draft.path));
    for (; recent->oldest; kt_recent_drop_oldest(recent)) {
        KT_TRY(append(segment, recent->oldest->bytes, recent->oldest->size));
        segment->pages_size += recent->oldest->size;
    }
    return NULL;
}

/* The drain must no longer write to it. */
static kt_error *end_segment(struct logger *logger, struct segment *segment)
{
    kt_error *error = kt_capture_write_end(&logger->capture, write_frame, segment);
    if (!error)
        error = sync_segment(segment);
    pthread_mutex_lock(&logger->lock);
    kt_log_store_update(&logger->store, segment->writer.size, true);
    pthread_mutex_unlock(&logger->lock);
    free_segment(segment);
    return error;
}

static kt_error *begin_segment(struct logger *logger)
{
    struct segment *before = logger->open, *segment = calloc(1, sizeof(*segment));
    KT_NEED(segment);
    *segment = (struct segment){.logger = logger, .writer.fd = -1};
    pthread_mutex_lock(&logger->lock);
    /* A nearly full memory may yet push frames out while the segment is prepared. */
    logger->place.follows = !logger->has_skipped && logger->recent.size < logger->logging->memory / 2;
    pthread_mutex_unlock(&logger->lock);
    kt_error *error = prepare_segment(logger, segment);
    if (error) {
        free_segment(segment);
        return error;
    }
    pthread_mutex_lock(&logger->lock);
    error = switch_to(logger, segment);
    logger->has_skipped = false;
    pthread_mutex_unlock(&logger->lock);
    return before ? kt_first_error(logger->control, error, end_segment(logger, before)) : error;
}

static kt_error *stop_writing(struct logger *logger)
{
    struct segment *segment = logger->open;
    if (!segment)
        return NULL;
    pthread_mutex_lock(&logger->lock);
    logger->open = NULL;
    pthread_mutex_unlock(&logger->lock);
    if (logger->logging->is_flight_recorder)
        kt_tell(logger->control, "saved %.*s" KT_SEALED_SUFFIX,
                (int)(strlen(segment->draft.path) - strlen(KT_OPEN_SUFFIX)), segment->draft.path);
    return end_segment(logger, segment);
}

/* Says whether the segment is due to end. A disk is left asleep while nothing happens. */
static kt_error *flush_segment(struct logger *logger, bool *is_due)
{
    struct segment *segment = logger->open;
    KT_TRY(kt_metadata_write(&logger->capture.metadata, write_frame, segment));
    pthread_mutex_lock(&logger->lock);
    uint64_t pages_size = segment->pages_size;
    kt_log_store_update(&logger->store, segment->writer.size, false);
    pthread_mutex_unlock(&logger->lock);
    *is_due = pages_size >= logger->logging->segment_size ||
              (pages_size && kt_steady_time() - segment->began >= logger->logging->segment_age);
    if (pages_size == segment->synced_size)
        return NULL;
    segment->synced_size = pages_size;
    KT_TRY(kt_capture_write_flush(&logger->capture, write_frame, segment));
    return sync_segment(segment);
}

static kt_error *watch(struct logger *logger, bool is_asked)
{
    const struct kt_logging *logging = logger->logging;
    KT_TRY(kt_trigger_check(&logger->trigger));
    int64_t now = kt_steady_time();
    if (is_asked || logger->trigger.cause.size) {
        logger->saves_until = now + logging->after;
        if (!logger->open)
            kt_tell(logger->control, "saving the recent past: %s",
                    is_asked ? "asked to by a signal" : kt_buffer_text(&logger->trigger.cause));
        return logger->open ? NULL : begin_segment(logger);
    }
    if (logger->open)
        return NULL;
    /* Only now, as a trigger may lie anywhere since the flush before. */
    pthread_mutex_lock(&logger->lock);
    logger->has_skipped |=
        kt_recent_trim(&logger->recent, logger->capture.flushed_at - logging->before, logging->memory);
    pthread_mutex_unlock(&logger->lock);
    return kt_metadata_restart(&logger->capture.metadata, now - logging->before - NAME_SLACK);
}

static kt_error *beat(struct logger *logger)
{
    bool is_flight = logger->logging->is_flight_recorder, is_due = false;
    KT_TRY(kt_capture_advance(&logger->capture));
    bool is_asked = atomic_exchange(&logger->control->saves, false);
    if (is_flight)
        KT_TRY(watch(logger, is_asked));
    if (logger->open)
        KT_TRY(flush_segment(logger, &is_due));
    if (logger->capture.has_ended || (is_flight && logger->capture.flushed_at >= logger->saves_until))
        KT_TRY(stop_writing(logger));
    else if (is_due || (is_asked && !is_flight))
        KT_TRY(begin_segment(logger));
    pthread_mutex_lock(&logger->lock);
    kt_error *error = kt_log_store_tend(&logger->store);
    pthread_mutex_unlock(&logger->lock);
    return error;
}

static kt_error *run(struct logger *logger, const struct kt_request *request)
{
    const struct kt_logging *logging = logger->logging;
    struct kt_capture *capture = &logger->capture;
    struct kt_log_place last;
    KT_TRY(kt_capture_set_up(capture, logger->control, request));
    KT_TRY(kt_capture_require_flow(capture, "log"));
    KT_TRY(kt_trigger_init(&logger->trigger, &logging->trigger, capture));
    KT_TRY(kt_choose_log_place(capture, kt_log_store_last_place(&logger->store, &last) ? &last : NULL,
                               &logger->place, &logger->layout));
    kt_metadata_expect_markers(&capture->metadata);
    logger->trigger.time_offset = logger->place.offset;
    if (!logging->is_flight_recorder)
        KT_TRY(begin_segment(logger));
    KT_TRY(kt_capture_start(capture, FLUSH_INTERVAL, logger->trigger.live ? KT_LIVE_BUDGET : 0, handle_pages,
                            logger));
    kt_tell(logger->control, "%s %s/%s to %s", logging->is_flight_recorder ? "ready to save" : "logging",
            capture->session.tracefs.root, capture->session.buffers.items[0].folder, logging->folder);
    while (!capture->has_ended)
        KT_TRY(beat(logger));
    return kt_capture_tell_totals(capture, false);
}

kt_error *kt_log(const struct kt_request *request, const struct kt_logging *logging,
                 struct kt_control *control)
{
    struct logger logger = {.logging = logging, .control = control, .has_skipped = true};
    pthread_mutex_init(&logger.lock, NULL);
    kt_error *error =
        kt_log_store_open(&logger.store, logging->folder, logging->budget, logging->segment_size, control);
    if (!error)
        error = run(&logger, request);
    error = kt_first_error(control, error, kt_capture_stop(&logger.capture));
    error = kt_first_error(control, error, stop_writing(&logger));
    kt_trigger_free(&logger.trigger);
    kt_capture_close(&logger.capture);
    kt_log_store_close(&logger.store);
    kt_recent_trim(&logger.recent, INT64_MAX, 0);
    kt_packer_free(&logger.packer);
    pthread_mutex_destroy(&logger.lock);
    return error;
}

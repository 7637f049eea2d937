#include "record/log/logger.h"

#include "base/text/escape.h"
#include "formats/journal/writer.h"
#include "record/log/place.h"
#include "record/log/recent.h"
#include "record/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* With the time that the disk takes, within a second. */
#define FLUSH_INTERVAL (400 * KT_NS_PER_MS)
/* How long before a segment begins a task may have been named, and still have events in it. */
#define NAME_SLACK (5 * (int64_t)KT_NS_PER_SECOND)
/* A disk is often full for only a moment. For this long, events wait in memory and no segment is removed. */
#define PATIENCE (30 * (int64_t)KT_NS_PER_SECOND)
#define RETRY_INTERVAL ((int64_t)KT_NS_PER_SECOND)
/* Less room than this, beside a segment's first frames, is not worth a segment. */
#define LEAST_ROOM (16 * KT_KIB)

struct segment {
    struct logger *logger;
    struct kt_draft draft; /* for its path */
    struct kt_journal_writer writer;
    uint64_t pages_size, synced_size;
    uint64_t other_size; /* of the frames that are no pages, with one that did not fit */
    int64_t began;
    bool follows;
    int full_cause; /* the errno with which the disk refused a frame; then it takes no more */
};

/* While the disk is full. */
struct shortage {
    int cause; /* 0 if it is not */
    int64_t began, next_try;
    bool has_removed; /* and the disk has been nearly full ever since, so there is no point in waiting */
};

struct logger {
    const struct kt_logging *logging;
    struct kt_control *control;
    struct kt_capture capture;
    struct kt_trigger trigger;
    struct kt_log_place place;
    uint32_t layout;
    uint64_t start_size; /* the most that a segment's first frames have taken */
    int64_t saves_until;
    bool owes_save;         /* a trigger has fired, and not all of its events are on the disk */
    struct kt_buffer cause; /* of that, until a segment has been begun for it */
    struct shortage shortage;

    /* The drain's threads share what follows. Only the logger's own thread changes `open`. */
    pthread_mutex_t lock;
    struct kt_log_store store;
    struct segment *open; /* NULL while a flight recorder waits, or the disk is full */
    struct kt_recent recent;
    bool has_skipped; /* events since the last segment */
    bool is_holding;  /* the memory has a trigger's events, which new ones must not push out */
};

/* Under the lock. */
static kt_error *append(struct segment *segment, char *frame, size_t size)
{
    struct kt_journal_writer *writer = &segment->writer;
    if ((errno = segment->full_cause))
        return kt_fail_errno("cannot write %s", writer->name);
    kt_error *error = kt_journal_append(writer, frame, size);
    if (!kt_is_full_disk(error))
        return error;
    segment->full_cause = kt_error_errno(error);
    /* A reader passes over the part of the frame that fitted, so this only gives its room back. */
    return ftruncate(writer->fd, (off_t)writer->size) == 0
               ? error
               : kt_error_at(error, "%s stays unfinished", writer->name);
}

/* Under the lock. `*is_kept` is false if the disk is full. */
static kt_error *append_pages(struct segment *segment, char *frame, size_t size, bool *is_kept)
{
    kt_error *error = append(segment, frame, size);
    segment->pages_size += (*is_kept = !error) ? size : 0;
    if (!kt_is_full_disk(error))
        return error;
    kt_error_free(error);
    return NULL;
}

static kt_error *keep_pages(struct logger *logger, struct kt_buffer *frame)
{
    struct segment *open = logger->open;
    bool is_kept = logger->is_holding;
    if (open && !is_kept)
        KT_TRY(append_pages(open, frame->data, frame->size, &is_kept));
    if (open && open->pages_size >= logger->store.segment_size)
        kt_wake(logger->control->wake_fd);
    if (is_kept)
        return NULL;
    KT_TRY(kt_recent_add(&logger->recent, kt_buffer_since(frame, 0), kt_steady_time()));
    logger->has_skipped |= kt_recent_trim(&logger->recent, INT64_MIN, logger->logging->memory);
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

static kt_error *write_frame(struct kt_buffer *frame, void *data)
{
    struct segment *segment = data;
    segment->other_size += frame->size;
    pthread_mutex_lock(&segment->logger->lock);
    kt_error *error = append(segment, frame->data, frame->size);
    pthread_mutex_unlock(&segment->logger->lock);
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

/* The time from which the events in memory may be, and so from which tasks' names are needed. */
static int64_t names_needed_from(struct logger *logger)
{
    pthread_mutex_lock(&logger->lock);
    int64_t oldest = logger->recent.oldest ? logger->recent.oldest->arrival : kt_steady_time();
    pthread_mutex_unlock(&logger->lock);
    return oldest - NAME_SLACK;
}

/* It gets its name only once its start is on the disk, so a reader never finds one without. */
static kt_error *prepare_segment(struct logger *logger, struct segment *segment)
{
    KT_TRY(kt_log_store_draft(&logger->store, logger->layout, &segment->draft));
    segment->writer = (struct kt_journal_writer){
        .fd = fcntl(segment->draft.fd, F_DUPFD_CLOEXEC, 0), .name = segment->draft.path, .is_own_file = true};
    segment->began = kt_steady_time();
    logger->place.end = logger->capture.now;
    logger->place.follows = segment->follows;
    KT_TRY(kt_metadata_restart(&logger->capture.metadata, names_needed_from(logger)));
    kt_error *error = kt_capture_write_start(&logger->capture, &logger->place, write_frame, segment);
    logger->start_size = KT_MAX(logger->start_size, segment->other_size);
    KT_TRY(error);
    KT_TRY(sync_segment(segment));
    KT_TRY(kt_draft_publish(&segment->draft));
    fsync(logger->store.fd);
    return NULL;
}

/* Under the lock, so that no new frame overtakes the recent ones. */
static kt_error *switch_to(struct logger *logger, struct segment *segment)
{
    struct kt_recent *recent = &logger->recent;
    KT_TRY(kt_log_store_add(&logger->store, segment->draft.path,
                            logger->cause.size ? kt_buffer_text(&logger->cause) : NULL));
    logger->open = segment;
    logger->has_skipped = false;
    for (bool is_kept = true; recent->oldest && is_kept;) {
        KT_TRY(append_pages(segment, recent->oldest->bytes, recent->oldest->size, &is_kept));
        if (is_kept)
            kt_recent_drop_oldest(recent);
    }
    /* A segment that the disk had no room in is withdrawn. */
    logger->cause.size = segment->pages_size || !segment->full_cause ? 0 : logger->cause.size;
    return NULL;
}

/* The drain must no longer write to it. One that the disk cut short reads as after a crash. */
static kt_error *end_segment(struct logger *logger, struct segment *segment)
{
    kt_error *error = kt_capture_write_end(&logger->capture, write_frame, segment);
    error = kt_either_error(error, sync_segment(segment));
    pthread_mutex_lock(&logger->lock);
    if (segment->full_cause && !segment->pages_size && !logger->open) {
        kt_log_store_withdraw(&logger->store);
        logger->has_skipped |= !segment->follows;
    } else {
        kt_log_store_update(&logger->store, segment->writer.size, true);
    }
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
    segment->follows = !logger->has_skipped && logger->recent.size < logger->logging->memory / 4 * 3;
    pthread_mutex_unlock(&logger->lock);
    kt_error *error = prepare_segment(logger, segment);
    pthread_mutex_lock(&logger->lock);
    error = error ? error : switch_to(logger, segment);
    pthread_mutex_unlock(&logger->lock);
    if (logger->open != segment) {
        free_segment(segment);
        return error;
    }
    return before ? kt_first_error(logger->control, error, end_segment(logger, before)) : error;
}

static kt_error *stop_writing(struct logger *logger)
{
    struct segment *segment = logger->open;
    if (!segment)
        return NULL;
    pthread_mutex_lock(&logger->lock);
    logger->open = NULL;
    if (!segment->full_cause) {
        logger->has_skipped |= logger->is_holding;
        logger->owes_save = logger->is_holding = false;
    }
    pthread_mutex_unlock(&logger->lock);
    if (logger->logging->is_flight_recorder && (segment->pages_size || !segment->full_cause))
        kt_tell(logger->control, "saved %.*s" KT_SEALED_SUFFIX,
                (int)(strlen(segment->draft.path) - strlen(KT_OPEN_SUFFIX)), segment->draft.path);
    return end_segment(logger, segment);
}

/* A full disk ends the open segment, and is no error. Events then go to the memory. */
static kt_error *outlive(struct logger *logger, kt_error *error)
{
    struct shortage *shortage = &logger->shortage;
    if (!kt_is_full_disk(error))
        return error;
    if (!shortage->cause) {
        kt_tell(logger->control, "warning: %s; new events wait in memory", kt_error_message(error));
        shortage->began = kt_steady_time();
    }
    shortage->cause = kt_error_errno(error);
    shortage->next_try = kt_steady_time() + RETRY_INTERVAL;
    kt_error_free(error);
    pthread_mutex_lock(&logger->lock);
    if (logger->open)
        logger->open->full_cause = shortage->cause;
    pthread_mutex_unlock(&logger->lock);
    kt_error_free(stop_writing(logger));
    return NULL;
}

/* Whether the disk is worth a try, if need be after some old segments have gone. */
static bool find_room(struct logger *logger)
{
    struct shortage *shortage = &logger->shortage;
    struct kt_log_store *store = &logger->store;
    bool ends = logger->capture.has_ended;
    int64_t now = kt_steady_time();
    if (now < shortage->next_try && !ends)
        return false;
    pthread_mutex_lock(&logger->lock);
    uint64_t waiting = logger->recent.size, free_size = kt_log_store_free_size(store);
    uint64_t wanted = logger->start_size + KT_MAX(ends ? waiting : store->segment_size, LEAST_ROOM);
    /* A quota does not show in the free size. */
    uint64_t usable = shortage->cause == EDQUOT ? 0 : free_size;
    bool must_remove = ends || shortage->has_removed || now - shortage->began >= PATIENCE ||
                       waiting >= logger->logging->memory / 2;
    if (waiting && must_remove && usable < wanted && kt_log_store_make_room(store, wanted - usable))
        shortage->has_removed = true;
    pthread_mutex_unlock(&logger->lock);
    return kt_log_store_free_size(store) >= logger->start_size + (ends ? 0 : LEAST_ROOM);
}

static kt_error *resume_writing(struct logger *logger)
{
    if (logger->shortage.cause && !find_room(logger))
        return NULL;
    KT_TRY(begin_segment(logger));
    pthread_mutex_lock(&logger->lock);
    bool has_caught_up = !logger->open->full_cause;
    pthread_mutex_unlock(&logger->lock);
    if (logger->shortage.cause && has_caught_up) {
        kt_tell(logger->control, "there is room again in %s%s", logger->logging->folder,
                logger->open->follows || logger->logging->is_flight_recorder
                    ? ""
                    : "; the log may have a gap before this point");
        logger->shortage.cause = 0;
    }
    return NULL;
}

/* Says whether the segment is due to end. A disk is left asleep while nothing happens. */
static kt_error *flush_segment(struct logger *logger, bool *is_due)
{
    struct segment *segment = logger->open;
    KT_TRY(kt_metadata_write(&logger->capture.metadata, write_frame, segment));
    pthread_mutex_lock(&logger->lock);
    uint64_t pages_size = segment->pages_size;
    bool is_full = segment->full_cause;
    kt_log_store_update(&logger->store, segment->writer.size, false);
    pthread_mutex_unlock(&logger->lock);
    *is_due = pages_size >= logger->store.segment_size ||
              (pages_size && kt_steady_time() - segment->began >= logger->logging->segment_age);
    if (pages_size == segment->synced_size && !is_full)
        return NULL;
    segment->synced_size = pages_size;
    KT_TRY(kt_capture_write_flush(&logger->capture, write_frame, segment));
    return sync_segment(segment);
}

static kt_error *watch(struct logger *logger, bool is_asked)
{
    const struct kt_logging *logging = logger->logging;
    KT_TRY(kt_trigger_check(&logger->trigger));
    if ((is_asked || logger->trigger.cause.size) && !logger->is_holding) {
        logger->saves_until = kt_steady_time() + logging->after;
        if (!logger->owes_save) {
            logger->cause.size = 0;
            kt_put_text(&logger->cause,
                        is_asked ? "asked to by a signal" : kt_buffer_text(&logger->trigger.cause));
            kt_escape_controls(&logger->cause, 0);
            kt_tell(logger->control, "saving the recent past: %s", kt_buffer_text(&logger->cause));
        }
        logger->owes_save = true;
    }
    pthread_mutex_lock(&logger->lock);
    if (logger->owes_save)
        logger->is_holding |= logger->shortage.cause && logger->capture.flushed_at >= logger->saves_until &&
                              logger->recent.size >= logging->memory / 2;
    else /* Only now, as a trigger may lie anywhere since the flush before. */
        logger->has_skipped |=
            kt_recent_trim(&logger->recent, logger->capture.flushed_at - logging->before, logging->memory);
    pthread_mutex_unlock(&logger->lock);
    return logger->owes_save ? NULL
                             : kt_metadata_restart(&logger->capture.metadata, names_needed_from(logger));
}

static kt_error *write_segments(struct logger *logger, bool is_asked)
{
    bool is_flight = logger->logging->is_flight_recorder, is_due = false;
    if (!logger->open && (!is_flight || logger->owes_save))
        KT_TRY(resume_writing(logger));
    if (!logger->open)
        return NULL;
    KT_TRY(flush_segment(logger, &is_due));
    if (logger->capture.has_ended || (is_flight && logger->capture.flushed_at >= logger->saves_until))
        return stop_writing(logger);
    return is_due || (is_asked && !is_flight) ? begin_segment(logger) : NULL;
}

static kt_error *advance(struct logger *logger)
{
    KT_TRY(kt_capture_advance(&logger->capture));
    bool is_asked = atomic_exchange(&logger->control->saves, false);
    if (logger->logging->is_flight_recorder)
        KT_TRY(watch(logger, is_asked));
    KT_TRY(outlive(logger, write_segments(logger, is_asked)));
    pthread_mutex_lock(&logger->lock);
    kt_log_store_tend(&logger->store);
    logger->shortage.has_removed &=
        kt_log_store_free_size(&logger->store) / 4 < logger->store.segment_size + logger->start_size;
    pthread_mutex_unlock(&logger->lock);
    return NULL;
}

/* If the disk filled up in the last flush, there is one more try. */
static kt_error *save_the_rest(struct logger *logger)
{
    bool is_owed = !logger->logging->is_flight_recorder || logger->owes_save;
    if (is_owed && logger->recent.oldest)
        KT_TRY(outlive(logger, write_segments(logger, false)));
    if (!is_owed || !logger->recent.oldest)
        return NULL;
    int64_t length = logger->capture.flushed_at - logger->recent.oldest->arrival + FLUSH_INTERVAL;
    errno = logger->shortage.cause;
    kt_error *error = kt_fail_errno("the events of the last %.1f s are lost: cannot write in %s",
                                    (double)length / KT_NS_PER_SECOND, logger->logging->folder);
    /* A logger has done its job with a loss, as after an overflow. A flight recorder had only this one. */
    if (logger->logging->is_flight_recorder)
        return error;
    kt_tell_warning(logger->control, error);
    return NULL;
}

static kt_error *run(struct logger *logger, const struct kt_request *request, const char *stem)
{
    const struct kt_logging *logging = logger->logging;
    struct kt_capture *capture = &logger->capture;
    struct kt_log_place last;
    KT_TRY(kt_capture_set_up(capture, logger->control, request, kt_keeper_beside(stem)));
    KT_TRY(kt_capture_require_flow(capture, "log"));
    KT_TRY(kt_trigger_init(&logger->trigger, &logging->trigger, capture));
    KT_TRY(kt_choose_log_place(capture, kt_log_store_last_place(&logger->store, &last) ? &last : NULL,
                               &logger->place, &logger->layout));
    logger->trigger.time_offset = logger->place.offset;
    if (!logging->is_flight_recorder)
        KT_TRY(outlive(logger, begin_segment(logger)));
    KT_TRY(kt_capture_start(capture, (struct kt_capture_plan){FLUSH_INTERVAL,
                                                              logger->trigger.live ? KT_LIVE_BUDGET : 0,
                                                              handle_pages, logger, .is_live = true,
                                                              .helper_pid = logger->store.sealer.pid}));
    KT_TELL_PROGRESS(logger->control, "%s %s/%s to %s",
                     logging->is_flight_recorder ? "ready to save" : "logging", capture->session.tracefs.root,
                     capture->session.buffers.items[0].folder, logging->folder);
    while (!capture->has_ended)
        KT_TRY(advance(logger));
    KT_TRY(kt_capture_tell_totals(capture, false));
    return save_the_rest(logger);
}

kt_error *kt_log(const struct kt_request *request, const struct kt_logging *logging,
                 struct kt_control *control)
{
    struct logger logger = {.logging = logging, .control = control, .has_skipped = true};
    char *stem;
    KT_NEED(asprintf(&stem, "%s/before", logging->folder) >= 0);
    pthread_mutex_init(&logger.lock, NULL);
    kt_error *error =
        kt_log_store_open(&logger.store, logging->folder, logging->budget, logging->segment_size, control);
    logger.store.listener = logging->listener;
    if (!error)
        error = run(&logger, request, stem);
    error = kt_first_error(control, error, kt_capture_stop(&logger.capture));
    error = kt_first_error(control, error, stop_writing(&logger));
    kt_trigger_free(&logger.trigger);
    kt_capture_close(&logger.capture);
    kt_log_store_close(&logger.store);
    kt_recent_trim(&logger.recent, INT64_MAX, 0);
    kt_buffer_free(&logger.cause);
    free(stem);
    pthread_mutex_destroy(&logger.lock);
    return error;
}

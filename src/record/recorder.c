#include "record/recorder.h"

#include "base/io/folder.h"
#include "record/capture/capture.h"
#include "record/destination.h"
#include "record/earlier.h"

#include <inttypes.h>
#include <stdio.h>

#define FLUSH_INTERVAL (500 * KT_NS_PER_MS)
/* Kept free on the disk for what makes the pages readable and marks their end: names, formats and gaps. */
#define SPARE_SIZE (12 * KT_KIB)
#define SPARE_FOR_FORMAT 768
#define SPARE_FOR_CPU 320

struct recorder {
    struct kt_capture capture;
    struct kt_destination destination;
    struct kt_drain_gate gate;
    bool has_started;
    bool is_in_passing; /* it saves what is in another recording's way */

    /* Once it has finished. */
    uint64_t events;
    bool has_only_markers;
};

/* For so many bytes of pages, however badly they pack. */
static size_t packed_limit(size_t size)
{
    return size + size / 128 + 256;
}

static kt_error *reserve(struct recorder *recorder, size_t size)
{
    const struct kt_capture *capture = &recorder->capture;
    /* Only an extraction learns from the pages which formats it needs. */
    size_t formats = capture->request ? 0 : capture->metadata.survey.seen_count;
    return kt_destination_reserve(&recorder->destination, size,
                                  SPARE_SIZE + SPARE_FOR_FORMAT * formats +
                                      SPARE_FOR_CPU * capture->readers.count);
}

static kt_error *reserve_for_pages(size_t size, void *data)
{
    return reserve(data, packed_limit(size));
}

static void release_for_pages(size_t size, void *data)
{
    kt_destination_release(&((struct recorder *)data)->destination, packed_limit(size));
}

static kt_error *handle_pages(size_t reader, struct kt_span pages, struct kt_packer *packer, void *data)
{
    struct recorder *recorder = data;
    KT_TRY(kt_frame_pack(packer, kt_reader_label(&recorder->capture.readers.items[reader], KT_FRAME_PAGES),
                         pages));
    if (recorder->capture.plan.gate)
        return kt_destination_append(&packer->frame, &recorder->destination);
    KT_TRY(reserve(recorder, packer->frame.size));
    kt_error *error = kt_destination_append(&packer->frame, &recorder->destination);
    kt_destination_release(&recorder->destination, packer->frame.size);
    return error;
}

static kt_error *capture_all(struct recorder *recorder, const struct kt_drain_gate *gate)
{
    struct kt_capture *capture = &recorder->capture;
    struct kt_destination *destination = &recorder->destination;
    KT_TRY(kt_capture_write_start(capture, NULL, kt_destination_append, destination));
    KT_TRY(kt_capture_start(capture, (struct kt_capture_plan){.interval = FLUSH_INTERVAL,
                                                              .sink = handle_pages,
                                                              .data = recorder,
                                                              .gate = gate,
                                                              .is_live = !destination->journal_path}));
    capture->control->has_begun = recorder->has_started = true;
    if (capture->request && !capture->request->program)
        KT_TELL_PROGRESS(capture->control, "recording in %s/%s; Ctrl-C ends it",
                         capture->session.tracefs.root, capture->session.buffers.items[0].folder);
    while (!capture->has_ended) {
        KT_TRY(kt_capture_advance(capture));
        KT_TRY(kt_metadata_write(&capture->metadata, kt_destination_append, destination));
    }
    return kt_capture_write_end(capture, kt_destination_append, destination);
}

/* Each part is tried, since a later one may be small enough to fit. */
static kt_error *salvage(struct recorder *recorder, kt_error *error)
{
    struct kt_capture *capture = &recorder->capture;
    struct kt_metadata *metadata = &capture->metadata;
    const struct kt_control *control = capture->control;
    capture->has_failed = !capture->has_ended;
    error = kt_first_error(control, error, kt_capture_stop(capture));
    if (capture->has_failed && capture->request)
        kt_tell(control, "the recording ends early");
    if (capture->has_failed)
        error = kt_first_error(control, error,
                               kt_capture_write_gaps(capture, kt_destination_append, &recorder->destination));
    error = kt_first_error(control, error, kt_metadata_refresh(metadata));
    error = kt_first_error(control, error, kt_metadata_complete(metadata, false));
    error = kt_first_error(control, error,
                           kt_metadata_write(metadata, kt_destination_append, &recorder->destination));
    if (metadata->symbols_written < metadata->need && kt_capture_event_count(capture))
        kt_tell(
            control,
            "warning: the kernel's symbols were not saved; copy /proc/kallsyms before a reboot, for --kallsyms");
    return kt_first_error(control, error,
                          kt_capture_write_end(capture, kt_destination_append, &recorder->destination));
}

static kt_error *finish(struct recorder *recorder, struct kt_control *control, kt_error *error)
{
    struct kt_capture *capture = &recorder->capture;
    if (error && recorder->has_started)
        error = salvage(recorder, error);
    if (recorder->has_started && (error || !recorder->is_in_passing))
        error = kt_first_error(control, error, kt_capture_tell_totals(capture, false));
    const struct kt_kernel_format *marker = kt_metadata_format(&capture->metadata, "ftrace", "print");
    recorder->has_only_markers = marker && capture->metadata.survey.seen_count == 1 &&
                                 capture->metadata.survey.ids[marker->id] & KT_ID_SEEN;
    recorder->events = recorder->has_started ? kt_capture_event_count(capture) : 0;
    kt_capture_close(capture);
    return error;
}

static kt_error *finish_and_keep(struct recorder *recorder, struct kt_control *control, kt_error *error)
{
    error = finish(recorder, control, error);
    enum kt_recording_outcome outcome = recorder->events ? KT_SOME_EVENTS
                                        : error          ? KT_NOTHING_RECORDED
                                                         : KT_NO_EVENTS;
    return kt_first_error(control, error, kt_destination_close(&recorder->destination, outcome));
}

kt_error *kt_record(const struct kt_request *request, const char *path, struct kt_control *control)
{
    struct recorder recorder = {0};
    kt_error *error = kt_destination_open(&recorder.destination, path, request->forces, control);
    if (!error)
        error = kt_capture_set_up(&recorder.capture, control, request,
                                  kt_keeper_beside(recorder.destination.journal_path ? path : NULL));
    return finish_and_keep(&recorder, control, error ? error : capture_all(&recorder, NULL));
}

/* Such a buffer has no snapshot. */
static bool is_persistent(const struct kt_session *session, const char *instance)
{
    char folder[KT_PATH_SIZE];
    snprintf(folder, sizeof(folder), "instances/%s/", instance);
    return kt_tracefs_has(&session->tracefs, folder, KT_LAST_BOOT_FILE);
}

static kt_error *find_all(struct kt_session *session, bool snapshot)
{
    struct kt_listing listing = {0};
    const char *folder = kt_tracefs_text(&session->tracefs, "%s/instances", session->tracefs.root);
    KT_NEED(folder);
    KT_TRY(kt_session_find(session, KT_TOP_BUFFER, snapshot));
    kt_error *error = kt_is_folder(folder) ? kt_list_folder(folder, &listing) : NULL;
    for (size_t i = 0; !error && i < listing.entries.count; i++) {
        const char *name = listing.entries.items[i].name;
        if (kt_span_starts(kt_span_of(name), KT_OWN_INSTANCE))
            kt_tell(session->control, "leaving out the instance '%s', which is a recording's own", name);
        else if (!snapshot || !is_persistent(session, name))
            error = kt_session_find(session, name, snapshot);
    }
    kt_listing_free(&listing);
    return error;
}

/* The formats of the events that are enabled now are the likeliest to be needed. */
static kt_error *note_enabled_events(struct kt_session *session, const struct kt_live_buffer *buffer)
{
    const char *enabled;
    KT_TRY(kt_tracefs_value(&session->tracefs, buffer->folder, "set_event", &enabled));
    const char *lines = kt_tracefs_text(&session->tracefs, "\n%s\n", enabled);
    KT_NEED(lines);
    for (size_t i = 0; *enabled && i < session->offered.events.count; i++) {
        const struct kt_offered_event *event = &session->offered.events.items[i];
        char line[KT_PATH_SIZE];
        snprintf(line, sizeof(line), "\n%s:%s\n", event->system, event->name);
        KT_NEED(!strstr(lines, line) || KT_PUSH(&session->enabled, *event));
    }
    return NULL;
}

static kt_error *find_buffers(struct kt_session *session, const struct kt_extraction *extraction)
{
    if (extraction->all)
        KT_TRY(find_all(session, extraction->snapshot));
    else if (!extraction->instances.count)
        KT_TRY(kt_session_find(session, KT_TOP_BUFFER, extraction->snapshot));
    for (size_t i = 0; !extraction->all && i < extraction->instances.count; i++)
        KT_TRY(kt_session_find(session, extraction->instances.items[i], extraction->snapshot));
    if (session->buffers.count > KT_JOURNAL_BUFFER_LIMIT)
        return kt_fail(KT_BAD_USAGE, "a recording has at most %d buffers", KT_JOURNAL_BUFFER_LIMIT);
    for (size_t i = 0; i < session->buffers.count; i++)
        KT_TRY(note_enabled_events(session, &session->buffers.items[i]));
    return NULL;
}

static kt_error *save_formats(struct recorder *recorder)
{
    struct kt_capture *capture = &recorder->capture;
    /* These formats are lent to other pages, which this buffer's boot says nothing about. */
    for (size_t i = 0; i < capture->session.buffers.count; i++)
        capture->session.buffers.items[i].last_boot = NULL;
    KT_TRY(kt_metadata_init(&capture->metadata, &capture->session));
    KT_TRY(kt_metadata_fetch_everything(&capture->metadata));
    KT_TRY(kt_metadata_refresh(&capture->metadata));
    KT_TRY(kt_capture_write_start(capture, NULL, kt_destination_append, &recorder->destination));
    return kt_metadata_write_frame(&capture->metadata, (struct kt_frame_label){.kind = KT_FRAME_END},
                                   kt_span_of(""), kt_destination_append, &recorder->destination);
}

static kt_error *extract(struct recorder *recorder, const struct kt_extraction *extraction, const char *path,
                         struct kt_control *control)
{
    struct kt_capture *capture = &recorder->capture;
    recorder->gate = (struct kt_drain_gate){reserve_for_pages, release_for_pages, recorder};
    KT_TRY(kt_destination_open(&recorder->destination, path, extraction->forces, control));
    KT_TRY(kt_capture_open(capture, control));
    KT_TRY(kt_event_list_load(&capture->session.offered, &capture->session.tracefs));
    KT_TRY(find_buffers(&capture->session, extraction));
    if (extraction->formats_only)
        return save_formats(recorder);
    KT_TRY(kt_capture_attach(capture));
    return capture_all(recorder, &recorder->gate);
}

kt_error *kt_extract(const struct kt_extraction *extraction, const char *path, struct kt_control *control)
{
    struct recorder recorder = {0};
    return finish_and_keep(&recorder, control, extract(&recorder, extraction, path, control));
}

/* A program that writes markers leaves some before every recording, so those files take turns at one name. */
static kt_error *rename_markers(const char *stem, char **path, const struct kt_control *quiet)
{
    char *name;
    KT_NEED(asprintf(&name, "%s.markers", stem) >= 0);
    kt_error *error = kt_check_replaceable(name);
    if (!error)
        error = kt_keep_earlier(name, quiet);
    bool is_renamed = !error && rename(*path, name) == 0;
    kt_error_free(error);
    free(is_renamed ? *path : name);
    *path = is_renamed ? name : *path;
    return NULL;
}

static kt_error *save_unread(const char *stem, const char *instance, const struct kt_control *control)
{
    struct kt_control quiet = {
        .wake_fd = control->wake_fd, .tell = control->tell, .data = control->data, .is_quiet = true};
    struct kt_extraction extraction = {.instances = {&instance, 1, 1}};
    struct recorder recorder = {.is_in_passing = true};
    char *path;
    KT_TRY(kt_unused_name(stem, ".unread", &path));
    kt_error *error = finish(&recorder, &quiet, extract(&recorder, &extraction, path, &quiet));
    error = kt_first_error(
        control, error,
        kt_destination_close(&recorder.destination, recorder.events ? KT_SOME_EVENTS : KT_NOTHING_RECORDED));
    if (!error && recorder.has_only_markers)
        error = rename_markers(stem, &path, &quiet);
    if (!error && recorder.events)
        kt_tell(control, "the buffer '%s' held %" PRIu64 " unread %s, which are now in %s", instance,
                recorder.events, recorder.has_only_markers ? "markers" : "events", path);
    free(path);
    return error ? kt_error_at(error, "cannot save the unread events of the buffer '%s'", instance) : NULL;
}

struct kt_keeper kt_keeper_beside(const char *stem)
{
    return (struct kt_keeper){save_unread, stem};
}

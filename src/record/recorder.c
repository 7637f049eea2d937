#include "record/recorder.h"

#include "base/io/folder.h"
#include "record/capture/capture.h"
#include "record/destination.h"

#include <stdio.h>

#define FLUSH_INTERVAL (500 * KT_NS_PER_MS)

struct recorder {
    struct kt_capture capture;
    struct kt_destination destination;
    bool has_started;
};

static kt_error *handle_pages(size_t reader, struct kt_span pages, struct kt_packer *packer, void *data)
{
    struct recorder *recorder = data;
    return kt_destination_add(&recorder->destination, packer,
                              kt_reader_label(&recorder->capture.readers.items[reader], KT_FRAME_PAGES),
                              pages);
}

static kt_error *capture_all(struct recorder *recorder)
{
    struct kt_capture *capture = &recorder->capture;
    struct kt_destination *destination = &recorder->destination;
    KT_TRY(kt_capture_write_start(capture, NULL, kt_destination_write, destination));
    KT_TRY(kt_capture_start(capture, FLUSH_INTERVAL, 0, handle_pages, recorder));
    recorder->has_started = true;
    if (capture->request && !capture->request->program)
        kt_tell(capture->control, "recording in %s/%s; Ctrl-C ends it", capture->session.tracefs.root,
                capture->session.buffers.items[0].folder);
    while (!capture->has_ended) {
        KT_TRY(kt_capture_advance(capture));
        KT_TRY(kt_metadata_write(&capture->metadata, kt_destination_write, destination));
    }
    return kt_capture_write_end(capture, kt_destination_write, destination);
}

/* Names and symbols are small beside the pages that did not fit, so they may yet. */
static kt_error *salvage(struct recorder *recorder)
{
    struct kt_capture *capture = &recorder->capture;
    kt_tell(capture->control, "the recording ends early");
    KT_TRY(kt_capture_stop(capture));
    KT_TRY(kt_metadata_refresh(&capture->metadata));
    return kt_metadata_write(&capture->metadata, kt_destination_write, &recorder->destination);
}

static kt_error *finish(struct recorder *recorder, struct kt_control *control, kt_error *error)
{
    struct kt_capture *capture = &recorder->capture;
    if (error && recorder->has_started)
        error = kt_first_error(control, error, salvage(recorder));
    if (recorder->has_started)
        error = kt_first_error(control, error, kt_capture_tell_totals(capture, false));
    kt_capture_close(capture);
    return kt_first_error(control, error,
                          kt_destination_close(&recorder->destination, recorder->has_started));
}

kt_error *kt_record(const struct kt_request *request, const char *path, struct kt_control *control)
{
    struct recorder recorder = {0};
    kt_error *error = kt_destination_open(&recorder.destination, path, control);
    if (!error)
        error = kt_capture_set_up(&recorder.capture, control, request);
    return finish(&recorder, control, error ? error : capture_all(&recorder));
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
        else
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
    KT_TRY(kt_metadata_init(&capture->metadata, &capture->session));
    KT_TRY(kt_metadata_fetch_everything(&capture->metadata));
    KT_TRY(kt_metadata_refresh(&capture->metadata));
    KT_TRY(kt_capture_write_start(capture, NULL, kt_destination_write, &recorder->destination));
    KT_TRY(kt_destination_write((struct kt_frame_label){.kind = KT_FRAME_END}, kt_span_of(""),
                                &recorder->destination));
    recorder->has_started = true;
    return NULL;
}

static kt_error *extract(struct recorder *recorder, const struct kt_extraction *extraction)
{
    struct kt_capture *capture = &recorder->capture;
    KT_TRY(kt_capture_open(capture, recorder->destination.control));
    KT_TRY(kt_event_list_load(&capture->session.offered, &capture->session.tracefs));
    KT_TRY(find_buffers(&capture->session, extraction));
    if (extraction->formats_only)
        return save_formats(recorder);
    KT_TRY(kt_capture_attach(capture));
    return capture_all(recorder);
}

kt_error *kt_extract(const struct kt_extraction *extraction, const char *path, struct kt_control *control)
{
    struct recorder recorder = {0};
    kt_error *error = kt_destination_open(&recorder.destination, path, control);
    return finish(&recorder, control, error ? error : extract(&recorder, extraction));
}

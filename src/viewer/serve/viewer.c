#include "viewer/serve/viewer.h"

#include "base/now.h"

#include <errno.h>
#include <poll.h>
#include <time.h>
#include <unistd.h>

#define JOBS_AT_ONCE 4
#define JOB_SECONDS 60
#define TURN_WAIT_MS 20
/* A page that opens asks for its tracks in a burst. */
#define GATHER_MS 30

/* A trace has one hook for all its scans, so each thread says here whom it works for. */
static _Thread_local struct {
    const struct kt_viewer *viewer;
    int socket;
    int64_t deadline; /* or 0 */
} job;

static kt_error *check_job(void)
{
    struct pollfd peer = {.fd = job.socket, .events = POLLRDHUP};
    if (job.viewer && (atomic_load(&job.viewer->is_stopping) || (peer.fd >= 0 && poll(&peer, 1, 0) > 0))) {
        errno = ECANCELED;
        return kt_fail_errno("the request was abandoned");
    }
    if (job.deadline && kt_steady_time() > job.deadline)
        return kt_fail(KT_BAD_USAGE, "that takes more than %d seconds; narrow it, or use the command line",
                       JOB_SECONDS);
    return NULL;
}

/* Under the viewer's lock. False if the time ran out. */
static bool wait_for(struct kt_viewer *viewer, pthread_cond_t *condition, unsigned milliseconds)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += (long)milliseconds * 1000000;
    until.tv_sec += until.tv_nsec / KT_NS_PER_SECOND;
    until.tv_nsec %= KT_NS_PER_SECOND;
    return pthread_cond_timedwait(condition, &viewer->lock, &until) == 0;
}

kt_error *kt_viewer_begin_job(struct kt_viewer *viewer, int socket)
{
    kt_error *error = NULL;
    job.viewer = viewer;
    job.socket = socket;
    job.deadline = kt_steady_time() + (int64_t)JOB_SECONDS * KT_NS_PER_SECOND;
    pthread_mutex_lock(&viewer->lock);
    while (viewer->busy_requests >= JOBS_AT_ONCE && !(error = check_job()))
        wait_for(viewer, &viewer->has_turn, TURN_WAIT_MS);
    viewer->busy_requests += !error;
    pthread_mutex_unlock(&viewer->lock);
    return error;
}

void kt_viewer_end_job(struct kt_viewer *viewer)
{
    pthread_mutex_lock(&viewer->lock);
    viewer->busy_requests--;
    pthread_cond_signal(&viewer->has_turn);
    pthread_mutex_unlock(&viewer->lock);
}

void kt_viewer_allow_long_job(void)
{
    job.deadline = 0;
}

kt_error *kt_viewer_await_wakers(struct kt_viewer *viewer)
{
    kt_error *error = NULL;
    pthread_mutex_lock(&viewer->lock);
    if (!viewer->wants_wakers)
        pthread_cond_broadcast(&viewer->changed);
    viewer->wants_wakers = true;
    viewer->busy_requests--;
    while (!viewer->has_wakers && !(error = check_job()))
        wait_for(viewer, &viewer->changed, TURN_WAIT_MS);
    viewer->busy_requests++;
    pthread_mutex_unlock(&viewer->lock);
    return error;
}

static kt_error *build_first(struct kt_viewer *viewer)
{
    struct kt_results everything = {.trace = viewer->trace,
                                    .query = {.limit = KT_NO_LIMIT, .tail = KT_NO_LIMIT}};
    KT_TRY(kt_chart_build(&viewer->chart, viewer->tile_events));
    return kt_summarise(&everything, &viewer->totals);
}

static const struct kt_requested_track *first_waiting(const struct kt_viewer *viewer)
{
    for (size_t i = 0; i < viewer->requests.count; i++)
        if (!viewer->requests.items[i].extra)
            return &viewer->requests.items[i];
    return NULL;
}

/* Under the viewer's lock. One pass serves all that wait for states, or else all the rest. NULL if memory ran
 * out. */
static struct kt_extra_chart *begin_extra(struct kt_viewer *viewer)
{
    bool has_states = kt_key_kind(first_waiting(viewer)->request.track) == KT_CHART_STATE;
    struct kt_requested_track *all = viewer->requests.items, *end = all + viewer->requests.count;
    size_t count = 0;
    for (const struct kt_requested_track *one = all; one < end; one++)
        count += !one->extra;
    struct kt_extra_chart *extra = KT_NEW(&viewer->arena, struct kt_extra_chart, 1);
    struct kt_track_request *requests = KT_NEW(&viewer->arena, struct kt_track_request, count);
    if (!extra || !requests || !KT_PUSH(&viewer->extras, extra))
        return NULL;
    for (count = 0; all < end; all++) {
        if (all->extra || (kt_key_kind(all->request.track) == KT_CHART_STATE) != has_states)
            continue;
        requests[count++] = all->request;
        all->extra = extra;
    }
    kt_chart_init(&extra->chart, &viewer->subject, &viewer->chart, requests, count);
    return extra;
}

/* Under the viewer's lock. If the pass fails, so will the questions, each with its own error. */
static void prepare_wakers(struct kt_viewer *viewer)
{
    pthread_mutex_unlock(&viewer->lock);
    kt_error_free(kt_prepare_wakers(viewer));
    pthread_mutex_lock(&viewer->lock);
    viewer->has_wakers = true;
    pthread_cond_broadcast(&viewer->changed);
}

static void *build(void *data)
{
    struct kt_viewer *viewer = data;
    job.viewer = viewer;
    job.socket = -1;
    kt_error *error = build_first(viewer);
    pthread_mutex_lock(&viewer->lock);
    viewer->failure = error;
    viewer->is_ready = !error;
    pthread_cond_broadcast(&viewer->changed);
    while (!error && !atomic_load(&viewer->is_stopping)) {
        if (!first_waiting(viewer)) {
            if (viewer->wants_wakers && !viewer->has_wakers)
                prepare_wakers(viewer);
            else
                pthread_cond_wait(&viewer->changed, &viewer->lock);
            continue;
        }
        struct kt_extra_chart *extra =
            wait_for(viewer, &viewer->changed, GATHER_MS) ? NULL : begin_extra(viewer);
        if (!extra)
            continue;
        pthread_mutex_unlock(&viewer->lock);
        kt_error *failure = kt_chart_build(&extra->chart, viewer->tile_events);
        pthread_mutex_lock(&viewer->lock);
        extra->failure = failure;
    }
    pthread_mutex_unlock(&viewer->lock);
    return NULL;
}

kt_error *kt_viewer_start(struct kt_viewer *viewer, kt_trace *trace, const char *inputs, uint64_t tile_events)
{
    *viewer = (struct kt_viewer){.trace = trace, .inputs = inputs, .tile_events = tile_events};
    pthread_mutex_init(&viewer->lock, NULL);
    pthread_cond_init(&viewer->changed, NULL);
    pthread_cond_init(&viewer->has_turn, NULL);
    kt_chart_init(&viewer->chart, &viewer->subject, NULL, NULL, 0);
    trace->kept_files = &viewer->checkpoints;
    trace->poll = check_job;
    trace->progress = NULL;
    KT_TRY(kt_subject_open(&viewer->subject, trace,
                           &(struct kt_query){.limit = KT_NO_LIMIT, .tail = KT_NO_LIMIT}, NULL));
    viewer->has_builder = (errno = pthread_create(&viewer->builder, NULL, build, viewer)) == 0;
    return viewer->has_builder ? NULL : kt_fail_errno("cannot start a thread");
}

void kt_viewer_interrupt(struct kt_viewer *viewer)
{
    pthread_mutex_lock(&viewer->lock);
    atomic_store(&viewer->is_stopping, true);
    pthread_cond_broadcast(&viewer->changed);
    pthread_mutex_unlock(&viewer->lock);
}

void kt_viewer_stop(struct kt_viewer *viewer)
{
    kt_viewer_interrupt(viewer);
    if (viewer->has_builder)
        pthread_join(viewer->builder, NULL);
    for (size_t i = 0; i < KT_COUNT(viewer->checkpoints.fds) && viewer->checkpoints.fds[i]; i++)
        close(viewer->checkpoints.fds[i] - 1);
    viewer->trace->kept_files = NULL;
    viewer->trace->poll = NULL;
    for (size_t i = 0; i < viewer->extras.count; i++) {
        kt_chart_free(&viewer->extras.items[i]->chart);
        kt_error_free(viewer->extras.items[i]->failure);
    }
    free((void *)viewer->extras.items);
    free(viewer->requests.items);
    kt_arena_free(&viewer->arena);
    kt_error_free(viewer->failure);
    kt_summary_free(&viewer->totals);
    kt_chart_free(&viewer->chart);
    kt_subject_close(&viewer->subject);
    pthread_cond_destroy(&viewer->changed);
    pthread_cond_destroy(&viewer->has_turn);
    pthread_mutex_destroy(&viewer->lock);
}

bool kt_viewer_await(struct kt_viewer *viewer, unsigned milliseconds)
{
    pthread_mutex_lock(&viewer->lock);
    while (milliseconds && !viewer->is_ready && !viewer->failure && !atomic_load(&viewer->is_stopping) &&
           wait_for(viewer, &viewer->changed, milliseconds))
        continue;
    bool is_ready = viewer->is_ready;
    pthread_mutex_unlock(&viewer->lock);
    return is_ready;
}

static bool is_same_request(const struct kt_track_request *a, const struct kt_track_request *b)
{
    if (!a->event || !b->event)
        return a->track == b->track;
    return kt_key_source(a->track) == kt_key_source(b->track) && a->cpu == b->cpu &&
           strcmp(a->event, b->event) == 0 && strcmp(a->field, b->field) == 0;
}

static kt_error *add_request(struct kt_viewer *viewer, struct kt_track_request request)
{
    if (viewer->requests.count >= KT_TRACK_REQUEST_LIMIT)
        return kt_fail(KT_BAD_USAGE, "one run of the viewer makes up to %d tracks for tasks and fields",
                       KT_TRACK_REQUEST_LIMIT);
    if (request.event) {
        request.track =
            kt_track_key(KT_CHART_FIELD, kt_key_source(request.track), (int32_t)viewer->requests.count);
        KT_NEED((request.event = kt_arena_text(&viewer->arena, kt_span_of(request.event))) &&
                (request.field = kt_arena_text(&viewer->arena, kt_span_of(request.field))));
    }
    KT_NEED(KT_PUSH(&viewer->requests, (struct kt_requested_track){request, NULL}));
    pthread_cond_broadcast(&viewer->changed);
    return NULL;
}

static kt_error *find_request(struct kt_viewer *viewer, struct kt_track_request *request,
                              struct kt_chart **chart)
{
    size_t at = 0;
    while (at < viewer->requests.count && !is_same_request(&viewer->requests.items[at].request, request))
        at++;
    if (at == viewer->requests.count)
        KT_TRY(add_request(viewer, *request));
    struct kt_extra_chart *extra = viewer->requests.items[at].extra;
    *request = viewer->requests.items[at].request;
    *chart = extra ? &extra->chart : NULL;
    return extra && extra->failure
               ? kt_fail(kt_error_cause(extra->failure), "%s", kt_error_message(extra->failure))
               : NULL;
}

kt_error *kt_viewer_request_track(struct kt_viewer *viewer, struct kt_track_request *request,
                                  struct kt_chart **chart)
{
    *chart = NULL;
    pthread_mutex_lock(&viewer->lock);
    kt_error *error = find_request(viewer, request, chart);
    pthread_mutex_unlock(&viewer->lock);
    return error;
}

double kt_chart_progress(struct kt_chart *chart)
{
    pthread_mutex_lock(&chart->lock);
    double share = chart->is_complete ? 1 : KT_MIN(chart->permille / 1000.0, 0.99);
    pthread_mutex_unlock(&chart->lock);
    return share;
}

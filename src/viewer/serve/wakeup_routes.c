/* The routes that the arrows from waker to woken are drawn from. */
#include "base/text/json.h"
#include "timeline/timeline.h"
#include "viewer/serve/request.h"

#include <inttypes.h>

/* More arrows than this would hide what is under them. */
#define ARROW_LIMIT 24
#define WINDOW_EVENT_LIMIT 20000
/* Of the timeline's windows: how long a woken task is followed until it runs. */
#define PATIENCE 256

struct listing {
    struct kt_buffer *out;
    int64_t from, to;
    const struct kt_machine *machine; /* with `pid`, if the question is about one task at the time `from` */
    int32_t pid;
    struct kt_wait wait; /* the last. The timeline gives a wait just before the delay that follows it */
    size_t count, windows_past;
    bool is_over;
};

static kt_error *keep_wait(const struct kt_wait *wait, const struct kt_receiver *to)
{
    ((struct listing *)to->data)->wait = *wait;
    return NULL;
}

/* `pid` and `comm` are those of the task that had the CPU, which is the waker only if `by` says so. */
static void put_wakeup(struct kt_buffer *out, const struct kt_wait *wait, const struct kt_delay *delay)
{
    const struct kt_waker *waker = &wait->waker;
    const char *by = waker->is_timer         ? "timer"
                     : waker->context == 'h' ? "interrupt"
                     : waker->context == 's' ? "softirq"
                     : !waker->task.pid      ? "interrupt"
                     : waker->context        ? "unknown"
                                             : "task";
    kt_put_json_comma(out);
    kt_put_format(out, "{\"ts\":%" PRId64 ",\"source\":%u,\"cpu\":%d,\"pid\":%d,\"woken\":%d,\"by\":\"%s\"",
                  delay->span.start, delay->span.machine->source->index, waker->cpu, waker->task.pid,
                  delay->span.task.pid, by);
    kt_put_json_member(out, "comm", waker->task.name);
    kt_put_json_member(out, "interrupt", waker->interrupt);
    kt_put_json_member(out, "function",
                       waker->timer  ? waker->timer->name
                       : waker->work ? waker->work->name
                                     : NULL);
    kt_put_json_member(out, "reason",
                       wait->reason > KT_WAIT_TASK && wait->span.outcome == KT_TIMED
                           ? kt_wait_reason_name(wait->reason)
                           : NULL);
    if (!delay->invalid)
        kt_put_format(out, ",\"ran_ns\":%" PRId64 ",\"ran_cpu\":%d", delay->span.end, delay->span.cpu);
    kt_put_char(out, '}');
}

static kt_error *handle_delay(const struct kt_delay *delay, const struct kt_receiver *to)
{
    struct listing *listing = to->data;
    const struct kt_time_span *span = &delay->span, *slept = &listing->wait.span;
    bool has_waker = delay->kind == KT_DELAY_WAKEUP && listing->wait.has_waker &&
                     slept->machine == span->machine && slept->task.pid == span->task.pid &&
                     slept->end == span->start;
    bool is_wanted = span->start >= listing->from && span->end < listing->to && !delay->invalid;
    if (listing->is_over)
        return NULL;
    if (listing->machine) {
        listing->is_over =
            span->machine == listing->machine && span->task.pid == listing->pid && span->end >= listing->from;
        /* If events were lost since, the run that starts at `from` may follow from another wake-up. */
        is_wanted = listing->is_over &&
                    (delay->invalid ? span->start == listing->from : span->start <= listing->from);
    }
    if (is_wanted && has_waker) {
        put_wakeup(listing->out, &listing->wait, delay);
        listing->is_over |= ++listing->count > ARROW_LIMIT;
    }
    return NULL;
}

static kt_error *end_window(void *window, int64_t end, void *data)
{
    (void)window;
    struct listing *listing = data;
    listing->windows_past += end >= listing->to && end != INT64_MAX;
    listing->is_over |= listing->windows_past > (listing->machine ? PATIENCE : 0);
    return NULL;
}

static kt_error *list_wakeups(const struct kt_viewer *viewer, struct listing *listing)
{
    struct kt_subscription subscription = {{.delay = handle_delay, .wait = keep_wait},
                                           listing,
                                           listing->from,
                                           INT64_MAX,
                                           .needs_past = true,
                                           .window_done = end_window};
    struct kt_timeline *timeline = NULL;
    kt_error *error = kt_timeline_open(&viewer->subject, &subscription, &timeline);
    for (bool has_ended = false; !error && !has_ended && !listing->is_over;)
        error = kt_timeline_step(timeline, &has_ended);
    kt_timeline_close(timeline);
    return error;
}

kt_error *kt_prepare_wakers(struct kt_viewer *viewer)
{
    struct kt_buffer unused = {0};
    kt_error *error =
        list_wakeups(viewer, &(struct listing){&unused, viewer->chart.totals.last, .to = INT64_MAX});
    kt_buffer_free(&unused);
    return error;
}

/* None if the task was preempted, or the trace does not show its waker. */
kt_error *kt_route_waker(struct kt_api_call *call)
{
    struct listing listing = {.out = &call->out};
    int64_t source, pid;
    KT_TRY(kt_api_integer(call, "source", 0, (int64_t)call->viewer->trace->source_count - 1, &source));
    KT_TRY(kt_api_integer(call, "pid", 1, INT32_MAX, &pid));
    KT_TRY(kt_api_time(call, "at", &listing.from));
    KT_TRY(kt_viewer_await_wakers(call->viewer));
    listing.machine = call->viewer->subject.machines.of_source[source];
    listing.pid = (int32_t)pid;
    listing.to = listing.from + 1;
    kt_put_text(&call->out, "{\"wakeups\":[");
    KT_TRY(list_wakeups(call->viewer, &listing));
    kt_put_text(&call->out, "]}");
    return NULL;
}

/* Those whose task also begins to run in the window. None if there are too many to draw. */
kt_error *kt_route_wakeups(struct kt_api_call *call)
{
    struct listing listing = {.out = &call->out};
    uint64_t first, end;
    KT_TRY(kt_api_time(call, "from", &listing.from));
    KT_TRY(kt_api_time(call, "to", &listing.to));
    KT_TRY(kt_api_open_cursor(call));
    KT_TRY(kt_cursor_seek_time(call->cursor, listing.from) ?: kt_cursor_number(call->cursor, &first));
    KT_TRY(kt_cursor_seek_time(call->cursor, listing.to) ?: kt_cursor_number(call->cursor, &end));
    kt_put_text(&call->out, "{\"wakeups\":[");
    size_t empty = call->out.size;
    if (end > first && end - first <= WINDOW_EVENT_LIMIT)
        KT_TRY(kt_viewer_await_wakers(call->viewer) ?: list_wakeups(call->viewer, &listing));
    call->out.size = listing.count > ARROW_LIMIT ? empty : call->out.size;
    kt_put_text(&call->out, "]}");
    return NULL;
}

/* The routes that the arrows from waker to woken are drawn from. */
#include "analysis/coverage.h"
#include "render/data_lines.h"
#include "serve/request.h"

#include <inttypes.h>

/* More arrows than this would hide what is under them. */
#define ARROW_LIMIT 24
#define WINDOW_EVENT_LIMIT 20000
#define SEARCH_EVENT_LIMIT 2000000

/* Where the start of wake-ups was recorded, only a new task's has no such event. */
static bool starts_wakeup(const struct kt_viewer *viewer, const kt_event *event, int8_t *has_wakings)
{
    const struct kt_fact *fact = event->type ? &event->type->fact : NULL;
    if (!fact || fact->kind != KT_FACT_WAKEUP || fact->label)
        return fact && (fact->kind == KT_FACT_WAKING || fact->kind == KT_FACT_WAKEUP);
    uint32_t source = event->stream->source->index;
    if (!has_wakings[source])
        has_wakings[source] = kt_tally_count_facts(&viewer->totals.tallies[source], KT_FACT_WAKING) ? 1 : -1;
    return has_wakings[source] < 0;
}

static void put_wakeup(struct kt_buffer *out, const kt_event *event)
{
    kt_put_comma(out);
    kt_put_format(out, "{\"ts\":%" PRId64 ",\"source\":%u,\"cpu\":%d,\"pid\":%d,\"woken\":%d", event->time,
                  event->stream->source->index, event->stream->cpu, event->pid,
                  (int32_t)kt_event_role(event, KT_PID));
    kt_put_json_member(out, "comm", event->task);
    kt_put_char(out, '}');
}

static kt_error *begin(struct kt_call *call, int64_t time, int8_t **has_wakings)
{
    KT_NEED(*has_wakings = KT_NEW(&call->arena, int8_t, call->viewer->trace->source_count));
    KT_TRY(kt_call_open_cursor(call));
    kt_put_text(&call->out, "{\"wakeups\":[");
    return kt_cursor_seek_time(call->cursor, time);
}

/* None if the task was preempted, or events were lost since. */
kt_error *kt_route_waker(struct kt_call *call)
{
    int64_t source, pid, at;
    int8_t *has_wakings;
    KT_TRY(kt_call_integer(call, "source", 0, (int64_t)call->viewer->trace->source_count - 1, &source));
    KT_TRY(kt_call_integer(call, "pid", 1, INT32_MAX, &pid));
    KT_TRY(kt_call_time(call, "at", &at));
    KT_TRY(begin(call, at + 1, &has_wakings));
    for (unsigned seen = 0; seen < SEARCH_EVENT_LIMIT; seen++) {
        const kt_event *event;
        KT_TRY(kt_cursor_previous(call->cursor, &event));
        if (event && event->stream->source->index != source)
            continue;
        if (!event || !event->type)
            break;
        bool wakes = starts_wakeup(call->viewer, event, has_wakings);
        if ((!wakes && (event->type->fact.kind != KT_FACT_SWITCH || event->time == at)) ||
            (int32_t)kt_event_role(event, KT_PID) != pid)
            continue;
        if (wakes)
            put_wakeup(&call->out, event);
        break;
    }
    kt_put_text(&call->out, "]}");
    return NULL;
}

/* None if there are too many to draw. */
kt_error *kt_route_wakeups(struct kt_call *call)
{
    int64_t from, to;
    int8_t *has_wakings;
    KT_TRY(kt_call_time(call, "from", &from));
    KT_TRY(kt_call_time(call, "to", &to));
    KT_TRY(begin(call, from, &has_wakings));
    size_t empty = call->out.size;
    for (unsigned seen = 0, found = 0;; seen++) {
        const kt_event *event;
        KT_TRY(kt_cursor_next(call->cursor, &event));
        if (!event || event->time >= to)
            break;
        if (starts_wakeup(call->viewer, event, has_wakings) && ++found)
            put_wakeup(&call->out, event);
        if (found > ARROW_LIMIT || seen > WINDOW_EVENT_LIMIT) {
            call->out.size = empty;
            break;
        }
    }
    kt_put_text(&call->out, "]}");
    return NULL;
}

/* The routes that the arrows from waker to woken are drawn from. */
#include "base/text/json.h"
#include "timeline/old/coverage.h"
#include "viewer/serve/request.h"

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

/* With no closing brace. */
static void put_wakeup(struct kt_buffer *out, const kt_event *event)
{
    kt_put_format(out, "{\"ts\":%" PRId64 ",\"source\":%u,\"cpu\":%d,\"pid\":%d,\"woken\":%d", event->time,
                  event->stream->source->index, event->stream->cpu, event->pid,
                  (int32_t)kt_event_role(event, KT_PID));
    kt_put_json_member(out, "comm", event->task);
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
        if ((!wakes && event->type->fact.kind != KT_FACT_SWITCH) ||
            (int32_t)kt_event_role(event, KT_PID) != pid)
            continue;
        if (wakes) {
            put_wakeup(&call->out, event);
            kt_put_char(&call->out, '}');
        }
        break;
    }
    kt_put_text(&call->out, "]}");
    return NULL;
}

/* A wake-up's JSON, up to where its switch-in is told. */
struct open_wakeup {
    const struct kt_source *source;
    int32_t pid;
    size_t start, size;
};

struct pairing {
    struct open_wakeup open[ARROW_LIMIT];
    size_t count;
    struct kt_buffer texts;
};

static void handle_switch(struct pairing *pairing, const kt_event *event, struct kt_buffer *out)
{
    for (struct open_wakeup *wakeup = pairing->open; wakeup < pairing->open + pairing->count; wakeup++) {
        if (wakeup->source != event->stream->source)
            continue;
        if (event->type && wakeup->pid == (int32_t)kt_event_role(event, KT_OTHER_PID)) {
            kt_put_json_comma(out);
            kt_put(out, pairing->texts.data + wakeup->start, wakeup->size);
            kt_put_format(out, ",\"ran_ns\":%" PRId64 ",\"ran_cpu\":%d}", event->time, event->stream->cpu);
        } else if (event->type && wakeup->pid != (int32_t)kt_event_role(event, KT_PID)) {
            continue;
        }
        wakeup->source = NULL;
    }
}

static kt_error *pair_wakeups(struct kt_call *call, int64_t to, int8_t *has_wakings, struct pairing *pairing)
{
    size_t empty = call->out.size;
    for (unsigned seen = 0; seen < WINDOW_EVENT_LIMIT; seen++) {
        const kt_event *event;
        KT_TRY(kt_cursor_next(call->cursor, &event));
        if (!event || event->time >= to)
            return NULL;
        if (!event->type || event->type->fact.kind == KT_FACT_SWITCH)
            handle_switch(pairing, event, &call->out);
        if (!starts_wakeup(call->viewer, event, has_wakings))
            continue;
        if (pairing->count == ARROW_LIMIT)
            break;
        size_t start = pairing->texts.size;
        put_wakeup(&pairing->texts, event);
        KT_NEED(!pairing->texts.failed);
        pairing->open[pairing->count++] = (struct open_wakeup){
            event->stream->source, (int32_t)kt_event_role(event, KT_PID), start, pairing->texts.size - start};
    }
    call->out.size = empty;
    return NULL;
}

/* Those whose task also begins to run in the window. None if there are too many to draw. */
kt_error *kt_route_wakeups(struct kt_call *call)
{
    struct pairing pairing = {0};
    int64_t from, to;
    int8_t *has_wakings;
    KT_TRY(kt_call_time(call, "from", &from));
    KT_TRY(kt_call_time(call, "to", &to));
    KT_TRY(begin(call, from, &has_wakings));
    kt_error *error = pair_wakeups(call, to, has_wakings, &pairing);
    kt_put_text(&call->out, "]}");
    kt_buffer_free(&pairing.texts);
    return error;
}

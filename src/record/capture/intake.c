#include "record/capture/intake.h"

#include "formats/tracedat/writer/page_encoder.h"

/* The longest from perf's stack to ftrace's event. An older one is that of an event which was filtered or
 * lost. */
#define STACK_AGE_LIMIT KT_NS_PER_MS

struct pass {
    const struct kt_intake *intake;
    struct kt_cpu_intake *cpu;
    const struct kt_cpu_reader *reader;
    struct kt_page_encoder encoder;
    uint64_t events;
};

static struct kt_page_records records_of(const struct pass *pass, const char *page)
{
    return kt_page_records_of(page, pass->encoder.page_size, pass->encoder.layout.long_size);
}

static kt_error *follow_tasks(const struct pass *pass, struct kt_page_records records)
{
    struct kt_metadata *metadata = pass->intake->metadata;
    while (kt_page_records_next(&records))
        if (metadata->survey.ids[kt_payload_id(records.payload.data)] & KT_ID_WATCHED)
            KT_TRY(kt_task_table_add_event(&metadata->tasks, records.time, records.payload));
    return NULL;
}

static kt_error *add_loss(struct pass *pass, int64_t time, int64_t lost)
{
    kt_page_end(&pass->encoder);
    return kt_page_begin_after_loss(&pass->encoder, time, lost);
}

static kt_error *add_event(struct pass *pass, int64_t time, struct kt_span payload)
{
    struct kt_page_encoder *encoder = &pass->encoder;
    /* Only a marker from a buffer with larger pages can be too long. */
    payload.size = KT_MIN(payload.size, encoder->page_size - kt_page_header_size(encoder->layout) - 8);
    pass->events++;
    pass->cpu->latest = time;
    if (kt_page_add_event(encoder, time, payload))
        return NULL;
    kt_page_end(encoder);
    KT_TRY(kt_page_begin(encoder, time));
    kt_page_add_event(encoder, time, payload);
    return NULL;
}

static struct kt_event_queue *earlier_queue(struct kt_cpu_intake *cpu)
{
    return cpu->stacks && kt_event_queue_time(&cpu->stacks->samples) <= kt_event_queue_time(&cpu->markers)
               ? &cpu->stacks->samples
               : &cpu->markers;
}

/* Markers and samples. A marker that an interrupt held up can be read later than that interrupt's events, and
 * is put after them.
 */
static kt_error *add_waiting(struct pass *pass, int64_t until)
{
    struct kt_cpu_intake *cpu = pass->cpu;
    struct kt_queued_event event;
    for (struct kt_span payload; kt_event_queue_pop(earlier_queue(cpu), until, &event, &payload);) {
        int64_t time = KT_MAX(event.time, cpu->latest);
        if (payload.size)
            kt_survey_note_id(&pass->intake->metadata->survey, kt_payload_id(payload.data));
        cpu->lost_markers += (uint64_t)KT_MAX(event.lost, 0);
        KT_TRY(payload.size ? add_event(pass, time, payload) : add_loss(pass, time, event.lost));
    }
    return NULL;
}

/* Empties the queue up to `time`, and gives the last stack if that can have been taken for an event then. */
static struct kt_span pop_stacks(struct kt_event_queue *queue, int64_t time)
{
    struct kt_queued_event event = {0};
    struct kt_span stack = {0};
    while (kt_event_queue_pop(queue, time, &event, &stack))
        continue;
    return time - event.time <= STACK_AGE_LIMIT ? stack : (struct kt_span){0};
}

/* For each event that is passed on. The task that an interrupt came upon is not the waker. */
static kt_error *add_user_stack(struct pass *pass, int64_t time, const char *payload)
{
    struct kt_cpu_stacks *stacks = pass->cpu->stacks;
    uint16_t id = kt_payload_id(payload);
    for (enum kt_stack_cause cause = 0; cause < KT_AT_TICK; cause++) {
        if (id != stacks->event_ids[cause])
            continue;
        struct kt_span stack = pop_stacks(&stacks->stacks[cause], time);
        stacks->due.size = 0;
        if (stack.size && (cause == KT_AT_SWITCH || !kt_payload_is_in_interrupt(payload)))
            kt_put_span(&stacks->due, stack);
        KT_NEED(!stacks->due.failed);
    }
    struct kt_span due = kt_buffer_since(&stacks->due, 0);
    if (id != stacks->kernel_stack_id || !due.size)
        return NULL;
    stacks->due.size = 0;
    kt_survey_note_id(&pass->intake->metadata->survey, kt_payload_id(due.data));
    return kt_payload_pid(due.data) == kt_payload_pid(payload) ? add_event(pass, time, due) : NULL;
}

static bool is_own_work(const struct pass *pass, const char *payload)
{
    return kt_survey_is_own(&pass->intake->metadata->survey, kt_payload_pid(payload)) &&
           kt_is_own_work(pass->intake->own_roles, &pass->cpu->own, payload);
}

static kt_error *encode_afresh(struct pass *pass, struct kt_page_records records)
{
    if (records.follows_loss) {
        /* Markers from within the gap come before it, so that the gap still ends at this page. */
        KT_TRY(add_waiting(pass, records.time));
        KT_TRY(add_loss(pass, records.time, records.lost));
        if (pass->cpu->stacks)
            pass->cpu->stacks->due.size = 0;
    }
    while (kt_page_records_next(&records)) {
        KT_TRY(add_waiting(pass, records.time));
        if (is_own_work(pass, records.payload.data))
            continue;
        KT_TRY(add_event(pass, records.time, records.payload));
        if (pass->cpu->stacks)
            KT_TRY(add_user_stack(pass, records.time, records.payload.data));
    }
    return NULL;
}

static int64_t last_time_of(struct kt_page_records records)
{
    while (kt_page_records_next(&records))
        continue;
    return records.time;
}

/* Pages from `unchanged` on have not been copied to the encoder, and need not be unless a later one changes.
 */
static void copy_unchanged(struct pass *pass, const char **unchanged, const char *end)
{
    if (*unchanged < end) {
        kt_page_end(&pass->encoder);
        kt_put(&pass->encoder.pages, *unchanged, (size_t)(end - *unchanged));
    }
    *unchanged = end;
}

static kt_error *pass_pages(struct pass *pass, struct kt_span pages, const char **unchanged)
{
    struct kt_metadata *metadata = pass->intake->metadata;
    size_t page_size = pass->encoder.page_size;
    bool is_first_buffer = !pass->reader->buffer_number;
    for (const char *page = pages.data; page < pages.data + pages.size; page += page_size) {
        struct kt_page_records records = records_of(pass, page);
        struct kt_page_findings findings = kt_survey_page(&metadata->survey, records.rest);
        if (records.follows_loss) {
            pass->cpu->own = (struct kt_own_state){0};
            metadata->tasks.has_lost |= is_first_buffer;
        }
        if (findings.has_watched && is_first_buffer)
            KT_TRY(follow_tasks(pass, records));
        if (!findings.has_own && !pass->cpu->stacks && kt_event_queue_is_empty(&pass->cpu->markers)) {
            pass->events += findings.events;
            if (pass->cpu->takes_markers && page + page_size == pages.data + pages.size)
                pass->cpu->latest = last_time_of(records);
            continue;
        }
        copy_unchanged(pass, unchanged, page);
        KT_TRY(encode_afresh(pass, records));
        *unchanged += page_size;
    }
    return NULL;
}

/* Later markers and samples wait, until the instance is known to have nothing that came before them. */
static kt_error *catch_up(struct pass *pass, int64_t now)
{
    for (enum kt_stack_cause cause = 0; pass->cpu->stacks && cause < KT_AT_TICK; cause++)
        pop_stacks(&pass->cpu->stacks->stacks[cause], now - KT_NS_PER_SECOND);
    return add_waiting(pass, now);
}

static kt_error *run(struct pass *pass, struct kt_span pages, struct kt_span *result)
{
    const char *unchanged = pages.data, *end = pages.data + pages.size;
    if (pages.size && pass->cpu->follows_loss) {
        struct kt_page_records first = records_of(pass, pages.data);
        pass->cpu->follows_loss = false;
        if (!first.follows_loss)
            KT_TRY(add_loss(pass, first.time, -1));
        kt_page_end(&pass->encoder);
    }
    KT_TRY(pass_pages(pass, pages, &unchanged));
    if (!pages.size && !pass->reader->statistics.unread)
        KT_TRY(catch_up(pass, pass->reader->statistics.now));
    if (pages.size && unchanged == pages.data && !pass->encoder.pages.size) {
        *result = pages;
        return NULL;
    }
    copy_unchanged(pass, &unchanged, end);
    kt_page_end(&pass->encoder);
    KT_NEED(!pass->encoder.pages.failed);
    *result = kt_buffer_since(&pass->encoder.pages, 0);
    return NULL;
}

kt_error *kt_intake_pass(const struct kt_intake *intake, struct kt_cpu_intake *cpu,
                         struct kt_cpu_reader *reader, struct kt_span pages, struct kt_buffer *scratch,
                         struct kt_intake_result *result)
{
    /* After the instance's pages, so that every marker older than their last event is here. */
    if (cpu->takes_markers)
        KT_TRY(kt_markers_take(intake->markers, reader->cpu, &cpu->markers, scratch));
    if (cpu->stacks)
        KT_TRY(kt_user_stacks_take(intake->user_stacks, reader->cpu));
    reader->expects_more = !kt_event_queue_is_empty(&cpu->markers);
    scratch->size = 0;
    struct pass pass = {intake, cpu, reader,
                        .encoder = {reader->buffer->page_size,
                                    {KT_HOST_BIG_ENDIAN, intake->metadata->long_size},
                                    .pages = *scratch}};
    kt_error *error = run(&pass, pages, &result->pages);
    *scratch = pass.encoder.pages;
    result->events = pass.events;
    return error;
}

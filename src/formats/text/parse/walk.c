#include "formats/text/parse/walk.h"

#include "base/text/line_ends.h"
#include "formats/text/parse/call.h"
#include "formats/text/parse/graph.h"
#include "formats/text/parse/known_lines.h"
#include "formats/text/parse/whole.h"

#include <inttypes.h>

/* Of a message that goes on in the lines below. */
#define ADDED_LINE_LIMIT 16

static uint32_t place_of_line(const struct kt_walk *walk)
{
    return (uint32_t)(walk->line.data - walk->block.data);
}

static bool needs_payload(const struct kt_walk *walk, const struct kt_text_kind *kind)
{
    return walk->batch && kt_needs_payload(walk->batch, kind->index, kind->stored);
}

kt_error *kt_walk_find_kind(struct kt_walk *walk, const struct kt_naming *naming, bool is_perf,
                            struct kt_text_kind **kind)
{
    KT_TRY(kt_text_find_kind(walk->text, naming, is_perf, kind));
    if (*kind && needs_payload(walk, *kind))
        KT_NEED(kt_type_load(&walk->text->source->types[(*kind)->index]));
    return NULL;
}

static kt_error *find_stream(struct kt_walk *walk, const struct kt_text_line *line, uint16_t *stream)
{
    uint16_t *known = walk->memo->main_streams;
    bool is_common = !line->buffer.size && (uint32_t)line->cpu < KT_COUNT(walk->memo->main_streams);
    if (is_common && known[line->cpu]) {
        *stream = (uint16_t)(known[line->cpu] - 1);
        return NULL;
    }
    KT_TRY(kt_text_find_stream(walk->text, line->buffer, line->cpu,
                               line->role >= KT_LINE_EVENT ? line->clock : KT_CLOCK_NONE, stream));
    /* Only an event tells a survey the clock. */
    if (is_common && line->role >= KT_LINE_EVENT)
        known[line->cpu] = (uint16_t)(*stream + 1);
    return NULL;
}

/* `*place` is that of the run among the block's. */
static kt_error *find_run(struct kt_walk *walk, struct kt_task_run wanted, struct kt_span name,
                          uint32_t *place)
{
    struct kt_block_notes *notes = walk->notes;
    uint32_t *recent =
        &notes->recent_runs[((uint32_t)wanted.pid * 5 + wanted.stream + 32 * wanted.is_from_switch) %
                            KT_COUNT(notes->recent_runs)];
    memcpy(wanted.name, name.data, strnlen(name.data, KT_MIN(name.size, sizeof(wanted.name) - 1)));
    const struct kt_task_run *run = *recent ? &notes->runs.items[*recent - 1] : NULL;
    if (!run || run->pid != wanted.pid || run->stream != wanted.stream || run->tgid != wanted.tgid ||
        run->is_from_switch != wanted.is_from_switch ||
        memcmp(run->name, wanted.name, sizeof(wanted.name)) != 0) {
        wanted.first = INT64_MAX;
        wanted.last = INT64_MIN;
        KT_NEED(KT_PUSH(&notes->runs, wanted));
        *recent = (uint32_t)notes->runs.count;
    }
    notes->runs.items[ *place = *recent - 1].last_at = place_of_line(walk);
    return NULL;
}

kt_error *kt_walk_note_origin(struct kt_walk *walk, struct kt_known_origin *origin, uint32_t place)
{
    if (origin->block == walk->notes->number) {
        walk->notes->runs.items[origin->run].last_at = place;
        return NULL;
    }
    struct kt_task_run wanted = {
        .pid = origin->head.pid, .tgid = origin->head.tgid, .stream = origin->stream};
    walk->line.data = walk->block.data + place;
    origin->block = walk->notes->number;
    return find_run(walk, wanted, (struct kt_span){origin->key + origin->name_at, origin->name_size},
                    &origin->run);
}

kt_error *kt_walk_note_switch(struct kt_walk *walk, const struct kt_text_kind *kind, struct kt_span text)
{
    struct kt_stored_tasks stored;
    if (!kt_text_store_tasks(kind, text, (char *)&stored) || stored.tasks[0].pid <= 0)
        return NULL;
    return find_run(walk,
                    (struct kt_task_run){.pid = stored.tasks[0].pid, .tgid = -1, .is_from_switch = true},
                    (struct kt_span){stored.tasks[0].name, sizeof(stored.tasks[0].name)}, &(uint32_t){0});
}

static kt_error *skip_line(struct kt_walk *walk)
{
    walk->last.state = KT_ENDED;
    if (walk->notes)
        walk->notes->totals.skipped++;
    if (walk->skipped) {
        kt_put_span(walk->skipped, walk->line);
        kt_put_char(walk->skipped, '\n');
    }
    return NULL;
}

static kt_error *add_gap(struct kt_walk *walk, uint16_t stream, int64_t lost, bool is_damage)
{
    const struct kt_source *source = walk->text->source;
    walk->last.state = KT_ENDED;
    KT_TRY(kt_graph_forget(walk, stream));
    if (walk->notes) {
        KT_NEED(KT_PUSH(&walk->notes->gaps,
                        (struct kt_block_gap){{lost, .damage = is_damage ? "" : NULL}, stream}));
        return NULL;
    }
    /* The survey looks only at a sample of most kinds, so it may have seen nothing wrong. */
    KT_TRY(!is_damage ? kt_batch_add_loss(walk->batch, KT_NO_TIME, lost)
           : walk->text->damage
               ? kt_batch_add_damage(walk->batch, source->input.name, "%s", walk->text->damage)
               : kt_batch_add_damage(walk->batch, source->input.name,
                                     "at byte %" PRIu64 ": a line is cut short or garbled, and is skipped",
                                     walk->offset + place_of_line(walk)));
    walk->batch->stream[walk->batch->count - 1] = stream;
    return NULL;
}

/* An event that cannot be read is a gap on its CPU, if that much can be. */
static kt_error *skip_broken_line(struct kt_walk *walk, const struct kt_text_line *line)
{
    uint16_t stream = KT_NOT_LISTED;
    if (walk->notes && !walk->notes->totals.broken++)
        walk->notes->totals.first_broken = walk->notes->lines;
    KT_TRY(skip_line(walk));
    if (line->cpu >= 0 || line->role >= KT_LINE_EVENT)
        KT_TRY(find_stream(walk, line, &stream));
    return stream == KT_NOT_LISTED ? NULL : add_gap(walk, stream, -1, true);
}

static kt_error *read_columns(struct kt_walk *walk, const struct kt_text_line *line,
                              const struct kt_naming *naming, struct kt_event_columns *columns)
{
    struct kt_text_head *head = &columns->head;
    bool is_narrow = line->role != KT_LINE_EVENT || (!line->is_perf && line->origin_end[-1] != ']');
    *head = (struct kt_text_head){
        .pid = line->task.pid, .tgid = line->tgid, .line = walk->offset + place_of_line(walk)};
    memcpy(head->flags, line->flags.data, KT_MIN(line->flags.size, sizeof(head->flags)));
    memcpy(head->task, line->task.name.data, KT_MIN(line->task.name.size, sizeof(head->task)));
    columns->time = line->time;
    columns->is_timed = line->clock;
    columns->wants_name = head->pid && (!head->task[0] || is_narrow);
    struct kt_known_origin *origin = kt_remember_columns(walk->memo, walk->line, line, naming);
    if (origin) {
        origin->head = *head;
        origin->stream = columns->stream;
        origin->wants_name = columns->wants_name;
    }
    if (!walk->notes)
        return NULL;
    return find_run(walk,
                    (struct kt_task_run){.pid = head->pid, .tgid = head->tgid, .stream = columns->stream},
                    line->task.name, &columns->run);
}

static kt_error *remember_word(struct kt_walk *walk, const struct kt_text_line *line,
                               const struct kt_naming *naming, const struct kt_text_kind *kind,
                               enum kt_word_action action)
{
    struct kt_known_word *word =
        kind && kind->traits.is_checked ? NULL : kt_remember_word(walk->memo, line, naming);
    if (!word)
        return NULL;
    word->kind = kind;
    word->type = kind ? kind->index : 0;
    word->action = (uint8_t)action;
    word->is_switch = kind && kind->stored == KT_STORES_SWITCH;
    walk->memo->has_call_words |= action >= KT_WORD_ENTRY;
    word->is_usual = word->mask && !(word->mask >> 32) && action < KT_WORD_ENTRY;
    KT_NEED(!walk->notes || !kind || (word->samples = kt_samples_of(walk->samples, kind->index)));
    return NULL;
}

static kt_error *count_event(struct kt_walk *walk, const struct kt_text_kind *kind,
                             const struct kt_event_columns *columns, struct kt_span text)
{
    struct kt_kind_samples *samples = kt_samples_of(walk->samples, kind->index);
    KT_NEED(samples);
    struct kt_task_run *run = &walk->notes->runs.items[columns->run];
    run->events++;
    if (columns->is_timed)
        kt_note_time(walk->notes, run, columns->time);
    KT_TRY(kt_samples_add(samples, columns->head.line, walk->line.size));
    return kind->stored == KT_STORES_SWITCH && columns->wants_name ? kt_walk_note_switch(walk, kind, text)
                                                                   : NULL;
}

kt_error *kt_walk_add_row(struct kt_walk *walk, uint16_t type, uint16_t stream, int32_t pid, int64_t time,
                          size_t size, char **payload)
{
    struct kt_batch *batch = walk->batch;
    KT_TRY(kt_batch_reserve(batch, 1));
    KT_NEED(*payload = kt_buffer_reserve(&batch->bytes, size));
    kt_set_row(batch, batch->count, type, stream, pid, time);
    batch->offset[batch->count] = (uint32_t)batch->bytes.size;
    batch->size[batch->count++] = (uint32_t)size;
    batch->bytes.size += size;
    return NULL;
}

static kt_error *add_event(struct kt_walk *walk, const struct kt_text_kind *kind,
                           const struct kt_event_columns *columns, struct kt_span text)
{
    size_t text_at = kt_text_offset(kind->stored), size = needs_payload(walk, kind) ? text_at + text.size : 0;
    char *payload;
    KT_TRY(kt_walk_add_row(walk, kind->index, columns->stream, columns->head.pid, columns->time, size,
                           &payload));
    if (!size)
        return NULL;
    memcpy(payload, &columns->head, sizeof(columns->head));
    memcpy(payload + text_at, text.data, text.size);
    if (kind->stored)
        kt_text_store_tasks(kind, text, payload + sizeof(columns->head));
    return NULL;
}

static kt_error *add_call(struct kt_walk *walk, const struct kt_event_columns *columns,
                          const struct kt_call_text *call, bool is_kernels)
{
    uint32_t place = place_of_line(walk);
    struct kt_call_lines calls;
    calls.count = 1;
    calls.is_timed = columns->is_timed;
    calls.is_kernels = is_kernels;
    calls.places = &place;
    calls.times[0] = columns->time;
    calls.durations[0] = call->duration;
    calls.stretches[0] = (struct kt_call_stretch){columns->head, 1, columns->run, columns->stream};
    kt_graph_set_call(walk, call, calls.lines);
    return kt_graph_add_calls(walk, &calls);
}

/* trace-cmd's line of a graph, which names its event. */
static kt_error *parse_call_event(struct kt_walk *walk, const struct kt_text_line *line,
                                  const struct kt_naming *naming, struct kt_event_columns *columns)
{
    struct kt_call_text call;
    if (!kt_parse_call_event(kt_event_text_of(line->body, naming->skip), kt_span_ends(naming->name, "exit"),
                             line->time, &call))
        return skip_broken_line(walk, line);
    KT_TRY(remember_word(walk, line, naming, NULL,
                         kt_span_ends(naming->name, "exit") ? KT_WORD_EXIT : KT_WORD_ENTRY));
    KT_TRY(read_columns(walk, line, naming, columns));
    return add_call(walk, columns, &call, false);
}

static kt_error *parse_event(struct kt_walk *walk, const struct kt_text_line *line,
                             struct kt_event_columns *columns)
{
    struct kt_naming naming;
    struct kt_text_kind *kind;
    if (!kt_name_event(line, &naming))
        return skip_broken_line(walk, line);
    if (kt_names_call(&naming))
        return parse_call_event(walk, line, &naming, columns);
    struct kt_span text = kt_event_text_of(line->body, naming.skip);
    if (kt_is_open_system_call(&naming, text))
        return skip_broken_line(walk, line);
    KT_TRY(kt_walk_find_kind(walk, &naming, line->is_perf, &kind));
    if (!kind)
        return skip_line(walk);
    if (kind->traits.is_checked && !kt_text_is_whole(kind, text))
        return skip_broken_line(walk, line);
    KT_TRY(read_columns(walk, line, &naming, columns));
    KT_TRY(kt_graph_add_event(walk, columns, line->role == KT_LINE_COMMENT));
    if (walk->batch && kind->stored && !kt_text_is_whole(kind, text))
        return skip_broken_line(walk, line);
    if (line->role == KT_LINE_EVENT)
        KT_TRY(remember_word(walk, line, &naming, kind, kind->stored ? KT_WORD_STORED : KT_WORD_PLAIN));
    walk->last = (struct kt_last_event){line->is_unended ? KT_TAKES_COMMENT : KT_TAKES_FRAMES, kind, text, 0,
                                        line->is_perf};
    return (walk->notes ? count_event : add_event)(walk, kind, columns, text);
}

/* Only trace_printk() and its like are known to print several lines, and nothing marks the later ones. */
static bool continues_event(struct kt_last_event *last, struct kt_text_line *line)
{
    if (last->state == KT_ENDED || line->role == KT_LINE_FRAME)
        return last->state != KT_ENDED;
    if (last->state == KT_TAKES_FRAMES) {
        const char *name = last->kind->name;
        bool is_message = strcmp(name, "bprint") == 0 || strcmp(name, "bputs") == 0 ||
                          (!kt_system_of(kt_span_of(name)) && !memchr(last->text.data, '=', last->text.size));
        if (!is_message || line->is_logged || last->is_perf)
            return false;
        last->state = KT_TAKES_LINES;
    }
    if (last->state == KT_TAKES_COMMENT && kt_consume_suffix(&line->body, " */"))
        last->state = KT_ENDED;
    return ++last->added_lines <= ADDED_LINE_LIMIT;
}

/* The last row's payload ends the batch's bytes. */
static kt_error *extend_event(struct kt_walk *walk, struct kt_span text)
{
    struct kt_batch *batch = walk->batch;
    if (!needs_payload(walk, walk->last.kind))
        return NULL;
    batch->size[batch->count - 1] += (uint32_t)text.size + 1;
    kt_put_char(&batch->bytes, '\n');
    kt_put_span(&batch->bytes, text);
    KT_NEED(!batch->bytes.failed);
    return NULL;
}

static kt_error *parse_header(struct kt_walk *walk, const struct kt_text_line *line)
{
    walk->last.state = KT_ENDED;
    if (walk->notes && walk->notes->header.size + line->body.size < KT_TEXT_HEADER_LIMIT) {
        kt_put_span(&walk->notes->header, kt_span_trim(line->body));
        kt_put_char(&walk->notes->header, '\n');
    }
    return NULL;
}

static kt_error *change_task(struct kt_walk *walk, const struct kt_text_line *line, uint16_t stream)
{
    const struct kt_text_task *tasks[] = {&line->previous_task, &line->task};
    uint32_t run = 0;
    for (size_t i = 0; walk->notes && i < KT_COUNT(tasks); i++)
        KT_TRY(find_run(walk, (struct kt_task_run){.pid = tasks[i]->pid, .tgid = -1, .stream = stream},
                        tasks[i]->name, &run));
    return kt_graph_change_task(walk, stream, line->previous_task.pid, line->task.pid, run);
}

static kt_error *use_line(struct kt_walk *walk, struct kt_text_line *line, const struct kt_call_text *call)
{
    struct kt_event_columns columns = {0};
    if (line->role == KT_LINE_LAYOUT)
        return NULL;
    if (line->role == KT_LINE_HEADER)
        return parse_header(walk, line);
    if (line->role == KT_LINE_OTHER || line->role == KT_LINE_FRAME)
        return continues_event(&walk->last, line) ? extend_event(walk, line->body) : skip_line(walk);
    if (walk->notes)
        kt_samples_measure(walk->samples, walk->offset + place_of_line(walk), walk->line.size);
    if (line->role == KT_LINE_BROKEN || walk->line.size == (walk->text->totals.cut_width ?: SIZE_MAX))
        return skip_broken_line(walk, line);
    KT_TRY(find_stream(walk, line, &columns.stream));
    if (columns.stream == KT_NOT_LISTED)
        return skip_line(walk);
    if (line->role == KT_LINE_LOSS)
        return add_gap(walk, columns.stream, line->lost, false);
    if (line->role == KT_LINE_TASK_CHANGE)
        return change_task(walk, line, columns.stream);
    if (line->role != KT_LINE_CALL)
        return parse_event(walk, line, &columns);
    KT_TRY(read_columns(walk, line, NULL, &columns));
    return add_call(walk, &columns, call, true);
}

static kt_error *parse_line(struct kt_walk *walk, struct kt_span text)
{
    struct kt_text_line line;
    struct kt_call_text call;
    walk->line = text;
    if (walk->last.is_perf && walk->last.state != KT_ENDED && kt_is_perf_frame(text)) {
        if (walk->notes)
            walk->notes->totals.has_stacks = true;
        return extend_event(walk, text);
    }
    if (!text.size)
        return NULL;
    kt_text_line_parse(text, walk->text->bare_calls, &line, &call);
    return use_line(walk, &line, &call);
}

/* The survey judges it, while the lines before it are as they were. */
static kt_error *parse_unended(struct kt_walk *walk, struct kt_span text)
{
    struct kt_text_line line;
    struct kt_call_text call;
    walk->line = kt_consume_line(&text);
    if (walk->notes) {
        kt_text_line_parse(walk->line, walk->text->bare_calls, &line, &call);
        walk->notes->totals.is_cut =
            kt_last_line_is_cut(&line, kt_span_between(walk->block.data, walk->line.data),
                                walk->last.kind ? walk->last.kind->name : "");
        walk->notes->totals.ends_unended = line.role == KT_LINE_EVENT;
    }
    return (walk->notes ? &walk->notes->totals : &walk->text->totals)->is_cut ? skip_line(walk)
                                                                              : parse_line(walk, walk->line);
}

/* A gap stands just before the event after it, or else just after the last. */
static void time_gaps(struct kt_batch *batch)
{
    size_t end = batch->count;
    while (end && batch->time[end - 1] == KT_NO_TIME)
        end--;
    int64_t time = end ? batch->time[end - 1] : KT_NO_TIME;
    for (size_t i = batch->count; i-- > 0;)
        time = batch->time[i] = batch->time[i] == KT_NO_TIME ? time : batch->time[i];
}

static kt_error *parse_lines(struct kt_walk *walk, const uint32_t *starts, size_t count)
{
    uint64_t before = walk->notes ? walk->notes->lines : 0;
    for (size_t done = 0, start; (start = done) < count;) {
        if (!walk->text->totals.cut_width && walk->block.data[starts[done]] != '\t') {
            KT_TRY(kt_take_known_events(walk, starts + done, count - done, &done));
            KT_TRY(kt_take_known_calls(walk, starts + done, count - done, &done));
        }
        if (walk->notes)
            walk->notes->lines = before + done + (done == start);
        if (done == start)
            KT_TRY(parse_line(walk, kt_line_between(walk->block.data, starts + done++)));
    }
    return NULL;
}

kt_error *kt_walk_block(struct kt_walk *walk, struct kt_span block)
{
    uint32_t starts[KT_LINE_LIMIT + 2] = {0};
    walk->block = block;
    for (size_t at = 0, count; at < block.size; starts[0] = starts[count]) {
        count = kt_find_line_ends(block, &at, starts + 1, KT_LINE_LIMIT);
        KT_TRY(parse_lines(walk, starts, count));
    }
    struct kt_span unended = kt_span_from(block, starts[0]);
    if (unended.size)
        KT_TRY(walk->ends_input ? parse_unended(walk, unended) : parse_line(walk, unended));
    if (!walk->batch)
        return NULL;
    if (walk->ends_input)
        KT_TRY(kt_graph_finish(walk));
    if (walk->batch->gaps.count)
        time_gaps(walk->batch);
    walk->batch->mixes_streams = true;
    return NULL;
}

#include "formats/text/parse/walk.h"

#include "formats/text/fields.h"
#include "formats/text/parse/cut_line.h"
#include "formats/text/parse/graph.h"
#include "formats/text/parse/walk_memory.h"

/* Of a message that goes on in the lines below. */
#define ADDED_LINE_LIMIT 16

void kt_text_head_fill(const struct kt_text_line *line, struct kt_text_head *head)
{
    *head = (struct kt_text_head){.pid = line->task.pid, .tgid = line->tgid};
    memcpy(head->flags, line->flags.data, KT_MIN(line->flags.size, sizeof(head->flags)));
    memcpy(head->task, line->task.name.data, KT_MIN(line->task.name.size, sizeof(head->task)));
}

kt_error *kt_walk_find_kind(struct kt_walk *walk, const struct kt_naming *naming, struct kt_text_kind **kind)
{
    KT_TRY(kt_text_find_kind(walk->text, naming, kind));
    if (*kind && !walk->notes && (kt_walk_needs_payload(walk, *kind) || (*kind)->stored))
        KT_NEED(kt_type_load(&walk->text->source->types[(*kind)->index]));
    return NULL;
}

static kt_error *find_stream(struct kt_walk *walk, const struct kt_text_line *line, uint16_t *stream)
{
    uint16_t *known = walk->memory->main_streams;
    bool is_common = !line->buffer.size && (uint32_t)line->cpu < KT_COUNT(walk->memory->main_streams);
    if (is_common && known[line->cpu]) {
        *stream = (uint16_t)(known[line->cpu] - 1);
        return NULL;
    }
    KT_TRY(kt_text_find_stream(walk->text, line, stream));
    /* Only an event tells a survey the clock. */
    if (is_common && line->role >= KT_LINE_EVENT)
        known[line->cpu] = (uint16_t)(*stream + 1);
    return NULL;
}

static kt_error *note_task(struct kt_walk *walk, struct kt_text_task task)
{
    struct kt_text_task *last = &walk->memory->tasks[(uint8_t)task.pid];
    if (!walk->notes || task.pid <= 0 || !task.name.size ||
        (last->pid == task.pid && kt_span_equal(last->name, task.name)))
        return NULL;
    struct kt_block_task noted = {.pid = task.pid};
    memcpy(noted.name, task.name.data, KT_MIN(task.name.size, sizeof(noted.name) - 1));
    *last = task;
    KT_NEED(KT_PUSH(&walk->notes->tasks, noted));
    return NULL;
}

static kt_error *skip_line(struct kt_walk *walk)
{
    walk->last_event = KT_ENDED;
    if (walk->notes)
        walk->notes->totals.skipped++;
    if (walk->skipped) {
        kt_put_span(walk->skipped, walk->line);
        kt_put_char(walk->skipped, '\n');
    }
    return NULL;
}

static kt_error *note_switch(struct kt_walk *walk, const struct kt_text_kind *kind, struct kt_span text)
{
    struct kt_stored_tasks stored;
    kt_text_store_tasks(kind, text, (char *)&stored);
    struct kt_block_task noted = {.pid = stored.tasks[0].pid, .is_from_switch = true};
    memcpy(noted.name, stored.tasks[0].name, sizeof(stored.tasks[0].name));
    KT_NEED(noted.pid <= 0 || KT_PUSH(&walk->notes->tasks, noted));
    return NULL;
}

KT_HOT_INLINE void set_last_event(struct kt_walk *walk, const struct kt_text_kind *kind, size_t row,
                                  struct kt_span line)
{
    walk->last_event = KT_TAKES_FRAMES;
    walk->last_kind = kind;
    walk->last_row = row;
    walk->last_line = line;
}

KT_HOT_INLINE kt_error *add_event(struct kt_walk *walk, const struct kt_text_kind *kind,
                                  const struct kt_text_head *head, uint16_t stream, int64_t time,
                                  struct kt_span text)
{
    if (KT_UNLIKELY(walk->graph))
        KT_TRY(kt_graph_reach(walk, stream, time));
    if (KT_UNLIKELY(walk->notes && kind->stored == KT_STORES_SWITCH &&
                    (!head->task[0] || walk->has_narrow_names)))
        KT_TRY(note_switch(walk, kind, text));
    set_last_event(walk, kind, walk->batch->count, walk->line);
    KT_TRY(kt_walk_add_row(walk, kind->index, stream, head->pid, time));
    if (!kt_walk_needs_payload(walk, kind))
        return NULL;
    char *payload = kt_walk_add_payload(walk, head, kind->stored, text);
    KT_NEED(payload);
    if (kind->stored)
        kt_text_store_tasks(kind, text, payload + sizeof(*head));
    return NULL;
}

static kt_error *name_in_full(struct kt_walk *walk, struct kt_span body, const struct kt_text_kind **kind,
                              size_t *skip)
{
    struct kt_naming naming;
    struct kt_text_kind *found;
    kt_name_event(body, &naming);
    KT_TRY(kt_walk_find_kind(walk, &naming, &found));
    *kind = found;
    *skip = naming.skip;
    if (naming.is_self_named && kt_span_is(naming.name, "function"))
        walk->memory->function = found;
    struct kt_known_word word = {.kind = found, .skip = (uint32_t)naming.skip};
    size_t size = kt_word_size(body.data);
    if (naming.by_start && size <= KT_MIN(body.size, sizeof(word.key)))
        walk->memory->words[kt_make_key(body.data, size, word.key, KT_WORD_VECTORS, KT_WORD_BITS)] = word;
    return NULL;
}

KT_HOT_INLINE kt_error *find_kind(struct kt_walk *walk, struct kt_span body, const struct kt_text_kind **kind,
                                  size_t *skip)
{
    *kind = kt_recall_kind(walk->memory, body, skip);
    return KT_LIKELY(*kind) ? NULL : name_in_full(walk, body, kind, skip);
}

static void remember_origin(struct kt_walk *walk, const struct kt_text_line *line,
                            const struct kt_text_head *head, uint16_t stream)
{
    struct kt_known_origin origin = {.head = *head, .stream = stream};
    origin.first_special = head->pid && !head->task[0] ? KT_STORES_SWITCH : KT_STORES_ENTRY;
    walk->has_narrow_names |= !line->origin_end;
    if (!line->origin_end || line->is_logged)
        return;
    size_t size = (size_t)(line->origin_end - walk->line.data);
    if (size > sizeof(origin.key) || size != kt_origin_size(walk->line.data))
        return;
    walk->memory->origins[kt_make_key(walk->line.data, size, origin.key, KT_ORIGIN_VECTORS, KT_ORIGIN_BITS)] =
        origin;
    kt_remember_time(&walk->memory->time, line);
}

/* The walk stops, if it has no graph to follow. */
static bool can_follow_graph(struct kt_walk *walk)
{
    if (walk->notes)
        walk->notes->totals.has_graph = true;
    walk->has_stopped = !walk->graph;
    return walk->graph;
}

static kt_error *parse_call(struct kt_walk *walk, struct kt_text_line *line, uint16_t stream,
                            const struct kt_call_text *call)
{
    walk->last_event = KT_ENDED;
    return can_follow_graph(walk) ? kt_graph_add_call(walk, line, stream, call) : NULL;
}

static kt_error *parse_event(struct kt_walk *walk, struct kt_text_line *line, uint16_t stream)
{
    const struct kt_text_kind *kind;
    size_t skip;
    KT_TRY(find_kind(walk, line->body, &kind, &skip));
    if (!kind)
        return skip_line(walk);
    line->body = kt_event_text_of(line->body, skip);
    if (kind->stored >= KT_STORES_ENTRY) {
        struct kt_call_text call;
        if (!kt_graph_body_parse(kind->stored == KT_STORES_EXIT, line, &call))
            return skip_line(walk);
        call.address = kt_text_symbol_address(&walk->text->symbols, call.function);
        return parse_call(walk, line, stream, &call);
    }
    if (line->role == KT_LINE_COMMENT) {
        if (!can_follow_graph(walk))
            return NULL;
        KT_TRY(kt_graph_complete(walk, line, stream));
    }
    struct kt_text_head head;
    kt_text_head_fill(line, &head);
    remember_origin(walk, line, &head, stream);
    KT_TRY(add_event(walk, kind, &head, stream, line->time, line->body));
    walk->last_event = line->is_unended ? KT_TAKES_COMMENT : KT_TAKES_FRAMES;
    return NULL;
}

static kt_error *parse_loss(struct kt_walk *walk, const struct kt_text_line *line, uint16_t stream)
{
    walk->last_event = KT_ENDED;
    if (walk->graph)
        KT_TRY(kt_graph_forget(walk, stream));
    KT_TRY(kt_batch_add_loss(walk->batch, KT_NO_TIME, line->lost));
    walk->batch->stream[walk->batch->count - 1] = stream;
    return NULL;
}

/* Only trace_printk() and its like are known to print several lines, and nothing marks the later ones. */
static bool continues_event(struct kt_walk *walk, struct kt_text_line *line)
{
    if (walk->last_event == KT_ENDED || line->role == KT_LINE_FRAME)
        return walk->last_event != KT_ENDED;
    if (walk->last_event == KT_TAKES_FRAMES) {
        const char *name = walk->last_kind->name;
        bool is_message =
            strcmp(name, "bprint") == 0 || strcmp(name, "bputs") == 0 ||
            (!walk->last_kind->system && !memchr(walk->last_line.data, '=', walk->last_line.size));
        if (!is_message || line->is_logged)
            return false;
        walk->last_event = KT_TAKES_LINES;
    }
    if (walk->last_event == KT_TAKES_COMMENT && kt_consume_suffix(&line->body, " */"))
        walk->last_event = KT_ENDED;
    walk->added_lines = walk->added_to == walk->last_row ? walk->added_lines + 1 : 1;
    walk->added_to = walk->last_row;
    return walk->added_lines <= ADDED_LINE_LIMIT;
}

static kt_error *parse_loose_line(struct kt_walk *walk, struct kt_text_line *line)
{
    if (!walk->last_kind || !continues_event(walk, line))
        return skip_line(walk);
    if (!kt_walk_needs_payload(walk, walk->last_kind))
        return NULL;
    kt_put_char(&walk->batch->bytes, '\n');
    kt_put_span(&walk->batch->bytes, line->body);
    walk->batch->size[walk->last_row] += (uint32_t)line->body.size + 1;
    KT_NEED(!walk->batch->bytes.failed);
    return NULL;
}

static kt_error *parse_header(struct kt_walk *walk, const struct kt_text_line *line)
{
    walk->last_event = KT_ENDED;
    if (walk->notes && walk->notes->header.size + line->body.size < KT_TEXT_HEADER_LIMIT) {
        kt_put_span(&walk->notes->header, kt_span_trim(line->body));
        kt_put_char(&walk->notes->header, '\n');
    }
    return NULL;
}

static kt_error *parse_parsed(struct kt_walk *walk, struct kt_parsed_line *parsed)
{
    struct kt_text_line *line = &parsed->line;
    uint16_t stream;
    if (line->role == KT_LINE_LAYOUT)
        return NULL;
    if (line->role == KT_LINE_HEADER)
        return parse_header(walk, line);
    if (line->role == KT_LINE_OTHER || line->role == KT_LINE_FRAME)
        return parse_loose_line(walk, line);
    if (parsed->is_broken_call)
        return skip_line(walk);
    KT_TRY(find_stream(walk, line, &stream));
    if (stream == KT_NOT_LISTED)
        return skip_line(walk);
    KT_TRY(note_task(walk, line->task));
    if (walk->notes)
        walk->notes->totals.has_tgids |= line->tgid >= 0;
    if (line->role == KT_LINE_LOSS)
        return parse_loss(walk, line, stream);
    if (line->role == KT_LINE_CALL)
        return parse_call(walk, line, stream, &parsed->call);
    if (line->role != KT_LINE_TASK_CHANGE)
        return parse_event(walk, line, stream);
    KT_TRY(note_task(walk, line->previous_task));
    return can_follow_graph(walk) ? kt_graph_change_task(walk, line, stream) : NULL;
}

static kt_error *parse_in_full(struct kt_walk *walk)
{
    struct kt_parsed_line parsed;
    kt_parse_line(walk->text, walk->line, &parsed);
    return parse_parsed(walk, &parsed);
}

KT_HOT_INLINE kt_error *parse_line(struct kt_walk *walk, struct kt_span line)
{
    struct kt_known_line known;
    walk->line = line;
    if (KT_UNLIKELY(walk->ahead) && walk->ahead->taken < walk->ahead->lines.count)
        return parse_parsed(walk, kt_pop_parsed(walk->ahead));
    if (!walk->memory->time.digits_end || !kt_recall_columns(walk->memory, line, &known))
        return parse_in_full(walk);
    KT_TRY(find_kind(walk, known.body, &known.kind, &known.skip));
    if (KT_UNLIKELY(!known.kind || known.kind->stored >= KT_STORES_ENTRY))
        return parse_in_full(walk);
    struct kt_text_head head = known.origin->head;
    kt_store_characters(head.flags, known.flags);
    return add_event(walk, known.kind, &head, known.origin->stream, known.time,
                     kt_event_text_of(known.body, known.skip));
}

/* A survey's commonest lines, with no call in it. Returns how many it took. The batch has room for all. */
__attribute__((noinline)) static size_t count_known_lines(struct kt_walk *walk, const uint32_t *starts,
                                                          size_t count)
{
    const struct kt_walk_memory *memory = walk->memory;
    const struct kt_batch batch = *walk->batch;
    const char *block = walk->block.data;
    const struct kt_text_kind *last_kind = NULL;
    size_t taken = 0, row = batch.count;
    for (; taken < count; taken++, row++) {
        struct kt_known_line known;
        struct kt_span line = kt_line_between(block, starts + taken);
        if (KT_UNLIKELY(!kt_recall_columns(memory, line, &known) ||
                        !(known.kind = kt_recall_kind(memory, known.body, &known.skip))))
            break;
        if (KT_UNLIKELY(known.kind->stored >= known.origin->first_special))
            break;
        batch.time[row] = known.time;
        batch.offset[row] = starts[taken];
        batch.size[row] = (uint32_t)line.size;
        batch.pid[row] = known.origin->head.pid;
        batch.type[row] = known.kind->index;
        batch.stream[row] = known.origin->stream;
        last_kind = known.kind;
    }
    walk->batch->count = row;
    if (taken)
        set_last_event(walk, last_kind, row - 1, kt_line_between(block, starts + taken - 1));
    return taken;
}

/* Each line ends where the next starts. */
static kt_error *parse_found_lines(struct kt_walk *walk, const uint32_t *starts, size_t count)
{
    bool only_counts = walk->notes && !walk->graph;
    KT_TRY(kt_batch_reserve(walk->batch, count));
    for (size_t i = 0; i < count && !walk->has_stopped; i++) {
        if (only_counts && walk->memory->time.digits_end &&
            (i += count_known_lines(walk, starts + i, count - i)) == count)
            break;
        KT_TRY(parse_line(walk, kt_line_between(walk->block.data, starts + i)));
    }
    return NULL;
}

static kt_error *parse_unended(struct kt_walk *walk, struct kt_span text)
{
    struct kt_parsed_line parsed;
    walk->line = kt_consume_line(&text);
    kt_parse_line(walk->text, walk->line, &parsed);
    bool cut = kt_text_line_is_cut(&parsed.line, kt_span_between(walk->block.data, walk->line.data),
                                   walk->last_kind ? walk->last_kind->name : "");
    if (walk->notes) {
        walk->notes->totals.is_cut = cut;
        walk->notes->totals.ends_unended = parsed.line.role == KT_LINE_EVENT;
    }
    return cut ? skip_line(walk) : parse_parsed(walk, &parsed);
}

/* A loss stands just before the event after it, or else just after the last. */
static void time_losses(struct kt_batch *batch)
{
    size_t end = batch->count;
    while (end && batch->time[end - 1] == KT_NO_TIME)
        end--;
    int64_t time = end ? batch->time[end - 1] : KT_NO_TIME;
    for (size_t i = batch->count; i-- > 0;)
        time = batch->time[i] = batch->time[i] == KT_NO_TIME ? time : batch->time[i];
}

static kt_error *parse_lines(struct kt_walk *walk)
{
    uint32_t starts[KT_LINE_STEP + KT_LINE_SLACK] = {0};
    for (size_t at = 0, count; at < walk->block.size && !walk->has_stopped; starts[0] = starts[count]) {
        count = kt_find_line_ends(walk->block, &at, starts + 1);
        KT_TRY(parse_found_lines(walk, starts, count));
    }
    struct kt_span unended = kt_span_from(walk->block, starts[0]);
    if (unended.size && !walk->has_stopped)
        KT_TRY(walk->ends_input ? parse_unended(walk, unended) : parse_line(walk, unended));
    if (walk->ends_input && walk->graph)
        KT_TRY(kt_graph_finish(walk));
    if (walk->batch->gaps.count)
        time_losses(walk->batch);
    return NULL;
}

kt_error *kt_walk_block(struct kt_walk *walk, struct kt_span block)
{
    struct kt_walk_memory memory = {0};
    walk->memory = &memory;
    walk->block = block;
    walk->batch->mixes_streams = true;
    kt_error *error = parse_lines(walk);
    walk->memory = NULL;
    return error;
}

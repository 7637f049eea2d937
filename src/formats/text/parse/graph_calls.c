/*
 * What the lines of a function graph do to the state in graph.h, a stretch at a time. Whether a line opens a
 * call, closes one or is a leaf cannot be predicted, so all three take the same steps, and masks choose
 * between the results.
 */
#include "formats/text/parse/graph.h"

#define DEPTH_LIMIT 256
#define TEXT_AT kt_text_offset(KT_STORES_ENTRY)

/* Some of a stretch's lines, between which no other CPU's exit can come. */
struct part {
    size_t start, end;
    struct kt_text_head head; /* with the task that the lines may lack */
    uint32_t run;
    uint16_t stream;
};

KT_HOT_INLINE uint64_t mask_of(bool condition)
{
    return -(uint64_t)condition;
}

/* `entry` is NULL if the call is too deep to be followed. */
static kt_error *add_step(struct kt_graph *graph, const struct part *part, const struct kt_call_line *line,
                          const struct kt_open_call *entry, int64_t duration)
{
    enum kt_step_kind kind = KT_STEP_CLOSE_UNSEEN;
    if (line->shape != KT_CALL_CLOSES)
        kind = line->shape == KT_CALL_OPENS && entry ? KT_STEP_OPEN : KT_STEP_PASS;
    else if (entry && !entry->is_set)
        kind = KT_STEP_CLOSE_OLDER;
    else if (entry && kt_closes_call(entry, part->head.pid, line->function))
        kind = KT_STEP_CLOSE;
    int64_t amount = line->shape == KT_CALL_OPENS ? 0 : KT_MAX(duration, 0);
    return kt_graph_add_step(graph, (struct kt_clock_step){kind, part->stream, line->depth, part->head.pid,
                                                           amount, line->function});
}

/* When a leaf ends. For any other line, its own time. */
KT_HOT_INLINE int64_t end_of(const struct kt_call_lines *calls, size_t i)
{
    uint64_t leaf = mask_of(calls->lines[i].shape == KT_CALL_LEAF);
    return kt_wrapping_add(calls->times[i], (int64_t)((uint64_t)calls->durations[i] & leaf));
}

/*
 * Gives each line what the lines before it tell: its time, its duration, and the function that it closes. The
 * kernel names that unless it is the last that this CPU entered at this depth, for any task. trace-cmd names
 * it only if it is told to.
 */
KT_HOT_INLINE kt_error *follow_calls(bool is_timed, bool is_kernels, struct kt_walk *walk,
                                     const struct part *part, struct kt_call_lines *restrict calls)
{
    struct kt_graph *graph = walk->graph;
    struct kt_graph_cpu *cpu = &graph->cpus.items[part->stream];
    struct kt_open_call too_deep, unused, *targets[2] = {[true] = &unused};
    const int32_t pid = part->head.pid;
    for (size_t i = part->start, end = part->end; i < end; i++) {
        struct kt_call_line *line = &calls->lines[i];
        struct kt_open_call *entry = &too_deep;
        if (KT_LIKELY(line->depth < cpu->calls.count))
            entry = &cpu->calls.items[line->depth];
        else if (line->depth < DEPTH_LIMIT)
            KT_NEED(entry = kt_graph_call(cpu, line->depth));
        else
            too_deep = (struct kt_open_call){0};
        int64_t time = is_timed ? calls->times[i] : graph->time, duration = calls->durations[i];
        if (!is_timed && walk->notes)
            KT_TRY(add_step(graph, part, line, entry == &too_deep ? NULL : entry, duration));
        uint64_t closes = mask_of(line->shape == KT_CALL_CLOSES), function = line->function;
        calls->durations[i] = KT_MAX(duration, 0);
        if (KT_UNLIKELY((duration & (int64_t)closes) < 0) && kt_closes_call(entry, pid, function))
            calls->durations[i] = kt_wrapping_sub(time, entry->time);
        if (!is_timed) {
            int64_t start = closes && kt_closes_call(entry, pid, function) ? entry->time : 0;
            int64_t exit_time = kt_wrapping_add(start, calls->durations[i]);
            calls->times[i] = time = closes ? KT_MAX(time, exit_time) : time;
            graph->time = end_of(calls, i);
        }
        if (is_kernels || kt_closes_call(entry, pid, 0))
            line->function = function ? function : entry->function & closes;
        bool opens = line->shape == KT_CALL_OPENS;
        targets[false] = entry;
        *targets[line->shape == KT_CALL_LEAF] =
            (struct kt_open_call){function & mask_of(opens), time, pid, opens, true};
    }
    return NULL;
}

static void count_calls(struct kt_block_notes *notes, const struct part *part,
                        const struct kt_call_lines *calls)
{
    struct kt_task_run *run = &notes->runs.items[part->run];
    size_t entries = 0, exits = 0;
    unsigned details = 0;
    bool steps_back = false;
    for (size_t i = part->start; i < part->end; i++) {
        entries += calls->lines[i].shape != KT_CALL_CLOSES;
        exits += calls->lines[i].shape != KT_CALL_OPENS;
        details |= calls->lines[i].details;
    }
    notes->calls[0] += entries;
    notes->calls[1] += exits;
    notes->traits[0].has_arguments |= !!(details & KT_HAS_ARGUMENTS);
    notes->traits[0].has_callers |= !!(details & KT_HAS_CALLER);
    notes->traits[1].has_results |= !!(details & KT_HAS_RESULT);
    notes->totals.has_graph = true;
    run->events += entries + exits;
    if (!calls->is_timed)
        return;
    for (size_t i = part->start + 1; i < part->end; i++)
        steps_back |= calls->times[i] < calls->times[i - 1];
    for (size_t i = part->start; i < (steps_back ? part->end - 1 : part->start + 1); i++)
        kt_note_time(notes, run, calls->times[i]);
    kt_note_time(notes, run, calls->times[part->end - 1]);
}

/* The head and the call, as a payload begins. */
KT_HOT_INLINE void store_call(const struct kt_text_head *head, uint64_t offset,
                              const struct kt_call_lines *calls, size_t i, char *at)
{
    const struct kt_call_line *line = &calls->lines[i];
    uint64_t duration = (uint64_t)calls->durations[i];
    uint64_t entry_time = (uint64_t)calls->times[i] - (duration & mask_of(line->shape == KT_CALL_CLOSES));
    struct kt_stored_call call = {line->function, entry_time,  entry_time + duration,
                                  line->result,   line->depth, line->details & KT_HAS_RESULT};
    uint64_t start = offset + calls->places[i];
    memcpy(at, head, offsetof(struct kt_text_head, line));
    memcpy(at + offsetof(struct kt_text_head, line), &start, sizeof(start));
    at += sizeof(*head);
    KT_STORE_MEMBER(at, call, function);
    KT_STORE_MEMBER(at, call, entry_time);
    KT_STORE_MEMBER(at, call, exit_time);
    KT_STORE_MEMBER(at, call, result);
    KT_STORE_MEMBER(at, call, depth);
    KT_STORE_MEMBER(at, call, has_result);
}

static void add_payloads(const struct kt_walk *walk, const struct part *part,
                         const struct kt_call_lines *restrict calls)
{
    struct kt_buffer *bytes = &walk->batch->bytes;
    const struct kt_text_head head = part->head;
    const uint64_t offset = walk->offset;
    char *restrict at = bytes->data + bytes->size;
    for (size_t i = part->start, end = part->end; i < end; i++) {
        store_call(&head, offset, calls, i, at);
        at = kt_copy_padded(at + TEXT_AT, calls->lines[i].text.data, calls->lines[i].text.size);
    }
    kt_buffer_commit(bytes, at);
}

/* A leaf's exit has the payload of its entry, without the text. Its row is written for any line, and then
 * kept or not. */
static void add_rows(const struct kt_walk *walk, const struct part *part,
                     const struct kt_call_lines *restrict calls)
{
    const struct kt_batch rows = *walk->batch;
    const uint16_t exit_type = walk->call_types[1];
    const uint16_t types[] = {[KT_CALL_OPENS] = walk->call_types[0],
                              [KT_CALL_LEAF] = walk->call_types[0],
                              [KT_CALL_CLOSES] = exit_type};
    uint32_t offset = (uint32_t)rows.bytes.size;
    size_t row = rows.count;
    for (size_t i = part->start, end = part->end; i < end; i++) {
        const struct kt_call_line *line = &calls->lines[i];
        int64_t time = calls->times[i];
        rows.time[row] = time;
        rows.time[row + 1] =
            kt_bound_exit_time(time, kt_wrapping_add(time, calls->durations[i]), calls->times[i + 1]);
        rows.type[row] = types[line->shape];
        rows.type[row + 1] = exit_type;
        rows.offset[row] = rows.offset[row + 1] = offset;
        offset += rows.size[row] = (uint32_t)(TEXT_AT + line->text.size);
        rows.size[row + 1] = (uint32_t)TEXT_AT;
        row += 1 + (line->shape == KT_CALL_LEAF);
    }
    for (size_t i = rows.count; i < row; i++) {
        rows.pid[i] = part->head.pid;
        rows.stream[i] = part->stream;
    }
    walk->batch->count = row;
}

/* The part's last line is a leaf. Its exit may come after other CPUs' events, or be bounded by a later line.
 */
static kt_error *make_exit_wait(struct kt_walk *walk, const struct part *part,
                                const struct kt_call_lines *calls)
{
    struct kt_cpu_state *state = &walk->graph->cpus.items[part->stream].state;
    _Static_assert(offsetof(struct kt_call_event, call) ==
                       offsetof(struct kt_call_event, head) + sizeof(struct kt_text_head),
                   "as in a payload");
    store_call(&part->head, walk->offset, calls, part->end - 1,
               (char *)&state->exit + offsetof(struct kt_call_event, head));
    state->exit.time = end_of(calls, part->end - 1);
    state->has_exit = true;
    if (walk->batch)
        walk->batch->count--;
    KT_NEED(KT_PUSH(&walk->graph->waiting, part->stream));
    return NULL;
}

/* Only if the file has changed does it have calls of a type that the survey did not see. */
static void drop_unlisted(struct kt_batch *batch, size_t start)
{
    while (start < batch->count && batch->type[start] != KT_NOT_LISTED)
        start++;
    batch->count = start;
}

/* It may end the part sooner. */
static kt_error *add_part(struct kt_walk *walk, struct part *part, struct kt_call_lines *calls)
{
    struct kt_graph *graph = walk->graph;
    if (graph->waiting.count)
        KT_TRY(calls->is_timed ? kt_graph_reach(walk, part->stream, calls->times[part->start])
                               : kt_graph_finish(walk));
    part->end = graph->waiting.count ? part->start + 1 : part->end;
    KT_TRY(!calls->is_timed    ? follow_calls(false, calls->is_kernels, walk, part, calls)
           : calls->is_kernels ? follow_calls(true, true, walk, part, calls)
                               : follow_calls(true, false, walk, part, calls));
    size_t last = part->end - 1, first_row = walk->batch ? walk->batch->count : 0;
    if (calls->is_timed)
        kt_graph_set_time(graph, calls->times[last]);
    else
        calls->times[part->end] = graph->time;
    if (walk->notes) {
        count_calls(walk->notes, part, calls);
    } else {
        add_rows(walk, part, calls);
        add_payloads(walk, part, calls);
    }
    if (calls->is_timed && calls->lines[last].shape == KT_CALL_LEAF)
        KT_TRY(make_exit_wait(walk, part, calls));
    if (walk->batch && (walk->call_types[0] == KT_NOT_LISTED || walk->call_types[1] == KT_NOT_LISTED))
        drop_unlisted(walk->batch, first_row);
    return NULL;
}

static kt_error *make_room(struct kt_walk *walk, const struct kt_call_lines *calls)
{
    struct kt_span last = calls->lines[calls->count - 1].text;
    size_t rows = 2 * calls->count + walk->graph->waiting.count;
    size_t texts = (size_t)(last.data - calls->lines[0].text.data) + last.size;
    KT_TRY(kt_graph_find_types(walk));
    KT_TRY(kt_batch_reserve(walk->batch, rows));
    KT_NEED(kt_buffer_reserve(&walk->batch->bytes, texts + rows * TEXT_AT));
    return NULL;
}

kt_error *kt_graph_add_calls(struct kt_walk *walk, struct kt_call_lines *calls)
{
    if (!calls->count)
        return NULL;
    walk->last.state = KT_ENDED;
    calls->times[calls->count] = 0;
    KT_TRY(walk->batch ? make_room(walk, calls) : NULL);
    const struct kt_call_stretch *stretch = calls->stretches;
    for (size_t start = 0; start < calls->count;) {
        struct part part = {start, KT_MIN(stretch->end, calls->count), stretch->head, stretch->run,
                            stretch->stream};
        KT_NEED(kt_graph_cpu(walk->graph, part.stream));
        kt_graph_find_task(walk, part.stream, &part.head.pid, &part.run);
        KT_TRY(add_part(walk, &part, calls));
        start = part.end;
        stretch += start == stretch->end;
    }
    return NULL;
}

/*
 * A function graph whose indentation a web page collapsed, or that tabs or folding changed. A call's depth is
 * told by nothing else, so it is counted again from the braces, for each task.
 */
#include "formats/text/parse/call.h"
#include "formats/text/parse/naming.h"
#include "formats/text/unwrap/copy.h"

#define DEPTH_LIMIT 256
#define TASK_LIMIT 65536

struct stack {
    int32_t depth, lowest;
};

struct graph {
    bool bare_calls;
    struct kt_map stacks;  /* by task; each number is a struct stack */
    struct kt_map running; /* by CPU, where tasks have no column: the pid, plus one */
    bool lacks_memory;
};

/* The slot of the task whose call this is, or NULL for any other line. */
static struct kt_map_slot *parse_call(struct graph *graph, struct kt_span text, struct kt_call_text *call)
{
    struct kt_text_line line;
    struct kt_naming naming;
    kt_text_line_parse(text, graph->bare_calls, &line, call);
    struct kt_map_slot *running = kt_map_insert(&graph->running, (uint32_t)line.cpu), *stack;
    if ((graph->lacks_memory |= !running))
        return NULL;
    if (line.role == KT_LINE_TASK_CHANGE)
        running->number = (uint64_t)line.task.pid + 1;
    /* trace-cmd's other forms give the depth as a number. */
    if (line.role != KT_LINE_CALL &&
        (line.role != KT_LINE_EVENT || !kt_name_event(&line, &naming) || !kt_names_call(&naming) ||
         !memchr(line.body.data, '|', line.body.size) ||
         !kt_parse_call_event(kt_event_text_of(line.body, naming.skip), false, 0, call)))
        return NULL;
    int64_t pid = line.task.pid >= 0 ? line.task.pid : (int64_t)running->number - 1;
    /* Each CPU has its own idle task, and its own first one. */
    uint64_t key = (uint32_t)pid | (pid > 0 ? 0 : (uint64_t)(line.cpu + 2) << 32);
    if (graph->stacks.count == TASK_LIMIT)
        return kt_map_find(&graph->stacks, key);
    graph->lacks_memory |= !(stack = kt_map_insert(&graph->stacks, key));
    return stack;
}

/* Whether most calls that come first in another are not one deeper than it. */
static bool is_flat(struct graph *graph, struct kt_span lines, bool lost_spaces)
{
    size_t right = 0, wrong = 0;
    if (!memchr(lines.data, '{', lines.size))
        return false;
    while (lines.size) {
        struct kt_call_text call;
        struct kt_map_slot *task = parse_call(graph, kt_consume_line(&lines), &call);
        if (task && task->number && call.shape != KT_CALL_CLOSES)
            ++*(task->number == (uint64_t)call.depth ? &right : &wrong);
        if (task)
            task->number = call.shape == KT_CALL_OPENS ? (uint64_t)call.depth + 1 : 0;
    }
    return wrong > right || (lost_spaces && graph->stacks.count);
}

static void put_indented(struct kt_copy *copy, struct kt_span line, const struct kt_call_text *call,
                         int32_t depth)
{
    struct kt_span columns = kt_span_between(line.data, call->text.data);
    while (columns.size && kt_is_space(columns.data[columns.size - 1]))
        columns.size--;
    kt_put_span(&copy->out, columns);
    kt_put_format(&copy->out, "%*s",
                  2 * KT_MIN(depth, DEPTH_LIMIT) + (kt_span_ends(columns, "|") ? 2 : columns.size > 0), "");
    kt_copy_put_line(copy, call->text);
}

/* A task may first be seen deep in its calls. So the first pass finds how far it climbs, and the second
 * starts from there. */
static void count_depths(struct kt_copy *copy, struct graph *graph, bool writes)
{
    struct kt_span line;
    kt_copy_rewind(copy);
    kt_map_clear(&graph->running);
    while (kt_copy_read_line(copy, &line)) {
        struct kt_call_text call;
        struct kt_map_slot *task = parse_call(graph, line, &call);
        struct stack stack;
        if (!task) {
            if (writes)
                kt_copy_put_line(copy, line);
            continue;
        }
        memcpy(&stack, &task->number, sizeof(stack));
        stack.depth -= call.shape == KT_CALL_CLOSES && stack.depth > -DEPTH_LIMIT;
        stack.lowest = KT_MIN(stack.lowest, stack.depth);
        if (writes)
            put_indented(copy, line, &call, stack.depth - stack.lowest);
        stack.depth += call.shape == KT_CALL_OPENS && stack.depth < DEPTH_LIMIT;
        memcpy(&task->number, &stack, sizeof(stack));
    }
    for (struct kt_map_slot *task = NULL; (task = kt_map_next(&graph->stacks, task));)
        memset((char *)&task->number + offsetof(struct stack, depth), 0, sizeof(int32_t));
}

void kt_undo_lost_indentation(struct kt_copy *copy)
{
    struct graph graph = {.bare_calls = kt_span_after(copy->start, "# tracer: function_graph").data};
    if (is_flat(&graph, copy->lines, copy->lost_spaces)) {
        kt_map_clear(&graph.stacks);
        count_depths(copy, &graph, false);
        count_depths(copy, &graph, true);
    }
    kt_copy_fail(copy, graph.lacks_memory ? kt_no_memory() : NULL);
    kt_map_free(&graph.stacks);
    kt_map_free(&graph.running);
}

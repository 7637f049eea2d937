/*
 * What a function graph's lines leave out, and the lines before them tell: the function that a `}` closes,
 * the task if it has no column, and the time if that has none. A leaf is two events, whose second waits here
 * until its time comes.
 *
 * Decoding starts each chunk from the state that the survey saved for it. The survey walks every block from
 * an empty state, on any thread. What that leaves, and for lines with no time a list of steps, is the block's
 * effect, which survey/graph_join.c applies to the real state in order.
 */
#ifndef KT_TEXT_PARSE_GRAPH_H
#define KT_TEXT_PARSE_GRAPH_H

#include "formats/text/parse/walk.h"

/* The last call that a CPU entered at one depth. */
struct kt_open_call {
    uint64_t function;
    int64_t time;
    int32_t pid; /* -1 if it is not known */
    uint16_t is_open;
    uint16_t is_set; /* in a survey's block, false stands for whatever was there before it */
};

struct kt_call_event {
    int64_t time;
    struct kt_text_head head;
    struct kt_stored_call call;
};

struct kt_graph_cpu {
    struct kt_cpu_state {
        int32_t pid; /* by the last line that changed its task; else -1 */
        uint32_t has_exit;
        struct kt_call_event exit;
    } state;
    KT_VECTOR(struct kt_open_call) calls; /* by depth */

    /* For a survey. */
    bool was_forgotten; /* after a gap, in this block */
    int32_t first_pid;  /* the task that the first change switched out; else -1 */
    uint32_t run;       /* of the task that the last change switched in */
    int64_t last_exit;  /* of a leaf */
};

/* With no column for the time, a clock runs on the durations. Only in order can a survey know what it shows.
 */
struct kt_clock_step {
    enum kt_step_kind {
        KT_STEP_PASS,  /* `amount` passes */
        KT_STEP_SET,   /* a line gave the time */
        KT_STEP_OPEN,  /* a call begins */
        KT_STEP_CLOSE, /* the one that the last KT_STEP_OPEN of this depth began ends; it took `amount` */
        KT_STEP_CLOSE_OLDER, /* the same for one from before the block, if that is this task's and function's
                              */
        KT_STEP_CLOSE_UNSEEN,
    } kind;
    uint16_t stream, depth;
    int32_t pid;
    int64_t amount;
    uint64_t function;
};

/* A zeroed struct is the state before the first line. */
struct kt_graph {
    int64_t time;                        /* of the last event */
    KT_VECTOR(struct kt_graph_cpu) cpus; /* by stream */
    KT_VECTOR(uint16_t) waiting;         /* the streams that have an exit waiting */

    /* For a survey. */
    KT_VECTOR(struct kt_clock_step) steps;
    bool is_time_given; /* by a line after the last step */
};

#define KT_CALL_LIMIT 160

enum { KT_HAS_RESULT = 1, KT_HAS_ARGUMENTS = 2, KT_HAS_CALLER = 4 };

/* Lines of the graph itself that follow each other, taken apart. */
struct kt_call_lines {
    size_t count;
    bool is_timed;
    bool is_kernels;        /* and not trace-cmd's */
    const uint32_t *places; /* in the block */
    int64_t times[KT_CALL_LIMIT + 1], durations[KT_CALL_LIMIT];
    struct kt_call_line {
        uint64_t function, result;
        struct kt_span text;
        uint16_t depth;
        uint8_t shape, details;
    } lines[KT_CALL_LIMIT];
    /* Lines in a row that have the same task, CPU and flags. */
    struct kt_call_stretch {
        struct kt_text_head head;
        uint32_t end; /* it may be past `count` */
        uint32_t run; /* in a survey */
        uint16_t stream;
    } stretches[KT_CALL_LIMIT];
};

/* Keeps its memory. */
void kt_graph_clear(struct kt_graph *graph);
void kt_graph_free(struct kt_graph *graph);
/* Made if it is new. NULL if memory ran out. */
struct kt_graph_cpu *kt_graph_cpu(struct kt_graph *graph, uint16_t stream);
/* The same for one depth. */
struct kt_open_call *kt_graph_call(struct kt_graph_cpu *cpu, size_t depth);

/* Whether an exit of this task and function, which may be unknown, belongs to that entry. */
static inline bool kt_closes_call(const struct kt_open_call *entry, int32_t pid, uint64_t function)
{
    return entry->is_open && (entry->pid == pid || entry->pid < 0) &&
           (!function || function == entry->function);
}

KT_HOT_INLINE void kt_graph_set_time(struct kt_graph *graph, int64_t time)
{
    graph->time = time;
    graph->is_time_given = true;
}

/* Times are cut to microseconds and durations are not, so an exit can seem to follow its CPU's next event. */
KT_HOT_INLINE int64_t kt_bound_exit_time(int64_t entry_time, int64_t exit_time, int64_t next_time)
{
    int64_t latest = KT_MAX(next_time, entry_time);
    return KT_MIN(exit_time, latest);
}

/*
 * A line with no task gets the one that the last change named, and in a survey its run. The first task of a
 * CPU is known only once it is switched out, so a survey leaves that open. The graph must have the CPU.
 */
void kt_graph_find_task(const struct kt_walk *walk, uint16_t stream, int32_t *pid, uint32_t *run);

/* Before each event that has a time: adds the exits that come before it. */
kt_error *kt_graph_reach(struct kt_walk *walk, uint16_t stream, int64_t time);
/* The same for any event that is no call. It gives a comment the task and the time that it lacks. */
kt_error *kt_graph_add_event(struct kt_walk *walk, struct kt_event_columns *columns, bool is_comment);
/* Fills in what the call tells of the line. */
void kt_graph_set_call(struct kt_walk *walk, const struct kt_call_text *call, struct kt_call_line *line);
/* graph_calls.c. It fills in what the lines lack. */
kt_error *kt_graph_add_calls(struct kt_walk *walk, struct kt_call_lines *calls);
/* For that: fills in the walk's `call_types`, and adds a step for a survey. */
kt_error *kt_graph_find_types(struct kt_walk *walk);
kt_error *kt_graph_add_step(struct kt_graph *graph, struct kt_clock_step step);
/* In a survey, `run` is where the new task's events are counted. */
kt_error *kt_graph_change_task(struct kt_walk *walk, uint16_t stream, int32_t previous_pid, int32_t pid,
                               uint32_t run);
/* Events were lost. */
kt_error *kt_graph_forget(struct kt_walk *walk, uint16_t stream);
kt_error *kt_graph_finish(struct kt_walk *walk);

#endif

/* The functions that a trace names, and the tree of the stacks that they were seen in. */
#ifndef KT_ANALYSIS_FUNCS_FUNCTIONS_H
#define KT_ANALYSIS_FUNCS_FUNCTIONS_H

#include "analysis/analysis.h"
#include "analysis/groups.h"

#define KT_STACK_LIMIT 1000000

struct kt_function {
    struct kt_group *group; /* under its source and name, which several addresses may share */
    bool is_interrupt;      /* where the kernel starts to handle one */
    bool resumes_task;      /* the first thing that a task does when it is back on a CPU */
};

struct kt_stack_node {
    const struct kt_group *function; /* at a root, the task */
    uint32_t parent;                 /* its place in `nodes` plus one, or 0 at a root */
    int64_t weights[2];
};

struct kt_functions {
    const kt_trace *trace;
    struct kt_groups groups, tasks;
    struct kt_map *by_address; /* for each source */
    struct kt_arena arena;
    struct kt_buffer text;
    KT_VECTOR(struct kt_stack_node) nodes;
    struct kt_map children;
};

/* Free them after an error too. */
kt_error *kt_functions_init(struct kt_functions *functions, const kt_trace *trace);
void kt_functions_free(struct kt_functions *functions);

kt_error *kt_function_look_up(struct kt_functions *functions, struct kt_source *source, uint64_t address,
                              const struct kt_function **function);

KT_HOT_INLINE kt_error *kt_function_at(struct kt_functions *functions, struct kt_source *source,
                                       uint64_t address, const struct kt_function **function)
{
    *function = kt_map_pointer(&functions->by_address[source->index], address);
    return KT_LIKELY(*function) ? NULL : kt_function_look_up(functions, source, address, function);
}

/* A node is named by its place plus one. The first call gives that of the event's task. */
kt_error *kt_stack_root(struct kt_functions *functions, const kt_event *event, uint32_t *node);
/* Moves from a node to its child. */
kt_error *kt_stack_push(struct kt_functions *functions, const struct kt_group *function, uint32_t *node);
/* Adds a row for each stack that has weight: its frames from the root with ';' between, and the weights. */
kt_error *kt_stacks_tabulate(struct kt_functions *functions, struct kt_table *table);

#endif

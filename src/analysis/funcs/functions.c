#include "analysis/funcs/functions.h"

#include <fnmatch.h>
#include <inttypes.h>

kt_error *kt_functions_init(struct kt_functions *functions, const kt_trace *trace)
{
    *functions = (struct kt_functions){.trace = trace, .groups.width = 2, .tasks.width = 1};
    KT_NEED(functions->by_address = KT_NEW(&functions->arena, struct kt_map, trace->source_count));
    return NULL;
}

void kt_functions_free(struct kt_functions *functions)
{
    for (size_t i = 0; functions->by_address && i < functions->trace->source_count; i++)
        kt_map_free(&functions->by_address[i]);
    kt_groups_free(&functions->groups);
    kt_groups_free(&functions->tasks);
    kt_arena_free(&functions->arena);
    kt_buffer_free(&functions->text);
    free(functions->nodes.items);
    kt_map_free(&functions->children);
}

/* Text has no addresses, and on x86 the kernel's own range holds only code that is not traced. */
static bool names_interrupt(const char *name)
{
    static const char *const globs[] = {
        "sysvec_*",       "__sysvec_*",      "common_interrupt", "__common_interrupt", "do_IRQ",
        "__do_irq",       "smp_*_interrupt", "gic_handle_irq",   "handle_IPI",         "do_irq_async",
        "riscv_intc_irq", "irq_enter",       "irq_enter_rcu",    "irq_exit",           "irq_exit_rcu",
        "__irq_exit_rcu", "__do_softirq",    "handle_softirqs",  "handle_softirqs.*",
    };
    for (size_t i = 0; i < KT_COUNT(globs); i++)
        if (fnmatch(globs[i], name, 0) == 0)
            return true;
    return false;
}

kt_error *kt_function_look_up(struct kt_functions *functions, struct kt_source *source, uint64_t address,
                              const struct kt_function **function)
{
    const struct kt_dialect *dialect = source->dialect;
    struct kt_buffer *name = &functions->text;
    struct kt_symbol symbol;
    name->size = 0;
    if (dialect->find_symbol && dialect->find_symbol(source, address, &symbol))
        kt_put_span(name, symbol.name);
    else
        kt_put_format(name, "0x%" PRIx64, address);
    struct kt_function *made = KT_NEW(&functions->arena, struct kt_function, 1);
    struct kt_map_slot *slot = kt_map_insert(&functions->by_address[source->index], address);
    KT_NEED(made && slot && !name->failed);
    const struct kt_cell key[] = {kt_source_cell(functions->trace, source),
                                  kt_span_cell(kt_buffer_since(name, 0))};
    KT_TRY(kt_group_of(&functions->groups, key, &made->group));
    made->is_interrupt = names_interrupt(made->group->key[1].text.data) ||
                         (dialect->is_interrupt_entry && dialect->is_interrupt_entry(source, address));
    made->resumes_task = kt_span_starts(made->group->key[1].text, "finish_task_switch");
    *function = slot->pointer = made;
    return NULL;
}

kt_error *kt_stack_push(struct kt_functions *functions, const struct kt_group *function, uint32_t *node)
{
    struct kt_map_slot *slot =
        kt_map_insert(&functions->children, (uint64_t)function->number * (KT_STACK_LIMIT + 1) + *node);
    KT_NEED(slot);
    if (!slot->number) {
        if (functions->nodes.count == KT_STACK_LIMIT)
            return kt_fail(KT_BAD_INPUT,
                           "there are more than %d different stacks; select a task or a shorter time",
                           KT_STACK_LIMIT);
        KT_NEED(KT_PUSH(&functions->nodes, (struct kt_stack_node){.function = function, .parent = *node}));
        slot->number = functions->nodes.count;
    }
    *node = (uint32_t)slot->number;
    return NULL;
}

kt_error *kt_stack_root(struct kt_functions *functions, const kt_event *event, uint32_t *node)
{
    struct kt_cell name = kt_text_cell(event->pid == 0 ? "<idle>" : event->task ? event->task : "<...>");
    struct kt_group *task;
    KT_TRY(kt_group_of(&functions->tasks, &name, &task));
    *node = 0;
    return kt_stack_push(functions, task, node);
}

/* Writes it from the end, as that is the way that the nodes lead. */
static void put_stack(const struct kt_functions *functions, uint32_t leaf, struct kt_buffer *out)
{
    const struct kt_stack_node *nodes = functions->nodes.items;
    size_t size = 0;
    for (uint32_t at = leaf; at; at = nodes[at - 1].parent)
        size += nodes[at - 1].function->key[!!nodes[at - 1].parent].text.size + (at != leaf);
    char *start = kt_buffer_reserve(out, size), *end = start ? start + size : NULL;
    for (uint32_t at = leaf; start && at; at = nodes[at - 1].parent) {
        struct kt_span name = nodes[at - 1].function->key[!!nodes[at - 1].parent].text;
        if (at != leaf)
            *--end = ';';
        while (name.size--)
            *--end = (char)(name.data[name.size] == ';' ? ':' : name.data[name.size]);
    }
    out->size += start ? size : 0;
}

kt_error *kt_stacks_tabulate(struct kt_functions *functions, struct kt_table *table)
{
    for (uint32_t i = 0; i < functions->nodes.count; i++) {
        const int64_t *weights = functions->nodes.items[i].weights;
        if (!weights[0] && !weights[1])
            continue;
        functions->text.size = 0;
        put_stack(functions, i + 1, &functions->text);
        KT_NEED(!functions->text.failed);
        KT_TRY(KT_ADD_ROW(table, kt_span_cell(kt_buffer_since(&functions->text, 0)),
                          kt_integer_cell(weights[0]), kt_integer_cell(weights[1])));
    }
    return kt_table_sort(table, 0, false);
}

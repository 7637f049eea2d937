#include "record/capture/own_events.h"

#define EVIDENCE_SYSTEMS \
    "sched task cgroup signal irq irq_vectors ipi nmi timer workqueue power preemptirq osnoise lock block jbd2 vmscan compaction"

enum role { EVIDENCE, WORK, STACK, CALL, RETURN };

static enum role role_of(const struct kt_kernel_format *format)
{
    struct kt_span name = kt_span_of(format->name);
    if (strcmp(format->system, "ftrace") != 0)
        return kt_span_is_among(kt_span_of(format->system), EVIDENCE_SYSTEMS) ? EVIDENCE : WORK;
    if (kt_span_is_among(name, "kernel_stack user_stack"))
        return STACK;
    if (kt_span_is_among(name, "funcgraph_entry fgraph_retaddr_entry"))
        return CALL;
    if (kt_span_is(name, "funcgraph_exit"))
        return RETURN;
    return kt_span_is_among(name, "function func_repeats") ? WORK : EVIDENCE;
}

uint8_t *kt_own_roles(const struct kt_metadata *metadata)
{
    uint8_t *roles = calloc(KT_FTRACE_IDS, sizeof(*roles));
    for (size_t i = 0; roles && i < metadata->formats.count; i++)
        roles[metadata->formats.items[i].id] = (uint8_t)role_of(&metadata->formats.items[i]);
    return roles;
}

bool kt_is_own_work(const uint8_t *roles, struct kt_own_state *state, const char *payload)
{
    enum role role = roles[kt_payload_id(payload)];
    /* The functions that enter and leave an interrupt have its flag at one end only, so a return goes by its
     * call. */
    bool is_in_interrupt = (role != RETURN && kt_payload_is_in_interrupt(payload)) || state->open_calls;
    if (is_in_interrupt) {
        state->open_calls += (unsigned)(role == CALL) - (unsigned)(role == RETURN);
        return false;
    }
    if (role != STACK)
        state->dropped_last = role != EVIDENCE;
    return state->dropped_last;
}

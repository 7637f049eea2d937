/* The values of a fact that tracers and kernels each give in their own way. */
#ifndef KT_MODEL_FACTS_VALUES_H
#define KT_MODEL_FACTS_VALUES_H

#include "model/event.h"

enum kt_task_state {
    KT_TASK_UNKNOWN,
    KT_TASK_RUNNING,
    KT_TASK_RUNNABLE,
    KT_TASK_SLEEPING, /* also stopped, traced, parked, or an idle kernel thread */
    KT_TASK_BLOCKED,  /* uninterruptible */
    KT_TASK_DEAD,

};

/* "unknown", "running"... */
const char *kt_task_state_name(enum kt_task_state state);
/* "hard", "vector", "ipi", "soft" or "nmi". */
const char *kt_irq_kind_name(enum kt_irq_kind kind);

static inline bool kt_event_has_role(const kt_event *event, enum kt_role role)
{
    return event->type->fact.fields[role];
}

/* On the kernel's scale. `role` is KT_PRIORITY or KT_OTHER_PRIORITY. */
KT_HOT_INLINE int32_t kt_fact_priority(const kt_event *event, enum kt_role role)
{
    return (int32_t)(kt_event_role(event, role) + event->type->fact.priority_offset);
}

enum kt_task_state kt_fact_rare_state(const kt_event *event);

/* The state in which a switch leaves the task: runnable, sleeping, blocked or dead. */
KT_HOT_INLINE enum kt_task_state kt_fact_state(const kt_event *event)
{
    const kt_field *field = event->type->fact.fields[KT_STATE];
    /* Every kernel agrees on the first three. */
    uint64_t bits = kt_field_is_integer(field) ? kt_event_integer(event, field) : UINT64_MAX;
    return bits <= 2 ? (enum kt_task_state)(KT_TASK_RUNNABLE + bits) : kt_fact_rare_state(event);
}

/* By its flags: 'h' in a hard interrupt or an NMI, 's' in a softirq, 0 in a task, and '?' if it has none. */
char kt_fact_context(const kt_event *event);
/* A timerlat sample's: 0 in the interrupt, 1 in the thread, 2 on the return from user space. */
unsigned kt_fact_timerlat_context(const kt_event *event);
/* A number that is the same for the same KT_OBJECT. */
uint64_t kt_fact_object(const kt_event *event);
/* The function in this role: its name, or else its address. Nothing if the event lacks the role. */
void kt_fact_put_function(const kt_event *event, enum kt_role role, struct kt_buffer *out);
/* A stack's frames, innermost first, a line each. */
void kt_fact_put_frames(const kt_event *event, struct kt_buffer *out);
/* What the interrupt is called, as "eth0", "local_timer" or "NET_RX". A device's exit does not tell. */
void kt_fact_put_irq_name(const kt_event *event, struct kt_buffer *out);

#endif

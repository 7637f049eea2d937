#include "timeline/old/sched/event.h"

#include "engine/trace.h"

#define KERNEL_NAME_SIZE 16

KT_HOT_INLINE int32_t role_id(const kt_event *event, enum kt_role role)
{
    const kt_field *field = event->type->fact.fields[role];
    if (KT_LIKELY(field->placement == KT_AT_OFFSET && field->size == sizeof(int32_t)))
        return (int32_t)kt_load32(event->payload.data + field->offset, field->big_endian);
    return (int32_t)kt_event_integer(event, field);
}

KT_HOT_INLINE int32_t role_priority(const kt_event *event, enum kt_role role)
{
    return (int32_t)((uint32_t)role_id(event, role) + event->type->fact.priority_offset);
}

KT_HOT_INLINE const char **recent_name(struct kt_recent_names *names, uint64_t key)
{
    return &names->by_hash[(kt_hash64(key) >> 32) % KT_COUNT(names->by_hash)];
}

static const char *look_up_name(const kt_event *event, const kt_field *field, const char **recent)
{
    struct kt_span text = kt_event_string(event, field);
    if (!*recent || !kt_span_is(text, *recent))
        *recent = kt_task_name_intern(&event->type->source->task_names, text);
    return *recent;
}

/* Nearly always it is stored as the kernel does, and equals a recent one. False if memory ran out. */
KT_HOT_INLINE bool name_task(const kt_event *event, enum kt_role role, struct kt_recent_names *names,
                             struct kt_sched_event_task *task)
{
    const kt_field *field = event->type->fact.fields[role];
    if (KT_UNLIKELY(field->placement != KT_AT_OFFSET || field->size != KERNEL_NAME_SIZE ||
                    field->offset + KERNEL_NAME_SIZE > event->payload.size))
        return (task->name = look_up_name(event, field, recent_name(names, (uint32_t)task->pid)));
    const char *stored = event->payload.data + field->offset;
    const char **recent = recent_name(names, kt_load64(stored, false) + kt_load64(stored + 8, false));
    bool is_same = *recent && memcmp(*recent, stored, KERNEL_NAME_SIZE) == 0 && !(*recent)[KERNEL_NAME_SIZE];
    return (task->name = KT_LIKELY(is_same) ? *recent : look_up_name(event, field, recent));
}

KT_HOT_INLINE bool note_switch(const kt_event *event, struct kt_recent_names *names,
                               struct kt_sched_event *note)
{
    note->task.pid = role_id(event, KT_PID);
    note->task.priority = role_priority(event, KT_PRIORITY);
    note->next.pid = role_id(event, KT_OTHER_PID);
    note->next.priority = role_priority(event, KT_OTHER_PRIORITY);
    note->state = (uint8_t)kt_fact_state(event);
    return name_task(event, KT_NAME, names, &note->task) &&
           name_task(event, KT_OTHER_NAME, names, &note->next);
}

KT_HOT_INLINE bool note_wakeup(const kt_event *event, struct kt_recent_names *names,
                               struct kt_sched_event *note)
{
    if (KT_UNLIKELY(kt_event_has_role(event, KT_SUCCESS) && !kt_event_role(event, KT_SUCCESS)))
        return true;
    note->task.pid = role_id(event, KT_PID);
    note->task.priority = role_priority(event, KT_PRIORITY);
    note->is_first_wakeup = event->type->fact.label;
    return name_task(event, KT_NAME, names, &note->task);
}

static bool note_other(const kt_event *event, struct kt_recent_names *names, struct kt_sched_event *note)
{
    switch (event->type->fact.kind) {
    case KT_FACT_MIGRATE:
        note->task = (struct kt_sched_event_task){.pid = role_id(event, KT_PID), .name = ""};
        note->source_cpu = role_id(event, KT_SOURCE_CPU);
        return !kt_event_has_role(event, KT_NAME) || name_task(event, KT_NAME, names, &note->task);
    case KT_FACT_FORK:
        note->task.pid = role_id(event, KT_OTHER_PID);
        return name_task(event, KT_OTHER_NAME, names, &note->task);
    case KT_FACT_EXEC:
        note->task.pid = role_id(event, KT_PID);
        note->old_pid =
            kt_event_has_role(event, KT_OTHER_PID) ? role_id(event, KT_OTHER_PID) : note->task.pid;
        return true;
    case KT_FACT_RENAME:
        note->task.pid = kt_event_has_role(event, KT_PID) ? role_id(event, KT_PID) : event->pid;
        return name_task(event, KT_NAME, names, &note->task);
    default:
        note->value = (uint32_t)role_id(event, KT_VALUE);
        return true;
    }
}

bool kt_sched_event(const kt_event *event, struct kt_recent_names *names, struct kt_sched_event *note)
{
    enum kt_fact_kind kind = event->type->fact.kind;
    *note = (struct kt_sched_event){.time = event->time,
                                    .ordinal = kt_ref_ordinal(event->ref),
                                    .kind = (uint8_t)kind,
                                    .chosen = !event->marks};
    if (kind == KT_FACT_SWITCH)
        return note_switch(event, names, note);
    note->own_pid = event->pid;
    if ((note->has_target_cpu = kt_event_has_role(event, KT_TARGET_CPU)))
        note->target_cpu = role_id(event, KT_TARGET_CPU);
    return kind == KT_FACT_WAKING || kind == KT_FACT_WAKEUP ? note_wakeup(event, names, note)
                                                            : note_other(event, names, note);
}

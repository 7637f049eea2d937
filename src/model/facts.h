/* What an event means, in no tracer's words. This is the one place that knows their event and field names. */
#ifndef KT_MODEL_FACTS_H
#define KT_MODEL_FACTS_H

#include <kestrace/event.h>

enum kt_fact_kind {
    KT_FACT_NONE,
    KT_FACT_SWITCH,
    KT_FACT_WAKING, /* a wake-up begins */
    KT_FACT_WAKEUP, /* and it is complete */
    KT_FACT_FORK,
    KT_FACT_EXEC, /* the task's name is a path here */
    KT_FACT_RENAME,
    KT_FACT_MESSAGE, /* its text is "function: message" */
    KT_FACT_STACK,
    KT_FACT_CALL,
    KT_FACT_ENTRY,
    KT_FACT_EXIT,
};

enum kt_role {
    KT_PID, /* the task switched out, woken, forking or renamed */
    KT_NAME,
    KT_PRIORITY,
    KT_STATE,
    KT_OTHER_PID, /* the task switched in, or the child */
    KT_OTHER_NAME,
    KT_OTHER_PRIORITY,
    KT_TARGET_CPU,
    KT_SUCCESS,
    KT_FUNCTION,
    KT_CALLER,
    KT_DEPTH,
    KT_ENTRY_TIME,
    KT_EXIT_TIME,
    KT_RESULT,
    KT_ROLE_COUNT,
};

struct kt_fact {
    enum kt_fact_kind kind;
    const kt_field *fields[KT_ROLE_COUNT]; /* NULL for an optional one that this tracer lacks */
};

/* Sets `type->fact` from its name and fields. */
void kt_fact_recognise(kt_type *type);
/* The kind that a type of this name has if its fields are as expected. Needs no loading. */
enum kt_fact_kind kt_fact_expected(const kt_type *type);

static inline bool kt_fact_names_tasks(enum kt_fact_kind kind)
{
    return kind >= KT_FACT_SWITCH && kind <= KT_FACT_RENAME;
}

static inline bool kt_fact_is_call(enum kt_fact_kind kind)
{
    return kind >= KT_FACT_CALL && kind <= KT_FACT_EXIT;
}

#endif

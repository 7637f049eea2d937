#include "model/facts.h"

#include "model/type.h"

/* A field name that starts with '?' is optional. */
#define WAKE_FIELDS                                                                                    \
    {                                                                                                  \
        [KT_PID] = "pid", [KT_NAME] = "comm", [KT_PRIORITY] = "prio", [KT_TARGET_CPU] = "?target_cpu", \
        [KT_SUCCESS] = "?success"                                                                      \
    }

static const struct meaning {
    const char *event;
    enum kt_fact_kind kind;
    const char *fields[KT_ROLE_COUNT];
} meanings[] = {
    {"sched_switch",
     KT_FACT_SWITCH,
     {[KT_PID] = "prev_pid",
      [KT_NAME] = "prev_comm",
      [KT_PRIORITY] = "prev_prio",
      [KT_STATE] = "prev_state",
      [KT_OTHER_PID] = "next_pid",
      [KT_OTHER_NAME] = "next_comm",
      [KT_OTHER_PRIORITY] = "next_prio"}},
    {"sched_waking", KT_FACT_WAKING, WAKE_FIELDS},
    {"sched_wakeup", KT_FACT_WAKEUP, WAKE_FIELDS},
    {"sched_wakeup_new", KT_FACT_WAKEUP, WAKE_FIELDS},
    {"sched_process_fork",
     KT_FACT_FORK,
     {[KT_PID] = "parent_pid",
      [KT_NAME] = "parent_comm",
      [KT_OTHER_PID] = "child_pid",
      [KT_OTHER_NAME] = "child_comm"}},
    {"task_newtask", KT_FACT_FORK, {[KT_OTHER_PID] = "pid", [KT_OTHER_NAME] = "comm"}},
    {"sched_process_exec", KT_FACT_EXEC, {[KT_PID] = "pid", [KT_NAME] = "filename"}},
    {"task_rename", KT_FACT_RENAME, {[KT_PID] = "?pid", [KT_NAME] = "newcomm"}},
    {"print", KT_FACT_MESSAGE, {[KT_FUNCTION] = "ip"}},
    {"bputs", KT_FACT_MESSAGE, {[KT_FUNCTION] = "ip"}},
    {"bprint", KT_FACT_MESSAGE, {[KT_FUNCTION] = "ip"}},
    {"kernel_stack", KT_FACT_STACK, {0}},
    {"function", KT_FACT_CALL, {[KT_FUNCTION] = "ip", [KT_CALLER] = "parent_ip"}},
    {"funcgraph_entry", KT_FACT_ENTRY, {[KT_FUNCTION] = "func", [KT_DEPTH] = "depth"}},
    {"fgraph_retaddr_entry",
     KT_FACT_ENTRY,
     {[KT_FUNCTION] = "func", [KT_DEPTH] = "depth", [KT_CALLER] = "retaddr"}},
    {"funcgraph_exit",
     KT_FACT_EXIT,
     {[KT_FUNCTION] = "func",
      [KT_DEPTH] = "depth",
      [KT_ENTRY_TIME] = "calltime",
      [KT_EXIT_TIME] = "rettime",
      [KT_RESULT] = "?retval"}},
};

static const struct meaning *find_meaning(const kt_type *type)
{
    for (size_t i = 0; i < KT_COUNT(meanings); i++)
        if (strcmp(meanings[i].event, type->name) == 0)
            return &meanings[i];
    return NULL;
}

void kt_fact_recognise(kt_type *type)
{
    const struct meaning *meaning = find_meaning(type);
    if (!meaning)
        return;
    struct kt_fact fact = {.kind = meaning->kind};
    for (enum kt_role role = 0; role < KT_ROLE_COUNT; role++) {
        const char *name = meaning->fields[role];
        if (!name)
            continue;
        bool optional = name[0] == '?', is_name = role == KT_NAME || role == KT_OTHER_NAME;
        const kt_field *field = kt_type_field_named(type, kt_span_of(name + optional));
        if (field && (is_name ? field->kind == KT_STRING : kt_field_is_integer(field)))
            fact.fields[role] = field;
        else if (!optional)
            return;
    }
    type->fact = fact;
}

enum kt_fact_kind kt_fact_expected(const kt_type *type)
{
    const struct meaning *meaning = find_meaning(type);
    return meaning ? meaning->kind : KT_FACT_NONE;
}

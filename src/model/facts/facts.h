/* What an event means, in no tracer's words. This is the one place that knows their event and field names. */
#ifndef KT_MODEL_FACTS_FACTS_H
#define KT_MODEL_FACTS_FACTS_H

#include "base/util.h"

#include <kestrace/event.h>

/* Each is followed by the roles that it has. A tracer may lack those in brackets. */
enum kt_fact_kind {
    KT_FACT_NONE,
    KT_FACT_SWITCH, /* PID NAME PRIORITY STATE OTHER_PID OTHER_NAME OTHER_PRIORITY */
    KT_FACT_WAKING, /* a wake-up begins: PID NAME PRIORITY [TARGET_CPU SUCCESS] */
    KT_FACT_WAKEUP, /* and it is complete: the same; `label` if it is a new task's first */
    KT_FACT_FORK,   /* [PID NAME] OTHER_PID OTHER_NAME; [VALUE], the flags of clone() */
    KT_FACT_EXEC,   /* PID NAME, which is a path here; [OTHER_PID], the pid that it had before */
    KT_FACT_RENAME, /* [PID] NAME; also a task listed at the start of a recording */

    KT_FACT_MESSAGE,    /* its text is "function: message": FUNCTION [TEXT] */
    KT_FACT_MARKER,     /* a message with no function: [TEXT], else its printed text */
    KT_FACT_STACK,      /* [FRAMES DEPTH] */
    KT_FACT_USER_STACK, /* [FRAMES] */
    KT_FACT_SAMPLE, /* a profiler's, which its format marks as one: [DURATION], the period if that is a time
                     */
    KT_FACT_CALL,   /* FUNCTION CALLER */
    KT_FACT_ENTRY,  /* FUNCTION DEPTH [CALLER] */
    KT_FACT_EXIT,   /* FUNCTION DEPTH ENTRY_TIME EXIT_TIME [RESULT] */
    KT_FACT_USER_ENTRY, /* a program's own function: FUNCTION */
    KT_FACT_USER_EXIT,  /* [FUNCTION] */

    KT_FACT_MIGRATE,   /* PID [NAME PRIORITY] SOURCE_CPU TARGET_CPU */
    KT_FACT_TASK_EXIT, /* PID [NAME]; the task runs on until a switch says that it is dead */
    KT_FACT_INHERIT,   /* PID [NAME], and its PRIORITY before and OTHER_PRIORITY after */

    KT_FACT_IRQ_ENTRY,     /* `irq` tells which kind: [NUMBER TEXT] */
    KT_FACT_IRQ_EXIT,      /* the same, and [RESULT] */
    KT_FACT_NMI,           /* a handler has just run: DURATION [FUNCTION] */
    KT_FACT_SOFTIRQ_RAISE, /* NUMBER */
    KT_FACT_SYSCALL_ENTRY, /* [NUMBER OBJECT], its first argument; `label` if the type is one call's own */
    KT_FACT_SYSCALL_EXIT,  /* the same, and [RESULT] */

    KT_FACT_IDLE,      /* TARGET_CPU VALUE: the state, whose low 32 bits are KT_IDLE_EXIT on leaving */
    KT_FACT_FREQUENCY, /* TARGET_CPU VALUE, in kHz */

    KT_FACT_TIMER_START,    /* OBJECT VALUE: the latest time at which it is due, on the timer's own clock */
    KT_FACT_TIMER_ENTRY,    /* OBJECT [FUNCTION]; [VALUE], that clock's time now, unless it counts jiffies */
    KT_FACT_TIMER_EXIT,     /* OBJECT */
    KT_FACT_LOCK_WAIT,      /* OBJECT [TEXT]; [VALUE], the kernel's flags for the kind of lock */
    KT_FACT_LOCK_TAKEN,     /* OBJECT [RESULT] */
    KT_FACT_LOCK_RELEASE,   /* of one that others wait for: OBJECT */
    KT_FACT_BLOCKED_REASON, /* Android's, as a blocked task is woken: PID FUNCTION; VALUE, set if it was for
                               I/O */

    KT_FACT_MMAP_LOCK_WAIT,  /* a task asks for its mmap_lock */
    KT_FACT_MMAP_LOCK_TAKEN, /* and has it, or has given up */
    KT_FACT_WORK_QUEUE,      /* OBJECT */
    KT_FACT_WORK_START,      /* OBJECT FUNCTION */
    KT_FACT_WORK_END,
    KT_FACT_RECLAIM_START, /* in the task that needs the memory; `label` if it is compaction */
    KT_FACT_RECLAIM_END,
    KT_FACT_PAGE_FAULT, /* in user space */

    KT_FACT_IO_INSERT,   /* a block request: NUMBER, the device; OBJECT, the sector; VALUE, how many; TEXT */
    KT_FACT_IO_ISSUE,    /* the same */
    KT_FACT_IO_COMPLETE, /* the same, and [RESULT] */

    KT_FACT_TIMERLAT,   /* NUMBER DURATION; STATE, which is 0 in the interrupt, 1 in the thread, 2 for user */
    KT_FACT_OSNOISE,    /* in microseconds: DURATION, the longest noise; VALUE, all of it; RESULT, the run */
    KT_FACT_HWLAT,      /* in microseconds: DURATION, the inner gap; VALUE, the outer one */
    KT_FACT_IRQ_NOISE,  /* `irq` tells which kind has just ended: DURATION [ENTRY_TIME NUMBER TEXT] */
    KT_FACT_TASK_NOISE, /* a task has just left the CPU: PID NAME DURATION [ENTRY_TIME] */
    KT_FACT_KIND_COUNT,
};

#define KT_IDLE_EXIT UINT32_MAX
enum { KT_LOCK_SPINS = 1, KT_LOCK_READS = 2, KT_LOCK_WRITES = 4, KT_LOCK_REAL_TIME = 8, KT_LOCK_MUTEX = 32 };

/*
 * Names and TEXT are strings, FRAMES is anything, and the rest are integers. But these may also be strings:
 * STATE, OBJECT, and the FUNCTION of a timer or an NMI. TEXT may also be a string's address. The calls in
 * fact_values.h read either form.
 */
enum kt_role {
    KT_PID, /* the task switched out, woken, forking or renamed */
    KT_NAME,
    KT_PRIORITY,
    KT_STATE,
    KT_OTHER_PID, /* the task switched in, or the child */
    KT_OTHER_NAME,
    KT_OTHER_PRIORITY,
    KT_TARGET_CPU,
    KT_SOURCE_CPU,
    KT_SUCCESS,
    KT_FUNCTION,
    KT_CALLER,
    KT_DEPTH,
    KT_ENTRY_TIME,
    KT_EXIT_TIME,
    KT_RESULT,
    KT_NUMBER,
    KT_OBJECT, /* the address of a timer or a lock */
    KT_VALUE,
    KT_DURATION,
    KT_TEXT,
    KT_FRAMES,
    KT_ROLE_COUNT,
};

enum kt_irq_kind {
    KT_IRQ_HARD,   /* a device's handler */
    KT_IRQ_VECTOR, /* the processor's own, such as local_timer */
    KT_IRQ_IPI,    /* from another CPU */
    KT_IRQ_SOFT,
    KT_IRQ_NMI,
};

struct kt_fact {
    enum kt_fact_kind kind;
    uint8_t irq;             /* an enum kt_irq_kind */
    uint8_t priority_offset; /* added to a priority, gives the kernel's: 0 to 99 real-time, 120 normal */
    const kt_field *fields[KT_ROLE_COUNT]; /* NULL for an optional one that this tracer lacks */
    const char *label;                     /* a vector's or system call's name, if the type's name holds it */

    /*
     * Of a switch or a wake-up whose ids and names are stored as a kernel of the host's byte order does:
     * where each lies, and the size that holds them all. Otherwise that is 0.
     */
    uint16_t offsets[KT_SOURCE_CPU], native_size;

    /*
     * What an event of any kind may carry, or NULL. The stacks are arrays of addresses or of names, innermost
     * first, in common fields with LTTng's names: callstack_kernel and callstack_user. The process is the
     * common field tgid, or LTTng's pid beside tid.
     */
    const kt_field *kernel_stack, *user_stack, *process;
};

/* The kernel's room for a task's name, which ends in a NUL. */
#define KT_STORED_NAME_SIZE 16

#define KT_VERSION_NUMBER(major, minor, patch) \
    ((uint32_t)(major) << 20 | (uint32_t)(minor) << 10 | (uint32_t)(patch))
/* Of text that starts like "6.12.3". 0 if it does not. */
uint32_t kt_version_number(struct kt_span text);

/* Sets `type->fact` from its name and fields, unless its dialect has done so. */
void kt_fact_recognise(kt_type *type);
/* The kind that a type of this name has if its fields are as expected. Needs no loading. */
enum kt_fact_kind kt_fact_expected(const kt_type *type);

/* The type that a user means by a name from the tracer's text, if a trace has no type of that name; or NULL.
 */
const char *kt_fact_alias(struct kt_span name);

static inline bool kt_fact_names_tasks(enum kt_fact_kind kind)
{
    return kind >= KT_FACT_SWITCH && kind <= KT_FACT_RENAME;
}

static inline bool kt_fact_is_call(enum kt_fact_kind kind)
{
    return kind >= KT_FACT_CALL && kind <= KT_FACT_EXIT;
}

#endif

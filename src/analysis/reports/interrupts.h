/* Pairs each interrupt's entry with its exit, on each CPU. */
#ifndef KT_ANALYSIS_REPORTS_INTERRUPTS_H
#define KT_ANALYSIS_REPORTS_INTERRUPTS_H

#include "analysis/provider.h"
#include "timeline/pass.h"

#define KT_INTERRUPT_DEPTH 8
#define KT_INTERRUPT_NAME_SIZE 64

struct kt_interrupt {
    const struct kt_stream *stream;
    int64_t start, end;
    int64_t elsewhere; /* the part spent in other interrupts, or preempted */
    int64_t number;    /* or -1 */
    int64_t result;    /* of a device's handler: 0 if it was not that device's; else -1 */
    enum kt_irq_kind kind;
    enum kt_outcome outcome; /* `end` is known only if it is KT_TIMED */
    int32_t pid;             /* the task that it came upon */
    const char *task;
    struct kt_span name;

    /* The tracker's own. */
    char name_bytes[KT_INTERRUPT_NAME_SIZE];
    const char *label;
    int64_t preempted_at;
    int32_t owner;
    bool is_preempted;
    uint8_t marks;
};

/* Set `take` and `data`, and zero the rest. */
struct kt_interrupts {
    /* Gets each chosen interrupt once its outcome is known. */
    kt_error *(*take)(const struct kt_interrupt *interrupt, void *data);
    void *data;

    struct kt_pass pass;
    struct kt_interrupt_stack **stacks; /* for each stream */
    struct kt_buffer name;
    bool saw_any, has_ended;
};

/* Then start the pass. Close them after an error too. */
kt_error *kt_interrupts_open(struct kt_interrupts *interrupts, kt_trace *trace, const struct kt_query *query);
/* Reads a block of events, or sets `has_ended`. */
kt_error *kt_interrupts_step(struct kt_interrupts *interrupts);
void kt_interrupts_close(struct kt_interrupts *interrupts);

static inline int64_t kt_interrupt_self_time(const struct kt_interrupt *interrupt)
{
    return KT_MAX(0, interrupt->end - interrupt->start - interrupt->elsewhere);
}

extern const struct kt_provider kt_interrupts_provider; /* interrupt_rows.c */
extern const struct kt_analysis kt_irq_analysis;        /* irq.c */

#endif

/*
 * An event reduced to the values that the timeline needs. The thread that decoded the chunk makes these while
 * the payloads are in its cache, with all names looked up, so that only 48 bytes pass to the thread that
 * merges them, and the chunk's memory is free for the next one at once.
 */
#ifndef KT_TIMELINE_EVENT_H
#define KT_TIMELINE_EVENT_H

#include "base/intern.h"
#include "timeline/timeline.h"

#include <locale.h>

#define KT_SOFTIRQ_COUNT 16

/* Beside the kinds of fact. KT_FACT_NONE is a gap. */
enum {
    KT_EVENT_PROCESS = KT_FACT_KIND_COUNT, /* its task belongs to the process in `number` */
    KT_EVENT_WHOLE,                        /* one of the user's pair, which is read from its chunk later */
    KT_EVENT_OTHER,                        /* only its marks matter, to a stack that may follow */
    KT_EVENT_KIND_COUNT,
};
_Static_assert(KT_EVENT_KIND_COUNT <= 64, "a set of kinds fits a word");

/* In `detail`, of a wake-up or a fork. */
enum { KT_HAS_TARGET_CPU = 1, KT_IS_FIRST_WAKEUP = 2, KT_IS_THREAD = 4, KT_IS_PROCESS = 8 };
/* Of a function's entry or exit. */
enum { KT_HAS_DEPTH = 1, KT_HAS_TOTAL = 2 };

struct kt_marker_text {
    struct kt_span name, track;
};

struct kt_timeline_event {
    int64_t time;
    uint32_t stream; /* of the trace */
    uint8_t kind, marks;
    uint8_t detail; /* the state in which a switch leaves a task; the kind of interrupt, sample or marker;
                       flags */
    char context;   /* as in struct kt_waker, where that is needed */
    int32_t pid;    /* of the task that it happened in; for a new program, the pid that it had before */
    int32_t number; /* of an interrupt or a system call; a priority; a depth; a marker's process */
    union {
        /* The scheduler's. Names are lasting copies, and empty if the event does not tell. */
        struct {
            int32_t other_pid; /* switched in, woken, moved, born or renamed */
            union {
                int32_t other_priority;
                int32_t target_cpu;
            };
            const char *other_name;
            union {
                const char *name;   /* of the task that a switch leaves */
                int32_t source_cpu; /* of a migration */
                uint32_t value;     /* the idle state, or the frequency */
            };
        };
        struct {
            union {
                int64_t result; /* or a duration, a time, or a marker's cookie */
                double real;
            };
            uint64_t object;
            /* An interned name or function, or in the chunk's arena, a marker's text or a stack's frames. */
            const void *what;
        };
    };
};

/* Those that have an `other_pid`. */
#define KT_NAMING_FACTS                                                                                      \
    (KT_FACT_BIT(KT_FACT_SWITCH) | KT_WAKEUP_FACTS | KT_FACT_BIT(KT_FACT_FORK) | KT_FACT_BIT(KT_FACT_EXEC) | \
     KT_FACT_BIT(KT_FACT_RENAME) | KT_FACT_BIT(KT_FACT_MIGRATE) | KT_FACT_BIT(KT_FACT_INHERIT))

/* What the parser leaves in a job's `hook_data`: an event for each entry, and what the survey needs. */
struct kt_parsed_chunk {
    uint64_t facts;
    const uint32_t *classes; /* for each buffer of a source that has several; else NULL */
    const struct kt_stream_run *steps_back;
    size_t step_count;
    struct kt_timeline_event events[];
};

/* One thread's. */
struct kt_parser_cache;

struct kt_parser {
    const struct kt_subject *subject;
    uint64_t kinds;      /* a bit for each that is wanted */
    bool reads_contexts; /* whether wake-ups came from interrupts */
    bool *types;         /* of the trace: those that have such events */
    locale_t numbers;    /* the program's own may have a decimal comma */
    struct kt_interner interner;
    struct kt_parser_cache **caches;
};

/* Free it after an error too. */
kt_error *kt_parser_init(struct kt_parser *parser, const struct kt_subject *subject, uint64_t kinds);
void kt_parser_free(struct kt_parser *parser);
/* Replaces the job's entries with one for each of its timeline events. */
kt_error *kt_parse_chunk(struct kt_parser *parser, struct kt_chunk_job *job, struct kt_worker *worker);

/* These give lasting copies, or NULL if memory ran out. */
const char *kt_intern_task_name(const struct kt_parser *parser, struct kt_span name);
const void *kt_parser_intern(struct kt_parser *parser, unsigned worker, struct kt_span bytes);

/* functions.c */
const struct kt_function *kt_function_named(struct kt_interner *interner, struct kt_span name,
                                            bool is_interrupt);

#endif

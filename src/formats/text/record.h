/*
 * An event's payload: a head, then what is stored for events of its kind, then its own text as it was. All
 * other fields are read from that text when they are asked for. The exit of a leaf in a function graph has no
 * text.
 */
#ifndef KT_TEXT_RECORD_H
#define KT_TEXT_RECORD_H

#include "base/text/digits.h"
#include "model/source.h"

struct kt_text_head {
    char task[16];
    int32_t pid, tgid;
    char flags[KT_FLAGS_MAX]; /* padded with NULs */
    uint64_t line; /* where it starts in the input, which tells it from every other event of its kind */
};

/* Switches and wake-ups, which every pass reads for their names. A wake-up has only the first task. */
struct kt_stored_tasks {
    struct kt_stored_task {
        char name[16];
        int32_t pid, priority;
    } tasks[2];
    int64_t state;
    int32_t target_cpu, success;
};

/* A function's entry or exit, which one line does not always tell in full. */
struct kt_stored_call {
    uint64_t function, entry_time, exit_time, result;
    int32_t depth;
    uint32_t has_result;
};

/* A member at a time. To read many at once that were just written one by one would stall the processor. */
#define KT_STORE_MEMBER(to, from, member) \
    memcpy((to) + offsetof(__typeof__(from), member), &(from).member, sizeof((from).member))

/* With the task of `head`. `flags` has the first character lowest. */
KT_HOT_INLINE void kt_store_head(char *to, const struct kt_text_head *head, uint64_t flags, uint64_t line)
{
    memcpy(to, head, offsetof(struct kt_text_head, flags));
    kt_store_characters(to + offsetof(struct kt_text_head, flags), flags);
    memcpy(to + offsetof(struct kt_text_head, line), &line, sizeof(line));
}

enum kt_stored { KT_STORES_NOTHING, KT_STORES_WAKE, KT_STORES_SWITCH, KT_STORES_ENTRY, KT_STORES_EXIT };

static inline size_t kt_text_offset(enum kt_stored stored)
{
    return sizeof(struct kt_text_head) + (stored == KT_STORES_NOTHING ? 0
                                          : stored < KT_STORES_ENTRY  ? sizeof(struct kt_stored_tasks)
                                                                      : sizeof(struct kt_stored_call));
}

#endif

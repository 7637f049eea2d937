/*
 * What a recording left out on purpose. Unlike lost events it leaves no gap, so a reader that took the buffer
 * for the whole machine would see a task wait while it ran on a CPU, or between tasks, that nobody recorded.
 */
#ifndef KT_MODEL_SCOPE_H
#define KT_MODEL_SCOPE_H

#include "base/buffer.h"
#include "base/error.h"

enum kt_task_scope {
    KT_ALL_TASKS,
    /* As ftrace's pid filter: what happened in the chosen tasks, and every switch or wake-up that names one.
     */
    KT_CHOSEN_TASKS,
    /* As perf's events of a task: only what happened in the chosen tasks, so not their wake-ups by others. */
    KT_INSIDE_CHOSEN_TASKS,
};

typedef KT_VECTOR(int32_t) kt_scope_list;

/* Of one buffer. Zeroed, nothing is known to be left out. */
struct kt_scope {
    bool lacks_cpus;    /* the machine has CPUs that were not recorded */
    kt_scope_list cpus; /* then, those that were */
    enum kt_task_scope tasks;
    kt_scope_list pids;    /* the chosen tasks, as far as they are known */
    bool follows_children; /* and those that they fork */
    bool filters_events;   /* events of a recorded type were dropped for the values of their fields */
};

void kt_scope_free(struct kt_scope *scope);
/* Replaces `to`. */
kt_error *kt_scope_copy(struct kt_scope *to, const struct kt_scope *from);

static inline bool kt_scope_is_whole(const struct kt_scope *scope)
{
    return !scope->lacks_cpus && scope->tasks == KT_ALL_TASKS && !scope->filters_events;
}

bool kt_scope_equal(const struct kt_scope *a, const struct kt_scope *b);

/*
 * The form in which files store it: words on one line, as in "cpus=0,2 tasks=chosen pids=7,8 children=1
 * filtered=1". A whole scope has none. Stored files depend on it, so words may be added but never changed.
 */
void kt_put_scope(struct kt_buffer *out, const struct kt_scope *scope);
/* Replaces `scope`, and skips the words that it does not know. After an error the scope is as it was. */
kt_error *kt_scope_parse(struct kt_span text, struct kt_scope *scope);

/*
 * Where a source lies in a longer recording. The next piece follows on from it if that starts at its end or
 * before. For a series these are times; where only the pieces' order is known, they come from their numbers.
 */
struct kt_piece_place;

void kt_put_piece_place(struct kt_buffer *out, const struct kt_piece_place *place);
/* Of that text. Anything else gives a place in no recording. */
struct kt_piece_place kt_piece_place_parse(struct kt_span text);
/* `follows` is whether nothing was left out since the piece with the number before. */
struct kt_piece_place kt_numbered_piece(uint64_t of, uint64_t number, bool follows);
/* For a result of `convert` from before it noted places: by a name such as piece-0003.dat. */
struct kt_piece_place kt_piece_place_by_name(const char *path);

#endif

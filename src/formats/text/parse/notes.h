/*
 * What a survey's walk finds in one block. Each thread fills these on its own, with no knowledge of the
 * blocks before; survey.c then adds them up in order, at a cost that follows the tasks in a block and not its
 * lines.
 */
#ifndef KT_TEXT_PARSE_NOTES_H
#define KT_TEXT_PARSE_NOTES_H

#include "formats/text/survey/catalogue.h"

#define KT_TEXT_HEADER_LIMIT (8 * KT_KIB)

/* A block's lines of one task, under one name, on one stream. */
struct kt_task_run {
    uint64_t events;
    int64_t first, last; /* INT64_MAX and INT64_MIN if its lines have no times */
    uint32_t last_at;    /* in the block */
    int32_t pid, tgid;
    uint16_t stream;
    bool is_from_switch; /* it has no lines, and only tells the name that a switch gave the task */
    char name[KT_TASK_NAME_SIZE];
};

struct kt_block_gap {
    struct kt_gap gap;
    uint16_t stream;
};

struct kt_block_notes {
    uint32_t number; /* of the block, plus one */
    struct kt_text_totals totals;
    uint64_t lines;
    int64_t latest; /* INT64_MIN if it has no times */
    bool steps_back;
    uint64_t calls[2];               /* entries and exits */
    struct kt_kind_traits traits[2]; /* of those */
    struct kt_buffer header;
    KT_VECTOR(struct kt_task_run) runs;
    KT_VECTOR(struct kt_block_gap) gaps;
    uint32_t recent_runs[64]; /* by pid and stream, plus one */
};

KT_HOT_INLINE void kt_note_time(struct kt_block_notes *notes, struct kt_task_run *run, int64_t time)
{
    notes->steps_back |= time < notes->latest;
    notes->latest = KT_MAX(notes->latest, time);
    run->first = KT_MIN(run->first, time);
    run->last = KT_MAX(run->last, time);
}

#endif

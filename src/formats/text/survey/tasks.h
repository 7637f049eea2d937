/* A survey's counts and names of tasks, in 16 bytes for each, since a build's trace can have a million. */
#ifndef KT_TEXT_SURVEY_TASKS_H
#define KT_TEXT_SURVEY_TASKS_H

#include "base/pid_table.h"
#include "formats/text/parse/notes.h"

/* A zeroed struct is empty. */
struct kt_surveyed_tasks {
    struct kt_pid_table tasks;
    size_t count;
    struct kt_map processes;       /* by pid */
    struct kt_text_map numbers;    /* of names, from 1 */
    KT_VECTOR(const char *) names; /* by number, less one */
    bool names_vary;               /* the lines of some task give it several */
};

/* Counts a block's runs, but those of no known task. It may reorder them. */
kt_error *kt_tasks_add_runs(struct kt_surveyed_tasks *tasks, struct kt_block_notes *notes);
kt_error *kt_tasks_add_events(struct kt_surveyed_tasks *tasks, int32_t pid, uint64_t events);
void kt_tasks_write(const struct kt_surveyed_tasks *tasks, struct kt_buffer *out);
void kt_tasks_free(struct kt_surveyed_tasks *tasks);

/* With more tasks than this, their names are not listed, and each event gives its own. */
#define KT_LISTED_TASK_LIMIT 65536

/* These read what was written, which is `text->tasks`. */
kt_error *kt_tasks_save_names(const struct kt_text_file *text);
kt_error *kt_tasks_count(const struct kt_text_file *text, struct kt_tally *tally);

#endif

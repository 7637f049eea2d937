/* Which of a source's symbols, printk formats, prototypes and task names some of its events need in order to
 * print. */
#ifndef KT_TRACEDAT_WRITER_NEEDS_H
#define KT_TRACEDAT_WRITER_NEEDS_H

#include "formats/ftrace/ftrace.h"

struct kt_dat_needs;

/* With `all`, every one is needed, and no event has to be noted. */
kt_error *kt_dat_needs_create(struct kt_source *source, bool all, struct kt_dat_needs **needs);
void kt_dat_needs_free(struct kt_dat_needs *needs);
kt_error *kt_dat_needs_note(struct kt_dat_needs *needs, const kt_event *event);
kt_error *kt_dat_needs_note_address(struct kt_dat_needs *needs, uint64_t address);

/* For an event whose type has `arguments`, also with `all`. */
kt_error *kt_dat_needs_note_call(struct kt_dat_needs *needs, const kt_event *event);
/* Its pointers are to a struct kt_prototype each. NULL if the result needs no BTF. */
const struct kt_map *kt_dat_needed_prototypes(const struct kt_dat_needs *needs);

/* Fills the empty `text`. One that is damaged is reported, and the events can do without it. */
kt_error *kt_dat_fetch_table(struct kt_ftrace *ftrace, enum kt_ftrace_text which, bool as_saved,
                             struct kt_buffer *text);
/* Appends its lines. */
kt_error *kt_dat_put_whole_table(struct kt_ftrace *ftrace, enum kt_ftrace_text which, bool as_saved,
                                 struct kt_buffer *out);

/* Each appends the lines of that file of the kernel's. */
kt_error *kt_dat_put_needed_symbols(struct kt_dat_needs *needs, struct kt_buffer *out);
kt_error *kt_dat_put_needed_strings(struct kt_dat_needs *needs, struct kt_buffer *out);
void kt_dat_put_needed_tasks(struct kt_dat_needs *needs, struct kt_buffer *out);
/* The processes, policies and cgroups of those tasks, in the times of the result. */
kt_error *kt_dat_copy_needed_details(const struct kt_dat_needs *needs, struct kt_task_names *to);

#endif

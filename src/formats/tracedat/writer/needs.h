/* Which of a source's symbols, printk formats and task names some of its events need in order to print. */
#ifndef KT_TRACEDAT_WRITER_NEEDS_H
#define KT_TRACEDAT_WRITER_NEEDS_H

#include "formats/ftrace/ftrace.h"

struct kt_dat_needs;

/* With `all`, every one is needed, and no event has to be noted. */
kt_error *kt_dat_needs_create(struct kt_source *source, bool all, struct kt_dat_needs **needs);
void kt_dat_needs_free(struct kt_dat_needs *needs);
kt_error *kt_dat_needs_note(struct kt_dat_needs *needs, const kt_event *event);

/* Each appends the lines of that file of the kernel's. */
kt_error *kt_dat_put_needed_symbols(struct kt_dat_needs *needs, struct kt_buffer *out);
kt_error *kt_dat_put_needed_strings(struct kt_dat_needs *needs, struct kt_buffer *out);
void kt_dat_put_needed_tasks(struct kt_dat_needs *needs, struct kt_buffer *out);
/* The processes, policies and cgroups of those tasks, in the times of the result. */
kt_error *kt_dat_copy_needed_details(const struct kt_dat_needs *needs, struct kt_task_names *to);

#endif

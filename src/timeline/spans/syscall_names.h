/* The names of system calls and of their errors. */
#ifndef KT_TIMELINE_SPANS_SYSCALL_NAMES_H
#define KT_TIMELINE_SPANS_SYSCALL_NAMES_H

#include "base/buffer.h"

/* Stands for the numbering of an architecture, as uname names it. 0 if it is not known. */
uint32_t kt_syscall_numbering(const char *architecture);
/* "syscall_N" where the name is not known. */
void kt_put_syscall_name(struct kt_buffer *out, uint32_t numbering, int64_t number);
/* As "ENOENT"; NULL if it is not known. */
const char *kt_errno_name(uint32_t numbering, int64_t number);

#endif

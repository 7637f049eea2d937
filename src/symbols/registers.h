/* A thread's registers as perf's samples hold them, for whoever reads such samples: from a file, or from the
 * kernel. */
#ifndef KT_SYMBOLS_REGISTERS_H
#define KT_SYMBOLS_REGISTERS_H

#include "symbols/unwind.h"

struct kt_sampled_registers {
    const char *architecture; /* as `uname -m` prints it */
    unsigned word_size;       /* the task's */
    bool big_endian;
    uint64_t mask;         /* sample_regs_user */
    struct kt_span values; /* 8 bytes for each bit of the mask */
};

/* The sample_regs_user to ask a kernel for; 0 if its tasks cannot be unwound. */
uint64_t kt_registers_to_sample(const char *architecture);
/* Fills all of the state but the stack. False if such a task cannot be unwound. */
bool kt_thread_state_of(const struct kt_sampled_registers *sampled, struct kt_thread_state *state);

#endif

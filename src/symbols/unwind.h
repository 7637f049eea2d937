/*
 * Finds a thread's callers from its registers and a copy of the top of its stack, by the call-frame
 * information in the binaries. libdw reads that. Its own unwinder is not used, as it holds a process's
 * mappings for all time and serves one thread: here each thread remembers the rule for each address, and
 * nearly never locks.
 */
#ifndef KT_SYMBOLS_UNWIND_H
#define KT_SYMBOLS_UNWIND_H

#include "model/scratch.h"
#include "symbols/mappings.h"

#define KT_UNWIND_REGISTERS 32

/* Registers have DWARF's numbers for the architecture. */
struct kt_thread_state {
    uint64_t pc, registers[KT_UNWIND_REGISTERS];
    uint32_t known;        /* a bit for each register */
    struct kt_span stack;  /* from the stack pointer up */
    uint8_t stack_pointer; /* its number */
    uint8_t frame_pointer; /* likewise, where it points at the caller's and then a return address; else 0 */
    uint8_t word_size;
    bool big_endian;
    uint64_t address_mask; /* takes a signature off a return address */
};

/* Gives the addresses, innermost first, and returns their count. It ends where the evidence does. */
size_t kt_unwind(const struct kt_mappings *mappings, int32_t process, int64_t time,
                 const struct kt_thread_state *state, struct kt_scratch *scratch, uint64_t *frames,
                 size_t limit);

#endif

/*
 * Names for user-space code in a trace.dat. An address there means one thing in each process and at each
 * time, but the file has one table of symbols, the kernel's. So each function that a stack names is given an
 * address of its own, where no kernel has any, and a line in that table with its binary as the module. Stacks
 * hold those addresses. Every reader of the table then has the names, trace-cmd included, and a cut keeps
 * those it needs.
 */
#ifndef KT_TRACEDAT_WRITER_USER_SYMBOLS_H
#define KT_TRACEDAT_WRITER_USER_SYMBOLS_H

#include "base/text_map.h"
#include "model/source.h"

struct kt_user_symbols {
    struct kt_buffer lines; /* as in /proc/kallsyms; they are only ever added to */
    unsigned long_size;
    uint64_t next, end; /* of the addresses that are free */
    struct kt_text_map addresses;
    struct kt_buffer key;
};

/* With 64 bits, the `seed` chooses among a million ranges, so that two recordings can be merged into one
 * file. */
void kt_user_symbols_init(struct kt_user_symbols *symbols, unsigned long_size, uint64_t seed);
void kt_user_symbols_free(struct kt_user_symbols *symbols);

/*
 * The address that stands for `symbol->offset` in that function, which may be just past its end. `module` is
 * the binary's path. With no name, the offset is that in the binary; with no module either, it is the address
 * itself. Gives 0 once the table is full.
 */
kt_error *kt_user_symbols_address(struct kt_user_symbols *symbols, const struct kt_symbol *symbol,
                                  uint64_t *address);

#endif

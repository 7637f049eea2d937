/* The kernel's symbol table, from the text of /proc/kallsyms. */
#ifndef KT_FTRACE_SYMBOLS_H
#define KT_FTRACE_SYMBOLS_H

#include "model/source.h"

struct kt_symbol_line {
    uint64_t address;
    const char *rest; /* the kind letter, a space, the name and perhaps a module */
};

struct kt_symbols {
    struct kt_span text;
    KT_VECTOR(struct kt_symbol_line) lines; /* by address, then in the file's order */
    /* Older kernels take all of a module's symbols to end with its code, so its data has a negative size. */
    bool modules_end_with_code;
    uint64_t code_start, image_start, interrupt_start, interrupt_end; /* 0 if not listed */
};

/* `text` must outlive the table. False if memory ran out. */
bool kt_symbols_parse(struct kt_symbols *symbols, struct kt_span text);
bool kt_symbols_find(const struct kt_symbols *symbols, uint64_t address, struct kt_symbol *symbol);
/* The place of the first line above the address. */
size_t kt_symbols_after(const struct kt_symbols *symbols, uint64_t address);
void kt_symbols_free(struct kt_symbols *symbols);

static inline bool kt_symbol_is_code(const struct kt_symbol_line *line)
{
    return (line->rest[0] | 0x20) == 't' || (line->rest[0] | 0x20) == 'w';
}

#endif

/*
 * Text has functions' names where the binary events have addresses. Each name gets a stand-in address, which
 * no real code can have: its hash, or if another name has that already, the next that is free. Any thread may
 * add and look up, with no lock.
 */
#ifndef KT_TEXT_SYMBOLS_H
#define KT_TEXT_SYMBOLS_H

#include "base/buffer.h"
#include "base/reader.h"

#include <stdatomic.h>

#define KT_SYMBOL_BUCKET_BITS 14

/* A zeroed struct is empty. */
struct kt_text_symbols {
    _Atomic(struct kt_text_symbol *) buckets[1 << KT_SYMBOL_BUCKET_BITS];
    atomic_bool *lacked_memory; /* set when a name could not be kept */
};

/* 0 for no name, and the number itself for one in hex. */
uint64_t kt_text_symbol_address(struct kt_text_symbols *symbols, struct kt_span name);
/* Its data is NULL if the address has none. */
struct kt_span kt_text_symbol_name(struct kt_text_symbols *symbols, uint64_t address);
/* So that a later run gives each name the same address. The second is false if memory ran out. */
void kt_text_symbols_put(struct kt_text_symbols *symbols, struct kt_buffer *out);
bool kt_text_symbols_read(struct kt_text_symbols *symbols, struct kt_reader *reader);
void kt_text_symbols_free(struct kt_text_symbols *symbols);

#endif

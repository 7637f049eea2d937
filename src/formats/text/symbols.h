/*
 * Text has functions' names where the binary events have addresses. Each name gets a stand-in address, its
 * hash, which is the same in every run. Any thread may add and look up, with no lock.
 */
#ifndef KT_TEXT_SYMBOLS_H
#define KT_TEXT_SYMBOLS_H

#include "base/buffer.h"

#include <stdatomic.h>

#define KT_SYMBOL_BUCKET_BITS 14

/* A zeroed struct is empty. */
struct kt_text_symbols {
    _Atomic(struct kt_text_symbol *) buckets[1 << KT_SYMBOL_BUCKET_BITS];
};

/* 0 for no name, and the number itself for one in hex. If memory ran out, the address will have no name. */
uint64_t kt_text_symbol_address(struct kt_text_symbols *symbols, struct kt_span name);
/* Its data is NULL if the address has none. */
struct kt_span kt_text_symbol_name(struct kt_text_symbols *symbols, uint64_t address);
/* Each name, with a NUL after it. */
void kt_text_symbols_put(struct kt_text_symbols *symbols, struct kt_buffer *out);
void kt_text_symbols_free(struct kt_text_symbols *symbols);

#endif

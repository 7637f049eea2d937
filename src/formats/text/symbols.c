#include "formats/text/symbols.h"

#include "formats/text/parse/consume.h"

#define NAME_LIMIT 512

struct kt_text_symbol {
    struct kt_text_symbol *next;
    uint64_t address;
    size_t size;
    char name[];
};

static _Atomic(struct kt_text_symbol *) *bucket_of(struct kt_text_symbols *symbols, uint64_t address)
{
    return &symbols->buckets[kt_hash64(address) >> (64 - KT_SYMBOL_BUCKET_BITS)];
}

struct kt_span kt_text_symbol_name(struct kt_text_symbols *symbols, uint64_t address)
{
    const struct kt_text_symbol *symbol = atomic_load(bucket_of(symbols, address));
    while (symbol && symbol->address != address)
        symbol = symbol->next;
    return symbol ? (struct kt_span){symbol->name, symbol->size} : (struct kt_span){0};
}

static uint64_t hash_of(struct kt_span name)
{
    uint64_t hash = name.size;
    if (name.size < 8)
        return kt_hash_span(hash, name);
    for (size_t at = 0; at + 8 < name.size; at += 8)
        hash = kt_hash_more(hash, kt_load64(name.data + at, false));
    return kt_hash_more(kt_hash_more(hash, kt_load64(name.data + name.size - 8, false)), 0);
}

uint64_t kt_text_symbol_address(struct kt_text_symbols *symbols, struct kt_span name)
{
    struct kt_span digits = name;
    uint64_t address = 0;
    if (!name.size || kt_span_is(name, "0") ||
        (kt_consume(&digits, "0x") && kt_span_parse_digits(&digits, 16, &address) && !digits.size))
        return address;
    name.size = KT_MIN(name.size, NAME_LIMIT);
    address = hash_of(name);
    if (kt_text_symbol_name(symbols, address).data)
        return address;
    struct kt_text_symbol *symbol = malloc(sizeof(*symbol) + name.size);
    if (!symbol)
        return address;
    /* Two threads may both add a name, which does no harm. */
    _Atomic(struct kt_text_symbol *) *bucket = bucket_of(symbols, address);
    *symbol = (struct kt_text_symbol){atomic_load(bucket), address, name.size};
    memcpy(symbol->name, name.data, name.size);
    while (!atomic_compare_exchange_weak(bucket, &symbol->next, symbol))
        continue;
    return address;
}

void kt_text_symbols_put(struct kt_text_symbols *symbols, struct kt_buffer *out)
{
    for (size_t i = 0; i < KT_COUNT(symbols->buckets); i++) {
        for (const struct kt_text_symbol *symbol = symbols->buckets[i]; symbol; symbol = symbol->next) {
            kt_put(out, symbol->name, strnlen(symbol->name, symbol->size));
            kt_put_char(out, '\0');
        }
    }
}

void kt_text_symbols_free(struct kt_text_symbols *symbols)
{
    for (size_t i = 0; i < KT_COUNT(symbols->buckets); i++) {
        for (struct kt_text_symbol *symbol = symbols->buckets[i], *next; symbol; symbol = next) {
            next = symbol->next;
            free(symbol);
        }
    }
}

#include "formats/text/symbols.h"

#include "base/writer.h"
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

/* Its top bits are 010, as those of no address are. */
KT_HOT_INLINE uint64_t hash_of(struct kt_span name)
{
    uint64_t hash = name.size;
    if (name.size < 8) {
        for (size_t at = 0; at < name.size; at++)
            hash = hash << 8 | (uint8_t)name.data[at];
    } else {
        for (size_t at = 0; at + 8 < name.size; at += 8)
            hash = kt_hash_more(hash, kt_load64(name.data + at, false));
        hash = kt_hash_more(hash, kt_load64(name.data + name.size - 8, false));
    }
    return kt_hash_more(hash, 0) >> 4 | (uint64_t)1 << 62;
}

/* The symbol at that address, which is a new one for `name` if there was none. NULL if memory ran out. */
KT_HOT_INLINE const struct kt_text_symbol *claim(struct kt_text_symbols *symbols, uint64_t address,
                                                 struct kt_span name)
{
    _Atomic(struct kt_text_symbol *) *bucket = bucket_of(symbols, address);
    for (struct kt_text_symbol *first = atomic_load(bucket);;) {
        for (const struct kt_text_symbol *symbol = first; symbol; symbol = symbol->next)
            if (KT_LIKELY(symbol->address == address))
                return symbol;
        struct kt_text_symbol *made = malloc(sizeof(*made) + name.size);
        if (!made)
            return NULL;
        *made = (struct kt_text_symbol){first, address, name.size};
        memcpy(made->name, name.data, name.size);
        if (atomic_compare_exchange_strong(bucket, &first, made))
            return made;
        free(made);
    }
}

uint64_t kt_text_symbol_address(struct kt_text_symbols *symbols, struct kt_span name)
{
    struct kt_span digits = name;
    uint64_t address = 0;
    if (!name.size || kt_span_is(name, "0") ||
        (kt_consume(&digits, "0x") && kt_span_parse_digits(&digits, 16, &address) && !digits.size))
        return address;
    name.size = KT_MIN(name.size, NAME_LIMIT);
    const struct kt_text_symbol *symbol;
    for (address = hash_of(name); (symbol = claim(symbols, address, name)); address++)
        if (KT_LIKELY(kt_span_equal((struct kt_span){symbol->name, symbol->size}, name)))
            return address;
    *symbols->lacked_memory = true;
    return 0;
}

void kt_text_symbols_put(struct kt_text_symbols *symbols, struct kt_buffer *out)
{
    for (size_t i = 0; i < KT_COUNT(symbols->buckets); i++) {
        for (const struct kt_text_symbol *symbol = symbols->buckets[i]; symbol; symbol = symbol->next) {
            kt_put_binary(out, symbol->size, 2, KT_HOST_BIG_ENDIAN);
            kt_put_binary(out, symbol->address, 8, KT_HOST_BIG_ENDIAN);
            kt_put(out, symbol->name, symbol->size);
        }
    }
    kt_put_binary(out, 0, 2, KT_HOST_BIG_ENDIAN);
}

bool kt_text_symbols_read(struct kt_text_symbols *symbols, struct kt_reader *reader)
{
    for (uint64_t size; (size = kt_read_number(reader, 2));) {
        uint64_t address = kt_read_number(reader, 8);
        if (!claim(symbols, address, kt_read_span(reader, size)))
            return false;
    }
    return !*symbols->lacked_memory;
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

#include "formats/tracedat/writer/user_symbols.h"

#include "base/text/digits.h"

#include <inttypes.h>

#define LINES_LIMIT (32 * KT_MIB)
#define NAME_LIMIT 4096
/* A reader takes a symbol that no other of its module follows to be shorter than twice this. */
#define LONG_FUNCTION (128 * KT_KIB)
#define RANGE_BITS 36

void kt_user_symbols_init(struct kt_user_symbols *symbols, unsigned long_size, uint64_t seed)
{
    uint64_t start = (uint64_t)0xa0 << 56 | kt_hash64(seed) >> 44 << RANGE_BITS;
    *symbols =
        (struct kt_user_symbols){.long_size = long_size,
                                 .next = long_size == 8 ? start : 0x10000000,
                                 .end = long_size == 8 ? start + ((uint64_t)1 << RANGE_BITS) : 0x3f000000};
}

void kt_user_symbols_free(struct kt_user_symbols *symbols)
{
    kt_buffer_free(&symbols->lines);
    kt_buffer_free(&symbols->key);
    kt_text_map_free(&symbols->addresses);
}

/* A binary chooses its own names, and must not be able to end a line of the table, or a part of one. */
static void put_plain(struct kt_buffer *out, struct kt_span text, const char *forbidden)
{
    for (size_t i = 0; i < KT_MIN(text.size, NAME_LIMIT); i++) {
        uint8_t c = (uint8_t)text.data[i];
        kt_put_char(out, (char)(c < ' ' || c == 0x7f || strchr(forbidden, c) ? '_' : c));
    }
}

static struct kt_span short_name_of(struct kt_span path)
{
    const char *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    struct kt_span name =
        kt_span_from(path, slash ? (size_t)(slash + 1 - path.data) : kt_span_starts(path, "["));
    return kt_span_cut(&name, ']');
}

static void put_line(struct kt_user_symbols *symbols, uint64_t address, struct kt_span rest)
{
    kt_put_format(&symbols->lines, "%0*" PRIx64 " t %.*s\n", 2 * (int)symbols->long_size, address,
                  (int)rest.size, rest.data);
}

kt_error *kt_user_symbols_address(struct kt_user_symbols *symbols, const struct kt_symbol *symbol,
                                  uint64_t *address)
{
    struct kt_buffer *key = &symbols->key;
    struct kt_span module = short_name_of(symbol->module);
    uint64_t size = symbol->name.size ? KT_MAX(symbol->size, symbol->offset) : 0;
    key->size = 0;
    /* In the kernel's table, a name that starts so marks an instruction set. */
    kt_put(key, "_", kt_span_starts(symbol->name, "$"));
    put_plain(key, symbol->name.size ? symbol->name : module, "");
    if (!symbol->name.size) {
        kt_put_text(key, module.size ? "+0x" : "0x");
        kt_put_hex(key, symbol->offset, 1);
    }
    kt_put_text(key, "\t[");
    put_plain(key, module.size ? module : kt_span_of("unknown"), " [");
    kt_put_char(key, ']');
    KT_NEED(!key->failed);
    struct kt_span line = kt_buffer_since(key, 0);
    struct kt_text_entry *entry = kt_text_map_find(&symbols->addresses, size, line);
    *address = 0;
    if (!entry && (symbols->lines.size > LINES_LIMIT || size >= (symbols->end - symbols->next) / 2))
        return NULL;
    if (!entry) {
        KT_NEED(entry = kt_text_map_insert(&symbols->addresses, size, line));
        entry->number = symbols->next;
        put_line(symbols, entry->number, line);
        if (size >= LONG_FUNCTION)
            put_line(symbols, entry->number + size + 1, line);
        symbols->next += size + 2;
        KT_NEED(!symbols->lines.failed);
    }
    *address = entry->number + (symbol->name.size ? symbol->offset : 0);
    return NULL;
}

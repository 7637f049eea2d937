#include "formats/ftrace/symbols.h"

/* Where nothing says how far a symbol reaches, it ends with its page, and is no longer than this. */
#define PAGE 4096
#define LONGEST_FUNCTION (256 * KT_KIB)

static int compare_lines(const void *a, const void *b)
{
    const struct kt_symbol_line *x = a, *y = b;
    return x->address != y->address ? KT_COMPARE(x->address, y->address) : KT_COMPARE(x->rest, y->rest);
}

/* The kernel proper is in order already, so only what follows it is sorted, and then merged in. */
static bool sort_lines(struct kt_symbols *symbols)
{
    struct kt_symbol_line *lines = symbols->lines.items;
    size_t count = symbols->lines.count, sorted = 1;
    while (sorted < count && lines[sorted - 1].address <= lines[sorted].address)
        sorted++;
    if (sorted >= count)
        return true;
    size_t left = count - sorted;
    struct kt_symbol_line *tail = calloc(left, sizeof(*tail));
    if (!tail)
        return false;
    qsort(memcpy(tail, lines + sorted, left * sizeof(*tail)), left, sizeof(*tail), compare_lines);
    while (left) {
        bool from_tail = !sorted || compare_lines(&tail[left - 1], &lines[sorted - 1]) > 0;
        lines[--count] = from_tail ? tail[--left] : lines[--sorted];
    }
    free(tail);
    return true;
}

/* A table has some 200,000 addresses, so this trusts its digits. */
static uint32_t eight_hex_digits(const char *text)
{
    uint64_t digits = kt_load64(text, true);
    digits = (digits & 0x0f0f0f0f0f0f0f0f) + 9 * (digits >> 6 & 0x0101010101010101);
    digits = (digits | digits >> 4) & 0x00ff00ff00ff00ff;
    digits = (digits | digits >> 8) & 0x0000ffff0000ffff;
    return (uint32_t)(digits | digits >> 16);
}

/* 0 unless a kind and a name follow. */
static uint64_t parse_address(struct kt_span *line)
{
    uint64_t address;
    if (line->size > 16 && line->data[16] == ' ' && line->data[8] != ' ') {
        address = (uint64_t)eight_hex_digits(line->data) << 32 | eight_hex_digits(line->data + 8);
        *line = kt_span_from(*line, 16);
    } else if (!kt_span_parse_digits(line, 16, &address)) {
        return 0;
    }
    return line->size > 3 && line->data[0] == ' ' && line->data[2] == ' ' ? address : 0;
}

/* What lies far below the code is per-CPU offsets, which are not addresses. */
static void drop_offsets(struct kt_symbols *symbols)
{
    size_t kept = 0;
    for (size_t i = 0; i < symbols->lines.count; i++)
        if (symbols->lines.items[i].address >= symbols->code_start / 2)
            symbols->lines.items[kept++] = symbols->lines.items[i];
    symbols->lines.count = kept;
}

static void note_landmark(struct kt_symbols *symbols, struct kt_span name, uint64_t address)
{
    if (kt_span_is(name, "_stext") && !symbols->code_start) {
        symbols->code_start = address;
        drop_offsets(symbols);
    } else if (kt_span_is(name, "_text")) {
        symbols->image_start = address;
    } else if (kt_span_is(name, "__irqentry_text_start")) {
        symbols->interrupt_start = address;
    } else if (kt_span_is(name, "__irqentry_text_end")) {
        symbols->interrupt_end = address;
    }
}

bool kt_symbols_parse(struct kt_symbols *symbols, struct kt_span text)
{
    symbols->text = text;
    while (text.size) {
        struct kt_span line = kt_span_cut(&text, '\n');
        uint64_t address = parse_address(&line);
        if (!address || (line.data[1] | 0x20) == 'a')
            continue;
        struct kt_span name = kt_span_from(line, 3);
        /* These mark instruction sets on Arm and RISC-V, and the kernel passes over them. */
        if (name.data[0] == '$')
            continue;
        if (name.data[0] == '_')
            note_landmark(symbols, name, address);
        if (!KT_PUSH(&symbols->lines, (struct kt_symbol_line){address, line.data + 1})) {
            symbols->lines.count = 0;
            return false;
        }
    }
    return sort_lines(symbols);
}

static struct kt_symbol describe(const struct kt_symbols *symbols, const struct kt_symbol_line *line)
{
    struct kt_span rest = kt_span_from(symbols->text, (size_t)(line->rest - symbols->text.data) + 2);
    rest = kt_span_cut(&rest, '\n');
    struct kt_symbol symbol = {.name = kt_span_cut(&rest, '\t')};
    rest = kt_span_from(rest, 1);
    symbol.module = kt_span_cut(&rest, ']');
    return symbol;
}

/* Whether `next` says where the symbol before it ends. A module's sections lie apart. */
static bool is_bounded_by(const struct kt_symbols *symbols, const struct kt_symbol_line *line,
                          const struct kt_symbol_line *next)
{
    struct kt_span module = describe(symbols, line).module;
    return kt_span_equal(module, describe(symbols, next).module) &&
           (!module.size || kt_symbol_is_code(line) == kt_symbol_is_code(next));
}

size_t kt_symbols_after(const struct kt_symbols *symbols, uint64_t address)
{
    const struct kt_symbol_line *lines = symbols->lines.items;
    size_t after = 0;
    for (size_t end = symbols->lines.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (lines[middle].address <= address)
            after = middle + 1;
        else
            end = middle;
    }
    return after;
}

bool kt_symbols_find(const struct kt_symbols *symbols, uint64_t address, struct kt_symbol *symbol)
{
    const struct kt_symbol_line *lines = symbols->lines.items;
    size_t after = kt_symbols_after(symbols, address);
    if (!after)
        return false;
    /* Of several names for one address, the kernel prints the first. */
    const struct kt_symbol_line *line = &lines[after - 1];
    while (line > lines && line[-1].address == line->address)
        line--;
    *symbol = describe(symbols, line);
    symbol->offset = address - line->address;
    if (symbols->modules_end_with_code && symbol->module.size && !kt_symbol_is_code(line)) {
        const struct kt_symbol_line *first_data = line;
        while (first_data > lines && !kt_symbol_is_code(first_data - 1))
            first_data--;
        symbol->size = first_data->address / PAGE * PAGE - line->address;
        return symbol->offset < LONGEST_FUNCTION;
    }
    if (after < symbols->lines.count && is_bounded_by(symbols, line, &lines[after])) {
        symbol->size = lines[after].address - line->address;
        return true;
    }
    symbol->size = (address | (PAGE - 1)) + 1 - line->address;
    bool is_end = kt_span_is(symbol->name, "_end") || kt_span_is(symbol->name, "_etext") ||
                  kt_span_is(symbol->name, "_einittext");
    return !is_end && symbol->offset < LONGEST_FUNCTION;
}

void kt_symbols_free(struct kt_symbols *symbols)
{
    free(symbols->lines.items);
}

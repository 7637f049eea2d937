/*
 * Linux 6.12 to 6.14 give "text delta:" and "data delta:", the distances from the earlier boot's addresses to
 * this one's, and nothing about modules. Later kernels give lines of an address, a tab and "[kernel]" or a
 * module's name. The kernel's address is that of _text, unless another tab and a symbol's name follow.
 */
#include "formats/ftrace/last_boot.h"

#include "base/text/digits.h"

#include <inttypes.h>

#define KERNEL_NAME "[kernel]"
#define MODULE_LIMIT 4096
#define MODULE_ALIGNMENT 4096
#define IMAGE_SIZE_LIMIT (256 * KT_MIB)
/* A module that was loaded again and again is listed each time. */
#define GROWTH_LIMIT (64 * KT_MIB)

struct symbol {
    uint64_t address;
    struct kt_span rest; /* from the space before the type */
    struct kt_span name, module;
};

struct kernel_move {
    bool is_known;
    uint64_t start;      /* in this boot */
    uint64_t code, data; /* to be added to this boot's addresses */
};

static bool find_delta(struct kt_span info, const char *key, uint64_t *delta)
{
    struct kt_span rest = kt_span_after(info, key);
    *delta = 0;
    return rest.data && (rest = kt_span_trim(rest), kt_span_parse_signed(&rest, delta));
}

bool kt_is_earlier_boot(const char *info)
{
    uint64_t delta;
    return info &&
           (strstr(info, "\t" KERNEL_NAME) || (find_delta(kt_span_of(info), "text delta:", &delta) && delta));
}

kt_error *kt_boots_note(struct kt_boots *boots, const char *info)
{
    if (!kt_is_earlier_boot(info)) {
        boots->has_current = true;
        return NULL;
    }
    for (size_t i = 0; i < boots->earlier_count; i++)
        if (strcmp(boots->earlier[i], info) == 0)
            return NULL;
    if (boots->earlier_count == KT_COUNT(boots->earlier))
        return kt_fail(KT_BAD_INPUT, "it has buffers of more than %zu earlier boots",
                       KT_COUNT(boots->earlier));
    boots->earlier[boots->earlier_count++] = info;
    return NULL;
}

void kt_boots_choose(const struct kt_boots *boots, struct kt_ftrace *ftrace)
{
    struct kt_source *source = ftrace->source;
    size_t count = boots->has_current + boots->earlier_count;
    if (source->boot >= boots->has_current && source->boot < count)
        ftrace->last_boot = boots->earlier[source->boot - boots->has_current];
    if (ftrace->last_boot) {
        kt_task_names_free(&source->task_names);
        kt_task_names_init(&source->task_names);
    }
    source->has_more_boots = source->boot + 1 < count;
    if (count > 1)
        KT_SOURCE_NOTICE(source, KT_WARNING,
                         "it holds events of %zu boots, whose times cannot be compared; --buffer selects one",
                         count);
}

bool kt_boots_include(const struct kt_ftrace *ftrace, const char *info, bool has_events)
{
    if (!has_events)
        return !ftrace->source->boot;
    return kt_is_earlier_boot(info) ? ftrace->last_boot && strcmp(ftrace->last_boot, info) == 0
                                    : !ftrace->last_boot;
}

static bool next_symbol(struct kt_span *text, struct symbol *symbol)
{
    while (text->size) {
        symbol->rest = kt_span_cut(text, '\n');
        if (!kt_span_parse_digits(&symbol->rest, 16, &symbol->address) || !symbol->address ||
            symbol->rest.size < 4)
            continue;
        struct kt_span rest = kt_span_from(symbol->rest, 3);
        symbol->name = kt_span_cut(&rest, '\t');
        rest = kt_span_from(rest, 1);
        symbol->module = kt_span_cut(&rest, ']');
        return true;
    }
    return false;
}

static bool is_code(const struct symbol *symbol)
{
    return (symbol->rest.data[1] | 0x20) == 't' || (symbol->rest.data[1] | 0x20) == 'w';
}

static uint64_t address_of(struct kt_span symbols, struct kt_span name)
{
    for (struct symbol symbol; next_symbol(&symbols, &symbol);)
        if (kt_span_equal(symbol.name, name) && !symbol.module.size)
            return symbol.address;
    return 0;
}

/* Takes the next line of an address and a name. */
static bool next_place(struct kt_span *info, uint64_t *address, struct kt_span *name)
{
    while (info->size) {
        *name = kt_span_cut(info, '\n');
        if (kt_span_parse_digits(name, 16, address) && kt_span_starts(*name, "\t") &&
            (*name = kt_span_trim(*name)).size)
            return true;
    }
    return false;
}

static struct kernel_move find_kernel_move(struct kt_span info, struct kt_span symbols)
{
    struct kernel_move move = {.start = address_of(symbols, kt_span_of("_text"))
                                            ?: address_of(symbols, kt_span_of("_stext"))};
    if (find_delta(info, "text delta:", &move.code)) {
        move.data = find_delta(info, "data delta:", &move.data) ? -move.data : -move.code;
        move.code = -move.code;
        move.is_known = true;
        return move;
    }
    uint64_t before;
    for (struct kt_span name; !move.is_known && next_place(&info, &before, &name);) {
        if (!kt_span_is(kt_span_cut(&name, '\t'), KERNEL_NAME))
            continue;
        uint64_t now = address_of(symbols, name.size ? name : kt_span_of("_text"));
        move.code = move.data = before - now;
        move.is_known = now && before;
    }
    return move;
}

static void put_symbol(const struct kt_ftrace *ftrace, uint64_t address, struct kt_span rest,
                       struct kt_buffer *out)
{
    kt_put_hex(out, kt_narrow(address, ftrace->long_size, false), 2 * ftrace->long_size);
    kt_put_span(out, rest);
    kt_put_char(out, '\n');
}

/* One module's lines, which follow each other. */
struct module {
    struct kt_span name, lines;
    uint64_t start; /* of its code */
};

struct modules {
    KT_VECTOR(struct module) list;
};

/* Moves the kernel's symbols, and notes where the modules' are. */
static kt_error *move_kernel(const struct kt_ftrace *ftrace, struct kernel_move move, struct kt_span symbols,
                             struct modules *modules, struct kt_buffer *out)
{
    struct module *module = NULL;
    const char *line = symbols.data;
    for (struct symbol symbol; next_symbol(&symbols, &symbol); line = symbols.data) {
        /* What lies far below the code is per-CPU offsets. */
        if (!symbol.module.size && move.is_known && symbol.address >= move.start / 2)
            put_symbol(ftrace, symbol.address + move.code, symbol.rest, out);
        if (!symbol.module.size)
            continue;
        if (!module || !kt_span_equal(module->name, symbol.module)) {
            if (modules->list.count == MODULE_LIMIT)
                break;
            KT_NEED(KT_PUSH(&modules->list, (struct module){symbol.module, {line, 0}, UINT64_MAX}));
            module = &modules->list.items[modules->list.count - 1];
        }
        module->lines.size = (size_t)(symbols.data - module->lines.data);
        if (is_code(&symbol))
            module->start = KT_MIN(module->start, symbol.address / MODULE_ALIGNMENT * MODULE_ALIGNMENT);
    }
    return NULL;
}

/* Lines of /proc/modules are "NAME SIZE USERS DEPENDENTS STATE ADDRESS". */
static void take_listed_starts(struct modules *modules, struct kt_span listed)
{
    for (size_t count = 0; listed.size && count < MODULE_LIMIT; count++) {
        struct kt_span line = kt_span_cut(&listed, '\n'), name = kt_span_cut(&line, ' ');
        uint64_t start;
        if (!(line = kt_span_after(line, " 0x")).data || !kt_span_parse_digits(&line, 16, &start) || !start)
            continue;
        for (size_t i = 0; i < modules->list.count; i++)
            if (kt_span_equal(modules->list.items[i].name, name))
                modules->list.items[i].start = start;
    }
}

/* A module's data lies apart from its code, at an address that is not recorded. False if it has no code now.
 */
static bool move_module(const struct kt_ftrace *ftrace, const struct modules *modules, struct kt_span name,
                        uint64_t start, struct kt_buffer *out)
{
    size_t before = out->size;
    for (size_t i = 0; i < modules->list.count; i++) {
        const struct module *module = &modules->list.items[i];
        struct symbol symbol;
        for (struct kt_span rest = module->lines;
             kt_span_equal(module->name, name) && next_symbol(&rest, &symbol);)
            if (is_code(&symbol) && symbol.address >= module->start)
                put_symbol(ftrace, symbol.address - module->start + start, symbol.rest, out);
    }
    return out->size > before;
}

static void move_modules(const struct kt_ftrace *ftrace, const struct modules *modules, struct kt_buffer *out)
{
    struct kt_span info = kt_span_of(ftrace->last_boot), name;
    uint64_t start;
    for (size_t count = 0, limit = out->size + GROWTH_LIMIT;
         count < MODULE_LIMIT && next_place(&info, &start, &name); count++) {
        if (kt_span_starts(name, KERNEL_NAME) ||
            (out->size < limit && move_module(ftrace, modules, name, start, out)))
            continue;
        /* Nothing is named from an end mark on, so its addresses do not pass for the module's before it. */
        kt_put_hex(out, start, 2 * ftrace->long_size);
        kt_put_format(out, " t _etext\t[%.*s]\n", (int)KT_MIN(name.size, 64), name.data);
        KT_SOURCE_NOTICE(ftrace->source, KT_WARNING,
                         "the earlier boot had the module %.*s at 0x%" PRIx64
                         ", which was not loaded when the symbols were saved: its functions have no names",
                         (int)KT_MIN(name.size, 64), name.data, start);
    }
}

/* Frees the old text, and leaves it empty after an error. */
static kt_error *replace(struct kt_buffer *text, struct kt_buffer moved, kt_error *error)
{
    kt_buffer_free(text);
    *text = moved;
    error = error || !moved.failed ? error : kt_no_memory();
    text->size = error ? 0 : text->size;
    return error;
}

kt_error *kt_last_boot_move_symbols(const struct kt_ftrace *ftrace, struct kt_span listed,
                                    struct kt_buffer *symbols)
{
    struct kt_span text = kt_buffer_since(symbols, 0), first = text;
    struct kernel_move move = find_kernel_move(kt_span_of(ftrace->last_boot), text);
    struct kt_buffer moved = {0};
    struct modules modules = {0};
    if (!next_symbol(&first, &(struct symbol){0}))
        return NULL;
    if (!move.is_known)
        KT_SOURCE_NOTICE(
            ftrace->source, KT_WARNING,
            "its symbols do not tell where the kernel was in the earlier boot, so its functions have no names");
    kt_error *error = move_kernel(ftrace, move, text, &modules, &moved);
    take_listed_starts(&modules, listed);
    if (!error)
        move_modules(ftrace, &modules, &moved);
    free(modules.list.items);
    return replace(symbols, moved, error);
}

/* Only those in the kernel's image are at the same place in it after a restart. */
kt_error *kt_last_boot_move_strings(const struct kt_ftrace *ftrace, struct kt_span symbols,
                                    struct kt_buffer *strings)
{
    struct kernel_move move = find_kernel_move(kt_span_of(ftrace->last_boot), symbols);
    struct kt_buffer moved = {0};
    for (struct kt_span rest = kt_buffer_since(strings, 0); move.is_known && rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        uint64_t address;
        if (!kt_span_parse_c_number(&line, &address) || address - move.start >= IMAGE_SIZE_LIMIT)
            continue;
        kt_put_text(&moved, "0x");
        put_symbol(ftrace, address + move.data, line, &moved);
    }
    return replace(strings, moved, NULL);
}

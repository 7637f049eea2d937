#include "base/io/file.h"
#include "symbols/state.h"

#include <stdio.h>
#include <unistd.h>

#define JIT_MAP_LIMIT (256 * KT_MIB)
/* How many functions may lie inside another. */
#define NESTING_LIMIT 8

kt_error *kt_binaries_create(const struct kt_binary_search *search, struct kt_binaries **binaries)
{
    KT_NEED(*binaries = calloc(1, sizeof(**binaries)));
    struct kt_binary_search *kept = &(*binaries)->search;
    pthread_mutex_init(&(*binaries)->lock, NULL);
    *kept = *search;
    KT_NEED(kept->input = kt_arena_text(&(*binaries)->arena, kt_span_of(search->input)));
    KT_NEED(!search->sysroot ||
            (kept->sysroot = kt_arena_text(&(*binaries)->arena, kt_span_of(search->sysroot))));
    return NULL;
}

void kt_binaries_free(struct kt_binaries *binaries)
{
    if (!binaries)
        return;
    for (struct kt_binary *binary = binaries->newest; binary; binary = binary->older) {
        if (binary->main.dwfl)
            binaries->dw.dwfl_end(binary->main.dwfl);
        if (binary->debug.dwfl)
            binaries->dw.dwfl_end(binary->debug.dwfl);
        free(binary->functions.items);
        free(binary->segments.items);
    }
    kt_text_map_free(&binaries->by_key);
    kt_arena_free(&binaries->arena);
    pthread_mutex_destroy(&binaries->lock);
    free(binaries);
}

static bool is_zeros(struct kt_span bytes)
{
    while (bytes.size && !bytes.data[bytes.size - 1])
        bytes.size--;
    return !bytes.size;
}

bool kt_build_id_matches(struct kt_span recorded, struct kt_span found)
{
    /* perf keeps only the first 20 bytes of a longer one. */
    size_t shared = KT_MIN(recorded.size, found.size);
    return shared && (shared == found.size || shared == 20) &&
           memcmp(recorded.data, found.data, shared) == 0 && is_zeros(kt_span_from(recorded, shared));
}

kt_error *kt_binaries_add(struct kt_binaries *binaries, struct kt_span path, struct kt_span build_id,
                          struct kt_binary **binary)
{
    build_id.size = is_zeros(build_id) ? 0 : build_id.size;
    struct kt_buffer key = {0};
    kt_put_span(&key, build_id);
    kt_put_span(&key, path);
    struct kt_text_entry *entry =
        key.failed ? NULL : kt_text_map_insert(&binaries->by_key, build_id.size, kt_buffer_since(&key, 0));
    kt_buffer_free(&key);
    KT_NEED(entry);
    if ((*binary = entry->pointer))
        return NULL;
    KT_NEED(*binary = entry->pointer = KT_NEW(&binaries->arena, struct kt_binary, 1));
    (*binary)->all = binaries;
    (*binary)->build_id = (struct kt_span){entry->text, build_id.size};
    (*binary)->path = entry->text + build_id.size;
    (*binary)->older = binaries->newest;
    binaries->newest = *binary;
    return NULL;
}

kt_error *kt_binaries_add_jit(struct kt_binaries *binaries, int32_t process, struct kt_binary **binary)
{
    char path[32];
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", process);
    KT_TRY(kt_binaries_add(binaries, kt_span_of(path), kt_span_of(""), binary));
    (*binary)->jit_process = process;
    return NULL;
}

kt_error *kt_binary_add_symbol(struct kt_binary *binary, uint64_t offset, uint64_t size, struct kt_span name)
{
    /* Code made at run time is replaced, and the last name for an address is the likeliest. */
    struct kt_elf_function function = {.start = offset,
                                       .size = size,
                                       .name = kt_arena_text(&binary->all->arena, name),
                                       .rank = UINT32_MAX - (uint32_t)binary->functions.count};
    KT_NEED(function.name && KT_PUSH(&binary->functions, function));
    return NULL;
}

const char *kt_binary_path(const struct kt_binary *binary)
{
    return binary->path;
}

static bool parse_hex(struct kt_span *line, uint64_t *number)
{
    struct kt_span word = kt_span_cut(line, ' ');
    word = kt_span_from(word, kt_span_starts(word, "0x") ? 2 : 0);
    return kt_span_parse_digits(&word, 16, number) && !word.size;
}

/* Lines are "START SIZE NAME". */
static kt_error *load_jit_map(struct kt_binary *binary)
{
    const char *sysroot = binary->all->search.sysroot;
    const char *path = kt_arena_format(&binary->all->arena, "%s%s", sysroot ? sysroot : "", binary->path);
    struct stat status;
    struct kt_buffer text = {0};
    KT_NEED(path);
    int fd = kt_open_regular(path, &status);
    if (fd < 0)
        return NULL;
    kt_error *error =
        kt_read_rest(fd, JIT_MAP_LIMIT, NULL, &text) ? NULL : kt_fail_errno("%s: cannot read", path);
    close(fd);
    for (struct kt_span rest = kt_buffer_since(&text, 0); !error && rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        uint64_t start, size;
        if (parse_hex(&line, &start) && parse_hex(&line, &size) && line.size)
            error = kt_binary_add_symbol(binary, start, size, kt_span_trim(line));
    }
    kt_buffer_free(&text);
    return error;
}

static int compare_functions(const void *a, const void *b)
{
    const struct kt_elf_function *x = a, *y = b;
    if (x->start != y->start)
        return KT_COMPARE(x->start, y->start);
    return x->rank != y->rank ? KT_COMPARE(x->rank, y->rank) : strcmp(x->name, y->name);
}

/* Keeps one name for each address, and no label that lies inside a function. */
static void order_functions(struct kt_binary *binary)
{
    struct kt_elf_function *functions = binary->functions.items, *last = NULL;
    KT_SORT(&binary->functions, compare_functions);
    for (struct kt_elf_function *next = functions; next < functions + binary->functions.count; next++) {
        uint64_t distance = last ? next->start - last->start : 0;
        if (last && (!distance || (next->is_label && !last->is_label && distance < last->size)))
            continue;
        if (last && last->is_label)
            last->size = KT_MIN(last->size, distance);
        *(last = last ? last + 1 : functions) = *next;
    }
    binary->functions.count = last ? (size_t)(last + 1 - functions) : 0;
}

static void load(struct kt_binary *binary)
{
    pthread_mutex_lock(&binary->all->lock);
    if (!binary->is_loaded) {
        kt_error *error = binary->functions.count ? NULL
                          : binary->jit_process   ? load_jit_map(binary)
                                                  : kt_binary_load_elf(binary);
        if (error && kt_error_cause(error) == KT_NO_MEMORY)
            binary->all->search.notices->lacked_memory = true;
        else if (error)
            KT_BINARY_WARNING(binary, "%s; user-space code is shown as addresses", kt_error_message(error));
        kt_error_free(error);
        order_functions(binary);
        atomic_store(&binary->is_loaded, true);
    }
    pthread_mutex_unlock(&binary->all->lock);
}

bool kt_mapping_translate(const struct kt_mapping *mapping, uint64_t address, uint64_t *translated)
{
    struct kt_binary *binary = mapping->binary;
    uint64_t offset = *translated = address - mapping->start + mapping->offset;
    if (KT_UNLIKELY(!atomic_load(&binary->is_loaded)))
        load(binary);
    if (!binary->main.module)
        return binary->functions.count;
    if (!binary->build_id.size && !kt_binary_fits(binary, mapping)) {
        if (!atomic_exchange(&binary->has_warned, true))
            KT_BINARY_WARNING(
                binary,
                "%s is not the file that was recorded, as its code lies elsewhere, so its functions "
                "are shown as addresses; --sysroot names the traced machine's files",
                binary->file);
        return false;
    }
    for (size_t i = 0; i < binary->segments.count; i++) {
        const struct kt_elf_segment *segment = &binary->segments.items[i];
        *translated = offset - segment->offset + segment->address;
        if (offset - segment->offset < segment->size)
            return true;
    }
    return false;
}

static struct kt_elf_function *find_function(const struct kt_binary *binary, uint64_t address)
{
    struct kt_elf_function *functions = binary->functions.items;
    size_t after = 0;
    for (size_t end = binary->functions.count; after < end;) {
        size_t middle = after + (end - after) / 2;
        if (functions[middle].start <= address)
            after = middle + 1;
        else
            end = middle;
    }
    for (size_t tries = KT_MIN(after, NESTING_LIMIT); tries; tries--, after--)
        if (address - functions[after - 1].start < functions[after - 1].size)
            return &functions[after - 1];
    return NULL;
}

static const char *demangle(struct kt_binaries *binaries, struct kt_elf_function *function)
{
    struct kt_buffer text = {0};
    /* After an @ comes the symbol's version. */
    struct kt_span rest = kt_span_of(function->name);
    struct kt_span name =
        kt_span_after(rest, "@GLIBC").data || kt_span_after(rest, "@@").data ? kt_span_cut(&rest, '@') : rest;
    pthread_mutex_lock(&binaries->lock);
    kt_demangle(&binaries->demangler, name, &text);
    if (!function->shown && !text.failed)
        atomic_store(&function->shown, kt_arena_text(&binaries->arena, kt_buffer_since(&text, 0)));
    pthread_mutex_unlock(&binaries->lock);
    kt_buffer_free(&text);
    if (!function->shown)
        binaries->search.notices->lacked_memory = true;
    return function->shown ? function->shown : function->name;
}

bool kt_mapping_find_symbol(const struct kt_mapping *mapping, uint64_t address, struct kt_symbol *symbol)
{
    struct kt_binary *binary = mapping->binary;
    uint64_t translated;
    struct kt_elf_function *function =
        kt_mapping_translate(mapping, address, &translated) ? find_function(binary, translated) : NULL;
    *symbol = (struct kt_symbol){kt_span_of(""), kt_span_of(binary->path),
                                 address - mapping->start + mapping->offset, 0};
    if (!function)
        return false;
    const char *name = atomic_load(&function->shown);
    symbol->name = kt_span_of(name ? name : demangle(binary->all, function));
    symbol->offset = translated - function->start;
    symbol->size = function->size;
    return true;
}

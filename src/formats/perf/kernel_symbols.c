/*
 * perf saves none of the kernel's symbols. They come from --kallsyms, or from a table that is sure to be of
 * the same build: the copy in perf's cache, or the running kernel's. The table may be of another boot, so it
 * is moved to where the recording says that the kernel and each module lay.
 */
#include "base/io/file.h"
#include "base/text/digits.h"
#include "formats/ftrace/kallsyms_file.h"
#include "formats/perf/symbols.h"

#define TABLE_LIMIT (256 * KT_MIB)
#define PAGE 4096

void kt_perf_add_kernel_symbol(struct kt_perf_symbols *symbols, uint64_t address, uint64_t size,
                               struct kt_span name, const char *module)
{
    name = kt_span_cut(&name, '\n');
    kt_put_format(&symbols->more_kallsyms, "%016" PRIx64 " t %.*s%s\n", address, (int)name.size, name.data,
                  module);
    /* A symbol would otherwise reach up to the next that happens to be listed. */
    kt_put_format(&symbols->symbol_ends, "%016" PRIx64 " t [unknown]%s\n", address + size, module);
}

static kt_error *read_if_there(const char *path, struct kt_buffer *text)
{
    kt_error *error = kt_read_whole(path, TABLE_LIMIT, text);
    if (error && kt_error_cause(error) == KT_NO_MEMORY)
        return error;
    text->size = error ? 0 : text->size;
    kt_error_free(error);
    return NULL;
}

static kt_error *find_local_table(const struct kt_perf_symbols *symbols, struct kt_buffer *table)
{
    struct kt_buffer spare = {0};
    kt_error *error = kt_put_perf_cache_path(&spare, symbols->kernel_build_id, "kallsyms")
                          ? read_if_there(kt_buffer_text(&spare), table)
                          : NULL;
    if (!error && symbols->kernel_build_id.size && !kt_kallsyms_has_addresses(kt_buffer_since(table, 0)) &&
        !(error = read_if_there("/sys/kernel/notes", &spare)) &&
        kt_build_id_matches(symbols->kernel_build_id, kt_build_id_in_notes(kt_buffer_since(&spare, 0))))
        error = read_if_there("/proc/kallsyms", table);
    if (!error && spare.failed)
        error = kt_no_memory();
    kt_buffer_free(&spare);
    return error;
}

/* 0 if it is not listed. */
static uint64_t address_of(struct kt_span table, const char *name)
{
    for (uint64_t address; table.size;) {
        struct kt_span line = kt_span_cut(&table, '\n');
        if (line.size > strlen(name) && line.data[line.size - strlen(name) - 1] == ' ' &&
            kt_span_parse_digits(&line, 16, &address) && kt_span_is(kt_span_from(line, 3), name))
            return address;
    }
    return 0;
}

static bool lies_in_module(const struct kt_perf_symbols *symbols, struct kt_span name, uint64_t address,
                           size_t *hint)
{
    for (size_t tries = symbols->modules.count; tries;
         tries--, *hint = (*hint + 1) % symbols->modules.count) {
        const struct kt_perf_kernel_part *module = &symbols->modules.items[*hint];
        if (kt_span_is(name, module->name))
            return address - module->start < module->size;
    }
    return false;
}

/* In another boot a module lies anywhere. If it lies just where it did, its symbols still hold. */
static void put_moved(const struct kt_perf_symbols *symbols, struct kt_span table, uint64_t shift,
                      struct kt_buffer *out)
{
    size_t hint = 0;
    for (uint64_t address; table.size;) {
        struct kt_span line = kt_span_cut(&table, '\n');
        if (!kt_span_parse_digits(&line, 16, &address))
            continue;
        struct kt_span rest = kt_span_after(line, "\t["), module = kt_span_cut(&rest, ']');
        if (!module.size || (!shift && lies_in_module(symbols, module, address, &hint))) {
            kt_put_hex(out, address + shift, 16);
            kt_put_span(out, line);
            kt_put_char(out, '\n');
        }
    }
}

static void put_table(struct kt_perf *perf, struct kt_span table, struct kt_buffer *out)
{
    const struct kt_perf_symbols *symbols = perf->symbols;
    const char *landmark = symbols->image.start && *symbols->image.name ? symbols->image.name : NULL;
    uint64_t there = landmark ? address_of(table, landmark) : 0,
             shift = there ? symbols->image.start - there : 0;
    if (shift % PAGE) {
        KT_SOURCE_NOTICE(
            perf->source, KT_WARNING,
            "the kernel's symbols are of another build, so its functions are shown as addresses");
    } else if (shift || symbols->modules.count) {
        put_moved(symbols, table, shift, out);
    } else {
        kt_put_span(out, table);
        kt_put_char(out, '\n');
    }
}

static kt_error *fetch_symbols(struct kt_perf *perf, struct kt_buffer *found, struct kt_buffer *text)
{
    const struct kt_perf_symbols *symbols = perf->symbols;
    struct kt_span table =
        kt_buffer_since(symbols->given_kallsyms.size ? &symbols->given_kallsyms : &perf->own_kallsyms, 0);
    kt_perf_mappings(perf);
    if (!kt_kallsyms_has_addresses(table))
        KT_TRY(find_local_table(symbols, found));
    if (!kt_kallsyms_has_addresses(table) && !found->size && perf->source->formats)
        KT_TRY(kt_ftrace_fetch(kt_ftrace_of(perf->source->formats), KT_FTRACE_KALLSYMS, found));
    table = found->size ? kt_buffer_since(found, 0) : table;
    bool has_table = kt_kallsyms_has_addresses(table);
    if (has_table)
        put_table(perf, table, text);
    else if (!perf->is_simpleperf)
        KT_SOURCE_NOTICE(
            perf->source, KT_WARNING,
            "the kernel's functions are shown as addresses; --kallsyms takes a copy of the traced "
            "machine's /proc/kallsyms");
    kt_put_span(text, kt_buffer_since(&symbols->more_kallsyms, 0));
    kt_put_span(text, kt_buffer_since(&symbols->symbol_ends, 0));
    return NULL;
}

kt_error *kt_perf_fetch_text(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text)
{
    struct kt_perf *perf = kt_perf_of(source);
    struct kt_buffer found = {0};
    kt_error *error = NULL;
    if (which == KT_FTRACE_KALLSYMS)
        error = fetch_symbols(perf, &found, text);
    else if (!perf->tracing_data.size && source->formats)
        error = kt_ftrace_fetch(kt_ftrace_of(source->formats), which, text);
    else
        kt_put_span(text, perf->printk_formats);
    kt_buffer_free(&found);
    return error || !text->failed ? error : kt_no_memory();
}

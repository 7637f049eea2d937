/* Finds the crashed kernel's symbols and types, and reads its structures. */
#include "formats/vmcore/kernel/kernel.h"

#include "base/text/digits.h"
#include "formats/ftrace/kallsyms_file.h"

#include <stdio.h>

#define STRING_LIMIT (64 * KT_KIB)
#define LINK_FLAGS 3
#define BANNER "Linux version "

static uint64_t symbol_in(const struct kt_buffer *symbols, size_t start, const char *name)
{
    char ending[96];
    snprintf(ending, sizeof(ending), " %s\n", name);
    struct kt_span text = kt_buffer_since(symbols, start), rest = kt_span_after(text, ending);
    if (!rest.data)
        return 0;
    const char *before = memrchr(text.data, '\n', (size_t)(rest.data - text.data) - 1);
    struct kt_span line = kt_span_from(text, before ? (size_t)(before - text.data) + 1 : 0);
    uint64_t address;
    return kt_span_parse_digits(&line, 16, &address) ? address : 0;
}

uint64_t kt_crashed_symbol(const struct kt_crashed *kernel, const char *name)
{
    uint64_t address;
    if (kt_vmcoreinfo_number(&kernel->dump, "SYMBOL", name, &address))
        return address;
    return symbol_in(&kernel->symbols, kernel->last_function, name)
               ?: symbol_in(&kernel->given_symbols, 0, name);
}

/* To where KASLR put the kernel. Modules and per-CPU offsets, which that does not move, are dropped. */
static kt_error *shift_given_symbols(struct kt_crashed *kernel)
{
    uint64_t start = symbol_in(&kernel->given_symbols, 0, "_stext"), now = start;
    if (!start)
        return kt_fail(KT_BAD_INPUT, "it has no symbol _stext");
    kt_vmcoreinfo_number(&kernel->dump, "SYMBOL", "_stext", &now);
    struct kt_buffer shifted = {0};
    for (struct kt_span rest = kt_buffer_since(&kernel->given_symbols, 0); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        uint64_t address;
        if (!kt_span_parse_digits(&line, 16, &address) || address < start / 2 ||
            memchr(line.data, '\t', line.size))
            continue;
        kt_put_hex(&shifted, address - start + now, 2 * kernel->long_size);
        kt_put_span(&shifted, line);
        kt_put_char(&shifted, '\n');
    }
    kt_buffer_free(&kernel->given_symbols);
    kernel->given_symbols = shifted;
    KT_NEED(!shifted.failed);
    /* Another build's symbols would lead to the wrong variables. */
    char banner[sizeof(BANNER)] = "";
    uint64_t address = symbol_in(&shifted, 0, "linux_banner");
    if (address && kt_vm_read(kernel->vm, address, banner, strlen(BANNER)) && strcmp(banner, BANNER) != 0)
        return kt_fail(KT_BAD_INPUT, "it is not of the kernel in the dump, which is %s",
                       kernel->source->kernel);
    return NULL;
}

static kt_error *read_given_symbols(struct kt_crashed *kernel, struct kt_vmlinux **vmlinux)
{
    const struct kt_open_options *options = kernel->source->options;
    kt_error *error = options->vmlinux ? kt_vmlinux_open(kernel, options->vmlinux, vmlinux) : NULL;
    if (error || (kernel->given_symbols.size && (error = shift_given_symbols(kernel))))
        return kt_error_at(error, "--vmlinux %s", options->vmlinux);
    if (kernel->given_symbols.size || !options->kallsyms)
        return NULL;
    KT_TRY(kt_kallsyms_file_read(kernel->source, &kernel->given_symbols));
    kt_put_char(&kernel->given_symbols, '\n');
    error = shift_given_symbols(kernel);
    return error ? kt_error_at(error, "--kallsyms %s", options->kallsyms) : NULL;
}

static kt_error *find_types(struct kt_crashed *kernel, struct kt_vmlinux *vmlinux)
{
    struct kt_buffer btf = {0};
    kt_error *error = kt_crashed_put_btf(kernel, false, &btf);
    if (!error && btf.size)
        error = kt_crashed_use_btf(kernel, kt_buffer_since(&btf, 0));
    else if (!error)
        error = kt_fail(KT_BAD_INPUT, "its kernel has no BTF");
    kt_buffer_free(&btf);
    if (!error || kt_error_cause(error) != KT_BAD_INPUT)
        return error;
    if (vmlinux && !kernel->given_btf.size) {
        kt_error_free(error);
        return kt_vmlinux_use_dwarf(kernel, vmlinux);
    }
    kt_error *advice = kt_fail(KT_BAD_INPUT, "%s%s", kt_error_message(error),
                               vmlinux ? "" : "; --vmlinux can give the kernel's types");
    kt_error_free(error);
    return advice;
}

static kt_error *open_with(struct kt_crashed *kernel, struct kt_vmlinux **vmlinux)
{
    struct kt_source *source = kernel->source;
    KT_TRY(kt_dump_open(&kernel->dump, &source->input));
    KT_TRY(kt_vm_open(&kernel->dump, &kernel->vm));
    kernel->long_size = kernel->dump.machine->long_size;
    KT_NEED(source->kernel = kt_arena_text(&source->arena, kt_vmcoreinfo_text(&kernel->dump, "OSRELEASE")));
    KT_TRY(read_given_symbols(kernel, vmlinux));
    KT_TRY(kt_crashed_read_kallsyms(kernel));
    if (kt_crashed_symbol(kernel, "ftrace_trace_arrays"))
        return find_types(kernel, *vmlinux);
    if (kt_crashed_symbol(kernel, "init_task"))
        return kt_fail(KT_BAD_INPUT, "its kernel, %s, was built without tracing", source->kernel);
    return kt_fail(KT_BAD_INPUT, "%s; --vmlinux can give them",
                   kernel->symbols.size
                       ? "its kernel's symbols have no variables, as CONFIG_KALLSYMS_ALL is off"
                       : "its VMCOREINFO does not lead to the kernel's symbols, as before Linux 6.0");
}

kt_error *kt_crashed_open(struct kt_crashed *kernel, struct kt_source *source)
{
    struct kt_vmlinux *vmlinux = NULL;
    kernel->source = source;
    pthread_mutex_init(&kernel->strings_lock, NULL);
    kt_error *error = open_with(kernel, &vmlinux);
    kt_vmlinux_free(vmlinux);
    return kt_either_error(kernel->vm ? kt_vm_check(kernel->vm) : NULL, error);
}

void kt_crashed_close(struct kt_crashed *kernel)
{
    kt_vm_free(kernel->vm);
    kt_dump_close(&kernel->dump);
    kt_buffer_free(&kernel->symbols);
    kt_buffer_free(&kernel->given_symbols);
    kt_buffer_free(&kernel->given_btf);
    free(kernel->constants.list.items);
    kt_map_free(&kernel->strings);
    kt_arena_free(&kernel->string_texts);
    pthread_mutex_destroy(&kernel->strings_lock);
}

uint64_t kt_crashed_number(struct kt_crashed *kernel, uint64_t address, size_t size)
{
    uint64_t value;
    kernel->missed |= !kt_vm_number(kernel->vm, address, size, &value);
    return value;
}

uint64_t kt_crashed_word(struct kt_crashed *kernel, uint64_t address)
{
    return kt_crashed_number(kernel, address, kernel->long_size);
}

uint64_t kt_crashed_get(struct kt_crashed *kernel, uint64_t address, enum kt_crashed_member member)
{
    struct kt_member_place place = kernel->members[member];
    uint64_t value = place.size ? kt_crashed_number(kernel, address + place.offset, place.size) : 0;
    if (!place.bits || place.bits >= 64)
        return value;
    unsigned shift =
        kernel->dump.big_endian ? 8 * place.size - place.bit_offset - place.bits : place.bit_offset;
    return value >> (shift & 63) & (((uint64_t)1 << place.bits) - 1);
}

void kt_crashed_put_string(struct kt_crashed *kernel, uint64_t address, enum kt_crashed_member member,
                           struct kt_buffer *to)
{
    struct kt_member_place place = kernel->members[member];
    uint64_t start = place.is_array ? address + place.offset : kt_crashed_get(kernel, address, member);
    kernel->missed |= !kt_vm_put_string(kernel->vm, start,
                                        place.is_array ? KT_MIN(place.size, STRING_LIMIT) : STRING_LIMIT, to);
}

/* The node that a link leads to, or 0 unless its other link leads back. So no walk can come into a circle. */
static uint64_t follow(struct kt_crashed *kernel, uint64_t node, bool backwards)
{
    uint64_t next, back, size = kernel->long_size;
    kt_vm_number(kernel->vm, node + (backwards ? size : 0), size, &next);
    next &= ~(uint64_t)LINK_FLAGS;
    bool is_there = next && kt_vm_number(kernel->vm, next + (backwards ? 0 : size), size, &back);
    return is_there && (back & ~(uint64_t)LINK_FLAGS) == node ? next : 0;
}

kt_error *kt_crashed_list(struct kt_crashed *kernel, uint64_t head, size_t limit, kt_addresses *nodes)
{
    uint64_t node = head;
    nodes->count = 0;
    while (head && (node = follow(kernel, node, false)) && node != head && nodes->count < limit)
        KT_NEED(KT_PUSH(nodes, node));
    if (node == head)
        return NULL;
    KT_NEED(KT_PUSH(nodes, 0));
    size_t first = nodes->count;
    for (node = head; nodes->count <= limit && (node = follow(kernel, node, true)) && node != head;)
        KT_NEED(KT_PUSH(nodes, node));
    for (size_t last = nodes->count; first + 1 < last; first++) {
        node = nodes->items[first];
        nodes->items[first] = nodes->items[--last];
        nodes->items[last] = node;
    }
    return NULL;
}

/* What a recorder would have saved beside the events: task names, constants, symbols and strings. */
#include "base/text/digits.h"
#include "formats/ftrace/constants.h"
#include "formats/vmcore/kernel/kernel.h"

#include <elf.h>
#include <inttypes.h>

#define COMM_SIZE 16
#define NAME_COUNT_LIMIT 32768
#define MODULE_LIMIT 4096
#define MODULE_SYMBOL_LIMIT (2 * KT_MIB) /* of all together */
#define SYMBOL_NAME_LIMIT 512
#define STRING_COUNT_LIMIT 65536
#define STRING_LIMIT 4096
#define TEXT_LIMIT (64 * KT_MIB)

static kt_error *add_process(struct kt_crashed *kernel, uint64_t processes, uint64_t pid)
{
    uint64_t tgid = 0;
    if (processes)
        kt_vm_number(kernel->vm, processes + 4 * pid, 4, &tgid);
    KT_NEED(!tgid || tgid > INT32_MAX ||
            kt_task_save_process(&kernel->source->task_names, (int32_t)pid, (int32_t)tgid));
    return NULL;
}

kt_error *kt_crashed_add_task_names(struct kt_crashed *kernel, struct kt_source *source)
{
    uint64_t processes, slots = kernel->members[KT_K_NAMES_BY_PID].size / 4;
    kt_vm_number(kernel->vm, kt_crashed_symbol(kernel, "tgid_map"), kernel->long_size, &processes);
    kernel->missed = slots < 2;
    uint64_t saved = kt_crashed_word(kernel, kt_crashed_symbol(kernel, "savedcmd"));
    uint64_t pids = kt_crashed_get(kernel, saved, KT_K_NAMES_PIDS),
             count = kt_crashed_get(kernel, saved, KT_K_NAMES_COUNT);
    uint64_t names = kernel->members[KT_K_NAMES_TEXTS].is_array
                         ? saved + kt_crashed_offset(kernel, KT_K_NAMES_TEXTS)
                         : kt_crashed_get(kernel, saved, KT_K_NAMES_TEXTS);
    for (uint64_t i = 0; slots >= 2 && i < KT_MIN(count, NAME_COUNT_LIMIT); i++) {
        char name[COMM_SIZE];
        uint64_t pid = kt_crashed_number(kernel, pids + 4 * i, 4);
        /* An entry stays when a later one takes its pid's slot. */
        if (!pid || pid > INT32_MAX ||
            kt_crashed_number(kernel,
                              saved + kt_crashed_offset(kernel, KT_K_NAMES_BY_PID) + 4 * (pid % (slots - 1)),
                              4) != i)
            continue;
        bool is_there = kt_vm_read(kernel->vm, names + COMM_SIZE * i, name, sizeof(name));
        kernel->missed |= !is_there;
        if (is_there && name[0])
            KT_NEED(kt_task_name_save(&source->task_names, (int32_t)pid,
                                      (struct kt_span){name, strnlen(name, sizeof(name))}));
        KT_TRY(add_process(kernel, processes, pid));
    }
    if (kernel->missed)
        KT_SOURCE_NOTICE(source, KT_DAMAGE,
                         "the kernel's list of task names is damaged, or not all in the dump");
    return NULL;
}

kt_error *kt_crashed_add_constants(struct kt_crashed *kernel, struct kt_ftrace *ftrace)
{
    struct kt_buffer text = {0};
    uint64_t value;
    for (const struct kt_boot_variable *variable = kt_boot_variables; variable->name; variable++) {
        /* VMCOREINFO gives this one's value, and the others' addresses. */
        bool is_known = strcmp(variable->name, "vmemmap") == 0
                            ? kt_vmcoreinfo_number(&kernel->dump, "SYMBOL", variable->name, &value)
                            : kt_vm_number(kernel->vm, kt_crashed_symbol(kernel, variable->name),
                                           kernel->long_size, &value);
        if (is_known)
            kt_put_format(&text, "%s=0x%" PRIx64 "\n", variable->name, value);
    }
    if (kt_vmcoreinfo_number(&kernel->dump, "SIZE", "page", &value))
        kt_put_format(&text, "sizeof(struct page)=%" PRIu64 "\n", value);
    kt_error *error = text.failed ? kt_no_memory() : kt_constants_add(ftrace, kt_buffer_since(&text, 0));
    kt_buffer_free(&text);
    return error;
}

/* The addresses are those of the structures. */
static kt_error *list_modules(struct kt_crashed *kernel, kt_addresses *modules)
{
    KT_TRY(kt_crashed_list(
        kernel, kt_crashed_has(kernel, KT_K_MODULE_LIST) ? kt_crashed_symbol(kernel, "modules") : 0,
        MODULE_LIMIT, modules));
    for (size_t i = 0; i < modules->count; i++)
        modules->items[i] -= kt_crashed_offset(kernel, KT_K_MODULE_LIST);
    return NULL;
}

static void put_module_symbols(struct kt_crashed *kernel, uint64_t module, uint64_t *left,
                               struct kt_buffer *to)
{
    bool is_64 = kernel->long_size == 8;
    uint64_t symbols = kt_crashed_get(kernel, module, KT_K_MODULE_SYMBOLS),
             count = kt_crashed_get(kernel, symbols, KT_K_SYMBOLS_COUNT);
    uint64_t table = kt_crashed_get(kernel, symbols, KT_K_SYMBOLS_TABLE),
             names = kt_crashed_get(kernel, symbols, KT_K_SYMBOLS_NAMES),
             types = kt_crashed_get(kernel, symbols, KT_K_SYMBOLS_TYPES);
    for (uint64_t i = 1;
         i < count && *left && to->size < TEXT_LIMIT + kernel->symbols.size && !kernel->missed;
         i++, --*left) {
        uint64_t symbol = table + i * (is_64 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym));
        /* Older kernels keep the type's letter in st_info. */
        uint64_t type = kt_crashed_number(
            kernel,
            types ? types + i
                  : symbol + (is_64 ? offsetof(Elf64_Sym, st_info) : offsetof(Elf32_Sym, st_info)),
            1);
        size_t start = to->size;
        kt_put_hex(to,
                   kt_crashed_word(kernel, symbol + (is_64 ? offsetof(Elf64_Sym, st_value)
                                                           : offsetof(Elf32_Sym, st_value))),
                   2 * kernel->long_size);
        kt_put_format(to, " %c ", (char)type);
        size_t name = to->size;
        kernel->missed |= !kt_vm_put_string(kernel->vm, names + kt_crashed_number(kernel, symbol, 4),
                                            SYMBOL_NAME_LIMIT, to);
        bool is_listed = to->size > name && kt_is_alnum((char)type) && type != 'U';
        kt_put_text(to, "\t[");
        kt_crashed_put_string(kernel, module, KT_K_MODULE_NAME, to);
        kt_put_text(to, "]\n");
        to->size = is_listed && !kernel->missed ? to->size : start;
    }
}

kt_error *kt_crashed_put_symbols(struct kt_crashed *kernel, struct kt_buffer *to)
{
    kt_addresses modules = {0};
    uint64_t left = MODULE_SYMBOL_LIMIT;
    kt_put_span(to, kt_buffer_since(kernel->symbols.size ? &kernel->symbols : &kernel->given_symbols, 0));
    kt_error *error = list_modules(kernel, &modules);
    for (size_t i = 0; !error && i < modules.count; i++) {
        size_t start = to->size;
        kernel->missed = false;
        put_module_symbols(kernel, modules.items[i], &left, to);
        if (!kernel->missed)
            continue;
        /* With only some of them, a function would get the name of one before it. */
        to->size = start;
        KT_SOURCE_NOTICE(kernel->source, KT_DAMAGE,
                         "the symbols of a module are damaged, or not in the dump");
    }
    free(modules.items);
    return error || !to->failed ? error : kt_no_memory();
}

static void put_printk_format(struct kt_crashed *kernel, uint64_t address, struct kt_buffer *text,
                              struct kt_buffer *to)
{
    text->size = 0;
    if (to->size < TEXT_LIMIT && kt_vm_put_string(kernel->vm, address, STRING_LIMIT, text))
        kt_ftrace_put_printk_format(to, address, kt_buffer_text(text));
}

kt_error *kt_crashed_put_printk_formats(struct kt_crashed *kernel, struct kt_buffer *to)
{
    static const char *const tables[][2] = {{"__start___trace_bprintk_fmt", "__stop___trace_bprintk_fmt"},
                                            {"__start___tracepoint_str", "__stop___tracepoint_str"}};
    struct kt_buffer text = {0};
    for (size_t i = 0; i < KT_COUNT(tables); i++) {
        uint64_t start = kt_crashed_symbol(kernel, tables[i][0]),
                 count = (kt_crashed_symbol(kernel, tables[i][1]) - start) / kernel->long_size;
        for (uint64_t j = 0; start && j < KT_MIN(count, STRING_COUNT_LIMIT); j++)
            put_printk_format(kernel, kt_crashed_word(kernel, start + j * kernel->long_size), &text, to);
    }
    /* The kernel copies a module's formats, so that they outlast it. */
    kt_addresses copies = {0};
    kt_error *error = kt_crashed_list(kernel, kt_crashed_symbol(kernel, "trace_bprintk_fmt_list"),
                                      STRING_COUNT_LIMIT, &copies);
    for (size_t i = 0; !error && i < copies.count; i++)
        put_printk_format(kernel, kt_crashed_get(kernel, copies.items[i], KT_K_PRINTK_FORMAT_TEXT), &text,
                          to);
    error = error || !(text.failed || to->failed) ? error : kt_no_memory();
    free(copies.items);
    kt_buffer_free(&text);
    return error;
}

kt_error *kt_crashed_find_constant_strings(struct kt_crashed *kernel)
{
    uint64_t start = kt_crashed_symbol(kernel, "__start_rodata"),
             end = kt_crashed_symbol(kernel, "__end_rodata");
    KT_TRY(kt_ranges_add(&kernel->constants, start, start && end > start ? end - start : 0, 0));
    /* From Linux 6.4, each kind of a module's memory is a piece of its own. */
    uint64_t kinds = KT_MAX(kt_crashed_offset(kernel, KT_K_MODULE_MEMORY_COUNT), 1);
    uint64_t offset =
        kt_crashed_offset(kernel, KT_K_MODULE_MEMORY) +
        kernel->members[KT_K_MODULE_MEMORY].size / kinds * kt_crashed_offset(kernel, KT_K_MODULE_CONSTANTS);
    kt_addresses modules = {0};
    kt_error *error = kt_crashed_has(kernel, KT_K_MODULE_MEMORY) ? list_modules(kernel, &modules) : NULL;
    for (size_t i = 0; !error && i < modules.count; i++)
        error = kt_ranges_add(&kernel->constants,
                              kt_crashed_get(kernel, modules.items[i] + offset, KT_K_MEMORY_BASE),
                              kt_crashed_get(kernel, modules.items[i] + offset, KT_K_MEMORY_SIZE), 0);
    free(modules.items);
    kt_ranges_sort(&kernel->constants);
    return error;
}

/* Memory that can change may hold something else by the time of the crash, and may be a user's secret. */
const char *kt_crashed_constant_string(struct kt_crashed *kernel, uint64_t address)
{
    uint64_t unused, limit = STRING_LIMIT;
    if (!kt_ranges_find(&kernel->constants, address, &unused, &limit))
        return NULL;
    pthread_mutex_lock(&kernel->strings_lock);
    const char *found = kt_map_pointer(&kernel->strings, address);
    struct kt_buffer text = {0};
    if (!found && kernel->strings.count < STRING_COUNT_LIMIT / 8 &&
        kt_vm_put_string(kernel->vm, address, (size_t)limit, &text)) {
        struct kt_map_slot *slot = text.failed ? NULL : kt_map_insert(&kernel->strings, address);
        if (slot)
            found = slot->pointer = kt_arena_text(&kernel->string_texts, kt_buffer_since(&text, 0));
        if (!found)
            kernel->source->notices->lacked_memory = true;
    }
    pthread_mutex_unlock(&kernel->strings_lock);
    kt_buffer_free(&text);
    return found;
}

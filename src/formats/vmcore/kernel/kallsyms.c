/*
 * The kernel's own symbol table. A name is a length and then that many bytes, each of which stands for a
 * token; the first character is the symbol's type. Addresses lie in a table of their own, whose form has
 * changed twice.
 */
#include "base/text/digits.h"
#include "formats/vmcore/kernel/kernel.h"

#include <inttypes.h>

#define SYMBOL_LIMIT (2 * KT_MIB)
#define TEXT_LIMIT (96 * KT_MIB)
#define TOKEN_COUNT 256
#define NAME_LIMIT 512
#define READ_STEP (64 * KT_KIB)

enum address_form {
    ABSOLUTE,
    FROM_BASE,        /* from Linux 4.6 */
    BELOW_BASE,       /* the same where per-CPU symbols are absolute: x86-64 up to 6.14 */
    FROM_ENTRY,       /* from 7.0 */
    ABSOLUTE_32_BITS, /* the same, on some 32-bit machines */
    FORM_COUNT,
};

struct table {
    struct kt_crashed *kernel;
    uint64_t count, names_at, addresses_at, base;
    unsigned address_size;
    struct kt_buffer token_texts, names, addresses;
    struct {
        size_t start, size;
    } tokens[TOKEN_COUNT];
    size_t at; /* in `names` */
};

static kt_error *read_tokens(struct table *table)
{
    struct kt_crashed *kernel = table->kernel;
    uint64_t texts = kt_crashed_symbol(kernel, "kallsyms_token_table"),
             index = kt_crashed_symbol(kernel, "kallsyms_token_index");
    for (size_t i = 0; i < TOKEN_COUNT; i++) {
        table->tokens[i].start = table->token_texts.size;
        uint64_t text = texts + kt_crashed_number(kernel, index + 2 * i, 2);
        if (!kt_vm_put_string(kernel->vm, text, NAME_LIMIT, &table->token_texts) || kernel->missed)
            return kt_fail(KT_BAD_INPUT, "their tokens are not in the dump");
        table->tokens[i].size = table->token_texts.size - table->tokens[i].start;
    }
    KT_NEED(!table->token_texts.failed && kt_buffer_reserve(&table->token_texts, 1));
    return NULL;
}

/* Nothing says where the names end, so they are read a step ahead, which may fail. */
static kt_error *need_names(struct table *table, size_t size)
{
    struct kt_buffer *names = &table->names;
    if (names->size - table->at >= size)
        return NULL;
    if (table->at)
        memmove(names->data, names->data + table->at, names->size -= table->at);
    table->names_at += table->at;
    table->at = 0;
    kt_error *error = kt_vm_append(table->kernel->vm, table->names_at + names->size, READ_STEP, NULL, names);
    if (error && (names->size < size || kt_error_cause(error) != KT_BAD_INPUT))
        return error;
    kt_error_free(error);
    return NULL;
}

/* Leaves room for the address before it. */
static kt_error *put_line(struct table *table, bool has_long_names, struct kt_buffer *out)
{
    KT_TRY(need_names(table, 2));
    const uint8_t *bytes = (const uint8_t *)table->names.data + table->at;
    bool is_long = has_long_names && bytes[0] & 0x80;
    size_t length = is_long ? (bytes[0] & 0x7fU) | (size_t)bytes[1] << 7 : bytes[0],
           digits = 2 * (size_t)table->kernel->long_size;
    table->at += 1 + is_long;
    KT_TRY(need_names(table, length));
    bytes = (const uint8_t *)table->names.data + table->at;
    table->at += length;
    char *line = kt_buffer_reserve(out, digits + 2 * NAME_LIMIT + 3);
    KT_NEED(line);
    char *name = line + digits + 2, *end = name;
    for (size_t i = 0; i < length && end - name < NAME_LIMIT; i++)
        end = kt_copy_padded(end, table->token_texts.data + table->tokens[bytes[i]].start,
                             table->tokens[bytes[i]].size);
    if (end - name < 2 || out->size > TEXT_LIMIT || memchr(name, '\n', (size_t)(end - name)))
        return kt_fail(KT_BAD_INPUT, "their names are damaged");
    memset(line, ' ', digits + 1);
    name[-1] = name[0];
    name[0] = ' ';
    *end++ = '\n';
    kt_buffer_commit(out, end);
    return NULL;
}

static uint64_t address_of(const struct table *table, enum address_form form, uint64_t index)
{
    const struct kt_crashed *kernel = table->kernel;
    uint64_t entry = kt_load(table->addresses.data + index * table->address_size, table->address_size,
                             kernel->dump.big_endian);
    uint64_t distance = kt_narrow(entry, 4, true);
    uint64_t address = form == FROM_BASE                             ? table->base + entry
                       : form == BELOW_BASE && (int64_t)distance < 0 ? table->base - 1 - distance
                       : form == FROM_ENTRY ? table->addresses_at + 4 * index + distance
                                            : entry;
    return kt_narrow(address, kernel->long_size, false);
}

/* The right form puts _stext where VMCOREINFO has it. */
static kt_error *write_addresses(const struct table *table, uint64_t start_index, struct kt_buffer *text)
{
    uint64_t start = 0;
    enum address_form form = 0;
    kt_vmcoreinfo_number(&table->kernel->dump, "SYMBOL", "_stext", &start);
    while (form < FORM_COUNT &&
           (start_index >= table->count || address_of(table, form, start_index) != start))
        form++;
    if (form == FORM_COUNT)
        return kt_fail(KT_BAD_INPUT, "their addresses are damaged, or in a form that is not known");
    char *line = text->data, digits[KT_NUMBER_MAX + 16];
    for (uint64_t i = 0; i < table->count; i++) {
        unsigned width = 2 * table->kernel->long_size;
        kt_write_hex(digits, address_of(table, form, i), width);
        line = (char *)rawmemchr(mempcpy(line, digits, width), '\n') + 1;
    }
    return NULL;
}

static kt_error *read_table(struct table *table, struct kt_buffer *text)
{
    struct kt_crashed *kernel = table->kernel;
    kernel->missed = false;
    table->count = kt_crashed_number(kernel, kt_crashed_symbol(kernel, "kallsyms_num_syms"), 4);
    table->addresses_at = kt_crashed_symbol(kernel, "kallsyms_offsets");
    table->address_size = table->addresses_at ? 4 : kernel->long_size;
    table->addresses_at = table->addresses_at ?: kt_crashed_symbol(kernel, "kallsyms_addresses");
    uint64_t base_at = kt_crashed_symbol(kernel, "kallsyms_relative_base"), start_index = UINT64_MAX;
    table->base = base_at ? kt_crashed_word(kernel, base_at) : 0;
    if (kernel->missed || table->count > SYMBOL_LIMIT)
        return kt_fail(KT_BAD_INPUT, kernel->missed ? "they are not in the dump" : "their count is damaged");
    KT_TRY(read_tokens(table));
    KT_TRY(kt_vm_append(kernel->vm, table->addresses_at, table->count * table->address_size, NULL,
                        &table->addresses));
    /* Since commit 73bbb94466fd a length may take two bytes, and nothing in the table says so. */
    bool has_long_names = kt_version_number(kt_span_of(kernel->source->kernel)) >= KT_VERSION_NUMBER(6, 1, 0);
    bool is_past_code = false;
    size_t last_function = 0;
    for (uint64_t i = 0; i < table->count; i++) {
        size_t line = text->size, name = line + 2 * (size_t)kernel->long_size + 3;
        KT_TRY(put_line(table, has_long_names, text));
        start_index = kt_span_is(kt_buffer_since(text, name), "_stext\n") ? i : start_index;
        /* Labels, which start with an underscore, may share the address of the code's end. */
        is_past_code |= kt_span_is(kt_buffer_since(text, name), "_etext\n");
        if (!is_past_code && text->data[name] != '_' && (text->data[name - 2] | 0x20) == 't')
            last_function = line;
    }
    KT_TRY(write_addresses(table, start_index, text));
    kernel->last_function = is_past_code ? last_function : 0;
    return NULL;
}

kt_error *kt_crashed_read_kallsyms(struct kt_crashed *kernel)
{
    struct table table = {.kernel = kernel, .names_at = kt_crashed_symbol(kernel, "kallsyms_names")};
    struct kt_buffer text = {0};
    kt_error *error = table.names_at ? read_table(&table, &text) : NULL;
    kt_buffer_free(&table.token_texts);
    kt_buffer_free(&table.names);
    kt_buffer_free(&table.addresses);
    if (!error) {
        kernel->symbols = text;
        return NULL;
    }
    kt_buffer_free(&text);
    if (kt_error_cause(error) != KT_BAD_INPUT)
        return error;
    kt_error *advice =
        kernel->given_symbols.size
            ? NULL
            : kt_fail(KT_BAD_INPUT, "the kernel's symbols, at 0x%" PRIx64 ": %s; --vmlinux can give them",
                      table.names_at, kt_error_message(error));
    kt_error_free(error);
    return advice;
}

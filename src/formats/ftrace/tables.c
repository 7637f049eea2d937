/* The large tables beside the events, each fetched from the container when an event first needs it. */
#include "formats/ftrace/btf/btf.h"
#include "formats/ftrace/kallsyms_file.h"
#include "formats/ftrace/last_boot.h"

#include <inttypes.h>

/* Lines are `0xADDRESS : "TEXT"`. Each text is unescaped where it lies. */
static bool index_strings(struct kt_map *strings, struct kt_buffer *text)
{
    for (struct kt_span rest = kt_buffer_since(text, 0); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        uint64_t address;
        if (!kt_span_parse_c_number(&line, &address) || !kt_span_starts(line, " : \"") || line.size < 5)
            continue;
        struct kt_map_slot *slot = kt_map_insert(strings, address);
        if (!slot)
            return false;
        char *to = slot->pointer = text->data + (line.data - text->data);
        for (size_t at = 4; at < line.size - 1; at++) {
            char c = line.data[at], next = line.data[at + 1];
            /* A backslash is not doubled, so any other one stands for itself. */
            if (c == '\\' && at + 2 < line.size && (next == 'n' || next == 't' || next == '"')) {
                c = (char)(next == 'n' ? '\n' : next == 't' ? '\t' : '"');
                at++;
            }
            *to++ = c;
        }
        *to = '\0';
    }
    return true;
}

void kt_ftrace_put_printk_format(struct kt_buffer *out, uint64_t address, const char *text)
{
    kt_put_format(out, "0x%" PRIx64 " : \"", address);
    for (; *text; text++) {
        kt_put(out, "\\", *text == '\n' || *text == '\t' || *text == '"');
        kt_put_char(out, (char)(*text == '\n' ? 'n' : *text == '\t' ? 't' : *text));
    }
    kt_put_text(out, "\"\n");
}

kt_error *kt_ftrace_fetch_as_saved(struct kt_ftrace *ftrace, enum kt_ftrace_text which,
                                   struct kt_buffer *text)
{
    kt_error *error = ftrace->fetch && (which <= KT_FTRACE_PRINTK_FORMATS || ftrace->has_text[which])
                          ? ftrace->fetch(ftrace->source, which, text)
                          : NULL;
    if (which != KT_FTRACE_KALLSYMS || !ftrace->given_symbols.size ||
        (error && kt_error_cause(error) != KT_BAD_INPUT))
        return error;
    if (!error && kt_kallsyms_has_addresses(kt_buffer_since(text, 0))) {
        KT_SOURCE_NOTICE(ftrace->source, KT_WARNING, "it has symbols of its own, so --kallsyms is not used");
        return NULL;
    }
    kt_error_free(error);
    text->size = 0;
    kt_put_span(text, kt_buffer_since(&ftrace->given_symbols, 0));
    KT_NEED(!text->failed);
    return NULL;
}

kt_error *kt_ftrace_fetch(struct kt_ftrace *ftrace, enum kt_ftrace_text which, struct kt_buffer *text)
{
    /* The list of modules would not fit the symbols once those are moved. */
    if (ftrace->last_boot && which == KT_FTRACE_MODULES)
        return NULL;
    KT_TRY(kt_ftrace_fetch_as_saved(ftrace, which, text));
    if (!ftrace->last_boot || which == KT_FTRACE_BTF || !text->size)
        return NULL;
    bool are_symbols = which == KT_FTRACE_KALLSYMS;
    struct kt_buffer other = {0};
    kt_error *error =
        kt_ftrace_fetch_as_saved(ftrace, are_symbols ? KT_FTRACE_MODULES : KT_FTRACE_KALLSYMS, &other);
    if (error)
        text->size = 0;
    else
        error = (are_symbols ? kt_last_boot_move_symbols
                             : kt_last_boot_move_strings)(ftrace, kt_buffer_since(&other, 0), text);
    kt_buffer_free(&other);
    return error;
}

static kt_error *parse_text(struct kt_ftrace *ftrace, enum kt_ftrace_text which)
{
    struct kt_buffer *text = &ftrace->texts[which];
    KT_TRY(kt_ftrace_fetch(ftrace, which, text));
    if (which != KT_FTRACE_BTF) {
        KT_NEED(which == KT_FTRACE_KALLSYMS ? kt_symbols_parse(&ftrace->symbols, kt_buffer_since(text, 0))
                                            : index_strings(&ftrace->strings, text));
        return NULL;
    }
    kt_error *error =
        text->size ? kt_btf_parse(kt_buffer_since(text, 0), ftrace->long_size, &ftrace->btf) : NULL;
    kt_buffer_free(text);
    return error;
}

static void load_text(struct kt_ftrace *ftrace, enum kt_ftrace_text which)
{
    static const char *const uses[] = {[KT_FTRACE_KALLSYMS] = "function names",
                                       [KT_FTRACE_PRINTK_FORMATS] = "trace_printk text",
                                       [KT_FTRACE_BTF] = "the names of arguments and of some flags"};
    pthread_mutex_lock(&ftrace->text_lock);
    if (!ftrace->loaded[which]) {
        kt_error *error = parse_text(ftrace, which);
        /* It is no fault of the input's if libbpf is missing. */
        bool is_damage = error && (which != KT_FTRACE_BTF || kt_error_cause(error) == KT_BAD_INPUT);
        if (error && kt_error_cause(error) == KT_NO_MEMORY)
            ftrace->source->notices->lacked_memory = true;
        else if (error)
            KT_SOURCE_NOTICE(ftrace->source, is_damage ? KT_DAMAGE : KT_WARNING, "%s; %s will be missing",
                             kt_error_message(error), uses[which]);
        kt_error_free(error);
        atomic_store(&ftrace->loaded[which], true);
    }
    pthread_mutex_unlock(&ftrace->text_lock);
}

const struct kt_symbols *kt_ftrace_symbols(struct kt_ftrace *ftrace)
{
    if (!atomic_load(&ftrace->loaded[KT_FTRACE_KALLSYMS]))
        load_text(ftrace, KT_FTRACE_KALLSYMS);
    return &ftrace->symbols;
}

struct kt_btf *kt_ftrace_btf(struct kt_ftrace *ftrace)
{
    if (!atomic_load(&ftrace->loaded[KT_FTRACE_BTF]))
        load_text(ftrace, KT_FTRACE_BTF);
    return ftrace->btf;
}

const char *kt_ftrace_string_at(struct kt_ftrace *ftrace, uint64_t address)
{
    if (!atomic_load(&ftrace->loaded[KT_FTRACE_PRINTK_FORMATS]))
        load_text(ftrace, KT_FTRACE_PRINTK_FORMATS);
    const char *text = kt_map_pointer(&ftrace->strings, address);
    return text || !ftrace->read_string ? text : ftrace->read_string(ftrace->source, address);
}

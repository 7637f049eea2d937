#include "formats/ftrace/kallsyms_file.h"

#include "base/text/plain_text.h"

#define SIZE_LIMIT (256 * KT_MIB)

bool kt_kallsyms_has_addresses(struct kt_span text)
{
    while (text.size) {
        struct kt_span line = kt_span_cut(&text, '\n');
        uint64_t address;
        if (kt_span_parse_digits(&line, 16, &address) && address && line.size > 3 && line.data[0] == ' ' &&
            line.data[2] == ' ')
            return true;
    }
    return false;
}

static bool may_be_symbols(struct kt_span start, const void *unused)
{
    (void)unused;
    return start.size;
}

static kt_error *read_symbols(const struct kt_input *file, struct kt_buffer *text)
{
    if (file->size > SIZE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "%s: it is larger than %zu MiB", file->name, SIZE_LIMIT / KT_MIB);
    KT_TRY(kt_input_read(file, 0, file->size, text));
    kt_make_text_plain(text);
    if (kt_kallsyms_has_addresses(kt_buffer_since(text, 0)))
        return NULL;
    if (kt_span_starts(kt_buffer_since(text, 0), "00000000"))
        return kt_fail(KT_BAD_INPUT, "%s: all its addresses are 0; copy /proc/kallsyms as root", file->name);
    return kt_fail(KT_BAD_INPUT, "%s: it has no line 'ADDRESS TYPE NAME', as /proc/kallsyms has", file->name);
}

kt_error *kt_kallsyms_file_read(struct kt_source *source, struct kt_buffer *text)
{
    if (!source->options || !source->options->kallsyms)
        return NULL;
    struct kt_input file;
    kt_error *error = kt_input_open(&file, source->options->kallsyms, may_be_symbols, NULL, source->notices);
    if (!error)
        error = read_symbols(&file, text);
    /* What is cached about the source may hold names. */
    source->input.has_identity &= file.has_identity;
    source->input.contents = kt_identity_hash(source->input.contents, &file.identity);
    kt_input_close(&file);
    return error ? kt_error_at(error, "--kallsyms") : NULL;
}

#include "record/capture/metadata/symbols.h"

#include "base/io/file.h"

#define MARKER_FUNCTION " tracing_mark_write\n"

enum kt_symbol_need kt_symbol_need_of(const char *system, const char *name, struct kt_span format,
                                      bool has_main_buffer)
{
    bool is_own = strcmp(system, "ftrace") == 0;
    if (is_own && strcmp(name, "print") == 0 && !has_main_buffer)
        return KT_MARKER_SYMBOL;
    /* Before Linux 5.1, the formats of ftrace's own events print a function as %lx. */
    if (is_own && kt_span_is_among(kt_span_of(name),
                                   "function funcgraph_entry funcgraph_exit kernel_stack print bprint bputs"))
        return KT_ALL_SYMBOLS;
    for (struct kt_span rest = format; (rest = kt_span_after(rest, "%p")).size;)
        if (strchr("sSfFB", *rest.data))
            return KT_ALL_SYMBOLS;
    return kt_span_after(format, "__probe_").data ? KT_ALL_SYMBOLS : KT_NO_SYMBOLS;
}

/* The lines of /proc/modules are like "ext4 1142784 1 - Live 0xffffffffc0a00000". */
static void list_modules(struct kt_buffer *list)
{
    struct kt_buffer text = {0};
    kt_error_free(kt_read_whole("/proc/modules", SIZE_MAX, &text));
    list->size = 0;
    for (struct kt_span rest = kt_buffer_since(&text, 0); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n'), name = kt_span_cut(&line, ' '),
                       address = kt_span_after(line, " Live ");
        if (address.data)
            kt_put_format(list, "\n%.*s %.*s\n", (int)name.size, name.data, (int)address.size, address.data);
    }
    kt_buffer_free(&text);
}

bool kt_kernel_symbols_lack_module(const struct kt_kernel_symbols *symbols)
{
    struct kt_buffer now = {0};
    struct kt_span before = kt_buffer_since(&symbols->modules, 0);
    bool lacks = false;
    if (symbols->fetched == KT_ALL_SYMBOLS)
        list_modules(&now);
    for (struct kt_span rest = kt_buffer_since(&now, 0); rest.size && !lacks;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        lacks = line.size && !memmem(before.data, before.size, line.data - 1, line.size + 2);
    }
    kt_buffer_free(&now);
    return lacks;
}

/* Its line, and the next to say where it ends. */
static struct kt_span marker_lines(struct kt_span text)
{
    struct kt_span rest = kt_span_after(text, MARKER_FUNCTION);
    if (!rest.data)
        return kt_span_of("");
    const char *before = memrchr(text.data, '\n', (size_t)(rest.data - text.data) - 1);
    const char *start = before ? before + 1 : text.data;
    kt_span_cut(&rest, '\n');
    return (struct kt_span){start, (size_t)(rest.data - start)};
}

static kt_error *pack(struct kt_packer *packer, struct kt_span text)
{
    packer->frame.size = 0;
    return text.size ? kt_frame_pack(packer, (struct kt_frame_label){.kind = KT_FRAME_SYMBOLS}, text) : NULL;
}

kt_error *kt_kernel_symbols_fetch(struct kt_kernel_symbols *symbols, enum kt_symbol_need need,
                                  const struct kt_control *control)
{
    struct kt_buffer *text = &symbols->text;
    bool is_for_marker = need == KT_MARKER_SYMBOL;
    symbols->fetched = need;
    if (!is_for_marker)
        list_modules(&symbols->modules);
    kt_error *error = kt_read_until("/proc/kallsyms", SIZE_MAX, is_for_marker ? MARKER_FUNCTION : NULL, text);
    if (error && kt_error_cause(error) == KT_NO_MEMORY)
        return error;
    kt_tell_warning(control, error);
    struct kt_span line = kt_span_after(kt_buffer_since(text, text->size / 2), "\n");
    uint64_t address;
    if (line.size && kt_span_parse_digits(&line, 16, &address) && !address) {
        kt_tell(
            control,
            "warning: /proc/kallsyms hides its addresses (kernel.kptr_restrict), so functions have no names");
        text->size = 0;
    }
    struct kt_span marker = marker_lines(kt_buffer_since(text, 0));
    KT_TRY(pack(&symbols->frames[KT_MARKER_SYMBOL], marker));
    if (!is_for_marker)
        return pack(&symbols->frames[KT_ALL_SYMBOLS], kt_buffer_since(text, 0));
    if ((text->size = marker.size))
        memmove(text->data, marker.data, marker.size);
    return NULL;
}

void kt_kernel_symbols_free(struct kt_kernel_symbols *symbols)
{
    kt_buffer_free(&symbols->text);
    kt_buffer_free(&symbols->modules);
    for (size_t i = 0; i < KT_COUNT(symbols->frames); i++)
        kt_packer_free(&symbols->frames[i]);
}

/* The blocks that copy tracefs's own files. Both versions lay them out alike. */
#include "formats/tracedat/container.h"

const char *kt_dat_metadata_name(enum kt_dat_id id)
{
    static const char *const names[] = {"the page header",      "ftrace's own formats", "the event formats",
                                        "the kernel's symbols", "the printk formats",   "the task names"};
    return id == KT_DAT_BTF       ? "the BTF"
           : id == KT_DAT_MODULES ? "the list of modules"
                                  : names[id - KT_DAT_HEADERS];
}

static struct kt_span read_sized(struct kt_reader *reader, size_t size_of_size)
{
    return kt_read_span(reader, kt_read_number(reader, size_of_size));
}

static struct kt_span read_page_header(struct kt_reader *reader)
{
    kt_read_text(reader);
    struct kt_span text = read_sized(reader, 8);
    kt_read_text(reader);
    read_sized(reader, 8);
    return text;
}

/* With no `ftrace`, these two only step over the formats. */
static kt_error *read_system(struct kt_reader *reader, struct kt_span name, struct kt_ftrace *ftrace)
{
    const char *system = ftrace ? kt_arena_text(&ftrace->source->arena, name) : "";
    KT_NEED(system);
    for (uint64_t left = kt_read_number(reader, 4); left && !reader->overrun; left--) {
        struct kt_span text = read_sized(reader, 8);
        if (ftrace && !reader->overrun)
            KT_TRY(kt_ftrace_add_format(ftrace, system, text));
    }
    return NULL;
}

static kt_error *read_formats(struct kt_reader *reader, enum kt_dat_id id, struct kt_ftrace *ftrace)
{
    if (id == KT_DAT_OWN_FORMATS)
        return read_system(reader, kt_span_of("ftrace"), ftrace);
    for (uint64_t left = kt_read_number(reader, 4); left && !reader->overrun; left--)
        KT_TRY(read_system(reader, kt_read_text(reader), ftrace));
    return NULL;
}

size_t kt_dat_measure_metadata(const struct kt_tracedat *dat, enum kt_dat_id id, struct kt_span bytes)
{
    struct kt_reader reader = kt_dat_reader(dat, bytes);
    if (id == KT_DAT_HEADERS)
        read_page_header(&reader);
    else
        kt_error_free(read_formats(&reader, id, NULL));
    return reader.overrun ? 0 : bytes.size - reader.rest.size;
}

static kt_error *cut_short(const struct kt_tracedat *dat, enum kt_dat_id id)
{
    return KT_DAT_FAIL(dat->metadata[id].offset, "%s: a size runs past the end of the section",
                       kt_dat_metadata_name(id));
}

static kt_error *fetch_text(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text)
{
    const struct kt_tracedat *dat = source->format_data;
    static const enum kt_dat_id ids[] = {[KT_FTRACE_KALLSYMS] = KT_DAT_KALLSYMS,
                                         [KT_FTRACE_PRINTK_FORMATS] = KT_DAT_PRINTK,
                                         [KT_FTRACE_BTF] = KT_DAT_BTF,
                                         [KT_FTRACE_MODULES] = KT_DAT_MODULES};
    enum kt_dat_id id = ids[which];
    if (!dat->metadata[id].size) {
        kt_put(text, dat->noted_btf.data, id == KT_DAT_BTF ? dat->noted_btf.size : 0);
        KT_NEED(!text->failed);
        return NULL;
    }
    KT_TRY(kt_dat_read_extent(dat, dat->metadata[id], kt_dat_metadata_name(id), text));
    if (id > KT_DAT_TASK_NAMES)
        return NULL;
    struct kt_reader reader = kt_dat_reader(dat, kt_buffer_since(text, 0));
    text->size = 4 + read_sized(&reader, 4).size;
    if (reader.overrun) {
        text->size = 0;
        return cut_short(dat, id);
    }
    /* Empty lines in place of the size save moving megabytes. */
    memset(text->data, '\n', 4);
    return NULL;
}

static kt_error *load_block(struct kt_tracedat *dat, enum kt_dat_id id, struct kt_buffer *bytes)
{
    struct kt_ftrace *ftrace = kt_ftrace_of(dat->source);
    if (!dat->metadata[id].size)
        return NULL;
    KT_TRY(kt_dat_read_extent(dat, dat->metadata[id], kt_dat_metadata_name(id), bytes));
    struct kt_reader reader = kt_dat_reader(dat, kt_buffer_since(bytes, 0));
    if (id == KT_DAT_HEADERS)
        kt_ftrace_set_page_header(ftrace, read_page_header(&reader));
    else if (id == KT_DAT_TASK_NAMES)
        KT_TRY(kt_ftrace_add_task_names(ftrace, read_sized(&reader, 8)));
    else
        KT_TRY(read_formats(&reader, id, ftrace));
    return reader.overrun ? cut_short(dat, id) : NULL;
}

static kt_error *load_passing_block(struct kt_tracedat *dat, enum kt_dat_id id)
{
    struct kt_buffer bytes = {0};
    kt_error *error = load_block(dat, id, &bytes);
    kt_buffer_free(&bytes);
    return error;
}

kt_error *kt_dat_load_metadata(struct kt_tracedat *dat)
{
    struct kt_ftrace *ftrace = kt_ftrace_of(dat->source);
    ftrace->fetch = fetch_text;
    ftrace->has_text[KT_FTRACE_BTF] = ftrace->has_text[KT_FTRACE_MODULES] = true;
    KT_TRY(kt_dat_tolerate(dat, load_passing_block(dat, KT_DAT_HEADERS)));
    KT_TRY(kt_dat_tolerate(dat, load_block(dat, KT_DAT_OWN_FORMATS, &dat->formats[0])));
    KT_TRY(kt_dat_tolerate(dat, load_block(dat, KT_DAT_FORMATS, &dat->formats[1])));
    KT_TRY(kt_dat_tolerate(dat, load_passing_block(dat, KT_DAT_TASK_NAMES)));
    return kt_ftrace_finish(ftrace);
}

/* The blocks that copy tracefs's own files. */
#include "formats/tracedat/writer/writer_state.h"

#include <stdio.h>

static const char event_header[] = "# compressed entry header\n"
                                   "\ttype_len    :    5 bits\n"
                                   "\ttime_delta  :   27 bits\n"
                                   "\tarray       :   32 bits\n\n"
                                   "\tpadding     : type == 29\n"
                                   "\ttime_extend : type == 30\n"
                                   "\ttime_stamp : type == 31\n"
                                   "\tdata max type_len  == 28\n";

static void put_sized(const struct kt_dat_setup *setup, struct kt_span text, size_t size_of_size,
                      struct kt_buffer *out)
{
    kt_put_binary(out, text.size, size_of_size, setup->big_endian);
    kt_put_span(out, text);
}

static void put_headers(const struct kt_dat_setup *setup, const struct kt_dat_metadata *metadata,
                        struct kt_buffer *out)
{
    char page_header[256];
    snprintf(page_header, sizeof(page_header),
             "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
             "\tfield: local_t commit;\toffset:8;\tsize:%u;\tsigned:1;\n"
             "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
             "\tfield: char data;\toffset:%u;\tsize:%u;\tsigned:0;\n",
             setup->long_size, 8 + setup->long_size, setup->page_size - 8 - setup->long_size);
    kt_put(out, "header_page", sizeof("header_page"));
    put_sized(setup, metadata->header_page.size ? metadata->header_page : kt_span_of(page_header), 8, out);
    kt_put(out, "header_event", sizeof("header_event"));
    put_sized(setup, metadata->header_event.size ? metadata->header_event : kt_span_of(event_header), 8, out);
}

static bool is_own(const struct kt_dat_format_file *format)
{
    return strcmp(format->system, "ftrace") == 0;
}

/* A count whose value is known only afterwards. */
static size_t begin_count(struct kt_buffer *out)
{
    kt_put_repeated(out, '\0', 4);
    return out->size - 4;
}

static void raise_count(const struct kt_dat_setup *setup, struct kt_buffer *out, size_t at)
{
    if (!out->failed)
        kt_store(out->data + at, kt_load32(out->data + at, setup->big_endian) + 1, 4, setup->big_endian);
}

static void put_formats(const struct kt_dat_setup *setup, const struct kt_dat_metadata *metadata, bool own,
                        struct kt_buffer *out)
{
    size_t first_count = begin_count(out), format_count = first_count;
    const char *system = NULL;
    for (size_t i = 0; i < metadata->format_count; i++) {
        const struct kt_dat_format_file *format = &metadata->formats[i];
        if (is_own(format) != own)
            continue;
        if (!own && (!system || strcmp(system, format->system) != 0)) {
            system = format->system;
            raise_count(setup, out, first_count);
            kt_put_with_nul(out, system);
            format_count = begin_count(out);
        }
        raise_count(setup, out, format_count);
        put_sized(setup, format->text, 8, out);
    }
}

void kt_dat_put_metadata(const struct kt_dat_setup *setup, const struct kt_dat_metadata *metadata,
                         enum kt_dat_id id, struct kt_buffer *out)
{
    if (id == KT_DAT_HEADERS)
        put_headers(setup, metadata, out);
    else if (id <= KT_DAT_FORMATS)
        put_formats(setup, metadata, id == KT_DAT_OWN_FORMATS, out);
    else if (id > KT_DAT_TASK_NAMES)
        kt_put_span(out, id == KT_DAT_BTF ? metadata->btf : metadata->modules);
    else if (id == KT_DAT_TASK_NAMES)
        put_sized(setup, metadata->saved_cmdlines, 8, out);
    else
        put_sized(setup, id == KT_DAT_KALLSYMS ? metadata->kallsyms : metadata->printk_formats, 4, out);
}

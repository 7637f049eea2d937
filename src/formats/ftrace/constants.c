#include "formats/ftrace/constants.h"

#include "formats/ftrace/btf/btf.h"

#include <inttypes.h>
#include <stdio.h>

/* They are searched line by line. A kernel's formats name a few thousand in all. */
#define TEXT_LIMIT KT_MIB
#define NAME_LIMIT 256
#define HZ_LIMIT 100000

const struct kt_boot_variable kt_boot_variables[] = {
    {"vmemmap_base", "unsigned long"}, {"page_offset_base", "unsigned long"}, {"memstart_addr", "s64"},
    {"vmemmap", "struct page *"},      {"mem_map", "struct page *"},          {0}};

kt_error *kt_constants_add(struct kt_ftrace *ftrace, struct kt_span text)
{
    text = kt_span_trim(text);
    if (!text.size || ftrace->constants.size + text.size > TEXT_LIMIT)
        return NULL;
    kt_put_char(&ftrace->constants, '\n');
    kt_put_span(&ftrace->constants, text);
    KT_NEED(!ftrace->constants.failed);
    return NULL;
}

/* Its data is NULL if there is none. */
static struct kt_span saved_text(const struct kt_ftrace *ftrace, struct kt_span name)
{
    char start[NAME_LIMIT + 3];
    if (name.size > NAME_LIMIT)
        return (struct kt_span){0};
    snprintf(start, sizeof(start), "\n%.*s=", (int)name.size, name.data);
    struct kt_span rest = kt_span_after(kt_buffer_since(&ftrace->constants, 0), start);
    return rest.data ? kt_span_cut(&rest, '\n') : rest;
}

bool kt_constants_have(const struct kt_ftrace *ftrace, struct kt_span line)
{
    return saved_text(ftrace, kt_span_cut(&line, '=')).data;
}

static bool note_use(struct kt_span name, uint64_t value, struct kt_buffer *used)
{
    kt_put_format(used, "%.*s=0x%" PRIx64 "\n", (int)name.size, name.data, value);
    return true;
}

bool kt_constant_saved(const struct kt_ftrace *ftrace, struct kt_span name, uint64_t *value,
                       struct kt_buffer *used)
{
    struct kt_span text = saved_text(ftrace, name);
    return text.data && kt_span_parse_signed(&text, value) && note_use(name, *value, used);
}

bool kt_constant_hz(const struct kt_ftrace *ftrace, uint64_t *hz, struct kt_buffer *used)
{
    if (kt_constant_saved(ftrace, kt_span_of("HZ"), hz, used))
        return *hz && *hz <= HZ_LIMIT;
    /* These events print an inode's age in seconds. */
    for (size_t i = 0; i < ftrace->types.count; i++) {
        const kt_type *type = &ftrace->types.items[i];
        if (strcmp(type->system, "writeback") != 0)
            continue;
        struct kt_span rest = kt_span_after(((const struct kt_ftrace_type *)type->format_data)->text,
                                            "(jiffies - REC->dirtied_when) / ");
        if (rest.data && kt_span_parse_digits(&rest, 10, hz) && *hz && *hz <= HZ_LIMIT)
            return note_use(kt_span_of("HZ"), *hz, used);
    }
    return false;
}

bool kt_constant_enumerator(struct kt_ftrace *ftrace, struct kt_span name, uint64_t *value,
                            struct kt_buffer *used)
{
    if (kt_constant_saved(ftrace, name, value, used))
        return true;
    struct kt_btf *btf = kt_ftrace_btf(ftrace);
    bool found = btf && kt_btf_enumerator(btf, name, value);
    used->failed |= btf && kt_btf_lacked_memory(btf);
    return found && note_use(name, *value, used);
}

bool kt_constant_struct_size(struct kt_ftrace *ftrace, struct kt_span tag, uint64_t *size,
                             struct kt_buffer *used)
{
    char name[NAME_LIMIT];
    snprintf(name, sizeof(name), "sizeof(struct %.*s)", (int)KT_MIN(tag.size, NAME_LIMIT / 2), tag.data);
    if (kt_constant_saved(ftrace, kt_span_of(name), size, used))
        return true;
    struct kt_btf *btf = kt_ftrace_btf(ftrace);
    *size = btf ? kt_btf_struct_size(btf, tag) : 0;
    used->failed |= btf && kt_btf_lacked_memory(btf);
    return *size && note_use(kt_span_of(name), *size, used);
}

struct kt_span kt_constant_probed_event(const kt_type *probe, struct kt_buffer *used)
{
    char name[NAME_LIMIT];
    snprintf(name, sizeof(name), "%s/%s", probe->system, probe->name);
    struct kt_span event = saved_text(kt_ftrace_of(probe->source), kt_span_of(name));
    if (event.data)
        kt_put_format(used, "%s=%.*s\n", name, (int)event.size, event.data);
    return event;
}

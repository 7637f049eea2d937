#include "formats/tracedat/writer/format_set.h"

/* perf's events may have these in their names, which trace-cmd cannot parse. */
#define NOT_IN_NAMES "-=,"

static kt_error *choose_id(struct kt_dat_format_set *set, uint16_t *id)
{
    /* From the top, where no kernel's own are. */
    for (uint32_t next = KT_FTRACE_IDS - 1; kt_map_find(&set->ids, *id); next--) {
        if (!next)
            return kt_fail(KT_BAD_INPUT, "the inputs have more event types than a trace.dat can number");
        *id = (uint16_t)next;
    }
    KT_NEED(kt_map_insert(&set->ids, *id));
    return NULL;
}

static kt_error *rewrite_heading(struct kt_dat_format_set *set, const char *name, uint16_t id,
                                 struct kt_span body, struct kt_span *text)
{
    struct kt_buffer made = {0};
    kt_put_text(&made, "name: ");
    for (; *name; name++)
        kt_put_char(&made, (char)(strchr(NOT_IN_NAMES, *name) ? '_' : *name));
    kt_put_format(&made, "\nID: %u\n", id);
    kt_put_span(&made, body);
    *text =
        (struct kt_span){made.failed ? NULL : kt_arena_copy(&set->arena, made.data, made.size), made.size};
    kt_buffer_free(&made);
    KT_NEED(text->data);
    return NULL;
}

kt_error *kt_dat_format_set_add_file(struct kt_dat_format_set *set, struct kt_dat_format_file file,
                                     const char *name, uint16_t *id)
{
    uint16_t own_id = *id;
    struct kt_span body = kt_span_after(file.text, "name:");
    kt_span_cut(&body, '\n');
    kt_span_cut(&body, '\n');
    struct kt_buffer key = {0};
    kt_put_format(&key, "%s\n%s\n", file.system, name);
    kt_put_span(&key, body);
    struct kt_text_entry *same =
        key.failed ? NULL : kt_text_map_insert(&set->by_text, 0, kt_buffer_since(&key, 0));
    kt_buffer_free(&key);
    KT_NEED(same);
    if (same->number) {
        *id = (uint16_t)(same->number - 1);
        return NULL;
    }
    KT_TRY(choose_id(set, id));
    if (*id != own_id || strpbrk(name, NOT_IN_NAMES))
        KT_TRY(rewrite_heading(set, name, *id, body, &file.text));
    same->number = *id + 1U;
    KT_NEED(KT_PUSH(&set->files, file));
    return NULL;
}

kt_error *kt_dat_format_set_add(struct kt_dat_format_set *set, const kt_type *type, uint16_t *id)
{
    struct kt_dat_format_file file = {type->system, ((const struct kt_ftrace_type *)type->format_data)->text};
    *id = (uint16_t)type->native_id;
    return kt_dat_format_set_add_file(set, file, type->name, id);
}

static int compare_files(const void *a, const void *b)
{
    const struct kt_dat_format_file *x = a, *y = b;
    int order = strcmp(x->system, y->system);
    order = order ? order : memcmp(x->text.data, y->text.data, KT_MIN(x->text.size, y->text.size));
    return order ? order : KT_COMPARE(x->text.size, y->text.size);
}

void kt_dat_format_set_list(struct kt_dat_format_set *set, struct kt_dat_metadata *metadata)
{
    KT_SORT(&set->files, compare_files);
    metadata->formats = set->files.items;
    metadata->format_count = set->files.count;
}

void kt_dat_format_set_free(struct kt_dat_format_set *set)
{
    free(set->files.items);
    kt_map_free(&set->ids);
    kt_text_map_free(&set->by_text);
    kt_arena_free(&set->arena);
}

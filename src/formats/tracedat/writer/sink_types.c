/* The BTF and the constants of a converted file. */
#include "formats/ftrace/btf/btf.h"
#include "formats/ftrace/printfmt/program.h"
#include "formats/tracedat/writer/sink_state.h"

struct prototypes {
    KT_VECTOR(const struct kt_prototype *) list;
    bool is_needed;
};

static int compare_prototypes(const void *a, const void *b)
{
    return strcmp((*(const struct kt_prototype *const *)a)->name,
                  (*(const struct kt_prototype *const *)b)->name);
}

static bool is_same_prototype(const struct kt_prototype *a, const struct kt_prototype *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (strcmp(a->parameters[i].field.name, b->parameters[i].field.name) != 0)
            return false;
    return a->count == b->count;
}

/* Leaves one of each name, and none where the inputs' kernels disagree. */
static void drop_repeats(struct prototypes *prototypes)
{
    const struct kt_prototype **items = prototypes->list.items;
    size_t kept = 0;
    KT_SORT(&prototypes->list, compare_prototypes);
    for (size_t i = 0, next; i < prototypes->list.count; i = next) {
        bool agree = true;
        for (next = i + 1; next < prototypes->list.count && strcmp(items[i]->name, items[next]->name) == 0;
             next++)
            agree &= is_same_prototype(items[i], items[next]);
        if (agree)
            items[kept++] = items[i];
    }
    prototypes->list.count = kept;
}

static kt_error *list_prototypes(const struct kt_dat_sink *sink, struct prototypes *prototypes)
{
    for (size_t i = 0; i < sink->setup->source_count; i++) {
        const struct kt_map *needed =
            sink->sources[i].needs ? kt_dat_needed_prototypes(sink->sources[i].needs) : NULL;
        prototypes->is_needed |= !!needed;
        for (const struct kt_map_slot *slot = NULL; needed && (slot = kt_map_next(needed, slot));)
            KT_NEED(KT_PUSH(&prototypes->list, slot->pointer));
    }
    drop_repeats(prototypes);
    return NULL;
}

kt_error *kt_dat_sink_put_btf(const struct kt_dat_sink *sink, struct kt_buffer *out)
{
    if (kt_dat_sink_copies_btf(sink))
        return kt_dat_fetch_table(kt_ftrace_of(sink->setup->sources), KT_FTRACE_BTF, true, out);
    struct prototypes prototypes = {0};
    kt_error *error = list_prototypes(sink, &prototypes);
    if (!error && prototypes.is_needed)
        error = kt_btf_put_subset(prototypes.list.items, prototypes.list.count, sink->file.big_endian, out);
    free((void *)prototypes.list.items);
    return error;
}

struct lines {
    KT_VECTOR(struct kt_span) list;
};

static int compare_lines(const void *a, const void *b)
{
    const struct kt_span *x = a, *y = b;
    int order = memcmp(x->data, y->data, KT_MIN(x->size, y->size));
    return order ? order : KT_COMPARE(x->size, y->size);
}

static kt_error *list_constants(const struct kt_dat_sink *sink, struct lines *lines)
{
    const struct kt_sink_setup *setup = sink->setup;
    for (const struct kt_source *source = setup->sources; source < setup->sources + setup->source_count;
         source++) {
        for (size_t i = 0; i < source->type_count; i++) {
            if (!sink->ids[source->first_type + i])
                continue;
            const struct kt_program *program = kt_program_of(&source->types[i]);
            KT_NEED(program);
            for (struct kt_span rest = program->constants; rest.size;)
                KT_NEED(KT_PUSH(&lines->list, kt_span_cut(&rest, '\n')));
        }
    }
    KT_SORT(&lines->list, compare_lines);
    return NULL;
}

static struct kt_span name_in(struct kt_span line)
{
    return kt_span_cut(&line, '=');
}

kt_error *kt_dat_sink_put_constants(const struct kt_dat_sink *sink, struct kt_buffer *out)
{
    if (kt_dat_sink_copies_btf(sink)) {
        kt_put_span(out, kt_span_trim(kt_buffer_since(&kt_ftrace_of(sink->setup->sources)->constants, 0)));
        return NULL;
    }
    struct lines lines = {0};
    kt_error *error = list_constants(sink, &lines);
    const struct kt_span *items = lines.list.items;
    /* A value that differs between the inputs is not known. */
    for (size_t first = 0, end = 0; !error && first < lines.list.count; first = end) {
        while (end < lines.list.count && kt_span_equal(name_in(items[first]), name_in(items[end])))
            end++;
        if (kt_span_equal(items[first], items[end - 1]))
            kt_put_format(out, "%.*s\n", (int)items[first].size, items[first].data);
    }
    free(lines.list.items);
    return error;
}

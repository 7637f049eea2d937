#include "record/kernel/kernel.h"

#include "formats/ftrace/format_file.h"

static kt_error *list_tracers(kt_kernel *kernel)
{
    const char *words;
    KT_TRY(kt_tracefs_value(&kernel->tracefs, "", "available_tracers", &words));
    for (struct kt_span rest = kt_span_of(words); rest.size;) {
        const char *tracer = kt_arena_text(&kernel->tracefs.arena, kt_span_cut(&rest, ' '));
        KT_NEED(tracer && KT_PUSH(&kernel->tracers, tracer));
    }
    return NULL;
}

static kt_error *fill(kt_kernel *kernel, const char *root)
{
    struct kt_source *source = &kernel->source;
    struct kt_tracefs *tracefs = &kernel->tracefs;
    const char *page_header;
    KT_TRY(kt_tracefs_open(tracefs, root));
    KT_TRY(list_tracers(kernel));
    KT_TRY(kt_event_list_load(&kernel->offered, tracefs));
    KT_TRY(kt_tracefs_value(tracefs, "events/", "header_page", &page_header));
    KT_NEED(source->input.name = strdup(tracefs->root));
    KT_TRY(kt_ftrace_create(source, KT_HOST_BIG_ENDIAN, sizeof(long)));
    kt_ftrace_set_page_header(kt_ftrace_of(source), kt_span_of(page_header));
    source->type_count = kernel->offered.events.count;
    KT_NEED((source->types = KT_NEW(&source->arena, kt_type, source->type_count + 1)) &&
            (kernel->names = KT_NEW(&source->arena, const char *, source->type_count + 1)));
    for (size_t i = 0; i < source->type_count; i++) {
        const struct kt_offered_event *event = &kernel->offered.events.items[i];
        KT_NEED(kernel->names[i] = kt_tracefs_text(tracefs, "%s:%s", event->system, event->name));
        source->types[i] =
            (kt_type){.name = event->name, .system = event->system, .source = source, .index = (uint32_t)i};
    }
    return NULL;
}

kt_error *kt_kernel_open(const char *tracefs, kt_kernel **kernel)
{
    kt_kernel *made = calloc(1, sizeof(*made));
    *kernel = NULL;
    KT_NEED(made);
    kt_notices_init(&made->notices);
    kt_source_init(&made->source, &made->notices);
    made->source.input.fd = -1;
    kt_error *error = fill(made, tracefs);
    if (error)
        kt_kernel_close(made);
    else
        *kernel = made;
    return error;
}

void kt_kernel_close(kt_kernel *kernel)
{
    if (!kernel)
        return;
    kt_ftrace_free(kt_ftrace_of(&kernel->source));
    kt_source_free(&kernel->source);
    kt_notices_free(&kernel->notices);
    free((void *)kernel->tracers.items);
    kt_event_list_free(&kernel->offered);
    kt_tracefs_close(&kernel->tracefs);
    free(kernel);
}

const char *kt_kernel_tracer(const kt_kernel *kernel, size_t index)
{
    return index < kernel->tracers.count ? kernel->tracers.items[index] : NULL;
}

const char *kt_kernel_event(const kt_kernel *kernel, size_t index)
{
    return index < kernel->source.type_count ? kernel->names[index] : NULL;
}

static kt_error *read_format(kt_kernel *kernel, kt_type *type)
{
    const char *folder = kernel->offered.events.items[type->index].folder, *text;
    struct kt_ftrace_type *details = KT_NEW(&kernel->source.arena, struct kt_ftrace_type, 1);
    struct kt_span name;
    KT_NEED(details);
    KT_TRY(kt_tracefs_value(&kernel->tracefs, folder, "format", &text));
    details->text = kt_span_of(text);
    if (!kt_format_file_identify(details->text, &name, &type->native_id))
        return kt_fail(KT_BAD_INPUT, "%s/%sformat: it has no readable name and ID", kernel->tracefs.root,
                       folder);
    type->format_data = details;
    return NULL;
}

kt_error *kt_kernel_event_type(kt_kernel *kernel, size_t index, const kt_type **type)
{
    *type = NULL;
    if (index >= kernel->source.type_count)
        return kt_fail(KT_BAD_USAGE, "the kernel has %zu events, and none with the index %zu",
                       kernel->source.type_count, index);
    kt_type *found = &kernel->source.types[index];
    if (!found->format_data)
        KT_TRY(read_format(kernel, found));
    KT_NEED(kt_type_load(found));
    *type = found;
    return NULL;
}

#include "record/capture/metadata/metadata.h"

#include "formats/ftrace/format_file.h"

#include <errno.h>
#include <stdio.h>

/* For an id that no format file has, so that we look only once. */
#define NO_FORMAT UINT64_MAX

static bool was_seen(const struct kt_metadata *metadata, uint64_t id)
{
    return metadata->survey.ids[id] & KT_ID_SEEN;
}

static kt_error *add_format(struct kt_metadata *metadata, const struct kt_offered_event *event,
                            bool only_if_seen)
{
    struct kt_tracefs *tracefs = &metadata->session->tracefs;
    kt_error *error = kt_tracefs_read(tracefs, event->folder, "format", &metadata->text);
    struct kt_span text = kt_buffer_since(&metadata->text, 0), name;
    uint32_t id;
    /* Its module or probe may have gone since it was listed. */
    if (error && kt_error_errno(error) != ENOENT && kt_error_errno(error) != ENODEV)
        return error;
    bool is_wanted = !error && kt_format_file_identify(text, &name, &id) &&
                     !kt_map_find(&metadata->format_of_id, id) && (!only_if_seen || was_seen(metadata, id));
    kt_error_free(error);
    if (!is_wanted)
        return NULL;
    struct kt_kernel_format format = {
        event->system,
        event->name,
        (uint16_t)id,
        {kt_arena_text(&tracefs->arena, text), text.size},
        kt_symbol_need_of(event->system, event->name, text, kt_session_has_top(metadata->session)),
        false};
    KT_NEED(format.text.data && kt_map_add(&metadata->format_of_id, id, metadata->formats.count) &&
            KT_PUSH(&metadata->formats, format));
    return NULL;
}

const struct kt_kernel_format *kt_metadata_format(const struct kt_metadata *metadata, const char *system,
                                                  const char *name)
{
    for (size_t i = 0; i < metadata->formats.count; i++) {
        const struct kt_kernel_format *format = &metadata->formats.items[i];
        if (strcmp(format->name, name) == 0 && strcmp(format->system, system) == 0)
            return format;
    }
    return NULL;
}

static kt_error *add_all_formats(struct kt_metadata *metadata, bool only_if_seen)
{
    const struct kt_event_list *offered = &metadata->session->offered;
    for (size_t i = 0; i < offered->events.count; i++)
        KT_TRY(add_format(metadata, &offered->events.items[i], only_if_seen));
    return NULL;
}

static kt_error *read_printk_formats(struct kt_metadata *metadata)
{
    const struct kt_tracefs *tracefs = &metadata->session->tracefs;
    metadata->has_written_printk = false;
    return kt_tracefs_has(tracefs, "", "printk_formats")
               ? kt_tracefs_read(tracefs, "", "printk_formats", &metadata->printk_formats)
               : NULL;
}

kt_error *kt_metadata_init(struct kt_metadata *metadata, struct kt_session *session)
{
    *metadata = (struct kt_metadata){.session = session, .long_size = sizeof(long)};
    struct kt_field_line commit;
    KT_NEED(metadata->survey.ids = calloc(KT_FTRACE_IDS, sizeof(*metadata->survey.ids)));
    KT_TRY(kt_tracefs_read(&session->tracefs, "events/", "header_page", &metadata->header_page));
    KT_TRY(kt_tracefs_read(&session->tracefs, "events/", "header_event", &metadata->header_event));
    /* We may be a 32-bit program on a 64-bit kernel. */
    if (kt_format_file_find_field(kt_buffer_since(&metadata->header_page, 0), "commit", &commit))
        metadata->long_size = commit.size == 4 ? 4 : 8;
    for (size_t i = 0; i < session->offered.events.count; i++)
        if (!session->offered.events.items[i].can_be_enabled)
            KT_TRY(add_format(metadata, &session->offered.events.items[i], false));
    for (size_t i = 0; i < session->enabled.count; i++)
        KT_TRY(add_format(metadata, &session->enabled.items[i], false));
    /* Even its strings are found by how far the kernel has moved. */
    for (size_t i = 0; i < session->buffers.count; i++)
        if (session->buffers.items[i].last_boot)
            metadata->need = KT_ALL_SYMBOLS;
    return read_printk_formats(metadata);
}

void kt_metadata_free(struct kt_metadata *metadata)
{
    struct kt_buffer *texts[] = {&metadata->header_page, &metadata->header_event, &metadata->printk_formats,
                                 &metadata->text, &metadata->constants.lines};
    for (size_t i = 0; i < KT_COUNT(texts); i++)
        kt_buffer_free(texts[i]);
    free(metadata->formats.items);
    free(metadata->names.items);
    free((void *)metadata->survey.ids);
    kt_packer_free(&metadata->packer);
    kt_packer_free(&metadata->btf);
    kt_kernel_symbols_free(&metadata->symbols);
    kt_buffer_free(&metadata->user_symbols);
    kt_task_table_free(&metadata->tasks);
    kt_map_free(&metadata->format_of_id);
    kt_map_free(&metadata->name_of_pid);
}

/* A trigger, or whoever set up a buffer that we only found, may have enabled any event. */
static kt_error *find_missing_formats(struct kt_metadata *metadata)
{
    bool has_looked = false;
    for (uint32_t id = 0; id < KT_FTRACE_IDS; id++) {
        if (!was_seen(metadata, id) || kt_map_find(&metadata->format_of_id, id))
            continue;
        if (!has_looked) {
            KT_TRY(kt_event_list_load(&metadata->session->offered, &metadata->session->tracefs));
            KT_TRY(add_all_formats(metadata, true));
        }
        has_looked = true;
        KT_NEED(kt_map_find(&metadata->format_of_id, id) ||
                kt_map_add(&metadata->format_of_id, id, NO_FORMAT));
    }
    return NULL;
}

static kt_error *note_new_events(struct kt_metadata *metadata)
{
    KT_TRY(find_missing_formats(metadata));
    for (size_t i = 0; i < metadata->formats.count; i++)
        if (was_seen(metadata, metadata->formats.items[i].id))
            metadata->need = KT_MAX(metadata->need, metadata->formats.items[i].need);
    return NULL;
}

static kt_error *note_name(struct kt_metadata *metadata, int32_t pid, struct kt_span text, int64_t now)
{
    struct kt_map_slot *slot = kt_map_insert(&metadata->name_of_pid, (uint32_t)pid);
    KT_NEED(slot && (slot->number || KT_PUSH(&metadata->names, (struct kt_saved_name){.pid = pid})));
    slot->number = slot->number ? slot->number : metadata->names.count;
    struct kt_saved_name *name = &metadata->names.items[slot->number - 1];
    name->seen = now;
    if (!kt_span_is(text, name->text)) {
        snprintf(name->text, sizeof(name->text), "%.*s", (int)text.size, text.data);
        name->is_written = false;
    }
    return NULL;
}

/* The kernel's list is short, and making it longer would empty it for everybody. So it is read often. */
static kt_error *read_names(struct kt_metadata *metadata)
{
    int64_t now = kt_steady_time();
    KT_TRY(kt_tracefs_read(&metadata->session->tracefs, "", "saved_cmdlines", &metadata->text));
    for (struct kt_span rest = kt_buffer_since(&metadata->text, 0); rest.size;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        uint64_t pid;
        if (kt_span_parse_digits(&line, 10, &pid) && pid <= INT32_MAX && line.size > 1 &&
            !kt_span_is(line, " <...>"))
            KT_TRY(note_name(metadata, (int32_t)pid, kt_span_from(line, 1), now));
    }
    return NULL;
}

kt_error *kt_metadata_refresh(struct kt_metadata *metadata)
{
    KT_TRY(read_names(metadata));
    return atomic_exchange(&metadata->survey.has_news, false) ? note_new_events(metadata) : NULL;
}

static kt_error *fetch_symbols(struct kt_metadata *metadata, enum kt_symbol_need need)
{
    metadata->symbols_written = KT_NO_SYMBOLS;
    return kt_kernel_symbols_fetch(&metadata->symbols, need, metadata->session->control);
}

kt_error *kt_metadata_prepare(struct kt_metadata *metadata, bool expects_markers)
{
    enum kt_symbol_need need = metadata->session->records_addresses ? KT_ALL_SYMBOLS : KT_NO_SYMBOLS;
    for (size_t i = 0; i < metadata->formats.count; i++) {
        const struct kt_kernel_format *format = &metadata->formats.items[i];
        if (strcmp(format->system, "ftrace") != 0 || (expects_markers && strcmp(format->name, "print") == 0))
            need = KT_MAX(need, format->need);
    }
    return need ? fetch_symbols(metadata, need) : NULL;
}

static kt_error *learn_constants(struct kt_metadata *metadata, bool only_if_seen)
{
    struct kt_dat_format_file *fresh = calloc(metadata->formats.count + 1, sizeof(*fresh));
    size_t count = 0;
    KT_NEED(fresh);
    for (size_t i = 0; i < metadata->formats.count; i++) {
        struct kt_kernel_format *format = &metadata->formats.items[i];
        if (format->has_constants || (only_if_seen && !was_seen(metadata, format->id)))
            continue;
        format->has_constants = true;
        if (strcmp(format->system, "ftrace") != 0)
            fresh[count++] = (struct kt_dat_format_file){format->system, format->text};
    }
    kt_error *error = count ? kt_kernel_constants_learn(&metadata->constants, &metadata->session->tracefs,
                                                        metadata->long_size, fresh, count)
                            : NULL;
    free(fresh);
    return error;
}

static bool may_have_arguments(const struct kt_metadata *metadata, const char *event, bool only_if_seen)
{
    const struct kt_kernel_format *format = kt_metadata_format(metadata, "ftrace", event);
    return metadata->session->may_record_arguments && format &&
           (!only_if_seen || was_seen(metadata, format->id)) && kt_span_after(format->text, " args[").data;
}

static kt_error *fetch_types(struct kt_metadata *metadata, bool only_if_seen)
{
    KT_TRY(learn_constants(metadata, only_if_seen));
    if (metadata->has_fetched_btf ||
        !(metadata->constants.need_btf || may_have_arguments(metadata, "function", only_if_seen) ||
          may_have_arguments(metadata, "funcgraph_entry", only_if_seen)))
        return NULL;
    struct kt_buffer bytes = {0};
    metadata->has_fetched_btf = true;
    metadata->has_written_btf = false;
    kt_error *error = kt_kernel_btf_read(&metadata->session->tracefs, &bytes);
    if (!error && bytes.size)
        error = kt_frame_pack(&metadata->btf, (struct kt_frame_label){.kind = KT_FRAME_BTF},
                              kt_buffer_since(&bytes, 0));
    kt_buffer_free(&bytes);
    return error;
}

kt_error *kt_metadata_prepare_types(struct kt_metadata *metadata)
{
    return fetch_types(metadata, false);
}

kt_error *kt_metadata_complete(struct kt_metadata *metadata, bool checks_modules)
{
    bool has_new_module = checks_modules && metadata->need == KT_ALL_SYMBOLS &&
                          kt_kernel_symbols_lack_module(&metadata->symbols);
    if (has_new_module)
        KT_TRY(read_printk_formats(metadata));
    metadata->has_fetched_btf &= !has_new_module;
    KT_TRY(fetch_types(metadata, true));
    return has_new_module || metadata->need > metadata->symbols.fetched
               ? fetch_symbols(metadata, metadata->need)
               : NULL;
}

kt_error *kt_metadata_fetch_everything(struct kt_metadata *metadata)
{
    metadata->need = KT_ALL_SYMBOLS;
    KT_TRY(fetch_symbols(metadata, KT_ALL_SYMBOLS));
    KT_TRY(add_all_formats(metadata, false));
    return fetch_types(metadata, false);
}

kt_error *kt_metadata_write_frame(struct kt_metadata *metadata, struct kt_frame_label label,
                                  struct kt_span payload, kt_frame_sink *sink, void *data)
{
    KT_TRY(kt_frame_pack(&metadata->packer, label, payload));
    return sink(&metadata->packer.frame, data);
}

static kt_error *write_text(struct kt_metadata *metadata, enum kt_frame_kind kind,
                            const struct kt_buffer *text, kt_frame_sink *sink, void *data)
{
    KT_NEED(!text->failed);
    return text->size ? kt_metadata_write_frame(metadata, (struct kt_frame_label){.kind = kind},
                                                kt_buffer_since(text, 0), sink, data)
                      : NULL;
}

static kt_error *write_formats(struct kt_metadata *metadata, kt_frame_sink *sink, void *data)
{
    struct kt_buffer *text = &metadata->text;
    text->size = 0;
    for (size_t i = metadata->formats_written; i < metadata->formats.count; i++)
        kt_put_format(text, "%s%c%s%c", metadata->formats.items[i].system, '\0',
                      metadata->formats.items[i].text.data, '\0');
    KT_TRY(write_text(metadata, KT_FRAME_FORMATS, text, sink, data));
    metadata->formats_written = metadata->formats.count;
    return NULL;
}

static kt_error *write_tasks(struct kt_metadata *metadata, kt_frame_sink *sink, void *data)
{
    struct kt_buffer *text = &metadata->text;
    text->size = 0;
    for (size_t i = 0; i < metadata->names.count; i++)
        if (!metadata->names.items[i].is_written)
            kt_put_format(text, "%d %s\n", metadata->names.items[i].pid, metadata->names.items[i].text);
    KT_TRY(write_text(metadata, KT_FRAME_NAMES, text, sink, data));
    for (size_t i = 0; i < metadata->names.count; i++)
        metadata->names.items[i].is_written = true;
    text->size = 0;
    kt_task_table_put_news(&metadata->tasks, text);
    return write_text(metadata, KT_FRAME_TASKS, text, sink, data);
}

/* The parts that events can least do without come first, in case the disk fills up. */
kt_error *kt_metadata_write(struct kt_metadata *metadata, kt_frame_sink *sink, void *data)
{
    if (!metadata->has_written_start) {
        KT_TRY(write_text(metadata, KT_FRAME_HEADER_PAGE, &metadata->header_page, sink, data));
        KT_TRY(write_text(metadata, KT_FRAME_HEADER_EVENT, &metadata->header_event, sink, data));
        metadata->has_written_start = true;
    }
    KT_TRY(write_formats(metadata, sink, data));
    KT_TRY(write_tasks(metadata, sink, data));
    struct kt_span constants = kt_buffer_since(&metadata->constants.lines, metadata->constants_written);
    if (constants.size)
        KT_TRY(kt_metadata_write_frame(metadata, (struct kt_frame_label){.kind = KT_FRAME_CONSTANTS},
                                       constants, sink, data));
    metadata->constants_written += constants.size;
    if (!metadata->has_written_printk)
        KT_TRY(write_text(metadata, KT_FRAME_PRINTK, &metadata->printk_formats, sink, data));
    metadata->has_written_printk = true;
    struct kt_span names = kt_buffer_since(&metadata->user_symbols, metadata->user_symbols_written);
    if (names.size)
        KT_TRY(kt_metadata_write_frame(metadata, (struct kt_frame_label){.kind = KT_FRAME_USER_SYMBOLS},
                                       names, sink, data));
    metadata->user_symbols_written += names.size;
    enum kt_symbol_need due = KT_MIN(metadata->need, metadata->symbols.fetched);
    if (due > metadata->symbols_written && metadata->symbols.frames[due].frame.size)
        KT_TRY(sink(&metadata->symbols.frames[due].frame, data));
    metadata->symbols_written = due;
    if (!metadata->has_written_btf && metadata->btf.frame.size)
        KT_TRY(sink(&metadata->btf.frame, data));
    metadata->has_written_btf = true;
    return NULL;
}

kt_error *kt_metadata_restart(struct kt_metadata *metadata, int64_t since)
{
    size_t count = metadata->names.count;
    metadata->has_written_start = metadata->has_written_printk = metadata->has_written_btf = false;
    metadata->symbols_written = KT_NO_SYMBOLS;
    metadata->formats_written = metadata->constants_written = metadata->names.count = 0;
    kt_map_clear(&metadata->name_of_pid);
    for (size_t i = 0; i < count; i++) {
        struct kt_saved_name name = metadata->names.items[i];
        if (name.seen >= since)
            KT_TRY(note_name(metadata, name.pid, kt_span_of(name.text), name.seen));
    }
    return kt_task_table_restart(&metadata->tasks, since);
}

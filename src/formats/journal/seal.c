#include "formats/journal/seal.h"

#include "base/io/draft.h"
#include "formats/journal/contents.h"
#include "formats/tracedat/notes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

struct sealing {
    struct kt_input input;
    struct kt_journal_contents contents;
    struct kt_draft draft;
    struct kt_dat_writer *writer;
    struct kt_map buffers, lanes; /* the writer's numbers plus one, by the journal's */
    struct kt_buffer bytes, names, texts[KT_FTRACE_TEXT_COUNT];
    uint64_t first_fault; /* nothing from here on is copied */
};

static kt_error *create_writer(struct sealing *sealing)
{
    const struct kt_journal_contents *contents = &sealing->contents;
    uint32_t page_size = contents->buffers[0].page_size;
    if (sealing->writer)
        return NULL;
    return kt_dat_writer_create(&(struct kt_dat_setup){.fd = sealing->draft.fd,
                                                       .path = sealing->draft.path,
                                                       .version = 7,
                                                       .compressed = true,
                                                       .big_endian = contents->big_endian,
                                                       .long_size = contents->long_size,
                                                       .page_size = page_size ? page_size : 4 * KT_KIB},
                                &sealing->writer);
}

static kt_error *find_buffer(struct sealing *sealing, uint8_t in_journal, uint32_t *buffer)
{
    const struct kt_journal_buffer *info = &sealing->contents.buffers[in_journal];
    struct kt_map_slot *slot = kt_map_insert(&sealing->buffers, in_journal);
    KT_NEED(slot);
    KT_TRY(create_writer(sealing));
    *buffer = (uint32_t)slot->number - 1;
    if (!slot->number)
        KT_TRY(kt_dat_add_buffer(sealing->writer, info->name, info->clock, info->page_size, buffer));
    if (!slot->number && info->last_boot)
        KT_TRY(kt_dat_add_last_boot(sealing->writer, info->name, kt_span_of(info->last_boot)));
    slot->number = *buffer + (uint64_t)1;
    return NULL;
}

static kt_error *find_lane(struct sealing *sealing, struct kt_frame_label label, uint32_t *lane)
{
    struct kt_map_slot *slot = kt_map_insert(&sealing->lanes, kt_frame_stream(label));
    uint32_t buffer;
    KT_NEED(slot);
    KT_TRY(find_buffer(sealing, label.buffer, &buffer));
    *lane = (uint32_t)slot->number - 1;
    if (!slot->number)
        KT_TRY(kt_dat_add_cpu(sealing->writer, buffer, label.cpu, lane));
    slot->number = *lane + (uint64_t)1;
    return NULL;
}

static kt_error *note_hole(uint64_t offset, uint64_t size, void *data)
{
    struct sealing *sealing = data;
    (void)size;
    sealing->first_fault = KT_MIN(sealing->first_fault, offset);
    return NULL;
}

static kt_error *note_damage(uint64_t offset, kt_error *error, void *data)
{
    kt_error_free(error);
    return note_hole(offset, 0, data);
}

static kt_error *copy_pages(const struct kt_frame *listed, void *data)
{
    struct sealing *sealing = data;
    struct kt_frame frame = {0};
    uint32_t lane;
    if (listed->offset >= sealing->first_fault || !listed->unpacked)
        return NULL;
    kt_error *error =
        kt_frame_fetch(&sealing->input, listed->offset, listed->packed, &sealing->bytes, &frame);
    if (error)
        return kt_error_cause(error) == KT_BAD_INPUT ? note_damage(listed->offset, error, sealing) : error;
    KT_TRY(find_lane(sealing, frame.label, &lane));
    /* A block's header takes the place of the end of the frame's. */
    size_t start = KT_FRAME_HEADER_SIZE - KT_BLOCK_HEADER_SIZE;
    kt_store(sealing->bytes.data + start, frame.packed, 4, sealing->contents.big_endian);
    kt_store(sealing->bytes.data + start + 4, frame.unpacked, 4, sealing->contents.big_endian);
    return kt_dat_add_block(sealing->writer, lane, kt_buffer_since(&sealing->bytes, start),
                            sealing->contents.buffers[frame.label.buffer].page_size);
}

static kt_error *read_text(struct sealing *sealing, const struct kt_frame *frame, struct kt_buffer *text)
{
    text->size = 0;
    return frame->offset && frame->offset < sealing->first_fault ? kt_frame_read(&sealing->input, frame, text)
                                                                 : NULL;
}

static kt_error *copy_texts(struct sealing *sealing, const struct kt_frame *frames, size_t count)
{
    for (const struct kt_frame *frame = frames; count--; frame++) {
        uint32_t buffer;
        KT_TRY(find_buffer(sealing, frame->label.buffer, &buffer));
        KT_TRY(read_text(sealing, frame, &sealing->bytes));
        struct kt_span text = kt_buffer_since(&sealing->bytes, 0);
        KT_TRY(frame->label.kind == KT_FRAME_REPORT
                   ? kt_dat_add_report(sealing->writer, buffer, text)
                   : kt_dat_add_statistics(sealing->writer, buffer, frame->label.cpu, text));
    }
    return NULL;
}

static kt_error *add_option(struct sealing *sealing, enum kt_dat_id id)
{
    const char *text = kt_buffer_text(&sealing->bytes);
    sealing->bytes.size = 0;
    KT_NEED(!sealing->bytes.failed);
    return kt_dat_add_text_option(sealing->writer, id, text);
}

static kt_error *add_notes(struct sealing *sealing, const char *recorder)
{
    const struct kt_journal_contents *contents = &sealing->contents;
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&sealing->buffers, slot));)
        KT_TRY(kt_dat_note_scope(sealing->writer, recorder, contents->buffers[slot->key].name,
                                 &contents->buffers[slot->key].scope));
    KT_TRY(kt_dat_note_constants(sealing->writer, recorder, kt_buffer_since(&contents->constants, 0)));
    /* A note's times are as a reader gives them, so with the log's offset. */
    struct kt_task_names shifted;
    struct kt_buffer details = {0};
    kt_task_names_init(&shifted);
    kt_error *error = kt_task_copy_all_details(&shifted, &contents->names, contents->place.offset)
                          ? kt_put_all_task_details(&details, &shifted)
                          : kt_no_memory();
    if (!error)
        error = kt_dat_note_tasks(sealing->writer, recorder, kt_buffer_since(&details, 0));
    kt_buffer_free(&details);
    kt_task_names_free(&shifted);
    return error;
}

static kt_error *add_options(struct sealing *sealing)
{
    const struct kt_journal_contents *contents = &sealing->contents;
    struct kt_buffer *text = &sealing->bytes;
    text->size = 0;
    kt_put_format(text, "Linux %s %s %s", contents->host, contents->kernel, contents->machine);
    KT_TRY(add_option(sealing, KT_DAT_UNAME));
    kt_put_text(text, contents->recorder);
    if (contents->is_logged) {
        kt_put_text(text, ", log ");
        kt_put_log_place(text, &contents->place);
    }
    KT_TRY(add_notes(sealing, kt_buffer_text(text)));
    KT_TRY(add_option(sealing, KT_DAT_RECORDER));
    kt_put_format(text, "%" PRId64, contents->place.offset);
    return contents->place.offset ? add_option(sealing, KT_DAT_OFFSET) : NULL;
}

static int compare_systems(const void *a, const void *b)
{
    const struct kt_dat_format_file *x = a, *y = b;
    int order = strcmp(x->system, y->system);
    return order ? order : strcmp(x->text.data, y->text.data);
}

static kt_error *finish(struct sealing *sealing)
{
    struct kt_journal_contents *contents = &sealing->contents;
    struct kt_buffer *names = &sealing->names;
    struct kt_span texts[KT_FTRACE_TEXT_COUNT];
    for (size_t i = 0; i < KT_COUNT(texts); i++) {
        KT_TRY(read_text(sealing, &contents->texts[i], &sealing->texts[i]));
        if (i == KT_FTRACE_KALLSYMS)
            kt_put_span(&sealing->texts[i], kt_buffer_since(&contents->user_symbols, 0));
        KT_NEED(!sealing->texts[i].failed);
        texts[i] = kt_buffer_since(&sealing->texts[i], 0);
    }
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&contents->names.saved, slot));)
        kt_put_format(names, "%" PRIu64 " %s\n", slot->key, (const char *)slot->pointer);
    KT_NEED(!names->failed);
    KT_SORT(&contents->formats, compare_systems);
    return kt_dat_writer_finish(sealing->writer,
                                &(struct kt_dat_metadata){.header_page = contents->header_page,
                                                          .header_event = contents->header_event,
                                                          .kallsyms = texts[KT_FTRACE_KALLSYMS],
                                                          .printk_formats = texts[KT_FTRACE_PRINTK_FORMATS],
                                                          .btf = texts[KT_FTRACE_BTF],
                                                          .modules = texts[KT_FTRACE_MODULES],
                                                          .saved_cmdlines = kt_buffer_since(names, 0),
                                                          .formats = contents->formats.items,
                                                          .format_count = contents->formats.count,
                                                          .cpu_count = contents->cpu_count});
}

static kt_error *seal(struct sealing *sealing, const char *path)
{
    struct kt_journal_contents *contents = &sealing->contents;
    KT_TRY(kt_journal_walk(&sealing->input,
                           &(struct kt_journal_visitor){copy_pages, note_hole, note_damage, sealing},
                           contents));
    if (sealing->first_fault != UINT64_MAX && !kt_journal_may_be_torn(contents, sealing->first_fault))
        return kt_fail(KT_BAD_INPUT, "at byte %" PRIu64 ": the journal is damaged", sealing->first_fault);
    KT_TRY(create_writer(sealing));
    KT_TRY(copy_texts(sealing, contents->statistics.items, contents->statistics.count));
    KT_TRY(copy_texts(sealing, contents->reports.items, contents->reports.count));
    KT_TRY(add_options(sealing));
    KT_TRY(finish(sealing));
    if (fsync(sealing->draft.fd) != 0 && errno != EINVAL)
        return kt_fail_errno("cannot write %s", path);
    return kt_draft_publish(&sealing->draft);
}

kt_error *kt_journal_seal(const char *journal_path, const char *path)
{
    struct sealing sealing = {
        .input = {.name = (char *)journal_path, .fd = open(journal_path, O_RDONLY | O_CLOEXEC)},
        .first_fault = UINT64_MAX};
    if (sealing.input.fd < 0)
        return kt_fail_errno("cannot open %s", journal_path);
    sealing.input.size = (uint64_t)KT_MAX(lseek(sealing.input.fd, 0, SEEK_END), 0);
    struct kt_rights rights = {0770, KT_ANY_GROUP, journal_path};
    kt_error *error = kt_draft_begin_trace(&sealing.draft, path, false, true, rights);
    if (!error) {
        error = seal(&sealing, path);
        kt_journal_contents_free(&sealing.contents);
    }
    kt_dat_writer_free(sealing.writer);
    kt_draft_free(&sealing.draft);
    kt_map_free(&sealing.buffers);
    kt_map_free(&sealing.lanes);
    kt_buffer_free(&sealing.bytes);
    kt_buffer_free(&sealing.names);
    for (size_t i = 0; i < KT_COUNT(sealing.texts); i++)
        kt_buffer_free(&sealing.texts[i]);
    close(sealing.input.fd);
    return error;
}

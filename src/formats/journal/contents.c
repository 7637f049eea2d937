#include "formats/journal/contents.h"

#include "formats/ftrace/ring/page.h"

#include <inttypes.h>

/* A quiet journal has many small frames, whose headers are best read together. */
#define WINDOW_SIZE (8 * KT_KIB)
/* A kernel's formats take a few MiB, but a small frame can unpack to far more. */
#define KEPT_LIMIT (64 * KT_MIB)

struct walk {
    size_t kept;
    const struct kt_input *input;
    const struct kt_journal_visitor *visitor;
    struct kt_journal_contents *contents;
    struct kt_buffer window, bytes, text;
    uint64_t window_at;
    struct kt_unpacker unpacker;
    struct kt_frame last_flush;
};

bool kt_journal_probe(struct kt_span start)
{
    return kt_span_after(start, KT_JOURNAL_SIGNATURE).data;
}

/* The bytes from `offset` on: at least a header's worth, unless the file ends first. */
static kt_error *look(struct walk *walk, uint64_t offset, struct kt_span *bytes)
{
    if (offset < walk->window_at || offset + KT_FRAME_HEADER_SIZE > walk->window_at + walk->window.size) {
        walk->window.size = 0;
        walk->window_at = offset;
        KT_TRY(kt_input_read(walk->input, offset, WINDOW_SIZE, &walk->window));
    }
    *bytes = kt_buffer_since(&walk->window, (size_t)(offset - walk->window_at));
    return NULL;
}

/* A serial line may have carried other text first. */
static kt_error *read_opening(struct walk *walk, uint64_t *end)
{
    struct kt_span start;
    KT_TRY(look(walk, 0, &start));
    struct kt_span rest = kt_span_after(start, KT_JOURNAL_SIGNATURE);
    if (!rest.data)
        return kt_fail(KT_BAD_INPUT, "at byte 0: not a journal");
    size_t at = start.size - rest.size, size = KT_JOURNAL_OPENING_SIZE - strlen(KT_JOURNAL_SIGNATURE);
    if (rest.size < size)
        return kt_fail(KT_BAD_INPUT, "at byte %zu: the journal is cut short in its opening", start.size);
    if (!kt_span_starts(rest, "\r\n"))
        return kt_fail(KT_BAD_INPUT,
                       "at byte %zu: a terminal has rewritten the journal's line endings; set the line raw "
                       "('stty raw'), or use 'ssh -T'",
                       at);
    uint32_t version = kt_load32(rest.data + 2, false);
    if (version != KT_JOURNAL_VERSION)
        return kt_fail(KT_BAD_INPUT, "at byte %zu: the journal has version %u, and this release reads %d",
                       at + 2, version, KT_JOURNAL_VERSION);
    *end = at + size;
    return NULL;
}

/* The first sound header at or after `offset`. The frame's offset is the file's size if there is none. */
static kt_error *find_frame(struct walk *walk, uint64_t offset, struct kt_frame *frame)
{
    for (;;) {
        struct kt_span bytes;
        KT_TRY(look(walk, offset, &bytes));
        if (kt_frame_parse(bytes, offset, frame))
            return NULL;
        if (bytes.size < KT_FRAME_HEADER_SIZE) {
            *frame = (struct kt_frame){.offset = walk->input->size};
            return NULL;
        }
        const char *next = memchr(bytes.data + 1, KT_FRAME_MARK[0], bytes.size - 1);
        offset += next ? (size_t)(next - bytes.data) : bytes.size;
    }
}

static kt_error *keep_text(struct walk *walk, struct kt_span text, struct kt_span *copy)
{
    if (text.size > KEPT_LIMIT - walk->kept)
        return kt_fail(KT_BAD_INPUT, "the formats and descriptions pass the limit of %zu MiB",
                       KEPT_LIMIT / KT_MIB);
    walk->kept += text.size;
    *copy = (struct kt_span){kt_arena_text(&walk->contents->arena, text), text.size};
    KT_NEED(copy->data);
    return NULL;
}

static kt_error *keep_setting(struct walk *walk, struct kt_span text, const char *key, const char **copy)
{
    struct kt_span value = kt_setting_text(text, '\n', key);
    KT_TRY(keep_text(walk, value.data ? value : kt_span_of(""), &value));
    *copy = value.data;
    return NULL;
}

static kt_error *parse_system(struct walk *walk, struct kt_span text)
{
    struct kt_journal_contents *contents = walk->contents;
    int64_t long_size = kt_setting_number(text, '\n', "long_size"),
            cpus = kt_setting_number(text, '\n', "cpus");
    if ((long_size != 4 && long_size != 8) || cpus < 0 || cpus > KT_LANE_LIMIT)
        return kt_fail(KT_BAD_INPUT, "a machine with %" PRId64 " CPUs and a word of %" PRId64 " bytes", cpus,
                       long_size);
    contents->long_size = (unsigned)long_size;
    contents->cpu_count = (uint32_t)cpus;
    contents->big_endian = kt_setting_number(text, '\n', "big_endian");
    struct kt_span place = kt_setting_text(text, '\n', "log");
    contents->is_logged = place.data;
    contents->place = kt_log_place_parse(place);
    KT_TRY(keep_setting(walk, text, "host", &contents->host));
    KT_TRY(keep_setting(walk, text, "kernel", &contents->kernel));
    KT_TRY(keep_setting(walk, text, "machine", &contents->machine));
    return keep_setting(walk, text, "recorder", &contents->recorder);
}

static kt_error *parse_buffer(struct walk *walk, struct kt_journal_buffer *buffer, struct kt_span text)
{
    int64_t page_size = kt_setting_number(text, '\n', "page_size");
    if (buffer->name)
        return kt_fail(KT_BAD_INPUT, "buffer '%s' is described twice", buffer->name);
    if (!kt_is_page_size((uint64_t)page_size))
        return kt_fail(KT_BAD_INPUT, "a buffer has an impossible page size, %" PRId64, page_size);
    buffer->page_size = (uint32_t)page_size;
    KT_TRY(keep_setting(walk, text, "clock", &buffer->clock));
    KT_TRY(keep_setting(walk, text, "name", &buffer->name));
    return kt_scope_parse(kt_setting_text(text, '\n', "scope"), &buffer->scope);
}

static kt_error *parse_formats(struct walk *walk, struct kt_span text)
{
    KT_TRY(keep_text(walk, text, &text));
    while (text.size) {
        struct kt_dat_format_file format = {.system = kt_span_cut(&text, '\0').data};
        format.text = kt_span_cut(&text, '\0');
        if (walk->contents->formats.count >= KT_FTRACE_IDS)
            return kt_fail(KT_BAD_INPUT, "there are more than %d event formats", KT_FTRACE_IDS);
        KT_NEED(KT_PUSH(&walk->contents->formats, format));
    }
    return NULL;
}

static kt_error *parse_names(struct walk *walk, struct kt_span text)
{
    while (text.size) {
        struct kt_span line = kt_span_cut(&text, '\n');
        uint64_t pid;
        if (kt_span_parse_digits(&line, 10, &pid) && pid <= INT32_MAX && line.size > 1)
            KT_NEED(kt_task_name_save(&walk->contents->names, (int32_t)pid, kt_span_from(line, 1)));
    }
    return NULL;
}

static kt_error *add_lines(struct walk *walk, struct kt_span text, struct kt_buffer *lines)
{
    KT_TRY(keep_text(walk, text, &text));
    kt_put_span(lines, text);
    KT_NEED(!lines->failed);
    return NULL;
}

static kt_error *parse_text(struct walk *walk, struct kt_frame_label label, struct kt_span text)
{
    struct kt_journal_contents *contents = walk->contents;
    switch (label.kind) {
    case KT_FRAME_SYSTEM:
        return parse_system(walk, text);
    case KT_FRAME_BUFFER:
        return parse_buffer(walk, &contents->buffers[label.buffer], text);
    case KT_FRAME_HEADER_PAGE:
        return keep_text(walk, text, &contents->header_page);
    case KT_FRAME_HEADER_EVENT:
        return keep_text(walk, text, &contents->header_event);
    case KT_FRAME_FORMATS:
        return parse_formats(walk, text);
    case KT_FRAME_FLUSH:
        contents->place.end = kt_setting_number(text, '\n', "now");
        return NULL;
    case KT_FRAME_TASKS:
        return kt_task_details_parse(text, &contents->names);
    case KT_FRAME_CONSTANTS:
        return add_lines(walk, text, &contents->constants);
    case KT_FRAME_USER_SYMBOLS:
        return add_lines(walk, text, &contents->user_symbols);
    case KT_FRAME_LAST_BOOT:
        KT_TRY(keep_text(walk, text, &text));
        contents->buffers[label.buffer].last_boot = text.data;
        return NULL;
    default:
        return parse_names(walk, text);
    }
}

static kt_error *report_damage(struct walk *walk, uint64_t offset, kt_error *error)
{
    if (!error || kt_error_cause(error) != KT_BAD_INPUT)
        return error;
    if (walk->visitor)
        return walk->visitor->damage(offset, error, walk->visitor->data);
    kt_error_free(error);
    return NULL;
}

static kt_error *read_text(struct walk *walk, const struct kt_frame *frame)
{
    struct kt_frame found = {0};
    walk->text.size = 0;
    KT_TRY(kt_frame_fetch(walk->input, frame->offset, frame->packed, &walk->bytes, &found));
    KT_TRY(kt_frame_unpack(&found, &walk->bytes, &walk->unpacker, &walk->text));
    kt_error *error = parse_text(walk, frame->label, kt_buffer_since(&walk->text, 0));
    return error ? kt_error_at(error, "at byte %" PRIu64, frame->offset) : NULL;
}

/* For the kinds that belong to a buffer. */
static kt_error *parse_data(struct walk *walk, const struct kt_frame *frame)
{
    struct kt_journal_contents *contents = walk->contents;
    const struct kt_journal_buffer *buffer = &contents->buffers[frame->label.buffer];
    if (!buffer->name || frame->label.cpu >= contents->cpu_count ||
        (frame->label.kind == KT_FRAME_PAGES && frame->unpacked % buffer->page_size))
        return report_damage(walk, frame->offset,
                             kt_fail(KT_BAD_INPUT,
                                     "at byte %" PRIu64 ": a frame fits no buffer that is described",
                                     frame->offset));
    if (frame->label.kind == KT_FRAME_PAGES)
        return walk->visitor ? walk->visitor->pages(frame, walk->visitor->data) : NULL;
    KT_NEED(frame->label.kind == KT_FRAME_REPORT ? KT_PUSH(&contents->reports, *frame)
                                                 : KT_PUSH(&contents->statistics, *frame));
    return NULL;
}

static kt_error *parse_frame(struct walk *walk, const struct kt_frame *frame)
{
    struct kt_journal_contents *contents = walk->contents;
    switch (frame->label.kind) {
    case KT_FRAME_BUFFER:
    case KT_FRAME_HEADER_PAGE:
    case KT_FRAME_HEADER_EVENT:
    case KT_FRAME_FORMATS:
    case KT_FRAME_NAMES:
    case KT_FRAME_TASKS:
    case KT_FRAME_CONSTANTS:
    case KT_FRAME_USER_SYMBOLS:
    case KT_FRAME_LAST_BOOT:
        return report_damage(walk, frame->offset, read_text(walk, frame));
    case KT_FRAME_PAGES:
    case KT_FRAME_STATISTICS:
    case KT_FRAME_REPORT:
        return parse_data(walk, frame);
    case KT_FRAME_SYMBOLS:
        contents->texts[KT_FTRACE_KALLSYMS] = *frame;
        return NULL;
    case KT_FRAME_PRINTK:
        contents->texts[KT_FTRACE_PRINTK_FORMATS] = *frame;
        return NULL;
    case KT_FRAME_BTF:
        contents->texts[KT_FTRACE_BTF] = *frame;
        return NULL;
    case KT_FRAME_MODULES:
        contents->texts[KT_FTRACE_MODULES] = *frame;
        return NULL;
    case KT_FRAME_FLUSH:
        contents->synced_until = walk->last_flush.offset;
        walk->last_flush = *frame;
        return NULL;
    case KT_FRAME_END:
        contents->has_end = true;
        return NULL;
    default:
        return NULL;
    }
}

static kt_error *parse_first_frame(struct walk *walk, struct kt_frame *frame)
{
    uint64_t at = 0;
    KT_TRY(read_opening(walk, &at));
    KT_TRY(find_frame(walk, at, frame));
    if (frame->label.kind != KT_FRAME_SYSTEM || kt_frame_end(frame) > walk->input->size)
        return kt_fail(KT_BAD_INPUT, "at byte %" PRIu64 ": the journal's first frame is damaged or cut short",
                       at);
    return read_text(walk, frame);
}

/* Bytes between two frames that are numbered in a row are the line's own chatter, and cost nothing. */
static kt_error *walk_frames(struct walk *walk)
{
    struct kt_journal_contents *contents = walk->contents;
    struct kt_frame last = {0}, frame;
    KT_TRY(parse_first_frame(walk, &last));
    for (;; last = frame) {
        uint64_t at = contents->whole_until = kt_frame_end(&last);
        KT_TRY(find_frame(walk, at, &frame));
        if (frame.offset == walk->input->size)
            return NULL;
        if (frame.label.kind == KT_FRAME_SYSTEM || contents->has_end)
            return report_damage(
                walk, 0,
                kt_fail(KT_BAD_INPUT, "at byte %" PRIu64 ": another recording follows, and is not read", at));
        if (frame.sequence != last.sequence + 1 && walk->visitor)
            KT_TRY(walk->visitor->hole(at, frame.offset - at, walk->visitor->data));
        if (kt_frame_end(&frame) > walk->input->size)
            return NULL;
        KT_TRY(parse_frame(walk, &frame));
    }
}

kt_error *kt_journal_walk(const struct kt_input *input, const struct kt_journal_visitor *visitor,
                          struct kt_journal_contents *contents)
{
    *contents = (struct kt_journal_contents){0};
    kt_task_names_init(&contents->names);
    struct walk walk = {.input = input, .visitor = visitor, .contents = contents};
    kt_error *error = walk_frames(&walk);
    if (!error && walk.last_flush.offset)
        error = report_damage(&walk, walk.last_flush.offset, read_text(&walk, &walk.last_flush));
    kt_buffer_free(&walk.window);
    kt_buffer_free(&walk.bytes);
    kt_buffer_free(&walk.text);
    kt_unpacker_free(&walk.unpacker);
    return error;
}

void kt_journal_contents_free(struct kt_journal_contents *contents)
{
    for (size_t i = 0; i < KT_COUNT(contents->buffers); i++)
        kt_scope_free(&contents->buffers[i].scope);
    kt_buffer_free(&contents->constants);
    kt_buffer_free(&contents->user_symbols);
    free(contents->formats.items);
    free(contents->statistics.items);
    free(contents->reports.items);
    kt_task_names_free(&contents->names);
    kt_arena_free(&contents->arena);
}

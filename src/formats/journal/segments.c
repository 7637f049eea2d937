/* Adds one segment's metadata and pieces to the source. */
#include "formats/journal/segments.h"

#include "formats/ftrace/constants.h"
#include "formats/ftrace/format_file.h"
#include "formats/journal/journal.h"
#include "formats/tracedat/container.h"
#include "formats/tracedat/tracedat.h"

#include <fcntl.h>
#include <unistd.h>

#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

kt_error *kt_segment_borrow(const struct kt_segments *all, uint32_t segment, struct kt_input *input)
{
    const struct kt_file *file = all->segments.items[segment].file;
    *input = file ? (struct kt_input){.name = (char *)file->path,
                                      .fd = file->fd,
                                      .size = file->size,
                                      .watch = file->watch}
                  : all->source->input;
    if (input->fd < 0 && (input->fd = open(input->name, OPEN_FLAGS)) < 0)
        return kt_fail_errno("%s: cannot open", input->name);
    return NULL;
}

void kt_segment_return(const struct kt_segments *all, uint32_t segment, const struct kt_input *input)
{
    const struct kt_file *file = all->segments.items[segment].file;
    if (file && file->fd < 0)
        close(input->fd);
}

/* A sealed segment, open for a moment as the trace.dat that it is. */
struct sealed {
    struct kt_notices notices;
    struct kt_source source;
};

static kt_error *open_sealed(struct sealed *sealed, const struct kt_input *input)
{
    kt_notices_init(&sealed->notices);
    kt_source_init(&sealed->source, &sealed->notices);
    sealed->source.input = *input;
    sealed->source.format = &kt_tracedat_format;
    struct kt_buffer start = {0};
    kt_error *error = kt_input_read(input, 0, strlen(KT_DAT_MAGIC), &start);
    bool is_dat = kt_tracedat_format.probe(kt_buffer_since(&start, 0));
    kt_buffer_free(&start);
    KT_TRY(error);
    return is_dat ? kt_tracedat_format.open(&sealed->source)
                  : kt_fail(KT_BAD_INPUT, "at byte 0: not a trace.dat");
}

static void close_sealed(struct sealed *sealed)
{
    sealed->source.input = (struct kt_input){.fd = -1};
    kt_source_free(&sealed->source);
    kt_notices_free(&sealed->notices);
}

static struct kt_log_place place_of_sealed(const struct kt_source *sealed)
{
    return kt_log_place_parse(kt_span_of(sealed->recorder ? sealed->recorder : ""));
}

/* What either kind of segment says of itself. */
struct description {
    const char *host, *kernel, *machine, *recorder;
    bool big_endian, follows;
    unsigned long_size;
    uint32_t cpu_count;
};

/* Up to a comma, after which a sealed segment's recorder has its place in the log. */
static kt_error *keep(struct kt_source *source, const char *text, const char **copy)
{
    KT_NEED(!text || !*text ||
            (*copy = kt_arena_text(&source->arena, (struct kt_span){text, strcspn(text, ",")})));
    return NULL;
}

static uint32_t newest(const struct kt_segments *all)
{
    return (uint32_t)all->segments.count - 1;
}

static kt_error *begin_segment(struct kt_segments *all, const struct description *segment)
{
    struct kt_source *source = all->source;
    const struct kt_ftrace *ftrace = kt_ftrace_of(source);
    if (!segment->follows) {
        kt_segments_break(all, (struct kt_piece){.segment = newest(all), .kind = KT_PIECE_PAUSE});
        all->run_dropped = 0;
    }
    all->cpu_count = KT_MAX(all->cpu_count, segment->cpu_count);
    if (ftrace)
        return ftrace->big_endian == segment->big_endian && ftrace->long_size == segment->long_size
                   ? NULL
                   : kt_fail(KT_BAD_INPUT,
                             "it comes from another kind of machine than the segments before it");
    KT_TRY(keep(source, segment->host, &source->host));
    KT_TRY(keep(source, segment->kernel, &source->kernel));
    KT_TRY(keep(source, segment->machine, &source->architecture));
    KT_TRY(keep(source, segment->recorder, &source->recorder));
    return kt_ftrace_create(source, segment->big_endian, segment->long_size);
}

static kt_error *add_tasks(struct kt_source *source, const struct kt_task_names *names, int64_t time_offset)
{
    for (const struct kt_map_slot *slot = NULL; (slot = kt_map_next(&names->saved, slot));)
        KT_NEED(kt_task_name_save(&source->task_names, (int32_t)slot->key, kt_span_of(slot->pointer)));
    KT_NEED(kt_task_copy_all_details(&source->task_names, names, time_offset));
    return NULL;
}

/* The kernel's count runs on from one segment to the next. */
static void add_dropped(struct kt_segments *all, uint64_t in_run)
{
    all->source->dropped += in_run - KT_MIN(in_run, all->run_dropped);
    all->run_dropped = KT_MAX(in_run, all->run_dropped);
}

/* Every segment repeats the formats, and they are kept once. */
static kt_error *add_format(struct kt_source *source, const char *system, struct kt_span text)
{
    struct kt_span name;
    uint32_t id;
    if (kt_format_file_identify(text, &name, &id) && kt_ftrace_of(source)->type_of_id[id])
        return NULL;
    system = kt_arena_text(&source->arena, kt_span_of(system));
    text.data = kt_arena_text(&source->arena, text);
    KT_NEED(system && text.data);
    return kt_ftrace_add_format(kt_ftrace_of(source), system, text);
}

/* Every segment repeats these too. */
static kt_error *add_constants(struct kt_segments *all, struct kt_span text)
{
    struct kt_ftrace *ftrace = kt_ftrace_of(all->source);
    while (text.size) {
        struct kt_span line = kt_span_cut(&text, '\n');
        if (!kt_constants_have(ftrace, line))
            KT_TRY(kt_constants_add(ftrace, line));
    }
    return NULL;
}

/* The newest is best, unless it is only an extract. */
static void offer_text(struct kt_segments *all, enum kt_ftrace_text which, uint64_t size,
                       struct kt_frame frame)
{
    if (size && size >= all->texts[which].size / 2)
        all->texts[which] = (struct kt_text_place){newest(all), size, frame};
}

static kt_error *add_sealed_lanes(struct kt_segments *all, const struct kt_source *sealed)
{
    const struct kt_tracedat *dat = sealed->format_data;
    for (size_t i = 0; i < dat->lanes.count; i++) {
        const struct kt_dat_lane *lane = &dat->lanes.items[i];
        const struct kt_stream *stream = &sealed->streams.items[sealed->lanes.items[i].stream];
        const struct kt_buffer_info *info = &sealed->buffers.items[stream->buffer];
        uint32_t buffer;
        KT_TRY(kt_segments_buffer(all,
                                  &(struct kt_journal_buffer){.name = info->name,
                                                              .clock = info->clock,
                                                              .scope = sealed->scopes.items[stream->buffer]},
                                  &buffer));
        KT_TRY(kt_segments_add_piece(
            all, buffer, (uint32_t)stream->cpu,
            (struct kt_piece){lane->data.offset, lane->data.size, newest(all), 0,
                              lane->data.compressed ? KT_PIECE_BLOCKS : KT_PIECE_PAGES, lane->page_size}));
    }
    return NULL;
}

static kt_error *parse_sealed(struct kt_segments *all, struct sealed *opened, bool is_next)
{
    const struct kt_source *sealed = &opened->source;
    const struct kt_tracedat *dat = sealed->format_data;
    struct kt_segment *segment = &all->segments.items[newest(all)];
    segment->packing = dat->packing;
    segment->time_offset = dat->correction.offset;
    KT_TRY(begin_segment(all, &(struct description){sealed->host, sealed->kernel, sealed->architecture,
                                                    sealed->recorder, sealed->big_endian,
                                                    is_next && place_of_sealed(sealed).follows,
                                                    sealed->word_size, sealed->buffers.items[0].cpus}));
    for (const kt_type *type = sealed->types; type < sealed->types + sealed->type_count; type++)
        if (!type->is_stand_in)
            KT_TRY(add_format(all->source, type->system,
                              ((const struct kt_ftrace_type *)type->format_data)->text));
    KT_TRY(add_tasks(all->source, &sealed->task_names, 0));
    add_dropped(all, sealed->dropped);
    offer_text(all, KT_FTRACE_KALLSYMS, dat->metadata[KT_DAT_KALLSYMS].size, (struct kt_frame){0});
    offer_text(all, KT_FTRACE_PRINTK_FORMATS, dat->metadata[KT_DAT_PRINTK].size, (struct kt_frame){0});
    offer_text(all, KT_FTRACE_BTF, dat->metadata[KT_DAT_BTF].size, (struct kt_frame){0});
    KT_TRY(add_constants(all, kt_buffer_since(&kt_ftrace_of(sealed)->constants, 0)));
    const char *text;
    enum kt_severity severity;
    for (size_t i = 0; (text = kt_notices_get(&opened->notices, i, &severity)); i++)
        if (severity == KT_DAMAGE)
            kt_notice(all->source->notices, severity, "%s", text);
    return add_sealed_lanes(all, sealed);
}

kt_error *kt_segments_add_sealed(struct kt_segments *all, bool is_next)
{
    struct kt_input input;
    struct sealed sealed;
    KT_TRY(kt_segment_borrow(all, newest(all), &input));
    kt_error *error = open_sealed(&sealed, &input);
    if (!error)
        error = parse_sealed(all, &sealed, is_next);
    close_sealed(&sealed);
    kt_segment_return(all, newest(all), &input);
    return error;
}

struct fault {
    uint64_t offset;
    const char *text;
};

struct journal {
    struct kt_segments *all;
    struct kt_input input;
    struct kt_journal_contents contents;
    bool is_next, has_begun;
    /* Whether these are damage shows only at the end. */
    KT_VECTOR(struct fault) faults;
};

static kt_error *begin_journal(struct journal *journal)
{
    const struct kt_journal_contents *is = &journal->contents;
    if (journal->has_begun)
        return NULL;
    journal->has_begun = true;
    journal->all->segments.items[newest(journal->all)].time_offset = is->place.offset;
    return begin_segment(journal->all,
                         &(struct description){is->host, is->kernel, is->machine, is->recorder,
                                               is->big_endian, journal->is_next && is->place.follows,
                                               is->long_size, is->cpu_count});
}

static kt_error *parse_pages(const struct kt_frame *frame, void *data)
{
    struct journal *journal = data;
    const struct kt_journal_buffer *info = &journal->contents.buffers[frame->label.buffer];
    uint32_t buffer;
    KT_TRY(begin_journal(journal));
    KT_TRY(kt_segments_buffer(journal->all, info, &buffer));
    return kt_segments_add_piece(journal->all, buffer, frame->label.cpu,
                                 (struct kt_piece){frame->offset, frame->packed, newest(journal->all),
                                                   frame->unpacked, KT_PIECE_FRAME, info->page_size});
}

static kt_error *add_fault(struct journal *journal, uint64_t offset, const char *text)
{
    if (journal->faults.count > KT_NOTICE_LIMIT)
        return NULL;
    struct fault fault = {offset, kt_arena_text(&journal->contents.arena, kt_span_of(text))};
    KT_NEED(fault.text && KT_PUSH(&journal->faults, fault));
    return NULL;
}

static kt_error *parse_hole(uint64_t offset, uint64_t size, void *data)
{
    struct journal *journal = data;
    struct kt_piece hole = {
        .offset = offset, .size = size, .segment = newest(journal->all), .kind = KT_PIECE_HOLE};
    KT_TRY(begin_journal(journal));
    kt_segments_break(journal->all, hole);
    struct kt_buffer text = {0};
    kt_put_hole(&hole, &text);
    kt_error *error = add_fault(journal, offset, kt_buffer_text(&text));
    kt_buffer_free(&text);
    return error;
}

static kt_error *parse_damage(uint64_t offset, kt_error *damage, void *data)
{
    kt_error *error = add_fault(data, offset, kt_error_message(damage));
    kt_error_free(damage);
    return error;
}

static void report_faults(const struct journal *journal)
{
    const struct kt_journal_contents *contents = &journal->contents;
    struct kt_notices *notices = journal->all->source->notices;
    const char *name = journal->input.name;
    for (size_t i = 0; i < journal->faults.count; i++)
        if (!kt_journal_may_be_torn(contents, journal->faults.items[i].offset))
            kt_notice(notices, KT_DAMAGE, "%s: %s", name, journal->faults.items[i].text);
    if (contents->has_end || contents->is_logged)
        return;
    uint64_t skipped = journal->input.size - contents->whole_until;
    if (skipped)
        kt_notice(notices, KT_DAMAGE,
                  "%s: at byte %" PRIu64 ": the recording is cut off in a frame; skipped %" PRIu64 " bytes",
                  name, contents->whole_until, skipped);
    else
        kt_notice(notices, KT_WARNING, "%s: the recording was cut off, or has not ended yet", name);
}

static kt_error *count_dropped(struct journal *journal)
{
    struct kt_buffer text = {0};
    uint64_t dropped = 0;
    kt_error *error = NULL;
    for (size_t i = 0; !error && i < journal->contents.statistics.count; i++) {
        const struct kt_frame *frame = &journal->contents.statistics.items[i];
        text.size = 0;
        error = kt_frame_read(&journal->input, frame, &text);
        if (error && kt_error_cause(error) == KT_BAD_INPUT)
            error = parse_damage(frame->offset, error, journal);
        dropped += kt_ftrace_dropped_in(kt_buffer_since(&text, 0));
    }
    kt_buffer_free(&text);
    add_dropped(journal->all, dropped);
    return error;
}

static kt_error *parse_journal(struct journal *journal)
{
    struct kt_segments *all = journal->all;
    struct kt_journal_contents *contents = &journal->contents;
    KT_TRY(kt_journal_walk(&journal->input,
                           &(struct kt_journal_visitor){parse_pages, parse_hole, parse_damage, journal},
                           contents));
    KT_TRY(begin_journal(journal));
    if (kt_journal_may_be_torn(contents, contents->synced_until))
        all->segments.items[newest(all)].torn_from = contents->synced_until;
    for (size_t i = 0; i < contents->formats.count; i++)
        KT_TRY(add_format(all->source, contents->formats.items[i].system, contents->formats.items[i].text));
    KT_TRY(add_tasks(all->source, &contents->names, contents->place.offset));
    KT_TRY(count_dropped(journal));
    for (size_t i = 0; i < KT_FTRACE_TEXT_COUNT; i++)
        offer_text(all, (enum kt_ftrace_text)i, contents->texts[i].packed, contents->texts[i]);
    KT_TRY(add_constants(all, kt_buffer_since(&contents->constants, 0)));
    kt_put_span(&all->user_symbols, kt_buffer_since(&contents->user_symbols, 0));
    KT_NEED(!all->user_symbols.failed);
    /* The logger takes no tracer that makes one. */
    for (size_t i = 0; !all->source->input.is_folder && i < contents->reports.count; i++)
        KT_NEED(KT_PUSH(&all->reports, contents->reports.items[i]));
    report_faults(journal);
    return NULL;
}

kt_error *kt_segments_add_journal(struct kt_segments *all, bool is_next)
{
    struct journal journal = {.all = all, .is_next = is_next};
    KT_TRY(kt_segment_borrow(all, newest(all), &journal.input));
    kt_error *error = parse_journal(&journal);
    kt_journal_contents_free(&journal.contents);
    free(journal.faults.items);
    kt_segment_return(all, newest(all), &journal.input);
    return error;
}

static kt_error *fetch_placed_text(const struct kt_segments *all, enum kt_ftrace_text which,
                                   struct kt_buffer *text)
{
    const struct kt_text_place *place = &all->texts[which];
    struct kt_input input;
    if (!place->size)
        return NULL;
    KT_TRY(kt_segment_borrow(all, place->segment, &input));
    kt_error *error;
    if (all->segments.items[place->segment].is_sealed) {
        struct sealed sealed;
        if (!(error = open_sealed(&sealed, &input)))
            error = kt_ftrace_of(&sealed.source)->fetch(&sealed.source, which, text);
        close_sealed(&sealed);
    } else {
        error = kt_frame_read(&input, &place->frame, text);
    }
    kt_segment_return(all, place->segment, &input);
    return error;
}

kt_error *kt_segments_fetch_text(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text)
{
    const struct kt_segments *all = source->format_data;
    KT_TRY(fetch_placed_text(all, which, text));
    if (which == KT_FTRACE_KALLSYMS)
        kt_put_span(text, kt_buffer_since(&all->user_symbols, 0));
    KT_NEED(!text->failed);
    return NULL;
}

kt_error *kt_segment_place(const char *path, struct kt_log_place *place)
{
    struct kt_segment_name name;
    struct kt_input input = {.name = (char *)path, .fd = open(path, OPEN_FLAGS)};
    if (input.fd < 0)
        return kt_fail_errno("cannot open %s", path);
    input.size = (uint64_t)KT_MAX(lseek(input.fd, 0, SEEK_END), 0);
    kt_error *error;
    if (kt_segment_name_parse(path, &name) && name.is_sealed) {
        struct sealed sealed;
        error = open_sealed(&sealed, &input);
        *place = place_of_sealed(&sealed.source);
        close_sealed(&sealed);
    } else {
        struct kt_journal_contents contents;
        error = kt_journal_walk(&input, NULL, &contents);
        *place = contents.place;
        kt_journal_contents_free(&contents);
    }
    close(input.fd);
    return error;
}

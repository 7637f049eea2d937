#include "formats/journal/journal.h"

#include "base/io/folder.h"
#include "formats/journal/segments.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Stands for the clock that a folder's sources share: the logger has lined their times up. */
#define LOG_CLOCK 0x6b746c6f67

static kt_error *add_parts(const struct kt_listing *listing, struct kt_parts *parts)
{
    struct kt_segment_name name, last = {0};
    for (size_t i = 0; i < listing->entries.count; i++) {
        const struct kt_folder_entry *entry = &listing->entries.items[i];
        if (entry->is_folder || !kt_segment_name_parse(entry->name, &name))
            continue;
        /* For a moment a segment is there in both forms, and the sealed one is listed first. */
        if (!kt_span_equal(name.stem, last.stem))
            KT_TRY(kt_parts_add(parts, name.layout, entry->path));
        last = name;
    }
    return NULL;
}

static kt_error *find_parts(const char *folder, struct kt_parts *parts)
{
    struct kt_listing listing = {0};
    kt_error *error = kt_list_folder(folder, &listing);
    if (!error)
        error = add_parts(&listing, parts);
    kt_listing_free(&listing);
    return error;
}

static kt_error *add_segment(struct kt_segments *all, const struct kt_file *file, bool is_sealed,
                             bool is_next)
{
    KT_NEED(KT_PUSH(&all->segments,
                    (struct kt_segment){.file = file, .is_sealed = is_sealed, .torn_from = UINT64_MAX}));
    return (is_sealed ? kt_segments_add_sealed : kt_segments_add_journal)(all, is_next);
}

static kt_error *add_file(struct kt_segments *all, const char *path, struct kt_segment_name name,
                          bool is_next)
{
    struct kt_file_set *files = &all->source->input.files;
    const struct kt_file *file = NULL;
    /* A journal must stay open: once it is sealed, it has no name. */
    *files->spare_descriptors += !name.is_sealed;
    kt_error *error = kt_file_set_add(files, path, &file);
    if (error && kt_error_errno(error) == ENOENT && !name.is_sealed) {
        kt_error_free(error);
        struct kt_buffer sealed = {0};
        kt_put_format(&sealed, "%.*s" KT_SEALED_SUFFIX, (int)name.stem.size, name.stem.data);
        error = sealed.failed ? kt_no_memory() : kt_file_set_add(files, kt_buffer_text(&sealed), &file);
        kt_buffer_free(&sealed);
        name.is_sealed = true;
    }
    return error ? error : add_segment(all, file, name.is_sealed, is_next);
}

/* One of several sources is named after its first file, but has all those of its layout. */
static kt_error *name_source(struct kt_source *source)
{
    const char *first = source->part->paths.items[0];
    char *name;
    if (strcmp(source->input.name, first) != 0)
        return NULL;
    KT_NEED(asprintf(&name, "%.*s/*-%s", (int)(strrchr(first, '/') - first), first, source->part->key) >= 0);
    free(source->input.name);
    source->input.name = name;
    return NULL;
}

static kt_error *add_files(struct kt_segments *all)
{
    const struct kt_part *part = all->source->part;
    uint64_t last = 0;
    KT_TRY(name_source(all->source));
    for (size_t i = 0; i < part->paths.count; i++) {
        const char *path = part->paths.items[i];
        struct kt_segment_name name;
        kt_segment_name_parse(path, &name);
        kt_error *error = add_file(all, path, name, name.number == last + 1);
        if (error && kt_error_cause(error) == KT_BAD_INPUT)
            kt_notice(all->source->notices, KT_DAMAGE, "%s: %s; skipped the segment", path,
                      kt_error_message(error));
        else if (error && kt_error_errno(error) != ENOENT)
            return error;
        last = error ? last : name.number;
        kt_error_free(error);
    }
    all->source->clock_peer = LOG_CLOCK;
    return NULL;
}

static kt_error *finish(struct kt_segments *all)
{
    struct kt_source *source = all->source;
    uint32_t buffer;
    if (!kt_ftrace_of(source))
        KT_TRY(kt_ftrace_create(source, KT_HOST_BIG_ENDIAN, sizeof(long)));
    if (!all->buffers.count)
        KT_TRY(kt_segments_buffer(all, &(struct kt_journal_buffer){.name = "", .clock = "local"}, &buffer));
    kt_ftrace_of(source)->fetch = kt_segments_fetch_text;
    for (size_t i = 0; i < KT_FTRACE_TEXT_COUNT; i++)
        kt_ftrace_of(source)->has_text[i] = all->texts[i].size;
    KT_TRY(kt_ftrace_finish(kt_ftrace_of(source)));
    source->version = "1";
    source->compression = "zstd";
    source->has_report = all->reports.count;
    if (source->dropped)
        KT_SOURCE_NOTICE(source, KT_WARNING, "the kernel dropped %" PRIu64 " events, and did not record when",
                         source->dropped);
    return kt_segments_settle(all);
}

static kt_error *open_source(struct kt_source *source)
{
    struct kt_segments *all = source->format_data = calloc(1, sizeof(*all));
    KT_NEED(all);
    all->source = source;
    all->catalogue_fd = -1;
    kt_spill_init(&all->spill, sizeof(struct kt_piece));
    kt_error *error = source->part ? add_files(all) : add_segment(all, NULL, false, false);
    if (!error)
        error = finish(all);
    kt_spill_free(&all->spill);
    kt_map_free(&all->lane_of_stream);
    return error;
}

static void close_source(struct kt_source *source)
{
    struct kt_segments *all = source->format_data;
    kt_ftrace_free(kt_ftrace_of(source));
    if (!all)
        return;
    if (all->catalogue_fd >= 0)
        close(all->catalogue_fd);
    kt_buffer_free(&all->held);
    kt_buffer_free(&all->user_symbols);
    free(all->segments.items);
    for (size_t i = 0; i < all->buffers.count; i++)
        kt_scope_free(&all->buffers.items[i].scope);
    free(all->buffers.items);
    free(all->lanes.items);
    free(all->reports.items);
    free(all);
}

static kt_error *read_report(struct kt_source *source, kt_report_sink *take, void *data)
{
    const struct kt_segments *all = source->format_data;
    struct kt_buffer text = {0};
    kt_error *error = NULL;
    for (size_t i = 0; !error && i < all->reports.count; i++) {
        text.size = 0;
        error = kt_frame_read(&source->input, &all->reports.items[i], &text);
        if (error && kt_error_cause(error) == KT_BAD_INPUT) {
            KT_SOURCE_NOTICE(source, KT_DAMAGE, "%s; skipped a latency report", kt_error_message(error));
            kt_error_free(error);
            error = NULL;
        } else if (!error) {
            error = take(kt_buffer_since(&text, 0), data);
        }
    }
    kt_buffer_free(&text);
    return error;
}

const struct kt_format kt_journal_format = {
    .name = "journal",
    .probe = kt_journal_probe,
    .find_parts = find_parts,
    .open = open_source,
    .close = close_source,
    .next_chunk = kt_segments_next_chunk,
    .decode = kt_segments_decode,
    .read_report = read_report,
};

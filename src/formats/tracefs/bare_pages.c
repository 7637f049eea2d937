/* Pages with nothing around them: in a file, a folder of files, or a hex dump. */
#include "base/io/file.h"
#include "base/io/folder.h"
#include "base/io/hex_dump.h"
#include "base/text/plain_text.h"
#include "formats/tracefs/raw_lanes.h"
#include "formats/tracefs/tracefs.h"

#include <unistd.h>

#define DUMP_LIMIT (64 * KT_MIB)

struct dump {
    struct kt_raw_lanes lanes;
    bool is_hex;
    struct kt_file bytes; /* then, in a scratch file */
};

static bool probe_pages(struct kt_span start)
{
    struct kt_page_layout layout = {false, 8};
    return kt_guess_page_layout(start, &layout) >= KT_SURELY_A_PAGE;
}

static bool holds_pages(struct kt_span start, const void *unused)
{
    (void)unused;
    return probe_pages(start);
}

static bool is_page_file(const struct kt_folder_entry *entry)
{
    return !entry->is_folder && kt_cpu_in_path(kt_span_of(entry->name)) >= 0;
}

static kt_error *find_page_files(const char *folder, struct kt_parts *parts)
{
    struct kt_listing listing = {0};
    kt_error *error = kt_list_folder(folder, &listing);
    bool has_pages = false;
    for (size_t i = 0; !has_pages && i < listing.entries.count; i++)
        has_pages = is_page_file(&listing.entries.items[i]) &&
                    kt_input_passes(listing.entries.items[i].path, holds_pages, NULL);
    for (size_t i = 0; has_pages && !error && i < listing.entries.count; i++)
        if (is_page_file(&listing.entries.items[i]))
            error = kt_parts_add(parts, kt_span_of(""), listing.entries.items[i].path);
    kt_listing_free(&listing);
    return error;
}

static struct kt_file_range whole(const struct kt_file *file)
{
    return (struct kt_file_range){file, 0, file->size};
}

static kt_error *start_source(struct kt_source *source, const struct kt_file *const *files, size_t count)
{
    struct kt_page_layout layout = kt_lender_layout(source);
    unsigned sense = 0;
    for (size_t i = 0; i < count && sense < KT_SURELY_A_PAGE; i++)
        KT_TRY(kt_raw_guess_layout(whole(files[i]), &layout, &sense));
    if (!sense)
        return kt_fail(KT_BAD_INPUT, "at byte 0: it does not start as a ring-buffer page of any kernel does");
    const struct kt_source *lender = source->formats;
    if (lender) {
        KT_TRY(kt_ftrace_borrow(source, layout.big_endian, layout.long_size));
    } else {
        KT_TRY(kt_ftrace_create(source, layout.big_endian, layout.long_size));
        KT_TRY(kt_ftrace_finish(kt_ftrace_of(source)));
    }
    struct kt_span clock =
        kt_span_of(lender && lender->buffers.count ? lender->buffers.items[0].clock : "local");
    return kt_source_add_buffer(source, kt_span_of(""), clock, kt_ftrace_clock_counts_ticks(clock));
}

static kt_error *open_one_file(struct kt_source *source, const struct kt_file *file)
{
    int32_t cpu = kt_cpu_in_path(kt_span_of(source->input.name));
    KT_TRY(start_source(source, &file, 1));
    return kt_raw_lanes_add(source, KT_MAX(cpu, 0), whole(file), 0);
}

static int32_t cpu_of(const struct kt_file *file)
{
    return kt_cpu_in_path(kt_span_of(file->path));
}

static int compare_cpus(const void *a, const void *b)
{
    return KT_COMPARE(cpu_of(*(const struct kt_file *const *)a), cpu_of(*(const struct kt_file *const *)b));
}

static kt_error *open_folder(struct kt_source *source)
{
    struct kt_file_set *set = &source->input.files;
    for (size_t i = 0; i < source->part->paths.count; i++)
        KT_TRY(kt_input_add_unpacked(&source->input, source->part->paths.items[i], source->notices,
                                     &(const struct kt_file *){NULL}));
    KT_SORT(&set->files, compare_cpus);
    const struct kt_file *const *files = (const struct kt_file *const *)set->files.items;
    KT_TRY(start_source(source, files, set->files.count));
    for (size_t i = 0; i < set->files.count; i++) {
        if (i && cpu_of(files[i]) == cpu_of(files[i - 1]))
            return kt_fail(KT_BAD_INPUT, "%s and %s are named after the same CPU", files[i - 1]->path,
                           files[i]->path);
        if (files[i]->size)
            KT_TRY(kt_raw_lanes_add(source, cpu_of(files[i]), whole(files[i]), 0));
    }
    return NULL;
}

static kt_error *open_pages(struct kt_source *source)
{
    KT_TRY(kt_raw_lanes_create(source, sizeof(struct kt_raw_lanes)));
    return source->part ? open_folder(source)
                        : open_one_file(source, &((struct kt_raw_lanes *)source->format_data)->input);
}

const struct kt_format kt_pages_format = {
    .name = "raw page",
    .probe = probe_pages,
    .find_parts = find_page_files,
    .needs_formats = true,
    .open = open_pages,
    .close = kt_raw_close,
    .next_chunk = kt_raw_next_chunk,
    .decode = kt_raw_decode,
};

static bool probe_anything(struct kt_span start)
{
    return start.size;
}

/* A dump does not always show whether its groups are bytes in order or little-endian words. The page does. */
static kt_error *parse_dump(struct kt_span text, struct kt_buffer *bytes)
{
    struct kt_buffer swapped = {0};
    struct kt_page_layout layout = {false, 8};
    KT_TRY(kt_parse_hex_dump(text, false, bytes));
    kt_error *error = kt_parse_hex_dump(text, true, &swapped);
    if (!error && kt_guess_page_layout(kt_buffer_since(&swapped, 0), &layout) >
                      kt_guess_page_layout(kt_buffer_since(bytes, 0), &layout)) {
        struct kt_buffer other = *bytes;
        *bytes = swapped;
        swapped = other;
    }
    kt_buffer_free(&swapped);
    return error;
}

static kt_error *read_dump(struct kt_source *source, struct kt_buffer *text, struct kt_buffer *bytes)
{
    struct dump *dump = source->format_data;
    KT_TRY(kt_input_read(&source->input, 0, KT_INPUT_START_SIZE, text));
    if (!kt_looks_like_text(kt_buffer_since(text, 0)))
        return NULL;
    if (source->input.size > DUMP_LIMIT)
        return kt_fail(KT_BAD_INPUT, "a hex dump may have up to %zu MiB", DUMP_LIMIT / KT_MIB);
    KT_TRY(kt_input_read(&source->input, text->size, source->input.size, text));
    kt_make_text_plain(text);
    kt_undo_pasting(text);
    KT_TRY(parse_dump(kt_buffer_since(text, 0), bytes));
    KT_TRY(kt_scratch_or_memory_file(&dump->bytes.fd));
    dump->is_hex = true;
    dump->bytes.path = source->input.name;
    dump->bytes.size = bytes->size;
    return kt_write_at(dump->bytes.fd, 0, bytes->data, bytes->size)
               ? NULL
               : kt_fail_errno("cannot write a temporary file");
}

static kt_error *open_dump(struct kt_source *source)
{
    KT_TRY(kt_raw_lanes_create(source, sizeof(struct dump)));
    struct dump *dump = source->format_data;
    struct kt_buffer text = {0}, bytes = {0};
    kt_error *error = source->part ? NULL : read_dump(source, &text, &bytes);
    kt_buffer_free(&text);
    kt_buffer_free(&bytes);
    KT_TRY(error);
    return source->part ? open_folder(source)
                        : open_one_file(source, dump->is_hex ? &dump->bytes : &dump->lanes.input);
}

static void close_dump(struct kt_source *source)
{
    const struct dump *dump = source->format_data;
    if (dump && dump->is_hex)
        close(dump->bytes.fd);
    kt_raw_close(source);
}

const struct kt_format kt_page_dump_format = {
    .name = "page dump",
    .probe = probe_anything,
    .find_parts = find_page_files,
    .open = open_dump,
    .close = close_dump,
    .next_chunk = kt_raw_next_chunk,
    .decode = kt_raw_decode,
};

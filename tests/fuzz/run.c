/* One input, from its bytes to the last use of its trace. */
#include "base/io/draft.h"
#include "base/io/file.h"
#include "base/io/folder.h"
#include "base/reader.h"
#include "formats/tracefs/tracefs.h"
#include "fuzz.h"

#define FILTER_LIMIT 8
#define INDEX_MAGIC "kestrace index\n"

/* The other files in the cache are trusted once their checksums hold. */
static bool has_checksums;

/* The linker sends all the library's checksums here. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
unsigned long __real_crc32_z(unsigned long seed, const void *data, size_t size);
unsigned long __wrap_crc32_z(unsigned long seed, const void *data, size_t size);
unsigned long __wrap_crc32_z(unsigned long seed, const void *data, size_t size)
{
    return has_checksums ? __real_crc32_z(seed, data, size) : 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static struct kt_query read_query(struct fuzz_case *one)
{
    /* In the order of kt_filter_kind. */
    static const char letters[] = "eEfFcpnb<>g";
    struct kt_filter *filters = KT_NEW(&one->arena, struct kt_filter, FILTER_LIMIT);
    size_t count = 0;
    require(filters);
    for (struct kt_span rest = one->filters; rest.size && count < FILTER_LIMIT;) {
        struct kt_span line = kt_span_cut(&rest, '\n');
        const char *letter = line.size && line.data[0] ? strchr(letters, line.data[0]) : NULL;
        if (letter)
            filters[count++] = (struct kt_filter){(kt_filter_kind)(letter - letters),
                                                  kt_arena_text(&one->arena, kt_span_from(line, 1)), 0};
    }
    return (struct kt_query){filters, count, KT_NO_LIMIT, KT_NO_LIMIT, 0};
}

static bool read_trace(struct fuzz_case *one, const char *cache)
{
    static const struct kt_format *const dump_formats[] = {&kt_page_dump_format, NULL};
    struct kt_open_options options = {.size = sizeof(options),
                                      .threads = 1,
                                      .no_cache = !cache,
                                      .cache_folder = cache,
                                      .formats = one->formats,
                                      .schema = one->schema,
                                      .sysroot = one->root ? one->root : one->folder};
    struct kt_query query = read_query(one);
    kt_trace *trace;
    kt_error_free(one->is_dump ? kt_trace_open_as(dump_formats, &one->trace, 1, &options, &trace)
                               : kt_trace_open(&one->trace, 1, &options, &trace));
    if (!trace)
        return false;
    if (one->is_dump)
        use_dump(trace);
    else if (one->requests.size)
        ask_viewer(one, trace);
    else
        use_trace(one, trace, &query);
    kt_trace_close(trace);
    return true;
}

/* An edit is the place, in two bytes, a count and so many bytes. A place counts back from the end if it is
 * negative. */
static void edit_file(const char *path, struct kt_span edits)
{
    struct kt_reader reader = {.rest = edits};
    struct kt_buffer bytes = {0};
    require(!kt_read_whole(path, 64 * KT_MIB, &bytes));
    while (bytes.size && reader.rest.size && !reader.overrun) {
        int16_t place = (int16_t)kt_read_number(&reader, 2);
        size_t at = (size_t)abs(place) % bytes.size;
        at = place < 0 ? bytes.size - 1 - at : at;
        struct kt_span new = kt_read_span(&reader, 1 + kt_read_number(&reader, 1) % 8);
        memcpy(bytes.data + at, new.data, KT_MIN(new.size, bytes.size - at));
    }
    write_file(path, kt_buffer_since(&bytes, 0));
    kt_buffer_free(&bytes);
}

/* The first line is the magic of the file to be damaged. */
static bool damage_cache(const char *cache, struct kt_span edits)
{
    struct kt_span magic = kt_span_cut(&edits, '\n');
    struct kt_listing listing = {0};
    bool is_damaged = false;
    kt_error_free(kt_list_folder(cache, &listing));
    for (size_t i = 0; i < listing.entries.count; i++) {
        const struct kt_folder_entry *entry = &listing.entries.items[i];
        struct kt_buffer bytes = {0};
        kt_error_free(kt_read_whole(entry->path, 64 * KT_MIB, &bytes));
        if (bytes.size && memmem(bytes.data, bytes.size, magic.data, magic.size)) {
            edit_file(entry->path, edits);
            is_damaged = true;
        }
        kt_buffer_free(&bytes);
    }
    kt_listing_free(&listing);
    return is_damaged;
}

static bool read_with_damaged_cache(struct fuzz_case *one)
{
    const char *cache = kt_path_join(&one->arena, one->folder, "cache");
    struct fuzz_case first = {.folder = one->folder, .trace = one->trace, .formats = one->formats};
    require(cache);
    /* That is, a walk with a cursor, or else the viewer's first request. */
    first.choice = 1;
    first.requests = kt_span_of(one->requests.size ? "status" : "");
    has_checksums = !kt_span_starts(one->edits, INDEX_MAGIC);
    read_trace(&first, cache);
    kt_arena_free(&first.arena);
    return damage_cache(cache, one->edits) && read_trace(one, cache);
}

bool run_input(struct kt_span input, size_t choice)
{
    struct kt_buffer files = {0};
    struct kt_span mutated = kt_span_after(input, KEEP_MARK);
    kt_put(&files, input.data, input.size - (mutated.data ? mutated.size + strlen(KEEP_MARK) : 0));
    kt_put_span(&files, mutated);

    struct kt_draft work;
    require(!kt_draft_begin_scratch(&work));
    struct fuzz_case one = {.folder = work.name, .choice = choice};
    has_checksums = false;
    unpack_files(&one, kt_buffer_since(&files, 0));
    bool opens = one.trace && (one.edits.size ? read_with_damaged_cache(&one) : read_trace(&one, NULL));
    kt_arena_free(&one.arena);
    kt_draft_free(&work);
    kt_buffer_free(&files);
    return opens;
}

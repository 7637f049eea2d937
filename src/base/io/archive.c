#include "base/io/archive.h"

#include "base/io/file.h"
#include "base/io/folder.h"

#include <errno.h>
#include <unistd.h>

#define TAR_MAGIC_AT 257

bool kt_archive_probe(struct kt_span start)
{
    static const char *const magics[] = {"PK\3\4", "\3757zXZ", "\4\"M\30", "\2!L\30"};
    for (size_t i = 0; i < KT_COUNT(magics); i++)
        if (kt_span_starts(start, magics[i]))
            return true;
    return (kt_span_starts(start, "BZh") && kt_span_starts(kt_span_from(start, 4), "1AY&SY")) ||
           (kt_span_starts(kt_span_from(start, TAR_MAGIC_AT), "ustar") &&
            memchr(start.data, 0, TAR_MAGIC_AT));
}

void kt_archive_release(struct kt_archive *archive)
{
    if (!archive || --archive->holders)
        return;
    if (archive->fd >= 0)
        close(archive->fd);
    free(archive->members.items);
    kt_arena_free(&archive->arena);
    free(archive);
}

const struct kt_file *kt_archive_seek(const struct kt_archive *archive, const char *path)
{
    size_t low = 0;
    for (size_t high = archive->members.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(archive->members.items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return archive->members.items + low;
}

#ifdef KT_RECORDER_ONLY

kt_error *kt_archive_read(const char *name, const struct kt_archive_feed *feed, struct kt_notices *notices,
                          struct kt_archive **archive)
{
    (void)name, (void)feed, (void)notices, (void)archive;
    return kt_fail(KT_BAD_INPUT, "this build reads no archives, and only gzip and zstd; unpack it first");
}

#else

#include "base/library.h"

#include <archive.h>
#include <archive_entry.h>

#define MEMBER_LIMIT 1000000
#define PATH_LIMIT 1024
#define PIECE_SIZE (256 * KT_KIB)

/* clang-format off */
#define ARCHIVE_CALLS(CALL)                                                                                    \
    CALL(archive_errno) CALL(archive_error_string)                                                             \
    CALL(archive_read_new) CALL(archive_read_free) CALL(archive_read_open) CALL(archive_read_next_header)      \
    CALL(archive_read_data_block) CALL(archive_read_support_filter_xz) CALL(archive_read_support_filter_bzip2) \
    CALL(archive_read_support_filter_lz4) CALL(archive_read_support_format_tar)                                \
    CALL(archive_read_support_format_zip_streamable) CALL(archive_read_support_format_raw)                     \
    CALL(archive_entry_new) CALL(archive_entry_free) CALL(archive_entry_filetype) CALL(archive_entry_pathname) \
    CALL(archive_entry_pathname_utf8) CALL(archive_entry_set_pathname) CALL(archive_entry_set_mode)            \
    CALL(archive_entry_set_size) CALL(archive_entry_set_mtime) CALL(archive_write_new) CALL(archive_write_free)\
    CALL(archive_write_set_format_pax_restricted) CALL(archive_write_open_fd) CALL(archive_write_header)       \
    CALL(archive_write_data) CALL(archive_write_close)
/* clang-format on */
KT_LIBRARY(libarchive, KT_SONAME_ARCHIVE, ARCHIVE_CALLS)

struct reading {
    struct libarchive calls;
    struct archive *reader;
    struct kt_archive *archive;
    const struct kt_archive_feed *feed;
    kt_error *feed_error;
    bool is_damaged;
    uint64_t size;
};

static const char *problem_of(const struct libarchive *calls, struct archive *archive)
{
    const char *text = calls->archive_error_string(archive);
    return text && *text ? text : "the archive is damaged or cut short";
}

static la_ssize_t read_feed(struct archive *reader, void *data, const void **bytes)
{
    struct reading *reading = data;
    struct kt_span piece = {0};
    (void)reader;
    if (!reading->feed_error)
        reading->feed_error = reading->feed->read(reading->feed->data, &piece);
    *bytes = piece.data;
    return reading->feed_error ? ARCHIVE_FATAL : (la_ssize_t)piece.size;
}

/* Without the "./" and "/" that an archive's paths may start with. NULL if memory ran out. */
static const char *path_of(struct reading *reading, struct archive_entry *entry)
{
    const char *path = reading->calls.archive_entry_pathname(entry);
    path = path ? path : reading->calls.archive_entry_pathname_utf8(entry);
    path = path ? path : "?";
    while (path[0] == '/' || (path[0] == '.' && path[1] == '/'))
        path++;
    return kt_arena_format(&reading->archive->arena, "%s/%.*s", reading->archive->name, PATH_LIMIT, path);
}

static kt_error *copy_member(struct reading *reading, struct archive_entry *entry)
{
    struct kt_archive *archive = reading->archive;
    struct kt_file member = {
        .path = path_of(reading, entry), .fd = archive->fd, .is_spooled = true, .start = reading->size};
    KT_NEED(member.path);
    if (archive->members.count == MEMBER_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it holds more than the limit of %d files", MEMBER_LIMIT);
    for (int result = ARCHIVE_OK; result == ARCHIVE_OK;) {
        const void *bytes;
        size_t size = 0;
        la_int64_t offset = 0; /* which jumps over the holes of a sparse file */
        result = reading->calls.archive_read_data_block(reading->reader, &bytes, &size, &offset);
        if ((reading->is_damaged = (result != ARCHIVE_OK && result != ARCHIVE_EOF) || offset < 0))
            break;
        member.size = KT_MAX(member.size, (uint64_t)offset + size);
        KT_TRY(reading->feed->check_size(reading->feed->data, reading->size = member.start + member.size));
        if (size ? !kt_write_at(archive->fd, member.start + (uint64_t)offset, bytes, size)
                 : ftruncate(archive->fd, (off_t)reading->size) != 0)
            return kt_fail_errno("cannot copy it to a temporary file (TMPDIR chooses the folder)");
    }
    KT_NEED((reading->is_damaged && !member.size) || KT_PUSH(&archive->members, member));
    return NULL;
}

static kt_error *copy_members(struct reading *reading)
{
    const struct libarchive *calls = &reading->calls;
    int (*const supports[])(struct archive *) = {
        calls->archive_read_support_filter_xz,  calls->archive_read_support_filter_bzip2,
        calls->archive_read_support_filter_lz4, calls->archive_read_support_format_zip_streamable,
        calls->archive_read_support_format_tar, calls->archive_read_support_format_raw};
    for (size_t i = 0; i < KT_COUNT(supports); i++)
        KT_NEED(supports[i](reading->reader) != ARCHIVE_FATAL);
    reading->is_damaged =
        calls->archive_read_open(reading->reader, reading, NULL, read_feed, NULL) < ARCHIVE_WARN;
    while (!reading->is_damaged) {
        struct archive_entry *entry;
        int result = calls->archive_read_next_header(reading->reader, &entry);
        if (result == ARCHIVE_EOF)
            break;
        reading->is_damaged = result != ARCHIVE_OK && result != ARCHIVE_WARN;
        if (!reading->is_damaged && calls->archive_entry_filetype(entry) == AE_IFREG)
            KT_TRY(copy_member(reading, entry));
    }
    return NULL;
}

static kt_error *report_damage(struct reading *reading, struct kt_notices *notices)
{
    const struct kt_archive *archive = reading->archive;
    const char *problem = problem_of(&reading->calls, reading->reader);
    KT_NEED(reading->calls.archive_errno(reading->reader) != ENOMEM);
    if (!reading->size)
        return kt_fail(KT_BAD_INPUT, "at byte 0: %s; if another tool can, unpack it first", problem);
    kt_notice(notices, KT_DAMAGE, "%s: after %llu unpacked bytes: %s; the rest is missing", archive->name,
              (unsigned long long)reading->size, problem);
    return NULL;
}

/* Of two with one path, the later was added to replace the earlier. */
static int compare_members(const void *a, const void *b)
{
    const struct kt_file *x = a, *y = b;
    int order = strcmp(x->path, y->path);
    return order ? order : KT_COMPARE(y->start, x->start);
}

static void sort_members(struct kt_archive *archive)
{
    struct kt_file *members = archive->members.items;
    size_t kept = 0;
    KT_SORT(&archive->members, compare_members);
    for (size_t i = 0; i < archive->members.count; i++)
        if (!kept || strcmp(members[kept - 1].path, members[i].path) != 0)
            members[kept++] = members[i];
    archive->members.count = kept;
}

static kt_error *read_archive(struct reading *reading, const char *name, struct kt_notices *notices)
{
    struct kt_archive *archive = reading->archive;
    KT_NEED(archive->name = kt_arena_text(&archive->arena, kt_span_of(name)));
    KT_TRY(libarchive_load(&reading->calls));
    KT_TRY(kt_scratch_file(&archive->fd));
    KT_NEED(KT_RESERVE(&archive->members, 1) && (reading->reader = reading->calls.archive_read_new()));
    kt_error *error = copy_members(reading);
    if ((error = kt_either_error(reading->feed_error, error)))
        return error;
    sort_members(archive);
    return reading->is_damaged ? report_damage(reading, notices) : NULL;
}

kt_error *kt_archive_read(const char *name, const struct kt_archive_feed *feed, struct kt_notices *notices,
                          struct kt_archive **archive)
{
    KT_NEED(*archive = malloc(sizeof(**archive)));
    **archive = (struct kt_archive){.fd = -1, .holders = 1};
    struct reading *reading = calloc(1, sizeof(*reading));
    KT_NEED(reading);
    reading->archive = *archive;
    reading->feed = feed;
    kt_error *error = read_archive(reading, name, notices);
    if (reading->reader)
        reading->calls.archive_read_free(reading->reader);
    free(reading);
    return error;
}

struct writing {
    struct libarchive calls;
    struct archive *writer;
    struct archive_entry *entry;
    struct kt_buffer bytes;
    size_t root_length;
};

static kt_error *check_written(const struct writing *writing, la_ssize_t result)
{
    return result >= 0 || result == ARCHIVE_WARN ? NULL
                                                 : kt_fail(KT_SYSTEM, "cannot write a tar file: %s",
                                                           problem_of(&writing->calls, writing->writer));
}

static kt_error *write_file(struct writing *writing, const struct kt_file *file)
{
    const struct libarchive *calls = &writing->calls;
    calls->archive_entry_set_pathname(writing->entry, file->path + writing->root_length);
    calls->archive_entry_set_mode(writing->entry, AE_IFREG | 0600);
    calls->archive_entry_set_size(writing->entry, (la_int64_t)file->size);
    calls->archive_entry_set_mtime(writing->entry, file->identity.st_mtime, 0);
    KT_TRY(check_written(writing, calls->archive_write_header(writing->writer, writing->entry)));
    for (uint64_t at = 0; at < file->size; at += PIECE_SIZE) {
        writing->bytes.size = 0;
        KT_TRY(kt_file_read(file, at, PIECE_SIZE, &writing->bytes));
        KT_TRY(check_written(
            writing, calls->archive_write_data(writing->writer, writing->bytes.data, writing->bytes.size)));
    }
    return NULL;
}

static kt_error *write_folder(struct writing *writing, const char *folder)
{
    struct kt_listing listing = {0};
    struct kt_file_set set = {.spare_descriptors = &(unsigned){0}};
    kt_error *error = kt_list_folder(folder, &listing);
    for (size_t i = 0; !error && i < listing.entries.count; i++) {
        const struct kt_folder_entry *entry = &listing.entries.items[i];
        const struct kt_file *file;
        if (entry->is_folder)
            error = write_folder(writing, entry->path);
        else if (!(error = kt_file_set_add(&set, entry->path, &file)))
            error = write_file(writing, file);
    }
    kt_file_set_free(&set);
    kt_listing_free(&listing);
    return error;
}

static kt_error *write_archive(struct writing *writing, const char *folder, int fd)
{
    const struct libarchive *calls = &writing->calls;
    KT_NEED(writing->writer && writing->entry);
    KT_TRY(check_written(writing, calls->archive_write_set_format_pax_restricted(writing->writer)));
    KT_TRY(check_written(writing, calls->archive_write_open_fd(writing->writer, fd)));
    KT_TRY(write_folder(writing, folder));
    KT_TRY(check_written(writing, calls->archive_write_close(writing->writer)));
    return lseek(fd, 0, SEEK_SET) == 0 ? NULL : kt_fail_errno("cannot write a tar file");
}

kt_error *kt_archive_write(const char *folder, int fd)
{
    struct writing writing = {.root_length = strlen(folder) + 1};
    KT_TRY(libarchive_load(&writing.calls));
    writing.writer = writing.calls.archive_write_new();
    writing.entry = writing.calls.archive_entry_new();
    kt_error *error = write_archive(&writing, folder, fd);
    writing.calls.archive_entry_free(writing.entry);
    writing.calls.archive_write_free(writing.writer);
    kt_buffer_free(&writing.bytes);
    return error;
}

#endif

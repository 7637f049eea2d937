#include "base/cache/file.h"

#include "base/cache/folder.h"
#include "base/checksum.h"
#include "base/now.h"

#include <fcntl.h>
#include <time.h>
#include <unistd.h>

void kt_cache_key_add(struct kt_cache_key *key, const void *bytes, size_t size)
{
    kt_put(&key->bytes, bytes, size);
    key->place = kt_hash_span(key->place, (struct kt_span){bytes, size});
}

static void put_identity(struct kt_buffer *out, const struct stat *file, uint64_t size)
{
    const uint64_t words[] = {file->st_dev,
                              file->st_ino,
                              size,
                              (uint64_t)file->st_mtim.tv_sec,
                              (uint64_t)file->st_mtim.tv_nsec,
                              (uint64_t)file->st_ctim.tv_sec,
                              (uint64_t)file->st_ctim.tv_nsec};
    kt_put(out, words, sizeof(words));
}

void kt_cache_key_add_input(struct kt_cache_key *key, const struct kt_input *input)
{
    const uint64_t words[] = {input->identity.st_dev, input->identity.st_ino, input->variant};
    char place[sizeof(words)];
    memcpy(place, words, sizeof(words));
    key->is_unknowable |= !input->has_identity;
    kt_cache_key_add(key, place, sizeof(place));
    kt_put(&key->bytes, &input->contents, sizeof(input->contents));
    if (!input->is_folder)
        put_identity(&key->bytes, &input->identity, input->size);
    for (size_t i = 0; i < input->files.files.count; i++)
        put_identity(&key->bytes, &input->files.files.items[i]->identity, input->files.files.items[i]->size);
}

static uint32_t check_of(const struct kt_cache_file *file, uint64_t offset, const void *bytes, size_t size)
{
    return kt_checksum(file->seed ^ (uint32_t)(kt_hash64(offset) >> 32), bytes, size);
}

bool kt_cache_read_records(const struct kt_cache_file *file, uint64_t offset, void *records, size_t size,
                           size_t count)
{
    if (!kt_read_exactly(file->fd, offset, records, size * count))
        return false;
    for (size_t at = 0, body = size - KT_CACHE_CHECK_SIZE; at < size * count; at += size) {
        const char *record = (const char *)records + at;
        if (kt_load32(record + body, KT_HOST_BIG_ENDIAN) != check_of(file, offset + at, record, body))
            return false;
    }
    return true;
}

bool kt_cache_read(const struct kt_cache_file *file, struct kt_cache_piece piece, struct kt_buffer *to)
{
    struct stat status;
    to->size = 0;
    if (fstat(file->fd, &status) != 0 || piece.size > (uint64_t)status.st_size)
        return false;
    char *at = kt_buffer_reserve(to, (size_t)piece.size + KT_CACHE_CHECK_SIZE);
    if (!at || !kt_cache_read_records(file, piece.offset, at, (size_t)piece.size + KT_CACHE_CHECK_SIZE, 1))
        return false;
    to->size = (size_t)piece.size;
    return true;
}

static char *path_of(const char *folder, const struct kt_cache_key *key)
{
    return key->is_unknowable || key->bytes.failed ? NULL : kt_cache_path_of(folder, key->place);
}

bool kt_cache_adopt(struct kt_cache_file *file, int fd, const struct kt_cache_key *key,
                    struct kt_buffer *root)
{
    struct stat status;
    struct kt_cache_piece place;
    *file = (struct kt_cache_file){fd >= 0, fd, kt_checksum(0, key->bytes.data, key->bytes.size), .size = 0};
    bool is_sound = fd >= 0 && !key->bytes.failed && fstat(fd, &status) == 0 &&
                    (file->size = (uint64_t)status.st_size) > sizeof(place) &&
                    kt_cache_read(file, (struct kt_cache_piece){0, key->bytes.size}, root) &&
                    kt_span_equal(kt_buffer_since(root, 0), kt_buffer_since(&key->bytes, 0)) &&
                    kt_read_exactly(fd, file->size - sizeof(place), &place, sizeof(place)) &&
                    place.offset + place.size + KT_CACHE_CHECK_SIZE + sizeof(place) == file->size &&
                    kt_cache_read(file, place, root);
    if (!is_sound)
        kt_cache_close(file);
    return is_sound;
}

bool kt_cache_open(struct kt_cache_file *file, const char *folder, const struct kt_cache_key *key,
                   struct kt_buffer *root)
{
    char *path = path_of(folder, key);
    int fd = !path                  ? -1
             : key->takes_any_owner ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                                    : kt_open_own(path);
    free(path);
    /* Its time of change tells the cache when it was last of use. */
    if (fd >= 0)
        futimens(fd, NULL);
    return kt_cache_adopt(file, fd, key, root);
}

kt_error *kt_cache_begin(struct kt_cache_file *file, const char *folder, const struct kt_cache_key *key,
                         bool needs_file)
{
    struct kt_cache_piece piece;
    *file = (struct kt_cache_file){.seed = kt_checksum(0, key->bytes.data, key->bytes.size),
                                   .path = path_of(folder, key)};
    KT_NEED(!key->bytes.failed && (file->path || !folder || key->is_unknowable));
    kt_error *error = file->path
                          ? kt_atomic_file_begin(file->path, &file->draft)
                          : kt_fail(KT_BAD_USAGE, "its index cannot be kept, as %s",
                                    key->is_unknowable ? "it is not a file" : "there is no cache folder");
    file->fd = file->draft.fd;
    if (error && needs_file) {
        kt_error_free(error);
        error = kt_scratch_or_memory_file(&file->fd);
    }
    KT_TRY(error);
    file->is_open = true;
    return kt_cache_append(file, kt_buffer_since(&key->bytes, 0), &piece);
}

static kt_error *append(struct kt_cache_file *file, const void *bytes, size_t size)
{
    if (!kt_write_or_move(file->fd, file->size, bytes, size))
        return kt_fail_errno("cannot write the index");
    file->size += size;
    return NULL;
}

kt_error *kt_cache_append(struct kt_cache_file *file, struct kt_span bytes, struct kt_cache_piece *piece)
{
    uint32_t check = check_of(file, file->size, bytes.data, bytes.size);
    *piece = (struct kt_cache_piece){file->size, bytes.size};
    KT_TRY(append(file, bytes.data, bytes.size));
    return append(file, &check, sizeof(check));
}

kt_error *kt_cache_append_records(struct kt_cache_file *file, void *records, size_t size, size_t count)
{
    for (size_t at = 0, body = size - KT_CACHE_CHECK_SIZE; at < size * count; at += size) {
        uint32_t check = check_of(file, file->size + at, (char *)records + at, body);
        memcpy((char *)records + at + body, &check, sizeof(check));
    }
    return append(file, records, size * count);
}

kt_error *kt_cache_finish(struct kt_cache_file *file, struct kt_span root)
{
    struct kt_cache_piece place;
    KT_TRY(kt_cache_append(file, root, &place));
    return append(file, &place, sizeof(place));
}

kt_error *kt_cache_check_input(const struct kt_cache_file *file, const struct kt_input *input)
{
    /* A second change within the same tick would not show in the file's times, so let that tick pass. */
    long wait = file->draft.draft ? (long)kt_time_to_settle(&input->identity) : 0;
    if (wait)
        nanosleep(&(struct timespec){.tv_nsec = wait}, NULL);
    return !file->draft.draft || kt_input_unchanged(input)
               ? NULL
               : kt_fail(KT_SYSTEM, "the file changed while it was being read");
}

kt_error *kt_cache_publish(struct kt_cache_file *file, const char *folder)
{
    if (!file->draft.draft)
        return NULL;
    struct stat status;
    bool was_moved = fstat(file->fd, &status) == 0 && !status.st_nlink;
    kt_error *error = kt_atomic_file_end(&file->draft, file->path);
    if (!error && was_moved)
        error = kt_fail(KT_SYSTEM, "cannot write the index: no space is left in %s", folder);
    kt_cache_trim(folder);
    return error;
}

void kt_cache_drop_draft(struct kt_cache_file *file)
{
    if (file->draft.draft)
        kt_error_free(kt_atomic_file_end(&file->draft, NULL));
}

void kt_cache_close(struct kt_cache_file *file)
{
    kt_cache_drop_draft(file);
    if (file->is_open)
        close(file->fd);
    free(file->path);
    *file = (struct kt_cache_file){0};
}

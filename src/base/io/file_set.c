#include "base/io/file_set.h"

#include "base/io/archive.h"
#include "base/io/file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

/* A pipe in a file's place must not make us wait. */
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK)

static kt_error *find_member(const struct kt_archive *archive, const char *path, const struct kt_file **file)
{
    *file = kt_archive_seek(archive, path);
    bool is_there =
        *file < archive->members.items + archive->members.count && strcmp((*file)->path, path) == 0;
    return is_there ? NULL : kt_fail(KT_BAD_INPUT, "%s: the archive has no such file", path);
}

kt_error *kt_file_set_add(struct kt_file_set *set, const char *path, const struct kt_file **file)
{
    if (set->archive)
        return find_member(set->archive, path, file);
    struct kt_file *added = KT_NEW(&set->arena, struct kt_file, 1);
    KT_NEED(added && (added->path = kt_arena_text(&set->arena, kt_span_of(path))) &&
            KT_RESERVE(&set->files, set->files.count + 1));
    int fd = open(path, OPEN_FLAGS);
    if (fd < 0)
        return kt_fail_errno("%s: cannot open", path);
    if (fstat(fd, &added->identity) != 0 || !S_ISREG(added->identity.st_mode)) {
        close(fd);
        return kt_fail(KT_BAD_INPUT, "%s: not a regular file", path);
    }
    added->size = (uint64_t)added->identity.st_size;
    kt_error *error = kt_watch_create(fd, &added->identity, &added->watch);
    added->fd = *set->spare_descriptors ? fd : -1;
    if (added->fd < 0)
        close(fd);
    else
        --*set->spare_descriptors;
    *file = set->files.items[set->files.count++] = added;
    return error;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool kt_identity_equal(const struct stat *a, const struct stat *b)
{
    return is_same_file(a, b) && a->st_size == b->st_size && a->st_ctim.tv_sec == b->st_ctim.tv_sec &&
           a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

kt_error *kt_identity_check_size(const char *path, const struct stat *before, const struct stat *now)
{
    bool has_shrunk = is_same_file(before, now) && now->st_size < before->st_size;
    return has_shrunk ? kt_fail_shrunk(path, (uint64_t)now->st_size) : NULL;
}

uint64_t kt_identity_hash(uint64_t seed, const struct stat *identity)
{
    uint64_t parts[] = {identity->st_dev, identity->st_ino, (uint64_t)identity->st_size,
                        (uint64_t)identity->st_ctim.tv_sec, (uint64_t)identity->st_ctim.tv_nsec};
    for (size_t i = 0; i < KT_COUNT(parts); i++)
        seed = kt_hash_more(seed, parts[i]);
    return seed;
}

uint64_t kt_file_set_fingerprint(const struct kt_file_set *set)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < set->files.count; i++)
        hash = kt_identity_hash(hash, &set->files.items[i]->identity);
    return hash;
}

bool kt_file_set_unchanged(const struct kt_file_set *set)
{
    for (size_t i = 0; i < set->files.count; i++) {
        struct stat now;
        if (stat(set->files.items[i]->path, &now) != 0 ||
            !kt_identity_equal(&now, &set->files.items[i]->identity))
            return false;
    }
    return true;
}

kt_error *kt_file_set_check_sizes(const struct kt_file_set *set)
{
    for (size_t i = 0; i < set->files.count; i++) {
        const struct kt_file *file = set->files.items[i];
        struct stat now;
        if (stat(file->path, &now) == 0)
            KT_TRY(kt_identity_check_size(file->path, &file->identity, &now));
    }
    return NULL;
}

void kt_file_set_free(struct kt_file_set *set)
{
    for (size_t i = 0; i < set->files.count; i++) {
        if (set->files.items[i]->fd >= 0 && !set->files.items[i]->is_spooled)
            close(set->files.items[i]->fd);
        free(set->files.items[i]->watch);
    }
    if (set->spool_size)
        close(set->spool);
    free((void *)set->files.items);
    kt_arena_free(&set->arena);
    *set = (struct kt_file_set){0};
}

static kt_error *read_open(const struct kt_file *file, int fd, uint64_t offset, uint64_t size,
                           struct kt_buffer *to)
{
    size = offset < file->size ? KT_MIN(size, file->size - offset) : 0;
    char *at = size < SIZE_MAX / 4 ? kt_buffer_reserve(to, (size_t)size) : NULL;
    KT_NEED(at);
    size_t got;
    if (!kt_read_at(fd, file->start + offset, at, (size_t)size, &got))
        return kt_fail_errno("%s: cannot read at byte %" PRIu64, file->path, offset + got);
    KT_TRY(kt_watch_check(file->watch, fd, file->path));
    to->size += got;
    if (got == size)
        return NULL;
    /* Every read past the new end then tells of the same place. */
    struct stat now;
    uint64_t end = offset + got;
    return kt_fail_shrunk(file->path, fstat(fd, &now) == 0 ? KT_MIN((uint64_t)now.st_size, end) : end);
}

kt_error *kt_file_read(const struct kt_file *file, uint64_t offset, uint64_t size, struct kt_buffer *to)
{
    if (file->fd >= 0)
        return read_open(file, file->fd, offset, size, to);
    int fd = open(file->path, OPEN_FLAGS);
    if (fd < 0)
        return kt_fail_errno("%s: cannot open it again", file->path);
    struct stat now;
    kt_error *error =
        fstat(fd, &now) == 0 && is_same_file(&now, &file->identity)
            ? read_open(file, fd, offset, size, to)
            : kt_fail(KT_SYSTEM, "%s: the file was replaced while it was being read", file->path);
    close(fd);
    return error;
}

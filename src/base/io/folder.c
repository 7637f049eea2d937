#include "base/io/folder.h"

#include "base/io/archive.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>

char *kt_path_join(struct kt_arena *arena, const char *folder, const char *name)
{
    size_t length = strlen(folder), size = length + strlen(name) + 2;
    char *path = kt_arena_alloc(arena, size, 1);
    if (path)
        snprintf(path, size, "%s%s%s", folder, length && folder[length - 1] == '/' ? "" : "/", name);
    return path;
}

bool kt_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static kt_error *add_entries(DIR *stream, const char *folder, struct kt_listing *listing)
{
    for (const struct dirent *found; errno = 0, (found = readdir(stream));) {
        unsigned type = found->d_type;
        struct stat status;
        if ((type == DT_LNK || type == DT_UNKNOWN) && fstatat(dirfd(stream), found->d_name, &status, 0) == 0)
            type = IFTODT(status.st_mode);
        if (found->d_name[0] == '.' || (type != DT_DIR && type != DT_REG))
            continue;
        const char *path = kt_path_join(&listing->arena, folder, found->d_name);
        KT_NEED(path && KT_PUSH(&listing->entries,
                                (struct kt_folder_entry){strrchr(path, '/') + 1, path, type == DT_DIR}));
    }
    return errno ? kt_fail_errno("%s: cannot list", folder) : NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct kt_folder_entry *)a)->name, ((const struct kt_folder_entry *)b)->name);
}

static kt_error *list_on_disk(const char *folder, struct kt_listing *listing)
{
    DIR *stream = opendir(folder);
    if (!stream)
        return kt_fail_errno("%s: cannot list", folder);
    kt_error *error = add_entries(stream, folder, listing);
    closedir(stream);
    return error;
}

/* An archive lists only files. Those below one folder are neighbours there. */
static kt_error *list_archived(const char *folder, struct kt_listing *listing)
{
    const struct kt_archive *archive = listing->archive;
    const struct kt_file *end = archive->members.items + archive->members.count;
    const char *prefix = kt_path_join(&listing->arena, folder, "");
    KT_NEED(prefix);
    struct kt_span last = kt_span_of("");
    for (const struct kt_file *member = kt_archive_seek(archive, prefix);
         member < end && kt_span_starts(kt_span_of(member->path), prefix); member++) {
        struct kt_span below = kt_span_of(member->path + strlen(prefix)), name = kt_span_cut(&below, '/');
        if (!name.size || name.data[0] == '.' || kt_span_equal(name, last))
            continue;
        last = name;
        const char *path = kt_arena_copy(&listing->arena, member->path, strlen(prefix) + name.size);
        KT_NEED(path && KT_PUSH(&listing->entries,
                                (struct kt_folder_entry){path + strlen(prefix), path, name.data[name.size]}));
    }
    return NULL;
}

kt_error *kt_list_folder(const char *folder, struct kt_listing *listing)
{
    size_t first = listing->entries.count;
    kt_error *error = (listing->archive ? list_archived : list_on_disk)(folder, listing);
    if (listing->entries.count > first)
        qsort(listing->entries.items + first, listing->entries.count - first, KT_ITEM_SIZE(&listing->entries),
              compare_names);
    return error;
}

void kt_listing_free(struct kt_listing *listing)
{
    free(listing->entries.items);
    kt_arena_free(&listing->arena);
    *listing = (struct kt_listing){0};
}

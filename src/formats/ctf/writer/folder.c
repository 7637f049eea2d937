#include "formats/ctf/writer/folder.h"

#include "base/io/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* One that cannot be made shows when what lies in it cannot. */
static void make_parents(char *path)
{
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/')) && slash[strspn(slash, "/")];) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
}

kt_error *kt_out_folder_begin(struct kt_out_folder *folder, const char *path, bool in_place, bool replaces)
{
    *folder = (struct kt_out_folder){.path = strdup(path), .fd = -1, .overwrites = in_place && replaces};
    KT_NEED(folder->path);
    make_parents(folder->path);
    if (!in_place)
        KT_TRY(kt_draft_begin(&folder->draft, path, true, replaces));
    else if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return kt_fail_errno("cannot create %s", path);
    folder->fd = open(in_place ? path : folder->draft.name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd < 0)
        return kt_fail_errno("cannot open %s", path);
    if (folder->overwrites || faccessat(folder->fd, "metadata", F_OK, 0) != 0)
        return NULL;
    errno = EEXIST;
    return kt_fail_errno("cannot create %s/metadata", path);
}

static bool make_file(const struct kt_out_folder *folder, const char *name, bool overwrites,
                      struct kt_span text)
{
    /* Not truncated, which would reach whatever else a link leads to. */
    if (overwrites)
        unlinkat(folder->fd, name, 0);
    int fd = openat(folder->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    bool is_written = kt_write_at(fd, 0, text.data, text.size);
    return close(fd) == 0 && is_written;
}

kt_error *kt_out_folder_add_file(const struct kt_out_folder *folder, const char *name)
{
    return make_file(folder, name, folder->overwrites, kt_span_of(""))
               ? NULL
               : kt_fail_errno("cannot create %s/%s", folder->path, name);
}

kt_error *kt_out_folder_set_metadata(const struct kt_out_folder *folder, struct kt_span text)
{
    /* Several processes may be adding streams to one folder. */
    char name[32];
    snprintf(name, sizeof(name), ".metadata.%d", gettid());
    if (make_file(folder, name, true, text) && renameat(folder->fd, name, folder->fd, "metadata") == 0)
        return NULL;
    kt_error *error = kt_fail_errno("cannot write %s/metadata", folder->path);
    unlinkat(folder->fd, name, 0);
    return error;
}

kt_error *kt_out_folder_publish(struct kt_out_folder *folder)
{
    return folder->draft.name ? kt_draft_publish(&folder->draft) : NULL;
}

void kt_out_folder_close(struct kt_out_folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    kt_draft_free(&folder->draft);
    free(folder->path);
}

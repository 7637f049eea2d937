#include "base/io/draft.h"

#include "base/io/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_TRIES 1000
#define DEPTH_LIMIT 8
#define REMOVAL_DEPTH_LIMIT 64

static bool is_content(const char *name)
{
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

/* It allocates nothing, so that it also works when memory has run out. A mount point is busy, and stays. */
static void remove_tree(int parent, const char *name, unsigned depth) /* NOLINT(misc-no-recursion) */
{
    if (unlinkat(parent, name, 0) == 0 || unlinkat(parent, name, AT_REMOVEDIR) == 0 ||
        (errno != ENOTEMPTY && errno != EEXIST) || depth == REMOVAL_DEPTH_LIMIT)
        return;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    _Alignas(struct dirent64) char entries[2048];
    for (ssize_t size; (size = getdents64(fd, entries, sizeof(entries))) > 0;) {
        for (const char *at = entries; at < entries + size;) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            if (is_content(entry->d_name))
                remove_tree(fd, entry->d_name, depth + 1);
            at += entry->d_reclen;
        }
    }
    close(fd);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static bool starts_like_ctf_metadata(int folder)
{
    char start[8] = {0};
    int fd = openat(folder, "metadata", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool is_whole = read(fd, start, sizeof(start)) == sizeof(start);
    close(fd);
    return is_whole && (start[0] == '\x1e' || memcmp(start, "/* CTF", 6) == 0 ||
                        kt_load32(start, false) == 0x75d11d57 || kt_load32(start, true) == 0x75d11d57);
}

static bool holds_only_traces(int parent, const char *name, unsigned depth) /* NOLINT(misc-no-recursion) */
{
    int fd = depth < DEPTH_LIMIT ? openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        if (fd >= 0)
            close(fd);
        return false;
    }
    bool is_trace = starts_like_ctf_metadata(fd), only = true;
    for (const struct dirent *entry; !is_trace && only && (entry = readdir(folder));)
        if (is_content(entry->d_name))
            only = holds_only_traces(fd, entry->d_name, depth + 1);
    closedir(folder);
    return only;
}

static bool is_empty(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(folder)) && !is_content(entry->d_name))
        continue;
    closedir(folder);
    return !entry;
}

static kt_error *check_place(const struct kt_draft *draft)
{
    struct stat status;
    if (lstat(draft->path, &status) != 0)
        return NULL;
    bool is_folder = S_ISDIR(status.st_mode);
    errno = 0;
    /* Nothing is lost with an empty folder, and users make one for a result to go in. */
    if (is_folder && draft->is_folder && is_empty(draft->path))
        return NULL;
    if (is_folder && !holds_only_traces(AT_FDCWD, draft->path, 0)) {
        KT_NEED(errno != ENOMEM);
        return kt_fail(KT_SYSTEM, "%s is a folder that is not a trace, so it is not replaced", draft->path);
    }
    if (stat(draft->path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return kt_fail(KT_SYSTEM, "%s is a device, pipe or socket, so it is not replaced", draft->path);
    errno = EEXIST;
    return draft->replaces ? NULL : kt_fail_errno("cannot create %s", draft->path);
}

/* Not mkstemp(), whose files are private whatever the umask says. */
static kt_error *create_hidden(const char *path, bool is_folder, char **name, int *fd)
{
    const char *last = kt_base_name(path);
    for (unsigned number = 0;; number++) {
        char *made;
        KT_NEED(asprintf(&made, "%.*s.%.200s.%d-%u.part", (int)(last - path), path, last, getpid(), number) >=
                0);
        if (!is_folder)
            *fd = open(made, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (is_folder ? mkdir(made, 0777) == 0 : *fd >= 0) {
            *name = made;
            return NULL;
        }
        kt_error *error =
            errno == EEXIST && number < NAME_TRIES ? NULL : kt_fail_errno("cannot create %s", path);
        free(made);
        KT_TRY(error);
    }
}

kt_error *kt_draft_begin(struct kt_draft *draft, const char *path, bool is_folder, bool replaces)
{
    *draft = (struct kt_draft){.fd = -1, .is_folder = is_folder, .replaces = replaces};
    size_t size = strlen(path);
    while (is_folder && size > 1 && path[size - 1] == '/')
        size--;
    KT_NEED(draft->path = strndup(path, size));
    KT_TRY(check_place(draft));
    KT_TRY(create_hidden(draft->path, is_folder, &draft->name, &draft->fd));
    if (is_folder && (draft->fd = open(draft->name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return kt_fail_errno("cannot create %s", draft->path);
    return NULL;
}

kt_error *kt_draft_begin_scratch(struct kt_draft *draft)
{
    char *name;
    *draft = (struct kt_draft){.fd = -1, .is_folder = true};
    KT_NEED(asprintf(&name, "%s/kestrace.XXXXXX", kt_scratch_folder()) >= 0);
    if ((draft->name = mkdtemp(name)))
        return NULL;
    kt_error *error = kt_fail_errno("cannot create %s", name);
    free(name);
    return error;
}

kt_error *kt_draft_close(struct kt_draft *draft)
{
    int fd = draft->fd;
    draft->fd = -1;
    return fd >= 0 && close(fd) != 0 && errno != EINTR ? kt_fail_errno("cannot write %s", draft->path) : NULL;
}

/* rename() puts neither a folder in place of a file, nor anything in place of a full folder. */
static kt_error *displace(const struct kt_draft *draft)
{
    struct stat status;
    char *aside = NULL;
    int fd = -1;
    KT_TRY(
        create_hidden(draft->path, lstat(draft->path, &status) == 0 && S_ISDIR(status.st_mode), &aside, &fd));
    if (fd >= 0)
        close(fd);
    bool is_aside = rename(draft->path, aside) == 0;
    kt_error *error = is_aside && rename(draft->name, draft->path) == 0
                          ? NULL
                          : kt_fail_errno("cannot replace %s", draft->path);
    if (error && is_aside)
        rename(aside, draft->path);
    else
        remove_tree(AT_FDCWD, aside, 0);
    free(aside);
    return error;
}

kt_error *kt_draft_publish(struct kt_draft *draft)
{
    KT_TRY(kt_draft_close(draft));
    if (renameat2(AT_FDCWD, draft->name, AT_FDCWD, draft->path, RENAME_NOREPLACE) != 0) {
        /* Something may have come meanwhile. Not every file system knows that flag. */
        KT_TRY(check_place(draft));
        if (rename(draft->name, draft->path) != 0)
            KT_TRY(draft->replaces ? displace(draft) : kt_fail_errno("cannot write %s", draft->path));
    }
    free(draft->name);
    draft->name = NULL;
    return NULL;
}

void kt_draft_free(struct kt_draft *draft)
{
    if (draft->name) {
        kt_error_free(kt_draft_close(draft));
        remove_tree(AT_FDCWD, draft->name, 0);
    }
    free(draft->name);
    free(draft->path);
    *draft = (struct kt_draft){0};
}

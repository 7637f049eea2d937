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
#define WALK_DEPTH_LIMIT 64

static bool is_content(const char *name)
{
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

typedef void entry_visitor(int parent, const char *name, unsigned depth, const void *data);

/* It allocates nothing, so that it also works when memory has run out. */
static void visit_entries(int folder, entry_visitor *visit, unsigned depth, const void *data)
{
    _Alignas(struct dirent64) char entries[2048];
    for (ssize_t size;
         depth < WALK_DEPTH_LIMIT && (size = getdents64(folder, entries, sizeof(entries))) > 0;) {
        for (const char *at = entries; at < entries + size;) {
            const struct dirent64 *entry = (const struct dirent64 *)at;
            if (is_content(entry->d_name))
                visit(folder, entry->d_name, depth + 1, data);
            at += entry->d_reclen;
        }
    }
}

/* A mount point is busy, and stays. */
static void remove_tree(int parent, const char *name, unsigned depth, const void *data)
{
    if (unlinkat(parent, name, 0) == 0 || unlinkat(parent, name, AT_REMOVEDIR) == 0 ||
        (errno != ENOTEMPTY && errno != EEXIST))
        return;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    visit_entries(fd, remove_tree, depth, data);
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
static kt_error *create_hidden(const char *path, bool is_folder, mode_t mode, char **name, int *fd)
{
    const char *last = kt_base_name(path);
    for (unsigned number = 0;; number++) {
        char *made;
        KT_NEED(asprintf(&made, "%.*s.%.200s.%d-%u.part", (int)(last - path), path, last, getpid(), number) >=
                0);
        if (!is_folder)
            *fd = open(made, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode & 0666);
        if (is_folder ? mkdir(made, mode) == 0 : *fd >= 0) {
            *name = made;
            return NULL;
        }
        kt_error *error =
            errno == EEXIST && number < NAME_TRIES ? NULL : kt_fail_errno("cannot create %s", path);
        free(made);
        KT_TRY(error);
    }
}

struct kt_rights kt_recording_rights(void)
{
    return (struct kt_rights){geteuid() ? 0700 : 0750, KT_ANY_GROUP, NULL};
}

static mode_t without_group(mode_t mode)
{
    return (mode & ~(mode_t)S_IRWXG) | (mode & mode << 3 & S_IRWXG);
}

void kt_rights_narrow(struct kt_rights *rights, const struct stat *input)
{
    /* Nothing says who may read what came through a pipe. */
    mode_t needed = S_ISDIR(input->st_mode) ? S_IROTH | S_IXOTH : S_IROTH,
           mode = S_ISDIR(input->st_mode) || S_ISREG(input->st_mode) ? input->st_mode : 0;
    if ((mode & needed) == needed)
        return;
    bool is_shared =
        (mode >> 3 & needed) == needed && (rights->group == KT_ANY_GROUP || rights->group == input->st_gid);
    rights->most &= is_shared ? 0770 : 0700;
    rights->group = input->st_gid;
}

static bool parse_id(const char *variable, uint64_t *id)
{
    const char *value = secure_getenv(variable);
    struct kt_span text = kt_span_of(value ? value : "");
    return kt_span_parse_digits(&text, 10, id) && !text.size && *id < UINT32_MAX;
}

/* The umask, a default ACL and the folder's group all have a say, so we make one and look. */
static kt_error *look_at_fresh(const struct kt_draft *draft, struct stat *fresh)
{
    char *name;
    int fd = -1;
    KT_TRY(create_hidden(draft->path, draft->is_folder, 0777, &name, &fd));
    kt_error *error = lstat(name, fresh) == 0 ? NULL : kt_fail_errno("cannot create %s", draft->path);
    if (fd >= 0)
        close(fd);
    remove_tree(AT_FDCWD, name, 0, NULL);
    free(name);
    return error;
}

/* `rights` is NULL for a result that anybody may read. */
static kt_error *choose_access(struct kt_draft *draft, const struct kt_rights *rights)
{
    struct stat model;
    uint64_t user = geteuid(), group;
    bool is_for_caller = rights && !user && parse_id("SUDO_GID", &group) && parse_id("SUDO_UID", &user);
    /* In a shared folder, somebody else's file must not decide who reads ours. */
    bool has_model = stat(rights && rights->model ? rights->model : draft->path, &model) == 0 &&
                     S_ISDIR(model.st_mode) == draft->is_folder &&
                     (model.st_uid == user || model.st_uid == geteuid());
    if (!has_model && !rights)
        return NULL;
    if (!has_model)
        KT_TRY(look_at_fresh(draft, &model));
    mode_t most = rights ? rights->most : 0777;
    gid_t trusted = rights ? rights->group : KT_ANY_GROUP;
    gid_t chosen = has_model                                     ? model.st_gid
                   : trusted != KT_ANY_GROUP && (most & S_IRWXG) ? trusted
                   : is_for_caller                               ? (gid_t)group
                                                                 : model.st_gid;
    if (trusted != KT_ANY_GROUP ? chosen != trusted : chosen != model.st_gid)
        most = without_group(most);
    draft->access = (struct kt_access){true, model.st_mode & (most | S_ISGID),
                                       is_for_caller ? (uid_t)user : (uid_t)-1, chosen};
    return NULL;
}

static void grant(int fd, const struct kt_access *access, unsigned depth);

static void grant_entry(int parent, const char *name, unsigned depth, const void *access)
{
    int fd = openat(parent, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    grant(fd, access, depth);
    close(fd);
}

/* A file system that has no modes or owners refuses, and then nothing can be done. */
static void grant(int fd, const struct kt_access *access, unsigned depth)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return;
    if (S_ISDIR(status.st_mode) && lseek(fd, 0, SEEK_SET) == 0)
        visit_entries(fd, grant_entry, depth, access);
    mode_t mode = S_ISDIR(status.st_mode) ? access->mode : access->mode & 0666;
    bool has_group = fchown(fd, access->user, access->group) == 0 || status.st_gid == access->group;
    fchmod(fd, has_group ? mode : without_group(mode));
}

static kt_error *begin(struct kt_draft *draft, const char *path, bool is_folder, bool replaces,
                       const struct kt_rights *rights)
{
    *draft = (struct kt_draft){.fd = -1, .is_folder = is_folder, .replaces = replaces};
    size_t size = strlen(path);
    while (is_folder && size > 1 && path[size - 1] == '/')
        size--;
    KT_NEED(draft->path = strndup(path, size));
    KT_TRY(check_place(draft));
    KT_TRY(choose_access(draft, rights));
    KT_TRY(
        create_hidden(draft->path, is_folder, draft->access.is_set ? 0700 : 0777, &draft->name, &draft->fd));
    if (is_folder && (draft->fd = open(draft->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) < 0)
        return kt_fail_errno("cannot create %s", draft->path);
    return NULL;
}

kt_error *kt_draft_begin(struct kt_draft *draft, const char *path, bool is_folder, bool replaces)
{
    return begin(draft, path, is_folder, replaces, NULL);
}

kt_error *kt_draft_begin_trace(struct kt_draft *draft, const char *path, bool is_folder, bool replaces,
                               struct kt_rights rights)
{
    return begin(draft, path, is_folder, replaces, &rights);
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
    if (fd >= 0 && draft->access.is_set)
        grant(fd, &draft->access, 0);
    return fd >= 0 && close(fd) != 0 && errno != EINTR ? kt_fail_errno("cannot write %s", draft->path) : NULL;
}

/* rename() puts neither a folder in place of a file, nor anything in place of a full folder. */
static kt_error *displace(const struct kt_draft *draft)
{
    struct stat status;
    char *aside = NULL;
    int fd = -1;
    KT_TRY(create_hidden(draft->path, lstat(draft->path, &status) == 0 && S_ISDIR(status.st_mode), 0700,
                         &aside, &fd));
    if (fd >= 0)
        close(fd);
    bool is_aside = rename(draft->path, aside) == 0;
    kt_error *error = is_aside && rename(draft->name, draft->path) == 0
                          ? NULL
                          : kt_fail_errno("cannot replace %s", draft->path);
    if (error && is_aside)
        rename(aside, draft->path);
    else
        remove_tree(AT_FDCWD, aside, 0, NULL);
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
        draft->access.is_set = false;
        kt_error_free(kt_draft_close(draft));
        remove_tree(AT_FDCWD, draft->name, 0, NULL);
    }
    free(draft->name);
    free(draft->path);
    *draft = (struct kt_draft){0};
}

#include "record/kernel/tracefs.h"

#include "base/io/file.h"

#include <errno.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <tracefs.h>
#include <unistd.h>

static kt_error *explain_refusal(const char *root)
{
    if (errno == EACCES || errno == EPERM)
        return kt_fail_errno("no permission to use tracefs; run as root, or get access to %s", root);
    if (errno == ENOENT || errno == ENOTDIR)
        return kt_fail(KT_SYSTEM, "no tracefs at %s; 'mount -t tracefs nodev %s' puts it there", root, root);
    return kt_fail_errno("cannot use tracefs at %s", root);
}

kt_error *kt_tracefs_open(struct kt_tracefs *tracefs, const char *root)
{
    *tracefs = (struct kt_tracefs){0};
    if (!root)
        root = secure_getenv("KESTRACE_TRACEFS");
    if ((!root || !*root) && tracefs_tracing_dir_is_mounted(false, &root) <= 0)
        return kt_fail(KT_SYSTEM,
                       "no tracefs is mounted; 'mount -t tracefs nodev /sys/kernel/tracing' mounts "
                       "it, if the kernel has tracing");
    const char *probe = kt_tracefs_text(tracefs, "%s/tracing_on", root);
    KT_NEED(probe && (tracefs->root = kt_tracefs_text(tracefs, "%s", root)));
    if (eaccess(probe, R_OK) != 0 || !(tracefs->top = tracefs_instance_alloc(root, NULL)))
        return explain_refusal(root);
    struct statfs system;
    tracefs->is_real =
        statfs(root, &system) == 0 && (system.f_type == TRACEFS_MAGIC || system.f_type == DEBUGFS_MAGIC);
    return NULL;
}

void kt_tracefs_close(struct kt_tracefs *tracefs)
{
    tracefs_instance_free(tracefs->top);
    kt_arena_free(&tracefs->arena);
}

/* Every folder and file name that we take is far shorter. */
#define JOINED(folder, file) join((char[2 *KT_PATH_SIZE]){0}, folder, file)

static const char *join(char *path, const char *folder, const char *file)
{
    snprintf(path, 2 * KT_PATH_SIZE, "%s%s", folder, file);
    return path;
}

bool kt_tracefs_has(const struct kt_tracefs *tracefs, const char *folder, const char *file)
{
    /* libtracefs would allocate, and answer no if it could not. */
    char path[PATH_MAX];
    int size = snprintf(path, sizeof(path), "%s/%s%s", tracefs->root, folder, file);
    return size < (int)sizeof(path) && stat(path, &(struct stat){0}) == 0;
}

int kt_tracefs_open_file(const struct kt_tracefs *tracefs, const char *folder, const char *file, int flags)
{
    return tracefs_instance_file_open(tracefs->top, JOINED(folder, file), flags | O_CLOEXEC);
}

kt_error *kt_tracefs_read(const struct kt_tracefs *tracefs, const char *folder, const char *file,
                          struct kt_buffer *text)
{
    int fd = kt_tracefs_open_file(tracefs, folder, file, O_RDONLY);
    text->size = 0;
    kt_error *error = fd >= 0 && kt_read_rest(fd, SIZE_MAX, NULL, text)
                          ? NULL
                          : kt_fail_errno("cannot read %s/%s%s", tracefs->root, folder, file);
    if (fd >= 0)
        close(fd);
    return error;
}

kt_error *kt_tracefs_value(struct kt_tracefs *tracefs, const char *folder, const char *file,
                           const char **value)
{
    struct kt_buffer text = {0};
    kt_error *error = kt_tracefs_read(tracefs, folder, file, &text);
    *value = kt_arena_text(&tracefs->arena, kt_span_trim(kt_buffer_since(&text, 0)));
    kt_buffer_free(&text);
    KT_TRY(error);
    KT_NEED(*value);
    return NULL;
}

kt_error *kt_tracefs_value_if_any(struct kt_tracefs *tracefs, const char *folder, const char *file,
                                  const char **value)
{
    *value = "";
    return kt_tracefs_has(tracefs, folder, file) ? kt_tracefs_value(tracefs, folder, file, value) : NULL;
}

static kt_error *refused(const struct kt_tracefs *tracefs, const char *folder, const char *file,
                         const char *text)
{
    if (errno == EACCES)
        return explain_refusal(tracefs->root);
    return kt_fail_errno("the kernel refused '%s' in %s/%s%s", text, tracefs->root, folder, file);
}

kt_error *kt_tracefs_write(const struct kt_tracefs *tracefs, const char *folder, const char *file,
                           const char *text)
{
    const char *path = JOINED(folder, file);
    int result = *text ? tracefs_instance_file_write(tracefs->top, path, text)
                       : tracefs_instance_file_clear(tracefs->top, path);
    return result < 0 ? refused(tracefs, folder, file, text) : NULL;
}

kt_error *kt_tracefs_append(const struct kt_tracefs *tracefs, const char *folder, const char *file,
                            const char *text)
{
    /* Some files act on a word only at the space after it, and report no error when they are closed. */
    int fd = kt_tracefs_open_file(tracefs, folder, file, O_WRONLY | O_APPEND);
    kt_error *error = fd < 0 || dprintf(fd, "%s\n", text) < 0 ? refused(tracefs, folder, file, text) : NULL;
    if (fd >= 0)
        close(fd);
    return error;
}

static kt_error *change_instance(const struct kt_tracefs *tracefs, const char *folder, bool makes)
{
    char *path = tracefs_instance_get_file(tracefs->top, folder);
    KT_NEED(path);
    kt_error *error = NULL;
    if (makes ? mkdir(path, 0750) != 0 : rmdir(path) != 0 && errno != ENOENT)
        error = errno == EACCES ? explain_refusal(tracefs->root)
                                : kt_fail_errno("cannot %s %s", makes ? "create" : "remove", path);
    tracefs_put_tracing_file(path);
    return error;
}

kt_error *kt_tracefs_make_instance(const struct kt_tracefs *tracefs, const char *folder)
{
    return change_instance(tracefs, folder, true);
}

kt_error *kt_tracefs_remove_instance(const struct kt_tracefs *tracefs, const char *folder)
{
    return change_instance(tracefs, folder, false);
}

bool kt_mask_has_cpu(const char *mask, unsigned cpu)
{
    /* After a comma, the kernel counts 32 bits for the group, however many digits it has. */
    unsigned lowest = 0, group = 0;
    for (size_t at = strlen(mask); at-- > 0 && lowest <= cpu;) {
        uint64_t digit;
        if (mask[at] == ',')
            lowest = group = KT_MAX(lowest, group + 32);
        else if (!kt_span_parse_digits(&(struct kt_span){mask + at, 1}, 16, &digit))
            return false;
        else if ((lowest += 4) > cpu)
            return digit >> (cpu % 4) & 1;
    }
    return false;
}

bool kt_has_word(const char *list, const char *word)
{
    for (size_t size; *(list += strspn(list, " []\n")); list += size) {
        size = strcspn(list, " []\n");
        if (kt_span_is((struct kt_span){list, size}, word))
            return true;
    }
    return false;
}

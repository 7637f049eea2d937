#include "record/tracefs.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <tracefs.h>
#include <unistd.h>

#define READ_STEP (16 * KT_KIB)
#define MARGIN 512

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
    const char *path = JOINED(folder, file);
    return tracefs_file_exists(tracefs->top, path) || tracefs_dir_exists(tracefs->top, path);
}

int kt_tracefs_open_file(const struct kt_tracefs *tracefs, const char *folder, const char *file, int flags)
{
    return tracefs_instance_file_open(tracefs->top, JOINED(folder, file), flags | O_CLOEXEC);
}

bool kt_read_rest(int fd, const char *enough, struct kt_buffer *text)
{
    for (size_t searched = 0, wanted = SIZE_MAX; text->size < wanted;) {
        char *at = kt_buffer_reserve(text, READ_STEP);
        errno = ENOMEM;
        ssize_t count = at ? read(fd, at, READ_STEP) : -1;
        if (count == 0 || (count < 0 && errno != EINTR))
            return count == 0;
        text->size += (size_t)KT_MAX(count, 0);
        if (enough && wanted == SIZE_MAX && kt_span_after(kt_buffer_since(text, searched), enough).data)
            wanted = text->size + MARGIN;
        searched = text->size - KT_MIN(text->size, MARGIN);
    }
    return true;
}

static bool read_and_close(int fd, const char *enough, struct kt_buffer *text)
{
    text->size = 0;
    if (fd < 0)
        return false;
    bool is_read = kt_read_rest(fd, enough, text);
    int cause = errno;
    close(fd);
    errno = cause;
    return is_read;
}

kt_error *kt_read_system_file(const char *path, const char *enough, struct kt_buffer *text)
{
    return read_and_close(open(path, O_RDONLY | O_CLOEXEC), enough, text)
               ? NULL
               : kt_fail_errno("cannot read %s", path);
}

kt_error *kt_tracefs_read(const struct kt_tracefs *tracefs, const char *folder, const char *file,
                          struct kt_buffer *text)
{
    if (read_and_close(kt_tracefs_open_file(tracefs, folder, file, O_RDONLY), NULL, text))
        return NULL;
    return kt_fail_errno("cannot read %s/%s%s", tracefs->root, folder, file);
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

char *kt_tracefs_text(struct kt_tracefs *tracefs, const char *format, ...)
{
    struct kt_buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    kt_put_vformat(&text, format, arguments);
    va_end(arguments);
    char *copy = text.failed ? NULL : kt_arena_text(&tracefs->arena, kt_buffer_since(&text, 0));
    kt_buffer_free(&text);
    return copy;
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

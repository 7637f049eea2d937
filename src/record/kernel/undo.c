#include "record/kernel/undo.h"

#include "base/io/file.h"
#include "base/io/folder.h"
#include "record/request.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define BUSY_TRIES 20
#define BUSY_PAUSE_US 50000

/* In the file: the kind's letter, a path and a text, each of those two with a NUL. */
struct step {
    char kind;
    const char *path, *text;
};

/* False after the last whole one. */
static bool parse_step(struct kt_span *rest, struct step *step)
{
    if (!rest->size)
        return false;
    const char *start = kt_span_cut(rest, '\0').data;
    size_t size = rest->size;
    *step = (struct step){*start, start + 1, rest->data};
    return *start && kt_span_cut(rest, '\0').size < size;
}

static kt_error *restore_list(struct kt_tracefs *tracefs, struct step step)
{
    KT_TRY(kt_tracefs_write(tracefs, "", step.path, ""));
    for (struct kt_span rest = kt_span_of(step.text); rest.size;) {
        const char *line = kt_arena_text(&tracefs->arena, kt_span_cut(&rest, '\n'));
        KT_NEED(line);
        KT_TRY(kt_tracefs_append(tracefs, "", step.path, line));
    }
    return NULL;
}

static kt_error *handle_step(struct kt_tracefs *tracefs, struct step step)
{
    if (step.kind == KT_UNDO_NOTHING)
        return NULL;
    if (step.kind == KT_UNDO_INSTANCE)
        return kt_tracefs_remove_instance(tracefs, step.path);
    if (step.kind == KT_UNDO_LIST)
        return restore_list(tracefs, step);
    return (step.kind == KT_UNDO_APPEND ? kt_tracefs_append : kt_tracefs_write)(tracefs, "", step.path,
                                                                                step.text);
}

/* Returns whether the step is done with. One that another process holds up is left for a later run. */
static bool insist_on_step(const struct kt_undo *undo, struct step step)
{
    kt_error *error;
    for (int tries = 1; (error = handle_step(undo->tracefs, step)); tries++) {
        if (kt_error_errno(error) != EBUSY || tries == BUSY_TRIES)
            break;
        kt_error_free(error);
        usleep(BUSY_PAUSE_US);
    }
    int cause = error ? kt_error_errno(error) : 0;
    /* The change that it undoes was never made. */
    if (cause == ENOENT)
        kt_error_free(error);
    else if (error)
        kt_tell_warning(undo->control, kt_error_at(error, "tracefs is not as it was found"));
    return cause != EBUSY;
}

/* Leaves in the file only the steps that remove something and could not. Returns whether there are none. */
static bool handle_steps(const struct kt_undo *undo, struct kt_span rest, int fd)
{
    KT_VECTOR(struct step) steps = {0};
    for (struct step step; parse_step(&rest, &step) && KT_PUSH(&steps, step);)
        continue;
    for (size_t i = steps.count; i-- > 0;)
        if (insist_on_step(undo, steps.items[i]))
            steps.items[i].kind = 0;
    uint64_t left = 0;
    for (size_t i = 0; fd >= 0 && i < steps.count; i++) {
        struct step step = steps.items[i];
        size_t size = (size_t)(step.text - step.path) + strlen(step.text) + 2;
        if ((step.kind == KT_UNDO_INSTANCE || step.kind == KT_UNDO_APPEND) &&
            kt_write_at(fd, left, step.path - 1, size))
            left += size;
    }
    free(steps.items);
    return !left || ftruncate(fd, (off_t)left) != 0;
}

kt_error *kt_undo_save_unread(const struct kt_undo *undo, const char *instance)
{
    return undo->keeper.stem
               ? undo->keeper.save(undo->keeper.stem, instance, undo->control)
               : kt_fail(KT_SYSTEM, "the buffer '%s' has unread events; 'kestrace extract' saves them",
                         instance);
}

/* A killed run's buffers went on recording, and may hold what its journal lacks. */
static void save_left_events(const struct kt_undo *undo, struct kt_span rest)
{
    for (struct step step; parse_step(&rest, &step);) {
        struct kt_span below = kt_span_after(kt_span_of(step.path), "instances/");
        bool was_taken_over =
            step.kind == KT_UNDO_WRITE && strcmp(kt_base_name(step.path), "tracing_on") == 0;
        if ((step.kind != KT_UNDO_INSTANCE && !was_taken_over) ||
            !kt_tracefs_has(undo->tracefs, "", step.path))
            continue;
        const char *name =
            below.data ? kt_arena_text(&undo->tracefs->arena, kt_span_cut(&below, '/')) : KT_TOP_BUFFER;
        kt_tell_warning(undo->control, name ? kt_undo_save_unread(undo, name) : kt_no_memory());
    }
}

static void clear_up_after(const struct kt_undo *undo, const struct kt_folder_entry *entry)
{
    struct kt_buffer steps = {0};
    struct stat status;
    int fd = open(entry->path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink &&
        kt_read_rest(fd, SIZE_MAX, NULL, &steps)) {
        if (steps.size)
            kt_tell(undo->control, "clearing up what an earlier run (pid %.*s) left in tracefs",
                    (int)strcspn(entry->name, "-"), entry->name);
        save_left_events(undo, kt_buffer_since(&steps, 0));
        if (handle_steps(undo, kt_buffer_since(&steps, 0), fd))
            unlink(entry->path);
    }
    kt_buffer_free(&steps);
    close(fd);
}

/* Its steps are taken with our rights, so nobody else may be able to write there. */
static bool is_private_folder(const char *path)
{
    struct stat status;
    mkdir(path, 0700);
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* All of these are emptied at boot, as tracefs is. */
static const char *choose_folder(struct kt_tracefs *tracefs)
{
    const char *chosen = secure_getenv("KESTRACE_RUN"), *personal = secure_getenv("XDG_RUNTIME_DIR");
    const char *folders[] = {chosen, "/run/kestrace",
                             personal ? kt_tracefs_text(tracefs, "%s/kestrace", personal) : NULL,
                             kt_tracefs_text(tracefs, "/dev/shm/kestrace-%u", geteuid())};
    for (size_t i = 0; i < KT_COUNT(folders); i++)
        if (folders[i] && is_private_folder(folders[i]))
            return folders[i];
    return NULL;
}

/* It gets the name that others look for only once it is locked. */
static kt_error *create_file(struct kt_undo *undo, const char *folder, const char *suffix)
{
    const char *path =
        kt_tracefs_text(undo->tracefs, "%s/%d-%llx%s", folder, getpid(), (long long)kt_steady_time(), suffix);
    struct kt_atomic_file file;
    KT_NEED(path);
    KT_TRY(kt_atomic_file_begin(path, &file));
    flock(file.fd, LOCK_EX);
    kt_error *error = kt_atomic_file_end(&file, path);
    if (error) {
        close(file.fd);
        return error;
    }
    undo->fd = file.fd;
    undo->path = path;
    return NULL;
}

kt_error *kt_undo_begin(struct kt_undo *undo, struct kt_tracefs *tracefs, const struct kt_control *control,
                        struct kt_keeper keeper)
{
    *undo = (struct kt_undo){.tracefs = tracefs, .control = control, .keeper = keeper, .fd = -1};
    const char *folder = choose_folder(tracefs);
    if (!folder) {
        kt_tell(control,
                "warning: cannot write in /run, so if this run is killed, no later one can clear up");
        return NULL;
    }
    KT_NEED(keeper.stem || (undo->keeper.stem = kt_tracefs_text(tracefs, "%s/trace", folder)));
    /* Steps are for one tracefs, wherever it is mounted. */
    struct stat root = {0};
    stat(tracefs->root, &root);
    const char *suffix =
        kt_tracefs_text(tracefs, ".undo-%llx-%llx", (long long)root.st_dev, (long long)root.st_ino);
    KT_NEED(suffix);
    struct kt_listing listing = {0};
    kt_error *error = kt_list_folder(folder, &listing);
    for (size_t i = 0; i < listing.entries.count; i++) {
        const char *dot = strrchr(listing.entries.items[i].name, '.');
        if (dot && strcmp(dot, suffix) == 0)
            clear_up_after(undo, &listing.entries.items[i]);
    }
    kt_listing_free(&listing);
    return error ? error : create_file(undo, folder, suffix);
}

kt_error *kt_undo_add(struct kt_undo *undo, enum kt_undo_kind kind, const char *folder, const char *file,
                      const char *text)
{
    size_t start = undo->steps.size;
    kt_put_format(&undo->steps, "%c%s%s%c%s%c", kind, folder, file, '\0', text, '\0');
    KT_NEED(!undo->steps.failed);
    if (undo->path && !kt_write_at(undo->fd, start, undo->steps.data + start, undo->steps.size - start))
        return kt_fail_errno("cannot write %s", undo->path);
    return NULL;
}

kt_error *kt_undo_append(struct kt_undo *undo, const char *folder, const char *file, const char *line,
                         const char *removal)
{
    size_t before = undo->steps.size;
    KT_TRY(kt_undo_add(undo, KT_UNDO_APPEND, folder, file, removal));
    kt_error *error = kt_tracefs_append(undo->tracefs, folder, file, line);
    if (!error)
        return NULL;
    /* What has that name may be somebody else's. */
    undo->steps.size = before;
    if (undo->path && ftruncate(undo->fd, (off_t)before) != 0)
        kt_tell_warning(undo->control, kt_fail_errno("cannot shorten %s", undo->path));
    return error;
}

void kt_undo_forget(struct kt_undo *undo, size_t start, size_t end)
{
    struct kt_span rest = {undo->steps.data + start, end - start};
    for (struct step step; parse_step(&rest, &step);)
        undo->steps.data[step.path - 1 - undo->steps.data] = KT_UNDO_NOTHING;
    if (undo->path && !kt_write_at(undo->fd, start, undo->steps.data + start, end - start))
        kt_tell_warning(undo->control, kt_fail_errno("cannot write %s", undo->path));
}

void kt_undo_end(struct kt_undo *undo)
{
    if (!undo->tracefs)
        return;
    if (handle_steps(undo, kt_buffer_since(&undo->steps, 0), undo->fd) && undo->path)
        unlink(undo->path);
    if (undo->path)
        close(undo->fd);
    kt_buffer_free(&undo->steps);
    *undo = (struct kt_undo){0};
}

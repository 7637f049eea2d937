#include "record/log/store.h"

#include "base/io/folder.h"
#include "formats/journal/journal.h"
#include "formats/journal/seal.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* On a small disk a segment takes this share of the room there is, but no less than it takes to describe one.
 */
#define DISK_SHARE 16
#define LEAST_SEGMENT_SIZE (64 * KT_KIB)
#define SEALING_PAUSE (10 * (int64_t)KT_NS_PER_SECOND)

#define PATH_OF(stem, is_sealed) path_of((char[PATH_MAX]){0}, stem, is_sealed)

static const char *path_of(char *path, const char *stem, bool is_sealed)
{
    snprintf(path, PATH_MAX, "%s%s", stem, is_sealed ? KT_SEALED_SUFFIX : KT_OPEN_SUFFIX);
    return path;
}

static uint64_t size_of(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
}

static kt_error *add_segment(struct kt_log_store *store, const char *path, enum kt_segment_state unsealed)
{
    struct kt_segment_name name;
    if (!kt_segment_name_parse(path, &name))
        return NULL;
    /* The last logger ended between sealing this one and removing it. */
    if (store->segments.count &&
        kt_span_is(name.stem, store->segments.items[store->segments.count - 1].stem)) {
        unlink(path);
        return NULL;
    }
    KT_NEED(KT_RESERVE(&store->segments, store->segments.count + 1));
    char *stem = strndup(name.stem.data, name.stem.size);
    KT_NEED(stem);
    store->segments.items[store->segments.count++] =
        (struct kt_stored_segment){stem, size_of(path), name.is_sealed ? KT_SEALED : unsealed, NULL};
    store->last_number = KT_MAX(store->last_number, name.number);
    return NULL;
}

static void remove_drafts(const struct kt_log_store *store)
{
    DIR *folder = opendir(store->path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (fnmatch(".[0-9]*-[0-9]*T[0-9]*Z-*.part", entry->d_name, 0) == 0)
            unlinkat(store->fd, entry->d_name, 0);
    if (folder)
        closedir(folder);
}

static kt_error *make_folder(const char *path)
{
    char part[PATH_MAX];
    struct kt_draft draft;
    for (size_t size = 0; path[size] && path[size += 1 + strcspn(path + size + 1, "/")] &&
                          path[size + strspn(path + size, "/")];) {
        snprintf(part, sizeof(part), "%.*s", (int)size, path);
        mkdir(part, 0777);
    }
    if (access(path, F_OK) == 0)
        return NULL;
    kt_error *error = kt_draft_begin_trace(&draft, path, true, false, kt_recording_rights());
    if (!error)
        error = kt_draft_publish(&draft);
    kt_draft_free(&draft);
    return error;
}

bool kt_is_full_disk(const kt_error *error)
{
    return error && (kt_error_errno(error) == ENOSPC || kt_error_errno(error) == EDQUOT);
}

uint64_t kt_log_store_free_size(const struct kt_log_store *store)
{
    struct statvfs disk;
    if (fstatvfs(store->fd, &disk) != 0 || !disk.f_blocks)
        return UINT64_MAX;
    return (uint64_t)(geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
}

static uint64_t held_size(const struct kt_log_store *store)
{
    uint64_t total = 0;
    for (size_t i = 0; i < store->segments.count; i++)
        total += store->segments.items[i].size;
    return total;
}

static void measure(struct kt_log_store *store)
{
    uint64_t held = held_size(store), share = held / DISK_SHARE + kt_log_store_free_size(store) / DISK_SHARE;
    store->most_held = KT_MIN(KT_MAX(store->most_held, held), store->budget);
    store->segment_size = KT_MIN(store->largest_segment, KT_MAX(share, LEAST_SEGMENT_SIZE));
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

/* The journal goes only once the trace.dat and its name are on the disk. */
static void *seal_on_request(void *data)
{
    struct kt_log_store *store = data;
    for (;;) {
        await(&store->sealer.work);
        if (!store->sealer.stem)
            return NULL;
        const char *journal = PATH_OF(store->sealer.stem, false);
        store->sealer.error = kt_journal_seal(journal, PATH_OF(store->sealer.stem, true));
        if (!store->sealer.error) {
            fsync(store->fd);
            unlink(journal);
        }
        sem_post(&store->sealer.done);
        kt_wake(store->control->wake_fd);
    }
}

kt_error *kt_log_store_open(struct kt_log_store *store, const char *path, uint64_t budget,
                            uint64_t segment_size, const struct kt_control *control)
{
    *store = (struct kt_log_store){
        .control = control, .path = path, .fd = -1, .budget = budget, .largest_segment = segment_size};
    sem_init(&store->sealer.work, 0, 0);
    sem_init(&store->sealer.done, 0, 0);
    KT_TRY(make_folder(path));
    if ((store->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 || eaccess(path, W_OK) != 0)
        return kt_fail_errno("cannot log in the folder %s", path);
    if (flock(store->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return kt_fail(KT_SYSTEM, "another logger is writing to %s", path);
    remove_drafts(store);
    struct kt_listing listing = {0};
    kt_error *error = kt_list_folder(path, &listing);
    for (size_t i = 0; !error && i < listing.entries.count; i++)
        if (!listing.entries.items[i].is_folder)
            error = add_segment(store, listing.entries.items[i].path, KT_CLOSED);
    kt_listing_free(&listing);
    KT_TRY(error);
    measure(store);
    return kt_start_thread(&store->sealer.thread, seal_on_request, store, &store->sealer.pid);
}

bool kt_log_store_last_place(const struct kt_log_store *store, struct kt_log_place *place)
{
    for (size_t i = store->segments.count; i-- > 0;) {
        const struct kt_stored_segment *segment = &store->segments.items[i];
        kt_error *error = kt_segment_place(PATH_OF(segment->stem, segment->state == KT_SEALED), place);
        bool is_read = !error;
        kt_error_free(error);
        if (is_read)
            return true;
    }
    return false;
}

kt_error *kt_log_store_draft(struct kt_log_store *store, uint32_t layout, struct kt_draft *draft)
{
    struct kt_buffer path = {0};
    kt_put_format(&path, "%s/", store->path);
    kt_put_segment_stem(&path, store->last_number + 1, layout);
    kt_put_text(&path, KT_OPEN_SUFFIX);
    kt_error *error =
        path.failed ? kt_no_memory()
                    : kt_draft_begin_trace(draft, kt_buffer_text(&path), false, false, kt_recording_rights());
    kt_buffer_free(&path);
    return error;
}

kt_error *kt_log_store_add(struct kt_log_store *store, const char *path, const char *cause)
{
    size_t count = store->segments.count;
    KT_TRY(add_segment(store, path, KT_BEING_WRITTEN));
    KT_NEED(!cause || count == store->segments.count || (store->segments.items[count].cause = strdup(cause)));
    return NULL;
}

static struct kt_stored_segment *find(const struct kt_log_store *store, enum kt_segment_state state)
{
    for (size_t i = 0; i < store->segments.count; i++)
        if (store->segments.items[i].state == state)
            return &store->segments.items[i];
    return NULL;
}

void kt_log_store_update(struct kt_log_store *store, uint64_t size, bool is_closed)
{
    struct kt_stored_segment *segment = find(store, KT_BEING_WRITTEN);
    if (segment) {
        segment->size = size;
        segment->state = is_closed ? KT_CLOSED : KT_BEING_WRITTEN;
    }
}

void kt_log_store_withdraw(struct kt_log_store *store)
{
    struct kt_stored_segment *newest = &store->segments.items[--store->segments.count];
    unlink(PATH_OF(newest->stem, false));
    free(newest->stem);
    free(newest->cause);
    store->last_number--;
}

/* Sealing needs room for the journal twice more, and must leave some for the open segment. */
static void begin_sealing(struct kt_log_store *store, uint64_t spare)
{
    struct kt_stored_segment *segment = find(store, KT_CLOSED);
    if (!segment || kt_log_store_free_size(store) < 2 * segment->size + spare)
        return;
    segment->state = KT_BEING_SEALED;
    store->sealer.stem = segment->stem;
    store->sealer.is_busy = true;
    sem_post(&store->sealer.work);
}

static void end_sealing(struct kt_log_store *store, bool may_try_again)
{
    struct kt_stored_segment *segment = find(store, KT_BEING_SEALED);
    kt_error *error = store->sealer.error;
    store->sealer.is_busy = false;
    segment->state = error ? KT_UNSEALABLE : KT_SEALED;
    segment->size = size_of(PATH_OF(segment->stem, !error));
    if (may_try_again && kt_is_full_disk(error)) {
        kt_error_free(error);
        segment->state = KT_CLOSED;
        store->sealer.next_try = kt_steady_time() + SEALING_PAUSE;
    } else if (error) {
        kt_tell_warning(store->control,
                        kt_error_at(error, "%s stays a journal", PATH_OF(segment->stem, false)));
    }
}

/* A segment that is not sealed at the end stays a journal. */
static void announce_saves(struct kt_log_store *store, bool ends)
{
    for (size_t i = 0; i < store->segments.count; i++) {
        struct kt_stored_segment *segment = &store->segments.items[i];
        if (!segment->cause || (!ends && segment->state < KT_SEALED))
            continue;
        if (store->listener.saved)
            store->listener.saved(PATH_OF(segment->stem, segment->state == KT_SEALED), segment->cause,
                                  store->listener.data);
        free(segment->cause);
        segment->cause = NULL;
    }
}

static bool may_remove(const struct kt_stored_segment *segment)
{
    return segment->state != KT_BEING_WRITTEN && segment->state != KT_BEING_SEALED;
}

static void remove_oldest(struct kt_log_store *store, bool is_for_budget)
{
    struct kt_stored_segment *oldest = store->segments.items;
    const char *path = PATH_OF(oldest->stem, oldest->state == KT_SEALED);
    if (unlink(path) != 0)
        kt_tell_warning(store->control, errno == ENOENT ? NULL : kt_fail_errno("cannot remove %s", path));
    else if (is_for_budget)
        KT_TELL_PROGRESS(store->control, "removed %s, to keep within the budget", path);
    else
        kt_tell(store->control, "warning: removed %s, to go on logging on a full disk", path);
    free(oldest->stem);
    free(oldest->cause);
    memmove(oldest, oldest + 1, --store->segments.count * sizeof(*oldest));
}

bool kt_log_store_make_room(struct kt_log_store *store, uint64_t size)
{
    uint64_t freed = 0;
    size_t count = 0;
    for (; freed < size && count + 1 < store->segments.count && may_remove(&store->segments.items[count]);
         count++)
        freed += store->segments.items[count].size;
    if (freed < size || held_size(store) - freed < store->most_held - store->most_held / 3)
        return false;
    while (count--)
        remove_oldest(store, false);
    return true;
}

/* With room for the open segment to fill up, and for the copy that sealing makes. */
static uint64_t room_needed(const struct kt_log_store *store)
{
    const struct kt_stored_segment *open = find(store, KT_BEING_WRITTEN),
                                   *sealed = find(store, KT_BEING_SEALED);
    sealed = sealed ? sealed : find(store, KT_CLOSED);
    return held_size(store) + (open ? store->segment_size - KT_MIN(open->size, store->segment_size) : 0) +
           (sealed ? sealed->size : 0);
}

/* The newest closed segment always stays: it may be the only thing that a flight recorder ever saved. */
static void trim(struct kt_log_store *store)
{
    size_t kept = find(store, KT_BEING_WRITTEN) ? 2 : 1;
    while (room_needed(store) > store->budget && store->segments.count > kept) {
        if (!may_remove(store->segments.items))
            return;
        remove_oldest(store, true);
    }
    if (room_needed(store) > store->budget && store->segments.count &&
        store->segments.items->state == KT_SEALED && !store->has_warned) {
        store->has_warned = true;
        kt_tell(store->control, "warning: the newest segments alone are more than the budget");
    }
}

void kt_log_store_tend(struct kt_log_store *store)
{
    if (store->sealer.is_busy && sem_trywait(&store->sealer.done) == 0)
        end_sealing(store, true);
    announce_saves(store, false);
    measure(store);
    trim(store);
    if (!store->sealer.is_busy && kt_steady_time() >= store->sealer.next_try)
        begin_sealing(store, store->segment_size);
}

static void seal_the_rest(struct kt_log_store *store)
{
    if (!store->sealer.is_busy)
        begin_sealing(store, 0);
    for (; store->sealer.is_busy; begin_sealing(store, 0)) {
        await(&store->sealer.done);
        end_sealing(store, false);
    }
    store->sealer.stem = NULL;
    sem_post(&store->sealer.work);
    pthread_join(store->sealer.thread, NULL);
    trim(store);
}

void kt_log_store_close(struct kt_log_store *store)
{
    if (!store->path)
        return;
    if (store->sealer.pid)
        seal_the_rest(store);
    announce_saves(store, true);
    for (size_t i = 0; i < store->segments.count; i++)
        free(store->segments.items[i].stem);
    free(store->segments.items);
    sem_destroy(&store->sealer.work);
    sem_destroy(&store->sealer.done);
    if (store->fd >= 0)
        close(store->fd);
}

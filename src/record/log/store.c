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
#include <unistd.h>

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
        (struct kt_stored_segment){stem, size_of(path), name.is_sealed ? KT_SEALED : unsealed};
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

static void make_folders(const char *path)
{
    char part[PATH_MAX];
    for (size_t size = 0; path[size];) {
        size += 1 + strcspn(path + size + 1, "/");
        snprintf(part, sizeof(part), "%.*s", (int)size, path);
        mkdir(part, 0777);
    }
}

kt_error *kt_log_store_open(struct kt_log_store *store, const char *path, uint64_t budget,
                            uint64_t segment_size, const struct kt_control *control)
{
    *store = (struct kt_log_store){
        .control = control, .path = path, .budget = budget, .segment_size = segment_size};
    make_folders(path);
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
    return error;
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
        path.failed ? kt_no_memory() : kt_draft_begin(draft, kt_buffer_text(&path), false, false);
    kt_buffer_free(&path);
    return error;
}

kt_error *kt_log_store_add(struct kt_log_store *store, const char *path)
{
    return add_segment(store, path, KT_BEING_WRITTEN);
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

/* The journal goes only once the trace.dat and its name are on the disk. */
static void *seal(void *data)
{
    struct kt_log_store *store = data;
    const char *journal = PATH_OF(store->sealer.stem, false);
    store->sealer.error = kt_journal_seal(journal, PATH_OF(store->sealer.stem, true), true);
    if (!store->sealer.error) {
        fsync(store->fd);
        unlink(journal);
    }
    store->sealer.is_done = true;
    kt_wake(store->control->wake_fd);
    return NULL;
}

static void end_sealing(struct kt_log_store *store)
{
    struct kt_stored_segment *segment = find(store, KT_BEING_SEALED);
    if (store->sealer.is_running)
        pthread_join(store->sealer.thread, NULL);
    kt_error *error = store->sealer.error;
    store->sealer.is_running = false;
    segment->state = error ? KT_UNSEALABLE : KT_SEALED;
    segment->size = size_of(PATH_OF(segment->stem, !error));
    if (error && (kt_error_errno(error) == ENOSPC || kt_error_errno(error) == EDQUOT) &&
        segment > store->segments.items) {
        kt_error_free(error);
        segment->state = KT_CLOSED;
        kt_log_store_remove_oldest(store);
    } else if (error) {
        kt_tell_warning(store->control,
                        kt_error_at(error, "%s stays a journal", PATH_OF(segment->stem, false)));
    }
}

static bool choose_to_seal(struct kt_log_store *store)
{
    struct kt_stored_segment *segment = find(store, KT_CLOSED);
    if (segment) {
        segment->state = KT_BEING_SEALED;
        store->sealer.stem = segment->stem;
        store->sealer.is_done = false;
    }
    return segment;
}

bool kt_log_store_remove_oldest(struct kt_log_store *store)
{
    struct kt_stored_segment *oldest = store->segments.items;
    if (!store->segments.count || oldest->state == KT_BEING_WRITTEN || oldest->state == KT_BEING_SEALED)
        return false;
    const char *path = PATH_OF(oldest->stem, oldest->state == KT_SEALED);
    if (unlink(path) != 0 && errno != ENOENT)
        kt_tell_warning(store->control, kt_fail_errno("cannot remove %s", path));
    free(oldest->stem);
    memmove(oldest, oldest + 1, --store->segments.count * sizeof(*oldest));
    return true;
}

/* With room for the open segment to fill up, and for the copy that sealing makes. */
static uint64_t room_for(const struct kt_log_store *store, const struct kt_stored_segment *segment)
{
    if (segment->state == KT_BEING_WRITTEN)
        return KT_MAX(segment->size, store->segment_size);
    return segment->state == KT_CLOSED || segment->state == KT_BEING_SEALED ? 2 * segment->size
                                                                            : segment->size;
}

/* The newest closed segment always stays: it may be the only thing that a flight recorder ever saved. */
static void trim(struct kt_log_store *store)
{
    uint64_t total = 0;
    size_t kept = find(store, KT_BEING_WRITTEN) ? 2 : 1;
    for (size_t i = 0; i < store->segments.count; i++)
        total += room_for(store, &store->segments.items[i]);
    while (total > store->budget && store->segments.count > kept) {
        total -= room_for(store, store->segments.items);
        if (!kt_log_store_remove_oldest(store))
            return;
    }
    if (total > store->budget && store->segments.count && store->segments.items->state == KT_SEALED &&
        !store->has_warned) {
        store->has_warned = true;
        kt_tell(store->control, "warning: the newest segments alone are more than the budget");
    }
}

kt_error *kt_log_store_tend(struct kt_log_store *store)
{
    if (store->sealer.is_running && store->sealer.is_done)
        end_sealing(store);
    trim(store);
    if (store->sealer.is_running || !choose_to_seal(store))
        return NULL;
    kt_error *error = kt_start_thread(&store->sealer.thread, seal, store);
    store->sealer.is_running = !error;
    return error;
}

void kt_log_store_close(struct kt_log_store *store)
{
    if (!store->path)
        return;
    if (store->sealer.is_running)
        end_sealing(store);
    while (choose_to_seal(store)) {
        seal(store);
        end_sealing(store);
    }
    trim(store);
    for (size_t i = 0; i < store->segments.count; i++)
        free(store->segments.items[i].stem);
    free(store->segments.items);
    if (store->fd >= 0)
        close(store->fd);
}

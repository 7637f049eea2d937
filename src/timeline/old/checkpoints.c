#include "timeline/old/checkpoints.h"

#include "base/cache/folder.h"
#include "base/checksum.h"
#include "engine/index/index_file.h"
#include "timeline/old/sched/state.h"

#include <fcntl.h>
#include <unistd.h>

/* Raise this when the layout changes, or anything that the model makes of events. */
#define MAGIC "kestrace sched 1"

struct header {
    char magic[16];
    uint64_t identity, tail_at, step_count, checkpoint_count;
    uint64_t check; /* of the above, the steps and the checkpoints */
};

/* The name stays when an input changes, so that the new file replaces the stale one. */
static void choose_path(struct kt_checkpoints *checkpoints, const bool *buffers)
{
    const kt_trace *trace = checkpoints->trace;
    struct kt_input place = {.has_identity = true, .variant = kt_checksum(1, buffers, trace->buffer_count)};
    uint64_t identity = kt_hash_more(sizeof(struct kt_task_facts), sizeof(struct kt_cpu_facts));
    for (const struct kt_source *source = trace->sources; source < trace->sources + trace->source_count;
         source++) {
        const struct kt_input *input = &source->input;
        struct kt_index_identity known = kt_index_identify(source);
        place.has_identity &= input->has_identity && !source->pid_hooks;
        place.variant = kt_hash_more(kt_hash_more(kt_hash_more(place.variant, known.device), known.inode),
                                     input->variant);
        identity = kt_hash_more(kt_hash_more(kt_hash_more(identity, kt_index_seed(&known)), input->contents),
                                (uint64_t)source->time_offset);
    }
    checkpoints->identity = kt_hash_more(identity, place.variant);
    checkpoints->path = kt_cache_path(trace->cache_folder, &place);
}

static uint64_t check_of(const struct header *header, const struct kt_checkpoints *checkpoints,
                         const struct kt_coverage *coverage)
{
    uint32_t check = kt_checksum(0, header, offsetof(struct header, check));
    check = kt_checksum(check, coverage->steps.items, coverage->steps.count * sizeof(struct kt_record_step));
    return kt_checksum(check, checkpoints->list.items,
                       checkpoints->list.count * sizeof(struct kt_checkpoint));
}

static bool job(struct kt_checkpoints *checkpoints, struct kt_coverage *coverage)
{
    struct header header;
    struct stat file;
    if (fstat(checkpoints->fd, &file) != 0 || !kt_read_exactly(checkpoints->fd, 0, &header, sizeof(header)) ||
        memcmp(header.magic, MAGIC, sizeof(header.magic)) != 0 || header.identity != checkpoints->identity ||
        (header.tail_at | header.step_count | header.checkpoint_count) / 2 > (uint64_t)file.st_size)
        return false;
    size_t steps_size = header.step_count * sizeof(struct kt_record_step),
           list_size = header.checkpoint_count * sizeof(struct kt_checkpoint);
    if (header.tail_at + steps_size + list_size != (uint64_t)file.st_size ||
        !KT_RESERVE(&coverage->steps, header.step_count) ||
        !KT_RESERVE(&checkpoints->list, header.checkpoint_count))
        return false;
    coverage->steps.count = header.step_count;
    checkpoints->list.count = header.checkpoint_count;
    return kt_read_exactly(checkpoints->fd, header.tail_at, coverage->steps.items, steps_size) &&
           kt_read_exactly(checkpoints->fd, header.tail_at + steps_size, checkpoints->list.items,
                           list_size) &&
           header.check == check_of(&header, checkpoints, coverage);
}

static void forget_file(struct kt_checkpoints *checkpoints)
{
    if (checkpoints->fd >= 0)
        close(checkpoints->fd);
    checkpoints->fd = -1;
    checkpoints->list.count = 0;
}

/* Takes the descriptor, which may be -1. */
static bool try_file(struct kt_checkpoints *checkpoints, int fd, struct kt_coverage *coverage)
{
    if ((checkpoints->fd = fd) >= 0 && job(checkpoints, coverage))
        return true;
    forget_file(checkpoints);
    coverage->steps.count = 0;
    return false;
}

/* The first that is offered stays, so that other threads can use it with no lock. */
static void keep(const struct kt_checkpoints *checkpoints, int fd)
{
    int copy = checkpoints->keep && *checkpoints->keep < 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (copy >= 0 && !atomic_compare_exchange_strong(checkpoints->keep, &(int){-1}, copy))
        close(copy);
}

bool kt_old_checkpoints_open(struct kt_checkpoints *checkpoints, const kt_trace *trace, const bool *buffers,
                             struct kt_coverage *coverage)
{
    bool has_all_buffers = !memchr(buffers, false, trace->buffer_count);
    *checkpoints =
        (struct kt_checkpoints){.trace = trace,
                                .keep = has_all_buffers && trace->kept_files ? &trace->kept_files->old : NULL,
                                .fd = -1};
    choose_path(checkpoints, buffers);
    if (checkpoints->path && try_file(checkpoints, kt_open_own(checkpoints->path), coverage)) {
        /* Its time of change tells the cache when it was last of use. */
        futimens(checkpoints->fd, NULL);
        keep(checkpoints, checkpoints->fd);
        return true;
    }
    return checkpoints->keep &&
           try_file(checkpoints, fcntl(*checkpoints->keep, F_DUPFD_CLOEXEC, 0), coverage);
}

void kt_old_checkpoints_close(struct kt_checkpoints *checkpoints)
{
    if (!checkpoints->trace)
        return;
    kt_old_checkpoints_discard(checkpoints);
    forget_file(checkpoints);
    free(checkpoints->list.items);
    free(checkpoints->path);
}

const struct kt_checkpoint *kt_old_checkpoints_find(struct kt_checkpoints *checkpoints, int64_t time,
                                                    struct kt_buffer *image)
{
    size_t before = 0;
    while (before < checkpoints->list.count && checkpoints->list.items[before].resume_at.key < time)
        before++;
    if (!before)
        return NULL;
    const struct kt_checkpoint *found = &checkpoints->list.items[before - 1];
    char *bytes = kt_buffer_reserve(image, found->size);
    if (!bytes || !kt_read_exactly(checkpoints->fd, found->offset, bytes, found->size) ||
        kt_checksum((uint32_t)found->offset, bytes, found->size) != found->check) {
        forget_file(checkpoints);
        return NULL;
    }
    image->size += found->size;
    return found;
}

static void end_draft(struct kt_checkpoints *checkpoints, const char *path)
{
    if (!checkpoints->draft_size)
        return;
    if (checkpoints->draft.draft)
        kt_error_free(kt_atomic_file_end(&checkpoints->draft, path));
    close(checkpoints->draft.fd);
    checkpoints->draft_size = checkpoints->list.count = 0;
}

void kt_old_checkpoints_discard(struct kt_checkpoints *checkpoints)
{
    end_draft(checkpoints, NULL);
}

static void give_up(struct kt_checkpoints *checkpoints)
{
    kt_old_checkpoints_discard(checkpoints);
    free(checkpoints->path);
    checkpoints->path = NULL;
    checkpoints->keep = NULL;
}

static bool succeeds(kt_error *error)
{
    kt_error_free(error);
    return !error;
}

static bool begin_draft(struct kt_checkpoints *checkpoints)
{
    if (checkpoints->path && succeeds(kt_atomic_file_begin(checkpoints->path, &checkpoints->draft)))
        return true;
    checkpoints->draft.draft = NULL;
    return checkpoints->keep && succeeds(kt_scratch_or_memory_file(&checkpoints->draft.fd));
}

static bool append(struct kt_checkpoints *checkpoints, const void *data, size_t size)
{
    if (!checkpoints->draft_size) {
        if (!begin_draft(checkpoints))
            return false;
        checkpoints->draft_size = sizeof(struct header);
    }
    checkpoints->draft_size += size;
    return !size || kt_write_at(checkpoints->draft.fd, checkpoints->draft_size - size, data, size);
}

void kt_old_checkpoints_add(struct kt_checkpoints *checkpoints, struct kt_position resume_at,
                            uint64_t steps_taken, const struct kt_buffer *image)
{
    uint64_t offset = KT_MAX(checkpoints->draft_size, sizeof(struct header));
    if (image->failed || !append(checkpoints, image->data, image->size) ||
        !KT_PUSH(&checkpoints->list,
                 (struct kt_checkpoint){resume_at, steps_taken, offset, image->size,
                                        kt_checksum((uint32_t)offset, image->data, image->size)}))
        give_up(checkpoints);
}

/* There is no fsync: what a crash leaves half written fails its checks. */
void kt_old_checkpoints_publish(struct kt_checkpoints *checkpoints, const struct kt_coverage *coverage)
{
    if (!checkpoints->draft_size)
        return;
    struct header header = {.identity = checkpoints->identity,
                            .tail_at = checkpoints->draft_size,
                            .step_count = coverage->steps.count,
                            .checkpoint_count = checkpoints->list.count};
    memcpy(header.magic, MAGIC, sizeof(header.magic));
    header.check = check_of(&header, checkpoints, coverage);
    bool is_sound =
        append(checkpoints, coverage->steps.items, coverage->steps.count * sizeof(struct kt_record_step)) &&
        append(checkpoints, checkpoints->list.items,
               checkpoints->list.count * sizeof(struct kt_checkpoint)) &&
        kt_write_at(checkpoints->draft.fd, 0, &header, sizeof(header));
    if (is_sound)
        keep(checkpoints, checkpoints->draft.fd);
    for (size_t i = 0; i < checkpoints->trace->source_count; i++)
        is_sound &= kt_input_unchanged(&checkpoints->trace->sources[i].input);
    end_draft(checkpoints, is_sound ? checkpoints->path : NULL);
    if (checkpoints->path)
        kt_cache_trim(checkpoints->trace->cache_folder);
}

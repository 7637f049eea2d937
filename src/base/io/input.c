#include "base/io/input.h"

#include "base/io/file.h"
#include "base/io/flow.h"

#include <fcntl.h>
#include <unistd.h>

/* As in a zip file that holds a tar file. */
#define NESTING_LIMIT 4

void kt_input_replace(struct kt_input *input, int fd, uint64_t size)
{
    if (input->fd >= 0)
        close(input->fd);
    free(input->watch);
    input->watch = NULL;
    input->fd = fd;
    input->size = size;
}

static kt_error *spool_input(struct kt_input *input, struct kt_flow *flow, struct kt_notices *notices)
{
    KT_TRY(kt_scratch_file(&input->fd));
    struct kt_file copy = {.path = input->name, .fd = input->fd};
    KT_TRY(kt_flow_spool(flow, &copy, notices));
    input->size = copy.size;
    return NULL;
}

/* Gives the input its bytes, or its archive. A flow of known size is a file that can be read in any order. */
static kt_error *read_flow(struct kt_input *input, struct kt_flow *flow, kt_input_check *check,
                           const void *data, struct kt_notices *notices)
{
    struct kt_span start;
    KT_TRY(kt_flow_start(flow, &start));
    if (kt_archive_probe(start))
        return kt_flow_unarchive(flow, input->name, notices, &input->archive);
    if (!check(start, data))
        return kt_flow_refuse(flow);
    if (!flow->size || flow->packing != KT_PACKING_NONE)
        return spool_input(input, flow, notices);
    input->size = flow->size;
    input->fd = flow->fd;
    flow->fd = -1;
    return NULL;
}

static kt_error *identify(struct kt_input *input, struct kt_flow *flow)
{
    if (flow->fd < 0 || fstat(flow->fd, &input->identity) != 0)
        return kt_fail_errno("cannot open");
    input->has_identity = S_ISREG(input->identity.st_mode) && lseek(flow->fd, 0, SEEK_CUR) == 0;
    /* The files of /proc and tracefs have contents, but no size. */
    input->has_identity &= input->identity.st_size > 0;
    flow->size = input->has_identity ? (uint64_t)input->identity.st_size : 0;
    return input->has_identity ? kt_watch_create(flow->fd, &input->identity, &input->watch) : NULL;
}

kt_error *kt_input_open_any(struct kt_input *input, const char *path, kt_input_check *check, const void *data,
                            struct kt_notices *notices)
{
    bool standard = strcmp(path, "-") == 0;
    *input = (struct kt_input){.fd = -1, .name = strdup(standard ? "standard input" : path)};
    struct kt_flow *flow = input->name ? calloc(1, sizeof(*flow)) : NULL;
    KT_NEED(flow);
    flow->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    kt_error *error = identify(input, flow);
    if (!error)
        error = read_flow(input, flow, check, data, notices);
    error = error ? kt_error_at(error, "%s", input->name) : NULL;
    if (flow->fd >= 0) {
        /* It was copied, so what happens to it from now on does not matter. */
        error = kt_either_error(kt_watch_check(input->watch, flow->fd, input->name), error);
        free(input->watch);
        input->watch = NULL;
    }
    kt_flow_free(flow);
    return error;
}

static bool is_packed(struct kt_span start)
{
    return kt_archive_probe(start) || kt_packing_of(start) != KT_PACKING_NONE;
}

static kt_error *judge_member(const struct kt_file *member, kt_input_check *check, const void *data,
                              bool *passes)
{
    struct kt_buffer start = {0};
    kt_error *error = kt_file_read(member, 0, KT_INPUT_START_SIZE, &start);
    *passes = !error && start.size && kt_base_name(member->path)[0] != '.' &&
              (is_packed(kt_buffer_since(&start, 0)) || check(kt_buffer_since(&start, 0), data));
    kt_buffer_free(&start);
    return error;
}

static kt_error *find_member(const struct kt_archive *archive, kt_input_check *check, const void *data,
                             const struct kt_file **chosen)
{
    const struct kt_file *members = archive->members.items;
    size_t skip = strlen(archive->name) + 1;
    *chosen = archive->members.count == 1 ? members : NULL;
    for (size_t i = 0; archive->members.count > 1 && i < archive->members.count; i++) {
        bool passes;
        KT_TRY(judge_member(&members[i], check, data, &passes));
        if (passes && *chosen)
            return kt_fail(KT_BAD_INPUT, "it holds several traces, such as %s and %s; unpack it first",
                           (*chosen)->path + skip, members[i].path + skip);
        *chosen = passes ? &members[i] : *chosen;
    }
    return *chosen ? NULL
                   : kt_fail(KT_BAD_INPUT, "none of its %zu files is a trace in a format that kestrace reads",
                             archive->members.count);
}

/* Leaves the member alone in the archive's scratch file, which the flow then takes. */
static kt_error *isolate_member(struct kt_archive *archive, const struct kt_file *member,
                                struct kt_flow *flow)
{
    for (uint64_t at = 0; member->start && at < member->size; at += KT_FLOW_PIECE) {
        size_t size = (size_t)KT_MIN(member->size - at, KT_FLOW_PIECE);
        if (!kt_read_exactly(archive->fd, member->start + at, flow->raw, size) ||
            !kt_write_at(archive->fd, at, flow->raw, size))
            return kt_fail_errno("cannot copy it to a temporary file (TMPDIR chooses the folder)");
    }
    if (ftruncate(archive->fd, (off_t)member->size) != 0)
        return kt_fail_errno("cannot copy it to a temporary file (TMPDIR chooses the folder)");
    flow->fd = archive->fd;
    flow->size = member->size;
    archive->fd = -1;
    return NULL;
}

kt_error *kt_input_choose_member(struct kt_input *input, kt_input_check *is_likely, kt_input_check *check,
                                 const void *data, struct kt_notices *notices)
{
    struct kt_flow *flow = calloc(1, sizeof(*flow));
    KT_NEED(flow);
    flow->fd = -1;
    struct kt_archive *archive = input->archive;
    const struct kt_file *member;
    input->archive = NULL;
    kt_error *error = ++input->nesting > NESTING_LIMIT
                          ? kt_fail(KT_BAD_INPUT, "it holds archives more than %d deep", NESTING_LIMIT)
                          : find_member(archive, is_likely, data, &member);
    if (!error)
        error = isolate_member(archive, member, flow);
    if (!error)
        error = read_flow(input, flow, check, data, notices);
    kt_archive_release(archive);
    kt_flow_free(flow);
    return error ? kt_error_at(error, "%s", input->name) : NULL;
}

kt_error *kt_input_open(struct kt_input *input, const char *path, kt_input_check *check, const void *data,
                        struct kt_notices *notices)
{
    KT_TRY(kt_input_open_any(input, path, check, data, notices));
    while (input->archive)
        KT_TRY(kt_input_choose_member(input, check, check, data, notices));
    return NULL;
}

kt_error *kt_input_share(struct kt_input *input, const struct kt_input *first)
{
    *input = *first;
    input->fd = -1;
    input->watch = NULL;
    KT_NEED(input->name = strdup(first->name));
    if ((input->fd = fcntl(first->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return kt_fail_errno("%s: cannot open", first->name);
    if (first->watch)
        KT_TRY(kt_watch_create(input->fd, &input->identity, &input->watch));
    return kt_watch_check(first->watch, first->fd, first->name);
}

kt_error *kt_input_open_archived(struct kt_input *input, const struct kt_input *whole, const char *name)
{
    *input = (struct kt_input){.name = strdup(name),
                               .fd = -1,
                               .has_identity = whole->has_identity,
                               .identity = whole->identity,
                               .is_folder = true,
                               .files.archive = whole->archive,
                               .archive = whole->archive};
    input->archive->holders++;
    for (size_t i = 0; i < input->archive->members.count; i++)
        input->size += input->archive->members.items[i].size;
    KT_NEED(input->name);
    return NULL;
}

kt_error *kt_input_open_folder(struct kt_input *input, const char *path, const char *name,
                               unsigned *spare_descriptors)
{
    *input = (struct kt_input){.fd = -1, .name = strdup(name), .is_folder = true, .has_identity = true};
    input->files.spare_descriptors = spare_descriptors;
    KT_NEED(input->name);
    return stat(path, &input->identity) == 0 ? NULL : kt_fail_errno("%s: cannot open", path);
}

/* All share one scratch file, since each of thousands of CPUs may have a compressed one. */
static kt_error *spool_member(struct kt_file_set *set, struct kt_file *file, struct kt_flow *flow,
                              struct kt_notices *notices)
{
    flow->size = file->size;
    flow->fd = file->fd >= 0 ? file->fd : open(file->path, O_RDONLY | O_CLOEXEC);
    file->fd = -1;
    if (flow->fd < 0)
        return kt_fail_errno("cannot open");
    KT_TRY(kt_flow_start(flow, &(struct kt_span){0}));
    if (!set->spool_size)
        KT_TRY(kt_scratch_file(&set->spool));
    free(file->watch);
    file->watch = NULL;
    file->is_spooled = true;
    file->fd = set->spool;
    file->start = set->spool_size;
    kt_error *error = kt_flow_spool(flow, file, notices);
    set->spool_size += KT_MAX(file->size, 1);
    return error;
}

kt_error *kt_input_add_unpacked(struct kt_input *input, const char *path, struct kt_notices *notices,
                                const struct kt_file **file)
{
    KT_TRY(kt_file_set_add(&input->files, path, file));
    if (input->archive)
        return NULL;
    struct kt_buffer start = {0};
    kt_error *error = kt_file_read(*file, 0, KT_INPUT_START_SIZE, &start);
    enum kt_packing packing = KT_PACKING_NONE;
    if (!error)
        error = kt_find_packing(kt_buffer_since(&start, 0), &packing);
    kt_buffer_free(&start);
    if (error || packing == KT_PACKING_NONE)
        return error;
    struct kt_flow *flow = calloc(1, sizeof(*flow));
    KT_NEED(flow);
    struct kt_file_set *set = &input->files;
    error = spool_member(set, set->files.items[set->files.count - 1], flow, notices);
    kt_flow_free(flow);
    return error ? kt_error_at(error, "%s", path) : NULL;
}

void kt_input_settle_folder(struct kt_input *input)
{
    input->contents = kt_hash_more(input->contents, kt_file_set_fingerprint(&input->files));
    for (size_t i = 0; i < input->files.files.count; i++) {
        const struct kt_file *file = input->files.files.items[i];
        struct timespec *newest = &input->identity.st_ctim, changed = file->identity.st_ctim;
        input->size += file->size;
        if (changed.tv_sec != newest->tv_sec ? changed.tv_sec > newest->tv_sec
                                             : changed.tv_nsec > newest->tv_nsec)
            *newest = changed;
    }
}

bool kt_input_passes(const char *path, kt_input_check *check, const void *data)
{
    struct stat status;
    struct kt_flow *flow =
        stat(path, &status) == 0 && S_ISREG(status.st_mode) ? calloc(1, sizeof(*flow)) : NULL;
    if (!flow)
        return false;
    flow->fd = open(path, O_RDONLY | O_CLOEXEC);
    struct kt_span start;
    kt_error *error = kt_flow_start(flow, &start);
    bool passes = !error && check(start, data);
    kt_error_free(error);
    kt_flow_free(flow);
    return passes;
}

void kt_input_close(struct kt_input *input)
{
    if (input->name && input->fd >= 0)
        close(input->fd);
    kt_file_set_free(&input->files);
    kt_archive_release(input->archive);
    free(input->watch);
    input->archive = NULL;
    input->watch = NULL;
    free(input->name);
    input->name = NULL;
}

kt_error *kt_input_read(const struct kt_input *input, uint64_t offset, uint64_t size, struct kt_buffer *to)
{
    struct kt_file file = kt_input_as_file(input);
    return kt_file_read(&file, offset, size, to);
}

kt_error *kt_input_check_sizes(const struct kt_input *input)
{
    struct stat now;
    if (input->is_folder)
        return kt_file_set_check_sizes(&input->files);
    return fstat(input->fd, &now) == 0 ? kt_identity_check_size(input->name, &input->identity, &now) : NULL;
}

bool kt_input_unchanged(const struct kt_input *input)
{
    struct stat now;
    if (input->is_folder)
        return kt_file_set_unchanged(&input->files);
    if (fstat(input->fd, &now) != 0)
        return false;
    /* A spooled copy cannot change. */
    return now.st_ino != input->identity.st_ino || now.st_dev != input->identity.st_dev ||
           kt_identity_equal(&now, &input->identity);
}

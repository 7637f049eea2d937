#include "base/io/input.h"

#include "base/io/file.h"
#include "base/io/unpack.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#define PIECE_SIZE (256 * KT_KIB)
/* A small file must not fill the disk. Traces compress to a tenth, or at best to a hundredth. */
#define RATIO_LIMIT 1000
#define SIZE_AT_ANY_RATIO (256 * KT_MIB)

/* The bytes of a file or pipe in order, unpacked if they are packed. */
struct flow {
    int fd;
    enum kt_packing packing;
    struct kt_unpacker unpacker;
    struct kt_span unread;
    uint64_t size, taken; /* of the file, if that is known, and from it so far */
    bool drained;
    kt_error *damage;
    size_t filled;
    char raw[PIECE_SIZE], plain[PIECE_SIZE];
};

static kt_error *refill(struct flow *flow)
{
    size_t size = 0;
    while (size < KT_INPUT_START_SIZE && !flow->drained) {
        ssize_t count = read(flow->fd, flow->raw + size, PIECE_SIZE - size);
        if (count < 0 && errno != EINTR)
            return kt_fail_errno("cannot read");
        flow->drained = count == 0;
        size += count > 0 ? (size_t)count : 0;
    }
    flow->unread = (struct kt_span){flow->raw, size};
    flow->taken += size;
    return NULL;
}

/* Fills `plain` with at least `wanted` bytes, or with the last ones. */
static kt_error *advance(struct flow *flow, size_t wanted)
{
    for (flow->filled = 0; flow->filled < wanted && !flow->damage;) {
        if (!flow->unread.size)
            KT_TRY(refill(flow));
        size_t before = flow->filled;
        bool last = !flow->unread.size;
        if (flow->packing == KT_PACKING_NONE) {
            size_t size = KT_MIN(flow->unread.size, PIECE_SIZE - before);
            memcpy(flow->plain + before, flow->unread.data, size);
            flow->filled += size;
            flow->unread = kt_span_from(flow->unread, size);
        } else {
            flow->damage = kt_unpack_piece(&flow->unpacker, flow->packing, &flow->unread, flow->plain,
                                           PIECE_SIZE, &flow->filled);
        }
        if (last && flow->filled == before) {
            if (flow->packing != KT_PACKING_NONE && !flow->damage && !flow->unpacker.between_streams)
                flow->damage = kt_fail(KT_BAD_INPUT, "the compressed data is cut short");
            break;
        }
    }
    return NULL;
}

/* Raw pages start with a time, which now and then has the two bytes that gzip or zlib data start with. */
static kt_error *find_packing(struct kt_span start, enum kt_packing *packing)
{
    *packing = kt_packing_of(start);
    if (*packing != KT_PACKING_ZLIB || kt_span_starts(start, "\x1f\x8b\x08"))
        return NULL;
    struct kt_unpacker unpacker = {0};
    char plain[KT_INPUT_START_SIZE];
    size_t filled = 0;
    kt_error *error = kt_unpack_piece(&unpacker, *packing, &start, plain, sizeof(plain), &filled);
    kt_unpacker_free(&unpacker);
    if (!error || kt_error_cause(error) != KT_BAD_INPUT)
        return error;
    kt_error_free(error);
    *packing = KT_PACKING_NONE;
    return NULL;
}

static kt_error *start_flow(struct flow *flow, kt_input_check *check, const void *data)
{
    KT_TRY(refill(flow));
    if (!flow->unread.size)
        return kt_fail(KT_BAD_INPUT, "it is empty");
    KT_TRY(find_packing(flow->unread, &flow->packing));
    KT_TRY(advance(flow, KT_INPUT_START_SIZE));
    struct kt_span start = {flow->plain, KT_MIN(flow->filled, KT_INPUT_START_SIZE)};
    if (check(start, data))
        return NULL;
    if (flow->damage)
        return kt_fail(kt_error_cause(flow->damage), "at byte 0: %s", kt_error_message(flow->damage));
    if (kt_span_starts(start, "\3757zXZ") || kt_span_starts(start, "BZh") || kt_span_starts(start, "PK\3\4"))
        return kt_fail(KT_BAD_INPUT, "it is an xz, bzip2 or zip file: unpack it first, or use gzip or zstd");
    if (kt_span_starts(start, "PERFILE2") || kt_span_starts(start, "2ELIFREP"))
        return kt_fail(KT_BAD_INPUT,
                       "it is perf's own format: 'perf data convert --to-ctf FOLDER' makes a trace of it");
    return kt_fail(KT_BAD_INPUT, "at byte 0: not a trace in a format that kestrace reads");
}

static kt_error *copy_flow(struct flow *flow, struct kt_file *copy)
{
    for (copy->size = 0; flow->filled;) {
        if (copy->start + copy->size > SIZE_AT_ANY_RATIO &&
            copy->size / RATIO_LIMIT > flow->taken - flow->unread.size)
            return kt_fail(
                KT_BAD_INPUT,
                "it unpacks to more than the limit of %d times its size; if it is a trace, unpack it first",
                RATIO_LIMIT);
        if (!kt_write_at(copy->fd, copy->start + copy->size, flow->plain, flow->filled))
            return kt_fail_errno("cannot copy it to a temporary file (TMPDIR chooses the folder)");
        copy->size += flow->filled;
        KT_TRY(advance(flow, PIECE_SIZE / 2));
    }
    return NULL;
}

/* Fills in the size of `copy`, which has all else. */
static kt_error *spool(struct flow *flow, struct kt_file *copy, struct kt_notices *notices)
{
    KT_TRY(copy_flow(flow, copy));
    /* A file that was cut between two streams shows it in no other way. */
    if (!flow->damage && flow->size > flow->taken)
        flow->damage = kt_fail(KT_BAD_INPUT, "the file shrank while it was being read");
    if (!flow->damage)
        return NULL;
    KT_NEED(kt_error_cause(flow->damage) != KT_NO_MEMORY);
    kt_notice(notices, KT_DAMAGE, "%s: after %" PRIu64 " unpacked bytes: %s", copy->path, copy->size,
              kt_error_message(flow->damage));
    return NULL;
}

static kt_error *spool_input(struct kt_input *input, struct flow *flow, struct kt_notices *notices)
{
    KT_TRY(kt_scratch_file(&input->fd));
    struct kt_file copy = {.path = input->name, .fd = input->fd};
    KT_TRY(spool(flow, &copy, notices));
    input->size = copy.size;
    return NULL;
}

static kt_error *parse_flow(struct kt_input *input, struct flow *flow, kt_input_check *check,
                            const void *data, struct kt_notices *notices)
{
    if (flow->fd < 0 || fstat(flow->fd, &input->identity) != 0)
        return kt_fail_errno("cannot open");
    input->has_identity = S_ISREG(input->identity.st_mode) && lseek(flow->fd, 0, SEEK_CUR) == 0;
    flow->size = input->has_identity ? (uint64_t)input->identity.st_size : 0;
    KT_TRY(start_flow(flow, check, data));
    if (!input->has_identity || flow->packing != KT_PACKING_NONE)
        return spool_input(input, flow, notices);
    input->size = flow->size;
    input->fd = flow->fd;
    flow->fd = -1;
    return NULL;
}

static void free_flow(struct flow *flow)
{
    if (flow->fd >= 0)
        close(flow->fd);
    kt_unpacker_free(&flow->unpacker);
    kt_error_free(flow->damage);
    free(flow);
}

kt_error *kt_input_open(struct kt_input *input, const char *path, kt_input_check *check, const void *data,
                        struct kt_notices *notices)
{
    bool standard = strcmp(path, "-") == 0;
    *input = (struct kt_input){.fd = -1, .name = strdup(standard ? "standard input" : path)};
    struct flow *flow = input->name ? calloc(1, sizeof(*flow)) : NULL;
    KT_NEED(flow);
    flow->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    kt_error *error = parse_flow(input, flow, check, data, notices);
    free_flow(flow);
    return error ? kt_error_at(error, "%s", input->name) : NULL;
}

kt_error *kt_input_open_folder(struct kt_input *input, const char *path, const char *name,
                               unsigned *spare_descriptors)
{
    *input = (struct kt_input){.fd = -1, .name = strdup(name), .is_folder = true, .has_identity = true};
    input->files.spare_descriptors = spare_descriptors;
    KT_NEED(input->name);
    return stat(path, &input->identity) == 0 ? NULL : kt_fail_errno("%s: cannot open", path);
}

static bool is_anything(struct kt_span start, const void *unused)
{
    (void)unused;
    return start.size;
}

/* All share one scratch file, since each of thousands of CPUs may have a compressed one. */
static kt_error *spool_member(struct kt_file_set *set, struct kt_file *file, struct flow *flow,
                              struct kt_notices *notices)
{
    flow->size = file->size;
    flow->fd = file->fd >= 0 ? file->fd : open(file->path, O_RDONLY | O_CLOEXEC);
    file->fd = -1;
    if (flow->fd < 0)
        return kt_fail_errno("cannot open");
    KT_TRY(start_flow(flow, is_anything, NULL));
    if (!set->spool_size)
        KT_TRY(kt_scratch_file(&set->spool));
    file->is_spooled = true;
    file->fd = set->spool;
    file->start = set->spool_size;
    kt_error *error = spool(flow, file, notices);
    set->spool_size += KT_MAX(file->size, 1);
    return error;
}

kt_error *kt_input_add_unpacked(struct kt_input *input, const char *path, struct kt_notices *notices,
                                const struct kt_file **file)
{
    KT_TRY(kt_file_set_add(&input->files, path, file));
    struct kt_buffer start = {0};
    kt_error *error = kt_file_read(*file, 0, KT_INPUT_START_SIZE, &start);
    enum kt_packing packing = KT_PACKING_NONE;
    if (!error)
        error = find_packing(kt_buffer_since(&start, 0), &packing);
    kt_buffer_free(&start);
    if (error || packing == KT_PACKING_NONE)
        return error;
    struct flow *flow = calloc(1, sizeof(*flow));
    KT_NEED(flow);
    struct kt_file_set *set = &input->files;
    error = spool_member(set, set->files.items[set->files.count - 1], flow, notices);
    free_flow(flow);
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
    struct flow *flow = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? calloc(1, sizeof(*flow)) : NULL;
    if (!flow)
        return false;
    flow->fd = open(path, O_RDONLY | O_CLOEXEC);
    kt_error *error = start_flow(flow, check, data);
    bool passes = !error;
    kt_error_free(error);
    free_flow(flow);
    return passes;
}

void kt_input_close(struct kt_input *input)
{
    if (input->name && input->fd >= 0)
        close(input->fd);
    kt_file_set_free(&input->files);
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

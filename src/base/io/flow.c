#include "base/io/flow.h"

#include "base/io/file.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

/* A small file must not fill the disk. Traces compress to a tenth, or at best to a hundredth. */
#define RATIO_LIMIT 1000
#define SIZE_AT_ANY_RATIO (256 * KT_MIB)

static kt_error *refill(struct kt_flow *flow)
{
    size_t size = 0;
    while (size < KT_INPUT_START_SIZE && !flow->is_drained) {
        ssize_t count = read(flow->fd, flow->raw + size, KT_FLOW_PIECE - size);
        if (count < 0 && errno != EINTR)
            return kt_fail_errno("cannot read");
        flow->is_drained = count == 0;
        size += count > 0 ? (size_t)count : 0;
    }
    flow->unread = (struct kt_span){flow->raw, size};
    flow->taken += size;
    return NULL;
}

/* Fills `plain` with at least `wanted` bytes, or with the last ones. */
static kt_error *advance(struct kt_flow *flow, size_t wanted)
{
    for (flow->filled = 0; flow->filled < wanted && !flow->damage;) {
        if (!flow->unread.size)
            KT_TRY(refill(flow));
        size_t before = flow->filled;
        bool last = !flow->unread.size;
        if (flow->packing == KT_PACKING_NONE) {
            size_t size = KT_MIN(flow->unread.size, KT_FLOW_PIECE - before);
            memcpy(flow->plain + before, flow->unread.data, size);
            flow->filled += size;
            flow->unread = kt_span_from(flow->unread, size);
        } else {
            flow->damage = kt_unpack_piece(&flow->unpacker, flow->packing, &flow->unread, flow->plain,
                                           KT_FLOW_PIECE, &flow->filled);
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
kt_error *kt_find_packing(struct kt_span start, enum kt_packing *packing)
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

kt_error *kt_flow_start(struct kt_flow *flow, struct kt_span *start)
{
    KT_TRY(refill(flow));
    if (!flow->unread.size)
        return kt_fail(KT_BAD_INPUT, "it is empty");
    KT_TRY(kt_find_packing(flow->unread, &flow->packing));
    KT_TRY(advance(flow, KT_INPUT_START_SIZE));
    *start = (struct kt_span){flow->plain, KT_MIN(flow->filled, KT_INPUT_START_SIZE)};
    return NULL;
}

kt_error *kt_flow_refuse(const struct kt_flow *flow)
{
    return flow->damage
               ? kt_fail(kt_error_cause(flow->damage), "at byte 0: %s", kt_error_message(flow->damage))
               : kt_fail(KT_BAD_INPUT, "at byte 0: not a trace in a format that kestrace reads");
}

static kt_error *check_size(void *data, uint64_t size)
{
    const struct kt_flow *flow = data;
    if (size <= SIZE_AT_ANY_RATIO || size / RATIO_LIMIT <= flow->taken - flow->unread.size)
        return NULL;
    return kt_fail(
        KT_BAD_INPUT,
        "it unpacks to more than the limit of %d times its size; if it is a trace, unpack it first",
        RATIO_LIMIT);
}

static kt_error *read_piece(void *data, struct kt_span *piece)
{
    struct kt_flow *flow = data;
    if (flow->is_handed_over)
        KT_TRY(advance(flow, KT_FLOW_PIECE / 2));
    flow->is_handed_over = true;
    *piece = (struct kt_span){flow->plain, flow->filled};
    return NULL;
}

static kt_error *report_damage(struct kt_flow *flow, const char *name, uint64_t size,
                               struct kt_notices *notices)
{
    /* A file that was cut between two streams shows it in no other way. */
    if (!flow->damage && flow->is_drained && flow->size > flow->taken)
        flow->damage = kt_fail(KT_BAD_INPUT, "the file shrank while it was being read");
    if (!flow->damage)
        return NULL;
    KT_NEED(kt_error_cause(flow->damage) != KT_NO_MEMORY);
    kt_notice(notices, KT_DAMAGE, "%s: after %" PRIu64 " unpacked bytes: %s", name, size,
              kt_error_message(flow->damage));
    return NULL;
}

kt_error *kt_flow_spool(struct kt_flow *flow, struct kt_file *copy, struct kt_notices *notices)
{
    struct kt_span piece;
    for (copy->size = 0;; copy->size += piece.size) {
        KT_TRY(read_piece(flow, &piece));
        if (!piece.size)
            return report_damage(flow, copy->path, copy->size, notices);
        KT_TRY(check_size(flow, copy->start + copy->size));
        if (!kt_write_at(copy->fd, copy->start + copy->size, piece.data, piece.size))
            return kt_fail_errno("cannot copy it to a temporary file (TMPDIR chooses the folder)");
    }
}

kt_error *kt_flow_unarchive(struct kt_flow *flow, const char *name, struct kt_notices *notices,
                            struct kt_archive **archive)
{
    KT_TRY(kt_archive_read(name, &(struct kt_archive_feed){read_piece, check_size, flow}, notices, archive));
    uint64_t size = 0;
    for (size_t i = 0; i < (*archive)->members.count; i++)
        size += (*archive)->members.items[i].size;
    /* The checksum of a compressed tar file comes after the archive's own end. */
    uint64_t surplus = 0;
    for (struct kt_span piece = {"", 1}; flow->packing != KT_PACKING_NONE && piece.size;) {
        KT_TRY(read_piece(flow, &piece));
        KT_TRY(check_size(flow, surplus += piece.size));
    }
    return report_damage(flow, name, size, notices);
}

void kt_flow_free(struct kt_flow *flow)
{
    if (flow->fd >= 0)
        close(flow->fd);
    kt_unpacker_free(&flow->unpacker);
    kt_error_free(flow->damage);
    free(flow);
}

#include "model/file_blocks.h"

#include "base/pool.h"

#define BLOCK_SIZE (256 * KT_KIB)
/* Read with each block, since its last record nearly always runs on. */
#define OVERLAP (4 * KT_KIB)
/* A wrong guess can take any bytes for a length. */
#define GUESS_REACH (2 * KT_MIB)
#define SLOT_LIMIT 12

struct slot {
    struct kt_job job;
    const struct kt_block_walk *walk;
    struct kt_file_block block;
};

struct walker {
    const struct kt_block_walk *walk;
    struct kt_pool *pool;
    struct slot slots[SLOT_LIMIT];
    size_t slot_count;
    uint64_t next; /* where the next record starts, or the search for one goes on */
    bool searches;
};

bool kt_file_block_extend(struct kt_file_block *block, uint64_t end)
{
    if (!block->file || block->error || end > block->available)
        return false;
    if (block->is_guess && end > GUESS_REACH) {
        block->gave_up = true;
        return false;
    }
    uint64_t have = block->bytes.size;
    block->error = kt_file_read(block->file, block->offset + have,
                                KT_MIN(end + OVERLAP, block->available) - have, &block->bytes);
    return end <= block->bytes.size;
}

static void scan(struct kt_job *job, unsigned worker)
{
    struct slot *slot = (struct slot *)job;
    struct kt_file_block *block = &slot->block;
    (void)worker;
    if (!kt_file_block_extend(block, block->size))
        return;
    kt_error *error = slot->walk->scan(block, slot->walk->data);
    block->error = kt_either_error(block->error, error);
}

static void prepare(struct slot *slot, uint64_t start, uint64_t end, bool searches, bool is_guess)
{
    struct kt_file_block *block = &slot->block;
    kt_error_free(block->error);
    if (block->bytes.capacity > GUESS_REACH)
        kt_buffer_free(&block->bytes);
    block->bytes.size = 0;
    *block = (struct kt_file_block){.file = slot->walk->file,
                                    .offset = start,
                                    .available = slot->walk->end - start,
                                    .bytes = block->bytes,
                                    .size = (size_t)(KT_MIN(end, slot->walk->end) - start),
                                    .searches = searches,
                                    .is_guess = is_guess,
                                    .findings = block->findings};
}

static kt_error *join(struct walker *walker, struct slot *slot)
{
    struct kt_file_block *block = &slot->block;
    uint64_t end = block->offset + block->size;
    bool is_right =
        !walker->searches && !block->error && !block->gave_up && block->offset + block->first == walker->next;
    for (; walker->next < end; is_right = false) {
        if (!is_right) {
            prepare(slot, walker->next, end, walker->searches, false);
            scan(&slot->job, 0);
        }
        kt_error *error = block->error;
        block->error = NULL;
        KT_TRY(error);
        KT_TRY(walker->walk->join(block, walker->walk->data));
        walker->next = block->offset + block->next;
        walker->searches = block->searches;
    }
    return NULL;
}

static kt_error *run(struct walker *walker)
{
    const struct kt_block_walk *walk = walker->walk;
    uint64_t count = (walk->end - walk->start + BLOCK_SIZE - 1) / BLOCK_SIZE;
    for (uint64_t joined = 0, submitted = 0; joined < count; joined++) {
        for (; submitted < count && submitted - joined < walker->slot_count; submitted++) {
            struct slot *slot = &walker->slots[submitted % walker->slot_count];
            uint64_t start = walk->start + submitted * BLOCK_SIZE;
            KT_NEED(slot->block.findings || (slot->block.findings = calloc(1, walk->findings_size)));
            prepare(slot, start, start + BLOCK_SIZE, submitted, submitted);
            kt_pool_submit(walker->pool, &slot->job);
        }
        struct slot *slot = &walker->slots[joined % walker->slot_count];
        kt_pool_wait(walker->pool, &slot->job);
        KT_TRY(join(walker, slot));
    }
    return NULL;
}

kt_error *kt_walk_blocks(const struct kt_block_walk *walk)
{
    unsigned threads = KT_MIN(KT_MAX(walk->threads, 1), SLOT_LIMIT);
    struct walker walker = {
        .walk = walk, .slot_count = KT_MIN(2 * threads + (threads > 1), SLOT_LIMIT), .next = walk->start};
    if (walk->start >= walk->end)
        return NULL;
    for (size_t i = 0; i < walker.slot_count; i++)
        walker.slots[i] = (struct slot){.job.run = scan, .walk = walk};
    KT_TRY(kt_pool_create(threads, &walker.pool));
    kt_error *error = run(&walker);
    for (struct slot *slot = walker.slots; slot < walker.slots + walker.slot_count; slot++) {
        kt_pool_cancel(walker.pool, &slot->job);
        kt_error_free(slot->block.error);
        kt_buffer_free(&slot->block.bytes);
        if (slot->block.findings)
            walk->free_findings(slot->block.findings);
        free(slot->block.findings);
    }
    kt_pool_free(walker.pool);
    return error;
}

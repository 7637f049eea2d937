#include "model/file_blocks.h"

#include "base/queue.h"

#define BLOCK_SIZE (256 * KT_KIB)
/* Read with each block, since its last record nearly always runs on. */
#define OVERLAP (4 * KT_KIB)
/* A wrong guess can take any bytes for a length. */
#define GUESS_REACH (2 * KT_MIB)

struct slot {
    struct kt_queue_item item;
    const struct kt_block_walk *walk;
    struct kt_file_block block;
};

struct walker {
    const struct kt_block_walk *walk;
    struct kt_pool *pool;
    struct kt_queue slots;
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

/* An error stays with the block, since a wrong guess at its start may be the cause. */
static kt_error *scan(void *item, unsigned worker, void *data)
{
    struct slot *slot = item;
    struct kt_file_block *block = &slot->block;
    (void)worker, (void)data;
    if (!kt_file_block_extend(block, block->size))
        return NULL;
    kt_error *error = slot->walk->scan(block, slot->walk->data);
    block->error = kt_either_error(block->error, error);
    return NULL;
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
            KT_TRY(scan(slot, 0, NULL));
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

static void free_slot(void *item, void *data)
{
    struct kt_file_block *block = &((struct slot *)item)->block;
    kt_error_free(block->error);
    kt_buffer_free(&block->bytes);
    if (block->findings)
        ((const struct walker *)data)->walk->free_findings(block->findings);
    free(block->findings);
}

static kt_error *run(struct walker *walker, unsigned threads)
{
    const struct kt_block_walk *walk = walker->walk;
    struct kt_queue *slots = &walker->slots;
    struct slot *slot;
    KT_TRY(
        kt_queue_init(slots, walker->pool, kt_queue_capacity_for(threads),
                      &(struct kt_queue_steps){sizeof(*slot), scan, .free_item = free_slot, .data = walker}));
    for (uint64_t start = walk->start; start < walk->end || slots->count;) {
        for (; start < walk->end && slots->count < slots->capacity; start += BLOCK_SIZE) {
            slot = kt_queue_item(slots, slots->count);
            slot->walk = walk;
            KT_NEED(slot->block.findings || (slot->block.findings = calloc(1, walk->findings_size)));
            prepare(slot, start, start + BLOCK_SIZE, start > walk->start, start > walk->start);
            kt_queue_submit(slots);
        }
        KT_TRY(kt_queue_pop(slots, (void **)&slot));
        KT_TRY(join(walker, slot));
    }
    return NULL;
}

kt_error *kt_walk_blocks(const struct kt_block_walk *walk)
{
    unsigned threads = KT_MAX(walk->threads, 1);
    struct walker walker = {.walk = walk, .next = walk->start};
    if (walk->start >= walk->end)
        return NULL;
    KT_TRY(kt_pool_create(threads, &walker.pool));
    kt_error *error = run(&walker, threads);
    kt_queue_free(&walker.slots);
    kt_pool_free(walker.pool);
    return error;
}

/*
 * Walks a file of records on all threads, where each record's length is all that says where the next starts.
 *
 * The file is cut into blocks of one size, and a block owns the records that start in it. A thread guesses
 * where the first of them is, and scans from there. Blocks are then joined in order, on the calling thread. A
 * guess counts only if the block before ends just there; otherwise the block is scanned again from the right
 * place. So the results are those of a serial walk, whatever the number of threads.
 */
#ifndef KT_MODEL_FILE_BLOCKS_H
#define KT_MODEL_FILE_BLOCKS_H

#include "base/io/file_set.h"

/* Places are counted from the start of `bytes`. */
struct kt_file_block {
    const struct kt_file *file; /* NULL if `bytes` is all there is */
    uint64_t offset;            /* of `bytes`, in the file */
    uint64_t available;         /* from there to the end of the records */
    struct kt_buffer bytes;
    size_t size; /* it owns the records that start below this */
    /* No record is known to start at 0, so the scan searches for one. The scan leaves it set if it was still
     * searching at the end. */
    bool searches;
    bool is_guess;
    /* The scan sets these: where its first record starts, and the one after its last. It may stop early. */
    uint64_t first, next;
    void *findings; /* the scan's own; zeroed at first, and then reused */
    kt_error *error;
    bool gave_up; /* the guess led too far */
};

/* Whether `bytes` reaches `end`, after reading more if need be. That may move them. */
bool kt_file_block_extend(struct kt_file_block *block, uint64_t end);

KT_HOT_INLINE bool kt_file_block_reaches(struct kt_file_block *block, uint64_t end)
{
    return KT_LIKELY(end <= block->bytes.size) || kt_file_block_extend(block, end);
}

struct kt_block_walk {
    const struct kt_file *file;
    uint64_t start, end;
    unsigned threads;
    size_t findings_size;
    kt_error *(*scan)(struct kt_file_block *block, const void *data); /* on any thread */
    kt_error *(*join)(const struct kt_file_block *block, void *data);
    void (*free_findings)(void *findings);
    void *data;
};

kt_error *kt_walk_blocks(const struct kt_block_walk *walk);

#endif

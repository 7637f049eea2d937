#include "model/scratch.h"

struct kt_memo *kt_scratch_first_memo(struct kt_scratch *scratch)
{
    scratch->memos = calloc(((size_t)1 << KT_MEMO_BITS) + 1, sizeof(*scratch->memos));
    return scratch->spare_memos;
}

bool kt_memo_restore(struct kt_memo *memo, const void *question, uint64_t value)
{
    if (!kt_memo_holds(memo + 1, question, value))
        return false;
    struct kt_memo other = memo[0];
    memo[0] = memo[1];
    memo[1] = other;
    return true;
}

bool kt_scratch_failed(const struct kt_scratch *scratch)
{
    return scratch->piece.failed || scratch->text.failed || scratch->answers[0].failed ||
           scratch->answers[1].failed || scratch->matcher.lacked_memory;
}

void kt_scratch_forget(struct kt_scratch *scratch)
{
    free(scratch->memos);
    scratch->memos = NULL;
    memset(scratch->spare_memos, 0, sizeof(scratch->spare_memos));
}

void kt_scratch_free(struct kt_scratch *scratch)
{
    kt_unpacker_free(&scratch->unpacker);
    kt_matcher_free(&scratch->matcher);
    kt_buffer_free(&scratch->packed);
    kt_buffer_free(&scratch->piece);
    kt_arena_free(&scratch->pieces);
    kt_buffer_free(&scratch->text);
    kt_buffer_free(&scratch->answers[0]);
    kt_buffer_free(&scratch->answers[1]);
    free(scratch->memos);
}

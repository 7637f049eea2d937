/* What one thread needs to decode and print without allocating for each event. A zeroed struct is ready. */
#ifndef KT_MODEL_SCRATCH_H
#define KT_MODEL_SCRATCH_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/pattern.h"
#include "base/unpack.h"

#define KT_MEMO_BITS 12

/* Text that was worked out before. Most values that are costly to print (flags, symbols) keep coming back. */
struct kt_memo {
    const void *question;
    uint64_t value;
    uint32_t size;
    char text[108];
};

struct kt_scratch {
    struct kt_unpacker unpacker;
    struct kt_matcher matcher;
    struct kt_buffer packed;
    struct kt_buffer piece; /* where a part of one event's text is built */
    struct kt_arena pieces; /* and kept until that text is done */
    struct kt_buffer text;  /* a whole text, for a caller that must escape or search it */
    struct kt_buffer answers[2];
    bool in_text_hook;
    struct kt_memo *memos;
    struct kt_memo spare_memo; /* the only one, if memory ran out */
};

struct kt_memo *kt_scratch_first_memo(struct kt_scratch *scratch);
/* Whether a write to one of its buffers was dropped for lack of memory. */
bool kt_scratch_failed(const struct kt_scratch *scratch);
/* Call it before freeing anything whose address has served as a question. */
void kt_scratch_forget(struct kt_scratch *scratch);
void kt_scratch_free(struct kt_scratch *scratch);

/* The place for the answer to `question`, any address that stands for one thing, about `value`. */
KT_HOT_INLINE struct kt_memo *kt_memo_for(struct kt_scratch *scratch, const void *question, uint64_t value)
{
    if (KT_UNLIKELY(!scratch->memos))
        return kt_scratch_first_memo(scratch);
    return &scratch->memos[kt_hash64(value + ((uint64_t)(uintptr_t)question << 20)) >> (64 - KT_MEMO_BITS)];
}

/* Appends the answer if the memo holds it. */
KT_HOT_INLINE bool kt_memo_recall(const struct kt_memo *memo, const void *question, uint64_t value,
                                  struct kt_buffer *out)
{
    if (KT_UNLIKELY(memo->question != question || memo->value != value))
        return false;
    char *at = kt_buffer_reserve(out, sizeof(memo->text));
    if (at)
        kt_buffer_commit(out, kt_copy_padded(at, memo->text, memo->size));
    return true;
}

static inline void kt_memo_keep(struct kt_memo *memo, const void *question, uint64_t value,
                                struct kt_span text)
{
    /* kt_copy_padded() reads whole steps of 32. */
    if (text.size > sizeof(memo->text) / 32 * 32)
        return;
    memo->question = question;
    memo->value = value;
    memo->size = (uint32_t)text.size;
    memcpy(memo->text, text.data, text.size);
}

#endif

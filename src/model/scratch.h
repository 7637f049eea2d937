/* What one thread needs to decode and print without allocating for each event. A zeroed struct is ready. */
#ifndef KT_MODEL_SCRATCH_H
#define KT_MODEL_SCRATCH_H

#include "base/arena.h"
#include "base/buffer.h"
#include "base/io/unpack.h"
#include "base/text/pattern.h"

#define KT_MEMO_BITS 12
/* Whole steps of kt_copy_padded(). */
#define KT_MEMO_TEXT_SIZE 96

/* Text that was worked out before. Most values that are costly to print (flags, symbols) keep coming back. */
struct kt_memo {
    const void *question;
    uint64_t value;
    size_t size;
    char text[KT_MEMO_TEXT_SIZE];
    char padding[8]; /* to a power of two */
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
    struct kt_memo spare_memos[2]; /* the only ones, if memory ran out */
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

KT_HOT_INLINE bool kt_memo_holds(const struct kt_memo *memo, const void *question, uint64_t value)
{
    return KT_LIKELY(memo->question == question && memo->value == value);
}

/* An answer that is pushed out moves next door, so that two which share a place do not keep being worked out.
 */
bool kt_memo_restore(struct kt_memo *memo, const void *question, uint64_t value);

/* Appends the answer if it is remembered. */
KT_HOT_INLINE bool kt_memo_recall(struct kt_memo *memo, const void *question, uint64_t value,
                                  struct kt_buffer *out)
{
    if (!kt_memo_holds(memo, question, value) && !kt_memo_restore(memo, question, value))
        return false;
    char *at = kt_buffer_reserve(out, sizeof(memo->text));
    if (at)
        kt_buffer_commit(out, kt_copy_padded(at, memo->text, memo->size));
    return true;
}

static inline void kt_memo_keep(struct kt_memo *memo, const void *question, uint64_t value,
                                struct kt_span text)
{
    if (text.size > sizeof(memo->text))
        return;
    memo[1] = memo[0];
    memo->question = question;
    memo->value = value;
    memo->size = text.size;
    memcpy(memo->text, text.data, text.size);
}

#endif

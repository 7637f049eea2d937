/* Where the file is cut into blocks: at an event near each multiple of their size. */
#ifndef KT_TEXT_PARSE_BLOCKS_H
#define KT_TEXT_PARSE_BLOCKS_H

#include "formats/text/survey/catalogue.h"

#define KT_TEXT_BLOCK_SIZE (256 * KT_KIB)
/* How far a cut may be from its multiple. A line, or an event's lines, longer than this may be cut in two. */
#define KT_TEXT_CUT_REACH (128 * KT_KIB)

static inline uint64_t kt_text_block_count(const struct kt_text_file *text)
{
    return (text->source->input.size - text->start + KT_TEXT_BLOCK_SIZE - 1) / KT_TEXT_BLOCK_SIZE;
}

/* Reads a block into `bytes`, with a little that is around it. It may be empty. Any thread may call. */
kt_error *kt_text_read_block(const struct kt_text_file *text, uint64_t number, struct kt_buffer *bytes,
                             struct kt_span *block, uint64_t *offset);

#endif

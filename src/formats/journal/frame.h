/* The journal's bytes: a short opening, then frames that each carry their own checksums. See docs/log.md. */
#ifndef KT_JOURNAL_FRAME_H
#define KT_JOURNAL_FRAME_H

#include "base/io/input.h"
#include "base/io/unpack.h"

/* The line ending shows whether a terminal has rewritten the stream. */
#define KT_JOURNAL_SIGNATURE "\x89KTJOURNAL"
#define KT_JOURNAL_OPENING KT_JOURNAL_SIGNATURE "\r\n\1\0\0\0"
#define KT_JOURNAL_OPENING_SIZE (sizeof(KT_JOURNAL_OPENING) - 1)
#define KT_JOURNAL_VERSION 1

#define KT_FRAME_MARK "\x89KTF"
#define KT_FRAME_HEADER_SIZE 28
#define KT_FRAME_LIMIT (128 * KT_MIB)
#define KT_JOURNAL_BUFFER_LIMIT 256

enum kt_frame_kind {
    KT_FRAME_SYSTEM = 1,
    KT_FRAME_BUFFER = 2,
    KT_FRAME_HEADER_PAGE = 3,
    KT_FRAME_HEADER_EVENT = 4,
    KT_FRAME_FORMATS = 5,
    KT_FRAME_SYMBOLS = 6,
    KT_FRAME_PRINTK = 7,
    KT_FRAME_NAMES = 8,
    KT_FRAME_PAGES = 9,
    KT_FRAME_STATISTICS = 10,
    KT_FRAME_REPORT = 11,
    KT_FRAME_FLUSH = 12,
    KT_FRAME_END = 13,
    KT_FRAME_TASKS = 14,
    KT_FRAME_CONSTANTS = 15,
    KT_FRAME_BTF = 16,
    KT_FRAME_MODULES = 17,
    KT_FRAME_LAST_BOOT = 18,
    KT_FRAME_USER_SYMBOLS = 19,
};

/* What a frame holds, and for which CPU of which buffer if that applies. */
struct kt_frame_label {
    uint8_t kind, buffer;
    uint16_t cpu;
};

struct kt_frame {
    uint64_t offset; /* of its header */
    struct kt_frame_label label;
    uint32_t sequence, packed, unpacked, checksum;
};

static inline uint32_t kt_frame_stream(struct kt_frame_label label)
{
    return (uint32_t)label.buffer << 16 | label.cpu;
}

static inline uint64_t kt_frame_end(const struct kt_frame *frame)
{
    return frame->offset + KT_FRAME_HEADER_SIZE + frame->packed;
}

/* Each thread needs its own. A zeroed struct is ready. */
struct kt_packer {
    struct ZSTD_CCtx_s *zstd;
    struct kt_buffer frame; /* the last one made */
};

/* The frame is complete once it has been numbered. */
kt_error *kt_frame_pack(struct kt_packer *packer, struct kt_frame_label label, struct kt_span payload);
void kt_frame_number(char *frame, uint32_t sequence);
void kt_packer_free(struct kt_packer *packer);

/* False unless `bytes` start with a sound header. */
bool kt_frame_parse(struct kt_span bytes, uint64_t offset, struct kt_frame *frame);
/* Reads the whole frame into `bytes`, in place of their contents, and checks it. */
kt_error *kt_frame_fetch(const struct kt_input *input, uint64_t offset, uint32_t packed,
                         struct kt_buffer *bytes, struct kt_frame *frame);
/* Appends the payload of a frame that was fetched. */
kt_error *kt_frame_unpack(const struct kt_frame *frame, const struct kt_buffer *bytes,
                          struct kt_unpacker *unpacker, struct kt_buffer *to);
/* Both of those, for a frame that is read once. */
kt_error *kt_frame_read(const struct kt_input *input, const struct kt_frame *frame, struct kt_buffer *to);

/* The value of `key` in a list of key=value; its data is NULL if there is none. */
struct kt_span kt_setting_text(struct kt_span list, char separator, const char *key);
/* 0 if there is none. */
int64_t kt_setting_number(struct kt_span list, char separator, const char *key);

#endif

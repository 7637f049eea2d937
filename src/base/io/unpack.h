/* Decompression, with contexts that are made on first use and then reused. Each thread needs its own. */
#ifndef KT_BASE_IO_UNPACK_H
#define KT_BASE_IO_UNPACK_H

#include "base/error.h"

enum kt_packing { KT_PACKING_NONE, KT_PACKING_ZLIB, KT_PACKING_ZSTD };

struct kt_unpacker {
    struct ZSTD_DCtx_s *zstd;
    struct z_stream_s *zlib;
    bool between_streams; /* all that was given so far has been unpacked, up to the end of a stream */
};

/* What the first bytes look like. KT_PACKING_ZLIB covers gzip. */
enum kt_packing kt_packing_of(struct kt_span start);

/*
 * Unpacks a piece of one or more streams: takes bytes off `packed` and adds to `*filled`, until the first is
 * empty or the second reaches `capacity`. Bytes filled before a KT_BAD_INPUT error may be wrong.
 */
kt_error *kt_unpack_piece(struct kt_unpacker *unpacker, enum kt_packing packing, struct kt_span *packed,
                          char *to, size_t capacity, size_t *filled);
/* Unpacks one whole stream, which must come to exactly `size` bytes. */
kt_error *kt_unpack(struct kt_unpacker *unpacker, enum kt_packing packing, struct kt_span packed, char *to,
                    size_t size);
/* Forgets a stream that was left unfinished. */
void kt_unpacker_reset(struct kt_unpacker *unpacker);
void kt_unpacker_free(struct kt_unpacker *unpacker);

#endif

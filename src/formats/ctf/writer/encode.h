/* Turns values into the bits of a CTF stream, which are the same in both versions. */
#ifndef KT_FORMATS_CTF_WRITER_ENCODE_H
#define KT_FORMATS_CTF_WRITER_ENCODE_H

#include "base/buffer.h"
#include "base/writer.h"
#include "formats/ctf/writer/fields.h"

/* An event starts on a byte, with a 32-bit id and a 64-bit time. */
#define KT_OUT_TIME_AT 4
#define KT_OUT_HEADER_SIZE 12

/* Padding that was left out, because the event's place in its packet is not yet known. */
struct kt_out_padding {
    size_t at, alignment; /* in bytes */
};

/* A zeroed struct is ready. */
struct kt_out_encoder {
    struct kt_buffer bytes;
    size_t origin;        /* where the packet starts */
    unsigned spare_bits;  /* of the last byte */
    bool last_big_endian; /* the order in which that byte is being filled */
    bool defers_padding;
    KT_VECTOR(struct kt_out_padding) paddings;
    KT_VECTOR(uint64_t) slots;
};

/* Appends the members of a scope. */
kt_error *kt_out_encode_scope(struct kt_out_encoder *encoder, const struct kt_out_layout *layout,
                              enum kt_out_scope scope, const struct kt_ctf_value *values);
/* Appends a whole event, or after an error, nothing. */
kt_error *kt_out_encode_event(struct kt_out_encoder *encoder, const struct kt_out_layout *layout, uint32_t id,
                              int64_t time, const struct kt_ctf_value *values, size_t count);
/* The member of a variant or an optional that the latest value of its tag selects, or NULL. */
const struct kt_out_field *kt_out_chosen(const struct kt_out_encoder *encoder,
                                         const struct kt_out_field *field);
/* Pads with zeros up to a multiple of `alignment` bytes. */
void kt_out_pad(struct kt_out_encoder *encoder, size_t alignment);
void kt_out_encoder_free(struct kt_out_encoder *encoder);

KT_HOT_INLINE char *kt_out_store_header(char *at, uint32_t id, int64_t time, bool big_endian)
{
    return kt_store_padded(kt_store_padded(at, id, KT_OUT_TIME_AT, big_endian), (uint64_t)time, 8,
                           big_endian);
}

#endif

/* Reads CTF 1.8 and CTF 2. A source is one trace: a folder with metadata, or the folders of its rotated
 * chunks. */
#ifndef KT_FORMATS_CTF_CTF_H
#define KT_FORMATS_CTF_CTF_H

#include "formats/ctf/decode/values.h"

extern const struct kt_format kt_ctf_format;

/* NULL if the source is not CTF. Its events can be read with values.h. */
const struct kt_ctf_schema *kt_ctf_schema_of(const struct kt_source *source);
/* Events that are decoded from now on keep their header scope, which costs time. Any source will do. */
void kt_ctf_keep_headers(struct kt_source *source);
const struct kt_ctf_stream_class *kt_ctf_stream_class_of(const struct kt_stream *stream);
/* From the start of a lane's first packet to the end of its last; KT_NO_TIME if it has no times. */
kt_error *kt_ctf_lane_range(struct kt_source *source, uint32_t lane, int64_t *begin, int64_t *end);

#endif

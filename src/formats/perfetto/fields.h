/* The state of decoding one chunk, and the step that copies a plain event's fields into its ftrace record. */
#ifndef KT_PERFETTO_FIELDS_H
#define KT_PERFETTO_FIELDS_H

#include "formats/perfetto/reader.h"

/* The recorder's numbers for addresses stay far below this. */
#define KT_INDEX_LIMIT (1 << 20)

struct kt_decoder {
    struct kt_perfetto *perfetto;
    struct kt_batch *batch;
    uint32_t lane;
    struct kt_bundle_reader reader;
    int64_t offset;
    uint64_t reading;
    struct kt_map symbols, numbers;
};

/* The record that is being made, at the end of the batch's bytes. */
struct kt_made_record {
    struct kt_perfetto_shape *shape;
    size_t start;
    unsigned arguments;
    bool has_unknown_field;
};

/* The record's fixed part is there, and zeroed. False if the payload does not parse. */
bool kt_set_fields(struct kt_decoder *decoder, struct kt_made_record *record, struct kt_span payload);

#endif

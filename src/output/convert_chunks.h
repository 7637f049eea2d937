/* Gives a sink a whole trace a chunk at a time. Nothing is merged, so all but the writing is parallel. */
#ifndef KT_OUTPUT_CONVERT_CHUNKS_H
#define KT_OUTPUT_CONVERT_CHUNKS_H

#include "engine/query/query.h"
#include "model/sink.h"

/* The results must be everything, and the sink must take chunks. */
kt_error *kt_convert_chunks(struct kt_results *results, const struct kt_sink_format *format, void *sink);

#endif

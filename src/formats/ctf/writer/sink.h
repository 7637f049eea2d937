/* Any trace as CTF: a trace for each source, a stream type for each buffer, and a stream for each CPU. */
#ifndef KT_FORMATS_CTF_WRITER_SINK_H
#define KT_FORMATS_CTF_WRITER_SINK_H

#include "model/sink.h"

extern const struct kt_sink_format kt_ctf_sink, kt_ctf2_sink;

#endif

/* ftrace as text: the kernel's `trace` and `trace_pipe`, trace-cmd's report, systrace, and kernel logs. */
#ifndef KT_TEXT_TEXT_H
#define KT_TEXT_TEXT_H

#include "model/source.h"

extern const struct kt_format kt_text_format;

#endif

/* A page as a table of its byte ranges and what each means. */
#ifndef KT_FTRACE_RING_PAGE_EXPLAIN_H
#define KT_FTRACE_RING_PAGE_EXPLAIN_H

#include "formats/ftrace/ring/page.h"

/* `bytes` may be only the start of the page. Sets `*is_damaged` if the kernel cannot have written it. */
kt_error *kt_explain_page(const struct kt_stream *stream, struct kt_span bytes, uint32_t page_size,
                          struct kt_scratch *scratch, struct kt_buffer *out, bool *is_damaged);

#endif

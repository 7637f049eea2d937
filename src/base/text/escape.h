/* Keeps text from a trace from acting as anything but text. Bytes that are not UTF-8 are spelt \xNN. */
#ifndef KT_BASE_TEXT_ESCAPE_H
#define KT_BASE_TEXT_ESCAPE_H

#include "base/buffer.h"

/* For a terminal: rewrites the buffer from `start` on, spelling control characters but newline and tab \xNN.
 */
void kt_escape_controls(struct kt_buffer *buffer, size_t start);
/* The same for newline and tab too: for names, which must not break a line or a column. */
void kt_put_one_line(struct kt_buffer *out, struct kt_span text);
/* With its quotes. */
void kt_put_json_string(struct kt_buffer *out, struct kt_span text);
/* Quoted where needed. Text that a spreadsheet would run as a formula gets an apostrophe first. */
void kt_put_csv_text(struct kt_buffer *out, struct kt_span text);
/* The same two, quicker, for text with a buffer's slack after it. */
void kt_put_padded_json_string(struct kt_buffer *out, struct kt_span text);
void kt_put_padded_csv_text(struct kt_buffer *out, struct kt_span text);
/* Those from `start` on, as a cell of CSV has them. */
void kt_double_quotes(struct kt_buffer *buffer, size_t start);

#endif

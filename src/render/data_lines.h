/* The parts of the JSON and CSV styles that others use. */
#ifndef KT_RENDER_DATA_LINES_H
#define KT_RENDER_DATA_LINES_H

#include "render/lines.h"

void kt_put_stream_columns(const struct kt_printer *printer, const struct kt_stream *stream,
                           struct kt_buffer *out);
void kt_put_type_columns(const struct kt_printer *printer, const kt_type *type, struct kt_buffer *out);
void kt_put_csv_header(const struct kt_printer *printer, struct kt_buffer *out);
void kt_put_json_value(const kt_event *event, const kt_value *value, struct kt_buffer *out);
/* A JSON string, or null for NULL. */
void kt_put_json_text(struct kt_buffer *out, const char *text);
/* The same with a comma and a key before it. */
void kt_put_json_member(struct kt_buffer *out, const char *key, const char *text);

#endif

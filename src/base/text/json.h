/* The small parts of writing JSON. */
#ifndef KT_BASE_TEXT_JSON_H
#define KT_BASE_TEXT_JSON_H

#include "base/text/escape.h"

/* A string, or null for NULL. */
void kt_put_json_text(struct kt_buffer *out, const char *text);
/* The same with a comma and a key before it. */
void kt_put_json_member(struct kt_buffer *out, const char *key, const char *text);
/* A comma, unless a list or an object has just begun. */
void kt_put_json_comma(struct kt_buffer *out);

#endif

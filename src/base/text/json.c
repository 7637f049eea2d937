#include "base/text/json.h"

void kt_put_json_text(struct kt_buffer *out, const char *text)
{
    if (text)
        kt_put_json_string(out, kt_span_of(text));
    else
        kt_put_text(out, "null");
}

void kt_put_json_member(struct kt_buffer *out, const char *key, const char *text)
{
    kt_put_format(out, ",\"%s\":", key);
    kt_put_json_text(out, text);
}

void kt_put_json_comma(struct kt_buffer *out)
{
    if (out->size && out->data[out->size - 1] != '[' && out->data[out->size - 1] != '{')
        kt_put_char(out, ',');
}

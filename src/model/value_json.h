/* An event's values as JSON. */
#ifndef KT_MODEL_VALUE_JSON_H
#define KT_MODEL_VALUE_JSON_H

#include "base/text/escape.h"
#include "model/scratch.h"

#include <kestrace/event.h>

/* Bytes become a string in hex, and a real that is not finite becomes null. */
void kt_put_json_value(const kt_value *value, struct kt_buffer *out);
/* For readers that hold numbers in doubles. What a double or JSON cannot hold becomes a string. */
void kt_put_json_value_for_doubles(const kt_value *value, struct kt_buffer *out);

/* As kt_put_json_string(), but quicker, for a text that stays put, such as a field's or a task's name. */
KT_HOT_INLINE void kt_put_json_name(struct kt_scratch *scratch, const char *name, struct kt_buffer *out)
{
    struct kt_memo *memo = kt_memo_for(scratch, name, 0);
    if (kt_memo_recall(memo, name, 0, out))
        return;
    size_t start = out->size;
    kt_put_json_string(out, kt_span_of(name));
    kt_memo_keep(memo, name, 0, kt_buffer_since(out, start));
}

#endif

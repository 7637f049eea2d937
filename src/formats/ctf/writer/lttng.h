/* The kernel's events as LTTng 2.6 names them, which is what Trace Compass and lttng-analyses look for. */
#ifndef KT_FORMATS_CTF_WRITER_LTTNG_H
#define KT_FORMATS_CTF_WRITER_LTTNG_H

#include "model/event.h"

struct kt_lttng_field {
    const char *name;
    const char *second_name; /* if the value is also given under that */
    int64_t (*value)(const kt_event *event, const kt_field *field); /* if LTTng's is another */
    bool is_path; /* LTTng gives the text, where ftrace has only its address */
};

void kt_lttng_put_event_name(const kt_type *type, struct kt_buffer *out);
struct kt_lttng_field kt_lttng_field(const kt_field *field);

#endif

/* The style of babeltrace2. */
#ifndef KT_RENDER_BABELTRACE_LINES_H
#define KT_RENDER_BABELTRACE_LINES_H

#include "render/lines.h"

struct kt_instant {
    int64_t time;
    uint64_t cycles;
    bool is_known;
};

/* What a run of lines carries from one to the next. All but `last` is zero at first. */
struct kt_babeltrace_state {
    struct kt_instant last;
    uint64_t second; /* whose text it holds, plus one */
    size_t size;
    char text[32];
};

KT_HOT_INLINE struct kt_instant kt_instant_of(const kt_event *event)
{
    const kt_field *cycles = event->type->cycles;
    return (struct kt_instant){event->time,
                               cycles ? kt_load64(event->payload.data + cycles->offset, cycles->big_endian)
                                      : (uint64_t)event->time,
                               true};
}

/* What stands between the times and the fields. */
void kt_put_babeltrace_name(const kt_type *type, struct kt_buffer *out);
/* Both leave control characters in, as kt_put_text_line() does. */
void kt_put_babeltrace_line(const struct kt_printer *printer, const kt_event *event,
                            struct kt_babeltrace_state *state, struct kt_buffer *out);
void kt_put_babeltrace_loss(const struct kt_printer *printer, const kt_event *gap, struct kt_buffer *out);

#endif

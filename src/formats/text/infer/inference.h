/* Which fields an event has, and of what kind, judged from its sampled lines. */
#ifndef KT_TEXT_INFER_INFERENCE_H
#define KT_TEXT_INFER_INFERENCE_H

#include "formats/text/fields.h"

#define KT_TEXT_FIELD_LIMIT 128

struct kt_inferred {
    const char *name;
    kt_kind kind;
    struct kt_text_field detail;
};

/* `lines` are the events' own texts. Names go to the source's arena. `fields` has room for the limit. False
 * if memory ran out. */
bool kt_text_infer(const struct kt_text_file *text, const struct kt_text_kind *kind,
                   const struct kt_span *lines, size_t line_count, struct kt_inferred *fields, size_t *count);

#endif

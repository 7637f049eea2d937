/* What both formats call tracks and slices, and how they show an event's fields. */
#ifndef KT_OUTPUT_EXPORT_LABELS_H
#define KT_OUTPUT_EXPORT_LABELS_H

#include "output/export/tracks.h"

/* As in "Interrupts". */
const char *kt_track_kind_name(enum kt_track_kind kind);
/* The CPU, or else the stream, of a track that is no task's. */
void kt_put_track_place(struct kt_track_key track, struct kt_buffer *out);
void kt_put_gap_name(const struct kt_gap *gap, struct kt_buffer *out);

/* The type's own fields are shown, and contexts. */
static inline bool kt_field_is_shown(const kt_field *field)
{
    return field->is_context || field >= field->type->fields + field->type->common_count;
}

/* Whether its fields are addresses that only the trace explains. */
bool kt_type_needs_text(const kt_type *type);
struct kt_span kt_event_text_in_scratch(const kt_event *event);
/* That text if its type needs it; else empty. */
struct kt_span kt_needed_text(const kt_event *event);

/* For where only text will do: a string as it is, bytes in hex, and anything else as JSON. */
void kt_put_viewer_text(const kt_value *value, struct kt_buffer *out);

#endif

/* What the two sinks share: a timeline, and a file that is written from start to end. */
#ifndef KT_OUTPUT_EXPORT_VIEWER_FILE_H
#define KT_OUTPUT_EXPORT_VIEWER_FILE_H

#include "output/export/tracks.h"

struct kt_viewer_file {
    struct kt_tracks timeline;
    uint64_t size;
};

/* A sink's part data starts with this. */
struct kt_viewer_part {
    struct kt_drawing drawing;
    struct kt_buffer out, name;
};

kt_error *kt_viewer_file_open(const struct kt_sink_setup *setup, unsigned track_kinds, void **sink);
/* Appends the buffer to the file, and empties it. */
kt_error *kt_viewer_file_append(struct kt_viewer_file *file, struct kt_buffer *out);

/* For struct kt_sink_format. */
kt_error *kt_viewer_file_prepare(void *sink, const struct kt_sink_part *part);
kt_error *kt_viewer_file_write(void *sink, const struct kt_sink_part *part);
void kt_viewer_part_free(void *data);
void kt_viewer_file_close(void *sink);

#endif

#include "output/export/viewer_file.h"

#include "base/io/file.h"

kt_error *kt_viewer_file_open(const struct kt_sink_setup *setup, unsigned track_kinds, void **sink)
{
    struct kt_viewer_file *file = *sink = calloc(1, sizeof(*file));
    KT_NEED(file);
    return kt_tracks_init(&file->timeline, setup, track_kinds);
}

kt_error *kt_viewer_file_append(struct kt_viewer_file *file, struct kt_buffer *out)
{
    const struct kt_sink_setup *setup = file->timeline.setup;
    KT_NEED(!out->failed);
    if (!kt_write_at(setup->fd, file->size, out->data, out->size))
        return kt_fail_errno("cannot write %s", setup->name);
    file->size += out->size;
    out->size = 0;
    return NULL;
}

kt_error *kt_viewer_file_prepare(void *sink, const struct kt_sink_part *part)
{
    struct kt_viewer_file *file = sink;
    return kt_tracks_draw(&file->timeline, part, &((struct kt_viewer_part *)part->data)->drawing);
}

kt_error *kt_viewer_file_write(void *sink, const struct kt_sink_part *part)
{
    struct kt_viewer_part *own = part->data;
    KT_NEED(!own->name.failed);
    return kt_viewer_file_append(sink, &own->out);
}

void kt_viewer_part_free(void *data)
{
    struct kt_viewer_part *part = data;
    kt_drawing_free(&part->drawing);
    kt_buffer_free(&part->out);
    kt_buffer_free(&part->name);
}

void kt_viewer_file_close(void *sink)
{
    kt_tracks_free(&((struct kt_viewer_file *)sink)->timeline);
    free(sink);
}

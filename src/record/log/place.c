#include "record/log/place.h"

#include "base/io/file.h"

static uint64_t hash_layout(const struct kt_capture *capture, uint64_t hash, struct kt_buffer *scopes)
{
    for (size_t i = 0; i < capture->session.buffers.count; i++) {
        const struct kt_live_buffer *buffer = &capture->session.buffers.items[i];
        hash = kt_hash_more(kt_hash_span(hash, kt_span_of(buffer->name)), buffer->page_size);
        kt_put_scope(scopes, &buffer->scope);
        hash = kt_hash_span(hash, kt_buffer_since(scopes, 0));
    }
    for (size_t i = 0; i < capture->metadata.formats.count; i++)
        hash = kt_hash_span(hash, capture->metadata.formats.items[i].text);
    return hash;
}

/*
 * A new boot's clock starts again. Its times are moved on by the time that the wall clock says has passed, or
 * where that cannot be right, to just after the last boot's. Whole seconds keep them easy to match with
 * dmesg.
 */
static int64_t offset_after(const struct kt_log_place *last, const struct kt_log_place *place)
{
    int64_t by_wall = place->wall && last->wall ? kt_wrapping_sub(place->wall, last->wall) : INT64_MIN;
    int64_t least = kt_wrapping_add(kt_wrapping_sub(last->end, place->end), 2 * (int64_t)KT_NS_PER_SECOND);
    return kt_wrapping_add(last->offset, KT_MAX(by_wall, least) / KT_NS_PER_SECOND * KT_NS_PER_SECOND);
}

kt_error *kt_choose_log_place(const struct kt_capture *capture, const struct kt_log_place *last,
                              struct kt_log_place *place, uint32_t *layout)
{
    struct kt_buffer text = {0};
    kt_error *error = kt_read_whole("/proc/sys/kernel/random/boot_id", SIZE_MAX, &text);
    uint64_t boot = kt_hash_span(kt_hash_span(0, kt_buffer_since(&text, 0)),
                                 kt_span_of(capture->session.buffers.items[0].clock));
    text.size = 0;
    *layout = (uint32_t)(kt_hash64(hash_layout(capture, boot, &text)) >> 32);
    error = !error && text.failed ? kt_no_memory() : error;
    kt_buffer_free(&text);
    KT_TRY(error);

    *place = (struct kt_log_place){.boot = (int64_t)(boot >> 1), .end = capture->now};
    if (!capture->counts_ticks)
        place->wall = kt_wall_time() - capture->now;
    if (last)
        place->offset = last->boot == place->boot ? last->offset : offset_after(last, place);
    return NULL;
}

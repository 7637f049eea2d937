#include "formats/text/unwrap/chrome_lines.h"

#include "base/text/digits.h"

/* Complete events that begin together are sorted in groups of this many. */
#define TIE_LIMIT 65536

/* A complete event. */
struct slice {
    int64_t end;
    int64_t outer_end; /* of the one around it on its thread */
    uint64_t number;   /* in the order in which they began */
    int32_t process, thread;
    uint32_t name_at, name_size;
    bool overlaps; /* it ends after the one that it began in, so it cannot be on the thread's stack */
};

struct writer {
    struct kt_copy *copy;
    int64_t offset, now;
    uint64_t count;
    KT_VECTOR(struct slice) beginning; /* now */
    struct kt_buffer names;            /* of those */
    KT_VECTOR(struct slice) open;      /* a heap, with the first to end on top */
    struct kt_map inner_ends;          /* by thread: of its innermost open slice */
};

static void put_columns(struct writer *writer, int64_t time, int32_t process, int32_t thread)
{
    struct kt_buffer *out = &writer->copy->out;
    time = kt_wrapping_add(time, writer->offset);
    char *at = kt_buffer_reserve(out, 128);
    if (!at)
        return;
    /* At fixed widths, which are quicker to parse. */
    at = kt_write_padded(stpcpy(at, "<...> "), (uint32_t)process, false, 7);
    at = kt_write_padded(stpcpy(at, "/"), (uint32_t)thread, false, 7);
    at = kt_write_unsigned(stpcpy(at, time < 0 ? " -" : " "), kt_magnitude(time) / KT_NS_PER_SECOND);
    uint32_t fraction = (uint32_t)(kt_magnitude(time) % KT_NS_PER_SECOND);
    at = kt_write_fixed(kt_write_fixed(stpcpy(at, "."), fraction / 1000, 6), fraction % 1000, 3);
    kt_buffer_commit(out, stpcpy(at, ": chrome:tracing_mark_write: "));
}

static void end_line(struct writer *writer)
{
    kt_put_char(&writer->copy->out, '\n');
    if (writer->copy->out.size >= KT_COPY_PIECE)
        kt_copy_flush(writer->copy);
}

/* With no name, its end. */
static void put_slice(struct writer *writer, int64_t time, const struct slice *slice, struct kt_span name)
{
    struct kt_buffer *out = &writer->copy->out;
    put_columns(writer, time, slice->process, slice->thread);
    kt_put_text(out, slice->overlaps ? (name.size ? "G|" : "H|") : (name.size ? "B|" : "E|"));
    kt_put_signed(out, slice->process);
    if (slice->overlaps)
        kt_put_format(out, "|thread %d", slice->thread);
    kt_put(out, "|", name.size > 0);
    kt_put_span(out, name);
    if (slice->overlaps)
        kt_put_format(out, "|%llu", (unsigned long long)slice->number);
    end_line(writer);
}

static bool ends_first(const struct slice *a, const struct slice *b)
{
    return a->end != b->end ? a->end < b->end : a->number > b->number;
}

static kt_error *open_slice(struct writer *writer, struct slice slice)
{
    struct kt_map_slot *inner = kt_map_find(&writer->inner_ends, (uint32_t)slice.thread);
    slice.outer_end = inner ? (int64_t)inner->number : INT64_MAX;
    slice.overlaps = slice.end > slice.outer_end;
    slice.number = ++writer->count;
    KT_NEED((inner = kt_map_insert(&writer->inner_ends, (uint32_t)slice.thread)) &&
            KT_PUSH(&writer->open, slice));
    inner->number = (uint64_t)KT_MIN(slice.end, slice.outer_end);
    struct slice *heap = writer->open.items;
    size_t at = writer->open.count - 1;
    for (; at && ends_first(&slice, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = slice;
    put_slice(writer, writer->now, &slice,
              (struct kt_span){writer->names.data + slice.name_at, slice.name_size});
    return NULL;
}

static void close_slices(struct writer *writer, int64_t until)
{
    struct slice *heap = writer->open.items;
    while (writer->open.count && heap->end <= until) {
        put_slice(writer, heap->end, heap, kt_span_of(""));
        if (!heap->overlaps)
            kt_map_find(&writer->inner_ends, (uint32_t)heap->thread)->number = (uint64_t)heap->outer_end;
        size_t count = --writer->open.count, at = 0;
        for (size_t child; (child = 2 * at + 1) < count; at = child) {
            child += child + 1 < count && ends_first(&heap[child + 1], &heap[child]);
            if (!ends_first(&heap[child], &heap[count]))
                break;
            heap[at] = heap[child];
        }
        heap[at] = heap[count];
    }
}

/* Writers list an event when it ends, so of two that begin together the outer may come second. */
static int compare_slices(const void *a, const void *b)
{
    const struct slice *x = a, *y = b;
    return x->end != y->end ? KT_COMPARE(y->end, x->end) : KT_COMPARE(x->name_at, y->name_at);
}

static kt_error *open_slices(struct writer *writer)
{
    KT_NEED(!writer->names.failed);
    if (writer->beginning.count > 1)
        KT_SORT(&writer->beginning, compare_slices);
    for (size_t i = 0; i < writer->beginning.count; i++) {
        KT_TRY(open_slice(writer, writer->beginning.items[i]));
        close_slices(writer, writer->now);
    }
    writer->beginning.count = writer->names.size = 0;
    return NULL;
}

static kt_error *put_record(int64_t time, struct kt_span bytes, void *data)
{
    struct writer *writer = data;
    struct kt_chrome_record record;
    memcpy(&record, bytes.data, sizeof(record));
    kt_advance(&bytes, sizeof(record));
    if (time != writer->now || writer->beginning.count == TIE_LIMIT)
        KT_TRY(open_slices(writer));
    close_slices(writer, writer->now = time);
    if (record.duration == KT_NO_DURATION) {
        put_columns(writer, time, record.process, record.thread);
        kt_put_span(&writer->copy->out, bytes);
        end_line(writer);
        return NULL;
    }
    KT_NEED(KT_PUSH(&writer->beginning, (struct slice){.end = kt_wrapping_add(time, record.duration),
                                                       .process = record.process,
                                                       .thread = record.thread,
                                                       .name_at = (uint32_t)writer->names.size,
                                                       .name_size = (uint32_t)bytes.size}));
    kt_put_span(&writer->names, bytes);
    return NULL;
}

kt_error *kt_chrome_put_lines(struct kt_copy *copy, struct kt_spool *spool, int64_t offset)
{
    struct writer writer = {.copy = copy, .offset = offset};
    kt_error *error = kt_spool_replay(spool, put_record, &writer);
    error = error ? error : open_slices(&writer);
    close_slices(&writer, INT64_MAX);
    free(writer.beginning.items);
    kt_buffer_free(&writer.names);
    free(writer.open.items);
    kt_map_free(&writer.inner_ends);
    return error;
}

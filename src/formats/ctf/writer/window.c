#include "formats/ctf/writer/window.h"

/* An encoded event, whose bytes follow its paddings, or a loss. */
struct kt_out_held {
    int64_t time, lost;
    uint64_t arrival;
    size_t size, padding_count;
    unsigned spare_bits;
    struct kt_out_padding paddings[];
};

static bool goes_before(const struct kt_out_held *a, const struct kt_out_held *b)
{
    return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

static void push(struct kt_out_window *window, struct kt_out_held *held)
{
    struct kt_out_held **heap = window->heap.items;
    size_t at = window->heap.count++;
    for (; at && goes_before(held, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = held;
}

static struct kt_out_held *pop(struct kt_out_window *window)
{
    struct kt_out_held **heap = window->heap.items;
    size_t count = --window->heap.count, at = 0;
    struct kt_out_held *first = heap[0], *last = heap[count];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && goes_before(heap[child + 1], heap[child]);
        if (!goes_before(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static kt_error *write_held(const struct kt_out_held *held, struct kt_out_packets *packets)
{
    if (held->lost)
        return kt_out_packets_add_loss(packets, held->time, held->lost);
    KT_TRY(kt_out_before_events(packets, held->time));
    struct kt_out_encoder *encoder = &packets->encoder;
    const char *bytes = (const char *)&held->paddings[held->padding_count];
    size_t done = 0;
    for (size_t i = 0; i < held->padding_count; done = held->paddings[i++].at) {
        kt_put(&encoder->bytes, bytes + done, held->paddings[i].at - done);
        kt_out_pad(encoder, held->paddings[i].alignment);
    }
    kt_put(&encoder->bytes, bytes + done, held->size - done);
    encoder->spare_bits = held->spare_bits;
    return kt_out_after_events(packets, held->time);
}

static kt_error *release_first(struct kt_out_window *window, struct kt_out_packets *packets)
{
    struct kt_out_held *held = pop(window);
    kt_error *error = write_held(held, packets);
    free(held);
    return error;
}

kt_error *kt_out_window_add(struct kt_out_window *window, int64_t time, int64_t lost,
                            struct kt_out_packets *packets)
{
    const struct kt_out_encoder *encoder = &window->encoder;
    size_t size = lost ? 0 : encoder->bytes.size, padding_count = lost ? 0 : encoder->paddings.count;
    KT_NEED(KT_RESERVE(&window->heap, window->heap.count + 1));
    struct kt_out_held *held = malloc(sizeof(*held) + padding_count * sizeof(*held->paddings) + size);
    KT_NEED(held);
    *held = (struct kt_out_held){time, lost, window->arrivals++, size, padding_count, encoder->spare_bits};
    for (size_t i = 0; i < padding_count; i++)
        held->paddings[i] = encoder->paddings.items[i];
    if (size)
        memcpy(&held->paddings[padding_count], encoder->bytes.data, size);
    push(window, held);
    window->latest = KT_MAX(window->latest, time);
    while (window->heap.count > window->limit ||
           (window->heap.count && window->heap.items[0]->time <= window->latest - window->span))
        KT_TRY(release_first(window, packets));
    return NULL;
}

kt_error *kt_out_window_drain(struct kt_out_window *window, struct kt_out_packets *packets)
{
    while (window->heap.count)
        KT_TRY(release_first(window, packets));
    return NULL;
}

void kt_out_window_free(struct kt_out_window *window)
{
    for (size_t i = 0; i < window->heap.count; i++)
        free(window->heap.items[i]);
    free(window->heap.items);
    kt_out_encoder_free(&window->encoder);
}

/* KernelShark's generic data-stream interface, on the public API. An entry's `offset` is its event's
 * reference. */
#ifndef KT_KERNELSHARK_PLUGIN_H
#define KT_KERNELSHARK_PLUGIN_H

#include <kestrace/kestrace.h>

#include <libkshark-plugin.h>
#include <libkshark.h>

struct input {
    kt_trace *trace;
    kt_cursor *fetcher;         /* under the stream's input_mutex */
    struct kt_task_info *tasks; /* by pid */
    size_t task_count, task_capacity, notices_shown;
};

static inline struct input *input_of(const struct kshark_data_stream *stream)
{
    return ((const struct kshark_generic_stream_interface *)stream->interface)->handle;
}

/* KernelShark gives a plugin no way to say what went wrong, so that goes to standard error. True for an
 * error. */
bool complain(kt_error *error);
void show_notices(struct input *input);

ssize_t load_entries(struct kshark_data_stream *stream, struct kshark_context *context,
                     struct kshark_entry ***rows);
ssize_t load_matrix(struct kshark_data_stream *stream, struct kshark_context *context, int16_t **events,
                    int16_t **cpus, int32_t **pids, int64_t **offsets, int64_t **times);
/* Fills in the calls that ask about one entry or type. */
void offer_queries(struct kshark_generic_stream_interface *interface);

#endif

#include "plugin.h"

#include <stdio.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED const char *KSHARK_INPUT_FORMAT(void);
EXPORTED bool KSHARK_INPUT_CHECK(const char *file, char **format);
EXPORTED int KSHARK_INPUT_INITIALIZER(struct kshark_data_stream *stream);
EXPORTED int KSHARK_INPUT_DEINITIALIZER(struct kshark_data_stream *stream);

bool complain(kt_error *error)
{
    bool failed = error;
    if (failed)
        fprintf(stderr, "kestrace: %s\n", kt_error_message(error));
    kt_error_free(error);
    return failed;
}

void show_notices(struct input *input)
{
    for (const char *text; (text = kt_trace_notice(input->trace, input->notices_shown, NULL));
         input->notices_shown++)
        fprintf(stderr, "kestrace: %s\n", text);
}

const char *KSHARK_INPUT_FORMAT(void)
{
    return "kestrace";
}

bool KSHARK_INPUT_CHECK(const char *file, char **format)
{
    (void)format;
    return kt_trace_probe(file);
}

static void close_input(struct input *input)
{
    if (!input)
        return;
    kt_cursor_close(input->fetcher);
    kt_trace_close(input->trace);
    free(input->tasks);
    free(input);
}

/* If memory runs out, some tasks go without a name. */
static void keep_task(const struct kt_task_info *task, void *data)
{
    struct input *input = data;
    if (input->task_count == input->task_capacity) {
        struct kt_task_info *tasks =
            reallocarray(input->tasks, 2 * input->task_capacity + 64, sizeof(*tasks));
        if (!tasks)
            return;
        input->tasks = tasks;
        input->task_capacity = 2 * input->task_capacity + 64;
    }
    input->tasks[input->task_count++] = *task;
}

/* An entry has 16 bits for each. */
static bool fits_entries(struct kshark_data_stream *stream, const kt_trace *trace)
{
    uint32_t cpus = 1;
    for (size_t i = 0; i < kt_trace_buffer_count(trace); i++)
        cpus = kt_trace_buffer(trace, i)->cpus > cpus ? kt_trace_buffer(trace, i)->cpus : cpus;
    if (cpus > INT16_MAX || kt_trace_type_count(trace) > INT16_MAX) {
        fprintf(stderr, "kestrace: %s: KernelShark takes at most %d CPUs and event types\n", stream->file,
                INT16_MAX);
        return false;
    }
    stream->n_cpus = (int)cpus;
    stream->n_events = (int)kt_trace_type_count(trace);
    stream->idle_pid = 0;
    return true;
}

int KSHARK_INPUT_INITIALIZER(struct kshark_data_stream *stream)
{
    /* KernelShark frees the interface with the stream. */
    struct kshark_generic_stream_interface *interface = stream->interface = calloc(1, sizeof(*interface));
    struct input *input = interface ? calloc(1, sizeof(*input)) : NULL;
    if (!input)
        return -ENOMEM;
    if (complain(kt_trace_open((const char *[]){stream->file}, 1, NULL, &input->trace)) ||
        complain(kt_trace_tasks(input->trace, keep_task, input)) ||
        complain(kt_cursor_open(input->trace, NULL, &input->fetcher)) ||
        !fits_entries(stream, input->trace)) {
        close_input(input);
        return -ENODATA;
    }
    interface->type = KS_GENERIC_DATA_INTERFACE;
    interface->handle = input;
    interface->load_entries = load_entries;
    interface->load_matrix = load_matrix;
    offer_queries(interface);
    return 0;
}

int KSHARK_INPUT_DEINITIALIZER(struct kshark_data_stream *stream)
{
    struct kshark_generic_stream_interface *interface = stream->interface;
    if (interface) {
        close_input(interface->handle);
        interface->handle = NULL;
    }
    return 0;
}

/* Adds up the first hundred times. It declares what it uses as the headers of release 0.1.0 did. */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct kt_open_options {
    size_t size;
    unsigned threads;
    bool no_cache;
    const char *cache_folder;
    const int64_t *time_offsets;
    void (*progress)(uint64_t done, uint64_t total, void *data);
    void *progress_data;
    const char *formats;
    unsigned stm_id;
    uint64_t stm_hz;
};

typedef struct kt_error kt_error;
typedef struct kt_trace kt_trace;
typedef struct kt_view kt_view;
typedef struct kt_cursor kt_cursor;
typedef struct kt_event kt_event;

kt_error *kt_trace_open(const char *const *paths, size_t count, const struct kt_open_options *options,
                        kt_trace **trace);
void kt_trace_close(kt_trace *trace);
kt_error *kt_cursor_open(kt_trace *trace, kt_view *view, kt_cursor **cursor);
kt_error *kt_cursor_next(kt_cursor *cursor, const kt_event **event);
void kt_cursor_close(kt_cursor *cursor);
int64_t kt_event_time(const kt_event *event);

int main(int argc, const char **argv)
{
    /* What lies after the options must not be taken for the newer ones. */
    struct {
        struct kt_open_options options;
        char after[256];
    } memory = {.options = {.size = sizeof(memory.options), .time_offsets = (int64_t[]){5}}};
    kt_trace *trace;
    kt_cursor *cursor;
    const kt_event *event;
    long long sum = 0;
    memset(memory.after, 0xa5, sizeof(memory.after));
    if (argc != 2 || kt_trace_open(argv + 1, 1, &memory.options, &trace) ||
        kt_cursor_open(trace, NULL, &cursor))
        return 1;
    for (int i = 0; i < 100 && !kt_cursor_next(cursor, &event) && event; i++)
        sum += kt_event_time(event);
    kt_cursor_close(cursor);
    kt_trace_close(trace);
    printf("%lld\n", sum);
    return 0;
}

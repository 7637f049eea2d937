/* A trace is one or more inputs, merged by time. Any number of threads may use one at once. */
#ifndef KESTRACE_TRACE_H
#define KESTRACE_TRACE_H

#include <kestrace/event.h>

typedef struct kt_trace kt_trace;

/* Zero means the default. Set `size` to sizeof(struct kt_open_options), so that the struct can grow. */
struct kt_open_options {
    size_t size;
    unsigned threads;            /* for each cursor, analysis or conversion; by default, one a core */
    bool no_cache;               /* neither read nor write the cache folder */
    const char *cache_folder;    /* the default is $KESTRACE_CACHE, or kestrace in the user's cache */
    const int64_t *time_offsets; /* one for each input, added to its times */
    /* Called while an index is built, on the thread that asked for it. */
    void (*progress)(uint64_t done, uint64_t total, void *data);
    void *progress_data;
    /* For inputs that carry no event formats: a trace.dat, a copy of tracefs, or one format file. */
    const char *formats;
    unsigned stm_id;      /* an STM's trace id in CoreSight frames; the default is to find it */
    uint64_t stm_hz;      /* the rate of its timestamps; the default is what the capture says */
    const char *kallsyms; /* the kernel's symbols, for an input that has none */
    const char *vmlinux;  /* the kernel's image, for a crash dump that lacks its symbols or its BTF */
    const char *sysroot; /* the root of the traced machine's files, in which perf.data's binaries are found */
    const char *schema;  /* a protobuf descriptor set, which names more of a Perfetto trace's events */
    bool raw_times;      /* leave out the corrections of times that a trace.dat asks for */
};

/* Whether the file starts like a trace, or the folder holds one. Reads only first bytes. */
KT_API bool kt_trace_probe(const char *path);
/* "-" is standard input. `options` may be NULL. */
KT_API kt_error *kt_trace_open(const char *const *paths, size_t count, const struct kt_open_options *options,
                               kt_trace **trace);
/* Close its cursors and views first. */
KT_API void kt_trace_close(kt_trace *trace);

KT_API size_t kt_trace_type_count(const kt_trace *trace);
KT_API const kt_type *kt_trace_type(const kt_trace *trace, size_t id);
/* By `name` or `system:name`. With several inputs, pass a match as `after` to get the next; else NULL. */
KT_API const kt_type *kt_trace_find_type(const kt_trace *trace, const char *name, const kt_type *after);

/* The library owns these, and later releases may add members at the end. */
struct kt_buffer_info {
    const char *name;  /* "" for an input's main buffer */
    const char *clock; /* as the tracer calls it */
    bool counts_ticks; /* times are not nanoseconds */
    size_t input;      /* the position of its path in kt_trace_open() */
    uint32_t cpus;     /* its CPU numbers are below this */
};

struct kt_task_info {
    int32_t pid;
    const char *name; /* its last one, or NULL */
    size_t input;
    uint64_t events;
};

KT_API size_t kt_trace_buffer_count(const kt_trace *trace);
KT_API const struct kt_buffer_info *kt_trace_buffer(const kt_trace *trace, size_t index);

/* Both need the index, which takes one pass over the trace unless it is in the cache. */
KT_API kt_error *kt_trace_event_count(kt_trace *trace, uint64_t *count);
/* Visits each task that has events, by input and pid. */
KT_API kt_error *kt_trace_tasks(kt_trace *trace, void (*visit)(const struct kt_task_info *task, void *data),
                                void *data);

/* What has been noticed so far, oldest first; NULL past the last. `damage` may be NULL. */
KT_API const char *kt_trace_notice(kt_trace *trace, size_t index, bool *damage);

/*
 * Hooks change how a type's events print, or which task they are credited to. Set them while the trace has no
 * cursor; NULL removes one. They run on several threads at once, and the event they get has no task name yet.
 * A text hook works as snprintf does. Inside it, kt_event_text() gives the text without the hook.
 */
typedef size_t kt_text_hook(const kt_event *event, char *text, size_t size, void *data);
typedef int32_t kt_pid_hook(const kt_event *event, void *data);
KT_API void kt_trace_hook_text(kt_trace *trace, const kt_type *type, kt_text_hook *hook, void *data);
KT_API void kt_trace_hook_pid(kt_trace *trace, const kt_type *type, kt_pid_hook *hook, void *data);

/*
 * Is called between chunks by whatever reads the trace, on the thread that asked for the work. `done` of
 * `total` tells how far the present pass is; a call may make several, and `total` is 0 outside one. If it
 * returns false, that call fails with the errno ECANCELED, and the trace can be used again.
 */
typedef bool kt_watcher(uint64_t done, uint64_t total, void *data);
/* Set it while nothing reads the trace. NULL removes it. */
KT_API void kt_trace_watch(kt_trace *trace, kt_watcher *watcher, void *data);

#endif

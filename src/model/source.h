/*
 * The source interface. A *format* finds events in a container; a *dialect* says what a tracer's events mean.
 * Nothing above these two tables knows which of either it reads.
 *
 * A source's data lies in *lanes*: sequences of chunks whose own order is never changed. A lane is usually
 * one *stream* (one CPU of one buffer), but a text file is one lane that feeds many.
 */
#ifndef KT_MODEL_SOURCE_H
#define KT_MODEL_SOURCE_H

#include "base/io/input.h"
#include "model/batch.h"
#include "model/chunk.h"
#include "model/scope.h"
#include "model/scratch.h"
#include "model/tasks.h"
#include "model/type.h"

#define KT_TYPE_LIMIT (KT_GAP - 1)
#define KT_INPUT_LIMIT 1024
#define KT_BOOT_LIMIT 4
#define KT_LANE_LIMIT 65535
#define KT_FLAGS_MAX 8

struct kt_stream {
    struct kt_source *source;
    uint32_t buffer; /* among the source's */
    uint32_t lane;   /* the one that feeds it */
    int32_t cpu;
    bool counts_ticks;
    char idle_name[24];
};

struct kt_lane {
    uint32_t stream; /* unless its batches mix streams */
    uint64_t size;   /* the sum of its chunks' sizes, or near it */
};

typedef kt_error *kt_report_sink(struct kt_span text, void *data);

/* Those paths in a folder that make up one source. */
struct kt_part {
    const char *key;
    KT_VECTOR(const char *) paths;
};

/* A zeroed struct is empty. */
struct kt_parts {
    KT_VECTOR(struct kt_part) list;
    const struct kt_archive *archive; /* if the folder that is searched lies in one */
    struct kt_arena arena;
};

/* Paths with the same key form one part. Both keep the order in which they were added. */
kt_error *kt_parts_add(struct kt_parts *parts, struct kt_span key, const char *path);
void kt_parts_free(struct kt_parts *parts);

struct kt_tally;

/* A copy of an input in its own format, with only what lies in a range of time. */
struct kt_cut {
    int64_t from, to; /* both are included */
    const char *name; /* for messages */
    int fd;
    /* Called now and then. An error stops the cut. */
    kt_error *(*progress)(uint64_t done, uint64_t total, void *data);
    void *data;
};

struct kt_format {
    const char *name;
    /* Judges the first KT_INPUT_START_SIZE bytes of a file. NULL if the format has only folders. */
    bool (*probe)(struct kt_span start);
    /* Optional, where probe() has to give the benefit of the doubt: whether those bytes show a trace. */
    bool (*is_likely)(struct kt_span start);
    /* Optional: adds what the folder holds in this format, if anything. Each part is opened as a source. */
    kt_error *(*find_parts)(const char *folder, struct kt_parts *parts);
    /* That folder may lie in an archive: it hands `archive` on to its listings and sets of files. */
    bool reads_archives;
    /* It has no event formats of its own, and cannot be opened without `formats`. */
    bool needs_formats;
    /* It may start anywhere, so it also gets a file that comes with `formats` and that no probe knows. */
    bool takes_unknown;
    /* Fills in the source. It reads only what every use needs. */
    kt_error *(*open)(struct kt_source *source);
    /* Also called after a failed open. */
    void (*close)(struct kt_source *source);
    /* Turns a chunk into the next one of the lane, and a zeroed one into the first. Any thread may call. */
    kt_error *(*next_chunk)(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                            bool *found);
    /*
     * Fills an empty batch, and loads the types in it. Every payload holds its type's integers that are
     * KT_AT_OFFSET. Damage becomes a gap, not an error. Any thread may call.
     */
    kt_error *(*decode)(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch);
    /* Optional: hands over, piece by piece, a report that the source holds as text instead of events. */
    kt_error *(*read_report)(struct kt_source *source, kt_report_sink *take, void *data);
    /* Optional: the totals of all its events, if opening has found them. Fills an initialised tally. */
    kt_error *(*count_all)(struct kt_source *source, struct kt_tally *tally);
    /* With the source's `skipped_name`: hands over those pieces as lines of text. */
    kt_error *(*read_skipped)(struct kt_source *source, kt_report_sink *take, void *data);
    /* Optional: takes the place of the sink of the same name, and so keeps what is not read as events. */
    kt_error *(*cut)(struct kt_source *source, const struct kt_cut *cut);
};

struct kt_symbol {
    struct kt_span name, module;
    uint64_t offset, size;
};

struct kt_event_values;
struct kt_print_program;
struct kt_scope_printer;

struct kt_dialect {
    /* Fills in the fields, under the source's lock. False if memory ran out. */
    bool (*load_type)(kt_type *type);
    /* The tracer's own text for the event, with no final newline. */
    void (*put_text)(const kt_event *event, struct kt_buffer *out);
    /* Its fields, each as ` name=value`. */
    void (*put_fields)(const kt_event *event, struct kt_buffer *out);

    /* Needed for KT_COMPUTED fields only. */
    kt_value (*read_field)(const kt_event *event, const kt_field *field);
    kt_value (*read_item)(const kt_value *value, size_t index);

    /* Needed for types with `arguments` only. The first gives a KT_COMPUTED field for one of them, or NULL.
     */
    const kt_field *(*find_argument)(const kt_type *type, struct kt_span name);
    /* Writes them in parentheses. False if this event holds none. */
    bool (*put_arguments)(const kt_event *event, struct kt_buffer *out);

    /* The rest are optional. */

    /* That text as a print program, or NULL if there is more to it. It lasts as long as the source. */
    const struct kt_print_program *(*print_program)(const kt_type *type);
    /* See kt_event_read_values(). */
    bool (*read_values)(const kt_event *event, struct kt_event_values *values);
    /* Up to KT_FLAGS_MAX characters on the event's context; `basic` keeps to those that trace-cmd knows. */
    char *(*write_flags)(const kt_event *event, bool basic, char *at);
    /* Visits the words in which the tracer prints an integer field. False if it prints no words for it. */
    bool (*list_labels)(const kt_field *field, void (*visit)(const char *label, void *data), void *data);
    /* Those words for this event. */
    void (*put_label)(const kt_event *event, const kt_field *field, struct kt_buffer *out);
    bool (*find_symbol)(struct kt_source *source, uint64_t address, struct kt_symbol *symbol);
    /* The same for user space, in the event's process at the event's time. `module` is then the binary. */
    bool (*find_user_symbol)(const kt_event *event, uint64_t address, struct kt_symbol *symbol);
    /* Whether the code at `address` is where an interrupt enters. */
    bool (*is_interrupt_entry)(struct kt_source *source, uint64_t address);
    /* The type's print format as the tracer gave it, and why that cannot be used, or NULL. */
    struct kt_span (*print_format)(const kt_type *type, const char **problem);
    /* If the tracer's own text is Babeltrace's, which is then the default style: see scoped_line.h. */
    const struct kt_scope_printer *scope_printer;
};

struct kt_detail {
    const char *key, *text;
};

struct kt_source {
    struct kt_input input;
    struct kt_notices *notices;
    const struct kt_format *format;
    const struct kt_dialect *dialect;
    void *format_data, *dialect_data;

    /* For open(). */
    const struct kt_open_options *options;
    unsigned threads;
    const char *cache_folder;   /* or NULL; see survey_cache.h */
    const struct kt_part *part; /* if the input is a folder */
    struct kt_source *formats;  /* what the options name as such, open; or NULL. It outlives this source. */
    /*
     * A persistent buffer holds an earlier boot's events, and a source is one boot. open() adds the buffers
     * of the boot with this number, and says whether the input is to be opened again for the next.
     */
    unsigned boot;
    bool has_more_boots;

    /* Guards `arena`, and whatever the format loads lazily, once the source is open. */
    pthread_mutex_t lock;
    struct kt_arena arena;

    kt_type *types;
    size_t type_count;
    KT_VECTOR(struct kt_buffer_info) buffers;
    KT_VECTOR(struct kt_scope) scopes; /* for each buffer */
    KT_VECTOR(struct kt_stream) streams;
    KT_VECTOR(struct kt_lane) lanes;
    struct kt_task_names task_names;

    /* What is known of the recording; NULL or 0 where nothing is. */
    const char *version, *compression, *host, *kernel, *architecture, *recorder;
    unsigned word_size;
    bool big_endian;
    bool has_report;
    uint64_t dropped;                    /* events that the tracer refused, at times unknown */
    KT_VECTOR(struct kt_detail) details; /* whatever else `info` should say */
    uint64_t skipped;                    /* pieces of the input that are no events, and no damage */
    const char *skipped_name;            /* what they are, in the plural; NULL if the format has none */
    uint64_t trace_id;
    /* If it is a piece of a longer recording. It holds that one's events from `start` to before `end`. */
    struct kt_piece_place {
        uint64_t of; /* the same for all the pieces; 0 if it is none */
        int64_t start, end;
    } piece;
    uint64_t clock_peer; /* the id of the recording whose clock its times have been converted to */

    /* Its place in the trace. */
    uint32_t input_number; /* the position of its path; a folder's sources share one */
    uint32_t index, first_type, first_buffer, first_stream, first_lane;
    int64_t time_offset;
    int pid_hooks;
};

/* Its position among the trace's streams. */
static inline size_t kt_stream_number(const struct kt_stream *stream)
{
    return stream->source->first_stream + (size_t)(stream - stream->source->streams.items);
}

void kt_source_init(struct kt_source *source, struct kt_notices *notices);
void kt_source_free(struct kt_source *source);

/* For a format's open(). The stream belongs to the buffer added last, and to the lane added next. */
kt_error *kt_source_add_buffer(struct kt_source *source, struct kt_span name, struct kt_span clock,
                               bool ticks);
kt_error *kt_source_add_stream(struct kt_source *source, int32_t cpu);
kt_error *kt_source_add_lane(struct kt_source *source, uint64_t size);

/* A notice that starts with the source's name. */
#define KT_SOURCE_NOTICE(source, severity, format, ...) \
    kt_notice((source)->notices, severity, "%s: " format, (source)->input.name, ##__VA_ARGS__)

#endif

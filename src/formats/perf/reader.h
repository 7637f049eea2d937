/*
 * The perf.data reader's state, shared by its files.
 *
 * Opening reads the attributes and features (header.c), declares a type for each event (types.c), and surveys
 * the records (scan.c, survey.c). The recorder empties each CPU's buffer in turn, so the survey gathers each
 * CPU's runs of records into a lane. Records on tasks and mappings go to lanes that only this reader sees.
 * Decoding a chunk (decode.c) leaves a tracepoint's raw event where it lies, for the ftrace dialect to read.
 */
#ifndef KT_PERF_READER_H
#define KT_PERF_READER_H

#include "base/reader.h"
#include "formats/ftrace/ftrace.h"
#include "formats/perf/records.h"
#include "model/extents.h"

#include <inttypes.h>

/* The lanes of the extents. Those of events follow, each with its CPU as its key. */
enum { KT_PERF_TASK_LANE, KT_PERF_MAPPING_LANE, KT_PERF_DEFERRED_LANE, KT_PERF_FIRST_EVENT_LANE };
/* The key of the one lane of events, if they had to be sorted. */
#define KT_PERF_SORTED_LANE UINT64_MAX

/* What the survey counted. The cache holds it as it is. */
struct kt_perf_counts {
    uint64_t switch_records, throttles, aux_bytes;
    uint64_t lost;        /* by the records that say where */
    uint64_t lost_in_all; /* by the recorder's totals */
    uint64_t filtered;    /* on purpose */
    uint64_t checked_pids,
        foreign_pids; /* samples, and those whose task has another pid in the kernel's event */
    uint64_t is_compressed;
    uint64_t cpus[KT_PERF_CPU_LIMIT / 64 + 1]; /* a bit for each with records, from -1 on */
};

struct kt_perf_traits {
    bool is_made_sample; /* its payloads are ours, with a period and an ip */
    bool marks_switch;   /* and it is taken as a task leaves its CPU, for its stacks */
};

/* A run of bytes in the first file. */
struct kt_perf_section {
    uint64_t offset, size;
};

struct kt_perf {
    struct kt_source *source;
    struct kt_dialect dialect;
    struct kt_file *file; /* the one with the header, and then a folder's others */
    size_t file_count;
    struct kt_perf_section data;
    bool is_pipe, is_unfinished, is_cut, is_simpleperf, needs_folder;
    struct kt_perf_attrs attrs;

    /* From the features, where they say. */
    struct kt_span tracing_data, build_ids, simpleperf_info;
    struct kt_buffer own_kallsyms, simpleperf_files;
    bool simpleperf_files_are_protobuf;
    uint32_t online_cpus;
    const char *command;
    bool asked_for_all_tasks, asked_for_filter;
    KT_VECTOR(int32_t) chosen_tasks;

    struct kt_extents *extents;
    struct kt_perf_counts counts;
    KT_VECTOR(uint32_t) lanes;     /* for each of the source's, that of the extents */
    uint16_t *stream_of_cpu;       /* by CPU + 1, if the lane is sorted; else NULL */
    struct kt_perf_traits *traits; /* for each type */
    const kt_type *switch_type;    /* of switch records */
    bool has_sched_switch;         /* complete and readable */
    bool delivers_switch_records;
    struct kt_span printk_formats;
    struct kt_perf_symbols *symbols;
};

/* Before each payload is a word: the process, or if the type has stacks, the distance to one of these. */
struct kt_perf_context {
    int32_t process;
    struct kt_perf_stack {
        int32_t distance; /* from the context, to addresses in the file's byte order */
        uint32_t count;
    } kernel, user;
};

/* The payloads that we make. They leave room for the longest common header that any kernel has had. */
enum {
    KT_PERF_OWN_FIELDS_AT = 16,
    KT_PERF_PERIOD_AT = 16,
    KT_PERF_IP_AT = 24,
    KT_PERF_ADDR_AT = 32,
    KT_PERF_MODE_AT = 40,
    KT_PERF_SAMPLE_SIZE = 44
};
enum {
    KT_PERF_PREV_COMM_AT = 16,
    KT_PERF_NEXT_COMM_AT = 32,
    KT_PERF_PREV_PID_AT = 48,
    KT_PERF_NEXT_PID_AT = 52,
    KT_PERF_PREV_STATE_AT = 56,
    KT_PERF_PRIORITY_AT = 60,
    KT_PERF_SWITCH_SIZE = 64,
};
/* prev_state, as in kernels since 4.14. The last is ours, for a record that tells only who arrives. */
enum { KT_PERF_SLEEPING = 1, KT_PERF_PREEMPTED = 256, KT_PERF_UNKNOWN_STATE = 512 };

static inline struct kt_perf *kt_perf_of(const struct kt_source *source)
{
    return source->format_data;
}

/* A record's body. */
static inline struct kt_reader kt_perf_body(const struct kt_perf *perf, struct kt_span record)
{
    return (struct kt_reader){kt_span_from(record, KT_PERF_HEADER_SIZE), perf->attrs.big_endian, false};
}

/* The text that fills the rest of a body, up to its NUL. */
static inline struct kt_span kt_perf_last_text(const struct kt_reader *reader)
{
    return (struct kt_span){reader->rest.data,
                            reader->rest.size ? strnlen(reader->rest.data, reader->rest.size) : 0};
}

/* header.c */
kt_error *kt_perf_read_header(struct kt_perf *perf);

/* features.c. A feature that cannot be read is a notice. */
bool kt_perf_wants_feature(uint64_t number);
kt_error *kt_perf_parse_feature(struct kt_perf *perf, uint64_t number, struct kt_span bytes);
/* The value for a key of simpleperf's. Its data is NULL if there is none. */
struct kt_span kt_perf_simpleperf_info(const struct kt_perf *perf, const char *key);

/* types.c */
kt_error *kt_perf_declare_types(struct kt_perf *perf);

/* dialect.c */
void kt_perf_set_dialect(struct kt_perf *perf);
/* The common fields that it reads: the process, then the kernel's stack and the user's. */
extern const kt_field kt_perf_context_fields[3];

/* survey.c */
kt_error *kt_perf_survey(struct kt_perf *perf);

/* tasks.c */
kt_error *kt_perf_name_tasks(struct kt_perf *perf);

/* decode.c */
kt_error *kt_perf_decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                         struct kt_scratch *scratch, struct kt_batch *batch);

#endif

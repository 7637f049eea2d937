/* An open CTF trace, as the parts of the reader share it. */
#ifndef KT_FORMATS_CTF_READER_H
#define KT_FORMATS_CTF_READER_H

#include "formats/ctf/ctf.h"
#include "formats/ctf/decode/shortcut.h"
#include "formats/ctf/print/print.h"
#include "formats/ftrace/symbols.h"

/* Any other number in a field is no CPU. */
#define KT_CTF_CPU_LIMIT 65536

/* What reading one event class needs. All but the class is filled in when its type loads. */
struct kt_ctf_type {
    const struct kt_ctf_event_class *class;
    const kt_type *type;
    const struct kt_ctf_op *program;
    const struct kt_ctf_piece *pieces; /* NULL if it has no shortcut */
    uint32_t size;                     /* of its record */
    bool is_converted;                 /* our writer made it from another format's type */
    const kt_field *pid;               /* NULL if no field tells its task */
    uint32_t pid_offset;               /* of that field, if it is just like an int32_t; else 0 */
    bool tells_thread;                 /* that field is the thread's id on the whole machine */
    bool tells_local_thread; /* or its id in its pid namespace, which a thread in another container may share
                              */
    const kt_field *cpu;     /* or NULL */
    const kt_field *text;    /* the tracer's own, which the writer kept */
    size_t packet_fields;    /* its first ones, which lie in the packet's record */
    struct kt_ctf_steps steps, csv_steps;
};

/* The same for a stream class. */
struct kt_ctf_channel {
    const struct kt_ctf_stream_class *class;
    const struct kt_ctf_op *context, *header;
    uint32_t header_size; /* of its record */
    uint16_t *types;      /* for small event ids; KT_GAP where there is none */
    size_t type_count;
    uint64_t default_id;
    struct kt_ctf_forms forms;
    _Atomic(const struct kt_ctf_type *) *shortcuts; /* like `types`: those that have pieces, once met */
    bool carries_clock;                             /* a packet's times depend on the events before it */
    bool infers_pids, has_event_cpus;
    const char *buffer;
    uint32_t first_of_buffer; /* the first channel whose streams are in the same buffer */
};

struct kt_ctf_file {
    const struct kt_file *file;
    const char *name; /* within the input */
    uint64_t start;   /* in its lane */

    /* From its first packet. */
    const struct kt_ctf_channel *channel;
    bool has_instance;
    uint64_t instance, begin;
    int32_t cpu;
    uint32_t number; /* among the files, by path */
};

/* Where the decoding of a chunk ended. */
struct kt_ctf_chunk_end {
    atomic_bool is_busy; /* whoever finds it so does without */
    struct kt_chunk chunk, next;
};

/* The files of one stream, end to end. */
struct kt_ctf_lane {
    const struct kt_ctf_file *files;
    size_t file_count;
    size_t first_stream, stream_count; /* if its events name their CPUs */
    uint64_t size;
    struct kt_ctf_chunk_end last_decoded;
};

struct kt_ctf_symbol {
    uint64_t address, size;
    struct kt_span name, module;
};

struct kt_ctf_reader {
    struct kt_ctf_schema schema;
    const char *folder, *origin;
    const struct kt_ctf_op *packet_header;
    uint32_t packet_size;            /* of the largest record of a header and context */
    struct kt_ctf_channel *channels; /* for each stream class */
    KT_VECTOR(struct kt_ctf_file) files;
    KT_VECTOR(struct kt_ctf_lane) lanes;
    KT_VECTOR(struct kt_ctf_symbol) symbols;
    struct kt_buffer kallsyms;
    struct kt_symbols given_symbols;
    uint64_t chunk_size, whole_packet_size; /* a packet with more content than the second is split */
    int32_t pid;                            /* of all its events, or -1 */
    bool is_ours, is_lttng;
    bool has_early_events; /* a packet's first may lie before its beginning */
    atomic_bool keeps_headers;
};

extern const struct kt_dialect kt_ctf_dialect;

static inline const struct kt_ctf_type *kt_ctf_type_of(const kt_type *type)
{
    return type->format_data;
}

/* folders.c */
kt_error *kt_ctf_find_parts(const char *folder, struct kt_parts *parts);
/* Parses the fullest metadata of the source's folders, and lists their stream files. */
kt_error *kt_ctf_open_folders(struct kt_source *source, struct kt_ctf_reader *reader);

/* environment.c: what the metadata says of the recording. */
kt_error *kt_ctf_describe(struct kt_source *source, struct kt_ctf_reader *reader);
void kt_ctf_choose_buffer(const struct kt_ctf_reader *reader, struct kt_ctf_channel *channel);
kt_error *kt_ctf_add_buffer(struct kt_source *source, const struct kt_ctf_stream_class *class);
bool kt_ctf_find_symbol(struct kt_source *source, uint64_t address, struct kt_symbol *symbol);

/* fields.c: the member of that name and kind in the innermost context that has one, or NULL. */
const struct kt_ctf_class *kt_ctf_context_member(struct kt_ctf_class *const *scopes, const char *name,
                                                 enum kt_class_kind kind);

/* The one that names the event's CPU where its packet does not, or NULL. */
const struct kt_ctf_class *kt_ctf_cpu_member(struct kt_ctf_class *const *scopes);

/* cpus.c: reads all of the lane that is added next, and adds a stream for each CPU in it. */
kt_error *kt_ctf_add_event_cpus(struct kt_source *source, struct kt_ctf_lane *lane);
void kt_ctf_mix_streams(const struct kt_source *source, const struct kt_ctf_lane *lane,
                        struct kt_batch *batch);

/* chunks.c */
kt_error *kt_ctf_next_chunk(const struct kt_source *source, uint32_t lane, struct kt_chunk *chunk,
                            bool *found);
kt_error *kt_ctf_decode(struct kt_source *source, uint32_t lane, const struct kt_chunk *chunk,
                        struct kt_scratch *scratch, struct kt_batch *batch);
/* Fills in what its first packet tells, if that can be read. */
kt_error *kt_ctf_identify(struct kt_source *source, struct kt_ctf_file *file);
/* Saves the name of the task that runs until the lane's first switch. */
kt_error *kt_ctf_name_first_task(struct kt_source *source, uint32_t lane);

#endif

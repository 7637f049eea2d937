/*
 * Writes a CTF 1.8 or CTF 2 trace: declare clocks, stream types and event types, open streams, then append.
 * The manual is docs/ctf-writer.md.
 *
 * Each stream keeps its own time, and one thread at a time may use it. Any thread may declare, at any time.
 * Declarations are copied, and all that a writer hands out lives until it is closed. In the structs of
 * options zero means the default; set `size` to the struct's sizeof, so that it can grow.
 */
#ifndef KESTRACE_CTF_WRITER_H
#define KESTRACE_CTF_WRITER_H

#include <kestrace/error.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct kt_ctf_writer kt_ctf_writer;
typedef struct kt_ctf_clock kt_ctf_clock;
typedef struct kt_ctf_stream_type kt_ctf_stream_type;
typedef struct kt_ctf_event_type kt_ctf_event_type;
typedef struct kt_ctf_stream kt_ctf_stream;

typedef enum kt_ctf_order { KT_CTF_DEFAULT_ORDER, KT_CTF_LITTLE_ENDIAN, KT_CTF_BIG_ENDIAN } kt_ctf_order;

typedef enum kt_ctf_kind {
    KT_CTF_UNSIGNED,
    KT_CTF_SIGNED,
    KT_CTF_BOOLEAN, /* 0 or 1; in CTF 1.8, an unsigned integer */
    KT_CTF_REAL,
    KT_CTF_STRING,
    KT_CTF_BYTES,    /* `length` of them, or with a length of 0, as many as in a sequence */
    KT_CTF_STRUCT,   /* of its `members` */
    KT_CTF_ARRAY,    /* `length` times its one member */
    KT_CTF_SEQUENCE, /* any number of its one member */
    KT_CTF_VARIANT,  /* the member that is named by the label of `depends_on` */
    KT_CTF_OPTIONAL, /* CTF 2 only: its one member, if `depends_on` is true */
} kt_ctf_kind;

/* Names the values from `low` to `high`. Cast those of a signed field. */
struct kt_ctf_label {
    const char *name;
    uint64_t low, high;
};

struct kt_ctf_field {
    const char *name;
    kt_ctf_kind kind;
    unsigned bits;           /* 1 to 64, or for a real 32 or 64; the default is 64, or 8 for a boolean */
    unsigned alignment;      /* in bits; the default is 8 for 8, 16, 32 or 64 bits, else 1 */
    kt_ctf_order byte_order; /* the default is the trace's */
    unsigned base;           /* to show an integer in: 2, 8, 10 or 16 */
    bool is_character;       /* an array of such 8-bit integers is shown as text */
    size_t length;
    /*
     * The earlier field that holds a sequence's length or a variant's tag, as `name` or `name.member`. A
     * sequence with none gets a field `_NAME_length` before it, which takes no value from the caller.
     */
    const char *depends_on;
    const struct kt_ctf_field *members;
    size_t member_count;
    const struct kt_ctf_label *labels; /* they make an integer an enumeration */
    size_t label_count;
    /* CTF 2 only, for a member of a variant or an optional: the integer tags that select it. Names are
     * unused. */
    const struct kt_ctf_label *tags;
    size_t tag_count;
    uint64_t reserved[2];
};

struct kt_ctf_value {
    union {
        uint64_t u;
        int64_t i;
        double real;
        const char *text; /* up to a NUL, and up to `count` bytes unless that is 0 */
        const void *bytes;
        const struct kt_ctf_value
            *items; /* members or elements; a variant has one, an optional one or none */
    };
    size_t count; /* of bytes or items */
};

struct kt_ctf_options {
    size_t size;
    unsigned version;        /* 1 for CTF 1.8, the default, or 2 */
    kt_ctf_order byte_order; /* the default is this machine's */
    const uint8_t *uuid;     /* 16 bytes; the default is random, and all zeros is none */
    bool replace;            /* a trace that is there already, or with `in_place`, files of the same names */
    bool in_place;           /* write straight into the folder, so that what is flushed can be read */
};

/* The folder appears, whole, when the writer is finished. `options` may be NULL, here and below. */
KT_API kt_error *kt_ctf_writer_create(const char *folder, const struct kt_ctf_options *options,
                                      kt_ctf_writer **writer);
/* Writes the metadata as it stands, for a trace that is written in place. */
KT_API kt_error *kt_ctf_writer_flush(kt_ctf_writer *writer);
/* Flushes every stream and the metadata, and gives the folder its name. No other thread may use the writer.
 */
KT_API kt_error *kt_ctf_writer_finish(kt_ctf_writer *writer);
/* Removes a trace that was not finished, unless it is written in place. */
KT_API void kt_ctf_writer_close(kt_ctf_writer *writer);

/* Entries of the trace's environment. */
KT_API kt_error *kt_ctf_writer_set_text(kt_ctf_writer *writer, const char *name, const char *text);
KT_API kt_error *kt_ctf_writer_set_number(kt_ctf_writer *writer, const char *name, int64_t number);

struct kt_ctf_clock_options {
    size_t size;
    const char *name; /* the default is "default" */
    const char *description;
    uint64_t frequency; /* cycles a second; the default makes them nanoseconds */
    uint64_t precision; /* in cycles */
    int64_t offset_seconds;
    uint64_t offset_cycles; /* the two together are how long after its origin the clock read 0 */
    bool is_unix_time;      /* that origin is 1970 */
};

KT_API kt_error *kt_ctf_writer_add_clock(kt_ctf_writer *writer, const struct kt_ctf_clock_options *options,
                                         const kt_ctf_clock **clock);

struct kt_ctf_stream_type_options {
    size_t size;
    const kt_ctf_clock *clock;                /* the default is the first, or a new one if there is none */
    const struct kt_ctf_field *packet_fields; /* each stream has one value for these, such as cpu_id */
    size_t packet_field_count;
    const struct kt_ctf_field *context; /* each event has these, such as tid */
    size_t context_count;
};

KT_API kt_error *kt_ctf_writer_add_stream_type(kt_ctf_writer *writer,
                                               const struct kt_ctf_stream_type_options *options,
                                               kt_ctf_stream_type **type);

struct kt_ctf_event_type_options {
    size_t size;
    const char *name; /* required */
    const struct kt_ctf_field *fields;
    size_t field_count;
    const struct kt_ctf_field *context;
    size_t context_count;
    const int *log_level; /* as syslog and LTTng number them */
    const char *uri;
};

KT_API kt_error *kt_ctf_stream_type_add_event(kt_ctf_stream_type *stream_type,
                                              const struct kt_ctf_event_type_options *options,
                                              const kt_ctf_event_type **type);

struct kt_ctf_stream_options {
    size_t size;
    const char *name;            /* of its file; the default is stream_TYPE_INSTANCE */
    const uint64_t *instance_id; /* the default is one more than the highest of its type, or 0 */
    const struct kt_ctf_value *packet_values;
    size_t packet_value_count;
    size_t
        packet_size; /* a packet ends with the event that takes it to so many bytes; the default is 256 KiB */
    /* An event may come so many cycles before the latest one. The default is none. */
    int64_t reorder_window;
    size_t reorder_limit; /* the most events held back for that; the default is 65536 */
};

KT_API kt_error *kt_ctf_stream_open(kt_ctf_stream_type *type, const struct kt_ctf_stream_options *options,
                                    kt_ctf_stream **stream);
/*
 * `time` is in cycles of the stream's clock, and not negative. The values are those of the stream type's
 * context, then of the event type's context, then of its fields. After a KT_BAD_USAGE error, the stream is as
 * it was. After a failed write, every call on it fails, and so does finishing.
 */
KT_API kt_error *kt_ctf_stream_append(kt_ctf_stream *stream, const kt_ctf_event_type *type, int64_t time,
                                      const struct kt_ctf_value *values, size_t count);
/* Records that events were lost between the stream's last event and `time`. `count` is -1 if unknown. */
KT_API kt_error *kt_ctf_stream_discard(kt_ctf_stream *stream, int64_t time, int64_t count);
/* Writes all that the stream has been given, held back or not. */
KT_API kt_error *kt_ctf_stream_flush(kt_ctf_stream *stream);

#endif

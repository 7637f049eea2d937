/*
 * What a trace's metadata declares. TSDL and CTF 2's JSON both parse to this, and nothing after them knows
 * which it was. Everything lives in the schema's arena.
 */
#ifndef KT_CTF_METADATA_SCHEMA_H
#define KT_CTF_METADATA_SCHEMA_H

#include "base/arena.h"
#include "base/error.h"
#include "base/text_map.h"
#include "model/source.h"

#define KT_CTF_DEPTH_LIMIT 100
#define KT_CTF_CLASS_LIMIT 1000000
#define KT_CTF_EVENT_LIMIT KT_TYPE_LIMIT
#define KT_CTF_RECORD_LIMIT (64 * KT_MIB)
#define KT_CTF_UUID_SIZE 16
#define KT_CTF_PACKET_MAGIC 0xc1fc1fc1
#define KT_CTF_METADATA_MAGIC 0x75d11d57

/* In the order of the data, and numbered as Babeltrace 1 numbers them. */
enum kt_ctf_scope {
    KT_CTF_PACKET_HEADER,
    KT_CTF_PACKET_CONTEXT,
    KT_CTF_EVENT_HEADER,
    KT_CTF_COMMON_CONTEXT,
    KT_CTF_EVENT_CONTEXT,
    KT_CTF_PAYLOAD,
    KT_CTF_SCOPE_COUNT,
};

enum kt_class_kind {
    KT_CLASS_INTEGER, /* an enumeration is one with labels */
    KT_CLASS_BOOLEAN,
    KT_CLASS_BIT_ARRAY, /* a bit map is one with labels, whose ranges are bit numbers */
    KT_CLASS_REAL,
    KT_CLASS_STRING, /* TSDL's arrays and sequences of characters too */
    KT_CLASS_BLOB,
    KT_CLASS_STRUCT,
    KT_CLASS_ARRAY,
    KT_CLASS_VARIANT,
    KT_CLASS_OPTIONAL,
};

enum kt_ctf_extent {
    KT_CTF_FIXED,      /* `length` bits of a number, bytes of a string or BLOB, or elements of an array */
    KT_CTF_TERMINATED, /* a string up to its NUL, or an integer in LEB128 */
    KT_CTF_LOCATED,    /* the field at `location` gives the length, or chooses the option */
};

enum kt_ctf_encoding { KT_CTF_NO_TEXT, KT_CTF_UTF8, KT_CTF_ASCII, KT_CTF_UTF16, KT_CTF_UTF32 };

enum kt_ctf_role {
    KT_CTF_MAGIC,
    KT_CTF_STREAM_CLASS,
    KT_CTF_STREAM_INSTANCE,
    KT_CTF_PACKET_SIZE,
    KT_CTF_CONTENT_SIZE,
    KT_CTF_END_TIME,
    KT_CTF_DISCARDED,
    KT_CTF_PACKET_NUMBER,
    KT_CTF_EVENT_CLASS,
    KT_CTF_TIME,
    KT_CTF_UUID,
    KT_CTF_ROLE_COUNT,
};

#define KT_CTF_ROLE(role) (1U << (role))

/* A field that another depends on, as the metadata names it. */
struct kt_ctf_location {
    enum kt_ctf_scope origin; /* KT_CTF_SCOPE_COUNT for a relative one */
    unsigned ups;             /* CTF 2: how many structures to leave first */
    const char **names;
    size_t count;
    bool is_bound; /* TSDL: `names[0]` is the very `raw_name` of the member that it means */
};

/* One field. Each use of an alias has its own copy, so every class has one parent. */
struct kt_ctf_class {
    enum kt_class_kind kind;
    enum kt_ctf_extent extent;
    enum kt_ctf_encoding encoding;
    const char *name;     /* of a member or an option, as shown; an option with none has its number */
    const char *raw_name; /* with TSDL's leading underscore */
    uint64_t length;
    uint64_t alignment; /* in bits, with that of its members or element */
    uint8_t base, height;
    bool is_signed, big_endian, reversed_bits;
    bool native_order, is_option; /* for the TSDL parser */
    bool is_hidden;               /* it serves the format only, and Babeltrace does not print it */
    bool holds_target; /* a variant or optional that may leave a later field without its length or selector */
    unsigned roles;
    const char *clock; /* TSDL: the one that it is mapped to */
    const struct kt_label *labels;
    size_t label_count;
    struct kt_ctf_class *members; /* or options, or the one element, or an optional's content */
    size_t member_count;
    const struct kt_label *choices; /* for an option or an optional's content: the selector values for it */
    size_t choice_count;
    const struct kt_ctf_location *location;
    const struct kt_ctf_class *target; /* what that leads to; the first, if it leads through a variant */
    uint32_t line;

    /* Lengths and selectors pass through numbered registers, from 1. */
    uint32_t saves_to, reads_from;
    /* Its place in the decoded form of its parent, which values.h reads. */
    uint32_t offset, size;
};

struct kt_ctf_clock_class {
    const char *name, *description; /* the second may be NULL */
    uint64_t frequency, precision;
    int64_t offset_seconds;
    uint64_t offset_cycles; /* below the frequency */
    bool is_unix_time;
    int64_t offset; /* both offsets in nanoseconds; 0 if they overflow */
};

struct kt_ctf_stream_class {
    uint64_t id;
    uint32_t index, line;
    const struct kt_ctf_clock_class *clock;            /* NULL if its events have no time */
    struct kt_ctf_class *scopes[KT_CTF_EVENT_CONTEXT]; /* NULL where absent; the first is the trace's */
    struct kt_map events;                              /* by id: the index among the schema's */
};

struct kt_ctf_event_class {
    const char *name, *emf_uri; /* either may be NULL */
    uint64_t id, stream_id;
    uint32_t line;
    bool has_log_level, has_stream_id;
    int64_t log_level;
    struct kt_ctf_stream_class *stream;
    struct kt_ctf_class *scopes[KT_CTF_SCOPE_COUNT]; /* NULL where absent; the first four are the stream's */
};

struct kt_ctf_setting {
    const char *name;
    const char *text; /* NULL for a number */
    int64_t number;
};

struct kt_ctf_schema {
    struct kt_arena arena;
    unsigned major;  /* 1 or 2 */
    bool big_endian; /* TSDL's native order */
    bool has_uuid;
    uint8_t uuid[KT_CTF_UUID_SIZE];
    const char *identity; /* CTF 2: namespace, name and UID; NULL if it has no UID */
    struct kt_ctf_class *packet_header;
    KT_VECTOR(struct kt_ctf_setting) environment;
    KT_VECTOR(struct kt_ctf_clock_class *) clocks;
    KT_VECTOR(struct kt_ctf_stream_class *) streams;
    KT_VECTOR(struct kt_ctf_event_class *) events; /* in the order of the source's types */
    KT_VECTOR(const char *) warnings;
    struct kt_map streams_by_id;
    /* Each path of a field has an entry, whose scope is its parent's. It holds the path's register, or 0. */
    struct kt_text_map paths;
    uint32_t register_count;
    size_t class_count;
};

/* Fills a zeroed schema from the bytes of a metadata file of any kind. Free it even after a failure. */
kt_error *kt_ctf_schema_parse(struct kt_ctf_schema *schema, struct kt_span file);
void kt_ctf_schema_free(struct kt_ctf_schema *schema);

/* All of these give NULL for what is absent. */
const struct kt_ctf_setting *kt_ctf_setting(const struct kt_ctf_schema *schema, const char *name);
const char *kt_ctf_setting_text(const struct kt_ctf_schema *schema, const char *name);
const struct kt_ctf_clock_class *kt_ctf_clock_named(const struct kt_ctf_schema *schema, const char *name);
const struct kt_ctf_class *kt_ctf_member(const struct kt_ctf_class *structure, const char *name);

int64_t kt_ctf_setting_number(const struct kt_ctf_schema *schema, const char *name, int64_t otherwise);
/* Its own and those of all that it holds. It may be NULL. */
unsigned kt_ctf_roles_in(const struct kt_ctf_class *class);

/* Without the clock's offset. Any rate but 1 GHz is rounded as Babeltrace rounds it, so that times agree. */
KT_HOT_INLINE uint64_t kt_ctf_nanoseconds(const struct kt_ctf_clock_class *clock, uint64_t cycles)
{
    if (KT_LIKELY(clock->frequency == KT_NS_PER_SECOND))
        return cycles;
    double nanoseconds = 1e9 * (double)cycles / (double)clock->frequency;
    return nanoseconds < 0x1p64 ? (uint64_t)nanoseconds : UINT64_MAX;
}

/* Whether one value of a tag selects both options. */
bool kt_ctf_choices_overlap(const struct kt_ctf_class *a, const struct kt_ctf_class *b);

static inline bool kt_ctf_is_number(const struct kt_ctf_class *class)
{
    return class->kind <= KT_CLASS_REAL;
}

/* Whether its decoded form lies within its parent's. Otherwise that holds a link to it. */
static inline bool kt_ctf_is_inline(const struct kt_ctf_class *class)
{
    return kt_ctf_is_number(class) || (class->extent == KT_CTF_FIXED && class->encoding < KT_CTF_UTF16);
}

#endif

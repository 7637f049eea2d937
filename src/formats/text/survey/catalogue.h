/*
 * What a text file holds: its kinds of event, its CPUs and its chunks. A survey of the whole file finds them,
 * so that the source can list its types and streams when it opens, as any other does.
 */
#ifndef KT_TEXT_SURVEY_CATALOGUE_H
#define KT_TEXT_SURVEY_CATALOGUE_H

#include "formats/text/infer/template.h"
#include "formats/text/parse/line.h"
#include "formats/text/parse/naming.h"
#include "formats/text/record.h"
#include "formats/text/symbols.h"
#include "model/tally.h"

#define KT_TEXT_KIND_LIMIT 16384
#define KT_NOT_LISTED UINT16_MAX

/* The events of one name. */
struct kt_text_kind {
    const char *name, *system;
    uint16_t index;
    uint64_t events;
    enum kt_stored stored;
    struct kt_templates templates;
    bool is_self_named, has_results;
    bool is_counted_only;        /* a pass that only counts needs nothing of it */
    KT_VECTOR(uint64_t) samples; /* where some of its lines start */
};

struct kt_text_stream {
    const char *buffer;
    int32_t cpu;
    int32_t first_pid; /* in a graph with no column for tasks: the one that ran before the first change */
    enum kt_text_clock clock;
    struct kt_stream_tally tally;
};

/* It is kept between runs as it is. */
struct kt_task_notes {
    int32_t pid;
    uint32_t varies; /* its lines give it several names */
    uint64_t events;
    char name[KT_TASK_NAME_SIZE];        /* the last that its lines give */
    char switch_name[KT_TASK_NAME_SIZE]; /* from a switch, if its lines may lack that or cut it short */
};

struct kt_text_chunk {
    uint64_t offset, size;
    uint64_t state_at, state_size; /* in the notes: the state of the graph where the chunk starts */
};

/* It is kept between runs as it is. */
struct kt_text_totals {
    uint64_t skipped;
    uint8_t has_graph, has_tgids, names_vary, ends_unended;
    uint8_t is_unsorted, needs_spool, is_cut, unused;
};

struct kt_text_file {
    struct kt_source *source;
    uint64_t start;  /* past a byte order mark */
    bool bare_calls; /* its header says that it is a function graph */

    struct kt_text_totals totals;
    struct kt_buffer header;
    KT_VECTOR(struct kt_text_chunk) chunks;
    KT_VECTOR(struct kt_task_notes) tasks;
    struct kt_map task_of_pid; /* in a survey: an index into those, plus one */
    int notes;
    pthread_mutex_t spool_lock;
    struct kt_spool *spool; /* all its events in order, if they are far from that in the file */

    /* A survey adds to these, under the source's lock. */
    bool is_learning;
    KT_VECTOR(struct kt_text_kind *) kinds;
    KT_VECTOR(struct kt_text_stream) streams;
    struct kt_map kind_of_name, stream_of_key;
    struct kt_text_symbols symbols;

    atomic_bool misfit_reported;
};

static inline struct kt_text_file *kt_text_of(const struct kt_source *source)
{
    return source->format_data;
}

/* The same in every run, as the stream's index is not until the survey is over. */
static inline uint64_t kt_text_stream_key(struct kt_span buffer, int32_t cpu)
{
    return kt_hash_span((uint32_t)cpu, buffer);
}

/* These give NULL or KT_NOT_LISTED for what the survey did not see. */
kt_error *kt_text_find_kind(struct kt_text_file *text, const struct kt_naming *naming,
                            struct kt_text_kind **kind);
kt_error *kt_text_find_stream(struct kt_text_file *text, const struct kt_text_line *line, uint16_t *stream);

/* For the survey's own thread. Made if it is new, and valid until the next call. NULL if memory ran out. */
struct kt_task_notes *kt_text_task_notes(struct kt_text_file *text, int32_t pid);
/* Whether one name is the other, perhaps cut short by a narrow column. */
bool kt_is_same_name(const char *a, const char *b);

/* After a survey. */
void kt_catalogue_write(struct kt_text_file *text, struct kt_buffer *out);
/* Fills in an empty catalogue, and the source's types, streams and tasks. */
kt_error *kt_catalogue_read(struct kt_text_file *text, struct kt_span written);
kt_error *kt_catalogue_count_all(struct kt_source *source, struct kt_tally *tally);
void kt_catalogue_clear(struct kt_text_file *text);

#endif

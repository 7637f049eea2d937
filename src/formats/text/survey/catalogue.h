/*
 * What a text file holds: its kinds of event, its CPUs, its tasks and its chunks. A survey of the whole file
 * finds them, so that the source can list its types and streams when it opens, as any other does. The survey
 * ends by writing them as bytes, and the open file is always made from those bytes, whether they are fresh or
 * come from the cache.
 */
#ifndef KT_TEXT_SURVEY_CATALOGUE_H
#define KT_TEXT_SURVEY_CATALOGUE_H

#include "base/text_map.h"
#include "formats/text/infer/template.h"
#include "formats/text/parse/naming.h"
#include "formats/text/record.h"
#include "formats/text/symbols.h"
#include "model/survey_cache.h"
#include "model/tally.h"

#define KT_TEXT_KIND_LIMIT 16384
#define KT_NOT_LISTED UINT16_MAX

/* What a survey finds of a kind. It is kept between runs as it is. */
struct kt_kind_traits {
    uint8_t is_self_named, is_perf, is_sample;
    uint8_t has_results, has_arguments, has_callers; /* of a graph's calls */
    /* Some of its lines are not whole, so each one is checked: see whole.h. */
    uint8_t is_checked, needs_template, least_keys;
};

/* The events of one name. */
struct kt_text_kind {
    const char *name, *system;
    uint16_t index;
    uint64_t events;
    enum kt_stored stored;
    struct kt_templates templates;
    struct kt_kind_traits traits;
    KT_VECTOR(uint64_t) samples;       /* where some of its lines start */
    size_t drawn_count;                /* in a survey: the first of those, which were drawn at random */
    struct kt_text_splitter *splitter; /* once its type is loaded */
};

struct kt_text_stream {
    const char *buffer;
    int32_t cpu;
    int32_t first_pid; /* in a graph with no column for tasks: the one that ran before the first change */
    enum kt_text_clock clock;
    struct kt_stream_tally tally;
};

struct kt_text_chunk {
    uint64_t offset, size;
    struct kt_cache_piece state; /* that of the graph where the chunk starts, if there is a graph */
};

/* It is kept between runs as it is. */
struct kt_text_totals {
    uint64_t skipped;      /* lines, with the broken ones */
    uint64_t broken;       /* lines that were events, and cannot be read */
    uint64_t first_broken; /* the number of that line */
    uint32_t cut_width; /* if not 0, lines were cut at this width, so none that is so long can be trusted */
    uint8_t has_graph, has_tgids, has_stacks, names_vary;
    uint8_t ends_unended, is_cut; /* the last line has no newline; it is visibly cut short */
    uint8_t is_unsorted, needs_spool;
    uint8_t unused[4];
};

struct kt_text_file {
    struct kt_source *source;
    uint64_t start;  /* past a byte order mark */
    bool bare_calls; /* its header says that it is a function graph */
    bool is_chrome;  /* it was made from Chrome's JSON */

    struct kt_text_totals totals;
    const char *damage; /* what is said of its broken lines */
    struct kt_buffer header;
    KT_VECTOR(struct kt_text_chunk) chunks;
    struct kt_buffer written;   /* the catalogue's bytes, in which `tasks` lies */
    struct kt_span tasks;       /* see tasks.h */
    struct kt_cache_file cache; /* its pieces are the chunks' states, and its root is `written` */
    struct kt_text_symbols symbols;

    /* A survey adds to these, under the source's lock. */
    bool is_learning;
    KT_VECTOR(struct kt_text_kind *) kinds;
    KT_VECTOR(struct kt_text_stream) streams;
    struct kt_text_map kind_of_name,
        stream_of_name; /* the second gives an index plus one, by CPU and buffer */

    pthread_mutex_t spool_lock, memo_lock;
    struct kt_spool *spool;           /* all its events in order, if they are far from that in the file */
    struct kt_walk_memo *spare_memos; /* a list */
    atomic_bool misfit_reported;
};

static inline struct kt_text_file *kt_text_of(const struct kt_source *source)
{
    return source->format_data;
}

/* These give NULL or KT_NOT_LISTED for what the survey did not see. */
kt_error *kt_text_find_kind(struct kt_text_file *text, const struct kt_naming *naming, bool is_perf,
                            struct kt_text_kind **kind);
kt_error *kt_text_find_stream(struct kt_text_file *text, struct kt_span buffer, int32_t cpu,
                              enum kt_text_clock clock, uint16_t *stream);

/* After a survey. The tasks follow. */
void kt_catalogue_write(struct kt_text_file *text, struct kt_buffer *out);
/* Whether the cache's file has each state that `text->written` lists. */
bool kt_catalogue_has_sound_states(const struct kt_text_file *text);
/* Fills in an empty catalogue from `text->written`, and the source's types, streams and tasks. */
kt_error *kt_catalogue_read(struct kt_text_file *text);
kt_error *kt_catalogue_count_all(struct kt_source *source, struct kt_tally *tally);
void kt_catalogue_clear(struct kt_text_file *text);

#endif

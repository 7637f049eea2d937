/* The kernel's events, for every format that carries them. */
#ifndef KT_FTRACE_FTRACE_H
#define KT_FTRACE_FTRACE_H

#include "formats/ftrace/ring/page_layout.h"
#include "formats/ftrace/symbols.h"
#include "model/event.h"

#define KT_FTRACE_IDS 65536
#define KT_FTRACE_NO_FIELD UINT32_MAX

/* Texts that are large, and fetched from the container only if an event needs them. */
enum kt_ftrace_text {
    KT_FTRACE_KALLSYMS,
    KT_FTRACE_PRINTK_FORMATS,
    KT_FTRACE_BTF,     /* as kt_btf_parse() takes it */
    KT_FTRACE_MODULES, /* /proc/modules */
    KT_FTRACE_TEXT_COUNT,
};

struct kt_ftrace_type {
    struct kt_span text; /* its format file */
    struct kt_span print_format;
    const char *problem; /* why the print format cannot be used */
    atomic_bool problem_reported;
    uint32_t least_size;
    _Atomic(const struct kt_program *) program;
};

/* If set, it gets each page in place of the decoder. `start` is the page's place among the batch's bytes. */
struct kt_pages;
struct kt_page_watcher {
    kt_error *(*watch)(const struct kt_pages *pages, size_t start, struct kt_span bytes, void *data);
    void *data;
};

struct kt_dropped {
    const char *buffer;
    uint64_t cpu, count;
};

struct kt_ftrace {
    struct kt_source *source;
    bool big_endian;
    unsigned long_size;
    unsigned release;   /* a KT_VERSION_NUMBER(), or 0. Only for what the data itself cannot tell. */
    uint32_t page_size; /* by header_page; 0 if that does not say */
    kt_error *(*fetch)(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text);
    bool has_text[KT_FTRACE_TEXT_COUNT]; /* fetch() is asked for the BTF and the modules only if this says so
                                          */
    /* Optional: a string that the printk formats do not list, or NULL. It lasts as long as the source. */
    const char *(*read_string)(struct kt_source *source, uint64_t address);
    bool is_dump;               /* its tables are the whole kernel's, and no recorder chose them */
    const char *last_boot;      /* see last_boot.h; NULL unless its events are an earlier boot's */
    struct kt_buffer constants; /* see constants.h; each line follows a newline */
    struct kt_page_watcher page_watcher;

    /* Offsets in the header that every event starts with. */
    uint32_t type_at, pid_at, flags_at, preempt_at, lazy_at, migrate_at, common_size;
    uint8_t lazy_column_bits; /* of the flags, in kernels that give lazy preemption a column */

    KT_VECTOR(struct kt_dropped) dropped;
    KT_VECTOR(kt_type) types;
    /* By event id: the type's index plus one, and, once it is loaded, its least size << 16 | its index. */
    uint16_t *type_of_id;
    _Atomic uint32_t *ready_of_id;

    /* These load while a print format is compiled under the source's lock, so they have their own. */
    pthread_mutex_t text_lock;
    atomic_bool loaded[KT_FTRACE_TEXT_COUNT];
    struct kt_buffer texts[KT_FTRACE_TEXT_COUNT];
    struct kt_buffer given_symbols; /* of --kallsyms */
    struct kt_symbols symbols;
    struct kt_map strings; /* by address */
    struct kt_btf *btf;
    struct kt_arena argument_fields;
};

static inline struct kt_ftrace *kt_ftrace_of(const struct kt_source *source)
{
    return source->dialect_data;
}

static inline struct kt_page_layout kt_ftrace_layout(const struct kt_ftrace *ftrace)
{
    return (struct kt_page_layout){ftrace->big_endian, ftrace->long_size};
}

/* That of the source's formats, if it was given any; else the commonest. */
static inline struct kt_page_layout kt_lender_layout(const struct kt_source *source)
{
    return source->formats ? kt_ftrace_layout(kt_ftrace_of(source->formats))
                           : (struct kt_page_layout){false, 8};
}

/* The stand-in, if no format has this id. */
static inline const kt_type *kt_ftrace_type_of(const struct kt_ftrace *ftrace, uint16_t id)
{
    return &ftrace->types
                .items[ftrace->type_of_id[id] ? ftrace->type_of_id[id] - 1U : ftrace->types.count - 1];
}

/* A container calls these in order: create, the ones that give metadata, finish, and in the end free. */
kt_error *kt_ftrace_create(struct kt_source *source, bool big_endian, unsigned long_size);
void kt_ftrace_set_page_header(struct kt_ftrace *ftrace, struct kt_span text);
/* `text` must outlive the source. */
kt_error *kt_ftrace_add_format(struct kt_ftrace *ftrace, const char *system, struct kt_span text);
kt_error *kt_ftrace_add_task_names(struct kt_ftrace *ftrace, struct kt_span text);
kt_error *kt_ftrace_finish(struct kt_ftrace *ftrace);
/* All of those but free, for a source that takes its metadata from `source->formats`. */
kt_error *kt_ftrace_borrow(struct kt_source *source, bool big_endian, unsigned long_size);
/* The same after create, for a source that has something of its own to set first. */
kt_error *kt_ftrace_finish_borrowing(struct kt_ftrace *ftrace);
void kt_ftrace_free(struct kt_ftrace *ftrace);

/* status_files.c */
bool kt_ftrace_clock_counts_ticks(struct kt_span clock);
/* The name in brackets in the text of trace_clock. Its data is NULL if there is none. */
struct kt_span kt_ftrace_chosen_clock(struct kt_span text);
/* The number after `key` in the text of a CPU's stats file. */
uint64_t kt_ftrace_statistic(struct kt_span text, const char *key, uint64_t otherwise);
/* Pages mark only the events that were overwritten. Those that found the buffer full show only in that text.
 */
uint64_t kt_ftrace_dropped_in(struct kt_span text);
void kt_ftrace_note_dropped(struct kt_source *source, const char *buffer, uint64_t cpu, uint64_t count);

/* tables.c */
/* Fills the empty `text` as the events need it, which --kallsyms and `last_boot` affect. Hold `text_lock`. */
kt_error *kt_ftrace_fetch(struct kt_ftrace *ftrace, enum kt_ftrace_text which, struct kt_buffer *text);
/* The same, with the addresses of the boot that saved it. */
kt_error *kt_ftrace_fetch_as_saved(struct kt_ftrace *ftrace, enum kt_ftrace_text which,
                                   struct kt_buffer *text);
const struct kt_symbols *kt_ftrace_symbols(struct kt_ftrace *ftrace);
/* NULL if the trace has none. */
struct kt_btf *kt_ftrace_btf(struct kt_ftrace *ftrace);
/* A string in kernel memory, if the printk formats list it; else NULL. */
const char *kt_ftrace_string_at(struct kt_ftrace *ftrace, uint64_t address);
/* Appends a line as the file printk_formats has them. */
void kt_ftrace_put_printk_format(struct kt_buffer *out, uint64_t address, const char *text);

#endif

/* Names for the addresses in a perf.data. All that they need is loaded when the first is asked for. */
#ifndef KT_PERF_SYMBOLS_H
#define KT_PERF_SYMBOLS_H

#include "formats/perf/reader.h"
#include "symbols/binary.h"

/* The kernel's image or a module, as it lay in memory. */
struct kt_perf_kernel_part {
    uint64_t start, size;
    const char *name; /* a module's, as kallsyms has it; for the image, the symbol at `start` */
};

/* What a mapping's first address is, to the symbols that simpleperf saved. */
enum kt_saved_origin { KT_ITS_FILE_OFFSET, KT_ZERO, KT_ITSELF };

struct kt_perf_symbols {
    pthread_mutex_t lock;
    struct kt_arena arena;
    struct kt_buffer given_kallsyms;

    atomic_bool has_mappings;
    struct kt_binaries *binaries;
    struct kt_mappings mappings;
    struct kt_perf_kernel_part image;
    struct kt_span kernel_build_id;
    KT_VECTOR(struct kt_perf_kernel_part) modules;
    /* Lines of kallsyms for code made at run time and for what simpleperf saved, and for where each ends. */
    struct kt_buffer more_kallsyms, symbol_ends;

    /* The user-space call chains that the kernel deferred: by cookie, each a place in `chains`. */
    atomic_bool has_deferred;
    KT_VECTOR(struct kt_perf_deferred) deferred;
    struct kt_buffer chains;
};

/* user_symbols.c */
kt_error *kt_perf_symbols_create(struct kt_perf *perf);
void kt_perf_symbols_free(struct kt_perf_symbols *symbols);
/* A failure is a notice, and leaves none. Any thread may call. */
const struct kt_mappings *kt_perf_mappings(struct kt_perf *perf);

/* simpleperf.c. Hands over the symbols that it saved. `saved` gets each such binary's kt_saved_origin. */
kt_error *kt_perf_add_saved_symbols(struct kt_perf *perf, struct kt_map *saved);

/* kernel_symbols.c. `module` ends the line. */
void kt_perf_add_kernel_symbol(struct kt_perf_symbols *symbols, uint64_t address, uint64_t size,
                               struct kt_span name, const char *module);
/* The ftrace dialect's fetch(). */
kt_error *kt_perf_fetch_text(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text);

/* stacks.c. Appends the context of a sample in `bytes`, and gives its place there. */
kt_error *kt_perf_add_context(struct kt_perf *perf, const struct kt_perf_origin *origin, size_t sample_at,
                              const struct kt_perf_tail *tail, struct kt_scratch *scratch,
                              struct kt_buffer *bytes, size_t *context_at);

#endif

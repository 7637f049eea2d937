/* One walk over a journal's frames, which gathers its metadata and says where its pages are. */
#ifndef KT_JOURNAL_CONTENTS_H
#define KT_JOURNAL_CONTENTS_H

#include "formats/ftrace/ftrace.h"
#include "formats/journal/frame.h"
#include "formats/journal/log_folder.h"
#include "formats/tracedat/writer/writer.h"
#include "model/scope.h"
#include "model/tasks.h"

struct kt_journal_buffer {
    const char *name, *clock; /* NULL if the journal does not describe it */
    const char *last_boot;    /* the text of its last_boot_info, or NULL */
    uint32_t page_size;
    struct kt_scope scope;
};

struct kt_journal_contents {
    const char *host, *kernel, *machine, *recorder;
    bool big_endian, is_logged;
    unsigned long_size;
    uint32_t cpu_count;
    struct kt_log_place place;
    struct kt_journal_buffer buffers[KT_JOURNAL_BUFFER_LIMIT];

    struct kt_span header_page, header_event;
    KT_VECTOR(struct kt_dat_format_file) formats;
    struct kt_task_names names;    /* their times lack the offset of a log */
    struct kt_buffer constants;    /* as in formats/ftrace/constants.h */
    struct kt_buffer user_symbols; /* lines to go after the kernel's symbols */
    /* These are left in the file. One with an offset of 0 is absent. */
    struct kt_frame texts[KT_FTRACE_TEXT_COUNT];
    KT_VECTOR(struct kt_frame) statistics, reports;

    bool has_end;
    uint64_t whole_until;  /* the end of the last whole frame */
    uint64_t synced_until; /* what lies before this was on the disk when a later flush was written */
    struct kt_arena arena;
};

struct kt_journal_visitor {
    /* The frame's buffer has been described. Its payload has not been checked. */
    kt_error *(*pages)(const struct kt_frame *frame, void *data);
    /* Frames are missing at `offset`, and any CPU's pages may have been among them. */
    kt_error *(*hole)(uint64_t offset, uint64_t size, void *data);
    /* Something other than pages could not be read. It takes the error. */
    kt_error *(*damage)(uint64_t offset, kt_error *error, void *data);
    void *data;
};

bool kt_journal_probe(struct kt_span start);
/* Free the contents after an error too. With no visitor, all that cannot be read is passed over. */
kt_error *kt_journal_walk(const struct kt_input *input, const struct kt_journal_visitor *visitor,
                          struct kt_journal_contents *contents);
void kt_journal_contents_free(struct kt_journal_contents *contents);

/* Whether a fault there may be just a write that a crash or a power cut left unfinished. */
static inline bool kt_journal_may_be_torn(const struct kt_journal_contents *contents, uint64_t offset)
{
    return contents->is_logged && !contents->has_end && offset >= contents->synced_until;
}

#endif

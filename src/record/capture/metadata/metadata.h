/*
 * What it takes to decode the pages: formats, symbols, types and tasks. Reading all of that from the kernel
 * costs more than most recordings do, so only what the events need is fetched, and each part is written once.
 */
#ifndef KT_RECORD_CAPTURE_METADATA_METADATA_H
#define KT_RECORD_CAPTURE_METADATA_METADATA_H

#include "base/map.h"
#include "formats/ftrace/ftrace.h"
#include "formats/journal/frame.h"
#include "record/capture/metadata/constants.h"
#include "record/capture/metadata/symbols.h"
#include "record/capture/metadata/task_table.h"
#include "record/capture/survey.h"
#include "record/kernel/session.h"

struct kt_kernel_format {
    const char *system, *name;
    uint16_t id;
    struct kt_span text;
    enum kt_symbol_need need;
    bool has_constants; /* they have been learned */
};

struct kt_saved_name {
    int32_t pid;
    bool is_written;
    int64_t seen; /* when the kernel last listed it, by kt_steady_time() */
    char text[KT_TASK_NAME_SIZE];
};

struct kt_metadata {
    struct kt_session *session;
    unsigned long_size;
    struct kt_buffer header_page, header_event, printk_formats, text;
    struct kt_packer packer;

    KT_VECTOR(struct kt_kernel_format) formats;
    struct kt_map format_of_id;
    struct kt_capture_survey survey;
    enum kt_symbol_need need; /* of the events that have occurred */
    struct kt_kernel_symbols symbols;
    struct kt_kernel_constants constants;
    bool has_fetched_btf;
    struct kt_packer btf;          /* its frame is empty if there is nothing to write */
    struct kt_buffer user_symbols; /* more lines for the table of symbols, which come as the stacks do */

    KT_VECTOR(struct kt_saved_name) names;
    struct kt_map name_of_pid;
    struct kt_task_table tasks;

    /* What has been written. */
    size_t formats_written, constants_written;
    enum kt_symbol_need symbols_written;
    size_t user_symbols_written;
    bool has_written_start, has_written_printk, has_written_btf;
};

/* Takes a packer's frame, to number it and append it. */
typedef kt_error *kt_frame_sink(struct kt_buffer *frame, void *data);

/* Starts with ftrace's own formats and those of the events enabled. Free it after an error too. */
kt_error *kt_metadata_init(struct kt_metadata *metadata, struct kt_session *session);
void kt_metadata_free(struct kt_metadata *metadata);

/* That of an event which is enabled or has occurred, or of one of ftrace's own. NULL if there is none. */
const struct kt_kernel_format *kt_metadata_format(const struct kt_metadata *metadata, const char *system,
                                                  const char *name);
/* Before tracing is on: fetches the symbols that the events enabled may need, and markers too if it
 * `expects_markers`. */
kt_error *kt_metadata_prepare(struct kt_metadata *metadata, bool expects_markers);
/* Likewise their constants and BTF, for events that are used as they come. */
kt_error *kt_metadata_prepare_types(struct kt_metadata *metadata);
/* Fetches the task names, and any format that the events surveyed since the last call need. It costs little.
 */
kt_error *kt_metadata_refresh(struct kt_metadata *metadata);
/* Fetches what the events need and was not prepared, and more if it `checks_modules` and one is new. */
kt_error *kt_metadata_complete(struct kt_metadata *metadata, bool checks_modules);
kt_error *kt_metadata_fetch_everything(struct kt_metadata *metadata);

kt_error *kt_metadata_write_frame(struct kt_metadata *metadata, struct kt_frame_label label,
                                  struct kt_span payload, kt_frame_sink *sink, void *data);
/* Writes what is new. */
kt_error *kt_metadata_write(struct kt_metadata *metadata, kt_frame_sink *sink, void *data);
/* For a new journal: all counts as new again, but for the names not seen since then, which are dropped. */
kt_error *kt_metadata_restart(struct kt_metadata *metadata, int64_t since);

#endif

/*
 * The kernel's symbols. Reading them takes a tenth of a second of CPU time, or seconds on a small machine, so
 * it is done before tracing is switched on if they may be needed, and otherwise after it is off. They are
 * packed at the same time, and written only once an event that needs them has occurred. A zeroed struct has
 * none.
 */
#ifndef KT_RECORD_CAPTURE_METADATA_SYMBOLS_H
#define KT_RECORD_CAPTURE_METADATA_SYMBOLS_H

#include "base/map.h"
#include "formats/journal/frame.h"
#include "record/control.h"

enum kt_symbol_need { KT_NO_SYMBOLS, KT_MARKER_SYMBOL, KT_ALL_SYMBOLS };

struct kt_kernel_symbols {
    enum kt_symbol_need fetched;
    struct kt_buffer text;
    struct kt_packer
        frames[KT_ALL_SYMBOLS + 1]; /* for each need; a frame is empty if there is nothing to write */
    struct kt_buffer modules; /* a line for each that was loaded when they were read: name and address */
};

/* For an event with this format. Kernel code writes markers too, but only to the main buffer. */
enum kt_symbol_need kt_symbol_need_of(const char *system, const char *name, struct kt_span format,
                                      bool has_main_buffer);

/* Reads them afresh. If the kernel withholds them, that is a warning. */
kt_error *kt_kernel_symbols_fetch(struct kt_kernel_symbols *symbols, enum kt_symbol_need need,
                                  const struct kt_control *control);
/* Whether a module has been loaded since all were read. */
bool kt_kernel_symbols_lack_module(const struct kt_kernel_symbols *symbols);
void kt_kernel_symbols_free(struct kt_kernel_symbols *symbols);

#endif

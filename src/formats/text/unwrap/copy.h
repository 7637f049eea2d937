/* The copy that undoes one wrapping, and the functions that make one. */
#ifndef KT_TEXT_UNWRAP_COPY_H
#define KT_TEXT_UNWRAP_COPY_H

#include "formats/text/parse/line.h"
#include "model/source.h"

#define KT_COPY_PIECE (256 * KT_KIB)

struct kt_copy {
    struct kt_source *source;
    struct kt_span start; /* the input's first KT_INPUT_START_SIZE bytes */
    struct kt_span lines; /* some hundred whole ones, from the first that looks like a trace's */

    struct kt_span rest;  /* read, and not yet used */
    struct kt_buffer out; /* made, and not yet written */
    kt_error *error;      /* the first; it ends the reading */
    bool is_made;         /* it is to replace the input; reading sets this */
    bool is_chrome;
    bool lost_spaces; /* an earlier wrapping did, at places that cannot be told */

    struct kt_buffer in;
    uint64_t offset, size; /* read and written so far */
    int fd;
    bool lacks_newline;
};

/* Adds to `rest`, which moves. False at the end, where it stays as it was. */
bool kt_copy_read(struct kt_copy *copy);
/* The next line, without its end, and with slack after it. It lasts until the next call. */
bool kt_copy_read_line(struct kt_copy *copy, struct kt_span *line);
void kt_copy_put_line(struct kt_copy *copy, struct kt_span line);
/* Reading does this too. */
void kt_copy_flush(struct kt_copy *copy);
/* Starts again, with nothing read or written. */
void kt_copy_rewind(struct kt_copy *copy);
void kt_copy_fail(struct kt_copy *copy, kt_error *error);

/* Each of these reads nothing, unless it finds its wrapping. */
typedef void kt_undo(struct kt_copy *copy);

/* encodings.c */
kt_undo kt_undo_wide_text, kt_undo_returns, kt_undo_quoted_printable, kt_undo_hard_spaces;
bool kt_is_encoded(struct kt_span start);
/* android.c */
kt_undo kt_undo_atrace, kt_undo_page;
bool kt_is_atrace_or_page(struct kt_span start);
/* chrome.c */
kt_undo kt_undo_chrome;
bool kt_is_chrome(struct kt_span start);
/* margins.c */
kt_undo kt_undo_colours, kt_undo_file_names, kt_undo_line_numbers, kt_undo_trailing_spaces, kt_undo_tabs;
/* folding.c and indentation.c */
kt_undo kt_undo_folding, kt_undo_lost_indentation;

#endif

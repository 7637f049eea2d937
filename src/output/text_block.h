/* A block of rows as lines in the style of trace-cmd or of the kernel. Every event of such a report passes
 * here. */
#ifndef KT_OUTPUT_TEXT_BLOCK_H
#define KT_OUTPUT_TEXT_BLOCK_H

#include "engine/scan/scan.h"
#include "output/lines/lines.h"

/* `exit` is room for the line's. */
KT_HOT_INLINE void kt_row_line(const struct kt_row *row, struct kt_scratch *scratch, struct kt_line *line,
                               kt_event *exit)
{
    kt_row_event(row, scratch, &line->event);
    line->exit = NULL;
    line->line_state = NULL;
    line->closes_leaf = row->flags & KT_ROW_LEAF_END;
    line->starts_stream = (line->event.ref & (kt_ref(1, 0, 0) - 1)) == 0;
    if (row->flags & KT_ROW_LEAF) {
        kt_row_exit(row, scratch, exit);
        line->exit = exit;
    }
}

/* `notes` has one for each row, or is NULL where kt_printer_needs_line_states() says so. */
void kt_put_text_block(const struct kt_printer *printer, const struct kt_block *block,
                       const struct kt_line_state *line_states, struct kt_scratch *scratch,
                       struct kt_buffer *out);

#endif

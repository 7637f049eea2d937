/* The files or folders that one conversion makes: their names, and their drafts until all are done. */
#ifndef KT_OUTPUT_PIECES_H
#define KT_OUTPUT_PIECES_H

#include "base/io/draft.h"
#include "output/convert.h"

struct kt_pieces {
    kt_trace *trace;
    const struct kt_conversion *conversion;
    KT_VECTOR(struct kt_draft) drafts;
};

/* The draft stays where it is until the next is begun. */
kt_error *kt_pieces_begin(struct kt_pieces *pieces, struct kt_draft **draft);
kt_error *kt_pieces_publish(struct kt_pieces *pieces);
/* Removes what was not published. */
void kt_pieces_free(struct kt_pieces *pieces);

static inline bool kt_conversion_splits(const struct kt_conversion *conversion)
{
    return conversion->piece_size || conversion->piece_duration;
}

/* An error if writing there would change one of the trace's inputs. */
kt_error *kt_check_output_path(const kt_trace *trace, const char *path);
/* A result is no more readable than any of its inputs. */
struct kt_rights kt_rights_for(const kt_trace *trace);

#endif

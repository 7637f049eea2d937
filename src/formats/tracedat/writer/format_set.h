/* The event formats of one result. Inputs from different boots number their events differently. */
#ifndef KT_TRACEDAT_WRITER_FORMAT_SET_H
#define KT_TRACEDAT_WRITER_FORMAT_SET_H

#include "base/text_map.h"
#include "formats/ftrace/ftrace.h"
#include "formats/tracedat/writer/writer.h"

/* A zeroed struct is empty. */
struct kt_dat_format_set {
    KT_VECTOR(struct kt_dat_format_file) files;
    struct kt_map ids;          /* those taken */
    struct kt_text_map by_text; /* without its id: that id, plus one */
    struct kt_arena arena;
};

/* Gives the id that the type has in the result: its own, unless another has that or it is there already. */
kt_error *kt_dat_format_set_add(struct kt_dat_format_set *set, const kt_type *type, uint16_t *id);
/* The same for a format that is no input's. `*id` comes as the one in its text, which must outlive the set.
 */
kt_error *kt_dat_format_set_add_file(struct kt_dat_format_set *set, struct kt_dat_format_file file,
                                     const char *name, uint16_t *id);
/* Sorts the files by system. */
void kt_dat_format_set_list(struct kt_dat_format_set *set, struct kt_dat_metadata *metadata);
void kt_dat_format_set_free(struct kt_dat_format_set *set);

#endif

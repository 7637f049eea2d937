/* Stacks as folded lines, and as a flame graph. A table's first column holds the frames, with ';' between. */
#ifndef KT_OUTPUT_TABLES_FLAME_H
#define KT_OUTPUT_TABLES_FLAME_H

#include "base/buffer.h"
#include "output/tables/table.h"

/* `weight` is the column that gives each stack's own part. */
void kt_put_folded(struct kt_buffer *out, const struct kt_table *stacks, size_t weight);
/* An SVG file with no script. */
void kt_put_flame_graph(struct kt_buffer *out, const struct kt_table *stacks, size_t weight,
                        const char *title);

#endif

/* The analyses' tables as Arrow schemas and batches. */
#ifndef KT_API_ARROW_TABLES_H
#define KT_API_ARROW_TABLES_H

#include "api/arrow/shape.h"
#include "output/tables/table.h"

/* `names` chooses among the columns and ends with NULL, or is NULL for all. */
kt_error *kt_arrow_table_shape(struct kt_arrow_shape *shape, struct kt_arena *arena,
                               const struct kt_column *columns, size_t count, const char *const *names);
/* For a shape that was made of its columns. With no rows, the batch is left as it is. */
kt_error *kt_arrow_export_rows(const struct kt_table *table, const struct kt_arrow_shape *shape,
                               struct ArrowArray *batch);

#endif

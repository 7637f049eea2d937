/* Cells, packed into bytes that go to a scratch file once there are many. */
#ifndef KT_ANALYSIS_SQL_STORE_H
#define KT_ANALYSIS_SQL_STORE_H

#include "base/writer.h"
#include "output/tables/table.h"

/* A zeroed struct is empty. Once nothing more is added, any number of threads may read it. */
struct kt_sql_store {
    struct kt_buffer newest; /* what is not in the file */
    int fd;
    bool has_file;
    uint64_t file_size;
};

static inline uint64_t kt_sql_store_size(const struct kt_sql_store *store)
{
    return store->file_size + store->newest.size;
}

/* Call it after writing to `newest`. */
kt_error *kt_sql_store_settle(struct kt_sql_store *store);
/* Appends these bytes of the store to `to`. */
kt_error *kt_sql_store_read(const struct kt_sql_store *store, uint64_t offset, size_t size,
                            struct kt_buffer *to);
void kt_sql_store_free(struct kt_sql_store *store);

/* Cells that are alike give the same bytes. */
KT_HOT_INLINE void kt_pack_cell(struct kt_buffer *out, const struct kt_cell *cell)
{
    size_t size = kt_cell_has_text(cell) ? cell->text.size : 0;
    char *at = kt_buffer_reserve(out, 1 + KT_VARINT_MAX + size);
    if (!at)
        return;
    *at++ = (char)cell->kind;
    if (cell->kind)
        at = kt_write_varint(at, kt_cell_has_text(cell) ? size : cell->u);
    kt_buffer_commit(out, size ? mempcpy(at, cell->text.data, size) : at);
}

/* Returns what follows the cell. Its text stays where it is. */
KT_HOT_INLINE const char *kt_unpack_cell(const char *at, struct kt_cell *cell)
{
    uint64_t number = 0;
    cell->kind = (kt_kind)*at++;
    for (unsigned shift = 0, byte = cell->kind ? 0x80 : 0; byte & 0x80; shift += 7)
        number |= (uint64_t)((byte = (uint8_t)*at++) & 0x7f) << shift;
    if (!kt_cell_has_text(cell)) {
        cell->u = number;
        return at;
    }
    cell->text = (struct kt_span){at, (size_t)number};
    return at + number;
}

#endif

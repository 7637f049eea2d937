#include "analysis/sql/store.h"

#include "base/io/file.h"

#include <unistd.h>

#define HELD_BYTES (8 * KT_MIB)

kt_error *kt_sql_store_settle(struct kt_sql_store *store)
{
    KT_NEED(!store->newest.failed);
    if (store->newest.size < HELD_BYTES)
        return NULL;
    KT_TRY(store->has_file ? NULL : kt_scratch_file(&store->fd));
    store->has_file = true;
    if (!kt_write_at(store->fd, store->file_size, store->newest.data, store->newest.size))
        return kt_fail_errno("cannot keep a query's rows in %s, which TMPDIR can change",
                             kt_scratch_folder());
    store->file_size += store->newest.size;
    store->newest.size = 0;
    return NULL;
}

kt_error *kt_sql_store_read(const struct kt_sql_store *store, uint64_t offset, size_t size,
                            struct kt_buffer *to)
{
    size_t in_file = offset < store->file_size ? (size_t)KT_MIN(size, store->file_size - offset) : 0;
    char *at = kt_buffer_reserve(to, size);
    KT_NEED(at);
    if (in_file && !kt_read_exactly(store->fd, offset, at, in_file))
        return kt_fail_errno("cannot read a query's rows back from %s", kt_scratch_folder());
    if (in_file < size)
        memcpy(at + in_file, store->newest.data + (offset + in_file - store->file_size), size - in_file);
    to->size += size;
    return NULL;
}

void kt_sql_store_free(struct kt_sql_store *store)
{
    if (store->has_file)
        close(store->fd);
    kt_buffer_free(&store->newest);
    *store = (struct kt_sql_store){0};
}

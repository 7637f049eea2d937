/*
 * A small record for each pid. Pids come in runs, so neighbours share a page, and a million tasks cost little
 * more than their records. A zeroed struct is empty. Every call on one table gives the same `size`.
 */
#ifndef KT_BASE_PID_TABLE_H
#define KT_BASE_PID_TABLE_H

#include "base/arena.h"
#include "base/map.h"

#define KT_PIDS_PER_PAGE 16

struct kt_pid_table {
    struct kt_map pages;
    struct kt_arena arena;
};

void *kt_pid_table_add(struct kt_pid_table *table, int32_t pid, size_t size);
void kt_pid_table_free(struct kt_pid_table *table);

/* NULL, or a record that is still zeroed, if the pid has none. */
KT_HOT_INLINE void *kt_pid_table_find(const struct kt_pid_table *table, int32_t pid, size_t size)
{
    char *page = kt_map_pointer(&table->pages, (uint32_t)pid / KT_PIDS_PER_PAGE);
    return page ? page + (uint32_t)pid % KT_PIDS_PER_PAGE * size : NULL;
}

/* Zeroed if it is new, and it stays where it is. NULL if memory ran out. */
KT_HOT_INLINE void *kt_pid_table_at(struct kt_pid_table *table, int32_t pid, size_t size)
{
    return kt_pid_table_find(table, pid, size) ?: kt_pid_table_add(table, pid, size);
}

#endif

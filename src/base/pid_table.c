#include "base/pid_table.h"

void *kt_pid_table_add(struct kt_pid_table *table, int32_t pid, size_t size)
{
    struct kt_map_slot *slot = kt_map_insert(&table->pages, (uint32_t)pid / KT_PIDS_PER_PAGE);
    if (slot)
        slot->pointer = kt_arena_alloc(&table->arena, KT_PIDS_PER_PAGE, size);
    return kt_pid_table_find(table, pid, size);
}

void kt_pid_table_free(struct kt_pid_table *table)
{
    kt_map_free(&table->pages);
    kt_arena_free(&table->arena);
}

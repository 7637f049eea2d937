/*
 * Says where in a file each range of addresses lies: an ELF dump's segments, or a flattened dump's pieces.
 * Where ranges overlap, the one that lies later in the file counts. A zeroed struct is empty.
 */
#ifndef KT_VMCORE_DUMP_RANGES_H
#define KT_VMCORE_DUMP_RANGES_H

#include "base/error.h"

struct kt_range_in_file {
    uint64_t start, end, position;
    uint64_t reach; /* the highest end up to this range, once they are sorted */
};

struct kt_ranges {
    KT_VECTOR(struct kt_range_in_file) list;
};

/* An empty or impossible range is left out. */
kt_error *kt_ranges_add(struct kt_ranges *ranges, uint64_t start, uint64_t size, uint64_t position);
/* After the last is added. */
void kt_ranges_sort(struct kt_ranges *ranges);
/* False if no range has the address. Either way, `*size` is cut to as far as the answer holds. */
bool kt_ranges_find(const struct kt_ranges *ranges, uint64_t address, uint64_t *position, uint64_t *size);

#endif

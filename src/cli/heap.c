#include "cli/heap.h"

#include "base/pool.h"
#include "base/util.h"

#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define SCAN_HEAP (64 * KT_MIB)
#define HUGE_PAGE (2 * KT_MIB)
/* A larger block has a mapping of its own, so that it can grow without being copied. */
#define LARGEST_HEAP_BLOCK (4 * KT_MIB)
#define USUAL_MAPPING_LIMIT 65536
/* More would queue for one heap's lock, which is held while a block that grows has its new pages faulted in.
 */
#define THREADS_FOR_ONE_HEAP 4

void share_one_heap(void)
{
#ifdef __GLIBC__
    mallopt(M_ARENA_MAX, 1);
#endif
}

void prepare_heap_for_scans(unsigned threads)
{
    threads = threads ?: kt_core_count();
#ifdef __GLIBC__
    /* Each further heap reserves 64 MiB of address space. */
    struct rlimit space;
    if (threads > THREADS_FOR_ONE_HEAP && getrlimit(RLIMIT_AS, &space) == 0 &&
        space.rlim_cur == RLIM_INFINITY)
        mallopt(M_ARENA_MAX, (int)threads);
    mallopt(M_MMAP_THRESHOLD, LARGEST_HEAP_BLOCK);
    mallopt(M_TRIM_THRESHOLD, 2 * SCAN_HEAP);
    /*
     * A scan streams through some tens of MiB, and in small pages spends a tenth of its time on faults and
     * the TLB. One block, taken from the heap and given back, leaves the advice on what comes next. Nothing
     * is touched.
     */
    mallopt(M_MMAP_MAX, 0);
    char *block = malloc(SCAN_HEAP);
    mallopt(M_MMAP_MAX, USUAL_MAPPING_LIMIT);
    if (block)
        madvise(block + -(uintptr_t)block % HUGE_PAGE, SCAN_HEAP - HUGE_PAGE, MADV_HUGEPAGE);
    free(block);
#endif
}

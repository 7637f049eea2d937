/* How the command has the C library allocate. The library leaves that to the program that it is part of. */
#ifndef KT_CLI_HEAP_H
#define KT_CLI_HEAP_H

/* We allocate seldom, and a heap for each thread would keep the most that each ever held. */
void share_one_heap(void);
/* A scan streams through some tens of MiB, and in small pages spends a tenth of its time on faults and the
 * TLB. */
void use_huge_pages(void);

#endif

/* How the command has the C library allocate. The library leaves that to the program that it is part of. */
#ifndef KT_CLI_HEAP_H
#define KT_CLI_HEAP_H

/* A heap for each thread would keep the most that each ever held, and a few threads seldom meet in one. */
void share_one_heap(void);
/* Call it before any thread starts. `threads` is 0 for one on each core. */
void prepare_heap_for_scans(unsigned threads);

#endif

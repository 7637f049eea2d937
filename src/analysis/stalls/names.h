/* What locks, devices and system calls are called in answers, and what names tell. */
#ifndef KT_ANALYSIS_STALLS_NAMES_H
#define KT_ANALYSIS_STALLS_NAMES_H

#include "timeline/timeline.h"

#define KT_SECTOR_SIZE 512

/* These are returned by value, so that `kt_waited_lock(...).text` can be an argument. */
struct kt_lock_text {
    char text[96];
};

/* As in "rt_mutex". */
const char *kt_lock_kind(uint32_t flags);
/* Its symbol, or else its address. */
struct kt_lock_text kt_lock_address(const struct kt_machine *machine, uint64_t address);
/* As in "mmap_lock", "i_rwsem 0xffff8bc3847824b8" or "futex 0x4c0400". Empty if the wait is for no lock. */
struct kt_lock_text kt_waited_lock(const struct kt_wait *wait);
struct kt_lock_text kt_contended_lock(const struct kt_lock_wait *lock);
/* As the kernel prints it: "8,0". */
struct kt_lock_text kt_device_text(uint64_t device);

/* `label` and `number` are as in a struct kt_syscall. */
void kt_put_syscall(struct kt_buffer *out, const struct kt_machine *machine, const char *label,
                    int32_t number);
/* The innermost of a program's frames that is its own, and not the C library's way into the kernel; or NULL.
 */
const struct kt_function *kt_user_function(const struct kt_stack *stack);
/* By its name: a thread of the kernel or of a tracer, which waits and is kept waiting as a matter of course.
 */
bool kt_is_background_task(const char *comm);

#endif

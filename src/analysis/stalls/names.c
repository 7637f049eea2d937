#include "analysis/stalls/names.h"

#include "timeline/spans/syscall_names.h"

#include <inttypes.h>
#include <stdio.h>

#define MINOR_BITS 20

static const char wrappers[] =
    "syscall nanosleep clock_nanosleep usleep sleep read write pread pread64 pwrite pwrite64 readv writev poll ppoll select pselect "
    "epoll_wait epoll_pwait recv recvfrom recvmsg send sendto sendmsg accept accept4 connect fsync fdatasync ioctl mmap mmap64 munmap "
    "open open64 openat close wait4 waitpid futex_wait lll_mutex_lock_optimized";

const char *kt_lock_kind(uint32_t flags)
{
    if (flags & (KT_LOCK_MUTEX | KT_LOCK_REAL_TIME))
        return flags & KT_LOCK_MUTEX ? "mutex" : "rt_mutex";
    if (flags & (KT_LOCK_READS | KT_LOCK_WRITES))
        return flags & KT_LOCK_SPINS ? "rwlock" : "rw_semaphore";
    return flags & KT_LOCK_SPINS ? "spinlock" : "lock";
}

struct kt_lock_text kt_lock_address(const struct kt_machine *machine, uint64_t address)
{
    const struct kt_dialect *dialect = machine->source->dialect;
    struct kt_lock_text lock;
    struct kt_symbol symbol;
    /* Most locks lie on the heap, past whichever symbol is the last. */
    if (dialect->find_symbol && dialect->find_symbol(machine->source, address, &symbol) &&
        (!symbol.offset || symbol.offset < KT_MIN(symbol.size, 4096)))
        snprintf(lock.text, sizeof(lock.text), "%.*s", (int)symbol.name.size, symbol.name.data);
    else
        snprintf(lock.text, sizeof(lock.text), "0x%" PRIx64, address);
    return lock;
}

static struct kt_lock_text name_lock(const struct kt_machine *machine, const char *name, uint32_t flags,
                                     uint64_t address)
{
    struct kt_lock_text lock;
    bool has_address = address && (!name || strcmp(name, "mmap_lock") != 0);
    snprintf(lock.text, sizeof(lock.text), "%.30s%s%.60s", name ?: kt_lock_kind(flags),
             has_address ? " " : "", has_address ? kt_lock_address(machine, address).text : "");
    return lock;
}

struct kt_lock_text kt_waited_lock(const struct kt_wait *wait)
{
    struct kt_lock_text lock = {""};
    if (wait->reason >= KT_WAIT_LOCK)
        return name_lock(wait->span.machine,
                         wait->reason == KT_WAIT_MMAP_LOCK    ? "mmap_lock"
                         : wait->reason == KT_WAIT_INODE_LOCK ? "i_rwsem"
                                                              : NULL,
                         wait->lock_flags, wait->lock);
    if (wait->reason == KT_WAIT_FUTEX || wait->reason == KT_WAIT_PI_FUTEX)
        snprintf(lock.text, sizeof(lock.text), wait->lock ? "%s 0x%" PRIx64 : "%s",
                 wait->reason == KT_WAIT_FUTEX ? "futex" : "PI futex", wait->lock);
    return lock;
}

struct kt_lock_text kt_contended_lock(const struct kt_lock_wait *lock)
{
    return name_lock(lock->span.machine, lock->name, lock->flags, lock->lock);
}

struct kt_lock_text kt_device_text(uint64_t device)
{
    struct kt_lock_text text;
    snprintf(text.text, sizeof(text.text), "%" PRIu64 ",%" PRIu64, device >> MINOR_BITS,
             device & ((1U << MINOR_BITS) - 1));
    return text;
}

void kt_put_syscall(struct kt_buffer *out, const struct kt_machine *machine, const char *label,
                    int32_t number)
{
    if (label)
        kt_put_text(out, label);
    else
        kt_put_syscall_name(out, kt_syscall_numbering(machine->source->architecture), number);
}

const struct kt_function *kt_user_function(const struct kt_stack *stack)
{
    for (uint32_t i = stack->kernel_count; i < stack->count; i++) {
        struct kt_span rest = kt_span_of(stack->frames[i]->name), name = kt_span_cut(&rest, '@');
        if (!kt_span_starts(name, "__") && !kt_span_starts(name, "0x") && !kt_span_starts(name, "pthread_") &&
            !kt_span_starts(name, "std::") && !kt_span_is_among(name, wrappers))
            return stack->frames[i];
    }
    return NULL;
}

bool kt_is_background_task(const char *comm)
{
    struct kt_span name = kt_span_of(comm);
    return (strchr(comm, '/') && !kt_span_starts(name, "irq/")) || kt_span_starts(name, "rcu") ||
           kt_span_starts(name, "kswapd") || kt_span_starts(name, "kcompactd") ||
           kt_span_is_among(
               name, "kthreadd khugepaged khungtaskd kauditd kestrace trace-cmd perf traced traced_probes");
}

/*
 * The crashed kernel's variables and structures. Its own kallsyms tell where variables are and its own BTF
 * how structures are laid out, so no offset is assumed. --vmlinux and --kallsyms stand in for what a dump
 * lacks.
 *
 * Every pointer and count comes from a kernel that may have corrupted it, and every walk has a bound. A read
 * that fails gives 0 and sets `missed`, so that a caller can make several and then look once.
 */
#ifndef KT_VMCORE_KERNEL_KERNEL_H
#define KT_VMCORE_KERNEL_KERNEL_H

#include "formats/ftrace/btf/btf.h"
#include "formats/ftrace/ftrace.h"
#include "formats/vmcore/dump/virtual.h"

/*
 * What is needed of the kernel's types: "structure.member", or an enumerator. Names that have changed are
 * split by '|', and a '?' marks what some kernels lack.
 */
#define KT_CRASHED_MEMBERS(X)                                                \
    X(ARRAY_LIST, "trace_array.list")                                        \
    X(ARRAY_NAME, "trace_array.name")                                        \
    X(ARRAY_CLOCK, "trace_array.clock_id")                                   \
    X(ARRAY_BUFFER, "trace_array.array_buffer|trace_array.trace_buffer")     \
    X(ARRAY_SNAPSHOT, "?trace_array.snapshot_buffer|trace_array.max_buffer") \
    X(ARRAY_FLAGS, "?trace_array.flags")                                     \
    X(ARRAY_SCRATCH, "?trace_array.scratch")                                 \
    X(ARRAY_SCRATCH_SIZE, "?trace_array.scratch_size")                       \
    X(ARRAY_TEXT_DELTA, "?trace_array.text_delta")                           \
    X(ARRAY_IS_LAST_BOOT, "?TRACE_ARRAY_FL_LAST_BOOT")                       \
    X(BUFFER_RING, "array_buffer.buffer|trace_buffer.buffer")                \
    X(RING_CPUS, "trace_buffer.buffers|ring_buffer.buffers")                 \
    X(RING_PAGE_ORDER, "?trace_buffer.subbuf_order")                         \
    X(CPU_NUMBER, "ring_buffer_per_cpu.cpu")                                 \
    X(CPU_PAGE_COUNT, "ring_buffer_per_cpu.nr_pages")                        \
    X(CPU_HEAD, "ring_buffer_per_cpu.head_page")                             \
    X(CPU_TAIL, "ring_buffer_per_cpu.tail_page")                             \
    X(CPU_COMMIT, "ring_buffer_per_cpu.commit_page")                         \
    X(CPU_READER, "ring_buffer_per_cpu.reader_page")                         \
    X(CPU_LOST, "ring_buffer_per_cpu.lost_events")                           \
    X(CPU_OVERRUN, "ring_buffer_per_cpu.overrun")                            \
    X(CPU_LAST_OVERRUN, "ring_buffer_per_cpu.last_overrun")                  \
    X(CPU_COMMIT_OVERRUN, "ring_buffer_per_cpu.commit_overrun")              \
    X(CPU_DROPPED, "ring_buffer_per_cpu.dropped_events")                     \
    X(CPU_COMMITTING, "ring_buffer_per_cpu.committing")                      \
    X(PAGE_WRITE, "buffer_page.write")                                       \
    X(PAGE_READ, "buffer_page.read")                                         \
    X(PAGE_DATA, "buffer_page.page")                                         \
    X(CALL_LIST, "trace_event_call.list")                                    \
    X(CALL_CLASS, "trace_event_call.class")                                  \
    X(CALL_NAME, "trace_event_call.name")                                    \
    X(CALL_EVENT, "trace_event_call.event")                                  \
    X(CALL_PRINT_FORMAT, "trace_event_call.print_fmt")                       \
    X(CALL_DATA, "trace_event_call.data")                                    \
    X(CALL_FLAGS, "trace_event_call.flags")                                  \
    X(CALL_IS_TRACEPOINT, "TRACE_EVENT_FL_TRACEPOINT")                       \
    X(CALL_IS_EVENT_PROBE, "?TRACE_EVENT_FL_EPROBE")                         \
    X(TRACEPOINT_NAME, "tracepoint.name")                                    \
    X(EVENT_ID, "trace_event.type")                                          \
    X(CLASS_SYSTEM, "trace_event_class.system")                              \
    X(CLASS_FIELDS, "trace_event_class.fields")                              \
    X(CLASS_GET_FIELDS, "trace_event_class.get_fields")                      \
    X(SYSCALL_FIELDS, "?syscall_metadata.enter_fields")                      \
    X(USER_EVENT_FIELDS, "?user_event.fields")                               \
    X(FIELD_LINK, "ftrace_event_field.link")                                 \
    X(FIELD_NAME, "ftrace_event_field.name")                                 \
    X(FIELD_TYPE, "ftrace_event_field.type")                                 \
    X(FIELD_OFFSET, "ftrace_event_field.offset")                             \
    X(FIELD_SIZE, "ftrace_event_field.size")                                 \
    X(FIELD_IS_SIGNED, "ftrace_event_field.is_signed")                       \
    X(FIELD_LENGTH, "?ftrace_event_field.len")                               \
    X(PROBE_EVENT_CALL, "?trace_probe_event.call")                           \
    X(PROBE_EVENT_PROBES, "?trace_probe_event.probes")                       \
    X(PROBE_LIST, "?trace_probe.list")                                       \
    X(EVENT_PROBE_PROBE, "?trace_eprobe.tp")                                 \
    X(EVENT_PROBE_SYSTEM, "?trace_eprobe.event_system")                      \
    X(EVENT_PROBE_NAME, "?trace_eprobe.event_name")                          \
    X(NAMES_BY_PID, "?saved_cmdlines_buffer.map_pid_to_cmdline")             \
    X(NAMES_PIDS, "?saved_cmdlines_buffer.map_cmdline_to_pid")               \
    X(NAMES_COUNT, "?saved_cmdlines_buffer.cmdline_num")                     \
    X(NAMES_TEXTS, "?saved_cmdlines_buffer.saved_cmdlines")                  \
    X(PRINTK_FORMAT_TEXT, "?trace_bprintk_fmt.fmt")                          \
    X(MODULE_LIST, "?module.list")                                           \
    X(MODULE_NAME, "?module.name")                                           \
    X(MODULE_SYMBOLS, "?module.kallsyms")                                    \
    X(MODULE_MEMORY, "?module.mem|module.core_layout")                       \
    X(MODULE_MEMORY_COUNT, "?MOD_MEM_NUM_TYPES")                             \
    X(MODULE_CONSTANTS, "?MOD_RODATA")                                       \
    X(MEMORY_BASE, "?module_memory.base|module_layout.base")                 \
    X(MEMORY_SIZE, "?module_memory.size|module_layout.size")                 \
    X(SYMBOLS_TABLE, "?mod_kallsyms.symtab")                                 \
    X(SYMBOLS_COUNT, "?mod_kallsyms.num_symtab")                             \
    X(SYMBOLS_NAMES, "?mod_kallsyms.strtab")                                 \
    X(SYMBOLS_TYPES, "?mod_kallsyms.typetab")                                \
    X(MODULE_BTF, "?btf_module.btf")                                         \
    X(BTF_DATA, "?btf.data")                                                 \
    X(BTF_SIZE, "?btf.data_size")

#define KT_MEMBER_ID(id, names) KT_K_##id,
enum kt_crashed_member { KT_CRASHED_MEMBERS(KT_MEMBER_ID) KT_CRASHED_MEMBER_COUNT };

typedef KT_VECTOR(uint64_t) kt_addresses;

struct kt_crashed {
    struct kt_source *source;
    struct kt_dump dump;
    struct kt_vm *vm;
    unsigned long_size;
    bool missed;

    /* As /proc/kallsyms has them: the dump's own without the modules', and those of --vmlinux or --kallsyms.
     */
    struct kt_buffer symbols, given_symbols;
    size_t last_function; /* its line's place in `symbols`; the variables come after it */
    struct kt_buffer given_btf;
    /* An enumerator's value is its `offset`. A size of 0 marks what this kernel lacks. */
    struct kt_member_place members[KT_CRASHED_MEMBER_COUNT];

    /* Constant strings, which events may point to. They are read on any thread, under the lock. */
    struct kt_ranges constants;
    pthread_mutex_t strings_lock;
    struct kt_map strings;
    struct kt_arena string_texts;
};

/* kernel.c */
/* For a format's open(). Close it after an error too. */
kt_error *kt_crashed_open(struct kt_crashed *kernel, struct kt_source *source);
void kt_crashed_close(struct kt_crashed *kernel);
/* The address of one of the kernel's own variables, or 0. */
uint64_t kt_crashed_symbol(const struct kt_crashed *kernel, const char *name);

static inline bool kt_crashed_has(const struct kt_crashed *kernel, enum kt_crashed_member member)
{
    return kernel->members[member].size;
}

/* Also an enumerator's value. */
static inline uint64_t kt_crashed_offset(const struct kt_crashed *kernel, enum kt_crashed_member member)
{
    return kernel->members[member].offset;
}

uint64_t kt_crashed_number(struct kt_crashed *kernel, uint64_t address, size_t size);
uint64_t kt_crashed_word(struct kt_crashed *kernel, uint64_t address);
/* An integer or a pointer in the structure at `address`; 0 with no miss if this kernel has no such member. */
uint64_t kt_crashed_get(struct kt_crashed *kernel, uint64_t address, enum kt_crashed_member member);
/* Appends the string that the member is or points to. */
void kt_crashed_put_string(struct kt_crashed *kernel, uint64_t address, enum kt_crashed_member member,
                           struct kt_buffer *to);
/*
 * Replaces `nodes` with up to `limit` of those of a list_head, in order. Where links do not lead back, it
 * goes on from the other end, and a 0 stands for what lies between. The low bits of a link, which are flags,
 * are dropped.
 */
kt_error *kt_crashed_list(struct kt_crashed *kernel, uint64_t head, size_t limit, kt_addresses *nodes);

/* kallsyms.c */
/* Fills `symbols` if the dump has them. */
kt_error *kt_crashed_read_kallsyms(struct kt_crashed *kernel);

/* types.c */
/* How BTF or DWARF is asked. */
struct kt_type_finder {
    void *data;
    bool (*member)(void *data, const char *structure, const char *member, struct kt_member_place *place);
    bool (*enumerator)(void *data, const char *name, uint64_t *value);
};

/* Fills `members`. */
kt_error *kt_crashed_find_members(struct kt_crashed *kernel, const struct kt_type_finder *finder);
kt_error *kt_crashed_use_btf(struct kt_crashed *kernel, struct kt_span bytes);
/* Appends the kernel's BTF, if there is one; with `modules`, as kt_btf_parse() takes theirs too. */
kt_error *kt_crashed_put_btf(struct kt_crashed *kernel, bool modules, struct kt_buffer *to);

/* vmlinux.c, dwarf.c */
struct kt_vmlinux;
struct Elf;
/* Fills `given_symbols`, without the shift of KASLR, and `given_btf`. Free it after an error too. */
kt_error *kt_vmlinux_open(struct kt_crashed *kernel, const char *path, struct kt_vmlinux **vmlinux);
/* Fills `members` from its debug information. */
kt_error *kt_vmlinux_use_dwarf(struct kt_crashed *kernel, struct kt_vmlinux *vmlinux);
void kt_vmlinux_free(struct kt_vmlinux *vmlinux);
kt_error *kt_crashed_use_dwarf(struct kt_crashed *kernel, struct Elf *elf);

/* event_formats.c */
kt_error *kt_crashed_add_formats(struct kt_crashed *kernel, struct kt_ftrace *ftrace);

/* tables.c: what a recorder would have saved */
kt_error *kt_crashed_add_task_names(struct kt_crashed *kernel, struct kt_source *source);
kt_error *kt_crashed_add_constants(struct kt_crashed *kernel, struct kt_ftrace *ftrace);
kt_error *kt_crashed_put_symbols(struct kt_crashed *kernel, struct kt_buffer *to);
kt_error *kt_crashed_put_printk_formats(struct kt_crashed *kernel, struct kt_buffer *to);
/* Notes where constant strings lie, for the next. */
kt_error *kt_crashed_find_constant_strings(struct kt_crashed *kernel);
/* NULL unless the address is in read-only data. Any thread may call. */
const char *kt_crashed_constant_string(struct kt_crashed *kernel, uint64_t address);

#endif

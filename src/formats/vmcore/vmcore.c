/* A crash dump as a source. */
#include "formats/vmcore/vmcore.h"

#include "formats/vmcore/instances.h"
#include "formats/vmcore/ring_lanes.h"

#define UTS_NAME_SIZE 65

struct vmcore {
    struct kt_ring_lanes lanes;
    struct kt_crashed kernel;
};

static struct kt_crashed *kernel_of(const struct kt_source *source)
{
    return &((struct vmcore *)source->format_data)->kernel;
}

static kt_error *read_page(struct kt_source *source, uint64_t address, uint32_t size,
                           struct kt_scratch *scratch, struct kt_buffer *to)
{
    return kt_vm_append(kernel_of(source)->vm, address, size, scratch, to);
}

/* The ftrace's text_lock keeps two of these apart. */
static kt_error *fetch_text(struct kt_source *source, enum kt_ftrace_text which, struct kt_buffer *text)
{
    struct kt_crashed *kernel = kernel_of(source);
    kt_error *error = which == KT_FTRACE_KALLSYMS ? kt_crashed_put_symbols(kernel, text)
                      : which == KT_FTRACE_BTF    ? kt_crashed_put_btf(kernel, true, text)
                                                  : kt_crashed_put_printk_formats(kernel, text);
    return kt_either_error(kt_vm_check(kernel->vm), error);
}

static const char *read_string(struct kt_source *source, uint64_t address)
{
    return kt_crashed_constant_string(kernel_of(source), address);
}

static kt_error *describe(struct kt_source *source)
{
    struct kt_crashed *kernel = kernel_of(source);
    char host[UTS_NAME_SIZE];
    uint64_t names;
    KT_NEED(KT_PUSH(&source->details, (struct kt_detail){"Dump", kernel->dump.form}));
    source->architecture = kernel->dump.machine->name;
    if (kt_vmcoreinfo_number(&kernel->dump, "OFFSET", "uts_namespace.name", &names) &&
        kt_vm_read(kernel->vm, kt_crashed_symbol(kernel, "init_uts_ns") + names + UTS_NAME_SIZE, host,
                   sizeof(host)))
        KT_NEED(source->host =
                    kt_arena_text(&source->arena, (struct kt_span){host, strnlen(host, sizeof(host))}));
    return NULL;
}

static kt_error *read_kernel(struct kt_source *source)
{
    struct kt_crashed *kernel = kernel_of(source);
    KT_TRY(describe(source));
    KT_TRY(kt_ftrace_create(source, kernel->dump.big_endian, kernel->long_size));
    struct kt_ftrace *ftrace = kt_ftrace_of(source);
    ftrace->fetch = fetch_text;
    ftrace->has_text[KT_FTRACE_BTF] = ftrace->is_dump = true;
    KT_TRY(kt_crashed_add_formats(kernel, ftrace));
    KT_TRY(kt_add_instances(kernel));
    /* These would be wrong for an earlier boot's events. */
    if (!ftrace->last_boot) {
        KT_TRY(kt_crashed_add_task_names(kernel, source));
        KT_TRY(kt_crashed_add_constants(kernel, ftrace));
        KT_TRY(kt_crashed_find_constant_strings(kernel));
        ftrace->read_string = read_string;
    }
    return kt_ftrace_finish(ftrace);
}

static kt_error *open_dump(struct kt_source *source)
{
    struct vmcore *vmcore = source->format_data = calloc(1, sizeof(*vmcore));
    KT_NEED(vmcore);
    vmcore->lanes.read = read_page;
    KT_TRY(kt_crashed_open(&vmcore->kernel, source));
    kt_error *error = read_kernel(source);
    return kt_either_error(kt_vm_check(vmcore->kernel.vm), error);
}

static void close_dump(struct kt_source *source)
{
    struct vmcore *vmcore = source->format_data;
    kt_ftrace_free(kt_ftrace_of(source));
    if (!vmcore)
        return;
    kt_ring_lanes_free(&vmcore->lanes);
    kt_crashed_close(&vmcore->kernel);
    free(vmcore);
}

const struct kt_format kt_vmcore_format = {
    .name = "vmcore",
    .probe = kt_dump_probe,
    .open = open_dump,
    .close = close_dump,
    .next_chunk = kt_ring_next_chunk,
    .decode = kt_ring_decode,
};

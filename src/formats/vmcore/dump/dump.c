/* Tells the forms of a dump apart, and undoes flattening. */
#include "formats/vmcore/dump/dump.h"

#include <elf.h>
#include <inttypes.h>

#define FLAT_MAGIC "makedumpfile"
#define FLAT_HEADER_SIZE 4096
#define PIECE_HEADER_SIZE 16
#define SIGNATURE_SIZE 20

static const struct kt_dump_machine machines[] = {
    {"x86_64", "x86_64", EM_X86_64, 8}, {"aarch64", "aarch64", EM_AARCH64, 8}, {"s390x", "s390x", EM_S390, 8},
    {"ppc64", "ppc64", EM_PPC64, 8},    {"riscv64", "riscv64", EM_RISCV, 8},   {"i686", "ia32", EM_386, 4},
    {"arm", "arm", EM_ARM, 4}};

const struct kt_dump_machine *kt_machine_find(struct kt_span name, unsigned elf_number)
{
    for (size_t i = 0; i < KT_COUNT(machines); i++)
        if (machines[i].elf_number == elf_number || kt_span_starts(name, machines[i].name))
            return &machines[i];
    return NULL;
}

static bool is_flattened(struct kt_span start)
{
    return start.size > sizeof(FLAT_MAGIC) && memcmp(start.data, FLAT_MAGIC, sizeof(FLAT_MAGIC)) == 0;
}

bool kt_dump_probe(struct kt_span start)
{
    return is_flattened(start) || kt_span_starts(start, KT_KDUMP_MAGIC) || kt_elf_dump_probe(start);
}

/* Each piece is a big-endian offset and size, and then its bytes. An offset of -1 ends them. */
static kt_error *list_pieces(struct kt_dump *dump, struct kt_buffer *bytes)
{
    uint64_t file_size = dump->input->size;
    for (uint64_t at = FLAT_HEADER_SIZE; at + PIECE_HEADER_SIZE <= file_size;) {
        bytes->size = 0;
        KT_TRY(kt_input_read(dump->input, at, PIECE_HEADER_SIZE, bytes));
        uint64_t offset = kt_load64(bytes->data, true), size = kt_load64(bytes->data + 8, true);
        if (offset > INT64_MAX || !size)
            break;
        at += PIECE_HEADER_SIZE;
        size = KT_MIN(size, file_size - at);
        KT_TRY(kt_ranges_add(&dump->pieces, offset, size, at));
        at += size;
    }
    kt_ranges_sort(&dump->pieces);
    return NULL;
}

kt_error *kt_dump_read_file(const struct kt_dump *dump, uint64_t offset, uint64_t size, struct kt_buffer *to)
{
    size_t start = to->size;
    kt_error *error = NULL;
    while (size && !error) {
        uint64_t position = offset, part = size;
        bool is_there = (!dump->is_flattened || kt_ranges_find(&dump->pieces, offset, &position, &part)) &&
                        position <= dump->input->size && part <= dump->input->size - position;
        error = is_there ? kt_input_read(dump->input, position, part, to)
                         : kt_fail(KT_BAD_INPUT, "the dump is cut short or damaged, and lacks byte %" PRIu64,
                                   offset);
        offset += part;
        size -= part;
    }
    to->size = error ? start : to->size;
    return error;
}

static kt_error *open_with(struct kt_dump *dump, struct kt_buffer *bytes)
{
    KT_TRY(kt_input_read(dump->input, 0, SIGNATURE_SIZE, bytes));
    if ((dump->is_flattened = is_flattened(kt_buffer_since(bytes, 0)))) {
        KT_TRY(list_pieces(dump, bytes));
        bytes->size = 0;
        KT_TRY(kt_dump_read_file(dump, 0, SIGNATURE_SIZE, bytes));
    }
    struct kt_span start = kt_buffer_since(bytes, 0);
    if (kt_span_starts(start, KT_KDUMP_MAGIC))
        return kt_kdump_open(dump, bytes);
    if (kt_elf_dump_probe(start))
        return kt_elf_dump_open(dump, bytes);
    return kt_fail(KT_BAD_INPUT, "it is flattened, but what it holds is no ELF or kdump-compressed dump");
}

kt_error *kt_dump_open(struct kt_dump *dump, const struct kt_input *input)
{
    struct kt_buffer bytes = {0};
    *dump = (struct kt_dump){.input = input, .page_size = KT_SMALLEST_DUMP_PAGE};
    kt_error *error = open_with(dump, &bytes);
    kt_buffer_free(&bytes);
    return error;
}

void kt_dump_close(struct kt_dump *dump)
{
    free(dump->pieces.list.items);
    free(dump->segments.list.items);
    kt_kdump_free(dump->compressed);
    kt_buffer_free(&dump->vmcoreinfo);
}

kt_error *kt_dump_read_page(const struct kt_dump *dump, uint64_t address, struct kt_scratch *scratch,
                            struct kt_buffer *to)
{
    return dump->compressed ? kt_kdump_read_page(dump, address, scratch, to)
                            : kt_elf_dump_read_page(dump, address, to);
}

bool kt_dump_next_page(const struct kt_dump *dump, uint64_t *address)
{
    uint64_t position, size = UINT64_MAX;
    if (dump->compressed)
        return kt_kdump_next_page(dump, address);
    if (kt_ranges_find(&dump->segments, *address, &position, &size))
        return true;
    if (size >= UINT64_MAX - *address - dump->page_size)
        return false;
    *address = (*address + size + dump->page_size - 1) / dump->page_size * dump->page_size;
    return true;
}

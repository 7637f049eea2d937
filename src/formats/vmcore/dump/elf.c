/* An ELF core, as /proc/vmcore, QEMU and makedumpfile -E write it. */
#include "base/reader.h"
#include "formats/vmcore/dump/dump.h"

#include <elf.h>
#include <inttypes.h>

/* The registers of 8,192 CPUs take about half of this. */
#define NOTES_LIMIT (16 * KT_MIB)
#define NOTE_SEGMENT_LIMIT 4
#define SEGMENT_LIMIT KT_MIB

#define FIELD(elf, bytes, type, name)                                                                  \
    ((elf)->is_64 ? kt_load((bytes) + offsetof(Elf64_##type, name), sizeof(((Elf64_##type *)0)->name), \
                            (elf)->dump->big_endian)                                                   \
                  : kt_load((bytes) + offsetof(Elf32_##type, name), sizeof(((Elf32_##type *)0)->name), \
                            (elf)->dump->big_endian))
#define SIZE_OF(elf, type) ((elf)->is_64 ? sizeof(Elf64_##type) : sizeof(Elf32_##type))

struct elf {
    struct kt_dump *dump;
    bool is_64;
    struct kt_buffer *bytes;
    unsigned note_segments;
};

bool kt_elf_dump_probe(struct kt_span start)
{
    return start.size >= EI_NIDENT + 2 && kt_span_starts(start, ELFMAG) &&
           kt_load16(start.data + EI_NIDENT, start.data[EI_DATA] == ELFDATA2MSB) == ET_CORE;
}

static kt_error *read_part(const struct elf *elf, uint64_t offset, uint64_t size, const char *what)
{
    elf->bytes->size = 0;
    kt_error *error = kt_dump_read_file(elf->dump, offset, size, elf->bytes);
    return error ? kt_error_at(error, "%s", what) : NULL;
}

static struct kt_span read_padded(struct kt_reader *reader, uint64_t size)
{
    struct kt_span bytes = kt_read_span(reader, size);
    kt_read_span(reader, KT_MIN(-size % 4, reader->rest.size));
    return bytes;
}

static kt_error *read_notes(struct elf *elf, uint64_t offset, uint64_t size)
{
    struct kt_dump *dump = elf->dump;
    if (++elf->note_segments > NOTE_SEGMENT_LIMIT)
        return NULL;
    KT_TRY(read_part(elf, offset, KT_MIN(size, NOTES_LIMIT), "its notes"));
    for (struct kt_reader reader = {kt_buffer_since(elf->bytes, 0), dump->big_endian, false};
         reader.rest.size && !reader.overrun;) {
        uint64_t name_size = kt_read_number(&reader, 4), text_size = kt_read_number(&reader, 4);
        kt_read_number(&reader, 4);
        struct kt_span name = read_padded(&reader, name_size), text = read_padded(&reader, text_size);
        name = kt_span_cut(&name, '\0');
        dump->is_of_a_machine |= kt_span_is(name, "QEMU");
        if (kt_span_is(name, "VMCOREINFO") && !dump->vmcoreinfo.size)
            kt_put(&dump->vmcoreinfo, text.data, KT_MIN(text.size, KT_VMCOREINFO_LIMIT));
    }
    KT_NEED(!dump->vmcoreinfo.failed);
    return NULL;
}

static kt_error *read_segment(struct elf *elf, uint64_t offset)
{
    struct kt_dump *dump = elf->dump;
    KT_TRY(read_part(elf, offset, SIZE_OF(elf, Phdr), "its program headers"));
    const char *header = elf->bytes->data;
    uint64_t type = FIELD(elf, header, Phdr, p_type), position = FIELD(elf, header, Phdr, p_offset),
             size = FIELD(elf, header, Phdr, p_filesz), address = FIELD(elf, header, Phdr, p_paddr);
    if (type == PT_NOTE)
        return read_notes(elf, position, size);
    /* A process has no physical addresses. What lies between p_filesz and p_memsz was filtered out. */
    dump->is_of_a_machine |= type == PT_LOAD && address;
    return type == PT_LOAD ? kt_ranges_add(&dump->segments, address, size, position) : NULL;
}

kt_error *kt_elf_dump_open(struct kt_dump *dump, struct kt_buffer *bytes)
{
    struct elf elf = {dump, bytes->data[EI_CLASS] == ELFCLASS64, bytes, 0};
    dump->form = dump->is_flattened ? "flattened ELF" : "ELF";
    dump->big_endian = bytes->data[EI_DATA] == ELFDATA2MSB;
    dump->page_count = dump->input->size / KT_SMALLEST_DUMP_PAGE;
    KT_TRY(read_part(&elf, 0, SIZE_OF(&elf, Ehdr), "its ELF header"));
    uint64_t machine = FIELD(&elf, bytes->data, Ehdr, e_machine),
             table = FIELD(&elf, bytes->data, Ehdr, e_phoff), count = FIELD(&elf, bytes->data, Ehdr, e_phnum);
    if (!(dump->machine = kt_machine_find(kt_span_of(""), (unsigned)machine)))
        return kt_fail(KT_BAD_INPUT,
                       "it is a core file of ELF machine %" PRIu64 ", whose page tables cannot be read",
                       machine);
    if (count == PN_XNUM) {
        KT_TRY(read_part(&elf, FIELD(&elf, bytes->data, Ehdr, e_shoff), SIZE_OF(&elf, Shdr),
                         "its count of segments"));
        count = FIELD(&elf, bytes->data, Shdr, sh_info);
    }
    if (count > SEGMENT_LIMIT)
        return kt_fail(KT_BAD_INPUT, "it has more than %zu segments", SEGMENT_LIMIT);
    for (uint64_t i = 0; i < count; i++)
        KT_TRY(read_segment(&elf, table + i * SIZE_OF(&elf, Phdr)));
    kt_ranges_sort(&dump->segments);
    return NULL;
}

kt_error *kt_elf_dump_read_page(const struct kt_dump *dump, uint64_t address, struct kt_buffer *to)
{
    size_t start = to->size;
    kt_error *error = NULL;
    for (uint64_t done = 0, size, position; !error && done < dump->page_size; done += size) {
        size = dump->page_size - done;
        error = kt_ranges_find(&dump->segments, address + done, &position, &size)
                    ? kt_dump_read_file(dump, position, size, to)
                    : kt_fail(KT_BAD_INPUT, "it was left out of the dump");
    }
    to->size = error ? start : to->size;
    return error;
}

#include "record/kernel/setup/elf_symbol.h"

#include "base/io/input.h"

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

struct search {
    struct kt_input file;
    struct kt_span name;
    struct kt_buffer header, sections, symbols, names;
};

static kt_error *read_part(const struct search *search, uint64_t offset, uint64_t size, struct kt_buffer *to)
{
    to->size = 0;
    return kt_input_read(&search->file, offset, size, to);
}

static const ElfW(Shdr) * section_at(const struct search *search, size_t index)
{
    return index < search->sections.size / sizeof(ElfW(Shdr))
               ? (const ElfW(Shdr) *)search->sections.data + index
               : NULL;
}

static kt_error *search_table(struct search *search, const ElfW(Shdr) * table, uint64_t *offset)
{
    const ElfW(Shdr) *names = section_at(search, table->sh_link);
    if (!names)
        return NULL;
    KT_TRY(read_part(search, table->sh_offset, table->sh_size, &search->symbols));
    KT_TRY(read_part(search, names->sh_offset, names->sh_size, &search->names));
    for (size_t i = 0; i < search->symbols.size / sizeof(ElfW(Sym)); i++) {
        const ElfW(Sym) *symbol = (const ElfW(Sym) *)search->symbols.data + i;
        const ElfW(Shdr) *home = symbol->st_shndx ? section_at(search, symbol->st_shndx) : NULL;
        struct kt_span rest = kt_span_from(kt_buffer_since(&search->names, 0), symbol->st_name);
        if (!home || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
            !kt_span_equal(kt_span_cut(&rest, '\0'), search->name))
            continue;
        uint64_t found = symbol->st_value - home->sh_addr + home->sh_offset;
        if (*offset && *offset != found)
            return kt_fail(KT_BAD_USAGE,
                           "%s has several functions '%.*s', at 0x%llx and 0x%llx; give an offset",
                           search->file.name, (int)search->name.size, search->name.data,
                           (unsigned long long)*offset, (unsigned long long)found);
        *offset = found;
    }
    return NULL;
}

static kt_error *search_file(struct search *search, uint64_t *offset)
{
    KT_TRY(read_part(search, 0, sizeof(ElfW(Ehdr)), &search->header));
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)search->header.data;
    if (search->header.size < sizeof(*header) || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        header->e_ident[EI_CLASS] != (sizeof(long) == 8 ? ELFCLASS64 : ELFCLASS32) ||
        header->e_shentsize != sizeof(ElfW(Shdr)))
        return kt_fail(KT_BAD_USAGE, "%s is not a program of this machine's kind; give an offset in it",
                       search->file.name);
    KT_TRY(read_part(search, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)), &search->sections));
    const ElfW(Shdr) * section;
    for (size_t i = 0; (section = section_at(search, i)); i++)
        if (section->sh_type == SHT_SYMTAB || section->sh_type == SHT_DYNSYM)
            KT_TRY(search_table(search, section, offset));
    return *offset ? NULL
                   : kt_fail(KT_BAD_USAGE, "%s has no function '%.*s'", search->file.name,
                             (int)search->name.size, search->name.data);
}

kt_error *kt_elf_function_offset(const char *path, struct kt_span name, uint64_t *offset)
{
    struct search search = {
        .file = {.name = (char *)path, .fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)}, .name = name};
    if (search.file.fd < 0)
        return kt_fail_errno("cannot open %s", path);
    search.file.size = (uint64_t)KT_MAX(lseek(search.file.fd, 0, SEEK_END), 0);
    *offset = 0;
    kt_error *error = search_file(&search, offset);
    close(search.file.fd);
    kt_buffer_free(&search.header);
    kt_buffer_free(&search.sections);
    kt_buffer_free(&search.symbols);
    kt_buffer_free(&search.names);
    return error;
}

/* The file that --vmlinux names: the kernel's ELF image, or only its BTF. */
#include "base/library.h"
#include "base/text/digits.h"
#include "formats/vmcore/kernel/kernel.h"

#include <gelf.h>
#include <linux/btf.h>

#define BTF_LIMIT (64 * KT_MIB)
#define TEXT_LIMIT (256 * KT_MIB)

/* clang-format off */
#define ELF_CALLS(CALL)                                                                                 \
    CALL(elf_version) CALL(elf_begin) CALL(elf_end) CALL(elf_nextscn) CALL(elf_getscn) CALL(elf_getdata) \
    CALL(elf_getshdrstrndx) CALL(elf_strptr) CALL(gelf_getshdr) CALL(gelf_getsym) CALL(gelf_getnote)
/* clang-format on */
KT_LIBRARY(kt_vmlinux_libelf, KT_SONAME_ELF, ELF_CALLS)

struct kt_vmlinux {
    struct kt_vmlinux_libelf calls;
    struct kt_input input;
    Elf *elf;
};

static bool is_btf(struct kt_span start)
{
    return start.size >= 2 &&
           (kt_load16(start.data, false) == BTF_MAGIC || kt_load16(start.data, true) == BTF_MAGIC);
}

static bool is_anything(struct kt_span start, const void *unused)
{
    (void)unused;
    return start.size;
}

/* As nm gives it, but for the kinds of data. */
static char type_letter(const struct kt_vmlinux *vmlinux, const GElf_Sym *symbol)
{
    GElf_Shdr section;
    if (!vmlinux->calls.gelf_getshdr(vmlinux->calls.elf_getscn(vmlinux->elf, symbol->st_shndx), &section))
        return 'd';
    return "DdTt"[2 * !!(section.sh_flags & SHF_EXECINSTR) + (GELF_ST_BIND(symbol->st_info) == STB_LOCAL)];
}

static void put_symbols(const struct kt_vmlinux *vmlinux, Elf_Data *data, size_t names, struct kt_buffer *out)
{
    GElf_Sym symbol;
    for (int i = 0; i < INT32_MAX && out->size < TEXT_LIMIT && vmlinux->calls.gelf_getsym(data, i, &symbol);
         i++) {
        const char *name = vmlinux->calls.elf_strptr(vmlinux->elf, names, symbol.st_name);
        unsigned type = GELF_ST_TYPE(symbol.st_info);
        if (!name || !*name || strchr(name, '\n') || type == STT_FILE || type == STT_SECTION ||
            symbol.st_shndx == SHN_UNDEF)
            continue;
        kt_put_hex(out, symbol.st_value, 1);
        kt_put_format(out, " %c %s\n", type_letter(vmlinux, &symbol), name);
    }
}

static kt_error *check_build_id(const struct kt_crashed *kernel, const struct kt_vmlinux *vmlinux,
                                Elf_Data *data)
{
    struct kt_span wanted = kt_vmcoreinfo_text(&kernel->dump, "BUILD-ID");
    GElf_Nhdr note;
    for (size_t at = 0, name, id;
         wanted.size && (at = vmlinux->calls.gelf_getnote(data, at, &note, &name, &id));) {
        if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof("GNU") ||
            memcmp((char *)data->d_buf + name, "GNU", 4) != 0)
            continue;
        struct kt_buffer own = {0};
        kt_put_hex_bytes(&own, (char *)data->d_buf + id, note.n_descsz, '\0');
        kt_error *error = own.failed ? kt_no_memory() : NULL;
        if (!error && !kt_span_starts(wanted, kt_buffer_text(&own)))
            error = kt_fail(KT_BAD_INPUT, "its build id is %.40s, and that of the dump's kernel, %s, is %.*s",
                            kt_buffer_text(&own), kernel->source->kernel, (int)KT_MIN(wanted.size, 40),
                            wanted.data);
        kt_buffer_free(&own);
        return error;
    }
    return NULL;
}

static kt_error *read_sections(struct kt_crashed *kernel, const struct kt_vmlinux *vmlinux)
{
    const struct kt_vmlinux_libelf *calls = &vmlinux->calls;
    size_t names = 0;
    GElf_Shdr header;
    calls->elf_getshdrstrndx(vmlinux->elf, &names);
    for (Elf_Scn *section = NULL;
         (section = calls->elf_nextscn(vmlinux->elf, section)) && calls->gelf_getshdr(section, &header);) {
        const char *name = calls->elf_strptr(vmlinux->elf, names, header.sh_name);
        bool has_btf =
            name && strcmp(name, ".BTF") == 0 && header.sh_size <= BTF_LIMIT && !kernel->given_btf.size;
        Elf_Data *data = has_btf || header.sh_type == SHT_SYMTAB || header.sh_type == SHT_NOTE
                             ? calls->elf_getdata(section, NULL)
                             : NULL;
        if (!data || !data->d_buf)
            continue;
        if (has_btf)
            kt_put(&kernel->given_btf, data->d_buf, data->d_size);
        else if (header.sh_type == SHT_SYMTAB)
            put_symbols(vmlinux, data, header.sh_link, &kernel->given_symbols);
        else
            KT_TRY(check_build_id(kernel, vmlinux, data));
    }
    KT_NEED(!kernel->given_btf.failed && !kernel->given_symbols.failed);
    return NULL;
}

kt_error *kt_vmlinux_open(struct kt_crashed *kernel, const char *path, struct kt_vmlinux **opened)
{
    struct kt_vmlinux *vmlinux = *opened = calloc(1, sizeof(*vmlinux));
    struct kt_input *input = &kernel->source->input;
    KT_NEED(vmlinux);
    KT_TRY(kt_input_open(&vmlinux->input, path, is_anything, NULL, kernel->source->notices));
    input->has_identity &= vmlinux->input.has_identity;
    input->contents = kt_identity_hash(input->contents, &vmlinux->input.identity);
    KT_TRY(kt_input_read(&vmlinux->input, 0, SELFMAG, &kernel->given_btf));
    struct kt_span start = kt_buffer_since(&kernel->given_btf, 0);
    kernel->given_btf.size = 0;
    if (is_btf(start))
        return kt_input_read(&vmlinux->input, 0, KT_MIN(vmlinux->input.size, BTF_LIMIT), &kernel->given_btf);
    if (!kt_span_is(start, ELFMAG))
        return kt_fail(
            KT_BAD_INPUT,
            "it is neither ELF nor BTF; the file is vmlinux, from the build or a debug package, and not vmlinuz");
    KT_TRY(kt_vmlinux_libelf_load(&vmlinux->calls));
    vmlinux->calls.elf_version(EV_CURRENT);
    /* Its debug information may be a gigabyte, of which little is looked at. */
    if (!(vmlinux->elf = vmlinux->calls.elf_begin(vmlinux->input.fd, ELF_C_READ_MMAP, NULL)))
        return kt_fail(KT_BAD_INPUT, "its ELF header is damaged");
    return read_sections(kernel, vmlinux);
}

kt_error *kt_vmlinux_use_dwarf(struct kt_crashed *kernel, struct kt_vmlinux *vmlinux)
{
    kt_error *error = kt_crashed_use_dwarf(kernel, vmlinux->elf);
    return error ? kt_error_at(error, "--vmlinux %s", vmlinux->input.name) : NULL;
}

void kt_vmlinux_free(struct kt_vmlinux *vmlinux)
{
    if (!vmlinux)
        return;
    if (vmlinux->elf)
        vmlinux->calls.elf_end(vmlinux->elf);
    kt_input_close(&vmlinux->input);
    free(vmlinux);
}

/* Finds a binary's ELF file, checks that it is the recorded one, and reads its segments and functions. */
#include "base/io/file.h"
#include "base/reader.h"
#include "base/text/digits.h"
#include "symbols/state.h"

#include <fcntl.h>
#include <unistd.h>

/* Another machine's recording lacks hundreds. */
#define MISSING_WARNINGS 3

enum place { AT_PATH, FLAT_IN_SYSROOT, PERF_CACHE, PERF_CACHE_VDSO, CLIENT_CACHE, PLACE_COUNT };
enum debug_place {
    SYSROOT_STORE,
    SYSTEM_STORE,
    PERF_DEBUG,
    CLIENT_DEBUG,
    BESIDE,
    DOT_DEBUG,
    UNDER_STORE,
    DEBUG_PLACE_COUNT
};

int kt_open_regular(const char *path, struct stat *status)
{
    /* The path comes from a trace, and opening a device can do things. */
    return stat(path, status) == 0 && S_ISREG(status->st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                                                               : -1;
}

static void put_split_id(struct kt_buffer *out, struct kt_span id)
{
    kt_put_hex_bytes(out, id.data, 1, '\0');
    kt_put_char(out, '/');
    kt_put_hex_bytes(out, id.data + 1, id.size - 1, '\0');
}

bool kt_put_perf_cache_path(struct kt_buffer *out, struct kt_span build_id, const char *name)
{
    const char *home = secure_getenv("HOME");
    if (!home || build_id.size < 2)
        return false;
    kt_put_format(out, "%s/.debug/.build-id/", home);
    put_split_id(out, build_id);
    kt_put_format(out, "/%s", name);
    return true;
}

/* Where debuginfod-find leaves what a user has fetched. */
static bool put_client_cache_path(struct kt_buffer *out, struct kt_span build_id, const char *name)
{
    const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    if ((!cache && !home) || !build_id.size)
        return false;
    kt_put_format(out, "%s%s/debuginfod_client/", cache ? cache : home, cache ? "" : "/.cache");
    kt_put_hex_bytes(out, build_id.data, build_id.size, '\0');
    kt_put_format(out, "/%s", name);
    return true;
}

struct kt_span kt_build_id_in_notes(struct kt_span notes)
{
    for (struct kt_reader reader = {notes, KT_HOST_BIG_ENDIAN, false}; reader.rest.size && !reader.overrun;) {
        uint64_t name_size = kt_read_number(&reader, 4), size = kt_read_number(&reader, 4);
        uint64_t type = kt_read_number(&reader, 4);
        struct kt_span name = kt_read_span(&reader, (name_size + 3) / 4 * 4),
                       id = kt_read_span(&reader, size);
        if (type == NT_GNU_BUILD_ID && kt_span_equal(name, (struct kt_span){"GNU", 4}))
            return id;
        kt_read_span(&reader, -size % 4);
    }
    return kt_span_of("");
}

static struct kt_span build_id_of(const struct kt_libdw *dw, Elf *elf)
{
    const void *bytes;
    ssize_t size = dw->dwelf_elf_gnu_build_id(elf, &bytes);
    return size > 0 ? (struct kt_span){bytes, (size_t)size} : kt_span_of("");
}

/* It is mapped and keeps no descriptor, as a recording may name thousands. NULL if it is no ELF file. */
static Elf *open_elf(const struct kt_libdw *dw, const char *path, struct stat *status)
{
    int fd = kt_open_regular(path, status);
    if (fd < 0)
        return NULL;
    Elf *elf = dw->elf_begin(fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf && (dw->elf_kind(elf) != ELF_K_ELF || dw->elf_cntl(elf, ELF_C_FDREAD) != 0)) {
        dw->elf_end(elf);
        elf = NULL;
    }
    close(fd);
    return elf;
}

static int hand_over_elf(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base, char **file,
                         Elf **elf)
{
    (void)module, (void)name, (void)base, (void)file;
    *elf = *data;
    *data = NULL;
    return -1;
}

static int find_nothing(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base, const char *file,
                        const char *link, GElf_Word checksum, char **debug_file)
{
    (void)module, (void)data, (void)name, (void)base, (void)file, (void)link, (void)checksum,
        (void)debug_file;
    return -1;
}

static bool has_debug_frame(const struct kt_libdw *dw, Elf *elf)
{
    GElf_Shdr header;
    size_t names;
    for (size_t i = 1;
         dw->elf_getshdrstrndx(elf, &names) == 0 && dw->gelf_getshdr(dw->elf_getscn(elf, i), &header); i++) {
        const char *name = dw->elf_strptr(elf, names, header.sh_name);
        if (name && kt_span_is_among(kt_span_of(name), ".debug_frame .zdebug_frame"))
            return true;
    }
    return false;
}

/* libdwfl knows the dynamic symbols, the compressed table of .gnu_debugdata, and compressed sections. It
 * takes `elf`. */
static kt_error *open_module(const struct kt_libdw *dw, Elf *elf, struct kt_elf_module *opened)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = hand_over_elf, .find_debuginfo = find_nothing};
    void **data;
    Dwfl_Module *module = (opened->dwfl = dw->dwfl_begin(&callbacks))
                              ? dw->dwfl_report_module(opened->dwfl, "", 0, UINT64_MAX)
                              : NULL;
    if (!module) {
        dw->elf_end(elf);
        return kt_no_memory();
    }
    dw->dwfl_report_end(opened->dwfl, NULL, NULL);
    dw->dwfl_module_info(module, &data, NULL, NULL, NULL, NULL, NULL, NULL);
    *data = elf;
    opened->has_debug_frame = has_debug_frame(dw, elf);
    opened->module = dw->dwfl_module_getelf(module, &opened->bias) ? module : NULL;
    return NULL;
}

static bool put_debug_path(const struct kt_binary *binary, enum debug_place place, struct kt_span id,
                           const char *link, struct kt_buffer *out)
{
    const char *sysroot = binary->all->search.sysroot ? binary->all->search.sysroot : "";
    int folder_size = (int)(kt_base_name(binary->path) - binary->path);
    if (place == PERF_DEBUG)
        return kt_put_perf_cache_path(out, id, "debug");
    if (place == CLIENT_DEBUG)
        return put_client_cache_path(out, id, "debuginfo");
    if (place >= BESIDE) {
        kt_put_format(out, "%s%s%.*s%s%s", sysroot, place == UNDER_STORE ? "/usr/lib/debug" : "", folder_size,
                      binary->path, place == DOT_DEBUG ? ".debug/" : "", link ? link : "");
        return link;
    }
    kt_put_format(out, "%s/usr/lib/debug/.build-id/", place == SYSROOT_STORE ? sysroot : "");
    put_split_id(out, id);
    kt_put_text(out, ".debug");
    return true;
}

/* The symbols that were stripped from it. */
static kt_error *find_debug_file(struct kt_binary *binary, Elf *elf, struct kt_buffer *path)
{
    const struct kt_libdw *dw = &binary->all->dw;
    struct kt_span id = build_id_of(dw, elf);
    const char *link = dw->dwelf_elf_gnu_debuglink(elf, &(GElf_Word){0});
    for (enum debug_place place = 0; id.size > 1 && place < DEBUG_PLACE_COUNT; place++) {
        struct stat status;
        path->size = 0;
        Elf *found = put_debug_path(binary, place, id, link, path)
                         ? open_elf(dw, kt_buffer_text(path), &status)
                         : NULL;
        if (found && kt_span_equal(id, build_id_of(dw, found)))
            return open_module(dw, found, &binary->debug);
        dw->elf_end(found);
    }
    KT_NEED(!path->failed);
    return NULL;
}

static bool put_path(const struct kt_binary *binary, enum place place, struct kt_buffer *out)
{
    const char *sysroot = binary->all->search.sysroot;
    struct kt_span path = kt_span_of(binary->path), deleted = kt_span_after(path, " (deleted)");
    int size = (int)(path.size - (deleted.data && !deleted.size ? strlen(" (deleted)") : 0));
    int folder_size = (int)(kt_base_name(binary->path) - binary->path);
    switch (place) {
    case AT_PATH:
        kt_put_format(out, "%s%.*s", sysroot ? sysroot : "", size, path.data);
        /* A deleted file's path is another's by now, unless the build id says otherwise. */
        return path.data[0] == '/' && (binary->build_id.size || (size_t)size == path.size);
    case FLAT_IN_SYSROOT:
        kt_put_format(out, "%s/%.*s", sysroot ? sysroot : "", size - folder_size, path.data + folder_size);
        return sysroot;
    case CLIENT_CACHE:
        return put_client_cache_path(out, binary->build_id, "executable");
    default:
        return kt_put_perf_cache_path(out, binary->build_id, place == PERF_CACHE ? "elf" : "vdso");
    }
}

/* Why the file is not the recorded one, or NULL. */
static const char *objection(const struct kt_binary *binary, Elf *elf, const struct stat *status)
{
    const struct kt_binary_search *search = &binary->all->search;
    if (binary->build_id.size)
        return kt_build_id_matches(binary->build_id, build_id_of(&binary->all->dw, elf))
                   ? NULL
                   : "does not have the recorded build id";
    return !search->sysroot && search->recorded_at && status->st_mtime > search->recorded_at
               ? "has changed since the recording, which has no build id for it"
               : NULL;
}

static void warn_of_absence(struct kt_binary *binary, const char *rejected, const char *reason)
{
    const char *advice = "--sysroot names the traced machine's files";
    if (rejected)
        KT_BINARY_WARNING(binary, "%s %s, so its functions are shown as addresses; %s", rejected, reason,
                          advice);
    else if (binary->path[0] == '/' && ++binary->all->missing <= MISSING_WARNINGS)
        KT_BINARY_WARNING(binary, "cannot find %s, so its functions are shown as addresses; %s", binary->path,
                          advice);
    else if (binary->path[0] == '/')
        KT_BINARY_WARNING(binary, "more binaries cannot be found, and are not listed");
}

static kt_error *find_file(struct kt_binary *binary, struct kt_buffer *path, Elf **elf)
{
    const char *rejected = NULL, *reason = NULL;
    for (enum place place = 0; place < PLACE_COUNT; place++, path->size = 0) {
        struct stat status;
        *elf =
            put_path(binary, place, path) ? open_elf(&binary->all->dw, kt_buffer_text(path), &status) : NULL;
        KT_NEED(!path->failed);
        if (!*elf)
            continue;
        const char *file = kt_arena_text(&binary->all->arena, kt_buffer_since(path, 0));
        const char *problem = objection(binary, *elf, &status);
        if (file && !problem) {
            binary->file = file;
            return open_module(&binary->all->dw, *elf, &binary->main);
        }
        binary->all->dw.elf_end(*elf);
        KT_NEED(file);
        reason = rejected ? reason : problem;
        rejected = rejected ? rejected : file;
    }
    warn_of_absence(binary, rejected, reason);
    return NULL;
}

static kt_error *read_segments(struct kt_binary *binary, Elf *elf)
{
    const struct kt_libdw *dw = &binary->all->dw;
    size_t count = 0;
    uint64_t lowest = UINT64_MAX;
    dw->elf_getphdrnum(elf, &count);
    for (size_t i = 0; i < count; i++) {
        GElf_Phdr header;
        if (!dw->gelf_getphdr(elf, (int)i, &header) || header.p_type != PT_LOAD)
            continue;
        lowest = KT_MIN(lowest, header.p_vaddr - header.p_offset);
        binary->span = header.p_vaddr + header.p_memsz - lowest;
        KT_NEED(!(header.p_flags & PF_X) ||
                KT_PUSH(&binary->segments,
                        (struct kt_elf_segment){header.p_offset, header.p_filesz, header.p_vaddr}));
    }
    return NULL;
}

bool kt_binary_fits(const struct kt_binary *binary, const struct kt_mapping *mapping)
{
    for (size_t i = 0; i < binary->segments.count; i++) {
        const struct kt_elf_segment *segment = &binary->segments.items[i];
        for (uint64_t page = 4 * KT_KIB; page <= 64 * KT_KIB; page *= 4) {
            uint64_t start = segment->offset & -page,
                     end = (segment->offset + segment->size + page - 1) & -page;
            /* A loader maps all of a file as it maps its first segment, and the other segments over that. */
            if (mapping->offset == start &&
                (mapping->size == end - start ||
                 (!start && mapping->size == ((binary->span + page - 1) & -page))))
                return true;
        }
    }
    return false;
}

/* Of a function's several names, callers know the one that is global, has fewest underscores, and is
 * shortest. */
static uint32_t rank_of(const char *name, const GElf_Sym *symbol)
{
    size_t underscores = strspn(name, "_"), size = strcspn(name, "@");
    return (uint32_t)!symbol->st_size << 24 | (uint32_t)(GELF_ST_BIND(symbol->st_info) == STB_LOCAL) << 20 |
           (uint32_t)KT_MIN(underscores, 15) << 16 | (uint32_t)KT_MIN(size, UINT16_MAX);
}

/* How far a label in assembly code can reach: to the end of its section, if that holds code. */
static uint64_t room_after(const struct kt_libdw *dw, Elf *elf, GElf_Word section, uint64_t address)
{
    GElf_Shdr header;
    bool is_code = dw->gelf_getshdr(dw->elf_getscn(elf, section), &header) && header.sh_flags & SHF_EXECINSTR;
    return is_code && address - header.sh_addr < header.sh_size ? header.sh_size - (address - header.sh_addr)
                                                                : 0;
}

static kt_error *read_functions(struct kt_binary *binary, const struct kt_elf_module *from, bool is_arm)
{
    const struct kt_libdw *dw = &binary->all->dw;
    int count = from->module ? dw->dwfl_module_getsymtab(from->module) : 0;
    bool has_locals = false;
    for (int i = 1; i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        GElf_Word section;
        Elf *elf;
        const char *name =
            dw->dwfl_module_getsym_info(from->module, i, &symbol, &address, &section, &elf, NULL);
        int type = name && *name && *name != '$' ? GELF_ST_TYPE(symbol.st_info) : STT_OBJECT;
        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || section == SHN_UNDEF)
            continue;
        /* On Arm, the lowest bit marks Thumb code. */
        struct kt_elf_function function = {.start = (address - from->bias) & ~(uint64_t)is_arm,
                                           .size = symbol.st_size,
                                           .name = name,
                                           .rank = rank_of(name, &symbol)};
        has_locals |= type == STT_FUNC && GELF_ST_BIND(symbol.st_info) == STB_LOCAL;
        /* Among exported names only, the next one does not say where a label's code ends. */
        if ((function.is_label = !function.size) && has_locals)
            function.size = room_after(dw, elf, section, function.start);
        KT_NEED(!function.size || KT_PUSH(&binary->functions, function));
    }
    return NULL;
}

static kt_error *load(struct kt_binary *binary, struct kt_buffer *path)
{
    Elf *elf;
    GElf_Ehdr header;
    KT_TRY(find_file(binary, path, &elf));
    if (!binary->main.module || !binary->all->dw.gelf_getehdr(elf, &header))
        return NULL;
    KT_TRY(read_segments(binary, elf));
    KT_TRY(find_debug_file(binary, elf, path));
    KT_TRY(read_functions(binary, &binary->debug, header.e_machine == EM_ARM));
    return binary->functions.count ? NULL : read_functions(binary, &binary->main, header.e_machine == EM_ARM);
}

kt_error *kt_binary_load_elf(struct kt_binary *binary)
{
    struct kt_binaries *binaries = binary->all;
    if (!binaries->has_tried_libdw) {
        binaries->has_tried_libdw = true;
        KT_TRY(kt_libdw_load(&binaries->dw));
        binaries->has_libdw = binaries->dw.elf_version(EV_CURRENT) != EV_NONE;
    }
    struct kt_buffer path = {0};
    kt_error *error = binaries->has_libdw ? load(binary, &path) : NULL;
    kt_buffer_free(&path);
    return error;
}

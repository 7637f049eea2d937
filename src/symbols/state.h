/* What the files of this folder share. */
#ifndef KT_SYMBOLS_STATE_H
#define KT_SYMBOLS_STATE_H

#include "base/library.h"
#include "base/text_map.h"
#include "symbols/binary.h"
#include "symbols/demangle.h"

#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>

/* None of these asks debuginfod: only libdw's standard callbacks do, and we give it our own. */
/* clang-format off */
#define DW_CALLS(CALL) \
    CALL(elf_version) CALL(elf_begin) CALL(elf_kind) CALL(elf_cntl) CALL(elf_end) CALL(elf_getphdrnum) \
    CALL(elf_getscn) CALL(elf_getshdrstrndx) CALL(elf_strptr) CALL(gelf_getehdr) CALL(gelf_getphdr) CALL(gelf_getshdr) \
    CALL(dwelf_elf_gnu_build_id) CALL(dwelf_elf_gnu_debuglink) CALL(dwfl_begin) CALL(dwfl_end) \
    CALL(dwfl_report_module) CALL(dwfl_report_end) CALL(dwfl_module_getelf) CALL(dwfl_module_info) \
    CALL(dwfl_module_getsymtab) CALL(dwfl_module_getsym_info) CALL(dwfl_module_eh_cfi) \
    CALL(dwfl_module_dwarf_cfi) CALL(dwarf_cfi_addrframe) CALL(dwarf_frame_info) CALL(dwarf_frame_cfa) \
    CALL(dwarf_frame_register)
/* clang-format on */
KT_LIBRARY(kt_libdw, KT_SONAME_DW, DW_CALLS)

struct kt_elf_module {
    Dwfl *dwfl;
    Dwfl_Module *module;  /* NULL if there is no such file */
    bool has_debug_frame; /* libdw would unpack all of its DWARF to find that out */
    Dwarf_Addr bias;      /* that libdwfl adds to its symbols */
};

struct kt_elf_function {
    uint64_t start, size; /* as addresses in the ELF file; in any other binary, as offsets */
    const char *name;
    _Atomic(const char *) shown; /* demangled, once it has been asked for */
    uint32_t rank;               /* of several at one address, the lowest is used */
    bool is_label;               /* it has no size of its own, and ends at the next function at the latest */
};

/* An executable one. */
struct kt_elf_segment {
    uint64_t offset, size, address;
};

struct kt_binary {
    struct kt_binaries *all;
    struct kt_binary *older;
    const char *path;
    struct kt_span build_id;
    int32_t jit_process; /* or 0 */

    /* The rest is filled under the binaries' lock, before `is_loaded` is set. */
    atomic_bool is_loaded, has_warned;
    KT_VECTOR(struct kt_elf_function) functions;
    KT_VECTOR(struct kt_elf_segment) segments;
    uint64_t span; /* of all its segments in memory */
    const char *file;
    struct kt_elf_module main, debug;
};

struct kt_binaries {
    struct kt_binary_search search;
    struct kt_text_map by_key; /* the build id and then the path */
    struct kt_binary *newest;
    pthread_mutex_t lock; /* also guards libdw, which is not safe for threads */
    struct kt_arena arena;
    struct kt_demangler demangler;
    struct kt_libdw dw;
    bool has_tried_libdw, has_libdw;
    unsigned missing;
};

/* binary.c. Loads it if need be. False if nothing can be said of the address; else gives it as its ELF file
 * has it. */
bool kt_mapping_translate(const struct kt_mapping *mapping, uint64_t address, uint64_t *translated);

/* elf_file.c */
kt_error *kt_binary_load_elf(struct kt_binary *binary);
/* Whether a mapping with no build id can be of this file. */
bool kt_binary_fits(const struct kt_binary *binary, const struct kt_mapping *mapping);
/* -1 unless it is a regular file. */
int kt_open_regular(const char *path, struct stat *status);

#define KT_BINARY_WARNING(binary, format, ...)                                                       \
    kt_notice((binary)->all->search.notices, KT_WARNING, "%s: " format, (binary)->all->search.input, \
              ##__VA_ARGS__)

#endif

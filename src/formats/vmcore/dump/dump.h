/*
 * A crash dump as pages of physical memory: an ELF core, or makedumpfile's compressed format, either of them
 * perhaps flattened for a pipe. Opening reads the headers and no page. After that any thread may read.
 *
 * libkdumpfile's own readers are not used, since version 0.5.1 crashes or hangs on damaged headers and
 * refuses flattened files. Its libaddrxlat walks the page tables: see virtual.h.
 *
 * A page that the dump lacks is a KT_BAD_INPUT error that gives only the cause. It never reads as zeros.
 */
#ifndef KT_VMCORE_DUMP_DUMP_H
#define KT_VMCORE_DUMP_DUMP_H

#include "formats/vmcore/dump/ranges.h"
#include "model/source.h"

#define KT_SMALLEST_DUMP_PAGE 4096
#define KT_LARGEST_DUMP_PAGE (256 * KT_KIB)
#define KT_VMCOREINFO_LIMIT KT_LARGEST_DUMP_PAGE

struct kt_dump_machine {
    const char *name;      /* as uname gives it */
    const char *xlat_name; /* libaddrxlat's */
    unsigned elf_number, long_size;
};

struct kt_dump {
    const struct kt_input *input;
    const char *form; /* for `info` */
    const struct kt_dump_machine *machine;
    bool big_endian;
    uint32_t page_size;
    uint64_t page_count;         /* at most this many are in it */
    struct kt_buffer vmcoreinfo; /* empty if its headers have none */
    bool is_of_a_machine;        /* and not of a process, even so */

    bool is_flattened;
    struct kt_ranges pieces;
    struct kt_ranges segments;   /* ELF */
    struct kt_kdump *compressed; /* or NULL */
};

bool kt_dump_probe(struct kt_span start);
/* Close it after an error too. */
kt_error *kt_dump_open(struct kt_dump *dump, const struct kt_input *input);
void kt_dump_close(struct kt_dump *dump);
/* Appends the page at this address, or nothing. It uses the scratch's `packed` and `unpacker`. */
kt_error *kt_dump_read_page(const struct kt_dump *dump, uint64_t address, struct kt_scratch *scratch,
                            struct kt_buffer *to);
/* The first address from `*address` on at which the dump may have a page. False if there is none. */
bool kt_dump_next_page(const struct kt_dump *dump, uint64_t *address);

static inline bool kt_is_dump_page_size(uint64_t size)
{
    return size >= KT_SMALLEST_DUMP_PAGE && size <= KT_LARGEST_DUMP_PAGE && (size & (size - 1)) == 0;
}

/* For elf.c and kdump.c. */

/* Appends these bytes of the file as it would be unflattened: all of them, or none. */
kt_error *kt_dump_read_file(const struct kt_dump *dump, uint64_t offset, uint64_t size, struct kt_buffer *to);
/* By either. NULL if it is not known. */
const struct kt_dump_machine *kt_machine_find(struct kt_span name, unsigned elf_number);

bool kt_elf_dump_probe(struct kt_span start);
kt_error *kt_elf_dump_open(struct kt_dump *dump, struct kt_buffer *bytes);
kt_error *kt_elf_dump_read_page(const struct kt_dump *dump, uint64_t address, struct kt_buffer *to);

#define KT_KDUMP_MAGIC "KDUMP   "
kt_error *kt_kdump_open(struct kt_dump *dump, struct kt_buffer *bytes);
kt_error *kt_kdump_read_page(const struct kt_dump *dump, uint64_t address, struct kt_scratch *scratch,
                             struct kt_buffer *to);
bool kt_kdump_next_page(const struct kt_dump *dump, uint64_t *address);
void kt_kdump_free(struct kt_kdump *kdump);

#endif

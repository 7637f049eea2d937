/*
 * The crashed kernel's memory by virtual address. VMCOREINFO, a text that the kernel leaves for this purpose,
 * tells where the page tables are, and libaddrxlat walks them. Any thread may read.
 *
 * Small reads go through a cache and return false for whatever is not there, since any pointer in a dump may
 * be wrong. A failure that is not the dump's fault is also kept for kt_vm_check().
 */
#ifndef KT_VMCORE_DUMP_VIRTUAL_H
#define KT_VMCORE_DUMP_VIRTUAL_H

#include "formats/vmcore/dump/dump.h"

struct kt_vm;

/* The dump must outlive it. Free it after an error too. */
kt_error *kt_vm_open(struct kt_dump *dump, struct kt_vm **vm);
void kt_vm_free(struct kt_vm *vm);
/* Hands over the failure that was kept, if any. */
kt_error *kt_vm_check(struct kt_vm *vm);

/* The value of a line of VMCOREINFO. Its data is NULL if there is none. */
struct kt_span kt_vmcoreinfo_text(const struct kt_dump *dump, const char *key);
/* Of the line KIND(NAME), such as SYMBOL(_stext). */
bool kt_vmcoreinfo_number(const struct kt_dump *dump, const char *kind, const char *name, uint64_t *value);

bool kt_vm_read(struct kt_vm *vm, uint64_t address, void *to, size_t size);
/* `size` is 1, 2, 4 or 8. The value is 0 if it fails. */
bool kt_vm_number(struct kt_vm *vm, uint64_t address, size_t size, uint64_t *value);
/* Appends it without its NUL, or nothing if that does not come within `limit` bytes. */
bool kt_vm_put_string(struct kt_vm *vm, uint64_t address, size_t limit, struct kt_buffer *to);
/* For much at once, past the cache. It appends as far as it gets. With no scratch, it takes turns at its own.
 */
kt_error *kt_vm_append(struct kt_vm *vm, uint64_t address, uint64_t size, struct kt_scratch *scratch,
                       struct kt_buffer *to);

#endif

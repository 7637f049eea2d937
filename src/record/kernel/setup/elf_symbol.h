/* Where a function of a program or library lies in its file, which is how a uprobe names it. */
#ifndef KT_RECORD_KERNEL_SETUP_ELF_SYMBOL_H
#define KT_RECORD_KERNEL_SETUP_ELF_SYMBOL_H

#include "base/error.h"

/* The file must have this program's word size and byte order. */
kt_error *kt_elf_function_offset(const char *path, struct kt_span name, uint64_t *offset);

#endif

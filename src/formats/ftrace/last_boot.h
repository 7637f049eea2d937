/*
 * A persistent buffer outlives a restart. Its events then hold the addresses and the pids of the boot that
 * wrote them, while the symbols, printk formats and task names beside it are those of the boot that read it.
 * The buffer's `last_boot_info` tells where the kernel and its modules were. With it, the tables are moved to
 * the earlier boot's addresses, so events stay as they were written and nothing else needs to know.
 *
 * A source has one set of tables, so an input with buffers of several boots becomes several sources.
 */
#ifndef KT_FTRACE_LAST_BOOT_H
#define KT_FTRACE_LAST_BOOT_H

#include "formats/ftrace/ftrace.h"

/* The boots that an input has events of, each as its `last_boot_info`. A zeroed struct is empty. */
struct kt_boots {
    bool has_current;
    const char *earlier[KT_BOOT_LIMIT - 1];
    size_t earlier_count;
};

/* False for NULL, and for the text of a buffer that the running boot wrote. */
bool kt_is_earlier_boot(const char *info);

/* A container calls the first for each buffer that has events, then the second, which forgets an earlier
 * boot's task names. */
kt_error *kt_boots_note(struct kt_boots *boots, const char *info);
/* The texts must outlive the source. */
void kt_boots_choose(const struct kt_boots *boots, struct kt_ftrace *ftrace);
/* Whether a buffer with this text belongs to the source. */
bool kt_boots_include(const struct kt_ftrace *ftrace, const char *info, bool has_events);

/* These rewrite the text of /proc/kallsyms or printk_formats. `modules` is /proc/modules, or empty. */
kt_error *kt_last_boot_move_symbols(const struct kt_ftrace *ftrace, struct kt_span modules,
                                    struct kt_buffer *symbols);
kt_error *kt_last_boot_move_strings(const struct kt_ftrace *ftrace, struct kt_span symbols,
                                    struct kt_buffer *strings);

#endif

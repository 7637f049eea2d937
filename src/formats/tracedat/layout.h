/* The numbers of the file format, which reading and writing share. */
#ifndef KT_TRACEDAT_LAYOUT_H
#define KT_TRACEDAT_LAYOUT_H

#include "base/error.h"
#include "base/writer.h"

#define KT_DAT_MAGIC "\x17\x08\x44tracing"
#define KT_SECTION_HEADER_SIZE 16
#define KT_SECTION_COMPRESSED 1
#define KT_OPTION_HEADER_SIZE 6
#define KT_BLOCK_HEADER_SIZE 8
#define KT_BLOCK_COUNT_SIZE 4

/* Sections and the options that point to them share their numbers. */
enum kt_dat_id {
    KT_DAT_OPTIONS = 0, /* as an option: the last one */
    KT_DAT_DATE = 1,
    KT_DAT_CPU_STATISTICS = 2,
    KT_DAT_BUFFER = 3,
    KT_DAT_CLOCK = 4,
    KT_DAT_UNAME = 5,
    KT_DAT_HOOK = 6,
    KT_DAT_OFFSET = 7,
    KT_DAT_CPU_COUNT = 8,
    KT_DAT_RECORDER = 9,
    KT_DAT_PROCESS_MAPS = 10,
    KT_DAT_TRACE_ID = 11,
    KT_DAT_TIME_SHIFT = 12,
    KT_DAT_GUEST = 13,
    KT_DAT_TSC_TO_NS = 14,
    KT_DAT_STRINGS = 15,
    KT_DAT_HEADERS = 16,
    KT_DAT_OWN_FORMATS = 17,
    KT_DAT_FORMATS = 18,
    KT_DAT_KALLSYMS = 19,
    KT_DAT_PRINTK = 20,
    KT_DAT_TASK_NAMES = 21,
    KT_DAT_BUFFER_TEXT = 22,
    KT_DAT_BTF = 23,
    KT_DAT_LAST_BOOT = 24,
    KT_DAT_MODULES = 25,
    KT_DAT_ID_COUNT,
};

/* Whether version 7 keeps it in a section of metadata, whose place is all that its option holds. */
static inline bool kt_dat_is_metadata(unsigned id)
{
    return (id >= KT_DAT_HEADERS && id <= KT_DAT_TASK_NAMES) || id == KT_DAT_BTF || id == KT_DAT_MODULES;
}

#endif

/* The files of a copy of tracefs that matter, found by the ends of their paths. */
#ifndef KT_TRACEFS_MEMBERS_H
#define KT_TRACEFS_MEMBERS_H

#include "formats/tracefs/raw_lanes.h"

enum kt_member_kind {
    KT_MEMBER_PAGES,
    KT_MEMBER_STATISTICS,
    KT_MEMBER_CLOCK,
    KT_MEMBER_PAGE_KIB,
    KT_MEMBER_PAGE_HEADER,
    KT_MEMBER_FORMAT,
    KT_MEMBER_TASK_NAMES,
    KT_MEMBER_PRINTK_FORMATS,
    KT_MEMBER_KALLSYMS,
    KT_MEMBER_VERSION,
    KT_MEMBER_LAST_BOOT,
    KT_MEMBER_BTF,
};

struct kt_member {
    const char *buffer; /* "" for the main one */
    enum kt_member_kind kind;
    int32_t cpu;
    const char *system; /* of a format */
    const char *path;
    struct kt_file_range data; /* in a folder, only pages have a file here */
};

/* Sorted by buffer, kind, CPU and path. */
struct kt_member_list {
    KT_VECTOR(struct kt_member) list;
};

/* The format's find_parts(). */
kt_error *kt_find_tracefs_copy(const char *folder, struct kt_parts *parts);
/* Of the source's folder or archive. Free the list after an error too. */
kt_error *kt_list_members(struct kt_source *source, struct kt_member_list *members);
/* Replaces the contents of `text`, with plain newlines if it is one. */
kt_error *kt_read_member(const struct kt_member *member, struct kt_buffer *text);
/* NULL if that buffer has none. */
const struct kt_member *kt_find_member(const struct kt_member_list *members, const char *buffer,
                                       enum kt_member_kind kind);

#endif

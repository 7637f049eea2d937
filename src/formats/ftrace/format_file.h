/* The text of an event's `format` file in tracefs, and of `header_page`, which lists fields the same way. */
#ifndef KT_FTRACE_FORMAT_FILE_H
#define KT_FTRACE_FORMAT_FILE_H

#include "formats/ftrace/ftrace.h"

struct kt_field_line {
    struct kt_span type, name;
    struct kt_span bounds; /* "[16]" or the like, after the name */
    uint32_t offset, size;
    int is_signed; /* -1 where old kernels do not say */
};

/* Reads no further than the first two lines. */
bool kt_format_file_identify(struct kt_span text, struct kt_span *name, uint32_t *id);
bool kt_format_file_find_field(struct kt_span text, const char *name, struct kt_field_line *field);
/* The dialect's load_type(). */
bool kt_format_file_load(kt_type *type);

#endif

/* What tracefs gives, saved with no container around it. */
#ifndef KT_TRACEFS_TRACEFS_H
#define KT_TRACEFS_TRACEFS_H

#include "model/source.h"

/* A copy of tracefs, or SchedViz's layout of one, as a folder or a tar file. */
extern const struct kt_format kt_tracefs_format;
/* A file of pages, or a folder with one for each CPU. */
extern const struct kt_format kt_pages_format;
/* One event's format file, which can only lend itself. */
extern const struct kt_format kt_format_file_format;
/* For explaining pages: it takes any file, as a hex dump or as pages, with or without formats. */
extern const struct kt_format kt_page_dump_format;

#endif

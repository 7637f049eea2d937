/* Reads a journal, whole or cut off, and a logger's folder of journals and sealed segments. */
#ifndef KT_JOURNAL_JOURNAL_H
#define KT_JOURNAL_JOURNAL_H

#include "formats/journal/log_folder.h"
#include "model/source.h"

extern const struct kt_format kt_journal_format;

/* Of one of a folder's segments, sealed or not. */
kt_error *kt_segment_place(const char *path, struct kt_log_place *place);

#endif

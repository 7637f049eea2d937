/* The files that are in a new recording's way, and the names under which they are kept. */
#ifndef KT_RECORD_EARLIER_H
#define KT_RECORD_EARLIER_H

#include "record/control.h"

/* Refuses if `path`, or the copy that keeping it would replace, is a file that is no recording. */
kt_error *kt_check_replaceable(const char *path);
/* Whether there is anything at `path` but an empty file or a recording with no events. */
bool kt_is_worth_keeping(const char *path);
/* Renames what is at `path` to PATH.old, unless it is worth less than that, and tells so. */
kt_error *kt_keep_earlier(const char *path, const struct kt_control *control);
/* The first of STEMSUFFIX, STEMSUFFIX.2 and so on that nothing has. The caller frees it. */
kt_error *kt_unused_name(const char *stem, const char *suffix, char **name);

#endif

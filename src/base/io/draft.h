/* A result, file or folder, that is made under a hidden name beside its own, and appears whole or not at all.
 */
#ifndef KT_BASE_IO_DRAFT_H
#define KT_BASE_IO_DRAFT_H

#include "base/error.h"

struct kt_draft {
    char *path; /* that it will have */
    char *name; /* that it has; NULL once it is published */
    int fd;
    bool is_folder, replaces;
};

/*
 * Fails with EEXIST if something is at `path` already, unless it `replaces`. Even then, the only folder that
 * is replaced is an empty one, or one that holds nothing but CTF traces. Free the draft after an error too.
 */
kt_error *kt_draft_begin(struct kt_draft *draft, const char *path, bool is_folder, bool replaces);
/* A private temporary folder, which is never published. */
kt_error *kt_draft_begin_scratch(struct kt_draft *draft);
/* Closes `fd`, and so learns of errors that the file system put off. */
kt_error *kt_draft_close(struct kt_draft *draft);
/* Closes it if need be, and gives it its name. */
kt_error *kt_draft_publish(struct kt_draft *draft);
/* Removes it, unless it was published. A zeroed struct is fine. */
void kt_draft_free(struct kt_draft *draft);

#endif

/* A result, file or folder, that is made under a hidden name beside its own, and appears whole or not at all.
 */
#ifndef KT_BASE_IO_DRAFT_H
#define KT_BASE_IO_DRAFT_H

#include "base/error.h"

#include <sys/stat.h>

/*
 * Who may read a result that holds a trace's contents. It gets the mode that any new file would, or that of
 * the file it replaces, less what these forbid. Under sudo it belongs to the user who called that.
 */
struct kt_rights {
    mode_t most;
    gid_t group;       /* the only group that may have more than others do; or KT_ANY_GROUP */
    const char *model; /* optional: the file whose mode it keeps, if that is not the one it replaces */
};

#define KT_ANY_GROUP ((gid_t)-1)
#define KT_ALL_RIGHTS ((struct kt_rights){0777, KT_ANY_GROUP, NULL})

/* A recording has the kernel's addresses and what every task did. Only root's group can be trusted with them.
 */
struct kt_rights kt_recording_rights(void);
/* Takes the rights from those who cannot read this input. */
void kt_rights_narrow(struct kt_rights *rights, const struct stat *input);

struct kt_access {
    bool is_set; /* otherwise the draft stays as it was created */
    mode_t mode;
    uid_t user;
    gid_t group;
};

struct kt_draft {
    char *path; /* that it will have */
    char *name; /* that it has; NULL once it is published */
    int fd;
    bool is_folder, replaces;
    struct kt_access access; /* it is private until it is closed, and then gets this */
};

/*
 * Fails with EEXIST if something is at `path` already, unless it `replaces`. Even then, the only folder that
 * is replaced is an empty one, or one that holds nothing but CTF traces. What is replaced keeps its mode.
 * Free the draft after an error too.
 */
kt_error *kt_draft_begin(struct kt_draft *draft, const char *path, bool is_folder, bool replaces);
/* The same, for a result that holds a trace's contents. */
kt_error *kt_draft_begin_trace(struct kt_draft *draft, const char *path, bool is_folder, bool replaces,
                               struct kt_rights rights);
/* A private temporary folder, which is never published. */
kt_error *kt_draft_begin_scratch(struct kt_draft *draft);
/* Closes `fd`, and so learns of errors that the file system put off. */
kt_error *kt_draft_close(struct kt_draft *draft);
/* Closes it if need be, and gives it its name. */
kt_error *kt_draft_publish(struct kt_draft *draft);
/* Removes it, unless it was published. A zeroed struct is fine. */
void kt_draft_free(struct kt_draft *draft);

#endif

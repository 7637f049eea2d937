/* The folder that a CTF writer fills: a draft, or for a trace that is written in place, the folder itself. */
#ifndef KT_FORMATS_CTF_WRITER_FOLDER_H
#define KT_FORMATS_CTF_WRITER_FOLDER_H

#include "base/io/draft.h"

struct kt_out_folder {
    struct kt_draft draft;
    char *path; /* for messages */
    int fd;
    bool overwrites;
};

/* Makes missing parents. Close the folder after an error too. */
kt_error *kt_out_folder_begin(struct kt_out_folder *folder, const char *path, bool in_place, bool replaces);
/* An empty one. */
kt_error *kt_out_folder_add_file(const struct kt_out_folder *folder, const char *name);
/* A reader sees the old text or the new, and never a part. */
kt_error *kt_out_folder_set_metadata(const struct kt_out_folder *folder, struct kt_span text);
kt_error *kt_out_folder_publish(struct kt_out_folder *folder);
void kt_out_folder_close(struct kt_out_folder *folder);

#endif

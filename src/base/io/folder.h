/* Looking into folders. */
#ifndef KT_BASE_IO_FOLDER_H
#define KT_BASE_IO_FOLDER_H

#include "base/arena.h"
#include "base/error.h"

struct kt_folder_entry {
    const char *name, *path;
    bool is_folder; /* else a regular file */
};

/* A zeroed struct is empty. */
struct kt_listing {
    KT_VECTOR(struct kt_folder_entry) entries;
    struct kt_arena arena;
    const struct kt_archive *archive; /* if set, the folders that are listed lie in it */
};

/* Appends the folders and regular files in `folder`, by name. Links are followed; dot files are left out. */
kt_error *kt_list_folder(const char *folder, struct kt_listing *listing);
void kt_listing_free(struct kt_listing *listing);

/* NULL if memory ran out. */
char *kt_path_join(struct kt_arena *arena, const char *folder, const char *name);
bool kt_is_folder(const char *path);

#endif

/* The folder where indexes are kept between runs. */
#ifndef KT_BASE_CACHE_FOLDER_H
#define KT_BASE_CACHE_FOLDER_H

#include "base/io/input.h"

/* `wanted` may be NULL. So may the result, if the user has no home. */
kt_error *kt_cache_choose_folder(const char *wanted, char **folder);
/* Where the input's index belongs; NULL if it has no such place, or memory ran out. The caller frees it. */
char *kt_cache_path(const char *folder, const struct kt_input *input);
char *kt_cache_path_of(const char *folder, uint64_t place);
/* Removes the indexes that were used longest ago until the rest fit. It touches no other files. */
void kt_cache_trim(const char *folder);

#endif

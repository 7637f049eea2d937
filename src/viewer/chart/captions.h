/* The names that spans carry, each kept once and known by its number. A zeroed struct is empty. */
#ifndef KT_VIEWER_CHART_CAPTIONS_H
#define KT_VIEWER_CHART_CAPTIONS_H

#include "base/arena.h"
#include "base/error.h"
#include "base/map.h"

/* Markers may all differ. Past this many, a new name that `may_drop` is "…". */
#define KT_CAPTION_LIMIT 300000
#define KT_CAPTION_SIZE 200

struct kt_captions {
    KT_VECTOR(const char *) texts;
    struct kt_map by_hash;
    struct kt_arena arena;
};

kt_error *kt_caption_find(struct kt_captions *captions, struct kt_span text, bool may_drop, uint32_t *number);
void kt_captions_free(struct kt_captions *captions);

#endif
